"""The first sentence names the times and the individuals that the bound is true for."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.tree import DecisionTreeClassifier

import fastuml as fu
from fastuml import certify, learn
from tests.certificates.simulation import (
    DELTA,
    Threshold,
    assert_guarantee,
    assert_true_and_useful,
    words,
)

TREE = {"candidates": [DecisionTreeClassifier(random_state=0)], "cv": 2, "delta": DELTA}


def headline(certificate):
    return str(certificate).splitlines()[0]


@pytest.mark.parametrize("name", ["k", "score", "account_no"])
def test_whole_numbers_that_stand_for_individuals(rng, name):
    """The bound holds for the customers that it names. It would be false for new ones."""
    trials = []
    for seed in range(6):
        habit = rng.integers(2, size=100)
        customer, known = rng.integers(100, size=(2, 1500))
        y = habit[customer] ^ (rng.random(1500) < 0.1)
        report = learn(pd.DataFrame({name: 7 * customer}), y, random_state=seed, **TREE)
        assert f"whose {name!r} occurred in training" in headline(report.certificate)
        errs = report.model.predict(pd.DataFrame({name: 7 * known})) != habit[known]
        trials.append((report.certificate.upper, 0.1 + 0.8 * errs.mean()))
    uppers, truths = np.array(trials).T
    assert_guarantee(uppers < truths, uppers < 0.5)
    assert "that training never met" in words(report.certificate)


def test_an_identifier_in_an_array_is_named_by_its_position(rng):
    customer = rng.integers(100, size=1000)
    X, y = np.column_stack([rng.normal(size=1000), customer]), rng.integers(2, size=100)[customer]
    local = certify(Threshold(), X, y)
    assert "with the same values of column 1 as these" in headline(local)
    assert fu.distributed.certify(Threshold(), da.from_array(X, (130, 2)), y) == local
    report = learn(X, rng.normal(size=100)[customer])
    assert "whose column 1 occurred in training" in headline(report.certificate)


def test_held_out_targets_do_not_choose_the_rows_that_are_bounded(rng):
    """A choice between two bounds by the holdout itself could double the chance of a false one."""
    customer = np.append(rng.integers(80, size=1000), rng.integers(100, size=1000))
    X, y = np.column_stack([rng.normal(size=2000), customer]), rng.integers(2, size=100)[customer]
    habits, noise = (
        certify(Threshold(), X[1000:], labels, X_train=X[:1000])
        for labels in (y[1000:], rng.permutation(y[1000:]))
    )
    assert (habits.n, noise.n, noise.population) == (1000, 1000, "on new rows")
    assert "with the same values of column 1 as these" in headline(habits)


@pytest.mark.parametrize(
    "effect",
    [
        lambda age: 0 * age,
        lambda age: age,
        lambda age: 90 * (age > 50),
        lambda age: 40 * np.sin(age / 4),
    ],
    ids=["none", "linear", "step", "waves"],
)
def test_a_quantity_is_no_identifier(rng, effect):
    for n in (150, 400, 2000, 20_000):
        for noise in (0, 10, 50):
            age = rng.integers(18, 95, size=n)
            y = effect(age) + noise * rng.normal(size=n) > 30
            assert certify(Threshold(), age[:, None], y).population == "on new rows"


def test_a_ratio_is_no_identifier(rng):
    price, n_items = rng.integers(1, 100, 5000), rng.integers(1, 12, 5000)
    X = np.column_stack([rng.normal(size=5000), price / n_items])
    assert certify(Threshold(), X, n_items > 5).population == "on new rows"


def test_an_identifier_that_repeats_in_a_minority_of_rows(rng):
    """The regular customers are learnt by heart, which says nothing of the others."""
    trials, customers = [], np.concatenate([np.arange(400) % 20, 20 + np.arange(600)])
    for seed in range(8):
        X = pd.DataFrame({"customer_id": [f"c{j}" for j in customers], "x": rng.normal(size=1000)})
        report = learn(X, rng.integers(2, size=620)[customers], random_state=seed, **TREE)
        naive = fu.bounds.binomial_upper(round(200 * report.test_risk), 200, DELTA)
        trials.append((report.certificate.upper, naive, 0.5))
    assert_true_and_useful(trials, slack=0.12)
    assert "whose 'customer_id' did not occur in training" in headline(report.certificate)


@pytest.mark.parametrize(
    ("name", "store"),
    [
        ("a", lambda days: days.strftime("%Y%m%d").astype(int)),
        ("a", lambda days: 100 * days.year + days.month),
        ("a", lambda days: days.year),
        ("a", lambda days: days.as_unit("s").astype("int64")),
        ("a", lambda days: days.as_unit("ms").astype("int64")),
        ("day", lambda days: (days - days[0]).days),
    ],
    ids=["digits", "month", "year", "seconds", "milliseconds", "named"],
)
def test_times_that_are_stored_as_numbers(rng, name, store):
    """The rule turns over in the last year, so the bound is false from then on."""
    days = pd.Timestamp("2020") + pd.to_timedelta(np.sort(rng.integers(1826, size=1500)), "D")
    x, times = rng.normal(size=1500), store(days)
    y = (x > 0) ^ (rng.random(1500) < np.where(days.year < 2024, 0.05, 0.6))
    X, options = pd.DataFrame({"x": x, name: times}), {"candidates": [fu.GaussianNB()]}
    certificate = learn(X, y, **options).certificate
    assert certificate.upper < 0.3
    assert f"with {name!r} from {times[0]} to {times[-1]}" in headline(certificate)
    assert "Later rows fare worse" in words(certificate)
    assert f"{name!r} from {times[0]}" in headline(certify(Threshold(), X, y))


def test_quantities_are_no_times(rng):
    X = pd.DataFrame(
        {
            "area": rng.normal(2000, 300, 500).round(),
            "price": rng.normal(200_000, 30_000, 500).round(),
            "bytes": rng.lognormal(21, 1, 500).round(),
            "day": rng.integers(1, 32, 500),
            "calories": rng.normal(2000, 30, 500).round(),
            "loan": rng.normal(197_000, 2000, 500).round(),
            "revenue": rng.normal(1e9, 1e8, 500).round(),
            "days_late": rng.integers(400, size=500),
        }
    )
    assert certify(Threshold(), X, rng.integers(2, size=500)).population == "on new rows"


def test_a_requirement_in_groups(rng):
    """A group is found or missed as a whole, and the true recall is just short of the target."""
    claims, groups, options = [], np.arange(1000) // 10, {"require": {"recall": {1: 0.8}}}
    for _ in range(100):
        X = np.where(rng.random(100) < 0.79, 1.0, -1.0)[groups, None]
        claims.append(
            [
                certify(Threshold(), X, np.ones(1000, int), groups=each, delta=DELTA, **options).met
                for each in (groups, None)
            ]
        )
    assert_guarantee(*np.transpose(claims))
    assert certify(Threshold(), abs(X), np.ones(1000, int), groups=groups, **options).met


def test_a_requirement_under_weights(rng):
    """The heavy rows are missed more often, so the weighted recall is 0.77."""
    claims, options = [], {"require": {"recall": {1: 0.8}}, "delta": DELTA}
    for _ in range(60):
        weights, y = np.where(rng.random(500) < 0.1, 9.0, 1.0), np.ones(500, int)
        X = rng.normal(size=(500, 1)) + stats.norm.ppf(np.where(weights > 1, 0.64, 0.9))[:, None]
        claims.append(
            [certify(Threshold(), X, y, sample_weight=w, **options).met for w in (weights, None)]
        )
    assert_guarantee(*np.transpose(claims))
    assert certify(Threshold(), X + 2, y, sample_weight=weights, **options).met
