"""Leave the empty columns out of a very wide sparse matrix, such as hashed text.

Tuning and the penalty pass over every column many times, and would otherwise cost more than the
rows do. An empty column changes no weight, so the model is the same.
"""

import numpy as np
from scipy import sparse

from fastuml._data.types import Array, Matrix

_LEAST_WIDTH = 1 << 13
_ENTRIES_A_COLUMN = 8  # with more, the rows dominate, and new indices would outweigh the model


def columns_in_use(X: Matrix, earlier: Array | None = None) -> Array | None:
    """The sorted columns that `X` stores or `earlier` lists; None if they are not worth picking."""
    width = X.shape[1]
    if not sparse.issparse(X) or width < _LEAST_WIDTH or X.nnz > _ENTRIES_A_COLUMN * width:
        return None
    used = np.zeros(width, bool)
    used[X.indices] = True
    if earlier is not None:
        used[earlier] = True
    columns = np.flatnonzero(used)
    return columns if 0 < 2 * len(columns) < width else None


def narrow(X: Matrix, columns: Array) -> Matrix:
    """`X` with only `columns`, which hold all of its entries. It shares the values."""
    position = np.empty(X.shape[1], X.indices.dtype)
    position[columns] = np.arange(len(columns))
    return sparse.csr_array(
        (X.data, position.take(X.indices), X.indptr), (X.shape[0], len(columns))
    )


def widen(values: Array, columns: Array, width: int) -> Array:
    """Put the last axis of `values` at `columns`, among zeros."""
    wide = np.zeros((width, *values.shape[:-1]), values.dtype)
    lines = np.ascontiguousarray(values.T)
    # As one opaque item, a column's weights are copied at once.
    item = np.dtype((np.void, lines[:1].nbytes))
    wide.reshape(-1).view(item)[columns] = lines.reshape(-1).view(item)
    return wide.T
