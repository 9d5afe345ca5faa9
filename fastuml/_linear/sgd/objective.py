"""What SGD minimises: the protocol, and the loss of a linear classifier."""

from functools import cached_property
from typing import Any, Protocol

import numpy as np

from fastuml._data import working_dtype
from fastuml._data.dataset import Dataset
from fastuml._data.types import Array
from fastuml._kernels.rows import Rows, Weights
from fastuml._kernels.sgd import Loss, Stepper
from fastuml._linear.margins import Margins
from fastuml._linear.moments import Moments, measure, sum_weights
from fastuml._linear.outliers import without_outliers
from fastuml._linear.sgd import tuning
from fastuml._linear.sgd.descent import WORK_PER_ROW, Step
from fastuml._linear.sgd.plan import Plan
from fastuml._linear.sgd.settings import Settings
from fastuml._linear.storage import new_coef

# Most classes are all but ruled out for a row. Leaving their weights alone saves half of a step.
_NEGLIGIBLE = 1e-3  # a probability, relative to the class's share of the rows


class Objective(Protocol):
    """A weighted sum of losses over examples, as `fit_sgd` sees it.

    Attributes
    ----------
    examples : those that an epoch takes a step on; one may be listed several times
    n_classes : the rows of the weight matrix
    """

    examples: Array
    n_classes: int
    total_weight: float

    @property
    def loss_scale(self) -> float:
        """The cost of a typical mistake."""

    def measure(self, settings: Settings) -> Moments:
        """The moments of the features."""

    def work_per_step(self, moments: Moments) -> float:
        """In multiply-adds."""

    def zeros(self) -> list[Array]:
        """New parameters: the weight matrix and then, if rows may be centred, the intercept."""

    def stepper(self, plan: Plan, parameters: list[Array], lags: list[Array]) -> Step:
        """The kernel that moves `parameters`, and `lags` if there are any. See `Replica`."""


class LinearObjective:
    """The loss of a linear classifier on each row of `data`.

    For one-vs-rest, `data.y` may be a CSR matrix that marks each row's labels. With `n_vectors=1`,
    two classes share one vector of weights: the second class's, which is minus the first's.
    """

    def __init__(
        self, data: Dataset, margins: Margins, dtype: Any = None, n_vectors: int | None = None
    ) -> None:
        self.data, self.margins, self.loss_scale = data, margins, margins.scale
        self.dtype = working_dtype(data.X) if dtype is None else dtype
        self.n_classes = len(data.classes)
        self.n_vectors = n_vectors or self.n_classes
        self.examples, self.step_weights = data.rows, data.weights
        self.total_weight = sum_weights(data.weights, data.rows)[0]

    def measure(self, settings: Settings, earlier_squares: float = 0.0) -> Moments:
        X, rows, weights = self.data.X, self.data.rows, self.data.weights
        if settings.is_clipped:
            weights = tuning.cap_weights(weights, rows, earlier_squares)
        moments = measure(X, rows, weights, settings.n_threads)
        # Perceptron steps are not clipped, so the scale of a column must include its outliers.
        return moments if settings.loss == Loss.PERCEPTRON else without_outliers(moments, X, rows)

    def split_heavy_rows(self) -> None:
        """Visit a heavy row several times an epoch, each with a part of its weight."""
        if (weights := self.data.weights) is not None:
            visits = tuning.count_visits(weights, rows := self.data.rows)
            self.examples, self.step_weights = rows.repeat(visits), weights.copy()
            self.step_weights[rows] /= visits

    def work_per_step(self, moments: Moments) -> float:
        return self.n_vectors * moments.non_zeros / moments.n_rows + WORK_PER_ROW

    def zeros(self) -> list[Array]:
        return [new_coef(self.data.X, self.n_vectors, self.dtype), np.zeros(self.n_vectors)]

    def rows(self, plan: Plan) -> Rows:
        dtype = self.dtype
        return Rows(self.data.X, dtype == np.float32, plan.centre(dtype), plan.scale(dtype))

    def stepper(self, plan: Plan, parameters: list[Array], lags: list[Array]) -> Step:
        gain = plan.steps.intercept_gain * plan.settings.fit_intercept
        return self.stepper_on(self.rows(plan), plan.settings, gain, parameters, lags)

    def stepper_on(
        self,
        rows: Rows,
        settings: Settings,
        intercept_gain: float,
        parameters: list[Array],
        lags: list[Array],
    ) -> Step:
        y, is_auto = self.data.y, settings.learning_rate is None
        is_multilabel, is_logistic = y.ndim == 2, settings.loss == Loss.LOGISTIC
        negligible = is_auto * _NEGLIGIBLE / self.total_weight
        return Stepper(
            rows,
            Weights(*parameters),
            settings.loss,
            y.indices.astype(np.int32, copy=False) if is_multilabel else self.data.codes,
            self.step_weights,
            intercept_gain=intercept_gain,
            clipped=is_auto,
            label_starts=y.indptr.astype(np.intp) if is_multilabel else None,
            cost=self.margins.values,
            cost_by_row=self.margins.by_row,
            negligible=self.class_weights * negligible if is_logistic else None,
            lag=Weights(*lags) if lags else None,
        )

    @cached_property
    def class_weights(self) -> Array:
        """The total weight of each class."""
        codes, weights = map(self.data.pick, (self.data.codes, self.data.weights))
        return np.bincount(codes, weights, self.n_classes).astype(np.float64)
