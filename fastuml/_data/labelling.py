"""The labels and weights of a classification problem, through the gate in one call."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastuml._data.labels import encode_labels, locate_labels
from fastuml._data.numbers import check_length
from fastuml._data.types import Array, VectorLike
from fastuml._data.weights import check_sample_weight, weigh_classes


@dataclass(frozen=True)
class Labelling:  # TRANSITIONAL: use Dataset
    """Checked labels and weights. Rows of weight zero are as if absent.

    Attributes
    ----------
    classes : the sorted labels that were declared or carry weight
    named : those, and any that occur only at weight zero; a cost array is ordered like these
    codes : each row's int32 position in `classes`; arbitrary but valid where the weight is zero
    weights : each row's float64 weight, class weights included, or None for all ones
    rows : the positions of the rows that count, or None for all
    """

    classes: Array
    named: Array
    codes: Array
    weights: Array | None
    rows: Array | None


def check_labelling(
    y: VectorLike,
    n_rows: int,
    sample_weight: VectorLike = None,
    *,
    class_weight: Any = None,
    classes: Array | None = None,
) -> Labelling:
    """Check labels and weights for `fit`, or, given the declared `classes`, for `partial_fit`."""
    named, codes = encode_labels(y) if classes is None else (classes, locate_labels(y, classes))
    check_length(codes, n_rows, "y")
    weights = check_sample_weight(sample_weight, n_rows, allow_all_zero=classes is not None)
    weights = weigh_classes(class_weight, named, codes, weights)
    if weights is None or weights.all():
        return Labelling(named, named, codes, weights, None)
    rows = np.flatnonzero(weights)
    if classes is None:
        if not len(rows):
            raise ValueError("class_weight leaves a weight of zero in every row.")
        present = np.bincount(codes[rows], minlength=len(named)) > 0
        classes, codes = named[present], np.maximum(present.cumsum() - 1, 0).astype(np.int32)[codes]
    return Labelling(classes, named, codes, weights, rows)
