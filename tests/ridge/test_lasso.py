import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import KFold
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastuml.ridge import Gram, Lasso, LassoCV, Ridge
from tests.reference import lasso as reference

# By the whole Gram matrix, a working set of it, dense rows and sparse rows.
SHAPES = {
    "small": (80, 10, 1),
    "tall": (300, 200, 1),
    "wide": (50, 1100, 1),
    "thin": (200, 1100, 0.03),
}


def problem(rng, name):
    n_rows, n_features, density = SHAPES[name]
    X = rng.normal(1, size=(n_rows, n_features)) + rng.normal(size=(n_rows, 1))
    X *= rng.random(X.shape) < density
    y = X[:, :6] @ rng.normal(size=6) + rng.normal(3, 0.5, n_rows)
    return X, (X if density == 1 else sparse.csr_array(X)), y


def largest_alpha(X, y):
    return abs((y - y.mean()) @ X).max() / len(y)


@parametrize_with_checks([Lasso(0.01), LassoCV(10, cv=3)])
def test_scikit_learn(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", SHAPES)
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("share", [2, 0.2, 0.02])
def test_equals_scikit_learn(rng, name, intercept, share):
    X, given, y = problem(rng, name)
    weights = rng.integers(4, size=len(y))
    options = {"alpha": share * largest_alpha(X, y), "fit_intercept": intercept}
    theirs = linear_model.Lasso(**options, tol=1e-12, max_iter=10**5).fit(X, y, weights)
    ours = Lasso(**options).fit(given, y, weights)
    assert_allclose(ours.coef_, theirs.coef_, atol=2e-5)
    assert_array_equal(ours.coef_ != 0, theirs.coef_ != 0)
    assert ours.intercept_ == pytest.approx(theirs.intercept_, abs=1e-4)


@pytest.mark.parametrize("name", SHAPES)
@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("tol", [1e-3, 1e-9])
def test_the_gap_is_true(rng, name, grouped, tol):
    X, given, y = problem(rng, name)
    groups = rng.integers(X.shape[1] // 3, size=X.shape[1]) if grouped else None
    alpha = 0.02 * largest_alpha(X, y)
    model = Lasso(alpha, feature_groups=groups, tol=tol).fit(given, y)
    gap = reference.duality_gap(X, y, model.coef_, alpha, groups)
    assert model.dual_gap_ == pytest.approx(gap, abs=1e-10 * y.var())
    assert model.dual_gap_ <= tol * y.var()


def test_a_large_working_set_of_sparse_columns(rng):
    X = sparse.random_array((1500, 1300), density=0.01, format="csr", random_state=rng)
    y, weights = rng.normal(size=1500), rng.uniform(0.5, 2, 1500)
    alpha = 0.1 * largest_alpha(X, y)
    coef = Lasso(alpha).fit(X, y, weights).coef_
    assert np.count_nonzero(coef) > 600
    assert reference.duality_gap(X.toarray(), y, coef, alpha, None, weights) < 2e-8


def test_groups_equal_the_reference_and_are_dropped_whole(rng):
    levels = rng.integers(3, size=(100, 2))
    X = np.c_[np.eye(3)[levels[:, 0]], rng.normal(size=(100, 2)), np.eye(3)[levels[:, 1]]]
    y, weights = 2.0 * levels[:, 0] + X[:, 3] + 0.3 * rng.normal(size=100), rng.uniform(1, 2, 100)
    groups = list("aaabbccc")
    model = Lasso(0.1, feature_groups=groups, tol=1e-12).fit(X, y, weights)
    assert_allclose(model.coef_, reference.fit(X, y, 0.1, groups, weights, 500), atol=1e-8)
    assert_array_equal(model.coef_ != 0, [True] * 5 + [False] * 3)


@pytest.mark.parametrize("name", SHAPES)
def test_the_search_equals_scikit_learn(rng, name):
    X, given, y = problem(rng, name)
    options = {"alphas": 20, "eps": 0.03, "cv": KFold(5), "tol": 1e-10, "max_iter": 10**5}
    ours, theirs = LassoCV(**options).fit(given, y), linear_model.LassoCV(**options).fit(X, y)
    assert_allclose(ours.alphas_, theirs.alphas_)
    assert_allclose(ours.mse_path_, theirs.mse_path_, rtol=1e-5)
    assert ours.alpha_ == pytest.approx(theirs.alpha_)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-5)
    assert_array_equal(LassoCV(**options, n_jobs=1).fit(given, y).risks_, ours.risks_)


@pytest.mark.parametrize(("alpha", "n_grams"), [(0.5, 0), (0.002, 1)])
def test_tall_rows_need_their_gram_matrix_only_for_a_dense_fit(rng, alpha, n_grams, monkeypatch):
    X, grams, gather = rng.normal(size=(900, 400)), [], Gram.of
    y = X[:, :5].sum(axis=1) + rng.normal(size=900)
    monkeypatch.setattr(Gram, "of", lambda design: grams.append(1) or gather(design))
    expected = linear_model.Lasso(alpha, tol=1e-12).fit(X, y).coef_
    assert_allclose(Lasso(alpha, tol=1e-12).fit(X, y).coef_, expected, atol=1e-6)
    assert len(grams) == n_grams


def test_no_penalty_is_least_squares(rng):
    X, _, y = problem(rng, "small")
    X[:, 3] = 7
    for groups in (None, np.arange(10) // 3):
        model = Lasso(0, feature_groups=groups).fit(X, y)
        assert_allclose(model.coef_, Ridge(0).fit(X, y).coef_, atol=1e-8)


def test_targets_are_fitted_separately(rng):
    X, _, y = problem(rng, "small")
    model = Lasso([0.1, 0.5]).fit(X, np.c_[y, -y])
    assert_allclose(model.coef_, [Lasso(0.1).fit(X, y).coef_, Lasso(0.5).fit(X, -y).coef_], 1e-6)


@pytest.mark.parametrize("name", SHAPES)
def test_a_constant_target(rng, name):
    _, X, y = problem(rng, name)
    model = LassoCV().fit(X, np.full(len(y), 3.0))
    assert not model.coef_.any()
    assert model.intercept_ == 3


def test_too_few_passes_warn(rng):
    X, _, y = problem(rng, "tall")
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        assert Lasso(0.01, max_iter=1).fit(X, y).n_iter_ == 1


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (Lasso(-1), "alpha"),
        (Lasso(tol=0), "tol"),
        (Lasso(feature_groups=[0, 1]), "2 labels, but X has 1"),
        (LassoCV(0, cv=2), "alphas"),
        (LassoCV(eps=2, cv=2), "eps"),
    ],
)
def test_refusals(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit([[0], [1], [3]], [1, 2, 3])
