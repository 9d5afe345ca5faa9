"""Names for the kinds of value that pass between modules."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

MatrixLike: TypeAlias = Any
"""Features as users hold them: nested lists, an array, a data frame or any SciPy sparse format."""

Matrix: TypeAlias = Any
"""Features past the gate: a contiguous array or a CSR matrix, of float32 or float64."""

VectorLike: TypeAlias = Any
"""One value a row: a list, an array, or a pandas or polars column."""

CostLike: TypeAlias = Any
"""A `CostMatrix`, array, nested dict or data frame of ``cost[true, predicted]``; None is 0-1."""

Seed: TypeAlias = int | np.random.Generator | np.random.RandomState | None
