"""The claims themselves: coverage by enumeration or simulation, monotonicity and orderings."""

import itertools
import math

import numpy as np
import pytest
from scipy import optimize, stats

from fastuml import bounds
from tests.reference import bounds as reference

DELTA = 0.1

# Each takes the number of errors, the number of rows and δ.
UPPER_BOUNDS = {
    "binomial": bounds.binomial_upper,
    "bentkus": lambda k, n, delta: bounds.hoeffding_bentkus(k / n, n, delta),
    "kl": lambda k, n, delta: bounds.kl_upper(k / n, n, delta),
    "hoeffding": lambda k, n, delta: k / n + bounds.hoeffding(n, delta, two_sided=False),
    "bernstein": lambda k, n, delta: bounds.empirical_bernstein(
        k / n, k * (n - k) / (n * max(n - 1, 1)), n, delta
    ),
    "occam": lambda k, n, delta: bounds.occam(k / n, n, 0, delta),
    "compression": lambda k, n, delta: bounds.compression_bound(k / n, n, 0, delta),
    "pac_bayes_kl": lambda k, n, delta: bounds.pac_bayes_kl(k / n, n, 0, delta),
    "mcallester": lambda k, n, delta: bounds.pac_bayes_mcallester(k / n, n, 0, delta),
    "catoni": lambda k, n, delta: bounds.pac_bayes_catoni(k / n, n, 0, delta, c=0.5),
    "rademacher": lambda k, n, delta: bounds.rademacher_bound(k / n, 0, n, delta),
}


def worst_failure_rate(uppers):
    """The exact chance of a false bound, at the error rates just above each bound."""
    n = len(uppers) - 1
    rates = np.minimum(np.nextafter(uppers, 2), 1)[:, None]
    return (stats.binom.pmf(np.arange(n + 1), n, rates) * (uppers < rates)).sum(axis=1).max()


@pytest.mark.parametrize("name", UPPER_BOUNDS)
@pytest.mark.parametrize("n", [1, 2, 7, 50, 300])
def test_exact_coverage_of_error_rates(name, n):
    assert worst_failure_rate(UPPER_BOUNDS[name](np.arange(n + 1), n, DELTA)) <= DELTA


@pytest.mark.parametrize("n", [1, 7, 300])
def test_exact_coverage_of_lower_bounds(n):
    right = n - np.arange(n + 1)
    assert DELTA * 0.999 < worst_failure_rate(1 - bounds.binomial_lower(right, n, DELTA)) <= DELTA
    assert worst_failure_rate(1 - bounds.kl_lower(right / n, n, DELTA)) <= DELTA


