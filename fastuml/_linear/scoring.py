"""Linear scores ``X @ coef.T + intercept``, for checked features, by the quickest route.

`coef` is (classes, features), contiguous in either order, and sets the precision; Fortran order
is quicker for sparse rows. `intercept` is a float64 vector. `X` may also be in Fortran order, CSC
or uint8.
"""

from collections.abc import Callable

import numpy as np

from fastuml._core.threads import chunks
from fastuml._data.types import Array, Matrix
from fastuml._kernels import rows

# From here up, BLAS repays its set-up by blocking rows and using every core.
_BLAS_ROWS, _BLAS_WORK = 16, 1 << 14
_WORK_PER_ROW = 200  # what the row kernel spends on a row besides its multiply-adds
_WORK_PER_CHUNK = 1 << 31  # larger than usual, as a slice of a CSR matrix is a copy


def linear_scores(X: Matrix, coef: Array, intercept: Array) -> Array:
    """A new float64 array (rows, classes)."""
    if _suits_product(X, coef):
        return np.asarray(X @ coef.T + intercept)
    scores = np.empty((X.shape[0], len(coef)))
    _in_chunks(rows.score, X, coef, intercept, scores)
    return scores


def linear_argmax(X: Matrix, coef: Array, intercept: Array) -> Array:
    """The first position of each row's highest score."""
    choices = np.empty(X.shape[0], np.intp)
    if not _suits_product(X, coef):
        _in_chunks(rows.classify, X, coef, intercept, choices)
    elif len(coef) == 2:  # BLAS multiplies by one vector over twice as fast as by two
        np.greater(X @ (coef[1] - coef[0]), intercept[0] - intercept[1], out=choices)
    else:
        rows.choose(np.ascontiguousarray(X @ coef.T), intercept, choices)
    return choices


def _in_chunks(
    kernel: Callable[..., None], X: Matrix, coef: Array, intercept: Array, out: Array
) -> None:
    # Bare CSR arrays have no size and cannot be sliced, so they go whole.
    if len(out) == 1 or (work := getattr(X, "size", 0) * len(coef)) <= _WORK_PER_CHUNK:
        kernel(X, coef, intercept, out)
        return
    for chunk in chunks(len(out), work / len(out), _WORK_PER_CHUNK):
        kernel(X[chunk], coef, intercept, out[chunk])


def _suits_product(X: Matrix, coef: Array) -> bool:
    """Whether to leave ``X @ coef.T`` to BLAS or SciPy, which can also read by column."""
    if type(X) is not np.ndarray:
        return getattr(X, "format", "csr") == "csc"
    return not X.flags.c_contiguous or (
        len(X) >= _BLAS_ROWS
        and len(X) * (coef.size + _WORK_PER_ROW) >= _BLAS_WORK
        and X.dtype == coef.dtype
    )
