"""Which model `learn` chooses, and what it says of it, where the truth is known."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import KFold, TimeSeriesSplit
from sklearn.multiclass import OutputCodeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from fastuml import (
    Calibrated,
    ForwardSelector,
    GaussianNB,
    Ridge,
    TableEncoder,
    certify,
    cross_validate,
    learn,
)
from fastuml._core.decisions import softmax
from fastuml.workflow._blend import calibrate, weigh_predictions
from tests.workflow.problems import WITH_ACTION, blobs, checkerboard, loans, texts


def error(report, X, y):
    return np.mean(report.model.predict(X) != y)


def test_trees_win_where_no_line_can():
    report = learn(*checkerboard(2000))
    assert "trees" in report.leaderboard[0].name
    assert error(report, *checkerboard(5000, seed=1)) < 0.07
    assert report.diagnosis.richer_model_helps is False


def test_a_linear_truth_gets_a_linear_model_and_a_good_verdict():
    report = learn(*loans(4000))
    assert report.leaderboard[0].name.startswith("logistic")
    diagnosis = report.diagnosis
    assert (diagnosis.verdict, diagnosis.richer_model_helps) == ("good", False)
    assert str(diagnosis).splitlines()[-1].startswith("Next, ")


def test_the_trees_show_that_a_linear_candidate_underfits():
    diagnosis = learn(*checkerboard(1500), candidates=LogisticRegression()).diagnosis
    assert (diagnosis.verdict, diagnosis.richer_model_helps) == ("underfit", True)


def test_few_rows_for_many_columns_overfit(rng):
    X = rng.normal(size=(600, 300))
    diagnosis = learn(X, X.sum(axis=1) > 0).diagnosis
    assert (diagnosis.verdict, diagnosis.more_data_helps) == ("overfit", True)


def test_a_blend_beats_its_members(rng):
    X = rng.normal(size=(2500, 30))
    y = X.sum(axis=1) / 3 + 3 * (abs(X[:, 0]) > 1) + rng.normal(size=2500) / 2
    best, *others = learn(X, y).leaderboard
    assert best.name.startswith("blend")
    assert best.validation_risk < 0.95 * min(entry.validation_risk for entry in others)


def test_one_useful_column_among_many(rng):
    X = rng.normal(size=(2500, 2000))
    y = 2.2 * X[:, 7] + rng.logistic(size=2500) > 0
    assert error(learn(X[:500], y[:500]), X[500:], y[500:]) < 0.25


def test_one_useful_column_among_many_in_regression(rng):
    X = rng.normal(size=(400, 1000))
    report = learn(X, 2 * X[:, 7] + rng.normal(size=400))
    assert "Lasso" in report.leaderboard[0].name
    assert report.test_risk < 1.6  # ridge reaches about 4


def test_text_and_numbers_that_interact(rng):
    documents, topics = texts(2000)
    X = pd.DataFrame({"note": documents, "x": rng.normal(size=2000)})
    y = (topics == "a") & (abs(X.x) > 0.5).to_numpy()
    report = learn(X, y)
    assert report.test_risk < 0.05
    explanation = report.model.explain(X[:50])
    scores = abs(report.model.decision_function(X[:50]))
    assert_allclose(explanation.base + explanation.contributions.sum(axis=1), scores, atol=1e-4)


def test_a_sparse_column_in_other_units(rng):
    words = sparse.random_array((1500, 200), density=0.05, random_state=rng).tocsr()
    income = rng.lognormal(10, 0.5, (1500, 1))
    y = words @ rng.normal(size=200) + income[:, 0] / 1e4 + rng.normal(size=1500) / 2
    assert learn(sparse.hstack([words, income], "csr"), y).test_risk < 0.4


def test_a_further_candidate_costs_about_a_fit_a_fold():
    sizes = []

    class Counted(LogisticRegression):
        def fit(self, X, y):
            sizes.append(len(X))
            return super().fit(X, y)

    report = learn(*loans(2000), candidates=["default", Counted()])
    names = [entry.name for entry in report.leaderboard]
    assert {"Counted", "boosted trees"} <= set(names)
    assert sum(sizes) <= 6 * report.n_train


def test_another_library_reads_text_and_selected_columns():
    lightgbm = pytest.importorskip("lightgbm")
    peer, (X, y) = lightgbm.LGBMClassifier(n_estimators=10, n_jobs=1, verbose=-1), texts(400)
    assert learn(X, y, candidates=peer).test_risk < 0.05
    report = learn(*loans(400), candidates=peer, preprocess=ForwardSelector(n_features=2))
    assert report.test_risk < 0.3


def test_a_rare_class_at_a_thousand_to_one(rng):
    y = (rng.random(200_000) < 0.001).astype(int)
    X, cost = rng.normal(size=(200_000, 4)) + 0.9 * y[:, None], np.array([[0, 1], [1000, 0]])
    model = learn(X[:60_000], y[:60_000], cost=cost).model
    ours, best = model.predict(X[60_000:]), (X[60_000:].sum(axis=1) > 1.8).astype(int)
    assert cost[y[60_000:], ours].mean() < 1.15 * cost[y[60_000:], best].mean()


def test_dropped_candidates_compare_with_the_winner():
    candidates = {"blurred": GaussianNB(var_smoothing=99), "sharp": GaussianNB()}
    sharp, blurred = learn(*blobs(4000), candidates=candidates).leaderboard
    assert [(e.name, e.n_folds) for e in (sharp, blurred)] == [("sharp", 5), ("blurred", 1)]
    assert blurred.validation_risk >= sharp.validation_risk


def test_no_loser_is_printed_with_a_lower_risk_than_the_winner():
    report = learn(*blobs(300))
    chosen = report.leaderboard[0]
    others = [
        replace(chosen, name=name, validation_risk=chosen.validation_risk + gap)
        for name, gap in (("lucky", -0.001), ("behind", 0.01))
    ]
    text = str(replace(report, leaderboard=[chosen, *others]))
    lucky, behind = (
        line.split() for line in text.splitlines() if line.startswith(("lucky", "behind"))
    )
    assert (lucky[1], "A tie is within noise" in " ".join(text.split())) == ("tie", True)
    assert float(behind[1]) == pytest.approx(chosen.validation_risk + 0.01, abs=1e-4)


@pytest.mark.parametrize("n_modes", [1, 2])
def test_beyond_many_classes_the_trees_run_only_if_they_win_on_a_few(n_modes, rng, monkeypatch):
    monkeypatch.setattr("fastuml.workflow._search._MAX_CLASSES_WITHOUT_PILOT", 12)
    monkeypatch.setattr("fastuml.workflow._search._PILOT_CLASSES", 8)
    y, centres = rng.integers(16, size=1000), rng.normal(size=(16, 8))
    signs = rng.choice([1, -1][:n_modes], (1000, 1))  # with two, every class has a mean of zero
    X = signs * centres[y] + rng.normal(size=(1000, 8)) / 5
    report = learn(X, y.astype(str), cost=1 - np.eye(16))
    assert any("trees" in entry.name for entry in report.leaderboard) == (n_modes == 2)
    assert report.test_risk < 0.1


def test_a_rare_class_that_is_told_apart_is_no_underfit(rng):
    X = rng.normal(size=(3000, 4))
    diagnosis = learn(X, X[:, 0] + rng.logistic(size=3000) > 3.5).diagnosis
    assert diagnosis.verdict == "good"
    assert "check the costs" in diagnosis.notes[-1]


def test_a_column_that_recodes_the_target_is_named():
    X, y = loans(300)
    assert "'paid' match y" in learn(X.assign(paid=y == "good"), y).notes[0]


def test_the_leaderboard_equals_cross_validation(rng):
    X = rng.normal(size=(300, 4))
    y, weights, cv = X[:, 0] + rng.normal(size=300), rng.uniform(0.5, 2, 300), KFold(3)
    (entry,) = learn(
        X, y, candidates=Ridge(5), cv=cv, sample_weight=weights, test_size=0
    ).leaderboard
    plain = cross_validate(Ridge(5), X, y, cv=cv, sample_weight=weights)
    assert entry.validation_risk == pytest.approx(plain.validation_risk)
    assert entry.standard_error == pytest.approx(plain.standard_error)


def test_a_spent_budget_still_gives_a_certified_model():
    report = learn(*blobs(4000), time_budget=1e-6, candidates=["default", SVC()])
    assert {entry.n_folds for entry in report.leaderboard} == {1}
    assert not any("SVC" in entry.name for entry in report.leaderboard)
    assert report.certificate.upper < 0.2
    assert "time_budget" in str(report)


def test_weights_set_the_population():
    X, y = blobs(3000)
    report = learn(X, y, sample_weight=np.where(y == "c", 10, 1))
    assert report.performance.recall["c"] > learn(X, y).performance.recall["c"] + 0.1
    assert "weight" in str(report.certificate).splitlines()[0]


def drifting(n_rows):
    rng = np.random.default_rng(0)
    day, x = rng.integers(1000, size=n_rows), rng.normal(size=n_rows)
    X = pd.DataFrame({"at": pd.Timestamp("2020") + pd.to_timedelta(day, unit="D"), "x": x})
    return X, (x > 0) ^ (day % 300 > 150)


def test_time_holds_out_the_latest_rows_and_validates_every_fold():
    X, y = drifting(3000)
    report = learn(X, y, time="at")
    assert X["at"][report.test_indices].min() > X["at"].drop(report.test_indices).max()
    assert report.leaderboard[0].n_folds == 5
    assert learn(X, y, cv=TimeSeriesSplit(3)).test_indices.tolist() == list(range(2400, 3000))


def test_drift_is_found_without_time():
    assert "Later rows fare worse" in " ".join(str(learn(*drifting(3000)).certificate).split())


def test_a_repeated_identifier_gets_the_cost_for_new_values(rng):
    customer = rng.integers(200, size=3000)
    X = pd.DataFrame({"customer_id": customer, "x": rng.normal(size=3000)})
    text = " ".join(str(learn(X, rng.random(200)[customer] > 0.5).certificate).split())
    assert "'customer_id' that training never met, the validated error rate is 0." in text


def test_declared_kinds_reach_the_trees_of_a_small_table(rng):
    X = pd.DataFrame(
        {"cylinders": [*rng.choice(["4", "6", "8"], 78), "5+", "5+"], "x": rng.normal(size=80)}
    )
    report = learn(X, X.x**2, preprocess=TableEncoder({"cylinders": "category"}))
    assert "trees" in report.leaderboard[0].name


SELECTOR, OWN_STEPS = ForwardSelector(n_features=2), (TableEncoder(), LogisticRegression())


@pytest.mark.parametrize(
    "options",
    [
        {"preprocess": SELECTOR},
        {"preprocess": make_pipeline(SELECTOR, TableEncoder())},
        {"preprocess": SELECTOR, "candidates": make_pipeline(*OWN_STEPS)},
        {"candidates": make_pipeline(SELECTOR, *OWN_STEPS)},
    ],
)
def test_selection_leaves_a_model_that_asks_for_its_columns_alone(options):
    X, y = loans(1500)
    report, new = learn(X, y, **options), loans(200, seed=1)[0]
    if report.model.reader_.preprocess is None:
        assert [name for name, kind in report.columns.items() if kind != "ignore"] == list(X)[:2]
    assert report.model.predict({"debt": 3, "status": "single"}).tolist() == ["bad"]
    assert_allclose(*map(report.model.predict_proba, (new[["status", "debt"]], new.to_numpy())))
    assert not report.monitor().update(new[["debt", "status"]]).alarms
    with pytest.raises(ValueError, match="'status'"):
        report.model.predict({"debt": 3})
    with pytest.raises(ValueError, match="was fitted on"):
        certify(report.model, X, y)


def test_a_selector_follows_the_task_of_learn():
    X = loans(600)[0]
    y = np.digitize(X.debt, np.linspace(-1.5, 1.5, 8))
    report = learn(X, y, task="classification", preprocess=ForwardSelector(n_features=1))
    assert report.columns["debt"] == "number"


def test_a_candidate_without_scores_gets_probabilities():
    X, y = blobs(600)
    model = learn(
        X / [1, 1000, 0.001],
        y,
        candidates=OutputCodeClassifier(RidgeClassifier(), code_size=4, random_state=0),
    ).model
    assert 0.6 < model.predict_proba([[3, 0, 0]])[0, 0] < 0.97


@pytest.mark.parametrize("n_rows", [20_000, 100_000])
def test_calibration_recovers_known_weights(n_rows, rng):
    log_prior = np.log([0.7, 0.2, 0.1])
    scores = list(rng.normal(size=(3, n_rows, 3)) * np.array([5, 0.01, 1])[:, None, None])
    chances = softmax(0.3 * scores[0] + 100 * scores[1] - 0.1 * scores[2] + 0.8 * log_prior)
    codes = (chances.cumsum(axis=1) < rng.random((n_rows, 1))).sum(axis=1)
    slopes, prior_weight = calibrate(scores, codes, None, log_prior)
    assert_allclose([*slopes, prior_weight], [0.3, 100, 0, 0.8], rtol=0.07)


def test_regressors_are_weighted_by_their_precision(rng):
    y = rng.normal(size=(20_000, 1))
    predictions = [y + scale * rng.normal(size=y.shape) for scale in (1, 2)]
    assert_allclose(weigh_predictions(predictions, y, None), [0.8, 0.2], atol=0.01)


def test_calibrated_fit_calibrates():
    (X, y), (X_test, y_test) = blobs(2000), blobs(5000, seed=1)
    model = Calibrated(GaussianNB(), cost=WITH_ACTION).fit(np.tile(X, 4), y)
    assert model.slope_ == pytest.approx(1 / 4, rel=0.15)
    probabilities = model.predict_proba(np.tile(X_test, 4))
    accuracy = np.mean(model.classes_[probabilities.argmax(axis=1)] == y_test)
    assert probabilities.max(axis=1).mean() == pytest.approx(accuracy, abs=0.02)
    with pytest.raises(ValueError, match="Give both"):
        Calibrated(GaussianNB(), prior_weight=1).fit(X, y)


def test_an_error_before_a_selector_names_the_users_row(rng):
    X = pd.DataFrame(rng.normal(size=(200, 3)), columns=list("abc"))
    y, X.loc[190, "b"] = X.a > 0, np.inf
    with pytest.raises(ValueError, match="'b', at row 190"):
        learn(X, y, preprocess=ForwardSelector(n_features=1))


@pytest.mark.parametrize(
    ("verbose", "seconds", "is_shown"), [(None, 0, True), (None, np.inf, False), (False, 0, False)]
)
def test_a_long_search_shows_its_progress(verbose, seconds, is_shown, rng, monkeypatch, capsys):
    monkeypatch.setattr("fastuml.workflow._search._MAX_SILENT_SECONDS", seconds)
    X = rng.normal(size=(100, 2))
    learn(X, X[:, 0] > 0, verbose=verbose)
    out, err = capsys.readouterr()
    assert (out, "fits up to fold 5" in err) == ("", is_shown)


def test_pure_noise_is_never_called_good(rng):
    reports = (learn(rng.normal(size=(1000, 3)), np.arange(1000) % 2) for _ in range(6))
    assert {report.diagnosis.verdict for report in reports} == {"underfit"}
