"""How large a subset to choose along a search's path.

The best of m useless candidates lowers a validated risk by chance alone, and the more there are,
the more it does. So each feature is charged that much: for the squared error 2·risk·log(m)/n, which
is the risk inflation criterion of Foster and George (1994), and for the error rate log(m)/n,
which is the price of a choice among m hypotheses in structural risk minimisation.
"""

from dataclasses import dataclass

import numpy as np

from fastuml._core.decisions import TIE, cheapest
from fastuml._data.types import Array
from fastuml.selection._problem import Problem

RULES = ("auto", "one_se", "min")

_CANDIDATE_FACTOR = 3  # so that even the last one is charged


@dataclass(frozen=True)
class ChanceGain:
    """What luck takes off a risk: ``(fixed + relative · risk) · log(candidates)``."""

    fixed: float = 0.0
    relative: float = 0.0

    @classmethod
    def of_squared_error(cls, n_rows: float) -> "ChanceGain":
        return cls(relative=2 / n_rows)

    @classmethod
    def of(cls, problem: Problem, n_independent_targets: int = 1) -> "ChanceGain":
        """Uneven weights count as fewer rows, and uneven costs as dearer mistakes.

        Luck averages out over independent targets, by the square root of their number.
        """
        if not problem.holds_out:
            return cls()
        rows = problem.folds.rows if problem.folds.is_partition else np.unique(problem.layout.rows)
        weights = problem.weights[rows] / problem.weights[rows].sum()
        if problem.cost is None:
            return cls.of_squared_error(n_independent_targets**0.5 / np.square(weights).sum())
        codes, cost = problem.data.codes[rows], problem.cost
        mean = None if problem.amounts is None else weights @ problem.amounts[rows]
        amounts = None if mean is None else np.full(len(cost.labels), mean)
        regrets = cost.expected_regrets(np.eye(len(cost.labels)), amounts)
        # The size of the mistake that a unit of cost belongs to, on average.
        squares = np.square(weights) @ np.square(regrets).sum(axis=1)[codes]
        return cls(fixed=squares / (weights @ regrets.sum(axis=1)[codes] or 1))


@dataclass(frozen=True)
class SizeRule:
    """`n_candidates` counts the features that can move."""

    name: str
    chance: ChanceGain
    n_candidates: int

    def best(self, risks: Array) -> int:
        """The size of least charged risk, among `risks` that start from no feature."""
        if self.name != "min" and self.chance != ChanceGain():
            n_tried = _CANDIDATE_FACTOR * (self.n_candidates - np.arange(len(risks) - 1))
            gains = (self.chance.fixed + self.chance.relative * risks[1:]) * np.log(n_tried)
            risks = risks + np.append(0, gains.cumsum())
        return int(cheapest(np.clip(risks, -1e300, 1e300)))

    def choose(self, risks: Array, standard_errors: Array) -> int:
        """The smaller of `best` and the first size within a standard error of the least risk.

        On many rows a count of mistakes varies from subset to subset by more than the charge, so
        "auto" applies the second limit to classes.
        """
        best, least = self.best(risks), int(risks.argmin())
        if self.name == "one_se" or (self.name == "auto" and self.chance.fixed):
            limit = risks[least] + standard_errors[least] + TIE * abs(risks[least])
            return min(best, int((risks <= limit).argmax()))
        return best
