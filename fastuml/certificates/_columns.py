"""The columns of numbers that measure nothing: they number the rows, or name a time or a person."""

import math
import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.linalg import norm

from fastuml._data import factorize
from fastuml._data.table import GAP
from fastuml._data.table.kinds import may_be_code
from fastuml._data.types import Array

MAX_PLAIN_VALUES = 60  # a column with more may stand for individuals, whom a model memorises
MIN_REPEATED_SHARE = 0.05  # of the rows; an identifier that repeats less is not named
_MAX_TESTED_COLUMNS = 16
_MIN_EFFECT = 0.05  # of the target's variance
_MIN_Z_SCORE = 4
_NAMES_A_TIME = re.compile(r"(?i)(^|[\W_])(date|timestamp)$|^(day|week|month|year|period)$")
_DAYS_PER_MONTH = 31  # so few values may be a cycle, which is neither a time nor an identifier


class Columns:
    """Dense numbers, with a random sample of their rows, in which a recurring value recurs too.

    `numbers` is only indexed by rows or by one column, so it may lie elsewhere.
    """

    def __init__(self, numbers: Any, names: Sequence[Any], dates: Sequence[int] = ()) -> None:
        self.numbers, self.names, self.dates, n = numbers, names, list(dates), len(numbers)
        size = min(n, 4 * math.isqrt(n) + 64)
        self.sample = numbers[np.random.default_rng(0).choice(n, size, replace=False)]
        ordered = np.sort(self.sample.T)
        self.n_values = 1 + (ordered[:, 1:] > ordered[:, :-1]).sum(axis=1)
        self.n_ties = (ordered[:, 1:] == ordered[:, :-1]).sum(axis=1)
        self.is_whole = ~(ordered > np.floor(ordered)).any(axis=1)
        last = self.n_values + self.n_ties - 1  # gaps come after it
        ends = np.take_along_axis(ordered, np.column_stack([last // 50, last - last // 50]), 1)
        self.low, self.high = np.where(abs(ends.T) < 1e30, ends.T, 0).astype(np.float64)

    @cached_property
    def numbering(self) -> dict[int, bool]:
        """The columns of whole numbers that mostly occur once, each with whether all of them do.

        Like a word of one row, an index or a ticket number hides copies.
        """
        n, found = len(self.numbers), {}
        is_varied = (self.high - self.low >= n / 4) & (self.n_values > self.n_ties)
        for j in np.flatnonzero(self.is_whole & is_varied).tolist():
            differs = np.concatenate([[True], np.diff(np.sort(self.numbers[:, j])) > 0, [True]])
            if (n_single := np.count_nonzero(differs[1:] & differs[:-1])) > n / 2:
                found[j] = n_single == n
        return found

    @cached_property
    def times(self) -> list[int]:
        """Dates, and numbers that begin with a year, count from 1970, or have a time's name."""

        def lie_between(first: float, last: float, base: float) -> tuple[Array, Array]:
            scale = base ** np.floor(np.log(self.high.clip(min=first) / first) / math.log(base))
            return (self.low >= first * scale) & (self.high <= last * scale), scale

        is_time, scale = lie_between(1900, 2040, 100)
        for j in np.flatnonzero(is_time & (scale > 1)).tolist():
            column = self.sample[:, j]
            parts = column[np.isfinite(column) & (column >= self.low[j])] // (scale[j] / 100) % 100
            is_time[j] = ((parts >= 1) & (parts <= 53)).mean() > 0.95  # a month or a week follows
        is_time |= lie_between(1e9, 2e9, 1000)[0]  # from 2001 to 2033
        for j in np.flatnonzero(self.high - self.low > _DAYS_PER_MONTH).tolist():
            is_time[j] |= bool(_NAMES_A_TIME.search(str(self.names[j])))
        return sorted({*self.dates, *np.flatnonzero(is_time & (self.n_values > 1)).tolist()})

    @property
    def stamps(self) -> list[int]:
        return sorted({*self.numbering, *self.times})

    @property
    def measured(self) -> Array:
        """The other columns of three values or more, those with the most values first."""
        n_values = self.n_values.copy()
        n_values[self.stamps] = 0
        return np.argsort(-n_values, kind="stable")[: np.count_nonzero(n_values > 2)]

    @property
    def recurring(self) -> list[int]:
        """The columns in which many whole numbers recur, the likeliest identifiers first."""
        is_recurring = self.is_whole & (self.n_ties > 2) & (self.n_values > _DAYS_PER_MONTH)
        is_recurring[self.dates] = False
        order = np.argsort(-self.n_values, kind="stable")
        return list(order[is_recurring[order]].tolist())

    def describe_times(self, rows: Array) -> str:
        spans = (
            describe_span(self.names[j], self.numbers[:, j][rows], j in self.dates)
            for j in self.times
        )
        return " and ".join(filter(None, spans))

    def find_identifiers(self, rows: Array, targets: Array | None) -> dict[Any, Array]:
        """Every row's code in the columns that have a code's name, or act as one.

        They are judged by `rows`, whose `targets` are given as numbers.
        """
        found = {}
        for rank, j in enumerate(self.recurring):
            is_named = may_be_code(self.names[j])
            if not is_named and (targets is None or rank >= _MAX_TESTED_COLUMNS):
                continue
            column = self.numbers[:, j]
            is_known = np.isfinite(column)
            values, codes = factorize(np.where(is_known, column, self.low[j]))
            is_named &= len(values) > MAX_PLAIN_VALUES
            if len(values) in found or not (is_named or targets is not None):
                continue  # columns with equally many values describe the same individuals
            if is_named or _has_own_effects(values, codes[rows], is_known[rows], targets):
                found[len(values)] = self.names[j], np.where(is_known, codes, GAP)
        return dict(found.values())


def describe_span(name: Any, values: Array, is_date: bool) -> str:
    if not len(values := values[np.isfinite(values)]):
        return ""
    ends = np.array([values.min(), values.max()], np.float64)
    first, last = (
        np.floor(ends).astype(int).astype("M8[D]") if is_date else map("{:.16g}".format, ends)
    )
    return f"{name_column(name)} from {first} to {last}"


def name_column(name: Any) -> str:
    return repr(name) if isinstance(name, str) else f"column {name}"


def _has_own_effects(values: Array, codes: Array, is_known: Array, targets: Any) -> bool:
    """Whether the mean target jumps from each recurring value to the next."""
    targets = targets / (abs(targets).max() or 1)  # its fourth power must not overflow
    targets -= targets.mean()
    sizes, sums, squares = (
        np.bincount(codes, each * is_known, len(values)) for each in (1.0, targets, targets**2)
    )
    recurring = np.flatnonzero(sizes > 1)
    is_common = sizes[recurring].sum() > MIN_REPEATED_SHARE * len(codes)
    if not is_common or len(recurring) <= _DAYS_PER_MONTH:
        return False
    ascending = recurring[values[recurring].argsort()]
    sizes, sums, squares = sizes[ascending], sums[ascending], squares[ascending]
    means = sums / sizes
    errors = (squares / sizes - means**2).clip(min=0) / (sizes - 1)  # the variance of each mean
    weights, noise = 1 / (1 / sizes[1:] + 1 / sizes[:-1]), errors[1:] + errors[:-1]
    jumps = weights * (np.diff(means) ** 2 - noise)
    # They must exceed chance, be many (a threshold gives one), and be large enough to matter.
    return bool(
        jumps.sum() > _MIN_Z_SCORE * max(2 * norm(weights * noise), 0.7 * norm(jumps))
        and jumps.sum() > 2 * _MIN_EFFECT * targets.var() * weights.sum()
    )
