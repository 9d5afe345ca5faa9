"""Sparse ridge by conjugate gradients on ``(AᵀA + alpha·I)·w = Aᵀy``, one pass over X a step.

No eigenvalue is below alpha, so a gradient g proves ``‖w − w*‖ ≤ ‖g‖ / alpha``. That is the test
of convergence: a small gradient alone says little where columns are dependent.
"""

from dataclasses import dataclass

import numpy as np

from fastuml._data.types import Array, Matrix
from fastuml._kernels import products
from fastuml.ridge._design import Design

_ERROR = 1e-6  # the bound to prove, as a share of ‖w‖
# How far the gradient must shrink, with each column scaled to length one: beside a proof, or alone.
_GRADIENT, _GRADIENT_ALONE = 1e-8, 1e-11
_FAINT_ALPHA = 1e-8  # as a share of a typical column's squares; rounding would spoil the proof
_BLAS_ADVANTAGE = 30  # dense multiply-adds in the time of one sparse one
_LEAST_STEPS, _MOST_STEPS = 30, 20_000


def iterate(design: Design, alpha: float) -> Array | None:
    """The coefficients (features, targets); None once a factorisation would be quicker."""
    if (budget := _affordable_steps(design)) < _LEAST_STEPS:
        return None
    coef = np.zeros((design.n_features, design.y.shape[1]))
    if not len(live := np.flatnonzero(design.squares)):
        return coef
    system = _System.of(design, alpha, live)
    for target, cross in enumerate(design.project(design.y.T)):
        unit = abs(cross).max() or 1.0  # so that no square overflows or vanishes
        if (solution := system.solve(cross[live] / unit, budget)) is None:
            return None
        coef[live, target] = solution * unit
    return coef


def _affordable_steps(design: Design) -> int:
    """How many steps for each target take as long as forming the normal equations and solving."""
    order, length = sorted((design.n_rows, design.n_features))
    n_entries = design.X.nnz * design.n_rows / design.X.shape[0]
    gram = n_entries**2 / length if design.is_thin else length * order * (order / 60 + 2)
    direct = gram + 20 * order**2 + order**3 / (3 * _BLAS_ADVANTAGE)
    step = 2 * n_entries + 10 * (design.n_rows + min(design.n_features, n_entries)) + 30_000
    return min(int(direct / step / design.y.shape[1]), _MOST_STEPS)


@dataclass(frozen=True)
class _System:
    """``A = S − roots·meanᵀ``, on the columns that vary. `scaling` is the preconditioner."""

    S: Matrix
    mean: Array
    roots: Array
    alpha: float
    inverse_diagonal: Array
    scaling: Array
    provable: bool

    @classmethod
    def of(cls, design: Design, alpha: float, live: Array) -> "_System":
        (S, mean), squares = design.split, design.squares[live]
        if len(live) < design.n_features:
            S = S[:, live]
        # Unscaled steps stay in the span of the rows, and so reach the least norm without a proof.
        floor = squares.max()
        if provable := bool(alpha > _FAINT_ALPHA * np.median(squares)):
            # Scaling scatters the many equal eigenvalues of a wide problem, so it is kept for the
            # heaviest columns, such as common words, which cause the largest.
            heavy = design.n_rows // 10
            floor = np.partition(squares, -heavy)[-heavy] if len(live) > design.n_rows else 0
        scaling = 1 / (np.maximum(squares, floor) + alpha)
        return cls(S, mean[live], design.roots, alpha, 1 / (squares + alpha), scaling, provable)

    def solve(self, cross: Array, budget: int) -> Array | None:
        gradient, coef, direction = cross.copy(), np.zeros(len(cross)), self.scaling * cross
        tolerance = _GRADIENT if self.provable else _GRADIENT_ALONE
        goal = tolerance**2 * _dot(gradient, self.inverse_diagonal * gradient)
        size = _dot(gradient, direction)
        for _ in range(budget):
            if _dot(gradient, self.inverse_diagonal * gradient) <= goal and (
                not self.provable or _square(gradient) <= _ERROR**2 * _square(self.alpha * coef)
            ):
                return coef
            image = self._apply(direction)
            step = size / _dot(direction, image)
            coef += step * direction
            gradient -= step * image
            scaled = self.scaling * gradient
            size, earlier = _dot(gradient, scaled), size
            direction *= size / earlier
            direction += scaled
        return None

    def _apply(self, vector: Array) -> Array:
        S, shift, image = self.S, _dot(self.mean, vector), self.alpha * vector
        total = products.normal_product(
            S.data, S.indices, S.indptr, self.roots, shift, vector, image
        )
        image -= total * self.mean
        return image


def _square(vector: Array) -> float:
    return _dot(vector, vector)


def _dot(first: Array, second: Array) -> float:
    """Not by BLAS, whose threads take longer to wake than this takes."""
    return float(np.einsum("i,i->", first, second))
