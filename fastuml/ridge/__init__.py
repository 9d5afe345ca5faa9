"""Penalised least squares: ridge, the lasso, and the choice of `alpha` for each."""

from fastuml.ridge._design import Design as Design
from fastuml.ridge._design import require_memory_for_columns as require_memory_for_columns
from fastuml.ridge._folds import BlockFolds as BlockFolds
from fastuml.ridge._lasso import Lasso, LassoCV
from fastuml.ridge._ridge import Ridge, ridge_path
from fastuml.ridge._ridge_cv import RidgeCV
from fastuml.ridge._ridge_cv import information_criterion as information_criterion
from fastuml.ridge._ridge_cv import require_spare_rows as require_spare_rows
from fastuml.ridge._spectrum import FULL_LEVERAGE as FULL_LEVERAGE
from fastuml.ridge._spectrum import RANK_TOLERANCE as RANK_TOLERANCE
from fastuml.ridge._spectrum import noise_level as noise_level
from fastuml.ridge._statistics import Gram as Gram
from fastuml.ridge._statistics import Means as Means
from fastuml.ridge._statistics import RFactor as RFactor
from fastuml.ridge._statistics import cholesky as cholesky

__all__ = ["Lasso", "LassoCV", "Ridge", "RidgeCV", "ridge_path"]
