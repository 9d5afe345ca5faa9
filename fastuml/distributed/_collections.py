"""From Dask's collections to aligned blocks of rows."""

from collections.abc import Iterator
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import dask
import numpy as np
from scipy import sparse

from fastuml._core.blocks import Deferred, Pool
from fastuml._data import check_length
from fastuml._data.rows import count_rows
from fastuml.distributed._pool import Node

# Dask's tasks that leave the rows of a partition in the order in which they happen to arrive.
_UNORDERED_SHUFFLES = ("diskshuffle-", "shuffle-transfer-", "hash-join-transfer-")


def cut(pool: Pool, X: Any, **others: Any) -> list[list[Deferred]]:
    """The blocks of `X`, and then of each of `others`, which may also be in memory or None."""
    if not _is_collection(X):
        raise TypeError(
            f"X must be a Dask array, frame or bag, not {type(X).__name__}. For data in memory, "
            "use the estimator's own methods."
        )
    blocks = _blocks_of(pool, X, "X")
    columns, shuffles = [blocks], find_shuffles(X) if others else set()
    for name, values in others.items():
        if values is None:
            columns.append([None] * len(blocks))
        elif find_shuffles(values) != shuffles:
            raise ValueError(
                f"X and {name} do not come from the same run of a shuffle (such as sort_values, "
                "set_index or merge), so their rows are in different orders. Pass columns of the "
                "shuffled frame itself, or call persist() on it before converting them to arrays."
            )
        elif _is_collection(values):
            columns.append(_blocks_of(pool, values, name))
            _require_same_cuts(X, values, name)
        else:
            _require_same_order(X, values, name)
            sizes = known_sizes(X) or pool.fetch(*(pool.defer(count_rows, b) for b in blocks))
            columns.append(_cut_local(pool, values, name, sizes))
    return columns


def known_sizes(collection: Any) -> tuple[int, ...] | None:
    """The rows of each block, if that takes no computing."""
    if not _is_array(collection) or np.isnan(collection.shape[0]):
        return None
    return tuple(collection.chunks[0])


def find_shuffles(values: Any) -> set[str]:
    """The names of the shuffles behind `values` whose order changes from run to run."""
    if not _is_collection(values):
        return set()
    keys = values.__dask_graph__().keys()
    names = {str(key[0] if isinstance(key, tuple) else key) for key in keys}
    return {name for name in names if name.startswith(_UNORDERED_SHUFFLES)}


def _is_collection(values: Any) -> bool:
    return bool(dask.is_dask_collection(values)) and hasattr(type(values), "to_delayed")


def _is_array(collection: Any) -> bool:
    return hasattr(type(collection), "numblocks")


def _count_blocks(collection: Any) -> int:
    return int(collection.numblocks[0] if _is_array(collection) else collection.npartitions)


def _blocks_of(pool: Pool, collection: Any, name: str) -> list[Deferred]:
    if _is_array(collection):
        if collection.ndim not in (1, 2):
            raise ValueError(f"{name} must have one or two axes, not {collection.ndim}.")
        if collection.numblocks[1:] > (1,):
            raise ValueError(
                f"{name} is chunked along its columns, into {collection.numblocks[1]} parts, but a "
                f"block must hold whole rows. Use {name}.rechunk({{1: -1}})."
            )
    # Optimised apart, X and y of one source would each read it, and could be cut differently.
    parts = collection.to_delayed(optimize_graph=False)
    blocks = list(parts.flat if _is_array(collection) else parts)
    return [pool.defer(_load, Node(block.key, source=blocks[0])) for block in blocks]


def _load(block: Any) -> Any:
    if isinstance(block, Iterator):
        return list(block)
    is_pydata_sparse = hasattr(type(block), "tocsr") and not sparse.issparse(block)
    return block.tocsr() if is_pydata_sparse else block


def _require_same_cuts(X: Any, other: Any, name: str) -> None:
    ours, theirs = known_sizes(X), known_sizes(other)
    if ours and theirs and ours != theirs:
        check_length(other, sum(ours), name)
        raise ValueError(
            f"X and {name} are chunked at different rows. Use {name}.rechunk({{0: X.chunks[0]}})."
        )
    if _count_blocks(X) != _count_blocks(other):
        raise ValueError(
            f"X has {_count_blocks(X)} blocks and {name} has {_count_blocks(other)}. They must be "
            "cut at the same rows: take both from one collection."
        )


def _require_same_order(X: Any, other: Any, name: str) -> None:
    """`from_pandas` sorts a frame by its index, and leaves behind a series that went with it."""
    if not (getattr(X, "known_divisions", False) and hasattr(other, "iloc")):
        return
    index, ends = other.index, (X.divisions[0], X.divisions[-1])
    if not index.is_monotonic_increasing and (index.min(), index.max()) == ends:
        raise ValueError(
            f"X is sorted by its index, as dask.dataframe.from_pandas leaves it, but {name} is "
            f"not. Pass {name}.sort_index(), or {name}.to_numpy() if the rows do match by position."
        )


def _cut_local(pool: Pool, values: Any, name: str, sizes: Any) -> list[Deferred]:
    if not hasattr(values, "__len__") or isinstance(values, str):
        raise TypeError(f"{name} must have an entry for each row of X, but is {values!r}.")
    check_length(values, sum(sizes), name)
    rows = getattr(values, "iloc", values)
    bounds = pairwise(accumulate(sizes, initial=0))
    return list(pool.keep(*(pool.defer(partial(_load, rows[a:b])) for a, b in bounds)))
