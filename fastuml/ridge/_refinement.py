"""Ridge on large float32 data, at the speed of float32 and with the accuracy of float64.

The normal equations are formed and factorised in float32. Each step of iterative refinement then
computes the gradient from the rows in float64, and gains about five digits.

Carson and Higham (2018), "Accelerating the solution of linear systems by iterative refinement in
three precisions".
"""

import numpy as np
from scipy.linalg import lapack

from fastuml._core.threads import single_threaded_blas
from fastuml._data.dataset import Dataset
from fastuml._data.types import Array
from fastuml._kernels import products
from fastuml.ridge._design import Design
from fastuml.ridge._statistics import Gram, Means, require_memory_for_gram

_MIN_FEATURES_PER_TARGET = 60  # with fewer, the passes of refinement cost more than they save
_MIN_WORK = 1 << 26
_MIN_EIGENVALUE = 1e-5  # of the Gram matrix with unit diagonal, whose entries are off by 1e-6
_MAX_STEPS = 12
_ERROR = 1e-11


def suits_refinement(data: Dataset) -> bool:
    X, n, p = data.X, len(data), data.n_features
    if type(X) is not np.ndarray or X.dtype != np.float32:
        return False
    return bool(n > p > _MIN_FEATURES_PER_TARGET * data.y[0].size and n * p * p > _MIN_WORK)


def single_precision_gram(design: Design) -> Array:
    """AᵀA, in Fortran order."""
    require_memory_for_gram(design.n_features)
    with np.errstate(all="ignore"):
        if not design.is_plain:
            return np.asarray(sum(b.T @ b for _, b in design.blocks(4096, np.float32))).T
        gram, offset = design.X.T @ design.X, np.float32(np.sqrt(design.weight) * design.x_mean)
        gram -= np.outer(offset, offset)
    return np.asarray(gram.T)


# SciPy has a BLAS of its own, whose threads would compete with NumPy's.
@single_threaded_blas()
def refine(design: Design, gram: Array, alpha: float) -> Array | None:
    """The coefficients (features, targets), or None if float32 is too coarse. `gram` is lost."""
    with np.errstate(all="ignore"):
        np.fill_diagonal(gram, gram.diagonal() + np.float32(alpha))
        scales = 1 / np.sqrt(gram.diagonal())
        upper, has_failed = lapack.spotrf(gram, overwrite_a=True, clean=False)
        upper *= scales
    if has_failed or not scales.all() or not lapack.spocon(upper, 1.0)[0] > _MIN_EIGENVALUE:
        return None
    coefs = np.zeros((design.y.shape[1], design.n_features))
    for coef, y in zip(coefs, design.y.T, strict=True):
        earlier = 0.0
        for _ in range(_MAX_STEPS):
            gradient = _project_residuals(design, y, coef) - alpha * coef
            unit = abs(gradient * scales).max() or 1.0  # float32 has a narrow range
            step = unit * lapack.spotrs(upper, gradient * scales / unit)[0].astype(float)
            coef += step * scales
            # The error shrinks by the same factor at each step, which predicts what is left.
            size, length = abs(step).max(), abs(coef / scales).max()
            if size == 0 or size / length * size <= _ERROR * earlier:
                break
            earlier = size
        else:
            return None
    return coefs.T


def _project_residuals(design: Design, y: Array, coef: Array) -> Array:
    """``Aᵀ(y − A·coef)``."""
    X, rows, roots = design.X, design.positions, design.roots
    if X.flags.c_contiguous:
        products.project_residuals(X, rows, roots, design.x_mean, y, coef, out := 0 * coef)
        return out
    products.project(X.T, np.arange(len(coef)), coef, fitted := np.zeros(len(X)))
    return np.asarray(design.project((y - roots * (fitted[rows] - design.x_mean @ coef))[None])[0])


def consistent_gram(design: Design, gram: Array, coef: Array, alpha: float) -> Gram:
    """Statistics whose solution is exactly `coef`, although their AᵀA has float32's precision.

    After a merge, that rounding then acts only on the change in the weights.
    """
    xx = gram.T.astype(float)
    cross = xx @ coef + alpha * coef
    return Gram(Means.of(design), xx, cross, np.einsum("ij,ij->j", design.y, design.y))
