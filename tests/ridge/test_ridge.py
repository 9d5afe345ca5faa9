import pickle
from functools import reduce

import mpmath
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.model_selection import KFold, ShuffleSplit, TimeSeriesSplit
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastuml.ridge import Design, Gram, RFactor, Ridge, RidgeCV, _iterative, _solve, ridge_path
from fastuml.ridge._spectrum import Spectrum
from tests.reference import ridge as reference

SHAPES = {"tall": (40, 6), "wide": (12, 30), "square": (10, 10)}
ALPHAS = [0, 1e-6, 0.3, 50]


def problem(rng, shape, weighted=True):
    X = rng.normal(1, size=shape) * rng.uniform(0.5, 5, shape[1])
    y = X[:, :2] @ rng.normal(size=(2, 3)) + rng.normal(4, size=(shape[0], 3))
    return X, y, rng.uniform(0.2, 3, shape[0]) if weighted else None


@parametrize_with_checks([Ridge(), Ridge(0), RidgeCV(), RidgeCV([0.1, 1], cv=3)])
def test_scikit_learn(estimator, check):
    check(estimator)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("dependent", [False, True])
def test_solutions(rng, shape, intercept, container, dependent):
    X, y, weights = problem(rng, SHAPES[shape])
    if dependent:
        X[:, 3], X[:, 4], X[1] = X[:, 0] + X[:, 1], 0.1, X[0]
        X[1] = X[0]
    options = {"fit_intercept": intercept}
    path = ridge_path(container(X), y, ALPHAS, sample_weight=weights, **options)
    for alpha, coefs, intercepts in zip(ALPHAS, *path, strict=True):
        coef, b = reference.fit(X, y, alpha, weights, intercept)
        model = Ridge(alpha, **options).fit(container(X), y, weights)
        assert_allclose([model.coef_, coefs], [coef.T] * 2, atol=1e-6)
        assert_allclose([model.intercept_, intercepts], [b] * 2, atol=1e-6)
        assert_allclose(model.predict(X), X @ coef + b, atol=1e-6)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(
    "cv", [None, KFold(3), ShuffleSplit(2, test_size=4, random_state=0), TimeSeriesSplit(2)]
)
def test_risks_equal_refitting(rng, shape, intercept, cv):
    X, y, weights = problem(rng, SHAPES[shape])
    splits = reference.leave_one_out(len(X)) if cv is None else list(cv.split(X))
    model = RidgeCV(ALPHAS, cv=cv, fit_intercept=intercept).fit(X, y, weights)
    risks = [reference.held_out_risk(X, y, splits, a, weights, intercept) for a in ALPHAS]
    assert_allclose(model.risks_, risks, rtol=1e-6)
    assert model.alpha_ == ALPHAS[np.argmin(risks)]
    assert_allclose(model.coef_.T, reference.fit(X, y, model.alpha_, weights, intercept)[0], 1e-6)


@pytest.mark.parametrize("offset", [1, 1e6])
def test_leave_one_out_on_many_blocks_of_rows(rng, offset):
    X = rng.normal(size=(30_000, 40))
    y = X[:, 0] + rng.normal(size=30_000)
    A = X - X.mean(axis=0)
    gains = A @ np.linalg.inv(A.T @ A + 100 * np.eye(40))
    residuals = y - y.mean() - A @ (gains.T @ y)
    errors = residuals / (1 - 1 / 30_000 - (gains * A).sum(axis=1))
    assert RidgeCV([100]).fit(X + offset, y).risks_[0] == pytest.approx(np.mean(errors**2), 1e-10)


def test_leave_one_out_with_a_level_seen_once(rng):
    X, y, _ = problem(rng, (30, 4))
    X[:, 3] = np.arange(30) == 7
    risks = [reference.held_out_risk(X, y, reference.leave_one_out(30), a) for a in ALPHAS]
    assert_allclose(RidgeCV(ALPHAS).fit(X, y).risks_, risks, rtol=1e-6)


@pytest.mark.parametrize("name", ["aic", "bic"])
def test_information_criteria(rng, name):
    X, y, weights = problem(rng, (40, 6))
    model = RidgeCV(ALPHAS, criterion=name).fit(X, y, weights)
    assert_allclose(model.risks_, [reference.information(name, X, y, a, weights) for a in ALPHAS])
    assert model.degrees_of_freedom_[0] == pytest.approx(7)


