"""What a mistake costs: ``cost[true, predicted]``, non-negative, with a zero diagonal.

Wherever fastuml takes ``cost=``, it takes a `CostMatrix`, an array ordered like the sorted labels,
a dict ``{true: {predicted: cost}}``, a DataFrame whose index is the truth, or None for 0-1 costs.
"""

from fastuml.costs._matrix import CostMatrix, cost_matrix, parse_cost
from fastuml.costs._matrix import fit_cost as fit_cost
from fastuml.costs._matrix import is_labelled as is_labelled
from fastuml.costs._metrics import cost_scorer, expected_cost, generalized_hinge, row_costs
from fastuml.costs._metrics import unite_labels as unite_labels

__all__ = [
    "CostMatrix",
    "cost_matrix",
    "cost_scorer",
    "expected_cost",
    "generalized_hinge",
    "parse_cost",
    "row_costs",
]
