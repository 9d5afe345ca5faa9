"""Naive Bayes for counts of words: the multinomial model and its complement."""

from typing import Any

import numpy as np
from scipy import sparse

from fastuml._core.derived import derived
from fastuml._data import check_flag, check_integer
from fastuml._data.types import Array, CostLike, Matrix, MatrixLike, Seed, VectorLike
from fastuml.naive_bayes._base import Settings, Statistics, log_prior
from fastuml.naive_bayes._counts import FeatureCountNB
from fastuml.naive_bayes._linear import LinearLikelihood, linear_likelihood, may_be_zero
from fastuml.naive_bayes._smoothing import word_weights
from fastuml.naive_bayes._smoothing_path import CellCounts, Terms, log_ratios, share_lines

_MAX_WEIGHT = 707.0  # minus the logarithm of the least share that a float can hold


class MultinomialNB(FeatureCountNB):
    """Naive Bayes for counts: each class draws a document's words independently.

    p(word | class) = (count of the word in the class + alpha) / (the same, summed over words).
    Fitting costs O(non-zeros + classes × features).

    Parameters
    ----------
    alpha : float or array of shape (features,), default=1.0
        Added to every count. With 0, a word rules out each class that never had it.
    force_alpha : bool, default=True
        If False, raise `alpha` to at least 1e-10.
    fit_prior : bool, default=True
        Whether the prior follows the classes' weights in the data. If False, it is uniform.
    class_prior : array of shape (classes,), default=None
        The prior, in place of either.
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
    feature_count_ : ndarray of shape (classes, features)
        The weighted count of each word in each class.
    feature_log_prob_ : ndarray of shape (classes, features)
        The values of log p(word | class).
    coef_ : ndarray of shape (classes, features)
        The weights in the scores ``x @ coef_.T + intercept_``. They need ``alpha > 0``.
    intercept_ : ndarray of shape (classes,)
        The scores of an empty row.

    See Also
    --------
    ComplementNB : Often more accurate when classes differ in size.
    fastuml.text.BagOfWords : Makes such counts from raw text.

    References
    ----------
    McCallum and Nigam, "A Comparison of Event Models for Naive Bayes Text Classification", 1998.

    Examples
    --------
    >>> model = MultinomialNB().fit([[3, 0], [2, 1], [0, 4]], ["cats", "cats", "dogs"])
    >>> model.predict_proba([[1, 3]]).round(2)
    array([[0.2, 0.8]])
    """

    def __init__(
        self,
        *,
        alpha: float | VectorLike = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: VectorLike = None,
        cost: CostLike = None,
    ) -> None:
        self.alpha = alpha
        self.force_alpha = force_alpha
        self.fit_prior = fit_prior
        self.class_prior = class_prior
        self.cost = cost

    def _estimate(self, statistics: Statistics, settings: Settings) -> LinearLikelihood:
        shares = _weights(statistics, settings["alpha"])
        return linear_likelihood(shares, log_prior(statistics, settings), settings)

    def _path_terms(self, counts: CellCounts, alphas: Array, priors: Array) -> Terms:
        lines, examples = share_lines(counts.values, 0.0)
        slopes = np.log(alphas / (counts.class_totals[:, None] + alphas * counts.shape[1]))
        return Terms(lines, log_ratios(counts.values[examples], 0.0, alphas), slopes, priors)

    @derived
    def feature_log_prob_(self) -> Array:
        return _weights(self._statistics, self._settings["alpha"])

    def score_samples(self, X: MatrixLike) -> Array:
        """Measure how likely each row is, given its length.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (rows, features)
            The rows, with the columns that the model was fitted on.

        Returns
        -------
        ndarray of shape (rows,)
            The values of log p(x | total count). Over all rows of one total, the p sum to one.
        """
        from scipy.special import gammaln

        model = self._fitted()
        counts = sparse.csr_array(model._check_query(X), dtype=np.float64)
        repeats = sparse.csr_array(
            (gammaln(counts.data + 1), counts.indices, counts.indptr), counts.shape
        )
        log_orderings = gammaln(counts.sum(axis=1) + 1) - repeats.sum(axis=1)
        return np.asarray(log_orderings + model._log_density(counts))

    def sample(
        self, n_samples: int = 1, *, length: int | None = None, random_state: Seed = None
    ) -> tuple[Matrix, Array]:
        """Draw rows and their labels from the model.

        Parameters
        ----------
        n_samples : int, default=1
            The number of rows.
        length : int, default=None
            The number of words in a row. By default it is the mean of the training rows.
        random_state : int or generator, default=None
            The seed.

        Returns
        -------
        X : array of shape (n_samples, features)
            The counts. They are sparse if the training rows were.
        y : ndarray of shape (n_samples,)
            Their labels.
        """
        model = self._fitted()
        codes, rng = model._draw_classes(n_samples, random_state)
        if length is None:
            length = max(1, round(model.feature_count_.sum() / (model.class_count_.sum() or 1)))
        words = np.empty((len(codes), check_integer(length, "length")), np.intp)
        for code in np.unique(codes):
            shares, rows = np.exp(model.feature_log_prob_[code]), np.flatnonzero(codes == code)
            words[rows] = rng.choice(len(shares), (len(rows), length), p=shares)
        parts = np.ones(words.size), words.ravel(), np.arange(0, words.size + 1, length)
        X = sparse.csr_array(parts, (len(codes), model.n_features_in_))
        X.sum_duplicates()
        return model._like_training_rows(X), model.classes_[codes]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags


