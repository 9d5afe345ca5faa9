"""Selectors as scikit-learn transformers, refitting, and bad input."""

import pickle

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
import skops.io
from scipy import sparse
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, ShuffleSplit
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastuml import certify
from fastuml.naive_bayes import CategoricalNB, GaussianNB, MultinomialNB
from fastuml.ridge import Ridge
from fastuml.selection import BackwardSelector, ForwardSelector, LookupTableClassifier, TopKSelector


@pytest.fixture
def data(rng):
    X = rng.integers(9, size=(60, 5)).astype(float)
    return X, X @ [0, 3, 0, 1, 0.3] + rng.normal(size=60)


@parametrize_with_checks(
    [
        TopKSelector(n_features=1),
        ForwardSelector(n_features=1),
        BackwardSelector(GaussianNB(), 1),
        LookupTableClassifier(),
    ]
)
def test_scikit_learn(estimator, check):
    check(estimator)


@pytest.mark.parametrize("model", [None, MultinomialNB(), LookupTableClassifier()], ids=str)
def test_containers_labels_and_zero_weights(search, data, model):
    X, labels = data[0] // 3, np.where(data[1] > 17, "high", "low")
    expected = search.kind(model, 2).fit(X, labels)
    forms = [X.tolist(), np.asfortranarray(X), X.astype(np.uint8), X.astype(np.float32)]
    forms += [pd.DataFrame(X).convert_dtypes(), pl.DataFrame(X), sparse.coo_array(X)]
    for form in forms:
        selector = search.kind(model, 2).fit(form, labels)
        np.testing.assert_allclose(selector.risks_, expected.risks_)
        kept = selector.transform(form)
        kept = kept.toarray() if sparse.issparse(kept) else np.asarray(kept)
        assert (kept == X[:, expected.support_]).all()
    padded = np.vstack([X[:7] + 1, X]), np.append(["other"] * 7, labels)
    selector = search.kind(model, 2).fit(*padded, np.arange(67) >= 7)
    np.testing.assert_allclose(selector.risks_, expected.risks_)


def test_named_output_and_storage(data):
    X = pd.DataFrame(data[0], columns=list("abcde"), index=range(100, 160))
    selector = ForwardSelector(n_features=2).set_output(transform="pandas").fit(X, data[1])
    assert selector.step_names_ == ["b", "d"]
    stored = skops.io.dumps(selector)
    trusted = skops.io.get_untrusted_types(data=stored)
    for copy in (pickle.loads(pickle.dumps(selector)), skops.io.loads(stored, trusted=trusted)):
        pd.testing.assert_frame_equal(copy.transform(X), X[["b", "d"]])
    with pytest.raises(ValueError, match="same order"):
        selector.transform(X[list("bacde")])


def test_progress(data, capsys):
    ForwardSelector(n_features=2, verbose=True).fit(*data)
    shown = capsys.readouterr().err
    assert "2/2" in shown
    assert "x3: risk" in shown


@pytest.mark.parametrize("task", ["regression", "classification"])
def test_a_refitted_pipeline_equals_the_update(search, data, rng, task):
    X, y = data[0], data[1] if task == "regression" else data[1] // 12
    weights, options = rng.uniform(1, 2, 60), {"cv": 3, "task": task}
    pipeline = make_pipeline(StandardScaler(), LinearRegression())
    slow = search.kind(pipeline, **options).fit(X, y, weights)
    fast = search.kind(**options).fit(X, y, weights)
    assert (slow.order_ == fast.order_).all()
    np.testing.assert_allclose(slow.risks_, fast.risks_)
    np.testing.assert_allclose(slow.standard_errors_, fast.standard_errors_)


def test_workers_change_nothing(data):
    with joblib.parallel_config(backend="threading"):
        one, two = (ForwardSelector(KNeighborsRegressor(), 2, n_jobs=n).fit(*data) for n in (1, 2))
    assert (one.risks_ == two.risks_).all()


def test_a_subclass_is_refitted(data):
    class Blind(Ridge):
        def predict(self, X):
            return np.zeros(len(X))

    assert ForwardSelector(Blind(), 1).fit(*data).risks_[1] == pytest.approx(np.mean(data[1] ** 2))


def test_frames_with_text(rng):
    X = pd.DataFrame({"size": rng.integers(3, size=60), "hue": rng.choice(["red", "tan"], 60)})
    y = (X.hue == "red").to_numpy()
    text = make_column_selector(dtype_exclude="number")
    encode = make_column_transformer((OneHotEncoder(), text), remainder="passthrough")
    for model in (make_pipeline(encode, GaussianNB()), CategoricalNB(), LookupTableClassifier()):
        pd.testing.assert_frame_equal(ForwardSelector(model).fit_transform(X, y), X[["hue"]])


