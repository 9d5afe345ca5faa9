"""Statistics of each column, which merge across batches."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from fastuml._core.storage import require_array
from fastuml._core.threads import ordered_map
from fastuml._data.types import Array, Matrix
from fastuml._kernels.rows import Rows, count_leading, sum_dense, sum_entries
from fastuml._linear.storage import aligned_zeros

_CELLS_PER_CHUNK = 1 << 26  # a tenth of a second, so that Ctrl-C is heard
_MIN_CELLS_FOR_THREADS = 1 << 21
_PER_COLUMN = ("mean", "scatter", "low", "high")


@dataclass
class Moments:
    """The weighted moments and the range of each column of some rows.

    Attributes
    ----------
    weight, squared_weight : the sum of the rows' weights, and of their squares
    scatter : the weighted sum of squared deviations from the mean
    """

    n_rows: int
    non_zeros: int
    weight: float
    squared_weight: float
    mean: Array
    scatter: Array
    low: Array
    high: Array

    @classmethod
    def from_sums(cls, totals: tuple[Any, ...], sums: Array, centre: Array | None) -> "Moments":
        """From the first four fields, and the `sums` about `centre` of `sum_entries`."""
        n_rows, non_zeros, weight, squared_weight = totals
        total, squares, low, high = np.ascontiguousarray(sums.T)
        mean = total / weight
        scatter = np.maximum(squares - mean * total, 0)
        if centre is not None:
            mean, low, high = mean + centre, low + centre, high + centre
        return cls(n_rows, non_zeros, weight, squared_weight, mean, scatter, low, high)

    @property
    def variance(self) -> Array:
        return self.scatter / self.weight

    @property
    def is_used(self) -> Array:
        """Whether each column holds a non-zero."""
        return np.asarray(np.logical_or(self.low, self.high))

    @property
    def n_used(self) -> int:
        """How many columns do, but at least 1. Empty columns must not change a model."""
        return max(1, int(np.count_nonzero(self.is_used)))

    def merge(self, other: "Moments") -> "Moments":
        """The moments of the rows of both, by Chan, Golub and LeVeque's update."""
        weight = self.weight + other.weight
        gap = other.mean - self.mean
        shift = gap * (other.weight / weight)
        return Moments(
            self.n_rows + other.n_rows,
            self.non_zeros + other.non_zeros,
            weight,
            self.squared_weight + other.squared_weight,
            self.mean + shift,
            self.scatter + other.scatter + self.weight * shift * gap,
            np.minimum(self.low, other.low),
            np.maximum(self.high, other.high),
        )

    def take(self, columns: Array) -> "Moments":
        return self.map_columns(lambda values: values[columns])

    def map_columns(self, function: Callable[[Array], Array]) -> "Moments":
        """Apply `function` to each field that has a value for each column."""
        fields: dict[str, Any] = {name: function(getattr(self, name)) for name in _PER_COLUMN}
        return replace(self, **fields)

    def require_width(self, width: int) -> None:
        """Check the moments of a stored model."""
        for name in _PER_COLUMN:
            require_array(getattr(self, name), name, (width,), np.float64)


def measure(X: Matrix, rows: Array, weights: Array | None, n_threads: int = 1) -> Moments:
    """The moments of `rows` of `X`. `weights` has an entry for every row of `X`."""
    cells = X.size * len(rows) // X.shape[0]  # a CSR matrix's size is its stored entries
    # Each chunk has its own sums, so a chunk must be much larger than a row of them.
    n_pairs = min(-(-cells // (2 * _CELLS_PER_CHUNK)), len(rows) // 2, cells // (64 * X.shape[1]))
    if cells < _MIN_CELLS_FOR_THREADS or not n_pairs:
        moments = _measure(X, rows, weights)
    else:
        parts = np.array_split(rows, 2 * n_pairs)
        moments = reduce(
            Moments.merge, ordered_map(lambda part: _measure(X, part, weights), parts, n_threads)
        )
    if not np.isfinite(moments.scatter).all():
        column = np.isfinite(moments.scatter).argmin()
        raise ValueError(
            f"The squares of column {column} of X overflow. Rescale it or the weights."
        )
    return moments


def sum_weights(weights: Array | None, rows: Array) -> tuple[float, float]:
    """The sum of the weights of `rows`, and of their squares."""
    if weights is None:
        return float(len(rows)), float(len(rows))
    return float(weights[rows].sum()), float(np.square(weights[rows]).sum())


@np.errstate(over="ignore", invalid="ignore")
def _measure(X: Matrix, rows: Array, weights: Array | None) -> Moments:
    width, totals, centre = X.shape[1], sum_weights(weights, rows), None
    if isinstance(X, np.ndarray):
        sums = aligned_zeros(5 * width).reshape(5, width)
        non_zeros = sum_dense(X, rows, weights, sums)
        moments = Moments.from_sums((len(rows), non_zeros, *totals), sums[:4].T, None)
        moments.mean += sums[4]
        return moments
    # Sums about zero suit every column that holds a zero. The others are centred.
    if count_leading(X, rows, counts := np.zeros(width, np.intp)):
        first, centre = slice(*X.indptr[rows[0] : rows[0] + 2]), np.zeros(width)
        centre[X.indices[first]] = X.data[first] * (counts[X.indices[first]] == len(rows))
    sums = aligned_zeros(4 * width).reshape(width, 4)
    non_zeros = sum_entries(Rows(X, False, centre), rows, weights, sums)
    return Moments.from_sums((len(rows), non_zeros, *totals), sums, centre)
