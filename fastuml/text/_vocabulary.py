"""Vocabularies: packed into two arrays, learned from documents or given by the user."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Set
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from fastuml._core.storage import require_array
from fastuml._data.types import Array
from fastuml._kernels.text import Batch, Scanner, SortedTerms, Terms, decode_terms, tally
from fastuml.text._documents import Documents, map_batches
from fastuml.text._matrix import Scan

Packed: TypeAlias = list[Array]
"""Terms end to end in UTF-8, and the start of each. A million of them make no Python object."""


class EmptyVocabularyError(ValueError):
    """The documents hold no term that the parameters allow."""


def pack(terms: Iterable[str]) -> Packed:
    encoded = [term.encode(errors="replace") for term in terms]
    starts = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
    return [np.frombuffer(b"".join(encoded), np.uint8).copy(), starts]


def unpack(packed: Packed) -> list[str]:
    return decode_terms(*packed)


def require_packed(packed: Packed, n_terms: int) -> None:
    text, starts = packed
    require_array(text, "The vocabulary", (None,), np.uint8)
    require_array(starts, "The starts of its terms", (n_terms + 1,), np.int64)
    if starts[0] != 0 or starts[-1] != len(text) or (starts[1:] < starts[:-1]).any():
        raise ValueError("The starts of the terms do not match the vocabulary.")


def check_terms(terms: Any, name: str) -> list[str]:
    """The strings of an iterable in order, of a set sorted, or of ``{term: column}`` by column."""
    if isinstance(terms, str | bytes) or not isinstance(terms, Iterable):
        raise ValueError(f"{name} must be a collection of str, not {terms!r}.")
    if iter(terms) is terms:
        raise ValueError(f"{name} is an iterator, which a second fit would find empty. Use a list.")
    listed = list(terms)
    for index, term in enumerate(listed):
        if not isinstance(term, str):
            raise ValueError(f"{name} must hold only str, but has {term!r} at index {index}.")
    if isinstance(terms, Mapping):
        if set(terms.values()) != set(range(len(terms))):
            raise ValueError(f"{name} must give each column from 0 to {len(terms) - 1} once.")
        listed.sort(key=terms.__getitem__)
    elif isinstance(terms, Set) and not isinstance(terms, type({}.keys())):
        listed.sort()
    return [str.__str__(term) for term in listed]  # str() would give the name of an Enum member


def require_distinct(names: list[str], spellings: list[str]) -> None:
    if not names:
        raise ValueError("vocabulary is empty.")
    if len(set(spellings)) < len(spellings):
        repeated = Counter(spellings).most_common(1)[0][0]
        twins = [name for name, s in zip(names, spellings, strict=True) if s == repeated]
        raise ValueError(f"vocabulary has {twins[0]!r} and {twins[1]!r}, which are the same term.")


@dataclass(frozen=True)
class Limits:
    """Which terms to keep. An int is a number of documents, and a float a share of them."""

    min_df: int | float = 1
    max_df: int | float = 1.0
    max_features: int | None = None

    def __bool__(self) -> bool:
        keeps_rare = self.min_df <= (1 if isinstance(self.min_df, int) else 0)
        keeps_common = isinstance(self.max_df, float) and self.max_df == 1
        return not (keeps_rare and keeps_common and self.max_features is None)

    def select(self, occurrences: Array, frequencies: Array, n_documents: int) -> Array:
        """A mask over the sorted terms. Ties at `max_features` go to the earlier term."""
        least, most = (
            limit if isinstance(limit, int) else limit * n_documents
            for limit in (self.min_df, self.max_df)
        )
        if most < least:
            raise ValueError(f"max_df allows {most:g} documents, but min_df asks for {least:g}.")
        wanted: Array = (frequencies >= least) & (frequencies <= most)
        if not wanted.any():
            raise EmptyVocabularyError("No term is left between min_df and max_df. Widen them.")
        if self.max_features is not None and np.count_nonzero(wanted) > self.max_features:
            cut = np.sort(occurrences[wanted])[-self.max_features]
            tied = np.flatnonzero(wanted & (occurrences == cut))
            wanted &= occurrences > cut
            wanted[tied[: self.max_features - np.count_nonzero(wanted)]] = True
        return wanted


class _Tally:
    """How often one thread has met each of its terms."""

    def __init__(self) -> None:
        self.table = np.zeros((0, 3), np.int64)
        self.n_documents = 0

    def add(self, scan: Scan, n_terms: int) -> None:
        if n_terms > len(self.table):
            grown = np.zeros((2 * n_terms, 3), np.int64)
            grown[: len(self.table)] = self.table
            self.table = grown
        numbers, starts = np.frombuffer(scan[0], np.int32), np.frombuffer(scan[1], np.int64)
        tally(numbers, starts, self.n_documents, self.table)
        self.n_documents += len(starts) - 1


def learn_vocabulary(
    X: Documents,
    new_scanner: Callable[[Terms], Scanner],
    terms_per_character: float,
    limits: Limits,
    n_jobs: int | None,
    *,
    keep_scans: bool,
) -> tuple[Packed, list[tuple[Scan, Array]]]:
    """Return the sorted vocabulary and, if kept, each scan with the column of each of its numbers.

    Each thread numbers terms in a table of its own, and one sort unites the tables.
    """
    tallies: dict[Terms, _Tally] = {}

    def start() -> Scanner:
        tallies[terms := Terms()] = _Tally()
        return new_scanner(terms)

    def work(scanner: Scanner, batch: Batch) -> tuple[Scan, Terms] | None:
        scan = scanner.scan(batch)
        if limits:
            tallies[scanner.terms].add(scan, len(scanner.terms))
        return (scan, scanner.terms) if keep_scans else None

    scans = [kept for kept in map_batches(work, X, start, terms_per_character, n_jobs) if kept]
    ends = np.cumsum([len(terms) for terms in tallies])
    columns = np.empty(ends[-1], np.int32)
    ordered, wanted = SortedTerms(list(tallies), columns), None
    if limits and ends[-1]:
        table = np.concatenate([each.table[: len(terms)] for terms, each in tallies.items()])
        occurrences, frequencies = (np.bincount(columns, table[:, i]) for i in (0, 1))
        n_documents = sum(each.n_documents for each in tallies.values())
        wanted = limits.select(occurrences, frequencies, n_documents).view(np.uint8)
        columns = (wanted.cumsum(dtype=np.int32) * wanted - 1)[columns]
    text, starts = ordered.pack(wanted)
    columns_of = dict(zip(tallies, np.split(columns, ends[:-1]), strict=True))
    packed: Packed = [np.frombuffer(text, np.uint8), np.frombuffer(starts, np.int64)]
    return packed, [(scan, columns_of[terms]) for scan, terms in scans]
