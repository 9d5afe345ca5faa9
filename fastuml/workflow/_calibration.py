"""From any classifier's scores to probabilities that are fit to decide by.

    p(k | x) = softmax(slope · score[k] + prior_weight · log prior[k])

For two classes this is Platt's scaling. For more, it is temperature scaling with the share of the
prior that a temperature takes away put back. Two numbers need few held-out rows.
"""

from typing import Any, Self

import numpy as np
from sklearn.base import MetaEstimatorMixin, clone
from sklearn.utils import get_tags

from fastuml import _data
from fastuml._core.decisions import describe_decisions
from fastuml._core.estimator import Classifier
from fastuml._core.top_features import _evidence
from fastuml._data.types import Array, CostLike, MatrixLike, VectorLike
from fastuml._kernels import rows
from fastuml._kernels.gate import all_finite
from fastuml.costs import parse_cost
from fastuml.validation._fitting import ask

_COLUMNS = ("n_features_in_", "feature_names_in_")
_SCORE_OF_NO_VOTE = -7.0  # a probability of zero, from a forest or from neighbours, is no proof
LOWEST_SCORE = -50.0  # below the best; a few absurdly sure mistakes must not set the slope


class Calibrated(MetaEstimatorMixin, Classifier):
    """A classifier's scores, rescaled into probabilities, and the decision of least expected cost.

    `learn` chooses `slope` and `prior_weight` from the held-out folds, as it does `alpha`.

    Parameters
    ----------
    estimator : classifier with `predict_proba` or `decision_function`
    cost : CostMatrix, array, dict or DataFrame, optional
        It may have actions.
    slope : float
        Multiplies the scores, or log probabilities. Below 1 it makes the model less sure.
    prior_weight : float
        So many times the logarithm of each class's share is added.

    Attributes
    ----------
    estimator_ : the fitted estimator
    classes_ : array of shape (classes,)

    Examples
    --------
    >>> from fastuml.multiclass import MulticlassSGD
    >>> cost = {"a": {"b": 1, "ask": 0.2}, "b": {"a": 1, "ask": 0.2}}
    >>> model = Calibrated(MulticlassSGD(random_state=0), cost=cost, slope=3)
    >>> model.fit([[-1], [1]], ["a", "b"]).predict([[-2], [0], [2]]).tolist()
    ['a', 'ask', 'b']
    """

    estimator_: Any
    _slope: float
    _offsets: Array

    def __init__(
        self,
        estimator: Any,
        *,
        cost: CostLike = None,
        slope: float = 1.0,
        prior_weight: float = 0.0,
    ) -> None:
        self.estimator = estimator
        self.cost = cost
        self.slope = slope
        self.prior_weight = prior_weight

    def fit(self, X: MatrixLike, y: VectorLike) -> Self:
        """Fit `estimator`."""
        classes, codes = _data.encode_labels(y)
        state = self._describe(classes, codes)
        fitted = clone(self.estimator).fit(X, y)
        state |= {name: getattr(fitted, name) for name in _COLUMNS if hasattr(fitted, name)}
        self._replace_fit(estimator_=fitted, **state)
        return self

    def predict_proba(self, X: MatrixLike) -> Array:
        """The probability of each class (rows, classes). Costs play no part in it."""
        return self._probabilities(X)

    def predict_log_proba(self, X: MatrixLike) -> Array:
        """The logarithm of `predict_proba`."""
        return self._log_probabilities(X)

    def _describe(self, classes: Array, codes: Array) -> dict[str, Any]:
        prior_weight = _data.check_real(self.prior_weight, "prior_weight")
        cost = None if self.cost is None else parse_cost(self.cost, classes).select(classes)
        return describe_decisions(classes, cost) | {
            "_slope": _data.check_real(self.slope, "slope", at_least=0),
            "_offsets": prior_weight * log_shares(np.bincount(codes)),
        }

    def _scores(self, X: MatrixLike) -> Array:
        self._require_fit()
        return (
            self._slope * relative(ask(self.estimator_, X, "scores", True).values) + self._offsets
        )

    def _evidence(self, names: list[Any]) -> tuple[Array, list[Any]]:
        return _evidence(self.estimator_, names)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self.estimator).input_tags
        return tags


def has_scores(estimator: Any) -> bool:
    return hasattr(estimator, "predict_proba") or hasattr(estimator, "decision_function")


def relative(scores: Array) -> Array:
    """Each class's score less the best class's, as a new float64 array."""
    gaps = np.subtract(scores, scores.max(axis=1, keepdims=True), dtype=np.float64, order="C")
    if not all_finite(gaps):
        gaps[np.isneginf(gaps)] = _SCORE_OF_NO_VOTE
    return np.asarray(np.maximum(gaps, LOWEST_SCORE, out=gaps))


def log_shares(counts: Array) -> Array:
    return np.asarray(np.log(np.maximum(counts, 0.5) / counts.sum()))


def to_probabilities(scores: Array, log_prior: Array, calibration: Array) -> Array:
    logits = np.ascontiguousarray(calibration[0] * scores + calibration[1] * log_prior)
    rows.normalise(logits, False)
    return logits


def calibrate(scores: Array, codes: Array, log_prior: Array) -> Array:
    """The (slope, prior_weight) of least log loss on held-out `scores`, by Newton's method.

    One row's worth of doubt is spread over all classes, which keeps the slope finite where the
    held-out rows happen to hold no mistake.
    """
    n_rows, doubt = len(scores), 1 / (len(scores) + 1)
    own = np.array([scores[np.arange(n_rows), codes].mean(), log_prior[codes].mean()])
    target = (1 - doubt) * own + doubt * np.array([scores.mean(), log_prior.mean()])
    best = scores.argmax(axis=1)  # its score is 0, so its probability gives the normaliser
    stiffness = np.array([0, 1 / n_rows])  # among balanced classes nothing else fixes the weight

    def evaluate(point: Array) -> tuple[float, Array]:
        p = to_probabilities(scores, log_prior, point)
        log_sums = point[1] * log_prior[best] - np.log(p[np.arange(n_rows), best] + 1e-300)
        return log_sums.mean() - point @ target + stiffness @ point**2 / 2, p

    point = np.array([min(4 / max(-scores.mean(), 1e-12), 1e6), 0.0])
    loss, p = evaluate(point)
    for _ in range(25):
        weighted = p * scores
        means = np.stack([np.einsum("ik->i", weighted), p @ log_prior])
        cross = (weighted @ log_prior).sum()
        squares = np.einsum("ik,ik", weighted, scores), (p @ log_prior**2).sum()
        moments = np.array([[squares[0], cross], [cross, squares[1]]])
        curvature = (moments - means @ means.T) / n_rows + np.diag(stiffness + 1e-12)
        gradient = means.mean(axis=1) - target + stiffness * point
        step = np.linalg.solve(curvature, gradient)
        if step @ gradient < 1e-4 * loss:
            break
        for length in 0.5 ** np.arange(12):
            if (trial := point - length * step)[0] >= 0 and (found := evaluate(trial))[0] < loss:
                point, (loss, p) = trial, found
                break
        else:
            break
    return point
