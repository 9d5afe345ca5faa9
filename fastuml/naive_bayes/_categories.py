"""Tables of categories, from any container to integer codes."""

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from fastuml._data import check_features, factorize, require_memory
from fastuml._data.table import Column, Table
from fastuml._data.types import Array, MatrixLike
from fastuml._kernels import bayes
from fastuml.naive_bayes._linear import SparseRows

MAX_CODE = 2**20 - 1
_MAX_OWN_CODE = 2**16 - 1  # larger numbers may be few and far apart, so they are renumbered


@dataclass(frozen=True)
class Categories:
    """Row i has the category ``values[j][codes[i, j]]`` in column j.

    `values` is None for the commonest table, of integers from zero, which are their own codes.
    """

    codes: Array
    values: list[list[Any]] | None
    has_format_1_hashes: bool = False

    @property
    def shape(self) -> tuple[int, ...]:
        return self.codes.shape

    def __getitem__(self, rows: slice | Array) -> "Categories":
        return replace(self, codes=self.codes[rows])

    def categories(self) -> Sequence[Sequence[Any]]:
        """For each column, the category that each code stands for. Some may not occur."""
        if self.values is not None:
            return self.values
        if self.codes.dtype == np.uint8:  # one bound for all is quicker to find, and small
            return [range(int(self.codes.max()) + 1)] * self.codes.shape[1]
        return [range(highest + 1) for highest in self.codes.max(axis=0).tolist()]

    def __array__(self, dtype: None = None, copy: None = None) -> Array:
        """The cells, by which the one row hash knows these rows."""
        if self.values is None:
            return self.codes
        cells = np.empty(self.shape, object)
        for j, values in enumerate(self.values):
            column = map(values.__getitem__, self.codes[:, j].tolist())
            hashed = map(_format_1_number, column) if self.has_format_1_hashes else column
            cells[:, j] = np.fromiter(hashed, object)
        return cells


def check_categories(X: MatrixLike) -> Categories:
    """The gate for a table whose every cell is a category."""
    if isinstance(X, Categories):
        return X
    if sparse.issparse(X):
        what = f"A dense copy of X, of shape {X.shape},"
        require_memory(8 * math.prod(X.shape), what, "For sparse rows, use BernoulliNB.")
        X = check_features(X).toarray()
    source = (table := Table(X)).source
    if len(source.shape) != 2:
        raise ValueError("X must be a 2D array of rows. Reshape your data with reshape(-1, 1).")
    if table.is_numeric:
        if (
            own := _own_codes(source if type(source) is np.ndarray else table.numbers())
        ) is not None:
            return Categories(own, None)
        if isinstance(X, list | tuple):  # beside a float, NumPy would round a large integer
            table = Table(np.array(X, object))
    codes, values = np.empty(table.shape, np.int32, order="F"), []
    for j in range(table.shape[1]):
        distinct, codes[:, j] = _factorize(table.column(j))
        values.append([v.item() if isinstance(v, np.generic) else v for v in distinct.tolist()])
    return Categories(codes, values)


def _factorize(column: Column) -> tuple[Array, Array]:
    cells, name = np.fromiter(column.cells, object), f"Column {column.name!r} of X"
    try:
        distinct, codes = factorize(cells, name=name)
    except ValueError:
        return factorize(cells[column.codes], name=name)  # the same error, with the right row
    return distinct, codes.take(column.codes)


def _own_codes(cells: Array) -> Array | None:
    """The cells as uint8 or int32, if all are integers from zero up to `_MAX_OWN_CODE`."""
    if cells.dtype.kind not in "biuf" or cells.itemsize > 8 or not cells.dtype.isnative:
        return None
    # As unsigned integers, numbers keep their order, and NaN and negative ones come last.
    highest = float(cells.view(f"u{cells.itemsize}").max().view(cells.dtype))
    if not 0 <= highest <= _MAX_OWN_CODE or np.signbit(highest):
        return None
    codes = cells.astype(np.uint8 if highest < 256 else np.int32, copy=False)
    if cells.dtype.kind == "f" and not (codes == cells).all():
        return None
    return np.require(codes, requirements=["C", "A"])


def sort_categories(values: list[Any], column: int) -> list[Any]:
    try:
        return sorted(values)
    except TypeError:
        kinds = " and ".join(sorted({type(value).__name__ for value in values}))
        raise ValueError(f"Column {column} of X mixes {kinds}. Use one type.") from None


def starts_of(categories: Sequence[Sequence[Any]]) -> Array:
    """Where each column's categories start when they are laid end to end, and the total."""
    return np.cumsum([0, *map(len, categories)])


def locate(codes: Array, starts: Array) -> Array:
    """Each code's int32 place among categories laid end to end; past them if it is too large."""
    positions = np.empty(codes.shape, np.int32)
    bayes.locate_codes(codes, starts.astype(np.int32), int(starts[-1]), positions)
    return positions


def one_hot(positions: Array, width: int) -> SparseRows:
    """Rows with a one at each of their `positions` (rows, columns)."""
    n_rows, n_columns = positions.shape
    indices = positions.ravel()
    indptr = np.arange(0, indices.size + 1, n_columns, dtype=indices.dtype)
    return SparseRows((np.ones(indices.size, np.float32), indices, indptr), (n_rows, width))


def are_codes(values: list[Any]) -> bool:
    """Whether sorted categories are integers from zero up, in whatever type."""
    if set(map(type, values)) == {int}:
        return bool(values[0] >= 0 and values[-1] <= MAX_CODE)
    return all(isinstance(v, Real) and 0 <= float(v) <= MAX_CODE and v % 1 == 0 for v in values)


def _format_1_number(value: Any) -> float:
    """What stood for a category in the fingerprints of format 1, which cannot be converted."""
    if isinstance(value, Real) and abs(float(value)) < 2**24:  # fingerprints round to float32
        return float(value)
    text = f"{float(value):.0f}" if isinstance(value, Real) else str(value)
    return float(zlib.crc32(text.encode(errors="replace")) >> 8)
