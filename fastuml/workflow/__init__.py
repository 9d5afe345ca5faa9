"""From data and costs to a model, and from a model to a statement about its expected cost."""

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
from fastuml.workflow._calibration import Calibrated
from fastuml.workflow._learn import learn
from fastuml.workflow._report import Entry, Report
from fastuml.workflow._rows import RowMemory as RowMemory

__all__ = [
    "Calibrated",
    "Certificate",
    "Entry",
    "Report",
    "TableEncoder",
    "TrainingBound",
    "TrainingBounds",
    "certify",
    "certify_losses",
    "holdout_size",
    "learn",
    "training_bounds",
]
