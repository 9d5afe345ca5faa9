"""The one matrix that the trees read, from arrays, sparse matrices and raw frames."""

from typing import Any

import numpy as np
from scipy import sparse

from fastuml._data import check_features, check_length
from fastuml._data.numbers import to_array, to_floats
from fastuml._data.table import Cells, Schema, Table
from fastuml._data.types import Array, Matrix, MatrixLike, VectorLike


def check_numeric(X: MatrixLike) -> Matrix:
    """A float matrix, in which NaN is a gap."""
    return check_features(X) if sparse.issparse(X) else to_floats(X, "X", allow_fortran=True)


def check_table(X: MatrixLike) -> Any:
    """A float matrix if `X` holds only numbers, or else a `Table` for a `Schema` to read."""
    if sparse.issparse(X) or (isinstance(X, np.ndarray) and X.dtype.kind in "biufc"):
        return check_numeric(X)
    table = X if isinstance(X, Table) else Table(X)
    return check_numeric(table.numbers()) if table.is_numeric else table


def tree_matrix(cells: Cells) -> Array:
    """The numbers of `cells`, then their category codes. Texts are skipped."""
    if not cells.codes.shape[1]:
        return cells.numbers
    return np.concatenate([cells.numbers.T, cells.codes.T]).T


def tree_columns(schema: Schema) -> tuple[Array, Array]:
    """For each column of `tree_matrix`, its number of categories, or 0, and its field's position."""
    n_levels = [0] * len(schema.numbers) + [len(field.categories) for field in schema.categories]
    positions = [field.position for field in (*schema.numbers, *schema.categories)]
    return np.array(n_levels, np.intp), np.array(positions, np.intp)


def sum_by_field(values: Array, schema: Schema | None) -> Array:
    """From an entry for each column of the matrix (the last axis) to one for each of the user's."""
    if schema is None:
        return values
    totals = np.zeros((*values.shape[:-1], len(schema.fields)))
    np.add.at(totals.T, tree_columns(schema)[1], values.T)
    return totals


def check_time(time: VectorLike, n_rows: int) -> Array:
    """Numbers, or NumPy's dates, that sort as `time` does."""
    if (values := to_array(time, "time")).ndim != 1:
        raise ValueError("time must be a sequence with a number or a date for each row.")
    check_length(values, n_rows, "time")
    if values.dtype.kind not in "iufMm":
        numbers = Schema.fit_read(values[:, None], reads_text=False).numbers
        if numbers.shape[1] != 1:
            raise ValueError(f"time must hold numbers or dates, not values like {values[0]!r}.")
        values = numbers[:, 0]
    if (is_gap := values != values).any():
        raise ValueError(f"time has a missing value at row {is_gap.argmax()}.")
    return values
