"""Ridge on blocks of sparse rows that are too wide for a Gram matrix, by conjugate gradients."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fastuml._core.blocks import Blocks, Description, combine
from fastuml._data.dataset import Dataset
from fastuml._data.types import Array
from fastuml.ridge._design import Design
from fastuml.ridge._iterative import SparseProblem, conjugate_gradients
from fastuml.ridge._statistics import Means

_MAX_GRAM_FEATURES = 4096  # its Gram matrix is 128 MB


class _Diagonal(NamedTuple):
    """A `Gram` with only the diagonal of AᵀA."""

    means: Means
    squares: Array
    crosses: Array

    @classmethod
    def of(cls, centred: bool, data: Dataset) -> "_Diagonal":
        design = Design.of(data, centred)
        return cls(Means.of(design), design.squares, design.project(design.y.T))

    def merge(self, other: "_Diagonal") -> "_Diagonal":
        means, dx, dy = self.means.merge(other.means)
        crosses = self.crosses + other.crosses + np.outer(dy, dx)
        return _Diagonal(means, self.squares + other.squares + dx**2, crosses)


def are_too_wide(blocks: Blocks) -> bool:
    return bool(blocks.pool.fetch(blocks.pool.defer(_is_too_wide, blocks.X[0]))[0])


def iterate_on_blocks(
    blocks: Blocks, centred: bool, alpha: float
) -> tuple[Description, Means, Array]:
    """The coefficients (features, targets). Each step is a pass over rows that the pool holds."""
    description, whole = blocks.summarise(partial(_Diagonal.of, centred), _Diagonal.merge)
    coef, pool = np.zeros(whole.crosses.shape[::-1]), blocks.pool
    if not len(columns := np.flatnonzero(whole.squares)):
        return description, whole.means, coef
    held = pool.keep(*blocks.map(_hold, [pool.share((whole.means, columns))] * len(blocks.X)))

    def normal_product(vector: Array) -> Array:
        sent = pool.share(vector.copy())
        terms = [pool.defer(_normal_product, problem, sent) for problem in held]
        return np.asarray(pool.fetch(combine(pool, terms, np.add))[0])

    crosses, squares = whole.crosses[:, columns], whole.squares[columns]
    found = conjugate_gradients(normal_product, crosses, squares, sum(blocks.counts), alpha)
    if found is None:
        raise ValueError(
            "Conjugate gradients did not converge. Raise alpha, or scale the columns alike."
        )
    coef[columns] = found
    return description, whole.means, coef


def _is_too_wide(X: Any) -> bool:
    return bool(sparse.issparse(X) and X.shape[1] > _MAX_GRAM_FEATURES)


def _hold(data: Dataset, whole: tuple[Means, Array]) -> SparseProblem:
    means, columns = whole
    design = Design.of(data, means.is_centred).about(means.weight, means.x, means.y)
    return SparseProblem.of(design, columns)


def _normal_product(problem: SparseProblem | None, vector: Array) -> Array | None:
    return None if problem is None else problem.normal_product(vector)
