"""Names of other packages that can also be imported from `fastuml.workflow`."""

from fastuml.certificates import (
    Certificate,
    TrainingBound,
    TrainingBounds,
    certify,
    certify_losses,
    holdout_size,
    training_bounds,
)
from fastuml.preprocessing import TableEncoder

__all__ = [
    "Certificate",
    "TableEncoder",
    "TrainingBound",
    "TrainingBounds",
    "certify",
    "certify_losses",
    "holdout_size",
    "training_bounds",
]
