"""Feature matrices, from any container to the two that kernels read: dense and CSR."""

from typing import Any

import numpy as np
from narwhals.dependencies import is_polars_dataframe
from scipy import sparse

from fastuml._data.numbers import (
    FLOAT32,
    FLOAT64,
    describe_non_finite,
    find_non_finite,
    is_pandas,
    refuse_cell,
    require_finite,
    to_array,
    to_floats,
)
from fastuml._data.types import Array, Matrix, MatrixLike
from fastuml._kernels.gate import Structure, all_finite, inspect_compressed

MAX_FEATURES = 2**31 - 1
_INDEX_TYPES = (np.dtype(np.int32), np.dtype(np.int64))


def check_features(
    X: MatrixLike,
    *,
    name: str = "X",
    allow_fortran: bool = False,
    allow_csc: bool = False,
    allow_bytes: bool = False,
    allow_gaps: bool = False,
) -> Matrix:
    """Return `X` as a finite, non-empty matrix that kernels can read. `X` itself never changes.

    Dense input becomes a C-ordered array and sparse input CSR; float32 stays and other numbers
    become float64. Input that is already so is not copied. A CSR result has no duplicate entries,
    but may have unsorted columns and stored zeros. A caller that can read a Fortran-ordered array,
    a CSC matrix, or a C-ordered array of uint8 or bool (as uint8) may allow those to stay.
    With `allow_gaps`, a missing value is NaN.
    """
    if type(X) is np.ndarray:
        dtype = X.dtype
        ready = (dtype is FLOAT64 or dtype is FLOAT32) and X.ndim == 2 and X.size
        if (
            ready
            and (flags := X.flags).c_contiguous
            and flags.aligned
            and all_finite(X, allow_gaps)
        ):
            return X
    elif sparse.issparse(X):
        return _check_sparse(X, name, allow_csc, allow_gaps)
    elif is_pandas(X, "DataFrame") and len(X) > 64 and hasattr(X, "sparse") and X.shape[1]:
        # SciPy's implicit value is zero; pandas' may be anything.
        if all(dtype.fill_value == 0 for dtype in set(X.dtypes)):
            return _check_sparse(X.sparse.to_coo(), name, allow_gaps=allow_gaps)
    elif is_polars_dataframe(X):  # it would pass dates off as numbers
        kinds: list[Any] = list(map(type, X.dtypes))  # a narwhals frame is too slow for one row
        for kind in set(kinds):
            if kind.is_temporal():
                column = X.columns[kinds.index(kind)]
                raise ValueError(f"{name} has the type {kind} in column {column!r}, not numbers.")
    if allow_bytes and isinstance(X, np.ndarray) and X.dtype.char in "B?" and X.flags.c_contiguous:
        _check_shape(X.shape, name)
        return to_array(X, name).view(np.uint8)
    array = to_floats(X, name, allow_fortran=allow_fortran, allow_gaps=allow_gaps)
    _check_shape(array.shape, name)
    require_finite(array, X, name, allow_gaps=allow_gaps)
    return array


def check_as_stored(X: MatrixLike) -> Matrix:
    """`check_features`, keeping every layout that a matrix product can read without a copy."""
    return check_features(X, allow_fortran=True, allow_csc=True, allow_bytes=True)


def _check_shape(shape: tuple[int, ...], name: str) -> None:
    if len(shape) != 2:
        raise ValueError(
            f"{name} must be a 2D array of rows and features, but has shape {shape}. Reshape your "
            "data with reshape(-1, 1) if it is one feature, or reshape(1, -1) if it is one row."
        )
    if 0 in shape:
        what = "feature" if shape[0] else "sample"
        raise ValueError(
            f"{name} has 0 {what}(s) (shape={shape}) while a minimum of 1 is required."
        )
    if shape[1] > MAX_FEATURES:
        raise ValueError(f"{name} has {shape[1]:,} features; the limit is {MAX_FEATURES:,}.")


def working_dtype(X: Matrix) -> np.dtype[Any]:
    """The precision of a model fitted on checked features."""
    return FLOAT32 if X.dtype == FLOAT32 else FLOAT64


def _check_sparse(
    X: MatrixLike, name: str, allow_csc: bool = False, allow_gaps: bool = False
) -> Matrix:
    _check_shape(X.shape, name)
    if X.format == "csc" and allow_csc:
        X, duplicates = _check_compressed(X, name)
        if not duplicates and all_finite(X.data):
            return X
    if X.format != "csr":
        X = _to_csr(X, name)
    X, duplicates = _check_compressed(X, name)
    if duplicates:
        # A new matrix, because the caller's may wrongly claim to be in canonical form.
        X = sparse.csr_array((X.data, X.indices, X.indptr), X.shape, copy=True)
        X.sum_duplicates()
    if (position := find_non_finite(X.data, allow_gaps)) is not None:
        row = np.searchsorted(X.indptr, position, side="right") - 1
        refuse_cell(name, X, (row, X.indices[position]), describe_non_finite(X.data[position]))
    return X


