"""The rows on which least squares scores subsets: the data's own, or a few that stand for them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fastuml._data import require_memory
from fastuml._data.folds import Folds
from fastuml._data.types import Array
from fastuml._kernels import greedy
from fastuml.ridge import FULL_LEVERAGE, Design, RFactor, noise_level

_TINY = 1e-280

# A column takes part in a dependence if it has this share of a null vector, all scaled alike.
MIN_NULL_SHARE = 1e-7


class Fit(NamedTuple):
    """A subset's fit, on one fold's test rows.

    Under leave-one-out, a row's error is its residual over `one_minus_leverage`. That is 0 / 0 if
    the row fits itself exactly, as one with a level of its own does. The limit as alpha → 0 is
    ``w·a / a·a``, where a is that row's column of the pseudo-inverse, which `inverse` gives.
    """

    residuals: Array  # (targets, rows)
    weights: Array  # (columns, targets)
    freedom: float  # the sum of the leverages, if the test rows are the training rows
    one_minus_leverage: Array | None
    inverse: Callable[[Array], Array]


class Moves(NamedTuple):
    """Changes of rank one, each with a row of every array.

        residuals -= outer(step, u)      leverage += gain·u²
        weights += outer(coef, step)     pseudo-inverse += outer(coef, dual)

    `duals` may be None if each is ``gain·u``, as it is for an independent column.
    """

    directions: Array  # u
    steps: Array
    gains: Array
    coefs: Array
    duals: Array | None = None


@dataclass(frozen=True)
class FoldedDesign:
    """Regress `design.y` on the column `ones`, if any, and a subset of the design's columns.

    `train` (folds, rows) counts how often each fold trains on each row, and `tests` lists each
    fold's test rows. A classifier's targets are each outcome's cost less the first's: `truth` holds
    them uncentred, and `costs` the costs themselves, times the rows' weights.
    """

    design: Design
    ones: Array | None
    train: Array
    tests: list[Array]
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
        train, tests = np.ones((1, design.n_rows)), [np.arange(design.n_rows)]
        if folds is not None:
            size = 64 * len(folds) * design.n_rows
            require_memory(size, f"Selection with {len(folds):,} folds", "Use fewer folds.")
            places = np.empty(design.X.shape[0], np.intp)
            places[folds.rows] = tests[0]
            train = _count([places[rows] for rows, _ in folds], design.n_rows)
            tests = [places[rows] for rows in folds.tests]
        ones = design.roots if design.centred else None
        offsets = np.sqrt(design.weight) * abs(design.x_mean)
        return cls(design, ones, train, tests, offsets, leave_out, truth, costs)

    @classmethod
    def from_factors(cls, factors: Sequence[RFactor]) -> "FoldedDesign":
        """From the statistics of each fold's test rows; a single one trains and tests on itself."""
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
            np.concatenate(ones) if means.is_centred else None,
            test if len(factors) == 1 else 1 - test,
            list(map(np.flatnonzero, test)),
            np.sqrt(means.weight) * abs(means.x),
        )

    @property
    def by_row(self) -> bool:
        """Whether the loss needs each row's error, and not just sums of squares."""
        return self.leave_out or self.costs is not None

    @cached_property
    def test(self) -> Array:
        """How often each fold tests on each row."""
        return _count(self.tests, self.design.n_rows)

    @cached_property
    def lengths(self) -> Array:
        return np.asarray(np.sqrt(self.design.squares))

    @cached_property
    def noise(self) -> Array:
        """A column is dependent on others if they leave less of its length than this."""
        return 100 * noise_level(self.lengths, self.offsets)

    @cached_property
    def _fold_costs(self) -> list[tuple[Array | None, Array | None]]:
        if self.truth is None or self.costs is None:
            return [(None, None)] * len(self.tests)
        return [(self.truth.take(rows, 1), self.costs.take(rows, 1)) for rows in self.tests]

    def losses(self, fold: int, fit: Fit, moves: Moves, first: int = 0) -> Array:
        """The fold's summed loss after each move, on a run of its test rows from `first` on."""
        u, steps, gains, *_ = moves
        if not self.by_row:
            lengths = np.einsum("ij,ij->i", u, u)
            return squared_errors((fit.residuals**2).sum(), steps, u @ fit.residuals.T, lengths)
        totals, least_left = np.zeros(len(gains)), np.ones(fit.residuals.shape[1])
        state = fit.residuals, fit.one_minus_leverage, *self._fold_costs[fold]
        greedy.rank_one_losses(u, steps, gains, first, *state, FULL_LEVERAGE, least_left, totals)
        if self.leave_out and len(rows := np.flatnonzero(least_left <= FULL_LEVERAGE)):
            errors = _limit_errors(fit, moves, rows, rows - first)
            changes = self._losses_of(fold, errors, rows) - self._losses_of(fold, 0 * errors, rows)
            totals += changes.sum(axis=1)
        return totals

    def row_losses(self, fold: int, fit: Fit) -> Array:
        """The loss of each of the fold's test rows, times its weight."""
        errors = fit.residuals
        if (left := fit.one_minus_leverage) is not None:
            errors = errors / np.maximum(left, FULL_LEVERAGE)
            if len(rows := np.flatnonzero(left <= FULL_LEVERAGE)):
                own = fit.inverse(rows)
                errors[:, rows] = fit.weights.T @ own / np.maximum((own**2).sum(axis=0), _TINY)
        return self._losses_of(fold, errors, slice(None))

    def _losses_of(self, fold: int, errors: Array, rows: Array | slice) -> Array:
        """From `errors` whose last axes are (targets, rows)."""
        truth, costs = self._fold_costs[fold]
        if truth is None or costs is None:
            return np.asarray(np.einsum("...ti,...ti->...i", errors, errors))
        losses, least = costs[0, rows], 0
        for outcome, fitted in enumerate((truth[:, rows] - errors).swapaxes(0, -2), 1):
            losses = np.where(fitted < least, costs[outcome, rows], losses)
            least = np.minimum(least, fitted)
        return losses


def _limit_errors(fit: Fit, moves: Moves, rows: Array, places: Array) -> Array:
    """(moves, targets, rows): ``w·a / a·a`` where a move leaves a leverage of 1, and else zero."""
    u, coefs, own = moves.directions[:, places], moves.coefs, fit.inverse(rows)
    duals = moves.gains[:, None] * u if moves.duals is None else moves.duals[:, places]
    before = coefs @ own
    after = before + (coefs**2).sum(axis=1, keepdims=True) * duals
    products = fit.weights.T @ own + moves.steps[:, :, None] * after[:, None]
    products += (coefs @ fit.weights)[:, :, None] * duals[:, None]
    lengths = (own**2).sum(axis=0) + duals * (before + after)
    assert fit.one_minus_leverage is not None
    is_full = fit.one_minus_leverage[rows] - moves.gains[:, None] * u**2 <= FULL_LEVERAGE
    return np.asarray(products / np.where(is_full & (lengths > 0), lengths, np.inf)[:, None])


def _count(parts: list[Array], n_rows: int) -> Array:
    return np.array([np.bincount(rows, minlength=n_rows) for rows in parts], float)


def squared_errors(total: Array | float, steps: Array, overlaps: Array, lengths: Array) -> Array:
    """``‖r − step·u‖²`` from `total` ``‖r‖²``, `overlaps` ``u·r`` and `lengths` ``‖u‖²``."""
    return np.asarray(total - (steps * (2 * overlaps - steps * lengths[..., None])).sum(axis=-1))
