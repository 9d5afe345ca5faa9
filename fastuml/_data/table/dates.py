"""Dates and times of day that arrive as text, and time zones.

A date is a year, a month and a day. A month's name and a year of four digits show their own
places; otherwise the column's order, such as "d/m/y", says which is which.
"""

import re
from collections.abc import Iterable
from datetime import UTC, date, datetime, timedelta, tzinfo
from functools import cache, lru_cache
from zoneinfo import ZoneInfo

LOCAL = "local"
"""The zone of a column whose offsets vary. Each time keeps its own clock, but UTC is refused."""

ANY_ZONE = "any"
"""The zone of a column in which every time keeps its own clock."""

DAY = timedelta(days=1)
EPOCH = datetime(1970, 1, 1)
FIRST_YEAR = 1969  # of the century in which POSIX puts years of two digits
NUMERIC_DATE = re.compile(r"(\d{1,4})([-/.])(\d{1,4})(?:\2(\d{1,4}))?(?!\d)")

# The standard library's names follow the locale.
_MONTHS = "january february march april may june july august september october november december"
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday"
_MONTH_OF = {
    name[:length]: month
    for month, name in [*enumerate(_MONTHS.split(), 1), *((0, day) for day in _WEEKDAYS.split())]
    for length in range(3, 10)
}
_EAST_ASIAN = str.maketrans("年月日년월일", "------", " ")
_CLOCK = r"(\d{1,4}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))? ?(?:([ap])\.?m\.?)?"
_TIME_OF_DAY = re.compile(rf"(?:(-?\d{{1,6}}) days?,? \+?)?{_CLOCK}")
_ENDS_WITH_TIME = re.compile(rf"[ ,t]+{_CLOCK} ?(z|utc|gmt)?([-+]\d\d(?::?\d\d)?)?$")
_WORDS = re.compile(r"(\d+)(?:st|nd|rd|th)?|([^\W\d]+)|[-/., ]+|(.)")


def parse_time(key: str) -> float:
    """A time of day, or a duration such as "2 days 04:00:00", in days. Or `ValueError`."""
    if not (clock := _TIME_OF_DAY.fullmatch(key)):
        raise ValueError
    return (int(clock[1] or 0) * DAY + _since_midnight(*clock.groups()[1:])) / DAY


def parse_date(key: str, order: str, first_year: int = FIRST_YEAR) -> datetime:
    """The moment that `key` names. A year of two digits lies in the century from `first_year`."""
    if key[:4].isdigit() and key[4:5] not in ("/", "."):
        try:
            return datetime.fromisoformat(key.upper())
        except ValueError:
            pass
    if not (clock := _ENDS_WITH_TIME.search(key)):
        return _parse_day(key, order, first_year)
    moment = _parse_day(key[: clock.start()], order, first_year)
    zone = _to_tzinfo(clock[6] or "UTC") if clock[5] or clock[6] else None
    return (moment + _since_midnight(*clock.groups()[:4])).replace(tzinfo=zone)


def _since_midnight(hours: str, minutes: str, seconds: str | None, half: str | None) -> timedelta:
    hour = int(hours) % 12 + 12 * (half == "p") if half else int(hours)
    return timedelta(0, 3600 * hour + 60 * int(minutes) + float(seconds or 0))


@lru_cache(1 << 14)  # timestamps share their days
def _parse_day(text: str, order: str, first_year: int) -> datetime:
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
    numbers = [number for number, _, _ in words if number]
    months = [_MONTH_OF.get(name + other, -1) for _, name, other in words if name or other]
    months = [month for month in months if month]  # a weekday adds nothing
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
        if not (zone and given) or (zone == LOCAL and given == "UTC"):
            fitted = {"": "no time zone", LOCAL: "local times"}.get(zone, f"the time zone {zone}")
            raise ValueError(f"It was fitted with {fitted}, and this cell has {given or 'none'}.")
        if zone not in (given, LOCAL):
            moment = moment.astimezone(_to_tzinfo(zone))
    return (datetime.combine(moment.date(), moment.time()) - EPOCH) / DAY


def _zone_name(moment: date) -> str:
    if (zone := getattr(moment, "tzinfo", None)) is None:
        return ""
    name = getattr(zone, "key", None) or getattr(zone, "zone", None) or moment.strftime("%z")
    return "UTC" if name == "+0000" else name


@cache
def _to_tzinfo(zone: str) -> tzinfo | None:
    if zone[0] in "+-":
        return datetime.fromisoformat(f"2000-01-01T00:00{zone}").tzinfo
    return UTC if zone == "UTC" else ZoneInfo(zone)
