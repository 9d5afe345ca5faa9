"""Naive Bayes for continuous features."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fastuml._core.derived import derived
from fastuml._data import Labelling, check_real
from fastuml._data.numbers import require_finite
from fastuml._data.types import Array, CostLike, Matrix, MatrixLike, Seed, VectorLike
from fastuml._kernels import bayes
from fastuml._kernels.gate import all_finite
from fastuml._kernels.rows import Rows
from fastuml.naive_bayes._base import NaiveBayes, Settings, Statistics, check_prior, log_prior
from fastuml.naive_bayes._blocks import (
    IN_CACHE,
    MOST_CELLS,
    by_row,
    check_stored,
    is_by_row,
    labelled_blocks,
    map_rows,
    unscanned_floats,
)

_LEAST_SMOOTHING = np.finfo(np.float64).eps ** 2  # below it, a spread is only rounding
_LEAST_VARIANCE = np.finfo(np.float64).tiny
_MOST_WORK = 1 << 28  # cells × classes between two chances for Ctrl-C
_NARROW, _FEW_CLASSES, _FEW_ROWS = 64, 4, 16  # where `bayes.gaussian_choices` is quicker


@dataclass(frozen=True)
class GaussianLikelihood:
    """log p(x, class) = intercept - ‖scales (x - means)‖², over the features that vary.

    A feature that was constant in training says nothing about the class. Its term is the same for
    all, but can be so large as to round the others away, so it is kept apart in `shared`.
    """

    means: Array  # (classes, features)
    variances: Array
    floors: Array  # (features,)
    constant: Array  # the positions of such features
    scales: Array
    intercept: Array

    def joint(self, features: Matrix) -> Array:
        return self._apply(self._score, features)

    def highest(self, features: Matrix) -> Array | None:
        n_rows, width = features.shape
        if width > _NARROW or len(self.means) <= _FEW_CLASSES or n_rows < _FEW_ROWS:
            return None
        choices = self._apply(self._choose, features)
        return choices if choices.min() >= 0 else None

    def shared(self, features: Matrix) -> Array:
        means, variances = self.means[0, self.constant], self.variances[0, self.constant]

        def log_density(values: Matrix) -> Array:
            with np.errstate(over="ignore"):
                terms = (_densify(values) - means) ** 2 / variances + np.log(2 * np.pi * variances)
                return np.asarray(-0.5 * terms.sum(axis=1))

        return map_rows(log_density, features[:, self.constant])

    def _apply(self, function: Callable[[Rows], Array], X: Matrix) -> Array:
        # Expanding the square would suit sparse rows, but cancels badly where a variance is small.
        n_cells = MOST_CELLS // 4
        if type(X) is np.ndarray:
            n_cells = MOST_CELLS if is_by_row(X) else 2 * IN_CACHE
        n_cells = min(n_cells, _MOST_WORK // len(self.means))
        return map_rows(lambda block: function(Rows(by_row(_densify(block)), False)), X, n_cells)

    def _score(self, rows: Rows) -> Array:
        scores = np.empty((rows.n_rows, len(self.means)))
        bayes.gaussian_scores(rows, self.means, self.scales, self.intercept, scores)
        return scores

    def _choose(self, rows: Rows) -> Array:
        choices = np.empty(rows.n_rows, np.intp)
        bayes.gaussian_choices(rows, self.means, self.scales, self.intercept, choices)
        return choices


class GaussianNB(NaiveBayes):
    """Naive Bayes in which each feature is normal within each class.

    Means and variances come from one pass of Welford's update, in float64 whatever the input, so a
    large offset costs no accuracy. Rescaling a feature changes no prediction.

    Parameters
    ----------
    priors : array of shape (classes,), optional
        The probability of each class. By default it follows their weights in the data.
    var_smoothing : float, default=1e-9
        This share of each feature's own variance is added to its variance in every class.
    cost : array, dict, DataFrame or CostMatrix, optional
        ``cost[true, predicted]``. `predict` takes the class or action of least expected cost.

    Attributes
    ----------
    classes_, class_count_, class_prior_ : arrays of shape (classes,)
    theta_, var_ : arrays of shape (classes, features)
        Means, and variances with `epsilon_` added.
    epsilon_ : array of shape (features,)

    Examples
    --------
    >>> model = GaussianNB().fit([[1.0], [3.0], [6.0], [8.0]], ["low", "low", "high", "high"])
    >>> model.theta_.ravel(), model.predict([[4.0]])
    (array([7., 2.]), array(['low'], dtype='<U4'))
    """

    _likelihood: GaussianLikelihood

    def __init__(
        self, *, priors: VectorLike = None, var_smoothing: float = 1e-9, cost: CostLike = None
    ) -> None:
        self.priors = priors
        self.var_smoothing = var_smoothing
        self.cost = cost

    def _check_settings(self, n_classes: int, n_features: int) -> Settings:
        prior = None if self.priors is None else check_prior(self.priors, "priors", n_classes)
        if prior is not None and not np.isclose(total := np.asarray(self.priors, float).sum(), 1):
            raise ValueError(f"priors must sum to 1, not {total:g}.")
        smoothing = check_real(self.var_smoothing, "var_smoothing", at_least=0)
        return {"prior": prior, "var_smoothing": smoothing}

    def _check_stored(self, X: MatrixLike) -> Matrix:
        return check_stored(X)

    def _check_training(self, X: MatrixLike) -> Matrix:
        return check_stored(X) if (floats := unscanned_floats(X)) is None else floats

    def _count(self, features: Matrix, labelling: Labelling, settings: Settings) -> Statistics:
        shape = len(labelling.classes), features.shape[1]
        counts, means, squares = np.zeros(shape[0]), np.zeros(shape), np.zeros(shape)
        stored = None if type(features) is np.ndarray else np.zeros(shape)
        if labelling.rows is not None and stored is None and features.dtype.kind == "f":
            require_finite(features, features, "X")  # the sums reveal NaN only in rows with weight
        for block in labelled_blocks(features, labelling):
            bayes.add_moments(*block, counts, means, squares, stored)
        if stored is not None:
            means, squares = _pool(stored, means, squares, counts[:, None] - stored, 0, 0)
        return _checked(counts, means, squares)

    def _combine(self, first: Statistics, second: Statistics) -> Statistics:
        a, b = ((s["class_count"][:, None], s["means"], s["squares"]) for s in (first, second))
        return _checked(first["class_count"] + second["class_count"], *_pool(*a, *b))

    def _estimate(self, statistics: Statistics, settings: Settings) -> GaussianLikelihood:
        return next(self._estimates(statistics, [settings]))

    def _estimates(
        self, statistics: Statistics, grid: Sequence[Settings]
    ) -> Iterator[GaussianLikelihood]:
        counts = statistics["class_count"][:, None]
        mean, variance = _overall(statistics)
        varies, constant = variance > 0, np.flatnonzero(variance <= 0)
        # A constant feature has no scale of its own, and borrows the largest.
        units = np.where(varies, variance, variance.max() or 1.0)
        # A declared class with no row yet is taken to look like all the rows.
        means = np.where(counts > 0, statistics["means"], mean)
        within = np.where(counts > 0, statistics["squares"] / np.where(counts, counts, 1), variance)
        for settings in grid:
            floors = units * max(settings["var_smoothing"], _LEAST_SMOOTHING)
            variances = np.maximum(within + floors, _LEAST_VARIANCE)
            log_heights = -0.5 * (np.log(2 * np.pi * variances) @ varies)
            intercept = log_prior(statistics, settings) + log_heights
            scales = varies / np.sqrt(2 * variances)
            yield GaussianLikelihood(means, variances, floors, constant, scales, intercept)

    @derived
    def theta_(self) -> Array:
        return self._likelihood.means

    @derived
    def var_(self) -> Array:
        return self._likelihood.variances

    @derived
    def epsilon_(self) -> Array:
        return self._likelihood.floors

    @derived
    def class_prior_(self) -> Array:
        return np.asarray(np.exp(self.class_log_prior_))

    def _evidence(self, names: list[str]) -> tuple[Array, list[str]]:
        """For `top_features`: each class's means, in units of the spread within classes."""
        centred = self.theta_ - self.theta_.mean(axis=0)
        return centred / np.sqrt(self.class_prior_ @ self.var_), names

    def predict_joint_log_proba(self, X: MatrixLike) -> Array:
        """Return log p(class) + log p(x | class) for each row and class."""
        features, likelihood = self._check_known(X, as_stored=True), self._likelihood
        return np.asarray(likelihood.joint(features) + likelihood.shared(features)[:, None])

    def score_samples(self, X: MatrixLike) -> Array:
        """Return the log density of each row, under the mixture of the classes."""
        return self._log_density(X)

    def sample(self, n_samples: int = 1, *, random_state: Seed = None) -> tuple[Array, Array]:
        """Draw rows and their labels."""
        codes, rng = self._draw_classes(n_samples, random_state)
        return rng.normal(self.theta_[codes], np.sqrt(self.var_)[codes]), self.classes_[codes]


