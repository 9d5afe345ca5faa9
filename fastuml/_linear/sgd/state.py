"""What a linear classifier keeps besides its weights, so that `partial_fit` can go on.

It is plain data, as it is stored with the model.
"""

from typing import Any, TypedDict

import numpy as np

from fastuml._core.storage import require_array
from fastuml._data.types import Array
from fastuml._linear.moments import Moments
from fastuml._linear.narrowing import widen


class SGDState(TypedDict):
    """Outside `deferred`, arrays cover only `columns`, unless that is None.

    Attributes
    ----------
    total_weight, loss_scale : the weight of all rows so far, and their mean cost of a mistake
        or 0 if that is unknown
    class_weights : the weight of each class's rows so far, if `follow_prior` needs it
    moments : the fields of their `Moments`
    window : if the latest rows are too few to judge for outliers, the fields of the moments of the
        rows "before" them and of those "recent" rows
    iterate : the last "coef" and "intercept", if the model's are averages
    subgradient : that of a penalty that keeps one
    deferred : see `fastuml._linear.sgd.in_place`
    """

    n_steps: int
    total_weight: float
    loss_scale: float
    class_weights: Array | None
    columns: Array | None
    moments: dict[str, Any]
    window: dict[str, dict[str, Any]] | None
    iterate: dict[str, Array] | None
    subgradient: Array | None
    deferred: dict[str, Any] | None


def new_state(
    solution: Any, loss_scale: float, class_weights: Array | None, columns: Array | None
) -> SGDState:
    """The state after the descent that ended in `solution`."""
    plan, (coef, intercept) = solution.plan, solution.last
    return SGDState(
        n_steps=plan.epochs * plan.moments.n_rows,
        total_weight=plan.total_weight,
        loss_scale=loss_scale,
        class_weights=class_weights,
        columns=columns,
        moments=vars(plan.moments),
        window=None,
        iterate={"coef": coef, "intercept": intercept} if plan.settings.average else None,
        subgradient=solution.subgradient,
        deferred=None,
    )


def follow_prior(
    before: Array | None, objective: Any, settings: Any, mean_weight: float
) -> tuple[Array | None, Any]:
    """The class weights after a batch, and the change in their logarithms.

    A logistic model's intercepts are given that change. By gradient steps alone, that of a class
    with one row in a thousand would not arrive in a hundred thousand rows.
    """
    if before is None or not settings.follows_prior:
        return None, 0.0
    change = np.log1p(objective.class_weights / (before + mean_weight))
    return before + objective.class_weights, change - change.mean()


def feature_deviations(state: SGDState, width: int) -> Array:
    """The standard deviation of each column, as of the last full update."""
    deviations = np.sqrt(Moments(**state["moments"]).variance)
    return deviations if state["columns"] is None else widen(deviations, state["columns"], width)


def check_state(state: SGDState, n_classes: int, width: int) -> None:
    """Check the arrays of a stored state."""
    n_columns = width
    if state["columns"] is not None:
        require_array(state["columns"], "columns", (None,), np.intp, within=(0, width))
        n_columns = len(state["columns"])
    for fields in (state["moments"], *(state["window"] or {}).values()):
        Moments(**fields).require_width(n_columns)
    if state["class_weights"] is not None:
        require_array(state["class_weights"], "class_weights", (n_classes,), np.float64)
    if (iterate := state["iterate"]) is not None:
        require_array(iterate["coef"], "iterate", (n_classes, n_columns), np.float32, np.float64)
        require_array(iterate["intercept"], "iterate", (n_classes,), np.float64)
    if state["subgradient"] is not None:
        require_array(state["subgradient"], "subgradient", (n_classes, n_columns), np.float64)
    if (deferred := state["deferred"]) is not None:
        require_array(deferred["sums"], "sums", (width, 4), np.float64)
        dtype = np.dtype(deferred["settings"][2])
        for name in ("centre", "scale"):
            if deferred[name] is not None:
                require_array(deferred[name], name, (width,), dtype)
