"""What a training column holds, and how it is written, judged by its cells."""

import re
from collections import Counter
from collections.abc import Sequence
from datetime import date, time, timedelta
from functools import partial
from itertools import compress
from typing import Any

import numpy as np

from fastuml._data.numbers import to_key
from fastuml._data.scripts import count_words
from fastuml._data.table import dates, numerals
from fastuml._data.table.column import GAPS, Column, sample
from fastuml._data.table.field import NUMBER_TYPES, TEXT_TYPES, Field, category_key, split_vector
from fastuml._data.table.numerals import parse_all
from fastuml._data.types import Array

MIN_ROWS_PER_CATEGORY = 2  # a category that one row alone has teaches nothing
EMPTY = "it has no values"

_FEW = 20  # up to so many distinct cells are categories, unless every one is a number or a date
_MOSTLY = 0.9  # among many numbers a stray word is a fault to report, not a sign of categories
_KEY_LENGTH = 100  # characters that are enough to judge a cell by
_MAX_CURRENCY_LENGTH = 4  # letters, as in "CAD" and "Rs."
_DIGIT, _HAS_SEPARATOR = re.compile(r"\d"), re.compile(r"\d[., '’]\d")
_SEPARATORS = re.compile("[ ,;|\\u0f0b]+")  # of words, tags and Tibetan syllables
_LETTERED_CODE = re.compile(r"\d+[A-Za-z]|[A-Za-z]\d+")
_SHORT_DATE = re.compile(r"(?<!\d)(\d\d?)[-/.](?:(\d\d?)|[a-z]+)[-/.](\d\d)$")

# Only a name can tell a number that labels a thing from one that measures it. See `_fit_codes`.
_NAME_OF_INDEX = re.compile(r"(?i)^[_\ufeff]*(unnamed: 0(\.\d)*|index|level_0|index_level_0|#|)_*$")
_NAME_OF_ID = re.compile(
    r"(?i:^id[\W_\d]|(?:^|[\W_]|[gu]u|[eo]r|ent|row|item|uct)id$)|^[Ii]d[A-Z]|[a-z]I[Dd]$"
)
_NAME_OF_CODE = re.compile(r"(?i:zip|(?<!of.)code|(?:^|[\W_])(?:key|sku))$")
_NAME_OF_COUNTER = re.compile(
    r"(?i)^unnamed:|^row.?(?:index|n\w+)$|(?:^|[\W_])(?:row|n[or]|num|number|idx)\.?$"
)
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
    cells = sample(column.cells) if column.numbers is None else []
    known = [(cell, key) for cell in cells if (key := _short_key(cell)) not in GAPS]
    if kind in (None, "vector") and (width := _find_width([cell for cell, _ in known])):
        return blank._replace(kind="vector", width=width)
    field = _fit_quantity(column, blank, kind, known)
    if kind is not None:
        return field if field is not None and field.kind == kind else blank
    if field is None:
        return _fit_words(column, blank, [key for _, key in known], alone, reads_text)
    is_bare = field.kind == "number" and field.notation in ("", ".") and not field.units
    if is_bare and not alone and may_be_code(column.name):
        return _fit_codes(column, field)
    return field


def _find_width(cells: list[Any]) -> int:
    """The length of vectors that were saved as text, or 0. Two numbers are more often a range."""
    if not cells or (width := len(first := split_vector(cells[0]))) < 3:
        return 0
    is_numeric = len(parse_all(float, first)) == width
    return width if is_numeric and {len(split_vector(cell)) for cell in cells} == {width} else 0


def _fit_quantity(
    column: Column, blank: Field, kind: str | None, known: list[tuple[Any, str]]
) -> Field | None:
    """The field of a column of numbers or dates, judged by a sample of `known` cells and keys.

    With a `kind`, one such cell is enough.
    """
    if column.storage == "date":
        return blank._replace(kind="date", zone=column.zone)
    if column.storage == "duration":
        return _fit_times(blank, [], [])
    if column.numbers is not None:
        return blank._replace(kind="number", notation="truth" * (column.storage == "truth"))
    keys = [key for cell, key in known if isinstance(cell, TEXT_TYPES)]
    others = [cell for cell, _ in known if not isinstance(cell, TEXT_TYPES)]
    if not known or (kind is None and any(map(_is_padded, keys))):
        return None
    n_needed = 1 if kind else len(known) * (1 if len(known) <= _FEW else _MOSTLY)

    def count(*types: Any) -> int:
        return sum(isinstance(cell, types) for cell in others)

    # "N" beside "F", or beside "0", is another answer and not another way to write one.
    letters = {key for key in keys if len(key) == 1}
    is_one_pair = len(letters) == len({numerals.TRUTHS.get(key) for key in letters})
    n_truths = count(bool, np.bool_) + sum(key in numerals.TRUTHS for key in keys)
    if n_truths == len(known) and is_one_pair and (others or not all(map(str.isdigit, keys))):
        return blank._replace(kind="number", notation="truth")
    if len(others) + sum(map(bool, map(_DIGIT.search, keys))) < n_needed:
        return None
    n_texts = n_needed - count(time, timedelta)
    if len(times := parse_all(dates.split_time, keys, n_texts)) >= n_texts:
        return _fit_times(blank, keys, times)
    if kind != "number":
        moments = [cell for cell in others if isinstance(cell, date | np.datetime64)]
        if field := _fit_dates(column, blank, keys, moments, n_needed):
            return field
    return _fit_numerals(column, blank, keys, count(*NUMBER_TYPES), n_needed)