def _densify(X: Matrix) -> Array:
    return np.asarray(X if type(X) is np.ndarray else X.toarray())


def _pool(
    count: Array,
    means: Array,
    squares: Array,
    other_count: Array,
    other_means: Array | float,
    other_squares: Array | float,
) -> tuple[Array, Array]:
    """The means and sums of squared deviations of two groups together."""
    total = count + other_count
    share = other_count / np.where(total > 0, total, 1)
    with np.errstate(over="ignore", invalid="ignore"):
        gap = other_means - means
        return means + share * gap, squares + other_squares + count * share * gap * gap


def _overall(statistics: Statistics) -> tuple[Array, Array]:
    """Each feature's mean and variance over all classes; exactly zero if it is constant."""
    counts, means = statistics["class_count"], statistics["means"]
    total, origin = counts.sum() or 1.0, means[counts.argmax()]
    offsets = means - origin
    centre = (counts / total) @ offsets
    between = (counts / total) @ (offsets - centre) ** 2
    return origin + centre, statistics["squares"].sum(axis=0) / total + between


def _checked(counts: Array, means: Array, squares: Array) -> Statistics:
    if not (all_finite(squares) and np.abs(means).max() < 1e150):
        column = (~np.isfinite(squares) | ~(np.abs(means) < 1e150)).any(axis=0).argmax()
        raise ValueError(f"The variance of column {column} of X overflows. Rescale that column.")
    return {"class_count": counts, "means": means, "squares": squares}
