"""Least-squares selection on blocks of rows: one pass for the search, one for standard errors."""

import numpy as np

from fastuml._data.dataset import Dataset
from fastuml._data.types import Array, VectorLike
from fastuml.ridge import BlockFolds
from fastuml.selection._least_squares._choice import SummaryScorer, factor_scorer
from fastuml.selection._least_squares._grams import training_means
from fastuml.selection._least_squares._held_out import Fits


def block_scorer(folds: BlockFolds, alpha: float, criterion: str, shrinks: bool) -> SummaryScorer:
    """The `parts` of `folds` are R factors."""
    means = np.array([np.concatenate([part.means.x, part.means.y]) for part in folds.parts])
    return SummaryScorer(
        factor_scorer(folds.parts, alpha, criterion, shrinks),
        training_means(means, folds.weights)[0],
        lambda fits: folds.blocks.total(_sums, fits, folds.numbers),
    )


def count_effective_rows(folds: BlockFolds) -> float:
    """As many rows of equal weight as would give a mean of the same variance."""
    pool = folds.blocks.pool
    squares = sum(pool.fetch(*(pool.defer(_sum_squares, each) for each in folds.blocks.weights)))
    return float(folds.weights.sum() ** 2 / squares) if squares else folds.n_rows


def _sum_squares(weights: VectorLike) -> float:
    return 0 if weights is None else np.square(np.asarray(weights, np.float64)).sum()


def _sums(data: Dataset, fits: Fits, fold_numbers: Array) -> Array:
    return fits.sums(data, [data.rows[fold_numbers == fold] for fold in range(len(fits.means))])