def _to_csr(X: MatrixLike, name: str) -> Matrix:
    """SciPy's conversions trust a matrix's parts, so those are checked, or its constructor does.

    Values become floats first: repeated entries are summed, which overflows narrow integers.
    """
    if X.format == "csc":
        return _check_compressed(X, name)[0].tocsr()
    if X.format == "bsr":
        X = _check_blocks(X, name)
    elif X.format == "lil":
        lengths = list(map(len, X.rows))
        if len(lengths) != X.shape[0] or lengths != list(map(len, X.data)):
            raise ValueError(f"{name} is malformed: its rows and data do not fit its shape.")
    try:
        if X.format == "coo":
            X = sparse.coo_array((to_floats(X.data, name), (X.row, X.col)), X.shape)
        elif X.format == "dia":
            # A diagonal beyond the edge is empty, and a far one would overflow SciPy's sums.
            X = sparse.dia_array((to_floats(X.data, name), X.offsets), X.shape)
            inside = (-X.shape[0] < X.offsets) & (X.offsets < X.shape[1])
            X = sparse.dia_array((X.data[inside], X.offsets[inside]), X.shape)
        return X.tocsr()
    except ValueError as error:
        raise ValueError(f"{name} is a malformed {X.format} matrix: {error}") from error


def _check_blocks(X: MatrixLike, name: str) -> Matrix:
    """Return a sound BSR matrix of floats."""
    block = X.data.shape[1:]
    if len(block) != 2 or 0 in block or np.mod(X.shape, block).any():
        raise ValueError(f"{name} is malformed: its blocks do not fit its shape.")
    indices, indptr, _ = _check_structure(X, X.shape[0] // block[0], X.shape[1] // block[1], name)
    return sparse.bsr_array((to_floats(X.data, name), indices, indptr), X.shape)


def _check_compressed(X: MatrixLike, name: str) -> tuple[Matrix, bool]:
    """Return a sound CSR or CSC matrix of floats, and whether it repeats an entry."""
    by_row, data = X.format == "csr", X.data
    length, width = X.shape if by_row else X.shape[::-1]
    indices, indptr, duplicates = _check_structure(X, length, width, name)
    if not ((data.dtype is FLOAT64 or data.dtype is FLOAT32) and data.flags.carray):
        data = to_floats(data, name)
    same = data is X.data and indices is X.indices and indptr is X.indptr
    if not same or indptr[-1] != len(data):
        container = sparse.csr_array if by_row else sparse.csc_array
        X = container((data[: indptr[-1]], indices[: indptr[-1]], indptr), X.shape)
    return X, duplicates


def _check_structure(
    X: MatrixLike, length: int, width: int, name: str
) -> tuple[Array, Array, bool]:
    """Return `indices` and `indptr` in one type, and whether an entry is repeated."""
    indices, indptr, format = X.indices, X.indptr, X.format
    data_shape = X.data.shape[:-2] if format == "bsr" else X.data.shape
    if indptr.shape != (length + 1,) or indices.ndim != 1 or indices.shape != data_shape:
        raise ValueError(f"{name} is malformed: its data, indices and indptr do not fit its shape.")
    index_type = indices.dtype
    if index_type != indptr.dtype or index_type not in _INDEX_TYPES:
        if index_type.kind not in "iu" or indptr.dtype.kind not in "iu":
            raise ValueError(f"{name} is malformed: its indices are not integers.")
        index_type = _INDEX_TYPES[1]
    indices, indptr = _in_line(indices, index_type), _in_line(indptr, index_type)
    structure, line = inspect_compressed(indptr, indices, width)
    if structure > Structure.DUPLICATES:
        fault = "an index out of range" if structure == Structure.BAD_INDEX else "a bad indptr"
        raise ValueError(f"{name} has {fault} in {'column' if format == 'csc' else 'row'} {line}.")
    return indices, indptr, structure == Structure.DUPLICATES


def _in_line(array: Array, dtype: np.dtype[Any]) -> Array:
    """Contiguous and aligned, as `np.require` gives, but quick enough for a single row."""
    array = np.ascontiguousarray(array, dtype)
    return array if array.flags.aligned else array.copy()
