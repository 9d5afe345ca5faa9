"""Least squares as columns are dropped, in one fold.

With ``H = (AᵀA + alpha·I)⁻¹``, dropping column j subtracts ``H[j]·w[j]/H[j, j]`` from the weights
w. The table ``[H | w | H·Bᵀ]``, where B holds the test rows, shows every such move at a glance, and
one step of Gaussian elimination makes one: O(columns × (columns + test rows)).

If columns are dependent, H is the pseudo-inverse and w has least norm. Such a table is not updated:
the next subset is refitted.
"""

from dataclasses import dataclass

import numpy as np

from fastuml._data.types import Array
from fastuml._kernels import greedy
from fastuml.ridge import FULL_LEVERAGE, cholesky
from fastuml.selection._least_squares._folded import Fit, FoldedDesign, Moves

# Elimination cancels digits. Once an H[j, j] is down to this share, the table is made afresh.
_CANCELLED = 1e-6
_MIN_NULL_SHARE = 1e-14  # the share of the null space that makes a column part of a dependence


@dataclass(frozen=True)
class BackwardUpdater:
    """The table, the fit that it stands for, and the largest that each H[j, j] has been.

    With dependent columns, `null` is an orthonormal basis of the null space, and `null_rows` holds
    the test rows in that basis.
    """

    table: Array
    fit: Fit
    peaks: Array
    null: Array | None = None
    null_rows: Array | None = None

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
        root, null = _inverse_root(A, noise, alpha)
        weights = root @ (root.T @ (A.T @ y))
        for _ in range(2):  # refinement recovers the digits that the normal equations lose
            weights += root @ (root.T @ (A.T @ (y - A @ weights) - alpha * weights))
        whitened = root.T @ B
        leverages += np.einsum("ki,ki->i", whitened, whitened)
        residuals = np.ascontiguousarray(held[n_columns:] - weights.T @ B)
        table = np.ascontiguousarray(np.hstack([root @ root.T, weights, root @ whitened]))
        fit = _fit(table, residuals, leverages.sum(), 1 - leverages if folded.leave_out else None)
        return cls(table, fit, table.diagonal().copy(), null, None if null is None else null.T @ B)

    @property
    def weights(self) -> Array:
        """(columns, targets)."""
        return self.table[:, len(self.table) : len(self.table) + len(self.fit.residuals)]

    def moves(self, positions: slice = slice(None)) -> Moves:
        """The moves that drop each of the columns at `positions`."""
        directions = self.table[positions, len(self.table) + len(self.fit.residuals) :]
        weights, pivots = self.weights[positions], self.table.diagonal()[positions]
        if self.null is None:
            return Moves(directions, -weights / pivots[:, None], -1 / pivots)
        # As alpha → 0, the projection on the null space over alpha outgrows H, where it is not 0.
        null = self.null[positions]
        is_dependent = np.asarray(null.any(axis=1))
        directions = np.where(is_dependent[:, None], null @ self.null_rows, directions)
        pivots = np.where(is_dependent, np.square(null).sum(axis=1), pivots)
        return Moves(directions, -weights / pivots[:, None], ~is_dependent * (-1 / pivots))

    def without(self, j: int) -> "BackwardUpdater | None":
        """None if the smaller subset must be refitted."""
        if self.null is not None:
            return None
        table = np.empty((len(self.table) - 1, self.table.shape[1] - 1))
        greedy.eliminate(self.table, self.table[:, j] / self.table[j, j], j, table)
        peaks = np.maximum(np.concatenate([self.peaks[:j], self.peaks[j + 1 :]]), table.diagonal())
        if (table.diagonal() < _CANCELLED * peaks).any():
            return None
        (u,), (step,), (gain,) = self.moves(slice(j, j + 1))
        residuals, freedom, rest, _ = self.fit
        rest = None if rest is None else rest - gain * u**2
        fit = _fit(table, residuals - step[:, None] * u, freedom + gain * (u @ u), rest)
        return BackwardUpdater(table, fit, peaks)


def _fit(table: Array, residuals: Array, freedom: float, one_minus_leverage: Array | None) -> Fit:
    if one_minus_leverage is None:
        return Fit(residuals, freedom)
    errors = residuals / np.maximum(one_minus_leverage, FULL_LEVERAGE)
    if (is_full := one_minus_leverage <= FULL_LEVERAGE).any():
        # For a row that fits itself exactly, this is the limit of 0 / 0 as alpha → 0.
        weights, directions = np.hsplit(table[:, len(table) :], [len(residuals)])
        own = directions[:, is_full]
        errors[:, is_full] = weights.T @ own / np.maximum(np.square(own).sum(axis=0), 1e-280)
    return Fit(residuals, freedom, one_minus_leverage, errors)


def _inverse_root(A: Array, noise: Array, alpha: float) -> tuple[Array, Array | None]:
    """R with ``R·Rᵀ = H``, and an orthonormal basis of the null space if there is one."""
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
    null = vectors[~is_real].T
    is_dependent = np.square(null).sum(axis=1) > _MIN_NULL_SHARE
    null[is_dependent] = np.linalg.qr((null / scales[:, None])[is_dependent])[0]
    null[~is_dependent] = 0
    return root - null @ (null.T @ root), null
