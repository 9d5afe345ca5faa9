"""Count and take the rows and columns of any container."""

from collections.abc import Iterable, Mapping, Set, Sized
from itertools import chain
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from fastuml._data.types import Array, MatrixLike


class Records(list[Mapping[Any, Any]]):
    """A list of dicts, with the `columns` and `shape` of a frame."""

    def __init__(self, rows: Iterable[Mapping[Any, Any]], columns: list[Any] | None = None) -> None:
        super().__init__(rows)
        self.columns = (
            list(dict.fromkeys(chain.from_iterable(self))) if columns is None else columns
        )

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), len(self.columns)

    def cells(self, name: Any) -> list[Any]:
        try:
            return [record[name] for record in self]
        except KeyError:
            row = next(row for row, record in enumerate(self) if name not in record)
            raise ValueError(
                f"Row {row} of X lacks the column {name!r}. For a missing value, give None."
            ) from None


def as_records(X: MatrixLike) -> Records | None:
    """`X` if its rows carry names: dicts, named tuples, pandas rows or a structured array."""
    if isinstance(X, np.ndarray):
        names = X.dtype.names
        return Records(dict(zip(names, row, strict=True)) for row in X.flat) if names else None
    if isinstance(X, Records):
        return X
    if not isinstance(X, list | tuple) or not len(X) or _named_cells(X[0]) is None:
        return None
    records = [_named_cells(row) for row in X]
    if None in records:
        raise ValueError(f"Row {records.index(None)} of X has no column names, but row 0 has.")
    return Records(records)  # type: ignore[arg-type]


def order_records(X: MatrixLike, names: list[str] | None) -> MatrixLike:
    """Rows that carry these `names` in any order, with the names in this one. Or else `X`."""
    if names is None or (records := as_records(X)) is None:
        return X
    if (given := {str(name): name for name in records.columns}).keys() == set(names):
        return Records(records, [given[name] for name in names])
    return records


def _named_cells(row: Any) -> Mapping[Any, Any] | None:
    if hasattr(row, "_asdict"):
        return row._asdict()  # type: ignore[no-any-return]
    if nw.dependencies.is_pandas_series(row):
        return row.to_dict()  # type: ignore[no-any-return]
    return row if isinstance(row, Mapping) else None


def only_row(X: MatrixLike) -> dict[Any, Any] | None:
    """A pandas or polars frame of one row as a dict, which is far quicker to read than columns."""
    if nw.dependencies.is_pandas_dataframe(X) and len(X) == 1 and X.columns.is_unique:
        return dict(zip(X.columns.tolist(), X.to_numpy(object)[0].tolist(), strict=True))
    if nw.dependencies.is_polars_dataframe(X) and len(X) == 1:
        return dict(X.row(0, named=True))
    return None


def as_frame(X: MatrixLike) -> nw.DataFrame[Any] | None:
    """The one interface to a pandas, polars or Arrow frame. None if `X` is something else."""
    if nw.dependencies.is_pandas_dataframe(X) and not X.columns.is_unique:
        X = X.set_axis(range(X.shape[1]), axis=1)
    if type(X).__name__ == "RecordBatch":  # narwhals takes only Arrow's tables
        X = nw.dependencies.get_pyarrow().Table.from_batches([X])
    frame = X if isinstance(X, np.ndarray | list) else nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise ValueError("X is a lazy frame. Pass X.collect(), or X.compute() for Dask.")
    return frame if isinstance(frame, nw.DataFrame) else None


def column_names(X: MatrixLike) -> list[Any] | None:
    """The names of the columns, or None. This is quick enough for a single row."""
    X = as_records(X) or X
    # An Arrow table's `columns` are its data.
    names = getattr(X, "column_names" if hasattr(type(X), "column_names") else "columns", None)
    return None if names is None else list(names.tolist() if hasattr(names, "tolist") else names)


def count_rows(X: MatrixLike) -> int:
    shape = X.shape if hasattr(X, "shape") else (len(X),) if isinstance(X, Sized) else ()
    if not shape or isinstance(X, Set):
        raise ValueError(f"X must be a sequence of rows, not a {type(X).__name__}.")
    return int(shape[0])


def take_rows(X: MatrixLike, rows: Array) -> MatrixLike:
    """A copy of these rows, in the kind of container that they came in; CSR if sparse."""
    if type(X) is np.ndarray:
        return X[rows]
    if sparse.issparse(X):
        return (X if X.format == "csc" else X.tocsr())[rows].tocsr()
    if isinstance(X, list | tuple):
        taken = [X[row] for row in rows.tolist()]
        return Records(taken, X.columns) if isinstance(X, Records) else taken
    if hasattr(X, "iloc"):  # narwhals would refuse repeated names
        return X.iloc[rows]
    rows = np.flatnonzero(rows) if rows.dtype == bool else rows
    if (wrapped := as_frame(X)) is None:
        wrapped = nw.from_native(X, pass_through=True, allow_series=True)
    return nw.to_native(wrapped[rows], pass_through=True)


def take_columns(X: MatrixLike, positions: Array) -> MatrixLike:
    """These columns of what `as_rows` returned, in the same kind of container."""
    if isinstance(X, Records):
        names = [X.columns[position] for position in positions]
        return Records({name: record[name] for name in names} for record in X)
    if (frame := as_frame(X)) is not None:
        return frame[:, np.asarray(positions).tolist()].to_native()
    is_by_row = isinstance(X, np.ndarray) and X.flags.c_contiguous
    return X.take(positions, axis=1) if is_by_row else X[:, positions]


def check_aligned(X: MatrixLike, **vectors: Any) -> None:
    """Refuse a pandas vector whose index has the rows of `X` in another order.

    An index with other labels says nothing about the order, as after `reset_index`.
    """
    if (index := _index(X)) is None:
        return
    for name, vector in vectors.items():
        if (other := _index(vector)) is None or len(other) != len(index) or index.equals(other):
            continue
        if other.isin(index).all() and index.isin(other).all():
            raise ValueError(
                f"The index of {name} has the rows of X in another order. To match them by index, "
                f"pass {name}.loc[X.index]; to match them by position, pass {name}.to_numpy()."
            )


def _index(values: Any) -> Any:
    return values.index if hasattr(values, "iloc") and not hasattr(values, "dask") else None
