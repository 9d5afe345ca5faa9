"""The settings of a fit, chosen from the size of the data where the user has not."""

import math
from dataclasses import dataclass
from typing import Any

from fastuml._data import check_integer, check_real, require_memory
from fastuml._data.parameters import is_auto
from fastuml._kernels.trees import GROUP, MAX_LEAVES
from fastuml.trees._targets import Targets

P: dict[str, Any] = dict(
    n_common=100, smooth=10, axes=3, lr=0.1, lr_many=0.2, l2=0.2, l2n=4.0, minh=0.01, minrows=10, max_step=1.2,
    share=0.6, share_pow=0.25, bins=0.25, minb=12, regb=2, own=4, cols=3.0, maxcols=0.8, patience=20, tol=2e-4, adapt=3.0, apow=2, l2_reg=10.0,
    wide=0.15, manyl=48, extra=0.0, first=12, slope=0.5, cap=0.6, maxl=128, w2=3e5, w4=3e6, lr_big=0.0,
)


@dataclass(frozen=True)
class Plan:
    max_rounds: int
    patience: int | None
    max_leaves: int
    n_columns: int
    kernel: dict[str, Any]


def make_plan(
    model: Any, targets: Targets, n_rows: int, n_features: int, n_trees: int | None, n_bags: int
) -> Plan:
    p = P | P["rule"](n_rows, n_features, targets) if "rule" in P else P
    rate, leaves, n_outputs = model.learning_rate, model.max_leaves, targets.n_outputs
    if is_auto(rate):
        rate = p["lr_many"] if n_outputs >= 9 else p["lr"]
    rate = check_real(rate, "learning_rate", above=0, at_most=1)
    if is_auto(leaves):
        leaves = int(min(max(p["cap"] * math.sqrt(n_rows), 6), p["maxl"] if n_outputs < 9 else p["manyl"]))
        first_leaves = p["first"]
    else:
        leaves = first_leaves = check_integer(leaves, "max_leaves", at_least=2)
    if leaves > MAX_LEAVES:
        raise ValueError(f"max_leaves must be at most {MAX_LEAVES}, not {leaves}.")
    n_columns = n_features * min(p["maxcols"], p["cols"] / math.sqrt(max(n_features, 1)))
    n_columns = 4 * max(1, round(n_columns / 4))
    work = n_rows * (n_outputs + n_columns)
    per_round = 4 if work > p["w4"] and rate <= 0.125 else 2 if work > p["w2"] and rate <= 0.25 else 1
    max_trees = n_trees
    if max_trees is None:
        max_trees = min(max(2**25 // (leaves * n_outputs), 200), 3000) // 4 * 4
    require_memory(
        8 * n_bags * max_trees * leaves * n_outputs + 8 * n_rows * n_outputs,
        f"Boosting {n_bags} bags of {max_trees:,} trees with {leaves} leaves for {n_outputs:,} classes",
        "Lower n_bags, n_trees or max_leaves, or merge rare classes.",
    )
    per_round = math.gcd(per_round, max_trees)
    classes = targets.is_classes
    bins = int(min(max(math.sqrt(n_rows) * p["bins"], p["minb"]), 64) * (1 if classes else p["regb"]))
    kernel = {
        "loss": targets.loss,
        "quantile": targets.quantile,
        "learning_rate": rate,
        "max_step": p["max_step"] if classes else math.inf,
        "l2": p["l2"] if classes else p["l2_reg"],
        "l2_per_dispersion": p["l2n"] * classes,
        "min_curvature": p["minh"] if classes else max(p["minrows"], 2 / min(targets.quantile, 1 - targets.quantile)),
        "sample_size": n_rows * min(0.9, p["share"] * min(1, (4000 / n_rows) ** p["share_pow"]) * max(1, n_features / 50) ** p["wide"]),
        "max_bins": bins,
        "max_own_bins": min(256, int(p["own"] * bins)),
        "first_leaves": int(first_leaves),
        "leaves_per_tree": p["slope"],
        "trees_per_round": per_round,
    }
    patience = int(p["patience"]) // per_round if n_trees is None else None
    return Plan(max_trees // per_round, patience, leaves, n_columns, kernel)
