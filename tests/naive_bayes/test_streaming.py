"""`partial_fit` and `merge` give the model of one `fit`."""

import pickle
import tracemalloc

import joblib
import numpy as np
import pandas as pd
import pytest
import skops.io
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import NotFittedError

from fastuml.naive_bayes import BernoulliNB, GaussianNB, MultinomialNB


def assert_same_model(model, expected, X):
    assert_array_equal(model.classes_, expected.classes_)
    assert_allclose(model.class_count_, expected.class_count_)
    assert_allclose(model.predict_log_proba(X), expected.predict_log_proba(X), atol=1e-10)


@pytest.mark.parametrize("size", [1, 70])
def test_batches_equal_one_fit(Model, counts, size):
    X, y, weights = counts
    weights[:3] = 0
    model = Model()
    for start in range(0, len(X), size):
        rows = slice(start, start + size)
        batch = sparse.csr_array(X[rows]) if start % 4 else X[rows]
        model.partial_fit(batch, y[rows], np.unique(y), weights[rows])
        assert_allclose(model.predict_proba(X[:2]).sum(axis=1), 1)
    whole = Model().fit(X, y, weights)
    assert_same_model(model, whole, X)
    assert_array_equal(model._fingerprint["hashes"], whole._fingerprint["hashes"])


def test_later_batches_may_declare_new_classes(Model, counts):
    X, y, _ = counts
    first, model = np.isin(y, [-1, 5]), Model()
    model.partial_fit(X[first], y[first], [-1, 5]).partial_fit(X[~first], y[~first], np.unique(y))
    assert_same_model(model, Model().fit(X, y), X)


@pytest.mark.parametrize("Model", [BernoulliNB, MultinomialNB])
def test_deferred_batches_change_no_earlier_fit(Model, rng):
    X = sparse.random_array((60, 50_000), density=0.001, format="csr", random_state=rng)
    y, weights = rng.integers(4, size=60), rng.integers(3, size=60).astype(float)
    model, earlier = Model(), []
    for row in range(60):
        batch, weight = X[[row]], weights[[row]]
        earlier.append(model.partial_fit(batch, y[[row]], range(4), weight)._fitted())
        batch.data[:], weight[:] = 99, 99  # a reader of files may reuse its buffers
    for n_rows in (60, 31, 20):
        expected = Model().fit(X[:n_rows], y[:n_rows], weights[:n_rows])
        assert_allclose(earlier[n_rows - 1].feature_count_, expected.feature_count_)


def test_gaussian_batches_of_very_different_spread():
    X, y = np.array([[0, 1, 2, 3, -1e5, 1e5]]).T, np.array([0, 0, 1, 1, 2, 2])
    model = GaussianNB().partial_fit(X[:4], y[:4], [0, 1, 2]).partial_fit(X[4:], y[4:])
    assert_allclose(model.var_, GaussianNB().fit(X, y).var_, rtol=1e-14)


def test_shards_with_different_classes_merge_and_stay_unchanged(Model, counts):
    X, y, weights = counts
    shards = [Model().fit(X[i], y[i], weights[i]) for i in np.array_split(y.argsort(), 3)]
    before = pickle.dumps(shards)
    merged = shards[0].merge(*shards[1:])
    assert_same_model(merged, Model().fit(X, y, weights), X)
    assert merged._fingerprint["n_rows"] == len(X)
    merged.partial_fit(X, y)
    shards[0].merge().partial_fit(X[:1], shards[0].classes_[:1])
    assert pickle.dumps(shards) == before


def test_unlike_models_do_not_merge(counts):
    X, y, _ = counts
    frame = pd.DataFrame(X).add_prefix("x")
    model = BernoulliNB().fit(frame, y)
    for other, error, message in [
        (MultinomialNB().fit(X, y), TypeError, "cannot merge a MultinomialNB"),
        (BernoulliNB(), NotFittedError, "not fitted"),
        (BernoulliNB(alpha=2).fit(X, y), ValueError, "alpha=1.0 with alpha=2"),
        (BernoulliNB(binarize=1).fit(X, y).set_params(binarize=0), ValueError, "counted with"),
        (BernoulliNB().fit(X[:, 1:], y), ValueError, "11 and 10 features"),
        (BernoulliNB().fit(frame.iloc[:, ::-1], y), ValueError, "name or order"),
        (BernoulliNB().fit(X, y.astype(str)), ValueError, "mixes int and str"),
    ]:
        with pytest.raises(error, match=message):
            model.merge(other)


def test_a_refused_batch_changes_nothing(Model, counts):
    X, y, _ = counts
    model = Model().fit(X, y)
    before, broken = pickle.dumps(model), X.copy()
    broken[-1, -1] = np.nan
    for batch, message in [
        ((broken, y), "row 299"),
        ((X, np.r_[y[1:], 99]), "label 99 at row 299"),
        ((X[:, 1:], y), "10 features"),
        ((X, y, None, -np.ones(300)), "negative weight"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.partial_fit(*batch)
    assert pickle.dumps(model) == before


def test_weights_are_copies_and_zero_is_absence(Model, counts, rng):
    X, y, _ = counts
    copies = rng.integers(4, size=len(X)) * (y != 2)
    X[copies == 0] += 50
    expected = Model().fit(X.repeat(copies, axis=0), y.repeat(copies))
    assert_same_model(Model().fit(X, y, copies), expected, X[copies > 0])


def test_later_parameters_wait_for_the_next_fit(counts):
    X, y, _ = counts
    model = MultinomialNB().partial_fit(X, y, np.unique(y)).set_params(alpha=50)
    assert_same_model(model, MultinomialNB().fit(X, y), X)
    twice = MultinomialNB(alpha=50).fit(X, y, np.full(300, 2))
    assert_same_model(model.partial_fit(X, y), twice, X)


def test_a_small_batch_does_not_touch_the_whole_table():
    X = sparse.eye_array(50, 100_000, format="csr")
    model = MultinomialNB().fit(X, np.arange(50))
    tracemalloc.start()
    model.partial_fit(X[:3], [0, 1, 2])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < model.feature_count_.nbytes / 100


def test_a_stored_model_keeps_learning(Model, counts, tmp_path):
    X, y, _ = counts
    model, whole = Model().fit(X[:200], y[:200]), Model().fit(X, y)
    joblib.dump(model, tmp_path / "model")
    stored = skops.io.dumps(model)
    assert skops.io.get_untrusted_types(data=stored) == [f"{Model.__module__}.{Model.__name__}"]
    for loaded in (
        joblib.load(tmp_path / "model", mmap_mode="r"),
        skops.io.loads(stored, trusted=[Model]),
    ):
        assert_same_model(loaded, model, X)
        assert_same_model(loaded.partial_fit(X[200:], y[200:]), whole, X)
