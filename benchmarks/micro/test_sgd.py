"""Kernel timings: ``pytest benchmarks/micro``."""

import numpy as np
import pytest

from benchmarks import datasets
from fastuml._data import check_features, encode_labels
from fastuml._kernels import sgd
from fastuml._kernels.rows import Rows, Weights
from fastuml._linear.moments import measure
from fastuml._linear.storage import new_coef

SETS = {
    "wide": lambda: datasets.blobs(20_000, 784, 10),
    "narrow": lambda: datasets.blobs(20_000, 16, 26),
    "sparse": lambda: datasets.word_counts(20_000, 50_000, 20),
}


@pytest.fixture(scope="module", params=SETS)
def data(request):
    return SETS[request.param]()


@pytest.mark.parametrize("loss", ["HINGE", "LOGISTIC"])
def test_epoch(benchmark, data, loss):
    classes, codes = encode_labels(data.y)
    weights = Weights(new_coef(data.X, len(classes), np.float32), np.zeros(len(classes)))
    options = {"intercept_gain": 1, "clipped": True, "negligible": np.full(len(classes), 1e-5)}
    step = sgd.Stepper(
        Rows(data.X, True), weights, sgd.Loss[loss], codes, None, lag=None, **options
    )
    assert benchmark(step, np.random.default_rng(0).permutation(len(codes)), 1e-3, 0) >= 0


def test_moments(benchmark, data):
    assert benchmark(measure, data.X, np.arange(len(data.y)), None).n_rows == len(data.y)


def test_gate(benchmark, data):
    assert benchmark(check_features, data.X) is data.X
