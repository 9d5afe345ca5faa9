"""Fitted trees as flat arrays, and what can be computed from them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from fastuml._core.storage import Versioned, require_array
from fastuml._core.threads import count_threads, ordered_map
from fastuml._data.types import Array, Matrix
from fastuml._kernels.trees import BLOCK, MAX_LEAVES, Trees
from fastuml.trees._features import Features, pad

LEAF, FEATURE, THRESHOLD, GAPS_MOVE = range(4)
_WORK_PER_CHUNK = 1 << 18


@dataclass(eq=False, repr=False)
class Forest(Versioned):
    """A sum of trees: a row's scores are ``intercept + scale * (the sum of its leaves' values)``.

    A tree is the list of its splits, in the order in which they were made. Every row starts in leaf
    0. Split s is (leaf, feature, threshold, gaps_move). Of the rows then in `leaf`, it moves to
    leaf s + 1 those whose bin of `feature` is above `threshold`, and those in bin 0 if `gaps_move`
    is 1. A `leaf` of -1 ends the tree.

    Attributes
    ----------
    features : how the bins come from the columns
    splits : int32 (trees, leaves - 1, 4)
    values : float32 (trees, leaves, outputs). Two classes have one output, the log-odds.
    cover : float32 (trees, leaves), the training weight in each leaf, up to a factor for each tree
    intercept : float64 (outputs,)
    scale : float
    """

    features: Features
    splits: Array
    values: Array
    cover: Array
    intercept: Array
    scale: float

    def __getstate__(self) -> dict[str, Any]:
        state = {name: value for name, value in super().__getstate__().items() if name != "kernel"}
        return state | {"values": _as_stored(self.values)}

    def _check_loaded(self) -> None:
        self.values = self.values.astype(np.float32)

    @cached_property
    def kernel(self) -> Trees:
        return Trees(self.splits, self.values, self.intercept, self.scale)

    @classmethod
    def average(cls, forests: Sequence["Forest"], n_shared: int = 0) -> "Forest":
        """The mean of forests whose first `n_shared` features are the same.

        It keeps only the features that some tree splits on.
        """
        scale = max(forest.scale for forest in forests)
        n_leaves = max(forest.cover.shape[1] for forest in forests)
        n_trees = sum(len(forest.cover) for forest in forests)
        splits = np.zeros((n_trees, n_leaves - 1, 4), np.int32)
        splits[..., LEAF] = -1
        values = np.zeros((n_trees, n_leaves, len(forests[0].intercept)), np.float32)
        cover = np.zeros((n_trees, n_leaves), np.float32)
        features = Features.join([forest.features for forest in forests])
        first_tree = first_feature = 0
        for forest in forests:
            trees, width = slice(first_tree, first_tree + len(forest.cover)), forest.cover.shape[1]
            splits[trees, : width - 1], cover[trees, :width] = forest.splits, forest.cover
            values[trees, :width] = _as_stored(
                forest.values * (forest.scale / scale / len(forests))
            )
            numbers = splits[trees, :, FEATURE]
            numbers += (numbers >= n_shared) * first_feature
            first_tree, first_feature = trees.stop, first_feature + len(forest.features)
        is_split, is_used = splits[..., LEAF] >= 0, np.zeros(len(features), bool)
        numbers = splits[..., FEATURE][is_split]
        is_used[numbers] = True
        splits[..., FEATURE] = 0
        splits[..., FEATURE][is_split] = is_used.cumsum()[numbers] - 1
        intercept = np.mean([forest.intercept for forest in forests], axis=0)
        return cls(features.select(is_used), splits, values, cover, intercept, scale)

    def scores(self, X: Matrix, n_jobs: Any = 1) -> Array:
        """The scores (rows, outputs) of a checked matrix."""
        scores = np.empty((X.shape[0], len(self.intercept)))
        if len(scores) <= BLOCK and type(X) is np.ndarray:
            self.kernel.score_dense(self.features.kernel, X, scores)
        else:
            self._by_chunk(partial(self._score_rows, X, scores), X, n_jobs)
        return scores

    def _score_rows(self, X: Matrix, scores: Array, rows: slice) -> None:
        if isinstance(X, np.ndarray):
            self.kernel.score_dense(self.features.kernel, X[rows], scores[rows])
        else:
            self.kernel.score(self.features.bin(X, rows), scores[rows])

    def mean_scores(self) -> Array:
        """The scores (outputs,) of the average training row."""
        is_leaf = np.insert(self.splits[..., LEAF] >= 0, 0, True, axis=1)
        weights = (self.cover.astype(np.float64) + 1e-30) * is_leaf
        weights /= weights.sum(axis=1, keepdims=True)
        return self.intercept + self.scale * np.einsum("tl,tlk->k", weights, self.values)  # type: ignore[no-any-return]

    def contributions(self, X: Matrix, directions: Array | None, n_jobs: Any = 1) -> Array:
        """What each column adds to ``scores - mean_scores()``, as (rows, columns, outputs).

        With `directions` (rows, outputs), each row's outputs are summed into one, with its weights.
        """
        result = np.zeros((*X.shape, len(self.intercept) if directions is None else 1))

        def add(rows: slice) -> None:
            bins = self.features.bin(X, rows)
            own = None if directions is None else np.ascontiguousarray(directions[rows], float)
            self.kernel.add_contributions(
                bins, self.cover, self.features.columns, own, result[rows]
            )

        self._by_chunk(add, X, n_jobs)
        return result

    def _by_chunk(self, work: Callable[[slice], None], X: Matrix, n_jobs: Any) -> None:
        work_per_row = 8 * len(self.features) + len(self.values) * (1 + len(self.intercept) // 4)
        step = pad(_WORK_PER_CHUNK // (work_per_row + 1) + 1)
        parts = [slice(start, start + step) for start in range(0, X.shape[0], step)]
        n_threads = count_threads(n_jobs) if len(parts) > 1 else 1
        ordered_map(work, parts, n_threads)

    def check(self, n_columns: int, n_outputs: int) -> None:
        """Raise unless the kernels can trust these arrays."""
        self.features.check(n_columns)
        require_array(self.values, "values", (None, None, n_outputs), np.float32)
        n_trees, n_leaves, _ = self.values.shape
        require_array(self.splits, "splits", (n_trees, n_leaves - 1, 4), np.int32)
        require_array(self.cover, "cover", (n_trees, n_leaves), np.float32)
        require_array(self.intercept, "intercept", (n_outputs,), np.float64)
        leaves = self.splits[..., LEAF]
        if not 2 <= n_leaves <= MAX_LEAVES or (leaves > np.arange(n_leaves - 1)).any():
            raise ValueError("splits names a leaf that does not exist.")
        used = self.splits[..., FEATURE][leaves >= 0]
        require_array(used, "splits", (None,), within=(0, len(self.features)))


def _as_stored(values: Array) -> Array:
    """With several classes the values are most of a model's size, and three digits suffice."""
    return values.astype(np.float16) if values.shape[-1] > 1 else values
