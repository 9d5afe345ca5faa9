"""Estimators that hold another: they take whatever rows it takes, and may answer through it."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any, Self

from sklearn.base import MetaEstimatorMixin, is_classifier, is_regressor
from sklearn.model_selection import ParameterGrid
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if

from fastuml._core.estimator import Estimator, State, describe_rows
from fastuml._data.dataset import Dataset
from fastuml._data.types import Array, MatrixLike, VectorLike
from fastuml.validation._engine import check_any_rows
from fastuml.validation._validator import with_parameters

_DELEGATED_DOC = """Call `{name}` of the best estimator.

        Parameters
        ----------
        X : array, frame, sparse matrix or sequence
            The rows, as the estimator takes them.

        Returns
        -------
        ndarray
            Its result.
        """


class Wrapper(MetaEstimatorMixin, Estimator):
    """The estimator within checks the rows, and knows their columns."""

    estimator: Any

    _check_features = staticmethod(check_any_rows)

    def _inner(self) -> Any:
        """The fitted estimator within."""
        raise NotImplementedError

    def _install(self, state: State, data: Dataset) -> Self:
        self._replace_fit(**state, _fingerprint=describe_rows(data.X, data)["_fingerprint"])
        return self

    def _check_query(self, X: MatrixLike, gate: Any = None) -> Any:
        return check_any_rows(X)

    @property
    def n_features_in_(self) -> Any:  # type: ignore[override]
        """The number of columns in training."""
        return self._inner().n_features_in_

    @property
    def feature_names_in_(self) -> Any:
        """The names of the columns in training."""
        return self._inner().feature_names_in_


def _delegated(name: str) -> Any:
    def is_available(search: "Search") -> bool:
        return hasattr(vars(search).get("best_estimator_", search.estimator), name)

    def method(self: "Search", X: MatrixLike) -> Array:
        answer: Callable[[MatrixLike], Array] = getattr(self._inner(), name)
        return answer(X)

    method.__name__, method.__doc__ = name, _DELEGATED_DOC.format(name=name)
    return available_if(is_available)(method)


class Search(Wrapper):
    """Its fit includes `best_estimator_`, unless it was told not to refit."""

    param_grid: Any

    predict = _delegated("predict")
    predict_proba = _delegated("predict_proba")
    predict_log_proba = _delegated("predict_log_proba")
    decision_function = _delegated("decision_function")
    score_samples = _delegated("score_samples")

    def score(self, X: MatrixLike, y: VectorLike = None, sample_weight: VectorLike = None) -> float:
        """Call `score` of the best estimator, such as its accuracy. It is not a risk.

        Parameters
        ----------
        X : array, frame, sparse matrix or sequence
            The rows, as the estimator takes them.
        y : sequence of shape (rows,), default=None
            The label or target of each row. A density needs none.
        sample_weight : sequence of float, default=None
            The weight of each row.

        Returns
        -------
        float
            The score. Higher is better.
        """
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        return float(self._inner().score(X, y, **weights))

    @property
    def classes_(self) -> Any:
        """The labels of the best estimator."""
        return self._inner().classes_

    def _candidates(self) -> tuple[list[dict[str, Any]], list[Any]]:
        """Each point of the grid, and its estimator."""
        grid = self.param_grid
        points = list(ParameterGrid(grid) if isinstance(grid, dict | list | tuple) else grid)
        if not points:
            raise ValueError("param_grid holds no candidate.")
        return points, [with_parameters(self.estimator, point) for point in points]

    def _inner(self) -> Any:
        if "best_estimator_" not in (state := vars(self._fitted())):
            raise AttributeError("There is no best_estimator_, because refit=False.")
        return state["best_estimator_"]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        inner = deepcopy(get_tags(self.estimator))
        tags.estimator_type, tags.input_tags = inner.estimator_type, inner.input_tags
        tags.classifier_tags, tags.regressor_tags = inner.classifier_tags, inner.regressor_tags
        tags.target_tags = inner.target_tags
        tags.target_tags.required = is_classifier(self.estimator) or is_regressor(self.estimator)
        return tags
