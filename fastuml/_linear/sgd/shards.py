"""From a user's blocks to shards: parts of equal size, each like a random sample of all the rows.

SGD on a block of one class learns to answer that class, and no average of such models is any good.
So blocks that differ are dealt out afresh, from worker to worker, once.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from fastuml._core.blocks import Deferred, Pool
from fastuml._data.types import Array, Matrix
from fastuml._linear.moments import Moments, measure, merge
from fastuml._linear.sgd.outliers import without_outliers

_FEW_SHARDS = 8  # up to here, every block stays a shard
_BYTES_A_SHARD = 1 << 26  # beyond, smaller blocks are joined: each shard costs a model a round
_MOST_PIECES = 16  # that a shard is cut into at once, so that tasks grow like n·log(n)
_UNLIKE = 8.0  # times the variation between blocks that chance gives


class Shard(NamedTuple):
    """Checked rows, all of positive weight."""

    X: Matrix
    codes: Array
    weights: Array | None

    def take(self, rows: Array) -> "Shard":
        weights = None if self.weights is None else self.weights[rows]
        return Shard(self.X[rows], self.codes[rows], weights)


class Survey(NamedTuple):
    """What a pass learns about some blocks.

    Attributes
    ----------
    features, classes : the moments of the columns, and of the indicators of the classes
    within : the part of the scatter of both that lies within blocks
    sizes : the rows of each block
    single : whether every block is float32
    """

    features: Moments
    classes: Moments
    within: Array
    sizes: list[int]
    n_bytes: int
    single: bool
    is_sparse: bool

    @classmethod
    def of(cls, shard: Shard, n_classes: int, guarded: bool) -> "Survey":
        """Wild values are left out of the moments only if steps are `guarded` against them."""
        X, codes, weights = shard
        rows, is_sparse = np.arange(len(codes)), sparse.issparse(X)
        starts = np.arange(len(codes) + 1)
        indicators = sparse.csr_array((np.ones(len(codes)), codes, starts), (len(codes), n_classes))
        features, classes = measure(X, rows, weights), measure(indicators, rows, weights)
        if guarded:
            features = without_outliers(features, X, rows)
        within = np.append(features["scatter"], classes["scatter"])
        n_bytes = X.size * (X.dtype.itemsize + 4 * is_sparse)
        return cls(features, classes, within, [len(rows)], n_bytes, X.dtype == "f", is_sparse)

    def merge(self, other: "Survey") -> "Survey":
        return Survey(
            merge(self.features, other.features),
            merge(self.classes, other.classes),
            self.within + other.within,
            self.sizes + other.sizes,
            self.n_bytes + other.n_bytes,
            self.single and other.single,
            self.is_sparse or other.is_sparse,
        )

    @property
    def are_alike(self) -> bool:
        """Whether the blocks could be random samples, by an analysis of variance of each column."""
        moments = self.features
        total = np.append(moments["scatter"], self.classes["scatter"])
        by_chance = (len(self.sizes) + 2) * moments["squared_weight"] / moments["weight"] ** 2
        # Among small blocks, chance would excuse anything.
        return bool((total - self.within <= min(_UNLIKE * by_chance, 0.05) * total).all())


def make_shards(
    pool: Pool, blocks: Sequence[Deferred], survey: Survey, seed: int
) -> Sequence[Deferred]:
    """Shards of the rows of `blocks`, which the pool holds from now on."""
    count = min(len(blocks), max(_FEW_SHARDS, math.ceil(survey.n_bytes / _BYTES_A_SHARD)))
    runs = np.array_split(np.arange(len(blocks)), count)
    shards = [
        pool.defer(_join, *(blocks[i] for i in run)) if len(run) > 1 else blocks[run[0]]
        for run in runs
    ]
    sizes = [sum(survey.sizes[i] for i in run) for run in runs]
    if count > 1 and not (survey.are_alike and max(sizes) <= 4 * min(sizes)):
        return _deal(pool, shards, seed)
    return pool.keep(*shards)


def _deal(pool: Pool, shards: Sequence[Deferred], seed: int) -> Sequence[Deferred]:
    """In stage s, each shard passes a random piece to those 0, 1, 2, ... times nˢ places on."""
    count = len(shards)
    n_stages = math.ceil(math.log(count, _MOST_PIECES))
    n = math.ceil(round(count ** (1 / n_stages), 9))
    for stage in range(n_stages):
        pieces = [
            [pool.defer(partial(_piece, [seed, stage, i], k, n), shard) for k in range(n)]
            for i, shard in enumerate(shards)
        ]
        received = ([pieces[(i - k * n**stage) % count][k] for k in range(n)] for i in range(count))
        shards = pool.keep(*(pool.defer(_join, *own) for own in received))
    return shards


def _piece(seed: list[int], number: int, n_pieces: int, shard: Shard) -> Shard:
    order = np.random.default_rng(seed).permutation(len(shard.codes))
    return shard.take(np.sort(order[number::n_pieces]))


def _join(*shards: Shard) -> Shard:
    matrices, codes, weights = zip(*shards, strict=True)
    if any(map(sparse.issparse, matrices)):
        single = all(part.dtype == np.float32 for part in matrices)
        parts = [sparse.csr_array(part, dtype="f" if single else "d") for part in matrices]
        X = sparse.vstack(parts, format="csr")
    else:
        X = np.concatenate(matrices)
    return Shard(X, np.concatenate(codes), None if weights[0] is None else np.concatenate(weights))
