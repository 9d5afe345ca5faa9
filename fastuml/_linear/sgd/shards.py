"""From a user's blocks to shards: parts of equal size, each like a random sample of all the rows.

SGD on a block of one class learns to answer that class, and no average of such models is any good.
So blocks that differ are shuffled, from worker to worker, once.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from fastuml._core.blocks import Deferred, Pool
from fastuml._data.dataset import Dataset
from fastuml._data.types import Array
from fastuml._linear.margins import Margins
from fastuml._linear.moments import Moments, measure
from fastuml._linear.sgd.objective import LinearObjective
from fastuml._linear.sgd.settings import Settings

_FEW_SHARDS = 8  # up to here, every block stays a shard
_BYTES_PER_SHARD = 1 << 26  # beyond, smaller blocks are joined: each shard costs a model a round
_MAX_PIECES = 16  # that a shard is cut into at once, so that tasks grow like n·log(n)
_UNLIKE = 8.0  # times the variation between blocks that chance gives


class BlockSummary(NamedTuple):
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
    def of(cls, settings: Settings, data: Dataset) -> "BlockSummary":
        X, rows, n_rows, is_sparse = data.X, data.rows, len(data.y), sparse.issparse(data.X)
        entries = np.ones(n_rows), data.y, np.arange(n_rows + 1, dtype=np.int32)
        classes = measure(sparse.csr_array(entries, (n_rows, len(data.labels))), rows, data.weights)
        features = LinearObjective(data, Margins()).measure(settings)
        within = np.append(features.scatter, classes.scatter)
        n_bytes = X.size * (X.dtype.itemsize + 4 * is_sparse)
        return cls(features, classes, within, [len(rows)], n_bytes, X.dtype == "f", is_sparse)

    def merge(self, other: "BlockSummary") -> "BlockSummary":
        return BlockSummary(
            self.features.merge(other.features),
            self.classes.merge(other.classes),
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
        total = np.append(moments.scatter, self.classes.scatter)
        by_chance = (len(self.sizes) + 2) * moments.squared_weight / moments.weight**2
        # Among small blocks, chance would excuse anything.
        return bool((total - self.within <= min(_UNLIKE * by_chance, 0.05) * total).all())


def make_shards(
    pool: Pool, blocks: Sequence[Deferred], summary: BlockSummary, seed: int
) -> Sequence[Deferred]:
    """Shards of the rows of `blocks`, which the pool holds from now on."""
    count = min(len(blocks), max(_FEW_SHARDS, math.ceil(summary.n_bytes / _BYTES_PER_SHARD)))
    runs = np.array_split(np.arange(len(blocks)), count)
    shards = [
        pool.defer(_join, *(blocks[i] for i in run)) if len(run) > 1 else blocks[run[0]]
        for run in runs
    ]
    sizes = [sum(summary.sizes[i] for i in run) for run in runs]
    if count > 1 and not (summary.are_alike and max(sizes) <= 4 * min(sizes)):
        return _shuffle(pool, shards, seed)
    return pool.keep(*shards)


def _shuffle(pool: Pool, shards: Sequence[Deferred], seed: int) -> Sequence[Deferred]:
    """In stage s, each shard passes a random piece to those 0, 1, 2, ... times nˢ places on."""
    count = len(shards)
    n_stages = math.ceil(math.log(count, _MAX_PIECES))
    n = math.ceil(round(count ** (1 / n_stages), 9))
    for stage in range(n_stages):
        pieces = [
            [pool.defer(partial(_piece, [seed, stage, i], k, n), shard) for k in range(n)]
            for i, shard in enumerate(shards)
        ]
        received = ([pieces[(i - k * n**stage) % count][k] for k in range(n)] for i in range(count))
        shards = pool.keep(*(pool.defer(_join, *own) for own in received))
    return shards


def compact(data: Dataset) -> Dataset:
    """A dataset of just the rows that count, with all the classes."""
    X, y, weights = data.take_X(), data.pick(data.y), data.pick(data.weights)
    return Dataset(X, y, data.labels, weights, keeps_labels=True)


def _piece(seed: list[int], number: int, n_pieces: int, shard: Dataset) -> Dataset:
    order = np.random.default_rng(seed).permutation(len(shard))
    return compact(shard.view(np.sort(order[number::n_pieces])))


def _join(*shards: Dataset) -> Dataset:
    matrices, first = [shard.X for shard in shards], shards[0]
    if any(map(sparse.issparse, matrices)):
        single = all(part.dtype == np.float32 for part in matrices)
        parts = [sparse.csr_array(part, dtype="f" if single else "d") for part in matrices]
        X = sparse.vstack(parts, format="csr")
    else:
        X = np.concatenate(matrices)
    y = np.concatenate([shard.y for shard in shards])
    weights = None if first.weights is None else np.concatenate([s.weights for s in shards])
    return Dataset(X, y, first.labels, weights, keeps_labels=True)
