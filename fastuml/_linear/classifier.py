"""Prediction for every classifier whose scores are ``X @ coef_.T + intercept_``."""

from typing import Any

import numpy as np

from fastuml._core.estimator import Classifier
from fastuml._data import Labelling, check_numbers
from fastuml._data.features import check_as_stored
from fastuml._data.types import Array, MatrixLike
from fastuml._kernels.rows import are_ready
from fastuml._linear.scoring import linear_argmax, linear_scores
from fastuml.costs import CostMatrix


class LinearClassifier(Classifier):
    coef_: Array
    intercept_: Array

    def decision_function(self, X: MatrixLike) -> Array:
        """The scores (rows, classes); for two classes, the second's minus the first's."""
        scores = self._fitted()._scores(X)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def _scores(self, X: MatrixLike) -> Array:
        return linear_scores(self._check_query(X, check_as_stored), *self._weights())

    def _highest(self, X: MatrixLike) -> Array:
        return linear_argmax(self._check_query(X, check_as_stored), *self._weights())

    def _weights(self) -> tuple[Array, Array]:
        return ready_weights(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def ready_weights(model: Any) -> tuple[Array, Array]:
    """`coef_` and `intercept_` as kernels need them, even if the user has replaced them."""
    coef, intercept = model.coef_, model.intercept_
    shape = len(model.classes_), model.n_features_in_
    if not are_ready(coef, intercept, *shape):
        coef, intercept = check_numbers(coef, "coef_"), check_numbers(intercept, "intercept_")
        if not are_ready(coef, intercept, *shape):
            raise ValueError(
                f"coef_ and intercept_ must have shapes {shape} and {shape[:1]}, not "
                f"{coef.shape} and {intercept.shape}."
            )
    return coef, intercept


def hinge_costs(cost: CostMatrix | None) -> Array | None:
    """`cost` as a kernel reads it. A hinge has no probabilities, so it refuses actions."""
    if cost is not None and cost.actions:
        raise ValueError(
            f"cost has the action {cost.actions[0]!r}, and choosing an action takes probabilities. "
            "Use MulticlassSGD(loss='logistic')."
        )
    return None if cost is None else np.ascontiguousarray(cost.values)


def require_two_classes(labelling: Labelling) -> None:
    if len(labelling.classes) < 2:
        raise ValueError(
            f"Only 1 class, {labelling.classes.tolist()[0]!r}, is present; a classifier needs two."
        )
