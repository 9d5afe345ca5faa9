"""The targets of a regression problem, and telling regression from classification."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastuml._data.numbers import check_length, check_numbers, to_array
from fastuml._data.parameters import check_choice
from fastuml._data.types import Array, CostLike, VectorLike
from fastuml._data.weights import check_sample_weight

TASKS = ("auto", "classification", "regression")


@dataclass(frozen=True)
class Targets:
    """Checked targets and weights. Rows of weight zero are as if absent.

    Attributes
    ----------
    values : C-ordered float64 (rows, targets); it may be the caller's array
    is_vector : whether `y` had one dimension, as predictions then should
    weights : each row's float64 weight, or None for all ones
    rows : the positions of the rows that count, or None for all
    """

    values: Array
    is_vector: bool
    weights: Array | None
    rows: Array | None


def check_targets(y: VectorLike, n_rows: int, sample_weight: VectorLike = None) -> Targets:
    """Check one or several numeric targets a row, and their weights."""
    _require(y)
    values = check_numbers(y, "y")
    if values.ndim not in (1, 2) or 0 in values.shape[1:]:
        raise ValueError(f"y must be (rows,) or (rows, targets), but has shape {values.shape}.")
    check_length(values, n_rows, "y")
    weights = check_sample_weight(sample_weight, n_rows)
    rows = None if weights is None or weights.all() else np.flatnonzero(weights)
    return Targets(values.reshape(n_rows, -1), values.ndim == 1, weights, rows)


def resolve_task(task: Any, y: VectorLike, *, estimator: Any = None, cost: CostLike = None) -> str:
    """Return "classification" or "regression".

    "auto" follows `estimator`. Without one, floating `y` is regression unless a cost is given.
    """
    task = check_choice(task, "task", TASKS)
    tags = estimator.__sklearn_tags__() if hasattr(estimator, "__sklearn_tags__") else None
    kind = getattr(tags, "estimator_type", None)
    if task == "auto" and kind in ("classifier", "regressor"):
        task = "classification" if kind == "classifier" else "regression"
    elif task == "auto":
        task = "regression" if cost is None and _is_floating(y) else "classification"
    if task == "regression" and kind == "classifier":
        raise ValueError(f"task='regression' contradicts the classifier {estimator!r}.")
    if task == "regression" and cost is not None:
        raise ValueError("cost applies to classification, but the task is regression.")
    return str(task)


def _is_floating(y: VectorLike) -> bool:
    _require(y)
    if getattr(getattr(y, "dtype", None), "name", None) == "category":
        return False
    values = to_array(y, "y")
    if values.ndim == 2 and values.shape[1] > 1:  # labels come one a row
        return True
    if values.dtype == object:
        kinds = set(map(type, values.flat))
        return str not in kinds and any(issubclass(kind, float | np.floating) for kind in kinds)
    return values.dtype.kind == "f"


def _require(y: VectorLike) -> None:
    if y is None:
        raise ValueError("This call requires y to be passed, but the target y is None.")
