"""Anything that holds numbers, as a finite floating array, or an error that names the cell."""

import sys
import unicodedata
from collections.abc import Sized
from itertools import chain
from typing import Any, NoReturn

import numpy as np

from fastuml._data.memory import empty_on_disk, is_large_map
from fastuml._data.rows import as_records, column_names
from fastuml._data.types import Array
from fastuml._kernels.gate import all_finite

FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
_TILE_BYTES = 1 << 18


def check_numbers(values: Any, name: str) -> Array:
    """Return `values`, of any shape, as a C-ordered array of finite float64."""
    array = to_floats(values, name).astype(FLOAT64, copy=False)
    require_finite(array, values, name)
    return array


def check_length(values: Sized, n_rows: int, name: str) -> None:
    if len(values) != n_rows:
        raise ValueError(
            f"Found inconsistent numbers of samples: {name} has {len(values)} rows, "
            f"where {n_rows} are needed."
        )


def to_floats(
    values: Any, name: str, *, allow_fortran: bool = False, allow_gaps: bool = False
) -> Array:
    """Return a contiguous array: float32 stays, and other numbers become float64."""
    array = to_array(_without_objects(values), name)
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} has dtype {array.dtype}.")
    if array.dtype.kind not in "biuf":
        # A list that mixes text and numbers has become all text, so go back to the source.
        cells = array if array.dtype.kind in "OMm" else np.asarray(values, dtype=object)
        if allow_gaps and cells.dtype == object:
            cells = np.where(np.vectorize(is_missing, [bool])(cells), np.nan, cells)
        array = _parse_objects(cells, values, name)
    dtype = FLOAT32 if array.dtype.type is np.float32 else FLOAT64
    flags = array.flags
    in_order = flags.c_contiguous or (allow_fortran and flags.f_contiguous)
    if in_order and flags.aligned and array.dtype == dtype:
        return array if array.dtype is dtype else array.view(dtype)
    spills = is_large_map(array)
    # Some rows of a frame lie by column, though with gaps between the columns.
    by_column = allow_fortran and array.ndim == 2 and 0 < array.strides[0] < array.strides[1]
    if array.ndim != 2 or ((in_order or by_column) and not spills):
        order = "F" if by_column else "C"
        return array.astype(dtype, order=order, copy=not flags.aligned)  # type: ignore[call-overload, no-any-return]
    # Transposing a band of rows at a time stays in cache, and is several times faster.
    copy = empty_on_disk(array.shape, dtype) if spills else np.empty(array.shape, dtype)
    band = max(64, _TILE_BYTES // max(1, copy.strides[0]))
    for start in range(0, len(array), band):
        copy[start : start + band] = array[start : start + band]
    return copy


def _without_objects(values: Any) -> Any:
    """pandas would make an object of each cell of nullable columns, or of booleans and numbers.

    For a few rows that is quicker than a look at the types.
    """
    if is_pandas(values, "DataFrame") and len(values) > 64:
        dtypes = set(values.dtypes)
        if all(dtype.kind in "biuf" for dtype in dtypes):
            is_single = all(dtype.type is np.float32 for dtype in dtypes)
            return values.to_numpy(FLOAT32 if is_single else FLOAT64)
    return values


def to_array(values: Any, name: str) -> Array:
    """`np.asarray`, but masked cells are refused and rows that carry names are matched by name."""
    if (records := as_records(values)) is not None:
        cells = chain.from_iterable(map(records.cells, records.columns))
        return np.fromiter(cells, object).reshape(records.shape[::-1]).T
    if isinstance(values, np.ndarray):
        if type(values) is not np.ndarray and np.ma.is_masked(values):
            place = np.argwhere(np.ma.getmaskarray(values))[0]
            refuse_cell(name, values, tuple(place), "a masked value")
        return np.asarray(values)
    try:
        return np.asarray(values.to_numpy() if is_pandas(values, "DataFrame") else values)
    except ValueError as error:
        raise ValueError(f"{name} is not a rectangular table: {error}") from error


def is_pandas(values: Any, kind: str) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(values, getattr(pandas, kind))


def is_missing(value: Any) -> bool:
    """None, NaN, NaT or pandas' NA: the values that do not equal themselves, and None."""
    if (equal := value == value) is True:
        return value is None
    return not (isinstance(equal, np.bool_ | np.ndarray) and np.all(equal))


def to_key(cell: Any) -> str:
    """A cell as text, without the differences of case, spacing and type that nobody means."""
    if not isinstance(cell, str):
        if not isinstance(cell, bytes):
            return "" if is_missing(cell) else str(cell).lower().removesuffix(".0")
        cell = cell.decode(errors="backslashreplace")
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell).replace("\u200b", "").replace("\ufeff", "")
    return " ".join(cell.casefold().split())


def require_finite(array: Array, source: Any, name: str, *, allow_gaps: bool = False) -> None:
    if (position := find_non_finite(array, allow_gaps)) is not None:
        place = np.unravel_index(position, array.shape)
        refuse_cell(name, source, place, describe_non_finite(array[place]))


def find_non_finite(array: Array, allow_gaps: bool) -> int | None:
    """The flat position of the first infinity, or NaN unless `allow_gaps`, in contiguous floats."""
    if all_finite(array, allow_gaps):
        return None
    return int((np.isinf(array) if allow_gaps else ~np.isfinite(array)).argmax())


def describe_non_finite(value: float) -> str:
    return "NaN (a missing value)" if np.isnan(value) else "infinity"


def refuse_cell(name: str, source: Any, place: tuple[Any, ...], what: str) -> NoReturn:
    raise ValueError(f"{name} contains {what}{_describe_place(source, place)}.")


def _describe_place(source: Any, place: tuple[Any, ...]) -> str:
    if len(place) != 2:
        return f" at row {place[0]}" if place else ""
    row, column = map(int, place)
    label = repr(names[column]) if (names := column_names(source)) else column
    return f" at row {row}, column {label}"


def _parse_objects(cells: Array, source: Any, name: str) -> Array:
    """Text is never parsed: "1,234" and "1.234" mean different numbers in different places."""
    kinds = set(map(type, cells.flat))
    refused = str | bytes | complex | np.complexfloating | np.datetime64 | np.timedelta64
    if not any(issubclass(kind, refused) or not hasattr(kind, "__float__") for kind in kinds):
        return cells.astype(FLOAT64)
    # A column of numbers read as text is so because of one cell: point at that one.
    for place, cell in sorted(np.ndenumerate(cells), key=lambda item: _looks_numeric(item[1])):
        if is_missing(cell) and not isinstance(cell, float):
            refuse_cell(name, source, place, f"a missing value ({cell!r}, like NaN)")
        if isinstance(cell, str | bytes):
            refuse_cell(name, source, place, f"the text {cell[:40]!r} instead of a number")
        if isinstance(cell, dict):  # scikit-learn's checks expect this wording
            where = _describe_place(source, place)
            raise TypeError(f"{name}{where}: argument must be a string or a number, not a dict.")
        if isinstance(cell, refused) or not hasattr(cell, "__float__"):
            refuse_cell(name, source, place, f"a {type(cell).__name__} instead of a number")
    raise AssertionError("a cell of a refused type was not found")


def _looks_numeric(cell: Any) -> bool:
    return isinstance(cell, str) and cell.strip().lstrip("+-").replace(".", "", 1).isdigit()
