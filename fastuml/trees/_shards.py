"""Trees on rows that lie in blocks elsewhere: each shard fits its own bags, and all are averaged.

A shard takes a random part of every block, so that blocks may be sorted, even by class.
"""

from functools import partial
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from fastuml._core.blocks import Blocks
from fastuml._core.estimator import State
from fastuml._data import draw_seed
from fastuml._data.dataset import Dataset
from fastuml._data.rows import take_rows
from fastuml._data.table import Schema, Table
from fastuml._data.types import MatrixLike
from fastuml.trees._forest import Forest
from fastuml.trees._input import tree_matrix

CELLS_PER_SHARD = 1 << 24  # larger shards are more accurate; this is the size of a usual block
MAX_ROWS_FOR_SCHEMA = 100_000


def fit_shards(model: Any, blocks: Blocks) -> State:
    """The fitted state of `model`."""
    blocks = blocks.read(model._check_features, model._find_task(None))
    pool, n_blocks, n_rows = blocks.pool, len(blocks.X), sum(blocks.counts)
    step = -(-n_rows // MAX_ROWS_FOR_SCHEMA)
    description, samples = blocks.summarise(partial(_sample_table, step), list.__add__)
    schema = Schema.fit_read(_stack(samples), reads_text=False).schema if samples else None
    n_cells = n_rows * description["n_features_in_"]
    n_shards = min(sum(map(bool, blocks.counts)), -(-n_cells // CELLS_PER_SHARD))
    read, seed = blocks.map(_read, [pool.share(schema)] * n_blocks), draw_seed(model.random_state)
    jobs = []
    for shard in range(n_shards):
        deals = (partial(_deal, start - shard, n_shards) for start in blocks.starts)
        member = model._unfitted_copy().set_params(random_state=seed + shard, verbose=False)
        jobs.append(pool.defer(partial(_fit_shard, member, schema), *map(pool.defer, deals, read)))
    states = pool.fetch(*jobs)
    importances = np.sum([state["feature_importances_"] for state in states], axis=0)
    task: State = model._describe_task(blocks.label_totals)
    merged = {
        "_forest": Forest.average([state["_forest"] for state in states]),
        "feature_importances_": importances / (importances.sum() or 1),
        "n_trees_": np.concatenate([state["n_trees_"] for state in states]),
        "history_": [history for state in states for history in state["history_"]],
    }
    return description | task | merged | {"_schema": schema}


def _sample_table(step: int, data: Dataset) -> list[MatrixLike]:
    return [take_rows(data.X.source, data.rows[::step])] if isinstance(data.X, Table) else []


def _read(data: Dataset, schema: Schema | None) -> Dataset:
    if schema is None:
        return data
    return data.with_X(tree_matrix(schema.read(data.X, data.subset)))


def _deal(offset: int, n_shards: int, data: Dataset | None) -> Dataset | None:
    """One shard's part of a block."""
    if data is None:
        return None
    turns = np.random.default_rng(0).permutation(len(data)) + offset
    part = data.view(data.rows[turns % n_shards == 0])
    return part.with_X(part.take_X())


def _fit_shard(model: Any, schema: Schema | None, *parts: Dataset | None) -> State:
    present = [part for part in parts if part is not None]
    X, y = _stack([part.X for part in present]), np.concatenate([part.y for part in present])
    weights = None if present[0].weights is None else _stack([part.weights for part in present])
    data = Dataset(X, y, present[0].labels, weights, keeps_labels=True)
    return model._fit_matrix(data, schema)  # type: ignore[no-any-return]


def _stack(parts: list[Any]) -> Any:
    if sparse.issparse(parts[0]):
        return sparse.vstack(parts, "csr")
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts)
    return nw.concat(map(nw.from_native, parts)).to_native()
