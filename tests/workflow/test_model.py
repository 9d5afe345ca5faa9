"""`report.model` in service: records, reasons, intervals, requirements, files and monitors."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from fastuml import MultinomialNB, certify, learn, payoff_matrix, top_features
from fastuml._core.decisions import softmax
from fastuml.workflow import LearnedModel, LinearPart
from tests.workflow.problems import WITH_ACTION, blobs, checkerboard, frame, loans, texts

PAYOFF = payoff_matrix({"good": {"lend": 1, "decline": 0}, "bad": {"lend": -3, "decline": 0}})
OWN_STEPS = make_pipeline(
    make_column_transformer((OneHotEncoder(), ["status", "home"]), ("passthrough", ["debt"])),
    LogisticRegression(),
)


def curved(n_rows, seed=0):
    """The noise is five times larger where `u` is positive."""
    X = checkerboard(n_rows, seed)[0]
    noise = np.random.default_rng(seed + 99).normal(size=n_rows) * np.where(X.u > 0, 0.5, 0.1)
    return X, np.sin(3 * X.v.to_numpy()) + noise


def unequal_spreads(n_rows):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=n_rows)
    return rng.normal(size=(n_rows, 12)) * (1 + y[:, None]), y


def sparse_counts(n_rows):
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=n_rows)
    return sparse.csr_array(rng.poisson(rng.gamma(0.2, 0.1, (3, 1200))[y]).astype(float)), y


@pytest.mark.parametrize("candidates", [None, LogisticRegression(), OWN_STEPS])
def test_records_are_matched_by_name(candidates):
    X, y = loans(600)
    model, rows = learn(X, y, candidates=candidates).model, X[5:9]
    wanted, records = model.predict_proba(rows), rows.assign(extra=1).to_dict("records")
    for other in (records, rows.iloc[:, ::-1].assign(extra=1)):
        assert_allclose(model.predict_proba(other), wanted)
    assert_allclose(model.predict_proba(records[0]), wanted[:1])
    if candidates is not OWN_STEPS:
        assert_allclose(model.predict_proba(pl.from_dicts(records)), wanted)
        assert model.predict(records[0] | {"debt": 5, "home": "boat", "amount": None}) == ["bad"]
    for lacking in (rows.drop(columns="home"), {"debt": 1, "status": "x", "shoe": 1, "amount": 1}):
        with pytest.raises(ValueError, match="'home'"):
            model.predict(lacking)


@pytest.mark.parametrize(
    "make", [blobs, checkerboard, texts, frame, unequal_spreads, sparse_counts]
)
def test_every_winner_has_the_same_methods_and_reasons_that_add_up(make):
    X, y = make(500)
    report = learn(X, y, coverage=0.9)
    model = report.model
    assert type(model) is LearnedModel
    assert is_classifier(model)
    assert model.predict_set(X[:40]).shape == model.predict_proba(X[:40]).shape
    logs, found = model.predict_log_proba(X[:40]), model.explain(X[:40])
    counts = np.unique(np.delete(y, report.test_indices), return_counts=True)[1]
    weights = counts * (logs < logs.max(axis=1, keepdims=True))
    others = np.average(logs, axis=1, weights=weights)
    assert_allclose(
        found.base + found.contributions.sum(axis=1), logs.max(axis=1) - others, atol=1e-4
    )
    assert found.contributions.shape == (40, len(found.columns))
    assert_array_equal(found.decisions, model.predict(X[:40]))
    assert len(str(found).splitlines()) == 11
    assert top_features(model, n=1).keys() == set(model.classes_.tolist())


def test_naive_bayes_keeps_its_curved_boundary():
    X, y = unequal_spreads(3000)
    report = learn(X[:500], y[:500])
    assert "GaussianNB" in report.leaderboard[0].name
    assert report.model.score(X[500:], y[500:]) > 0.93


def test_reasons_are_the_known_causes():
    X, y = loans(4000)
    model = learn(X, y, cost=PAYOFF).model
    refused = X[model.predict(X) == "decline"]
    for row, reasons in zip(refused.itertuples(), model.explain(refused).reasons(), strict=True):
        assert "status" not in reasons or row.status == "single"
        assert "home" not in reasons or row.home == "rents"
        assert "debt" not in reasons or row.debt > -0.1
    firsts = pd.Series([each[0] for each in model.explain(refused).reasons() if each])
    assert firsts.isin(["debt", "status", "home"]).mean() > 0.98
    assert abs(model.explain(X).contributions.mean(axis=0)[3:]).max() < 0.02
    assert top_features(model, n=1)["bad"] == ["debt"]
    assert "debt is 3 (+" in str(model.explain(X.iloc[7].to_dict() | {"debt": 3}))


def test_reasons_keep_their_names_after_a_step_that_gives_an_array():
    X, y = loans(600)
    model = learn(X[["amount", "debt"]], y, preprocess=StandardScaler()).model
    assert str(model.explain({"debt": 3, "amount": 500})).startswith("bad: debt (+")


def test_a_class_of_two_rows_does_not_make_noise_a_reason_for_the_others():
    X, y = loans(1500)
    model = learn(X, np.where(np.arange(1500) < 2, "odd", y)).model
    named = model.explain(X[model.predict(X) == "bad"]).reasons()
    assert np.mean(["amount" in each for each in named]) < 0.02
    assert model.feature_importances_[4] < 0.07


def test_trees_give_no_credit_to_noise():
    X, y = checkerboard(2000)
    assert learn(X, y).model.feature_importances_[2] < 0.1


def test_the_reason_for_a_text_is_its_word():
    model = learn(*texts(600)).model
    assert model.explain(["w1 b2 w7", "c0 w9"]).reasons(1) == [["b2"], ["c0"]]


def test_intervals_cover_and_follow_the_noise():
    report, (X, y) = learn(*curved(3000)), curved(10_000, seed=1)
    low, high = report.model.predict_interval(X).T
    assert is_regressor(report.model)
    assert 0.9 < np.mean((low <= y) & (y <= high)) < 0.95
    assert np.median((high - low)[X.u > 0]) > 3 * np.median((high - low)[X.u < 0])
    found = report.model.explain(X[:9])
    assert_allclose(found.base + found.contributions.sum(axis=1), (low + high)[:9] / 2, atol=1e-5)


def test_sets_cover():
    model, (X, y) = learn(*blobs(3000), coverage=0.95).model, blobs(10_000, seed=1)
    sets = model.predict_set(X)
    assert 0.95 < sets[np.arange(10_000), model.classes_.searchsorted(y)].mean() < 0.985
    with pytest.raises(ValueError, match="coverage"):
        learn(*blobs(100)).model.predict_set(X)


def test_the_model_meets_what_was_required():
    report, (X, y) = learn(*loans(4000), require={"recall": {"bad": 0.9}}), loans(20_000, seed=1)
    assert report.certificate.met
    assert 0.9 < np.mean(report.model.predict(X)[y == "bad"] == "bad") < 0.97
    X, y = (part[report.test_indices] for part in (loans(4000)[0].iloc, loans(4000)[1]))
    assert np.mean(report.model.predict(X) != y) == pytest.approx(report.test_risk)
    unmet = learn(*loans(100), require={"recall": {"bad": 0.99}})
    assert not unmet.certificate.met
    assert "recall" in str(unmet).splitlines()[0]


def test_amounts_reach_the_decision_and_the_report():
    fee = payoff_matrix({"good": {"lend": -20, "decline": 0}, "bad": {"lend": -20, "decline": 0}})
    rate = payoff_matrix({"good": {"lend": 0.1, "decline": 0}, "bad": {"lend": -0.3, "decline": 0}})
    report = learn(*loans(3000), cost=fee + rate.per("amount", up_to=1000))
    record = {"debt": -2, "status": "married", "home": "owns", "shoe": 0}
    records = [record | {"amount": amount} for amount in (150, 900)]
    assert report.model.predict(records).tolist() == ["decline", "lend"]
    assert "profit" in str(report).splitlines()[0]
    assert "negated" not in str(report)
    assert 0 < report.certificate.profit < -report.test_risk
    with pytest.raises(ValueError, match="'amount'"):
        report.model.predict(record | {"amount": 5000})


def test_the_monitor_hears_a_change_and_only_a_change():
    report, (X, y) = learn(*loans(3000)), loans(2000, seed=1)
    assert not report.monitor().update(X, y).alarms
    assert "debt" in str(report.monitor().update(X.assign(debt=1000 * X.debt)).alarms)
    with pytest.raises(ValueError, match="holdout"):
        learn(X, y, test_size=0).monitor()


def test_a_clone_runs_the_same_search_and_knows_its_rows():
    X, y = frame(300)
    model = learn(X, y, cost=WITH_ACTION, test_size=0).model
    refitted = clone(model).fit(X, y)
    assert_allclose(refitted.predict_proba(X), model.predict_proba(X))
    with pytest.raises(ValueError, match="was fitted on"):
        certify(refitted, X, y, cost=WITH_ACTION)


@pytest.mark.parametrize(("make", "cost"), [(frame, WITH_ACTION), (curved, None), (loans, PAYOFF)])
def test_a_report_survives_skops(make, cost):
    import skops.io

    X, y = make(400)
    report = learn(X, y, cost=cost)
    trusted = skops.io.get_untrusted_types(data=(stored := skops.io.dumps(report)))
    assert not any("._" in name for name in trusted)
    loaded = skops.io.loads(stored, trusted=trusted)
    assert loaded._repr_html_() == report._repr_html_()
    assert_array_equal(loaded.model.predict(X), report.model.predict(X))
    assert not loaded.monitor().update(make(50, 1)[0]).alarms


def test_a_service_does_not_import_the_search(tmp_path):
    X, y = checkerboard(500)
    (path := tmp_path / "model").write_bytes(pickle.dumps(learn(X, y).model))
    program = f"""if True:
        import pickle, sys
        pickle.load(open({str(path)!r}, "rb")).predict(dict(u=0, v=0, noise=0))
        unwanted = {{"fastuml.validation", "fastuml.certificates", "fastuml.ridge", "numba"}}
        assert not unwanted & set(sys.modules), unwanted & set(sys.modules)
    """
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


@pytest.mark.parametrize(
    "options", [{"candidates": LogisticRegression()}, {"preprocess": TfidfVectorizer()}]
)
def test_top_features_reach_through_the_users_own_steps(options):
    assert top_features(learn(*texts(400), **options).model, n=1)["b"][0].strip("[ ]")[0] == "b"


def test_a_blend_with_naive_bayes_is_stored_small_and_exactly():
    X, y = sparse_counts(300)
    part = LinearPart.of(bayes := MultinomialNB(alpha=0.1).fit(X, y))
    assert_allclose(softmax(part.scores(X)), bayes.predict_proba(X), atol=1e-4)
    wide = LinearPart(np.asfortranarray(np.tile(part.coef, 10)), part.intercept, fill=part.fill)
    stored = pickle.dumps(wide)
    assert len(stored) < wide.coef.nbytes / 2
    assert_array_equal(pickle.loads(stored).coef, wide.coef)


def test_columns_of_noise_are_hardly_ever_a_reason(rng):
    X, y = loans(4000)
    day = pd.Timestamp("2020") + pd.to_timedelta(rng.integers(700, size=4000), unit="D")
    X = X.assign(job=np.random.default_rng(7).choice(list("abcdefgh"), 4000), day=day)
    model = learn(X, y).model
    named = model.explain(X[model.predict(X) == "bad"]).reasons()
    assert np.mean([bool({"job", "day", "shoe", "amount"} & set(each)) for each in named]) < 0.05
    assert np.mean([bool(each) for each in named]) > 0.95


@pytest.mark.parametrize("n_zips", [3, 150])  # dense features, and sparse ones
@pytest.mark.parametrize("power", [1, 2])
def test_a_gap_or_category_of_two_rows_is_no_reason(power, n_zips, rng):
    X = pd.DataFrame(rng.normal(size=(1500, 3)), columns=["income", "debt", "age"])
    X["job"], X["zip"] = rng.choice(["a", "b"], 1500), [f"z{i % n_zips}" for i in range(1500)]
    y = np.where(1.5 * (X.debt**power - X.income) + rng.logistic(size=1500) > 1.5, "bad", "good")
    unlucky = np.flatnonzero((y == "bad") & (X.debt.abs() < 0.7) & (X.income > 0))[:4]
    X.loc[unlucky[:2], "age"], X.loc[unlucky[2:], "job"] = np.nan, "rare"
    model = learn(X, y, test_size=0).model
    found = model.explain(X.assign(age=np.nan, job="rare"))
    # Trees send a gap to one end of its column, so it counts as much as the most extreme age.
    assert abs(found.contributions[:, 2:4]).max() < (0.5 if power == 1 else 1.5)
    assert {name for row in found.reasons() for name in row} == {"income", "debt"}


def test_a_small_category_with_a_real_effect_is_a_reason(rng):
    X = pd.DataFrame({"debt": rng.normal(size=2000), "job": rng.choice(["a", "b"], 2000)})
    X.loc[:29, "job"] = "gambler"
    y = X.debt + 6 * (X.job == "gambler") + rng.logistic(size=2000) > 2
    assert learn(X, y).model.explain({"debt": 0, "job": "gambler"}).reasons() == [["job"]]


def test_decisions_that_are_no_classes_have_no_accuracy():
    X, y = loans(300)
    payoff = payoff_matrix({"good": {"lend": 1, "decline": 0}, "bad": {"lend": -5, "decline": 0}})
    with pytest.raises(ValueError, match="no accuracy"):
        learn(X, y, cost=payoff).model.score(X, y)


def test_every_kind_of_useless_column_is_hardly_ever_a_reason_on_few_rows(rng):
    X = pd.DataFrame({"debt": rng.normal(size=500), "vector": list(rng.normal(size=(500, 3)))})
    X["day"] = pd.Timestamp("2020") + pd.to_timedelta(rng.integers(700, size=500), unit="D")
    X["flag"], X["zip"] = np.arange(500) < 2, rng.choice([f"z{i}" for i in range(30)], 500)
    model = learn(X, 2 * X.debt + rng.logistic(size=500) > 1).model
    named = model.explain(X[model.predict(X)]).reasons()
    assert np.mean([each == ["debt"] for each in named]) > 0.95
    assert not any("flag" in each for each in model.explain(X.assign(flag=True)).reasons())
