"""Find the target among the columns of a table."""

from typing import Any

import numpy as np

from fastuml._data.labels import factorize
from fastuml._data.numbers import to_array, to_key
from fastuml._data.table.column import Column
from fastuml._data.table.table import Table
from fastuml._data.types import Array, VectorLike

_N_PROBES = 32  # rows, which rule out nearly every column
_MIN_ROWS = 20  # among fewer, a recoding may be chance


def find_target_columns(table: Table, y: VectorLike) -> list[Any]:
    """The columns that recode `y`, as "yes" does 1, or as its logarithm does.

    Such a column may be known before `y` is, so it is only reported. It is refused if it is a
    named copy of `y`, or if the classes in `y` bear its name and so were made from it.
    """
    targets = to_array(y, "y")
    if table.shape[1] == 1 or targets.shape[:1] != (len(table),):
        return []
    found = []
    for target in targets.reshape(len(table), -1).T:
        labels, codes = factorize(target)
        has_classes = 2 * len(labels) < len(table)
        suspects = _find_suspects(table, target, codes) if len(labels) > 1 else []
        for column in map(table.column, suspects):
            is_copy = _is_copy(column, target)
            # Both are numbered in order of appearance.
            is_recoded = has_classes and np.array_equal(column.codes, codes)
            is_source = is_recoded and column.name == getattr(y, "name", None)
            if table.columns is not None and (is_copy or is_source):
                raise ValueError(
                    f"X still has the target, {column.name!r}, as a column. Drop it from X."
                )
            if len(table) >= _MIN_ROWS and (is_recoded or _have_one_order(column.numbers, target)):
                found.append(column.name)
    return found


def _find_suspects(table: Table, target: Array, codes: Array) -> list[int]:
    """The columns that change where the target does, on a few rows that are sorted by it."""
    keys = target if target.dtype.kind in "biuf" else codes
    probes = np.linspace(0, len(table) - 1, min(len(table), _N_PROBES), dtype=np.intp)
    probes = np.append(probes, [keys.argmin(), keys.argmax()])  # a rare class is likely one of them
    probes = probes[keys[probes].argsort()]
    few, changes = table[probes], np.diff(codes[probes]) != 0
    suspects, plain = [], table.numeric_positions
    if plain:
        numbers = few.numbers(plain)
        rises, falls = numbers[1:] > numbers[:-1], numbers[1:] < numbers[:-1]
        is_alike = (changes == (rises | falls).T).all(axis=1)
        if 2 * codes.max() >= len(table):  # most values differ, so only their order tells
            is_alike &= ~(rises.any(axis=0) & falls.any(axis=0))
        suspects = np.compress(is_alike, plain).tolist()
    for j in sorted(set(range(table.shape[1])).difference(plain)):
        if not (column := few.column(j)).width and ((np.diff(column.codes) != 0) == changes).all():
            suspects.append(j)
    return suspects


def _is_copy(column: Column, target: Array) -> bool:
    if column.storage in ("number", "truth") and target.dtype.kind in "biuf":
        return np.array_equal(np.asarray(column.numbers), target)
    return all(
        to_key(a) == to_key(b) for a, b in zip(column.tolist(), target.tolist(), strict=True)
    )


def _have_one_order(numbers: Array | None, target: Array) -> bool:
    if numbers is None or target.dtype.kind not in "iuf":
        return False
    ours, theirs = (np.unique(each, return_inverse=True)[1] for each in (numbers, target))
    return np.array_equal(ours, theirs) or np.array_equal(ours, theirs.max() - theirs)
