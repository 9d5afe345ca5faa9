"""Minimise ``‖y − A·w‖² + alpha·‖w‖²`` at one `alpha`, by the quickest accurate route."""

import numpy as np
from scipy.linalg import cho_solve, lapack

from fastuml._data.types import Array
from fastuml._kernels import products
from fastuml.ridge._design import Design
from fastuml.ridge._iterative import iterate
from fastuml.ridge._spectrum import row_products
from fastuml.ridge._statistics import MAX_CONDITION, Gram, cholesky

_MIN_FEATURES_PER_TARGET = 200  # below this, the passes of refinement cost more than they save
# Of the float32 Gram matrix with unit diagonal, whose entries are wrong by about 1e-6.
_MIN_SINGLE_EIGENVALUE = 1e-5
_MAX_REFINEMENTS = 12
_REFINED_ERROR = 1e-11


def solve_rows(design: Design, alpha: float) -> Array | None:
    """The coefficients, (features, targets); None if the problem is too ill-conditioned."""
    if design.is_sparse and (coef := iterate(design, alpha)) is not None:
        return coef
    if design.is_wide:
        return _solve_dual(design, alpha)
    if _suits_single_precision(design) and (coef := _refine(design, alpha)) is not None:
        return coef
    return solve_gram(Gram.of(design), alpha)


def solve_gram(gram: Gram, alpha: float) -> Array | None:
    """Solve the normal equations; None if they are too ill-conditioned."""
    if (lower := cholesky(_penalise(gram.xx.copy(), alpha), alpha)) is None:
        return None
    return _substitute(lower, gram.xy)


def is_accurate(gram: Gram, alpha: float) -> bool:
    """Whether `solve_gram` succeeds from `alpha` up."""
    return alpha * MAX_CONDITION > gram.xx.trace() or solve_gram(gram, alpha) is not None


def _solve_dual(design: Design, alpha: float) -> Array | None:
    gram = row_products(design)
    if design.centred:
        # y has nothing along the direction that centring empties, so any value may fill it.
        gram += np.outer(design.roots * (gram.diagonal().mean() / design.weight), design.roots)
    gram.flat[:: len(gram) + 1] += alpha
    if (lower := cholesky(gram, alpha, equilibrate=False)) is None:
        return None
    return design.project(_substitute(lower, design.y).T).T


def _suits_single_precision(design: Design) -> bool:
    is_single = not design.is_sparse and design.X.dtype == np.float32
    has_few_targets = design.n_features > _MIN_FEATURES_PER_TARGET * design.y.shape[1]
    return is_single and has_few_targets and design.X.flags.c_contiguous


def _refine(design: Design, alpha: float) -> Array | None:
    """Iterative refinement: factorise in float32, and correct by residuals in float64.

    The result has the accuracy of float64. It is None where float32 is too coarse to lead there.
    """
    with np.errstate(all="ignore"):
        gram = _penalise(_single_precision_gram(design), alpha)
        scales = 1 / np.sqrt(gram.diagonal())
        gram *= scales
        gram *= scales[:, None]
    try:
        lower = np.linalg.cholesky(gram.T)
    except np.linalg.LinAlgError:
        return None
    if not lapack.spocon(lower.T, 1.0)[0] > _MIN_SINGLE_EIGENVALUE:
        return None
    rows = design.X, design.positions, design.roots, design.x_mean
    coefs = np.zeros((design.y.shape[1], design.n_features))
    for coef, y in zip(coefs, design.y.T, strict=True):
        earlier = 0.0
        for _ in range(_MAX_REFINEMENTS):
            gradient = -alpha * coef
            products.project_residuals(*rows, y, coef, gradient)
            unit = abs(gradient * scales).max() or 1.0  # float32 has a narrow range
            step = unit * _substitute(lower, np.float32(gradient * scales / unit)).astype(float)
            coef += step * scales
            # The error shrinks by the same factor at each step, which predicts what is left.
            if (size := abs(step).max()) ** 2 <= _REFINED_ERROR * earlier * abs(
                coef / scales
            ).max():
                break
            earlier = size
        else:
            return None
    return coefs.T


def _single_precision_gram(design: Design) -> Array:
    if not design.is_plain:
        blocks = design.blocks(2 * design.n_features, np.float32)
        return np.asarray(sum(block.T @ block for _, block in blocks))
    offset = np.float32(np.sqrt(design.weight) * design.x_mean)
    return np.asarray(design.X.T @ design.X - np.outer(offset, offset))


def _penalise(gram: Array, alpha: float) -> Array:
    """Add `alpha` to the diagonal, in place. An empty column has weight zero under any penalty."""
    diagonal = gram.diagonal()
    gram.flat[:: len(gram) + 1] = np.where(diagonal > 0, diagonal + alpha, 1)
    return gram


def _substitute(lower: Array, values: Array) -> Array:
    return np.asarray(cho_solve((lower.T, False), values, check_finite=False))
