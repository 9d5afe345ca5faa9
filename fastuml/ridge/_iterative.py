"""Sparse ridge by conjugate gradients on ``(AᵀA + alpha·I)·w = Aᵀy``, one pass over X a step.

No eigenvalue is below alpha, so a gradient g proves ``‖w − w*‖ ≤ ‖g‖ / alpha``. That is the test
of convergence: a small gradient alone says little where columns are dependent.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastuml._core.threads import raise_if_interrupted
from fastuml._data.types import Array, Matrix
from fastuml._kernels import products
from fastuml.ridge._design import MAX_THIN_ORDER, Design

_ERROR = 1e-6  # the bound to prove, as a share of ‖w‖
# How far the gradient must shrink, with each column scaled to length one: beside a proof, or alone.
_GRADIENT, _GRADIENT_ALONE = 1e-8, 1e-11
_MIN_PROVABLE_ALPHA = 1e-8  # of a typical column's squares; below, rounding spoils the proof
_BLAS_ADVANTAGE = 30  # dense multiply-adds in the time of one sparse one
_MIN_STEPS, _MAX_STEPS = 30, 20_000


def iterate(design: Design, alpha: float) -> Array | None:
    """The coefficients (features, targets); None once a factorisation would be quicker."""
    if (budget := _affordable_steps(design)) < _MIN_STEPS:
        return None
    coef = np.zeros((design.n_features, design.y.shape[1]))
    if not len(live := np.flatnonzero(design.squares)):
        return coef
    product, crosses = SparseProblem.of(design, live).normal_product, design.project(design.y.T)
    found = conjugate_gradients(
        product, crosses[:, live], design.squares[live], design.n_rows, alpha, budget
    )
    if found is None:
        return None
    coef[live] = found
    return coef


def is_quicker_than_decomposing(design: Design) -> bool:
    """Whether even a path of `alpha` is best solved one value at a time."""
    return design.is_thin and min(design.n_rows, design.n_features) > MAX_THIN_ORDER


def _affordable_steps(design: Design) -> int:
    """How many steps for each target take as long as forming the normal equations and solving."""
    order, length = sorted((design.n_rows, design.n_features))
    n_entries = design.X.nnz * design.n_rows / design.X.shape[0]
    gram = n_entries**2 / length if design.is_thin else length * order * (order / 60 + 2)
    direct = gram + 20 * order**2 + order**3 / (3 * _BLAS_ADVANTAGE)
    step = 2 * n_entries + 10 * (design.n_rows + min(design.n_features, n_entries)) + 30_000
    return min(int(direct / step / design.y.shape[1]), _MAX_STEPS)


class SparseProblem(NamedTuple):
    """``A = S − roots·meanᵀ`` on some of the columns."""

    S: Matrix
    mean: Array
    roots: Array

    @classmethod
    def of(cls, design: Design, columns: Array) -> "SparseProblem":
        S, mean = design.split
        S = S[:, columns] if len(columns) < design.n_features else S
        return cls(S, mean[columns], design.roots)

    def normal_product(self, vector: Array) -> Array:
        """``AᵀA·vector``."""
        S, shift, image = self.S, _dot(self.mean, vector), np.zeros(len(vector))
        total = products.normal_product(
            S.data, S.indices, S.indptr, self.roots, shift, vector, image
        )
        image -= total * self.mean
        return image


def conjugate_gradients(
    normal_product: Callable[[Array], Array],
    crosses: Array,
    squares: Array,
    n_rows: int,
    alpha: float,
    max_steps: int = _MAX_STEPS,
) -> Array | None:
    """The coefficients (columns, targets), or None if a target takes over `max_steps`.

    `crosses` is ``yᵀA``, and `squares` the diagonal of AᵀA, which must be positive.
    """
    # Unscaled steps stay in the span of the rows, and so reach the least norm without a proof.
    least_scale = squares.max()
    if is_provable := bool(alpha > _MIN_PROVABLE_ALPHA * np.median(squares)):
        # Scaling scatters the many equal eigenvalues of a wide problem, so it is kept for the
        # heaviest columns, such as common words, which cause the largest.
        heavy = n_rows // 10
        least_scale = np.partition(squares, -heavy)[-heavy] if len(squares) > n_rows else 0
    preconditioner, inverse_diagonal = (
        1 / (np.maximum(squares, least_scale) + alpha),
        1 / (squares + alpha),
    )

    def solve(cross: Array) -> Array | None:
        gradient, coef, direction = cross.copy(), np.zeros(len(cross)), preconditioner * cross
        tolerance = _GRADIENT if is_provable else _GRADIENT_ALONE
        goal = tolerance**2 * _dot(gradient, inverse_diagonal * gradient)
        size = _dot(gradient, direction)
        for _ in range(max_steps):
            raise_if_interrupted()
            if _dot(gradient, inverse_diagonal * gradient) <= goal and (
                not is_provable or _square(gradient) <= _ERROR**2 * _square(alpha * coef)
            ):
                return coef
            image = normal_product(direction) + alpha * direction
            step = size / _dot(direction, image)
            coef += step * direction
            gradient -= step * image
            scaled = preconditioner * gradient
            size, earlier = _dot(gradient, scaled), size
            direction *= size / earlier
            direction += scaled
        return None

    coefs = np.empty(crosses.shape[::-1])
    for target, cross in enumerate(crosses):
        unit = abs(cross).max() or 1.0  # so that no square overflows or vanishes
        if (coef := solve(cross / unit)) is None:
            return None
        coefs[:, target] = coef * unit
    return coefs


def _square(vector: Array) -> float:
    return _dot(vector, vector)


def _dot(first: Array, second: Array) -> float:
    """Not by BLAS, whose threads take longer to wake than this takes."""
    return float(np.einsum("i,i->", first, second))
