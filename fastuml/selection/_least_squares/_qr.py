"""The risk of least squares or ridge on subsets, from orthogonal factors of the rows.

Where columns are dependent, the fit is that of least norm, as with `Ridge(0)`.
"""

from collections.abc import Sequence

import numpy as np

from fastuml._data import require_memory
from fastuml._data.types import Array
from fastuml.ridge import information_criterion
from fastuml.selection._least_squares._backward import BackwardUpdater
from fastuml.selection._least_squares._folded import Fit, FoldedDesign
from fastuml.selection._least_squares._forward import ForwardUpdater
from fastuml.selection._least_squares._held_out import Coefficients
from fastuml.selection._scorer import SubsetScorer

_EXACT_FIT = 1e-20  # a smaller share of y's variance is rounding noise, and counts as zero


class QRScorer(SubsetScorer):
    """`weight` is that of the test rows of all folds."""

    def __init__(
        self, folded: FoldedDesign, alpha: float, criterion: str, weight: float, shrinks: bool
    ) -> None:
        self.folded, self.alpha, self.criterion = folded, alpha, criterion
        self.weight, self.shrinks, y = weight, shrinks, folded.design.y
        self.n_averaged = y.shape[1] if folded.costs is None else 1
        self.min_error = _EXACT_FIT * (y**2).sum() / y.shape[1] / weight
        self.forward = ForwardUpdater(folded, alpha)
        self.chain: list[tuple[Array, list[BackwardUpdater]]] = []  # each within the one before

    def risk(self, subset: Array) -> float:
        fits = self._fits(subset)
        total = sum(self.folded.row_losses(fold, fit).sum() for fold, fit in enumerate(fits))
        return float(self._risks(np.asarray(total), fits[0].freedom))

    def coefficients(self, subset: Array) -> Coefficients:
        weights = np.array([fit.weights.T for fit in self._fits(subset)])
        if self.shrinks:
            return Coefficients(self.chain[-1][0], weights)
        return Coefficients(subset, weights[..., self.forward.first : -1])

    def scan_columns(self, subset: Array, columns: Array, sign: int) -> Array:
        if sign < 0:
            return self._dropping(subset, columns)
        self.forward.move_to(subset)
        return self._risks(*self.forward.adding(columns))

    def scan_groups(self, subset: Array, groups: Sequence[Array], sign: int) -> Array:
        if self.shrinks and sign < 0:
            self._shrink_to(subset)  # so that each group's drop starts from here
        return super().scan_groups(subset, groups, sign)

    def _dropping(self, subset: Array, columns: Array) -> Array:
        losses = np.zeros(len(subset))
        for fold, updater in enumerate(self._shrink_to(subset)):
            losses += self.folded.losses(fold, updater.fit, moves := updater.moves())
        freedom = np.full(len(subset), updater.fit.freedom)
        if self.criterion in ("aic", "bic"):
            freedom += moves.gains * np.einsum("ij,ij->i", moves.directions, moves.directions)
        order = self.chain[-1][0].argsort()
        positions = order[np.searchsorted(self.chain[-1][0], columns, sorter=order)]
        return np.asarray(self._risks(losses, freedom)[positions])

    def _risks(self, losses: Array, freedom: Array | float) -> Array:
        risks = losses / (self.weight * self.n_averaged)
        if self.criterion in ("aic", "bic"):
            errors = np.maximum(risks, self.min_error)
            return information_criterion(self.criterion, errors, np.asarray(freedom), self.weight)
        is_squared = self.folded.costs is None
        return np.where(risks > self.min_error, risks, 0) if is_squared else risks

    def _fits(self, subset: Array) -> list[Fit]:
        if self.shrinks:
            return [updater.fit for updater in self._shrink_to(subset)]
        self.forward.move_to(subset)
        return self.forward.fits

    def _shrink_to(self, subset: Array) -> list[BackwardUpdater]:
        wanted = np.zeros(self.folded.design.n_features, bool)
        wanted[subset] = True
        while self.chain and wanted[self.chain[-1][0]].sum() < len(subset):
            self.chain.pop()
        updaters: list[BackwardUpdater] = []
        if self.chain:
            columns, updaters = self.chain[-1]
            if len(columns) == len(subset):
                return updaters
            for j in np.flatnonzero(~wanted[columns])[::-1].tolist():
                smaller = [updater.without(j) for updater in updaters]
                updaters = [updater for updater in smaller if updater is not None]
            subset = columns[wanted[columns]]
        if len(updaters) < len(self.folded.tests):
            updaters = self._refit(subset)
        self.chain = [*self.chain[-2:], (subset, updaters)]
        return updaters

    def _refit(self, subset: Array) -> list[BackwardUpdater]:
        folded, size, n_folds = self.folded, len(subset), len(self.folded.tests)
        cells = size * (n_folds * size + sum(map(len, folded.tests)) + folded.design.n_rows)
        require_memory(32 * cells, f"Dropping from {size:,} columns", "Use ForwardSelector.")
        block, noise = folded.design.columns(subset), folded.noise[subset]
        return [BackwardUpdater.of(folded, f, block, noise, self.alpha) for f in range(n_folds)]
