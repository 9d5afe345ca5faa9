"""The features that speak most for each class."""

from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_is_fitted

from fastuml._data import check_features, check_integer
from fastuml._data.types import Array, MatrixLike, VectorLike

_MIN_LOG_SHARE = -707.0  # of the least share that a float can hold


def top_features(
    model: Any, names: VectorLike = None, n: int = 10, *, X: MatrixLike = None
) -> dict[Any, list[Any]]:
    """List, for each class, the features that favour it most over the other classes.

    A feature's weight for the class, minus its mean over all classes, is multiplied by the
    feature's standard deviation in training. So units do not matter, and neither a word that is
    common everywhere nor one that was met twice can lead. For naive Bayes on counts, the weight is
    the log probability, and the factor is the square root of the class's count.

    Parameters
    ----------
    model : estimator
        A fitted naive Bayes or linear classifier, or a pipeline that ends in one.
    names : sequence, default=None
        The name of each feature. By default, those of the pipeline or of the training frame.
    n : int, default=10
        The number of features for each class.
    X : rows as `model` takes them, default=None
        Rows on which to measure the deviations, for another library's linear model, which keeps
        none. Without them its bare weights are ranked.

    Returns
    -------
    dict
        From each class to names, strongest first. Ties go to the earlier feature.

    See Also
    --------
    fastuml.text.BagOfWords : Gives the names of the features of a pipeline on text.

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
        if X is not None and len(model) > 1:
            X = model[:-1].transform(X)
        model = model[-1]
    check_is_fitted(model)
    if hasattr(model, "n_features_in_"):
        names = _check_names(names, model)
    evidence, names = _evidence(model, names, X)
    return {
        label: [names[j] for j in _largest(row, n)]
        for label, row in zip(model.classes_.tolist(), evidence, strict=True)
    }


def contrast_log_shares(log_shares: Array, counts: Array) -> Array:
    """About how many standard errors each log share (classes, features) is above the mean."""
    return np.asarray(_centre(np.maximum(log_shares, _MIN_LOG_SHARE)) * np.sqrt(counts))


def _check_names(names: VectorLike, model: Any) -> list[Any]:
    n_features = model.n_features_in_
    if names is None:
        names = getattr(model, "feature_names_in_", [f"x{j}" for j in range(n_features)])
    if isinstance(names, dict):  # a vocabulary_, whose order need not be that of its columns
        names = sorted(names, key=names.__getitem__)
    listed: list[Any] = names.tolist() if isinstance(names, np.ndarray) else list(names)
    if len(listed) != n_features:
        raise ValueError(
            f"names has {len(listed)} entries, but the model has {n_features} features."
        )
    return listed


def _evidence(model: Any, names: list[Any], X: MatrixLike) -> tuple[Array, list[Any]]:
    """The values (classes, columns) to rank, and the name of each column."""
    if hasattr(model, "_evidence"):
        return model._evidence(names)  # type: ignore[no-any-return]
    if isinstance(log_shares := getattr(model, "feature_log_prob_", None), np.ndarray):
        return contrast_log_shares(log_shares, model.feature_count_), names
    weights = getattr(model, "coef_", None)
    if not isinstance(weights, np.ndarray) or not hasattr(model, "classes_"):
        raise TypeError(f"{type(model).__name__} has no weight for each class and feature.")
    weights = np.atleast_2d(weights)
    if len(weights) == 1 and len(model.classes_) == 2:  # scikit-learn keeps the second class only
        weights = np.vstack([-weights, weights])
    deviations = getattr(model, "_feature_deviations", None)
    if X is not None:
        deviations = np.sqrt(StandardScaler(with_mean=False).fit(check_features(X)).var_)
    return _centre(weights) * (1 if deviations is None else deviations), names


def _centre(weights: Array) -> Array:
    return weights - weights.mean(axis=0) if len(weights) > 1 else weights


def _largest(values: Array, n: int) -> Array:
    cut = np.partition(values, -n)[-n] if n < len(values) else -np.inf
    candidates = np.flatnonzero(values >= cut)
    return candidates[np.argsort(-values[candidates], kind="stable")[:n]]
