"""The kernels against their definitions: never on the unsafe side, and never far from the root."""

import math

import numpy as np
import pytest
from scipy import special

from fastuml import bounds
from tests.reference import bounds as reference

SLACK = 1e-11


def draw_level(rng):
    """Keyword arguments for a level L between 1e-6 and 3,000, and L."""
    level = 10 ** rng.uniform(-6, 3.5) if rng.random() < 0.5 else rng.uniform(0.3, 12)
    delta = math.exp(-min(level, 1))
    log_size = max(level - 1, 0)
    return {"delta": delta, "log_size": log_size}, log_size - math.log(delta)


def test_kl_roots(rng):
    for _ in range(1500):
        tiny = 10 ** rng.uniform(-15, 0)
        risk = rng.choice([rng.random(), tiny, 1 - tiny, tiny**20])
        n, (keywords, level) = int(10 ** rng.uniform(0, 16)), draw_level(rng)
        upper, lower = bounds.kl_upper(risk, n, **keywords), bounds.kl_lower(risk, n, **keywords)
        assert lower <= risk <= upper
        assert n * reference.kl(risk, upper) >= level
        assert n * reference.kl(risk, max(upper * (1 - SLACK), risk)) <= level
        assert n * reference.kl(risk, lower) >= level
        assert n * reference.kl(risk, min(lower * (1 + SLACK) + 1e-307, risk)) <= level


def test_binomial_roots(rng):
    for _ in range(400):
        n, (keywords, level) = int(10 ** rng.uniform(0, 2.4)), draw_level(rng)
        errors = int(rng.integers(n + 1))
        upper = bounds.binomial_upper(errors, n, **keywords)
        lower = bounds.binomial_lower(errors, n, **keywords)
        below, above = range(errors + 1), range(errors, n + 1)
        if errors < n:
            assert reference.log_binomial_tail(below, n, upper) <= -level
            assert reference.log_binomial_tail(below, n, upper * (1 - SLACK)) >= -level
        if errors > 0:
            assert reference.log_binomial_tail(above, n, lower) <= -level
            assert reference.log_binomial_tail(above, n, lower * (1 + SLACK) + 1e-307) >= -level


def test_few_errors_in_very_many_rows(rng):
    for _ in range(150):
        errors, n = int(rng.integers(60)), int(10 ** rng.uniform(3, 15))
        keywords, level = draw_level(rng)
        upper = bounds.binomial_upper(errors, n, **keywords)
        assert reference.log_binomial_tail(range(errors + 1), n, upper) <= -level
        assert reference.log_binomial_tail(range(errors + 1), n, upper * (1 - SLACK)) >= -level


@pytest.mark.parametrize("delta", [0.9, 0.5, 0.3, 0.05, 1e-8])
def test_binomial_equals_scipy_on_large_samples(rng, delta):
    n = np.floor(10 ** rng.uniform(2, 7, 2000))
    errors = np.ceil((n - 1) * rng.random(len(n)) ** 3)
    expected = special.betainccinv(errors + 1, n - errors, delta)
    np.testing.assert_allclose(bounds.binomial_upper(errors, n, delta), expected, rtol=1e-9)
    expected = special.betaincinv(errors, n - errors + 1, delta)
    np.testing.assert_allclose(bounds.binomial_lower(errors, n, delta), expected, rtol=1e-9)


def test_extreme_arguments_stay_ordered():
    n = np.array([1, 2, 10, 1e6, 1e15, 1e18, 1e100, 1e300])[:, None, None, None]
    share = np.array([0, 1e-290, 1e-95, 1e-12, 1e-3, 0.5, 0.999, 1 - 1e-15, 1])[:, None, None]
    log_size = np.array([0, 10, 1e3, 1e9, 1e17, 1e99, 1e300])
    keywords = {"delta": np.array([1 - 1e-16, 0.05, 5e-324])[:, None], "log_size": log_size}
    errors = np.floor(n * share)
    upper, lower = (
        bounds.binomial_upper(errors, n, **keywords),
        bounds.binomial_lower(errors, n, **keywords),
    )
    assert np.all((lower >= 0) & (upper <= 1) & (upper > 0))
    assert np.all(upper <= bounds.kl_upper(errors / n, n, **keywords) * (1 + SLACK))
    assert np.all(lower >= bounds.kl_lower(errors / n, n, **keywords) * (1 - SLACK))
    assert np.all(np.diff(upper) >= -SLACK * upper[..., 1:])
    assert np.all(np.diff(lower) <= SLACK * lower[..., 1:])


