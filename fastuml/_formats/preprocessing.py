"""Format 1 kept a dict for each column of a `TableEncoder`, where a `Schema` now has a `Field`."""

import re
from typing import Any

import numpy as np

from fastuml._data.table import Field, Schema
from fastuml._data.table.dates import ANY_ZONE
from fastuml._data.table.numerals import read_marks
from fastuml.preprocessing import TableEncoder, TextFeatures


def _migrate_encoder(state: dict[str, Any]) -> None:
    """No date is clamped, no outlier clipped and no sentinel blanked, as none was in the fit."""
    if "_plans" not in state:  # it was not fitted
        return
    plans, scaling = state.pop("_plans"), state["_scaling"]
    names = list(state.pop("kinds_"))
    if len(names) != len(plans):  # some columns shared a name
        names = state["_column_names"]
    fields = list(map(_to_field, names, range(len(plans)), plans))
    schema = Schema(fields, state["_column_names"] is not None)
    indicators: list[int] = []
    offsets, n_indicators = [], 0
    for field in schema.categories:
        known = plans[field.position]["categories"]
        offsets.append(len(indicators) + 2)
        indicators += [-1] * (2 - ("" in known)) + [n_indicators + j for j in known.values()]
        n_indicators += len(known)
    dates = np.array(schema.date_positions, np.intp)
    new = {
        "schema_": schema,
        "texts_": {
            field.name: TextFeatures([plans[field.position]["words"]], [weights])
            for field, weights in zip(schema.texts, scaling["word_weights"], strict=True)
        },
        "_indicators": np.array(indicators, np.intp),
        "_offsets": np.array(offsets, np.intp),
        "_n_indicators": n_indicators,
        "_fingerprint": None,
    }
    state["_scaling"] = {name: scaling[name] for name in ("mean", "scale", "gappy")} | {
        "dates": dates,
        "spans": np.tile([-1e9, 1e9], (len(dates), 1)),
        "unknown_part": 0.0,
        "clipped": np.zeros(0, np.intp),
        "limits": np.zeros((2, 0)),
    }
    del state["_all_numbers"]
    state.update(new, _fitted_names=[name for name in state["_fitted_names"] if name in state])
    state["_fitted_names"] += new


def _to_field(name: Any, position: int, plan: dict[str, Any]) -> Field:
    field = Field(name, position, plan["kind"])
    family, _, detail = plan.get("notation", "").partition(":")
    if field.kind == "ignore":
        return field.left_out("it is an identifier, is empty or was declared so")
    if field.kind == "category":
        return field._replace(categories=tuple(key for key in plan["categories"] if key))
    if family == "date":
        order = detail.replace("%", "").lower() if re.match("%[dm].%[dm]", detail) else ""
        return field._replace(notation=order, zone=ANY_ZONE)
    if family == "number":
        point, unit = detail[0], detail[1:].removeprefix("×")
        units = read_marks(plan.get("currency", ""), unit, False)[1]
        return field._replace(notation=point, units=units, multiplies=detail[1:] == "×")
    return field._replace(notation=family)


MIGRATIONS = {TableEncoder: _migrate_encoder}
