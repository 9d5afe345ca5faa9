"""A toy classifier gets every derived feature from the three steps of the protocol."""

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastuml import distributed
from fastuml._core.decisions import describe_decisions
from fastuml._core.estimator import Classifier
from fastuml._core.statistics import StatisticsEstimator
from fastuml._data.dataset import check_dataset

X = np.random.default_rng(0).normal(size=(60, 3))
y = np.repeat(["a", "b", "c"], 20)
weights = np.arange(60) % 4


class Centroids(Classifier, StatisticsEstimator):
    def _family(self):
        return ()

    def _summarise(self, data):
        members = np.eye(len(data.classes))[data.pick(data.codes)]
        if data.weights is not None:
            members *= data.pick(data.weights)[:, None]
        return members.T @ np.c_[np.ones(len(data)), data.take_X()]

    def _merge(self, first, second):
        return first + second

    def _take_classes(self, statistics, positions):
        return statistics[positions] * (positions >= 0)[:, None]

    def _solve(self, statistics, data):
        means = statistics[:, 1:] / np.maximum(statistics[:, :1], 1e-300)
        return describe_decisions(data.classes) | {"means_": means}


def assert_same(model, expected):
    assert_array_equal(model.classes_, expected.classes_)
    assert_allclose(model.means_, expected.means_)


def test_merging_models_of_different_classes():
    first, second = Centroids().fit(X[:30], y[:30]), Centroids().fit(X[30:], y[30:])
    assert_same(first.merge(second), Centroids().fit(X, y))
    assert list(first.classes_) == ["a", "b"]


def test_batches_equal_one_fit():
    model = Centroids()
    for rows in np.array_split(np.arange(60), 7):
        model._check_and_partial_fit(X[rows], y[rows], ["a", "b", "c"], weights[rows])
    assert_same(model, Centroids().fit(X, y, weights))


def test_folds_read_each_row_once_and_may_lack_a_class(monkeypatch):
    data = check_dataset(X, y, "classification")
    pieces = [data.view(rows) for rows in np.split(np.arange(60), 3)]
    expected = [Centroids().fit(np.delete(X, p.rows, 0), np.delete(y, p.rows)) for p in pieces]
    read, summarise = [], Centroids._summarise
    monkeypatch.setattr(
        Centroids, "_summarise", lambda m, d: read.append(len(d)) or summarise(m, d)
    )
    for held, refit in zip(pieces, expected, strict=True):
        others = [piece for piece in pieces if piece is not held]
        train = data.view(np.concatenate([piece.rows for piece in others]), others)
        assert_same(next(Centroids._fit_each([Centroids()], train)), refit)
    assert sum(read) == 60


@pytest.mark.parametrize("sample_weight", [None, weights * (y != "b")])
def test_blocks_equal_one_fit(sample_weight):
    model = distributed.fit(Centroids(), da.from_array(X, (15, 3)), y, sample_weight=sample_weight)
    local = Centroids().fit(X, y, sample_weight)
    assert_same(model, local)
    np.testing.assert_equal(model._fingerprint, local._fingerprint)
