"""Naive Bayes for features that are present or absent."""

import numpy as np
from scipy import sparse
from sklearn.utils.metaestimators import available_if

from fastuml._core.derived import derived
from fastuml._core.threads import chunks
from fastuml._data import check_flag, check_real
from fastuml._data.types import Array, CostLike, Matrix, MatrixLike, Seed, VectorLike
from fastuml._kernels import bayes
from fastuml.naive_bayes._base import Settings, Statistics, log_prior
from fastuml.naive_bayes._blocks import CELLS_PER_CALL, new_table, require_finite_floats
from fastuml.naive_bayes._counting import require_range
from fastuml.naive_bayes._counts import FeatureCountNB
from fastuml.naive_bayes._linear import LinearLikelihood, linear_likelihood, may_be_zero
from fastuml.naive_bayes._smoothing import log_shares, word_weights
from fastuml.naive_bayes._smoothing_path import CellCounts, Terms, log_ratios, share_lines


def _is_generative(model: "BernoulliNB") -> bool:
    if not model.absent_words:
        raise AttributeError("With absent_words=False the scores are not a distribution of rows.")
    return True


class BernoulliNB(FeatureCountNB):
    """Naive Bayes for presence: each class includes each word independently.

    p(word | class) = (the class's documents with the word + alpha) / (its documents + 2 alpha).
    A row is scored on the words that it lacks too, but in O(non-zeros × classes).

    Parameters
    ----------
    alpha : float or array of shape (features,), default=1.0
        Added to every count. With 0, a word rules out each class that never had it.
    force_alpha : bool, default=True
        If False, raise `alpha` to at least 1e-10.
    binarize : float or None, default=0.0
        A value above this is present. With None, values must already lie in [0, 1].
    fit_prior : bool, default=True
        Whether the prior follows the classes' weights in the data. If False, it is uniform.
    class_prior : array of shape (classes,), default=None
        The prior, in place of either.
    absent_words : bool, default=True
        False gives the classroom variant: p = (count + alpha) / (documents + alpha), multiplied
        over the words present only. It has neither `score_samples` nor `sample`.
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
        The weight of the rows of each class that have each word.
    feature_log_prob_ : ndarray of shape (classes, features)
        The values of log p(present | class).
    coef_ : ndarray of shape (classes, features)
        The scores are ``(x > binarize) @ coef_.T + intercept_``. This needs ``alpha > 0``.
    intercept_ : ndarray of shape (classes,)
        The scores of an empty row.

    See Also
    --------
    MultinomialNB : Uses how often each word occurs.

    References
    ----------
    McCallum and Nigam, "A Comparison of Event Models for Naive Bayes Text Classification", 1998.

    Examples
    --------
    >>> import numpy as np
    >>> model = BernoulliNB().fit([[1, 0], [1, 1], [0, 1]], ["cats", "cats", "dogs"])
    >>> np.exp(model.feature_log_prob_).round(2)
    array([[0.75, 0.5 ],
           [0.33, 0.67]])
    """

    def __init__(
        self,
        *,
        alpha: float | VectorLike = 1.0,
        force_alpha: bool = True,
        binarize: float | None = 0.0,
        fit_prior: bool = True,
        class_prior: VectorLike = None,
        absent_words: bool = True,
        cost: CostLike = None,
    ) -> None:
        self.alpha = alpha
        self.force_alpha = force_alpha
        self.binarize = binarize
        self.fit_prior = fit_prior
        self.class_prior = class_prior
        self.absent_words = absent_words
        self.cost = cost

    def _threshold(self) -> float | None:
        if self.binarize is None:
            return None
        return check_real(self.binarize, "binarize", at_least=0, below=1e38)

    def _check_settings(self, n_classes: int, n_features: int) -> Settings:
        return super()._check_settings(n_classes, n_features) | {
            "threshold": self._threshold(),
            "absent_words": check_flag(self.absent_words, "absent_words"),
        }

    def _max_usual_value(self) -> float:
        return 1 if self.binarize is None else super()._max_usual_value()

    def _check_values(self, X: Matrix, threshold: float | None) -> float:
        if threshold is None:
            require_range(X, 1, "binarize=None takes values from 0 to 1")
        else:
            require_finite_floats(X)
        return 1

    def _statistics_for(self, classes: Array | None) -> Statistics:
        if (counted := self._settings["threshold"]) != self._threshold():
            raise ValueError(f"The rows so far were counted with binarize={counted}. Call fit.")
        return super()._statistics_for(classes)

    def _estimate(self, statistics: Statistics, settings: Settings) -> LinearLikelihood:
        """Score the empty row, and let each present word trade its absence for its presence."""
        prior, threshold = log_prior(statistics, settings), settings["threshold"]
        table = np.ascontiguousarray(statistics["feature_count"])
        documents = statistics["class_count"]
        if isinstance(alpha := settings["alpha"], float) and not may_be_zero(settings):
            if settings["absent_words"]:
                weights, empty_row = _log_odds(table, documents, alpha)
                return LinearLikelihood(weights, prior + empty_row, None, threshold)
            weights = word_weights(table, alpha, documents + alpha)
            return LinearLikelihood(weights, prior, None, threshold)
        present = _log_chances(table, documents, settings)
        if not settings["absent_words"]:
            return linear_likelihood(present, prior, settings, threshold)
        absent = _log_chances(np.maximum(documents[:, None] - table, 0), documents, settings)
        never, always = np.isinf(present), np.isinf(absent)
        present[never] = absent[always] = 0
        vetoes = None
        if never.any() or always.any():
            vetoes = never.astype(np.float64) - always, always.sum(axis=1, dtype=np.float64)
        return LinearLikelihood(present - absent, prior + absent.sum(axis=1), vetoes, threshold)

    def _path_terms(self, counts: CellCounts, alphas: Array, priors: Array) -> Terms:
        lines, examples = share_lines(counts.values, counts.classes.astype(np.float64))
        values, classes, documents = (
            counts.values[examples],
            counts.classes[examples],
            counts.documents,
        )
        gains, slopes = (
            log_ratios(values, 0.0, alphas),
            np.log(alphas / (documents[:, None] + alphas)),
        )
        if not self._settings["absent_words"]:
            return Terms(lines, gains, slopes, priors)
        absences = log_ratios(
            documents[classes], np.maximum(documents[classes] - values, 0), alphas
        )
        gains += absences
        uses = np.bincount(lines).astype(np.float64), classes, np.arange(len(classes) + 1)
        lost = sparse.csc_array(uses, (len(documents), len(classes))) @ absences
        unseen = counts.shape[1] * np.log1p(-alphas / (documents[:, None] + 2 * alphas))
        return Terms(lines, gains, slopes, priors + unseen - lost)

    @derived
    def feature_log_prob_(self) -> Array:
        return _log_chances(self.feature_count_, self.class_count_, self._settings)

    @available_if(_is_generative)  # type: ignore[untyped-decorator]
    def score_samples(self, X: MatrixLike) -> Array:
        """Measure how likely each row is.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (rows, features)
            The rows, with the columns that the model was fitted on.

        Returns
        -------
        ndarray of shape (rows,)
            The values of log p(x). Over all patterns of presence, the p sum to one.
        """
        return self._log_density(X)

    @available_if(_is_generative)  # type: ignore[untyped-decorator]
    def sample(self, n_samples: int = 1, *, random_state: Seed = None) -> tuple[Matrix, Array]:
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
            Zeros and ones. They are sparse if the training rows were.
        y : ndarray of shape (n_samples,)
            Their labels.
        """
        model = self._fitted()
        codes, rng = model._draw_classes(n_samples, random_state)
        chances = np.exp(model.feature_log_prob_, order="C")
        parts = [
            sparse.csr_array(
                rng.random((len(rows := codes[block]), chances.shape[1])) < chances[rows]
            )
            for block in chunks(len(codes), chances.shape[1], 1 << 20)
        ]
        X = sparse.vstack(parts, format="csr", dtype=np.float64)
        return model._like_training_rows(X), model.classes_[codes]


def _log_odds(table: Array, documents: Array, alpha: float) -> tuple[Array, Array]:
    """Each word's log odds of presence, and each class's log probability of an empty row."""
    weights, empty_row = new_table(table.shape, "F"), np.zeros(len(table))
    unseen = np.log(alpha / (documents + alpha))
    for block in chunks(table.shape[1], len(table), CELLS_PER_CALL):
        features = block.start, block.stop
        bayes.presence_weights(table, *features, documents, alpha, unseen, weights, empty_row)
    return weights, empty_row


def _log_chances(counts: Array, documents: Array, settings: Settings) -> Array:
    alpha, n_outcomes = settings["alpha"], 2 if settings["absent_words"] else 1
    return log_shares(counts + alpha, documents[:, None] + n_outcomes * alpha, 1 / n_outcomes)
