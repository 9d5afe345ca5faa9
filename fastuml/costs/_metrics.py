"""The cost of predictions, and its convex surrogate."""

from functools import cached_property
from typing import Any, Self

import numpy as np

from fastuml._data import check_aligned
from fastuml._data.labels import encode_labels, factorize, locate_labels, to_label_array
from fastuml._data.numbers import check_length, check_numbers
from fastuml._data.types import Array, CostLike, MatrixLike, VectorLike
from fastuml._data.weights import check_sample_weight
from fastuml.costs._parsing import is_labelled, parse_cost


def row_costs(
    y_true: VectorLike,
    y_pred: VectorLike,
    cost: CostLike = None,
    *,
    labels: VectorLike = None,
    X: MatrixLike = None,
) -> Array:
    """Compute the cost of each decision.

    Parameters
    ----------
    y_true : sequence of labels
        The true class of each row.
    y_pred : sequence of labels
        The decision for each row, which may be one of the cost's actions.
    cost : CostMatrix, array, dict or DataFrame, optional
        By default every mistake costs 1. The cost of a payoff is minus the profit.
    labels : sequence, optional
        The classes that a plain array's rows stand for. By default, the sorted labels that occur.
    X : frame or array, optional
        The rows, if the cost scales with one of their columns.

    Returns
    -------
    ndarray of shape (rows,)
        The cost of each row.

    Examples
    --------
    >>> row_costs(["a", "a", "b"], ["a", "b", "a"], [[0, 1], [5, 0]])
    array([0., 1., 5.])
    """
    check_aligned(X, y_true=y_true, y_pred=y_pred)
    truths, true_codes = encode_labels(y_true, name="y_true")
    guesses, guess_codes = factorize(y_pred, name="y_pred")
    check_length(guess_codes, len(true_codes), "y_pred")
    if labels is not None:
        labels = to_label_array(list(labels))
    elif not is_labelled(cost):
        labels = unite_labels(truths, guesses)
    if cost is None:
        rows = _positions(truths, true_codes, labels, "y_true")
        return np.asarray(rows != _positions(guesses, guess_codes, labels, "y_pred"), np.float64)
    matrix = parse_cost(cost, labels)
    rows = _positions(truths, true_codes, matrix.labels, "y_true")
    columns = _positions(guesses, guess_codes, matrix.outcomes, "y_pred")
    if (amounts := None if X is None else matrix.amounts(X)) is not None:
        check_length(amounts, len(rows), "X")
    return matrix.losses(rows, columns, amounts)


def expected_cost(
    y_true: VectorLike,
    y_pred: VectorLike,
    cost: CostLike = None,
    *,
    labels: VectorLike = None,
    sample_weight: VectorLike = None,
    X: MatrixLike = None,
) -> float:
    """Compute the mean of ``cost[true, predicted]`` over the rows.

    Parameters
    ----------
    y_true : sequence of labels
        The true class of each row.
    y_pred : sequence of labels
        The decision for each row, which may be one of the cost's actions.
    cost : CostMatrix, array, dict or DataFrame, optional
        By default every mistake costs 1. The cost of a payoff is minus the profit.
    labels : sequence, optional
        The classes that a plain array's rows stand for. By default, the sorted labels that occur.
    sample_weight : sequence of float, optional
        The weight of each row.
    X : frame or array, optional
        The rows, if the cost scales with one of their columns.

    Returns
    -------
    float
        The mean cost.

    Examples
    --------
    >>> expected_cost(["a", "a", "b", "b"], ["a", "b", "a", "b"], [[0, 1], [5, 0]])
    1.5
    """
    costs = row_costs(y_true, y_pred, cost, labels=labels, X=X)
    return float(np.average(costs, weights=check_sample_weight(sample_weight, len(costs))))


def cost_scorer(cost: CostLike) -> "CostScorer":
    """Make a ``scoring=`` argument for scikit-learn, which maximises minus the expected cost.

    With metadata routing on, the scorer asks for `sample_weight`.

    Parameters
    ----------
    cost : CostMatrix, array, dict, DataFrame or None
        The cost. With a payoff, the score is the mean profit.

    Returns
    -------
    callable
        A scorer, called as ``scorer(estimator, X, y)``.

    Examples
    --------
    >>> from sklearn.dummy import DummyClassifier
    >>> X, y = [[0], [0], [0], [0]], ["a", "a", "a", "b"]
    >>> cost_scorer([[0, 1], [8, 0]])(DummyClassifier().fit(X, y), X, y)
    -2.0
    """
    # Parse now: scikit-learn turns an error raised while scoring into a NaN and a warning.
    if is_labelled(cost):
        cost = parse_cost(cost, np.empty(0))
    elif cost is not None:
        cost = check_numbers(cost, "cost")
        cost = parse_cost(cost, np.arange(len(np.atleast_1d(cost)))).values
    return CostScorer(cost)


