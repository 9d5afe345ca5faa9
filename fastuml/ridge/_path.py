"""TRANSITIONAL: import these from fastuml.ridge."""

from fastuml.ridge._ridge_cv import information_criterion as information_criterion
from fastuml.ridge._ridge_cv import require_spare_rows as require_spare_rows
