"""Find the rows that are copies of each other.

Two rows are copies if they agree in all that the model reads, or in the words of one text, and are
too detailed to agree by chance: were the columns independent, fewer than one such pair would be
expected among the rows of their class. Rows that nearly always have the same target need less: they
may differ in a date or a ticket number, or as `_near_copies` describes.
"""

import numpy as np
from scipy import sparse

from fastuml._data.types import Array, Matrix
from fastuml.certificates._near_copies import are_relabelled, find_near_copies
from fastuml.certificates._reading import Key, Reading

_NEGLIGIBLE = 0.1  # of √rows, the scale of a standard error, in every class
_SAMPLED_ROWS = 1000  # they give the frequency of each value
_MAX_COMPARED_COLUMNS, _MIN_TIES = 64, 10
_CELLS_PER_BLOCK = 1 << 20
_MIN_NONZERO_SHARE = 0.1  # in a sparser column, such as a word's, a zero is no detail


def find_originals(
    reading: Reading, rows: Array | None, classes: Array | None, targets: Array | None
) -> Array | None:
    """For each of `rows`, twice the place among them of the row that it copies, or else its own.

    An interpolated row has two different places, those of its ends. None means that too few are
    copies to move a bound. `classes` and `targets` cover `rows`, which are all rows if None.
    """
    if not reading.keys:
        return None
    if classes is None:
        classes = np.zeros(len(reading.keys[0].hashes if rows is None else rows), np.intp)
    originals = None
    for key in reading.keys:
        if (copied := _find_equal(key, rows, classes, targets)) is not None:
            originals = copied if originals is None else np.minimum(originals, copied)
    sources = find_near_copies(reading.columns, reading.codes, rows, classes, targets)
    if sources is None and originals is None:
        return None
    places = np.arange(len(classes))
    originals = places if originals is None else _follow(originals)
    ends = np.array(
        [originals] * 2 if sources is None else [_follow(s)[originals] for s in sources]
    )
    is_negligible = (
        np.bincount(classes, ends[0] != places) <= _NEGLIGIBLE * np.bincount(classes) ** 0.5
    )
    return None if is_negligible.all() else ends


def _follow(links: Array) -> Array:
    for _ in range(len(links).bit_length()):
        if np.array_equal(further := links[links], links):
            break
        links = further
    return links


def _find_equal(
    key: Key, rows: Array | None, classes: Array, targets: Array | None
) -> Array | None:
    if not key.has_repeats:
        return None
    rows = np.arange(len(classes)) if rows is None else rows
    firsts, codes, sizes = _number_hashes(key.hashes[rows])
    if not len(repeated := np.flatnonzero(sizes > 1)):
        return None
    if key.omits_stamps and are_relabelled(targets, codes, if_in_doubt=True):
        return None
    is_copy, n_rivals = np.zeros(len(firsts), bool), np.bincount(classes)[classes[firsts[repeated]]]
    detail = surprisal(key, rows[firsts[repeated]], rows[firsts])
    is_copy[repeated] = detail > np.log(len(rows) / 2 * n_rivals) + 1e-9
    return np.where(is_copy[codes], firsts[codes], np.arange(len(rows)))


def _number_hashes(hashes: Array) -> tuple[Array, Array, Array]:
    """The indices, inverse and counts of `np.unique`, without its far slower stable sort."""
    order, codes = hashes.argsort(), np.empty(len(hashes), np.intp)
    ordered = hashes[order]
    starts = np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1]))
    sizes = np.diff(starts, append=len(hashes))
    codes[order] = np.arange(len(starts)).repeat(sizes)
    return np.minimum.reduceat(order, starts), codes, sizes


def surprisal(key: Key, rows: Array, distinct: Array) -> Array:
    """−ln of the chance that a new row equals each of `rows`, were the columns independent.

    `distinct` are rows that all differ, in the order of their hashes, so any stride samples them.
    """
    sample = sparse.csr_array(key.take(distinct[:: -(-len(distinct) // _SAMPLED_ROWS)]))
    n, width = sample.shape
    known, counts = np.unique(_cell_codes(sample), return_counts=True)
    known, counts = np.append(known, np.iinfo(np.int64).max), np.append(counts, 0)
    nonzero = np.bincount(sample.indices, minlength=width) / n
    is_own, filled = np.ones(width, bool), np.flatnonzero(nonzero >= _MIN_NONZERO_SHARE)
    compared = filled[:_MAX_COMPARED_COLUMNS]
    is_own[compared] = ~_find_determined(sample[:, compared].toarray())
    of_zero = np.zeros(width)
    of_zero[filled] = -np.log1p(-nonzero[filled].clip(max=1 - 1 / n)) * is_own[filled]

    def of_block(block: Matrix) -> Array:
        codes = _cell_codes(block)
        places = known.searchsorted(codes)
        agreeing = np.where(known[places] == codes, counts[places], 0).clip(min=1)
        # A fraction or a word that no other row has comes from an endless supply, so it is far
        # rarer than one in n. Words are surer signs than fractions, which may have been rounded.
        is_open = 2 if key.is_text else block.data != np.floor(block.data)
        of_cell = np.log(n / agreeing) * (1 + is_open * (agreeing == 1)) - of_zero[block.indices]
        owners = np.arange(block.shape[0]).repeat(np.diff(block.indptr))
        return np.asarray(
            of_zero.sum() + np.bincount(owners, of_cell * is_own[block.indices], block.shape[0])
        )

    blocks = np.array_split(rows, len(rows) * sample.nnz // (n * _CELLS_PER_BLOCK) + 1)
    return np.concatenate([of_block(sparse.csr_array(key.take(b))) for b in blocks if len(b)])


def _find_determined(sample: Array) -> Array:
    """The columns that another one determines, as a town does its county. They add no detail."""
    orders, is_determined = sample.T.argsort(), np.zeros(sample.shape[1], bool)
    are_tied = np.diff(np.take_along_axis(sample.T, orders, axis=1)) == 0
    for j in are_tied.sum(axis=1).argsort():
        ties = np.flatnonzero(are_tied[j])
        if not is_determined[j] and len(ties) >= max(len(sample) / 2, _MIN_TIES):
            is_determined |= (sample[orders[j, ties]] == sample[orders[j, ties + 1]]).all(axis=0)
            is_determined[j] = False
    return is_determined


def _cell_codes(matrix: Matrix) -> Array:
    """One number for each stored pair of a column and a value."""
    with np.errstate(over="ignore"):
        bits = matrix.data.astype(np.float32).view(np.uint32)
    return np.asarray(matrix.indices.astype(np.int64) << 32 | bits)
