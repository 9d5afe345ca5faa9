"""Numbers that arrive as text: a numeral, and marks around it such as a currency or a unit.

One cell proves nothing, as "1,234" means two things. A whole column nearly always settles it, so a
column gets the one decimal mark, and the one set of marks, with which all its cells make sense.
"""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache

TRUTHS = dict.fromkeys(("true", "yes", "y", "t", "1"), 1.0)
TRUTHS |= dict.fromkeys(("false", "no", "n", "f", "0"), 0.0)

_SYNONYMS = {"usd": "$", "us$": "$", "eur": "€", "gbp": "£", "jpy": "¥"}
_MULTIPLIERS = {"k": 1e3, "m": 1e6, "mn": 1e6, "b": 1e9, "bn": 1e9}
_SYMBOL = r"(?:\$|[^\w\x00-\x7f−–’])"
_SHOWS_MULTIPLIER = re.compile(rf"\dk$|{_SYMBOL}[\d., ]+[kmb]n?$", re.M)  # "5 m" is a length
_NUMERALS = {
    point: re.compile(
        rf"'?(\()?([-+−–]?) ?([a-z]{{0,2}}{_SYMBOL}|[^\W\d_]{{1,4}}\.?|%|) ?([-−–]?)"
        rf"(?=[{point}]?\d)(\d*|[1-9]\d{{0,2}}(?:[{comma} '’]\d{{2,3}})*[{comma} '’]\d{{3}})"
        rf"(?:[{point}](\d*))?(e[-+]?\d+)?(-?)"
        rf" ?((?:%|/?[^\W\d_]|{_SYMBOL})[^,()]{{0,24}}|)(?(1)\))"
    )
    for point, comma in (".,", ",.")
}
_GROUPING = str.maketrans("", "", "., '’")


def split_numeral(key: str, point: str) -> tuple[float, str, str]:
    """The value of the numeral in `key`, and the text before and after it. Or `ValueError`."""
    if point == "." and key.replace(".", "", 1).isdigit():
        return float(key), "", ""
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
    # A plural is the same unit, but "ms" is not "m".
    words = [word.removesuffix("s") if len(word) > 3 else word for word in words]
    return factor, tuple(_SYNONYMS.get(mark, mark) for mark in (prefix, *words) if mark)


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
    given, wanted = ([m for m in each if m not in currencies] for each in (marks, units))
    # A bare number may stand beside "5 kg", but "12" is not "12a", "12%" or "12 or more".
    may_be_bare = is_zero or (len(wanted) == 1 and len(wanted[0]) > 1)
    if given != wanted and (given or not may_be_bare):
        raise ValueError(f"Its unit is {' '.join(units)!r}." if units else "")


def is_currency(mark: str) -> bool:
    return unicodedata.category(mark[-1]) == "Sc"


def shows_multiplier(keys: Iterable[str]) -> bool:
    return bool(_SHOWS_MULTIPLIER.search("\n".join(keys)))


def split_numerals(keys: Iterable[str], point: str) -> list[tuple[float, str, str]]:
    """`split_numeral` for those of `keys` that it can read."""
    numerals = []
    for key in keys:
        try:
            numerals.append(split_numeral(key, point))
        except ValueError:
            continue
    return numerals


def find_decimal_mark(keys: Sequence[str]) -> str:
    """The mark with which more of `keys` can be read. In doubt it is a point."""
    marked = [key for key in keys if "." in key or "," in key]
    with_point, with_comma = (len(split_numerals(marked, point)) for point in ".,")
    if with_point != with_comma:
        return "." if with_point > with_comma else ","
    # "1.200" beside "950" is 1200, since whoever pads decimals with zeros would pad both.
    text, patterns = "\n".join(keys), (r"\.\d\d0(?!\d)", r"(?<![\d.,])[1-9]\d\d(?![\d.,])")
    return "," if all(re.search(pattern, text) for pattern in patterns) else "."
