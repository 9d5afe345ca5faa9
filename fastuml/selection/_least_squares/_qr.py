"""The risk of least squares or ridge on subsets, from orthogonal factors of the rows.

Updates are exact while the fit is unique. Where it is not, or a row has a leverage of 1 under
leave-one-out, the subset is refitted with the least norm, as `Ridge(0)` would.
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
from fastuml.selection._scorer import SubsetScorer, moved

_EXACT_FIT = 1e-20  # a smaller share of y's variance is rounding noise, and counts as zero
# One step refits its best candidates, up to this much work. The others keep the risk that the
# update gave, which is that of another least-squares fit.
_MAX_REFIT_WORK, _WORK_PER_CALL = 1 << 28, 1 << 20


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
        return self._risk_of(self._fits(subset))

    def weighted_losses(self, subset: Array) -> list[Array]:
        """Each fold's loss on each of its test rows, times the row's weight."""
        fits = enumerate(self._fits(subset))
        return [self.folded.row_losses(fold, fit) / self.n_averaged for fold, fit in fits]

    def coefficients(self, subset: Array) -> Coefficients:
        updaters = self._shrink_to(subset) if self.shrinks else self._refit(subset)
        columns = self.chain[-1][0] if self.shrinks else subset
        return Coefficients(columns, np.array([updater.weights.T for updater in updaters]))

    def scan_columns(self, subset: Array, columns: Array, sign: int) -> Array:
        risks, is_inexact = (self._adding if sign > 0 else self._dropping)(subset, columns)
        inexact, folded = np.flatnonzero(is_inexact), self.folded
        work = len(folded.tests) * (folded.design.n_rows * len(subset) ** 2 + _WORK_PER_CALL)
        for position in inexact[risks[inexact].argsort(kind="stable")[: _MAX_REFIT_WORK // work]]:
            updaters = self._refit(moved(subset, columns[position, None], sign))
            risks[position] = self._risk_of([updater.fit for updater in updaters])
        return risks

    def scan_groups(self, subset: Array, groups: Sequence[Array], sign: int) -> Array:
        if self.shrinks and sign < 0:
            self._shrink_to(subset)  # so that each group's drop starts from here
        return super().scan_groups(subset, groups, sign)

    def spans(self, subset: Array, columns: Array) -> Array:
        """Whether each of `columns` depends on `subset`, in every fold."""
        self.forward.move_to(subset)
        return self.forward.spans(columns)

    def _adding(self, subset: Array, columns: Array) -> tuple[Array, Array]:
        forward = self.forward
        forward.move_to(subset)
        losses, freedom, is_inexact = forward.adding(columns, fits := forward.fits())
        # Once the rows are interpolated, every one of them has a leverage of 1.
        is_last = self.folded.leave_out and forward.size + 1 >= self.folded.design.n_rows
        is_inexact |= any(forward.ambiguous) or fits[0].has_full_leverage
        is_inexact |= is_last and not self.alpha
        return self._risks(losses, fits[0].freedom + freedom), is_inexact

    def _dropping(self, subset: Array, columns: Array) -> tuple[Array, Array]:
        losses = np.zeros(len(subset))
        for fold, updater in enumerate(self._shrink_to(subset)):
            losses += self.folded.losses(fold, updater.fit, moves := updater.moves())
        freedom = np.full(len(subset), updater.fit.freedom)
        if self.criterion in ("aic", "bic"):
            freedom += moves.gains * np.einsum("ij,ij->i", moves.directions, moves.directions)
        order = self.chain[-1][0].argsort()
        positions = order[np.searchsorted(self.chain[-1][0], columns, sorter=order)]
        is_inexact = np.full(len(columns), updater.fit.has_full_leverage)
        return self._risks(losses, freedom)[positions], is_inexact

    def _risk_of(self, fits: list[Fit]) -> float:
        total = sum(self.folded.row_losses(fold, fit).sum() for fold, fit in enumerate(fits))
        return float(self._risks(np.asarray(total), fits[0].freedom))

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
        fits = self.forward.fits()
        if any(self.forward.ambiguous) or fits[0].has_full_leverage:
            return [updater.fit for updater in self._refit(subset)]
        return fits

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
        cells = size * (n_folds * size + folded.test.sum() + folded.design.n_rows)
        require_memory(32 * cells, f"Dropping from {size:,} columns", "Use ForwardSelector.")
        block, noise = folded.design.columns(subset), folded.noise[subset]
        return [BackwardUpdater.of(folded, f, block, noise, self.alpha) for f in range(n_folds)]
