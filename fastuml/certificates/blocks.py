"""`certify` for a holdout that lies in blocks elsewhere.

Each block of numbers is reduced to a label, a prediction and a hash for each row, and the few rows
that must be looked at are fetched later. Words and kinds of columns can only be judged in the whole
table, so any other is fetched whole. The local rules then apply, so the certificate is the same.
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
from fastuml._data.rows import count_rows, take_rows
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
from fastuml.certificates._holdout import read_population
from fastuml.certificates._leaks import find_schema, read_for_parts, refuse_known_keys
from fastuml.certificates._reading import Key, Reading, numbering_columns, read_cells
from fastuml.costs import is_labelled, parse_cost


@dataclass(frozen=True)
class _Summary:
    """Of one block. `hashes` is None unless it is plain numbers."""

    y: Array
    predicted: Array
    groups: Array | None
    weights: Array | None
    amounts: Array | None
    hashes: Array | None
    numbering: set[int]
    hashes_by_part: list[Array | None]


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

    is_numbered = set.intersection(*(summary.numbering for summary in summaries))
    if hashes is None or is_numbered or X_train is not None:
        whole = replace(data, X=_join(pool.fetch(*blocks)))
        population = find_population([model], whole, X_train, group_duplicates, max_weight)
        return answer(goal, population, data, predicted, amounts, prior)

    starts = np.cumsum([0, *(len(summary.y) for summary in summaries)])

    def take(read: Callable[..., Matrix], rows: Array) -> Matrix:
        homes = starts.searchsorted(rows, "right") - 1
        parts = [
            pool.defer(partial(read, rows[homes == i] - starts[i]), shared, blocks[i])
            for i in np.unique(homes)
        ]
        stacked = sparse.vstack(list(map(sparse.csr_array, pool.fetch(*parts))), "csr")
        return stacked[homes.argsort(kind="stable").argsort()]

    def take_held(read: Callable[..., Matrix], rows: Array) -> Matrix:
        return take(read, data.rows[rows])

    by_part = map(_join, zip(*(summary.hashes_by_part for summary in summaries), strict=True))
    keys = [
        None if own is None else Key(data.pick(own), partial(take_held, partial(_take_for_part, j)))
        for j, own in enumerate(by_part)
    ]
    is_checked = refuse_known_keys(model, keys)
    reading = Reading([Key(hashes, partial(take, _take_numbers))])
    population = read_population(data, reading, group_duplicates, max_weight)
    return answer(goal, replace(population, is_checked=is_checked), data, predicted, amounts, prior)


def _summarise(
    cost: Any, model: Any, X: MatrixLike, y: VectorLike, groups: VectorLike, weights: VectorLike
) -> _Summary | None:
    require_same_rows(X, y=y, groups=groups, sample_weight=weights)
    if not count_rows(X):
        return None
    numbers = _plain_numbers(model, X)
    return _Summary(
        _checked(y, "y"),
        _checked(model.predict(X), "The model's prediction"),
        None if groups is None else _checked(groups, "groups"),
        check_sample_weight(weights, count_rows(X), allow_all_zero=True),
        parse_cost(cost, np.empty(0)).amounts(X) if is_labelled(cost) else None,
        None if numbers is None else hash_rows(numbers),
        set() if numbers is None else set(numbering_columns(numbers)),
        [None if key is None else key.hashes for key in read_for_parts(model, X)],
    )


def _checked(values: VectorLike, name: str) -> Array:
    distinct, codes = factorize(values, name=name)
    return distinct[codes]


def _plain_numbers(model: Any, X: MatrixLike) -> Matrix | None:
    cells = read_cells(X, find_schema(model))
    if not isinstance(cells, Cells):
        return cells
    return cells.numbers if set(cells.schema.kinds.values()) == {"number"} else None


def _take_numbers(rows: Array, model: Any, X: MatrixLike) -> Matrix:
    return take_rows(_plain_numbers(model, X), rows)


def _take_for_part(part: int, rows: Array, model: Any, X: MatrixLike) -> Matrix:
    key = list(read_for_parts(model, X))[part]
    assert key is not None
    return key.take(rows)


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