def test_an_alpha_for_each_target(rng):
    X, y, _ = problem(rng, (40, 6))
    y[:, 2] = rng.normal(size=40)
    model = RidgeCV(alpha_per_target=True).fit(X, y)
    assert_array_equal(model.alpha_, [RidgeCV().fit(X, target).alpha_ for target in y.T])
    assert_allclose(Ridge(model.alpha_).fit(X, y).coef_, model.coef_)


@pytest.mark.parametrize("shape", SHAPES)
def test_default_alphas_follow_the_scale(rng, shape):
    X, y, _ = problem(rng, SHAPES[shape])
    assert_allclose(RidgeCV().fit(X * 1e6, y).risks_, RidgeCV().fit(X, y).risks_, rtol=1e-6)


@pytest.mark.parametrize("end", [1, 100])
@pytest.mark.parametrize("alpha", [0, 1e-10, 1])
def test_polynomial_of_degree_nine(rng, end, alpha):
    x = np.linspace(0, end, 40)
    X, y = x[:, None] ** np.arange(1, 10), np.sin(6 * x / end) + 0.1 * rng.normal(size=40)
    with mpmath.workdps(80):
        A = mpmath.matrix(np.column_stack([X, np.ones(40)]).tolist())
        exact = mpmath.lu_solve(A.T * A + mpmath.diag([alpha] * 9 + [0]), A.T * mpmath.matrix(y))
    for model in (Ridge(alpha), RidgeCV([alpha])):
        assert_allclose(model.fit(X, y).coef_, np.array(exact, float).ravel()[:9], rtol=1e-6)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_columns_of_unlike_scale(container):
    X = np.array([[1e5, 0], [0, 1], [2e5, 0], [0, 3], [0, 0]])
    assert_allclose(Ridge().fit(container(X), [1, 1, 2, 3, 0]).coef_, [8.75e-6, 0.8333], rtol=1e-3)


@pytest.mark.parametrize("shape", [(300, 100), (60, 300)])
@pytest.mark.parametrize("model", [Ridge(), RidgeCV([0.1, 10]), RidgeCV([0.1, 10], cv=3)])
def test_thin_sparse_data_with_an_offset_column(rng, shape, model):
    X = rng.normal(size=shape) * (rng.random(shape) < 0.02)
    X[:, 0] = 1e7 + rng.normal(size=len(X))
    y, weights = X[:, 0] + rng.normal(size=len(X)), rng.integers(3, size=len(X))
    model.fit(sparse.csr_array(X), y, weights)
    coef, _ = reference.fit(X, y, getattr(model, "alpha_", 1), weights)
    assert_allclose(model.coef_, coef, atol=1e-7)


@pytest.mark.parametrize("shape", [(600, 150), (150, 600)])
@pytest.mark.parametrize("alpha", [0, 1e-11, 1e-6, 0.5])
def test_conjugate_gradients_keep_their_bound(rng, monkeypatch, shape, alpha):
    """Columns are dependent and of unlike scale, so only the penalty fixes some of the weights."""
    monkeypatch.setattr(_iterative, "_affordable_steps", lambda design: 20_000)
    X = rng.normal(size=shape) * (rng.random(shape) < 0.05) * rng.uniform(0.2, 5, shape[1])
    X[:, 0], X[:, 1], X[:, 2] = X[:, 5] + 3 * X[:, 6], 0, 100 + X[:, 2]
    y, weights = rng.normal(size=(shape[0], 2)), rng.uniform(0.5, 2, shape[0])
    coef = _iterative.iterate(Design(sparse.csr_array(X), y, weights), alpha)
    exact = reference.fit(X, y, alpha if alpha > 1e-9 else 0, weights)[0]
    assert (np.linalg.norm(coef - exact, axis=0) < 1e-6 * np.linalg.norm(exact, axis=0)).all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("container", [np.array, np.asfortranarray, sparse.csr_array])
