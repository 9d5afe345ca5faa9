import pickle

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse, stats
from sklearn import config_context, model_selection
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.datasets import load_diabetes, load_iris
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import mean_absolute_error
from sklearn.neighbors import KernelDensity, KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC

from fastuml.costs import cost_matrix
from fastuml.multiclass import MulticlassSGD
from fastuml.naive_bayes import GaussianNB, MultinomialNB
from fastuml.ridge import Ridge, RidgeCV
from fastuml.validation import Validator, cross_validate

X, y = load_iris(return_X_y=True)
X_REAL, y_real = load_diabetes(return_X_y=True)
FOLDS = model_selection.KFold(5, shuffle=True, random_state=0)


@pytest.mark.parametrize(
    ("model", "data", "loss", "scoring", "offset"),
    [
        (KNeighborsClassifier(), (X, y), None, "accuracy", 1),
        (GaussianNB(), (X, y), "log", "neg_log_loss", 0),
        (KNeighborsClassifier(), (X, y), "log", "neg_log_loss", 0),
        (Ridge(50), (X_REAL, y_real), None, "neg_mean_squared_error", 0),
        (Ridge(), (X_REAL, y_real), lambda a, b: abs(a - b), "neg_mean_absolute_error", 0),
        (SVC(kernel="precomputed"), (X @ X.T, y), None, "accuracy", 1),
        (KernelDensity(), (X,), None, lambda model, X: model.score_samples(X).mean(), 0),
    ],
)
def test_risks_are_scikit_learns_scores(model, data, loss, scoring, offset):
    ours = cross_validate(model, *data, cv=FOLDS, loss=loss)
    theirs = model_selection.cross_validate(
        model, *data, cv=FOLDS, scoring=scoring, return_train_score=True
    )
    np.testing.assert_allclose(ours.fold_risks, offset - theirs["test_score"], atol=1e-9)
    assert ours.train_risk == pytest.approx(offset - theirs["train_score"].mean())
    assert not hasattr(model, "n_features_in_")
    assert repr(pickle.loads(pickle.dumps(ours))) == repr(ours)


def test_leave_one_out_is_the_closed_form():
    X, y = X_REAL[:40], y_real[:40]
    wanted = RidgeCV([0.1]).fit(X, y).risks_[0]
    for cv in ("loo", model_selection.LeaveOneOut()):
        assert cross_validate(Ridge(0.1), X, y, cv=cv).validation_risk == pytest.approx(wanted)


def test_a_holdout_is_stratified_and_has_the_error_of_a_mean():
    validator = Validator(X, y, cv=0.4)
    result = validator.validate([MultinomialNB()])[0]
    ((train, test),) = validator.folds
    assert np.bincount(y[test]).tolist() == [20, 20, 20]
    wrong = MultinomialNB().fit(X[train], y[train]).predict(X[test]) != y[test]
    assert wrong.any()
    assert result.standard_error == pytest.approx(stats.sem(wrong.astype(float)))


@pytest.mark.parametrize("cv", [3, 0.3, "loo"])
def test_groups_stay_whole_and_are_the_units_of_the_error(cv):
    def run(copies):
        groups = np.arange(30).repeat(copies)
        validator = Validator(X_REAL[groups], y_real[groups], groups=groups, cv=cv)
        result = validator.validate([DummyRegressor()])[0]
        assert not any(set(groups[train]) & set(groups[test]) for train, test in validator.folds)
        return result

    assert run(20).standard_error > run(1).standard_error / 1.5


def test_repeating_the_folds_does_not_make_the_error_vanish():
    cv = model_selection.RepeatedKFold(n_splits=5, n_repeats=20, random_state=0)
    once, often = (cross_validate(Ridge(), X_REAL, y_real, cv=each) for each in (5, cv))
    assert often.standard_error > once.standard_error / 2
    assert often.standard_error >= 0.99 * np.sqrt((1 / 100 + 1 / 4) * often.fold_risks.var(ddof=1))


def test_intervals_cover_and_paired_tests_keep_their_level():
    rng = np.random.default_rng(0)
    pick = [FunctionTransformer(np.take, kw_args={"indices": [j], "axis": 1}) for j in (0, 1)]
    twins = [make_pipeline(step, Ridge(0)) for step in pick]
    covered = rejected = 0
    for _ in range(100):
        X = rng.normal(size=(100, 2))
        first, second = Validator(X, X.sum(axis=1), max_train_rows=0).validate(twins)
        covered += abs(first.validation_risk - (1 + 2 / 77)) < 2 * first.standard_error
        rejected += first.compare(second).p_value < 0.05
    assert covered >= 94
    assert rejected <= 5


