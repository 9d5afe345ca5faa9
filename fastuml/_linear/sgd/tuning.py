"""What "auto" means: the rate, the preconditioner and the number of epochs, from the moments.

There is no search. A step is sized to move a typical row's own score by a fixed share of a typical
cost, and the kernel's guard shortens any step that would overshoot. Accuracy changes little if a
share is tripled or divided by three.
"""

import math
from dataclasses import dataclass

import numpy as np

from fastuml._data.types import Array
from fastuml._kernels.sgd import Loss
from fastuml._linear.geometry import Geometry
from fastuml._linear.moments import Moments, count_columns

_SHARE_A_STEP = {Loss.HINGE: 0.5, Loss.PERCEPTRON: 0.5, Loss.LOGISTIC: 2.5, Loss.ONE_VS_REST: 1.0}
_INTERCEPT_SHARE = 0.05  # of a row's squared norm
_TOTAL_SHRINKAGE = 20.0  # e^-10 of the start is left after a linear decay; more only adds noise


@dataclass(frozen=True)
class Steps:
    """How rows become steps. The defaults are the textbook's: as they are."""

    rate: float
    centre: Array | None = None
    preconditioner: Array | None = None
    intercept_gain: float = 1.0
    squared_norm: float = 1.0  # of a typical row, after preconditioning


def tune_steps(
    loss: Loss, loss_scale: float, moments: Moments, geometry: Geometry, curvature: float
) -> Steps:
    """`curvature` is the l2 penalty's `alpha` times the number of steps to come."""
    mean_weight = moments["weight"] / moments["n_rows"]
    typical_weight = math.sqrt(moments["squared_weight"] / moments["n_rows"])
    if not 0 < typical_weight < math.inf:
        raise ValueError("The squares of the rows' weights overflow or underflow. Rescale them.")
    share = _SHARE_A_STEP[loss] * loss_scale / typical_weight
    squared_norm = geometry.mean_squared_norm(geometry.spread)
    rate = share / squared_norm
    # Along a column that the penalty dominates, it is the penalty that limits the step.
    spread = geometry.spread + rate * mean_weight * curvature / _TOTAL_SHRINKAGE
    return Steps(rate, geometry.centre, 1 / spread, _INTERCEPT_SHARE * squared_norm, squared_norm)


def default_epochs(moments: Moments) -> int:
    """Few for many rows, and fewer for sparse rows, which seldom undo each other's steps."""
    n_rows, n_features = moments["n_rows"], count_columns(moments)
    density = moments["non_zeros"] / (n_rows * n_features)
    least = 3 if n_features > n_rows else 4  # with features to spare, the rows are soon fitted
    return min(max(round(1500 * math.sqrt(math.sqrt(density) / n_rows)), least), 60)


def typical_cost(cost: Array | None, lines: Array, weights: Array | None) -> float:
    """The weighted mean cost of a mistake, where each row reads one of the `lines` of `cost`."""
    if cost is None:
        return 1.0
    mean = np.average(cost.sum(axis=1)[lines], weights=weights) / (cost.shape[1] - 1)
    return float(mean) or 1.0
