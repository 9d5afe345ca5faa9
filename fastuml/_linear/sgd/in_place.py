"""A batch of a stream on a wide model, in time that follows the batch's non-zeros.

Between two full updates of `stream`, steps follow the plan of the last one, and move the weights
in place. A column's scale is only lowered where a step's value exceeds its range. The column sums
and the penalty's step are deferred to the next full update. That comes once the stream has grown
several-fold or the penalty is due, so its cost per row vanishes.

A batch is checked before any weight moves. One with values that could overflow a step takes the
full update, which works on a copy.
"""

import math
from typing import Any

import numpy as np

from fastuml._core.estimator import State
from fastuml._data.dataset import Dataset
from fastuml._data.types import Array
from fastuml._kernels.rows import Rows, sum_entries
from fastuml._kernels.sgd import shuffle
from fastuml._linear.geometry import DAMPING_PER_SQUARED_RANGE
from fastuml._linear.moments import sum_weights
from fastuml._linear.narrowing import MIN_WIDTH, widen
from fastuml._linear.sgd import tuning
from fastuml._linear.sgd.descent import Workload
from fastuml._linear.sgd.objective import LinearObjective
from fastuml._linear.sgd.plan import Plan, root_decay
from fastuml._linear.sgd.settings import Settings
from fastuml._linear.sgd.state import SGDState, follow_prior
from fastuml._linear.storage import aligned_zeros

# The stream grows by this factor, or by its rows over 16 if that is more, between full updates.
_MIN_GROWTH = 8
_MAX_RANGE_GROWTH = 8  # a value further beyond all earlier ones calls for a new plan
_MAX_SIZE = 1e8  # of a preconditioned value, and of a step. Their products stay within float32.


