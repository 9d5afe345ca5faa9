"""The one matrix that the trees read, from arrays, sparse matrices and raw frames."""

from typing import Any

import numpy as np
from narwhals.dependencies import is_polars_dataframe
from scipy import sparse

from fastuml._data import check_features, check_length
from fastuml._data.numbers import is_pandas, to_array
from fastuml._data.table import Cells, Field, Schema, Table
from fastuml._data.types import Array, Matrix, MatrixLike, VectorLike

_CYCLES = (1, 7, 365.2425)  # in days


def check_numeric(X: MatrixLike) -> Matrix:
    """A float matrix, in which NaN is a gap."""
    if type(X) is np.ndarray and X.shape[:1] == (1,):
        X = np.ascontiguousarray(X)  # the gate is slow to copy a row of a Fortran array
    return check_features(X, allow_fortran=True, allow_gaps=True)


def check_table(X: MatrixLike) -> Any:
    """A float matrix if `X` holds only numbers, or else a `Table` for a `Schema` to read."""
    if sparse.issparse(X) or (isinstance(X, np.ndarray) and X.dtype.kind in "biufc"):
        return check_numeric(X)
    table = X if isinstance(X, Table) else Table(X)
    return check_numeric(table.numbers()) if table.is_numeric else table


def check_numbers(X: MatrixLike) -> Matrix:
    """`check_numeric`, which also refuses a frame's columns of dates or other kinds."""
    if is_polars_dataframe(X) and all(kind.is_numeric() for kind in X.dtypes):
        return check_numeric(X)
    if is_pandas(X, "DataFrame") and len(X) == 1 and (row := X.to_numpy()).dtype.kind in "iuf":
        return check_numeric(row)
    checked = check_table(X)
    return check_numeric(checked.source) if isinstance(checked, Table) else checked


def open_table(X: MatrixLike) -> Any:
    """`X` for a fitted `Schema`, which reads a frame of one row sooner as it is."""
    is_row = (is_pandas(X, "DataFrame") or is_polars_dataframe(X)) and len(X) == 1
    return X if is_row or isinstance(X, Table) else Table(X)


def tree_matrix(cells: Cells) -> Array:
    """The numbers of `cells`, their category codes, then where each date falls in its cycles.

    Texts are skipped. A date far outside the training span becomes a gap, or the last few days of
    training would decide all the future.
    """
    dates = _dates(cells.schema)
    if not cells.codes.shape[1] and not dates:
        return cells.numbers
    cycles = [cells.numbers[:, j] % days for j, days in _cycles(dates)]
    lines = np.vstack([cells.numbers.T, cells.codes.T, *cycles])
    for j, field in dates:
        margin = (field.high - field.low) / 4
        lines[j, (lines[j] < field.low - margin) | (lines[j] > field.high + margin)] = np.nan
    return lines.T


def tree_columns(schema: Schema) -> tuple[Array, Array]:
    """For each column of `tree_matrix`: its number of categories, and its field's position."""
    cycles = (schema.numbers[j] for j, _ in _cycles(_dates(schema)))
    fields = [*schema.numbers, *schema.categories, *cycles]
    n_levels = [len(field.categories) if field.kind == "category" else 0 for field in fields]
    return np.array(n_levels, np.intp), np.array([field.position for field in fields], np.intp)


def _cycles(dates: list[tuple[int, Field]]) -> list[tuple[int, float]]:
    """Each date column's position among the numbers, with each cycle that it has run through."""
    return [(j, days) for j, f in dates for days in _CYCLES if f.high - f.low > days]


def _dates(schema: Schema) -> list[tuple[int, Field]]:
    return [(j, schema.numbers[j]) for j in schema.date_positions]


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
