"""Format 1 of `fastuml.structured`."""

from typing import Any

from fastuml.structured import ChainTagger


def _chain_tagger(state: dict[str, Any]) -> None:
    if "_fitted_names" in state:
        state.update(vocabulary_={}, _fitted_names=[*state["_fitted_names"], "vocabulary_"])


MIGRATIONS = {ChainTagger: _chain_tagger}
