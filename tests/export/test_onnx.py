"""onnxruntime gives the decisions of each exported model, and its probabilities to 1e-5."""

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastuml as fu

N = 1500
LABELS = ["high", "low", "mid"]
COST = fu.cost_matrix(LABELS, miss={"high": 4}, actions={"ask": 0.4})
FEES = fu.payoff_matrix({label: {"lend": -5, "decline": 0} for label in LABELS})
RATE = fu.payoff_matrix({"high": {"lend": 0.3}, "mid": {"lend": 0.1}, "low": {"lend": -0.5}})


def make_table(seed):
    """Numbers with gaps and a sentinel, and categories that matter jointly with them."""
    rng = np.random.default_rng(seed)
    x, city = rng.normal(size=(N, 3)), rng.integers(6, size=N)
    X = pd.DataFrame(
        {
            "age": np.where(rng.random(N) < 0.03, -999, 40 + 9 * x[:, 0]),
            "amount": 50 + 20 * x[:, 1].clip(-2, 2),
            "label": np.where(rng.random(N) < 0.2, np.nan, x[:, 2]),
            "city": np.array(["Oslo", "ROME", "San José", "lima", None, f"new {seed}"])[city],
            "zip_code": rng.choice([1001, 2002, 3003], N),
            "smoker": rng.choice(["Yes", "No", None], N),
            "member": x[:, 2] > 1,
            "row_id": np.arange(N),
        }
    )
    signal = x[:, 0] + x[:, 2] + np.where(city % 2, x[:, 1], -x[:, 1]) + 0.5 * rng.normal(size=N)
    return X, signal, np.array(["low", "mid", "high"])[np.digitize(signal, [-0.7, 0.7])]


TABLE, TARGET, CLASSES = make_table(0)
NEW = make_table(1)[0]
COUNTS = np.random.default_rng(0).poisson(np.exp(np.outer(TARGET, [0.4, -0.3, 0.1, 0])))


def check(model, X):
    exported = fu.to_onnx(model)
    onnx.checker.check_model(exported, full_check=True)
    session = onnxruntime.InferenceSession(exported.SerializeToString())
    feed = {}
    for each in session.get_inputs():
        values = np.asarray(X[each.name] if isinstance(X, pd.DataFrame) else X)
        feed[each.name] = (
            np.where(pd.isna(values), "", values.astype(str)).astype(object)
            if "string" in each.type
            else values.astype(float)
        )
    first, *others = session.run(None, feed)
    if not is_classifier(model):
        assert_allclose(first, model.predict(X), rtol=1e-5, atol=1e-5)
        return
    assert list(map(str, first.tolist())) == list(map(str, model.predict(X).tolist()))
    if hasattr(model, "predict_proba"):
        assert_allclose(others[0], model.predict_proba(X), atol=1e-5, rtol=0)
    else:
        assert_allclose(others[0], model._scores(X), atol=1e-8)


MODELS = [
    fu.MulticlassSGD("logistic", random_state=0),
    fu.MulticlassSGD("hinge", random_state=0),
    fu.MulticlassSVM(random_state=0),
    fu.OneVsRest(random_state=0),
    fu.MultinomialNB(),
    fu.ComplementNB(),
    fu.BernoulliNB(binarize=1.5),
    fu.GaussianNB(),
    fu.CategoricalNB(),
    fu.BoostedClassifier(random_state=0),
    fu.Calibrated(fu.MulticlassSVM(random_state=0)),
    fu.RiskSearchCV(fu.MultinomialNB(), {"alpha": [0.1, 10]}),
    fu.Calibrated(fu.RiskSearchCV(fu.MultinomialNB(), {"alpha": [0.1, 10]})),
]


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize("y", [CLASSES, TARGET > 0], ids=["three", "two"])
def test_classifiers(model, y):
    check(clone(model).fit(COUNTS[:1000], y[:1000]), COUNTS[1000:] + 1)


@pytest.mark.parametrize(
    "model",
    [
        fu.Ridge(),
        fu.RidgeCV(),
        fu.Lasso(0.01),
        fu.LassoCV(),
        fu.BoostedRegressor("quantile", quantile=0.9),
    ],
    ids=repr,
)
def test_regressors(model):
    frame = pd.DataFrame(COUNTS).add_prefix("count ")
    check(clone(model).fit(frame, TARGET), frame)


def test_several_targets():
    check(fu.Ridge().fit(COUNTS, np.c_[TARGET, TARGET**2]), COUNTS)


