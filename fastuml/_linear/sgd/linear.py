"""Fit a linear classifier by SGD."""

import math
from copy import copy

import numpy as np

from fastuml._core.estimator import State
from fastuml._data import working_dtype
from fastuml._data.dataset import Dataset
from fastuml._data.types import Array
from fastuml._kernels.sgd import Loss, shuffle
from fastuml._linear.margins import Margins
from fastuml._linear.narrowing import on_used_columns
from fastuml._linear.scoring import linear_scores
from fastuml._linear.sgd import tuning
from fastuml._linear.sgd.objective import LinearObjective
from fastuml._linear.sgd.plan import Plan
from fastuml._linear.sgd.settings import Settings
from fastuml._linear.sgd.state import new_state
from fastuml._linear.sgd.temperature import fit_score_factor
from fastuml._linear.sgd.training import Solution, follow_plan, make_plan, require_model_memory
from fastuml._linear.storage import new_coef

_MIN_WEIGHTS_PER_ROW = 0.05  # with fewer, the loss's own minimum is calibrated
_HELD_OUT_SHARE, _MIN_HELD_OUT, _MAX_HELD_OUT = 0.1, 50, 1000
_LAST_EPOCHS, _LAST_RATE = 0.25, 0.5  # as shares of the whole descent's
_SPARSE_DENSITY, _MAX_BOOST = 0.1, 3.0


def fit_linear(
    data: Dataset, margins: Margins, settings: Settings, start: list[Array] | None = None
) -> State:
    """The fitted attributes of a linear classifier, with ``_sgd_state`` to go on from.

    `start` is [coef, intercept].
    """
    width = data.n_features
    require_model_memory(len(data.classes), width, working_dtype(data.X), settings)
    is_binary = len(data.classes) == 2 and data.y.ndim == 1
    settings = settings._replace(has_one_boundary=is_binary and settings.is_clipped)
    # The two vectors stay opposite if they start so, and these penalties treat each on its own.
    has_one_vector = is_binary and start is None and settings.penalty in ("l2", "l1")

    def fit(data: Dataset, columns: Array | None) -> State:
        objective = LinearObjective(data, margins, n_vectors=1 if has_one_vector else None)
        if settings.is_clipped:
            objective.split_heavy_rows()
        plan = make_plan(objective, settings.on_columns(columns, width))
        if start is None and _needs_calibration(objective, plan):
            solution = _fit_calibrated(objective, plan)
        else:
            solution = follow_plan(objective, plan, start)
        if has_one_vector:
            solution = _with_both_vectors(solution, data)
        class_weights = objective.class_weights if settings.follows_prior else None
        state = new_state(solution, margins.scale, class_weights, columns)
        return solution.describe() | {"_sgd_state": state}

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


def _needs_calibration(objective: LinearObjective, plan: Plan) -> bool:
    """Only where the defaults leave the objective open: a given `alpha` names its minimum."""
    settings, n_rows = plan.settings, plan.moments.n_rows
    return (
        (settings.loss, settings.alpha, settings.learning_rate) == (Loss.LOGISTIC, None, None)
        and not settings.average
        and plan.epochs > 1
        and _HELD_OUT_SHARE * n_rows >= _MIN_HELD_OUT
        and (objective.n_classes - 1) * plan.n_used >= _MIN_WEIGHTS_PER_ROW * n_rows
    )


def _fit_calibrated(objective: LinearObjective, plan: Plan) -> Solution:
    """Hold some rows out of all but the last epochs, and fit a temperature on them in between."""
    data, order = objective.data, objective.data.rows.copy()
    shuffle(order, plan.settings.seed or 0)
    held_out = data.view(order[: min(int(_HELD_OUT_SHARE * len(order)), _MAX_HELD_OUT)])
    rest = copy(objective)
    rest.examples = objective.examples[~np.isin(objective.examples, held_out.rows, kind="table")]
    n_last = math.ceil(_LAST_EPOCHS * plan.epochs)
    # Sparse rows seldom disturb each other, and the temperature undoes any excess of confidence.
    boost = min(max(math.sqrt(_SPARSE_DENSITY / tuning.density(plan.moments)), 1), _MAX_BOOST)
    first = follow_plan(rest, plan.part(plan.epochs - n_last, boost))

    scores = linear_scores(held_out.take_X(), *first.model)
    scores = np.hstack([-scores, scores]) if objective.n_vectors == 1 else scores
    factor = fit_score_factor(scores, data.codes[held_out.rows], held_out.pick(data.weights))

    last_plan = plan.part(n_last, _LAST_RATE * boost)
    last = follow_plan(objective, last_plan, first.model, first.subgradient)
    for values in last.model:
        values *= factor
    losses = first.losses * len(objective.examples) / len(rest.examples)
    return last._replace(losses=np.append(losses, last.losses), plan=plan)
