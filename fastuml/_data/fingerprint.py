"""Hashes of a sample of training rows, by which `certify` knows them again.

Each row draws a ticket from its position in the stream, and the lowest tickets are kept. So the
sample is evenly spread however the rows arrive, and two fingerprints merge.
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
    tickets: Array
    hashes: Array


def take_fingerprint(
    X: Matrix, rows: Array | None = None, earlier: Fingerprint | None = None
) -> Fingerprint:
    """Fingerprint `rows` of `X` (all, by default), which follow those in `earlier`."""
    n_rows = count_rows(X) if rows is None else len(rows)
    start = 1 if earlier is None else earlier["n_rows"] + 1
    tickets = np.arange(start, start + n_rows, dtype=np.uint64)
    tickets *= _GOLDEN_RATIO
    chosen = np.flatnonzero(tickets <= _highest_ticket(start - 1 + n_rows))
    hashes = hash_rows(X, chosen if rows is None else rows[chosen])
    new = Fingerprint(n_rows=n_rows, tickets=tickets[chosen], hashes=hashes)
    return new if earlier is None else merge_fingerprints(earlier, new)


def sampled_positions(n_rows: int) -> Array:
    """Which of `n_rows` rows their fingerprint keeps."""
    tickets = np.arange(1, n_rows + 1, dtype=np.uint64) * _GOLDEN_RATIO
    return np.flatnonzero(tickets <= _highest_ticket(n_rows))


def merge_fingerprints(first: Fingerprint, second: Fingerprint) -> Fingerprint:
    """The fingerprint of the rows of both."""
    n_rows = first["n_rows"] + second["n_rows"]
    tickets = np.concatenate([first["tickets"], second["tickets"]])
    hashes = np.concatenate([first["hashes"], second["hashes"]])
    kept = tickets <= _highest_ticket(n_rows)
    return Fingerprint(n_rows=n_rows, tickets=tickets[kept], hashes=hashes[kept])


def _highest_ticket(n_rows: int) -> np.uint64:
    return np.uint64((2**64 - 1) * SAMPLE_SIZE // max(n_rows, SAMPLE_SIZE))
