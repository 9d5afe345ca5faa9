"""From a user's costs and starting point to what the solvers take."""

import numpy as np

from fastuml._data import Labelling, check_numbers
from fastuml._data.numbers import refuse_cell
from fastuml._data.types import Array, Matrix, MatrixLike
from fastuml._linear.classifier import hinge_costs, require_two_classes
from fastuml._linear.problem import Problem
from fastuml.costs import CostMatrix


def hinge_problem(
    X: Matrix, labelling: Labelling, cost: CostMatrix | None, sample_cost: MatrixLike = None
) -> Problem:
    """The generalized hinge under `cost`, or under each row's own costs."""
    require_two_classes(labelling)
    if sample_cost is not None:
        if cost is not None:
            raise ValueError("Give cost or sample_cost, not both: sample_cost replaces it.")
        return Problem(X, labelling, _check_sample_cost(sample_cost, labelling), cost_by_row=True)
    return Problem(X, labelling, hinge_costs(cost))


def check_start(
    coef_init: MatrixLike, intercept_init: MatrixLike, shape: tuple[int, int]
) -> list[Array] | None:
    """[coef, intercept] with zeros for the one not given, or None if neither is."""
    if coef_init is None and intercept_init is None:
        return None
    start = []
    for name, given, wanted in [
        ("coef_init", coef_init, shape),
        ("intercept_init", intercept_init, shape[:1]),
    ]:
        values = np.zeros(wanted) if given is None else check_numbers(given, name)
        if values.shape != wanted:
            raise ValueError(f"{name} must have shape {wanted}, not {values.shape}.")
        start.append(values)
    return start


def _check_sample_cost(sample_cost: MatrixLike, labelling: Labelling) -> Array:
    """(rows, classes): what predicting each class costs for each row."""
    named = labelling.named.tolist()
    costs = check_numbers(sample_cost, "sample_cost")
    if costs.shape != (shape := (len(labelling.codes), len(named))):
        raise ValueError(f"sample_cost must be (rows, classes) = {shape}, not {costs.shape}.")
    if (costs < 0).any():
        refuse_cell("sample_cost", sample_cost, tuple(np.argwhere(costs < 0)[0]), "a negative cost")
    # A frame whose columns are the labels is read by name.
    columns = list(getattr(sample_cost, "columns", named))
    columns = columns if set(columns) == set(named) else named
    if columns != labelling.classes.tolist():
        costs = costs.take([columns.index(label) for label in labelling.classes.tolist()], axis=1)
    rows = np.arange(len(costs)) if labelling.rows is None else labelling.rows
    if (own := costs[rows, labelling.codes[rows]]).any():
        row = rows[own.argmax()]
        label = labelling.classes.tolist()[labelling.codes[row]]
        raise ValueError(
            f"sample_cost must be 0 for the true class, but row {row} charges for {label!r}."
        )
    return costs
