"""Weights for the members, and a bound on the predictor that uses those weights.

Both bounds hold for all weights at once, so searching the certifying rows for the least is free.

A random draw is bounded by `bounds.pac_bayes_kl`. That says nothing of a vote or an average, which
can be worse than every member. Those are bounded as hypotheses in their own right: a *committee*
is a whole number of seats for each member, the prior over members induces one over committees, and
a posterior that is sure of one committee is −ln(its prior) away. For such posteriors PAC-Bayes is
Occam's bound, which needs no ln(2√n) and may use the binomial tail or Gaffke's bound.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from fastuml import bounds
from fastuml._data.types import Array
from fastuml.certificates import Bound, Sample
from fastuml.ensemble._tasks import Task, Votes

# The k-th size has the prior 1/((k + 1)(k + 2)). Size 0 stands for the prior's own weights.
SIZES = (0, 1, 2, 3, 5, 8, 16, 32, 64)


class Choice(NamedTuple):
    """Weights, and the bound on their predictor from the `sample` that gives the highest."""

    weights: Array
    beta: float
    kl: float
    sample: Sample
    bound: Bound
    lower: float


class Evidence:
    """The members' losses on the held-out rows, scaled to [0, 1], as each sample counts them.

    Attributes
    ----------
    losses : (members, rows)
    risks : each member's mean loss in the first sample, which sets the weights
    """

    def __init__(
        self,
        task: Task,
        predictions: list[Array],
        y: Array,
        groups: Array | None,
        samples: list[Sample],
        prior: Array,
        delta: float,
    ) -> None:
        self.task, self.predictions, self.samples = task, predictions, samples
        self.prior, self.delta, self._judge = prior, delta, task.judge(y, groups)
        shares = np.column_stack([sample.row_shares(len(y)) for sample in samples])
        self._counts = shares / shares.max(axis=0).clip(min=1e-300)  # ones, where that is exact
        self.sizes = [len(sample.average(np.zeros(len(y)))[0]) for sample in samples]
        self.losses = np.array([self._judge(each) / task.worst for each in predictions])
        self.risks = self.means(self.losses)[:, 0]

    def means(self, losses: Array) -> Array:
        """The mean over the last axis, in each sample."""
        return np.asarray(losses @ self._counts / self._counts.sum(axis=0).clip(min=1)).clip(0, 1)

    def pooled_losses(self, weights: Array) -> Array:
        voters = weights.nonzero()[0]
        pooled = self.task.pool((self.predictions[j] for j in voters), weights[voters])
        return np.asarray(self._judge(pooled) / self.task.worst)

    def least(
        self, weights: Array, betas: Array, kls: Array, means: Array, is_draw: bool
    ) -> Choice:
        """The candidate whose highest bound is least. `means` is (candidates, samples)."""
        means = means.clip(0, 1).T
        found = [self._bound(k, own, kls, is_draw) for k, own in enumerate(means)]
        uppers = np.array([upper for upper, _ in found])
        best = int(uppers.max(axis=0).argmin())
        k = int(uppers[:, best].argmax())
        bound = Bound(float(means[k, best]), float(uppers[k, best]), self.sizes[k], found[k][1])
        flipped = (
            self._bound(j, 1 - own[best], kls[best], is_draw)[0] for j, own in enumerate(means)
        )
        beta, kl, lower = float(betas[best]), float(kls[best]), 1 - float(max(flipped))
        return Choice(weights[best].copy(), beta, kl, self.samples[k], bound, lower)

    def _bound(self, k: int, means: Array, kls: Array, is_draw: bool) -> tuple[Array, str]:
        sample, n, delta = self.samples[k], self.sizes[k], self.delta
        if not n:
            return np.ones_like(means), "PAC-Bayes kl"
        is_binary = isinstance(self.task, Votes) and self.task.is_binary
        if is_binary and sample.is_plain and not is_draw:
            upper = bounds.binomial_upper(np.rint(means * n), n, delta, log_size=kls)
            return np.maximum(upper, means), "PAC-Bayes binomial"
        log_size = kls + is_draw * np.log(2 * np.sqrt(n))  # which makes it `bounds.pac_bayes_kl`
        if sample.weights is None:
            return bounds.kl_upper(means, n, delta, log_size=log_size), "PAC-Bayes kl"
        # The risk is the mean of weight × loss over the mean weight. Each gets half of δ.
        unit_weights = replace(sample, weights=None).average(sample.weights)[0]
        mass = min(unit_weights.mean() / sample.max_weight, 1)
        upper = bounds.kl_upper(means * mass, n, delta / 2, log_size=log_size)
        return np.minimum(upper / bounds.kl_lower(mass, n, delta / 2), 1), "PAC-Bayes weighted kl"


def choose_draw(evidence: Evidence, beta: float | None) -> Choice:
    """The Gibbs posterior at `beta`, or at the beta whose bound is least."""
    n = max(evidence.sizes[0], 1)
    betas = np.append(0, np.geomspace(1, 30 * n, 200)) if beta is None else np.array([beta])
    weights, kls = bounds.gibbs_posterior(evidence.risks, betas, prior=evidence.prior)
    means = weights @ evidence.means(evidence.losses)
    return evidence.least(weights, betas, kls, means, is_draw=True)


def choose_committee(evidence: Evidence, beta: float | None) -> Choice:
    """Round Gibbs posteriors to committees, and take the one whose own bound is least."""
    n, prior = max(evidence.sizes[0], 1), evidence.prior
    betas = np.geomspace(1, 4 * n, 12) if beta is None else np.array([beta])
    candidates = {}
    if not beta:
        candidates[prior.tobytes()] = prior, 0.0, _size_cost(0)
    if beta != 0:
        posteriors = bounds.gibbs_posterior(evidence.risks, betas, prior=prior)[0]
        for size in SIZES[1:] if beta is None else SIZES[-1:]:
            for tried, seats in zip(betas, _apportion(posteriors, size), strict=True):
                if (key := (seats / size).tobytes()) not in candidates:
                    seats = seats if seats.max() < size else seats // size  # a lone member
                    candidates[key] = seats / seats.sum(), tried, committee_cost(seats, prior)
    weights, betas, kls = map(np.array, zip(*candidates.values(), strict=True))
    means = np.array([evidence.means(evidence.pooled_losses(each)) for each in weights])
    return evidence.least(weights, betas, kls, means, is_draw=False)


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
