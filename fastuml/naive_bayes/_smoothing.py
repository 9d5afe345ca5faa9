"""Additive smoothing: probabilities that are counts plus `alpha`, over their total."""

import warnings
from numbers import Real
from typing import Any

import numpy as np

from fastuml._core.storage import require_array
from fastuml._core.threads import chunks
from fastuml._data import check_flag, check_numbers, check_real
from fastuml._data.numbers import refuse_cell
from fastuml._data.types import Array, VectorLike
from fastuml._kernels import bayes
from fastuml.naive_bayes._base import NaiveBayes, Settings, check_prior
from fastuml.naive_bayes._blocks import CELLS_PER_CALL, new_table

MAX_COUNT = 1e100
_MIN_UNFORCED_ALPHA = 1e-10


class SmoothedNB(NaiveBayes):
    """A model whose probabilities are counts plus `alpha`, over their total."""

    alpha: float | VectorLike
    force_alpha: bool
    fit_prior: bool
    class_prior: VectorLike

    def _check_settings(self, n_classes: int, n_features: int) -> Settings:
        prior = (
            None if check_flag(self.fit_prior, "fit_prior") else np.full(n_classes, 1 / n_classes)
        )
        if self.class_prior is not None:
            prior = check_prior(self.class_prior, "class_prior", n_classes)
        return {"alpha": self._check_alpha(n_features), "prior": prior}

    def _check_alpha(self, n_features: int) -> float | Array:
        alpha: Any
        if isinstance(self.alpha, Real | str) or self.alpha is None:
            alpha = least = check_real(self.alpha, "alpha", at_least=0, below=MAX_COUNT)
        else:
            alpha = check_numbers(self.alpha, "alpha").copy()
            if alpha.shape != (n_features,):
                raise ValueError(f"alpha has shape {alpha.shape}, but X has {n_features} features.")
            if (least := alpha.min()) < 0:
                refuse_cell("alpha", alpha, (alpha.argmin(),), "a negative value")
        if not check_flag(self.force_alpha, "force_alpha") and least < _MIN_UNFORCED_ALPHA:
            warnings.warn(f"force_alpha=False raises alpha to {_MIN_UNFORCED_ALPHA}.", stacklevel=9)
            alpha = np.maximum(alpha, _MIN_UNFORCED_ALPHA)
        return alpha if np.ndim(alpha) else float(alpha)

    def _check_fit(self) -> None:
        super()._check_fit()
        if not isinstance(alpha := self._settings["alpha"], float):
            require_array(alpha, "alpha", (self.n_features_in_,), np.float64)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # on the continuous data of scikit-learn's checks
        return tags


def log_shares(counts: Array, totals: Array, undefined: float | Array) -> Array:
    """log(counts / totals), in Fortran order. A share of 0/0 is taken as `undefined`."""
    shares = np.full(counts.shape, undefined, order="F")
    np.divide(counts, totals, out=shares, where=totals > 0)
    with np.errstate(divide="ignore"):
        np.log(shares, out=shares)
    return shares


def word_weights(
    counts: Array, alpha: float | Array, totals: Array, whole: Array | None = None
) -> Array:
    """log((counts + alpha) / totals), in Fortran order, with no logarithm for a count of zero.

    Given each feature's `whole`, it is minus that of ``whole - counts``. `alpha` may differ by
    feature, and `totals` by class. Where a total is zero, all shares are equal.
    """
    n_classes, n_features = counts.shape
    sign, base = (1, 0.0) if whole is None else (-1, whole)
    by_feature = np.broadcast_to(base, n_features), np.broadcast_to(alpha, n_features)
    weights, log_totals = new_table(counts.shape, "F"), np.log(np.where(totals > 0, totals, 1))
    for block in chunks(n_features, n_classes, CELLS_PER_CALL):
        bayes.word_weights(counts, block.start, block.stop, sign, *by_feature, log_totals, weights)
    weights[np.flatnonzero(totals <= 0)] = -sign * np.log(n_features)
    return weights
