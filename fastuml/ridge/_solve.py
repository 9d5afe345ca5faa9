"""Minimise ``‖y − A·w‖² + alpha·‖w‖²`` at one `alpha`, by the quickest accurate route."""

import numpy as np
from scipy.linalg import lapack

from fastuml._data.types import Array
from fastuml.ridge._design import Design
from fastuml.ridge._iterative import iterate
from fastuml.ridge._spectrum import row_products
from fastuml.ridge._statistics import MAX_CONDITION, Gram, cholesky


def solve_rows(design: Design, alpha: float) -> Array | None:
    """The coefficients, (features, targets); None if the problem is too ill-conditioned."""
    if design.is_sparse and (coef := iterate(design, alpha)) is not None:
        return coef
    if design.is_wide:
        return _solve_dual(design, alpha)
    return solve_gram(Gram.of(design), alpha)


def solve_gram(gram: Gram, alpha: float) -> Array | None:
    """Solve the normal equations; None if they are too ill-conditioned."""
    penalised, diagonal = gram.xx.copy(), gram.xx.diagonal()
    # An empty column has a weight of zero under any penalty.
    penalised.flat[:: len(diagonal) + 1] = np.where(diagonal > 0, diagonal + alpha, 1)
    if (lower := cholesky(penalised, alpha)) is None:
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


def _substitute(lower: Array, values: Array) -> Array:
    return np.asarray(lapack.dpotrs(lower.T, values)[0])
