"""`certify` refuses training rows, and passes honest holdouts however much they repeat."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import BaggingClassifier, StackingClassifier, VotingClassifier
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.feature_selection import RFE, SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks import datasets
from fastuml.multiclass import MulticlassSGD
from fastuml.naive_bayes import CategoricalNB, GaussianNB, MultinomialNB
from fastuml.text import BagOfWords
from fastuml.workflow import certify, certify_losses


def is_refused(model, X, y):
    try:
        certify(model, X, y)
    except ValueError as error:
        if "was fitted on" not in str(error):
            raise
        return True
    return False


def noise(rng, n, width=10):
    return rng.normal(size=(n, width)), rng.integers(2, size=n)


def test_without_the_rule_noise_would_be_certified(rng):
    X, y = noise(rng, 100, 300)
    model = MulticlassSGD(random_state=0).fit(X, y)
    assert certify_losses(model.predict(X) != y, loss_range=1).upper < 0.3  # the truth is 0.5
    order = rng.permutation(100)
    for rows in (X, np.float32(X), sparse.csr_array(X), X.tolist(), X[order]):
        assert is_refused(pickle.loads(pickle.dumps(model)), rows, y)
    assert not is_refused(model, *noise(rng, 100, 300))


@pytest.mark.parametrize(
    ("n_train", "n_leaked", "n_fresh"),
    [
        (20, 20, 0),
        (400, 5, 0),
        (400, 20, 180),
        (5000, 500, 4500),
        (60_000, 1000, 0),
        (5000, 100, 0),
    ],
)
def test_partial_leaks(rng, n_train, n_leaked, n_fresh):
    X, y = noise(rng, n_train + n_fresh)
    model = GaussianNB().fit(X[:n_train], y[:n_train])
    rows = [*rng.choice(n_train, n_leaked, replace=False), *range(n_train, len(X))]
    assert is_refused(model, X[rows], y[rows])


def test_rows_of_earlier_batches_and_of_weight_zero(rng):
    X, y = noise(rng, 3000)
    model = GaussianNB().fit(X[:2000], y[:2000], sample_weight=np.arange(2000) < 1000)
    model.partial_fit(X[2000:], y[2000:])
    refusals = [is_refused(model, X[i : i + 1000], y[i : i + 1000]) for i in (0, 1000, 2000)]
    assert refusals == [True, False, True]


@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: make_pipeline(StandardScaler(), "passthrough", PCA(5), model),
        lambda model: make_pipeline(make_pipeline(SelectKBest(k=3)), make_pipeline(model)),
        lambda model: GridSearchCV(make_pipeline(StandardScaler(), model), {}, cv=2),
        lambda model: CalibratedClassifierCV(model, cv=2),
        lambda model: StackingClassifier([("only", model)], cv=2),
        lambda model: VotingClassifier([("only", model)]),
    ],
)
def test_through_wrappers(rng, wrap):
    X, y = noise(rng, 600)
    model = wrap(GaussianNB()).fit(X[:400], y[:400])
    for outer in (model, FrozenEstimator(model)):
        assert is_refused(outer, X[100:300], y[100:300])
        assert not is_refused(outer, X[400:], y[400:])


def test_text_frames_and_categories(rng):
    words = rng.integers(30, size=(900, 6)).astype(str)
    y, texts = rng.integers(2, size=900), np.array([" ".join(row) for row in words])
    frame = pd.DataFrame({"kind": words[:, 0], "size": rng.normal(size=900), "unused": 0})
    columns = make_column_transformer((OneHotEncoder(), ["kind"]), (StandardScaler(), ["size"]))
    for model, X in [
        (make_pipeline(BagOfWords(), TfidfTransformer(), MultinomialNB()), texts),
        (make_pipeline(columns, MulticlassSGD(random_state=0)), frame),
        (CategoricalNB(), words),
    ]:
        model.fit(X[:600], y[:600])
        assert is_refused(model, X[:300], y[:300])
        assert not is_refused(model, X[600:], y[600:])


def test_the_training_set_itself_is_known_even_when_it_is_discrete(rng):
    X, y = rng.integers(3, size=(2000, 2)), rng.integers(2, size=2000)
    assert is_refused(MultinomialNB().fit(X, y), X, y)


@pytest.mark.parametrize("n_distinct", [1, 8, 300, 5000, 100_000])
@pytest.mark.parametrize("skew", [1, 4])
def test_honest_holdouts_of_repeating_rows_pass(rng, n_distinct, skew):
    def draw(n):
        drawn = (n_distinct * rng.random(n) ** skew).astype(int)
        return drawn[:, None] // 10 ** np.arange(5) % 10, np.arange(n) % 2

    for n_train in (40, 500, 20_000):
        for _ in range(3):
            model = MultinomialNB().fit(*draw(n_train))
            assert not any(is_refused(model, *draw(n)) for n in (10, 40, 500, 500, 5000))


def test_an_honest_holdout_passes_when_the_training_rows_were_sorted(rng):
    X, y = np.sort(rng.integers(700, size=(20_000, 1)), axis=0), rng.integers(2, size=20_000)
    assert not is_refused(GaussianNB().fit(X, y), rng.integers(700, size=(400, 1)), y[:400])


def test_letter_repeats_a_tenth_of_its_rows_by_chance():
    X, y, X_test, y_test = datasets.table("letter")
    model = GaussianNB().fit(X, y)
    assert not any(is_refused(model, X_test[:n], y_test[:n]) for n in (100, 1000, 4000))
    assert is_refused(model, X[:4000], y[:4000])
    assert is_refused(model, np.vstack([X, X_test]), np.append(y, y_test))


@pytest.mark.parametrize(
    "model",
    [
        RFE(MulticlassSGD(random_state=0), n_features_to_select=3),
        BaggingClassifier(MulticlassSGD(), n_estimators=2, max_features=3, random_state=0),
    ],
    ids=["elimination", "bagging"],
)
def test_members_that_read_some_of_the_columns(model):
    X = np.random.default_rng(0).normal(size=(2600, 4))
    y = X[:, 0] > 0
    model.fit(X[:2000], y[:2000])
    assert certify(model, X[2000:], y[2000:]).n == 600
    with pytest.raises(ValueError, match="was fitted on"):
        certify(model, X[:600], y[:600])