@pytest.mark.parametrize("k", [2, 3, 10])
def test_log_growth(k):
    for n in (1, 2, 7, 40, 301):
        dims = np.unique(np.linspace(0, n + 1, 40).astype(int))
        expected = [reference.log_growth(n, int(dim), k) for dim in dims]
        np.testing.assert_allclose(bounds.log_growth(n, dims, n_classes=k), expected, rtol=1e-13)


@pytest.mark.parametrize("law", ["zeros", "rare", "uniform", "high", "falling"])
@pytest.mark.parametrize("n", [1, 12, 3000])
def test_betting(rng, law, n):
    losses = {
        "zeros": np.zeros(n),
        "rare": 1.0 * (rng.random(n) < 0.01),
        "uniform": rng.random(n),
        "high": 1 - rng.random(n) / 50,
        "falling": np.linspace(1, 0, n),
    }[law]
    for delta in (0.999, 0.05, 1e-30):
        sequence = bounds.betting_sequence(losses, delta)
        for got, anytime in [(bounds.betting_upper(losses, delta), False), (sequence[-1], True)]:
            expected = reference.betting(losses, -math.log(delta), anytime)
            assert expected <= got <= expected * (1 + SLACK)
        assert np.all(np.diff(sequence) <= 0)
        prefix = n // 2 + 1
        np.testing.assert_array_equal(
            bounds.betting_sequence(losses[:prefix], delta), sequence[:prefix]
        )


def test_betting_keeps_its_digits_on_a_million_equal_losses():
    bets, upper = reference.bets([0.0] * 10**6, math.log(20)), bounds.betting_upper(np.zeros(10**6))
    assert 1 <= math.fsum(np.log1p(bets * upper)) / math.log(20) <= 1 + SLACK


@pytest.mark.parametrize("delta", [0.999999, 0.9, 0.5, 0.05, 1e-12])
def test_cost_upper(rng, delta):
    for _ in range(8):
        size = rng.integers(3, 6)
        costs, counts = np.sort(rng.random(size) ** 3), rng.integers(1, 5, size)
        upper = bounds.cost_upper(costs, counts - (np.arange(size) == size - 1), delta)
        assert reference.dirichlet_tail(costs, counts, upper) <= delta
        assert reference.dirichlet_tail(costs, counts, upper * (1 - 1e-7)) >= delta


@pytest.mark.parametrize("n", [3, 40, 400])
def test_gaffke_upper_is_the_quantile_of_the_weighted_dirichlet_mean(rng, n):
    losses, weights = rng.beta(1, 4, n), rng.uniform(0.2, 2, n)
    masses = rng.exponential(size=(20_000, n + 1)) * np.append(weights, 3)
    means = masses @ np.append(losses, 1) / masses.sum(axis=1)
    upper = bounds.gaffke_upper(5 * losses, 0.1, loss_range=5, weights=weights, max_weight=3)
    assert np.mean(5 * means > upper) == pytest.approx(0.1, abs=0.007)
    equal = bounds.gaffke_upper(losses, weights=np.ones(n))
    assert equal == pytest.approx(bounds.cost_upper([*losses, 1], [1] * n + [0]), rel=1e-11)


def test_the_series_for_many_small_terms_is_exact(rng):
    """Nearly equal costs are summed as a series, and two costs give a binomial tail."""
    losses = np.repeat([0.0, 1.0], [4500, 500]) + np.repeat(
        [1e-12, -1e-12], [4500, 500]
    ) * rng.random(5000)
    assert bounds.gaffke_upper(losses) == pytest.approx(bounds.binomial_upper(500, 5000), rel=1e-10)
