"""Names of other packages that can also be imported from `fastuml.workflow`."""

from fastuml.certificates import Certificate as Certificate
from fastuml.certificates import TrainingBound as TrainingBound
from fastuml.certificates import TrainingBounds as TrainingBounds
from fastuml.certificates import certify as certify
from fastuml.certificates import certify_losses as certify_losses
from fastuml.certificates import holdout_size as holdout_size
from fastuml.certificates import training_bounds as training_bounds
from fastuml.preprocessing import TableEncoder as TableEncoder
