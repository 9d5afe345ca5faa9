"""Multiclass learning as a linear program."""

from typing import Any, Self

import numpy as np

from fastuml._core.decisions import describe_decisions
from fastuml._core.estimator import State
from fastuml._data import check_flag, check_real
from fastuml._data.dataset import Dataset
from fastuml._data.types import CostLike, MatrixLike, VectorLike
from fastuml._linear.classifier import LinearClassifier
from fastuml._linear.lp import NotSeparableError as NotSeparableError
from fastuml._linear.lp import Program
from fastuml._linear.margins import check_margins
from fastuml.costs import fit_cost


class MulticlassLP(LinearClassifier):
    r"""Find a linear model that separates the classes, or name rows that rule one out.

    With scores :math:`s = Wx + b`, it solves the linear program

    .. math::

        \min \|W\|_1 \quad \text{subject to} \quad s_y - s_k \ge \mathrm{cost}[y, k]

    for every row and every class k. Each column counts in units of its spread, so no scaler is
    needed. Constraints are added as they are violated, which reaches tens of thousands of rows.
    Time grows steeply with classes × features: past a few thousand, use `MulticlassSVM`.

    Parameters
    ----------
    cost : CostMatrix, array, dict or DataFrame, optional
        The margins; see `fastuml.costs`. By default they are all 1.
    slack : True or float, optional
        By default, inseparable data raises `NotSeparableError`. True lets rows fall short of their
        margins, and minimises the generalized hinge alone. A number is the price of falling short:
        it minimises the norm plus `slack` times the weighted sum of the hinges.
    fit_intercept : bool, default=True
        Whether to learn b.

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
        The sorted labels.
    coef_ : ndarray of shape (classes, features)
        The weights W, in float64.
    intercept_ : ndarray of shape (classes,)
        The intercepts b.
    n_iter_ : int
        The number of programs solved.
    n_constraints_ : int
        The size of the last program, out of rows × (classes − 1).
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of str
        Their names, if X had names that are all strings.

    See Also
    --------
    MulticlassSVM : The same hinge with a squared penalty, for problems of any size.
    NotSeparableError : Names the rows that conflict.

    References
    ----------
    Q. Huangfu and J. A. J. Hall, "Parallelizing the dual revised simplex method", 2018, describes
    HiGHS, which solves the programs.

    Examples
    --------
    >>> X = [[0], [1], [2], [3], [4]]
    >>> MulticlassLP().fit(X, [0, 0, 1, 2, 2]).predict(X)
    array([0, 0, 1, 2, 2])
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
        """Fit the model, and forget any earlier fit.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (rows, features)
            The training rows.
        y : sequence of shape (rows,)
            The label of each row.
        sample_weight : sequence of float, optional
            Multiplies each row's hinge. Rows of weight zero are as if absent.
        sample_cost : array of shape (rows, classes), optional
            In place of `cost`: what predicting each class costs for each row.

        Returns
        -------
        self
            The fitted estimator.
        """
        return self._check_and_fit(X, y, sample_weight, sample_cost=sample_cost)

    def _fit(self, data: Dataset, sample_cost: MatrixLike = None, **options: Any) -> State:
        margins = check_margins(data, fit_cost(self.cost, data), sample_cost)
        weights = np.ones(len(data)) if data.weights is None else data.pick(data.weights)
        is_flag = isinstance(self.slack, bool | np.bool_)
        if self.slack is None or (is_flag and not self.slack):
            prices, penalty = None, 1.0
        else:
            price = np.inf if is_flag else check_real(self.slack, "slack", above=0)
            prices, penalty = weights / weights.mean(), 1 / (price * weights.mean())
        program = Program(data, margins, check_flag(self.fit_intercept, "fit_intercept"))
        coef, intercept, n_rounds = program.solve(prices, penalty)
        return describe_decisions(data.classes) | {
            "coef_": coef,
            "intercept_": intercept,
            "n_iter_": n_rounds,
            "n_constraints_": int(program.chosen.sum()),
            "_feature_deviations": np.sqrt(program.moments.variance),
        }
