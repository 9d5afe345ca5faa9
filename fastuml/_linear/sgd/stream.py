"""Go on from a fit with one pass over a batch: the full update, which changes nothing in place.

It merges the batch into the moments, plans anew, and takes the penalty's step, all of which pass
over the columns in use. A wide model therefore takes most of its batches through `in_place`.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from fastuml._core.estimator import State
from fastuml._data import working_dtype
from fastuml._data.dataset import Dataset
from fastuml._data.types import Array
from fastuml._linear.geometry import uncentre
from fastuml._linear.margins import Margins
from fastuml._linear.moments import Moments
from fastuml._linear.narrowing import columns_in_use, narrow, widen
from fastuml._linear.outliers import merge_without_outliers
from fastuml._linear.sgd import in_place
from fastuml._linear.sgd.objective import LinearObjective
from fastuml._linear.sgd.plan import Plan
from fastuml._linear.sgd.settings import Settings
from fastuml._linear.sgd.state import SGDState, follow_prior, new_state
from fastuml._linear.sgd.training import (
    Solution,
    follow_plan,
    make_plan,
    require_model_memory,
    workload_of,
)

_WINDOW_ROWS = 32  # enough to tell a few outliers from a change of scale
_AVERAGING_POWER = 3  # the average weights step t by t to this power, less one


def fit_batch(
    data: Dataset,
    margins: Margins,
    settings: Settings,
    model: list[Array] | None = None,
    state: SGDState | None = None,
) -> State:
    """The fitted attributes after one pass over `data`, from `model` = [coef, intercept]."""
    width, dtype = data.n_features, model[0].dtype if model else working_dtype(data.X)
    if model and state and in_place.suits(data, settings, dtype, state):
        return in_place.fit_batch(LinearObjective(data, margins, dtype), settings, model, state)
    require_model_memory(len(data.classes), width, dtype, settings)
    columns = _choose_columns(data, state)
    narrowed = data if columns is None else replace(data, X=narrow(data.X, columns))
    objective = LinearObjective(narrowed, margins, dtype)
    settings = settings.on_columns(columns, width)
    if model and state:
        own = model if columns is None else [model[0].T.take(columns, axis=0).T, model[1]]
        solution, state = _go_on(objective, settings, own, _cover(state, columns, width))
    else:
        plan, (coef, intercept) = make_plan(objective, settings, earlier_steps=0), objective.zeros()
        class_weights, shift = follow_prior(intercept, objective, settings, plan.mean_weight)
        solution = follow_plan(objective, plan, [coef, intercept + shift])
        state = new_state(solution, margins.scale, class_weights, columns)
    fitted: State = solution.describe() | {"_sgd_state": state}
    if columns is not None:  # the user may have put weights into the other columns
        fitted["coef_"] = widen(fitted["coef_"], columns, width, model[0] if model else None)
    in_place.defer(data, workload_of(objective, solution.plan), solution.plan, fitted)
    return fitted


def add_classes(
    model: list[Array], state: SGDState, positions: Array, n_classes: int
) -> tuple[list[Array], SGDState]:
    """Move the classes to `positions`. New ones start at zero, the mean of the others' weights."""

    def grow(values: Array, new: float = 0.0) -> Array:
        grown = np.full_like(values, new, shape=(n_classes, *values.shape[1:]))
        grown[positions] = values
        return grown

    state = state.copy()
    if state["iterate"] is not None:
        state["iterate"] = {name: grow(values) for name, values in state["iterate"].items()}
    if state["subgradient"] is not None:
        state["subgradient"] = grow(state["subgradient"])
    if (weights := state["class_weights"]) is not None:
        # A zero intercept already stands for the others' geometric mean. Were a new class counted
        # from zero, `follow_prior` would lift it far above them.
        unit = state["total_weight"] / state["moments"]["n_rows"]
        state["class_weights"] = grow(weights, unit * np.expm1(np.log1p(weights / unit).mean()))
    if state["deferred"] is not None:
        state["deferred"] = state["deferred"] | {"rows_left": 0}
    return list(map(grow, model)), state


