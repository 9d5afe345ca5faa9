"""From scanned batches to one CSR matrix of counts."""

from functools import cache, lru_cache
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from fastuml._data.types import Array, Matrix
from fastuml._kernels.text import count_rows

Scan: TypeAlias = tuple[bytearray, bytearray]
"""The int32 number of every term in a batch, and the int64 start of each document."""

Rows: TypeAlias = tuple[Array, Array, Array, int]
"""The counts, indices and indptr of a batch, and its largest count."""

_INT32, _INT64 = np.dtype(np.int32), np.dtype(np.int64)
_MAX_INT32 = 2**31 - 1


def count(scan: Scan, columns: Array | None, n_columns: int) -> Rows:
    """Count a scan, which this uses up. `columns` maps its numbers, where they are not columns."""
    numbers, starts = scan
    counts, largest = count_rows(numbers, starts, columns, n_columns)
    return (
        np.frombuffer(counts, _INT32),
        np.frombuffer(numbers, _INT32),
        np.frombuffer(starts, _INT64),
        largest,
    )


def assemble(parts: list[Rows], n_columns: int, dtype: str, binary: bool) -> Matrix:
    """Stack the rows of all batches."""
    if len(parts) == 1:
        counts, indices, indptr, largest = parts[0]
        data = np.ones(len(counts), dtype) if binary else counts.astype(dtype)
    else:
        all_counts, all_indices, all_indptr, maxima = zip(*parts, strict=True)
        indices, largest = np.concatenate(all_indices), max(maxima)
        indptr = np.concatenate([[0], *map(np.diff, all_indptr)]).cumsum()
        if binary:
            data = np.ones(len(indices), dtype)
        else:
            data = np.concatenate(all_counts, dtype=dtype, casting="unsafe")
    if not binary and largest > _largest_exact(dtype):
        place = np.concatenate([part[0] for part in parts]).argmax()
        raise OverflowError(
            f"A term occurs {largest:,} times in the document at index "
            f"{np.searchsorted(indptr, place, 'right') - 1}, which overflows dtype={dtype}. "
            "Use a wider dtype, or binary=True."
        )
    matrix = object.__new__(sparse.csr_matrix)
    vars(matrix).update(_blank(len(indptr) - 1, n_columns))
    index_type = _INT32 if len(indices) <= _MAX_INT32 and len(indptr) <= _MAX_INT32 else _INT64
    matrix.data, matrix.indptr = data, indptr.astype(index_type)
    matrix.indices = indices.astype(index_type, copy=False)
    return matrix


@lru_cache(maxsize=64)
def _blank(n_rows: int, n_columns: int) -> dict[str, Any]:
    """The attributes, arrays aside, of a matrix that is known to be sorted.

    On a few documents, SciPy's constructor would take longer than all the rest.
    """
    empty = sparse.csr_matrix((n_rows, n_columns))
    empty.has_canonical_format = True
    return {**vars(empty), "indptr": None}


@cache
def _largest_exact(dtype: str) -> int:
    kind = np.dtype(dtype).kind
    if kind == "f":
        return int(2 ** (np.finfo(dtype).nmant + 1))
    return 1 if kind == "b" else int(np.iinfo(dtype).max)
