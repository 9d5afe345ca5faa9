"""Moments that describe the bulk of each column, so that a wild value cannot set its unit.

One row in the wrong unit would inflate every variance, and the steps for all other rows would
shrink to nothing. Such rows still count in the objective: the kernel's guard sizes their steps.
"""

import numpy as np

from fastuml._data.types import Array, Matrix
from fastuml._linear.moments import Moments

_LEAST_ROWS = 12  # fewer have no bulk to speak of
_SMALL_SAMPLE, _LARGE_SAMPLE = 32, 256
_TAIL = 1 / 64  # the share of the sample that is clipped at each end
_FAR = 25.0  # the squared distance from the mean, in variances, of a value that may be wild
_INFLATION = 100.0  # a variance that is too large by less than this does little harm


def without_outliers(moments: Moments, X: Matrix, rows: Array) -> Moments:
    """`moments`, which are those of `rows` of `X`, with inflated columns measured on their bulk."""
    mean, variance = moments["mean"], moments["scatter"] / moments["weight"]
    reach = np.maximum(moments["high"] - mean, mean - moments["low"])
    suspects = reach > np.sqrt(min(_FAR, len(rows) / 2) * variance)  # n rows reach n − 1 at most
    if len(rows) < _LEAST_ROWS or not suspects.any():
        return moments
    n_sampled = min(max(len(rows) // 16, _SMALL_SAMPLE), _LARGE_SAMPLE, len(rows))
    sampled = rows[np.linspace(0, len(rows) - 1, n_sampled, dtype=np.intp)]
    columns, sample = _sorted_sample(X, sampled, np.flatnonzero(suspects))
    tail, quarter = int(np.ceil(_TAIL * len(sample))), len(sample) // 4
    bulk = sample.clip(sample[tail], sample[-1 - tail])
    # A column that is mostly one value, such as a rare word's, has all its meaning in the tail.
    is_spread = sample[quarter] < sample[-1 - quarter]
    inflated = is_spread & (variance[columns] > _INFLATION * bulk.var(axis=0))
    if not inflated.any():
        return moments
    columns, bulk, result = columns[inflated], bulk[:, inflated], moments.copy()
    for name in ("mean", "scatter", "low", "high"):
        result[name] = moments[name].copy()
    result["mean"][columns] = bulk.mean(axis=0)
    result["scatter"][columns] = bulk.var(axis=0) * moments["weight"]
    result["low"][columns], result["high"][columns] = bulk[0], bulk[-1]
    return result


def _sorted_sample(X: Matrix, rows: Array, suspects: Array) -> tuple[Array, Array]:
    """The `suspects` that are non-zero in over a quarter of `rows`, and their values, ascending."""
    if isinstance(X, np.ndarray):
        block = X[np.ix_(rows, suspects)]
        dense = np.count_nonzero(block, axis=0) > len(rows) // 4
        values = block[:, dense]
    else:
        block = X[rows]
        filled = np.bincount(block.indices[block.data != 0], minlength=X.shape[1])
        dense = filled[suspects] > len(rows) // 4
        values = block[:, suspects[dense]].toarray()
    return suspects[dense], np.sort(values.astype(np.float64), axis=0)
