"""Naive Bayes for features that are present or absent."""

import numpy as np
from scipy import sparse
from sklearn.utils.metaestimators import available_if

from fastuml._core.derived import derived
from fastuml._data import check_flag, check_real
from fastuml._data.types import Array, CostLike, Matrix, MatrixLike, Seed, VectorLike
from fastuml._kernels import bayes
from fastuml.naive_bayes._base import NaiveBayes, Settings, Statistics, log_prior
from fastuml.naive_bayes._blocks import MOST_CELLS, blocks, new_table
from fastuml.naive_bayes._counts import FeatureCountNB, log_shares, require_range, word_weights
from fastuml.naive_bayes._linear import LinearLikelihood, linear_likelihood, may_be_zero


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
    alpha, force_alpha, fit_prior, class_prior, cost
        As in `MultinomialNB`.
    binarize : float or None, default=0.0
        A value above this is present. With None, values must already lie in [0, 1].
    absent_words : bool, default=True
        False gives the classroom variant: p = (count + alpha) / (documents + alpha), multiplied
        over the words present only. It has neither `score_samples` nor `sample`.

    Attributes
    ----------
    classes_, class_count_, class_log_prior_ : arrays of shape (classes,)
    feature_count_, feature_log_prob_ : arrays of shape (classes, features)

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

    def _check_settings(self, n_classes: int, n_features: int) -> Settings:
        threshold = self.binarize
        if threshold is not None:
            threshold = check_real(threshold, "binarize", at_least=0, below=1e38)
        return super()._check_settings(n_classes, n_features) | {
            "threshold": threshold,
            "absent_words": check_flag(self.absent_words, "absent_words"),
        }

    def _ceiling(self, settings: Settings) -> float:
        return 1 if settings["threshold"] is None else super()._ceiling(settings)

    def _check_counts(self, features: Matrix, settings: Settings) -> float:
        if settings["threshold"] is None:
            require_range(features, 1, "binarize=None takes values from 0 to 1")
        return 1

    def _check_mergeable(self, other: NaiveBayes) -> None:
        super()._check_mergeable(other)
        if (counted := other._settings["threshold"]) != self.binarize:
            raise ValueError(f"Cannot merge rows that were counted with binarize={counted}.")

    def _estimate(self, statistics: Statistics, settings: Settings) -> LinearLikelihood:
        """Score the empty row, and let each present word trade its absence for its presence."""
        intercept, threshold = log_prior(statistics, settings), settings["threshold"]
        counts, documents = statistics["feature_count"], statistics["class_count"]
        if isinstance(alpha := settings["alpha"], float) and not may_be_zero(settings):
            if not settings["absent_words"]:
                weights = word_weights(counts, alpha, documents + alpha)
                return LinearLikelihood(weights, intercept, None, threshold)
            weights, unseen = new_table(counts.shape, "F"), np.log(alpha / (documents + alpha))
            for block in blocks(counts.shape[1], len(counts), MOST_CELLS):
                features = block.start, block.stop
                bayes.presence_weights(
                    counts, *features, documents, alpha, unseen, weights, intercept
                )
            return LinearLikelihood(weights, intercept, None, threshold)
        present = _log_chances(counts, documents, settings)
        if not settings["absent_words"]:
            return linear_likelihood(present, intercept, settings, threshold)
        absent = _log_chances(np.maximum(documents[:, None] - counts, 0), documents, settings)
        never, always = np.isinf(present), np.isinf(absent)
        present[never] = absent[always] = 0
        vetoes = None
        if never.any() or always.any():
            vetoes = never.astype(np.float64) - always, always.sum(axis=1, dtype=np.float64)
        return LinearLikelihood(present - absent, intercept + absent.sum(axis=1), vetoes, threshold)

    @derived
    def feature_log_prob_(self) -> Array:
        return _log_chances(self.feature_count_, self.class_count_, self._settings)

    @available_if(_is_generative)  # type: ignore[untyped-decorator]
    def score_samples(self, X: MatrixLike) -> Array:
        """Return log p(x) for each row: over all patterns of presence, these sum to one."""
        return self._log_density(X)

    @available_if(_is_generative)  # type: ignore[untyped-decorator]
    def sample(self, n_samples: int = 1, *, random_state: Seed = None) -> tuple[Matrix, Array]:
        """Draw rows of zeros and ones, sparse if the training rows were, and their labels."""
        codes, rng = self._draw_classes(n_samples, random_state)
        chances = np.exp(self.feature_log_prob_, order="C")
        parts = [
            sparse.csr_array(
                rng.random((len(rows := codes[block]), chances.shape[1])) < chances[rows]
            )
            for block in blocks(len(codes), chances.shape[1], 1 << 20)
        ]
        X = sparse.vstack(parts, format="csr", dtype=np.float64)
        return self._like_training_rows(X), self.classes_[codes]


def _log_chances(counts: Array, documents: Array, settings: Settings) -> Array:
    alpha, n_outcomes = settings["alpha"], 2 if settings["absent_words"] else 1
    return log_shares(counts + alpha, documents[:, None] + n_outcomes * alpha, 1 / n_outcomes)
