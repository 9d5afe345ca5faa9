"""The rows on which least squares scores subsets: the data's own, or a few that stand for them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fastuml._data import require_memory
from fastuml._data.folds import Folds
from fastuml._data.types import Array
from fastuml._kernels import greedy
from fastuml.ridge import FULL_LEVERAGE, Design, RFactor, noise_level


class Fit(NamedTuple):
    """A subset's fit, on one fold's test rows. The last two serve leave-one-out."""

    residuals: Array  # (targets, rows)
    freedom: float  # the sum of the leverages, if the test rows are the training rows
    one_minus_leverage: Array | None = None
    errors: Array | None = None  # each row's error when it is left out

    @property
    def has_full_leverage(self) -> bool:
        """Whether some column, such as a level seen once, fits a row by itself.

        The usual formula for that row's leave-one-out error is then 0 / 0.
        """
        rest = self.one_minus_leverage
        return rest is not None and bool(rest.min() <= FULL_LEVERAGE)


class Moves(NamedTuple):
    """Changes of rank one: ``residuals -= outer(step, u)`` and ``leverage += gain·u²``."""

    directions: Array  # (moves, rows)
    steps: Array  # (moves, targets)
    gains: Array


@dataclass(frozen=True)
class FoldedDesign:
    """Regress `design.y` on the column `ones`, if any, and a subset of the design's columns.

    `train` and `test` (folds, rows) count how often each fold uses each row. A classifier's targets
    are each outcome's cost less the first's: `truth` holds them uncentred, and `costs` the
    costs themselves, times the rows' weights.
    """

    design: Design
    ones: Array | None
    train: Array
    test: Array
    offsets: Array  # the length that centring took from each column
    leave_out: bool = False
    truth: Array | None = None
    costs: Array | None = None

    @classmethod
    def from_rows(
        cls,
        design: Design,
        folds: Folds | None,
        leave_out: bool,
        truth: Array | None = None,
        costs: Array | None = None,
    ) -> "FoldedDesign":
        """Without `folds`, one fold trains and tests on every row."""
        train = test = np.ones((1, design.n_rows))
        if folds is not None:
            size = 64 * len(folds) * design.n_rows
            require_memory(size, f"Selection with {len(folds):,} folds", "Use fewer folds.")
            n_rows = design.X.shape[0]
            test = np.array([np.bincount(rows, minlength=n_rows) for rows in folds.tests], float)
            if folds.trains is None:
                train = 1 - test
            else:
                train = np.array([np.bincount(r, minlength=n_rows) for r in folds.trains], float)
            train, test = train.take(folds.rows, axis=1), test.take(folds.rows, axis=1)
        ones = design.roots if design.centred else None
        offsets = np.sqrt(design.weight) * abs(design.x_mean)
        return cls(design, ones, train, test, offsets, leave_out, truth, costs)

    @classmethod
    def from_factors(cls, factors: Sequence[RFactor], centred: bool) -> "FoldedDesign":
        """From the statistics of each fold's test rows; one root trains and tests on itself."""
        means = factors[0].means
        for factor in factors[1:]:
            means = means.merge(factor.means)[0]
        x, y, ones = [], [], []
        for factor in factors:
            # A last row carries the part's weight, and how far its means are from the whole's.
            scale = np.sqrt(factor.means.weight)
            x += [factor.x, scale * (factor.means.x - means.x)]
            y += [factor.y, scale * (factor.means.y - means.y)]
            ones += [np.zeros(len(factor.x)), np.array([scale])]
        test = np.repeat(np.eye(len(factors)), [len(factor.x) + 1 for factor in factors], axis=1)
        return cls(
            Design(np.vstack(x), np.vstack(y), centred=False),
            np.concatenate(ones) if centred else None,
            test if len(factors) == 1 else 1 - test,
            test,
            np.sqrt(means.weight) * abs(means.x),
        )

    @property
    def by_row(self) -> bool:
        """Whether the loss needs each row's error, and not just sums of squares."""
        return self.leave_out or self.costs is not None

    @cached_property
    def tests(self) -> list[Array]:
        return [np.repeat(np.arange(len(mask)), mask.astype(np.intp)) for mask in self.test]

    @cached_property
    def noise(self) -> Array:
        """A column is dependent on others if they leave less of its length than this."""
        return 100 * noise_level(np.sqrt(self.design.squares), self.offsets)

    @cached_property
    def _fold_costs(self) -> list[tuple[Array | None, Array | None]]:
        if self.truth is None or self.costs is None:
            return [(None, None)] * len(self.tests)
        return [(self.truth.take(rows, 1), self.costs.take(rows, 1)) for rows in self.tests]

    def losses(self, fold: int, fit: Fit, moves: Moves) -> Array:
        """The fold's summed loss after each move."""
        if self.by_row:
            return self._scan(fold, fit, moves)[0]
        u = moves.directions
        lengths = np.einsum("ij,ij->i", u, u)
        return squared_errors((fit.residuals**2).sum(), moves.steps, u @ fit.residuals.T, lengths)

    def row_losses(self, fold: int, fit: Fit) -> Array:
        """The loss of each of the fold's test rows, times its weight."""
        if not self.by_row:
            return np.asarray(np.einsum("ti,ti->i", fit.residuals, fit.residuals))
        n_targets, n_rows = fit.residuals.shape
        stay = Moves(np.zeros((1, n_rows)), np.zeros((1, n_targets)), np.zeros(1))
        return self._scan(fold, fit, stay)[1]

    def _scan(self, fold: int, fit: Fit, moves: Moves) -> tuple[Array, Array]:
        totals, by_row = np.empty(len(moves.gains)), np.empty(fit.residuals.shape[1])
        state = fit.residuals, fit.one_minus_leverage, fit.errors, FULL_LEVERAGE
        (directions, steps, gains), costs = moves, self._fold_costs[fold]
        greedy.rank_one_losses(directions, steps, gains, *state, *costs, by_row, totals)
        return totals, by_row


def squared_errors(total: Array | float, steps: Array, overlaps: Array, lengths: Array) -> Array:
    """``‖r − step·u‖²`` from `total` ``‖r‖²``, `overlaps` ``u·r`` and `lengths` ``‖u‖²``."""
    return np.asarray(total - (steps * (2 * overlaps - steps * lengths[..., None])).sum(axis=-1))
