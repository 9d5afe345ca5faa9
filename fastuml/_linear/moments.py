"""Statistics of each column, which merge across batches."""

from functools import partial, reduce
from typing import TypedDict

import numpy as np

from fastuml._data.types import Array, Matrix
from fastuml._kernels.rows import tally_columns
from fastuml._linear.storage import aligned_zeros
from fastuml._linear.threads import Runner, in_turn

_CELLS_A_PART = 1 << 26  # a tenth of a second, so that Ctrl-C is heard
_CELLS_WORTH_A_THREAD = 1 << 21


class Moments(TypedDict):
    n_rows: int
    non_zeros: int
    weight: float  # the sum of the rows' weights
    squared_weight: float
    mean: Array
    scatter: Array  # the weighted sum of squared deviations from the mean
    low: Array
    high: Array


def measure(X: Matrix, rows: Array, weights: Array | None, run: Runner = in_turn) -> Moments:
    """The moments of `rows` of `X`. `weights` has an entry for every row of `X`."""
    cells = X.size * len(rows) // X.shape[0]  # a CSR matrix's size is its stored entries
    # Each part has its own tallies, so a part must be much larger than a row of them.
    n_pairs = min(-(-cells // (2 * _CELLS_A_PART)), len(rows) // 2, cells // (64 * X.shape[1]))
    if cells < _CELLS_WORTH_A_THREAD or not n_pairs:
        moments = _measure_part(X, rows, weights)
    else:
        jobs = [
            partial(_measure_part, X, part, weights) for part in np.array_split(rows, 2 * n_pairs)
        ]
        moments = reduce(merge, (m for i in range(0, len(jobs), 2) for m in run(jobs[i : i + 2])))
    if not np.isfinite(moments["scatter"]).all():
        column = np.isfinite(moments["scatter"]).argmin()
        raise ValueError(
            f"The squares of column {column} of X overflow. Rescale it or the weights."
        )
    return moments


def count_columns(moments: Moments) -> int:
    """How many columns hold a non-zero; at least 1. Empty ones must not change a model."""
    return max(1, int(np.count_nonzero(np.logical_or(moments["low"], moments["high"]))))


def merge(first: Moments, second: Moments) -> Moments:
    """The moments of the rows of both, by Chan, Golub and LeVeque's update."""
    weight = first["weight"] + second["weight"]
    share = second["weight"] / weight
    gap = second["mean"] - first["mean"]
    return Moments(
        n_rows=first["n_rows"] + second["n_rows"],
        non_zeros=first["non_zeros"] + second["non_zeros"],
        weight=weight,
        squared_weight=first["squared_weight"] + second["squared_weight"],
        mean=first["mean"] + share * gap,
        scatter=first["scatter"] + second["scatter"] + first["weight"] * share * gap**2,
        low=np.minimum(first["low"], second["low"]),
        high=np.maximum(first["high"], second["high"]),
    )


def _measure_part(X: Matrix, rows: Array, weights: Array | None) -> Moments:
    tally = aligned_zeros(5 * X.shape[1]).reshape(5, -1)
    non_zeros = tally_columns(X, rows, weights, tally)
    weight = squared_weight = float(len(rows))
    if weights is not None:
        weight, squared_weight = float(weights[rows].sum()), float(np.square(weights[rows]).sum())
    mean, scatter, low, high, _ = tally
    return Moments(
        n_rows=len(rows),
        non_zeros=non_zeros,
        weight=weight,
        squared_weight=squared_weight,
        mean=mean,
        scatter=scatter,
        low=low,
        high=high,
    )
