"""Statements about a fitted model that hold with a stated confidence."""

from fastuml.certificates._certificate import Certificate
from fastuml.certificates._certify import certify, certify_losses
from fastuml.certificates._holdout_size import holdout_size
from fastuml.certificates._training_bounds import TrainingBound, TrainingBounds, training_bounds

__all__ = [
    "Certificate",
    "TrainingBound",
    "TrainingBounds",
    "certify",
    "certify_losses",
    "holdout_size",
    "training_bounds",
]
