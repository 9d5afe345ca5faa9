"""The users' weights, as training and stopping read them."""

import numpy as np

from fastuml._data.types import Array

MAX_WEIGHT = 1e9  # times that of a usual row, so that float32 holds every product
MAX_STOPPING_RATIO = 10
MAX_HEAVY_ROWS = 50
ROWS_PER_HEAVY_ROW = 100


def scale_weights(weights: Array) -> Array:
    """In units of a usual row, which is what the penalties count in.

    That is the mean once the heaviest few are capped. The median would switch the penalties off
    where most rows weigh next to nothing, as under a decay with age.
    """
    cap = _heaviest_usual(weights)
    unit = cap * (np.minimum(weights, cap) / cap).mean()
    return np.asarray((weights / unit).clip(1 / MAX_WEIGHT, MAX_WEIGHT))


def cap_weights(weights: Array, codes: Array | None) -> Array:
    """The weights for stopping, which one or two very heavy rows would otherwise decide alone.

    Each class in `codes` has its own cap, so that weights given to whole classes are kept.
    """
    if codes is None:
        return np.minimum(weights, MAX_STOPPING_RATIO * _heaviest_usual(weights))
    by_class = np.split(weights[codes.argsort()], np.bincount(codes).cumsum()[:-1])
    caps = np.array([_heaviest_usual(part) if len(part) else 0 for part in by_class])
    return np.asarray(np.minimum(weights, MAX_STOPPING_RATIO * caps[codes]))


def _heaviest_usual(weights: Array) -> float:
    position = -1 - min(len(weights) // ROWS_PER_HEAVY_ROW, MAX_HEAVY_ROWS)
    return float(np.partition(weights, position)[position])
