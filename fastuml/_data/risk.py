"""The one definition of a validated risk and of its standard error.

The risk is the weighted mean loss over the held-out rows of all J folds. Folds share training rows,
so their risks are correlated, and the usual s²/J is too small. The squared standard error is

    (1/J + held-out rows / training rows) · s²

after Nadeau and Bengio (2003), "Inference for the generalization error". A few folds may agree by
luck or by stratification, so s² is at least what the spread of the losses within a fold implies.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastuml._data.folds import Folds
from fastuml._data.types import Array


@dataclass(frozen=True, eq=False)
class Layout:
    """The held-out units of some folds, end to end. A unit is a group, or else a row.

    Attributes
    ----------
    rows : the held-out rows, fold by fold
    shares : each unit's share of its fold's weight
    starts : where each fold's units begin, and the last end
    fold_weights : each fold's held-out weight
    overlap : held-out rows over training rows
    units, row_shares : with groups, the unit of each of `rows`, and its share of that unit's weight
    """

    __module__ = "fastuml.validation"  # the public path under which it is stored

    rows: Array
    shares: Array
    starts: Array
    fold_weights: Array
    overlap: float
    units: Array | None = None
    row_shares: Array | None = None

    @classmethod
    def of(
        cls,
        folds: Folds,
        weights: Array | None = None,
        groups: Array | None = None,
        chosen: Sequence[int] | None = None,
    ) -> "Layout":
        """The layout of the `chosen` folds, or of all. `weights` and `groups` cover every row."""
        chosen = range(len(folds)) if chosen is None else chosen
        tests = [folds.tests[fold] for fold in chosen]
        rows = np.concatenate(tests)
        fold_of = np.repeat(np.arange(len(tests)), list(map(len, tests)))
        unit_weights = row_weights = np.ones(len(rows)) if weights is None else weights[rows]
        units = row_shares = None
        if groups is not None:
            keys = fold_of * (int(groups.max()) + 1) + groups[rows]
            _, firsts, units = np.unique(keys, return_index=True, return_inverse=True)
            fold_of, unit_weights = fold_of[firsts], np.bincount(units, row_weights)
            row_shares = row_weights / unit_weights[units]
        totals = np.bincount(fold_of, unit_weights)
        starts = np.append(0, np.bincount(fold_of).cumsum())
        overlap = len(rows) / float(folds.train_sizes[list(chosen)].sum())
        return cls(rows, unit_weights / totals[fold_of], starts, totals, overlap, units, row_shares)

    def pool(self, fold_values: Array) -> Any:
        """The mean over all held-out rows, from each fold's mean along the first axis."""
        return self.fold_weights @ fold_values / self.fold_weights.sum()

    def by_unit(self, row_losses: Array) -> Array:
        """The mean loss of each unit. Here and below, losses lie along the last axis."""
        if self.units is None:
            return row_losses
        order = self.units.argsort(kind="stable")
        starts = np.flatnonzero(np.diff(self.units[order], prepend=-1))
        return np.add.reduceat((self.row_shares * row_losses)[..., order], starts, axis=-1)

    def fold_means(self, losses: Array) -> Array:
        return np.add.reduceat(self.shares * losses, self.starts[:-1], axis=-1)

    def standard_error(self, losses: Array) -> Array:
        """From the losses of the units. It is infinite if one is, or if there is only one."""
        sizes = np.diff(self.starts)
        with np.errstate(invalid="ignore"):
            means = self.fold_means(losses)
            deviations = self.shares * (losses - np.repeat(means, sizes, axis=-1))
            squares = np.add.reduceat(deviations**2, self.starts[:-1], axis=-1)
            within = squares * sizes / np.maximum(sizes - 1, 1)
            error = standard_error(means, within, self.fold_weights, self.overlap)
        return np.where(np.isnan(error) | (len(self.shares) < 2), np.inf, error)


def standard_error(means: Array, variances: Array, fold_weights: Array, overlap: float) -> Array:
    """From each fold's mean loss, and the variance of that mean, along the last axis."""
    shares, n_folds = fold_weights / fold_weights.sum(), len(fold_weights)
    within = variances @ shares
    if n_folds == 1:
        return np.asarray(np.sqrt(within))
    between = (means - (means @ shares)[..., None]) ** 2 @ shares * n_folds / (n_folds - 1)
    return np.asarray(np.sqrt((1 / n_folds + overlap) * np.maximum(between, within)))
