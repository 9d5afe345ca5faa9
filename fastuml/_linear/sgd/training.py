"""Fit by SGD: from an objective and settings to weights, with nothing changed in place."""

from typing import Any, NamedTuple

from fastuml._core.estimator import State
from fastuml._data import require_memory
from fastuml._data.types import Array
from fastuml._linear.geometry import uncentre
from fastuml._linear.sgd.descent import Replica, Workload, descend
from fastuml._linear.sgd.objective import Objective
from fastuml._linear.sgd.plan import Plan
from fastuml._linear.sgd.settings import Settings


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


def fit_sgd(objective: Objective, settings: Settings) -> Solution:
    """Minimise the weighted mean loss plus the penalty."""
    return follow_plan(objective, make_plan(objective, settings))


def make_plan(objective: Objective, settings: Settings, earlier_steps: int | None = None) -> Plan:
    sizes = objective.n_classes, objective.loss_scale, objective.total_weight
    return Plan(settings, objective.measure(settings), *sizes, earlier_steps)


def follow_plan(
    objective: Objective,
    plan: Plan,
    start: list[Array] | None = None,
    subgradient: Array | None = None,
) -> Solution:
    """Run the epochs of `plan`, from zero or from `start`."""
    settings, examples, workload = plan.settings, objective.examples, workload_of(objective, plan)
    n_replicas = workload.count_replicas(len(examples)) if settings.learning_rate is None else 1
    replicas = [new_replica(objective, plan, start) for _ in range(n_replicas)]
    last, n_steps = list(replicas[0].parameters), plan.epochs * len(examples)
    n_examples = len(examples) if plan.earlier_steps is None else plan.moments.n_rows
    penalty = plan.penalty(last[0], subgradient)
    losses, averages = descend(
        replicas,
        examples,
        workload,
        epochs=plan.epochs,
        schedule=lambda step: plan.rate(step, n_steps),
        penalty=penalty,
        seed=settings.seed,
        mean_weight=plan.total_weight / n_examples,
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


def require_model_memory(n_classes: int, n_features: int, dtype: Any, settings: Settings) -> None:
    bytes_per_weight = dtype.itemsize + 32 * (settings.average + (settings.penalty != "l2"))
    require_memory(
        n_features * (n_classes * bytes_per_weight + 160),
        f"A model of {n_classes:,} classes × {n_features:,} features",
        "Use float32, or fewer features: hash them into fewer buckets, or drop the rare ones.",
    )
