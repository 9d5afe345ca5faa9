import json

import numpy as np
import pytest

from fastuml import GaussianNB, certify, learn
from fastuml.certificates import Monitor, compare
from fastuml.costs import payoff_matrix
from tests.certificates.simulation import (
    DELTA,
    Threshold,
    assert_guarantee,
    two_gaussians,
    words,
)

NEW, OLD = Threshold(0.5, column=0), Threshold(0.5, column=1)


def errors(rng, n, only_new, only_old, both=0.075):
    """Every label is 0, and each model errs where its column is 1."""
    kinds = rng.choice(4, n, p=[1 - only_new - only_old - both, only_new, only_old, both])
    return np.column_stack([kinds % 2, kinds // 2]), np.zeros(n, int)


def test_equal_models_are_rarely_told_apart(rng):
    results = [compare(NEW, OLD, *errors(rng, 500, 0.03, 0.03), delta=DELTA) for _ in range(150)]
    naive = [result.difference < 0 for result in results]
    assert_guarantee([result.is_better for result in results], naive)
    assert_guarantee([result.lower > 0 for result in results], naive)


def test_pairing_shows_what_two_certificates_cannot(rng):
    paired, apart = [], []
    for _ in range(60):
        X, y = errors(rng, 2000, 0.01, 0.025)
        paired.append(compare(NEW, OLD, X, y).is_better)
        apart.append(certify(NEW, X, y).upper < certify(OLD, X, y).lower)
    assert np.mean(paired) > 0.85
    assert np.mean(apart) < 0.1


def test_groups(rng):
    ours, naive, groups = [], [], np.arange(1000) // 20
    for _ in range(100):
        X, y = (each[groups] for each in errors(rng, 50, 0.2, 0.2))
        ours.append(compare(NEW, OLD, X, y, groups=groups, delta=DELTA).is_better)
        naive.append(compare(NEW, OLD, X, y, delta=DELTA).is_better)
    assert_guarantee(ours, naive)


def test_swapping_the_models_mirrors_the_result(rng):
    X, y = errors(rng, 2000, 0.01, 0.05)
    cost = [[0, 3], [1, 0]]
    forward, backward = compare(NEW, OLD, X, y, cost=cost), compare(OLD, NEW, X, y, cost=cost)
    assert forward.difference == pytest.approx(3 * (X[:, 0] - X[:, 1]).mean())
    assert (forward.lower, forward.upper) == pytest.approx((-backward.upper, -backward.lower))
    assert "lower than the old one's. The new model is better." in words(forward)
    assert "higher than the old one's. The new model is worse." in words(backward)
    assert "could not check" in words(forward)
    assert "Neither" in words(compare(NEW, NEW, X, y))
    assert json.loads(json.dumps(forward.to_dict()))["upper"] == forward.upper


def test_profit(rng):
    payoff = payoff_matrix({0: {0: 10, 1: -2}, 1: {0: -5, 1: 1}})
    result = compare(NEW, OLD, *errors(rng, 2000, 0.01, 0.05), cost=payoff)
    assert "expected profit on new rows is at least" in words(result)
    assert "higher than the old one's. The new model is better." in words(result)


def test_the_training_rows_of_either_model_are_refused(rng):
    X, y = two_gaussians(rng, 600)
    first, second = GaussianNB().fit(X[:200], y[:200]), GaussianNB().fit(X[200:400], y[200:400])
    assert compare(first, second, X[400:], y[400:]).is_checked
    with pytest.raises(ValueError, match="was fitted on"):
        compare(first, second, X[200:], y[200:])


def test_the_verdict_worse_rests_on_both_bounds(rng):
    """Equal models are called better δ of the time, and worse as often."""
    results = [compare(NEW, OLD, *errors(rng, 1000, 0.1, 0.1), delta=DELTA) for _ in range(300)]
    has_verdict = [each.is_better or each.lower > 0 for each in results]
    assert_guarantee([each.is_better for each in results], has_verdict)
    assert_guarantee(has_verdict, [each.difference != 0 for each in results], 2 * DELTA)
    result = compare(Threshold(2.0), Threshold(), *two_gaussians(rng, 500))
    assert words(result).startswith("With 90% confidence")
    assert "is between" in words(result)


def test_a_model_is_judged_by_its_own_payoff(rng):
    payoff = payoff_matrix({0: {"lend": 1, "decline": 0}, 1: {"lend": -3, "decline": 0}})
    model = learn(*two_gaussians(rng, 300), cost=payoff, candidates=[GaussianNB()]).model
    X, y = two_gaussians(rng, 500)
    expected = certify(model, X, y, cost=payoff)
    assert certify(model, X, y) == Monitor(model, X, y).certificate == expected
    assert compare(model, model, X, y).measure == "expected profit"
