import _thread
import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import (
    load_breast_cancer,
    load_digits,
    load_iris,
    load_svmlight_file,
    load_wine,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import KFold
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from benchmarks import datasets
from fastuml._linear.svm import ascent, solver
from fastuml.multiclass import MulticlassSVM, OneVsRest, generalized_hinge
from fastuml.validation import cross_validate
from tests.reference import svm as reference

LIBSVM = ["heart_scale", "vehicle.scale", "glass.scale", "segment.scale", "svmguide2"]
ONLY_AT_THE_OPTIMUM = "It compares to 1e-7; see test_a_weight_equals_copies."


def fit(X, y, sample_weight=None, sample_cost=None, **parameters):
    return MulticlassSVM(random_state=0, **parameters).fit(X, y, sample_weight, sample_cost)


@pytest.fixture
def ascent_alone(monkeypatch):
    """As on a problem too large for Newton's method."""
    monkeypatch.setattr(solver, "break_even_iterations", lambda point: None)


@parametrize_with_checks(
    [MulticlassSVM()],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": ONLY_AT_THE_OPTIMUM,
        "check_sample_weight_equivalence_on_sparse_data": ONLY_AT_THE_OPTIMUM,
    },
)
def test_conventions(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("seed", range(36))
@pytest.mark.parametrize("newton_at", [None, 1])
def test_the_gap_is_never_below_the_true_one_and_closes(monkeypatch, seed, newton_at):
    monkeypatch.setattr(solver, "break_even_iterations", lambda point: newton_at)
    rng = np.random.default_rng(seed)
    n_rows, n_features, n_classes = rng.integers([20, 1, 2], [70, 20, 7])
    y = np.r_[np.arange(n_classes), rng.choice(n_classes, n_rows, p=rng.dirichlet([1] * n_classes))]
    X = rng.normal(size=(len(y), n_features)) + rng.normal(size=(n_classes, n_features))[y] + 2
    X *= 10 ** rng.uniform(-1, 1, n_features) * (rng.random(X.shape) < 0.7)
    X = X.astype(rng.choice([np.float32, np.float64]))
    cost = rng.integers(5, size=(n_classes, n_classes)) * (1.0 - np.eye(n_classes))
    costs = reference.row_costs(y, cost if seed % 3 else None)
    if seed % 3 == 2:
        costs *= rng.exponential(size=costs.shape)
    given = [{}, {"cost": cost}, {"sample_cost": costs}][seed % 3]
    weights = rng.exponential(size=len(y)) if seed % 2 else None
    alpha, free = 10 ** rng.uniform(-3, 1), bool(rng.random() < 0.7)
    best = reference.optimum(X.astype(float), y, costs, alpha, weights, free)
    least = reference.objective(X, y, costs, alpha, *best, weights)
    stored = sparse.csr_array(X) if rng.random() < 0.5 else X
    for tol, max_iter in [(1e-9, 1), (1e-2, 2), (1e-5, 5), (1e-2, 1000), (1e-7, 1000)]:
        options = {"alpha": alpha, "tol": tol, "max_iter": max_iter, "fit_intercept": free}
        model = fit(stored, y, weights, **options, **given)
        reached = reference.objective(X, y, costs, alpha, model.coef_, model.intercept_, weights)
        assert model.objective_ == pytest.approx(reached, rel=1e-10)
        assert reached * (1 - model.duality_gap_) <= least
        assert model.duality_gap_ <= tol or max_iter < 1000
    assert reached == pytest.approx(least, rel=1e-6, abs=1e-9)
    assert_allclose(model.coef_, best[0], atol=2 * np.sqrt(2e-7 * least / alpha) + 1e-5)


# scikit-learn 1.7 can warn of a Crammer-Singer fit that has converged.
@pytest.mark.filterwarnings("ignore:Liblinear failed to converge")
def test_it_agrees_with_liblinear():
    X, y = load_digits(return_X_y=True)
    X, y = X[:400] / 16, y[:400]
    theirs = LinearSVC(multi_class="crammer_singer", C=0.1, fit_intercept=False, tol=1e-6)
    theirs.set_params(random_state=0)
    ours = fit(X, y, alpha=1 / (0.1 * len(y)), fit_intercept=False, tol=1e-9)
    assert_allclose(ours.coef_, theirs.fit(X, y).coef_, atol=1e-4)
    assert not ours.intercept_.any()


@pytest.mark.parametrize("load", [load_wine, load_breast_cancer, load_iris, load_digits])
def test_defaults_converge_on_raw_data(load):
    X, y = load(return_X_y=True)
    for seed in range(5):
        model = MulticlassSVM(random_state=seed).fit(X[::2], y[::2])
        assert model.duality_gap_ <= 0.01
        assert model.n_iter_ < 250
        assert model.score(X[1::2], y[1::2]) > 0.92


@pytest.mark.parametrize("name", LIBSVM)
def test_defaults_converge_on_libsvm_files(name):
    model = fit(*load_svmlight_file(datasets.path(f"libsvm/{name}")))
    assert model.duality_gap_ <= 0.01
    assert model.n_iter_ < 30


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("free", [True, False])
@pytest.mark.parametrize("load", [load_wine, load_breast_cancer])
def test_newton_finishes_a_small_ill_conditioned_problem(load, free, storage):
    X, y = load(return_X_y=True)
    model = fit(storage(X), y, alpha=(alpha := 1e-4 / len(y)), tol=1e-5, fit_intercept=free)
    assert model.n_iter_ < 20
    assert model.duality_gap_ <= 1e-5
    assert len(model.support_) < len(y) / 8
    reached = reference.objective(
        X, y, reference.row_costs(y, None), alpha, model.coef_, model.intercept_, None
    )
    assert model.objective_ == pytest.approx(reached, rel=1e-6)


@pytest.mark.usefixtures("ascent_alone")
@pytest.mark.parametrize(("load", "C"), [(load_iris, 1e4), (load_wine, 1e4), (load_digits, 1)])
def test_momentum_settles_under_a_weak_penalty(load, C):
    X, y = load(return_X_y=True)
    assert fit(X, y, alpha=1 / (C * len(y)), tol=1e-4).duality_gap_ <= 1e-4


@pytest.mark.parametrize(("scale", "shift"), [(1e-20, 0), (100, 0), (1e30, 0), (1, 1e3), (1, 1e9)])
@pytest.mark.parametrize("cost_scale", [1e-9, 1, 1e15])
def test_auto_ignores_units(scale, shift, cost_scale):
    X, y = load_iris(return_X_y=True)
    model = fit(X * scale + shift, y, cost=cost_scale * (1 - np.eye(3)))
    assert model.objective_ / cost_scale == pytest.approx(fit(X, y).objective_, rel=0.011)
    assert model.score(X * scale + shift, y) > 0.96


@pytest.mark.parametrize("storage", [np.float32, np.float64, sparse.csr_array])
@pytest.mark.parametrize(("scale", "shift"), [(1, 1), (1, 1000), (100, 0)])
def test_the_intercept_is_free(storage, scale, shift):
    X = storage(np.arange(4.0)[:, None] * scale + shift)
    assert_array_equal(fit(X, [0, 0, 1, 1]).predict(X), [0, 0, 1, 1])


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("unit", [1e-2, 1e-7])
@pytest.mark.parametrize("n_rows", [400, 5_000])
def test_auto_hears_a_column_in_small_units(rng, storage, unit, n_rows):
    Z = rng.normal(size=(n_rows, 12))
    X, y = Z * np.r_[unit, np.ones(11)], (4 * Z[:, 0] + rng.logistic(size=n_rows) > 0).astype(int)
    model = fit(storage(X), y)
    assert model.score(X, y) > fit(Z, y).score(Z, y) - 0.015
    assert model.penalty_factor_[0] < 10 * unit**2
    assert_array_equal(model.penalty_factor_[1:], 1)
    loss = reference.hinges(X, y, reference.row_costs(y), model.coef_, model.intercept_).mean()
    penalty = model.alpha_ / 2 * (model.penalty_factor_ * model.coef_**2).sum()
    assert model.objective_ == pytest.approx(loss + penalty)
    assert_array_equal(fit(X, y, alpha=0.1).penalty_factor_, 1)


def test_auto_does_not_spare_rare_words():
    X, y, *_ = datasets.word_counts(2_000, 5_000, 4)
    assert_array_equal(fit(X, y).penalty_factor_, 1)


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_two_replicas_reach_the_optimum_of_one(storage, monkeypatch):
    X, y = load_digits(return_X_y=True)
    one = fit(storage(X[:500]), y[:500], tol=1e-7)
    monkeypatch.setattr(ascent, "_MIN_WORK_FOR_REPLICAS", 0)
    assert fit(storage(X[:500]), y[:500], tol=1e-7).objective_ == pytest.approx(one.objective_)


def test_one_wild_row_does_not_set_alpha():
    X, y, X_test, y_test = datasets.blobs(3000, 6, 3, np.float64)
    clean = fit(X, y).score(X_test, y_test)
    X[0] *= 1e6
    assert fit(X, y).score(X_test, y_test) > clean - 0.01


@pytest.mark.parametrize("alpha", [1e2, 1e9])
def test_a_strong_penalty_leaves_the_majority_class(alpha):
    X, y = load_iris(return_X_y=True)
    assert_array_equal(fit(X[40:110], y[40:110], alpha=alpha).predict(X), 1)


def test_a_weight_equals_copies(rng):
    X, y = load_iris(return_X_y=True)
    counts = rng.integers(4, size=len(y))
    weighted = fit(X, y, counts, tol=1e-11)
    copied = fit(X.repeat(counts, axis=0), y.repeat(counts), tol=1e-11)
    assert_allclose(weighted.decision_function(X), copied.decision_function(X), atol=1e-4)


def test_the_support_rows_alone_give_the_model():
    X, y = load_iris(return_X_y=True)
    model = fit(X, y, alpha=0.01, tol=1e-10)
    rows = model.support_
    assert len(rows) < 50
    hinges = reference.hinges(X, y, reference.row_costs(y), model.coef_, model.intercept_)
    assert np.delete(hinges, rows).max() < 1e-6
    again = fit(X[rows], y[rows], alpha=0.01 * len(y) / len(rows), tol=1e-10)
    assert_allclose(again.coef_, model.coef_, atol=1e-4)


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_rows_that_say_nothing(fit_intercept):
    model = fit(np.zeros((4, 2)), [0, 1, 1, 1], fit_intercept=fit_intercept)
    assert model.objective_ == pytest.approx(0.5 if fit_intercept else 1, rel=0.011)


def test_mistakes_that_cost_nothing():
    model = fit([[0], [1]], [0, 1], cost=np.zeros((2, 2)))
    assert (model.objective_, model.duality_gap_, len(model.support_)) == (0, 0, 0)


def test_empty_columns_and_bytes_change_nothing():
    X, y = load_digits(return_X_y=True)
    expected, narrow = fit(X, y, tol=1e-8), sparse.csr_array(X)
    wide = sparse.csr_array((narrow.data, 1000 * narrow.indices, narrow.indptr), (len(y), 64_000))
    assert_allclose(fit(wide, y, tol=1e-8).coef_[:, ::1000], expected.coef_, atol=1e-4)
    assert_allclose(fit(X.astype(np.uint8), y, tol=1e-8).coef_, expected.coef_, atol=1e-4)
    assert fit(X.astype(np.float32), y).coef_.dtype == np.float32


@pytest.mark.parametrize("model", [MulticlassSVM(random_state=0), OneVsRest(random_state=0)])
def test_folds_in_place_equal_folds_copied(model):
    X, y = load_wine(return_X_y=True)
    folds = list(KFold(3, shuffle=True, random_state=0).split(X))
    risks = [1 - clone(model).fit(X[a], y[a]).score(X[b], y[b]) for a, b in folds]
    assert_allclose(cross_validate(model, X, y, cv=folds, n_jobs=2).fold_risks, risks)


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"max_iter": 1}, "Raise max_iter"),
        ({"max_iter": 50, "alpha": 1e-9}, "alpha=1e-09 is weak"),
        ({"max_iter": 50, "tol": 1e-9}, "spreads differ"),
    ],
)
@pytest.mark.usefixtures("ascent_alone")
def test_the_warning_gives_the_gap_and_a_cause(parameters, cause):
    with pytest.warns(ConvergenceWarning, match=cause) as caught:
        model = fit(*load_breast_cancer(return_X_y=True), **parameters)
    assert model.n_iter_ == parameters["max_iter"]
    assert f"gap is {model.duality_gap_:.2g}" in str(caught[0].message)
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("name", "value"), [("alpha", 0), ("alpha", np.inf), ("tol", 0), ("tol", 1), ("max_iter", 0)]
)
def test_a_bad_parameter_is_named(name, value):
    with pytest.raises(ValueError, match=name):
        fit([[0], [1]], [0, 1], **{name: value})


def test_a_model_too_large_is_refused():
    X = sparse.eye_array(20_000, 2**25, format="csr")
    with pytest.raises((MemoryError, ValueError), match="An SVM of 10,000 classes"):
        fit(X, np.arange(20_000) // 2)


def test_ctrl_c_stops_an_endless_fit():
    timer = threading.Timer(0.2, _thread.interrupt_main)
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        fit(*load_iris(return_X_y=True), tol=1e-300, max_iter=10**9)
    timer.join()


def test_threads_do_not_change_a_large_fit():
    X, y, *_ = datasets.blobs(12_000, 60, 10)
    one, two = (fit(X, y, n_jobs=n_jobs) for n_jobs in (1, 2))
    np.testing.assert_array_equal(one.coef_, two.coef_)
    assert one.duality_gap_ == two.duality_gap_ <= 0.01
    coef = two.coef_.astype(float)
    loss = generalized_hinge(X @ coef.T + two.intercept_, y).mean()
    assert two.objective_ == pytest.approx(loss + two.alpha_ / 2 * np.square(coef).sum(), rel=1e-9)
