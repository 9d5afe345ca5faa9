"""Least squares on subsets from scatter matrices alone, by the sweep operator.

One sweep adds a column or drops it, and shows what every next one would do to the held-out error,
in O(folds × features × moves so far). Scatters square the condition number, so whatever they
cannot settle to about seven digits goes to a scorer that works on the rows.
"""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from fastuml._data.folds import pool_folds
from fastuml._data.types import Array
from fastuml._kernels import greedy
from fastuml.ridge._path import information_criterion
from fastuml.ridge._spectrum import RANK_TOLERANCE
from fastuml.ridge._statistics import Scatter
from fastuml.selection._least_squares._careful import CarefulScorer
from fastuml.selection._scorer import Risk, SubsetScorer

_LEAST_SHARE = 1e-6  # of a column's squared length, that the others must leave
_LEAST_ERROR = 1e-9  # as a share of the terms that cancel to give it


class SweepScorer(SubsetScorer):
    """`parts` holds the scatter of each fold's test rows; a single one trains on itself too."""

    counts_freedom = True

    def __init__(
        self,
        parts: Sequence[Scatter],
        alpha: float,
        centred: bool,
        criterion: str,
        shrinks: bool,
        make_careful: Callable[[], CarefulScorer],
    ) -> None:
        self.criterion, self.shrinks, self.make_careful = criterion, shrinks, make_careful
        self.n_columns, self.n_targets = p, n_targets = parts[0].xy.shape
        self.weights = np.array([part.means.weight for part in parts])
        self.weight = float(self.weights.sum())
        self.train, self.test = _fold_scatters(parts, self.weights)
        diagonal = np.einsum("fii->fi", self.train)
        # A column that varies only by rounding has an infinite size, and so is never trusted.
        noise = self.weight * (RANK_TOLERANCE * parts[0].means.x) ** 2
        faint = (diagonal[:, :p] > 0) & (diagonal[:, :p] + alpha <= noise)
        penalties = np.where(diagonal[:, :p] > 0, alpha, 1)  # any will do for a constant column
        diagonal[:, :p] += penalties
        self.squares = diagonal.copy()
        self.squares[:, :p][faint] = np.inf
        if shrinks:
            self.train, self.test = _sweep_all(self.train, self.test, p)
        self.start = np.empty((len(parts), 1 + n_targets, 2, p + n_targets))
        for side, scatter in enumerate((self.train, self.test)):
            self.start[:, 0, side], self.start[:, 1:, side] = (
                scatter.diagonal(0, 1, 2),
                scatter[:, p:],
            )
        self.history = np.empty((p, len(parts), 2, p + n_targets))
        self.tracked, self.errors = self.start.copy(), np.empty(len(parts))
        self.moves, self.subset = np.empty(0, np.intp), b"none"
        self.error = self.floor = self.first_floor = 0.0
        self.spanned = np.zeros(p, bool)  # columns that are known to add nothing to the subset
        self.first_freedom = float(centred)
        if shrinks:  # every later error inherits the rounding of the first
            self._move_to(np.arange(p))
            self.first_floor = self.floor if self.error > self.floor else np.inf
            self.first_freedom += p + penalties[0] @ self.start[0, 0, 0, :p]

    @cached_property
    def careful(self) -> CarefulScorer:
        return self.make_careful()

    def assess(self, subset: Array) -> Risk:
        if not self._move_to(subset):
            return self.careful.assess(subset)
        risk, spread = pool_folds(self.errors / (self.weights * self.n_targets), self.weights)
        if self.criterion in ("aic", "bic"):
            risk = information_criterion(self.criterion, risk, self._freedom(), self.weight)
        return Risk(float(risk), float(spread))

    def adding(self, subset: Array, columns: Array) -> Array:
        if not self._move_to(subset):
            return self.careful.adding(subset, columns)
        risks, doubtful = self._scan(columns, adding=True)
        if doubtful.any():
            risks[doubtful] = self.assess(subset).value
            if len(asked := np.flatnonzero(doubtful & ~self.spanned[columns])):
                risks[asked] = self.careful.adding(subset, columns[asked])
                self.spanned[columns[asked]] = self.careful.spans(subset, columns[asked])
        return risks

    def dropping(self, subset: Array, columns: Array) -> Array:
        if self._move_to(subset):
            risks, doubtful = self._scan(columns, adding=False)
            if not doubtful.any():
                return risks
        return self.careful.dropping(subset, columns)

    def _scan(self, columns: Array, adding: bool) -> tuple[Array, Array]:
        """The risk after sweeping each of `columns`, and where that cannot be trusted."""
        errors = np.full(len(columns), self.error)
        greedy.sweep_changes(self.tracked, self.squares, columns, adding, _LEAST_SHARE, errors)
        risks, doubtful = errors / (self.weight * self.n_targets), ~(errors > self.floor)
        if self.criterion in ("aic", "bic"):
            pivots, lengths = self.tracked[0, 0][:, columns]
            freedom = self._freedom() + lengths / np.where(doubtful, 1, pivots)
            risks = information_criterion(self.criterion, risks, freedom, self.weight)
        return risks, doubtful

    def _freedom(self) -> Array:
        pivots, lengths = self.history[np.arange(len(self.moves)), 0, :, self.moves].T
        return np.asarray(self.first_freedom + (lengths / pivots).sum())

    def _move_to(self, subset: Array) -> bool:
        """Sweep the columns that differ from the start. Return whether the result is accurate."""
        if self.first_floor == np.inf:
            return False
        if (key := subset.tobytes()) != self.subset:
            wanted = np.full(self.n_columns, self.shrinks)
            wanted[subset] = not self.shrinks
            n_tracked = n_known = len(self.moves)
            if not (still := wanted[self.moves]).all():
                n_tracked, n_known = 0, int(still.argmin())
                self.tracked[:] = self.start
            if self.shrinks or n_tracked < len(self.moves):
                self.spanned[:] = False
            wanted[self.moves[:n_known]] = False
            self.moves = np.concatenate([self.moves[:n_known], wanted.nonzero()[0]])
            state = self.history, self.tracked
            greedy.sweep(self.train, self.test, self.moves, n_tracked, n_known, *state)
            size = greedy.swept_errors(
                self.tracked, self.squares, subset, _LEAST_SHARE, self.errors
            )
            self.subset, self.error = key, sum(self.errors.tolist())
            self.floor = max(_LEAST_ERROR * size, self.first_floor)
        return self.error > self.floor


