"""Tables of categories, from any container to integer codes."""

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from fastuml._data import check_features, factorize, require_memory
from fastuml._data.features import _check_shape
from fastuml._data.numbers import to_array
from fastuml._data.types import Array, MatrixLike
from fastuml._kernels import bayes
from fastuml.naive_bayes._linear import SparseRows

MAX_CODE = 2**20 - 1
_MAX_OWN_CODE = 2**16 - 1  # larger numbers may be few and far apart, so they are renumbered


@dataclass(frozen=True)
class Table:
    """Row i has the category ``values[j][codes[i, j]]`` in column j.

    `values` is None for the commonest table, of integers from zero, which are their own codes.
    """

    codes: Array
    values: list[list[Any]] | None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.codes.shape

    def __getitem__(self, rows: slice | Array) -> "Table":
        return Table(self.codes[rows], self.values)

    def categories(self) -> Sequence[Sequence[Any]]:
        """For each column, the category that each code stands for. Some may not occur."""
        if self.values is not None:
            return self.values
        if self.codes.dtype == np.uint8:  # one bound for all is quicker to find, and small
            return [range(int(self.codes.max()) + 1)] * self.codes.shape[1]
        return [range(highest + 1) for highest in self.codes.max(axis=0).tolist()]

    def as_numbers(self) -> Array:
        """A number for each cell, the same in any table and any process, to fingerprint rows by."""
        if self.values is None:
            return self.codes
        numbers = [np.array([_as_number(value) for value in column]) for column in self.values]
        return np.column_stack(
            [each[codes] for each, codes in zip(numbers, self.codes.T, strict=True)]
        )


def check_table(X: MatrixLike) -> Table:
    if sparse.issparse(X):
        what = f"A dense copy of X, of shape {X.shape},"
        require_memory(8 * math.prod(X.shape), what, "For sparse rows, use BernoulliNB.")
        X = check_features(X).toarray()
    # Frames skip the gate's conversion to floats, which would confuse large integers.
    cells = np.asarray(X) if hasattr(X, "columns") else to_array(X, "X")
    if cells.dtype.kind in "US" and not isinstance(X, np.ndarray):
        cells = np.asarray(X, dtype=object)  # NumPy turned any numbers, and NaN, into text
    _check_shape(cells.shape, "X")
    if (own := _own_codes(cells)) is not None:
        return Table(own, None)
    names = list(getattr(X, "columns", range(cells.shape[1])))
    codes, values = np.empty(cells.shape, np.int32, order="F"), []
    for j, name in enumerate(names):
        distinct, codes[:, j] = factorize(cells[:, j], name=f"Column {name!r} of X")
        values.append([v.item() if isinstance(v, np.generic) else v for v in distinct.tolist()])
    return Table(codes, values)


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
    return SparseRows(np.ones(indices.size, np.float32), indices, indptr, (n_rows, width))


def are_codes(values: list[Any]) -> bool:
    """Whether sorted categories are integers from zero up, in whatever type."""
    if set(map(type, values)) == {int}:
        return bool(values[0] >= 0 and values[-1] <= MAX_CODE)
    return all(isinstance(v, Real) and 0 <= float(v) <= MAX_CODE and v % 1 == 0 for v in values)


def _as_number(value: Any) -> float:
    if isinstance(value, Real) and abs(float(value)) < 2**24:  # fingerprints round to float32
        return float(value)
    text = f"{float(value):.0f}" if isinstance(value, Real) else str(value)
    return float(zlib.crc32(text.encode(errors="replace")) >> 8)
