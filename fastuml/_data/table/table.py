"""Any frame, array, or list of rows, records or documents, as columns."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from os import PathLike
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from fastuml._data.features import check_features
from fastuml._data.numbers import is_pandas, to_array, to_floats
from fastuml._data.rows import Records, as_frame, as_records, column_names, take_rows
from fastuml._data.table.column import VECTOR_TYPES, Column, Storage, find_storage
from fastuml._data.types import Array, MatrixLike


class Table:
    """A view of `X`, which is not sparse. A flat sequence of texts is one column.

    Attributes
    ----------
    source : `X`, as `as_rows` returns it
    columns : the names of the columns, or None if they have none
    names : those names, or else the positions
    """

    def __init__(self, X: MatrixLike) -> None:
        if sparse.issparse(X):
            raise TypeError(
                "X is sparse, but a table is needed. Models read sparse input as it is."
            )
        self._rows: Array | None = X._rows if isinstance(X, Table) else None
        self.source: Any = X.source if isinstance(X, Table) else as_rows(X)
        self._frame = as_frame(self.source)
        self.columns = column_names(self.source)
        self.shape: tuple[int, int] = self.source.shape[0], (*self.source.shape, 1)[1]
        self.names = self.columns or list(range(self.shape[1]))
        self._columns: dict[int, Column] = {}
        self._blocks: dict[tuple[int, ...], Array] = {}

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Array) -> "Table":
        taken = Table(take_rows(self.source, rows))
        taken._rows = rows if self._rows is None else self._rows[rows]
        taken.storages = self.storages
        return taken

    def original_row(self, row: int) -> int:
        """Where `row` stands in the user's own table, of which this may be a part."""
        return int(row if self._rows is None else self._rows[row])

    @cached_property
    def storages(self) -> list[Storage]:
        """What the container says of each column, without a look at its cells."""
        if self._frame is None:
            return [find_storage(getattr(self.source, "dtype", np.dtype(object)))] * self.shape[1]
        if not is_pandas(self.source, "DataFrame"):
            return list(map(find_storage, self._frame.schema.dtypes()))
        # narwhals would read each column of objects to give it a type.
        storages: list[Storage] = []
        known: dict[Any, Storage] = {}
        for position, dtype in enumerate(self.source.dtypes.tolist()):
            if (key := dtype if isinstance(dtype, np.dtype) else dtype.name) not in known:
                typed = (
                    dtype if key is dtype or dtype.kind in "biuf" else self._series(position).dtype
                )
                known[key] = "date" if hasattr(dtype, "freq") else find_storage(typed)
            storages.append(known[key])
        return storages

    @cached_property
    def is_numeric(self) -> bool:
        """Whether every column is stored as numbers or booleans."""
        return set(self.storages) <= {"number", "truth"}

    @cached_property
    def numeric_positions(self) -> list[int]:
        """The columns that `numbers` can take."""
        return [j for j, storage in enumerate(self.storages) if storage in ("number", "truth")]

    def numbers(self, positions: Sequence[int] | None = None) -> Array:
        """Numeric columns, by default all, in one contiguous array with NaN for a gap."""
        every = tuple(range(self.shape[1]))
        if (key := every if positions is None else tuple(positions)) not in self._blocks:
            block: Any = self.source if self._frame is None else self._frame
            block = block if key == every else block[:, list(key)]
            block = block if self._frame is None else _frame_numbers(block)
            block = block.astype(np.float32) if block.dtype.itemsize == 1 else block
            self._blocks[key] = to_floats(block, "X", allow_fortran=True)
        return self._blocks[key]

    def column(self, position: int) -> Column:
        if position not in self._columns:
            name, storage = self.names[position], self.storages[position]
            self._columns[position] = Column(name, self._values(position), storage)
        return self._columns[position]

    @cached_property
    def _keys(self) -> list[Any]:
        """`names`, but for a frame that repeats one."""
        return [] if self._frame is None else self._frame.columns

    def _series(self, position: int) -> Any:
        return self._frame.get_column(self._keys[position])  # type: ignore[union-attr]

    def _values(self, position: int) -> Any:
        X, name = self.source, self.names[position]
        if isinstance(X, Records):
            return np.fromiter(X.cells(name), object, len(X))
        if self._frame is None:
            return X if X.ndim == 1 else X[:, position]
        series = self._series(position)
        dtype = getattr(native := series.to_native(), "dtype", None)
        if hasattr(dtype, "freq"):  # narwhals has no type for the periods of pandas
            return native.dt.to_timestamp().to_numpy()
        if hasattr(dtype, "pyarrow_dtype") and self.storages[position] in ("date", "duration"):
            # pandas 2 takes the clock of such a column to be UTC, whatever its zone.
            return nw.from_native(native.array.__arrow_array__(), series_only=True)
        return native.to_numpy() if isinstance(dtype, np.dtype) else series


def _frame_numbers(frame: Any) -> Array:
    if is_pandas(native := frame.to_native(), "DataFrame"):  # narwhals would box mixed types
        dtypes = set(native.dtypes)
        if len(dtypes) > 1 or not isinstance(dtypes.pop(), np.dtype):
            return native.to_numpy(np.float64, na_value=np.nan)  # type: ignore[no-any-return]
        return native.to_numpy()  # type: ignore[no-any-return]
    block: Array = frame.to_numpy()
    return block.astype(np.float64) if block.dtype == object else block


def as_rows(X: MatrixLike) -> MatrixLike:
    """`X` as a frame, an array, `Records` or a CSR matrix, from which rows can be taken."""
    if sparse.issparse(X):
        return check_features(X)
    if X is None or isinstance(X, str | bytes | PathLike | Mapping):
        raise ValueError(
            f"X must hold rows or documents, not a {type(X).__name__}. Read a file, or a dict of "
            "columns, into a data frame; for one document, pass [text]."
        )
    if not isinstance(X, Records | Table) and as_frame(X) is None:
        X = X if hasattr(X, "__array__") else list(X)
        X = as_records(X) or (_from_list(X) if isinstance(X, list) else to_array(X, "X"))
        is_flat = len(X.shape) == 1
        if len(X.shape) not in (1, 2) or (is_flat and X.dtype.kind in "biuf" and len(X)):
            raise ValueError(
                f"X must be rows of features, or documents, but has shape {X.shape}. Reshape your "
                "data with reshape(-1, 1) if it is one feature."
            )
    if 0 in X.shape:
        raise ValueError(
            f"X is empty: it has 0 {'feature' if X.shape[0] else 'sample'}(s) (shape={X.shape}) "
            "while a minimum of 1 is required."
        )
    return X


def _from_list(rows: list[Any]) -> Array:
    if not rows or not isinstance(rows[0], (*VECTOR_TYPES, range)):
        has_text = any(isinstance(row, str | bytes) for row in rows)
        return np.fromiter(rows, object, len(rows)) if has_text else np.array(rows)
    if len({len(row) if hasattr(row, "__len__") else None for row in rows}) > 1:
        raise ValueError("X is not a rectangular table: its rows differ in length.")
    is_plain = not any(isinstance(cell, (str, bytes, *VECTOR_TYPES)) for cell in rows[0])
    if is_plain and (array := np.array(rows)).dtype.kind in "biuf":
        return array
    # NumPy would turn the numbers beside text into text.
    return np.fromiter((cell for row in rows for cell in row), object).reshape(len(rows), -1)
