"""From the cells of a table to features: everything that is estimated from the training rows.

Reading a table is slow and uses no statistics; scaling is quick. So cross-validation reads once,
and scales anew in each fold. A word or category that the fold's training rows lack is zeroed, as
if it were unknown.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self, TypedDict

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator

from fastuml._data.types import Array, Matrix, VectorLike
from fastuml._kernels.gate import all_finite
from fastuml._linear.moments import measure

LEAST_ROWS = 2  # a category that one row alone has teaches nothing
_DENSE_CATEGORIES = 100


@dataclass(frozen=True)
class Cells:
    """A table as read: `numbers` with NaN for gaps, and the word counts of each text column.

    `categories` has each row's one-hot position for each such column, or `n_categories` for none.
    `emphases`, needed only for fitting, has a factor for the weight of each word of each text.
    """

    numbers: Array
    categories: Array
    n_categories: int
    texts: list[Matrix]
    emphases: Sequence[Array] = ()

    @property
    def shape(self) -> tuple[int]:
        return (len(self.numbers),)

    def __getitem__(self, rows: Array) -> "Cells":
        texts = [counts[rows] for counts in self.texts]
        return replace(
            self, numbers=self.numbers[rows], categories=self.categories[rows], texts=texts
        )


class Scaling(TypedDict):
    mean: Array
    scale: Array
    gappy: Array  # the numeric columns that get an indicator of gaps
    is_known: Array  # of each category, and False for none
    word_weights: list[Array]


class Scaler(BaseEstimator):
    """The step that stands for `TableEncoder` within a fold."""

    def fit(self, X: Cells, y: VectorLike = None) -> Self:
        self.scaling_ = fit_scaling(X)
        return self

    def transform(self, X: Cells) -> Matrix:
        return to_features(X, self.scaling_)


def fit_scaling(cells: Cells) -> Scaling:
    mean, deviation, gappy = _moments(cells.numbers)
    uses = np.bincount(cells.categories.ravel(), minlength=cells.n_categories + 1)
    uses[-1] = 0
    varies = deviation > 1e-13 * np.abs(mean)
    return Scaling(
        mean=mean,
        scale=np.divide(1, deviation, out=np.zeros_like(mean), where=varies),
        gappy=gappy,
        is_known=uses >= LEAST_ROWS,
        word_weights=list(map(_word_weights, cells.texts, cells.emphases)),
    )


def to_features(cells: Cells, scaling: Scaling) -> Matrix:
    """Numbers, gap indicators, categories and words, in that order. Sparse if there are many."""
    dtype = cells.numbers.dtype
    numbers = cells.numbers - scaling["mean"].astype(dtype)
    numbers *= scaling["scale"].astype(dtype)
    gaps = np.isnan(numbers[:, scaling["gappy"]])
    if not all_finite(numbers):
        numbers[np.isnan(numbers)] = 0
    if not (gaps.size or cells.n_categories or cells.texts):
        return numbers
    known = scaling["is_known"][cells.categories]
    if not cells.texts and cells.n_categories <= _DENSE_CATEGORIES:
        start = numbers.shape[1] + gaps.shape[1]
        features = np.zeros((len(numbers), start + cells.n_categories), dtype)
        features[:, : numbers.shape[1]], features[:, numbers.shape[1] : start] = numbers, gaps
        features[known.nonzero()[0], start + cells.categories[known]] = 1
        return features
    blocks = [sparse.csr_array(np.hstack([numbers, gaps], dtype="f"))] if numbers.size else []
    if cells.n_categories:
        starts = np.append(0, known.sum(axis=1).cumsum())
        parts = np.ones(starts[-1], np.float32), cells.categories[known], starts
        blocks.append(sparse.csr_array(parts, (len(numbers), cells.n_categories)))
    blocks += map(_tf_idf, cells.texts, scaling["word_weights"])
    return blocks[0] if len(blocks) == 1 else sparse.hstack(blocks, "csr")


def _moments(numbers: Array) -> tuple[Array, Array, Array]:
    """Each column's mean and deviation, gaps aside, and the columns that have gaps."""
    if not numbers.size:
        return np.zeros(0), np.zeros(0), np.zeros(0, np.intp)
    if all_finite(numbers):
        moments = measure(numbers, np.arange(len(numbers)), None)
        return moments["mean"], np.sqrt(moments["scatter"] / len(numbers)), np.zeros(0, np.intp)
    values = numbers.astype(np.float64)
    gaps = np.isnan(values)
    n_gaps = gaps.sum(axis=0)
    counts = np.maximum(len(numbers) - n_gaps, 1)
    values[gaps] = 0
    mean = values.sum(axis=0) / counts
    values -= mean
    values[gaps] = 0
    return mean, np.sqrt(np.einsum("ij,ij->j", values, values) / counts), np.flatnonzero(n_gaps)


def _word_weights(counts: Matrix, emphasis: Array) -> Array:
    uses = np.bincount(counts.indices, minlength=counts.shape[1])
    inverse_frequencies = 1 + np.log((1 + counts.shape[0]) / (1 + uses))
    return np.asarray(emphasis * inverse_frequencies * (uses > 0), np.float32)


def _tf_idf(counts: Matrix, weights: Array) -> Matrix:
    """(1 + log count) × weight, with each row scaled to length one."""
    values = (1 + np.log(counts.data)) * weights.take(counts.indices)
    lengths = np.diff(counts.indptr)
    norms = np.sqrt(np.add.reduceat(values * values, counts.indptr[:-1][lengths > 0]))
    values /= np.where(norms, norms, 1).repeat(lengths[lengths > 0])
    return sparse.csr_array((values, counts.indices, counts.indptr), counts.shape)
