"""Weights for the members, and a bound on the predictor that uses those weights.

Both bounds hold for all weights at once, so searching the certifying rows for the least is free.

A random draw is bounded by `bounds.pac_bayes_kl`. That says nothing of a vote or an average, which
can be worse than every member. Those are bounded as hypotheses in their own right: a *committee*
is a whole number of seats for each member, the prior over members induces one over committees, and
a posterior that is sure of one committee is −ln(its prior) away. For such posteriors PAC-Bayes is
Occam's bound, which needs no ln(2√n) and may use the exact binomial tail.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from fastuml import bounds
from fastuml._data.types import Array
from fastuml.ensemble._tasks import Task, Votes

# The k-th size has the prior 1/((k + 1)(k + 2)). Size 0 stands for the prior's own weights.
SIZES = (0, 1, 2, 3, 5, 8, 16, 32, 64)


class Evidence(NamedTuple):
    """What `n` independent units show, with every loss scaled to [0, 1].

    `risks` are the members' mean losses, and `pooled_risk` gives that of their vote or average
    under any weights. `is_binary` promises that every possible loss is 0 or 1.
    """

    risks: Array
    n: int
    prior: Array
    delta: float
    pooled_risk: Callable[[Array], float]
    is_binary: bool


class Choice(NamedTuple):
    weights: Array
    beta: float
    kl: float
    risk: float
    upper: float
    method: str


def gather_evidence(
    task: Task, opinions: list[Array], y: Array, units: Array | None, prior: Array, delta: float
) -> Evidence:
    judge = task.judge(y, units)

    def risk(opinion: Array) -> float:
        return min(float(judge(opinion).mean()) / task.worst, 1.0)

    def pooled_risk(weights: Array) -> float:
        voters = weights.nonzero()[0]
        return risk(task.pool((opinions[j] for j in voters), weights[voters]))

    n = len(y) if units is None else int(units.max()) + 1
    is_binary = isinstance(task, Votes) and task.is_binary and units is None
    return Evidence(np.array([*map(risk, opinions)]), n, prior, delta, pooled_risk, is_binary)


def choose_draw(evidence: Evidence, beta: float | None) -> Choice:
    """The Gibbs posterior at `beta`, or at the beta whose bound is least."""
    risks, n, prior, delta, _, _ = evidence
    betas = np.append(0, np.geomspace(1, 30 * n, 200)) if beta is None else np.array([beta])
    weights, kls = bounds.gibbs_posterior(risks, betas, prior=prior)
    means = (weights @ risks).clip(max=1)
    uppers = bounds.pac_bayes_kl(means, n, kls, delta)
    return _least(weights, betas, kls, means, uppers, "PAC-Bayes kl")


def choose_committee(evidence: Evidence, beta: float | None) -> Choice:
    """Round Gibbs posteriors to committees, and take the one whose own bound is least."""
    risks, n, prior, delta, pooled_risk, is_binary = evidence
    betas = np.geomspace(1, 4 * n, 12) if beta is None else np.array([beta])
    candidates = {}
    if not beta:
        candidates[prior.tobytes()] = prior, 0.0, _size_cost(0)
    if beta != 0:
        posteriors = bounds.gibbs_posterior(risks, betas, prior=prior)[0]
        for size in SIZES[1:] if beta is None else SIZES[-1:]:
            for tried, seats in zip(betas, _apportion(posteriors, size), strict=True):
                if (key := (seats / size).tobytes()) not in candidates:
                    seats = seats if seats.max() < size else seats // size  # a lone member
                    candidates[key] = seats / seats.sum(), tried, committee_cost(seats, prior)
    weights, betas, kls = map(np.array, zip(*candidates.values(), strict=True))
    means = np.array([*map(pooled_risk, weights)])
    if is_binary:
        uppers = bounds.binomial_upper(np.rint(means * n), n, delta, log_size=kls)
    else:
        uppers = bounds.kl_upper(means, n, delta, log_size=kls)
    method = "PAC-Bayes binomial" if is_binary else "PAC-Bayes kl"
    return _least(weights, betas, kls, means, uppers, method)


def committee_cost(seats: Array, prior: Array) -> float:
    """−ln of the chance of drawing this size, and then these `seats` from a Pólya urn.

    The urn starts with `prior`, and a member that is drawn gains a weight of 1. So each member in
    the committee costs about −ln(its prior), and its further seats cost little.
    """
    held, start = seats[seats > 0], prior[seats > 0]
    log_chance = (gammaln(held + start) - gammaln(start) - gammaln(held + 1)).sum()
    return _size_cost(int(seats.sum())) - float(log_chance)


def _size_cost(size: int) -> float:
    rank = SIZES.index(size)
    return float(np.log((rank + 1) * (rank + 2)))


def _apportion(shares: Array, size: int) -> Array:
    """Share out `size` seats along each row, by largest remainders."""
    seats, remainders = np.divmod(shares * size, 1)
    places = (-remainders).argsort(axis=1, kind="stable").argsort(axis=1)
    return np.asarray(seats + (places < size - seats.sum(axis=1, keepdims=True)), np.intp)


def _least(
    weights: Array, betas: Array, kls: Array, means: Array, uppers: Array, method: str
) -> Choice:
    best = uppers.argmin()
    beta, kl, risk, upper = (float(column[best]) for column in (betas, kls, means, uppers))
    return Choice(weights[best].copy(), beta, kl, risk, upper, method)
