"""The least-squares scorer takes the path that refitting takes, with the same risks."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from sklearn import linear_model
from sklearn.base import clone
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.model_selection import KFold, LeaveOneOut, ShuffleSplit, TimeSeriesSplit
from sklearn.pipeline import make_pipeline

from fastuml.ridge import Ridge
from fastuml.selection import BackwardSelector, ForwardSelector
from fastuml.selection._least_squares import _choice
from fastuml.selection._least_squares._backward import BackwardUpdater
from tests.reference import ridge
from tests.reference import selection as reference

CRITERIA = ["cv", "loo", "train", "aic", "bic"]
COST = np.array([[0, 1, 4, 0.6], [2, 0, 1, 0.6], [7, 3, 0, 0.6]])


def regression(rng, n_rows=40, n_columns=6, n_targets=None):
    X = rng.normal(size=(n_rows, n_columns)) @ (np.eye(n_columns) + rng.random(2 * [n_columns]))
    X = X * np.geomspace(0.1, 30, n_columns) + 5 * rng.normal(size=n_columns)
    coef = rng.normal(size=(n_columns, n_targets or 1)) / X.std(axis=0)[:, None]
    y = X @ coef + rng.normal(size=(n_rows, n_targets or 1))
    return X, y if n_targets else y[:, 0]


def splits_for(criterion, n_rows):
    """The reference's splits, and the selector's options."""
    if criterion == "cv":
        splits = list(KFold(4, shuffle=True, random_state=0).split(np.empty(n_rows)))
        return splits, {"cv": splits}
    every = [(np.arange(n_rows), np.arange(n_rows))]
    return ridge.leave_one_out(n_rows) if criterion == "loo" else every, {"criterion": criterion}


def squared_risk(X, y, splits, alpha=0.0, weights=None, intercept=True, criterion="cv"):
    if criterion in ("aic", "bic"):
        return lambda c: ridge.information(criterion, X[:, c], y, alpha, weights, intercept)
    return lambda c: ridge.held_out_risk(X[:, c], y, splits, alpha, weights, intercept)


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize(
    ("n_rows", "alpha", "intercept", "weighted", "n_targets"),
    [(20, 0, True, False, None), (45, 0, False, True, 2), (45, 30, True, True, None)],
)
def test_regression(search, rng, criterion, n_rows, alpha, intercept, weighted, n_targets):
    X, y = regression(rng, n_rows, n_targets=n_targets)
    weights = rng.uniform(0.5, 3, n_rows) if weighted else None
    splits, options = splits_for(criterion, n_rows)
    risk = squared_risk(X, y, splits, alpha, weights, intercept, criterion)
    search.check(risk, X, y, Ridge(alpha, fit_intercept=intercept), weights=weights, **options)


@pytest.mark.parametrize("criterion", ["cv", "loo", "train"])
@pytest.mark.parametrize("with_cost", [False, True])
def test_class_indicators(search, rng, criterion, with_cost):
    X, scores = regression(rng, 36, 5, n_targets=3)
    codes, weights = (scores - scores.mean(axis=0)).argmax(axis=1), rng.uniform(0.5, 3, 36)
    splits, options = splits_for(criterion, 36)
    cost, alpha = (COST, 2.0) if with_cost else (1 - np.eye(3), 0.0)
    if with_cost:
        named = {k: dict(zip([0, 1, 2, "ask"], row, strict=True)) for k, row in enumerate(COST)}
        options |= {"cost": named, "task": "classification", "estimator": Ridge(alpha)}
    predict = reference.indicator_model(cost, alpha)
    risk = reference.held_out_cost(predict, X, codes, splits, cost, weights)
    search.check(risk, X, codes, weights=weights, **options)


@pytest.mark.parametrize("cv", [ShuffleSplit(3, random_state=0), TimeSeriesSplit(3), LeaveOneOut()])
def test_other_splitters(search, rng, cv):
    X, y = regression(rng, 40, 5)
    search.check(squared_risk(X, y, list(cv.split(X))), X, y, cv=cv)


@pytest.mark.parametrize("criterion", ["cv", "loo", "train"])
@pytest.mark.parametrize("density", [0.03, 0.5])
def test_sparse(search, rng, criterion, density):
    X = rng.uniform(1, 2, (70, 6)) * (rng.random((70, 6)) < density)
    y = X @ rng.normal(size=6) + rng.normal(size=70)
    splits, options = splits_for(criterion, 70)
    risk = squared_risk(X, y, splits, 0.5)
    search.check(risk, sparse.csr_array(X), y, Ridge(0.5), size=3, **options)


@pytest.mark.parametrize("criterion", ["cv", "loo", "train"])
@pytest.mark.parametrize("n_rows", [25, 80])
def test_nearly_collinear_columns(search, rng, criterion, n_rows):
    X = rng.normal(size=(n_rows, 1)) + 1e-6 * rng.normal(size=(n_rows, 6))
    y = X @ [3e6, -2e6, -1e6, 5e5, -5e5, 1] + rng.normal(size=n_rows)
    splits, options = splits_for(criterion, n_rows)
    search.check(squared_risk(X, y, splits), X, y, rtol=1e-6, **options)


@pytest.mark.parametrize("criterion", ["cv", "train"])
def test_polynomial_of_degree_nine(search, rng, criterion):
    x = rng.random(120)
    X, y = x[:, None] ** np.arange(1, 10), np.sin(9 * x) + 0.01 * rng.normal(size=120)
    splits, options = splits_for(criterion, 120)
    search.check(squared_risk(X, y, splits), X, y, rtol=1e-6, **options)


@pytest.mark.parametrize("criterion", ["cv", "loo", "train"])
@pytest.mark.parametrize("n_rows", [25, 90])
def test_duplicate_constant_and_collinear_columns(search, rng, criterion, n_rows):
    a, b, c = rng.normal(size=(3, n_rows))
    X = np.column_stack([np.full(n_rows, 0.1), a, a, b, 2 * a - b, c, np.zeros(n_rows)])
    y = 3 * a + 2 * b + c + 0.1 * rng.normal(size=n_rows)
    splits, options = splits_for(criterion, n_rows)
    selector = search.check(squared_risk(X, y, splits), X, y, **options)
    assert selector.support_[5]


@pytest.mark.parametrize("criterion", ["cv", "loo"])
def test_more_columns_than_rows(search, rng, criterion):
    X, y = regression(rng, 12, 16)
    splits, options = splits_for(criterion, 12)
    search.check(squared_risk(X, y, splits, 0.3), X, y, Ridge(0.3), size=5, rtol=1e-6, **options)


def test_interpolating_fits_have_least_norm(search, rng):
    X, y = rng.normal(size=(12, 11)), rng.normal(size=12)
    splits, options = splits_for("cv", 12)
    search.check(squared_risk(X, y, splits), X, y, rtol=1e-7, **options)


@pytest.mark.parametrize("n_rows", [24, 70])
def test_indicators_of_a_level_that_a_fold_never_trains_on(search, rng, n_rows):
    levels = np.append(3, rng.integers(3, size=n_rows - 1))
    X = np.column_stack([np.eye(4)[levels], rng.normal(size=(n_rows, 2))])
    y = X @ rng.normal(size=6) + 0.3 * rng.normal(size=n_rows)
    splits, options = splits_for("cv", n_rows)
    search.check(squared_risk(X, y, splits), X, y, **options)


@pytest.mark.parametrize("kind", [ForwardSelector, BackwardSelector])
@pytest.mark.parametrize("first_level", [0, 1])
@pytest.mark.parametrize("labelled", [False, True])
def test_leave_one_out_beside_levels_seen_once(rng, kind, first_level, labelled):
    levels = np.append([3, 4], rng.integers(3, size=22))
    X = np.column_stack([np.eye(5)[levels][:, first_level:], rng.normal(size=(24, 3))])
    y = X @ rng.normal(size=(X.shape[1], 3)) + 0.3 * rng.normal(size=(24, 3))
    y = y.argmax(axis=1) if labelled else y
    keep = range(5 - first_level) if kind is ForwardSelector else None
    fast, refitted = (
        kind(model, criterion="loo", keep=keep, task="classification" if labelled else "auto")
        for model in (None, make_pipeline(Ridge(0)))
    )
    assert fast.fit(X, y).order_.tolist() == refitted.fit(X, y).order_.tolist()
    np.testing.assert_allclose(fast.risks_, refitted.risks_)


def test_leave_one_out_up_to_interpolation(search, rng):
    X, y = rng.normal(size=(7, 9)), rng.normal(size=7)
    search.check(squared_risk(X, y, ridge.leave_one_out(7)), X, y, size=8, criterion="loo")


@pytest.mark.parametrize("criterion", ["cv", "loo"])
@pytest.mark.parametrize("kind", [ForwardSelector, BackwardSelector])
@pytest.mark.parametrize("seed", range(4))
def test_each_step_among_dependent_columns_takes_the_best_fit_of_least_norm(kind, criterion, seed):
    rng, n_rows = np.random.default_rng(seed), [9, 20][seed % 2]
    levels, Z = np.append([2, 3], rng.integers(2, size=n_rows - 2)), rng.normal(size=(n_rows, 6))
    X = np.column_stack([np.eye(4)[levels], Z, Z[:, 0] - 2 * Z[:, 1]]) * rng.lognormal(0, 2, 11)
    y, weights = rng.normal(size=(n_rows, 2)) + Z[:, :1], rng.uniform(0.5, 2, n_rows)
    splits, options = splits_for(criterion, n_rows)
    risk = squared_risk(X, y, splits, weights=weights)
    selector = kind(max_features=11, rule="min", **options).fit(X, y, weights)
    for step, found in enumerate(selector.risks_[1:]):
        subset = set(selector.subset_at(step).tolist())
        moves = subset if kind is BackwardSelector else set(range(11)) - subset
        assert found == pytest.approx(min(risk(sorted(subset ^ {j})) for j in moves), rel=1e-5)


@pytest.mark.parametrize("kind", [ForwardSelector, BackwardSelector])
@pytest.mark.parametrize("criterion", ["cv", "loo"])
def test_one_hot_columns_are_not_refitted(rng, kind, criterion, monkeypatch):
    levels = np.vstack([np.full((1, 3), 5), rng.integers(5, size=(299, 3))])
    X, fits, fit = np.eye(6)[levels].reshape(300, 18), [], BackwardUpdater.of
    monkeypatch.setattr(BackwardUpdater, "of", lambda *given: fits.append(1) or fit(*given))
    kind(criterion=criterion).fit(X, X @ rng.normal(size=18) + rng.normal(size=300))
    assert len(fits) <= 5


def test_with_no_intercept_and_no_columns_refitting_predicts_zero(rng):
    X, y = regression(rng, 20, 2)
    for model in (Ridge(fit_intercept=False), make_pipeline(Ridge(fit_intercept=False))):
        assert ForwardSelector(model).fit(X, y).risks_[0] == pytest.approx(np.mean(y**2))


@pytest.mark.parametrize("direction", ["forward", "backward"])
@pytest.mark.parametrize("model", [linear_model.LinearRegression(), linear_model.Ridge(50)])
def test_scikit_learn_models_are_not_refitted(rng, direction, model, monkeypatch):
    X, y = regression(rng, 60)
    options = {"scoring": "neg_mean_squared_error", "direction": direction, "cv": KFold(3)}
    theirs = SequentialFeatureSelector(model, n_features_to_select=3, **options).fit(X, y)
    monkeypatch.delattr(type(model), "fit")
    kind = ForwardSelector if direction == "forward" else BackwardSelector
    assert (kind(model, 3, cv=KFold(3)).fit(X, y).support_ == theirs.support_).all()


@pytest.mark.parametrize("criterion", ["cv", "train"])
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_gram_rows_on_demand_equal_the_whole_matrix(rng, criterion, storage, monkeypatch):
    X = rng.normal(size=(1_100, 3)) @ rng.normal(size=(3, 150)) + rng.normal(size=(1_100, 150)) + 9
    X[:, 5], X[:, 6] = 1, X[:, 7]
    y, weights = X @ rng.normal(size=(150, 2)), rng.uniform(1, 2, 1_100)
    selector = ForwardSelector(Ridge(0.1), 90, criterion=criterion)
    whole = clone(selector).fit(storage(X), y, weights)
    monkeypatch.setattr(_choice, "_STEPS_PER_GRAM", np.inf)
    monkeypatch.delattr(_choice, "_RowsScorer")
    assert selector.fit(storage(X), y, weights).order_.tolist() == whole.order_.tolist()
    np.testing.assert_allclose(selector.risks_, whole.risks_)
    np.testing.assert_allclose(selector.standard_errors_, whole.standard_errors_)


def test_wide_data_needs_little_memory(rng):
    X = rng.normal(size=(200, 30_000))
    y = X[:, [7, 20_000, 29_999]] @ [3, 2, 1] + 0.1 * rng.normal(size=200)
    tracemalloc.start()
    selector = ForwardSelector(n_features=3).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert selector.order_.tolist() == [7, 20_000, 29_999]
    assert peak < X.nbytes
