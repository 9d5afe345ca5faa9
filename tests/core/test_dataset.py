import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fastuml._core.decisions import cheapest
from fastuml._data.dataset import check_dataset

X = np.arange(12.0).reshape(6, 2)
y = ["c", "a", "b", "c", "a", "c"]


def test_rows_of_weight_zero_take_their_class_with_them():
    data = check_dataset(X, y, "classification", [1, 2, 0, 1, 1, 3])
    assert (data.labels.tolist(), data.classes.tolist()) == (["a", "b", "c"], ["a", "c"])
    assert_array_equal(data.pick(data.codes), [1, 0, 1, 0, 1])
    assert_array_equal(data.take_X(), X[[0, 1, 3, 4, 5]])


def test_class_weights_are_those_of_the_view():
    view = check_dataset(X, y, "classification").view(np.array([0, 1, 3, 5]))
    weighted = view.with_class_weight("balanced")
    assert_array_equal(weighted.pick(weighted.weights), [2 / 3, 2, 2 / 3, 2 / 3])
    assert view.with_class_weight({"a": 0}).classes.tolist() == ["c"]


def test_a_gate_runs_once_for_all_views():
    calls = []

    def gate(rows):
        calls.append(rows)
        return np.array(rows)

    data = check_dataset(X.tolist(), y, "classification")
    piece = data.view(np.arange(3))
    first, second = (data.view(np.arange(n), [piece]).through(gate) for n in (3, 6))
    assert len(calls) == 1
    assert first.X is second.X
    assert first.pieces[0].memo is second.pieces[0].memo


def test_new_features_keep_the_classes_of_the_view():
    data = check_dataset(X, y, "classification").view(np.array([0, 4])).with_X(X[:2])
    assert data.classes.tolist() == data.take_y().tolist()[::-1] == ["a", "c"]


def test_rounding_does_not_break_a_tie():
    assert cheapest(np.array([[0.1 + 0.2, 0.3], [1e-30, 0], [2, 1]])).tolist() == [0, 1, 1]
    assert cheapest(np.array([[-0.3, -0.1 - 0.2], [0, -np.inf], [np.inf, 1]])).tolist() == [0, 1, 1]


@pytest.mark.parametrize("shape", [(7,), (0, 3), (200, 1), (200, 2), (200, 40), (5, 6, 3)])
@pytest.mark.parametrize("order", ["C", "F"])
def test_without_rounding_the_cheapest_is_the_argmin(rng, shape, order):
    costs = np.asarray(rng.integers(-3, 4, shape), float, order)
    np.testing.assert_array_equal(cheapest(costs), costs.argmin(axis=-1), strict=True)
