"""Format 1 of `fastuml.workflow`. Its reports hold pipelines, which still work as they did."""

from typing import Any, Self

from sklearn.base import TransformerMixin

from fastuml._core.estimator import Estimator
from fastuml._data.fingerprint import take_fingerprint
from fastuml._data.types import MatrixLike, VectorLike
from fastuml.workflow import Calibrated


class RowMemory(TransformerMixin, Estimator, auto_wrap_output_keys=None):
    """The first step of such a pipeline, by which `certify` knows its training rows."""

    def __init__(self, distinct: bool = False) -> None:
        self.distinct = distinct

    def fit(self, X: MatrixLike, y: VectorLike = None) -> Self:  # type: ignore[override]
        self._replace_fit(_fingerprint=take_fingerprint(X), _reads_raw_rows=True)
        return self

    def transform(self, X: MatrixLike) -> MatrixLike:
        return X

    def get_feature_names_out(self, input_features: VectorLike = None) -> Any:
        return input_features


def _migrate_calibrated(state: dict[str, Any]) -> None:
    state["cv"] = 5
    if "_fitted_names" in state:
        state |= {"slope_": state.pop("_slope"), "prior_weight_": state["prior_weight"]}
        kept = [name for name in state["_fitted_names"] if name != "_slope"]
        state["_fitted_names"] = [*kept, "slope_", "prior_weight_"]


MIGRATIONS = {Calibrated: _migrate_calibrated}
