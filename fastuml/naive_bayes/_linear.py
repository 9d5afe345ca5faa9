"""The likelihood of every discrete model, whose logarithm is linear in a row."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fastuml._data.types import Array, Matrix
from fastuml._kernels import bayes
from fastuml._kernels.rows import Rows, Weights
from fastuml._linear.scoring import linear_argmax, linear_scores
from fastuml._linear.storage import aligned_zeros
from fastuml.naive_bayes._base import Settings
from fastuml.naive_bayes._blocks import (
    IN_CACHE,
    MOST_CELLS,
    blocks,
    is_by_column,
    is_by_row,
    map_rows,
)

_LEAST_SAFE_ALPHA = 1e-100  # from here up, no share of the counts that we accept underflows
_SCREENED_ROWS, _SCREENED_CLASSES = 64, 5
_FEW_CLASSES, _WIDE = 8, 32  # such dense products are quicker row by row than through BLAS
_BAND = 48  # classes that the row kernel scores in one pass
_MOST_CLASSES_BY_COLUMN = 32  # with more, scattered scores cost more than a conversion to CSR


class SparseRows(NamedTuple):
    """As much of a compressed matrix as kernels read, without the cost of SciPy's constructor."""

    data: Array
    indices: Array
    indptr: Array
    shape: tuple[int, int]
    format: str = "csr"


@dataclass(frozen=True)
class LinearLikelihood:
    """log p(x, class) = weights · x + intercept.

    Without smoothing some probabilities are zero, and 0 × log 0 must not become NaN. They are left
    out of the weights, and a class is impossible where the linear form `vetoes` is positive.
    """

    weights: Array  # (classes, features), in Fortran order
    intercept: Array
    vetoes: tuple[Array, Array] | None = None
    threshold: float | None = None  # a value counts as 1 above it, and as 0 otherwise

    def joint(self, features: Matrix) -> Array:
        scores = self._apply(self._score, features)
        if self.vetoes is not None:
            scores[self._veto_form.joint(features) > 0] = -np.inf
        return scores

    def highest(self, features: Matrix) -> Array | None:
        return self._apply(self._classify, features) if self.vetoes is None else None

    def _apply(self, function: Callable[[Matrix], Array], X: Matrix) -> Array:
        """``function(X)``, with the threshold applied, on blocks that stay in cache if dense."""
        if type(X) is not np.ndarray:
            if is_by_column(X) and len(self.weights) > _MOST_CLASSES_BY_COLUMN:
                X = X.tocsr()
            if self.threshold is not None:
                present = (X.data > self.threshold).astype(np.float32)
                X = SparseRows(present, X.indices, X.indptr, X.shape, X.format)
            return function(X)

        def apply(block: Array) -> Array:
            return function(block if self.threshold is None else _present(block, self.threshold))

        n_classes, n_features = self.weights.shape
        # Each block reads all the weights, so a larger model needs more rows to repay that.
        n_rows = max(2 * IN_CACHE // (n_features + n_classes), min(4 * n_classes + 16, 512))
        if self.threshold is None and X.dtype == np.float64:  # no copy, and BLAS likes few calls
            n_rows = max(n_rows, 16 * IN_CACHE // n_classes)
        return map_rows(apply, X, n_rows * n_features)

    def _score(self, X: Matrix) -> Array:
        if is_by_column(X):
            return self._score_by_column(X)
        if self._suits_bands(X):
            return self._score_by_band(X)
        return linear_scores(*self._pair(X), self.intercept)

    def _score_by_column(self, X: Matrix) -> Array:
        scores = np.tile(self.intercept, (X.shape[0], 1))
        columns = Rows(SparseRows(X.data, X.indices, X.indptr, X.shape[::-1]), False)
        bayes.add_scores_by_column(columns, np.asfortranarray(self.weights), scores)
        return scores

    def _suits_bands(self, X: Matrix) -> bool:
        """Whether sparse rows read a table that is too large for the cache several times over."""
        is_large = len(self.weights) > 2 * _BAND and self.weights.size > MOST_CELLS
        return is_large and type(X) is not np.ndarray and len(X.data) > 8 * X.shape[1]

    def _score_by_band(self, X: Matrix) -> Array:
        """All the rows meet a few classes at a time, whose weights stay in cache."""
        scores = np.empty((X.shape[0], len(self.weights)))
        for band in blocks(len(self.weights), 1, _BAND):
            weights = np.asfortranarray(self.weights[band])
            scores[:, band] = linear_scores(X, weights, self.intercept[band])
        return scores

    def _classify(self, X: Matrix) -> Array:
        if is_by_column(X):
            return np.asarray(self._score_by_column(X).argmax(axis=1))
        n_classes, n_features = self.weights.shape
        # A sparse batch must be large enough to repay the float32 copy of the weights.
        repays = type(X) is not np.ndarray and len(X.data) >= n_features
        if not repays or X.shape[0] < _SCREENED_ROWS or n_classes < _SCREENED_CLASSES:
            return linear_argmax(*self._pair(X), self.intercept)
        choices, exact = np.empty(X.shape[0], np.intp), Weights(self.weights, self.intercept)
        bayes.classify_by_screening(X, *self._rough_weights, exact, choices)
        return choices

    def _pair(self, X: Matrix) -> tuple[Matrix, Array]:
        """`X` and the weights, in the types and orders that multiply quickest."""
        if type(X) is not np.ndarray:
            return X, self.weights
        n_classes, n_features = self.weights.shape
        if n_classes <= _FEW_CLASSES and n_features >= _WIDE and is_by_row(X):
            return X, self._weights_by_class
        return X.astype(np.float64, copy=False), self.weights

    @cached_property
    def _weights_by_class(self) -> Array:
        return np.ascontiguousarray(self.weights)

    @cached_property
    def _rough_weights(self) -> tuple[Array, float]:
        """A float32 copy whose lines are whole, aligned vectors, and a bound on its values."""
        n_classes, n_features = self.weights.shape
        size = n_features * -(-n_classes // 8) * 8
        rough = aligned_zeros(size, np.float32).reshape(n_features, -1)
        return rough, max(1.0, bayes.round_weights(np.asfortranarray(self.weights), rough))

    @cached_property
    def _veto_form(self) -> "LinearLikelihood":
        assert self.vetoes is not None
        return LinearLikelihood(*self.vetoes, None, self.threshold)


def _present(values: Array, threshold: float) -> Array:
    # NumPy would compare integers with a float by converting each.
    limit = math.floor(threshold) if values.dtype.kind in "iu" else threshold
    return np.asarray((values > limit).view(np.uint8))


def linear_likelihood(
    log_shares: Array, intercept: Array, settings: Settings, threshold: float | None = None
) -> LinearLikelihood:
    """The likelihood in which each occurrence of a feature adds its log share."""
    if not may_be_zero(settings):
        return LinearLikelihood(log_shares, intercept, None, threshold)
    impossible = np.isinf(log_shares)
    vetoes = impossible.astype(np.float64), np.zeros(len(intercept))
    return LinearLikelihood(np.where(impossible, 0, log_shares), intercept, vetoes, threshold)


def may_be_zero(settings: Settings) -> bool:
    return bool(np.min(settings["alpha"]) < _LEAST_SAFE_ALPHA)
