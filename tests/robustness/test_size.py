"""Large inputs are read in place, in parts, and from the right place beyond cell 2³¹."""

import sys
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import fastuml

N_ROWS, WIDTH, USED = 2**19 + 90, 2**12, 90


@pytest.mark.skipif(sys.platform != "linux", reason="it needs a file with holes")
@pytest.mark.parametrize("kind", [fastuml.MulticlassSGD, fastuml.OneVsRest, fastuml.MulticlassSVM])
def test_more_than_two_billion_cells(kind, rng, tmp_path):
    X = np.memmap(tmp_path / "X", np.uint8, "w+", shape=(N_ROWS, WIDTH))
    y, counts = np.arange(N_ROWS) % 3, np.arange(N_ROWS) >= N_ROWS - USED
    X[counts, -8:] = rng.integers(9, size=(USED, 8)) + 9 * np.eye(8, dtype=int)[y[counts]]
    model = kind(random_state=0).fit(X, y, sample_weight=counts)
    alone = kind(random_state=0).fit(X[counts], y[counts])
    assert_allclose(model.coef_, alone.coef_, atol=0.01)
    assert model.score(X[counts], y[counts]) > 0.9


@pytest.mark.parametrize("kind", [fastuml.MultinomialNB, fastuml.BernoulliNB, fastuml.GaussianNB])
def test_a_map_of_bytes_is_not_converted_whole(kind, rng, tmp_path):
    X = np.memmap(tmp_path / "X", np.uint8, "w+", shape=(8000, 1000))
    X[:], y = rng.integers(3, size=X.shape, dtype=np.uint8), np.arange(len(X)) % 3
    tracemalloc.start()
    kind().fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * X.nbytes


@pytest.mark.parametrize("hold", [np.uint8, sparse.csr_array])
def test_a_long_prediction_is_cut_into_parts(hold, rng, monkeypatch):
    X = hold(rng.integers(3, size=(101, 5)))
    model = fastuml.MulticlassSGD(epochs=1).fit(X, np.arange(101) % 3)
    scores = model.decision_function(X)
    monkeypatch.setattr("fastuml._linear.scoring._WORK_PER_CHUNK", 100)
    assert_array_equal(model.decision_function(X), scores)
    assert_array_equal(model.predict(X), scores.argmax(axis=1))
