"""The risk of least squares or ridge on subsets, from orthogonal factors of the rows."""

from collections.abc import Sequence

import numpy as np

from fastuml._data import require_memory
from fastuml._data.folds import pool_folds
from fastuml._data.types import Array
from fastuml.ridge._path import information_criterion
from fastuml.ridge._spectrum import FULL_LEVERAGE
from fastuml.selection._least_squares._growing import Growing
from fastuml.selection._least_squares._layout import Fit, Layout
from fastuml.selection._least_squares._shrinking import Shrinking
from fastuml.selection._scorer import Risk, SubsetScorer

_EXACT_FIT = 1e-20  # a smaller share of y's variance is rounding noise, and counts as zero


class CarefulScorer(SubsetScorer):
    """`weights` is the test weight of each fold, or of each row for leave-one-out."""

    counts_freedom = True

    def __init__(
        self, layout: Layout, alpha: float, criterion: str, weights: Array, shrinks: bool
    ) -> None:
        self.layout, self.alpha, self.criterion, self.shrinks = layout, alpha, criterion, shrinks
        self.weights, self.weight = weights, float(weights.sum())
        y = layout.design.y
        self.n_averaged = y.shape[1] if layout.paid is None else 1
        self.floor = _EXACT_FIT * (y**2).sum() / y.shape[1] / self.weight
        self.growing = Growing(layout, alpha)
        self.chain: list[tuple[Array, list[Shrinking]]] = []  # each subset within the one before

    def assess(self, subset: Array) -> Risk:
        if self.shrinks:
            fits = [state.fit_with_errors() for state in self._shrink_to(subset)]
        else:
            fits = self._grow_to(subset)
        losses = [self.layout.row_losses(fold, fit) for fold, fit in enumerate(fits)]
        totals = losses[0] if self.layout.leave_out else np.array([each.sum() for each in losses])
        value = float(self._risks(totals.sum(), fits[0].freedom))
        if not value:
            return Risk(0.0)
        error = pool_folds(totals / self.weights / self.n_averaged, self.weights)[1]
        return Risk(value, float(error))

    def adding(self, subset: Array, columns: Array) -> Array:
        fits = self._grow_to(subset)
        if self.growing.needs_least_norm:
            losses, freedom = np.full((2, len(columns)), np.nan)
        else:
            losses, freedom = self.growing.adding(columns, fits)
        for position in np.flatnonzero(np.isnan(losses)):
            states = enumerate(self._factorise(np.append(subset, columns[position])))
            own = (self.layout.row_losses(f, state.fit_with_errors()) for f, state in states)
            losses[position] = sum(each.sum() for each in own)
        return self._risks(losses, fits[0].freedom + freedom)

    def dropping(self, subset: Array, columns: Array) -> Array:
        states = self._shrink_to(subset)
        losses = np.zeros(len(subset))
        for fold, state in enumerate(states):
            moves = state.moves()
            if state.is_stuck:
                moves = moves._replace(stuck_errors=state.stuck_errors())
            losses += self.layout.losses(fold, state.fit_with_errors(), moves)
        freedom = np.full(len(subset), states[-1].fit.freedom)
        if self.criterion in ("aic", "bic"):
            freedom += moves.gains * np.einsum("ij,ij->i", moves.directions, moves.directions)
        order = self.chain[-1][0].argsort()
        positions = order[np.searchsorted(self.chain[-1][0], columns, sorter=order)]
        return self._risks(losses, freedom)[positions]

    def dropping_groups(self, subset: Array, groups: Sequence[Array]) -> Array:
        if self.shrinks:
            self._shrink_to(subset)  # so that each group's drop starts from here
        return super().dropping_groups(subset, groups)

    def spans(self, subset: Array, columns: Array) -> Array:
        """Whether each of `columns` depends on `subset`, in every fold."""
        self.growing.move_to(subset)
        return self.growing.spans(columns)

    def _risks(self, losses: Array, freedom: Array | float) -> Array:
        risks = losses / (self.weight * self.n_averaged)
        if self.criterion in ("aic", "bic"):
            errors = np.maximum(risks, self.floor)
            return information_criterion(self.criterion, errors, np.asarray(freedom), self.weight)
        return risks if self.layout.paid is not None else np.where(risks > self.floor, risks, 0)

    def _grow_to(self, subset: Array) -> list[Fit]:
        self.growing.move_to(subset)
        if any(self.growing.ambiguous):
            return [state.fit_with_errors() for state in self._factorise(subset)]
        fits = self.growing.fits()
        if (room := fits[0].room) is None:
            return fits
        if room.min() <= FULL_LEVERAGE:
            (state,) = self._factorise(subset)
            misses = self.layout.design.project(state.stuck_filter()).T
            return [state.fit_with_errors()._replace(misses=misses)]
        return [fits[0]._replace(errors=fits[0].residuals / room)]

    def _shrink_to(self, subset: Array) -> list[Shrinking]:
        wanted = np.zeros(self.layout.design.n_features, bool)
        wanted[subset] = True
        while self.chain and wanted[self.chain[-1][0]].sum() < len(subset):
            self.chain.pop()
        states: list[Shrinking] = []
        if self.chain:
            columns, states = self.chain[-1]
            if len(columns) == len(subset):
                return states
            for j in np.flatnonzero(~wanted[columns])[::-1].tolist():
                smaller = [state.without(j) for state in states]
                states = [state for state in smaller if state is not None]
            subset = columns[wanted[columns]]
        if len(states) < len(self.layout.tests):
            states = self._factorise(subset)
        self.chain = [*self.chain[-2:], (subset, states)]
        return states

    def _factorise(self, subset: Array) -> list[Shrinking]:
        layout, size = self.layout, len(subset)
        cells = size * (len(layout.tests) * size + layout.test.sum() + layout.design.n_rows)
        require_memory(32 * cells, f"Dropping from {size:,} columns", "Use ForwardSelector.")
        block, noise = layout.design.columns(subset), layout.noise[subset]
        return [Shrinking.of(layout, f, block, noise, self.alpha) for f in range(len(layout.tests))]
