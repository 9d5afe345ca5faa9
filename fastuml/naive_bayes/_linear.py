"""The likelihood of every discrete model, whose logarithm is linear in a row."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fastuml._data.types import Array, Matrix
from fastuml._kernels import bayes
from fastuml._kernels.rows import Weights
from fastuml._linear.scoring import linear_argmax, linear_scores
from fastuml._linear.storage import aligned_zeros
from fastuml.naive_bayes._base import Settings
from fastuml.naive_bayes._blocks import CELLS_IN_CACHE, is_by_column, map_rows

_MIN_SAFE_ALPHA = 1e-100  # from here up, no share of the counts that we accept underflows
_MIN_SCREENED_ROWS, _MIN_SCREENED_CLASSES = 64, 5


class SparseRows:
    """As much of a CSR matrix as kernels read, without the cost of SciPy's constructor."""

    format = "csr"

    def __init__(self, arrays: tuple[Array, Array, Array], shape: tuple[int, int]) -> None:
        (self.data, self.indices, self.indptr), self.shape = arrays, shape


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
            if self.threshold is not None:
                present = (X.data > self.threshold).astype(np.float32)
                container = type(X) if is_by_column(X) else SparseRows  # SciPy multiplies CSC
                X = container((present, X.indices, X.indptr), X.shape)
            return function(X)

        def apply(block: Array) -> Array:
            values = block if self.threshold is None else _present(block, self.threshold)
            return function(values.astype(np.float64, copy=False))

        n_classes, n_features = self.weights.shape
        # Each block reads all the weights, so a larger model needs more rows to repay that.
        n_rows = max(2 * CELLS_IN_CACHE // (n_features + n_classes), min(4 * n_classes + 16, 512))
        if self.threshold is None and X.dtype == np.float64:  # no copy, and BLAS likes few calls
            n_rows = max(n_rows, 16 * CELLS_IN_CACHE // n_classes)
        return map_rows(apply, X, n_rows * n_features)

    def _score(self, X: Matrix) -> Array:
        return linear_scores(X, self.weights, self.intercept)

    def _classify(self, X: Matrix) -> Array:
        """Scoring in float32 first is about twice as quick, if the rows repay that copy."""
        n_classes, n_features = self.weights.shape
        if (
            getattr(X, "format", None) != "csr"
            or len(X.data) < n_features
            or X.shape[0] < _MIN_SCREENED_ROWS
            or n_classes < _MIN_SCREENED_CLASSES
        ):
            return linear_argmax(X, self.weights, self.intercept)
        choices, exact = np.empty(X.shape[0], np.intp), Weights(self.weights, self.intercept)
        bayes.classify_by_screening(X, *self._float32_weights, exact, choices)
        return choices

    @cached_property
    def _float32_weights(self) -> tuple[Array, float]:
        """A float32 copy whose lines are whole, aligned vectors, and a bound on its values."""
        n_classes, n_features = self.weights.shape
        size = n_features * -(-n_classes // 8) * 8
        rounded = aligned_zeros(size, np.float32).reshape(n_features, -1)
        return rounded, max(1.0, bayes.round_weights(np.asfortranarray(self.weights), rounded))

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
    """Whether there is so little smoothing that a probability can be zero."""
    alpha = settings["alpha"]
    return bool((alpha if isinstance(alpha, float) else alpha.min()) < _MIN_SAFE_ALPHA)
