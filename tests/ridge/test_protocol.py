"""What ridge and the lasso get from sufficient statistics equals plain refitting."""

import pickle

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import KFold, TimeSeriesSplit

from fastuml import distributed
from fastuml.ridge import Lasso, LassoCV, Ridge, RidgeCV
from fastuml.streaming import fit_chunks
from fastuml.validation import cross_validate

MODELS = [
    Ridge(),
    Ridge(0),
    Ridge([0.1, 30]),
    Ridge(fit_intercept=False),
    Lasso(0.05),
    Lasso(0.05, feature_groups=[0, 0, 1, 1, 1, 2], tol=1e-13),
]
BATCHES = np.split(np.arange(90), [1, 2, 5, 50])


@pytest.fixture
def rows(rng):
    X = rng.normal(size=(90, 6)) + np.linspace(0, 3, 90)[:, None]
    y = X[:, :3] @ rng.normal(size=(3, 2)) + rng.normal(size=(90, 2))
    return X, y, np.r_[1, 2, 0, 0, 0, rng.integers(3, size=85)]


def assert_same(model, expected, atol=1e-8):
    assert_allclose(model.coef_, expected.coef_, atol=atol)
    assert_allclose(model.intercept_, expected.intercept_, atol=atol)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_merging_streaming_and_blocks(model, rows):
    X, y, weights = rows
    expected = clone(model).fit(X, y, weights)
    chunks = [(X[batch], y[batch], weights[batch]) for batch in BATCHES]
    assert_same(fit_chunks(clone(model), chunks), expected)
    parts = [clone(model).fit(*chunk) for chunk in chunks if chunk[2].any()]
    parts = pickle.loads(pickle.dumps(parts))
    assert_same(parts[0].merge(*parts[1:]), expected)
    assert_same(parts[0].merge(*parts[1:-1]).partial_fit(*chunks[-1]), expected)
    blocks = da.from_array(X, (20, -1))
    assert_same(distributed.fit(clone(model), blocks, y, sample_weight=weights), expected)


@pytest.mark.parametrize("size", [1, 20])
@pytest.mark.parametrize("alpha", [0, 1])
def test_an_ill_conditioned_stream_keeps_its_digits(rng, size, alpha):
    x = np.linspace(0, 100, 60)
    X, y = x[:, None] ** np.arange(1, 9), np.sin(x / 16) + 0.1 * rng.normal(size=60)
    chunks = [(X[i : i + size], y[i : i + size]) for i in range(0, 60, size)]
    assert_allclose(fit_chunks(Ridge(alpha), chunks).coef_, Ridge(alpha).fit(X, y).coef_, 1e-6)


def test_models_whose_means_lie_far_apart(rng):
    X = rng.normal(size=(80, 2)) + np.repeat([0, 1e8], 40)[:, None]
    y = X[:, 0] - X[:, 1]
    merged = Ridge(0).fit(X[:40], y[:40]).merge(Ridge(0).fit(X[40:], y[40:]))
    assert_allclose(merged.coef_, [1, -1], rtol=1e-6)


def test_rows_that_cannot_be_added(rng):
    X, y = rng.normal(size=(20, 300)), rng.normal(size=20)
    with pytest.raises(ValueError, match="partial_fit from the first batch"):
        Ridge().partial_fit(X, y).merge(Ridge().fit(X, y))
    model = Ridge().partial_fit(X[:9], y[:9]).partial_fit(X[9:], y[9:])
    with pytest.raises(ValueError, match="1 target"):
        model.partial_fit(X, np.c_[y, y])
    with pytest.raises(ValueError, match="fit_intercept=True"):
        model.set_params(fit_intercept=False).partial_fit(X, y)
    assert_same(model, Ridge().fit(X, y))


@pytest.mark.parametrize("cv", [4, KFold(3), TimeSeriesSplit(2)], ids=repr)
@pytest.mark.parametrize("shape", [(90, 6), (30, 60)])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("search", "model"), [(RidgeCV(), Ridge), (LassoCV(tol=1e-10), Lasso)])
def test_risks_are_those_of_cross_validate(rng, search, model, container, shape, cv):
    X, weights = rng.normal(size=shape), rng.integers(4, size=shape[0])
    X, y = container(X), X[:, 0] + rng.normal(size=len(X))
    groups = np.arange(len(y)) // 3 if cv == 4 else None
    search = clone(search).set_params(alphas=[0.5, 0.1], cv=cv).fit(X, y, weights, groups)
    options = {"cv": cv, "sample_weight": weights, "groups": groups}
    risks = [cross_validate(model(a), X, y, **options).validation_risk for a in search.alphas_]
    assert_allclose(search.risks_, risks, rtol=1e-7)


def test_risks_of_a_perfect_fit_do_not_cancel(rng):
    X = rng.normal(size=(200, 4))
    y = X.sum(axis=1) + 1e-9 * rng.normal(size=200)
    assert RidgeCV([0], cv=4).fit(X, y).risks_[0] == pytest.approx(1e-18, rel=0.3, abs=0)


def test_the_lasso_search_on_blocks(rows):
    X, y, weights = rows
    local = LassoCV(20, tol=1e-10).fit(X, y, weights)
    ours = distributed.fit(clone(local), da.from_array(X, (7, -1)), y, sample_weight=weights)
    assert_allclose(ours.mse_path_, local.mse_path_)
    assert_same(ours, local)
