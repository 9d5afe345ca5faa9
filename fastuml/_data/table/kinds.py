"""What a column holds, judged by its cells and its name, and its cells as numbers."""

import re
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any, NoReturn

import numpy as np

from fastuml._data.table.notation import (
    GAPS,
    MISSING,
    doubt_about_years,
    fitting_notations,
    parser,
    to_days,
    to_key,
)
from fastuml._data.table.table import Column
from fastuml._data.types import Array

KINDS = ("number", "date", "category", "text", "ignore")

_SAMPLE = 512
_FEW = 20  # up to so many distinct cells are categories, whatever they look like
_MOSTLY = 0.9
_LAST_WORD = re.compile(r"[A-Z]?[a-z]+$|[A-Z]+$")
_NAMES_OF_CODES = {"id", "uuid", "guid", "key", "zip", "zipcode", "postcode", "code", "sku"}
_NAMES_OF_COUNTERS = {"index", "idx", "row", "rownames", "no", "nr", "num", "number", "serial"}
_WRITTEN_INDEX = re.compile(r"(Unnamed: 0(\.\d)*|index|level_0|index_level_0)?")
_WHOLE = re.compile(r"0*(0|[1-9]\d*)(?:\.0+)?")
_STARTS_WITH_ID = re.compile(r"(?i:id)[\W_\d]|[Ii]d[A-Z]")
_OWNERS = {"user", "customer", "client", "patient", "passenger", "order", "item", "product", "row"}


def infer_kind(column: Column, *, alone: bool = False) -> str:
    """One of `KINDS`. A column of words that is `alone` in its table is always text."""
    if column.numbers is not None and np.isnan(column.numbers).all():
        return "ignore"
    if column.storage in ("date", "category"):
        return column.storage
    if (role := _role(column.name)) and not alone and (kind := _coded_kind(column, role)):
        return kind
    if column.storage == "number":
        return "number"
    cells = [cell for cell in _sample(column.cells) if _short_key(cell) not in GAPS]
    if not cells:
        return "category"
    if not any(isinstance(cell, str | bytes) for cell in cells):
        if all(isinstance(cell, date | np.datetime64) for cell in cells):
            return "date"
        if all(isinstance(cell, Real | Decimal | np.bool_ | time | timedelta) for cell in cells):
            return "number"
    keys = list(map(_short_key, cells))
    padded = sum(key.isdigit() and key[0] == "0" and len(key) > 2 for key in keys)
    for family, kind in [("truth", "number"), ("date", "date"), ("number", "number")]:
        # Among many numbers a stray word is a fault to report, not a sign of categories.
        needed = len(keys) * (1 if len(keys) <= _FEW else _MOSTLY)
        if fitting_notations(keys, family)[1] >= needed and not padded:  # as in a postal code
            return kind
    if len(keys) > _FEW and not padded and _lack_a_unit_in_places(keys):
        return "number"  # so that a doubtful cell is named, and the column not quietly dropped
    n_words = np.mean([key.count(" ") + 1 for key in keys])
    is_varied = len(column.cells) > max(_FEW, len(column.codes) / 2)
    if alone or (n_words >= 3 and len(keys) > _FEW) or (n_words >= 1.5 and is_varied):
        return "text"
    return "ignore" if _all_differ(column) else "category"


def choose_notation(column: Column, kind: str) -> str:
    """How the text among the cells of a column of numbers or dates is written."""
    usual = "number:." if kind == "number" else "date:"
    if not (keys := [key for key in column.text_keys if key not in GAPS]):
        return usual
    if kind == "number" and len(keys) <= _FEW and fitting_notations(keys, "truth")[1] == len(keys):
        return "truth"
    notations = fitting_notations(_sample(keys), kind)[0]
    if len(notations) > 1:
        notations = fitting_notations(keys, kind)[0]
    if kind == "date" and len(notations) > 1:
        first, second = map(parser, notations[:2])
        if doubtful := [key for key in keys if first(key) != second(key)]:
            raise ValueError(
                f"Column {column.name!r} of X has dates like {doubtful[0]!r}, and none shows "
                "whether the day or the month comes first. Convert the column to dates, as with "
                "pandas.to_datetime(column, dayfirst=True)."
            )
    if notations and (doubt := doubt_about_years(keys, notations[0])):
        raise ValueError(
            f"Column {column.name!r} of X has dates like {keys[0]!r}, which leave open {doubt}. "
            "Convert the column to dates, or write the years in full."
        )
    return notations[0] if notations else usual


def find_currency(column: Column, fitted: str = "") -> str:
    """The one currency that the cells name, or "". It must agree with any that was `fitted`."""
    if len(found := sorted({*column.currencies, fitted} - {""})) > 1:
        raise ValueError(
            f"Column {column.name!r} of X mixes the currencies {found}"
            f"{f', as it was fitted on {fitted!r}' if fitted else ''}. Convert the amounts to one, "
            "or give the currency a column of its own."
        )
    return "".join(found)


