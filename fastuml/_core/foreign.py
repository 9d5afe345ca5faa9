"""What fastuml needs to know of other libraries' estimators: their steps, and their scores."""

from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from fastuml._core.estimator import Classifier
from fastuml._data.types import Array, MatrixLike


def split_pipeline(estimator: Any) -> list[Any]:
    """The steps of a pipeline that do something, nested ones too. The last is the model.

    Any other estimator is its own only step. So is a subclass of `Pipeline`, which may run its
    steps in its own way, as one that resamples does.
    """
    if type(estimator) is not Pipeline:
        return [estimator]
    steps = (step for _, step in estimator.steps if step is not None and step != "passthrough")
    return [inner for step in steps for inner in split_pipeline(step)]


def has_scores(model: Any) -> bool:
    return hasattr(model, "decision_function") or hasattr(model, "predict_proba")


def class_scores(model: Any, X: MatrixLike) -> Array:
    """A new float64 array (rows, classes) from any fitted classifier. Higher is likelier.

    These are its decision values or else its log-probabilities, which may be minus infinity. The
    one value s of a model of two classes becomes (-s/2, s/2), whose softmax is the logistic of s.
    """
    if isinstance(model, Classifier):
        return model._fitted()._scores(X)
    if not hasattr(model, "decision_function"):
        return log_probabilities(model, X)
    name, n_classes = type(split_pipeline(model)[-1]).__name__, len(model.classes_)
    # Three classes have three pairs, so the shape alone would not show it.
    if n_classes > 2 and _scores_pairs(model):
        raise ValueError(
            f"{name} scores pairs of classes, as decision_function_shape='ovo'. Use 'ovr', which "
            "gives a score for each class."
        )
    scores = np.array(model.decision_function(X), np.float64, order="C")
    if n_classes == 2 and scores.shape[1:] in ((), (1,)):
        return scores.reshape(-1, 1) * [-0.5, 0.5]
    if scores.shape[1:] != (n_classes,):
        raise ValueError(f"{name} gives scores of shape {scores.shape} for {n_classes} classes.")
    return scores


def log_probabilities(model: Any, X: MatrixLike) -> Array:
    with np.errstate(divide="ignore"):
        if hasattr(model, "predict_log_proba"):
            return np.array(model.predict_log_proba(X), np.float64, order="C")
        return np.asarray(np.log(model.predict_proba(X), dtype=np.float64, order="C"))


def _scores_pairs(model: Any) -> bool:
    model = split_pipeline(model)[-1]
    if hasattr(model, "best_estimator_"):
        return _scores_pairs(model.best_estimator_)
    return getattr(model, "decision_function_shape", None) == "ovo"
