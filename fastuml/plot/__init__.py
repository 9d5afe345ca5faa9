"""Pictures of results. Each function draws on `ax`, or on a new figure, and returns the Axes.

Names of classes, features and models are shown as written: "$5 or $10" is not read as mathematics.
"""

try:
    import matplotlib  # noqa: F401
except ModuleNotFoundError as error:
    raise ImportError("fastuml.plot needs matplotlib. Run `pip install matplotlib`.") from error

from fastuml.plot._confusion import confusion_matrix
from fastuml.plot._curves import bounds, learning_curve, selection_path, validation_curve
from fastuml.plot._monitor import monitor
from fastuml.plot._procedures import risk_profiles, risk_set
from fastuml.plot._reasons import explanation
from fastuml.plot._regions import decision_regions

__all__ = [
    "bounds",
    "confusion_matrix",
    "decision_regions",
    "explanation",
    "learning_curve",
    "monitor",
    "risk_profiles",
    "risk_set",
    "selection_path",
    "validation_curve",
]
