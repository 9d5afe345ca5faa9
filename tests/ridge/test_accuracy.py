"""Inputs on which the quick formulas of least squares lose their digits."""

import dask.array as da
import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from fastuml import distributed
from fastuml.ridge import Ridge, RidgeCV, _ridge
from tests.reference import ridge as reference


def exact_leave_one_out(X, y, alpha, weights):
    with mpmath.workdps(80):
        A, W = mpmath.matrix(np.c_[X, np.ones(len(X))].tolist()), mpmath.diag(weights.tolist())
        hat = A * (A.T * W * A + mpmath.diag([alpha] * X.shape[1] + [0])) ** -1 * A.T * W
        residuals = mpmath.matrix(y) - hat * mpmath.matrix(y)
        errors = [float(residuals[i] / (1 - hat[i, i])) for i in range(len(X))]
    return np.average(np.square(errors), weights=weights)


@pytest.mark.parametrize("size", [1e4, 1e6, 1e9])
@pytest.mark.parametrize("kind", ["cell", "row", "two cells", "with its target", "weight"])
def test_leave_one_out_at_high_leverage(rng, kind, size):
    X, weights, alphas = rng.normal(size=(25, 3)), np.ones(25), [0, 1, 100]
    y = X @ [1, 2, 0] + rng.normal(size=25)
    if kind == "weight":
        weights[0] = size
    else:
        X[0, slice(None) if kind == "row" else 0] = size
    X[9, 1] -= 3 * size * (kind == "two cells")
    y[0] += size * (kind == "with its target")
    risks = [exact_leave_one_out(X, y, alpha, weights) for alpha in alphas]
    assert_allclose(RidgeCV(alphas).fit(X, y, weights).risks_, risks, rtol=1e-4)
    on_blocks = distributed.fit(
        RidgeCV(alphas), da.from_array(X, (7, -1)), y, sample_weight=weights
    )
    assert_allclose(on_blocks.risks_, risks, rtol=1e-4)


def test_leave_one_out_at_high_leverage_among_many_columns(rng):
    X, y = rng.normal(size=(10, 14)), rng.normal(size=10)
    X[0, 0] = 999_999
    risks = [exact_leave_one_out(X, y, alpha, np.ones(10)) for alpha in (1e-9, 1, 1e5)]
    assert_allclose(RidgeCV([1e-9, 1, 1e5]).fit(X, y).risks_, risks, rtol=1e-5)


def test_sparse_columns_beside_one_in_large_units(rng):
    words = sparse.random_array((2000, 600), density=0.02, random_state=rng)
    income = rng.lognormal(10.5, 0.6, (2000, 1))
    y = words @ rng.normal(size=600) + income[:, 0] / 3e4 + 0.5 * rng.normal(size=2000)
    X = sparse.hstack([words, income], "csr")
    assert_allclose(Ridge().fit(X, y).predict(X), Ridge().fit(X.toarray(), y).predict(X), atol=1e-5)
    assert RidgeCV().fit(X, y).risks_.min() < 0.45


@pytest.mark.parametrize(
    ("kind", "alpha", "is_refined"),
    [
        ("plain", 1, True),
        ("offset", 0, True),
        ("units", 1, True),
        ("weights", 1, True),
        ("dependent", 0, False),
        ("tiny", 0, False),
        ("huge", 1, False),
    ],
)
@pytest.mark.parametrize("order", "CF")
def test_float32_has_the_accuracy_of_float64(rng, monkeypatch, order, kind, alpha, is_refined):
    X = np.float32(rng.normal(size=(12_000, 110)) + rng.normal(size=(12_000, 1)))
    X = np.asarray(X, order=order)
    y, weights = X[:, :9].sum(axis=1) + rng.normal(size=len(X)), None
    X += 1000 * (kind == "offset")
    X[:, 0] *= {"units": 1e6, "tiny": 1e-25, "huge": 1e25}.get(kind, 1)
    if kind == "dependent":
        X[:, 1] = X[:, 0]
    if kind == "weights":
        weights = rng.integers(3, size=len(X))
    results, refine = [], _ridge.refine
    monkeypatch.setattr(_ridge, "refine", lambda *a: results.append(refine(*a)) or results[-1])
    model, exact = (Ridge(alpha).fit(rows, y, weights) for rows in (X, X.astype(float)))
    assert (results[0] is not None) == is_refined
    assert_allclose(model.coef_, exact.coef_, rtol=1e-7)
    if kind == "plain":
        assert_allclose(model.coef_, reference.fit(X.astype(float), y, alpha)[0], atol=1e-10)
        merged = model.merge(Ridge(alpha).fit(X[:999], y[:999]))
        assert_allclose(merged.coef_, exact.partial_fit(X[:999], y[:999]).coef_, atol=1e-7)
