"""The settings of one bag, chosen from the size of its data where the user has not.

The constants were tuned on validation rows of some two hundred tasks, real and generated.
"""

import math
from dataclasses import dataclass
from typing import Any

from fastuml._data import check_integer, check_real, require_memory
from fastuml._data.parameters import is_auto
from fastuml._kernels.trees import GROUP, MAX_LEAVES, Loss
from fastuml.trees._targets import Targets

MAX_TREES = 3000
PATIENCE = 20  # trees
MANY_CLASSES = 9
_MAX_LEAF_VALUES = 1 << 25  # of a bag that stops by itself
_MAX_RATE_PER_ROUND = 0.6  # the trees of a round add up their steps, and must not overshoot


@dataclass(frozen=True)
class Plan:
    """`patience` is in rounds, or None to run them all. `kernel` has the kernel's `Settings`."""

    max_rounds: int
    trees_per_round: int
    patience: int | None
    max_leaves: int
    features_per_tree: int
    kernel: dict[str, Any]


def make_plan(
    model: Any, targets: Targets, n_rows: int, n_features: int, n_trees: int | None, n_bags: int
) -> Plan:
    """Plan a bag of `n_trees`, or one that stops early, on `n_rows` training rows."""
    n_outputs = targets.n_outputs
    rate, patience = _choose_rate(model, n_rows, n_outputs, n_bags)
    first_leaves, max_leaves = _choose_leaves(model.max_leaves, n_rows, n_outputs)
    max_trees = n_trees
    if max_trees is None:
        max_trees = _clip(_MAX_LEAF_VALUES // (max_leaves * n_outputs), 200, MAX_TREES) // 4 * 4
    require_memory(
        8 * n_outputs * (n_bags * max_trees * max_leaves + n_rows),
        f"Fitting {n_bags} × {max_trees:,} trees of {max_leaves} leaves for {n_outputs:,} classes",
        "Lower n_bags, n_trees or max_leaves, or merge rare classes.",
    )
    features_per_tree = GROUP * (1 + int(min(0.7 * n_features, 2.8 * n_features**0.5, 200) / GROUP))
    work = n_rows * (n_outputs + features_per_tree)
    per_round = 4 if work > 3e6 else 2 if work > 3e5 else 1  # where a tree is worth a thread
    while per_round > 1 and (max_trees % per_round or per_round * rate > _MAX_RATE_PER_ROUND):
        per_round //= 2
    # Among many columns, the best split of a small sample is too often a matter of luck.
    share = 0.6 * min(1, (4000 / n_rows) ** 0.25) * max(1, n_features / 50) ** 0.15
    kernel = _choose_penalties(targets) | {
        "loss": targets.loss,
        "quantile": targets.quantile,
        "learning_rate": rate,
        "sample_size": n_rows * min(share, 0.9),
        "max_bins": _clip(math.sqrt(n_rows) / 6, 8, 64),
        # Categories of like rank may still differ in how they act together with other columns.
        "max_ranks": _clip(n_rows / 200, 8, 256),
        "first_leaves": first_leaves,
        "trees_per_round": per_round,
    }
    rounds = patience // per_round if n_trees is None else None
    return Plan(max_trees // per_round, per_round, rounds, max_leaves, features_per_tree, kernel)


def _choose_rate(model: Any, n_rows: int, n_outputs: int, n_bags: int) -> tuple[float, int]:
    """The learning rate, and the patience in trees.

    One bag of few rows has time for shorter steps. The mean of several bags smooths out the noise
    of longer ones, which the default takes so as to stay quick on more rows.
    """
    if not is_auto(model.learning_rate):
        return check_real(model.learning_rate, "learning_rate", above=0, at_most=1), PATIENCE
    if n_outputs >= MANY_CLASSES:
        return 0.2 if n_bags == 1 else 0.3, PATIENCE
    pace = (n_rows / 5000) ** 0.25
    if n_bags == 1:
        return 0.1 * min(max(pace, 0.75), 1), PATIENCE
    pace = min(max(pace, 1), 1.5) if is_auto(model.n_bags) else 1
    return 0.15 * pace, round(PATIENCE / pace)


def _choose_leaves(leaves: Any, n_rows: int, n_outputs: int) -> tuple[int, int]:
    """The leaves that the first tree may have without significant splits, and the most of any."""
    if is_auto(leaves):
        return 8, _clip(0.6 * math.sqrt(n_rows), 6, 48 if n_outputs >= MANY_CLASSES else 128)
    if (leaves := check_integer(leaves, "max_leaves", at_least=2)) > MAX_LEAVES:
        raise ValueError(f"max_leaves must be at most {MAX_LEAVES}, not {leaves}.")
    return leaves, leaves


def _choose_penalties(targets: Targets) -> dict[str, Any]:
    if targets.is_classes:
        return {"max_step": 1.2, "l2": 0.2, "l2_per_dispersion": 8, "min_curvature": 0.03}
    # In regression a row has a curvature of one.
    if targets.loss == Loss.SQUARED:
        slope = 50 / (targets.values.var(dtype=float) or 1)
        return {"max_step": math.inf, "l2": 2, "l2_per_dispersion": slope, "min_curvature": 2}
    min_rows = max(10, 2 / min(targets.quantile, 1 - targets.quantile))  # some on either side
    return {"max_step": math.inf, "l2": 10, "l2_per_dispersion": 0, "min_curvature": min_rows}


def _clip(value: float, low: int, high: int) -> int:
    return int(min(max(value, low), high))
