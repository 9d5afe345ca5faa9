"""Format 1 of the selectors and the lookup table."""

from typing import Any

from fastuml.selection import BackwardSelector, ForwardSelector, LookupTableClassifier, TopKSelector


def _selector(state: dict[str, Any]) -> None:
    if "_detours" in state:
        names = state["_fitted_names"]
        state["_fitted_names"] = ["_floating_subsets" if n == "_detours" else n for n in names]
        state["_floating_subsets"] = state.pop("_detours")


def _lookup_table(state: dict[str, Any]) -> None:
    if "_fitted_names" in state:
        state["_fitted_names"] = [*state["_fitted_names"], "_has_format_1_hashes"]
        state["_has_format_1_hashes"] = True


MIGRATIONS = {
    BackwardSelector: _selector,
    ForwardSelector: _selector,
    TopKSelector: _selector,
    LookupTableClassifier: _lookup_table,
}
