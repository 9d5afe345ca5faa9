"""The column of X that a cost scales with."""

from collections.abc import Hashable, Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse

from fastuml._data.columns import locate_columns
from fastuml._data.numbers import check_numbers, is_pandas
from fastuml._data.rows import as_records, column_names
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
        return X.tocsr()[:, [locate_amounts(column, names, X.shape[1])]].toarray()
    if isinstance(X, Mapping) or is_pandas(X, "Series"):
        X = [X]
    if (records := as_records(X)) is not None:
        return records.cells(records.columns[locate_amounts(column, records.columns)])
    if (own := column_names(X)) is not None:
        return X[own[locate_amounts(column, own)]]
    cells = X if isinstance(X, np.ndarray) else np.array(X, object)
    return cells[:, locate_amounts(column, names, cells.shape[1] if cells.ndim == 2 else 0)]


def locate_amounts(column: Hashable, names: Sequence[Any] | None, width: int = 0) -> int:
    """The position of `column` among `names`, or among `width` columns that have none.

    Named columns may come in any order, so a position among them could mean another one later.
    """
    if names is None:
        if isinstance(column, Integral) and 0 <= int(column) < width:
            return int(column)
    elif column in names:
        return names.index(column)
    elif found := locate_columns([column], [], list(names), ignore_extra=True):
        return found[0]
    is_position = names is not None and isinstance(column, Integral)
    raise ValueError(
        f"The cost scales with the column {column!r}, which X does not have."
        + " Its columns have names, so give `per` a name and not a position." * is_position
    )
