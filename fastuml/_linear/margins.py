"""From a user's costs to the margins of a generalized hinge."""

from typing import NamedTuple

import numpy as np

from fastuml._data import check_numbers
from fastuml._data.dataset import Dataset
from fastuml._data.numbers import refuse_cell
from fastuml._data.types import Array, MatrixLike
from fastuml.costs import CostMatrix


class Margins(NamedTuple):
    """By how much the score of a row's class must lead each other score.

    Attributes
    ----------
    values : None for all ones, or a line for each class or, if `by_row`, for each row
    scale : the weighted mean margin, which is the natural unit of the loss
    """

    values: Array | None = None
    by_row: bool = False
    scale: float = 1.0


def check_margins(
    data: Dataset, cost: CostMatrix | None = None, sample_cost: MatrixLike = None
) -> Margins:
    """The margins under `cost`, or under each row's own costs. There must be two classes."""
    if len(data.classes) < 2:
        raise ValueError(
            f"Only 1 class, {data.classes.tolist()[0]!r}, is present; a classifier needs two."
        )
    if sample_cost is not None:
        if cost is not None:
            raise ValueError("Give cost or sample_cost, not both: sample_cost replaces it.")
        values, lines = _check_sample_cost(sample_cost, data), data.rows
    elif cost is not None:
        values, lines = cost.margins(), data.pick(data.codes)
    else:
        return Margins()
    with np.errstate(over="ignore", invalid="ignore"):
        total = np.average(values.sum(axis=1)[lines], weights=data.pick(data.weights))
    if not np.isfinite(total):
        raise ValueError("The rows' weighted costs overflow when summed. Rescale them.")
    return Margins(values, cost is None, float(total) / (len(data.classes) - 1) or 1.0)


def _check_sample_cost(sample_cost: MatrixLike, data: Dataset) -> Array:
    """(rows, classes): what predicting each class costs for each row."""
    labels, classes = data.labels.tolist(), data.classes.tolist()
    costs = check_numbers(sample_cost, "sample_cost")
    if costs.shape != (shape := (len(data.y), len(labels))):
        raise ValueError(f"sample_cost must be (rows, classes) = {shape}, not {costs.shape}.")
    if (costs < 0).any():
        refuse_cell("sample_cost", sample_cost, tuple(np.argwhere(costs < 0)[0]), "a negative cost")
    # A frame whose columns are the labels is read by name.
    columns = list(getattr(sample_cost, "columns", labels))
    columns = columns if set(columns) == set(labels) else labels
    if columns != classes:
        costs = costs.take([columns.index(label) for label in classes], axis=1)
    if (own := costs[data.rows, data.pick(data.codes)]).any():
        row = data.rows[own.argmax()]
        raise ValueError(
            f"sample_cost must be 0 for the true class, but row {row} charges for "
            f"{classes[data.codes[row]]!r}."
        )
    return costs
