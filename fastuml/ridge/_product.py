"""Predictions of one target, for which checking X first would take longer than the product.

NaN or infinity in X cannot leave the product finite, so one pass both checks and predicts.
"""

import numpy as np
from scipy import sparse

from fastuml._data.numbers import FLOAT32, FLOAT64
from fastuml._data.types import Array, Matrix, MatrixLike
from fastuml._kernels import products

_LEAST_ENTRIES = 1 << 14


def checked_product(X: MatrixLike, coef: Array) -> Array | None:
    """``X @ coef``; None if X is small, or has to go through the gate."""
    is_dense = type(X) is np.ndarray
    if not (is_dense or (sparse.issparse(X) and X.format == "csr")):
        return None
    values = X if is_dense else X.data
    if values.size < _LEAST_ENTRIES or X.shape[1:] != coef.shape or not _is_ready(values):
        return None
    product, coef = np.empty(X.shape[0]), np.ascontiguousarray(coef, np.float64)
    if not is_dense:
        if not (_has_plain_indices(X) and products.checked_times(*_arrays(X), coef, product)):
            return None
    elif X.dtype == FLOAT32:
        products.single_times(X, coef, product)
    else:
        with np.errstate(over="ignore", invalid="ignore"):
            np.matmul(X, coef, out=product)
    return product if np.isfinite(product).all() else None


def _is_ready(values: Array) -> bool:
    flags = values.flags
    return bool(values.dtype in (FLOAT32, FLOAT64) and flags.c_contiguous and flags.aligned)


def _has_plain_indices(X: Matrix) -> bool:
    alike = X.indices.dtype == X.indptr.dtype and X.indices.dtype in (np.int32, np.int64)
    flat = all(each.ndim == 1 and each.flags.c_contiguous for each in _arrays(X))
    return bool(alike and flat and len(X.indices) == len(X.data))


def _arrays(X: Matrix) -> tuple[Array, Array, Array]:
    return X.data, X.indices, X.indptr
