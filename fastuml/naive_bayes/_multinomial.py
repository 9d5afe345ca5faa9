"""Naive Bayes for counts of words: the multinomial model and its complement."""

import warnings
from typing import Any

import numpy as np
from scipy import sparse

from fastuml._core.derived import derived
from fastuml._data import check_flag, check_integer
from fastuml._data.types import Array, CostLike, Matrix, MatrixLike, Seed, VectorLike
from fastuml.naive_bayes._base import Settings, Statistics, log_prior
from fastuml.naive_bayes._counts import FeatureCountNB, require_range, word_weights
from fastuml.naive_bayes._linear import LinearLikelihood, linear_likelihood, may_be_zero

_LOG_OF_LEAST_SHARE = -707.0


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
    class_prior : array of shape (classes,), optional
        The prior, in place of either.
    cost : array, dict, DataFrame or CostMatrix, optional
        ``cost[true, predicted]``. `predict` takes the class or action of least expected cost.

    Attributes
    ----------
    classes_, class_count_, class_log_prior_ : arrays of shape (classes,)
    feature_count_, feature_log_prob_ : arrays of shape (classes, features)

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
        shares = _weights(statistics["feature_count"], settings["alpha"])
        return linear_likelihood(shares, log_prior(statistics, settings), settings)

    @derived
    def feature_log_prob_(self) -> Array:
        return _weights(self._statistics["feature_count"], self._settings["alpha"])

    def score_samples(self, X: MatrixLike) -> Array:
        """Return log p(x | its length): over all rows of one total count, these sum to one."""
        from scipy.special import gammaln

        counts = sparse.csr_array(self._check_known(X), dtype=np.float64)
        require_range(counts, np.inf, "MultinomialNB takes counts")
        repeats = sparse.csr_array(
            (gammaln(counts.data + 1), counts.indices, counts.indptr), counts.shape
        )
        log_orderings = gammaln(counts.sum(axis=1) + 1) - repeats.sum(axis=1)
        return np.asarray(log_orderings + self._log_density(counts))

    def sample(
        self, n_samples: int = 1, *, length: int | None = None, random_state: Seed = None
    ) -> tuple[Matrix, Array]:
        """Draw rows of `length` words, by default the mean of the training rows, and their labels.

        The rows are sparse if the model was fitted on sparse rows.
        """
        codes, rng = self._draw_classes(n_samples, random_state)
        if length is None:
            length = max(1, round(self.feature_count_.sum() / (self.class_count_.sum() or 1)))
        words = np.empty((len(codes), check_integer(length, "length")), np.intp)
        for code in np.unique(codes):
            shares, rows = np.exp(self.feature_log_prob_[code]), np.flatnonzero(codes == code)
            words[rows] = rng.choice(len(shares), (len(rows), length), p=shares)
        parts = np.ones(words.size), words.ravel(), np.arange(0, words.size + 1, length)
        X = sparse.csr_array(parts, (len(codes), self.n_features_in_))
        X.sum_duplicates()
        return self._like_training_rows(X), self.classes_[codes]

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
    alpha, force_alpha, cost
        As in `MultinomialNB`.
    fit_prior, class_prior
        They set `class_log_prior_`, which as in scikit-learn plays no part in the scores.
    norm : bool, default=False
        Scale each class's weights to sum to one.

    Attributes
    ----------
    classes_, class_count_, class_log_prior_ : arrays of shape (classes,)
    feature_count_, feature_log_prob_ : arrays of shape (classes, features)
        The second holds the weights.
    feature_all_ : array of shape (features,)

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
        if self.class_prior is not None:
            warnings.warn(
                "ComplementNB's scores have no prior, so class_prior changes no prediction. "
                "Use cost or sample_weight to favour a class.",
                stacklevel=5,
            )
        return settings | {"norm": check_flag(self.norm, "norm")}

    def _estimate(self, statistics: Statistics, settings: Settings) -> LinearLikelihood:
        weights = _weights(statistics["feature_count"], settings["alpha"], complement=True)
        if may_be_zero(settings):  # an infinite weight would give NaN; this one outweighs the rest
            np.minimum(weights, -_LOG_OF_LEAST_SHARE, out=weights)
        if settings["norm"]:
            sums = weights.sum(axis=1, keepdims=True)
            weights /= np.where(sums > 0, sums, 1)
        return LinearLikelihood(weights, np.zeros(len(weights)))

    @derived
    def feature_log_prob_(self) -> Array:
        return self._estimate(self._statistics, self._settings).weights

    @derived
    def feature_all_(self) -> Array:
        return np.asarray(self.feature_count_.sum(axis=0))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags


def _weights(counts: Array, alpha: float | Array, *, complement: bool = False) -> Array:
    """log p(word | class) or, for the complement, -log p(word | the other classes)."""
    if counts.shape[1] == 1:  # exactly zero, or rounding would break ties between classes
        return np.zeros(counts.shape)
    totals = np.einsum("kj->k", counts)  # several times quicker than `sum`
    smoothing = alpha * counts.shape[1] if isinstance(alpha, float) else alpha.sum()
    if complement:
        return word_weights(counts, alpha, totals.sum() - totals + smoothing, counts.sum(axis=0))
    return word_weights(counts, alpha, totals + smoothing)