def test_large_predictions_and_their_checks(rng, container, dtype):
    X, y = rng.normal(size=(1000, 21)).astype(dtype), rng.normal(size=1000)
    X[:, 20] = 1  # its weight is zero
    model = Ridge().fit(container(X), y)
    coef, intercept = reference.fit(X.astype(float), y, 1)
    assert_allclose(model.predict(container(X)), X @ coef.ravel() + intercept, atol=1e-12)
    with pytest.raises(ValueError, match="20 features"):
        model.predict(container(X[:, 1:]))
    for value in (np.nan, np.inf):
        X[7, 20] = value
        with pytest.raises(ValueError, match="row 7"):
            model.predict(container(X))


@pytest.mark.parametrize(
    ("part", "value"), [("indices", 20), ("indices", -1), ("indptr", -1), ("indptr", 10**6)]
)
def test_large_predictions_refuse_malformed_rows(rng, part, value):
    X = sparse.csr_array(rng.normal(size=(1000, 20)))
    model = Ridge().fit(X, rng.normal(size=1000))
    getattr(X, part)[500] = value
    with pytest.raises(ValueError, match=r"out of range|bad indptr"):
        model.predict(X)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["f4", "f8", ">f8", "i4"])
@pytest.mark.parametrize("part", [np.s_[3:9, :4], np.s_[::-2, :4], np.s_[:, ::2], np.s_[:1, 3::-1]])
def test_predictions_on_any_view(rng, order, dtype, part):
    X = np.array(rng.integers(9, size=(20, 8)), dtype, order=order)[part]
    model = Ridge().fit(rng.normal(size=(9, 4)), rng.normal(size=9))
    assert_allclose(model.predict(X), X.astype(float) @ model.coef_ + model.intercept_)


def test_statistics_merge(rng):
    X, y, weights = problem(rng, (60, 5))
    parts = [Design(X, y, weights, rows) for rows in np.split(np.arange(60), [3, 30])]
    gram = reduce(Gram.merge, map(Gram.of, parts))
    factors = reduce(RFactor.merge, map(RFactor.of, parts)), gram.factor()
    expected = reference.fit(X, y, 2, weights)[0]
    assert_allclose(_solve.solve_gram(gram, 2), expected)
    for spectrum in (Spectrum.from_gram(gram, 2), *map(Spectrum.from_factor, factors)):
        assert_allclose(spectrum.coefficients(np.array([[2]]))[:, 0], expected)


@pytest.mark.parametrize("model", [Ridge(), RidgeCV(), RidgeCV(cv=3)])
def test_containers_and_zero_weights(rng, model):
    X, y = rng.integers(9, size=(70, 4)), rng.normal(size=70)
    expected = model.fit(X, y).coef_
    frames = pd.DataFrame(X).astype("Int64"), pl.DataFrame(X)
    for same in (X.tolist(), np.asfortranarray(X, np.float32), sparse.coo_array(X), *frames):
        assert_allclose(model.fit(same, y).coef_, expected)
    padded = np.vstack([X[:5] * 1e9, X]), np.r_[y[:5], y], np.arange(75) >= 5
    assert_allclose(pickle.loads(pickle.dumps(model.fit(*padded))).coef_, expected)


@pytest.mark.parametrize(
    ("model", "arguments", "message"),
    [
        (Ridge(-1), {}, "alpha must be"),
        (Ridge([1, 2]), {}, "2 values for 1 target"),
        (Ridge(), {"y": [1, np.nan, 2]}, "y contains NaN .* row 1"),
        (Ridge(), {"y": ["a", "b", "c"]}, "y contains the text"),
        (Ridge(), {"X": [[1e200], [0], [1]]}, "overflow"),
        (RidgeCV([]), {}, "alphas must be"),
        (RidgeCV(cv=2, criterion="aic"), {}, "no use"),
        (RidgeCV(), {"groups": [0, 0, 1]}, "groups need folds"),
        (RidgeCV(criterion="bic"), {"X": np.eye(3)}, "more rows"),
    ],
)
def test_refusals(model, arguments, message):
    with pytest.raises(ValueError, match=message):
        model.fit(**{"X": [[0], [1], [3]], "y": [1, 2, 3]} | arguments)


def test_too_large_a_problem_is_refused():
    X = sparse.eye_array(2_000_000, 1_000_000, format="csr")
    with pytest.raises(MemoryError, match="GiB"):
        RidgeCV([1]).fit(X, np.ones(2_000_000))
