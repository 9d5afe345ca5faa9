"""Least squares as columns are dropped, in one fold.

With ``H = (AᵀA + alpha·I)⁻¹``, dropping column j subtracts ``H[j]·w[j]/H[j, j]`` from the weights
w. The table ``[H | w | H·Bᵀ]``, where B holds the test rows, shows every such move at a glance, and
one step of Gaussian elimination makes one: O(columns × (columns + test rows)).

If columns are dependent, H is the pseudo-inverse and w has least norm. As alpha → 0 the inverse is
ruled by N/alpha, where N projects on the null space, so N[j] stands for H[j] unless it is zero.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fastuml._data.types import Array
from fastuml._kernels import greedy
from fastuml.ridge._spectrum import FULL_LEVERAGE
from fastuml.ridge._statistics import cholesky, triangular_factor
from fastuml.selection._least_squares._layout import Fit, Layout, Moves

# Elimination cancels digits. Once an H[j, j] is down to this share, the table is made afresh.
_CANCELLED = 1e-6
_INVOLVED = 1e-14  # the share of the null space that makes a column part of a dependence


@dataclass(frozen=True)
class Dependence:
    """`null` (columns, dimension) is orthonormal for columns divided by `scales`."""

    null: Array
    scales: Array
    test_columns: Array

    @cached_property
    def involved(self) -> Array:
        return np.asarray((self.null**2).sum(axis=1) > _INVOLVED)

    @cached_property
    def basis(self) -> Array:
        """Orthonormal for the columns as they are: ``N = basis·basisᵀ``."""
        basis = np.zeros_like(self.null)
        basis[self.involved] = np.linalg.qr((self.null / self.scales[:, None])[self.involved])[0]
        return basis

    def without(self, j: int) -> "Dependence | None":
        null = self.null
        if self.involved[j]:
            # Reflect, so that only the first null vector has any of column j.
            mirror = null[j].copy()
            mirror[0] += np.copysign(np.linalg.norm(mirror), mirror[0])
            null = null[:, 1:] - np.outer(null @ mirror, mirror[1:] * (2 / (mirror @ mirror)))
        if not null.shape[1]:
            return None
        return Dependence(*(np.delete(a, j, 0) for a in (null, self.scales, self.test_columns)))


@dataclass(frozen=True)
class Shrinking:
    """The table, the fit that it stands for, and the largest that each H[j, j] has been."""

    table: Array
    fit: Fit
    peaks: Array
    dependence: Dependence | None

    @classmethod
    def of(cls, layout: Layout, fold: int, block: Array, noise: Array, alpha: float) -> "Shrinking":
        """Factorise the design's columns `block`, whose rounding errors are below `noise`."""
        train, test, n_columns = layout.train[fold], layout.tests[fold], block.shape[1]
        both, leverages = np.hstack([block, layout.design.y]), np.zeros(len(test))
        if layout.ones is not None:
            unit = layout.ones / np.sqrt(train @ layout.ones**2)
            both -= np.outer(unit, (train * unit) @ both)
            leverages = unit[test] ** 2
        fitted, held = both.repeat(train.astype(np.intp), axis=0), both[test].T
        A, y = fitted[:, :n_columns], fitted[:, n_columns:]
        A[:, np.einsum("ij,ij->j", A, A) <= noise**2] = 0
        B = held[:n_columns]
        root, dependence = _inverse_root(A, B, noise, alpha)
        weights = root @ (root.T @ (A.T @ y))
        for _ in range(2):  # refinement recovers the digits that the normal equations lose
            weights += root @ (root.T @ (A.T @ (y - A @ weights) - alpha * weights))
        whitened = root.T @ B
        leverages += np.einsum("ki,ki->i", whitened, whitened)
        residuals = np.ascontiguousarray(held[n_columns:] - weights.T @ B)
        fit = Fit(residuals, leverages.sum(), 1 - leverages if layout.leave_out else None)
        table = np.hstack([root @ root.T, weights, root @ whitened])
        return cls(np.ascontiguousarray(table), fit, table.diagonal().copy(), dependence)

    def moves(self, positions: Array | slice = slice(None)) -> Moves:
        """The moves that drop each of the columns at `positions`."""
        _, weights, directions = (part[positions] for part in self._parts(self.table))
        pivots = self.table.diagonal()[positions]
        if self.dependence is None:
            return Moves(directions, -weights / pivots[:, None], -1 / pivots)
        basis, free = self.dependence.basis, self.dependence.involved[positions]
        own = basis[positions][free]
        directions, pivots = directions.copy(), pivots.copy()
        directions[free] = own @ (basis.T @ self.dependence.test_columns)
        pivots[free] = (own**2).sum(axis=1)
        return Moves(directions, -weights / pivots[:, None], np.where(free, 0, -1 / pivots))

    def without(self, j: int) -> "Shrinking | None":
        """None if elimination would lose too many digits."""
        (u,), (step,), (gain,), _ = self.moves(slice(j, j + 1))
        room = None if self.fit.room is None else self.fit.room - gain * u**2
        fit = Fit(self.fit.residuals - step[:, None] * u, self.fit.freedom + gain * (u @ u), room)
        table, dependence, size = self.table, self.dependence, len(self.table)
        if dependence is not None and dependence.involved[j]:
            # H becomes P·H·Pᵀ, for P = I − factors·e_jᵀ. Elimination applies only the first P.
            factors = dependence.basis @ dependence.basis[j]
            image = np.concatenate([factors, np.zeros(len(step)), u]) / factors[j]
            table, factors = table - np.outer(table[:, j], image), image[:size]
        else:
            factors = table[:, j] / table[j, j]
        smaller = np.empty((size - 1, table.shape[1] - 1))
        greedy.eliminate(table, factors, j, smaller)
        dependence = dependence and dependence.without(j)
        peaks = np.maximum(
            np.concatenate([self.peaks[:j], self.peaks[j + 1 :]]), smaller.diagonal()
        )
        if (smaller.diagonal() < _CANCELLED * peaks).any():
            return None
        return replace(self, table=smaller, fit=fit, peaks=peaks, dependence=dependence)

    def fit_with_errors(self) -> Fit:
        """`fit`, with leave-one-out errors if it has `room`."""
        if (room := self.fit.room) is None:
            return self.fit
        errors = self.fit.residuals / np.maximum(room, FULL_LEVERAGE)
        if self.is_stuck:
            # For a row that fits itself exactly, this is the limit of 0/0 as alpha → 0.
            weights, own = self._parts(self.table)[1], self._stuck_directions()
            errors[:, room <= FULL_LEVERAGE] = weights.T @ own / _squares(own)
        return self.fit._replace(errors=errors)

    @property
    def is_stuck(self) -> bool:
        return self.fit.room is not None and bool(self.fit.room.min() <= FULL_LEVERAGE)

    def stuck_filter(self) -> Array:
        """The matrix (stuck rows, rows) that turns any target into its errors on the stuck rows."""
        own = self._stuck_directions()
        return np.asarray(own.T @ self._parts(self.table)[2] / _squares(own)[:, None])

    def stuck_errors(self) -> Array:
        """(columns, targets, stuck rows): the limit ``w·d / d·d``, after dropping each column.

        Dropping j subtracts ``factors[j]`` times their jth entries from both w and d.
        """
        (factors, weights, _), own = self._parts(self.table), self._stuck_directions()
        if self.dependence is not None:
            basis, free = self.dependence.basis, self.dependence.involved[:, None]
            factors = np.where(free, basis @ basis.T, factors)
        factors = factors / factors.diagonal()[:, None]
        overlaps = factors @ own
        rest = overlaps - _squares(factors.T)[:, None] * own
        products = weights.T @ own - weights[:, :, None] * rest[:, None]
        products -= (factors @ weights)[:, :, None] * own[:, None]
        lengths = _squares(own) - own * (overlaps + rest)
        # No length is left where the row is no longer stuck, and then its error is not read.
        return np.asarray(products / np.maximum(lengths, 1e-16 * _squares(own))[:, None])

    def _stuck_directions(self) -> Array:
        assert self.fit.room is not None
        return self._parts(self.table)[2][:, self.fit.room <= FULL_LEVERAGE]

    def _parts(self, table: Array) -> tuple[Array, Array, Array]:
        first, second = len(table), len(table) + len(self.fit.residuals)
        return table[:, :first], table[:, first:second], table[:, second:]


def _squares(columns: Array) -> Array:
    return np.asarray(np.maximum((columns**2).sum(axis=0), 1e-280))


def _inverse_root(
    A: Array, B: Array, noise: Array, alpha: float
) -> tuple[Array, Dependence | None]:
    """R with ``R·Rᵀ = H``, and the null space if there is one."""
    size = A.shape[1]
    if not size:
        return np.empty((0, 0)), None
    gram = A.T @ A + alpha * np.eye(size)
    if (lower := cholesky(gram)) is not None:
        return np.linalg.inv(lower.T), None
    scales = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1))
    stacked = np.vstack([A, np.sqrt(alpha) * np.eye(size)]) / scales
    _, values, vectors = np.linalg.svd(triangular_factor(stacked))
    real = values > np.maximum(np.linalg.norm(vectors * (noise / scales), axis=1), 1e-13)
    root = vectors[real].T / values[real] / scales[:, None]
    if real.all():
        return root, None
    dependence = Dependence(vectors[~real].T, scales, B)
    return root - dependence.basis @ (dependence.basis.T @ root), dependence
