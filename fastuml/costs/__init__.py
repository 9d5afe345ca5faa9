"""What a mistake costs, ``cost[true, predicted]``, or what a decision earns.

Wherever fastuml takes ``cost=``, it takes a `CostMatrix` or a `Payoff`, an array ordered like the
sorted labels, a dict ``{true: {predicted: cost}}``, or a DataFrame whose index is the truth.
"""

from fastuml.costs._amounts import locate_amounts as locate_amounts
from fastuml.costs._matrix import CostMatrix, Payoff, ScaledCost
from fastuml.costs._metrics import CostScorer as CostScorer
from fastuml.costs._metrics import cost_scorer, expected_cost, generalized_hinge, row_costs
from fastuml.costs._metrics import unite_labels as unite_labels
from fastuml.costs._parsing import cost_matrix, parse_cost, payoff_matrix
from fastuml.costs._parsing import fit_cost as fit_cost
from fastuml.costs._parsing import is_labelled as is_labelled

__all__ = [
    "CostMatrix",
    "Payoff",
    "ScaledCost",
    "cost_matrix",
    "cost_scorer",
    "expected_cost",
    "generalized_hinge",
    "parse_cost",
    "payoff_matrix",
    "row_costs",
]