class ComplementNB(FeatureCountNB):
    """Naive Bayes that picks the class whose complement fits a document worst.

    A word's weight for a class is -log p(word | all other classes). Those estimates rest on more
    data, which helps when classes differ in size. It is no model of the data, so it has neither
    `score_samples` nor `sample`, and its probabilities are only normalised scores.

    Parameters
    ----------
    alpha : float or array of shape (features,), default=1.0
        Added to every count.
    force_alpha : bool, default=True
        If False, raise `alpha` to at least 1e-10.
    fit_prior : bool, default=True
        Whether `class_log_prior_` follows the classes' weights. That estimate is not in the scores.
    class_prior : array of shape (classes,), default=None
        A prior whose logarithm is added to the scores. By default they have none.
    norm : bool, default=False
        Scale each class's weights to sum to one. It cannot be used with `class_prior`.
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
    feature_count_ : ndarray of shape (classes, features)
        The weighted count of each word in each class.
    feature_log_prob_ : ndarray of shape (classes, features)
        The weights, -log p(word | all other classes).
    coef_ : ndarray of shape (classes, features)
        The weights in the scores ``x @ coef_.T + intercept_``.
    intercept_ : ndarray of shape (classes,)
        The scores of an empty row.
    feature_all_ : ndarray of shape (features,)
        The weighted count of each word in all classes.

    See Also
    --------
    MultinomialNB : The model of each class from its own rows.

    References
    ----------
    Rennie, Shih, Teevan and Karger, "Tackling the Poor Assumptions of Naive Bayes Text
    Classifiers", 2003.

    Examples
    --------
    >>> ComplementNB().fit([[3, 0], [2, 1], [0, 4]], ["cats", "cats", "dogs"]).predict([[1, 3]])
    array(['dogs'], dtype='<U4')
    """

    def __init__(
        self,
        *,
        alpha: float | VectorLike = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: VectorLike = None,
        norm: bool = False,
        cost: CostLike = None,
    ) -> None:
        self.alpha = alpha
        self.force_alpha = force_alpha
        self.fit_prior = fit_prior
        self.class_prior = class_prior
        self.norm = norm
        self.cost = cost

    def _check_settings(self, n_classes: int, n_features: int) -> Settings:
        settings = super()._check_settings(n_classes, n_features)
        norm, adds_prior = check_flag(self.norm, "norm"), self.class_prior is not None
        if norm and adds_prior:
            raise ValueError(
                "class_prior cannot be used with norm=True, whose scores are not on the scale of a "
                "log probability. Use sample_weight to favour a class."
            )
        return settings | {"norm": norm, "adds_prior": adds_prior}

    def _estimate(self, statistics: Statistics, settings: Settings) -> LinearLikelihood:
        weights = _weights(statistics, settings["alpha"], complement=True)
        if may_be_zero(settings):  # an infinite weight would give NaN; this one outweighs the rest
            np.minimum(weights, _MAX_WEIGHT, out=weights)
        if settings["norm"]:
            sums = weights.sum(axis=1, keepdims=True)
            weights /= np.where(sums > 0, sums, 1)
        return LinearLikelihood(weights, _given_log_prior(statistics, settings))

    def _intercept(self) -> Array:
        return _given_log_prior(self._statistics, self._settings)

    def _path_terms(self, counts: CellCounts, alphas: Array, priors: Array) -> Terms:
        sizes, totals = np.diff(counts.starts), counts.class_totals
        wholes = np.add.reduceat(counts.values, counts.starts[:-1][sizes > 0]).repeat(
            sizes[sizes > 0]
        )
        lines, examples = share_lines(wholes, counts.values)
        gains = log_ratios(wholes[examples], (wholes - counts.values)[examples], alphas)
        slopes = np.log((totals.sum() - totals)[:, None] + alphas * counts.shape[1])
        return Terms(lines, gains, slopes, priors)

    @derived
    def feature_log_prob_(self) -> Array:
        return self._likelihood.weights

    @derived
    def feature_all_(self) -> Array:
        return np.asarray(self.feature_count_.sum(axis=0))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags


def _given_log_prior(statistics: Statistics, settings: Settings) -> Array:
    prior = log_prior(statistics, settings)
    return prior if settings["adds_prior"] else np.zeros(len(prior))


def _weights(statistics: Statistics, alpha: float | Array, *, complement: bool = False) -> Array:
    """log p(word | class) or, for the complement, -log p(word | the other classes)."""
    counts = np.ascontiguousarray(statistics["feature_count"])
    if counts.shape[1] == 1:  # exactly zero, or rounding would break ties between classes
        return np.zeros(counts.shape)
    totals = np.einsum("kj->k", counts)  # several times quicker than `sum`
    smoothing = alpha * counts.shape[1] if isinstance(alpha, float) else alpha.sum()
    if complement:
        return word_weights(counts, alpha, totals.sum() - totals + smoothing, counts.sum(axis=0))
    return word_weights(counts, alpha, totals + smoothing)
