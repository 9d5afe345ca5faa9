"""Least squares as columns are added: Gram-Schmidt on the chosen columns, in all folds at once.

Each fold keeps a basis of the chosen columns that is orthonormal on its training rows, and carries
it along on its test rows. What the basis leaves of a candidate, u, changes the fit by
``u·(u·residual)/‖u‖²``. One product of a few vectors with X updates every candidate's ``‖u‖²``, so
a step costs O(rows × features), X is not copied, and no features² matrix exists. Ridge is least
squares with a further row ``√alpha`` for each column.

A dependent column changes nothing here. If it is dependent on the training rows only, the fit of
least norm would predict otherwise: such a column is called ambiguous.
"""

from collections.abc import Iterator

import numpy as np

from fastuml._data import require_memory
from fastuml._data.types import Array
from fastuml.ridge._design import spans
from fastuml.ridge._spectrum import FULL_LEVERAGE
from fastuml.selection._least_squares._layout import Fit, Layout, Moves, squared_errors

# Updating ‖u‖² cancels digits. Once it is down to this share, u is worked out from the column.
_CANCELLED = 1e-6
_CACHED_CELLS = 1 << 22
# Each ambiguous subset costs a factorisation. Past this, any least-squares fit has to do.
_MOST_LEAST_NORM_FEATURES = 500