class CostScorer:
    """scikit-learn's scorer of `expected_cost`, but one that also reads X and the model's classes.

    Whatever else scikit-learn asks of a scorer is answered by one that `make_scorer` has made.
    """

    __module__ = "fastuml.costs"

    def __init__(self, cost: CostLike) -> None:
        self.cost = cost

    def __call__(
        self, estimator: Any, X: MatrixLike, y_true: VectorLike, sample_weight: VectorLike = None
    ) -> float:
        labels: Any = None
        if not is_labelled(self.cost) and hasattr(estimator, "classes_"):
            # Either fold alone may lack a class.
            labels = unite_labels(encode_labels(y_true)[0], np.asarray(estimator.classes_))
        y_pred = estimator.predict(X)
        if self.cost is None and labels is not None:  # an action counts as an error
            labels = list(dict.fromkeys([*labels.tolist(), *factorize(y_pred)[0].tolist()]))
        return -expected_cost(
            y_true, y_pred, self.cost, labels=labels, sample_weight=sample_weight, X=X
        )

    def set_score_request(self, **requests: Any) -> Self:
        self._scorer.set_score_request(**requests)
        return self

    @cached_property
    def _scorer(self) -> Any:
        from sklearn import config_context
        from sklearn.metrics import make_scorer

        scorer = make_scorer(expected_cost, greater_is_better=False, cost=self.cost)
        with config_context(enable_metadata_routing=True):
            return scorer.set_score_request(sample_weight=True)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or "cost" not in vars(self):  # as while it is being copied
            raise AttributeError(name)
        return getattr(self._scorer, name)

    def __repr__(self) -> str:
        return f"cost_scorer({self.cost!r})"


def generalized_hinge(
    scores: MatrixLike, y: VectorLike, cost: CostLike = None, *, labels: VectorLike = None
) -> Array:
    """The loss ``max over k of (cost[y, k] + scores[k] - scores[y])`` of each row.

    It is convex in the scores, and at least the cost of predicting the highest score.

    Parameters
    ----------
    scores : array of shape (rows, classes)
        A vector stands for two classes, as ``decision_function`` returns it.
    y : sequence of labels
        The true class of each row.
    cost : CostMatrix, array, dict or DataFrame, optional
        The margin that each mistake asks for. By default it is 1.
    labels : sequence, optional
        The class of each column. By default, the sorted classes of a labelled cost; otherwise the
        sorted labels of `y` if all occur, and else `y` must hold column numbers. A frame whose
        columns are those classes is read by name.

    Returns
    -------
    ndarray of shape (rows,)
        The loss of each row.

    Examples
    --------
    >>> generalized_hinge([[0.8, 0.5, 0.3]], [1], [[0, 0.2, 1], [0.2, 0, 1], [1, 1, 0]])
    array([0.8])
    """
    names, scores = list(getattr(scores, "columns", ())), check_numbers(scores, "scores")
    if scores.ndim == 1:
        scores = np.column_stack([np.zeros_like(scores), scores])
    if scores.ndim != 2:
        raise ValueError(f"scores must be (rows, classes), but has shape {scores.shape}.")
    if labels is not None:
        labels, names = to_label_array(list(labels)), []
    elif is_labelled(cost):
        labels = np.sort(parse_cost(cost, np.empty(0)).labels)
    elif len(labels := encode_labels(y)[0]) != scores.shape[1]:
        labels = np.arange(scores.shape[1])
    if len(labels) != scores.shape[1]:
        raise ValueError(f"scores has {scores.shape[1]} columns for {len(labels)} labels.")
    if set(names) == set(labels.tolist()):
        scores = scores[:, [names.index(label) for label in labels.tolist()]]
    codes = locate_labels(y, labels, among="labels of the columns (see labels=)")
    check_length(codes, len(scores), "y")
    margins = parse_cost(cost, labels).select(labels).margins()
    leads = scores - scores[np.arange(len(codes)), codes, None]
    return np.asarray((margins[codes] + leads).max(axis=1))


def unite_labels(truths: Array, guesses: Array) -> Array:
    try:
        return to_label_array(sorted({*truths.tolist(), *guesses.tolist()}))
    except TypeError:
        raise ValueError(
            f"y_true has labels like {truths.tolist()[0]!r}, but y_pred has "
            f"{guesses.tolist()[:5]}. Use one type of label, and a labelled cost for actions."
        ) from None


def _positions(distinct: Array, codes: Array, known: Array, name: str) -> Array:
    """Each row's position in `known`, looked up once for each of the `distinct` labels."""
    try:
        return locate_labels(distinct, known)[codes]
    except ValueError:
        # Again on the whole column, so that the message gives the right row.
        return locate_labels(distinct[codes], known, name=name, among="labels of the cost")
