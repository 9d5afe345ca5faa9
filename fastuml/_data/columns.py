"""Remember the columns that a model was fitted on, and find them, or refuse others, later."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from fastuml._data.numbers import to_key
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


def locate_columns(
    fitted: list[Any], needed: list[int], given: list[Any], ignore_extra: bool
) -> dict[int, int]:
    """The position among the `given` names of each `fitted` one, by that one's own position."""
    found = _match_names(fitted, given)
    if missing := [fitted[position] for position in needed if position not in found]:
        raise ValueError(f"X lacks {_name_columns(missing)}, which the model was fitted on.")
    if not ignore_extra and (extra := set(range(len(given))) - set(found.values())):
        listed = _name_columns([given[position] for position in sorted(extra)])
        raise ValueError(f"X has {listed}, which the model was not fitted on.")
    return found


def _match_names(fitted: list[Any], given: list[Any]) -> dict[int, int]:
    """A name may differ in case, spaces and underscores, unless another one could then be meant."""
    found: dict[int, int] = {}
    for spell in (str, to_key, lambda name: re.sub("[ _]", "", to_key(name))):
        taken = set(found.values())
        ours = _by_spelling((spell(name), j) for j, name in enumerate(fitted) if j not in found)
        theirs = _by_spelling((spell(name), j) for j, name in enumerate(given) if j not in taken)
        found |= {j: theirs[name] for name, j in ours.items() if name in theirs}
    return found


def _by_spelling(pairs: Iterable[tuple[str, int]]) -> dict[str, int]:
    positions: dict[str, int] = {}
    for name, position in pairs:
        positions[name] = -1 if name in positions else position
    return {name: position for name, position in positions.items() if position >= 0}


def _name_columns(names: list[Any]) -> str:
    listed = ", ".join(map(repr, names[:5])) + f" and {len(names) - 5:,} more" * (len(names) > 5)
    return f"the column{'s' * (len(names) > 1)} {listed}"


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
