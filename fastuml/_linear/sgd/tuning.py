"""What "auto" means: the rate, the preconditioner and the number of epochs, from the moments.

There is no search. A step is sized to move a typical row's own score by a fixed share of a typical
cost, and the kernel clips any step that would overshoot. Accuracy changes little if a share is
tripled or divided by three.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from fastuml._data.types import Array
from fastuml._kernels.sgd import Loss
from fastuml._linear.geometry import Geometry
from fastuml._linear.moments import Moments

_SHARE_PER_STEP = {
    Loss.HINGE: 0.5,
    Loss.PERCEPTRON: 0.5,
    Loss.LOGISTIC: 2.5,
    Loss.ONE_VS_REST: 1.0,
}
_INTERCEPT_SHARE = 0.05  # of a row's squared norm
_TOTAL_SHRINKAGE = 20.0  # e^-10 of the start is left after a linear decay; more only adds noise
_HEAVY_SHARE = 0.01  # at most this share of the rows can count as unusually heavy
_MAX_WEIGHT_PER_VISIT = 4.0  # in typical weights


class Steps(NamedTuple):
    """How rows become steps. The defaults are the textbook's: as they are."""

    rate: float
    centre: Array | None = None
    preconditioner: Array | None = None
    intercept_gain: float = 1.0
    squared_norm: float = 1.0  # of a typical row, after preconditioning
    damping: float = 0.0  # the inverse of the preconditioner of a rare column with a wide range


def tune_steps(
    loss: Loss, loss_scale: float, moments: Moments, geometry: Geometry, curvature: float
) -> Steps:
    """`curvature` is the l2 penalty's `alpha` times the total weight of the steps to come."""
    if not 0 < (weight := math.sqrt(moments.squared_weight / moments.n_rows)) < math.inf:
        raise ValueError("The squares of the rows' weights overflow or underflow. Rescale them.")
    squared_norm = geometry.mean_squared_norm(geometry.squared_scale)
    rate = _SHARE_PER_STEP[loss] * loss_scale / weight / squared_norm
    # Along a column that the penalty dominates, it is the penalty that limits the step.
    limit = rate * curvature / _TOTAL_SHRINKAGE
    preconditioner = 1 / (geometry.squared_scale + limit)
    gain = _INTERCEPT_SHARE * squared_norm
    return Steps(
        rate, geometry.centre, preconditioner, gain, squared_norm, geometry.damping + limit
    )


def default_epochs(moments: Moments, has_one_boundary: bool = False) -> int:
    """Few for many rows, and fewer for sparse rows, which seldom undo each other's steps."""
    epochs = 1500 * math.sqrt(math.sqrt(density(moments)) / moments.n_rows)
    if has_one_boundary:  # every step then serves it
        epochs /= 4
    least = 3 if has_one_boundary or moments.n_used > moments.n_rows else 4
    return min(max(round(epochs), least), 60)


def density(moments: Moments) -> float:
    """The share of non-zeros among the columns in use."""
    return max(1, moments.non_zeros) / (moments.n_rows * moments.n_used)


def cap_weights(weights: Array | None, rows: Array, earlier_squares: float = 0.0) -> Any:
    """The weights by which to measure the rows. A few huge ones would shrink all other steps.

    No row may add more to the sum of squared weights than all the ordinary rows do, of which those
    of earlier batches gave `earlier_squares`.
    """
    if weights is None:
        return None
    ascending = np.sort(weights[rows])
    ordinary = ascending[: len(rows) - math.ceil(_HEAVY_SHARE * len(rows))]
    with np.errstate(over="ignore"):
        cap = math.sqrt(earlier_squares + np.square(ordinary).sum())
    return np.minimum(weights, cap) if 0 < cap < ascending[-1] else weights


def count_visits(weights: Array, rows: Array) -> Array:
    """How often an epoch visits each of `rows`, so that no visit is heavy enough to be clipped.

    The extra visits at most double the epoch.
    """
    relative = weights / weights[rows].max()  # its squares cannot overflow
    typical = math.sqrt(np.square(cap_weights(relative, rows)[rows]).mean())
    extra = np.floor(relative[rows] / (_MAX_WEIGHT_PER_VISIT * typical or 1))
    return np.asarray(1 + extra * (len(rows) / max(extra.sum(), len(rows))), np.intp)
