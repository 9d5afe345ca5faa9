"""The one gate for input. Whatever passes it is safe to hand to a kernel."""

from fastuml._data.columns import check_columns, describe_columns
from fastuml._data.features import check_features, working_dtype
from fastuml._data.labels import declared_classes, encode_labels, factorize, locate_labels
from fastuml._data.memory import require_memory
from fastuml._data.numbers import check_length, check_numbers
from fastuml._data.parameters import check_choice, check_flag, check_integer, check_real, draw_seed
from fastuml._data.rows import check_aligned, order_records
from fastuml._data.weights import check_sample_weight, weigh_classes

__all__ = [
    "check_aligned",
    "check_choice",
    "check_columns",
    "check_features",
    "check_flag",
    "check_integer",
    "check_length",
    "check_numbers",
    "check_real",
    "check_sample_weight",
    "declared_classes",
    "describe_columns",
    "draw_seed",
    "encode_labels",
    "factorize",
    "locate_labels",
    "order_records",
    "require_memory",
    "weigh_classes",
    "working_dtype",
]
