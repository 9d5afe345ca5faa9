"""The range of each numeric column, and the sentinels and totals that lie outside it.

A sentinel, such as -999 or 99999, is a value that stands for "unknown". It is recognised by lying
far from all other values, and by being written with nines or being repeated.
"""

import math
import re
from itertools import product

import numpy as np

from fastuml._data.table.table import Table
from fastuml._data.types import Array
from fastuml._kernels.gate import find_extremes

_N_EXTREMES = 4  # distinct values at each end, of which all but one may be sentinels
FAR = 10  # ranges of the other values, beyond which a value is an outlier
_NINES = re.compile(r"9+[7-9]")
_MIN_NINES = 97
_MIN_ROWS = 20  # among fewer, one value may be the sum of the others by chance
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

    def digits(value: float) -> str:
        return np.format_float_positional(abs(values.dtype.type(value))).replace(".", "")

    def is_sentinel(value: float, others: list[float], is_one_of_several: bool) -> bool:
        low, high = others[0], others[-1]
        distance, has_other_sign = max(low - value, value - high), value < 0 <= low
        # A few values, such as the doses 0.01, 0.1 and 10, say little of where the rest may lie.
        reach = (
            FAR * (high - low) if len(extremes) == 2 * _N_EXTREMES else 1000 * max(high - low, 1)
        )
        if distance > reach and np.count_nonzero(values == value) > 1:
            return True
        if abs(value) < _MIN_NINES or not _NINES.fullmatch(digits(value)):
            return False
        # 99 is a price beside 19, 29 and 49, or beside 999, and a year beside 92 and 95.
        are_prices = all(other > 0 and digits(other)[-1] == "9" for other in others[-3:])
        needed = (high - low) * (FAR if is_one_of_several or are_prices else 1)
        return has_other_sign or distance > max(needed, abs(value) / 4)

    for n_low, n_high in _TRIMS:
        stop = len(extremes) - n_high
        if stop - n_low >= 2 and all(
            is_sentinel(value, extremes[n_low:stop], end[-1] - end[0] > 0.03 * abs(end[0]))
            for end in (extremes[:n_low], extremes[stop:])
            for value in end
        ):
            return (*extremes[:n_low], *extremes[stop:])
    return ()


def refuse_totals_row(table: Table) -> None:
    """Refuse a table whose first or last row has the sum of all the others in many columns."""
    if len(table) < _MIN_ROWS or not (plain := table.numeric_positions):
        return
    probes = np.linspace(0, len(table) - 1, _MIN_ROWS, dtype=np.intp)
    is_small = len(table) * len(plain) < 1 << 18  # then its numbers cost less than taking rows
    few = table.numbers(plain)[probes] if is_small else table[probes].numbers(plain)
    few = np.where(np.isfinite(few), few, 0)
    inner = few[1:-1]
    # A sum of rare or signed values might equal one of them by chance.
    is_positive = (inner >= 0).all(axis=0) & (2 * np.count_nonzero(inner, axis=0) > len(inner))
    for row, own in ((len(table) - 1, few[-1]), (0, few[0])):
        # Among many columns of counts, one may hold a sum by chance.
        n_needed = max(np.count_nonzero(is_positive & (own > 0)) / 4, 1)
        large = np.compress(is_positive & (own > inner.sum(axis=0, dtype=np.float64)), plain)
        columns = map(table.column, large.tolist() if len(large) >= n_needed else [])
        names = [column.name for column in columns if _is_sum(np.asarray(column.numbers), row)]
        if len(names) >= n_needed:
            raise ValueError(
                f"Row {table.original_row(row)} of X is a row of totals: in column {names[0]!r} it "
                "has the sum of the other rows. Drop it from X and y."
            )


def _is_sum(values: Array, row: int) -> bool:
    total, others = values[row], np.delete(values, row)
    doubles = np.nanmax(others) > 0.49 * total  # as powers of two do, which add up too
    return math.isclose(np.nansum(others), total, rel_tol=1e-5) and not doubles
