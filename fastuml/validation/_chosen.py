"""What both searches share: a grid of candidates, and answering through the one that won."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

from sklearn.base import MetaEstimatorMixin, is_classifier, is_regressor
from sklearn.model_selection import ParameterGrid
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if

from fastuml._core.estimator import Estimator
from fastuml._data.types import Array, MatrixLike, VectorLike
from fastuml.validation._validator import with_parameters


def _delegated(name: str) -> Any:
    def is_available(search: "Search") -> bool:
        return hasattr(vars(search).get("best_estimator_", search.estimator), name)

    def method(self: "Search", X: MatrixLike) -> Array:
        answer: Callable[[MatrixLike], Array] = getattr(self._winner(), name)
        return answer(X)

    method.__name__, method.__doc__ = name, f"`{name}` of `best_estimator_`."
    return available_if(is_available)(method)


class Search(MetaEstimatorMixin, Estimator):
    """Its fit includes `best_estimator_`, unless it was told not to refit."""

    estimator: Any
    param_grid: Any

    predict = _delegated("predict")
    predict_proba = _delegated("predict_proba")
    predict_log_proba = _delegated("predict_log_proba")
    decision_function = _delegated("decision_function")
    score_samples = _delegated("score_samples")

    def score(self, X: MatrixLike, y: VectorLike = None, sample_weight: VectorLike = None) -> float:
        """`score` of `best_estimator_`, such as its accuracy. It is not a risk."""
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        return float(self._winner().score(X, y, **weights))

    @property
    def classes_(self) -> Any:
        return self._winner().classes_

    @property
    def n_features_in_(self) -> Any:
        return self._winner().n_features_in_

    @property
    def feature_names_in_(self) -> Any:
        return self._winner().feature_names_in_

    def _candidates(self) -> tuple[list[dict[str, Any]], list[Any]]:
        """Each point of the grid, and its estimator."""
        grid = self.param_grid
        points = list(ParameterGrid(grid) if isinstance(grid, dict | list | tuple) else grid)
        if not points:
            raise ValueError("param_grid holds no candidate.")
        return points, [with_parameters(self.estimator, point) for point in points]

    def _winner(self) -> Any:
        self._require_fit()
        if "best_estimator_" not in vars(self):
            raise AttributeError("There is no best_estimator_, because refit=False.")
        return vars(self)["best_estimator_"]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        inner = deepcopy(get_tags(self.estimator))
        tags.estimator_type, tags.input_tags = inner.estimator_type, inner.input_tags
        tags.classifier_tags, tags.regressor_tags = inner.classifier_tags, inner.regressor_tags
        tags.target_tags = inner.target_tags
        tags.target_tags.required = is_classifier(self.estimator) or is_regressor(self.estimator)
        return tags