@pytest.mark.parametrize("name", UPPER_BOUNDS)
def test_bounds_tighten_with_more_rows_fewer_errors_and_less_confidence(name):
    bound = UPPER_BOUNDS[name]
    assert np.all(np.diff(bound(np.arange(200), 400, DELTA)) > 0)
    assert np.all(np.diff(bound(40, 400, np.logspace(-12, -1))) < 0)
    assert np.all(np.diff([bound(n // 10, n, DELTA) for n in (100, 1000, 10**6)]) < 0)


def test_orderings():
    def at(name):
        return UPPER_BOUNDS[name](np.arange(201), 200, DELTA)

    for chain in (["binomial", "bentkus", "kl", "hoeffding"], ["kl", "pac_bayes_kl", "mcallester"]):
        for tighter, looser in itertools.pairwise(chain):
            assert np.all(at(tighter) <= at(looser))
    assert bounds.cost_upper([0, 3], [93, 7]) == pytest.approx(3 * bounds.binomial_upper(7, 100))


def three_valued_laws(steps=30):
    grid = [(a, b, steps - a - b) for a in range(steps + 1) for b in range(steps + 1 - a)]
    return np.array(grid) / steps


@pytest.mark.parametrize("costs", [(0, 0.2, 1), (0, 0.5, 1), (0, 0.9, 1), (0.3, 0.4, 1)])
@pytest.mark.parametrize("n", [1, 2, 5, 12])
def test_exact_coverage_of_costs(costs, n):
    counts, laws = np.rint(three_valued_laws(n) * n), three_valued_laws()
    orders = [math.factorial(n) / math.prod(map(math.factorial, map(int, row))) for row in counts]
    chances = orders * (laws[:, None] ** counts).prod(axis=2)
    means = np.minimum(counts @ costs / n, 1)
    for uppers in (
        np.array([bounds.cost_upper(costs, row, DELTA) for row in counts]),
        bounds.hoeffding_bentkus(means, n, DELTA),
        bounds.kl_upper(means, n, DELTA),
    ):
        false = uppers < (laws @ costs)[:, None] - 1e-15
        assert (chances * false).sum(axis=1).max() <= DELTA


@pytest.mark.parametrize("anytime", [False, True])
def test_exact_coverage_of_betting(anytime):
    costs, laws, delta = np.array([0, 0.2, 1]), three_valued_laws(), 0.3
    samples = np.array(list(itertools.product(range(3), repeat=6)))
    bound = bounds.betting_sequence if anytime else bounds.betting_upper
    uppers = np.array([np.min(bound(costs[sample], delta)) for sample in samples])
    failures = (laws[:, samples].prod(axis=2) * (uppers < (laws @ costs)[:, None])).sum(axis=1)
    assert delta / 3 < failures.max() <= delta


@pytest.mark.parametrize("n", [1, 18, 74, 300])
def test_exact_coverage_of_the_betting_mixture(n):
    uppers = [bounds.betting_mixture(np.arange(n) < k, DELTA) for k in range(n + 1)]
    assert worst_failure_rate(np.array(uppers)) <= DELTA


def test_the_betting_mixture_is_just_above_its_formula_in_any_order(rng):
    losses, bets = rng.beta(0.5, 8, size=500), 0.5 ** np.arange(3)
    root = optimize.brentq(
        lambda m: np.prod(1 + np.outer(bets, m - losses), axis=1).mean() - 1 / DELTA, 0, 0.5
    )
    for ordered in (losses, np.sort(losses)):
        assert root <= bounds.betting_mixture(3 * ordered, DELTA, loss_range=3) / 3 < root + 1e-7


def test_only_the_anytime_bound_survives_optional_stopping(rng):
    errors = rng.random((300, 1000)) < 0.3
    peeking = bounds.binomial_upper(errors.cumsum(axis=1), np.arange(1, 1001), DELTA)
    assert (peeking.min(axis=1) < 0.3).mean() > 3 * DELTA
    assert np.mean([bounds.betting_sequence(row, DELTA).min() < 0.3 for row in errors]) <= DELTA


def test_finite_class_bounds_survive_picking_the_best(rng):
    n, size = 100, 1000
    risks = rng.binomial(n, 0.3, (400, size)) / n
    best, log_size = risks.min(axis=1), math.log(size)
    assert np.all(bounds.kl_upper(best, n, DELTA) < 0.3)
    posteriors = [bounds.gibbs_posterior(row, 100.0) for row in risks]
    gibbs = [q @ row for (q, _), row in zip(posteriors, risks, strict=True)]
    kl = [divergence for _, divergence in posteriors]
    for uppers in (
        best + bounds.hoeffding(n, DELTA, log_size=log_size),
        bounds.kl_upper(best, n, DELTA, log_size=log_size),
        bounds.occam(best, n, math.log2(size), DELTA),
        bounds.rademacher_bound(best, bounds.massart(n, log_size), n, DELTA),
        bounds.pac_bayes_kl(gibbs, n, kl, DELTA),
        bounds.pac_bayes_catoni(gibbs, n, kl, DELTA, c=1.0),
        np.array([bounds.srm_select(row, n, np.zeros(size), DELTA)[1].min() for row in risks]),
    ):
        assert (uppers < 0.3).mean() <= DELTA
    rate = bounds.realizable(n, DELTA, log_size=log_size)
    assert 1 - (1 - (1 - rate) ** n) ** size <= DELTA


def test_bounds_for_thresholds(rng):
    """The loss 1[x ≤ t] on uniform x has dimension 1, and its deviations are Kolmogorov's."""
    for n in (5, 100, 5000):
        assert stats.kstwo.sf(bounds.vc_bound(n, 1, DELTA), n) <= DELTA
        # The rule that puts the threshold at the least x has no error, and a risk of that x.
        assert (1 - bounds.vc_realizable(n, 1, DELTA)) ** n <= DELTA
        assert (1 - bounds.compression_bound(0, n, 1, DELTA)) ** n <= DELTA
    # The losses |x − t| are 1-Lipschitz in t.
    x, t = rng.random((200, 500, 1)), np.linspace(0, 1, 50)
    deviations = np.abs(np.abs(x - t).mean(axis=1) - (t**2 + (1 - t) ** 2) / 2).max(axis=1)
    log_cover = bounds.log_cover_ball(0.005, 1, norm_bound=0.5, kind="cube")
    assert (deviations > bounds.covering_bound(500, 0.005, log_cover, DELTA)).mean() <= DELTA


def test_complexities_bound_the_exact_one(rng):
    losses, rows = rng.random((10, 30)), rng.normal(size=(10, 4))
    exact = reference.rademacher(losses)
    assert exact <= bounds.massart(10, math.log(30))
    assert exact <= bounds.dudley(10, 0.5, [math.log(30)] * 8)
    uppers = [bounds.rademacher_estimate(losses, 5, DELTA, random_state=s)[1] for s in range(200)]
    assert np.mean(np.array(uppers) < exact) <= DELTA
    corners = np.hstack([rows, -rows])
    assert reference.rademacher(corners) <= bounds.rademacher_l1(10, 4, 1, np.abs(rows).max())
    signs = np.array(list(itertools.product([-1, 1], repeat=10)))
    ball = np.linalg.norm(signs @ rows, axis=1).mean() / 10
    assert ball <= bounds.rademacher_l2(10, 1, np.linalg.norm(rows, axis=1).max())


def test_sample_sizes_are_the_least_that_suffice():
    epsilon = np.array([0.3, 0.05, 0.001])
    for size, deviation in [
        (bounds.hoeffding_sample_size(epsilon), bounds.hoeffding),
        (bounds.realizable_sample_size(epsilon), bounds.realizable),
        (bounds.vc_sample_size(epsilon, 7), lambda n: 2 * bounds.vc_bound(n, 7)),
        (bounds.vc_sample_size(epsilon, 7, realizable=True), lambda n: bounds.vc_realizable(n, 7)),
        (bounds.sgd_iterations(epsilon, 1.1, 3), lambda n: bounds.sgd_bound(n, 1.1, 3)),
    ]:
        assert np.all((deviation(size) <= epsilon) & (epsilon < deviation(size - 1)))
    assert bounds.hoeffding_delta(500, bounds.hoeffding(500, DELTA)) == pytest.approx(DELTA)
    assert bounds.vc_sample_size(1e-200, 3) == np.inf


@pytest.mark.parametrize("realizable", [False, True])
def test_necessary_sizes_lie_below_sufficient_ones(realizable):
    grid = np.ix_([0.9, 0.1, 0.01, 1e-4], [0, 1, 2, 50, 10**5], [0.9, 0.2, 0.01, 1e-30])
    lower = bounds.vc_sample_size_lower(*grid, realizable=realizable)
    assert np.all((lower >= 0) & (lower <= bounds.vc_sample_size(*grid, realizable=realizable)))
    assert not lower[:, 0].any()


def test_the_best_algorithm_fails_below_the_necessary_size(rng):
    """On the hard distributions, against the Bayes rule for uniformly random labels."""
    epsilon, delta = 1 / 64, 0.01
    tosses = int(bounds.vc_sample_size_lower(epsilon, 1, delta)) - 1
    assert stats.binom.cdf((tosses - 1) // 2, tosses, (1 + epsilon) / 2) >= delta
    assert (1 - epsilon) ** bounds.vc_sample_size_lower(
        epsilon, 2, delta, realizable=True
    ) >= 2 * delta

    dim = 5000
    n = int(bounds.vc_sample_size_lower(epsilon, dim, delta))
    assert n == dim * 64**2 // 320
    visits, bias = rng.multinomial(n, np.full(dim, 1 / dim), size=50), 8 * epsilon
    wrong = rng.binomial(visits, (1 + bias) / 2) + rng.uniform(-0.1, 0.1, dim) < visits / 2
    assert (bias * wrong.mean(axis=1) > epsilon).mean() >= delta

    n = int(bounds.vc_sample_size_lower(epsilon, dim, delta, realizable=True))
    assert n == (dim - 1) * 2
    unseen = rng.poisson(n * 8 * epsilon / (dim - 1), (50, dim - 1)) == 0
    assert (8 * epsilon * unseen.mean(axis=1) / 2 > epsilon).mean() >= delta


@pytest.mark.parametrize("n", range(1, 9))
def test_pac_bayes_holds_below_the_eight_rows_for_which_it_is_usually_stated(n):
    errors, risks = np.arange(n + 1), np.linspace(0.005, 0.995, 199)[:, None]
    uppers = bounds.pac_bayes_kl(errors / n, n, 0, DELTA)
    assert (stats.binom.pmf(errors, n, risks) * (uppers < risks)).sum(axis=1).max() <= DELTA
    assert uppers[0] == pytest.approx(1 - (DELTA / (2 * math.sqrt(n))) ** (1 / n))


def test_majority_votes(rng):
    mass_in_error = rng.beta(1, 4, (200, 500))
    vote_risk = stats.beta.sf(0.5, 1, 4)
    assert np.all(bounds.majority_vote_first_order(mass_in_error.mean(axis=1), 500, 0) > vote_risk)
    assert np.all(bounds.majority_vote_tandem((mass_in_error**2).mean(axis=1), 500, 0) > vote_risk)


def test_replacing_a_row_moves_the_loss_by_at_most_the_stability(rng):
    def minimiser(points):
        objective = lambda w: np.abs(w - points).mean() + 0.5 * w**2  # noqa: E731
        return optimize.minimize_scalar(objective, bounds=(-5, 5), options={"xatol": 1e-9}).x

    points = rng.choice([-3.0, 3.0], 20)
    moved = abs(minimiser(points) - minimiser(np.append(points[1:], -points[0])))
    assert bounds.rlm_stability(20, 0.5, 1) / 4 < moved <= bounds.rlm_stability(20, 0.5, 1)
    best = bounds.rlm_lambda(100, 2, 3)
    assert bounds.rlm_excess_risk(100, best * np.array([0.9, 1, 1.1]), 2, 3).argmin() == 1


def test_sgd_meets_its_bounds(rng):
    """f(w) = E|w − z| + μw²/2, with z uniform on [0, 2], in 300 runs at once."""
    steps = 200
    for mu, bound in [
        (0, bounds.sgd_bound(steps, 1, 1)),
        (1, bounds.sgd_strongly_convex(steps, 2, 1)),
    ]:
        w, mean = np.zeros(300), np.zeros(300)
        for t in range(1, steps + 1):
            mean += w / steps
            step = 1 / t if mu else bounds.sgd_step_size(steps, 1, 1)
            w = w - step * (np.sign(w - rng.uniform(0, 2, 300)) + mu * w)
        assert np.mean((1 + mu) / 2 * (mean - 1 / (1 + mu)) ** 2) <= bound


def test_hedge_and_the_perceptron_meet_their_bounds(rng):
    eta, totals, paid = bounds.hedge_eta(500, math.log(8)), np.zeros(8), 0
    for _ in range(500):
        weights = bounds.gibbs_posterior(totals, eta)[0]
        losses = 1.0 * (weights >= np.median(weights))  # the adversary hits the favourites
        paid, totals = paid + weights @ losses, totals + losses
    assert 0 < paid - totals.min() <= bounds.hedge_regret(500, math.log(8))

    truth = rng.normal(size=(3, 5))
    truth /= np.linalg.norm(truth)
    X = rng.normal(size=(2000, 5))
    scores = np.sort(X @ truth.T)
    W, mistakes = np.zeros((3, 5)), 0
    for x, label in zip(X, (X @ truth.T).argmax(axis=1), strict=True):
        if (guess := (W @ x).argmax()) != label:
            W[label], W[guess], mistakes = W[label] + x, W[guess] - x, mistakes + 1
    hinge = np.maximum(0, 1 - (scores[:, 2] - scores[:, 1]) / 0.4).sum()
    assert mistakes <= bounds.perceptron_mistakes(np.linalg.norm(X, axis=1).max(), 0.4, hinge=hinge)


def test_the_lasso_meets_the_bound_for_decomposable_norms(rng):
    truth, noise = np.repeat([5.0, 0.0], [4, 96]), rng.normal(scale=0.1, size=100)
    lam = 2 * np.abs(noise).max()
    estimate = np.sign(truth + noise) * np.maximum(np.abs(truth + noise) - lam, 0)
    assert np.linalg.norm(estimate - truth) <= bounds.m_estimator_error(lam, 0.5, 2)
