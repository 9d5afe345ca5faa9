"""The loop over candidates for a criterion that Numba has compiled. Importing this loads Numba."""

from typing import Any

import numba
import numpy as np

from fastuml._data.types import Array


@numba.njit(nogil=True)  # type: ignore[untyped-decorator]
def toggle_each(criterion: Any, X: Array, y: Any, subset: Array, columns: Array) -> Array:
    """The risk of the sorted `subset` with each of `columns` that it lacks, or without each."""
    # Plain loops, because slice assignment takes Numba seconds to compile.
    risks, trial = np.empty(len(columns)), np.empty(len(subset) + 1, subset.dtype)
    for position in range(len(columns)):
        column, size, pending = columns[position], 0, True
        for member in subset:
            if pending and member > column:
                trial[size], size = column, size + 1
            if member != column:
                trial[size], size = member, size + 1
            pending = pending and member < column
        if pending:
            trial[size], size = column, size + 1
        risks[position] = criterion(X, y, trial[:size])
    return risks
