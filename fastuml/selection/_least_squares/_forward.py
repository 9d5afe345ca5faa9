"""Least squares as columns are added: Gram-Schmidt on the chosen columns, in all folds at once.

Each fold keeps a basis of the chosen columns that is orthonormal on its training rows, and carries
it along on its test rows. What the basis leaves of a candidate, u, changes the fit by
``u·(u·residual)/‖u‖²``. One product of a few vectors with X updates every candidate's ``‖u‖²``, so
a step costs O(rows × features), X is not copied, and no features² matrix exists. Ridge is least
squares with a penalty row ``√alpha`` for each column.

A dependent column changes nothing here. If it is dependent on the training rows only, the fit is
not unique on the test rows. Such a column is called ambiguous, and the caller refits its subsets.
"""

from collections.abc import Iterator

import numpy as np

from fastuml._core.threads import chunks
from fastuml._data import require_memory
from fastuml._data.types import Array
from fastuml.ridge import FULL_LEVERAGE
from fastuml.selection._least_squares._folded import Fit, FoldedDesign, Moves, squared_errors

# Updating ‖u‖² cancels digits. Once it is down to this share, u is worked out from the column.
_CANCELLED = 1e-6
_CACHED_CELLS = 1 << 22


class ForwardUpdater:
    """Arrays have the fold as their first axis. Any intercept is the first basis vector."""

    def __init__(self, folded: FoldedDesign, alpha: float) -> None:
        self.folded, self.alpha, self.design = folded, alpha, folded.design
        self.train, self.test = folded.train[:, None], folded.test[:, None]
        self.y = np.ascontiguousarray(self.design.y.T)
        self.columns = np.empty(0, np.intp)
        self.size = self.first = int(folded.ones is not None)
        n_folds, n_rows = folded.train.shape
        self.basis = np.zeros((n_folds, 8, n_rows))
        self.penalties = np.zeros((n_folds, 8, 8 if alpha else 0))  # the basis on the penalty rows
        self.loadings = np.zeros((n_folds, 8, self.design.n_features if folded.by_row else 0))
        if folded.ones is not None:
            self.basis[:, 0] = folded.ones / np.sqrt(folded.train @ folded.ones**2)[:, None]
        self._restart()
        # Unpenalised training error needs no second set of sums for the test rows.
        self.two_sided = not folded.by_row and (folded.test is not folded.train or alpha > 0)
        self._lengths: dict[int, tuple[Array, Array]] = {}
        self._test_columns: list[Array] = []
        self.ambiguous: list[bool] = []  # for each of the columns

    def move_to(self, subset: Array) -> None:
        """Keep the common start of the current columns and `subset`, and add the rest."""
        shared = min(len(subset), len(self.columns))
        differs = subset[:shared] != self.columns[:shared]
        shared = int(differs.argmax()) if differs.any() else shared
        if shared < len(self.columns):
            self.size = self.first + shared
            del self.ambiguous[shared:]
            self._lengths = {k: each for k, each in self._lengths.items() if k <= self.size}
            self._restart()
        for column in subset[shared:].tolist():
            self._push(column)
        self.columns = subset

    def fits(self) -> list[Fit]:
        fits = []
        for fold, rows in enumerate(self.folded.tests):
            residuals, leverages = self.residuals[fold].take(rows, 1), self.leverages[fold, rows]
            rest = errors = None
            if self.folded.leave_out:
                errors = residuals / np.maximum(rest := 1 - leverages, FULL_LEVERAGE)
            fits.append(Fit(residuals, leverages.sum(), rest, errors))
        return fits

    def adding(self, columns: Array, fits: list[Fit]) -> tuple[Array, Array, Array]:
        """Each column's summed loss, the degrees of freedom that it adds, and its ambiguity."""
        if 50 * len(columns) <= min(self.design.n_features, 800):  # quicker than a pass over X
            return self._recompute(columns, fits)
        lengths, test_lengths = (each.take(columns, 1) for each in self._update_lengths())
        vectors = [self.train * self.residuals]
        if self.two_sided:
            vectors.append(self._through_basis(self.test * self.residuals, self.size))
        products = self._project(np.concatenate(vectors, axis=1))[:, :, columns].swapaxes(1, 2)
        whole = self._lengths[0][0][:, columns]
        is_inexact = lengths + self.alpha < _CANCELLED * whole
        gains = self._gains(np.where(is_inexact, 0, lengths), columns)
        steps = products[:, :, : len(self.y)] * gains[:, :, None]
        if self.folded.by_row:
            losses = np.zeros(len(columns))
            for fold, span, u in self._directions(columns):
                moves = Moves(u, steps[fold, span], gains[fold, span])
                losses[span] += self.folded.losses(fold, fits[fold], moves)
        else:
            totals = np.array([[(fit.residuals**2).sum()] for fit in fits])
            overlaps = products[:, :, -len(self.y) :]
            losses = squared_errors(totals, steps, overlaps, test_lengths).sum(axis=0)
        freedom = gains[0] * test_lengths[0]
        again, is_ambiguous = np.flatnonzero(is_inexact.any(axis=0)), np.zeros(len(columns), bool)
        for band in self.design.bands(len(again)):
            some = again[band]
            losses[some], freedom[some], is_ambiguous[some] = self._recompute(columns[some], fits)
        return losses, freedom, is_ambiguous

    def spans(self, columns: Array) -> Array:
        """Whether each of `columns` would change nothing."""
        spanned = np.empty(len(columns), bool)
        for band in self.design.bands(len(columns)):
            u, _, lengths = self._orthogonalise(some := columns[band])
            gains = self._gains(lengths, some)
            spanned[band] = ~(gains.any(axis=0) | self._find_ambiguous(some, u, gains))
        return spanned

    def _find_ambiguous(self, columns: Array, u: Array, gains: Array) -> Array:
        if gains.all():
            return np.zeros(len(columns), bool)
        noise, intercept = self.folded.noise[columns] ** 2, self.basis[:, : self.first]
        own = self.design.columns(columns).T
        own = own - (self.train * own) @ intercept.swapaxes(1, 2) @ intercept
        varies = (self.train * own * own).sum(axis=2) > noise
        escapes = (self.test * u * u).sum(axis=2) > 1e4 * noise
        return np.asarray(((gains == 0) & varies & escapes).any(axis=0))

    def _restart(self) -> None:
        basis = self.basis[:, : self.size]
        self.residuals = self.y - (self.train * self.y) @ basis.swapaxes(1, 2) @ basis
        self.leverages = np.einsum("fki,fki->fi", basis, basis)

    def _push(self, column: int) -> None:
        if self.size == self.basis.shape[1]:
            self._enlarge()
        u, penalty, lengths = self._orthogonalise(np.array([column]))
        gains = self._gains(lengths, column)
        self.ambiguous.append(bool(self._find_ambiguous(np.array([column]), u, gains)[0]))
        scale = np.sqrt(gains)
        new = self.basis[:, self.size] = u[:, 0] * scale
        if self.alpha:
            self.penalties[:, self.size] = penalty[:, 0] * scale
            self.penalties[:, self.size, self.size] = np.sqrt(self.alpha) * scale[:, 0]
        self.residuals -= (self.y @ (self.folded.train * new)[:, :, None]) * new[:, None]
        self.leverages += new**2
        self.size += 1

    def _enlarge(self) -> None:
        extra = self.size // 2
        size = 20 * (self.basis.size + self.loadings.size + self.penalties.size)
        require_memory(size, f"A subset of {self.size:,} columns", "Lower n_features.")
        self.basis, self.loadings, self.penalties = (
            np.concatenate([each, np.zeros((len(each), extra, each.shape[2]))], axis=1)
            for each in (self.basis, self.loadings, self.penalties)
        )
        if self.alpha:
            self.penalties = np.pad(self.penalties, [(0, 0), (0, 0), (0, extra)])

    def _orthogonalise(self, columns: Array) -> tuple[Array, Array, Array]:
        """What the basis leaves of `columns`: on the rows, on the penalty rows, and its length²."""
        basis, penalties = self.basis[:, : self.size], self.penalties[:, : self.size]
        u = self.design.columns(columns).T
        penalty = np.zeros((len(basis), len(columns), penalties.shape[2]))
        for _ in range(2):  # the second pass removes the rounding errors of the first
            overlaps = (self.train * u) @ basis.swapaxes(1, 2)
            if self.alpha:
                overlaps += penalty @ penalties.swapaxes(1, 2)
                penalty -= overlaps @ penalties
            u = u - overlaps @ basis
        return u, penalty, (self.train * u * u).sum(axis=2) + (penalty**2).sum(axis=2)

    def _gains(self, lengths: Array, columns: Array | int) -> Array:
        """1 / ‖u‖²; zero for a dependent column, which then changes nothing."""
        lengths = lengths + self.alpha
        independent = lengths > self.folded.noise[columns] ** 2
        return np.asarray(np.divide(1, lengths, out=np.zeros_like(lengths), where=independent))

    def _recompute(self, columns: Array, fits: list[Fit]) -> tuple[Array, Array, Array]:
        u, _, lengths = self._orthogonalise(columns)
        gains = self._gains(lengths, columns)
        steps = (self.train * u) @ self.y.T * gains[:, :, None]
        losses = sum(
            self.folded.losses(f, fit, Moves(u[f].take(rows, 1), steps[f], gains[f]))
            for f, (fit, rows) in enumerate(zip(fits, self.folded.tests, strict=True))
        )
        freedom = gains[0] * (u[0] ** 2).sum(axis=1)
        return np.asarray(losses), freedom, self._find_ambiguous(columns, u, gains)

    def _update_lengths(self) -> tuple[Array, Array]:
        """Every column's ‖u‖² on the training and the test rows, from the nearest known size."""
        if not self._lengths:
            masks = self.folded.train, self.folded.test
            if masks[0] is masks[1]:
                self._lengths[0] = self.design.squares[None], self.design.squares[None]
            else:
                both = self.design.masked_squares(np.concatenate(masks))
                self._lengths[0] = both[: len(both) // 2], both[len(both) // 2 :]
        known = max(self._lengths)
        lengths, test_lengths = self._lengths[known]
        for span in chunks(self.size - known, 1, 16):
            new = range(known + span.start, known + span.stop)
            z = self.basis[:, new.start : new.stop]
            vectors = [self.train * z]
            if self.two_sided:
                vectors += [self._through_basis(self.test * z[:, [k - new[0]]], k) for k in new]
            products = self._project(np.concatenate(vectors, axis=1))
            loadings = products[:, : len(new)]
            lengths = lengths - (loadings**2).sum(axis=1)
            if self.two_sided:
                own = (self.test * z * z).sum(axis=2, keepdims=True)
                change = loadings * (2 * products[:, len(new) :] - own * loadings)
                test_lengths = test_lengths - change.sum(axis=1)
            else:
                test_lengths = lengths
            if self.folded.by_row:
                self.loadings[:, new.start : new.stop] = loadings
        self._lengths[self.size] = lengths, test_lengths
        if len(self._lengths) > 4:  # lookahead returns to the last few sizes
            del self._lengths[sorted(self._lengths)[1]]
        return lengths, test_lengths

    def _through_basis(self, vectors: Array, size: int) -> Array:
        """Vectors whose product with a column is that of `vectors` with its u at this `size`."""
        basis = self.basis[:, :size]
        return np.asarray(vectors - self.train * (vectors @ basis.swapaxes(1, 2) @ basis))

    def _project(self, vectors: Array) -> Array:
        products = self.design.project(vectors.reshape(-1, vectors.shape[2]))
        return products.reshape(*vectors.shape[:2], -1)

    def _directions(self, columns: Array) -> Iterator[tuple[int, slice, Array]]:
        """Each fold's u on its test rows, for runs of `columns`."""
        tests, n_features = self.folded.tests, self.design.n_features
        if not self._test_columns and self.folded.test.sum() * n_features <= _CACHED_CELLS:
            every = self.design.columns(slice(None))
            self._test_columns = [np.ascontiguousarray(every[rows].T) for rows in tests]
        bases = [self.basis[f, : self.size].take(rows, 1) for f, rows in enumerate(tests)]
        for span in self.design.bands(len(columns)):
            some = columns[span]
            block = None if self._test_columns else self.design.columns(some)
            for fold, rows in enumerate(tests):
                own = self._test_columns[fold][some] if block is None else block[rows].T
                u = self.loadings[fold, : self.size].take(some, 1).T @ bases[fold]
                yield fold, span, np.subtract(own, u, out=u)
