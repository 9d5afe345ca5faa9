"""The inputs and outputs of a structured problem, through the gate."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from fastuml._data import check_length, check_numbers, locate_labels
from fastuml._data.numbers import to_array
from fastuml._data.types import Array, Matrix, VectorLike
from fastuml.structured._sequences import check_lengths, weigh_rows


@dataclass(frozen=True)
class Examples:
    """Example i is ``values[i]``, or, given `starts`, ``values[starts[i]:starts[i + 1]]``."""

    values: Matrix
    starts: Array | None
    weights: Array | None = None

    def __len__(self) -> int:
        return int(self.values.shape[0]) if self.starts is None else len(self.starts) - 1

    def rows_that_count(self, weights: Array | None) -> Array | None:
        """The rows of `values` whose example has a positive weight, or None for all."""
        if self.starts is not None:
            weights = weigh_rows(weights, self.starts, "sample_weight")
        return None if weights is None or weights.all() else np.flatnonzero(weights)


def group_rows(X: Matrix, lengths: VectorLike) -> Examples:
    if lengths is None:
        return Examples(X, None)
    if sparse.issparse(X):
        raise ValueError("lengths needs a dense X. For sequences of sparse rows, use ChainTagger.")
    return Examples(X, check_lengths(lengths, X.shape[0]))


def check_outputs(
    y: VectorLike, classes: Array | None, X: Examples, rows: Array | None = None
) -> Examples:
    """`y` as int64 or float64 with a line for each row of `X`; given `classes`, as positions.

    Given the `rows` that count, the others may hold anything.
    """
    if y is None:
        raise ValueError("This call requires y to be passed, but the target y is None.")
    values = to_array(y, "y")
    if values.ndim not in (1, 2) or not values.size:
        raise ValueError(f"y must have a value or a vector a row, but has shape {values.shape}.")
    check_length(values, X.values.shape[0], "y")
    if rows is not None:
        stand_ins = np.full(len(values), rows[0])
        stand_ins[rows] = rows
        y = values = values[stand_ins]
    if classes is not None:
        values = locate_labels(y if values.ndim == 1 else values.ravel(), classes).reshape(
            values.shape
        )
    elif values.dtype.kind not in "biu":
        values = _check_numeric(y, values)
    dtype = np.float64 if values.dtype.kind == "f" else np.int64
    return Examples(np.require(values, dtype, ["C", "A"]), X.starts)


def _check_numeric(y: VectorLike, values: Array) -> Array:
    if isinstance(values.flat[0], str):
        raise ValueError(
            "y holds text, and compiled functions take numbers. List the labels as classes, and "
            "the functions will get their positions."
        )
    numbers = check_numbers(y, "y")
    # Nullable integer columns arrive as objects.
    boxed = values.dtype == object and all(isinstance(v, int | np.integer) for v in values.flat)
    return values.astype(np.int64) if boxed else numbers
