import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse, stats
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, TargetEncoder

from benchmarks import datasets
from fastuml.costs import cost_matrix, expected_cost
from fastuml.multiclass import MulticlassSGD
from fastuml.naive_bayes import GaussianNB, MultinomialNB
from fastuml.text import BagOfWords
from fastuml.workflow import certify, learn
from tests.workflow.problems import LOPSIDED, WITH_ACTION, blobs, frame, rows_of, texts

QUICK = [GaussianNB()]


def same_choice(first, second):
    def figures(report):
        return [(entry.name, entry.validation_risk) for entry in report.leaderboard]

    return figures(first) == figures(second) and str(first.diagnosis) == str(second.diagnosis)


@pytest.mark.parametrize("cost", [None, LOPSIDED, WITH_ACTION])
def test_it_comes_close_to_the_bayes_risk(cost):
    X, y = blobs(20_000, seed=1)
    logits = 2 * X / [1, 1000, 0.001] + np.log([0.5, 0.35, 0.15])
    matrix = cost or cost_matrix(y)
    best = matrix.outcomes[(np.exp(logits) @ matrix.values).argmin(axis=1)]
    model = learn(*blobs(3000), cost=cost).model
    assert expected_cost(y, model.predict(X), cost) < 1.04 * expected_cost(y, best, cost)


@pytest.mark.parametrize("cost", [None, WITH_ACTION])
def test_certificates_fail_no_more_often_than_delta(cost):
    population, n_runs, delta = blobs(30_000, seed=999), 80, 0.25
    candidates = [(GaussianNB(), {"var_smoothing": [1e-3, 1, 10]})]
    failures, slacks = 0, []
    for seed in range(n_runs):
        X, y = blobs(200, seed)
        report = learn(X, y, cost=cost, candidates=candidates, cv=2, test_size=0.5, delta=delta)
        true_risk = expected_cost(population[1], report.model.predict(population[0]), cost)
        failures += true_risk > report.certificate.upper
        slacks.append(report.certificate.upper - true_risk)
    assert np.median(slacks) < 0.08
    assert failures <= stats.binom.ppf(0.95, n_runs, delta)


@pytest.mark.parametrize("make", [blobs, texts, frame])
def test_the_holdout_plays_no_part_before_the_certificate(make):
    (X, y), (other_X, other_y) = make(300), make(300, seed=5)
    report = learn(X, y, cost=WITH_ACTION)
    held = report.test_indices
    assert report.certificate == certify(report.model, rows_of(X, held), y[held], cost=WITH_ACTION)
    swapped = np.isin(np.arange(300), held)
    both = (
        pd.concat([X, other_X])
        if make is frame
        else X + other_X
        if make is texts
        else np.r_[X, other_X]
    )
    changed = learn(
        rows_of(both, np.arange(300) + 300 * swapped),
        np.where(swapped, other_y, y),
        cost=WITH_ACTION,
    )
    assert_array_equal(changed.test_indices, held)
    assert same_choice(changed, report)
    assert_array_equal(changed.model.predict(other_X), report.model.predict(other_X))


def test_selection_inside_the_folds_finds_nothing_in_noise():
    rng = np.random.default_rng(0)
    report = learn(
        rng.normal(size=(150, 2000)), rng.integers(2, size=150), preprocess=SelectKBest()
    )
    assert report.certificate.upper > 0.5
    assert report.leaderboard[0].validation_risk > 0.35


