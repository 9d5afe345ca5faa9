"""TRANSITIONAL: use check_margins."""

from typing import Any

from fastuml._linear.margins import check_margins
from fastuml._linear.problem import Problem, as_dataset


def hinge_problem(X: Any, labelling: Any, cost: Any, sample_cost: Any = None) -> Problem:
    return Problem(X, labelling, *check_margins(as_dataset(X, labelling), cost, sample_cost))
