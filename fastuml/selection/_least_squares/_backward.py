"""Least squares as columns are dropped, in one fold.

With ``H = (AᵀA + alpha·I)⁻¹``, dropping column j subtracts ``H[j]·w[j]/H[j, j]`` from the weights
w. The table ``[H | w | H·Bᵀ]``, where B holds the test rows, shows every such move at a glance, and
one step of Gaussian elimination makes one: O(columns × (columns + test rows)).

If columns are dependent, H is the pseudo-inverse and w has least norm. As alpha → 0, H is ruled by
N/alpha, where N projects on the null space. So N[j] stands for H[j], unless it is zero.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fastuml._data.types import Array
from fastuml._kernels import greedy
from fastuml.ridge import cholesky
from fastuml.selection._least_squares._folded import MIN_NULL_SHARE, Fit, FoldedDesign, Moves

# Elimination cancels digits. Once an H[j, j] is down to this share, the table is made afresh.
_CANCELLED = 1e-6


@dataclass(frozen=True)
class NullSpace:
    """`scaled` (columns, dimension) is an orthonormal basis, for columns divided by `scales`."""

    scaled: Array
    scales: Array
    test_columns: Array

    @cached_property
    def is_dependent(self) -> Array:
        return np.asarray(np.linalg.norm(self.scaled, axis=1) > MIN_NULL_SHARE)

    @cached_property
    def basis(self) -> Array:
        """Orthonormal for the columns as they are, so that ``N = basis·basisᵀ``."""
        basis, dependent = np.zeros_like(self.scaled), self.is_dependent
        basis[dependent] = np.linalg.qr((self.scaled / self.scales[:, None])[dependent])[0]
        return basis

    def without(self, j: int) -> "NullSpace | None":
        scaled = self.scaled
        if self.is_dependent[j]:
            # A Householder reflection leaves column j in the first basis vector alone.
            normal = scaled[j].copy()
            normal[0] += np.copysign(np.linalg.norm(normal), normal[0])
            scaled = scaled[:, 1:] - np.outer(scaled @ normal, 2 * normal[1:] / (normal @ normal))
        rest = (np.delete(each, j, 0) for each in (scaled, self.scales, self.test_columns))
        return NullSpace(*rest) if scaled.shape[1] else None


@dataclass(frozen=True)
class BackwardUpdater:
    """The table, the fit that it stands for, and the largest that each H[j, j] has been."""

    table: Array
    fit: Fit
    peaks: Array
    null: NullSpace | None

    @classmethod
    def of(
        cls, folded: FoldedDesign, fold: int, block: Array, noise: Array, alpha: float
    ) -> "BackwardUpdater":
        """Fit the design's columns `block`, whose rounding errors are below `noise`."""
        train, test, n_columns = folded.train[fold], folded.tests[fold], block.shape[1]
        both, leverages = np.hstack([block, folded.design.y]), np.zeros(len(test))
        if folded.ones is not None:
            unit = folded.ones / np.sqrt(train @ folded.ones**2)
            both -= np.outer(unit, (train * unit) @ both)
            leverages = unit[test] ** 2
        fitted, held = both.repeat(train.astype(np.intp), axis=0), both[test].T
        A, y = fitted[:, :n_columns], fitted[:, n_columns:]
        A[:, np.einsum("ij,ij->j", A, A) <= noise**2] = 0
        B = held[:n_columns]
        root, null = _inverse_root(A, B, noise, alpha)
        weights = root @ (root.T @ (A.T @ y))
        for _ in range(2):  # refinement recovers the digits that the normal equations lose
            weights += root @ (root.T @ (A.T @ (y - A @ weights) - alpha * weights))
        whitened = root.T @ B
        leverages += np.einsum("ki,ki->i", whitened, whitened)
        residuals = np.ascontiguousarray(held[n_columns:] - weights.T @ B)
        table = np.ascontiguousarray(np.hstack([root @ root.T, weights, root @ whitened]))
        fit = _fit(table, residuals, leverages.sum(), 1 - leverages if folded.leave_out else None)
        return cls(table, fit, table.diagonal().copy(), null)

    def moves(self, positions: slice = slice(None)) -> Moves:
        """The moves that drop each of the columns at `positions`."""
        table, weights, size = self.table[positions], self.fit.weights[positions], len(self.table)
        coefs, u = table[:, :size], table[:, size + weights.shape[1] :]
        pivots = self.table.diagonal()[positions]
        if self.null is None:
            return Moves(u, -weights / pivots[:, None], -1 / pivots, coefs)
        basis, is_dependent = self.null.basis, self.null.is_dependent[positions]
        coefs = np.where(is_dependent[:, None], basis[positions] @ basis.T, coefs)
        directions = u.copy()
        directions[is_dependent] = coefs[is_dependent] @ self.null.test_columns
        gains = -1 / coefs[:, positions].diagonal()[:, None]
        return Moves(directions, gains * weights, gains[:, 0] * ~is_dependent, coefs, gains * u)

    def without(self, j: int) -> "BackwardUpdater | None":
        """None if elimination would lose too many digits."""
        (u,), (step,), (gain,), (coef,), _ = self.moves(slice(j, j + 1))
        table, factors = self.table, coef / coef[j]
        if self.null is not None and self.null.is_dependent[j]:
            # H becomes P·H·Pᵀ, for P = I − factors·e_jᵀ. Elimination applies only the first P.
            table = table - np.outer(table[:, j], np.concatenate([coef, 0 * step, u]) / coef[j])
        smaller = np.empty((len(table) - 1, table.shape[1] - 1))
        greedy.eliminate(table, factors, j, smaller)
        peaks = np.maximum(
            np.concatenate([self.peaks[:j], self.peaks[j + 1 :]]), smaller.diagonal()
        )
        if (smaller.diagonal() < _CANCELLED * peaks).any():
            return None
        residuals, _, freedom, left, _ = self.fit
        left = None if left is None else left - gain * u**2
        fit = _fit(smaller, residuals - step[:, None] * u, freedom + gain * (u @ u), left)
        return BackwardUpdater(smaller, fit, peaks, self.null and self.null.without(j))


def _fit(table: Array, residuals: Array, freedom: float, one_minus_leverage: Array | None) -> Fit:
    start, stop = len(table), len(table) + len(residuals)
    weights = table[:, start:stop]
    return Fit(residuals, weights, freedom, one_minus_leverage, lambda rows: table[:, stop + rows])


def _inverse_root(A: Array, B: Array, noise: Array, alpha: float) -> tuple[Array, NullSpace | None]:
    """R with ``R·Rᵀ = H``, and the null space if there is one."""
    size = A.shape[1]
    if not size:
        return np.empty((0, 0)), None
    gram = A.T @ A + alpha * np.eye(size)
    if (lower := cholesky(gram)) is not None:
        return np.linalg.inv(lower.T), None
    scales = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1))
    stacked = np.vstack([A, np.sqrt(alpha) * np.eye(size)]) if alpha else A
    _, values, vectors = np.linalg.svd(np.linalg.qr(stacked / scales, mode="r"))
    values = np.pad(values, (0, size - len(values)))
    is_real = values > np.maximum(np.linalg.norm(vectors * (noise / scales), axis=1), 1e-13)
    root = vectors[is_real].T / values[is_real] / scales[:, None]
    if is_real.all():
        return root, None
    null = NullSpace(vectors[~is_real].T, scales, B)
    return root - null.basis @ (null.basis.T @ root), null
