"""Any frame, array or list of rows or documents, as typed columns."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np
from scipy import sparse

from fastuml._data import check_features
from fastuml._data.numbers import is_pandas, to_array, to_floats
from fastuml._data.table.notation import currencies, to_key
from fastuml._data.types import Array, MatrixLike
from fastuml._kernels import gate

_DAY = np.timedelta64(1, "D")
_EXACT = 2.0**53


@dataclass(frozen=True)
class Column:
    """Either `numbers`, with NaN for a gap, or the distinct `cells` and each row's position there.

    `storage` is "number", "date" (days since 1970), "category" (declared so) or "object".
    Numbers that `are_truths` have True and False as cells, as they would beside a gap. A column
    stored as `integers` keeps them, since codes of 16 digits or more would merge as floats.
    """

    name: Any
    storage: str
    numbers: Array | None = None
    coded: tuple[list[Any], Array] | None = None
    are_truths: bool = False
    integers: Any = None

    @cached_property
    def _distinct(self) -> tuple[list[Any], Array]:
        if self.coded is not None:
            return self.coded
        values, codes = np.unique(np.asarray(self.numbers), return_inverse=True)
        if self.integers is not None and (np.abs(values) >= _EXACT).any():
            return _from_array(self.name, np.fromiter(self.integers, object))._distinct
        cells = values.tolist()
        if self.are_truths:
            cells = [None if np.isnan(cell) else bool(cell) for cell in cells]
        return cells, codes

    @property
    def cells(self) -> list[Any]:
        return self._distinct[0]

    @property
    def codes(self) -> Array:
        return self._distinct[1]

    @cached_property
    def keys(self) -> list[str]:
        return list(map(to_key, self.cells))

    @cached_property
    def text_keys(self) -> list[str]:
        """The keys of the cells that are text."""
        if self.numbers is not None:
            return []
        return [to_key(cell) for cell in self.cells if isinstance(cell, str | bytes)]

    @cached_property
    def currencies(self) -> list[str]:
        return currencies(self.text_keys)


class Table:
    """A view of `X`, which is not sparse. A flat sequence of text is one column."""

    def __init__(self, X: MatrixLike) -> None:
        self.source = X = as_rows(X)
        self.shape: tuple[int, int] = X.shape[0], X.shape[1] if len(X.shape) > 1 else 1
        self.is_frame = hasattr(X, "columns")
        self.names = list(X.columns if self.is_frame else range(self.shape[1]))

    @cached_property
    def is_numeric(self) -> bool:
        """Whether every column is stored as numbers."""
        X = self.source
        if is_pandas(X, "DataFrame"):
            return all(dtype.kind in "biuf" for dtype in set(X.dtypes))
        if self.is_frame:
            return all(dtype.is_numeric() or dtype.to_python() is bool for dtype in set(X.dtypes))
        return bool(X.dtype.kind in "biuf")

    def numbers(self) -> Array:
        """All of a numeric table, with NaN for a gap."""
        X = self.source
        if is_pandas(X, "DataFrame") and not all(isinstance(t, np.dtype) for t in set(X.dtypes)):
            X = X.to_numpy(np.float64, na_value=np.nan)
        elif self.is_frame and (X := X.to_numpy()).dtype == object:
            X = X.astype(np.float64)
        return to_floats(X.astype(np.float32) if X.dtype.itemsize == 1 else X, "X")

    def column(self, position: int) -> Column:
        X, name = self.source, self.names[position]
        if is_pandas(X, "DataFrame"):
            return _from_pandas(name, X.iloc[:, position])
        if self.is_frame:
            return _from_polars(name, X.to_series(position))
        return _from_array(name, X if X.ndim == 1 else X[:, position])


def as_rows(X: MatrixLike) -> MatrixLike:
    """`X` as a pandas or polars frame, an array or a CSR matrix, from which rows can be taken."""
    if sparse.issparse(X):
        return check_features(X)
    if X is None or isinstance(X, str | bytes | PathLike | Mapping):
        raise ValueError(
            f"X must hold rows or documents, not a {type(X).__name__}. Read a file, or a dict of "
            "columns, into a data frame; for one document, pass [text]."
        )
    if hasattr(X, "collect"):
        raise ValueError("X is a lazy frame. Pass X.collect().")
    if hasattr(X, "to_pandas") and hasattr(type(X), "column_names"):  # Arrow
        X = X.to_pandas()
    elif not hasattr(X, "columns"):
        X = to_array(X, "X") if hasattr(X, "__array__") else _from_list(list(X))
        if X.ndim not in (1, 2) or (X.ndim == 1 and X.dtype.kind in "biuf" and len(X)):
            raise ValueError(
                f"X must be rows of features, or documents, but has shape {X.shape}. If it is "
                "one feature, use reshape(-1, 1)."
            )
    if 0 in X.shape:
        raise ValueError(f"X is empty: it has shape {X.shape}.")
    return X


def _from_list(rows: list[Any]) -> Array:
    if rows and isinstance(rows[0], Mapping):
        raise ValueError("X is a list of dicts. Make a data frame of it.")
    if not rows or rows[0] is None or np.isscalar(rows[0]):
        has_text = any(isinstance(row, str | bytes) for row in rows)
        return np.fromiter(rows, object, len(rows)) if has_text else np.array(rows, np.float64)
    if len(set(map(len, rows))) > 1:
        raise ValueError("X is not a rectangular table: its rows differ in length.")
    has_text = any(isinstance(cell, str | bytes) for cell in rows[0])
    if not has_text and (array := np.array(rows)).dtype.kind in "biuf":
        return array
    return np.array(rows, object)  # NumPy would turn the numbers beside text into text


def _from_pandas(name: Any, series: Any) -> Column:
    dtype = series.dtype
    if dtype.kind in "biuf":
        numbers = series.to_numpy(np.float64, na_value=np.nan)
        return _from_numbers(name, numbers, series, dtype.kind)
    if dtype.kind == "M" and getattr(dtype, "tz", None) is not None:
        series = series.dt.tz_localize(None)
    elif dtype.name.startswith("period"):
        series = series.dt.to_timestamp()
    if isinstance(series.dtype, np.dtype) or len(series) < 256:
        return _from_array(name, series.to_numpy(), declared=dtype.name == "category")
    codes, cells = series.factorize(use_na_sentinel=False)
    storage = "category" if dtype.name == "category" else "object"
    return Column(name, storage, coded=(cells.to_numpy(object).tolist(), codes))


def _from_polars(name: Any, series: Any) -> Column:
    dtype = series.dtype
    if (is_bool := dtype.to_python() is bool) or dtype.is_numeric():
        kind = "b" if is_bool else "i" if dtype.is_integer() else "f"
        return _from_numbers(name, series.cast(float).to_numpy(), series, kind)
    if getattr(dtype, "time_zone", None):
        series = series.dt.replace_time_zone(None)
    declared = type(dtype).__name__ in ("Categorical", "Enum")
    return _from_array(name, series.to_numpy(), declared=declared)


def _from_numbers(name: Any, numbers: Array, stored: Any, kind: str) -> Column:
    integers = stored if kind in "iu" else None
    return Column(name, "number", numbers, are_truths=kind == "b", integers=integers)


def _from_array(name: Any, values: Array, *, declared: bool = False) -> Column:
    kind = "O" if declared else values.dtype.kind
    if kind in "biuf":
        return _from_numbers(name, values.astype(np.float64), values, kind)
    if kind == "M":
        return Column(name, "date", (values - np.datetime64(0, "D")) / _DAY)
    if kind == "m":
        return Column(name, "number", values / _DAY)
    codes = np.empty(len(values), np.int32)
    try:
        cells = gate.number_objects(values.tolist(), codes)
    except TypeError as error:
        raise ValueError(
            f"Column {name!r} of X must hold one number, date or text a row ({error})."
        ) from None
    return Column(name, "category" if declared else "object", coded=(cells, codes))