def test_comparisons_are_paired():
    light, heavy = (cross_validate(Ridge(alpha), X_REAL, y_real) for alpha in (3, 3.3))
    difference, error, p_value = heavy.compare(light)
    assert difference == pytest.approx(heavy.validation_risk - light.validation_risk)
    assert 3 * error < difference < light.standard_error
    assert p_value < 0.05
    assert light.compare(light) == (0, 0, 1)
    with pytest.raises(ValueError, match="same folds"):
        light.compare(cross_validate(Ridge(), X_REAL, y_real, cv=FOLDS))


def test_weights_reach_the_fit_and_the_risk():
    result = cross_validate(
        DummyClassifier(), np.zeros((6, 1)), [0, 0, 1] * 2, sample_weight=[1, 1, 8] * 2, cv=2
    )
    assert (result.validation_risk, result.train_risk) == pytest.approx((0.2, 0.2))
    with pytest.warns(UserWarning, match="takes no sample_weight"):
        cross_validate(KNeighborsClassifier(), X, y, sample_weight=np.ones(150))


def test_rows_of_weight_zero_are_absent():
    weights = np.arange(150) % 3
    model = make_pipeline(StandardScaler(), LogisticRegression())
    kept = weights > 0
    full = cross_validate(model, np.where(kept[:, None], X, 1e6), y, sample_weight=weights)
    fewer = cross_validate(model, X[kept], y[kept], sample_weight=weights[kept])
    np.testing.assert_array_equal(full.fold_risks, fewer.fold_risks)


class Refitted(GaussianNB):
    pass


@pytest.mark.parametrize("kind", [GaussianNB, Refitted, MulticlassSGD])
def test_costs_stay_tied_to_labels_when_a_fold_lacks_a_class(kind):
    X, y = np.array([[0], [0.1], [5], [5.1], [9], [9.1]]), ["a", "a", "b", "b", "c", "c"]
    cost = np.array([[0, 7, 11], [1, 0, 2], [3, 4, 0]])
    model = make_pipeline(StandardScaler(), kind(cost=cost))
    result = cross_validate(model, X, y, cost=cost, cv=[([2, 3, 4, 5], [0, 1])])
    assert (result.validation_risk, result.train_risk) == (7, 0)
    assert model[-1].cost is cost


def test_actions_are_charged_and_need_their_cost():
    cost = cost_matrix(y, actions={"ask": 1e-9})
    model = MultinomialNB(cost=cost)
    assert cross_validate(model, X, y, cost=cost).validation_risk == pytest.approx(1e-9)
    with pytest.raises(ValueError, match=r"predicted 'ask'.*pass the model's cost"):
        cross_validate(model, X, y, cost=cost_matrix(y))


def test_no_cost_means_the_estimators_own():
    cost = cost_matrix(y, miss={1: 9}, actions={"ask": 0.2})
    model = GaussianNB(cost=cost)
    wanted = cross_validate(model, X, y, cost=cost)
    search = model_selection.GridSearchCV(model, {"var_smoothing": [model.var_smoothing]}, cv=2)
    for wrapped in (model, make_pipeline(FunctionTransformer(), model), search):
        assert cross_validate(wrapped, X, y).compare(wanted).difference == 0
    other = cross_validate(GaussianNB(cost=cost_matrix(y, miss=3)), X, y)
    with pytest.raises(ValueError, match="different costs"):
        other.compare(wanted)


