"""Minimise ``‖y − A·w‖² + alpha·‖w‖²`` at one `alpha`, by the quickest accurate route."""

import numpy as np
from scipy.linalg import cho_solve

from fastuml._data.types import Array
from fastuml.ridge._design import Design
from fastuml.ridge._iterative import iterate
from fastuml.ridge._spectrum import Spectrum, decompose, kernel
from fastuml.ridge._statistics import Root, Scatter, cholesky


def solve(design: Design, alpha: float) -> Array:
    """The coefficients, (features, targets)."""
    if design.is_sparse and (coef := iterate(design, alpha)) is not None:
        return coef
    if not design.is_wide:
        if (coef := solve_scatter(Scatter.of(design), alpha)) is not None:
            return coef
        spectrum = Spectrum.from_root(Root.of(design))
    else:
        gram = kernel(design)
        if design.centred:
            # y has nothing along the direction that centring empties, so any value may fill it.
            gram += np.outer(design.roots * (gram.diagonal().mean() / design.weight), design.roots)
        gram.flat[:: len(gram) + 1] += alpha
        if (lower := cholesky(gram, alpha, equilibrate=False)) is not None:
            return design.project(cho_solve((lower.T, False), design.y, check_finite=False).T).T
        spectrum = decompose(design, alpha)
    return spectrum.coefficients(np.array([[alpha]]))[:, 0]


def solve_scatter(scatter: Scatter, alpha: float) -> Array | None:
    """Solve the normal equations; None if they are too ill-conditioned, and a `Root` is needed."""
    gram = scatter.xx.copy()
    diagonal = scatter.xx.diagonal()
    gram.flat[:: len(gram) + 1] = np.where(diagonal > 0, diagonal + alpha, 1)
    if (lower := cholesky(gram, alpha)) is None:
        return None
    return np.asarray(cho_solve((lower.T, False), scatter.xy, check_finite=False))
