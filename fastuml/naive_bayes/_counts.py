"""What the models of counts share: smoothing and counting."""

import warnings
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from fastuml._core.derived import derived
from fastuml._data import Labelling, check_flag, check_numbers, check_real
from fastuml._data.numbers import refuse_cell, require_finite
from fastuml._data.types import Array, Matrix, MatrixLike, VectorLike
from fastuml._kernels import bayes
from fastuml._kernels.rows import Rows
from fastuml.naive_bayes._base import NaiveBayes, Settings, Statistics, check_prior
from fastuml.naive_bayes._blocks import (
    MOST_CELLS,
    blocks,
    check_stored,
    is_by_column,
    labelled_blocks,
    new_table,
    read_rows,
    unscanned_floats,
)

_LEAST_UNFORCED_ALPHA = 1e-10
_LARGEST_COUNT = 1e100
_LARGEST_USUAL_VALUE = 1e38  # it fits float32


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
    for block in blocks(n_features, n_classes, MOST_CELLS):
        bayes.word_weights(counts, block.start, block.stop, sign, *by_feature, log_totals, weights)
    weights[np.flatnonzero(totals <= 0)] = -sign * np.log(n_features)
    return weights


def require_range(X: Matrix, highest: float, why: str) -> float:
    """Refuse values outside [0, `highest`], and return the largest."""
    values = X if type(X) is np.ndarray else X.data
    # As unsigned integers, numbers keep their order and negative ones come last: one pass does.
    most = values.view(f"u{values.itemsize}").max(initial=0).view(values.dtype)
    if np.signbit(most) and most == 0:
        most = values.max()
    if not 0 <= float(most) <= highest:
        rows, columns = (most == X).nonzero()
        name = "Negative values in data: X" if most < 0 else "X"
        refuse_cell(name, X, (rows[0], columns[0]), f"{most:g} ({why})")
    return float(most)


def _add_counts(
    X: Matrix, labelling: Labelling, threshold: float | None, ceiling: float, counts: Array
) -> tuple[Array, bool]:
    """Add to `counts`; return each class's weight, and whether all of `X` is in [0, `ceiling`]."""
    labels, limits = (labelling.codes, labelling.weights), (threshold, ceiling)
    documents = np.zeros(len(counts))
    if is_by_column(X):
        # Compare in the type of the values, as the other kernels do.
        limits = threshold and float(X.dtype.type(threshold)), ceiling
        add = partial(bayes.add_sparse_columns, Rows(X.T, False))
    elif _is_dense_floats(X) and not X.flags.c_contiguous:
        add = partial(bayes.add_dense_columns, X)
    else:
        rows = labelled_blocks(X, labelling)
        within = [bayes.add_counts(*block, *limits, documents, counts) for block in rows]
        return documents, all(within)
    # Bands of eight columns, which the dense kernel reads together.
    bands = blocks(-(-X.shape[1] // 8), 8 * X.size // X.shape[1], MOST_CELLS)
    within = [
        add(8 * b.start, min(8 * b.stop, X.shape[1]), *labels, *limits, counts) for b in bands
    ]
    return documents + np.bincount(*labels, minlength=len(counts)), all(within)


def _is_dense_floats(X: Matrix) -> bool:
    return type(X) is np.ndarray and X.dtype.kind == "f"


def _heaviest(labelling: Labelling) -> float:
    return 1.0 if labelling.weights is None else float(labelling.weights.max())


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
            alpha = least = check_real(self.alpha, "alpha", at_least=0, below=_LARGEST_COUNT)
        else:
            alpha = check_numbers(self.alpha, "alpha").copy()
            if alpha.shape != (n_features,):
                raise ValueError(f"alpha has shape {alpha.shape}, but X has {n_features} features.")
            if (least := alpha.min()) < 0:
                refuse_cell("alpha", alpha, (alpha.argmin(),), "a negative value")
        if not check_flag(self.force_alpha, "force_alpha") and least < _LEAST_UNFORCED_ALPHA:
            warnings.warn(
                f"force_alpha=False raises alpha to {_LEAST_UNFORCED_ALPHA}.", stacklevel=5
            )
            alpha = np.maximum(alpha, _LEAST_UNFORCED_ALPHA)
        return alpha if np.ndim(alpha) else float(alpha)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # on the continuous data of scikit-learn's checks
        return tags


class FeatureCountNB(SmoothedNB):
    """A model whose statistics are "feature_count", the sum of each class's rows."""

    def _check_stored(self, X: MatrixLike) -> Matrix:
        return check_stored(X, allow_csc=True)

    def _check_training(self, X: MatrixLike) -> Matrix:
        return self._check_stored(X) if (floats := unscanned_floats(X)) is None else floats

    def _ceiling(self, settings: Settings) -> float:
        """From zero up to this, a value is sure to pass `_check_counts`."""
        return _LARGEST_USUAL_VALUE

    def _check_counts(self, features: Matrix, settings: Settings) -> float:
        """Refuse values that the model cannot count; return the most that one adds."""
        return require_range(features, np.inf, f"{type(self).__name__} takes counts")

    def _count(self, features: Matrix, labelling: Labelling, settings: Settings) -> Statistics:
        counts = new_table((len(labelling.classes), features.shape[1]), "C", zeroed=True)
        limits = settings.get("threshold"), self._ceiling(settings)
        documents, is_usual = _add_counts(features, labelling, *limits, counts)
        if not is_usual or _heaviest(labelling) * _LARGEST_USUAL_VALUE > _LARGEST_COUNT:
            if _is_dense_floats(features):
                require_finite(features, features, "X")
            self._check_batch(features, labelling, settings)
        return {"class_count": documents, "feature_count": counts}

    def _absorb(self, features: Matrix, labelling: Labelling, state: dict[str, Any]) -> None:
        """In place, so that a batch costs its non-zeros and not classes × features."""
        settings, earlier = state["_settings"], self._settings.get("threshold")
        if settings.get("threshold") != earlier:
            raise ValueError(f"The rows so far were counted with binarize={earlier}. Call fit.")
        self._check_batch(features, labelling, settings)
        # A model that was loaded as a memory map is read-only.
        statistics = {name: np.require(a, requirements="W") for name, a in self._statistics.items()}
        rows, order = read_rows(features, labelling)
        self._update_fit(**state, _statistics=statistics)
        # One call that cannot fail, so that Ctrl-C finds the batch wholly in or wholly out.
        labels = labelling.codes, labelling.weights
        outputs = statistics["class_count"], statistics["feature_count"]
        bayes.add_counts(rows, order, *labels, settings.get("threshold"), np.inf, *outputs)

    def _check_batch(self, features: Matrix, labelling: Labelling, settings: Settings) -> None:
        if max(1.0, self._check_counts(features, settings)) * _heaviest(labelling) > _LARGEST_COUNT:
            raise ValueError("X times sample_weight exceeds 1e100, so sums could overflow.")

    def _combine(self, first: Statistics, second: Statistics) -> Statistics:
        return {name: first[name] + second[name] for name in first}

    @derived
    def feature_count_(self) -> Array:
        return np.asarray(self._statistics["feature_count"])
