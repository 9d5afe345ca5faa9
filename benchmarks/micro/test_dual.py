"""Timings of the SVM's passes over the rows: ``pytest benchmarks/micro``."""

import numpy as np
import pytest

from benchmarks import datasets
from fastuml._data.dataset import check_dataset
from fastuml._linear.geometry import Geometry
from fastuml._linear.margins import Margins
from fastuml._linear.outliers import robust_moments
from fastuml._linear.svm.ascent import Ascent
from fastuml._linear.svm.duality import DualPoint

SETS = {
    "wide": lambda: datasets.blobs(20_000, 784, 10),
    "narrow": lambda: datasets.blobs(20_000, 16, 26),
    "sparse": lambda: datasets.word_counts(20_000, 50_000, 20),
}


@pytest.fixture(params=SETS)
def state(request):
    """A dual point and its ascent, after one iteration on one thread."""
    X, y, _, _ = SETS[request.param]()
    data = check_dataset(X, y, "classification")
    point = DualPoint(data, Margins(), np.full(X.shape[1], 0.01), None, False, np.float32, 1)
    ascent = Ascent(point, Geometry.of(robust_moments(data), False), seed=0)
    ascent.iterate(0)
    return point, ascent


def test_sweep(benchmark, state):
    point, ascent = state
    assert benchmark(ascent._sweep, point.rows.copy(), shrunk=False)[1] > 0


def test_bounds(benchmark, state):
    point, ascent = state
    coef = ascent.coef[: point.n_classes].astype(np.float64)
    upper, lower, _ = benchmark(point.bounds, coef, np.zeros(len(coef)))
    assert upper > lower
