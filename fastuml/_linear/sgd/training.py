"""Fit by SGD: from an objective and settings to weights, with nothing changed in place."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from fastuml._core.estimator import State
from fastuml._data import require_memory, working_dtype
from fastuml._data.dataset import Dataset
from fastuml._data.types import Array
from fastuml._kernels.rows import Rows, Weights
from fastuml._kernels.sgd import Loss, Stepper
from fastuml._linear.geometry import uncentre
from fastuml._linear.margins import Margins
from fastuml._linear.moments import Moments, measure, sum_weights
from fastuml._linear.narrowing import on_used_columns
from fastuml._linear.outliers import without_outliers
from fastuml._linear.sgd import tuning
from fastuml._linear.sgd.descent import WORK_PER_ROW, Replica, Step, Workload, descend
from fastuml._linear.sgd.plan import Plan
from fastuml._linear.sgd.settings import Settings
from fastuml._linear.sgd.state import new_state
from fastuml._linear.storage import new_coef


class Objective(Protocol):
    """A weighted sum of losses over examples, as `fit_sgd` sees it.

    Attributes
    ----------
    examples : those that an epoch takes a step on; one may be listed several times
    n_classes : the rows of the weight matrix
    loss_scale : the cost of a typical mistake
    """

    examples: Array
    n_classes: int
    loss_scale: float
    total_weight: float

    def measure(self, settings: Settings) -> Moments:
        """The moments of the features."""

    def work_per_step(self, moments: Moments) -> float:
        """In multiply-adds."""

    def zeros(self) -> list[Array]:
        """New parameters: the weight matrix and then, if rows may be centred, the intercept."""

    def stepper(self, plan: Plan, parameters: list[Array], lags: list[Array]) -> Step:
        """The kernel that moves `parameters`, and `lags` if there are any. See `Replica`."""


class Solution(NamedTuple):
    """Where a descent ended. Parameters are listed as in `Objective.zeros`."""

    model: list[Array]  # the averages if there are any, and otherwise `last`
    last: list[Array]
    subgradient: Array | None
    losses: Array  # the weighted mean loss met in each epoch
    plan: Plan

    def describe(self) -> State:
        """The fitted attributes that every SGD estimator has."""
        weights = dict(zip(("coef_", "intercept_"), self.model, strict=False))
        return weights | {
            "alpha_": self.plan.alpha,
            "n_iter_": len(self.losses),
            "history_": self.losses,
        }


def fit_sgd(objective: Objective, settings: Settings, start: list[Array] | None = None) -> Solution:
    """Minimise the weighted mean loss plus the penalty, from zero or from `start`."""
    moments = objective.measure(settings)
    plan = Plan(
        settings, moments, objective.n_classes, objective.loss_scale, objective.total_weight
    )
    return follow_plan(objective, plan, objective.total_weight / len(objective.examples), start)


def follow_plan(
    objective: Objective,
    plan: Plan,
    mean_weight: float,
    start: list[Array] | None,
    subgradient: Array | None = None,
) -> Solution:
    """Run the epochs of `plan`. `mean_weight` is that of a step."""
    settings, examples, workload = plan.settings, objective.examples, workload_of(objective, plan)
    n_replicas = workload.count_replicas(len(examples)) if settings.learning_rate is None else 1
    replicas = [new_replica(objective, plan, start) for _ in range(n_replicas)]
    last, n_steps = list(replicas[0].parameters), plan.epochs * len(examples)
    penalty = plan.penalty(last[0], subgradient)
    losses, averages = descend(
        replicas,
        examples,
        workload,
        epochs=plan.epochs,
        schedule=lambda step: plan.rate(step, n_steps),
        penalty=penalty,
        seed=settings.seed,
        mean_weight=mean_weight,
        earlier_steps=plan.earlier_steps or 0,
        n_threads=settings.n_threads,
        verbose=settings.verbose,
    )
    last = model = uncentred(last, plan)
    if averages:
        model = uncentred([averages[0].astype(last[0].dtype), *averages[1:]], plan)
    return Solution(model, last, penalty.subgradient, losses / objective.total_weight, plan)


def workload_of(objective: Objective, plan: Plan) -> Workload:
    return Workload(objective.work_per_step(plan.moments), objective.n_classes * plan.n_used)


def new_replica(objective: Objective, plan: Plan, start: list[Array] | None) -> Replica:
    parameters = objective.zeros()
    if start is not None:
        parameters[0][:] = start[0]
        centre = plan.centre(parameters[0].dtype)
        parameters[1][:] = uncentre(parameters[0], start[1], None if centre is None else -centre)
    lags = objective.zeros() if plan.settings.average else []
    return Replica(parameters, objective.stepper(plan, parameters, lags), lags)


def uncentred(parameters: list[Array], plan: Plan) -> list[Array]:
    """The parameters for rows as they are, given those of a replica."""
    if plan.steps.centre is None:
        return parameters
    coef, intercept, *others = parameters
    return [coef, uncentre(coef, intercept, plan.centre(coef.dtype)), *others]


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
        if not settings.is_clipped:
            return measure(X, rows, weights, settings.n_threads)
        weights = tuning.cap_weights(weights, rows, earlier_squares)
        return without_outliers(measure(X, rows, weights, settings.n_threads), X, rows)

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
        is_multilabel = y.ndim == 2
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
            negligible=self.negligible * (is_auto and settings.loss == Loss.LOGISTIC),
            lag=Weights(*lags) if lags else None,
        )

    @property
    def negligible(self) -> float:
        return 1e-3 / self.n_classes


def fit_linear(
    data: Dataset, margins: Margins, settings: Settings, start: list[Array] | None = None
) -> State:
    """The fitted attributes of a linear classifier, with ``_sgd_state`` to go on from.

    `start` is [coef, intercept].
    """
    width = data.n_features
    require_model_memory(len(data.classes), width, working_dtype(data.X), settings)
    is_binary = len(data.classes) == 2 and data.y.ndim == 1
    # The two vectors stay opposite if they start so, and these penalties treat each on its own.
    has_one_vector = is_binary and start is None and settings.penalty in ("l2", "l1")

    def fit(data: Dataset, columns: Array | None) -> State:
        objective = LinearObjective(data, margins, n_vectors=1 if has_one_vector else None)
        if settings.is_clipped:
            objective.split_heavy_rows()
        solution = fit_sgd(objective, settings.on_columns(columns, width), start)
        if has_one_vector:
            solution = _with_both_vectors(solution, data)
        return solution.describe() | {"_sgd_state": new_state(solution, margins.scale, columns)}

    return on_used_columns(fit, data) if start is None else fit(data, None)


def _with_both_vectors(solution: Solution, data: Dataset) -> Solution:
    def mirror(coef: Array, intercept: Array) -> list[Array]:
        both = new_coef(data.X, 2, coef.dtype)
        both[0], both[1] = 0 - coef[0], coef[0]
        return [both, np.concatenate([0 - intercept, intercept])]

    model, subgradient = mirror(*solution.model), solution.subgradient
    return solution._replace(
        model=model,
        last=model if solution.last is solution.model else mirror(*solution.last),
        subgradient=None if subgradient is None else np.vstack([-subgradient, subgradient]),
    )


def require_model_memory(n_classes: int, n_features: int, dtype: Any, settings: Settings) -> None:
    bytes_per_weight = dtype.itemsize + 32 * (settings.average + (settings.penalty != "l2"))
    require_memory(
        n_features * (n_classes * bytes_per_weight + 160),
        f"A model of {n_classes:,} classes × {n_features:,} features",
        "Use float32, or fewer features: hash them into fewer buckets, or drop the rare ones.",
    )


def train(problem: Any, settings: Settings) -> Any:  # TRANSITIONAL: use fit_linear
    state = fit_linear(problem.data, problem.margins, settings)
    return {"coef": state["coef_"], "intercept": state["intercept_"]}
