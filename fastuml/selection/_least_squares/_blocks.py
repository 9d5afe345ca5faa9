"""Least-squares selection on blocks of rows: one pass for the search, one for standard errors."""

from functools import partial
from typing import Any

import numpy as np

from fastuml._core.blocks import Blocks, Description
from fastuml._data.dataset import Dataset
from fastuml._data.types import Array, VectorLike
from fastuml.ridge import Ridge, factors_by_fold, number_folds
from fastuml.selection._least_squares._choice import SummaryScorer, factor_scorer
from fastuml.selection._least_squares._grams import training_means
from fastuml.selection._least_squares._held_out import Fits


def block_scorer(
    blocks: Blocks, model: Ridge, criterion: str, cv: Any, shrinks: bool
) -> tuple[SummaryScorer, Description, int]:
    """The scorer, on the folds of a local fit; the description of the rows; and their number."""
    (alpha, centred), cv = model._check_settings(), cv if criterion == "cv" else None
    description, factors = factors_by_fold(blocks, centred, cv)
    blocks = blocks.read(model._check_features, "regression")
    parts = [factor.means for factor in factors]
    means = np.array([np.concatenate([part.x, part.y]) for part in parts])
    scorer = SummaryScorer(
        factor_scorer(factors, alpha, centred, criterion, shrinks),
        training_means(means, np.array([part.weight for part in parts]))[0],
        partial(_add_up, blocks, number_folds(blocks, cv)),
        None if cv is None else 1 / (cv - 1),
    )
    return scorer, description, sum(blocks.counts)


def count_effective_rows(blocks: Blocks, n_rows: int) -> float:
    """As many rows of equal weight as would give a mean of the same variance."""
    found = blocks.pool.fetch(*(blocks.pool.defer(_weight_sums, each) for each in blocks.weights))
    total, squares = np.sum(found, axis=0)
    return float(total**2 / squares) if squares else n_rows


def _weight_sums(weights: VectorLike) -> tuple[float, float]:
    values = np.asarray([] if weights is None else weights, np.float64)
    return values.sum(), np.square(values).sum()


def _add_up(blocks: Blocks, fold_numbers: Any, fits: Fits) -> Array:
    return blocks.total(_sums, fits, fold_numbers)


def _sums(data: Dataset, fits: Fits, fold_numbers: Array) -> Array:
    return fits.sums(data, [data.rows[fold_numbers == fold] for fold in range(len(fits.means))])