@pytest.mark.parametrize(
    ("make", "options"),
    [
        (blobs, {}),
        (texts, {}),
        (frame, {"cost": WITH_ACTION}),
        (frame, {"candidates": [KNeighborsClassifier()], "cost": LOPSIDED}),
        (frame, {"preprocess": make_pipeline(TargetEncoder(), StandardScaler())}),
        (texts, {"preprocess": TfidfVectorizer(), "candidates": [LogisticRegression()]}),
        (texts, {"candidates": [make_pipeline(BagOfWords(), MultinomialNB())], "cost": LOPSIDED}),
        (blobs, {"candidates": {"near": (KNeighborsClassifier(), {"n_neighbors": [1, 9]})}}),
    ],
)
def test_training_rows_are_refused(make, options):
    X, y = make(250)
    report = pickle.loads(pickle.dumps(learn(X, y, **options)))
    assert certify(report.model, *make(100, seed=7)).n == 100
    trained = np.setdiff1d(np.arange(250), report.test_indices)
    for rows in (trained, trained[::-3], np.arange(250)):
        with pytest.raises(ValueError, match="was fitted on"):
            certify(report.model, rows_of(X, rows), y[rows])
    with pytest.raises(ValueError, match="test shares rows with X"):
        learn(X, y, test=(rows_of(X, trained[:80]), y[trained[:80]]), **options)


def test_groups_stay_whole_and_are_the_unit():
    X, y = blobs(60)
    groups = np.arange(300) % 60
    X, y = X[groups], np.random.default_rng(0).permutation(y)[groups]
    report = learn(X, y, groups=groups, candidates=[KNeighborsClassifier(1)])
    assert len(report.test_indices) == 5 * len(set(groups[report.test_indices])) == 60
    assert (report.certificate.n, report.certificate.unit) == (12, "group")
    assert report.leaderboard[0].validation_risk > 0.4
    with pytest.raises(ValueError, match="groups_test"):
        learn(X, y, groups=groups, test=blobs(9, 1))
    with pytest.raises(ValueError, match="group 59 has rows in both"):
        learn(X, y, groups=groups, test=(*blobs(9, 1), np.arange(59, 68)))
    own = learn(X, y, groups=groups, test=(*blobs(9, 1), [70, 71, 72] * 3), candidates=QUICK)
    assert own.certificate.n == 3


@pytest.mark.parametrize("form", ["list", "frame", "groups"])
def test_copies_of_a_text_stay_on_one_side(form):
    documents = np.array(texts(150)[0] * 4, object)
    y = np.tile(np.random.default_rng(1).integers(2, size=150), 4)
    X = pd.DataFrame({"text": documents, "x": np.arange(600) % 7}) if form == "frame" else documents
    report = learn(X, y, groups=np.arange(600) // 2 if form == "groups" else None)
    held = report.test_indices
    assert form == "groups" or not set(documents[held]) & set(np.delete(documents, held))
    assert report.certificate.upper > 0.45  # the truth is 0.5, and only 30 texts are held out
    assert report.leaderboard[0].validation_risk > 0.3


@pytest.mark.parametrize("seed", range(3))
def test_a_frequent_hard_text_counts_on_whichever_side_it_falls(seed):
    X, y = texts(600)
    X, y = X + ["help me"] * 600, np.r_[y, np.resize(["a", "b", "c"], 600)]
    assert learn(X, y, random_state=seed).certificate.upper > 1 / 3
    assert learn(X, y, random_state=seed, group_duplicates=False).certificate.n == 240


@pytest.mark.parametrize("seed", range(3))
def test_groups_joined_by_a_hard_text_all_count(seed):
    X, y = texts(1820)
    X, y = X + ["help me"] * 180, np.r_[y, np.resize(["a", "b", "c"], 180)]
    report = learn(X, y, groups=np.arange(2000), random_state=seed)
    assert report.certificate.upper > 0.09 * 2 / 3


def test_memorised_texts_do_not_lower_the_bound_per_row():
    rng, uppers = np.random.default_rng(0), []
    for seed in range(6):
        X, y = texts(2000, seed)
        X[:800] = [f"hard{i} odd{i} please" for i in rng.integers(100, size=800)]
        uppers.append(learn(X, y, candidates=[MultinomialNB()]).certificate.upper)
    assert np.count_nonzero(np.array(uppers) < 0.4 * 2 / 3) <= 1


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, pd.DataFrame])
def test_copied_rows_of_numbers_stay_on_one_side(form, rng):
    X, y, rows = rng.normal(size=(100, 150)), rng.integers(2, size=100), rng.integers(100, size=400)
    report = learn(form(X[rows]), y[rows])
    assert not set(rows[report.test_indices]) & set(np.delete(rows, report.test_indices))
    assert report.certificate.unit == "distinct row"
    assert report.certificate.upper > 0.5


