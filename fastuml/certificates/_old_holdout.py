"""The holdout of a certificate: a plain random split of independent units, never stratified."""

import math
from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse

from fastuml import _data
from fastuml._data.hashing import cell_numbers, hash_rows
from fastuml._data.table import Column, Table
from fastuml._data.table.kinds import infer_kind
from fastuml._data.types import Array, MatrixLike, VectorLike
from fastuml.certificates._overlap import FALSE_ALARM

_STREAM = 0x5EED  # the rows may have been made or shuffled with the very same seed
_LEAST_TEXTS = 20  # fewer distinct texts are categories, which must be met in training
_MANY_COPIES = 0.15  # of the rows; real tables, such as Letter, repeat up to a tenth of theirs
_SURVEYED_ROWS = 200
_LEAST_WORDS = 4  # beside other columns, a shorter text says too little to mark a row as a copy


def check_groups(groups: VectorLike, n_rows: int) -> Array | None:
    """Each row's group, numbered from 0."""
    if groups is None:
        return None
    codes = _data.factorize(groups, name="groups")[1]
    _data.check_length(codes, n_rows, "groups")
    return codes


def split_holdout(
    n_rows: int, test_size: Any, seed: int, units: Array | None = None
) -> tuple[Array, Array]:
    """The sorted positions of the training and the held-out rows.

    `test_size` is a share or a number of the `units`, which number from 0 and default to rows.
    """
    n_units = n_rows if units is None else int(units.max()) + 1
    if isinstance(test_size, Integral):
        n_held = _data.check_integer(test_size, "test_size", at_least=0)
    else:
        share = _data.check_real(test_size, "test_size", at_least=0, below=1)
        n_held = math.ceil(round(share * n_units, 6))
    if n_held >= n_units:
        what = "rows" if units is None else "groups or distinct texts"
        raise ValueError(f"test_size={test_size} leaves none of the {n_units} {what} to train on.")
    held = np.zeros(n_units, bool)
    held[np.random.default_rng([seed, _STREAM]).choice(n_units, n_held, replace=False)] = True
    if units is not None:
        held = held[units]
    return np.flatnonzero(~held), np.flatnonzero(held)


def join_duplicates(X: MatrixLike, groups: Array | None = None) -> Array | None:
    """`groups`, joined wherever rows of `X` share a text. None: every row stands alone."""
    numbered = (_number_texts(column, alone) for _, column, alone in _object_columns(X))
    texts = [codes for codes in numbered if codes is not None]
    if not texts:
        return groups
    if groups is None and len(texts) == 1:
        return texts[0]
    from scipy.sparse.csgraph import connected_components

    links = texts if groups is None else [groups, *texts]
    rows = np.arange(len(links[0]))
    firsts = np.concatenate([np.unique(codes, return_index=True)[1][codes] for codes in links])
    edges = np.ones(len(firsts)), (np.tile(rows, len(links)), firsts)
    units = connected_components(sparse.coo_array(edges, (len(rows),) * 2), False)[1]
    # Stock phrases chain most groups into one. Independent groups may well share those.
    largest = np.bincount(units).max()
    if groups is not None and largest > max(2 * np.bincount(groups).max(), len(rows) / 10):
        return groups
    return np.asarray(units)


def join_copies(X: MatrixLike) -> Array | None:
    """A number for each distinct row, if many rows repeat and are too detailed to do so by chance.

    Oversampling, resampling and joins leave such copies.
    """
    if len(X.shape) == 1:
        return None
    numbers = cell_numbers(X)
    units = _data.factorize(hash_rows(numbers))[1]
    if not _LEAST_TEXTS <= units.max() + 1 <= (1 - _MANY_COPIES) * len(units):
        return None
    firsts = np.unique(units, return_index=True)[1]
    rows = numbers[firsts[:: len(firsts) // _SURVEYED_ROWS + 1]]
    rows = rows[:, np.unique(rows.indices)].toarray() if sparse.issparse(rows) else rows
    ordered, places = np.sort(rows, axis=0), np.arange(1, len(rows))[:, None]
    run_starts = np.maximum.accumulate(np.where(ordered[1:] == ordered[:-1], 0, places))
    equal_pairs = (places - run_starts).sum(axis=0)
    # That two rows agree throughout, were the columns independent.
    log_chance = np.log(equal_pairs.clip(min=1) / math.comb(len(rows), 2)).sum()
    return units if log_chance < math.log(FALSE_ALARM / math.comb(len(units), 2)) else None


def shares_text(X: MatrixLike, earlier: MatrixLike) -> Array:
    """Which rows of `X` have a text that `earlier`, a table with the same columns, has too."""
    shared = np.zeros(X.shape[0], bool)
    for position, theirs, alone in _object_columns(earlier):
        column, known = Table(X).column(position), set(theirs.cells)
        found = [cell in known and (alone or _is_long(cell)) for cell in column.cells]
        if any(found) and _is_free_text(theirs, alone):
            shared |= np.array(found)[column.codes]
    return shared


def _object_columns(X: MatrixLike) -> Iterator[tuple[int, Column, bool]]:
    """Each column that might be text, with its position and whether it is the only column."""
    if not sparse.issparse(X) and not (table := Table(X)).is_numeric:
        for position in range(table.shape[1]):
            if (column := table.column(position)).storage == "object":
                yield position, column, table.shape[1] == 1


def _number_texts(column: Column, alone: bool) -> Array | None:
    """A number from 0 for each row, shared only by duplicates. None if there are none."""
    codes, cells = column.codes, column.cells
    if len(cells) == len(codes) or not _is_free_text(column, alone):
        return None
    if alone:
        return codes
    joins = np.bincount(codes) > 1
    joins[joins] = [_is_long(cells[code]) for code in np.flatnonzero(joins)]
    if not joins.any():
        return None
    return _data.factorize(np.where(joins[codes], codes, -1 - np.arange(len(codes))))[1]


def _is_free_text(column: Column, alone: bool) -> bool:
    least = _LEAST_TEXTS if alone else max(_LEAST_TEXTS, len(column.codes) / 20)
    return len(column.cells) >= least and infer_kind(column, alone=alone) == "text"


def _is_long(cell: Any) -> bool:
    return isinstance(cell, str) and len(cell.split(maxsplit=_LEAST_WORDS)) >= _LEAST_WORDS