class Growing:
    """Arrays have the fold as their first axis. Any intercept is the first basis vector."""

    def __init__(self, layout: Layout, alpha: float) -> None:
        self.layout, self.alpha, self.design = layout, alpha, layout.design
        self.train, self.test = layout.train[:, None], layout.test[:, None]
        self.y = np.ascontiguousarray(self.design.y.T)
        self.columns = np.empty(0, np.intp)
        self.size = self.first = int(layout.ones is not None)
        n_folds, n_rows = layout.train.shape
        self.basis = np.zeros((n_folds, 8, n_rows))
        self.penalties = np.zeros((n_folds, 8, 8 if alpha else 0))  # the basis on the further rows
        self.loadings = np.zeros((n_folds, 8, self.design.n_features if layout.by_row else 0))
        if layout.ones is not None:
            self.basis[:, 0] = layout.ones / np.sqrt(layout.train @ layout.ones**2)[:, None]
        self._restart()
        # Unpenalised training error needs no second set of sums for the test rows.
        self.two_sided = not layout.by_row and (layout.test is not layout.train or alpha > 0)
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
        for fold, rows in enumerate(self.layout.tests):
            residuals, leverages = self.residuals[fold].take(rows, 1), self.leverages[fold, rows]
            room = 1 - leverages if self.layout.leave_out else None
            fits.append(Fit(residuals, leverages.sum(), room))
        return fits

    def adding(self, columns: Array, fits: list[Fit]) -> tuple[Array, Array]:
        """The summed loss with each of `columns`, and the degrees of freedom that it adds.

        The loss is NaN for an ambiguous column.
        """
        if 50 * len(columns) <= min(self.design.n_features, 800):  # quicker than a pass over X
            return self._recompute(columns, fits)
        lengths, test_lengths = (each.take(columns, 1) for each in self._update_lengths())
        vectors = [self.train * self.residuals]
        if self.two_sided:
            vectors.append(self._through_basis(self.test * self.residuals, self.size))
        products = self._project(np.concatenate(vectors, axis=1))[:, :, columns].swapaxes(1, 2)
        whole = self._lengths[0][0][:, columns]
        doubtful = lengths + self.alpha < _CANCELLED * whole
        gains = self._gains(np.where(doubtful, 0, lengths), columns)
        steps = products[:, :, : len(self.y)] * gains[:, :, None]
        if self.layout.by_row:
            losses = np.zeros(len(columns))
            for fold, span, u in self._directions(columns):
                moves = _moves(fits[fold], columns[span], u, steps[fold, span], gains[fold, span])
                losses[span] += self.layout.losses(fold, fits[fold], moves)
        else:
            totals = np.array([[(fit.residuals**2).sum()] for fit in fits])
            overlaps = products[:, :, -len(self.y) :]
            losses = squared_errors(totals, steps, overlaps, test_lengths).sum(axis=0)
        freedom = gains[0] * test_lengths[0]
        again = np.flatnonzero(doubtful.any(axis=0))
        for band in self.design.bands(len(again)):
            losses[again[band]], freedom[again[band]] = self._recompute(columns[again[band]], fits)
        return losses, freedom

    @property
    def needs_least_norm(self) -> bool:
        """Whether the fit is ambiguous, or in leave-one-out would be with any further column."""
        is_full = self.layout.leave_out and not self.alpha and self.size + 1 >= self.design.n_rows
        is_narrow = self.design.n_features <= _MOST_LEAST_NORM_FEATURES
        return any(self.ambiguous) or (is_full and is_narrow)

    def spans(self, columns: Array) -> Array:
        """Whether each of `columns` would change nothing."""
        spanned = np.empty(len(columns), bool)
        for band in self.design.bands(len(columns)):
            u, _, lengths = self._orthogonalise(some := columns[band])
            gains = self._gains(lengths, some)
            spanned[band] = ~(gains.any(axis=0) | self._find_ambiguous(some, u, gains))
        return spanned

    def _find_ambiguous(self, columns: Array, u: Array, gains: Array) -> Array:
        if gains.all() or self.design.n_features > _MOST_LEAST_NORM_FEATURES:
            return np.zeros(len(columns), bool)
        noise, intercept = self.layout.noise[columns] ** 2, self.basis[:, : self.first]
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
        u, further, lengths = self._orthogonalise(np.array([column]))
        gains = self._gains(lengths, column)
        self.ambiguous.append(bool(self._find_ambiguous(np.array([column]), u, gains)[0]))
        scale = np.sqrt(gains)
        new = self.basis[:, self.size] = u[:, 0] * scale
        if self.alpha:
            self.penalties[:, self.size] = further[:, 0] * scale
            self.penalties[:, self.size, self.size] = np.sqrt(self.alpha) * scale[:, 0]
        self.residuals -= (self.y @ (self.layout.train * new)[:, :, None]) * new[:, None]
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
        """What the basis leaves of `columns`: on the rows, on the further rows, and its length²."""
        basis, penalties = self.basis[:, : self.size], self.penalties[:, : self.size]
        u = self.design.columns(columns).T
        further = np.zeros((len(basis), len(columns), penalties.shape[2]))
        for _ in range(2):  # the second pass removes the rounding errors of the first
            overlaps = (self.train * u) @ basis.swapaxes(1, 2)
            if self.alpha:
                overlaps += further @ penalties.swapaxes(1, 2)
                further -= overlaps @ penalties
            u = u - overlaps @ basis
        return u, further, (self.train * u * u).sum(axis=2) + (further**2).sum(axis=2)

    def _gains(self, lengths: Array, columns: Array | int) -> Array:
        """1 / ‖u‖²; zero for a dependent column, which then changes nothing."""
        lengths = lengths + self.alpha
        independent = lengths > self.layout.noise[columns] ** 2
        return np.asarray(np.divide(1, lengths, out=np.zeros_like(lengths), where=independent))

    def _recompute(self, columns: Array, fits: list[Fit]) -> tuple[Array, Array]:
        u, _, lengths = self._orthogonalise(columns)
        gains = self._gains(lengths, columns)
        steps = (self.train * u) @ self.y.T * gains[:, :, None]
        losses = sum(
            self.layout.losses(f, fit, _moves(fit, columns, u[f].take(rows, 1), steps[f], gains[f]))
            for f, (fit, rows) in enumerate(zip(fits, self.layout.tests, strict=True))
        )
        losses = np.where(self._find_ambiguous(columns, u, gains), np.nan, losses)
        return np.asarray(losses), gains[0] * (u[0] ** 2).sum(axis=1)

    def _update_lengths(self) -> tuple[Array, Array]:
        """Every column's ‖u‖² on the training and the test rows, from the nearest known size."""
        if not self._lengths:
            masks = self.layout.train, self.layout.test
            if masks[0] is masks[1]:
                self._lengths[0] = self.design.squares[None], self.design.squares[None]
            else:
                both = self.design.masked_squares(np.concatenate(masks))
                self._lengths[0] = both[: len(both) // 2], both[len(both) // 2 :]
        known = max(self._lengths)
        lengths, test_lengths = self._lengths[known]
        for span in spans(self.size - known, 16):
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
            if self.layout.by_row:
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
        tests, n_features = self.layout.tests, self.design.n_features
        if not self._test_columns and self.layout.test.sum() * n_features <= _CACHED_CELLS:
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


def _moves(fit: Fit, columns: Array, u: Array, steps: Array, gains: Array) -> Moves:
    if fit.misses is None or fit.room is None or fit.errors is None:
        return Moves(u, steps, gains)
    errors = fit.errors[:, fit.room <= FULL_LEVERAGE]
    return Moves(u, steps, gains, errors - steps[:, :, None] * fit.misses[columns, None])
