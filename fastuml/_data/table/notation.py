"""Numbers, dates and truth values that arrive as text.

One cell proves nothing: "1,234" and "01/02/2024" each mean two things. A whole column nearly always
settles it, so a column gets the one notation in which all its cells make sense.
"""

import math
import re
import unicodedata
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import lru_cache, partial
from itertools import product
from typing import Any

from fastuml._data.numbers import is_missing

MISSING = frozenset(
    {"", "-", "--", "–", "—", "?", ".", "na", "n/a", "n.a.", "nan", "nat", "<na>", "null", "\\n"}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
)
# As a category these words say something, but among numbers and dates they mark a gap.
GAPS = MISSING | {"none", "nil", "missing", "unknown", "not available", "tbd"}

_TRUTHS = dict.fromkeys(("true", "yes", "y", "t", "1"), 1.0)
_TRUTHS |= dict.fromkeys(("false", "no", "n", "f", "0"), 0.0)
_CURRENCY = r"(?:[a-z]{0,2}[$€£¥₹₩₽]|usd|eur|gbp|chf|jpy)"
_SYMBOLS = {"usd": "$", "us$": "$", "eur": "€", "gbp": "£", "jpy": "¥"}
_SCALED = "×"  # the unit of a notation that reads `_SCALES`
_SCALES = {"k": 1e3, "m": 1e6, "mn": 1e6, "b": 1e9, "bn": 1e9}
_SHOWS_SCALE = re.compile(r"\dk$|[$€£¥₹₩₽][\d., ]+[kmb]n?$")  # "5 m" alone may be a length
# Like a lone letter, these set a cell apart from the bare number: "12a" is not 12, nor "2 mio" 2.
_MAGNITUDES = {"mn", "bn", "tn", "mil", "mio", "mln", "mrd", "tsd", "lakh", "cr", "crore"}
_NUMBERS = {
    point: re.compile(
        rf"'?(?P<open>\()?(?P<sign>[-+−–]?) ?{_CURRENCY}? ?(?P<inner>[-−–]?)"
        rf"(?P<whole>\d*|[1-9]\d{{0,2}}(?:(?:[{comma} '’]\d{{2,3}})*[{comma} '’]\d{{3}}))"
        rf"(?:[{point}](?P<part>\d*))?(?P<power>e[-+]?\d+)?(?P<last>-?)"
        rf" ?{_CURRENCY}? ?(?P<unit>%|[^\W\d_]{{1,6}}|°[cf]?|)(?(open)\))"
    )
    for point, comma in (".,", ",.")
}
_DAYS = [
    *(
        mark.join(order).replace("Y", year)
        for year, mark in product("Yy", "/.-")
        for order in (("%d", "%m", "%Y"), ("%m", "%d", "%Y"))
    ),
    *("%Y/%m/%d", "%Y.%m.%d", "%Y-%m-%d", "%Y-%m", "%d-%b-%Y", "%d-%b-%y", "%d %b %Y", "%d %B %Y"),
    *("%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%B %d %Y", "%b %Y", "%B %Y", "%A, %B %d, %Y"),
]
_CLOCK = re.compile(r"[ ,t]*(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))? ?([ap]m)?(?: ?utc|z)?$")
_DATE_LIKE = re.compile(r"(?=.*\d\d)(?:[^\W_]{1,9}[-/., ]+){1,3}\d{2}.{0,24}$")
_THREE_FIELDS = re.compile(r"(\d\d?)[-/.](\w+)[-/.](\d\d)\b")
_SECONDS_A_DAY = 86_400


def to_key(cell: Any) -> str:
    """A cell as text, without the differences of case, spacing and type that nobody means."""
    if isinstance(cell, bytes):
        cell = cell.decode(errors="backslashreplace")
    if not isinstance(cell, str):
        return "" if is_missing(cell) else str(cell).lower().removesuffix(".0")
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell).replace("\u200b", "").replace("\ufeff", "")
    return " ".join(cell.casefold().split())


def parser(notation: str) -> Callable[[str], float]:
    """The function from a key to its number, or its days since 1970. It raises `ValueError`."""
    family, _, detail = notation.partition(":")
    if family == "number":
        return partial(_number, detail[0], detail[1:])
    return partial(_date, detail) if family == "date" else _truth


