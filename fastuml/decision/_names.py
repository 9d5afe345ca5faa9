"""States are matched by name wherever both sides name them, and never in a doubtful order."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fastuml._data.labels import to_label_array
from fastuml._data.numbers import is_pandas
from fastuml._data.types import Array
from fastuml.costs import CostMatrix, parse_cost


def name_actions(cost: Any) -> tuple[Any, Array | None]:
    """`cost` as a table, and the names of its columns if it has any."""
    if is_pandas(cost, "DataFrame"):  # unlike other costs, it may have any entries and columns
        return cost, to_label_array(cost.columns.tolist())
    if isinstance(cost, CostMatrix | Mapping):
        cost = parse_cost(cost, np.empty(0))
        return cost, cost.outcomes
    return cost, None


def align_states(chances: Any, table: Any, name: str, table_name: str) -> tuple[Any, Any]:
    """`chances`, whose last axis is the state, and `table` with its rows in the same order."""
    states, rows = _states(chances), _rows(table)
    if isinstance(chances, Mapping):
        chances = list(chances.values())
    # 0, 1, 2, ... is what pandas gives an axis that nobody named.
    if states and rows and set(states) != set(rows):
        states, rows = (None if axis == [*range(len(axis))] else axis for axis in (states, rows))
    if states is not None and rows is not None:
        positions = {row: i for i, row in enumerate(rows)}
        if len(states) != len(rows) or len(positions) != len(rows) or set(states) != set(rows):
            raise ValueError(f"{name} names {states}, but the rows of {table_name} are {rows}.")
        return chances, np.asarray(table)[[positions[state] for state in states]]
    named, plain = (name, table_name) if rows is None else (table_name, name)
    if not _is_sorted(names := states or rows or []):
        raise ValueError(
            f"{named} is in the order {names}, but {plain} has no names, and may be in sorted "
            f"order as predict_proba and risk_matrix are. Sort {named}, or name both or neither."
        )
    return chances, table


def _states(chances: Any) -> list[Any] | None:
    if isinstance(chances, Mapping):
        return list(chances)
    if is_pandas(chances, "Series"):
        return _names(chances.index)
    return _names(chances.columns) if hasattr(chances, "columns") else None


def _rows(table: Any) -> list[Any] | None:
    if isinstance(table, CostMatrix):
        return _names(table.labels)
    return _names(table.index) if is_pandas(table, "DataFrame") else None


def _names(axis: Any) -> list[Any]:
    return list(axis.tolist() if hasattr(axis, "tolist") else axis)


def _is_sorted(names: list[Any]) -> bool:
    try:
        return names == sorted(names)
    except TypeError:
        return False
