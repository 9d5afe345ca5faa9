"""The hash of a row, which does not depend on the container that holds it."""

import zlib
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from fastuml._data.features import check_features
from fastuml._data.numbers import to_key
from fastuml._data.rows import count_rows, take_rows
from fastuml._data.table import Cells, Column, Table
from fastuml._data.types import Array, Matrix, MatrixLike
from fastuml._kernels import gate


def hash_rows(X: MatrixLike, rows: Array | None = None) -> Array:
    """A uint64 for each of `rows` of checked features, a raw table or a list of texts.

    Stored fingerprints hold these hashes, so they must never change.
    """
    hashes = np.zeros(count_rows(X) if rows is None else len(rows), np.uint64)
    if not len(hashes):
        return hashes
    is_floats = type(X) is np.ndarray and X.ndim == 2 and X.dtype in (np.float32, np.float64)
    if isinstance(X, Table):  # it keeps its columns for whoever reads them next
        X, rows = _table_numbers(X, slice(None) if rows is None else rows), None
    elif not (is_floats and X.flags.aligned) and getattr(X, "format", None) != "csr":
        X, rows = cell_numbers(X if rows is None else take_rows(X, rows)), None
    rows = np.ascontiguousarray(np.arange(len(hashes)) if rows is None else rows, np.intp)
    if isinstance(X, np.ndarray):
        gate.hash_dense(X, rows, hashes)
    else:
        gate.hash_sparse(X.data, X.indices, X.indptr, rows, hashes)
    return hashes


def cell_numbers(X: MatrixLike) -> Matrix:
    """A number for each cell, the same in every container. Text gets a hash."""
    if sparse.issparse(X):
        return check_features(X)
    if isinstance(X, Cells):
        texts = [_cell_hashes(documents).take(codes) for documents, codes in X.texts]
        numbers = np.column_stack([X.numbers, X.codes, *texts])
    else:
        numbers = _table_numbers(X if isinstance(X, Table) else Table(X), slice(None))
    if gate.all_finite(numbers):
        return numbers
    return np.nan_to_num(numbers, nan=0, posinf=0, neginf=0)


def _table_numbers(table: Table, rows: Array | slice) -> Array:
    if table.is_numeric:
        return table.numbers()[rows]
    n_rows, plain = len(table) if isinstance(rows, slice) else len(rows), table.numeric_positions
    numbers = np.empty((n_rows, table.shape[1]), order="F")
    if plain:
        numbers[:, plain] = table.numbers(plain)[rows]
    for j in set(range(table.shape[1])).difference(plain):
        numbers[:, j] = _column_numbers(table.column(j), rows)
    return numbers


def _column_numbers(column: Column, rows: Array | slice) -> Array:
    if column.numbers is None:
        cells, codes = column.cells, column.codes[rows]
        if len(codes) < len(cells):
            return _cell_hashes([cells[code] for code in codes.tolist()])
        return _cell_hashes(cells).take(codes)
    if column.storage == "vector":  # a fixed mixture of its elements, as float32 would hold them
        weights = np.sqrt(np.arange(column.numbers.shape[1]) + 2)
        return (column.numbers[rows].astype(np.float32) * weights).sum(axis=1)  # type: ignore[no-any-return]
    return column.numbers[rows]


def _cell_hashes(cells: list[Any]) -> Array:
    def number(cell: Any) -> float:
        return float(cell) if isinstance(cell, Real) else number_of_text(to_key(cell))

    def number_of_text(text: str) -> int:
        return zlib.crc32(text.encode("utf-8", "surrogatepass"))

    return np.array([number_of_text(c) if isinstance(c, str) else number(c) for c in cells], float)