def test_copied_rows_within_a_given_test_count_once():
    (X, y), options = blobs(40, seed=1), {"candidates": QUICK}
    copied = learn(*blobs(200), test=(np.tile(X, (20, 1)), np.tile(y, 20)), **options)
    assert copied.certificate.upper >= learn(*blobs(200), test=(X, y), **options).certificate.upper


def test_discrete_rows_that_recur_by_chance_stand_alone(rng):
    X = rng.integers(3, size=(1000, 5))
    assert learn(X, X[:, 0], candidates=QUICK).certificate.n == 200


def test_copies_within_a_given_test_do_not_tighten_the_bound():
    X, y = texts(40, seed=1)
    copied = learn(*texts(200), test=(X * 20, np.tile(y, 20)))
    assert copied.certificate.upper >= learn(*texts(200), test=(X, y)).certificate.upper


def test_a_class_seen_only_in_the_holdout_is_charged():
    X, y = blobs(200)
    y[learn(X, y, candidates=QUICK).test_indices[0]] = "d"
    cost = cost_matrix(y, miss={"d": 400}).values
    report = learn(X, y, cost=cost)
    assert "d" not in report.model.classes_
    assert report.certificate.risk >= 10
    assert report.certificate.loss_range == 400


def test_a_row_number_does_not_give_sorted_labels_away():
    table = pd.DataFrame({"id": range(400), "x": np.random.default_rng(0).normal(size=400)})
    report = learn(table, np.arange(400) // 200)
    assert report.columns["id"] == "ignore"
    assert report.certificate.upper > 0.5


def test_regression():
    rng = np.random.default_rng(0)
    table = pl.DataFrame({"x": rng.normal(size=500) * 1e4, "kind": rng.choice(["p", "q"], 500)})
    y = (
        table["x"] / 1e4
        + 3 * (table["kind"] == "p").cast(float)
        + pl.Series(rng.normal(size=500) / 2)
    )
    report = learn(table, y)
    assert "coverage" in str(report).splitlines()[0]
    assert report.performance.rmse == pytest.approx(report.test_risk**0.5)
    assert 0.15 < report.test_risk < 0.35
    capped = learn(table, y, loss_cap=4, candidates=LinearRegression()).certificate
    assert 0.25 < capped.upper < 0.6
    assert "capped squared error" in str(capped)
    model = learn(table, np.c_[y, y]).model
    assert (model.predict(table).shape, model.predict_interval(table).shape) == (
        (500, 2),
        (500, 2, 2),
    )


def test_containers_and_threads_change_nothing():
    X, y = blobs(300)
    report = learn(X, y, cost=LOPSIDED)
    for other in (X.tolist(), np.asfortranarray(X), pd.DataFrame(X), pl.DataFrame(X)):
        assert same_choice(learn(other, pd.Series(y), cost=LOPSIDED), report)
    assert same_choice(learn(X, pd.DataFrame({"k": y}), cost=LOPSIDED), report)
    assert same_choice(learn(X, y, cost=LOPSIDED, n_jobs=3), report)
    assert learn(sparse.coo_array(X), y).certificate.risk < 0.25


@pytest.mark.parametrize("cost", [None, WITH_ACTION])
@pytest.mark.parametrize("labels", ["aaaaaaaaab", "aabb", "aaaabbbbc", "abc"])
def test_few_rows_and_rare_classes(labels, cost):
    X = np.array([[ord(label), row] for row, label in enumerate(labels)])
    report = learn(X, list(labels), cost=cost, test_size=0)
    assert set(report.model.classes_) == set(labels)
    assert "Candidate" in str(report)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"X": [[0], [1]], "y": [0, 1]}, "too few rows"),
        ({"y": ["a"] * 50}, "Only 1 class"),
        ({"y": ["a", "b"] * 20}, "inconsistent numbers"),
        ({"y": ["Yes", "yes "] * 25}, "Spell them alike"),
        ({"y": np.arange(50) * 1000}, "task='regression'"),
        ({"y": ["a", "b"] * 24 + ["a", None]}, "missing label .* row 49"),
        ({"X": "data.csv"}, "Read a file"),
        (
            {"X": pd.DataFrame({"t": [0, 1] * 25, "x": 1}), "y": pd.Series([0, 1] * 25, name="t")},
            "target",
        ),
        ({"cost": cost_matrix(["a", "b"])}, "no row for the label 'c'"),
        ({"test_size": 1.0}, "test_size"),
        ({"test_size": 0.5, "test": blobs(9, 1)}, "not both"),
        ({"groups": [0] * 50}, "leaves none"),
        ({"cv": [([0], [1])]}, "number of folds or a splitter"),
        ({"delta": 0}, "delta"),
        ({"time_budget": 0}, "time_budget"),
        ({"time": "when"}, "time names"),
        ({"require": {"recall": {"z": 0.9}}}, "no such label"),
        ({"require": {"accuracy": 0.9}, "test_size": 0}, "test_size cannot be 0"),
        ({"candidates": ["defaults"]}, "must hold estimators"),
        ({"X": np.zeros((6000, 1)), "y": [f"c{i // 2}" for i in range(6000)]}, "at most 2,000"),
        ({"loss_cap": 1}, "for regression"),
        ({"candidates": [GaussianNB]}, "must hold estimators"),
        ({"candidates": [FrozenEstimator(GaussianNB().fit(*blobs(50)))]}, "frozen"),
        (
            {"preprocess": make_pipeline(FrozenEstimator(SelectKBest(k=1).fit(*blobs(50))))},
            "frozen",
        ),
    ],
)
def test_bad_input_names_its_cause(change, message):
    with pytest.raises(ValueError, match=message):
        learn(**dict(zip("Xy", blobs(50), strict=True)) | change)


