"""Timings of the SVM's passes over the rows: ``pytest benchmarks/micro``."""

import numpy as np
import pytest

from benchmarks import datasets
from fastuml._data import check_labelling
from fastuml._kernels.rows import Weights
from fastuml._linear.problem import Problem
from fastuml._linear.storage import new_coef
from fastuml._linear.svm.duality import DualPoint

SETS = {
    "wide": lambda: datasets.blobs(20_000, 784, 10),
    "narrow": lambda: datasets.blobs(20_000, 16, 26),
    "sparse": lambda: datasets.word_counts(20_000, 50_000, 20),
}


@pytest.fixture(params=SETS)
def state(request):
    """A dual point, a cursor, weights and an order, after a first sweep."""
    X, y, _, _ = SETS[request.param]()
    point = DualPoint(Problem(X, check_labelling(y, len(y))), 0.01, None, False)
    rows = point.cursor(np.float32, np.full(X.shape[1], point.alpha**-0.5))
    model = new_coef(X, point.n_classes, np.float32), np.zeros(point.n_classes)
    order = np.random.default_rng(0).permutation(len(y))
    point.sweep(order, rows, Weights(*model), 0.0, 0.5, 2)
    return point, rows, model, order


def test_sweep(benchmark, state):
    point, rows, model, order = state
    assert benchmark(point.sweep, order, rows, Weights(*model), 0.0, 0.5) >= 0


def test_survey(benchmark, state):
    point, _, model, _ = state
    assert benchmark(point.survey, *model, 0.5, 16)[0] > 0


def test_lower_bound(benchmark, state):
    assert len(benchmark(state[0].lower_bound)[1])
