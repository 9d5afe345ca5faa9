"""Where to centre each column and how far to step along it, so that no scaler is needed.

Neither changes the objective. Centring only re-expresses the unpenalised intercept, and the scale
is a diagonal preconditioner that the penalty's proximal step takes into account.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fastuml._data.types import Array
from fastuml._linear.moments import Moments

# Dividing by the variance alone would blow up rare words and nearly constant pixels. Such a column
# has a wide range, while one that is merely in small units has not. So the variance gets a floor,
# a multiple of the mean variance, which is capped by a share of the column's squared range.
_FLOOR_OVER_MEAN_VARIANCE = 70.0
_FLOOR_OVER_SQUARED_RANGE = 0.05

# A mean matters once its square passes this share of the variance. That takes a column that is
# non-zero in a ninth of the rows, so centring leaves a sparse row O(non-zeros) long.
_MEAN_THAT_MATTERS = 1 / 8

_LEAST_VARIANCE = 1e-304  # the inverse of a smaller one overflows


@dataclass(frozen=True)
class Geometry:
    """The shape of the features, as SGD sees them.

    Attributes
    ----------
    centre : what to subtract from each row, or None
    power : each column's mean square, after centring
    spread : each column's squared unit; a step along the column is divided by it
    varies : whether a column can tell rows apart
    """

    centre: Array | None
    power: Array
    spread: Array
    varies: Array

    @cached_property
    def reference_spread(self) -> float:
        """The spread for a penalty to follow: typical, yet not so large as to silence a column."""
        return _reference(self.spread[self.varies])

    def mean_squared_norm(self, spread: Array) -> float:
        """Of a row, in units of `spread`; 1 if all rows are the same."""
        return float((self.power / spread).sum()) or 1.0


def survey(moments: Moments, fit_intercept: bool) -> Geometry:
    mean, low, high = moments["mean"], moments["low"], moments["high"]
    variance = moments["scatter"] / moments["weight"]
    if fit_intercept:
        extent = high - low
    else:  # nothing can absorb a mean, so it counts as variation, and a constant column is of use
        variance, extent = variance + mean**2, np.maximum(high, -low)
    varies = (extent > 0) & (variance > _LEAST_VARIANCE)
    if not varies.any() and 0 < extent.max() < 1e-100:
        raise ValueError("The values of X are so small that their squares underflow. Rescale it.")
    floor = _FLOOR_OVER_MEAN_VARIANCE * variance.sum() / max(1, np.count_nonzero(varies))
    spread = variance + np.minimum(floor, _FLOOR_OVER_SQUARED_RANGE * extent**2)
    if not varies.all():
        spread[~varies] = _reference(spread[varies])
    if not fit_intercept:
        return Geometry(None, variance, spread, varies)

    offset = mean**2
    centred = offset > _MEAN_THAT_MATTERS * variance
    if (offset[centred] / spread[centred]).sum() < _MEAN_THAT_MATTERS * (variance / spread).sum():
        centred &= ~varies
    if not centred.any():
        return Geometry(None, variance + offset, spread, varies)
    centre = np.where(varies, mean, low) * centred
    return Geometry(centre, variance + offset * ~centred, spread, varies)


def _reference(spreads: Array) -> float:
    if not len(spreads):
        return 1.0
    ascending = np.sort(spreads)  # a partition crawls through ties, which rare words are full of
    return float(min(ascending[len(spreads) // 2], 3 * ascending[0]))


def overconfidence(before: Moments, after: Moments) -> Array:
    """By what factor to shrink each column's weights, now that a stream has shown more of it.

    A weight learned from a few values that happened to lie close together is far too large once
    the column's real range appears. A column with more evidence behind it is left alone.
    """
    old, new = before["high"] - before["low"], after["high"] - after["low"]
    thin = before["scatter"] * (before["n_rows"] / before["weight"]) < 4 * old**2
    shrink = thin & (new > 2 * old)
    return np.asarray(np.divide(2 * old, new, out=np.ones_like(old), where=shrink))
