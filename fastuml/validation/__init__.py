"""Estimate a model's risk, choose among models, and find out what would lower it."""

from fastuml._data.risk import Layout as Layout
from fastuml.validation._curves import Curve
from fastuml.validation._curves import join_curve as join_curve
from fastuml.validation._diagnosis import Diagnosis, Evidence
from fastuml.validation._diagnosis import conclude as conclude
from fastuml.validation._diagnosis import figure as figure
from fastuml.validation._diagnosis import scale_of as scale_of
from fastuml.validation._diagnosis import unknown as unknown
from fastuml.validation._diagnosis import weigh as weigh
from fastuml.validation._engine import Engine as Engine
from fastuml.validation._engine import Trial as Trial
from fastuml.validation._engine import find_task as find_task
from fastuml.validation._engine import gather_dataset as gather_dataset
from fastuml.validation._fitting import fit_step as fit_step
from fastuml.validation._fitting import fit_whole as fit_whole
from fastuml.validation._functions import cross_validate, diagnose, learning_curve, validation_curve
from fastuml.validation._losses import Answer as Answer
from fastuml.validation._losses import Cost as Cost
from fastuml.validation._losses import Loss as Loss
from fastuml.validation._losses import choose_loss as choose_loss
from fastuml.validation._losses import own_cost as own_cost
from fastuml.validation._losses import shown_as as shown_as
from fastuml.validation._probes import suits_trees as suits_trees
from fastuml.validation._race import can_still_win as can_still_win
from fastuml.validation._race import choose_winner as choose_winner
from fastuml.validation._race import count_folds_for as count_folds_for
from fastuml.validation._race import find_leader as find_leader
from fastuml.validation._results import Comparison, Validation
from fastuml.validation._search import RiskSearchCV
from fastuml.validation._structural import StructuralRiskSearch
from fastuml.validation._validator import Validator
from fastuml.validation._wrappers import Wrapper as Wrapper

__all__ = [
    "Comparison",
    "Curve",
    "Diagnosis",
    "Evidence",
    "RiskSearchCV",
    "StructuralRiskSearch",
    "Validation",
    "Validator",
    "cross_validate",
    "diagnose",
    "learning_curve",
    "validation_curve",
]
