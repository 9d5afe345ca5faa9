"""Where to centre each column and how far to step along it, so that no scaler is needed.

Neither changes the objective. Centring only re-expresses the unpenalised intercept, and the scale
is a diagonal preconditioner that the penalty's proximal step takes into account.
"""

from dataclasses import dataclass

import numpy as np

from fastuml._data.types import Array
from fastuml._linear.moments import Moments

# Dividing by the variance alone would blow up rare words and nearly constant pixels. Such a column
# has a wide range, while one that is merely in small units has not. So a damping term is added to
# the variance: a multiple of the mean variance, capped by a share of the column's squared range.
_DAMPING_PER_MEAN_VARIANCE = 70.0
DAMPING_PER_SQUARED_RANGE = 0.05

# A mean matters once its square passes this share of the variance. That takes a column that is
# non-zero in a ninth of the rows, so centring leaves a sparse row O(non-zeros) long.
_MIN_SQUARED_MEAN = 1 / 8

_MIN_VARIANCE = 1e-304  # the inverse of a smaller one overflows


@dataclass(frozen=True)
class Geometry:
    """The centre and scale of the features, as a solver sees them.

    Attributes
    ----------
    centre : what to subtract from each row, or None
    mean_square : of each column, after centring
    squared_scale : of each column; a step along the column is divided by it
    varies : whether a column can tell rows apart
    reference : a squared scale for a penalty to follow: typical, yet not so large as to silence a
        column. Columns that do not vary have this one.
    damping : what is added to the variance of a column whose range is wide
    """

    centre: Array | None
    mean_square: Array
    squared_scale: Array
    varies: Array
    reference: float
    damping: float

    @classmethod
    def of(cls, moments: Moments, fit_intercept: bool) -> "Geometry":
        mean, low, high, variance = moments.mean, moments.low, moments.high, moments.variance
        if fit_intercept:
            extent = high - low
        else:  # nothing can absorb a mean, so it counts as variation, and a constant is of use
            variance, extent = variance + mean**2, np.maximum(high, -low)
        varies = (extent > 0) & (variance > _MIN_VARIANCE)
        n_varying = int(np.count_nonzero(varies))
        if not n_varying and 0 < extent.max() < 1e-100:
            raise ValueError(
                "The values of X are so small that their squares underflow. Rescale it."
            )
        damping = _DAMPING_PER_MEAN_VARIANCE * float(variance.sum()) / max(1, n_varying)
        squared_scale = variance + np.minimum(damping, DAMPING_PER_SQUARED_RANGE * extent**2)
        reference = _reference(squared_scale[varies]) if n_varying else 1.0
        squared_scale[~varies] = reference
        if not fit_intercept:
            return cls(None, variance, squared_scale, varies, reference, damping)

        offset = mean**2
        centred = offset > _MIN_SQUARED_MEAN * variance
        saved = (offset[centred] / squared_scale[centred]).sum()
        if saved < _MIN_SQUARED_MEAN * (variance / squared_scale).sum():
            centred &= ~varies
        if not centred.any():
            return cls(None, variance + offset, squared_scale, varies, reference, damping)
        centre = np.where(varies, mean, low) * centred
        return cls(centre, variance + offset * ~centred, squared_scale, varies, reference, damping)

    def mean_squared_norm(self, squared_scale: Array) -> float:
        """Of a row, in units of `squared_scale`; 1 if all rows are the same."""
        return float((self.mean_square / squared_scale).sum()) or 1.0


def uncentre(coef: Array, intercept: Array, centre: Array | None) -> Array:
    """The intercept for rows as they are, given that for centred rows."""
    if centre is None:
        return intercept
    columns = np.flatnonzero(centre)
    return np.asarray(
        intercept - np.einsum("kj,j->k", coef[:, columns], centre[columns], dtype=np.float64)
    )


def _reference(squared_scales: Array) -> float:
    """The median, or three times the least if that is less, as it is when half lie above it."""
    limit = 3 * float(squared_scales.min())
    below, middle = squared_scales[squared_scales < limit], len(squared_scales) // 2
    # A partition would crawl through the ties that rare words are full of.
    return float(np.sort(below)[middle]) if len(below) > middle else limit
