"""Least squares as columns are added: Gram-Schmidt on the chosen columns, in all folds at once.

Each fold keeps a basis of the chosen columns that is orthonormal on its training rows, and carries
it along on its test rows. What the basis leaves of a candidate, u, changes the fit by
``u·(u·residual)/‖u‖²``. One product of a few vectors with X updates every candidate's ``‖u‖²``, so
a step costs O(rows × features), X is not copied, and no features² matrix exists. Ridge is least
squares with a penalty row ``√alpha`` for each column.

Each basis vector has a dual, whose product with a column is that column's loading on it. For an
independent column the two agree on the training rows. A dependent column leaves a u on the test
rows alone, and its dual keeps the weights at their least norm: this is Greville's recursion for the
pseudo-inverse (1960, "Some applications of the pseudoinverse of a matrix").
"""

import numpy as np

from fastuml._core.threads import chunks
from fastuml._data import require_memory
from fastuml._data.types import Array
from fastuml.selection._least_squares._folded import (
    MIN_NULL_SHARE,
    Fit,
    FoldedDesign,
    Moves,
    squared_errors,
)

# Updating ‖u‖² cancels digits. Once it is down to this share, u is worked out from the column.
_CANCELLED = 1e-6


class ForwardUpdater:
    """Arrays have the fold as their first axis. Any intercept is the first basis vector.

    `coefs` holds the weights on the columns that make each basis vector, and `loadings` each
    column's product with each dual. Only the first `size` rows of these arrays are in use.
    """

    def __init__(self, folded: FoldedDesign, alpha: float) -> None:
        self.folded, self.alpha, self.design = folded, alpha, folded.design
        self.train, self.test = folded.train[:, None], folded.test[:, None]
        self.y = np.ascontiguousarray(self.design.y.T)
        self.columns = np.empty(0, np.intp)
        self.size = self.first = int(folded.ones is not None)
        n_folds, n_rows = folded.train.shape
        self.basis, self.duals = np.zeros((2, n_folds, 8, n_rows))
        self.coefs = np.zeros((n_folds, 8, 9))
        self.loadings = np.zeros((n_folds, 8, self.design.n_features if folded.by_row else 0))
        if folded.ones is not None:
            self.basis[:, 0] = folded.ones / np.sqrt(folded.train @ folded.ones**2)[:, None]
            self.duals[:, 0] = folded.train * self.basis[:, 0]
        self._restart()
        self.fits = list(map(self._fit, range(n_folds)))
        # Unpenalised training error needs no second set of sums for the test rows.
        self.is_held_out = not np.array_equal(self.train, self.test)
        self.two_sided = not folded.by_row and (self.is_held_out or alpha > 0)
        self._lengths: dict[int, tuple[Array, Array]] = {}

    def move_to(self, subset: Array) -> None:
        """Keep the common start of the current columns and `subset`, and add the rest."""
        if np.array_equal(subset, self.columns):
            return
        shared = min(len(subset), len(self.columns))
        differs = subset[:shared] != self.columns[:shared]
        shared = int(differs.argmax()) if differs.any() else shared
        if shared < len(self.columns):
            self.size = self.first + shared
            self._lengths = {k: each for k, each in self._lengths.items() if k <= self.size}
            self._restart()
        self.columns = subset
        for position in range(shared, len(subset)):
            self._push(subset[position : position + 1])
        self.fits = list(map(self._fit, range(len(self.fits))))

    def adding(self, columns: Array) -> tuple[Array, Array]:
        """The summed loss, and the degrees of freedom, once each of `columns` has joined."""
        (losses, freedom), again = np.empty((2, len(columns))), np.arange(len(columns))
        if 50 * len(columns) > min(self.design.n_features, 800):  # else a pass over X is slower
            losses, freedom, is_inexact = (each[columns] for each in self._scan())
            again = again[is_inexact]
        for band in self.design.bands(len(again)):
            u, steps, gains, coefs, duals = self._moves(columns[some := again[band]])
            losses[some], freedom[some] = 0, gains[0] * (u[0] ** 2).sum(axis=1)
            for f, rows in enumerate(self.folded.tests):
                moves = Moves(u[f].take(rows, 1), steps[f], gains[f], coefs[f], duals[f])
                losses[some] += self.folded.losses(f, self.fits[f], moves)
        return losses, self.fits[0].freedom + freedom

    def _fit(self, fold: int) -> Fit:
        """The weights have a zero for any intercept, and a last one for a candidate."""
        rows, size = self.folded.tests[fold], self.size
        coefs, duals = self.coefs[fold, :size, : size + 1].T, self.duals[fold, :size]
        residuals, leverages = self.residuals[fold].take(rows, 1), self.leverages[fold, rows]
        weights, left = coefs @ self.steps[fold], 1 - leverages if self.folded.leave_out else None
        return Fit(residuals, weights, leverages.sum(), left, lambda own: coefs @ duals[:, own])

    def _restart(self) -> None:
        basis = self.basis[:, : self.size]
        self.steps = self.duals[:, : self.size] @ self.y.T
        self.residuals = self.y - self.steps.swapaxes(1, 2) @ basis
        self.leverages = np.einsum("fki,fki->fi", basis, basis)

    def _push(self, column: Array) -> None:
        if (size := self.size) == self.basis.shape[1]:
            self._enlarge()
        u, steps, gains, coefs, duals = self._moves(column)
        scale = np.sqrt(np.where(gains > 0, gains, 1))
        self.basis[:, size], self.duals[:, size] = u[:, 0] * scale, duals[:, 0] / scale
        self.coefs[:, size, : size + 1] = coefs[:, 0] * scale
        self.steps = np.concatenate([self.steps, steps / scale[:, None]], axis=1)
        self.residuals -= steps.swapaxes(1, 2) * u
        self.leverages += self.basis[:, size] ** 2
        self.size += 1

    def _enlarge(self) -> None:
        extra = self.size // 2
        size = 20 * (2 * self.basis.size + self.loadings.size + self.coefs.size)
        require_memory(size, f"A subset of {self.size:,} columns", "Lower n_features.")
        coefs = np.concatenate([self.coefs, self.coefs[:, :, :extra] * 0], axis=2)
        self.basis, self.duals, self.loadings, self.coefs = (
            np.concatenate([each, np.zeros((len(each), extra, each.shape[2]))], axis=1)
            for each in (self.basis, self.duals, self.loadings, coefs)
        )

    def _moves(self, columns: Array) -> tuple[Array, Array, Array, Array, Array]:
        """The fields of the `Moves` that add each of `columns`, in every fold and on every row."""
        size, lengths = self.size, self.folded.lengths
        basis, known = self.basis[:, :size], self.coefs[:, :size, : size + 1]
        u, coefs = self.design.columns(columns).T, np.zeros((len(basis), len(columns), size + 1))
        coefs[..., -1] = 1
        for _ in range(2):  # the second pass removes the rounding errors of the first
            loadings = u @ self.duals[:, :size].swapaxes(1, 2)
            if self.alpha:
                loadings += self.alpha * coefs @ known.swapaxes(1, 2)
            u, coefs = u - loadings @ basis, coefs - loadings @ known
        duals = self.train * u
        squares = np.einsum("fmi,fmi->fm", duals, u) + self.alpha * (coefs**2).sum(axis=2)
        duals *= (gains := self._gains(squares, columns))[:, :, None]
        for fold in np.flatnonzero(~gains.all(axis=1)).tolist():
            # Rounding on a column of tiny values would be a large share of a null vector.
            null = coefs[fold, dependent := gains[fold] == 0]
            parts = abs(null[:, self.first : -1]) * lengths[self.columns[: size - self.first]]
            null[:, self.first : -1] *= parts > MIN_NULL_SHARE * lengths[columns[dependent], None]
            shares = null @ known[fold].T / -(null**2).sum(axis=1, keepdims=True)
            coefs[fold, dependent], duals[fold, dependent] = null, shares @ self.duals[fold, :size]
        return u, duals @ self.y.T, gains, coefs, duals

    def _gains(self, squares: Array, columns: Array | slice) -> Array:
        """1 / ‖u‖², or zero for a dependent column."""
        return np.asarray(1 / np.where(squares > self.folded.noise[columns] ** 2, squares, np.inf))

    def _scan(self) -> tuple[Array, Array, Array]:
        """For every column: the loss, the freedom that it adds, and whether those are inexact."""
        lengths, test_lengths = self._update_lengths()
        vectors = [self.train * self.residuals]
        if self.two_sided:
            vectors.append(self._through_basis(self.test * self.residuals, self.size))
        products = self._project(np.concatenate(vectors, axis=1)).swapaxes(1, 2)
        gains = self._gains(lengths + self.alpha, slice(None))
        is_inexact = lengths + self.alpha < _CANCELLED * self._lengths[0][0]
        gains[is_inexact] = 0
        steps = products[:, :, : len(self.y)] * gains[:, :, None]
        if self.folded.by_row:
            losses = np.sum(list(map(self._scan_rows, range(len(gains)), steps, gains)), axis=0)
        else:
            totals = np.array([[(fit.residuals**2).sum()] for fit in self.fits])
            overlaps = products[:, :, -len(self.y) :]
            losses = squared_errors(totals, steps, overlaps, test_lengths).sum(axis=0)
        return losses, gains[0] * test_lengths[0], np.asarray(is_inexact.any(axis=0))

    def _scan_rows(self, fold: int, steps: Array, gains: Array) -> Array:
        """The fold's loss with each column, from every u on a band of its test rows at a time."""
        rows, size, losses = self.folded.tests[fold], self.size, np.zeros(len(gains))
        basis, loadings = self.basis[fold, :size].take(rows, 1).T, self.loadings[fold, :size]
        # Only leave-one-out reads these.
        coefs = -loadings.T @ self.coefs[fold, :size, : (size + 1) * self.folded.leave_out]
        coefs[:, size:] = 1
        for span, block in self.design.blocks(among=rows):
            block -= basis[span] @ loadings
            moves = Moves(block.T, steps, gains, coefs)
            losses += self.folded.losses(fold, self.fits[fold], moves, span.start)
        return losses

    def _update_lengths(self) -> tuple[Array, Array]:
        """Every column's ‖u‖² on the training and the test rows, from the nearest known size."""
        if not self._lengths:
            both = np.array([self.design.squares] * 2)
            if self.is_held_out:
                both = self.design.masked_squares(np.vstack([self.folded.train, self.folded.test]))
            self._lengths[0] = both[: len(both) // 2], both[len(both) // 2 :]
        known = max(self._lengths)
        lengths, test_lengths = self._lengths[known]
        for span in chunks(self.size - known, 1, 16):
            new = slice(known + span.start, known + span.stop)
            z, vectors = self.basis[:, new], [self.duals[:, new]]
            if self.two_sided:
                sizes = range(new.start, new.stop)
                vectors += [self._through_basis(self.test * self.basis[:, [k]], k) for k in sizes]
            products = self._project(np.concatenate(vectors, axis=1))
            loadings, overlaps = products[:, : z.shape[1]], products[:, z.shape[1] :]
            # This is 1 for an independent column's vector, and 0 for a dependent one's.
            norms = (self.train * z * z).sum(2) + self.alpha * (self.coefs[:, new] ** 2).sum(2)
            lengths = lengths - (norms[:, :, None] * loadings**2).sum(axis=1)
            if self.two_sided:
                own = (self.test * z * z).sum(axis=2, keepdims=True)
                test_lengths = test_lengths - (loadings * (2 * overlaps - own * loadings)).sum(1)
            else:
                test_lengths = lengths
            if self.folded.by_row:
                self.loadings[:, new] = loadings
        self._lengths[self.size] = lengths, test_lengths
        if len(self._lengths) > 4:  # lookahead returns to the last few sizes
            del self._lengths[sorted(self._lengths)[1]]
        return lengths, test_lengths

    def _through_basis(self, vectors: Array, size: int) -> Array:
        """Vectors whose product with a column is that of `vectors` with its u at this `size`."""
        loadings = vectors @ self.basis[:, :size].swapaxes(1, 2)
        return np.asarray(vectors - loadings @ self.duals[:, :size])

    def _project(self, vectors: Array) -> Array:
        products = self.design.project(vectors.reshape(-1, vectors.shape[2]))
        return products.reshape(*vectors.shape[:2], -1)
