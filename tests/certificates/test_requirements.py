"""Requirements, payoffs and coverage: rarely false, unlike a naive rule, and not vacuous."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from fastuml import bounds, certify, cost_matrix, learn
from fastuml._data.dataset import check_dataset
from fastuml.certificates import assess_classifier, assess_regressor, check_goal, make_holdout
from fastuml.costs import payoff_matrix
from tests.certificates.simulation import (
    DELTA,
    Threshold,
    assert_guarantee,
    assert_true_and_useful,
    error_rates,
    two_gaussians,
    words,
)

GRID = np.linspace(-7, 7, 4001)
MASS = np.array([0.8 * stats.norm.pdf(GRID + 1), 0.2 * stats.norm.pdf(GRID - 1)]).T
MASS /= MASS.sum()
ASK = cost_matrix([0, 1], actions={"ask": 0.4})


def probabilities(x):
    """The true ones, for `two_gaussians` with a share of 0.2."""
    chance = special.expit(2 * x + np.log(0.25))
    return np.column_stack([1 - chance, chance])


def assess(rng, n_test, **options):
    X, y = two_gaussians(rng, 3 * n_test, share=0.2, width=1)
    data, chances = check_dataset(X, y, "classification"), probabilities(X[:, 0])
    holdout = make_holdout(data, test_size=n_test, group_duplicates=False)
    goal, own = check_goal(data.labels, delta=DELTA, **options), chances[holdout.test]
    validation = holdout.train, chances[holdout.train]
    return assess_classifier(goal, holdout, own.argmax(axis=1), own, validation), X[:, 0], y


def true_confusion(costs):
    """The joint law of the class and the decision."""
    choices = (probabilities(GRID) @ costs).argmin(axis=1)
    return MASS.T @ np.eye(costs.shape[1])[choices]


def test_a_tuned_recall(rng):
    recalls, naive, costs, met = [], [], [], []
    for _ in range(100):
        result, x, y = assess(rng, 1000, require={"recall": {1: 0.9}})
        joint = true_confusion(1 - np.eye(2) + result.penalty)
        recalls.append(joint[1, 1] / 0.2)
        costs.append(result.certificate.upper < 1 - joint.trace())
        met.append(result.certificate.met)
        naive.append(stats.norm.sf(np.quantile(x[y == 1], 0.1) - 1))
    recalls, met = np.array(recalls), np.array(met)
    assert_guarantee((met & (recalls < 0.9)) | costs, np.array(naive) < 0.9)
    assert met.mean() > 0.95
    assert recalls.mean() < 0.95


def test_a_tuned_accuracy_answers_most_of_what_an_oracle_would(rng):
    def outcome(costs):
        joint = true_confusion(costs)[:, :2]
        return joint.trace() / joint.sum(), joint.sum()

    rules = [outcome(ASK.values * [1, 1, scale]) for scale in np.linspace(0.05, 1, 200)]
    oracle = max(answered for accuracy, answered in rules if accuracy >= 0.97)
    results = [assess(rng, 2000, cost=ASK, require={"accuracy": 0.97})[0] for _ in range(40)]
    met = [result for result in results if result.certificate.met]
    accuracies, answered = np.array([outcome(ASK.values + each.penalty) for each in met]).T
    assert len(met) >= 36
    assert np.mean(accuracies < 0.97) <= DELTA
    assert answered.mean() > 0.7 * oracle


def test_several_requirements_hold_together(rng):
    cost = cost_matrix([0, 1], actions={"ask": 0.15})
    require = {"recall": {1: 0.55}, "precision": {1: 0.5}, "share": {"ask": 0.1}}
    plain = true_confusion(cost.values)
    assert plain[1, 1] / 0.2 < 0.55
    assert plain[:, 2].sum() > 0.1
    failures = []
    for _ in range(30):
        result = assess(rng, 2000, cost=cost, require=require)[0]
        joint = true_confusion(cost.values + result.penalty)
        assert result.certificate.met
        holds = joint[1, 1] >= max(0.11, 0.5 * joint[:, 1].sum()) and joint[:, 2].sum() <= 0.1
        failures.append(not holds)
    assert np.mean(failures) <= DELTA


def test_a_requirement_that_is_met_anyway_costs_nothing(rng):
    result = assess(rng, 1000, require={"recall": {0: 0.5}})[0]
    assert result.certificate.met
    assert not result.penalty.any()


def test_certify_only_tests(rng):
    """The true recall is just short of the target."""
    at, failures, naive = stats.norm.ppf(0.101) + 1, [], []
    for _ in range(200):
        X, y = two_gaussians(rng, 400)
        certificate = certify(Threshold(at), X, y, require={"recall": {1: 0.9}}, delta=DELTA)
        failures.append(certificate.met)
        naive.append(certificate.claims[0].measured >= 0.9)
    assert_guarantee(failures, naive)
    assert certify(Threshold(-1), X, y, require={"recall": {1: 0.9}}).met


def test_what_is_not_shown_comes_first_with_the_rows_that_it_needs():
    def certified(n):
        y = np.arange(n + 100) < n
        return certify(Threshold(0.5), y[:, None], y * 1, require={"recall": {1: 0.9}}, delta=0.1)

    short = certified(28)
    assert (short.met, short.claims[0].n_needed, certified(29).met) == (False, 29, True)
    assert words(short).startswith("It could not be shown that the recall of 1 is at least 0.9")
    assert "The recall of 1 is at least" not in words(short)


def test_an_empty_denominator_proves_nothing(rng):
    X, y = two_gaussians(rng, 500)
    certificate = certify(Threshold(99), X, y, require={"precision": {1: 0.1}, "recall": {0: 0.5}})
    assert [claim.met for claim in certificate.claims] == [False, True]
    assert not certificate.met
    assert "only certified together" in words(certificate)
    assert json.loads(json.dumps(certificate.to_dict(), allow_nan=False))["claims"][0]["n"] == 0


@pytest.mark.parametrize(
    ("require", "message"),
    [
        ({"recall": {7: 0.9}}, "recall of 7"),
        ({"share": {"ask": 0.1}}, "share of 'ask'"),
        ({"f1": 0.9}, "'f1'"),
        ({"recall": 0.9}, "must be {label: number}"),
        ({"accuracy": {1: 0.9}}, "must be a number"),
        ({"recall": {1: 90}}, "recall of 1 must be"),
        ([("recall", 0.9)], "must be a dict"),
        ({"share": {0: 0.4, 1: 0.4}}, "contradictory"),
        ({"recall": {1: 0.9}, "share": {1: 0.1}}, "contradictory: the recall of 1"),
        ({"accuracy": 0.9, "share": {1: 0.1}}, "contradictory.*accuracy"),
    ],
)
@pytest.mark.parametrize("tunes", [False, True], ids=["certify", "learn"])
def test_bad_requirements(rng, require, message, tunes):
    X, y = two_gaussians(rng, 200)
    with pytest.raises(ValueError, match=message):
        learn(X, y, require=require) if tunes else certify(Threshold(), X, y, require=require)


class Lender:
    classes_ = np.array([0, 1])

    def predict(self, X):
        return np.where(X["x"] > 0, "decline", "lend")


def test_profit_that_scales_with_a_column(rng):
    rate = payoff_matrix({0: {"lend": 0.2, "decline": 0}, 1: {"lend": -0.6, "decline": 0}})
    payoff, (false_alarm, miss) = rate.per("amount", up_to=1000), error_rates(0)
    truth, trials = -500 * (0.8 * (1 - false_alarm) * 0.2 - 0.2 * miss * 0.6), []
    for _ in range(60):
        X, y = two_gaussians(rng, 600, share=0.2)
        X = pd.DataFrame({"x": X[:, 0], "amount": rng.uniform(0, 1000, 600)})
        certificate = certify(Lender(), X, y, cost=payoff, delta=DELTA)
        trials.append((certificate.upper, certificate.risk, truth))
    assert_true_and_useful(trials, slack=12)
    claim = words(certificate).split(" a case.")[0]
    assert "the expected profit on new rows is at least" in claim
    assert certificate.profit - 0.01 < float(claim.split()[-1]) <= certificate.profit
    recall = certify(Lender(), X, y, cost=payoff, require={"recall": {1: 0.5}}).claims[0]
    assert recall.measured == pytest.approx(np.mean(X.x[y == 1] > 0))
    with pytest.raises(ValueError, match="'amount'"):
        certify(Lender(), X.assign(amount=2 * X.amount), y, cost=payoff)


def test_lower_bounds(rng):
    cost, trials = [[0, 1], [5, 0]], []
    for _ in range(150):
        certificate = certify(Threshold(), *two_gaussians(rng, 300), cost=cost, delta=DELTA)
        trials.append((-certificate.lower, -certificate.risk, -3 * error_rates(0)[0]))
    assert_true_and_useful(trials, slack=0.13)


@pytest.mark.parametrize("group_size", [1, 10])
def test_intervals(rng, group_size):
    """Rows of one group share their noise."""
    failures, naive, widths = [], [], []
    for _ in range(150 // group_size + 45):
        y = rng.normal(size=600).repeat(group_size)
        groups = np.arange(len(y)) // group_size if group_size > 1 else None
        data = check_dataset(np.zeros((len(y), 1)), y, "regression", groups=groups)
        holdout, goal = (
            make_holdout(data, test_size=500),
            check_goal(None, coverage=0.9, delta=DELTA),
        )
        result = assess_regressor(goal, holdout, np.zeros(len(holdout.test)))
        scores = np.sort(abs(y[holdout.test]))
        failures.append(result.threshold < stats.norm.ppf(0.95))
        naive.append(scores[int(0.9 * (len(scores) + 1))] < stats.norm.ppf(0.95))
        widths.append(result.threshold)
    assert_guarantee(failures, naive)
    assert np.mean(widths) < 1.08 * stats.norm.ppf(0.95)
    k = np.flatnonzero(bounds.binomial_upper(np.arange(500), 500, DELTA) <= 0.1)[-1]
    assert result.threshold == scores[::group_size][500 - k - 1]
    assert result.certificate.upper == pytest.approx(0.1)


def test_sets(rng):
    coverages = []
    for _ in range(100):
        result = assess(rng, 500, coverage=0.95)[0]
        coverages.append(MASS[1 - probabilities(GRID) <= result.threshold].sum())
    assert np.mean(np.array(coverages) < 0.95) <= DELTA
    assert np.mean(coverages) < 0.975


def test_intervals_and_requirements_from_learn(rng):
    X = rng.uniform(0, 2, size=(8000, 1))
    y = X[:, 0] + X[:, 0] * rng.normal(size=8000)
    report = learn(X[:3000], y[:3000])
    low, high = report.model.predict_interval(X[3000:]).T
    assert 0.89 < np.mean((low <= y[3000:]) & (y[3000:] <= high)) < 0.95
    assert "intervals' coverage on new rows is at least 0.9." in words(report.certificate)

    X, y = two_gaussians(rng, 24_000, share=0.2)
    report = learn(X[:4000], y[:4000], require={"recall": {1: 0.85}})
    assert report.certificate.met
    assert 0.85 < report.model.predict(X[4000:])[y[4000:] == 1].mean() < 0.95


def test_too_few_rows_for_an_interval(rng):
    certificate = learn(rng.normal(size=(60, 2)), rng.normal(size=60)).certificate
    assert not certificate.met
    assert "takes 29 such held-out rows" in words(certificate)
    assert "With 95% confidence" not in words(certificate)


def test_only_constants_that_meet_the_requirements_are_rivals(rng):
    X, y = two_gaussians(rng, 500)
    cost = cost_matrix([0, 1], actions={"ask": 0.01})

    def rival(require):
        return certify(Threshold(), X, y, cost=cost, require=require).constant_decision

    assert rival(None) == "ask"
    assert rival({"share": {"ask": 0.1}, "recall": {1: 0.5}}) == 1
    assert rival({"recall": {0: 0.5, 1: 0.5}}) is None
