"""Format 1 of `fastuml.multiclass`."""

from typing import Any

import numpy as np

from fastuml._linear.sgd.state import SGDState
from fastuml.multiclass import MulticlassLP, MulticlassSGD, MulticlassSVM, OneVsRest


def _sgd(state: dict[str, Any]) -> None:
    """`_progress` also held the weights, and its last iterate covered every column."""
    if (progress := state.pop("_progress", None)) is None:
        return
    columns, iterate = progress.get("columns"), None
    if progress["iterate"]:
        coef, intercept = progress["iterate"]
        iterate = {"coef": coef if columns is None else coef[:, columns], "intercept": intercept}
    state["_sgd_state"] = SGDState(
        n_steps=progress["n_steps"],
        total_weight=progress["moments"]["weight"],
        loss_scale=0.0,  # it was not stored, so the next batch's stands in
        class_weights=None,
        columns=columns,
        moments=progress["moments"],
        window=None,
        iterate=iterate,
        subgradient=progress["subgradient"],
        deferred=None,
    )
    names = state["_fitted_names"]
    state["_fitted_names"] = ["_sgd_state" if name == "_progress" else name for name in names]


def _one_vs_rest(state: dict[str, Any]) -> None:
    if "_fitted_names" in state:
        added = {"multilabel_": False, "_predicts_sparse": False, "_feature_deviations": None}
        state.update(added, _fitted_names=[*state["_fitted_names"], *added])


def _lp(state: dict[str, Any]) -> None:
    if "_fitted_names" in state:
        names = [*state["_fitted_names"], "_feature_deviations"]
        state.update(_feature_deviations=None, _fitted_names=names)


def _svm(state: dict[str, Any]) -> None:
    _lp(state)
    if "_fitted_names" in state:
        state["penalty_factor_"] = np.ones(state["n_features_in_"])
        state["_fitted_names"].append("penalty_factor_")


MIGRATIONS = {MulticlassLP: _lp, MulticlassSVM: _svm, MulticlassSGD: _sgd, OneVsRest: _one_vs_rest}