def test_an_action_beside_labels_that_are_numbers():
    y = (TARGET > 0).astype(int)
    model = fu.GaussianNB(cost=fu.cost_matrix(y, actions={"ask": 0.3})).fit(COUNTS, y)
    assert "ask" in model.predict(COUNTS)
    check(model, COUNTS)


@pytest.mark.parametrize(
    "model",
    [
        fu.BoostedClassifier(cost=COST, random_state=0),
        fu.BoostedClassifier(cost=FEES + RATE.per("amount", up_to=100), random_state=0),
        make_pipeline(fu.TableEncoder(), fu.MulticlassSGD("logistic", cost=COST, random_state=0)),
        fu.Calibrated(make_pipeline(fu.TableEncoder(), fu.MulticlassSVM()), cost=COST, cv=2),
    ],
)
def test_a_raw_table(model):
    check(clone(model).fit(TABLE, CLASSES), NEW)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("threshold", [0.3, 0.7])  # float32 rounds one up, and the other down
def test_values_at_the_threshold_of_presence(dtype, threshold):
    X = (COUNTS * 0.1).astype(dtype)
    check(fu.BernoulliNB(binarize=threshold).fit(X, CLASSES), X)


def test_calibrating_a_class_that_is_ruled_out():
    check(fu.Calibrated(fu.MultinomialNB(class_prior=[0, 1, 1])).fit(COUNTS, CLASSES), COUNTS)


def test_an_amount_that_the_model_reads_as_a_category():
    X = TABLE.assign(amount=pd.Categorical(np.where(TABLE["amount"] > 50, 90, 20)))
    model = fu.BoostedClassifier(cost=FEES + RATE.per("amount", up_to=100), n_trees=20)
    check(model.fit(X, CLASSES), X)


def test_a_column_without_a_name():
    model = fu.Ridge().fit(pd.DataFrame(COUNTS, columns=["a", "", "c", "d"]), TARGET)
    assert [each.name for each in fu.to_onnx(model).graph.input] == ["a", "x1", "c", "d"]


def test_categories_alone():
    X, new = (table[["city", "zip_code"]].fillna("none") for table in (TABLE, NEW))
    check(fu.CategoricalNB().fit(X, CLASSES), new)
    check(fu.BoostedClassifier(n_trees=5).fit(X, X["city"] == "Oslo"), new)


def test_trees_that_never_split():
    check(fu.BoostedRegressor().fit(np.ones((50, 2)), TARGET[:50]), COUNTS[:, :2])


@pytest.mark.parametrize(
    ("y", "options"),
    [
        (CLASSES, {}),
        (CLASSES, {"cost": COST}),
        (CLASSES, {"cost": FEES + RATE.per("amount", up_to=100)}),
        (TARGET > 0, {"require": {"recall": {True: 0.9}}}),
        (CLASSES, {"candidates": [fu.GaussianNB(), fu.MulticlassSVM()]}),
        (TARGET, {}),
    ],
)
def test_the_model_of_learn(y, options):
    check(fu.learn(TABLE, y, **options).model, NEW)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_the_model_of_learn_on_a_matrix(container):
    check(fu.learn(container(COUNTS), CLASSES).model, COUNTS + 1)


@pytest.mark.parametrize(
    "column",
    [
        pd.date_range("2024", periods=N),
        [f"${value:,.2f}" for value in 100 * TARGET],
        [f"a remark that is {label} on day {i}" for i, label in enumerate(CLASSES)],
    ],
)
def test_a_column_that_cannot_be_exported_is_named(column):
    model = make_pipeline(fu.TableEncoder(), fu.Ridge()).fit(TABLE.assign(extra=column), TARGET)
    with pytest.raises(ValueError, match="column 'extra'"):
        fu.to_onnx(model)


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (LogisticRegression(), "LogisticRegression"),
        (make_pipeline(StandardScaler(), fu.GaussianNB()), "StandardScaler"),
        (fu.ChainTagger(), "ChainTagger"),
        (fu.OneVsRest(fu.GaussianNB()), "OneVsRest"),
        (fu.MultinomialNB(alpha=0), "alpha=0"),
    ],
)
def test_a_model_that_cannot_be_exported_is_named(model, name):
    with pytest.raises(TypeError, match=name):
        fu.to_onnx(model.fit(np.c_[COUNTS, CLASSES == "low"], CLASSES))
