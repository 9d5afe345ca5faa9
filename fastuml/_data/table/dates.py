"""Dates and times of day that arrive as text, and time zones.

A date is a year, a month and a day. A month's name and a year of four digits show their own
places; otherwise the column's order, such as "d/m/y", says which is which.
"""

import re
from collections.abc import Iterable
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from functools import cache, lru_cache
from zoneinfo import ZoneInfo

LOCAL = "local"
"""The zone of a column whose offsets vary. Each time keeps its own clock, but UTC is refused."""

ANY_ZONE = "any"
"""The zone of a column in which every time keeps its own clock."""

MINUTES = "mm:ss"
"""The unit of a column of durations in which "59:30" is under an hour."""

DAY = timedelta(days=1)
EPOCH = datetime(1970, 1, 1)
FIRST_YEAR = 1969  # of the century in which POSIX puts years of two digits
NUMERIC_DATE = re.compile(r"(\d{1,4})([-/.]) ?(\d{1,4})(?:\2 ?(\d{1,4}))?(?!\d)")

# The standard library's names follow the locale.
_MONTHS = "january february march april may june july august september october november december"
_MONTH_OF = {
    name[:length]: month for month, name in enumerate(_MONTHS.split(), 1) for length in range(3, 10)
} | {f"q{quarter}": 3 * quarter - 2 for quarter in range(1, 5)}
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
_EAST_ASIAN = str.maketrans("年月日년월일", "------", " ")
_CLOCK = (
    r"(\d{1,4})(?:(?::(?=[0-5]\d)| ?h ?)([0-5]?\d)(?::([0-5]\d))?(\.\d+|(?<=:..:..),\d+)?"
    r"|(?= ?[ap]\.?m))(?: ?([ap])\.?m\.?)?"
)
_TIME_OF_DAY = re.compile(rf"(?:(-?\d{{1,6}}) days?,? \+?|t)?{_CLOCK} ?([a-z]*|[-+]\d\d:?\d\d)")
_TIME_IN_DATE = re.compile(
    rf"(?:^|,? at |[ ,:t]{{1,3}}){_CLOCK}(?: ?(z|utc|gmt|[a-z]{{1,3}}t))?"
    r"(?: ?([-+]\d\d(?::?\d\d)?))?(?![^ ])"
)
_WORDS = re.compile(r"(\d+)(?:st|nd|rd|th)?|[-/., ]+|of |(q\d|[^\W\d]+|.)")
# An abbreviation such as "CST" names several zones, so it only shows that the clock is local.
_SOME_LOCAL_ZONE = timezone(timedelta(0), LOCAL)


def split_time(key: str) -> tuple[float, bool, str]:
    """A time of day or a duration, in days; whether it has seconds; and the zone or word after it.

    Or `ValueError`.
    """
    if not (clock := _TIME_OF_DAY.fullmatch(key)):
        raise ValueError
    days, *parts, suffix = clock.groups()
    return (int(days or 0) * DAY + _since_midnight(*parts)) / DAY, bool(clock[4]), suffix


def parse_time(key: str, units: tuple[str, ...]) -> float:
    """The days in `key`. `units` has the suffix of the column's times, and perhaps `MINUTES`."""
    days, has_seconds, suffix = split_time(key)
    if suffix and suffix not in units:
        raise ValueError(f"Its times were not written with {suffix!r}.")
    return days / 60 if MINUTES in units and not has_seconds else days


def parse_date(key: str, order: str, first_year: int = FIRST_YEAR) -> datetime:
    """The moment that `key` names. A year of two digits lies in the century from `first_year`."""
    if key[:4].isdigit() and key[4:5] not in ("/", "."):
        try:
            return datetime.fromisoformat(key.upper())
        except ValueError:
            pass
    if not (clock := _TIME_IN_DATE.search(key)):
        return _parse_day(key, order, first_year)
    *parts, name, offset = clock.groups()
    zone = None
    if offset or name:
        zone = _to_tzinfo(offset or ("UTC" if name in ("z", "utc", "gmt") else LOCAL))
    day = _parse_day(key[: clock.start()] + key[clock.end() :], order, first_year)
    return (day + _since_midnight(*parts)).replace(tzinfo=zone)


