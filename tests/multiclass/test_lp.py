import _thread
import pickle
import threading

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_iris, load_wine
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastuml.multiclass import MulticlassLP, NotSeparableError
from tests.reference import svm as reference


def planted(rng, n_rows, n_features=4, n_classes=3, noise=0.0):
    X = rng.normal(size=(n_rows, n_features))
    scores = X @ rng.normal(size=(n_features, n_classes)) + rng.normal(size=n_classes) / 2
    return X, (scores + noise * rng.normal(size=scores.shape)).argmax(axis=1)


def hinges(model, X, y, costs=None):
    costs = reference.row_costs(y) if costs is None else costs
    return reference.hinges(X, y, costs, model.coef_, model.intercept_)


def _expected_failures(model):
    reason = "The optimum of a linear program need not be unique."
    return {f"check_sample_weight_equivalence_on_{s}_data": reason for s in ("dense", "sparse")}


@parametrize_with_checks([MulticlassLP(slack=True)], expected_failed_checks=_expected_failures)
def test_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array, np.float32])
@pytest.mark.parametrize("load", [load_wine, load_breast_cancer])
def test_it_separates_raw_data(load, storage):
    X, y = load(return_X_y=True)
    X = X.astype(np.float32)
    assert hinges(MulticlassLP().fit(storage(X.astype(float)), y), X, y).max() < 1e-5


@pytest.mark.parametrize(("scale", "shift"), [(1, 1e6), (1e-9, 0), (1e9, 0)])
@pytest.mark.parametrize("cost_scale", [1e-9, 1e9])
def test_margins_are_the_costs_in_any_units(rng, scale, shift, cost_scale):
    X, y = planted(rng, 200)
    X, cost = X * scale + shift, cost_scale * np.array([[0, 5, 1], [0.1, 0, 0], [2, 3, 0]])
    model = MulticlassLP(cost=cost).fit(X, y)
    assert hinges(model, X, y, cost[y]).max() < 1e-5 * cost_scale


def test_many_rows_need_few_constraints(rng):
    X, y = planted(rng, 30_000, 10, 4)
    model = MulticlassLP().fit(X, y)
    assert hinges(model, X, y).max() < 1e-5
    assert model.n_constraints_ < 2000


@pytest.mark.parametrize("seed", range(3))
def test_the_named_rows_conflict_by_themselves(seed):
    X, y = planted(np.random.default_rng(seed), 3000, noise=0.1)
    with pytest.raises(NotSeparableError) as caught:
        MulticlassLP().fit(X, y, np.arange(3000) % 3)
    rows = caught.value.rows
    assert len(rows) <= 2 * 5 + 1
    assert (rows % 3).all()
    assert not reference.is_separable(X[rows], y[rows], 3)


def test_twins_with_different_labels_are_named():
    with pytest.raises(ValueError, match="rows 1, 3 conflict") as caught:
        MulticlassLP().fit([[0, 0], [1, 5], [9, 9], [1, 5]], list("aabb"))
    assert pickle.loads(pickle.dumps(caught.value)).rows.tolist() == [1, 3]


def test_separation_may_need_the_intercept():
    X, y = [[1], [2]], [0, 1]
    assert MulticlassLP().fit(X, y).score(X, y) == 1
    with pytest.raises(NotSeparableError):
        MulticlassLP(fit_intercept=False).fit(X, y)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_slack_reaches_the_least_hinge(rng, storage, fit_intercept):
    X, y = planted(rng, 600, n_classes=4, noise=1)
    costs, weights = reference.row_costs(y) * rng.uniform(0, 3, (600, 4)), rng.uniform(0, 2, 600)
    model = MulticlassLP(slack=True, fit_intercept=fit_intercept).fit(storage(X), y, weights, costs)
    best = reference.optimum(X, y, costs, 0, weights, fit_intercept)
    least = reference.objective(X, y, costs, 0, *best, weights)
    assert np.average(hinges(model, X, y, costs), weights=weights) == pytest.approx(least, 1e-6)


def test_a_price_trades_the_hinge_for_sparse_weights():
    X, y = load_iris(return_X_y=True)
    models = [MulticlassLP(slack=slack).fit(X, y) for slack in (1e-4, 0.1, 1e6, True)]
    losses = [hinges(model, X, y).mean() for model in models]
    assert not models[0].coef_.any()
    assert losses[0] > losses[1] > losses[2] == pytest.approx(losses[3])


@pytest.mark.parametrize("slack", [0, -1, np.nan, "yes"])
def test_a_bad_slack_is_refused(slack):
    with pytest.raises(ValueError, match="slack must be"):
        MulticlassLP(slack=slack).fit([[0], [1]], [0, 1])


@pytest.mark.parametrize("slack", [None, True])
@pytest.mark.parametrize("wild", [1e6, 999_999_999, 1e12])
def test_a_wild_value_does_not_hide_a_separator(rng, wild, slack):
    X = rng.normal(size=(200, 3))
    y = X.argmax(axis=1)
    X[0, y[0]] = wild
    assert MulticlassLP(slack=slack).fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("slack", [None, True])
def test_ctrl_c_stops_the_solver_itself(rng, slack, monkeypatch):
    highspy, statuses = pytest.importorskip("highspy"), []
    run, has_ended = highspy.Highs.run, threading.Event()

    def run_and_press_ctrl_c(highs):
        _thread.interrupt_main()
        run(highs)
        statuses.append(highs.getModelStatus())
        has_ended.set()

    monkeypatch.setattr(highspy.Highs, "run", run_and_press_ctrl_c)
    with pytest.raises(KeyboardInterrupt):
        MulticlassLP(slack=slack).fit(*planted(rng, 6_000, 150, 8, noise=3))
    has_ended.wait()
    assert statuses == [highspy.HighsModelStatus.kInterrupt]
