"""Leave the empty columns out of a very wide sparse matrix, such as hashed text.

Tuning and the penalty pass over every column many times, and would otherwise cost more than the
rows do. An empty column changes no weight, so the model is the same.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import sparse

from fastuml._core.estimator import State
from fastuml._data.dataset import Dataset
from fastuml._data.types import Array, Matrix

MIN_WIDTH = 1 << 13
_MAX_ENTRIES_PER_COLUMN = 8  # with more, the rows dominate, and new indices outweigh the model


def on_used_columns(fit: Callable[[Dataset, Array | None], State], data: Dataset) -> State:
    """``fit(data, columns)`` on just the `columns_in_use`, with its ``coef_`` at full width."""
    if (columns := columns_in_use(data.X)) is None:
        return fit(data, None)
    state = fit(replace(data, X=narrow(data.X, columns), pieces=()), columns)
    return state | {"coef_": widen(state["coef_"], columns, data.n_features)}


def columns_in_use(X: Matrix, earlier: Array | None = None) -> Array | None:
    """The sorted columns that `X` stores or `earlier` lists; None if they are not worth picking."""
    width = X.shape[1]
    if width < MIN_WIDTH or not sparse.issparse(X) or X.nnz > _MAX_ENTRIES_PER_COLUMN * width:
        return None
    used = np.zeros(width, bool)
    used[X.indices] = True
    if earlier is not None:
        used[earlier] = True
    columns = np.flatnonzero(used)
    return columns if 0 < 2 * len(columns) < width else None


def narrow(X: Matrix, columns: Array) -> Matrix:
    """A CSR matrix with only `columns`, which hold all of its entries. It shares the values."""
    position = np.empty(X.shape[1], X.indices.dtype)
    position[columns] = np.arange(len(columns))
    return sparse.csr_array(
        (X.data, position.take(X.indices), X.indptr), (X.shape[0], len(columns))
    )


def widen(values: Array, columns: Array, width: int, others: Array | None = None) -> Array:
    """Put the last axis of `values` at `columns`, among zeros or in a copy of `others`."""
    if others is None:
        wide = np.zeros((width, *values.shape[:-1]), values.dtype)
    else:
        wide = np.array(others.T, values.dtype, order="C")
    lines = np.ascontiguousarray(values.T)
    # As one opaque item, a column's weights are copied at once.
    item = np.dtype((np.void, lines[:1].nbytes))
    wide.reshape(-1).view(item)[columns] = lines.reshape(-1).view(item)
    return wide.T
