"""Statements about a fitted model that hold with a stated confidence."""

from fastuml.certificates._assess import Assessment as Assessment
from fastuml.certificates._assess import assess_classifier as assess_classifier
from fastuml.certificates._assess import assess_regressor as assess_regressor
from fastuml.certificates._baseline import Baseline as Baseline
from fastuml.certificates._baseline import Signs as Signs
from fastuml.certificates._certificate import Certificate, Claim
from fastuml.certificates._certify import certify, certify_losses
from fastuml.certificates._certify import find_population as find_population
from fastuml.certificates._compare import Comparison, compare
from fastuml.certificates._goal import Goal as Goal
from fastuml.certificates._goal import Requirement as Requirement
from fastuml.certificates._goal import check_goal as check_goal
from fastuml.certificates._holdout import Holdout as Holdout
from fastuml.certificates._holdout import given_holdout as given_holdout
from fastuml.certificates._holdout import make_holdout as make_holdout
from fastuml.certificates._holdout_size import holdout_size
from fastuml.certificates._issue import best_constant as best_constant
from fastuml.certificates._issue import certify_mean as certify_mean
from fastuml.certificates._issue import state_bound as state_bound
from fastuml.certificates._leaks import refuse_training_rows as refuse_training_rows
from fastuml.certificates._mean import Bound as Bound
from fastuml.certificates._mean import Level as Level
from fastuml.certificates._mean import Sample as Sample
from fastuml.certificates._monitor import Alarm, Monitor
from fastuml.certificates._population import Population as Population
from fastuml.certificates._training_bounds import TrainingBound, TrainingBounds, training_bounds
from fastuml.certificates._watch import Watch as Watch

__all__ = [
    "Alarm",
    "Certificate",
    "Claim",
    "Comparison",
    "Monitor",
    "TrainingBound",
    "TrainingBounds",
    "certify",
    "certify_losses",
    "compare",
    "holdout_size",
    "training_bounds",
]
