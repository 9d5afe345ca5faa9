"""The columns of X as the user holds it, for estimators that take more than numbers."""

import numpy as np
from scipy import sparse

from fastuml._data import check_features
from fastuml._data.features import _check_shape
from fastuml._data.numbers import is_pandas, is_polars, to_array
from fastuml._data.types import Array, MatrixLike


def as_table(X: MatrixLike) -> MatrixLike:
    """`X` as a frame, a CSR matrix or an array, whose cells need not be numbers."""
    if sparse.issparse(X):
        return check_features(X)
    table = X if is_pandas(X, "DataFrame") or is_polars(X) else to_array(X, "X")
    if isinstance(X, list | tuple) and table.dtype.kind in "US":
        table = np.asarray(X, dtype=object)  # NumPy turned any numbers, and NaN, into text
    _check_shape(table.shape, "X")
    return table


def take_columns(table: MatrixLike, columns: Array) -> MatrixLike:
    if isinstance(table, np.ndarray):
        return table.take(columns, axis=1) if table.flags.c_contiguous else table[:, columns]
    return (table.iloc if is_pandas(table, "DataFrame") else table)[:, columns]
