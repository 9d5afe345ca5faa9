"""Prediction for every classifier whose scores are ``X @ coef_.T + intercept_``."""

from typing import Any

from fastuml._core.estimator import Classifier
from fastuml._data import check_features, check_numbers
from fastuml._data.features import check_as_stored
from fastuml._data.types import Array, Matrix, MatrixLike
from fastuml._kernels.rows import are_ready
from fastuml._linear.packing import PackedZeros
from fastuml._linear.scoring import linear_argmax, linear_scores


def check_rows(X: MatrixLike) -> Matrix:
    """The gate of every solver that reads X through the row kernels."""
    return check_features(X, allow_bytes=True)


class LinearClassifier(PackedZeros, Classifier):
    coef_: Array
    intercept_: Array

    _check_features = staticmethod(check_rows)

    def decision_function(self, X: MatrixLike) -> Array:
        """Compute the score of each class.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (rows, features)
            The rows, with the columns that the model was fitted on.

        Returns
        -------
        ndarray of shape (rows, classes) or (rows,)
            The scores. For two classes, the second class's score minus the first's.
        """
        scores = self._fitted()._scores(X)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def _scores(self, X: MatrixLike) -> Array:
        return linear_scores(self._check_query(X, check_as_stored), *ready_weights(self))

    def _highest(self, X: MatrixLike) -> Array:
        return linear_argmax(self._check_query(X, check_as_stored), *ready_weights(self))

    def _check_fit(self) -> None:
        super()._check_fit()
        ready_weights(self)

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
