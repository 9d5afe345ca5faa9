"""Least squares on subsets from Gram matrices alone, by the sweep operator.

One sweep adds a column or drops it, and shows what every next one would do to the held-out error,
in O(folds × features × moves so far). It reads only the Gram rows of the columns that have moved.
Gram matrices square the condition number, so whatever they cannot settle to about seven digits goes
to a scorer that works on the rows.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from fastuml._data.types import Array
from fastuml._kernels import greedy
from fastuml.ridge import information_criterion
from fastuml.selection._least_squares._grams import FoldGrams
from fastuml.selection._least_squares._held_out import Coefficients
from fastuml.selection._least_squares._qr import QRScorer
from fastuml.selection._scorer import SubsetScorer

_MIN_SHARE = 1e-6  # of a column's squared length, that the others must leave
_MIN_ERROR = 1e-9  # as a share of the terms that cancel to give it
_ROWS_PER_PASS = 64  # a pass over X is bound by memory up to about this many Gram rows


class SweepScorer(SubsetScorer):
    """A shrinking search needs whole `grams`."""

    def __init__(
        self,
        grams: FoldGrams,
        centred: bool,
        criterion: str,
        shrinks: bool,
        make_fallback: Callable[[], QRScorer],
    ) -> None:
        self.grams, self.criterion, self.shrinks = grams, criterion, shrinks
        self.make_fallback, self.weight = make_fallback, float(grams.weights.sum())
        p, (n_folds, width) = grams.n_columns, grams.squares.shape
        self.n_targets, diagonals = width - p, grams.diagonals
        if shrinks:
            grams.train, grams.test = _sweep_all(grams.train, grams.test, p)
            diagonals = np.stack([grams.train.diagonal(0, 1, 2), grams.test.diagonal(0, 1, 2)], 1)
        self.start = np.empty((n_folds, 1 + self.n_targets, 2, width))
        self.start[:, 0] = diagonals
        for side, rows in enumerate((grams.train, grams.test)):
            self.start[:, 1:, side] = rows[:, grams.slots[p:]]
        self.history = np.empty((grams.train.shape[1], n_folds, 2, width))
        self.tracked, self.errors = self.start.copy(), np.empty(n_folds)
        self.moves, self.subset = np.empty(0, np.intp), b"none"
        self.error = self.min_error = self.first_min_error = 0.0
        self.last_scan = np.arange(p), np.zeros(p)
        self.first_freedom = float(centred)
        if shrinks:  # every later error inherits the rounding of the first
            self._move_to(np.arange(p))
            self.first_min_error = self.min_error if self.error > self.min_error else np.inf
            self.first_freedom += p + grams.penalties[0] @ self.start[0, 0, 0]

    @cached_property
    def fallback(self) -> QRScorer:
        return self.make_fallback()

    def risk(self, subset: Array) -> float:
        if not self._move_to(subset):
            return self.fallback.risk(subset)
        error = self.error / (self.weight * self.n_targets)
        if self.criterion not in ("aic", "bic"):
            return float(error)
        return float(information_criterion(self.criterion, error, self._freedom(), self.weight))

    def coefficients(self, subset: Array) -> Coefficients:
        if not self._move_to(subset):
            return self.fallback.coefficients(subset)
        return Coefficients(subset, self.tracked[:, 1:, 0].take(subset, 2))

    def scan_columns(self, subset: Array, columns: Array, sign: int) -> Array:
        if not self._move_to(subset):
            return self.fallback.scan_columns(subset, columns, sign)
        risks, is_inexact = self._scan(columns, adding=sign > 0)
        if is_inexact.any():
            if sign < 0:
                return self.fallback.scan_columns(subset, columns, sign)
            risks[is_inexact] = self.fallback.scan_columns(subset, columns[is_inexact], sign)
        self.last_scan = columns, risks
        return risks

    def _scan(self, columns: Array, adding: bool) -> tuple[Array, Array]:
        """The risk after sweeping each of `columns`, and where that cannot be trusted."""
        errors = np.full(len(columns), self.error)
        greedy.sweep_changes(self.tracked, self.grams.squares, columns, adding, _MIN_SHARE, errors)
        risks, is_inexact = errors / (self.weight * self.n_targets), ~(errors > self.min_error)
        if self.criterion in ("aic", "bic"):
            pivots, lengths = self.tracked[0, 0][:, columns]
            freedom = self._freedom() + lengths / np.where(is_inexact, 1, pivots)
            risks = information_criterion(self.criterion, risks, freedom, self.weight)
        return risks, is_inexact

    def _freedom(self) -> Array:
        pivots, lengths = self.history[np.arange(len(self.moves)), 0, :, self.moves].T
        return np.asarray(self.first_freedom + (lengths / pivots).sum())

    def _move_to(self, subset: Array) -> bool:
        """Sweep the columns that differ from the start. Return whether the result is accurate."""
        if self.first_min_error == np.inf:
            return False
        if (key := subset.tobytes()) != self.subset:
            grams = self.grams
            wanted = np.full(grams.n_columns, self.shrinks)
            wanted[subset] = not self.shrinks
            n_tracked = n_known = len(self.moves)
            if not (still := wanted[self.moves]).all():
                n_tracked, n_known = 0, int(still.argmin())
                self.tracked[:] = self.start
            wanted[self.moves[:n_known]] = False
            self.moves = np.concatenate([self.moves[:n_known], wanted.nonzero()[0]])
            if grams.train.shape[1] < len(grams.slots):
                self._fetch_rows(n_known)
            rows, state = (grams.train, grams.test, grams.slots), (self.history, self.tracked)
            greedy.sweep(*rows, self.moves, n_tracked, n_known, *state)
            size = greedy.swept_errors(self.tracked, grams.squares, subset, _MIN_SHARE, self.errors)
            self.subset, self.error = key, sum(self.errors.tolist())
            self.min_error = max(_MIN_ERROR * size, self.first_min_error)
        return self.error > self.min_error

    def _fetch_rows(self, n_known: int) -> None:
        """Get the Gram rows that the moves lack, and those of the likeliest next moves."""
        grams, (candidates, risks) = self.grams, self.last_scan
        if len(missing := self.moves[grams.slots[self.moves] < 0]):
            likely = candidates[risks.argsort(kind="stable")]
            grams.extend(np.union1d(missing, likely[grams.slots[likely] < 0][:_ROWS_PER_PASS]))
            known = self.history[:n_known]
            self.history = np.empty((grams.train.shape[1], *known.shape[1:]))
            self.history[:n_known] = known


def _sweep_all(train: Array, test: Array, p: int) -> tuple[Array, Array]:
    """The Gram matrices once all `p` columns are swept; NaN if one is singular."""
    scales = 1 / np.sqrt(train.diagonal(0, 1, 2)[:, :p])
    scales = scales[:, :, None] * scales[:, None]
    try:
        inverse = np.linalg.inv(train[:, :p, :p] * scales) * scales
    except np.linalg.LinAlgError:
        return np.full_like(train, np.nan), test
    inverse = (inverse + inverse.swapaxes(1, 2)) / 2
    coef = inverse @ train[:, :p, p:]
    coef += inverse @ (train[:, :p, p:] - train[:, :p, :p] @ coef)
    change = np.zeros_like(train)
    change[:, :p, :p], change[:, :p, p:], change[:, p:, p:] = inverse, -coef, np.eye(coef.shape[2])
    swept = -change  # the targets' own block of the training matrix is never read
    swept[:, p:, :p] = coef.swapaxes(1, 2)
    return swept, change.swapaxes(1, 2) @ test @ change
