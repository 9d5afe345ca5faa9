"""The column of X that a cost scales with."""

from collections.abc import Hashable, Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse

from fastuml._data.numbers import check_numbers
from fastuml._data.types import Array, MatrixLike


def read_amounts(
    X: MatrixLike, column: Hashable, up_to: float, names: Sequence[Any] | None
) -> Array:
    """Each row's amount, which must lie between zero and `up_to`."""
    title = f"The column {column!r}, which the cost scales with,"
    amounts = check_numbers(_find_column(X, column, names), title).ravel()
    if (outside := (amounts < 0) | (amounts > up_to)).any():
        row = outside.argmax()
        raise ValueError(
            f"{title} has {amounts[row]:,g} at row {row}, but amounts must lie between 0 and "
            f"up_to={up_to:,g}."
        )
    return amounts


def _find_column(X: MatrixLike, column: Hashable, names: Sequence[Any] | None) -> Any:
    if sparse.issparse(X):
        return X.tocsr()[:, [_position(column, names, X.shape[1])]].toarray()
    records = [X] if isinstance(X, Mapping) else X
    if isinstance(records, list | tuple) and records and isinstance(records[0], Mapping):
        return [record.get(column) for record in records]
    if (own := getattr(X, "column_names", getattr(X, "columns", None))) is not None:
        own = list(own)
        return X[own[_position(column, own, len(own))]]
    cells = X if isinstance(X, np.ndarray) else np.array(X, object)
    return cells[:, _position(column, names, cells.shape[1] if cells.ndim == 2 else 0)]


def _position(column: Hashable, names: Sequence[Any] | None, width: int) -> int:
    if names is not None and column in names:
        return names.index(column)
    if isinstance(column, Integral) and 0 <= int(column) < width:
        return int(column)
    raise ValueError(f"The cost scales with the column {column!r}, which X does not have.")
