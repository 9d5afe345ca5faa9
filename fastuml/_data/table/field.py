"""What is remembered of a training column, and the function that reads one of its cells.

Frames and single records go through the same function, so a cell has one value in both.
"""

import math
import re
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from fastuml._data.numbers import to_key
from fastuml._data.table import dates
from fastuml._data.table.column import GAPS, MISSING, VECTOR_TYPES
from fastuml._data.table.numerals import TRUTHS, parse_number

KINDS = ("number", "date", "category", "text", "vector", "ignore")
GAP, UNSEEN = -1, -2
MAX_CELL_LENGTH = 10_000_000  # characters
NUMBER_TYPES, TEXT_TYPES = (Real, Decimal, np.bool_), (str, bytes)

_CONTAINERS = (*VECTOR_TYPES, dict, set)
_WHOLE = re.compile(r"0*(0|[1-9]\d*)(?:\.0+)?")
_FRACTION = re.compile(r"-?\d{1,3}\.\d+")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")


class Field(NamedTuple):
    """How one column is read.

    Attributes
    ----------
    name : the column's name, or else its position
    position : its position in the training table
    kind : one of `KINDS`
    reason : why it is left out, if it is
    notation : for numbers, "" if they were stored as such, the decimal mark if they were text,
        "truth" or "clock"; for dates, an order such as "d/m/y" if they need one
    units : the marks around each number, such as ("$",) or ("km/h",); see also `dates.parse_time`
    multiplies : whether "k", "M" and "bn" multiply
    takes_plain_numbers : False if a bare number could be on another scale, as beside "12%"
    takes_words : whether a word among its numbers is a gap, as an unseen category would be
    zone : the time zone of dates; see `dates.find_zone`
    categories : the sorted keys that at least two training rows have
    spellings : the position among `categories` of each text that training had for one of them
    width : the length of a vector
    low, high : the range of the training values, sentinels aside
    n_gaps : how many training rows had a gap or a sentinel
    sentinels : values that stand for a gap, such as -999
    """

    name: Any
    position: int
    kind: str
    reason: str = ""
    notation: str = ""
    units: tuple[str, ...] = ()
    multiplies: bool = False
    takes_plain_numbers: bool = True
    takes_words: bool = False
    zone: str = ""
    categories: tuple[str, ...] = ()
    spellings: dict[str, int] = {}
    width: int = 1
    low: float = math.nan
    high: float = math.nan
    n_gaps: int = 0
    sentinels: tuple[float, ...] = ()

    def left_out(self, reason: str) -> "Field":
        return Field(self.name, self.position, "ignore", reason)


def make_reader(field: Field) -> Callable[[Any], Any]:
    """The function from a cell to its number, code or text. It raises `ValueError`."""
    if field.kind == "text":
        return read_text
    if field.kind == "vector":
        return partial(_read_vector, field.width)
    if field.kind == "category":
        return _category_reader(field)
    convert = _date_converter(field) if field.kind == "date" else _number_converter(field)
    plain = (float, int) if field.kind == "number" and field.takes_plain_numbers else ()
    low, high, sentinels = field.low, field.high, field.sentinels

    def read(cell: Any) -> float:
        if type(cell) in plain and low <= cell <= high:
            return cell  # type: ignore[no-any-return]
        if (key := _bounded_key(cell)) in GAPS:
            return math.nan
        value = convert(key if isinstance(cell, TEXT_TYPES) else cell)
        if math.isinf(value):
            raise ValueError("For a missing value, use NaN and not infinity.")
        return math.nan if value in sentinels else value

    return read


def read_text(cell: Any) -> str:
    """A gap is an empty text."""
    _check_length(cell)
    if isinstance(cell, str):
        return cell
    return cell.decode(errors="backslashreplace") if isinstance(cell, bytes) else _bounded_key(cell)


def split_vector(cell: Any) -> list[str]:
    """The elements of a list or an array that was saved as text. Nothing for another cell."""
    is_listed = isinstance(cell, str) and cell[:1] + cell[-1:] == "[]"
    return cell[1:-1].replace(",", " ").split() if is_listed else []


def _read_vector(width: int, cell: Any) -> list[float]:
    if _bounded_key(cell) in GAPS:
        return [math.nan] * width
    if len(elements := split_vector(cell)) != width:
        raise ValueError(f"It must hold vectors of length {width}.")
    return list(map(float, elements))


