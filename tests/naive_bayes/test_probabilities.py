"""Probabilities equal the formulas' and scikit-learn's, and stay right at the edges."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import naive_bayes as theirs

from benchmarks import datasets
from fastuml._data.dataset import check_dataset
from fastuml._kernels import bayes
from fastuml.costs import cost_matrix
from fastuml.naive_bayes import (
    BernoulliNB,
    CategoricalNB,
    ComplementNB,
    GaussianNB,
    MultinomialNB,
    _blocks,
)
from tests.reference import naive_bayes as reference

EYE = [[1, 0], [0, 1]]


def formula(Model):
    return getattr(reference, Model.__name__.removesuffix("NB").lower())


@pytest.mark.parametrize("storage", [np.asarray, np.float32, sparse.csr_array])
@pytest.mark.parametrize("weighted", [False, True])
def test_equals_the_formula(Model, counts, storage, weighted):
    X, y, weights = counts
    weights = weights if weighted else None
    model = Model().fit(storage(X), y, weights)
    expected = formula(Model)(X, y, weights, X + np.eye(300, 11) * 9)
    query = storage(X + np.eye(300, 11) * 9)
    assert_allclose(model.predict_joint_log_proba(query), expected, rtol=1e-12)
    assert_array_equal(model.predict(query), np.unique(y)[expected.argmax(axis=1)])


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("Model", "options"),
    [
        (BernoulliNB, {"binarize": 1.0, "alpha": 1e-9}),
        (BernoulliNB, {"absent_words": False}),
        (BernoulliNB, {"alpha": 0}),
        (BernoulliNB, {"alpha": 0, "absent_words": False}),
        (MultinomialNB, {"alpha": np.arange(11.0)}),
        (MultinomialNB, {"alpha": 0}),
        (CategoricalNB, {"alpha": 0}),
    ],
)
def test_variants_equal_the_formula(Model, options, counts, storage):
    X, y, _ = counts
    model = Model(**options).fit(storage(X[:22]), y[:22])
    with np.errstate(divide="ignore"):
        expected = formula(Model)(X[:22], y[:22], None, X, **options)
    assert_allclose(model.predict_joint_log_proba(storage(X)), expected, rtol=1e-6)
    assert_array_equal(model.predict(X), model.classes_[model.predict_proba(X).argmax(axis=1)])


@pytest.mark.parametrize(
    ("Model", "options"),
    [
        (MultinomialNB, {"alpha": np.linspace(0.01, 2, 11), "fit_prior": False}),
        (MultinomialNB, {"class_prior": [0.1, 0.2, 0.3, 0.3, 0.1]}),
        (ComplementNB, {"alpha": np.linspace(0.01, 2, 11)}),
        (ComplementNB, {"norm": True}),
        (BernoulliNB, {"binarize": 1.0, "alpha": 0.3}),
        (CategoricalNB, {"alpha": 0.3}),
        (CategoricalNB, {"min_categories": 12}),
        (GaussianNB, {"var_smoothing": 0, "priors": [0.1, 0.2, 0.3, 0.3, 0.1]}),
    ],
)
def test_equals_scikit_learn(Model, options, counts):
    X, y, weights = counts
    ours = Model(**options).fit(X, y, weights)
    peer = getattr(theirs, Model.__name__)(**options).fit(X, y, weights)
    assert_allclose(ours.predict_proba(X), peer.predict_proba(X), atol=1e-12)
    assert_allclose(ours.predict_log_proba(X), peer.predict_log_proba(X), atol=1e-11)
    for name, value in vars(peer).items():
        if name.endswith("_"):
            flat = np.hstack if isinstance(value, list) else np.asarray
            assert_allclose(flat(getattr(ours, name)), flat(value), atol=1e-11, err_msg=name)


@pytest.mark.parametrize("Model", [BernoulliNB, ComplementNB, MultinomialNB])
def test_equals_scikit_learn_on_real_text(Model):
    X, y, X_test, _ = datasets.tfidf("banking77")
    peer = getattr(theirs, Model.__name__)().fit(X, y)
    assert_allclose(Model().fit(X, y).predict_proba(X_test), peer.predict_proba(X_test), atol=1e-11)


def test_blocks_change_nothing(Model, counts, monkeypatch):
    X, y, weights = counts
    X = X.astype(np.float32)
    expected = Model().fit(X, y, weights).predict_joint_log_proba(X)
    monkeypatch.setattr(_blocks, "CELLS_PER_CALL", 30)
    assert len(list(_blocks.labelled_blocks(check_dataset(X, y, "classification")))) == 150
    assert_allclose(Model().fit(X, y, weights).predict_joint_log_proba(X), expected, rtol=1e-13)


@pytest.mark.parametrize("Model", [BernoulliNB, GaussianNB, MultinomialNB])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_large_table_is_checked_as_it_is_counted(Model, order, dtype, rng):
    X, y = rng.poisson(1, (700, 101)).astype(dtype, order=order), rng.integers(30, size=700)
    weights = rng.integers(3, size=700)
    expected = Model().fit(sparse.csr_array(X), y, weights).predict_joint_log_proba(X)
    assert_allclose(Model().fit(X, y, weights).predict_joint_log_proba(X), expected, rtol=1e-9)
    for column, value in [(0, np.nan), (50, np.inf), (100, -np.inf), (100, np.nan)]:
        frame = pd.DataFrame(X.copy(order), copy=False).add_prefix("c")
        frame.iloc[row := weights.argmin(), column] = value
        for given in (None, weights):
            with pytest.raises(ValueError, match=f"(NaN|infinity).* row {row}, column 'c{column}'"):
                Model().fit(frame, y, given)
            with pytest.raises(ValueError, match=f"(NaN|infinity).* row {row}, column {column}"):
                Model().fit(np.asarray(frame, order=order), y, given)


@pytest.mark.parametrize("store", [np.array, np.asfortranarray, sparse.csr_array, sparse.csc_array])
def test_a_large_table_is_held_to_the_range_of_counts(store):
    X, y = np.ones((700, 101)), np.arange(700) % 3
    for Model, value, message in [
        (MultinomialNB, -1, "Negative.*row 5, column 99"),
        (MultinomialNB, 1e200, "overflow"),
        (partial(BernoulliNB, binarize=None), 2, "row 5, column 99"),
    ]:
        X[5, 99] = value
        with pytest.raises(ValueError, match=message):
            Model().fit(store(X), y)
    X[5, 99] = 1e50
    assert MultinomialNB().fit(store(X), y).feature_count_[2, 99] == 1e50


def test_gaussian_choices_follow_the_scores(rng):
    X, y = rng.normal(size=(100, 7)), rng.integers(9, size=100)
    model = GaussianNB().fit(np.vstack([X, X]), np.append(y, y + 9))  # every class has a twin
    assert model._likelihood.highest(X) is not None
    assert model.predict(X).tolist() == GaussianNB().fit(X, y).predict_proba(X).argmax(1).tolist()
    X[3] = 1e300  # impossible under every class
    assert model.predict(X)[3] == model.class_count_.argmax()


def test_the_vectorised_logarithm(rng):
    x = np.concatenate([10 ** rng.uniform(-306, 308, 5000), rng.uniform(0.5, 2, 5000), [1, 0]])
    out = np.empty((1, len(x)))
    bayes.word_weights(x[None], 0, len(x), 1, 0 * x, 0 * x, np.zeros(1), out)
    assert_allclose(out[0, :-1], np.log(x[:-1]), rtol=1e-15)
    assert out[0, -1] == -np.inf


@pytest.mark.parametrize("n_classes", [5, 8, 13, 20, 32, 41, 64, 70, 130])
@pytest.mark.parametrize("scale", [1e-50, 1e-4, 1, 1e50])
def test_screening_in_float32_never_changes_a_prediction(n_classes, scale, rng):
    # Some classes differ by less than float32 resolves; the last only ties with the first.
    gaps = 10.0 ** rng.integers(-9, 0, (n_classes - 1, 1))
    X = rng.uniform(1, 9, 40) + rng.normal(size=(n_classes - 1, 40)) * gaps
    model = MultinomialNB().fit(X[[*range(n_classes - 1), 0]], range(n_classes))
    query = sparse.csr_array(rng.poisson(2, (1000, 40)) * scale)
    assert_array_equal(model.predict(query), model.predict_joint_log_proba(query).argmax(axis=1))
    assert "_float32_weights" in vars(model._likelihood)


def test_the_classroom_estimate():
    X = np.tile([1, 0], (1531, 1))
    model = BernoulliNB(absent_words=False).fit(X, np.zeros(1531, int))
    assert_allclose(np.exp(model.feature_log_prob_), [[1, 1 / 1532]])


@pytest.mark.parametrize("Model", [BernoulliNB, CategoricalNB, ComplementNB, MultinomialNB])
def test_no_smoothing(Model):
    model = Model(alpha=0).fit(EYE, [0, 1], sample_weight=[1, 3])
    assert_allclose(model.predict_proba([[0, 1]]), [[0, 1]], atol=1e-300)
    if Model is not ComplementNB:
        assert_allclose(model.predict_proba([[1, 1]]), [[0.25, 0.75]])
        assert model.predict([[1, 1]]) == 1
        assert model.score_samples([[1, 1]]) == -np.inf


def test_bernoulli_smooths_each_feature_by_its_own_alpha():
    model = BernoulliNB(alpha=[1, 10]).fit(EYE, [0, 1])
    assert_allclose(np.exp(model.feature_log_prob_), [[2 / 3, 10 / 21], [1 / 3, 11 / 21]])


def test_each_feature_has_its_own_variance_floor():
    model = GaussianNB().fit([[0, -1e6], [0.1, 1e6], [1, -1e6], [1.1, 1e6]], [0, 0, 1, 1])
    assert_allclose(model.predict_proba([[0, 0]]), [[1, 0]], atol=1e-12)


def test_gaussian_ignores_units_offsets_and_constant_columns(counts):
    X, y, weights = counts
    expected = GaussianNB().fit(X, y, weights).predict_proba(X)
    moved = (X + 1e7) * np.logspace(-30, 30, 11)
    model = GaussianNB().fit(np.c_[moved, np.full(300, 0.1)], y, weights)
    assert_allclose(model.predict_proba(np.c_[moved, np.full(300, 1e40)]), expected, atol=1e-6)


def test_gaussian_with_no_spread_at_all():
    model = GaussianNB(var_smoothing=0).fit([[0, 5], [1, 5]], [0, 1])
    assert_allclose(model.predict_proba([[0.4, 5], [1, 6], [1e300, 5]]), [*EYE, [0.5, 0.5]])


def test_predict_takes_the_action_of_least_expected_cost(Model, counts):
    X, y, _ = counts
    cost = cost_matrix(np.unique(y), miss={2: 5}, actions={"ask": 0.6})
    model = Model(cost=cost).fit(X, y)
    assert_array_equal(model.predict_proba(X), Model().fit(X, y).predict_proba(X))
    choices = (model.predict_proba(X) @ cost.values).argmin(axis=1)
    assert model.predict(X).tolist() == [[-4, -1, 2, 5, 8, "ask"][c] for c in choices]
    assert 0 < np.count_nonzero(choices == 5) < len(X)
