"""The structured hinge of a user's functions, as `fit_sgd` takes it."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from fastuml._data import factorize
from fastuml._data.types import Array
from fastuml._linear.moments import Moments, sum_weights
from fastuml._linear.sgd import Settings
from fastuml._linear.sgd.descent import WORK_PER_ROW, Step
from fastuml._linear.sgd.plan import Plan
from fastuml._linear.sgd.tuning import cap_weights
from fastuml._linear.storage import aligned_zeros
from fastuml.structured._examples import Examples
from fastuml.structured._jit.task import Task

_SAMPLE_SIZE = 256  # examples from which to judge the size of a loss


class PsiObjective:
    """The driver sees w as a matrix even if its `shape` is flat."""

    def __init__(self, task: Task, X: Examples, Y: Examples, shape: tuple[int, ...]) -> None:
        self.task, self.X, self.Y, self.shape = task, X, Y, shape
        self.examples = np.arange(len(X)) if Y.weights is None else np.flatnonzero(Y.weights)
        self.n_classes = math.prod(shape[:-1])
        self.total_weight = sum_weights(Y.weights, self.examples)[0]

    @cached_property
    def loss_scale(self) -> float:
        """At w = 0 the hinge is the largest loss, and a step of 0 measures it."""
        size = len(self.examples)
        sample = self.examples[np.linspace(0, size - 1, min(size, _SAMPLE_SIZE), dtype=np.intp)]
        step = self.task.stepper(self.X, self.Y, None, self._new_weights())
        return step(sample, 0, 0) / len(sample) or 1.0

    def measure(self, settings: Settings) -> Moments:
        weights = cap_weights(self.Y.weights, self.examples)
        return self.task.measure(self.X, self.Y, self.examples, weights, self._new_weights())

    def work_per_step(self, moments: Moments) -> float:
        """As for a classifier, `argmax` is taken to score Ψ once for each value of y."""
        values = self.Y.values.ravel()
        n_choices = 2 if values.dtype.kind == "f" else len(factorize(values)[0])
        return n_choices * moments.non_zeros / moments.n_rows + WORK_PER_ROW

    def zeros(self) -> list[Array]:
        return [np.atleast_2d(self._new_weights())]

    def stepper(self, plan: Plan, parameters: list[Array], lags: list[Array]) -> Step:
        w, *lag = (matrix if len(self.shape) == 2 else matrix[0] for matrix in parameters + lags)
        return self.task.stepper(self.X, self.Y, self.Y.weights, w, plan.scale(w.dtype), *lag)

    def _new_weights(self) -> Array:
        order: Any = "C" if isinstance(self.X.values, np.ndarray) else "F"
        flat = aligned_zeros(math.prod(self.shape), self.X.values.dtype)
        return flat.reshape(self.shape, order=order)
