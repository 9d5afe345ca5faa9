"""Ready joint feature maps. They are plain functions, like those that a user would write.

Stored models name these functions, so their module and names must not change.
"""

from collections.abc import Hashable, Mapping
from functools import partial
from typing import Any

import numpy as np

from fastuml._data import encode_labels, require_memory
from fastuml._data.types import Array, CostLike, VectorLike
from fastuml.costs import parse_cost


def block_map(labels: VectorLike, *, cost: CostLike = None) -> dict[str, Any]:
    """Make the arguments for a plain multiclass `StructuredSGD`, which has no intercept.

    Ψ(x, y) = (0, …, x, …, 0) has x in the block of class y, so ``coef_`` is (classes, features).

    Parameters
    ----------
    labels : sequence
        The classes, or simply ``y``.
    cost : CostMatrix, array, dict or DataFrame, optional
        ``cost[true, predicted]``; see `fastuml.costs`. By default every mistake costs 1.

    Returns
    -------
    dict
        The arguments `joint_features`, `loss`, `argmax`, `n_weights` and `classes`.

    See Also
    --------
    fastuml.structured.taxonomy_map : Blocks that related classes share.

    Examples
    --------
    >>> from fastuml.structured import StructuredSGD
    >>> X, y = [[1, 0], [0, 1], [-1, -1]], ["east", "north", "south-west"]
    >>> StructuredSGD(**block_map(y), random_state=0).fit(X, y).predict([[0, 3]]).tolist()
    ['north']
    """
    classes = encode_labels(labels, name="labels")[0]
    costs = None if cost is None else _class_costs(cost, classes)
    return {
        "joint_features": _block_features,
        "loss": partial(_class_loss, costs=costs),
        "argmax": partial(_block_argmax, costs=costs),
        "n_weights": (len(classes), -1),
        "classes": classes,
    }


def taxonomy_map(
    parents: Mapping[Any, Hashable], *, labels: VectorLike = None, cost: CostLike = None
) -> dict[str, Any]:
    """Make the arguments for a `StructuredSGD` in which related classes share weights.

    Every node of a tree has a block of weights, and Ψ(x, y) has x in the blocks of y and of its
    ancestors. A class with few examples thus starts from what its relatives have taught. The rows
    of ``coef_`` are the sorted classes, then their ancestors in the order met going up from them.

    Parameters
    ----------
    parents : dict
        ``{node: its parent}``. There may be several roots, which count as siblings.
    labels : sequence, optional
        The nodes that are classes, or simply ``y``. By default they are the leaves.
    cost : CostMatrix, array, dict or DataFrame, optional
        By default a mistake costs half the edges between the two classes: 1 for siblings.

    Returns
    -------
    dict
        The arguments `joint_features`, `loss`, `argmax`, `n_weights` and `classes`.

    See Also
    --------
    fastuml.structured.block_map : The same with nothing shared.

    Examples
    --------
    >>> from fastuml.structured import StructuredSGD
    >>> tree = taxonomy_map({"cat": "pet", "dog": "pet", "oak": "tree"})
    >>> X, y = [[1, 1, 0], [1, -1, 0], [0, 0, 1]], ["cat", "dog", "oak"]
    >>> StructuredSGD(**tree, random_state=0).fit(X, y).predict([[2, -1, 0]]).tolist()
    ['dog']
    """
    if not isinstance(parents, Mapping) or not parents:
        raise ValueError(f"parents must be a dict {{node: its parent}}, not {parents!r:.80}.")
    inner = set(parents.values())
    lines = {node: _line_of_descent(node, parents) for node in [*parents, *inner]}
    if labels is None:
        labels = [node for node in parents if node not in inner]
    classes = encode_labels(labels, name="labels")[0]
    blocks = {label: block for block, label in enumerate(classes.tolist())}
    if strangers := [label for label in blocks if label not in lines]:
        raise ValueError(f"labels has {strangers[0]!r}, which parents does not name.")
    paths = np.full((len(classes), max(len(lines[label]) for label in blocks)), -1)
    for path, label in zip(paths, classes.tolist(), strict=True):
        path[: len(lines[label])] = [blocks.setdefault(node, len(blocks)) for node in lines[label]]
    costs = _tree_costs(paths) if cost is None else _class_costs(cost, classes)
    return {
        "joint_features": partial(_taxonomy_features, paths=paths),
        "loss": partial(_class_loss, costs=costs),
        "argmax": partial(_taxonomy_argmax, paths=paths, costs=costs),
        "n_weights": (len(blocks), -1),
        "classes": classes,
    }


def _block_features(x: Any, y: int, psi: Any) -> None:
    psi.add(y, x)


def _block_argmax(w: Array, x: Any, y: int | None, costs: Array | None) -> int:
    return _best_class(w @ x, y, costs)


def _taxonomy_features(x: Any, y: int, psi: Any, paths: Array) -> None:
    for level in range(paths.shape[1]):
        if paths[y, level] >= 0:
            psi.add(paths[y, level], x)


def _taxonomy_argmax(w: Array, x: Any, y: int | None, paths: Array, costs: Array | None) -> int:
    shares = w @ x
    scores = np.zeros(len(paths))
    for k in range(len(paths)):
        for level in range(paths.shape[1]):
            if paths[k, level] >= 0:
                scores[k] += shares[paths[k, level]]
    return _best_class(scores, y, costs)


def _class_loss(y: int, predicted: int, costs: Array | None) -> float:
    if costs is None:
        return 0.0 if y == predicted else 1.0
    return costs[y, predicted]  # type: ignore[no-any-return]


def _best_class(scores: Array, y: int | None, costs: Array | None) -> int:
    best, top = 0, -np.inf
    for k in range(len(scores)):
        value = scores[k] + (0.0 if y is None else _class_loss(y, k, costs))
        if value > top:
            best, top = k, value
    return best


def _class_costs(cost: CostLike, classes: Array) -> Array | None:
    return parse_cost(cost, classes).select(classes).margins()


def _line_of_descent(node: Hashable, parents: Mapping[Any, Hashable]) -> list[Hashable]:
    """`node`, its parent, and so on up to a root."""
    line = {node: None}
    while node in parents:
        node = parents[node]
        if node in line:
            raise ValueError(f"parents has a cycle: {node!r} is its own ancestor.")
        line[node] = None
    return list(line)


def _tree_costs(paths: Array) -> Array:
    """Half the number of nodes that lie on just one of two paths."""
    require_memory(
        24 * len(paths) ** 2, f"A cost for {len(paths):,} classes", "Write the loss as a function."
    )
    depths = (paths >= 0).sum(axis=1)
    costs = np.add.outer(depths, depths) / 2
    for level in range(1, paths.shape[1] + 1):  # counted from the root
        nodes = paths[np.arange(len(paths)), depths - level]
        costs -= np.equal.outer(nodes, nodes) & (depths >= level)[:, None] & (depths >= level)
    return np.asarray(costs)
