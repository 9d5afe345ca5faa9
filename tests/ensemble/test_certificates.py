"""On finite distributions, where the true risk of any predictor is a sum."""

import os
import pickle

import numpy as np
import pytest
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline

from fastuml import BagOfWords, GaussianNB, MulticlassSGD, MultinomialNB, bounds, certify
from fastuml.costs import payoff_matrix
from fastuml.ensemble import GibbsEnsemble
from tests.ensemble.rules import Forecast, Guess, Memoriser, Rule
from tests.reference import ensemble as reference

N_STATES, DELTA, TRIALS = 400, 0.3, 80
STATES = np.arange(N_STATES)[:, None]
LOPSIDED = np.array([[0, 3.5, 4], [4, 0, 4], [3, 4, 0]])


def true_risk(ensemble, risk_of):
    if ensemble.combine_ == "draw":
        return ensemble.weights_ @ [risk_of(m.predict(STATES)) for m in ensemble.estimators_]
    return risk_of(ensemble.predict(STATES))


def check_coverage(rng, ensemble, truth, risk_of):
    """The members are many and equally poor, so whichever look best were lucky."""
    failures = naive_failures = 0
    for _ in range(TRIALS):
        rows = rng.integers(N_STATES, size=60)
        certificate = ensemble.fit(STATES[rows], truth[rows]).certificate_
        risk, worst = true_risk(ensemble, risk_of), certificate.loss_range
        assert certificate.upper < min(worst, risk + 0.3 * worst)
        failures += risk > certificate.upper
        naive_failures += risk > worst * bounds.kl_upper(certificate.risk / worst, 60, DELTA)
    assert failures <= DELTA * TRIALS < naive_failures  # ignoring the choice of weights does fail


@pytest.mark.parametrize("cost", [None, LOPSIDED], ids=["0-1", "lopsided"])
@pytest.mark.parametrize("combine", ["draw", "vote", "average"])
def test_classifiers_fail_no_more_often_than_delta(rng, combine, cost):
    truth, costs = rng.integers(3, size=N_STATES), 1 - np.eye(3) if cost is None else cost
    members = [Forecast(rng.dirichlet(np.ones(3), N_STATES)) for _ in range(60)]
    ensemble = GibbsEnsemble(members, combine=combine, cost=cost, prefit=True, delta=DELTA)
    ensemble.set_params(beta=100.0 if combine == "draw" else "auto")
    check_coverage(rng, ensemble, truth, lambda predicted: costs[truth, predicted].mean())


def test_regressors_fail_no_more_often_than_delta(rng):
    truth = rng.normal(size=N_STATES)
    members = [
        Guess(10 * rng.normal(size=N_STATES) * (rng.random(N_STATES) < 0.5) + truth)
        for _ in range(40)
    ]
    ensemble = GibbsEnsemble(members, loss_range=0.1, prefit=True, delta=DELTA)
    check_coverage(
        rng, ensemble, truth, lambda values: np.minimum((values - truth) ** 2, 0.1).mean()
    )


