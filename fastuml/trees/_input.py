"""The one matrix that the trees read, from arrays, sparse matrices and raw frames."""

from typing import Any

import numpy as np
from scipy import sparse

from fastuml._data import check_features, check_length
from fastuml._data.numbers import to_array
from fastuml._data.table import Cells, Field, Schema, Table
from fastuml._data.types import Array, Matrix, MatrixLike, VectorLike

_CYCLES = (1, 7, 365.2425)  # in days


def check_numeric(X: MatrixLike) -> Matrix:
    """A float matrix, in which NaN is a gap."""
    return check_features(X, allow_fortran=True, allow_gaps=True)


def check_table(X: MatrixLike) -> Any:
    """A float matrix if `X` holds only numbers, or else a `Table` for a `Schema` to read."""
    if sparse.issparse(X) or (isinstance(X, np.ndarray) and X.dtype.kind in "biufc"):
        return check_numeric(X)
    table = X if isinstance(X, Table) else Table(X)
    return check_numeric(table.numbers()) if table.is_numeric else table


def tree_matrix(cells: Cells) -> Array:
    """The numbers of `cells`, their category codes, then where each date falls in its cycles.

    Texts are skipped. A date far outside the training span becomes a gap, or the last few days of
    training would decide all the future.
    """
    cycles = [cells.numbers[:, j] % days for j, days in _cycles(cells.schema)]
    if not cells.codes.shape[1] and not _dates(cells.schema):
        return cells.numbers
    lines = np.vstack([cells.numbers.T, cells.codes.T, *cycles])
    for j, field in _dates(cells.schema):
        margin = (field.high - field.low) / 4
        lines[j, (lines[j] < field.low - margin) | (lines[j] > field.high + margin)] = np.nan
    return lines.T


def tree_columns(schema: Schema) -> tuple[Array, Array]:
    """For each column of `tree_matrix`: its number of categories, and its field's position."""
    fields = [*schema.numbers, *schema.categories, *(schema.numbers[j] for j, _ in _cycles(schema))]
    n_levels = [len(field.categories) if field.kind == "category" else 0 for field in fields]
    return np.array(n_levels, np.intp), np.array([field.position for field in fields], np.intp)


def _cycles(schema: Schema) -> list[tuple[int, float]]:
    """Each date column's position among the numbers, with each cycle that it has run through."""
    return [(j, days) for j, f in _dates(schema) for days in _CYCLES if f.high - f.low > days]


def _dates(schema: Schema) -> list[tuple[int, Field]]:
    return [(j, field) for j, field in enumerate(schema.numbers) if field.kind == "date"]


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
