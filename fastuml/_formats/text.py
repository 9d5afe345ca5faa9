"""Format 1 of `fastuml.text`."""

from typing import Any

from fastuml._data.fingerprint import take_fingerprint
from fastuml.text import BagOfWords


def _bag_of_words(state: dict[str, Any]) -> None:
    """It keeps its tokens, also if it needs no fit and so has only parameters."""
    rules = {"analyzer": "word", "segment": False}
    state |= rules
    if "_settings" in state:
        state["_settings"] = state["_settings"] | rules
        state["_fingerprint"] = take_fingerprint([])  # it kept no trace of its documents
        state["_fitted_names"] = [*state["_fitted_names"], "_fingerprint"]
    has_fixed_columns = state["n_buckets"] is not None or state["vocabulary"] is not None
    if has_fixed_columns and isinstance(stop := state["stop_words"], str) and stop == "english":
        from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

        state["stop_words"] = sorted(ENGLISH_STOP_WORDS)


MIGRATIONS = {BagOfWords: _bag_of_words}
