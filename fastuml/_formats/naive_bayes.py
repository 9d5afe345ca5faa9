"""Format 1 of `fastuml.naive_bayes`."""

from typing import Any

from fastuml.naive_bayes import BernoulliNB, CategoricalNB, ComplementNB, MultinomialNB


def _counts(state: dict[str, Any]) -> None:
    if "_statistics" in state:
        state["_statistics"] = state["_statistics"] | {"is_sparse": state["_fitted_on_sparse"]}


def _complement(state: dict[str, Any]) -> None:
    """Its `class_prior` had no effect, and must not gain one in `partial_fit`."""
    _counts(state)
    state["class_prior"] = None
    if "_settings" in state:
        state["_settings"] = state["_settings"] | {"adds_prior": False}


def _categorical(state: dict[str, Any]) -> None:
    if "_fitted_names" in state:
        state["_has_format_1_hashes"] = True
        state["_fitted_names"] = [*state["_fitted_names"], "_has_format_1_hashes"]


MIGRATIONS = {
    BernoulliNB: _counts,
    CategoricalNB: _categorical,
    ComplementNB: _complement,
    MultinomialNB: _counts,
}