@pytest.mark.parametrize("combine", ["draw", "vote", "average"])
def test_rankers_fail_no_more_often_than_delta(rng, combine):
    relevance = rng.integers(3, size=N_STATES).astype(float)
    members = [Rule(relevance + 4 * rng.normal(size=N_STATES)) for _ in range(8)]
    ensemble = GibbsEnsemble(members, combine=combine, loss="pairwise", prefit=True, delta=DELTA)

    def risk_of(scores):
        queries = zip(scores.reshape(-1, 4), relevance.reshape(-1, 4), strict=True)
        return np.mean([reference.pairwise_loss(*query) for query in queries])

    own_risks, failures = [risk_of(member.answers) for member in members], 0
    for _ in range(30):
        rows = (4 * rng.integers(N_STATES // 4, size=(200, 1)) + np.arange(4)).ravel()
        ensemble.fit(STATES[rows], relevance[rows], groups=np.arange(800) // 4)
        scores = ensemble.predict(STATES, groups=np.arange(N_STATES) // 4)
        risk = ensemble.weights_ @ own_risks if combine == "draw" else risk_of(scores)
        failures += risk > ensemble.certificate_.upper
        assert ensemble.certificate_.upper < risk + 0.25
        assert (ensemble.certificate_.n, ensemble.certificate_.unit) == (200, "group")
    assert failures <= DELTA * 30


def test_a_vote_that_is_worse_than_every_member_gets_its_own_bound(rng):
    """Each member errs on a third of the states, and any two of them together on a sixth."""
    members = [Rule((np.arange(6) < 3) & (np.arange(6) != j)) for j in range(3)]
    X, y = rng.integers(6, size=(5000, 1)), np.zeros(5000, bool)
    y[0] = True
    draw, vote = (
        GibbsEnsemble(members, combine=combine, beta=0, prefit=True).fit(X, y).certificate_
        for combine in ("draw", "vote")
    )
    assert 1 / 3 < draw.upper < 0.4 < 1 / 2 < vote.upper < 0.54
    assert "not for their vote" in " ".join(str(draw).split())


@pytest.mark.parametrize("cost", [None, LOPSIDED], ids=["0-1", "lopsided"])
@pytest.mark.parametrize("combine", ["vote", "average"])
@pytest.mark.parametrize("beta", ["auto", 0, 5.0])
def test_the_measured_risk_is_that_of_predict(rng, combine, cost, beta):
    y = rng.integers(3, size=N_STATES)
    guesses = np.where(rng.random((10, N_STATES)) < 0.3, y, rng.integers(3, size=(10, N_STATES)))
    members = [Forecast(np.eye(3)[guess]) for guess in guesses]  # with many exact ties
    ensemble = GibbsEnsemble(members, combine=combine, cost=cost, beta=beta, prefit=True)
    risk = ensemble.fit(STATES, y).certificate_.risk
    one_by_one = np.concatenate([ensemble.predict(row[None]) for row in STATES])
    np.testing.assert_array_equal(one_by_one, ensemble.predict(STATES))
    assert risk == pytest.approx((1 - np.eye(3) if cost is None else cost)[y, one_by_one].mean())


def test_a_draw_has_the_textbook_posterior_and_bound(rng):
    y, prior = rng.integers(3, size=N_STATES), [3, 1, 1, 0]
    members = [Rule(np.where(rng.random(N_STATES) < p, y, 0)) for p in (0.7, 0.75, 0.5, 1)]
    ensemble = GibbsEnsemble(
        members, combine="draw", cost=LOPSIDED, prior=prior, beta=9, prefit=True
    )
    ensemble.fit(STATES, y)
    risks = np.array([LOPSIDED[y, member.answers].mean() for member in members])
    weights, kl = bounds.gibbs_posterior(risks, 9, prior=prior)
    np.testing.assert_allclose(ensemble.weights_, weights)
    upper = 4 * bounds.pac_bayes_kl(weights @ risks / 4, N_STATES, kl)
    assert ensemble.certificate_.upper == pytest.approx(upper)
    assert ensemble.set_params(beta="auto").fit(STATES, y).certificate_.upper <= upper


@pytest.fixture
def coin():
    members = [Rule([0]), Rule([1])]
    ensemble = GibbsEnsemble(members, combine="draw", prior=[3, 1], beta=0, prefit=True)
    return ensemble.fit([[0], [0]], [0, 1])


def test_draws_follow_the_weights_however_rows_arrive(coin):
    stored = pickle.dumps(coin)
    assert coin.predict(np.zeros((20_000, 1))).mean() == pytest.approx(0.25, abs=0.02)
    assert np.mean([coin.predict([[0]]) for _ in range(1000)]) == pytest.approx(0.25, abs=0.08)
    reloaded = [pickle.loads(stored).predict([[0]]) for _ in range(1000)]
    assert np.mean(reloaded) == pytest.approx(0.25, abs=0.08)


def test_a_seed_repeats_the_draws_only_in_the_fitting_process(coin, monkeypatch):
    def refit_and_draw():
        return coin.fit([[0], [0]], [0, 1]).predict(np.zeros((200, 1))).tolist()

    seeded = refit_and_draw()
    assert refit_and_draw() == seeded
    coin.fit([[0], [0]], [0, 1])
    monkeypatch.setattr(os, "getpid", lambda: -1)
    assert coin.predict(np.zeros((200, 1))).tolist() != seeded


@pytest.mark.parametrize("grouped", [False, True])
def test_members_never_meet_the_certifying_rows(rng, grouped):
    """Labels are coin flips, so only a leak can make a memoriser look good."""
    copies = 5 if grouped else 1
    X, y = STATES.repeat(copies, axis=0), rng.integers(2, size=N_STATES).repeat(copies)
    cheat = Memoriser().fit(X, y)
    ensemble = GibbsEnsemble([cheat, Memoriser()]).fit(X, y, groups=X[:, 0] if grouped else None)
    assert not set(X[ensemble.test_indices_, 0]) & ensemble.estimators_[0].met_.keys()
    assert ensemble.certificate_.n == 120
    assert ensemble.certificate_.upper > 0.5


def test_the_split_and_the_members_ignore_the_certifying_rows(rng):
    X, y = rng.normal(size=(300, 4)), rng.integers(3, size=300)
    first = GibbsEnsemble([MulticlassSGD(), GaussianNB()]).fit(X, y)
    X[first.test_indices_], y[first.test_indices_] = 100 * rng.normal(size=(90, 4)), 7
    second = GibbsEnsemble([MulticlassSGD(), GaussianNB()]).fit(X, y)
    np.testing.assert_array_equal(first.test_indices_, second.test_indices_)
    np.testing.assert_array_equal(first.estimators_[0].coef_, second.estimators_[0].coef_)
    np.testing.assert_array_equal(first.classes_, second.classes_)
    assert second.certificate_.risk == 1


def test_training_rows_are_refused(rng):
    X, y = rng.normal(size=(600, 4)), rng.integers(2, size=600)
    fitted = GaussianNB().fit(X[:300], y[:300])
    with pytest.raises(ValueError, match="was fitted on"):
        GibbsEnsemble([fitted], prefit=True).fit(X, y)
    with pytest.raises(ValueError, match="was fitted on"):
        GibbsEnsemble([FrozenEstimator(fitted), GaussianNB()]).fit(X, y)
    ensemble = GibbsEnsemble([fitted], prefit=True).fit(X[300:], y[300:])
    with pytest.raises(ValueError, match="GibbsEnsemble was fitted on"):
        certify(ensemble, X[300:], y[300:])


def test_copies_of_a_text_stay_together_and_count_once(rng):
    texts = [f"ticket {i} about word{i} today" for i in range(300)] * 4
    y = np.tile(rng.integers(2, size=300), 4)
    ensemble = GibbsEnsemble([make_pipeline(BagOfWords(), MultinomialNB())]).fit(texts, y)
    assert (ensemble.certificate_.n, ensemble.certificate_.unit) == (90, "distinct text")
    assert ensemble.certificate_.upper > 0.5


def test_refitting_an_original_member_changes_nothing(rng):
    X, y = rng.normal(size=(200, 2)), np.arange(200) % 2
    member = GaussianNB().fit(X[:100] + y[:100, None], y[:100])
    ensemble = GibbsEnsemble([member], prefit=True).fit(X[100:], y[100:])
    before = ensemble.predict_proba(X)
    member.fit(X, 1 - y)
    np.testing.assert_array_equal(ensemble.predict_proba(X), before)


def test_the_range_is_the_whole_declared_cost():
    cost = {"a": {"b": 1, "c": 1}, "b": {"a": 1, "c": 1}, "c": {"a": 50, "b": 50}}
    ensemble = GibbsEnsemble([Rule(["a", "b"])], cost=cost, prefit=True)
    certificate = ensemble.fit([[0], [1]] * 50, ["a", "b"] * 50).certificate_
    assert (certificate.risk, certificate.loss_range, certificate.method) == (
        0,
        50,
        "PAC-Bayes gaffke",
    )
    assert certificate.upper > 1


@pytest.mark.parametrize("combine", ["draw", "vote"])
def test_weights_choose_the_member_and_reach_the_certificate(rng, combine):
    """One member errs on the few heavy rows, and the other on more of the light ones."""
    weight, truth = np.where(np.arange(N_STATES) < 40, 9.0, 1.0), np.zeros(N_STATES, int)
    truth[-1] = 1
    members = [Rule(truth ^ (STATES[:, 0] < 40)), Rule(truth ^ (STATES[:, 0] >= 320))]
    ensemble = GibbsEnsemble(members, combine=combine, prefit=True, delta=0.1)
    slacks = []
    for _ in range(30):
        rows = rng.integers(N_STATES, size=3000)
        ensemble.fit(STATES[rows], truth[rows], sample_weight=weight[rows])
        risk = true_risk(ensemble, lambda said: np.average(said != truth, weights=weight))
        slacks.append(ensemble.certificate_.upper - risk)
    assert risk < 0.13  # the first member's is 0.5
    assert 0 < np.quantile(slacks, 0.1) < max(slacks) < 0.1
    assert ensemble.fit(STATES[rows], truth[rows]).risks_.argmin() == 0


def test_weights_reach_the_members(rng):
    X, y = rng.normal(size=(400, 2)), np.arange(400) % 2
    weighted = GibbsEnsemble([GaussianNB()]).fit(X, y, sample_weight=np.where(y, 9, 1))
    assert weighted.predict_proba(X)[:, 1].mean() == pytest.approx(0.9, abs=0.04)


def test_a_payoff_is_certified_as_profit(rng):
    payoff = payoff_matrix({0: {"lend": 10, "decline": 0}, 1: {"lend": -50, "decline": 0}})
    y = rng.integers(2, size=2000)
    X = rng.normal(size=(2000, 2)) + 3 * y[:, None]
    ensemble = GibbsEnsemble([GaussianNB(), MulticlassSGD("logistic")], cost=payoff).fit(X, y)
    held, certificate = ensemble.test_indices_, ensemble.certificate_
    profits = np.where(ensemble.predict(X[held]) == "lend", 10 - 60 * y[held], 0)
    assert certificate.risk == pytest.approx(-profits.mean())
    assert 1.5 < certificate.profit < profits.mean() < -certificate.lower


def test_members_that_cannot_be_checked_are_said_to_be_so():
    ensemble = GibbsEnsemble([Rule([0, 1])], prefit=True).fit([[0], [1]] * 9, [0, 1] * 9)
    assert "could not check" in " ".join(str(ensemble.certificate_).split())
