"""What a training column holds, and how it is written, judged by its cells."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import date, time, timedelta
from functools import partial
from typing import Any

import numpy as np

from fastuml._data.numbers import to_key
from fastuml._data.table import dates, numerals
from fastuml._data.table.column import GAPS, Column, sample
from fastuml._data.table.field import NUMBER_TYPES, Field, category_key

MIN_ROWS_PER_CATEGORY = 2  # a category that one row alone has teaches nothing
EMPTY = "it has no values"

_FEW = 20  # up to so many distinct cells are categories, unless every one is a number or a date
_MOSTLY = 0.9  # among many numbers a stray word is a fault to report, not a sign of categories
_KEY_LENGTH = 100  # characters that are enough to judge a cell by
_DIGIT = re.compile(r"\d")
# Thai, Lao, Burmese, Khmer, kana and Han, in which a word has about two characters and no space.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")

# Only a name can tell a number that labels a thing from one that measures it. See `_fit_codes`.
_NAME_OF_INDEX = re.compile(r"(?i)^[_\ufeff]*(unnamed: 0(\.\d)*|index|level_0|index_level_0|#|)_*$")
_NAME_OF_ID = re.compile(
    r"(?i:^id[\W_\d]|(?:^|[\W_]|[gu]u|[eo]r|ent|row|item|uct)id$)|^[Ii]d[A-Z]|[a-z]I[Dd]$"
)
_NAME_OF_CODE = re.compile(r"(?i:zip|code|(?:^|[\W_])(?:key|sku))$")
_NAME_OF_COUNTER = re.compile(r"(?i:^(?:row|unnamed)|(?:^|[\W_])(?:row|n[or]|num|number|idx)\.?$)")
_NAMES = _NAME_OF_INDEX, _NAME_OF_ID, _NAME_OF_CODE, _NAME_OF_COUNTER


def may_be_code(name: Any) -> bool:
    """Whether a numeric column of this name might not hold quantities."""
    return isinstance(name, str) and any(pattern.search(name.strip()) for pattern in _NAMES)


def fit_field(
    column: Column, position: int, kind: str | None, *, alone: bool, reads_text: bool
) -> Field:
    """How to read `column`, as `kind` if that is declared. Words that are `alone` are text."""
    blank = Field(column.name, position, kind or "category")
    if column.storage == "vector":
        if kind not in (None, "vector", "number"):
            raise ValueError(f"Column {column.name!r} of X holds vectors, not a {kind}.")
        return blank._replace(kind="vector", width=column.width)
    if kind == "text":
        return blank
    # A categorical type whose cells mostly differ is only a way to store them.
    is_categorical = column.storage == "category" and not _is_varied(column)
    if kind == "category" or (kind is None and is_categorical):
        return _fit_categories(column, blank)
    field = _fit_quantity(column, blank, kind)
    if kind is not None:
        return field if field is not None and field.kind == kind else blank
    if field is None:
        return _fit_words(column, blank, alone, reads_text)
    is_bare = field.kind == "number" and field.notation in ("", ".") and not field.units
    if is_bare and not alone and may_be_code(column.name):
        return _fit_codes(column, field)
    return field


def _fit_quantity(column: Column, blank: Field, kind: str | None) -> Field | None:
    """The field of a column of numbers or dates. With a `kind`, one such cell is enough."""
    if column.storage == "date":
        return blank._replace(kind="date", zone=column.zone)
    if column.storage == "duration":
        return blank._replace(kind="number", notation="clock", takes_plain_numbers=False)
    if column.numbers is not None:
        return blank._replace(kind="number", notation="truth" * (column.storage == "truth"))
    cells = sample(column.cells)
    known = [(cell, key) for cell in cells if (key := _short_key(cell)) not in GAPS]
    keys = [key for cell, key in known if isinstance(cell, str | bytes)]
    others = [cell for cell, _ in known if not isinstance(cell, str | bytes)]
    if not known or (kind is None and any(map(_is_padded, keys))):
        return None
    n_needed = 1 if kind else len(known) * (1 if len(known) <= _FEW else _MOSTLY)

    def count(*types: Any) -> int:
        return sum(isinstance(cell, types) for cell in others)

    n_truths = count(bool, np.bool_) + sum(key in numerals.TRUTHS for key in keys)
    if n_truths == len(known) and (others or not all(map(str.isdigit, keys))):
        return blank._replace(kind="number", notation="truth")
    if len(others) + sum(map(bool, map(_DIGIT.search, keys))) < n_needed:
        return None
    if count(time, timedelta) + len(_parse_all(dates.parse_time, keys)) >= n_needed:
        return blank._replace(kind="number", notation="clock", takes_plain_numbers=False)
    if kind != "number":
        moments = [cell for cell in others if isinstance(cell, date | np.datetime64)]
        if field := _fit_dates(column, blank, keys, moments, n_needed):
            return field
    return _fit_numerals(column, blank, keys, count(*NUMBER_TYPES), n_needed)


def _fit_dates(
    column: Column, blank: Field, keys: list[str], moments: list[Any], n_needed: float
) -> Field | None:
    keys = [key for key in keys if len(key) > 5 and not key.replace(".", "", 1).isdigit()]
    if len(moments) + len(keys) < n_needed:
        return None
    matches = filter(None, map(dates.NUMERIC_DATE.match, keys))
    marks = Counter(match[2] for match in matches if len(match[1]) < 4 and match[4])
    orders = [mark.join(order) for mark, _ in marks.most_common(1) for order in ("dmy", "mdy")]

    def parse(order: str, keys: Sequence[str]) -> list[Any]:
        return _parse_all(partial(dates.parse_date, order=order), keys)

    parsed = {order: parse(order, keys) for order in orders or [""]}
    if len(moments) + max(map(len, parsed.values())) < n_needed:
        return None
    if orders and len(parsed[orders[0]]) == len(parsed[orders[1]]):
        parsed = {order: parse(order, _text_keys(column)) for order in orders}
    order = max(parsed, key=lambda order: len(parsed[order]))
    if orders and len(parsed[orders[0]]) == len(parsed[orders[1]]):
        if parsed[orders[0]] != parsed[orders[1]]:
            _refuse_dates(column, keys, "whether the day or the month comes first")
        parsed[order := ""] = parsed[orders[0]]
    _check_short_years(column, keys, parsed[order])
    return blank._replace(
        kind="date", notation=order, zone=dates.find_zone(moments + parsed[order])
    )


def _check_short_years(column: Column, keys: list[str], moments: list[Any]) -> None:
    short = [key for key in keys if not re.search(r"(?<![-+.\d])\d{4}|^\S*\d{4}", key)]
    fields = [match.groups() for match in map(dates.NUMERIC_DATE.match, short) if match]
    firsts, lasts = {field[0] for field in fields}, {field[3] or "" for field in fields}
    # Days vary more than years do, so few firsts and many lasts look like 24-01-15.
    if 3 * len(firsts) < len(lasts) and all(
        len(first) == 2 and int(month) <= 12 and "01" <= (last or "") <= "31"
        for first, _, month, last in fields
    ):
        _refuse_dates(column, short, "whether the day or the year comes first")
    if short and any(2040 <= moment.year <= 2068 for moment in moments):  # or born 1940 to 1968?
        _refuse_dates(column, short, "the century")


def _refuse_dates(column: Column, keys: list[str], doubt: str) -> None:
    raise ValueError(
        f"Column {column.name!r} of X has dates like {keys[0]!r}, which leave open {doubt}. "
        "Write them as 2024-01-31, or convert them, as with pandas.to_datetime(column, format=...)."
    )


def _fit_numerals(
    column: Column, blank: Field, keys: list[str], n_stored: int, n_needed: float
) -> Field | None:
    if not keys:
        return blank._replace(kind="number") if n_stored >= n_needed else None
    split = {point: numerals.split_numerals(keys, point) for point in ".,"}
    if n_stored + max(map(len, split.values())) < n_needed:
        return None
    every_key = _text_keys(column)
    is_open = len(split["."]) == len(split[","])
    point = numerals.find_decimal_mark(every_key if is_open else keys)
    multiplies = numerals.shows_multiplier(every_key)
    sizes: dict[tuple[str, ...], list[float]] = {}
    for value, prefix, suffix in split[point]:
        sizes.setdefault(numerals.read_marks(prefix, suffix, multiplies)[1], []).append(abs(value))
    bare = sizes.pop((), [])
    units = max(sizes, key=lambda marks: len(sizes[marks]), default=())
    if _is_label(column, keys, split[point]):
        return None
    parse = partial(numerals.parse_number, point=point, units=units, multiplies=multiplies)
    # Reading will name the cell at fault, where the column would otherwise be lost in silence.
    is_money = bool(sizes) and all(map(numerals.is_currency, sum(sizes, ())))
    is_doubtful = is_money or (len(keys) > _FEW and _are_units(list(sizes)))
    if not is_doubtful and n_stored + len(_parse_all(parse, keys)) < n_needed:
        return None
    if (
        units
        and bare
        and not (is_money or multiplies)
        and np.median(bare) > 100 * max(sizes[units])
    ):
        raise ValueError(
            f"Column {column.name!r} of X has numbers in {' '.join(units)!r} beside far larger "
            "ones with no unit. Write them all in one unit."
        )
    return blank._replace(
        kind="number",
        notation=point,
        units=units,
        multiplies=multiplies,
        takes_plain_numbers=bool(n_stored) or "%" not in units,
    )


def _are_units(units: list[tuple[str, ...]]) -> bool:
    """As in "5 kg" beside "3 lb", but not in the seats "12a" and "12b", or in addresses."""
    are_words = all(len(marks) == 1 and len(marks[0]) > 1 for marks in units)
    return len(units) == 1 or (0 < len(units) <= 5 and are_words)


def _is_label(column: Column, keys: list[str], split: list[tuple[float, str, str]]) -> bool:
    """Whether letters before the numerals make labels, as "A12" and "store 7", and not amounts."""
    marks = {mark for _, prefix, _ in split for mark in numerals.read_marks(prefix, "", False)[1]}
    if all(numerals.is_currency(mark) or mark == "%" for mark in marks):
        return False
    values = [value for value, _, _ in split]
    is_spaced = any(re.match(r"\D+ -?\d", key) for key in keys)
    if any(re.search(r"\d[., '’]\d", key) for key in keys):
        return not is_spaced and min(map(len, marks)) == 1
    is_iso_code = any(re.match(r"[A-Z]{3} ", str(cell)[:4]) for cell in column.cells[:_FEW])
    is_scattered = max(values) - min(values) > 3 * len(column.cells)
    return not (is_spaced and (is_iso_code or is_scattered))


def _fit_codes(column: Column, field: Field) -> Field:
    """Identifiers often follow the order of the file, and so give away labels sorted with it."""
    values = column.numbers
    if values is None:
        values = np.array(_parse_all(float, list(map(_short_key, column.cells))))
    values = values[np.isfinite(values)]
    if not len(values) or (values != np.floor(values)).any():
        return field
    name, n_distinct = column.name.strip(), len(column.cells)
    is_consecutive = np.ptp(values) < 3 * n_distinct  # some rows may be held out
    # The index of frames that were stacked or resampled repeats, but still tells them apart.
    if _NAME_OF_INDEX.search(name) and n_distinct > _FEW:
        return field.left_out("it is a row number")
    if _all_differ(column) and (is_consecutive or _NAME_OF_ID.search(name)):
        return field.left_out("it is an identifier, as every row has its own")
    if _NAME_OF_ID.search(name) or (_NAME_OF_CODE.search(name) and 2 * n_distinct <= len(column)):
        return _fit_categories(column, field._replace(kind="category", notation=""))
    return field


def _fit_words(column: Column, blank: Field, alone: bool, reads_text: bool) -> Field:
    keys = [key for key in map(_short_key, sample(column.cells)) if key not in GAPS]
    text, n_distinct = " ".join(keys), len(column.cells)
    n_words = (text.count(" ") + 1 + len(_UNSPACED.findall(text)) / 2) / max(len(keys), 1)
    is_varied = _is_varied(column)
    # Phrases from a fixed list, such as the names of degrees, all recur.
    is_open = n_distinct > _FEW and (
        n_distinct > len(column) / 10 or np.mean(np.bincount(column.codes) == 1) > 0.2
    )
    if keys and (alone or (n_words >= 3 and is_open) or (n_words >= 1.5 and is_varied)):
        if reads_text:
            return blank._replace(kind="text")
        if is_varied and n_words >= 1.5:
            return blank.left_out("it is text, which this model does not read")
    if _all_differ(column):
        return blank.left_out("it is an identifier, as every row has its own")
    return _fit_categories(column, blank)


def _fit_categories(column: Column, blank: Field) -> Field:
    keys = [_safe_key(cell) for cell in column.cells]
    uses: Counter[str] = Counter()
    for key, n_rows in zip(keys, np.bincount(column.codes).tolist(), strict=True):
        uses[key] += n_rows
    n_gaps = uses.pop("", 0)
    categories = sorted(key for key, n_rows in uses.items() if n_rows >= MIN_ROWS_PER_CATEGORY)
    if not uses or (not categories and n_gaps < MIN_ROWS_PER_CATEGORY):
        return blank.left_out("none of its values occurs twice" if uses else EMPTY)
    codes = {key: code for code, key in enumerate(categories)}
    pairs = zip(column.cells, keys, strict=True)
    spellings = {cell: codes[key] for cell, key in pairs if type(cell) is str and key in codes}
    return blank._replace(categories=tuple(categories), spellings=spellings, n_gaps=n_gaps)


def _safe_key(cell: Any) -> str:
    try:
        return category_key(cell)
    except ValueError:
        return ""  # reading the column will refuse this cell, and give its row


def _is_varied(column: Column) -> bool:
    return len(column.cells) > max(_FEW, len(column) / 2)


def _all_differ(column: Column) -> bool:
    return len(column.cells) > max(_FEW, 0.98 * len(column))


def _is_padded(key: str) -> bool:
    """As a postal code is."""
    return key.isdigit() and key[0] == "0" and len(key) > 2


def _short_key(cell: Any) -> str:
    return to_key(cell[:_KEY_LENGTH] if isinstance(cell, str | bytes) else cell)


def _text_keys(column: Column) -> list[str]:
    return [_short_key(cell) for cell in column.cells if isinstance(cell, str | bytes)]


def _parse_all(parse: Callable[[str], Any], keys: Sequence[str]) -> list[Any]:
    """The values of those of `keys` that `parse` can read."""
    values = []
    for key in keys:
        try:
            values.append(parse(key))
        except ValueError:
            continue
    return values
