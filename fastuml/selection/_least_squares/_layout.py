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
from fastuml.ridge._design import Design
from fastuml.ridge._spectrum import FULL_LEVERAGE, noise_level
from fastuml.ridge._statistics import Root


class Fit(NamedTuple):
    """A subset's fit, on one fold's test rows. The last three serve leave-one-out.

    A row is stuck if it has no room: some column, such as a level seen once, fits it alone.
    """

    residuals: Array  # (targets, rows)
    freedom: float  # the sum of the leverages, if the test rows are the training rows
    room: Array | None = None  # one minus each row's leverage
    errors: Array | None = None  # each row's error when it is left out
    misses: Array | None = None  # (features, stuck rows): the same for each column as a target


class Moves(NamedTuple):
    """Changes of rank one: ``residuals -= outer(step, u)`` and ``leverage += gain·u²``."""

    directions: Array  # (moves, rows)
    steps: Array  # (moves, targets)
    gains: Array
    stuck_errors: Array | None = None  # (moves, targets, stuck rows), for those that stay so


@dataclass(frozen=True)
class Layout:
    """Regress `design.y` on the column `ones`, if any, and a subset of the design's columns.

    `train` and `test` (folds, rows) count how often each fold uses each row. A classifier's targets
    are each outcome's cost less the first's: `truth` holds them uncentred, and `paid` the costs.
    """

    design: Design
    ones: Array | None
    train: Array
    test: Array
    offsets: Array  # the length that centring took from each column
    leave_out: bool = False
    truth: Array | None = None
    paid: Array | None = None

    @classmethod
    def from_rows(
        cls,
        design: Design,
        folds: Folds | None,
        leave_out: bool,
        truth: Array | None = None,
        paid: Array | None = None,
    ) -> "Layout":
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
        return cls(design, ones, train, test, offsets, leave_out, truth, paid)

    @classmethod
    def from_roots(cls, roots: Sequence[Root], centred: bool) -> "Layout":
        """From the statistics of each fold's test rows; one root trains and tests on itself."""
        means = roots[0].means
        for root in roots[1:]:
            means = means.merge(root.means)[0]
        x, y, ones = [], [], []
        for root in roots:
            # A last row carries the part's weight, and how far its means are from the whole's.
            scale = np.sqrt(root.means.weight)
            x += [root.x, scale * (root.means.x - means.x)]
            y += [root.y, scale * (root.means.y - means.y)]
            ones += [np.zeros(len(root.x)), np.array([scale])]
        test = np.repeat(np.eye(len(roots)), [len(root.x) + 1 for root in roots], axis=1)
        return cls(
            Design(np.vstack(x), np.vstack(y), centred=False),
            np.concatenate(ones) if centred else None,
            test if len(roots) == 1 else 1 - test,
            test,
            np.sqrt(means.weight) * abs(means.x),
        )

    @property
    def by_row(self) -> bool:
        """Whether the loss needs each row's error, and not just sums of squares."""
        return self.leave_out or self.paid is not None

    @cached_property
    def tests(self) -> list[Array]:
        return [np.repeat(np.arange(len(mask)), mask.astype(np.intp)) for mask in self.test]

    @cached_property
    def noise(self) -> Array:
        """A column is dependent on others if they leave less of its length than this."""
        return 100 * noise_level(np.sqrt(self.design.squares), self.offsets)

    @cached_property
    def _prices(self) -> list[tuple[Array | None, Array | None]]:
        if self.truth is None or self.paid is None:
            return [(None, None)] * len(self.tests)
        return [(self.truth.take(rows, 1), self.paid.take(rows, 1)) for rows in self.tests]

    def losses(self, fold: int, fit: Fit, moves: Moves) -> Array:
        """The fold's summed loss after each move."""
        if self.by_row:
            return self._scan(fold, fit, moves)[0] + self._stuck_changes(fit, moves)
        u = moves.directions
        lengths = np.einsum("ij,ij->i", u, u)
        return squared_errors((fit.residuals**2).sum(), moves.steps, u @ fit.residuals.T, lengths)

    def row_losses(self, fold: int, fit: Fit) -> Array:
        if not self.by_row:
            return np.asarray(np.einsum("ti,ti->i", fit.residuals, fit.residuals))
        n_targets, n_rows = fit.residuals.shape
        stay = Moves(np.zeros((1, n_rows)), np.zeros((1, n_targets)), np.zeros(1))
        return self._scan(fold, fit, stay)[1]

    def _scan(self, fold: int, fit: Fit, moves: Moves) -> tuple[Array, Array]:
        totals, by_row = np.empty(len(moves.gains)), np.empty(fit.residuals.shape[1])
        state = fit.residuals, fit.room, fit.errors, FULL_LEVERAGE
        (directions, steps, gains, _), prices = moves, self._prices[fold]
        greedy.rank_one_losses(directions, steps, gains, *state, *prices, by_row, totals)
        return totals, by_row

    def _stuck_changes(self, fit: Fit, moves: Moves) -> Array | float:
        """What `_scan` misses by leaving each stuck row its error from before the move."""
        if moves.stuck_errors is None or fit.room is None or fit.errors is None:
            return 0.0
        rows = np.flatnonzero(fit.room <= FULL_LEVERAGE)
        room = fit.room[rows] - moves.gains[:, None] * moves.directions[:, rows] ** 2
        errors = np.concatenate([fit.errors[None, :, rows], moves.stuck_errors])
        if self.truth is None or self.paid is None:
            losses = (errors**2).sum(axis=1)
        else:
            fitted = np.pad(self.truth[:, rows] - errors, [(0, 0), (1, 0), (0, 0)])
            losses = self.paid[fitted.argmin(axis=1), rows]
        return np.asarray(((losses[1:] - losses[0]) * (room <= FULL_LEVERAGE)).sum(axis=1))


def squared_errors(total: Array | float, steps: Array, overlaps: Array, lengths: Array) -> Array:
    """``‖r − step·u‖²`` from `total` ``‖r‖²``, `overlaps` ``u·r`` and `lengths` ``‖u‖²``."""
    return np.asarray(total - (steps * (2 * overlaps - steps * lengths[..., None])).sum(axis=-1))
