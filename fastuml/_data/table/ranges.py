"""The range of each numeric column, and the sentinels that lie outside it.

A sentinel, such as -999 or 99999, is a value that stands for "unknown". It is recognised by lying
far from all other values, and by being written with nines or being repeated.
"""

import re
from itertools import product

import numpy as np

from fastuml._data.types import Array
from fastuml._kernels.gate import find_extremes

_N_EXTREMES = 4  # distinct values at each end, of which all but one may be sentinels
_FAR = 10  # ranges of the other values, for a value that is not written with nines
_NINES = re.compile(r"9+[7-9]")
_MIN_NINES = 97
_TRIMS = sorted(product(range(_N_EXTREMES), repeat=2), key=sum, reverse=True)[:-1]


def measure_ranges(numbers: Array) -> tuple[Array, Array, Array, dict[int, tuple[float, ...]]]:
    """Each column's least and greatest value and number of gaps, and the sentinels by column."""
    lows, highs = np.empty((2, numbers.shape[1], _N_EXTREMES))
    n_gaps = np.zeros(numbers.shape[1], np.intp)
    find_extremes(numbers, lows, highs, n_gaps)
    low, high = lows[:, 0].copy(), highs[:, 0].copy()
    with np.errstate(invalid="ignore", over="ignore"):
        steps = np.abs(np.diff([lows, highs]))
        has_jump = np.where(np.isfinite(steps), steps, 0).max(axis=(0, 2)) > (high - low) / 3
    is_suspect = has_jump & ((np.maximum(-low, high) >= _MIN_NINES) | (lows[:, -1] < highs[:, -1]))
    is_suspect |= (low <= -_MIN_NINES) & (lows[:, -1] >= 0)
    sentinels = {}
    for j in np.flatnonzero(is_suspect).tolist():
        extremes = sorted({*lows[j].tolist(), *highs[j].tolist()} - {np.inf, -np.inf})
        if found := _find_sentinels(numbers[:, j], extremes):
            others = [value for value in extremes if value not in found]
            sentinels[j], low[j], high[j] = found, others[0], others[-1]
            n_gaps[j] += np.isin(numbers[:, j], found).sum()
    return low, high, n_gaps, sentinels


def _find_sentinels(values: Array, extremes: list[float]) -> tuple[float, ...]:
    """The most values that can be trimmed from the ends of `extremes` as sentinels."""

    def is_sentinel(value: float, low: float, high: float) -> bool:
        distance = max(low - value, value - high)
        if distance <= high - low and not value < 0 <= low:
            return False
        digits = np.format_float_positional(abs(values.dtype.type(value))).replace(".", "")
        if abs(value) >= _MIN_NINES and _NINES.fullmatch(digits):
            return True
        is_far = distance > _FAR * (high - low) and len(extremes) == 2 * _N_EXTREMES
        return is_far and int(np.count_nonzero(values == value)) > 1

    for n_low, n_high in _TRIMS:
        if len(extremes) - n_low - n_high < 2:
            continue
        stop = len(extremes) - n_high
        ends, low, high = (extremes[:n_low], extremes[stop:]), extremes[n_low], extremes[stop - 1]
        # 9998 and 9999 may both be codes, but 99 and 999 may be prices, which must stay apart.
        are_close = all(end[-1] - end[0] <= 0.03 * abs(end[0]) for end in ends if end)
        if are_close and all(is_sentinel(value, low, high) for end in ends for value in end):
            return (*ends[0], *ends[1])
    return ()
