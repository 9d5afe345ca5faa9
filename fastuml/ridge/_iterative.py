"""Sparse ridge by conjugate gradients on ``(AᵀA + alpha·I)·w = Aᵀy``, one pass over X a step.

No eigenvalue is below alpha, so a gradient g proves ``‖w − w*‖ ≤ ‖g‖ / alpha``. That is the test
of convergence: a small gradient alone says little where columns are dependent.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fastuml._core.blocks import Blocks, Description, combine
from fastuml._core.threads import raise_if_interrupted
from fastuml._data.dataset import Dataset
from fastuml._data.types import Array, Matrix
from fastuml._kernels import products
from fastuml.ridge._design import MAX_THIN_ORDER, Design
from fastuml.ridge._statistics import Means

_ERROR = 1e-6  # the bound to prove, as a share of ‖w‖
# How far the gradient must shrink, with each column scaled to length one: beside a proof, or alone.
_GRADIENT, _GRADIENT_ALONE = 1e-8, 1e-11
_MIN_PROVABLE_ALPHA = 1e-8  # of a typical column's squares; below, rounding spoils the proof
_BLAS_ADVANTAGE = 30  # dense multiply-adds in the time of one sparse one
_MIN_STEPS, _MAX_STEPS = 30, 20_000
_MAX_GRAM_FEATURES = 4096  # on blocks; its Gram matrix is 128 MB


def iterate(design: Design, alpha: float) -> Array | None:
    """The coefficients (features, targets); None once a factorisation would be quicker."""
    if (budget := _affordable_steps(design)) < _MIN_STEPS:
        return None
    whole = _Diagonal.of(design)
    product = SparseProblem.of(design, whole.live).normal_product
    return _conjugate_gradients(product, whole, design.n_rows, alpha, budget)


def iterate_on_blocks(
    blocks: Blocks, centred: bool, alpha: float
) -> tuple[Description, Means, Array]:
    """The same on blocks. Each step is a pass over rows that the pool holds."""
    description, whole = blocks.summarise(partial(_summarise, centred), _Diagonal.merge)
    pool, shared = blocks.pool, blocks.pool.share((whole.means, whole.live))
    held = pool.keep(*blocks.map(_hold, [shared] * len(blocks.X)))

    def product(vector: Array) -> Array:
        sent = pool.share(vector.copy())
        terms = [pool.defer(_normal_product, problem, sent) for problem in held]
        return np.asarray(pool.fetch(combine(pool, terms, np.add))[0])

    if (
        coef := _conjugate_gradients(product, whole, sum(blocks.counts), alpha, _MAX_STEPS)
    ) is None:
        raise ValueError(
            "Conjugate gradients did not converge. Raise alpha, or scale the columns alike."
        )
    return description, whole.means, coef


def are_too_wide(blocks: Blocks) -> bool:
    return bool(blocks.pool.fetch(blocks.pool.defer(_is_too_wide, blocks.X[0]))[0])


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


class _Diagonal(NamedTuple):
    """A `Gram` with only the diagonal of AᵀA. `crosses` is ``yᵀA``."""

    means: Means
    squares: Array
    crosses: Array

    @classmethod
    def of(cls, design: Design) -> "_Diagonal":
        return cls(Means.of(design), design.squares, design.project(design.y.T))

    @property
    def live(self) -> Array:
        """The columns that vary. The others have a weight of zero."""
        return np.flatnonzero(self.squares)

    def merge(self, other: "_Diagonal") -> "_Diagonal":
        means, dx, dy = self.means.merge(other.means)
        crosses = self.crosses + other.crosses + np.outer(dy, dx)
        return _Diagonal(means, self.squares + other.squares + dx**2, crosses)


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


def _is_too_wide(X: Any) -> bool:
    return bool(sparse.issparse(X) and X.shape[1] > _MAX_GRAM_FEATURES)


def _summarise(centred: bool, data: Dataset) -> _Diagonal:
    return _Diagonal.of(Design.of(data, centred))


def _hold(data: Dataset, whole: tuple[Means, Array]) -> SparseProblem:
    return SparseProblem.of(whole[0].centre(data), whole[1])


def _normal_product(problem: SparseProblem | None, vector: Array) -> Array | None:
    return None if problem is None else problem.normal_product(vector)


def _conjugate_gradients(
    product: Callable[[Array], Array], whole: _Diagonal, n_rows: int, alpha: float, max_steps: int
) -> Array | None:
    """None if a target takes over `max_steps`. `product` multiplies by AᵀA on the live columns."""
    coefs, squares = np.zeros(whole.crosses.shape[::-1]), whole.squares[live := whole.live]
    if not len(live):
        return coefs
    # Unscaled steps stay in the span of the rows, and so reach the least norm without a proof.
    least_scale = squares.max()
    if is_provable := bool(alpha > _MIN_PROVABLE_ALPHA * np.median(squares)):
        # Scaling scatters the many equal eigenvalues of a wide problem, so it is kept for the
        # heaviest columns, such as common words, which cause the largest.
        heavy = n_rows // 10
        least_scale = np.partition(squares, -heavy)[-heavy] if len(squares) > n_rows else 0
    preconditioner = 1 / (np.maximum(squares, least_scale) + alpha)
    inverse_diagonal = 1 / (squares + alpha)

    def solve(cross: Array) -> Array | None:
        gradient, coef, direction = cross.copy(), np.zeros(len(cross)), preconditioner * cross
        tolerance = _GRADIENT if is_provable else _GRADIENT_ALONE
        goal = tolerance**2 * _dot(gradient, inverse_diagonal * gradient)
        size = _dot(gradient, direction)
        for _ in range(max_steps):
            raise_if_interrupted()
            if _dot(gradient, inverse_diagonal * gradient) <= goal and (
                not is_provable
                or _dot(gradient, gradient) <= (_ERROR * alpha) ** 2 * _dot(coef, coef)
            ):
                return coef
            image = product(direction) + alpha * direction
            step = size / _dot(direction, image)
            coef += step * direction
            gradient -= step * image
            scaled = preconditioner * gradient
            size, earlier = _dot(gradient, scaled), size
            direction *= size / earlier
            direction += scaled
        return None

    for target, cross in enumerate(whole.crosses[:, live]):
        unit = abs(cross).max() or 1.0  # so that no square overflows or vanishes
        if (coef := solve(cross / unit)) is None:
            return None
        coefs[live, target] = coef * unit
    return coefs


def _dot(first: Array, second: Array) -> float:
    """Not by BLAS, whose threads take longer to wake than this takes."""
    return float(np.einsum("i,i->", first, second))
