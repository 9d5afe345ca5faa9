"""Fit a linear model by SGD: from checked data and settings to weights, with nothing in place."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fastuml._data import require_memory, working_dtype
from fastuml._data.types import Array
from fastuml._kernels.rows import Rows, Weights
from fastuml._kernels.sgd import Loss, Stepper
from fastuml._linear.geometry import overconfidence
from fastuml._linear.moments import Moments, count_columns, measure, merge
from fastuml._linear.narrowing import columns_in_use, narrow
from fastuml._linear.problem import Problem
from fastuml._linear.sgd import descent
from fastuml._linear.sgd.outliers import without_outliers
from fastuml._linear.sgd.plan import Plan, Settings
from fastuml._linear.sgd.progress import Progress, count_weights, covering, widened
from fastuml._linear.sgd.teams import fit_in_teams, suits_teams
from fastuml._linear.storage import new_coef
from fastuml._linear.threads import Runner, runner


def train(problem: Problem, settings: Settings, start: list[Array] | None = None) -> Progress:
    """Minimise the weighted mean loss plus the penalty, from zero or [coef, intercept]."""
    require_room(problem, settings)
    if start is None and (columns := columns_in_use(problem.X)) is not None:
        progress = train(*_narrowed(problem, settings, columns))
        return widened(progress, columns, problem.X.shape[1])
    with runner(settings.n_threads) as run:
        moments = _measure(problem, settings, run)
        plan = Plan(settings, moments, len(problem.labelling.classes), problem.loss_scale)
        workload, dtype = _workload(problem, moments), working_dtype(problem.X)
        fit = partial(_run, workload=workload, start=start, dtype=dtype, subgradient=None)
        if start is None and suits_teams(problem, plan, workload):
            return fit_in_teams(fit, problem, plan, run)
        return fit(problem, plan, run=run)


def train_online(problem: Problem, settings: Settings, earlier: Progress | None) -> Progress:
    """One pass over a batch of a stream. `earlier` is left as it is."""
    require_room(problem, settings)
    width, columns = problem.X.shape[1], None
    if earlier is None:
        columns = columns_in_use(problem.X)
    elif "columns" in earlier:
        columns = columns_in_use(problem.X, earlier["columns"])
    if columns is not None:
        start = earlier and covering(earlier, columns)
        # The user may have put weights into other columns.
        if count_weights(start) == count_weights(earlier):
            return widened(_pass(*_narrowed(problem, settings, columns), start), columns, width)
    return _pass(problem, settings, earlier and covering(earlier, np.arange(width)))


def _pass(problem: Problem, settings: Settings, earlier: Progress | None) -> Progress:
    with runner(settings.n_threads) as run:
        moments = _measure(problem, settings, run)
        start, subgradient, n_steps, dtype = None, None, 0, working_dtype(problem.X)
        if earlier is not None:
            start = earlier["iterate"] or [earlier["coef"], earlier["intercept"]]
            subgradient, n_steps, dtype = earlier["subgradient"], earlier["n_steps"], start[0].dtype
            moments = merge(earlier["moments"], moments)
            if settings.learning_rate is None:
                start = _temper(start, earlier["moments"], moments, settings.fit_intercept)
        plan = Plan(settings, moments, len(problem.labelling.classes), problem.loss_scale, n_steps)
        progress = _run(problem, plan, _workload(problem, moments), start, dtype, subgradient, run)
    if earlier is not None and settings.average:
        share = n_steps / progress["n_steps"]
        progress["coef"] += share * (earlier["coef"] - progress["coef"])
        progress["intercept"] += share * (earlier["intercept"] - progress["intercept"])
    return progress


def _measure(problem: Problem, settings: Settings, run: Runner) -> Moments:
    moments = measure(problem.X, problem.rows, problem.labelling.weights, run)
    if settings.loss == Loss.PERCEPTRON:  # it has no guard, so a wild row must set the unit
        return moments
    return without_outliers(moments, problem.X, problem.rows)


def _workload(problem: Problem, moments: Moments) -> descent.Workload:
    n_classes = len(problem.labelling.classes)
    work_a_row = n_classes * moments["non_zeros"] / moments["n_rows"]
    return descent.Workload(len(problem.rows), work_a_row, n_classes * count_columns(moments))


def _run(
    problem: Problem,
    plan: Plan,
    workload: descent.Workload,
    start: list[Array] | None,
    dtype: Any,
    subgradient: Array | None,
    run: Runner,
) -> Progress:
    moments, rows, weights = plan.moments, problem.rows, problem.labelling.weights
    result = plan.descend(
        lambda: make_lane(problem, plan, start, dtype), rows, workload, run, subgradient
    )
    centre = plan.centre(dtype)
    coef, intercept = uncentre(result.model, centre)
    return Progress(
        coef=coef,
        intercept=intercept,
        iterate=uncentre(result.last, centre) if plan.settings.average else None,
        alpha=plan.alpha,
        losses=result.losses / (len(rows) if weights is None else weights[rows].sum()),
        n_steps=(plan.earlier_steps or 0) + plan.epochs * len(rows),
        moments=moments,
        subgradient=result.subgradient,
    )


def make_lane(problem: Problem, plan: Plan, start: list[Array] | None, dtype: Any) -> descent.Lane:
    settings, n_classes = plan.settings, len(problem.labelling.classes)
    centre, scale = plan.centre(dtype), plan.scale(dtype)

    def zeros() -> list[Array]:
        return [new_coef(problem.X, n_classes, dtype), np.zeros(n_classes)]

    coef, intercept = zeros()
    if start is not None:
        coef[:] = start[0]
        intercept[:] = start[1] + (0 if centre is None else _offsets(coef, centre))
    lags = zeros() if settings.average else []
    stepper = Stepper(
        Rows(problem.X, dtype == np.float32, centre, scale),
        Weights(coef, intercept),
        settings.loss,
        problem.labelling.codes,
        problem.labelling.weights,
        cost=problem.cost,
        cost_by_row=problem.cost_by_row,
        intercept_gain=plan.steps.intercept_gain * settings.fit_intercept,
        guarded=scale is not None,
        lag=Weights(*lags) if lags else None,
    )
    return descent.Lane([coef, intercept], stepper, lags)


def _narrowed(problem: Problem, settings: Settings, columns: Array) -> tuple[Problem, Settings]:
    groups = None if settings.groups is None else settings.groups[columns]
    return replace(problem, X=narrow(problem.X, columns)), replace(settings, groups=groups)


def _offsets(coef: Array, centre: Array) -> Array:
    """``coef @ centre`` in float64, reading only the centred columns."""
    columns = np.flatnonzero(centre)
    return np.asarray(np.einsum("kj,j->k", coef[:, columns], centre[columns], dtype=np.float64))


def uncentre(parameters: list[Array], centre: Array | None) -> list[Array]:
    coef, intercept = parameters
    return parameters if centre is None else [coef, intercept - _offsets(coef, centre)]


def _temper(
    start: list[Array], before: Moments, after: Moments, fit_intercept: bool
) -> list[Array]:
    """Shrink overconfident weights, keeping the scores of the mean row."""
    factors = overconfidence(before, after)
    if factors.min() == 1:
        return start
    coef, intercept = start
    return [
        coef * factors,
        intercept + fit_intercept * _offsets(coef, before["mean"] * (1 - factors)),
    ]


def require_room(problem: Problem, settings: Settings) -> None:
    n_classes, n_features = len(problem.labelling.classes), problem.X.shape[1]
    a_weight = working_dtype(problem.X).itemsize + 32 * (
        settings.average + (settings.penalty != "l2")
    )
    require_memory(
        n_features * (n_classes * a_weight + 160),
        f"A model of {n_classes:,} classes × {n_features:,} features",
        "Use float32, or fewer features: hash them into fewer buckets, or drop the rare ones.",
    )
