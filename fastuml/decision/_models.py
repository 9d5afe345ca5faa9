"""From fitted classifiers to their costs, row by row and state by state."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from fastuml._data import check_length, encode_labels, factorize
from fastuml._data.types import Array, CostLike, MatrixLike, VectorLike
from fastuml.costs import is_labelled, row_costs, unite_labels


def risk_matrix(
    models: Iterable[Any] | Mapping[Any, Any],
    X: MatrixLike,
    y: VectorLike,
    cost: CostLike = None,
    *,
    groups: VectorLike = None,
) -> Array:
    """Measure the mean cost of each fitted model in each state, as ``R[state, model]``.

    The entries are estimates. Use held-out rows, and certify the chosen model with
    ``n_models=len(models)`` or on fresh rows.

    Parameters
    ----------
    models : sequence or dict of fitted classifiers
        Anything with `predict`. Columns are in the given order.
    X : array, frame or sparse matrix
        The held-out rows.
    y : sequence of labels
        Their true classes.
    cost : CostMatrix, array, dict or DataFrame, optional
        None gives error rates.
    groups : sequence, optional
        The state of each row, such as its site or season. By default the state is the true class.

    Returns
    -------
    ndarray of shape (states, models)
        One row for each state that occurs, in sorted order.

    Examples
    --------
    >>> from sklearn.dummy import DummyClassifier
    >>> X, y = [[0], [0], [0]], ["ham", "ham", "spam"]
    >>> models = [DummyClassifier(strategy="constant", constant=c).fit(X, y) for c in y[1:]]
    >>> risk_matrix(models, X, y, cost=[[0, 10], [1, 0]])
    array([[ 0., 10.],
           [ 1.,  0.]])
    """
    if hasattr(models, "predict"):
        raise ValueError("models must be a sequence of fitted classifiers, not a single one.")
    models = list(models.values() if isinstance(models, Mapping) else models)
    if not models:
        raise ValueError("models is empty.")
    labels, states = encode_labels(y)
    if groups is not None:
        names, codes = factorize(groups, name="groups")
        check_length(codes, len(states), "groups")
        try:
            states = names.argsort().argsort()[codes]
        except TypeError:
            raise ValueError("groups must be of one type, so that they can be sorted.") from None
    labels = known_labels(models, labels)
    totals = [np.bincount(states, model_costs(model, X, y, cost, labels)) for model in models]
    return np.column_stack(totals) / np.bincount(states)[:, None]


def known_labels(models: list[Any], labels: Array) -> Array:
    """`labels` and the classes of `models`, sorted: what the rows of a plain cost array mean."""
    for model in models:
        labels = unite_labels(labels, np.asarray(getattr(model, "classes_", labels)))
    return labels


def model_costs(model: Any, X: MatrixLike, y: VectorLike, cost: CostLike, labels: Array) -> Array:
    """What each of the model's predictions costs. Under 0-1 costs an action counts as an error."""
    predicted = model.predict(X)
    if cost is None:
        guesses = factorize(predicted, name="The model's prediction")[0].tolist()
        if not hasattr(model, "classes_"):
            return row_costs(y, predicted)
        return row_costs(y, predicted, labels=list(dict.fromkeys([*labels.tolist(), *guesses])))
    is_named = is_labelled(cost) or not hasattr(model, "classes_")
    return row_costs(y, predicted, cost, labels=None if is_named else labels, X=X)
