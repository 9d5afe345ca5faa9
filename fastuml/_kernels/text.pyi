from collections.abc import Callable, Iterator
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

class _Alphabet(Protocol):
    analyzer: str
    lowercase: bool
    table: NDArray[np.uint64]
    def describe(self, character: str) -> Any: ...
    def spell(self, piece: str) -> bytes: ...

class Terms:
    def __len__(self) -> int: ...
    @staticmethod
    def unpack(text: NDArray[np.uint8], starts: NDArray[np.int64]) -> Terms: ...

class Batch:
    is_last: bool
    def __init__(
        self,
        iterator: Iterator[Any],
        n_characters: int,
        first: int,
        as_text: Callable[[Any, int], str],
    ) -> None: ...
    def __len__(self) -> int: ...

class Scanner:
    terms: Terms
    def __init__(
        self,
        alphabet: _Alphabet,
        min_length: int,
        min_n: int,
        max_n: int,
        stop_words: Terms | None,
        n_buckets: int,
        grows: bool,
        terms: Terms | None,
    ) -> None: ...
    def scan(self, batch: Batch) -> tuple[bytearray, bytearray]: ...

class SortedTerms:
    count: int
    def __init__(self, tables: list[Terms], ranks: NDArray[np.int32]) -> None: ...
    def pack(self, wanted: NDArray[np.uint8] | None) -> tuple[bytearray, bytearray]: ...

def decode_terms(text: NDArray[np.uint8], starts: NDArray[np.int64]) -> list[str]: ...
def tally(
    numbers: NDArray[np.int32], starts: NDArray[np.int64], first: int, tallies: NDArray[np.int64]
) -> None: ...
def count_rows(
    numbers: bytearray, starts: bytearray, columns: NDArray[np.int32] | None, n_columns: int
) -> tuple[bytearray, int]: ...
def append_tf_idf(
    counts: NDArray[np.float32],
    indices: NDArray[np.signedinteger],
    indptr: NDArray[np.signedinteger],
    weights: NDArray[np.float32],
    norm: float,
    first_column: int,
    ends: NDArray[np.signedinteger],
    out_values: NDArray[np.float32],
    out_indices: NDArray[np.signedinteger],
) -> None: ...
