"""What a model does on the holdout, beyond its mean loss."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastuml._core.decisions import cheapest
from fastuml._core.storage import Versioned
from fastuml._data import locate_labels
from fastuml._data.dataset import Dataset
from fastuml._data.types import Array
from fastuml.validation import Cost

_MAX_CONFUSION_CLASSES = 20


@dataclass(frozen=True, eq=False)
class Performance(Versioned):
    """Figures that were measured on the holdout, with its weights. They are not certified.

    Parameters
    ----------
    shares : dict or None
        The share of rows that got each decision. It is None for regression, as are the next four.
    recall : dict or None
        For each class, the share of its rows that got its own decision.
    precision : dict or None
        For each class, the share of the rows that got its decision and are of that class.
    confusion : ndarray of shape (classes, decisions) or None
        The share of all rows in each cell, in the order of `recall` and `shares`. It is None beyond
        20 classes.
    confusion_costs : ndarray of shape (classes, decisions) or None
        What each cell adds to the mean loss.
    rmse : float or None
        The root mean squared error. It is None for classification, as are the next three.
    mae : float or None
        The mean absolute error.
    r2 : float or None
        One less the squared error over the variance of the targets.
    interval_width : float or None
        The median width of `LearnedModel.predict_interval`.
    """

    shares: dict[Any, float] | None = None
    recall: dict[Any, float] | None = None
    precision: dict[Any, float] | None = None
    confusion: Array | None = None
    confusion_costs: Array | None = None
    rmse: float | None = None
    mae: float | None = None
    r2: float | None = None
    interval_width: float | None = None


def measure_decisions(held: Dataset, cost: Any, predicted: Array) -> Performance:
    """A class's own decision is the one of its name or, if there is none, its best one."""
    loss, truths = Cost(held, None if cost is None else cost.select(held.labels)), held.pick(held.y)
    labels, outcomes = held.labels.tolist(), loss.outcomes.tolist()
    choices, weights = locate_labels(predicted, loss.outcomes), _shares(held)
    position = {name: j for j, name in enumerate(outcomes)}
    own = np.array([position.get(label, -1) for label in labels])
    if (own < 0).any():
        assert loss.cost is not None
        amounts = np.full(len(labels), getattr(loss.cost, "up_to", 0))
        best = cheapest(loss.cost.expected_regrets(np.eye(len(labels)), amounts))
        own = np.where(own < 0, best, own)
    shares = np.bincount(choices, weights, len(outcomes))
    hits = np.bincount(truths, weights * (choices == own[truths]), len(labels))
    with np.errstate(invalid="ignore"):
        recall, precision = hits / np.bincount(truths, weights, len(labels)), hits / shares[own]
    tables: list[Any] = [None, None]
    if len(labels) <= _MAX_CONFUSION_CLASSES:
        cells, shape = truths * len(outcomes) + choices, (len(labels), len(outcomes))
        sums = weights, weights * loss.of_choices(choices, held.rows)
        tables = [np.bincount(cells, each, shape[0] * shape[1]).reshape(shape) for each in sums]
    return Performance(
        dict(zip(outcomes, shares.tolist(), strict=True)),
        dict(zip(labels, recall.tolist(), strict=True)),
        dict(zip(labels, precision.tolist(), strict=True)),
        *tables,
    )


def measure_errors(held: Dataset, predicted: Array, widths: Array) -> Performance:
    targets, weights = held.pick(held.y), _shares(held)
    errors, deviations = predicted - targets, targets - weights @ targets
    terms = errors**2, abs(errors), deviations**2
    squared, absolute, variance = (float(np.mean(weights @ each)) for each in terms)
    r2, width = 1 - squared / variance if variance else np.nan, float(np.median(widths))
    return Performance(rmse=squared**0.5, mae=absolute, r2=r2, interval_width=width)


def _shares(held: Dataset) -> Array:
    weights = np.ones(len(held)) if held.weights is None else held.pick(held.weights)
    return np.asarray(weights / weights.sum())
