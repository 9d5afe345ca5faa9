"""The rows of a least-squares problem, centred and weighted as they are read."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy import sparse

from fastuml._core.threads import chunks
from fastuml._data import require_memory
from fastuml._data.dataset import Dataset
from fastuml._data.types import Array, Matrix
from fastuml._kernels import products

MAX_THIN_ORDER = 2000  # a larger sparse problem is solved sooner on its rows
_CELLS_PER_BLOCK, _CELLS_IN_CACHE = 1 << 20, 1 << 17
_ROWS_PER_BAND = 1536  # enough for BLAS, and few enough that narrow results stay in the cache
_MAX_THIN_DENSITY = 0.06  # above it, BLAS on dense blocks beats a sparse product


class Design:
    """The problem ``y ≈ A·w``, with ``A = √weights·(X − x_mean)`` and `y` treated likewise.

    Without an intercept the means are zero. A is never held whole, and arithmetic is float64.

    Attributes
    ----------
    n_rows, weight : the number and the total weight of the `rows` that count
    roots : the square root of each one's weight, which is the intercept's column
    is_thin : whether X is so sparse that sparse products beat BLAS
    """

    def __init__(
        self,
        X: Matrix,
        Y: Array,
        weights: Array | None = None,
        rows: Array | None = None,
        *,
        centred: bool = True,
    ) -> None:
        self.X, self.Y, self.weights, self.rows, self.centred = X, Y, weights, rows, centred
        self.n_rows, self.n_features = X.shape[0] if rows is None else len(rows), X.shape[1]
        self._own = np.ones(self.n_rows) if weights is None else self._take(weights)
        self.weight = float(self._own.sum())
        self.roots = np.sqrt(self._own)
        self.is_sparse = sparse.issparse(X)
        self.is_thin = is_thin(X)
        own_y = self._take(Y).reshape(self.n_rows, -1)
        self.y_mean = own_y[0] + self._own @ (own_y - own_y[0]) / self.weight
        self.y_mean *= centred
        self.y = (own_y - self.y_mean) * self.roots[:, None]

    @classmethod
    def of(cls, data: Dataset, centred: bool) -> "Design":
        require_memory_for_columns(data.n_features, data.y[0].size)
        return cls(data.X, data.y, data.weights, data.subset, centred=centred)

    def restrict(self, rows: Array | None) -> "Design":
        """The problem on `rows` of X alone, with their own means."""
        return Design(self.X, self.Y, self.weights, rows, centred=self.centred)

    @property
    def is_wide(self) -> bool:
        return bool(self.n_features >= self.n_rows)

    @cached_property
    def x_mean(self) -> Array:
        """Exact for a constant column, so that centring leaves zeros and not rounding noise."""
        if not self.centred:
            return np.zeros(self.n_features)
        if self.is_sparse:
            mean = self._own @ self._take(self.X) / self.weight
        else:
            mean = self._raw_product(self._own[None])[0] / self.weight
        first = dense(self.X[self.positions[:1]])[0]
        if len(flat := np.flatnonzero(abs(mean - first) < 1e-8 * abs(first))):
            deviations = dense(self._take(self.X[:, flat])) - first[flat]
            mean[flat] = first[flat] + self._own @ deviations / self.weight
        return np.asarray(mean)

    def blocks(
        self, at_least: int = 1, dtype: type = np.float64, among: Array | None = None
    ) -> Iterator[tuple[slice, Array]]:
        """Dense bands of the rows of A, or of ``A[among]``. Each overwrites the one before."""
        positions, roots = self.positions, self.roots
        if among is not None:
            positions, roots = positions[among], roots[among]
        height = min(max(at_least, 32, _CELLS_IN_CACHE // self.n_features), len(roots))
        is_by_column = not self.is_sparse and not self.X.flags.c_contiguous
        buffer = np.empty((height, self.n_features), dtype, "F" if is_by_column else "C")
        centre = products.centre_columns if is_by_column else products.centre_rows
        for span in chunks(len(roots), 1, height):
            X, rows = self.X, positions[span]
            if self.is_sparse:
                X, rows = X[rows].toarray(), np.arange(len(rows))
            centre(X, rows, roots[span], self.x_mean, buffer)
            yield span, buffer[: len(rows)]

    def columns(self, which: Array | slice) -> Array:
        """A new dense array of these columns of A."""
        source = self._by_column if self.is_sparse else self.X
        block = np.subtract(self._take(dense(source[:, which], None)), self.x_mean[which])
        if self.weights is not None:
            block *= self.roots[:, None]
        return np.asarray(block)

    def bands(self, count: int) -> Iterator[slice]:
        """Cut `count` columns into runs that are small enough for `columns`."""
        return chunks(count, 1, max(16, _CELLS_PER_BLOCK // self.X.shape[0]))

    @cached_property
    def split(self) -> tuple[Matrix, Array]:
        """For sparse X, the CSR matrix S and the vector m with ``A = S − roots·mᵀ``.

        Subtracting a mean afterwards cancels digits only in a column that is nearly constant.
        Such a column is centred in S, if that at most doubles its entries.
        """
        S = sparse.csr_array(self._take(self.X), dtype=np.float64)
        with np.errstate(over="ignore"):
            flat = self.weight * self.x_mean**2 > 0.9 * _column_squares(S, self._own)
        if flat.any():
            flat &= np.bincount(S.indices, minlength=self.n_features) > self.n_rows / 2
        if (shift := self.x_mean * flat).any():
            S = S - sparse.csr_array(np.ones((self.n_rows, 1))) @ sparse.csr_array(shift[None])
        if self.weights is not None:
            data = S.data * self.roots.repeat(np.diff(S.indptr))
            S = sparse.csr_array((data, S.indices, S.indptr), S.shape)
        return S, self.x_mean - shift

    @cached_property
    def squares(self) -> Array:
        """The sum of squares of each column of A."""
        if not self.is_sparse:
            return np.asarray(self.masked_squares(np.ones((1, self.n_rows)))[0])
        S, mean = self.split
        with np.errstate(over="ignore", invalid="ignore"):
            totals = _column_squares(S, np.ones(self.n_rows)) - self.weight * mean**2
        return require_no_overflow(np.maximum(totals, 0))

    def masked_squares(self, masks: Array) -> Array:
        """``masks @ A²``, for `masks` of shape (k, rows)."""
        with np.errstate(over="ignore", invalid="ignore"):
            if self.is_sparse:
                S, mean = self.split
                squares = np.array([_column_squares(S, mask) for mask in masks])
                overlaps = 2 * (masks * self.roots) @ S - np.outer(masks @ self._own, mean)
                totals = np.maximum(squares - mean * overlaps, 0)
            else:
                totals = sum(masks[:, span] @ np.square(b, out=b) for span, b in self.blocks())
        return require_no_overflow(totals)

    def bands_times(self, basis: Array) -> Iterator[tuple[slice, Array]]:
        """Bands of the rows of ``A @ basis``, with their places. Each may overwrite the last."""
        if self.is_thin:
            S, mean = self.split
            shift = mean @ basis
            for span in chunks(self.n_rows, 1, _ROWS_PER_BAND):
                yield span, S[span] @ basis - np.outer(self.roots[span], shift)
            return
        buffer = np.empty((min(self.n_rows, _ROWS_PER_BAND), basis.shape[1]))
        for span, block in self.blocks(min(_ROWS_PER_BAND, _CELLS_PER_BLOCK // self.n_features)):
            for part in chunks(len(block), 1, _ROWS_PER_BAND):
                band = np.matmul(block[part], basis, out=buffer[: part.stop - part.start])
                yield slice(span.start + part.start, span.start + part.stop), band

    def project(self, vectors: Array) -> Array:
        """``vectors @ A``, for `vectors` of shape (k, rows)."""
        if self.is_sparse:
            S, mean = self.split
            return np.asarray(vectors @ S - np.outer(vectors @ self.roots, mean))
        if not self.is_near_origin:
            return np.asarray(sum(vectors[:, span] @ block for span, block in self.blocks()))
        scaled = vectors * self.roots
        return np.asarray(self._raw_product(scaled) - np.outer(scaled.sum(axis=1), self.x_mean))

    @property
    def is_plain(self) -> bool:
        """Whether X is large, and BLAS can take it whole, with the means corrected afterwards."""
        whole = not self.is_sparse and self.rows is None and self.weights is None
        return whole and self.n_rows * self.n_features > _CELLS_PER_BLOCK and self.is_near_origin

    @cached_property
    def is_near_origin(self) -> bool:
        """Whether dense X can be centred after a product, at the price of a digit or so."""
        sample = np.arange(0, self.n_rows, max(1, self.n_rows // 32))
        deviations = self.X[self.positions[sample]] - self.x_mean
        spread = np.sqrt(self._own[sample] / self._own[sample].sum()) @ abs(deviations)
        return bool((abs(self.x_mean) * np.sqrt(len(sample)) <= 5 * spread).all())

    @cached_property
    def positions(self) -> Array:
        """Where the rows that count lie in X."""
        return np.arange(self.n_rows, dtype=np.intp) if self.rows is None else self.rows

    @cached_property
    def _by_column(self) -> Matrix:
        return self.X.tocsc()

    def _take(self, values: Matrix) -> Matrix:
        return values if self.rows is None else values[self.rows]

    def _raw_product(self, vectors: Array) -> Array:
        """``vectors @ X[rows]``, for dense X."""
        X = self.X
        if X.dtype == np.float64 and self.rows is None:
            return np.asarray(vectors @ X)
        if X.flags.c_contiguous and len(vectors) == 1:
            totals = np.zeros(self.n_features)  # BLAS would need the rows copied or converted
            products.project(X, self.positions, vectors[0], totals)
            return totals[None]
        if X.dtype == np.float32 and self.rows is None and len(vectors) == 1:
            products.times(X.T, vectors[0], totals := np.empty(self.n_features))
            return totals[None]
        bands = chunks(self.n_rows, 1, max(32, _CELLS_IN_CACHE // self.n_features))
        rows = ((span, span if self.rows is None else self.rows[span]) for span in bands)
        return np.asarray(sum(vectors[:, span] @ X[own] for span, own in rows))


def is_thin(X: Matrix) -> bool:
    return bool(sparse.issparse(X) and X.nnz < _MAX_THIN_DENSITY * X.shape[0] * X.shape[1])


def dense(X: Matrix, dtype: type | None = np.float64) -> Array:
    return np.asarray(X.toarray() if sparse.issparse(X) else X, dtype)


def sparse_gram(S: Matrix) -> Array:
    """``SᵀS`` as a dense array, for CSR of float64."""
    half = np.zeros((S.shape[1], S.shape[1]))
    products.add_half_gram(S.data, S.indices, S.indptr, half)
    return np.asarray(half + half.T)


def _column_squares(S: Matrix, weights: Array) -> Array:
    totals = np.zeros(S.shape[1])
    products.add_squares(S.data, S.indices, S.indptr, np.ascontiguousarray(weights), totals)
    return totals


def require_memory_for_columns(n_columns: int, n_targets: int = 1) -> None:
    """Sparse X can be tiny, and yet have too many columns for a few vectors of that length."""
    size, what = n_columns * (70 + 30 * n_targets), f"A model of {n_columns:,} features"
    require_memory(size, what, "Hash them into fewer buckets, or drop the empty ones.")


def require_no_overflow(squares: Matrix) -> Array:
    if not np.isfinite(squares).all():
        raise ValueError("X or y holds numbers so large that their squares overflow. Rescale them.")
    return np.asarray(squares)