def read_numbers(column: Column, notation: str) -> Array:
    """Each row's number, or days since 1970, with NaN for a gap."""
    wants_dates = notation.startswith("date")
    if column.numbers is not None:
        if wants_dates != (column.storage == "date") and not np.isnan(column.numbers).all():
            _refuse(column, f"{column.storage}s", wants_dates)
        return column.numbers
    parse = parser(notation)

    def read(cell: Any) -> float:
        if isinstance(cell, float) and not wants_dates:
            return cell
        try:
            if (key := to_key(cell)) in GAPS:
                return np.nan
            return parse(key) if isinstance(cell, str | bytes) else _convert(cell, wants_dates)
        except (TypeError, ValueError):
            _refuse(column, repr(cell)[:60], wants_dates)

    return np.array(list(map(read, column.cells)))[column.codes]


def category_keys(column: Column) -> list[str]:
    """The category of each distinct cell. A gap is the category ""."""
    return ["" if key in MISSING else key for key in column.keys]


def locate_categories(column: Column, categories: dict[str, int]) -> list[int]:
    """The position among `categories` of each distinct cell, or -1.

    A CSV reader or a spreadsheet turns the code "02134" into 2134 or "2134.0", as the other cells
    of its batch allow. So an unknown code is the known one of equal value, if there is just one.
    """
    keys = category_keys(column)
    by_value: dict[str, int] = {}
    if any(key not in categories and _WHOLE.fullmatch(key) for key in keys):
        for key, position in categories.items():
            if whole := _WHOLE.fullmatch(key):
                by_value[whole[1]] = -1 if whole[1] in by_value else position

    def locate_by_value(key: str) -> int:
        match = _WHOLE.fullmatch(key)
        return by_value.get(match[1], -1) if match else -1

    return [categories[key] if key in categories else locate_by_value(key) for key in keys]


def documents(column: Column) -> list[str | bytes]:
    """The text of each distinct cell. A gap is an empty text."""
    return [cell if isinstance(cell, str | bytes) else to_key(cell) for cell in column.cells]


def may_be_code(name: Any) -> bool:
    """Whether a numeric column of this name might not hold quantities."""
    return _role(name) is not None


def _role(name: Any) -> str | None:
    if not isinstance(name, str):
        return None
    name = name.strip(" .#_\ufeff")
    if _WRITTEN_INDEX.fullmatch(name):
        return "index"
    word = match[0].lower() if (match := _LAST_WORD.search(name)) else ""
    if word in _NAMES_OF_CODES or (word.endswith("id") and word[:-2] in _OWNERS):
        return "code"
    may_count = name.startswith("Unnamed: ") or _STARTS_WITH_ID.match(name)
    return "counter" if may_count or word in _NAMES_OF_COUNTERS else None


def _coded_kind(column: Column, role: str) -> str | None:
    """Identifiers often follow the order of the file, and so give away labels sorted with it."""
    if column.numbers is not None:
        known = column.numbers[~np.isnan(column.numbers)]
        if (known != np.floor(known)).any():
            return None
    elif any(" " in _short_key(cell) for cell in _sample(column.cells)):
        return None
    # The index of frames that were stacked or resampled repeats, but still tells them apart.
    is_index = role == "index" and column.storage == "number" and len(column.cells) > _FEW
    if is_index or _all_differ(column):
        return "ignore"
    return "category" if role == "code" else None


def _lack_a_unit_in_places(keys: list[str]) -> bool:
    """Whether these are numbers, of which some end in one and the same letter or sign."""
    endings = {key[-1] for key in keys if key[-1].isalpha() or key[-1] == "%"}
    if len(endings) != 1:
        return False
    bare = [key.removesuffix(*endings).strip() for key in keys]
    return fitting_notations(bare, "number")[1] >= _MOSTLY * len(keys)


def _all_differ(column: Column) -> bool:
    return len(column.cells) > max(_FEW, 0.98 * len(column.codes))


def _sample(cells: list[Any]) -> list[Any]:
    return cells[:: len(cells) // _SAMPLE + 1]


def _short_key(cell: Any) -> str:
    return to_key(cell[:100] if isinstance(cell, str) else cell)


def _convert(cell: Any, wants_dates: bool) -> float:
    if wants_dates and isinstance(cell, np.datetime64):
        return float((cell - np.datetime64(0, "D")) / np.timedelta64(1, "D"))
    if wants_dates:
        return to_days(cell if isinstance(cell, datetime) else datetime.combine(cell, time()))
    if isinstance(cell, time):
        cell = timedelta(hours=cell.hour, minutes=cell.minute, seconds=cell.second)
    return cell / timedelta(days=1) if isinstance(cell, timedelta) else float(cell)


def _refuse(column: Column, what: str, wants_dates: bool) -> NoReturn:
    raise ValueError(
        f"Column {column.name!r} of X has {what} among its {'dates' if wants_dates else 'numbers'}."
        " Correct it, or say what the column holds, as with "
        f"TableEncoder(kinds={{{column.name!r}: 'category'}})."
    ) from None
