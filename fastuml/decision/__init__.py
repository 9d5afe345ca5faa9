"""Statistical decision theory on a finite table of risks.

``R[state, procedure]`` is what a procedure costs in a state of nature; lower is better, and any
sign is allowed. A prior is a distribution over rows, and a mixture one over columns. Ties go to the
lowest index. `risk_matrix` makes such a table from fitted models.
"""

from fastuml.decision._models import known_labels as known_labels
from fastuml.decision._models import model_costs as model_costs
from fastuml.decision._models import risk_matrix
from fastuml.decision._procedures import (
    Minimax,
    admissible,
    bayes_action,
    bayes_procedure,
    minimax,
    minimax_regret,
    supporting_prior,
)
from fastuml.decision._procedures import check_distribution as check_distribution

__all__ = [
    "Minimax",
    "admissible",
    "bayes_action",
    "bayes_procedure",
    "minimax",
    "minimax_regret",
    "risk_matrix",
    "supporting_prior",
]