def test_users_text_stays_text():
    X, y = frame(80)
    hostile = "<script>\x1b[2J"
    report = learn(X.rename(columns={"sign": hostile}), y, candidates={hostile: MulticlassSGD()})
    page = report._repr_html_()
    assert "<script>" not in page
    assert page.count("&lt;script&gt;") >= 3
    assert "\x1b" not in str(report)


def test_a_person_nearly_halves_the_cost_of_banking77():
    try:
        X, y, *test = datasets.text("banking77")
    except datasets.MissingData as error:
        pytest.skip(str(error))
    miss = dict.fromkeys(np.unique(y)[::10].tolist(), 10)
    alone, helped = (
        learn(X, y, cost=cost_matrix(y, miss=miss, actions=actions), test=test).test_risk
        for actions in (None, {"person": 0.3})
    )
    assert helped < 0.65 * alone


def test_a_small_leak_into_a_given_test_is_refused():
    (X, y), (X_test, y_test) = blobs(20_000), blobs(1000, seed=1)
    X_test[:10], y_test[:10] = X[:10], y[:10]
    with pytest.raises(ValueError, match="10 of its 1,000"):
        learn(X, y, test=(X_test, y_test), candidates=QUICK)


def test_discrete_rows_may_recur_in_a_given_test():
    X, y = blobs(3000)
    X = (X / [1, 1000, 0.001] * 2).round()
    assert learn(X[:2000], y[:2000], test=(X[2000:], y[2000:])).certificate.n == 1000


def test_a_splitter_keeps_copies_together():
    X, y = texts(100)[0] * 3, np.tile(np.random.default_rng(1).integers(2, size=100), 3)
    report = learn(X, y, cv=KFold(3, shuffle=True, random_state=0))
    assert report.leaderboard[0].validation_risk > 0.3
    with pytest.raises(ValueError, match="was fitted on"):
        certify(report.model, X, y)
    assert certify(report.model, texts(100, 1)[0] + X[:20], y[:120]).n == 120
