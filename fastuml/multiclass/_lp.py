"""Multiclass learning as a linear program."""

from typing import Self

import numpy as np

from fastuml import _data
from fastuml._core.decisions import describe_decisions
from fastuml._data.fingerprint import take_fingerprint
from fastuml._data.types import CostLike, MatrixLike, VectorLike
from fastuml._linear.classifier import LinearClassifier
from fastuml._linear.lp import Program
from fastuml.costs import fit_cost
from fastuml.multiclass._problem import hinge_problem


class MulticlassLP(LinearClassifier):
    """Find a linear model that separates the classes, or name rows that rule one out.

    With scores s = Wx + b, it solves the linear program

        minimise ‖W‖₁  subject to  s[y] − s[k] ≥ cost[y, k]  for every row and class k.

    Each column counts in units of its spread, so no scaler is needed. Constraints are added as they
    are violated, which reaches tens of thousands of rows. Time grows steeply with classes ×
    features: past a few thousand, use `MulticlassSVM`.

    Parameters
    ----------
    cost : CostMatrix, array, dict or DataFrame, optional
        The margins; see `fastuml.costs`. By default they are all 1.
    slack : True or float, optional
        By default, inseparable data raises `NotSeparableError`. True lets rows fall short of their
        margins, and minimises the generalized hinge alone. A number is the price of falling short:
        it minimises ‖W‖₁ + slack × the weighted sum of the hinges.
    fit_intercept : bool

    Attributes
    ----------
    classes_ : array of shape (classes,)
    coef_ : float64 array of shape (classes, features)
    intercept_ : array of shape (classes,)
    n_iter_ : int
        The programs solved.
    n_constraints_ : int
        The size of the last, out of rows × (classes − 1).
    n_features_in_, feature_names_in_

    Examples
    --------
    >>> X = [[0], [1], [2], [3], [4]]
    >>> MulticlassLP().fit(X, [0, 0, 1, 2, 2]).predict(X)
    array([0, 0, 1, 2, 2])
    >>> MulticlassLP().fit([[0], [1], [2]], ["a", "b", "a"])
    Traceback (most recent call last):
    fastuml.multiclass.NotSeparableError: No linear model separates the classes: rows 0, 1, 2 ...
    """

    def __init__(
        self, *, cost: CostLike = None, slack: float | None = None, fit_intercept: bool = True
    ) -> None:
        self.cost = cost
        self.slack = slack
        self.fit_intercept = fit_intercept

    def fit(
        self,
        X: MatrixLike,
        y: VectorLike,
        sample_weight: VectorLike = None,
        sample_cost: MatrixLike = None,
    ) -> Self:
        """Fit anew.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (rows, features)
        y : sequence of labels
        sample_weight : sequence of float, optional
            Multiplies each row's hinge. Rows of weight zero are as if absent.
        sample_cost : array of shape (rows, classes), optional
            In place of `cost`: each row's own margins.
        """
        features = _data.check_features(X)
        labelling = _data.check_labelling(y, features.shape[0], sample_weight)
        problem = hinge_problem(features, labelling, fit_cost(self.cost, labelling), sample_cost)
        weights = np.ones(features.shape[0]) if labelling.weights is None else labelling.weights
        weights = weights[problem.rows]
        is_flag = isinstance(self.slack, bool | np.bool_)
        if self.slack is None or (is_flag and not self.slack):
            prices, penalty = None, 1.0
        else:
            price = np.inf if is_flag else _data.check_real(self.slack, "slack", above=0)
            prices, penalty = weights / weights.mean(), 1 / (price * weights.mean())
        program = Program(problem, _data.check_flag(self.fit_intercept, "fit_intercept"))
        coef, intercept, n_rounds = program.solve(prices, penalty)
        self._replace_fit(
            coef_=coef,
            intercept_=intercept,
            n_iter_=n_rounds,
            n_constraints_=int(program.chosen.sum()),
            **describe_decisions(labelling.classes),
            **_data.describe_columns(X, features.shape[1]),
            _fingerprint=take_fingerprint(features, labelling.rows),
        )
        return self