def category_key(cell: Any) -> str:
    """The category of a cell, or "" for a gap."""
    cell = cell / dates.DAY if isinstance(cell, timedelta) else cell  # pandas prints its own way
    return "" if (key := _bounded_key(cell)) in MISSING else key


def _bounded_key(cell: Any) -> str:
    _check_length(cell)
    if isinstance(cell, _CONTAINERS):
        raise ValueError("A cell must hold one value.")
    return to_key(cell)


def _check_length(cell: Any) -> None:
    if isinstance(cell, TEXT_TYPES) and len(cell) > MAX_CELL_LENGTH:
        raise ValueError(f"It has {len(cell):,} characters; the limit is {MAX_CELL_LENGTH:,}.")


def _number_converter(field: Field) -> Callable[[Any], float]:
    notation, units, multiplies = field.notation, field.units, field.multiplies
    point = "," if notation == "," else "."

    def convert(cell: Any) -> float:
        if isinstance(cell, str):
            if notation == "truth":
                return TRUTHS.get(cell, math.nan)  # a third answer is neither yes nor no
            if notation == "clock":
                return dates.parse_time(cell, units)
            if field.takes_words and cell not in TRUTHS and not any(map(str.isdigit, cell)):
                return math.nan
            return parse_number(cell, point, units, multiplies)
        if isinstance(cell, time):
            cell = cell if notation == "clock" else cell.replace(microsecond=0)  # as in format 1
            cell = datetime.combine(dates.EPOCH, cell, None) - dates.EPOCH
        if isinstance(cell, timedelta | np.timedelta64):
            if not notation:
                raise ValueError("It was fitted on plain numbers, whose unit of time is unknown.")
            return float(cell / dates.DAY)
        if not isinstance(cell, NUMBER_TYPES):
            raise ValueError
        if cell and not field.takes_plain_numbers:
            written = "as times" if notation == "clock" else f"with {' '.join(units)!r}"
            raise ValueError(f"Its training cells were written {written}.")
        return float(cell)

    return convert


def _date_converter(field: Field) -> Callable[[Any], float]:
    # A year of two digits is the one nearest to the training dates.
    middle = 1970 + (field.low + field.high) / 2 / 365.2425
    first_year = dates.FIRST_YEAR if math.isnan(middle) else round(middle) - 50

    def convert(cell: Any) -> float:
        if isinstance(cell, str):
            cell = dates.parse_date(cell, field.notation, first_year)
        elif isinstance(cell, np.datetime64):
            cell = cell.astype("M8[us]").item()
        elif hasattr(cell, "to_timestamp"):  # a pandas period
            cell = cell.to_timestamp()
        if not isinstance(cell, date):
            raise ValueError
        return dates.to_days(cell, field.zone)

    return convert


def _category_reader(field: Field) -> Callable[[Any], int]:
    codes = {key: code for code, key in enumerate(field.categories)} | {"": GAP}
    spellings = field.spellings
    by_value: dict[str, int] = {}

    def read(cell: Any) -> int:
        if type(cell) is str and cell in spellings:
            return spellings[cell]
        if (key := str(cell) if type(cell) is int else category_key(cell)) in codes:
            return codes[key]
        if not by_value:  # few tables need it, so it is made late
            found: dict[str, int] = {}
            for known, code in codes.items():
                value = _value_of(known)
                found[value] = UNSEEN if value in found else code
            by_value.update(found)
        if hasattr(cell, "to_timestamp"):  # a column of periods is read as their starts
            key = category_key(cell.to_timestamp())
        return by_value.get(_value_of(key), UNSEEN)

    return read


def _value_of(key: str) -> str:
    """What is left of a category when a CSV reader or a spreadsheet has changed its type.

    The code "02134" becomes 2134 or "2134.0", True becomes 1, a fraction is rounded to float32 and
    a date gains a time. So an unknown category is the known one of equal value, if just one is.
    """
    if _ISO_DATE.match(key):
        try:
            return to_key(dates.to_days(dates.parse_date(key, ""), dates.ANY_ZONE))
        except ValueError:
            return key
    if whole := _WHOLE.fullmatch(key):
        return whole[1]
    if _FRACTION.fullmatch(key):
        return str(np.float32(key))
    return {"true": "1", "false": "0"}.get(key, key)
