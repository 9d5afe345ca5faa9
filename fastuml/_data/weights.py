"""Weights of rows and of classes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fastuml._data.numbers import check_length, check_numbers, refuse_cell
from fastuml._data.parameters import check_real
from fastuml._data.types import Array, VectorLike


def check_sample_weight(
    sample_weight: VectorLike | None,
    n_rows: int,
    *,
    allow_all_zero: bool = False,
    name: str = "sample_weight",
) -> Array | None:
    """Return one non-negative float64 a row, or None for none. It may be the caller's array."""
    if sample_weight is None:
        return None
    weights = check_numbers(sample_weight, name)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.ndim != 1:
        raise ValueError(f"{name} must be 1D, but has shape {weights.shape}.")
    check_length(weights, n_rows, name)
    if weights.min() < 0:
        refuse_cell(name, weights, ((weights < 0).argmax(),), "a negative weight")
    if not allow_all_zero and not weights.any():
        raise ValueError(f"{name} is zero in every row; at least one weight must be non-zero.")
    return weights


def weigh_classes(
    class_weight: Any, classes: Array, codes: Array, weights: Array | None
) -> Array | None:
    """Multiply `weights` by each row's class weight: None, "balanced" or ``{label: weight}``."""
    if class_weight is None:
        return weights
    if isinstance(class_weight, Mapping):
        labels = classes.tolist()
        # A fold may lack a class, but a stray key beside an unweighted class is a typing mistake.
        if (stray := set(class_weight) - set(labels)) and set(labels) - set(class_weight):
            raise ValueError(f"class_weight names {stray.pop()!r}, which is not among {labels}.")
        factors = np.array(
            [check_real(class_weight.get(c, 1), f"class_weight[{c!r}]", at_least=0) for c in labels]
        )
    elif isinstance(class_weight, str) and class_weight == "balanced":
        totals = np.bincount(codes, weights, len(classes))
        factors = totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, 1)
    else:
        raise ValueError(f"class_weight must be None, 'balanced' or a dict, not {class_weight!r}.")
    return np.asarray(factors[codes] if weights is None else factors[codes] * weights)
