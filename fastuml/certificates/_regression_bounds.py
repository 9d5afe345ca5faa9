"""Bounds on a linear regressor's capped squared error, from its training rows alone.

They suit the lasso: one grows with the number of non-zero weights, the other with their ℓ1 norm,
and both with only the logarithm of the number of features. Neither asks how the weights were found.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import betaln

from fastuml import bounds
from fastuml._data import check_features, check_real
from fastuml._data.dataset import check_dataset
from fastuml._data.types import Array, Matrix, MatrixLike, VectorLike
from fastuml.ridge import Design

_MIN_NORM = 2.0**-30  # the grid of norms must begin somewhere


@dataclass(frozen=True)
class RegressionFit:
    """A row's cost is its squared error, cut off at `worst_cost`. `y` is that of every row."""

    features: Matrix
    y: Array
    coef: Array
    intercept: float
    errors: Array
    worst_cost: float
    rows: Array

    @property
    def risk(self) -> float:
        return float(np.minimum(self.errors[self.rows] ** 2, self.worst_cost).mean())

    def take(self, rows: Array) -> "RegressionFit":
        return replace(self, rows=rows)


def read_regression_fit(model: Any, X: MatrixLike, y: VectorLike, loss_cap: Any) -> RegressionFit:
    """Raise ValueError unless `model` predicts one target by ``coef_·x + intercept_``."""
    model = getattr(model, "best_estimator_", model)
    predicted, name = model.predict(X), type(model).__name__
    if np.ndim(getattr(model, "coef_", 0)) != 1:
        raise ValueError(
            f"{name} is not a linear regressor of one target on features that were fixed before "
            "seeing the rows. Use certify."
        )
    if loss_cap is None:
        raise ValueError("Squared errors have no limit, so a regressor needs loss_cap.")
    data = check_dataset(check_features(X), y, "regression")
    coef, intercept = np.asarray(model.coef_, float), float(np.ravel(model.intercept_)[0])
    linear = data.X @ coef + intercept
    if not np.allclose(predicted, linear, 0, 1e-4 * abs(linear).max()):
        raise ValueError(f"This {name} does not predict coef_·x + intercept_. Use certify.")
    cap, y = check_real(loss_cap, "loss_cap", above=0), data.y.reshape(len(linear))
    return RegressionFit(data.X, y, coef, intercept, y - predicted, cap, data.rows)


def sparsity_bound(fit: RegressionFit, delta: float) -> tuple[float, str]:
    """For all models on these features, with δ shared among the sizes and choices of features.

    The capped loss is an average over t of the events |error| > t. On n rows, those are decided by
    2n hyperplanes in the space of the weights and the intercept, which Sauer's lemma counts.
    """
    n, width, used = len(fit.rows), len(fit.coef), np.count_nonzero(fit.coef)
    capacity = 2 * bounds.massart(n, bounds.log_growth(2 * n, used + 1))
    log_choices = -betaln(width - used + 1, used + 1)  # of (width + 1) · C(width, used)
    deviation = bounds.hoeffding(n, delta, log_size=log_choices, two_sided=False)
    return fit.risk + fit.worst_cost * (capacity + deviation), f"{used:,} of {width:,} features"


def l1_bound(fit: RegressionFit, delta: float) -> tuple[float, str]:
    """By the sample's Rademacher complexity. The capped loss has a slope of at most 2·√cap."""
    n, norm = len(fit.rows), float(abs(fit.coef).sum())
    (weight_norm, weight_share), (intercept, intercept_share) = map(_on_grid, (norm, fit.intercept))
    # Massart's lemma needs only the root mean square of each column, not a limit on its values.
    squares = Design(fit.features, fit.y, rows=fit.rows, centred=False).squares
    size = max(math.sqrt(squares.max() / n), _MIN_NORM)
    scores = bounds.rademacher_l1(n, len(fit.coef), weight_norm, size) + intercept / math.sqrt(n)
    upper = bounds.rademacher_bound(
        min(fit.risk, fit.worst_cost),
        2 * math.sqrt(fit.worst_cost) * scores,
        n,
        delta * weight_share * intercept_share,
        loss_range=fit.worst_cost,
    )
    return upper, f"weights of ℓ1 norm {norm:.3g}, columns of root mean square up to {size:.3g}"


def grid_share(index: int) -> float:
    """A share of δ for each integer. They sum to less than 1."""
    return 1 / (2 * (abs(index) + 1) * (abs(index) + 2))


def _on_grid(value: float) -> tuple[float, float]:
    """The next power of √2 above the size of `value`, and that power's share of δ."""
    step = math.ceil(2 * math.log2(max(abs(value), _MIN_NORM)))
    return 2 ** (step / 2), grid_share(step)