def defer(data: Dataset, workload: Workload, plan: Plan, fitted: State) -> None:
    """Let batches like `data` follow the full update that gave `fitted`, if they can.

    An average changes in every column at each step, and the other penalties must restore zeros.
    """
    settings, state, width = plan.settings, fitted["_sgd_state"], data.n_features
    if width < MIN_WIDTH or settings.average or settings.penalty != "l2":
        return
    rate, n_rows = plan.rate(len(data), 0), plan.moments.n_rows
    coef = fitted["coef_"]
    centre, penalty = plan.centre(coef.dtype), plan.penalty(coef, None)
    interval = penalty.prox_interval(rate * plan.mean_weight, n_rows)
    if settings.alpha is None:  # it falls as the stream grows, and its whole effect is slight
        interval = math.inf
    block = workload.block_length(1, interval, penalty.passes)
    scale, limits, largest = plan.scale(coef.dtype), None, 1.0
    if scale is not None:
        largest = float(scale.max(initial=0, where=plan.moments.is_used) or scale.max())
        fully_damped = plan.steps.damping**-0.5 if plan.steps.damping else largest
        limits = [DAMPING_PER_SQUARED_RANGE**-0.5, fully_damped, largest]  # see `Rows`
        scale = _full_width(scale * plan.moments.is_used, state, width)
    seen = float(max(plan.moments.high.max(), -plan.moments.low.min()))
    state["deferred"] = deferred = {
        "settings": _key(settings, coef.dtype),
        "rows_left": min(n_rows * max(_MIN_GROWTH - 1, n_rows // 16), block),
        "mean_weight": plan.mean_weight,
        "rate": plan.steps.rate,
        "delay": plan.delay if settings.learning_rate is None else math.inf,
        "intercept_gain": plan.steps.intercept_gain * settings.fit_intercept,
        "centre": None if centre is None else _full_width(centre, state, width),
        "scale": scale,
        "scale_limits": limits,
        "max_value": min(_MAX_RANGE_GROWTH * seen, _MAX_SIZE / max(largest, _MAX_SIZE**-10)),
        "sums": aligned_zeros(4 * width).reshape(width, 4),
        "totals": [0, 0, 0.0, 0.0],
        "length": 0.0,
    }
    deferred["workspace"] = _Workspace(data, [coef, fitted["intercept_"]], deferred)


def suits(data: Dataset, settings: Settings, dtype: Any, state: SGDState) -> bool:
    deferred = state["deferred"]
    if (
        not deferred
        or len(data) > deferred["rows_left"]
        or deferred["settings"] != _key(settings, dtype)
    ):
        return False
    values = data.X if isinstance(data.X, np.ndarray) else data.X.data
    largest = max(float(values.max(initial=0)), -float(values.min(initial=0)))
    step = deferred["rate"] * (1 if data.weights is None else data.weights.max())
    return bool(largest <= deferred["max_value"] and step < _MAX_SIZE)


def fit_batch(
    objective: LinearObjective, settings: Settings, model: list[Array], state: SGDState
) -> State:
    """The fitted attributes that change with a batch that `suits`."""
    deferred: Any = state["deferred"]
    data, n_steps, space = objective.data, state["n_steps"], deferred["workspace"]
    if space is None or not space.owns(model):
        deferred = _copy_arrays(deferred)
        space = _Workspace(data, list(map(np.array, model)), deferred)
    space.rows.read(data.X)
    order, size = data.rows.copy(), len(data)
    weights = tuning.cap_weights(data.weights, order, state["moments"]["squared_weight"])
    non_zeros = sum_entries(space.rows, order, weights, deferred["sums"])
    totals = size, non_zeros, *sum_weights(weights, order)
    if settings.seed is not None:
        shuffle(order, (settings.seed + n_steps) % 2**64)
    first, last = (root_decay(deferred["rate"], deferred["delay"], n_steps + t) for t in (0, size))
    class_weights, shift = follow_prior(
        state["class_weights"], objective, settings, deferred["mean_weight"]
    )
    parameters = [space.coef, space.intercept + (shift + space.offsets())]
    step = objective.stepper_on(space.rows, settings, deferred["intercept_gain"], parameters, [])
    try:
        loss = step(order, first, (last - first) / size)
    finally:  # Ctrl-C is raised as the kernel returns, and the intercept must match the weights
        space.intercept[:] = parameters[1] - space.offsets()
    if not math.isfinite(loss):
        raise ValueError("The scores overflowed. Lower learning_rate, or check coef_, and refit.")

    state = state.copy()
    state["class_weights"] = class_weights
    state["n_steps"] += size
    state["total_weight"] += objective.total_weight
    state["deferred"] = deferred | {
        "rows_left": deferred["rows_left"] - size,
        "totals": [old + new for old, new in zip(deferred["totals"], totals, strict=True)],
        "length": deferred["length"] + objective.total_weight * (first + last) / 2,
        "workspace": space,
    }
    return {
        "coef_": space.coef,
        "intercept_": space.intercept,
        "history_": np.array([loss / objective.total_weight]),
        "_sgd_state": state,
    }


def detach(fitted: State) -> State:
    """The attributes of a model with copies of the arrays that a later batch may change."""
    deferred = fitted["_sgd_state"]["deferred"]
    if not deferred or deferred["workspace"] is None:
        return fitted
    deferred = _copy_arrays(deferred) | {"workspace": None}
    weights = {name: np.array(fitted[name]) for name in ("coef_", "intercept_")}
    return fitted | weights | {"_sgd_state": fitted["_sgd_state"] | {"deferred": deferred}}


class _Workspace:
    """The arrays that the stream made itself, and so may change, and a cursor over its batches."""

    def __init__(self, data: Dataset, model: list[Array], deferred: dict[str, Any]) -> None:
        (self.coef, self.intercept), centre = model, deferred["centre"]
        scales = deferred["scale"], deferred["scale_limits"]
        self.rows = Rows(data.X, self.coef.dtype == np.float32, centre, *scales)
        self.centred = None if centre is None else np.flatnonzero(centre != 0)
        self.centre = None if centre is None else centre[self.centred].astype(np.float64)

    def owns(self, model: list[Array]) -> bool:
        pairs = zip(model, (self.coef, self.intercept), strict=True)
        return all(given is own and own.flags.writeable for given, own in pairs)

    def offsets(self) -> Any:
        """``coef @ centre``."""
        return 0.0 if self.centre is None else self.coef[:, self.centred] @ self.centre


def _full_width(values: Array, state: SGDState, width: int) -> Array:
    return values if state["columns"] is None else widen(values, state["columns"], width)


def _copy_arrays(deferred: dict[str, Any]) -> dict[str, Any]:
    arrays = {name: value for name, value in deferred.items() if isinstance(value, np.ndarray)}
    return deferred | {name: np.array(value, order="C") for name, value in arrays.items()}


def _key(settings: Settings, dtype: Any) -> list[Any]:
    """The settings that a plan depends on."""
    numbers = settings.alpha, settings.learning_rate, settings.average, settings.fit_intercept
    return [int(settings.loss), settings.penalty, dtype.char, *numbers]
