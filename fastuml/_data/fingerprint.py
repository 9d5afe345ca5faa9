"""Hashes of a sample of training rows, by which `certify` knows them again.

A row is kept if a key made from its position in the stream is under a threshold. So the sample is
evenly spread however the rows arrive, and two fingerprints merge.
"""

from typing import TypedDict

import numpy as np

from fastuml._data.hashing import hash_rows
from fastuml._data.rows import count_rows
from fastuml._data.types import Array, Matrix

SAMPLE_SIZE = 512
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)  # its multiples cover the 64-bit circle evenly


class Fingerprint(TypedDict):
    n_rows: int
    tickets: Array  # the position keys, under the name by which they are stored
    hashes: Array


def take_fingerprint(
    X: Matrix, rows: Array | None = None, earlier: Fingerprint | None = None
) -> Fingerprint:
    """Fingerprint `rows` of `X` (all, by default), which follow those in `earlier`."""
    n_rows = count_rows(X) if rows is None else len(rows)
    start = 1 if earlier is None else earlier["n_rows"] + 1
    keys = np.arange(start, start + n_rows, dtype=np.uint64)
    keys *= _GOLDEN_RATIO
    chosen = np.flatnonzero(keys <= _threshold(start - 1 + n_rows))
    try:
        hashes = hash_rows(X, chosen if rows is None else rows[chosen])
    except (TypeError, ValueError):  # no table, such as images; `certify` says it could not check
        chosen, hashes = chosen[:0], keys[:0]
    new = Fingerprint(n_rows=n_rows, tickets=keys[chosen], hashes=hashes)
    return new if earlier is None else merge_fingerprints(earlier, new)


def sampled_positions(n_rows: int) -> Array:
    """Which of `n_rows` rows their fingerprint keeps."""
    keys = np.arange(1, n_rows + 1, dtype=np.uint64) * _GOLDEN_RATIO
    return np.flatnonzero(keys <= _threshold(n_rows))


def merge_fingerprints(first: Fingerprint, second: Fingerprint) -> Fingerprint:
    """The fingerprint of the rows of both."""
    n_rows = first["n_rows"] + second["n_rows"]
    keys = np.concatenate([first["tickets"], second["tickets"]])
    hashes = np.concatenate([first["hashes"], second["hashes"]])
    kept = keys <= _threshold(n_rows)
    return Fingerprint(n_rows=n_rows, tickets=keys[kept], hashes=hashes[kept])


def _threshold(n_rows: int) -> np.uint64:
    return np.uint64((2**64 - 1) * SAMPLE_SIZE // max(n_rows, SAMPLE_SIZE))