@pytest.mark.parametrize("cv", [None, 3, model_selection.GroupKFold(3)])
def test_groups_reach_another_librarys_search(cv):
    """Copies of a row across inner folds would make one neighbour look perfect."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=200)
    labels, groups = x + rng.normal(size=200) > 0, np.tile(np.arange(200), 3)
    search = model_selection.GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1, 90]}, cv=cv)
    result = cross_validate(search, x[groups, None], labels[groups], groups=groups, cv=2)
    assert result.train_risk > 0.1
    assert search.cv is cv


@pytest.mark.parametrize("routing", [False, True])
def test_weights_reach_another_librarys_search(routing):
    search = model_selection.GridSearchCV(DummyClassifier(), {}, cv=2)
    data = {"X": np.zeros((12, 1)), "y": [0, 0, 1] * 4, "sample_weight": [1, 1, 8] * 4}
    with config_context(enable_metadata_routing=routing):
        assert cross_validate(search, **data, cv=2).validation_risk == pytest.approx(0.2)


def test_scores_for_pairs_of_classes_are_refused():
    with pytest.raises(ValueError, match="ovo"):
        Validator(X, y).predict([SVC(decision_function_shape="ovo")], "scores")


def test_a_class_of_one_row_gives_a_finite_result():
    labels = np.append(y[:-1], 9)
    for loss in ("cost", "log"):
        assert 0 < cross_validate(GaussianNB(), X, labels, loss=loss).validation_risk < 1


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_failure_names_its_fold(n_jobs):
    class Fussy(RegressorMixin, BaseEstimator):
        def __init__(self, fault):
            self.fault = fault

        def fit(self, X, y):
            self.broken_ = 2 not in X
            if self.broken_ and self.fault == "raises":
                raise ArithmeticError("no two")
            return self

        def predict(self, X):
            return np.full(len(X), np.nan if self.broken_ else 0)

    data = {"X": np.arange(4)[:, None], "y": np.zeros(4), "cv": "loo", "n_jobs": n_jobs}
    with pytest.raises(ArithmeticError, match="In fold 2, Fussy failed: no two"):
        cross_validate(Fussy("raises"), **data)
    with pytest.raises(ValueError, match=r"In fold 2.*row 2 is NaN"):
        cross_validate(Fussy("silent"), **data)


def test_steps_never_see_held_out_rows():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(100, 2000)), np.arange(100) % 2
    result = cross_validate(make_pipeline(SelectKBest(k=20), GaussianNB()), X, y)
    assert result.train_risk < 0.15
    assert result.validation_risk > 0.35


def test_a_step_that_works_in_place_spoils_nothing():
    models = [
        make_pipeline(FunctionTransformer(np.abs), *steps)
        for steps in (
            [StandardScaler(copy=False), Ridge()],
            [LinearRegression(copy_X=False)],
            [Ridge()],
        )
    ]
    together = Validator(X_REAL, y_real).validate(models)
    for model, result in zip(models, together, strict=True):
        assert (
            cross_validate(clone(model), X_REAL, y_real).validation_risk == result.validation_risk
        )


@pytest.mark.parametrize(
    "model", [MultinomialNB(), KNeighborsClassifier(20)], ids=["ours", "theirs"]
)
def test_containers_and_workers_change_nothing(model):
    X = np.random.default_rng(0).random((150, 4)) + y[:, None] * [1, 0, 0, 0]
    wanted = cross_validate(model, X, y).fold_risks
    index = np.arange(150)[::-1]
    names = np.array(["a", "b", "c"])[y]
    for data in [
        (X.tolist(), names.tolist()),
        (pd.DataFrame(X, index), pd.Series(names, index, "category")),
        (pl.DataFrame(X), pl.Series(names)),
        (sparse.coo_array(X), y - 7),
    ]:
        np.testing.assert_array_equal(cross_validate(model, *data, n_jobs=2).fold_risks, wanted)


def test_jobs_can_go_to_other_processes():
    models = [make_pipeline(StandardScaler(), GaussianNB()), KNeighborsClassifier()]
    wanted = Validator(X, y).validate(models)
    with joblib.parallel_config("loky", n_jobs=2):
        got = Validator(X, y).validate(models)
    assert [r.fold_risks.tolist() for r in got] == [r.fold_risks.tolist() for r in wanted]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": y[1:]}, "y has 149 rows"),
        ({"y": None}, "requires y"),
        ({"X": X[:3], "y": y[:3]}, "cv=5 needs as many rows"),
        ({"X": []}, "0 sample"),
        ({"X": "text"}, "single str"),
        ({"X": np.where(np.arange(150)[:, None] == 77, np.nan, X)}, "row 77"),
        ({"cv": 1.5}, "share"),
        ({"cv": "five"}, "cv must be"),
        ({"cv": [([0, 1, 60], [1])]}, "row 1 is in both"),
        ({"loss": "squared"}, "For classification, loss must be one of"),
        ({"loss": mean_absolute_error}, "a value for each of the 30 rows"),
        ({"loss": "log", "cost": 1 - np.eye(3)}, "cost has no use"),
        ({"cost": cost_matrix([0, 1])}, "no row for the label 2"),
        ({"estimator": Ridge(), "cost": 1 - np.eye(3)}, "cost applies to classification"),
        ({"estimator": MulticlassSGD(), "loss": "log"}, "no predict_proba"),
        ({"groups": np.zeros(150)}, "as many groups"),
        ({"sample_weight": -np.ones(150)}, "negative"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_bad_input_names_its_cause(change, message):
    with pytest.raises(ValueError, match=message):
        cross_validate(**{"estimator": GaussianNB(), "X": X, "y": y} | change)
