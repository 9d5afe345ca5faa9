import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fastuml._kernels.dual import BLOCK, Hinge, extrapolate
from fastuml._kernels.rows import Rows, Weights
from fastuml._linear.margins import Margins
from tests.reference import svm as reference

N_ROWS, GAIN = 30, 0.7


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("layout", "n_replicas"), [("C", 1), ("F", 2)])
@pytest.mark.parametrize(("n_features", "n_classes"), [(3, 2), (230, 8), (9, 30)])
@pytest.mark.parametrize(("dtype", "error"), [(np.float64, 1e-11), (np.float32, 1e-3)])
def test_passes_equal_the_reference(
    rng, storage, layout, n_replicas, n_features, n_classes, dtype, error
):
    X = rng.normal(size=(N_ROWS, n_features)) * (rng.random((N_ROWS, n_features)) < 0.6)
    y = rng.integers(n_classes, size=N_ROWS, dtype=np.int32)
    own = np.eye(n_classes)[y]
    costs, shares = 3 * rng.random(own.shape) * (1 - own), rng.dirichlet(np.full(N_ROWS, 5))
    scale, order = rng.uniform(1, 2, n_features), rng.integers(N_ROWS, size=100, dtype=np.intp)
    hinge, everyone = Hinge(y, shares, Margins(costs, True), n_classes), np.arange(N_ROWS)
    duals = np.zeros((N_ROWS, -(-n_classes // BLOCK) * BLOCK), dtype)
    coef, intercept = np.zeros((n_classes, n_features), dtype, layout), np.zeros(n_classes)
    rows = Rows(storage(X), dtype is np.float32, None, scale.astype(dtype))
    weights, flags = Weights(coef, intercept), np.empty(100, np.uint8)

    hinge.sweep(order, rows, weights, duals, None, flags, GAIN, 0.1, n_replicas, False)
    q = duals[:, :n_classes] + own * (1 - duals.sum(axis=1, keepdims=True, dtype=float))
    expected = reference.dual_ascent(X, y, costs, n_replicas * shares, scale, GAIN, order)
    for ours, theirs in zip((q, coef, intercept), expected, strict=True):
        assert_allclose(ours, theirs, atol=error)
    assert not duals[:, n_classes:].any()

    scores = X @ coef.T + intercept
    hinges = costs + scores - scores[everyone, y, None]
    top, mean = hinges.max(axis=1), (q * hinges).sum(axis=1)
    assert_allclose(hinge.loss(everyone, rows, weights), shares @ top, atol=error)
    for row in everyone:  # on copies, so that each row meets the same weights
        state = Weights(coef.copy("K"), intercept.copy()), duals.copy(), None, flags
        sums = hinge.sweep(everyone[[row]], rows, *state, GAIN, 0.1, n_replicas, False)
        assert_allclose(sums, shares[row] * np.r_[top[row], (top - mean)[row]], atol=error)
        assert flags[0] or np.count_nonzero(hinges[row] >= top[row] - 0.1) == 1
        assert flags[0] or top[row] - mean[row] < error

    V, (inflow, outflow, nothing) = np.zeros(coef.shape, order=layout), np.zeros((3, n_classes))
    state = Rows(storage(X), False), Weights(V, nothing), duals
    linear = hinge.collect(everyone, *state, nothing, nothing)
    hinge.count_flows(everyone, duals, inflow, outflow, np.empty(N_ROWS))
    assert_allclose(linear, shares @ (q * costs).sum(axis=1), atol=error)
    assert_allclose(V, (own - q).T @ (shares[:, None] * X), atol=error)
    assert_allclose(outflow - inflow, shares @ (own - q), atol=error)


@pytest.mark.parametrize(("storage", "layout"), [(np.asarray, "C"), (sparse.csr_array, "F")])
@pytest.mark.parametrize(("dtype", "error"), [(np.float64, 1e-11), (np.float32, 1e-3)])
def test_a_shrunk_sweep_is_a_full_one_that_bars_the_classes_not_listed(
    rng, storage, layout, dtype, error
):
    n_classes, margin, everyone, ones = 70, 0.1, np.arange(N_ROWS), np.ones(9, dtype)
    X, y = rng.normal(size=(N_ROWS, 9)), rng.integers(n_classes, size=N_ROWS, dtype=np.int32)
    costs, shares = 3 * rng.random((N_ROWS, n_classes)), np.full(N_ROWS, 1 / N_ROWS)
    costs[everyone, y] = 0
    rows, flags = Rows(storage(X), dtype is np.float32, None, ones), np.empty(N_ROWS, np.uint8)
    lists = np.full((N_ROWS, BLOCK), -1, np.int32)
    state = (
        np.zeros((n_classes, 9), dtype, layout),
        np.zeros(n_classes),
        np.zeros((N_ROWS, 72), dtype),
    )

    def sweep(order, costs, coef, intercept, duals, lists, shrunk):
        hinge, weights = Hinge(y, shares, Margins(costs, True), n_classes), Weights(coef, intercept)
        return hinge.sweep(order, rows, weights, duals, lists, flags, GAIN, margin, 1, shrunk)

    for row in everyone:
        sweep(everyone[[row]], costs, *state, lists, False)
        scores = state[0] @ X[row] + state[1]
        hinges = costs[row] + scores - scores[y[row]]
        rivals = np.setdiff1d(np.flatnonzero(hinges >= hinges.max() - margin), y[row])
        if len(rivals) < BLOCK:
            assert_array_equal(lists[row], np.r_[y[row], rivals, [y[row]] * BLOCK][:BLOCK])
        else:
            assert lists[row, 0] == -1
    listed = np.flatnonzero(lists[:, 0] >= 0)
    assert 5 < len(listed) < N_ROWS

    barred = np.full_like(costs, -1e9)
    for row in listed:
        barred[row, lists[row]] = costs[row, lists[row]]
    expected = [values.copy("K") for values in state]
    sums = sweep(listed, barred, *expected, None, False)
    assert sums[1] > 0.01
    assert_allclose(sweep(listed, costs, *state, lists, True), sums, atol=error)
    for ours, theirs in zip(state, expected, strict=True):
        assert_allclose(ours, theirs, atol=error)


@pytest.mark.parametrize("by_feature", [False, True])
def test_extrapolation(rng, by_feature):
    first, second, anchor = rng.normal(size=(3, 11, 19))
    momentum, *factors = rng.random((4, 11 if by_feature else 19))
    along = np.s_[:, None] if by_feature else np.s_[:]
    mean, move = (first + second) / 2, (first + second) / 2 - anchor
    sums = extrapolate(first, second, anchor, momentum, np.column_stack(factors), by_feature)
    pairs = zip(factors, (mean, move, move), strict=True)
    assert_allclose(sums, [(factor[along] * values**2).sum() for factor, values in pairs])
    assert_array_equal(anchor, mean)
    assert_allclose(first, mean + momentum[along] * move)
    assert_array_equal(first, second)
