"""From scores and costs to decisions, by one rule for ties."""

from typing import Any

import numpy as np

from fastuml._data.types import Array
from fastuml._kernels import rows

# Costs this close, relative to their size, are equal. Rounding must not choose between them.
TIE = 1e-9


def cheapest(costs: Array) -> Array:
    """The first position of least cost along the last axis."""
    choices = np.empty(costs.shape[:-1], np.intp)
    lines = costs.astype(np.float64, copy=False).reshape(-1, costs.shape[-1])
    rows.find_cheapest(lines, TIE, choices.reshape(-1))
    return choices


def softmax(scores: Array, *, log: bool = False) -> Array:
    """Probabilities, or their logarithms. It overwrites `scores` if they are C-ordered float64."""
    scores = np.ascontiguousarray(scores, np.float64)
    rows.normalise(scores, log)
    return scores


def decide(scores: Array, cost: Any, amounts: Array | None = None) -> Array:
    """Each row's decision: the column of `cost` of least expected cost, or else the best class.

    `cost` is None, an array, or a `CostMatrix` with the `amounts` that it scales with. With one,
    `scores` are log-probabilities up to a constant, and may be overwritten.
    """
    if cost is None:
        return np.asarray(scores.argmax(axis=1))
    if isinstance(cost, np.ndarray):
        return cheapest(softmax(scores) @ cost)
    return cheapest(cost.expected_regrets(softmax(scores), amounts))


def describe_decisions(classes: Array, cost: Any = None) -> dict[str, Any]:
    """The fitted attributes that `Classifier.predict` reads.

    Pass `cost`, a `CostMatrix`, only if the model has probabilities to decide by.
    """
    if cost is None:
        return {"classes_": classes, "_outcomes": classes, "_decision_cost": None}
    table = cost.values if cost.column is None else cost
    return {"classes_": classes, "_outcomes": cost.outcomes, "_decision_cost": table}
