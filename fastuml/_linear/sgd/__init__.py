"""Stochastic gradient descent: one driver for every model that is linear in its weights.

`settings` checks the parameters, `plan` turns each "auto" into a number, and `descent` runs the
epochs. `training` joins them in `fit_sgd`, for any `objective`. For a linear classifier, `linear`
fits, `stream` goes on from a fit, and `rounds` trains on blocks that lie elsewhere.
"""

from fastuml._kernels.sgd import Loss
from fastuml._linear.sgd.linear import fit_linear
from fastuml._linear.sgd.objective import LinearObjective
from fastuml._linear.sgd.settings import Settings, read_settings
from fastuml._linear.sgd.training import fit_sgd

__all__ = ["LinearObjective", "Loss", "Settings", "fit_linear", "fit_sgd", "read_settings"]
