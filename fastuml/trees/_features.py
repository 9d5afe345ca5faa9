"""What the trees split on: columns of X, reduced to one byte a cell."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fastuml._core.storage import Versioned, require_array
from fastuml._core.threads import chunks, ordered_map
from fastuml._data.types import Array, Matrix
from fastuml._kernels.trees import BLOCK, MAX_CUTS, Binner, find_cuts

MAX_ROWS_FOR_CUTS = 1 << 15
MIN_NONZERO_ROWS = 10
CELLS_PER_CHUNK = 1 << 17


@dataclass(eq=False, repr=False)
class Features(Versioned):
    """The rules that turn columns into bins, from 0 to 255.

    The table of a numeric feature holds its rising cuts, then infinity. A gap has bin 0, and any
    other value has 1 plus the number of cuts below it. So for t >= 1, "bin > t" means
    ``value > table[t - 1]``, compared in float64.

    The table of a categorical feature holds the bin of each category code, then that of an unseen
    category, then that of a gap. The codes -2 and -1 therefore index it as in Python.

    Attributes
    ----------
    columns : int32 (features,), the column that each reads. Several may read the same one.
    is_categorical : bool (features,)
    starts : int64 (features + 1,). Feature j has the table ``tables[starts[j]:starts[j + 1]]``.
    tables : float64
    """

    columns: Array
    is_categorical: Array
    starts: Array
    tables: Array

    def __len__(self) -> int:
        return len(self.columns)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "kernel"}

    @cached_property
    def kernel(self) -> Binner:
        return Binner(self.columns, self.is_categorical, self.starts, self.tables)

    @classmethod
    def of(cls, columns: Array, is_categorical: Any, sizes: Array, tables: Array) -> "Features":
        kinds, starts = np.empty(len(sizes), bool), np.zeros(len(sizes) + 1, np.int64)
        kinds[:], starts[1:] = is_categorical, sizes.cumsum()
        return cls(columns.astype(np.int32), kinds, starts, tables.astype(np.float64))

    @classmethod
    def join(cls, parts: Sequence["Features"]) -> "Features":
        fields = ((each.columns, each.is_categorical, each.sizes, each.tables) for each in parts)
        return cls.of(*map(np.concatenate, zip(*fields, strict=True)))

    @property
    def sizes(self) -> Array:
        return self.starts[1:] - self.starts[:-1]

    def select(self, mask: Array) -> "Features":
        tables = self.tables[mask.repeat(self.sizes)]
        return self.of(self.columns[mask], self.is_categorical[mask], self.sizes[mask], tables)

    def bin(self, X: Matrix, rows: slice, out: Array | None = None) -> Array:
        """The bins (features, padded rows) of a run of `rows` of `X`."""
        start, stop, _ = rows.indices(X.shape[0])
        bins = np.empty((len(self.columns), pad(stop - start)), np.uint8) if out is None else out
        if isinstance(X, np.ndarray):
            self.kernel.fill(X[rows], bins)
        else:
            self.kernel.fill_sparse(X.indptr[start : stop + 1], X.indices, X.data, bins)
        return bins

    def check(self, n_columns: int) -> None:
        require_array(self.columns, "columns", (None,), np.int32, within=(0, n_columns))
        require_array(self.is_categorical, "is_categorical", (len(self),), bool)
        require_array(self.tables, "tables", (None,), np.float64)
        limits = 0, len(self.tables) + 1
        require_array(self.starts, "starts", (len(self) + 1,), np.int64, within=limits)
        if (self.sizes <= self.is_categorical).any():
            raise ValueError("starts leaves a feature without a table.")


def pad(n_rows: int) -> int:
    """The kernels work on whole blocks of rows."""
    return -(-n_rows // BLOCK) * BLOCK


def empty_bins(n_features: int, n_rows: int) -> Array:
    """The padding is bin 1, which every feature has and which is not a gap."""
    bins = np.empty((n_features, pad(n_rows)), np.uint8)
    bins[:, n_rows:] = 1
    return bins


def cut_columns(X: Matrix, rows: Array, columns: Array, n_threads: int) -> Features:
    """A numeric feature for each of `columns` that varies, with cuts from a sample of `rows`.

    A column that is zero in all but a few rows is left out, as most columns of sparse data are.
    """
    step = -(-len(rows) // MAX_ROWS_FOR_CUTS)
    min_filled = max(1, min(MIN_NONZERO_ROWS, len(rows) // 500) // step)
    if step > 1:  # one row of every `step`, at random so as to follow no period of the data
        starts = np.arange(0, len(rows) - step + 1, step)
        rows = rows[starts + np.random.default_rng(0).integers(step, size=len(starts))]
    if not isinstance(X, np.ndarray):
        sample = X[rows].tocsc()
        columns = columns[np.diff(sample.indptr)[columns] >= min_filled]

    def cut(part: slice) -> Features:
        chosen = columns[part]
        if isinstance(X, np.ndarray):
            lines = np.ascontiguousarray(_take_columns(X, rows, chosen))
        else:
            lines = sample[:, chosen].toarray(order="F").T
        lines.sort()
        cuts, n_cuts = np.full((len(lines), MAX_CUTS + 1), np.inf), np.empty(len(lines), np.int32)
        find_cuts(lines, cuts, n_cuts)
        varies = (n_cuts > 0) | (np.isnan(lines[:, -1]) & ~np.isnan(lines[:, 0]))
        n_filled = (lines[:, :min_filled] != 0).sum(axis=1) + (lines[:, -min_filled:] != 0).sum(
            axis=1
        )
        tables = cuts[np.arange(MAX_CUTS + 1) <= n_cuts[:, None]]
        return Features.of(chosen, False, n_cuts + 1, tables).select(
            varies & (n_filled >= min_filled)
        )

    parts = list(chunks(len(columns), len(rows), CELLS_PER_CHUNK)) or [slice(0)]
    return Features.join(ordered_map(cut, parts, n_threads))


def _take_columns(X: Array, rows: Array, columns: Array) -> Array:
    """``X[rows, columns[:, None]]`` for rising `columns`, in a quarter of the time."""
    first, last = columns[[0, -1]] if len(columns) else (0, 0)
    span = X[:, first : last + 1]
    return (span if len(rows) == len(X) else span[rows]).T[columns - first]  # type: ignore[no-any-return]


def bin_rows(features: Features, X: Matrix, rows: Array | None, n_threads: int) -> Array:
    """The bins of `rows` of `X` (all, by default), of which only a chunk at a time is copied."""
    n_rows = X.shape[0] if rows is None else len(rows)
    bins = empty_bins(len(features), n_rows)

    def fill(part: slice) -> None:
        if rows is None:
            features.bin(X, part, bins[:, part])
        else:
            features.bin(X[rows[part]], slice(None), bins[:, part])

    size = max(CELLS_PER_CHUNK, BLOCK * len(features))
    ordered_map(fill, list(chunks(n_rows, len(features), size)), n_threads)
    return bins
