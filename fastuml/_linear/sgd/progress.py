"""A model in training, which may keep its statistics for only the columns in use."""

from typing import NotRequired, TypedDict

import numpy as np

from fastuml._data.types import Array
from fastuml._linear.moments import Moments
from fastuml._linear.narrowing import widen


class Progress(TypedDict):
    """A model, and all that is needed to go on training it."""

    coef: Array
    intercept: Array
    iterate: list[Array] | None  # the last coef and intercept, if those above are averages
    alpha: float
    losses: Array  # the mean loss met in each epoch of the latest call
    n_steps: int
    moments: Moments
    subgradient: Array | None
    columns: NotRequired[Array]  # if given, `moments` and `subgradient` cover only these


def widened(progress: Progress, columns: Array, width: int) -> Progress:
    """Give the weights of a model of `columns` their full width."""
    progress["coef"], progress["columns"] = widen(progress["coef"], columns, width), columns
    if iterate := progress["iterate"]:
        iterate[0] = widen(iterate[0], columns, width)
    return progress


def count_weights(progress: Progress | None) -> int:
    """How many weights have a bit set. NumPy counts integers far sooner than floats."""
    if progress is None:
        return 0
    coef = progress["coef"]
    return int(np.count_nonzero(coef.ravel("K").view(f"u{coef.itemsize}")))


def covering(progress: Progress, columns: Array) -> Progress:
    """`progress` as a model of just `columns`, which include its own."""
    if "columns" not in progress:
        return progress
    result = progress.copy()
    if len(own := result.pop("columns")) < len(columns):
        is_own = np.zeros(columns[-1] + 1, bool)
        is_own[own] = True
        positions = np.flatnonzero(is_own[columns])
        result["moments"] = moments = progress["moments"].copy()
        for name in ("mean", "scatter", "low", "high"):
            moments[name] = widen(moments[name], positions, len(columns))
        if (subgradient := progress["subgradient"]) is not None:
            result["subgradient"] = widen(subgradient, positions, len(columns))
    result["coef"] = progress["coef"].T.take(columns, axis=0).T
    if iterate := progress["iterate"]:
        result["iterate"] = [iterate[0].T.take(columns, axis=0).T, iterate[1]]
    return result
