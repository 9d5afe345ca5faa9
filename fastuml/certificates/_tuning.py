"""Learn-then-Test: find a cheap decision rule that provably meets the requirements.

A rule adds a penalty to the cells of the cost in which a requirement fails, with one multiplier
for each requirement. Out-of-fold probabilities give a sequence of rules, from the surest to the
cheapest, and the holdout tests them in that order until one fails. Such a fixed sequence needs no
correction for the number of tests (Angelopoulos et al., arXiv:2110.01052).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fastuml._core.decisions import cheapest
from fastuml._data.types import Array
from fastuml.certificates._goal import Goal

# In standard errors of the holdout. The test itself needs about two.
_MARGINS = np.linspace(0, 5.7, 20)
_STEPS_PER_REQUIREMENT = 3


@dataclass(frozen=True)
class Forecasts:
    """Rows with their class probabilities, in the layout of `goal`."""

    goal: Goal
    probabilities: Array
    truths: Array
    amounts: Array | None
    weights: Array | None = None

    @cached_property
    def regrets(self) -> Array:
        """(outcomes, rows), as NumPy is slow to reduce over a short last axis."""
        if self.goal.cost is None:
            return np.asarray((1 - np.eye(self.probabilities.shape[1])) @ self.probabilities.T)
        return self.goal.cost.expected_regrets(self.probabilities, self.amounts).T.copy()

    def decide(self, penalty: Array) -> Array:
        return cheapest((self.regrets + penalty.T @ self.probabilities.T).T)


def propose_rules(folds: Forecasts, n_holdout: int) -> tuple[list[Array], Array]:
    """Distinct penalties, the surest first, and the mean cost of each on the folds."""
    goal, search, rules = folds.goal, _Search(folds, n_holdout), {}
    for margin in _MARGINS:
        search.reach(margin)
        if (key := search.multipliers.tobytes()) not in rules:
            losses = goal.losses(folds.truths, search.choices, folds.amounts)
            penalty = np.tensordot(search.multipliers, search.fails, 1)
            rules[key] = search.margins.min(), np.average(losses, weights=folds.weights), penalty
    _, costs, penalties = zip(*sorted(rules.values(), key=lambda r: (-r[0], r[1])), strict=True)
    return list(penalties), np.array(costs)


class _Path(NamedTuple):
    """The rows that change their decision as multiplier `k` rises, in that order.

    Attributes
    ----------
    multipliers : one that moves each row and those before it, but not the next
    margins : the requirement's margin there, if no row changes twice
    """

    k: int
    rows: Array
    multipliers: Array
    margins: Array


class _Search:
    """Dual ascent: raise the multiplier of a requirement that is short of its margin."""

    def __init__(self, folds: Forecasts, n_holdout: int) -> None:
        goal, self.truths = folds.goal, folds.truths
        cells = np.ogrid[: len(goal.classes), : len(goal.outcomes)]
        tables = [goal.judge(requirement, *cells) for requirement in goal.requirements]
        self.counts, self.fails = np.array(tables, np.float64).swapaxes(0, 1)
        self.allowed = np.array([requirement.allowed for requirement in goal.requirements])
        # Scaled so that sums over the folds are the counts to expect of the holdout.
        weights = np.ones(len(self.truths)) if folds.weights is None else folds.weights
        self.weights = weights * (n_holdout * weights.mean() / (weights @ weights))
        self.costs = folds.regrets.copy()
        self.slopes = [table.T @ folds.probabilities.T for table in self.fails]
        self.multipliers = np.zeros(len(tables))
        self.choices = cheapest(folds.regrets.T)
        self.path: _Path | None = None
        self._count()

    def reach(self, margin: float) -> None:
        """Meet every requirement by `margin` if that can be done, with multipliers no higher."""
        self._raise_to(margin)
        # Raising one multiplier may have done another's work.
        for k in np.flatnonzero(self.multipliers) if np.count_nonzero(self.multipliers) > 1 else ():
            if self.margins[k] > margin + _MARGINS[1]:
                self.costs -= self.multipliers[k] * self.slopes[k]
                self.multipliers[k], self.choices = 0, self.costs.argmin(axis=0)
                self.path = None
                self._count()
                self._raise_to(margin)

    def _raise_to(self, margin: float) -> None:
        for _ in range(_STEPS_PER_REQUIREMENT * len(self.allowed)):
            order = self.margins.argsort()
            if not any(self._tighten(k, margin) for k in order if self.margins[k] < margin):
                break

    def _tighten(self, k: int, margin: float) -> bool:
        """Raise multiplier k just enough to reach `margin`, or to get nearest. False if idle."""
        path = self.path if self.path is not None and self.path.k == k else self._trace(k)
        if path is None:
            return False
        margins = np.where(path.multipliers > self.multipliers[k], path.margins, -np.inf)
        last = margins.clip(max=margin).argmax()
        if margins[last] <= self.margins[k]:
            return False
        self.costs += (path.multipliers[last] - self.multipliers[k]) * self.slopes[k]
        self.multipliers[k], moved = path.multipliers[last], path.rows[: last + 1]
        self.choices[moved] = self.costs[:, moved].argmin(axis=0)
        self._count()
        # Tracing is most of the work, so a path is followed for as long as it proves right.
        self.path = path if abs(self.margins[k] - margins[last]) < 1e-6 else None
        return True

    def _trace(self, k: int) -> _Path | None:
        slopes, rows = self.slopes[k], np.arange(len(self.truths))
        gains = slopes[self.choices, rows] - slopes
        prices = self.costs - self.costs[self.choices, rows]
        steps = np.divide(prices, gains, out=np.full(gains.shape, np.inf), where=gains > 1e-12)
        first_steps = steps.min(axis=0)
        movers = np.flatnonzero(first_steps < np.inf)
        if not len(movers):
            return None
        movers = movers[first_steps[movers].argsort()]
        truths, old = self.truths[movers], self.choices[movers]
        new = steps[:, movers].argmin(axis=0)
        n, n_failed = (
            total + np.cumsum((table[truths, new] - table[truths, old]) * self.weights[movers])
            for total, table in [(self.n[k], self.counts[k]), (self.n_failed[k], self.fails[k])]
        )
        steps = first_steps[movers].clip(min=0)
        following = np.append(steps[1:], 2 * steps[-1] + 1e-6 * (self.costs.max() or 1))
        margins = _margins(n, n_failed, self.allowed[k])
        margins[following <= steps * (1 + 1e-7)] = -np.inf  # tied rows can only move together
        return _Path(k, movers, self.multipliers[k] + (steps + following) / 2, margins)

    def _count(self) -> None:
        n_labels, n_outcomes = self.counts.shape[1:]
        cells = self.truths.astype(np.intp) * n_outcomes + self.choices
        confusion = np.bincount(cells, self.weights, n_labels * n_outcomes)
        self.n = self.counts.reshape(len(self.allowed), -1) @ confusion
        self.n_failed = self.fails.reshape(len(self.allowed), -1) @ confusion
        self.margins = _margins(self.n, self.n_failed, self.allowed)


def _margins(n: Array, n_failed: Array, allowed: Array) -> Array:
    """By how many standard errors the failures stay below those that are allowed.

    On the arcsine scale a proportion's standard error is 1/(2√n), however small the proportion.
    """
    n = n.clip(min=0)
    rate = ((n_failed + 0.5) / (n + 0.5)).clip(0, 1)
    return np.asarray(
        2 * np.sqrt(n + 0.5) * (np.arcsin(np.sqrt(allowed)) - np.arcsin(np.sqrt(rate)))
    )
