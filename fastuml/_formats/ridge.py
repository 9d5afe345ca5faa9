"""Format 1 of ridge."""

from typing import Any

from fastuml.ridge import Ridge


def _without_statistics(state: dict[str, Any]) -> None:
    if "_fitted_names" in state:
        state |= {"_statistics": None, "_fitted_names": [*state["_fitted_names"], "_statistics"]}


MIGRATIONS = {Ridge: _without_statistics}
