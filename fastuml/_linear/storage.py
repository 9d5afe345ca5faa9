"""Lay weights out in memory as the row kernels like them."""

from typing import Any

import numpy as np

from fastuml._data.types import Array, Matrix

_CACHE_LINE = 64


def new_coef(X: Matrix, n_classes: int, dtype: Any) -> Array:
    """Zeros of shape (classes, features).

    Vectors run along the features for wide dense rows, and otherwise along the classes.
    """
    wide = isinstance(X, np.ndarray) and X.shape[1] > min(2 * n_classes, 64)
    flat = aligned_zeros(n_classes * X.shape[1], dtype)
    return flat.reshape((n_classes, X.shape[1]), order="C" if wide else "F")


def aligned_zeros(size: int, dtype: Any = np.float64) -> Array:
    """A vector that starts on a cache line. A load or store that straddles two costs double."""
    n_bytes = size * np.dtype(dtype).itemsize
    memory = np.zeros(n_bytes + _CACHE_LINE, np.uint8)
    start = -memory.__array_interface__["data"][0] % _CACHE_LINE
    return np.asarray(memory[start : start + n_bytes].view(dtype))
