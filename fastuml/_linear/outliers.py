"""Moments that describe the bulk of each column, so that an outlier cannot set its scale.

One row in the wrong unit would inflate every variance, and the steps for all other rows would
shrink to nothing. Such rows still count in the objective, where clipping limits their steps.
"""

from dataclasses import replace

import numpy as np

from fastuml._data.dataset import Dataset
from fastuml._data.types import Array, Matrix
from fastuml._linear.moments import Moments, measure

_MIN_ROWS = 12  # fewer have no bulk to speak of
_MIN_SAMPLE, _MAX_SAMPLE = 32, 256
_TAIL = 1 / 64  # the share of the sample that is winsorised at each end
_FAR = 25.0  # the squared distance from the mean, in variances, of a value that may be an outlier
_INFLATION = 100.0  # a variance that is too large by less than this does little harm
_FEW_VALUES = 3.0


def robust_moments(data: Dataset, n_threads: int = 1) -> Moments:
    """The moments of the rows that count, `without_outliers`."""
    return without_outliers(measure(data.X, data.rows, data.weights, n_threads), data.X, data.rows)


def without_outliers(moments: Moments, X: Matrix, rows: Array) -> Moments:
    """`moments`, which are those of `rows` of `X`, with inflated columns measured on their bulk."""
    if len(rows) < _MIN_ROWS:
        return moments
    variance = moments.variance
    # Among n rows, none can lie further out than n − 1 variances.
    suspects = _squared_reach(moments) > min(_FAR, len(rows) / 2) * variance
    if not suspects.any():
        return moments
    n_sampled = min(max(len(rows) // 16, _MIN_SAMPLE), _MAX_SAMPLE, len(rows))
    sampled = rows[np.arange(n_sampled) * (len(rows) - 1) // (n_sampled - 1)]
    columns, sample = _sorted_sample(X, sampled, np.flatnonzero(suspects))
    tail, quarter = int(np.ceil(_TAIL * len(sample))), len(sample) // 4
    bulk = sample.clip(sample[tail], sample[-1 - tail])
    # A column that is mostly one value, such as a rare word's, has all its meaning in the tail.
    is_spread = sample[quarter] < sample[-1 - quarter]
    inflated = is_spread & (variance[columns] > _INFLATION * bulk.var(axis=0))
    if not inflated.any():
        return moments
    columns, bulk, result = columns[inflated], bulk[:, inflated], moments.map_columns(np.copy)
    result.mean[columns] = bulk.mean(axis=0)
    result.scatter[columns] = bulk.var(axis=0) * moments.weight
    result.low[columns], result.high[columns] = bulk[0], bulk[-1]
    return result


def merge_without_outliers(first: Moments, second: Moments) -> Moments:
    """Merge two parts of a stream. Where a few values inflate one, the other stands for both.

    A small batch has no bulk of its own, so its outliers show only beside the rest of the stream.
    """
    merged = first.merge(second)
    variance = merged.variance
    for clean, other in ((first, second), (second, first)):
        inflated = (variance > _INFLATION / clean.weight * clean.scatter) & (clean.scatter > 0)
        if inflated.any():
            # Scatter over squared reach is about the number of values that the scatter comes from.
            few = max(_FEW_VALUES, 2 * _TAIL * other.n_rows)
            inflated &= _count_extremes(merged) < few
            inflated &= _count_extremes(clean) > np.maximum(_FEW_VALUES, _count_extremes(merged))
            merged = replace(
                merged,
                mean=np.where(inflated, clean.mean, merged.mean),
                scatter=np.where(inflated, clean.variance * merged.weight, merged.scatter),
                low=np.where(inflated, clean.low, merged.low),
                high=np.where(inflated, clean.high, merged.high),
            )
    return merged


def _squared_reach(moments: Moments) -> Array:
    """The largest squared deviation from the mean in each column."""
    return np.asarray(np.maximum(moments.high - moments.mean, moments.mean - moments.low) ** 2)


def _count_extremes(moments: Moments) -> Array:
    reach = np.maximum(_squared_reach(moments), np.finfo(float).tiny)
    return np.asarray(moments.n_rows * moments.variance / reach)


def _sorted_sample(X: Matrix, rows: Array, suspects: Array) -> tuple[Array, Array]:
    """The `suspects` that are non-zero in over a quarter of `rows`, and their values, ascending."""
    if isinstance(X, np.ndarray):
        block = X.take(rows, axis=0)[:, suspects]
        dense = np.count_nonzero(block, axis=0) > len(rows) // 4
        values = block[:, dense]
    else:
        starts, lengths = X.indptr[rows], X.indptr[rows + 1] - X.indptr[rows]
        owners = np.arange(len(rows)).repeat(lengths)
        entries = np.arange(len(owners)) + (starts - lengths.cumsum() + lengths)[owners]
        columns, stored = X.indices[entries], X.data[entries]
        counts = np.bincount(columns[stored != 0], minlength=X.shape[1])
        dense = counts[suspects] > len(rows) // 4
        place = np.full(X.shape[1], -1, np.int32)  # other columns land in a spare last one
        place[suspects[dense]] = np.arange(dense.sum())
        block = np.zeros((len(rows), dense.sum() + 1))
        block[owners, place[columns]] = stored
        values = block[:, :-1]
    return suspects[dense], np.sort(values.astype(np.float64), axis=0)
