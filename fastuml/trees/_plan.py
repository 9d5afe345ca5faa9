"""The settings of a fit, chosen from the size of the data where the user has not."""

import math
from dataclasses import dataclass
from typing import Any

from fastuml._data import check_integer, check_real
from fastuml._data.parameters import is_auto
from fastuml._kernels.trees import Loss
from fastuml.trees._forest import MAX_LEAVES
from fastuml.trees._targets import Targets

P: dict[str, Any] = dict(
    common=500, n_common=32, smooth=10, axes=3, lr=0.1, lr_many=0.2, leaves=31, l2=1.0, split_l2=1.0,
    minh=1.0, minrows=10, min_gain=0.0, max_step=4.0, uniform=0.2, share=0.5, share_pow=0.2, bins=64,
    per_round=1, all_rows=0, cols=2.5, maxcols=0.8, patience=20, tol=1e-4, adapt=0.0, hold=8, l2_reg=5.0,
)


@dataclass(frozen=True)
class Plan:
    max_rounds: int
    patience: int | None
    max_leaves: int
    n_columns: int
    kernel: dict[str, Any]


def make_plan(model: Any, targets: Targets, n_rows: int, n_features: int) -> Plan:
    p = P | P["rule"](n_rows, n_features, targets) if "rule" in P else P
    n_trees, rate, leaves = model.n_trees, model.learning_rate, model.max_leaves
    if is_auto(rate):
        rate = p["lr_many"] if targets.n_outputs >= 9 else p["lr"]
    leaves = int(p["leaves"]) if is_auto(leaves) else check_integer(leaves, "max_leaves", at_least=2)
    if leaves > MAX_LEAVES:
        raise ValueError(f"max_leaves must be at most {MAX_LEAVES}, not {leaves}.")
    n_columns = n_features * min(p["maxcols"], p["cols"] / math.sqrt(max(n_features, 1)))
    per_round = p["per_round"] if is_auto(n_trees) else 1
    classes = targets.is_classes
    kernel = {
        "loss": targets.loss,
        "quantile": targets.quantile,
        "learning_rate": check_real(rate, "learning_rate", above=0, at_most=1),
        "l2": p["l2"] if classes else p["l2_reg"],
        "split_l2": p["split_l2"] if classes else p["l2_reg"],
        "min_curvature": p["minh"] if classes else p["minrows"],
        "min_gain": p["min_gain"],
        "max_step": p["max_step"] if classes else math.inf,
        "uniform": p["uniform"],
        "sample_size": n_rows * p["share"] * min(1, (4000 / n_rows) ** p["share_pow"]),
        "max_bins": int(p["bins"]),
        "trees_per_round": per_round,
        "all_rows": p["all_rows"],
    }
    return Plan(
        3000 // per_round if is_auto(n_trees) else check_integer(n_trees, "n_trees"),
        int(p["patience"]) // per_round if is_auto(n_trees) else None,
        leaves,
        4 * max(1, round(n_columns / 4)),
        kernel,
    )
