"""`Calibrated`: any classifier's scores, as probabilities that are fit to decide by."""

from typing import Any, Self

import numpy as np
from sklearn.utils import get_tags

from fastuml import _data
from fastuml._core.decisions import describe_decisions
from fastuml._core.estimator import Classifier, State
from fastuml._core.foreign import class_scores, has_scores
from fastuml._core.storage import require_array
from fastuml._core.top_features import _evidence
from fastuml._data.dataset import Dataset
from fastuml._data.folds import split_dataset
from fastuml._data.types import Array, CostLike, MatrixLike, VectorLike
from fastuml.costs import fit_cost
from fastuml.validation import Answer, Engine, Trial, Wrapper, fit_whole, gather_dataset
from fastuml.workflow._blend import calibrate, log_shares
from fastuml.workflow._parts import bounded_gaps


class Calibrated(Wrapper, Classifier):
    r"""Rescale a classifier's scores into probabilities, and decide by least expected cost.

    The probability of class $k$ is the softmax of
    $\text{slope} \cdot s_k + \text{prior\_weight} \cdot \log \pi_k$, where $s$ holds the scores and
    $\pi$ the frequencies of the classes. `fit` chooses both numbers by the log loss of out-of-fold
    scores, and then fits `estimator` on all rows.

    Parameters
    ----------
    estimator : classifier
        Any classifier or pipeline that has `decision_function` or `predict_proba`.
    cost : CostMatrix, array, dict or DataFrame, default=None
        The cost to decide by, which may have actions. None takes the likeliest class.
    slope : float, default=None
        A fixed factor for the scores, in place of the fitted one. No folds are then run.
    prior_weight : float, default=None
        A fixed weight of the log prior, which needs a fixed `slope`. It is then 0 by default.
    cv : int, splitter or iterable of splits, default=5
        The folds that give the out-of-fold scores, as in `cross_validate`.

    Attributes
    ----------
    estimator_ : classifier
        The fitted estimator.
    slope_ : float
        The factor for the scores. Below 1 it makes probabilities less sure.
    prior_weight_ : float
        The weight of the log prior.
    classes_ : ndarray of shape (classes,)
        The sorted labels.

    See Also
    --------
    learn : Calibrates every candidate in this way.

    References
    ----------
    Platt (1999), "Probabilistic outputs for support vector machines". Guo, Pleiss, Sun and
    Weinberger (2017), "On calibration of modern neural networks".

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from fastuml.naive_bayes import GaussianNB
    >>> model = Calibrated(GaussianNB()).fit(*load_breast_cancer(return_X_y=True))
    >>> round(model.slope_, 1)  # naive Bayes is ten times too sure
    0.1
    """

    estimator_: Any
    slope_: float
    _offsets: Array

    def __init__(
        self,
        estimator: Any,
        *,
        cost: CostLike = None,
        slope: float | None = None,
        prior_weight: float | None = None,
        cv: Any = 5,
    ) -> None:
        self.estimator = estimator
        self.cost = cost
        self.slope = slope
        self.prior_weight = prior_weight
        self.cv = cv

    def fit(
        self,
        X: MatrixLike,
        y: VectorLike,
        sample_weight: VectorLike = None,
        groups: VectorLike = None,
    ) -> Self:
        """Calibrate the estimator on folds, and fit it on all rows.

        Parameters
        ----------
        X : array, frame, sparse matrix or sequence
            The training rows, as `estimator` takes them.
        y : sequence of shape (rows,)
            The label of each row.
        sample_weight : sequence of float, default=None
            The weight of each row.
        groups : sequence, default=None
            Rows of one group stay on one side of each fold.

        Returns
        -------
        self
            The fitted estimator.
        """
        data = gather_dataset("classification", X, y, sample_weight, groups)
        return self._install(self._fit(data), data)

    def predict_proba(self, X: MatrixLike) -> Array:
        """Estimate the probability of each class. Costs play no part in it.

        Parameters
        ----------
        X : array, frame, sparse matrix or sequence
            The rows, as `estimator` takes them.

        Returns
        -------
        ndarray of shape (rows, classes)
            The probabilities, in the order of `classes_`.
        """
        return self._probabilities(X)

    def predict_log_proba(self, X: MatrixLike) -> Array:
        """Compute the logarithm of `predict_proba`.

        Parameters
        ----------
        X : array, frame, sparse matrix or sequence
            The rows, as `estimator` takes them.

        Returns
        -------
        ndarray of shape (rows, classes)
            The log-probabilities, in the order of `classes_`.
        """
        return self._log_probabilities(X)

    def _fit(self, data: Dataset, **options: Any) -> State:
        if not has_scores(self.estimator):
            raise ValueError(f"{self.estimator!r} has neither decision_function nor predict_proba.")
        decisions = describe_decisions(data.classes, fit_cost(self.cost, data))
        log_prior = log_shares(data.pick(data.codes), data.pick(data.weights), len(data.classes))
        if self.slope is not None:
            slope = _data.check_real(self.slope, "slope", at_least=0)
            prior_weight = _data.check_real(self.prior_weight or 0, "prior_weight")
        elif self.prior_weight is not None:
            raise ValueError("prior_weight is fitted together with slope. Give both, or neither.")
        else:
            slope, prior_weight = self._calibrate(data, log_prior)
        return decisions | {
            "estimator_": fit_whole(self.estimator, data),
            "slope_": slope,
            "prior_weight_": prior_weight,
            "_offsets": prior_weight * log_prior,
        }

    def _calibrate(self, data: Dataset, log_prior: Array) -> tuple[float, float]:
        def digest(trial: int, answers: list[Answer], rows: list[Array]) -> Array:
            return bounded_gaps(answers[0].by_label(data.classes))

        engine = Engine(data, split_dataset(self.cv, data), max_train_rows=0)
        (scores,) = engine.run([Trial(self.estimator)], range(len(engine.folds)), "scores", digest)
        rows = np.concatenate(engine.folds.tests)
        weights = None if data.weights is None else data.weights[rows]
        slopes, weight = calibrate([np.concatenate(scores)], data.codes[rows], weights, log_prior)
        return float(slopes[0]), weight

    def _inner(self) -> Any:
        return self._fitted().estimator_

    def _scores(self, X: MatrixLike) -> Array:
        return self.slope_ * bounded_gaps(class_scores(self.estimator_, X)) + self._offsets

    def _evidence(self, names: list[Any]) -> tuple[Array, list[Any]]:
        return _evidence(self.estimator_, names, None)

    def _check_fit(self) -> None:
        super()._check_fit()
        require_array(self._offsets, "_offsets", self.classes_.shape, np.float64)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self.estimator).input_tags
        return tags
