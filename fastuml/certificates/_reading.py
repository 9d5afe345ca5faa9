"""Rows as a model reads them: without the columns that it ignores, and texts as their words."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse

from fastuml._data import check_features
from fastuml._data.hashing import hash_rows
from fastuml._data.table import GAP, Cells, Schema
from fastuml._data.types import Array, Matrix, MatrixLike
from fastuml.certificates._columns import MAX_PLAIN_VALUES, Columns
from fastuml.text import BagOfWords

_COMMON_WORD_SHARE = 0.05
_NAMES_AN_IDENTIFIER = re.compile(r"(^|[\W_])(?i:id)($|[\W_])|[a-z]I[dD]$")
_PROBED_ROWS = 64
_ODD = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Key:
    """Something in which rows may agree: its hash in every row, and its numbers in some rows."""

    hashes: Array
    take: Callable[[Array], Matrix]
    is_text: bool = False
    omits_stamps: bool = False  # the model reads them, so only equal targets show rows to be copies
    source: Any = None  # the matrix that was hashed as it stands, if any

    @cached_property
    def ordered(self) -> Array:
        return np.sort(self.hashes)

    @property
    def has_repeats(self) -> bool:
        return bool((self.ordered[1:] == self.ordered[:-1]).any())


@dataclass(frozen=True)
class Reading:
    """What a certificate needs to know of a table.

    Attributes
    ----------
    keys : the whole row; the row less its stamps, if it has any; each text, and its rare words
    columns : its numbers, unless they are sparse
    codes : its categories
    identifiers : for each of those that might identify individuals, every row's code
    """

    keys: list[Key] = field(default_factory=list)
    columns: Columns = field(default_factory=lambda: Columns(np.empty((1, 0)), []))
    codes: Array | None = None
    identifiers: dict[Any, Array] = field(default_factory=dict)
    noun: str = "row"
    has_text: bool = False


def read_cells(X: MatrixLike, schema: Schema | None = None) -> Cells | Matrix | None:
    """`X` as typed cells or a matrix. None if only its model understands it, as with images."""
    try:
        if isinstance(X, Cells):
            return X
        if sparse.issparse(X):
            return check_features(X)
        if schema is not None:
            return schema.read(X, ignore_extra=True)
        if isinstance(X, np.ndarray) and X.ndim and X.dtype.kind in "biuf":
            matrix = X if X.ndim == 2 else X.reshape(len(X), -1)
            return matrix.astype(np.result_type(X, np.float32), copy=False)
        return Schema.fit_read(X)
    except (TypeError, ValueError):
        return None


def read_rows(*tables: Cells | Matrix | None) -> Reading:
    """Read tables of one schema as one, end to end."""
    if any(table is None for table in tables):
        return Reading()
    cells = [table for table in tables if isinstance(table, Cells)]
    if not cells:
        return read_numbers(_stack(tables))
    schema = cells[0].schema
    numbers = _stack([each.numbers for each in cells])
    codes = _stack([each.codes for each in cells])
    pairs = [_words([each.texts[j] for each in cells]) for j in range(len(schema.texts))]
    texts, rare_words = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
    dates = schema.date_positions
    columns = Columns(numbers, [column.name for column in schema.numbers], dates)
    is_one_text = len(texts) == 1 and not (codes.shape[1] or numbers.shape[1])
    identifiers = {
        column.name: codes[:, j]
        for j, column in enumerate(schema.categories)
        if _NAMES_AN_IDENTIFIER.search(str(column.name))
        or len(column.categories) > MAX_PLAIN_VALUES
    }
    keys = ([] if is_one_text else _row_keys(columns, codes, texts)) + texts + rare_words
    return Reading(keys, columns, codes, identifiers, "text" if is_one_text else "row", bool(texts))


def read_numbers(matrix: Matrix) -> Reading:
    if sparse.issparse(matrix):
        if is_mostly_zeros(matrix):
            return Reading([_matrix_key(matrix)])
        matrix = matrix.toarray()
    columns = Columns(matrix, range(matrix.shape[1]))
    return Reading(_row_keys(columns, np.empty((0, 0), int), []), columns)


def is_mostly_zeros(matrix: Matrix) -> bool:
    return bool(2 * matrix.nnz <= matrix.shape[0] * matrix.shape[1])


def _row_keys(columns: Columns, codes: Array, texts: list[Key]) -> list[Key]:
    """The rows less any index, and then also less their stamps: times and ticket numbers."""

    def without(omitted: list[int], categories: Array) -> list[Key]:
        kept = columns.numbers
        if omitted:
            kept = kept.copy()
            kept[:, omitted] = 0
        # Gaps and unseen values have negative codes, and a zero would not count as a detail.
        blocks = kept, (categories + 3).astype(np.float32)
        parts = [_matrix_key(block) for block in blocks if block.shape[1]] + texts
        return parts if len(parts) < 2 else [_join(parts)]

    indices = [
        j for j, is_index in columns.numbering.items() if is_index and j not in columns.dates
    ]
    keys, probe = without(indices, codes), codes[:: len(codes) // _PROBED_ROWS + 1]
    # A value that occurs once has the code of an unseen one.
    is_ticket = ((probe < 0) & (probe != GAP)).sum(axis=0) > len(probe) / 2
    if columns.stamps != indices or is_ticket.any():
        unstamped = without(columns.stamps, codes[:, ~is_ticket])
        keys += [replace(key, omits_stamps=True) for key in unstamped]
    return keys


def _matrix_key(matrix: Matrix) -> Key:
    return Key(hash_rows(matrix), matrix.__getitem__, source=matrix)


def _stack(blocks: Sequence[Any]) -> Any:
    if len(blocks) == 1:
        return blocks[0]
    if any(map(sparse.issparse, blocks)):
        return sparse.vstack(list(map(sparse.csr_array, blocks)), "csr")
    return np.concatenate(blocks)


def _words(columns: list[Any]) -> tuple[Key, Key]:
    """The words of each text, less those of one row only, from which a model learns nothing.

    The second key also leaves out common words and numbers, so that it sees through an added
    "Fwd:", and through a ticket number that another row happens to have.
    """
    documents = [document for column in columns for document in column.documents]
    starts = np.cumsum([0, *(len(column.documents) for column in columns)])
    codes = np.concatenate([c.codes + start for c, start in zip(columns, starts, strict=False)])
    rows_of_document = np.bincount(codes, minlength=len(documents))
    # Repeated texts come twice, so that their words stay. The "_" keeps the vocabulary from being
    # empty.
    repeated = [documents[j] for j in np.flatnonzero(rows_of_document > 1).tolist()]
    bag = BagOfWords(min_df=2)
    shared = bag.fit_transform([*documents, *repeated, "_", "_"])[: len(documents)]
    n_rows = rows_of_document.repeat(np.diff(shared.indptr))
    rows_of_word = np.bincount(shared.indices, n_rows, shared.shape[1])
    is_rare = (rows_of_word > 1) & (rows_of_word <= _COMMON_WORD_SHARE * len(codes))
    is_rare[is_rare] = ~np.fromiter(map(str.isdigit, bag.terms_[is_rare]), bool)
    rare = shared.copy()
    rare.data *= is_rare[rare.indices]
    rare.eliminate_zeros()

    def key(counts: Matrix, is_text: bool) -> Key:
        return Key(hash_rows(counts)[codes], lambda rows: counts[codes[rows]], is_text)

    return key(shared, True), key(rare, False)


def _join(parts: list[Key]) -> Key:
    hashes = parts[0].hashes
    for part in parts[1:]:
        hashes = hashes * _ODD + part.hashes
    return Key(hashes, partial(_side_by_side, parts))


def _side_by_side(parts: list[Key], rows: Array) -> Matrix:
    return sparse.hstack([sparse.csr_array(part.take(rows)) for part in parts], "csr")
