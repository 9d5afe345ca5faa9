"""The settings of a descent, and the plan that makes every "auto" among them a number."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fastuml import _data
from fastuml._data.parameters import is_auto
from fastuml._data.types import Array
from fastuml._kernels.sgd import Loss
from fastuml._linear.geometry import survey
from fastuml._linear.moments import Moments, count_columns
from fastuml._linear.sgd import descent, tuning
from fastuml._linear.sgd.penalties import default_alpha, make_penalty
from fastuml._linear.threads import Runner


@dataclass(frozen=True)
class Settings:
    """Checked parameters. None stands for "auto", and a `seed` of None for no shuffling."""

    loss: Loss
    seed: int | None
    alpha: float | None = None
    penalty: str = "l2"
    groups: Array | None = None
    epochs: int | None = None
    learning_rate: float | None = None
    average: bool = False
    fit_intercept: bool = True
    n_threads: int = 1
    verbose: bool = False


def read_settings(model: Any, loss: Loss, **own: Any) -> Settings:
    """Check the parameters that every SGD estimator has. `own` are its others, already checked."""
    alpha, epochs, rate = model.alpha, model.epochs, model.learning_rate
    shuffle = _data.check_flag(model.shuffle, "shuffle")
    return Settings(
        loss,
        seed=_data.draw_seed(model.random_state) if shuffle else None,
        alpha=None if is_auto(alpha) else _data.check_real(alpha, "alpha", at_least=0),
        epochs=None if is_auto(epochs) else _data.check_integer(epochs, "epochs"),
        learning_rate=None if is_auto(rate) else _data.check_real(rate, "learning_rate", above=0),
        verbose=bool(model.verbose),
        **own,
    )


class Descent(NamedTuple):
    """Where a descent ended. Parameters are listed as in its lanes."""

    model: list[Array]  # the averages if there are any, and otherwise `last`
    last: list[Array]
    losses: Array  # the weighted sum of the losses met in each epoch
    subgradient: Array | None


class Plan:
    """One call's worth of descent, with every "auto" made a number.

    `moments` are those of all rows so far. Given `earlier_steps`, the call is one pass of a stream.
    """

    def __init__(
        self,
        settings: Settings,
        moments: Moments,
        n_classes: int,
        loss_scale: float,
        earlier_steps: int | None = None,
    ) -> None:
        self.settings, self.moments, self.earlier_steps = settings, moments, earlier_steps
        online, n_rows = earlier_steps is not None, moments["n_rows"]
        self.epochs = 1 if online else settings.epochs or tuning.default_epochs(moments)
        geometry = survey(moments, settings.fit_intercept)
        if settings.alpha is None:
            spread, shape = geometry.reference_spread, (n_classes, count_columns(moments))
            self.alpha = default_alpha(settings.penalty, spread, n_rows, shape, loss_scale)
        else:
            self.alpha = settings.alpha
        if settings.learning_rate is None:
            curvature = self.alpha * (self.epochs * n_rows) if settings.penalty == "l2" else 0.0
            self.steps = tuning.tune_steps(settings.loss, loss_scale, moments, geometry, curvature)
        else:
            self.steps = tuning.Steps(settings.learning_rate)
        self._delay = max(100.0, n_classes * self.steps.squared_norm)

    def centre(self, dtype: Any) -> Array | None:
        """What to subtract from each row."""
        return None if self.steps.centre is None else self.steps.centre.astype(dtype)

    def scale(self, dtype: Any) -> Array | None:
        """The root of the preconditioner. Steps are guarded if there is one."""
        preconditioner = self.steps.preconditioner
        return None if preconditioner is None else np.sqrt(preconditioner).astype(dtype)

    def descend(
        self,
        new_lane: Callable[[], descent.Lane],
        examples: Array,
        workload: descent.Workload,
        run: Runner,
        subgradient: Array | None = None,
    ) -> Descent:
        """Take a step for each of the `examples`: rows, or groups that share the rows out."""
        settings, steps, moments = self.settings, self.steps, self.moments
        textbook = settings.learning_rate is not None
        lanes = [new_lane() for _ in range(1 if textbook else workload.n_lanes)]
        strength = self.alpha * (1.0 if steps.preconditioner is None else steps.preconditioner)
        coef = lanes[0].parameters[0]
        penalty = make_penalty(settings.penalty, strength, coef, settings.groups, subgradient)
        n_examples = len(examples) if self.earlier_steps is None else moments["n_rows"]
        if textbook:
            schedule = descent.constant(steps.rate)
        elif self.earlier_steps is None:
            schedule = descent.linear_decay(steps.rate, self.epochs * n_examples)
        else:
            schedule = descent.root_decay(steps.rate, self._delay, self.earlier_steps)
        losses, averages = descent.descend(
            lanes,
            examples,
            workload,
            epochs=self.epochs,
            schedule=schedule,
            penalty=penalty,
            seed=settings.seed,
            earlier_steps=self.earlier_steps or 0,
            mean_weight=moments["weight"] / n_examples,
            run=run,
            verbose=settings.verbose,
        )
        last = list(lanes[0].parameters)
        means = [np.asarray(mean, like.dtype) for mean, like in zip(averages, last, strict=False)]
        return Descent(means or last, last, losses, penalty.subgradient)
