"""The features that speak most for each class."""

from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from fastuml._data import check_integer
from fastuml._data.types import Array, VectorLike

_LOG_OF_LEAST_SHARE = -707.0


def top_features(model: Any, names: VectorLike = None, n: int = 10) -> dict[Any, list[Any]]:
    """Return, for each class, the `n` features that favour it most over the other classes.

    A feature's evidence is its weight, or log probability, for the class minus its mean over all
    classes, so words that are common everywhere do not lead. The weights of a linear model depend
    on the features' units, so compare them only among features of one scale.

    Parameters
    ----------
    model : a fitted naive Bayes or linear classifier, or a pipeline that ends in one
    names : sequence, optional
        The name of each feature. By default, those of the pipeline or of the training frame.
    n : int, default=10

    Returns
    -------
    dict
        From each class to names, strongest first; ties go to the earlier feature.

    Examples
    --------
    >>> from fastuml.naive_bayes import MultinomialNB
    >>> model = MultinomialNB().fit([[9, 3, 0], [9, 0, 2]], ["cats", "dogs"])
    >>> top_features(model, ["the", "purr", "bark"], n=1)
    {'cats': ['purr'], 'dogs': ['bark']}
    """
    n = check_integer(n, "n")
    while isinstance(model, Pipeline):
        if names is None and len(model) > 1:
            names = model[:-1].get_feature_names_out()
        model = model[-1]
    check_is_fitted(model)
    n_features = model.n_features_in_
    if names is None:
        names = getattr(model, "feature_names_in_", [f"x{j}" for j in range(n_features)])
    if isinstance(names, dict):  # a vocabulary_, whose order need not be that of its columns
        names = sorted(names, key=names.__getitem__)
    names = names.tolist() if isinstance(names, np.ndarray) else list(names)
    if len(names) != n_features:
        raise ValueError(
            f"names has {len(names)} entries, but the model has {n_features} features."
        )
    weights, names = _evidence(model, names)
    weights = np.where(np.isneginf(weights), _LOG_OF_LEAST_SHARE, weights)
    baseline = weights.mean(axis=0) if len(weights) > 1 else 0
    return {
        label: [names[j] for j in _largest(row - baseline, n)]
        for label, row in zip(model.classes_.tolist(), weights, strict=True)
    }


def _evidence(model: Any, names: list[Any]) -> tuple[Array, list[Any]]:
    """Weights (classes, columns), and the name of each column."""
    if hasattr(model, "_evidence"):
        return model._evidence(names)  # type: ignore[no-any-return]
    weights = getattr(model, "coef_", getattr(model, "feature_log_prob_", None))
    if not isinstance(weights, np.ndarray) or not hasattr(model, "classes_"):
        raise TypeError(f"{type(model).__name__} has no weight for each class and feature.")
    weights = np.atleast_2d(weights)
    if len(weights) == 1 and len(model.classes_) == 2:  # scikit-learn keeps the second class only
        weights = np.vstack([-weights, weights])
    return weights, names


def _largest(values: Array, n: int) -> Array:
    cut = np.partition(values, -n)[-n] if n < len(values) else -np.inf
    candidates = np.flatnonzero(values >= cut)
    return candidates[np.argsort(-values[candidates], kind="stable")[:n]]