def without_time(key: str) -> str:
    return _TIME_IN_DATE.sub("", key)


def _since_midnight(*parts: str | None) -> timedelta:
    hours, minutes, seconds, fraction, half = parts
    hour = int(hours or 0) % 12 + 12 * (half == "p") if half else int(hours or 0)
    rest = int(seconds or 0) + float(f"0.{(fraction or '.')[1:]}") * (1 if seconds else 60)
    return timedelta(0, 3600 * hour + 60 * int(minutes or 0) + rest)


@lru_cache(1 << 14)  # timestamps share their days
def _parse_day(text: str, order: str, first_year: int) -> datetime:
    text = _WEEKDAY.sub("", text.lstrip())
    if numeric := NUMERIC_DATE.fullmatch(text.translate(_EAST_ASIAN).rstrip("-.")):
        first, mark, second, third = numeric.groups()
        if third is None and mark != "." and 4 in (len(first), len(second)):
            year, month, day = (first, second, "1") if len(first) == 4 else (second, first, "1")
        elif third and len(first) == 4:
            year, month, day = first, second, third
        elif third and (order == f"d{mark}m{mark}y" or int(first) == int(second)):
            day, month, year = first, second, third
        elif third and order == f"m{mark}d{mark}y":
            month, day, year = first, second, third
        else:
            raise ValueError(f"Its dates are written as {order or 'y-m-d'}.")
    else:
        year, month, day = _split_named_month(text)
    if len(year) not in (2, 4):
        raise ValueError
    in_full = int(year) if len(year) == 4 else first_year + (int(year) - first_year) % 100
    try:
        return datetime(in_full, int(month), int(day))
    except ValueError:
        raise ValueError(f"Its dates are written as {order or 'y-m-d'}.") from None


def _split_named_month(text: str) -> tuple[str, str, str]:
    words = _WORDS.findall(text)
    numbers = [number for number, _ in words if number]
    months = [_MONTH_OF.get(name, -1) for _, name in words if name]
    if len(months) != 1 or months[0] < 0 or not numbers:
        raise ValueError
    if len(numbers[0]) == 4:
        numbers = [*(numbers[1:] or ["1"]), numbers[0]]
    if len(numbers) != 2:
        raise ValueError
    return numbers[1], str(months[0]), numbers[0]


def find_zone(moments: Iterable[date]) -> str:
    """The one zone of `moments`, by name or offset; "" for none; or `LOCAL` or `ANY_ZONE`."""
    zones = set(map(_zone_name, moments))
    if len(zones) > 1:
        return ANY_ZONE if zones & {"", "UTC"} else LOCAL
    return "".join(zones)


def to_days(moment: date, zone: str) -> float:
    """Days since 1970 by the clock of `zone`, whose hour and weekday are what people act on."""
    if not isinstance(moment, datetime):
        return float(moment.toordinal() - EPOCH.toordinal())
    if zone != ANY_ZONE and (moment.tzinfo is not None or zone):
        given = _zone_name(moment)
        if not (zone and given) or given == ("UTC" if zone == LOCAL else LOCAL):
            fitted = {"": "no time zone", LOCAL: "local times"}.get(zone, f"the time zone {zone}")
            raise ValueError(f"It was fitted with {fitted}, and this cell has {given or 'none'}.")
        if zone not in (given, LOCAL):
            moment = moment.astimezone(_to_tzinfo(zone))
    return (datetime.combine(moment.date(), moment.time()) - EPOCH) / DAY


def _zone_name(moment: date) -> str:
    if (zone := getattr(moment, "tzinfo", None)) is None:
        return ""
    if zone is _SOME_LOCAL_ZONE:
        return LOCAL
    name = getattr(zone, "key", None) or getattr(zone, "zone", None) or moment.strftime("%z")
    return "UTC" if name == "+0000" else name


@cache
def _to_tzinfo(zone: str) -> tzinfo | None:
    if zone[0] in "+-":
        return datetime.fromisoformat(f"2000-01-01T00:00{zone}").tzinfo
    return {"UTC": UTC, LOCAL: _SOME_LOCAL_ZONE}.get(zone) or ZoneInfo(zone)
