"""Naive Bayes for continuous features."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from fastuml._core.derived import derived
from fastuml._data import check_real
from fastuml._data.dataset import Dataset
from fastuml._data.types import Array, CostLike, Matrix, MatrixLike, Seed, VectorLike
from fastuml._kernels import bayes
from fastuml._kernels.gate import all_finite
from fastuml._kernels.rows import Rows
from fastuml.naive_bayes._base import (
    NumericNB,
    Settings,
    Statistics,
    check_prior,
    log_prior,
    require_tables,
)
from fastuml.naive_bayes._blocks import (
    CELLS_IN_CACHE,
    CELLS_PER_CALL,
    by_row,
    is_by_row,
    labelled_blocks,
    map_rows,
    read_stored,
    require_finite_floats,
)

_MIN_SMOOTHING = np.finfo(np.float64).eps ** 2  # below it, a spread is only rounding
_MIN_VARIANCE = np.finfo(np.float64).tiny
_WORK_PER_CALL = 1 << 28  # cells × classes between two chances for Ctrl-C
# Where `bayes.gaussian_choices` is quicker than all the scores.
_MAX_FEATURES, _MIN_CLASSES, _MIN_ROWS = 64, 5, 16


@dataclass(frozen=True)
class GaussianLikelihood:
    """log p(x, class) = intercept - ‖scales (x - means)‖², over the features that vary.

    A feature that was constant in training says nothing about the class. Its term is the same for
    all, but can be so large as to round the others away, so it is kept apart in `shared`.
    """

    means: Array  # (classes, features)
    constant: Array  # the positions of such features
    epsilons: Array  # (features,)
    variances: Array
    scales: Array
    intercept: Array

    def joint(self, features: Matrix) -> Array:
        def score(rows: Rows) -> Array:
            scores = np.empty((rows.n_rows, len(self.means)))
            bayes.gaussian_scores(rows, self.means, self.scales, self.intercept, scores)
            return scores

        return _in_blocks(score, features, len(self.means))

    def highest(self, features: Matrix) -> Array | None:
        choices = _choose(self.means, self.scales[None], self.intercept[None], features)
        return None if choices is None else choices[0]

    def shared(self, features: Matrix) -> Array:
        means, variances = self.means[0, self.constant], self.variances[0, self.constant]

        def log_density(values: Matrix) -> Array:
            with np.errstate(over="ignore"):
                terms = (_densify(values) - means) ** 2 / variances + np.log(2 * np.pi * variances)
                return np.asarray(-0.5 * terms.sum(axis=1))

        return map_rows(log_density, features[:, self.constant])


def _choose(means: Array, scales: Array, intercepts: Array, X: Matrix) -> Array | None:
    """The best classes (models, rows) under models of the same means, if quick to find."""
    if X.shape[1] > _MAX_FEATURES or intercepts.size < _MIN_CLASSES or X.shape[0] < _MIN_ROWS:
        return None

    def choose(rows: Rows) -> Array:
        choices = np.empty((rows.n_rows, len(scales)), np.intp)
        bayes.gaussian_choices(rows, means, scales, intercepts, choices)
        return choices

    choices = _in_blocks(choose, X, intercepts.size)
    return choices.T if choices.min() >= 0 else None


def _in_blocks(function: Callable[[Rows], Array], X: Matrix, n_classes: int) -> Array:
    # Expanding the square would suit sparse rows, but cancels badly where a variance is small.
    n_cells = CELLS_PER_CALL // 4
    if type(X) is np.ndarray:
        n_cells = CELLS_PER_CALL if is_by_row(X) else 2 * CELLS_IN_CACHE
    n_cells = min(n_cells, _WORK_PER_CALL // n_classes)
    return map_rows(lambda block: function(Rows(by_row(_densify(block)), False)), X, n_cells)


class GaussianNB(NumericNB):
    """Naive Bayes in which each feature is normal within each class.

    Means and variances come from one pass of Welford's update, in float64 whatever the input, so a
    large offset costs no accuracy. Rescaling a feature changes no prediction.

    Parameters
    ----------
    priors : array of shape (classes,), default=None
        The probability of each class. By default it follows their weights in the data.
    var_smoothing : float, default=1e-9
        This share of each feature's own variance is added to its variance in every class.
    cost : array, dict, DataFrame or CostMatrix, default=None
        With ``cost[true, predicted]``, `predict` takes the class or action of least expected cost.

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
        The sorted labels.
    class_count_ : ndarray of shape (classes,)
        The total weight of each class's rows.
    class_log_prior_ : ndarray of shape (classes,)
        The logarithm of the prior.
    class_prior_ : ndarray of shape (classes,)
        The prior.
    theta_ : ndarray of shape (classes, features)
        The means.
    var_ : ndarray of shape (classes, features)
        The variances, with `epsilon_` added.
    epsilon_ : ndarray of shape (features,)
        What `var_smoothing` adds to the variance of each feature.
    varies_ : ndarray of shape (features,)
        Whether each feature varied in training. A constant one plays no part in the probabilities.

    See Also
    --------
    CategoricalNB : Naive Bayes for features that are categories.

    Examples
    --------
    >>> model = GaussianNB().fit([[1.0], [3.0], [6.0], [8.0]], ["low", "low", "high", "high"])
    >>> model.theta_.ravel(), model.predict([[4.0]])
    (array([7., 2.]), array(['low'], dtype='<U4'))
    """

    _likelihood: GaussianLikelihood
    _check_features = staticmethod(read_stored)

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

    def _summarise(self, data: Dataset) -> Statistics:
        require_tables(*(shape := (len(data.classes), data.n_features)))
        counts, means, squares = np.zeros(shape[0]), np.zeros(shape), np.zeros(shape)
        stored = None if type(data.X) is np.ndarray else np.zeros(shape)
        for block in labelled_blocks(data):
            bayes.add_moments(*block, counts, means, squares, stored)
        if data.subset is not None or not all_finite(squares):  # only rows that count are summed
            data._features.remember("finite", partial(require_finite_floats, data.X))
        if stored is not None:
            means, squares = _pool(stored, means, squares, counts[:, None] - stored, 0, 0)
        return _checked(counts, means, squares)

    def _merge(self, first: Statistics, second: Statistics) -> Statistics:
        a, b = ((s["class_count"][:, None], s["means"], s["squares"]) for s in (first, second))
        return _checked(first["class_count"] + second["class_count"], *_pool(*a, *b))

    def _estimate(self, statistics: Statistics, settings: Settings) -> GaussianLikelihood:
        means, constant, by_model = _smooth(statistics, [settings])
        return GaussianLikelihood(means, constant, *(each[0] for each in by_model))

    @classmethod
    def _apply_each(cls, models: Sequence[Self], method: str, X: MatrixLike) -> Iterator[Array]:
        """The models of a fold differ only in their settings, so one pass decides for them all."""
        first, has_costs = models[0], any(model._decision_cost is not None for model in models)
        if method == "_decide" and not has_costs and first.n_features_in_ <= _MAX_FEATURES:
            means, _, by_model = _smooth(first._statistics, [model._settings for model in models])
            choices = _choose(means, by_model[2], by_model[3], first._check_query(X))
            if choices is not None:
                return iter(choices)
        return super()._apply_each(models, method, X)

    def _check_fit(self) -> None:
        super()._check_fit()
        self._require_by_class("means", self.n_features_in_)
        self._require_by_class("squares", self.n_features_in_)

    @derived
    def varies_(self) -> Array:
        return np.asarray(self._likelihood.scales[0] > 0)

    @derived
    def theta_(self) -> Array:
        return self._likelihood.means

    @derived
    def var_(self) -> Array:
        return self._likelihood.variances

    @derived
    def epsilon_(self) -> Array:
        return self._likelihood.epsilons

    @derived
    def class_prior_(self) -> Array:
        return np.asarray(np.exp(self.class_log_prior_))

    def _evidence(self, names: list[str]) -> tuple[Array, list[str]]:
        """For `top_features`: each class's means, in units of the spread within classes."""
        centred = self.theta_ - self.theta_.mean(axis=0)
        return centred / np.sqrt(self.class_prior_ @ self.var_), names

    def _joint(self, features: Matrix) -> Array:
        likelihood = self._likelihood
        return np.asarray(likelihood.joint(features) + likelihood.shared(features)[:, None])

    def score_samples(self, X: MatrixLike) -> Array:
        """Measure how likely each row is.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (rows, features)
            The rows, with the columns that the model was fitted on.

        Returns
        -------
        ndarray of shape (rows,)
            The log density of each row, under the mixture of the classes.
        """
        return self._log_density(X)

    def sample(self, n_samples: int = 1, *, random_state: Seed = None) -> tuple[Array, Array]:
        """Draw rows and their labels from the model.

        Parameters
        ----------
        n_samples : int, default=1
            The number of rows.
        random_state : int or generator, default=None
            The seed.

        Returns
        -------
        X : array of shape (n_samples, features)
            The rows.
        y : ndarray of shape (n_samples,)
            Their labels.
        """
        model = self._fitted()
        codes, rng = model._draw_classes(n_samples, random_state)
        return rng.normal(model.theta_[codes], np.sqrt(model.var_)[codes]), model.classes_[codes]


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


def _smooth(statistics: Statistics, settings: list[Settings]) -> tuple[Array, Array, list[Array]]:
    """The fields of `GaussianLikelihood`. The last four have a first axis for the `settings`."""
    counts = statistics["class_count"][:, None]
    mean, variance = _overall(statistics)
    varies = variance > 0
    # A constant feature has no scale of its own, and borrows the largest.
    units = np.where(varies, variance, variance.max() or 1.0)
    # A declared class with no row yet is taken to look like all the rows.
    means = np.ascontiguousarray(np.where(counts > 0, statistics["means"], mean))
    within = np.where(counts > 0, statistics["squares"] / np.where(counts, counts, 1), variance)
    epsilons = np.outer([max(each["var_smoothing"], _MIN_SMOOTHING) for each in settings], units)
    variances = np.maximum(within + epsilons[:, None], _MIN_VARIANCE, order="C")
    priors = np.array([log_prior(statistics, each) for each in settings])
    intercepts = priors - 0.5 * (np.log(2 * np.pi * variances) @ varies)
    scales = varies / np.sqrt(2 * variances)
    return means, np.flatnonzero(~varies), [epsilons, variances, scales, intercepts]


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
