import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special

from fastuml._kernels import rows, sgd
from fastuml._linear.moments import Moments, measure
from fastuml._linear.scoring import linear_argmax, linear_scores


def wide_indices(X):
    X = sparse.csr_array(X)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


storages = pytest.mark.parametrize("store", [np.array, sparse.csr_array, wide_indices])
floats = [np.float32, np.float64]


@storages
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("stored", floats)
@pytest.mark.parametrize("working", floats)
def test_scores_equal_the_matrix_product(rng, store, order, stored, working):
    # Every width of block, with every remainder.
    for n_classes in [*range(1, 60), 150]:
        shape = rng.integers(1, 20), rng.choice([1, 3, 17, 300])
        X = (rng.normal(size=shape) * (rng.random(shape) < 0.6)).astype(stored)
        coef = rng.normal(size=(n_classes, shape[1])).astype(working, order=order)
        intercept = rng.normal(size=n_classes)
        scores = linear_scores(store(X), coef, intercept)
        expected = X.astype(float) @ coef.T.astype(float) + intercept
        assert_allclose(scores, expected, atol=1e-4 if working is np.float32 else 1e-12)
        assert_array_equal(linear_argmax(store(X), coef, intercept), scores.argmax(axis=1))


@pytest.mark.parametrize("n_classes", [2, 5, 16, 37])
def test_ties_go_to_the_first_class(rng, n_classes):
    X = rng.integers(3, size=(15, n_classes)).astype(float)
    assert_array_equal(linear_argmax(X, np.eye(n_classes), np.zeros(n_classes)), X.argmax(axis=1))


@pytest.mark.parametrize("spread", [0.1, 10, 1000])
def test_normalise_equals_scipy(rng, spread):
    scores = rng.normal(scale=spread, size=(200, 23))
    scores[:, 3] = -np.inf
    for logarithm, expected in [(False, special.softmax), (True, special.log_softmax)]:
        result = scores.copy()
        rows.normalise(result, logarithm)
        assert_allclose(
            result, expected(scores, axis=1), rtol=1e-12, atol=1e-12 * logarithm + 1e-300
        )


@storages
@pytest.mark.parametrize("dtype", floats)
@pytest.mark.parametrize("shape", [(1, 3), (7, 1), (30, 300)])
def test_moments_equal_numpy(rng, store, dtype, shape):
    X = rng.normal(size=shape) * (rng.random(shape) < 0.5)
    X[:, 0] += 1e6
    X, weights = X.astype(dtype), rng.random(shape[0]) + 0.1
    order = rng.permutation(shape[0])[: shape[0] * 2 // 3 + 1]
    results = [measure(store(X), order, weights)]
    if len(order) > 1:
        results.append(
            Moments.merge(*(measure(store(X), half, weights) for half in np.array_split(order, 2)))
        )
    chosen, weight = X[order].astype(float), weights[order]
    mean = weight @ chosen / weight.sum()
    for moments in results:
        assert_allclose(moments.mean, mean, atol=1e-14)
        assert_allclose(moments.scatter, weight @ (chosen - mean) ** 2, atol=1e-14)
        assert_array_equal([moments.low, moments.high], [chosen.min(0), chosen.max(0)])
        assert (moments.n_rows, moments.non_zeros) == (len(order), np.count_nonzero(chosen))


@storages
@pytest.mark.parametrize("order", "CF")
def test_clipped_steps_equal_a_numpy_loop(rng, store, order):
    X = rng.normal(size=(50, 9)) * (rng.random((50, 9)) < 0.5)
    y = rng.integers(4, size=50).astype(np.int32)
    centre, scale = rng.normal(size=9) * (np.arange(9) % 2), rng.random(9) + 0.5
    coef, intercept = np.zeros((4, 9), order=order), np.zeros(4)
    step = sgd.Stepper(
        rows.Rows(store(X), False, centre, scale),
        rows.Weights(coef, intercept),
        sgd.Loss.HINGE,
        y,
        None,
        cost=None,
        cost_by_row=False,
        intercept_gain=0.25,
        clipped=True,
        lag=None,
    )
    step(np.arange(50), 0.2, -0.004)

    V, Z = np.zeros((4, 10)), np.column_stack([(X - centre) * scale, np.full(50, 0.5)])
    for t, (z, label) in enumerate(zip(Z, y, strict=True)):
        margins = V @ z - V[label] @ z + (np.arange(4) != label)
        length = min(0.2 - 0.004 * t, margins.max() / (2 * z @ z))
        V[label] += length * z
        V[margins.argmax()] -= length * z
    assert_allclose(np.column_stack([coef, intercept]), V * [*scale, 0.5], atol=1e-12)


def test_shuffle_gives_every_order_equally_often():
    orders = np.tile(np.arange(4), (12_000, 1))
    for seed, order in enumerate(orders):
        sgd.shuffle(order, seed)
    counts = np.unique(orders, axis=0, return_counts=True)[1]
    assert len(counts) == 24
    assert_allclose(counts, 500, atol=90)


@pytest.mark.parametrize("store", [np.array, np.asfortranarray, sparse.csc_array])
def test_a_large_binary_batch_keeps_its_ties(rng, store):
    X, coef = rng.integers(3, size=(500, 4)).astype(float), np.array([[1.0, 2, 0, 1], [0, 1, 2, 1]])
    intercept = np.array([-1.0, 1.0])
    expected = (X @ coef.T + intercept).argmax(axis=1)
    assert_array_equal(linear_argmax(store(X), coef, intercept), expected)


@storages
def test_limited_scales_equal_their_formula(rng, store):
    X = rng.lognormal(0, 2, (20, 30)) * (rng.random((20, 30)) < 0.2)
    scale = rng.random(30) * (np.arange(30) % 2)
    with np.errstate(divide="ignore"):
        expected = np.minimum(np.where(scale, scale, 3), np.maximum(0.1, 2 / X.max(axis=0)))
    # A step this short leaves every row with a loss, so each is preconditioned.
    cursor = rows.Rows(store(X), False, None, scale, (2, 0.1, 3))
    model = rows.Weights(np.zeros((2, 30)), np.zeros(2)), sgd.Loss.HINGE, np.zeros(20, np.int32)
    sgd.Stepper(cursor, *model, None, intercept_gain=1, clipped=True)(np.arange(20), 1e-12, 0)
    assert_allclose(scale[X.any(axis=0)], expected[X.any(axis=0)])
