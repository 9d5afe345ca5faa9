"""From the numbers and dates of a table to standardised features."""

from typing import TypedDict

import numpy as np

from fastuml._data.table import Cells
from fastuml._data.table.ranges import FAR
from fastuml._data.types import Array
from fastuml._kernels.gate import all_finite, sum_powers

_WEEKDAYS = ("Thursday", "Friday", "Saturday", "Sunday", "Monday", "Tuesday", "Wednesday")
DATE_PARTS = ("days", "year sine", "year cosine", "day sine", "day versine", *_WEEKDAYS)
_DAYS_PER_YEAR = 365.2425
# Dates that are stored as numbers lie in these ranges: 2024, 202401, 20240131 and Unix time.
_CALENDARS = np.array([(1900, 2100), (190001, 210012), (19000101, 21001231), (1e9, 2.2e9)])


class Scaling(TypedDict):
    dates: Array  # the columns of `Cells.numbers` that are dates
    spans: Array  # the first and last training day of each
    unknown_part: float  # of a missing date: NaN, which gets the mean, or 0 in format 1
    # The rest is about the features, in which a date has become its parts.
    clipped: Array  # those that are kept within `limits`
    limits: Array  # (2, clipped)
    mean: Array
    scale: Array
    gappy: Array  # those that get an indicator of gaps


def fit_scaling(cells: Cells) -> Scaling:
    fields = cells.schema.numbers
    dates = np.array(cells.schema.date_positions, np.intp)
    spans = np.array([_inlier_range(cells.numbers[:, j]) for j in dates]).reshape(-1, 2)
    numbers = _expand_dates(cells.numbers, dates, spans, np.nan)
    n_parts = np.ones(len(fields), np.intp)
    n_parts[dates] = len(DATE_PARTS)
    low, high = np.array([(f.low, f.high) for f in fields]).reshape(-1, 2).repeat(n_parts, axis=0).T
    mean, deviation, gappy = _moments(numbers)
    # Only a column whose deviation is mostly due to its extremes can have outliers.
    reach = np.maximum(high - mean, mean - low) / np.sqrt(min(len(numbers), 256) / 4)
    is_date = (n_parts > 1).repeat(n_parts)
    in_calendar = (_CALENDARS[:, :1] <= low) & (high <= _CALENDARS[:, 1:])
    is_date |= in_calendar.any(axis=0) & (low == np.floor(low)) & (high == np.floor(high))
    clipped, limits = [], []
    for j in np.flatnonzero(is_date | (reach > deviation) | np.isinf(deviation)).tolist():
        values = numbers[:, j]
        lowest, highest = _range(values) if is_date[j] else _inlier_range(values, open_ended=True)
        if np.isfinite([lowest, highest]).any():
            clipped.append(j)
            limits.append((lowest, highest))
            if not is_date[j]:
                (mean[j],), (deviation[j],), _ = _moments(values.clip(lowest, highest)[:, None])
    varies = deviation > 1e-13 * np.abs(mean)
    return Scaling(
        dates=dates,
        spans=spans,
        unknown_part=np.nan,
        clipped=np.array(clipped, np.intp),
        limits=np.array(limits).reshape(-1, 2).T,
        mean=mean.astype(numbers.dtype).astype(np.float64),  # rows of either type get one mean
        scale=np.divide(1, deviation, out=np.zeros_like(mean), where=varies),
        gappy=np.intersect1d(gappy, n_parts.cumsum() - n_parts),  # a date is flagged once
    )


def standardise(numbers: Array, scaling: Scaling, n_spare: int = 0) -> Array:
    """The scaled features, then the indicators of gaps, then `n_spare` columns of zeros."""
    numbers = _expand_dates(numbers, scaling["dates"], scaling["spans"], scaling["unknown_part"])
    (n_rows, width), dtype = numbers.shape, numbers.dtype
    clipped, gappy, mean = scaling["clipped"], scaling["gappy"], scaling["mean"].astype(dtype)
    features = np.zeros((n_rows, width + len(gappy) + n_spare), dtype)
    scaled = np.subtract(numbers, mean, out=features[:, :width])
    if len(clipped):
        low, high = scaling["limits"]
        scaled[:, clipped] = np.minimum(np.maximum(numbers[:, clipped], low), high) - mean[clipped]
    scaled *= scaling["scale"].astype(dtype)
    if not all_finite(features):
        gaps = np.isnan(scaled)
        scaled[gaps] = 0
        features[:, width : width + len(gappy)] = gaps[:, gappy]
    return features


def _expand_dates(numbers: Array, dates: Array, spans: Array, unknown_part: float) -> Array:
    if not len(dates):
        return numbers
    blocks, start = [], 0
    for j, (first, last) in zip(dates.tolist(), spans.tolist(), strict=True):
        parts = _date_parts(numbers[:, j], first, last)
        parts[1:, np.isnan(parts[0])] = unknown_part
        blocks += [numbers[:, start:j].T, parts]
        start = j + 1
    return np.concatenate([*blocks, numbers[:, start:].T]).T


def _date_parts(days: Array, first: float, last: float) -> Array:
    """A row for each of `DATE_PARTS`.

    A day outside the training span has the trend of the nearest day in it. It has that day's season
    too, unless the span covers every season.
    """
    whole, fraction = np.divmod(np.where(days == days, days, 0), 1)
    in_year = whole if last - first >= 364 else np.minimum(np.maximum(whole, first // 1), last // 1)
    season, hour = 2 * np.pi / _DAYS_PER_YEAR * in_year, 2 * np.pi * fraction
    parts = np.empty((len(DATE_PARTS), len(days)))
    parts[0] = np.minimum(np.maximum(days, first), last)
    parts[1:5] = np.sin(season), np.cos(season), np.sin(hour), 1 - np.cos(hour)
    parts[5:] = whole.astype(np.int64) % 7 == np.arange(7)[:, None]
    return parts


def _moments(numbers: Array) -> tuple[Array, Array, Array]:
    """Each column's mean and deviation, gaps aside, and the columns that have gaps."""
    first, second = np.zeros((2, numbers.shape[1], 3))
    sum_powers(numbers, np.zeros(numbers.shape[1]), first)
    counts = np.maximum(first[:, 0], 1)
    mean = first[:, 1] / counts
    sum_powers(numbers, mean, second)
    return mean, np.sqrt(second[:, 2] / counts), np.flatnonzero(first[:, 0] < len(numbers))


def _range(values: Array) -> tuple[float, float]:
    return np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)


def _inlier_range(values: Array, *, open_ended: bool = False) -> tuple[float, float]:
    """The range of `values` without the hundredth at each end that lies far from all the others.

    If `open_ended`, an end that has no such outliers has no limit.
    """
    known = np.sort(values[values == values])
    if not len(known):
        return -np.inf, np.inf
    n_tail = min(len(known) // 100 + 1, (len(known) - 1) // 2)

    def upper_limit(ordered: Array) -> float:
        tail = ordered[len(ordered) - n_tail - 1 :]
        widths = tail[:-1] - ordered[n_tail]
        is_far = (np.diff(tail) > FAR * widths) & (widths > 0) & (len(ordered) >= 20)
        return float(tail[is_far.argmax()] if is_far.any() else np.inf if open_ended else tail[-1])

    return -upper_limit(-known[::-1]), upper_limit(known)
