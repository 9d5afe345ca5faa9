"""Storage that takes a route of its own gives the model that plain float64 rows give."""

import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fastuml import MulticlassSGD
from tests.stored.stores import through_joblib, through_pickle, through_skops

WIDTH = 20_000
SETTINGS = [
    {},
    {"loss": "logistic", "average": True},
    {"penalty": "l1"},
    {"penalty": "group", "feature_groups": np.arange(WIDTH) // 7},
    {"learning_rate": 0.1, "alpha": 0.01},
]


def hashed(rng, n_rows, n_used):
    y = np.arange(n_rows) % 3
    X = np.zeros((n_rows, WIDTH))
    used = rng.choice(WIDTH, n_used, replace=False)
    X[:, used] = rng.random((n_rows, n_used)) * (rng.random((n_rows, n_used)) < 0.2)
    X[np.arange(n_rows), y] += 1
    return X, y


@pytest.mark.parametrize("settings", SETTINGS)
def test_empty_columns_are_skipped_without_changing_the_model(rng, settings):
    X, y = hashed(rng, 60, 200)
    dense, narrow = (
        MulticlassSGD(**settings, epochs=5, random_state=0).fit(data, y)
        for data in (X, sparse.csr_array(X))
    )
    assert narrow._sgd_state["columns"] is not None
    assert_allclose(narrow.coef_, dense.coef_, atol=1e-8)
    assert_allclose(narrow.intercept_, dense.intercept_, atol=1e-8)


@pytest.mark.parametrize("settings", SETTINGS)
def test_a_stream_may_fill_more_and_more_columns(rng, settings):
    dense, narrow = (MulticlassSGD(**settings, random_state=0) for _ in range(2))
    for n_used in [50, 300, 15_000, 50]:
        X, y = hashed(rng, 30, n_used)
        dense.partial_fit(X, y, classes=range(3))
        narrow.partial_fit(sparse.csr_array(X), y, classes=range(3))
        assert_allclose(narrow.coef_, dense.coef_, atol=1e-8)


def test_a_weight_set_by_hand_in_an_empty_column_survives(rng):
    X, y = hashed(rng, 30, 50)
    empty = np.flatnonzero(~X.any(axis=0))[0]
    model = MulticlassSGD(alpha=0).fit(sparse.csr_array(X), y)
    model.coef_[1, empty] = 5
    assert model.partial_fit(sparse.csr_array(X), y).coef_[1, empty] == 5


@pytest.mark.parametrize("dtype", [np.uint8, bool])
def test_bytes_are_read_in_place(rng, dtype):
    X = rng.integers(0, 2 if dtype is bool else 256, (20_000, 300), np.uint8).astype(dtype)
    y = rng.integers(3, size=len(X))
    tracemalloc.start()
    model = MulticlassSGD(epochs=1, random_state=0).fit(X, y)
    predicted, peak = model.predict(X), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 4
    floats = MulticlassSGD(epochs=1, random_state=0).fit(X.astype(float), y)
    assert_allclose(model.coef_, floats.coef_, atol=1e-8)
    assert_array_equal(predicted, floats.predict(X.astype(float)))


@pytest.mark.parametrize("store", [through_pickle, through_joblib, through_skops])
def test_a_stored_model_leaves_out_its_zeros(rng, store):
    X, y = hashed(rng, 60, 200)
    model = MulticlassSGD(random_state=0).fit(sparse.csr_array(X), y)
    assert len(pickle.dumps(model)) < model.coef_.nbytes / 10
    assert_array_equal(store(model).coef_, model.coef_, strict=True)
    assert store(model).coef_.flags.f_contiguous
