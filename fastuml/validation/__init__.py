"""Estimate a model's risk, choose among models, and find out what would lower it."""

from fastuml.validation._curves import Curve
from fastuml.validation._diagnosis import Diagnosis, Evidence
from fastuml.validation._functions import (
    Validator,
    cross_validate,
    diagnose,
    learning_curve,
    validation_curve,
)
from fastuml.validation._results import Comparison, Validation
from fastuml.validation._results import Layout as Layout
from fastuml.validation._search import RiskSearchCV
from fastuml.validation._structural import StructuralRiskSearch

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
