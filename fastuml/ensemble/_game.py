"""Exponential weights, online.

Each round is played with weights ∝ exp(−η·the member's total loss so far). The weighted mean loss
of a round exceeds the rise in the soft minimum of the totals by a *gap*, and the soft minimum is
within ln(m)/η of the best of m members. So regret ≤ ln(m)/η + Σ gaps, on any sequence. AdaHedge
(de Rooij, van Erven, Grünwald and Koolen, 2014) keeps η = ln(m)/Σ gaps, which makes that 2·Σ gaps.
"""

import math
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fastuml import bounds
from fastuml._core.estimator import is_native
from fastuml._data.types import Array, MatrixLike
from fastuml._kernels import ensemble as kernels
from fastuml._linear.narrowing import MIN_WIDTH
from fastuml.ensemble._tasks import Task, Votes, check_predictions, restore

_LARGEST_LOSS = 1e100  # sums of squared losses must stay finite
_ROUNDING = 1e-12  # of the total loss; members that agree would otherwise exceed a bound of 0


@dataclass
class Game:
    """Hedge between two rounds.

    Attributes
    ----------
    eta : the fixed rate, or None for AdaHedge; `rate` is the next round's either way
    learners, fresh : the positions of the members that learn, and of those not fitted yet
    totals : each member's loss so far; `loss` is the ensemble's
    spreads : the sum over rounds of (the largest − the least member's loss)²
    """

    members: list[Any]
    task: Task
    combine: str
    eta: float | None
    learners: list[int]
    fresh: list[int]
    totals: Array
    weights: Array
    rate: float
    loss: float = 0.0
    gap: float = 0.0
    spreads: float = 0.0
    n_rounds: int = 0

    def store(self) -> dict[str, Any]:
        return vars(self) | {"task": self.task.store()}

    @classmethod
    def resume(cls, stored: dict[str, Any]) -> Self:
        """A game that can be played on, or abandoned, without changing `stored`."""
        game = cls(**stored)
        game.task = restore(stored["task"])
        game.members = [_copy(m) if j in game.learners else m for j, m in enumerate(game.members)]
        return game

    def play(self, X: MatrixLike, y: Array, weights: Array | None) -> None:
        """One round. Members are charged for the rows before they learn from them."""
        if not self.fresh:
            self.charge(X, y, weights, len(y))
        for j in self.learners:
            options = {} if weights is None else {"sample_weight": weights}
            if j in self.fresh and isinstance(self.task, Votes):
                options["classes"] = self.task.classes
            self.members[j].partial_fit(X, y, **options)
        self.fresh = []

    def charge(
        self,
        X: MatrixLike,
        y: Array,
        row_weights: Array | None,
        size: int,
        order: Any = slice(None),
    ) -> None:
        """Play the rows in `order`, `size` to a round, with the members as they stand."""
        unweighted = self.task.on(X, order).judge(y[order], None)

        def judge(prediction: Array) -> Array:
            losses = unweighted(prediction)
            return losses if row_weights is None else losses * row_weights[order]

        given = [self.task.read(member, X, None) for member in self.members]
        check_predictions(self.members, given, len(y))
        predictions = np.array([prediction[order] for prediction in given])
        with np.errstate(over="ignore"):
            losses = judge(predictions)
        if losses.max() > _LARGEST_LOSS:
            culprit = type(self.members[losses.max(axis=1).argmax()]).__name__
            raise ValueError(f"A {culprit} has a loss of {losses.max():.3g}. Has it diverged?")
        if size > 1:
            losses = np.add.reduceat(losses, np.arange(0, len(y), size), axis=1)
        spreads = losses.max(axis=0) - losses.min(axis=0)
        losses, self.totals = np.ascontiguousarray(losses.T), self.totals.copy()
        weights = np.empty((len(losses) + 1, len(self.members)))
        self.gap, self.rate = kernels.hedge_rounds(
            losses, self.eta or 0, self.gap, self.totals, weights
        )
        if self.combine == "draw":
            self.loss += float(np.einsum("ij,ij", weights[:-1], losses))
        else:
            self.loss += float(
                judge(self.task.pool(predictions, weights[np.arange(len(y)) // size])).sum()
            )
        self.weights = weights[-1].copy()
        self.spreads += float(np.square(spreads).sum())
        self.n_rounds += len(losses)

    def regret_bound(self) -> float:
        """The bound on the weighted mean loss also covers an average's, by convexity."""
        bound = 2 * self.gap
        if self.eta and self.spreads:
            log_size, spread = math.log(len(self.members)), math.sqrt(self.spreads / self.n_rounds)
            bound = bounds.hedge_regret(self.n_rounds, log_size, eta=self.eta, loss_range=spread)
        if isinstance(self.task, Votes) and self.combine == "vote":
            factor, best = _vote_factor(self.task), self.totals.min()
            bound = math.inf if factor == math.inf else factor * (best + bound) - best
        return float(bound + _ROUNDING * self.loss)


def _copy(member: Any) -> Any:
    """A copy that can learn alone. Only our wide models change their fitted arrays in place."""
    is_narrow = getattr(member, "n_features_in_", MIN_WIDTH) < MIN_WIDTH
    return member._fitted() if is_narrow and is_native(member) else deepcopy(member)


def _vote_factor(task: Votes) -> float:
    """How many times the weighted mean cost a vote can cost.

    When the vote errs, at least half of the weight errs too, though perhaps in the cheapest way.
    """
    if task.scaled is not None:  # a row's cheapest mistake may cost next to nothing
        return 2 if len(task.outcomes) <= 2 else math.inf
    costs = task.costs
    cheapest = np.sort(costs, axis=1)[:, min(1, costs.shape[1] - 1)]  # the first is no mistake
    dearest = costs.max(axis=1)
    with np.errstate(divide="ignore"):
        return 2 * float((dearest[dearest > 0] / cheapest[dearest > 0]).max(initial=0.5))
