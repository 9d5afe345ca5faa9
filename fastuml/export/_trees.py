"""A `Forest` as ONNX's tree ensemble."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastuml._data.types import Array
from fastuml.export._graph import Tensor
from fastuml.trees import Forest


def forest_outputs(
    forest: Forest, numbers: Tensor | None, n_numbers: int, codes: Sequence[Tensor]
) -> Tensor:
    """`Forest.scores` of the matrix that has `numbers`, and then the category `codes`."""
    features = forest.features
    tables = np.split(features.tables, features.starts[1:-1])
    blocks, width = [] if numbers is None else [numbers], n_numbers
    columns, cuts = features.columns.tolist(), []
    for j, table in enumerate(tables[: len(features)]):
        if features.is_categorical[j]:  # its bin becomes a further column, in which bin 0 is a gap
            blocks.append(codes[columns[j] - n_numbers].look_up(np.where(table > 0, table, np.nan)))
            columns[j], width = width, width + 1
            cuts.append(np.arange(256.0))
        else:
            cuts.append(np.append(-np.inf, table))
    blocks = blocks or [codes[0].as_floats()]
    matrix, n_outputs = blocks[0].graph.join(blocks), len(forest.intercept)
    splits, values = forest.splits, forest.values
    if not len(splits):  # the operator needs a tree
        splits, values = np.full((1, 1, 4), -1), np.zeros((1, 2, n_outputs))
    sums = matrix.apply(
        "TreeEnsembleRegressor",
        n_targets=n_outputs,
        **_describe_nodes(splits, values, columns, cuts),
    )
    return sums.as_floats() * float(forest.scale) + forest.intercept


def _describe_nodes(
    splits: Array, values: Array, columns: list[int], cuts: list[Array]
) -> dict[str, Any]:
    """Split s of a tree becomes its node s, and its leaves follow."""
    nodes: dict[str, list[Any]] = defaultdict(list)
    n_outputs = values.shape[2]
    for tree, padded in enumerate(splits):
        steps = padded[padded[:, 0] >= 0].tolist()
        n_splits, n_leaves = len(steps), len(steps) + 1
        # Backwards, each split replaces its leaf by itself, and so finds what its children became.
        node_of, stays, moves = list(range(n_splits, n_splits + n_leaves)), [], []
        for s in reversed(range(n_splits)):
            stays.append(node_of[steps[s][0]])
            moves.append(node_of[s + 1])
            node_of[steps[s][0]] = s
        blank = [0] * n_leaves
        nodes["nodes_treeids"] += [tree] * (n_splits + n_leaves)
        nodes["nodes_nodeids"] += range(n_splits + n_leaves)
        nodes["nodes_modes"] += ["BRANCH_GT"] * n_splits + ["LEAF"] * n_leaves
        nodes["nodes_featureids"] += [columns[step[1]] for step in steps] + blank
        nodes["nodes_values_as_tensor"] += [cuts[step[1]][step[2]] for step in steps] + blank
        nodes["nodes_missing_value_tracks_true"] += [step[3] for step in steps] + blank
        nodes["nodes_truenodeids"] += moves[::-1] + blank
        nodes["nodes_falsenodeids"] += stays[::-1] + blank
        nodes["target_treeids"] += [tree] * (n_leaves * n_outputs)
        nodes["target_nodeids"] += (
            np.arange(n_splits, n_splits + n_leaves).repeat(n_outputs).tolist()
        )
        nodes["target_ids"] += [*range(n_outputs)] * n_leaves
        nodes["target_weights_as_tensor"] += values[tree, :n_leaves].ravel().tolist()
    return {
        key: np.array(each, np.float64) if key.endswith("tensor") else each
        for key, each in nodes.items()
    }