def _fold_scatters(parts: Sequence[Scatter], weights: Array) -> tuple[Array, Array]:
    """The scatters of each fold's training and test rows, both about the training means.

    Nothing is subtracted, so a column that is constant in training has a scatter of exactly zero.
    Products of different targets are not needed, and are left out.
    """
    (p, n_targets), n_folds = parts[0].xy.shape, len(parts)
    test = np.zeros((n_folds, p + n_targets, p + n_targets))
    for own, part in zip(test, parts, strict=True):
        own[:p, :p], own[:p, p:], own[p:, :p] = part.xx, part.xy, part.xy.T
        own[p:, p:].flat[:: n_targets + 1] = part.yy
    if n_folds == 1:
        return test.copy(), test
    others = 1 - np.eye(n_folds)
    train = (others @ test.reshape(n_folds, -1)).reshape(test.shape)
    means = np.array([np.concatenate([part.means.x, part.means.y]) for part in parts])
    gaps = means - means[np.arange(n_folds) - 1, None]  # (folds, parts), from a training part's
    shares = others * weights
    gaps -= (shares / shares.sum(axis=1, keepdims=True))[:, None] @ gaps
    train += gaps.swapaxes(1, 2) @ (shares[:, :, None] * gaps)
    own = np.einsum("ffi->fi", gaps)
    test += (weights[:, None] * own)[:, :, None] * own[:, None]
    return train, test


def _sweep_all(train: Array, test: Array, p: int) -> tuple[Array, Array]:
    """The scatters once all `p` columns are swept; NaN if one is singular."""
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
    swept = -change  # the targets' own block of the training scatter is never read
    swept[:, p:, :p] = coef.swapaxes(1, 2)
    return swept, change.swapaxes(1, 2) @ test @ change
