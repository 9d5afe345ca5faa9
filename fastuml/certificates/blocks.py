"""`certify` for a holdout that lies in blocks elsewhere.

Each block of numbers is reduced to a label, a prediction and a hash for each row, and the rows and
columns that must be looked at are fetched later. Words, kinds of columns and stamps can only be
judged in the whole table, so any other is fetched whole. The local rules then apply.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from fastuml._core.blocks import Deferred, Pool, in_block, require_same_rows
from fastuml._data import check_sample_weight, factorize
from fastuml._data.dataset import check_dataset
from fastuml._data.hashing import hash_rows
from fastuml._data.rows import count_rows
from fastuml._data.table import Cells
from fastuml._data.types import Array, Matrix, MatrixLike, VectorLike
from fastuml.certificates._certificate import Certificate
from fastuml.certificates._certify import (
    answer,
    find_goal,
    find_population,
    require_classifier,
    resolve_cost,
)
from fastuml.certificates._columns import Columns
from fastuml.certificates._holdout import read_population
from fastuml.certificates._leaks import find_schema, read_for_parts, refuse_known_keys
from fastuml.certificates._reading import Key, Reading, is_mostly_zeros, read_cells
from fastuml.costs import is_labelled, parse_cost


@dataclass(frozen=True)
class _Summary:
    """Of one block. `hashes` is None unless it is plain numbers, and `names` if they are sparse."""

    y: Array
    predicted: Array
    groups: Array | None
    weights: Array | None
    amounts: Array | None
    hashes: Array | None
    names: list[Any] | None
    hashes_by_part: list[Array | None]


@dataclass(frozen=True)
class _Remote:
    """What `read` makes of a model and each block, as one matrix that is fetched in pieces."""

    pool: Pool
    model: Any
    blocks: Sequence[Deferred]
    starts: Array
    read: Callable[[Any, MatrixLike], Any]

    def __len__(self) -> int:
        return int(self.starts[-1])

    def __getitem__(self, index: Any) -> Any:
        """Some rows, or a column."""
        if isinstance(index, tuple):
            return self._fetch(dict.fromkeys(range(len(self.blocks)), index))
        homes = self.starts.searchsorted(index, "right") - 1
        rows = self._fetch({i: index[homes == i] - self.starts[i] for i in np.unique(homes)})
        return rows[homes.argsort(kind="stable").argsort()]

    def _fetch(self, indices: dict[int, Any]) -> Any:
        pieces = [
            self.pool.defer(partial(_take, self.read, index), self.model, self.blocks[i])
            for i, index in indices.items()
        ]
        return _join(self.pool.fetch(*pieces))


def certify_blocks(
    pool: Pool,
    model: Any,
    columns: Sequence[Sequence[Deferred]],
    *,
    cost: Any,
    class_prior: Any,
    max_weight: float | None,
    X_train: MatrixLike,
    group_duplicates: bool,
    **options: Any,
) -> Certificate:
    """`columns` are the blocks of X, y, the groups and the weights."""
    require_classifier(model)
    cost = resolve_cost(cost, [model])
    shared, summarise = pool.share(model), partial(_summarise, cost)
    handles = [
        pool.defer(in_block(i, summarise), shared, *block)
        for i, block in enumerate(zip(*columns, strict=True))
    ]
    pairs = zip(columns[0], pool.fetch(*handles), strict=True)
    if not (found := [pair for pair in pairs if pair[1] is not None]):
        raise ValueError("X has no rows.")
    blocks, summaries = zip(*found, strict=True)
    y, predicted, groups, weights, amounts, hashes = (
        _join([getattr(summary, name) for summary in summaries])
        for name in ("y", "predicted", "groups", "weights", "amounts", "hashes")
    )
    data = check_dataset(predicted, y, "classification", weights, groups)
    goal, prior = find_goal([model], data.labels, [predicted], cost, class_prior, **options)

    starts = np.cumsum([0, *(len(summary.y) for summary in summaries)])
    remote, reading = partial(_Remote, pool, shared, blocks, starts), None
    names = summaries[0].names
    if hashes is not None and X_train is None and all(each.names == names for each in summaries):
        numbers = remote(_plain_numbers)
        reading = Reading([Key(hashes, numbers.__getitem__)])
        if names is not None:
            reading = replace(reading, columns=Columns(numbers, names))
    if reading is None or reading.columns.stamps:
        whole = replace(data, X=_join(pool.fetch(*blocks)))
        population = find_population([model], whole, X_train, group_duplicates, max_weight)
        return answer(goal, population, data, predicted, amounts, prior)

    def key_of(part: int, own: Array) -> Key:
        rows_of_part = remote(partial(_read_for_part, part))
        return Key(data.pick(own), lambda rows: rows_of_part[data.rows[rows]])

    by_part = map(_join, zip(*(summary.hashes_by_part for summary in summaries), strict=True))
    keys = [None if own is None else key_of(j, own) for j, own in enumerate(by_part)]
    is_checked = refuse_known_keys(model, keys)
    population = read_population(data, reading, group_duplicates, max_weight)
    return answer(goal, replace(population, is_checked=is_checked), data, predicted, amounts, prior)


def _summarise(
    cost: Any, model: Any, X: MatrixLike, y: VectorLike, groups: VectorLike, weights: VectorLike
) -> _Summary | None:
    require_same_rows(X, y=y, groups=groups, sample_weight=weights)
    if not count_rows(X):
        return None
    numbers, names = _read_numbers(model, X)
    return _Summary(
        _checked(y, "y"),
        _checked(model.predict(X), "The model's prediction"),
        None if groups is None else _checked(groups, "groups"),
        check_sample_weight(weights, count_rows(X), allow_all_zero=True),
        parse_cost(cost, np.empty(0)).amounts(X) if is_labelled(cost) else None,
        None if numbers is None else hash_rows(numbers),
        names,
        [None if key is None else key.hashes for key in read_for_parts(model, X)],
    )


def _checked(values: VectorLike, name: str) -> Array:
    distinct, codes = factorize(values, name=name)
    return distinct[codes]


def _read_numbers(model: Any, X: MatrixLike) -> tuple[Matrix | None, list[Any] | None]:
    cells = read_cells(X, find_schema(model))
    if isinstance(cells, Cells):
        is_plain = set(cells.schema.kinds.values()) == {"number"}
        return cells.numbers if is_plain else None, [each.name for each in cells.schema.numbers]
    if cells is None or (sparse.issparse(cells) and is_mostly_zeros(cells)):
        return cells, None
    return cells.toarray() if sparse.issparse(cells) else cells, list(range(cells.shape[1]))


def _plain_numbers(model: Any, X: MatrixLike) -> Matrix | None:
    return _read_numbers(model, X)[0]


def _read_for_part(part: int, model: Any, X: MatrixLike) -> Matrix:
    key = list(read_for_parts(model, X))[part]
    assert key is not None
    return key.take(np.arange(len(key.hashes)))


def _take(read: Callable[[Any, MatrixLike], Any], index: Any, model: Any, X: MatrixLike) -> Any:
    return read(model, X)[index]


def _join(parts: Sequence[Any]) -> Any:
    """The blocks end to end, or None if any is None."""
    if any(part is None for part in parts):
        return None
    if sparse.issparse(parts[0]):
        return sparse.vstack(parts, "csr")
    if hasattr(parts[0], "columns"):
        return nw.concat(map(nw.from_native, parts)).to_native()
    if not isinstance(parts[0], np.ndarray):
        return list(chain.from_iterable(parts))
    # Values of different kinds stay as they are, where NumPy would make text of them all.
    return np.concatenate(parts, dtype=None if len({p.dtype.kind for p in parts}) == 1 else object)
