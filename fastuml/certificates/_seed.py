"""The seed of a certificate's one shuffle: a hash of the holdout that ignores the order of rows.

The rows may be anything that a model reads, so they cannot be sent through the gate for features.
"""

import zlib
from itertools import islice

import numpy as np

from fastuml._data import check_features
from fastuml._data.hashing import hash_rows
from fastuml._data.types import Array, MatrixLike

_LEAST_DISTINCT = 24
_TEXT_COLUMNS = 2  # they are hashed cell by cell, and more would add nothing to a seed


def hash_holdout(X: MatrixLike) -> Array:
    """A hash of each row, the same in a list, an array, a frame or a sparse matrix."""
    if hasattr(X, "tocsr"):
        try:
            return hash_rows(check_features(X))
        except ValueError:  # missing values, which some models take
            X = X.tocsr().data
    blocks = _blocks(X)
    hashes = np.zeros(len(blocks[0]), np.uint64)
    others = (column for block in blocks if block.dtype.kind not in "biuf" for column in block.T)
    for column in islice(others, _TEXT_COLUMNS):
        cells = (str(cell).encode(errors="surrogatepass") for cell in column)
        hashes += np.fromiter(map(zlib.crc32, cells), np.uint64)
    if numbers := [block for block in blocks if block.dtype.kind in "biuf"]:
        table = numbers[0] if len(numbers) == 1 else np.vstack([part.T for part in numbers]).T
        floats = table if table.dtype == np.float64 else table.astype(np.float32, copy=False)
        hashes += hash_rows(floats)
    return hashes


def is_varied(hashes: Array) -> bool:
    """Whether another holdout is all but sure to get another seed.

    No sample of n rows, k of them distinct, has a chance above about √(2πn)·e⁻ᵏ.
    """
    return any(len(np.unique(part)) >= _LEAST_DISTINCT for part in (hashes[:1000], hashes))


def _blocks(X: MatrixLike) -> list[Array]:
    """Two-dimensional arrays that hold the cells of `X`, with numbers unboxed."""
    if hasattr(X, "columns"):
        names = X.column_names if hasattr(type(X), "column_names") else X.columns
        arrays = [np.asarray(X[name]) for name in names]
    elif hasattr(X, "__array__"):
        arrays = [np.asarray(X)]
    else:
        rows = np.fromiter(X, object)
        try:  # the first row keeps NumPy from padding every document to the longest
            arrays = [np.asarray(X) if np.asarray(rows[0]).dtype.kind in "biuf" else rows]
        except ValueError:  # ragged
            arrays = [rows]
    return [array.reshape(len(array), -1) for array in arrays]
