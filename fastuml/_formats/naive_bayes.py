"""Format 1 of `fastuml.naive_bayes`."""

from typing import Any

from fastuml.naive_bayes import BernoulliNB, CategoricalNB, ComplementNB, GaussianNB, MultinomialNB


def _naive_bayes(state: dict[str, Any], **statistics: Any) -> None:
    if "_fitted_names" in state:
        del state["_fitted_on_sparse"]
        state["_fitted_names"] = [name for name in state["_fitted_names"] if name in state]
        state["_statistics"] = state["_statistics"] | statistics


def _counts(state: dict[str, Any]) -> None:
    _naive_bayes(state, is_sparse=state.get("_fitted_on_sparse"))


def _complement(state: dict[str, Any]) -> None:
    """Its `class_prior` had no effect, and must not gain one in `partial_fit`."""
    _counts(state)
    state["class_prior"] = None
    if "_settings" in state:
        state["_settings"] = state["_settings"] | {"adds_prior": False}


def _categorical(state: dict[str, Any]) -> None:
    _naive_bayes(state, has_format_1_hashes=True)


MIGRATIONS = {
    BernoulliNB: _counts,
    CategoricalNB: _categorical,
    ComplementNB: _complement,
    GaussianNB: _naive_bayes,
    MultinomialNB: _counts,
}