def _go_on(
    objective: LinearObjective, settings: Settings, model: list[Array], state: SGDState
) -> tuple[Solution, SGDState]:
    """`model` and `state` have the columns of `objective`."""
    before, deferred, n_steps = Moments(**state["moments"]), state["deferred"], state["n_steps"]
    settled, recent = before, objective.measure(settings, before.squared_weight)
    if deferred is not None and deferred["totals"][0]:
        summed = Moments.from_sums(deferred["totals"], deferred["sums"], deferred["centre"])
        recent = summed.merge(recent)
    if (window := state["window"]) is not None:
        settled, recent = Moments(**window["before"]), Moments(**window["recent"]).merge(recent)
    merge = merge_without_outliers if settings.is_clipped else Moments.merge
    moments = merge(settled, recent)

    weight = state["total_weight"] + objective.total_weight
    share = objective.total_weight / weight if state["loss_scale"] else 1
    loss_scale = state["loss_scale"] + share * (objective.loss_scale - state["loss_scale"])
    plan = Plan(settings, moments, objective.n_classes, loss_scale, weight, n_steps)
    start = list(state["iterate"].values()) if state["iterate"] else model
    if settings.learning_rate is None:
        start = _shrink_overfitted(start, before, moments, settings.fit_intercept)
    if deferred is not None and deferred["length"]:
        start = _take_deferred_penalty(start, plan, deferred["length"], state["subgradient"])
    class_weights, shift = follow_prior(
        state["class_weights"], objective, settings, plan.mean_weight
    )
    solution = follow_plan(objective, plan, [start[0], start[1] + shift], state["subgradient"])

    state = new_state(solution, loss_scale, class_weights, state["columns"])
    state["n_steps"] = n_steps + len(objective.examples)
    if recent.n_rows < _WINDOW_ROWS:
        state["window"] = {"before": vars(settled), "recent": vars(recent)}
    if settings.average:
        # The textbook's mean is uniform. Otherwise early steps, far from the optimum, count less.
        kept = (n_steps / state["n_steps"]) ** (1 if settings.learning_rate else _AVERAGING_POWER)
        for mean, earlier in zip(solution.model, model, strict=True):
            mean += kept * (earlier - mean)
    return solution, state


def _choose_columns(data: Dataset, state: SGDState | None) -> Array | None:
    if state is None:
        return columns_in_use(data.X)
    if (earlier := state["columns"]) is None:
        return None
    if (deferred := state["deferred"]) is not None and deferred["totals"][0]:
        earlier = np.append(earlier, np.flatnonzero(deferred["sums"][:, 1] != 0))
    return columns_in_use(data.X, earlier)


def _cover(state: SGDState, columns: Array | None, width: int) -> SGDState:
    """`state` with arrays that cover `columns`, which include its own. None is all of them."""
    if (own := state["columns"]) is None:
        return state
    positions, size = own, width
    if columns is not None:
        is_own, size = np.zeros(width, bool), len(columns)
        is_own[own] = True
        positions = np.flatnonzero(is_own[columns])

    def cover(values: Any) -> Any:
        if isinstance(values, dict):
            return {name: cover(item) for name, item in values.items()}
        return widen(values, positions, size) if isinstance(values, np.ndarray) else values

    state = state.copy()
    state["columns"], state["subgradient"] = columns, cover(state["subgradient"])
    state["moments"], state["window"] = cover(state["moments"]), cover(state["window"])
    if (iterate := state["iterate"]) is not None:
        state["iterate"] = iterate | {"coef": cover(iterate["coef"])}
    if (deferred := state["deferred"]) is not None and columns is not None:
        arrays = (name for name in ("sums", "centre") if deferred[name] is not None)
        state["deferred"] = deferred | {name: deferred[name].take(columns, 0) for name in arrays}
    return state


def _shrink_overfitted(
    model: list[Array], before: Moments, after: Moments, fit_intercept: bool
) -> list[Array]:
    """Shrink the weights of columns whose range has grown, keeping the scores of the mean row.

    A weight learned from a few values that happened to lie close together is far too large once
    the column's real range appears. A column with more evidence behind it is left alone.
    """
    old, new = before.high - before.low, after.high - after.low
    if not (shrinks := new > 2 * old).any():
        return model
    shrinks &= before.variance * before.n_rows < 4 * old**2
    coef = model[0] * np.divide(2 * old, new, out=np.ones_like(old), where=shrinks)
    return [coef, uncentre(coef - model[0], model[1], before.mean if fit_intercept else None)]


def _take_deferred_penalty(
    model: list[Array], plan: Plan, length: float, subgradient: Array | None
) -> list[Array]:
    coef = model[0].copy("K")
    plan.penalty(coef, subgradient).step(coef, length, 0)
    return [coef, uncentre(coef - model[0], model[1], plan.steps.centre)]
