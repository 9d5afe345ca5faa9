"""The held-out losses of many least-squares fits, in one pass over the rows.

Gram matrices give a fold's sum of squared errors. Standard errors also need the spread of the
losses within the fold, and a classifier's risk needs each row's decision.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from fastuml._core.decisions import TIE
from fastuml._core.threads import chunks
from fastuml._data.dataset import Dataset
from fastuml._data.risk import standard_error
from fastuml._data.types import Array

_CELLS_PER_CHUNK = 1 << 20


class Coefficients(NamedTuple):
    """A subset's fit in every fold. `values` is (folds, targets, columns)."""

    columns: Array
    values: Array


@dataclass(frozen=True)
class Fits:
    """Many fits, on the `columns` that any of them uses.

    `values` is (folds, fits, targets, columns), and `means` holds each fold's training means of
    those columns and then of the targets.
    """

    columns: Array
    values: Array
    means: Array

    @classmethod
    def of(cls, fits: Sequence[Coefficients], means: Array) -> "Fits":
        """`means` covers every column of X."""
        (n_folds, n_targets, _), is_used = fits[0].values.shape, np.zeros(means.shape[1], bool)
        is_used[np.concatenate([fit.columns for fit in fits])] = is_used[-n_targets:] = True
        columns, places = np.flatnonzero(is_used[:-n_targets]), is_used.cumsum() - 1
        values = np.zeros((n_folds, len(fits), n_targets, len(columns)))
        for position, fit in enumerate(fits):
            values[:, position][..., places[fit.columns]] = fit.values
        return cls(columns, values, means[:, is_used])

    def sums(self, data: Dataset, tests: Sequence[Array], costs: Array | None = None) -> Array:
        """Sums over each fold's test rows, or groups, as (6, fits, folds). They add over blocks.

        With w a unit's weight and L its weighted loss, they are of 1, w, w², L, L·w and L².
        A classifier's `costs` has each row's loss of each outcome.
        """
        n_folds, n_fits, n_targets, n_columns = self.values.shape
        sums = np.zeros((6, n_fits, n_folds))
        for fold, test in enumerate(tests):
            runs = chunks(len(test), n_fits * n_targets + n_columns, _CELLS_PER_CHUNK)
            for rows in [test[run] for run in runs] if data.groups is None else [test]:
                losses = self._losses(data, fold, rows, costs)
                weights = np.ones(len(rows)) if data.weights is None else data.weights[rows]
                if data.weights is not None:
                    losses *= weights
                if data.groups is not None:
                    units = np.unique(data.groups[rows], return_inverse=True)[1]
                    members = sparse.csr_array((np.ones(len(rows)), (np.arange(len(rows)), units)))
                    losses, weights = losses @ members, weights @ members
                sums[:3, :, fold] += [[len(weights)], [weights.sum()], [weights @ weights]]
                squares = np.einsum("ij,ij->i", losses, losses)
                sums[3:, :, fold] += losses.sum(axis=1), losses @ weights, squares
        return sums

    def _losses(self, data: Dataset, fold: int, rows: Array, costs: Array | None) -> Array:
        """(fits, rows). A classifier's targets are the costs of the outcomes, less the first's."""
        _, n_fits, n_targets, n_columns = self.values.shape
        X, means = data.X, self.means[fold]
        if sparse.issparse(X):
            block = X[rows][:, self.columns].toarray()
        else:
            block = X[rows[:, None], self.columns]
        values = self.values[fold].reshape(n_fits * n_targets, n_columns)
        fitted = (values @ (block - means[:n_columns]).T).reshape(n_fits, n_targets, -1)
        if costs is None:
            fitted -= (data.y[rows].reshape(len(rows), -1) - means[n_columns:]).T
            return np.asarray(np.einsum("fti,fti->fi", fitted, fitted) / n_targets)
        fitted += (means[n_columns:] + tie_breakers(costs))[:, None]
        choices = np.where(fitted.min(axis=1) < 0, fitted.argmin(axis=1) + 1, 0)
        return np.asarray(costs[rows, choices])


def tie_breakers(costs: Array) -> Array:
    """What to add to the fitted cost of each later outcome, so that earlier ones win ties."""
    return np.asarray(TIE * np.ptp(costs) * np.arange(1, costs.shape[1]))


def standard_errors(sums: Array) -> Array:
    """From `Fits.sums` on folds that partition the rows."""
    counts, weights, squared_weights, totals, products, squares = sums
    means = totals / weights
    deviations = np.maximum(squares - means * (2 * products - means * squared_weights), 0)
    variances = deviations / weights**2 * counts / np.maximum(counts - 1, 1)
    return standard_error(means, variances, weights[0], 1 / (weights.shape[1] - 1))
