"""Remember the columns that a model was fitted on, and refuse other ones later."""

from typing import Any

import numpy as np

from fastuml._data.rows import column_names
from fastuml._data.types import MatrixLike


def describe_columns(source: MatrixLike, n_features: int) -> dict[str, Any]:
    """The fitted attributes that record the columns of `source`, as the user gave it."""
    names = column_names(source)
    state: dict[str, Any] = {"n_features_in_": n_features, "_column_names": None}
    if names is not None:
        # scikit-learn publishes only names that are all strings; others can be reordered too.
        state["_column_names"] = [str(name) for name in names]
        if all(isinstance(name, str) for name in names):
            state["feature_names_in_"] = np.array(names, dtype=object)
    return state


def check_columns(model: Any, source: MatrixLike, n_features: int) -> None:
    """Raise unless `source` has the columns that `describe_columns` recorded on `model`."""
    fitted = model._column_names
    if fitted is not None and (names := column_names(source)) is not None and names != fitted:
        names = [str(name) for name in names]
        if names != fitted:
            raise ValueError(_describe_difference(names, fitted))
    if n_features != model.n_features_in_:
        raise ValueError(
            f"X has {n_features} features, but {type(model).__name__} is expecting "
            f"{model.n_features_in_} features as input."
        )


def _describe_difference(names: list[str], fitted: list[str]) -> str:
    message = "The feature names should match those that were passed during fit.\n"
    unseen, missing = sorted(set(names) - set(fitted)), sorted(set(fitted) - set(names))
    for title, group in [
        ("unseen at fit time", unseen),
        ("seen at fit time, yet now missing", missing),
    ]:
        if group:
            message += f"Feature names {title}:\n" + "".join(f"- {name}\n" for name in group[:5])
            message += "- ...\n" * (len(group) > 5)
    if not unseen and not missing:
        message += "Feature names must be in the same order as they were in fit.\n"
    return message
