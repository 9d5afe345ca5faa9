"""Numbers that arrive as text: a numeral, and marks around it such as a currency or a unit.

One cell proves nothing, as "1,234" means two things. A whole column nearly always settles it, so a
column gets the one decimal mark, and the one set of marks, with which all its cells make sense.
"""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial
from typing import TypeVar

T = TypeVar("T")

TRUTHS = dict.fromkeys(("true", "yes", "y", "t", "1"), 1.0)
TRUTHS |= dict.fromkeys(("false", "no", "n", "f", "0"), 0.0)

# Any marks are a unit without this table. It only lets a column that has "$5" take "USD 5".
_SYNONYMS = {"usd": "$", "us$": "$", "eur": "€", "gbp": "£", "jpy": "¥"}
_MULTIPLIERS = {"k": 1e3, "m": 1e6, "mn": 1e6, "b": 1e9, "bn": 1e9}
_SYMBOL = r"(?:\$|[^\w\x00-\x7f−–’])"
_SHOWS_MULTIPLIER = re.compile(rf"\dk$|{_SYMBOL}[\d., ]+[kmb]n?$", re.M)  # "5 m" is a length
_PLURAL = re.compile(r"(?<=[cs]h)es$|(?<=\w\w)s$")  # but "ms" is not "m"
_NUMERALS = {
    point: re.compile(
        # Bracket, sign, prefix, sign. The point of "Rs.5" belongs to the prefix.
        rf"'?(\()?([-+−–]?) ?((?:[^-+−–\d.,(']|(?<=[^\W\d]|/)\.){{0,16}})([-−–] ?)?"
        # Whole part, fraction, power, and a sign that stands last.
        rf"(?=[{point}]?\d)(\d*|[1-9]\d{{0,2}}(?:[{comma} '’]\d{{2,3}})*[{comma} '’]\d{{3}})"
        rf"(?:[{point}](?![a-df-z ])(\d*))?(e[-+]?\d+)?((?<=\d)-(?!\w))?"
        # A suffix does not continue the numeral, nor make a date, a time or an address of it.
        rf"((?![-.,:'’ ]?\d|\.[\w ])[^@]{{0,40}}| 1/\w+)(?(1)\))"
    )
    for point, comma in (".,", ",.")
}
_BRACKETED = re.compile(r"\(([\d.,' ]+)\)(?! ?[-\d])")  # as accountants write "$(5)"
_GROUPING = str.maketrans("", "", "., '’")


def split_numeral(key: str, point: str) -> tuple[float, str, str]:
    """The value of the numeral in `key`, and the text before and after it. Or `ValueError`."""
    if point == "." and key.replace(".", "", 1).isdigit():
        return float(key), "", ""
    key = _BRACKETED.sub(r"-\1", key) if "(" in key else key
    if not (match := _NUMERALS[point].fullmatch(key)):
        has_other_mark = _NUMERALS[".,".replace(point, "")].fullmatch(key)
        raise ValueError(f"Its decimal mark is {point!r}." if has_other_mark else "")
    bracket, sign, prefix, inner, whole, part, power, last, suffix = match.groups("")
    value = float(f"{whole.translate(_GROUPING)}.{part}{power}")
    return -value if bracket or inner or last or sign not in "+" else value, prefix, suffix


@lru_cache(1024)
def read_marks(prefix: str, suffix: str, multiplies: bool) -> tuple[float, tuple[str, ...]]:
    """The multiplier that stands after a numeral, or 1, and the other marks around it."""
    words, factor = suffix.split(), 1.0
    if multiplies and words and words[0] in _MULTIPLIERS:
        factor = _MULTIPLIERS[words.pop(0)]
    marks = [*prefix.split(), *(_PLURAL.sub("", word) for word in words)]
    return factor, tuple(dict.fromkeys(_SYNONYMS.get(mark, mark) for mark in marks))


def parse_number(key: str, point: str, units: tuple[str, ...], multiplies: bool) -> float:
    """The number in `key`, whose marks must agree with `units`. Or `ValueError`."""
    if key in ("true", "false"):
        return TRUTHS[key]
    value, prefix, suffix = split_numeral(key, point)
    factor, marks = read_marks(prefix, suffix, multiplies)
    if marks != units:
        _check_marks(marks, units, is_zero=not value)
    if not math.isfinite(value):
        raise ValueError
    return value / 100 if "%" in marks else value * factor


@lru_cache(1024)
def _check_marks(marks: tuple[str, ...], units: tuple[str, ...], is_zero: bool) -> None:
    currencies = sorted(set(filter(is_currency, marks + units)))
    if len(currencies) > 1:
        raise ValueError(
            f"It mixes the currencies {currencies}, as it was fitted on {' '.join(units)!r}."
        )
    # A currency may be left out, or added to plain numbers, but "€5" is not "CAD 5".
    is_foreign = bool(units) and not set(currencies) <= set(units)
    given, wanted = ([m for m in each if m not in currencies] for each in (marks, units))
    if is_foreign or (given != wanted and (given or not (is_zero or is_optional(units)))):
        raise ValueError(f"Its unit is {' '.join(units)!r}." if units else "")


def is_optional(units: tuple[str, ...]) -> bool:
    """A bare number may stand beside "$5" or "5 kg", but "12" is not "12a" or "12 or more"."""
    words = [mark for mark in units if not is_currency(mark)]
    return len(words) <= 1 and all(len(word) > 1 for word in words)


def is_currency(mark: str) -> bool:
    return unicodedata.category(mark[-1]) == "Sc"


def shows_multiplier(keys: Iterable[str]) -> bool:
    return bool(_SHOWS_MULTIPLIER.search("\n".join(keys)))


def parse_all(parse: Callable[[str], T], keys: Sequence[str], n_needed: float = 0) -> list[T]:
    """The values of those of `keys` that `parse` can read. It gives up if they will be too few."""
    values, n_spare = [], len(keys) - n_needed
    for key in keys:
        try:
            values.append(parse(key))
        except ValueError:
            if (n_spare := n_spare - 1) < 0:
                break
    return values


def split_numerals(
    keys: Sequence[str], point: str, n_needed: float = 0
) -> list[tuple[float, str, str]]:
    return parse_all(partial(split_numeral, point=point), keys, n_needed)


def find_decimal_mark(keys: Sequence[str]) -> str:
    """The mark with which more of `keys` can be read. In doubt it is a point."""
    marked = [key for key in keys if "." in key or "," in key]
    with_point, with_comma = (len(split_numerals(marked, point)) for point in ".,")
    if with_point != with_comma:
        return "." if with_point > with_comma else ","
    # "1.200" beside "950" is 1200, since whoever pads decimals with zeros would pad both.
    text, patterns = "\n".join(keys), (r"\.\d\d0(?!\d)", r"(?<![\d.,])[1-9]\d\d(?![\d.,])")
    return "," if all(re.search(pattern, text) for pattern in patterns) else "."