def fitting_notations(keys: Sequence[str], family: str) -> tuple[list[str], int]:
    """The notations of `family` that read the most of `keys`, likeliest first, and how many."""
    probes = keys[:: len(keys) // 8 + 1]
    if family == "number":
        matches = (pattern.fullmatch(key) for key in probes for pattern in _NUMBERS.values())
        units = dict.fromkeys(match["unit"] for match in matches if match)
        if any(map(_SHOWS_SCALE.search, keys)):
            units = {_SCALED: None} | units
        points = ",." if _groups_by_points(keys) else ".,"
        notations = [f"number:{point}{unit}" for unit in units for point in points]
    elif family == "date":
        probes = [key for key in probes if _DATE_LIKE.match(key)]
        notations = ["date:", *(f"date:{day}" for day in _DAYS)]
    else:
        notations = ["truth"]
    counts = {}
    for notation in notations:
        if count_readable(probes, notation):
            counts[notation] = count = count_readable(keys, notation)
            if count == len(keys) and not notation.startswith(("date:%d", "date:%m")):
                break  # only days and months can change places
    most = max(counts.values(), default=0)
    return [notation for notation, count in counts.items() if count == most], most


def count_readable(keys: Sequence[str], notation: str) -> int:
    parse, count = parser(notation), 0
    for key in keys:
        try:
            parse(key)
        except ValueError:
            continue
        count += 1
    return count


def currencies(keys: Sequence[str]) -> list[str]:
    """The different currencies that `keys` name."""
    text = "\n".join(keys)
    if not any(mark in text for mark in (*"$€£¥₹₩₽", *_SYMBOLS, "chf")):  # far quicker to look for
        return []
    return sorted({_SYMBOLS.get(mark, mark) for mark in re.findall(_CURRENCY, text)})


def doubt_about_years(keys: Sequence[str], notation: str) -> str | None:
    """What these dates leave open, if `notation` takes two digits at the end as their year."""
    if not notation.endswith("%y"):
        return None
    fields = [match.groups() for match in map(_THREE_FIELDS.match, keys) if match]
    firsts, lasts = {first for first, _, _ in fields}, {last for _, _, last in fields}
    # Days vary more than years do, so few firsts and many lasts look like 24-01-15.
    if 3 * len(firsts) < len(lasts) and all(
        len(first) == 2 and month.isdigit() and int(month) <= 12 and "01" <= last <= "31"
        for first, month, last in fields
    ):
        return "whether the day or the year comes first"
    # strptime puts 68 in 2068, and 69 in 1969.
    if any("50" <= last <= "68" for last in lasts) and max(lasts) > "68":
        return "the century"
    return None


def to_days(moment: datetime) -> float:
    """Days since 1970 by the clock on the wall, whose hour and weekday are what people act on."""
    return moment.replace(tzinfo=UTC).timestamp() / _SECONDS_A_DAY


def _groups_by_points(keys: Sequence[str]) -> bool:
    """Whether "1.200" stands beside "950": whoever pads decimals with zeros would pad both."""
    text = "\n".join(keys)
    return all(re.search(p, text) for p in (r"\.\d\d0(?!\d)", r"(?<![\d.,])[1-9]\d\d(?![\d.,])"))


def _truth(key: str) -> float:
    if key not in _TRUTHS:
        raise ValueError(key)
    return _TRUTHS[key]


def _number(point: str, unit: str, key: str) -> float:
    if point == "." and not unit and key.replace(".", "", 1).isdigit():
        return float(key)
    if key in ("true", "false"):
        return _TRUTHS[key]
    match = _NUMBERS[point].fullmatch(key)
    scales = _SCALES if unit == _SCALED else {unit: 1.0}
    if not match or (match["unit"] and match["unit"] not in scales):
        raise ValueError(key)
    whole = "".join(filter(str.isdigit, match["whole"]))
    value = float(f"{whole}.{match['part'] or ''}{match['power'] or ''}")
    value *= scales.get(match["unit"], 1.0)
    needs_unit = unit in _MAGNITUDES or (len(unit) == 1 and unit != _SCALED)
    if not math.isfinite(value) or (value and needs_unit and not match["unit"]):
        raise ValueError(key)
    negative = match["open"] or match["inner"] or match["last"] or match["sign"] in ("-", "−", "–")
    return (-value if negative else value) / (100 if match["unit"] == "%" else 1)


def _date(day: str, key: str) -> float:
    if not day or (key[4:5] == "-" == key[7:8] and key[:4].isdigit() and len(key) >= 10):
        return to_days(datetime.fromisoformat(key.upper().removesuffix(" UTC")))
    seconds = 0.0
    if clock := _CLOCK.search(key):
        hours, minutes, rest, half = clock.groups()
        hour = int(hours) % 12 + 12 * (half == "pm") if half else int(hours)
        key, seconds = key[: clock.start()], 3600 * hour + 60 * int(minutes) + float(rest or 0)
    return _day(key, day) + seconds / _SECONDS_A_DAY


@lru_cache(1 << 14)  # strptime is slow, and timestamps share their days
def _day(key: str, day: str) -> float:
    return to_days(datetime.strptime(key, day))