def _fit_times(blank: Field, keys: list[str], times: list[tuple[float, bool, str]]) -> Field:
    units = sorted({suffix for _, _, suffix in times} - {""})
    # Hours and minutes have no decimals, and "59:30" beside "1:00:10" is the time of a race.
    short, full = ([days for days, has, _ in times if has == wanted] for wanted in (False, True))
    if any(re.fullmatch(r"\d+:\d\d\.\d+", key) for key in keys) or (
        full and max(short, default=0) > max(1, np.median(full))
    ):
        units.append(dates.MINUTES)
    return blank._replace(
        kind="number", notation="clock", units=tuple(units), takes_plain_numbers=False
    )


def _fit_dates(
    column: Column, blank: Field, keys: list[str], moments: list[Any], n_needed: float
) -> Field | None:
    keys = [key for key in keys if len(key) > 5 and not key.replace(".", "", 1).isdigit()]
    n_needed -= len(moments)
    matches = filter(None, map(dates.NUMERIC_DATE.search, keys))
    marks = Counter(match[2] for match in matches if len(match[1]) < 4 and match[4])
    orders = [mark.join(order) for mark, _ in marks.most_common(1) for order in ("dmy", "mdy")]

    def parse(order: str, keys: Sequence[str]) -> list[Any]:
        return parse_all(partial(dates.parse_date, order=order), keys, n_needed)

    parsed = {order: parse(order, keys) for order in orders or [""]}
    if max(map(len, parsed.values())) < n_needed:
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
    short = [key for key in keys if not re.search(r"\d{4}", dates.without_time(key))]
    found = [_SHORT_DATE.search(dates.without_time(key)) for key in short]
    fields = [match.groups("1") for match in found if match]
    firsts, lasts = {first for first, _, _ in fields}, {last for _, _, last in fields}
    # Days vary more than years do, so few firsts and many lasts look like 24-01-15.
    if 3 * len(firsts) < len(lasts) and all(
        len(first) == 2 and int(month) <= 12 and "01" <= last <= "31"
        for first, month, last in fields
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
    points = ".," if re.search("[.,]", "".join(keys)) else "."
    split = [numerals.split_numerals(keys, point, n_needed - n_stored) for point in points]
    if n_stored + len(found := max(split, key=len)) < n_needed:
        return None
    if 2 * sum(not prefix for _, prefix, _ in found) > len(found):
        # Among plain numbers "about 5" is a stray, whereas "C5" shows that they are all codes.
        found = [each for each in found if not (_name_in(each[1]) and each[1].endswith(" "))]
    if _is_label(column, keys, found):
        return None
    every_key = _text_keys(column)
    point = numerals.find_decimal_mark(every_key if len(split[0]) == len(split[-1]) else keys)
    multiplies = numerals.shows_multiplier(every_key)
    sizes: dict[tuple[str, ...], list[float]] = {}
    for value, prefix, suffix in found:
        sizes.setdefault(numerals.read_marks(prefix, suffix, multiplies)[1], []).append(abs(value))
    bare = sizes.pop((), [])
    units = max(sizes, key=lambda marks: len(sizes[marks]), default=())
    if units and len(bare) > len(sizes[units]) and not numerals.is_optional(units):
        units = ()
    if not (units or multiplies) and _has_lettered_code(column):
        return None
    parse = partial(numerals.parse_number, point=point, units=units, multiplies=multiplies)
    # Reading will name the cell at fault, where the column would otherwise be lost in silence.
    is_money = bool(sizes) and all(map(numerals.is_currency, sum(sizes, ())))
    is_doubtful = is_money or (len(keys) > _FEW and _are_units(list(sizes), keys))
    if not is_doubtful and n_stored + len(parse_all(parse, keys)) < n_needed:
        return None
    has_two_scales = units and bare and np.median(bare) > 100 * max(sizes[units])
    if has_two_scales and not (is_money or multiplies):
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
        # Had training met "rotary" beside "4" and "6", they would all have been categories.
        takes_words=len(column.cells) <= min(_FEW, len(column) / 5),
    )


def _has_lettered_code(column: Column) -> bool:
    """Whether a cell such as "136A" recurs among plain numbers, which a slip would not."""
    recurring = compress(column.cells, np.bincount(column.codes) > 1)
    return any(isinstance(cell, str) and _LETTERED_CODE.fullmatch(cell) for cell in recurring)


def _are_units(units: list[tuple[str, ...]], keys: list[str]) -> bool:
    """As in "5 kg" beside "300 g", but not in the seats "12a" and "12b", or in addresses."""
    if not 1 < len(units) <= 5 or max(map(len, units)) > 1:
        return len(units) == 1
    are_words = any(len(mark) > 1 for (mark,) in units) or any(map(_HAS_SEPARATOR.search, keys))
    return are_words and not any(mark[1:].isdigit() and mark[0] == "/" for (mark,) in units)


