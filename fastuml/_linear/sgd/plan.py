"""The plan of a descent, in which every "auto" among the settings is a number."""

import math
from copy import copy
from typing import Any

import numpy as np

from fastuml._data.types import Array
from fastuml._linear.geometry import Geometry
from fastuml._linear.moments import Moments
from fastuml._linear.sgd import tuning
from fastuml._linear.sgd.penalties import Penalty, default_alpha, make_penalty
from fastuml._linear.sgd.settings import Settings

_MIN_DELAY = 100.0


class Plan:
    """One call's worth of descent.

    `moments` and `total_weight` are those of all rows so far; the moments may have been taken with
    capped weights. Given `earlier_steps`, the call is one pass over a batch of a stream.
    """

    def __init__(
        self,
        settings: Settings,
        moments: Moments,
        n_classes: int,
        loss_scale: float,
        total_weight: float,
        earlier_steps: int | None = None,
    ) -> None:
        self.settings, self.moments, self.earlier_steps = settings, moments, earlier_steps
        self.total_weight, self.mean_weight = total_weight, total_weight / moments.n_rows
        self.n_used = moments.n_used
        self.epochs = 1
        if earlier_steps is None:
            self.epochs = settings.epochs or tuning.default_epochs(
                moments, settings.has_one_boundary
            )
        geometry = Geometry.of(moments, settings.fit_intercept)
        if (alpha := settings.alpha) is None:
            # The weight above the cap counts as further rows.
            n_rows, shape = moments.n_rows * total_weight / moments.weight, (n_classes, self.n_used)
            alpha = default_alpha(settings.penalty, geometry.reference, n_rows, shape, loss_scale)
        self.alpha = alpha
        if settings.learning_rate is None:
            curvature = alpha * self.epochs * total_weight if settings.penalty == "l2" else 0.0
            self.steps = tuning.tune_steps(settings.loss, loss_scale, moments, geometry, curvature)
        else:
            self.steps = tuning.Steps(settings.learning_rate)
        self.delay = max(_MIN_DELAY, n_classes * self.steps.squared_norm)

    def part(self, epochs: int, rate_share: float) -> "Plan":
        """The same plan for a descent of its own, whose rate starts at a share of this one's."""
        part = copy(self)
        part.epochs, part.steps = epochs, self.steps._replace(rate=rate_share * self.steps.rate)
        return part

    def centre(self, dtype: Any) -> Array | None:
        """What to subtract from each row."""
        return None if self.steps.centre is None else self.steps.centre.astype(dtype)

    def scale(self, dtype: Any) -> Array | None:
        """The root of the preconditioner."""
        preconditioner = self.steps.preconditioner
        return None if preconditioner is None else np.sqrt(preconditioner).astype(dtype)

    def penalty(self, coef: Array, subgradient: Array | None) -> Penalty:
        settings, preconditioner = self.settings, self.steps.preconditioner
        strength = self.alpha * (1.0 if preconditioner is None else preconditioner)
        return make_penalty(settings.penalty, strength, coef, settings.groups, subgradient)

    def rate(self, step: float, n_steps: int) -> float:
        """The learning rate after `step` of the `n_steps` of this call."""
        if self.settings.learning_rate is not None:
            return self.steps.rate
        if self.earlier_steps is None:  # the last iterate is then as good as an average
            return self.steps.rate * (1 - step / n_steps)
        return root_decay(self.steps.rate, self.delay, self.earlier_steps + step)


def root_decay(rate: float, delay: float, step: float) -> float:
    """The learning rate of a stream, which has no known end."""
    return rate / math.sqrt(1 + step / delay)