def test_folds_are_drawn_once(data):
    def splitter():
        return ShuffleSplit(3, random_state=np.random.RandomState(0))

    splits = list(splitter().split(data[0]))
    for model in (None, KNeighborsRegressor()):
        risks = [
            ForwardSelector(model, 2, cv=cv).fit(*data).risks_
            for cv in (splits, splitter(), iter(splits))
        ]
        assert (risks[0] == risks[1:]).all()


def test_groups_of_rows_are_held_out_together(rng):
    groups = np.arange(200) // 10
    X, y = groups[:, None], rng.integers(2, size=20)[groups]
    assert ForwardSelector(LookupTableClassifier(), 1).fit(X, y).risks_[1] == 0
    assert ForwardSelector(LookupTableClassifier(), 1).fit(X, y, groups=groups).risks_[1] > 0.2


@pytest.mark.parametrize("model", [DummyClassifier(), LookupTableClassifier(), GaussianNB(), None])
def test_weights_reach_the_scoring(model):
    selector = ForwardSelector(model, 1, cv=KFold(2))
    selector.fit(np.zeros((6, 1)), [0, 0, 1] * 2, [1, 1, 8] * 2)
    np.testing.assert_allclose(selector.risks_, [0.2, 0.2])


def test_an_array_of_costs_survives_a_missing_class(rng):
    X, y = rng.poisson(2, (30, 3)), np.append(0, rng.integers(1, 3, 29))
    model = MultinomialNB(cost=[[0, 1, 2], [3, 0, 4.1], [5, 6.3, 0]])
    slow, fast = (ForwardSelector(m).fit(X, y) for m in (make_pipeline(model), model))
    np.testing.assert_allclose(slow.risks_, fast.risks_)


def test_a_failed_fit_names_its_fold_and_leaves_the_earlier_result(data):
    selector = ForwardSelector(KNeighborsRegressor(), 1).fit(*data)
    selector.cv = [(np.arange(30), [40]), (np.arange(2), [41])]
    with pytest.raises(ValueError, match=r"On columns \[0\] of X: In fold 1, .*n_neighbors"):
        selector.fit(*data)
    assert selector.order_.tolist() == [1]


def test_certify_refuses_the_rows_that_chose_the_columns(rng):
    X, y = rng.normal(size=(400, 5)), rng.integers(2, size=400)
    selector = ForwardSelector(n_features=2).fit(X, y)
    model = make_pipeline(selector, GaussianNB().fit(selector.transform(X[:200]), y[:200]))
    with pytest.raises(ValueError, match="this ForwardSelector was fitted on"):
        certify(model, X[200:], y[200:])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"estimator": 3}, "n_features"),
        ({"n_features": 6}, "X has 5 feature"),
        ({"n_features": 0}, "n_features"),
        ({"n_features": 2.0}, "n_features"),
        ({"n_features": "all"}, "n_features"),
        ({"n_features": 1, "keep": [0, 1]}, "keep alone has 2"),
        ({"n_features": 1, "rule": "min"}, "apply to n_features='auto'"),
        ({"keep": ["age"]}, "keep has 'age'"),
        ({"keep": [True, False]}, "mask of 2"),
        ({"feature_groups": [[0, 1], [1, 2]]}, "column 1 twice"),
        ({"feature_groups": [0, 1]}, "2 labels"),
        ({"criterion": "r2"}, "criterion must be"),
        ({"criterion": "loo", "cv": 3}, "cv=3 has no use"),
        ({"criterion": "bic", "estimator": KNeighborsRegressor()}, "for least squares"),
        ({"criterion": np.dot, "estimator": Ridge()}, "replaces estimator"),
        ({"estimator": Ridge(), "cost": [[0, 1], [1, 0]]}, "cost applies to classification"),
        ({"lookahead": 0}, "lookahead"),
        ({"floating": "yes"}, "floating"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_bad_parameters(data, options, message):
    with pytest.raises(ValueError, match=message):
        ForwardSelector(**options).fit(*data)


def test_bad_data(data):
    X, y = data
    with pytest.raises(ValueError, match="more rows than"):
        BackwardSelector(criterion="aic").fit(X[:6], y[:6])
    with pytest.raises(ValueError, match="takes counts"):
        ForwardSelector(MultinomialNB()).fit(-X, y > 17)
    X[4, 2] = np.nan
    with pytest.raises(ValueError, match="row 4, column 2"):
        ForwardSelector().fit(X, y)


def test_hopeless_searches_are_refused_at_once():
    X, y = sparse.eye_array(50, 2_000_000, format="csr"), np.arange(50.0)
    with pytest.raises(MemoryError, match="Use ForwardSelector"):
        BackwardSelector(n_features=3).fit(X, y)
    with pytest.raises(ValueError, match="subsets a step"):
        ForwardSelector(n_features=3, lookahead=2).fit(X, y)