def _is_label(column: Column, keys: list[str], split: list[tuple[float, str, str]]) -> bool:
    """Whether letters before the numerals make labels, as "A12" and "store 7", and not amounts."""
    if not (names := set(map(_name_in, {prefix for _, prefix, _ in split})) - {""}):
        return False
    values = np.array([value for value, _, _ in split])
    if len(names) == 1 and _is_varied(column) and not _is_even(values):
        return min(names)[-1] in "#_" or bool(values.max() < 0)  # as "SKU-12" seems to be
    is_spaced = any(prefix.endswith(" ") for _, prefix, _ in split)
    is_long = max(map(len, names)) > _MAX_CURRENCY_LENGTH
    if any(map(_HAS_SEPARATOR.search, keys)):  # "v1.2" and "Android 4.4" recur, unlike "R12.50"
        is_unlike_currency = is_long or (not is_spaced and min(map(len, names)) == 1)
        return is_unlike_currency and not (len(names) == 1 and _is_varied(column))
    if is_long or not is_spaced:
        return True
    is_iso_code = any(re.match(r"[A-Z]{3} ", str(cell)[:4]) for cell in column.cells[:_FEW])
    is_scattered = np.ptp(values) > 3 * len(column.cells)
    return not (is_iso_code or is_scattered or (_is_varied(column) and not _all_differ(column)))


def _name_in(prefix: str) -> str:
    """The text before a numeral, unless it is a currency or a mere sign such as "<"."""
    marks = numerals.read_marks(prefix, "", False)[1]
    is_name = re.search(r"[\w#]", prefix) and not any(map(numerals.is_currency, marks))
    return prefix.strip() if is_name else ""


def _fit_codes(column: Column, field: Field) -> Field:
    """Identifiers often follow the order of the file, and so give away labels sorted with it."""
    values = column.numbers
    if values is None:
        values = np.array(parse_all(float, list(map(_short_key, column.cells))))
    values = values[np.isfinite(values)]
    if not len(values) or (values != np.floor(values)).any():
        return field
    name, n_distinct = column.name.strip(), len(column.cells)
    is_consecutive = np.ptp(values) < 3 * n_distinct  # some rows may be held out
    # The index of frames that were stacked or resampled repeats, but still tells them apart.
    if _NAME_OF_INDEX.search(name) and n_distinct > _FEW:
        may_count_rows = _all_differ(column) or values.min() < np.ptp(values) / 2
        if (may_count_rows and _is_even(values)) or name.lower() not in ("index", "#"):
            return field.left_out("it is a row number")
    if _all_differ(column) and (is_consecutive or _NAME_OF_ID.search(name)):
        return field.left_out("it is an identifier, as every row has its own")
    if _NAME_OF_ID.search(name) or (_NAME_OF_CODE.search(name) and 2 * n_distinct <= len(column)):
        return _fit_categories(column, field._replace(kind="category", notation=""))
    return field


def _fit_words(
    column: Column, blank: Field, keys: list[str], alone: bool, reads_text: bool
) -> Field:
    keys = [_SEPARATORS.sub(" ", key) for key in keys[:: len(keys) // 64 + 1]]
    # A word has about two letters in a script without spaces, where each letter is counted.
    n_words = (count_words(keys).sum() + sum(key.count(" ") + 1 for key in keys)) / 2
    n_words, n_distinct = n_words / max(len(keys), 1), len(column.cells)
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
    keys = list(map(_safe_key, column.cells))
    uses: Counter[str] = Counter()
    for key, n_rows in zip(keys, np.bincount(column.codes).tolist(), strict=True):
        uses[key] += n_rows
    n_gaps = uses.pop("", 0)
    categories = sorted(key for key, n_rows in uses.items() if n_rows >= MIN_ROWS_PER_CATEGORY)
    if not uses or (not categories and n_gaps < MIN_ROWS_PER_CATEGORY):
        return blank.left_out("none of its values occurs twice" if uses else EMPTY)
    if len(uses) == 1 and all(type(cell) is str for cell in column.cells):
        # Where case is all that varies, as in the genotypes "AA", "Aa" and "aa", it is meant.
        forms = [" ".join(cell.split()) for cell in column.cells]
        if len(distinct := {form for form, key in zip(forms, keys, strict=True) if key}) > 1:
            keys, categories = forms, sorted(distinct)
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


def _is_even(values: Array) -> bool:
    """Things are numbered evenly, whereas measurements bunch up."""
    return bool(np.ptp(np.quantile(values, [0.25, 0.75])) > 0.3 * np.ptp(values))


def _is_padded(key: str) -> bool:
    """As a postal code is."""
    return key.isdigit() and key[0] == "0" and len(key) > 2


def _short_key(cell: Any) -> str:
    return to_key(cell[:_KEY_LENGTH] if isinstance(cell, TEXT_TYPES) else cell)


def _text_keys(column: Column) -> list[str]:
    return [_short_key(cell) for cell in column.cells if isinstance(cell, TEXT_TYPES)]
