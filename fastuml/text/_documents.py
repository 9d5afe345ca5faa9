"""Documents, from any container, read once and in batches."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain, islice
from os import PathLike
from typing import Any, TypeAlias, TypeVar

import numpy as np

from fastuml._core.threads import count_threads, ordered_map
from fastuml._data.numbers import is_missing, to_array
from fastuml._kernels.text import Batch, Scanner

Documents: TypeAlias = Any
"""Any iterable of str, or a table with one column of them."""

T = TypeVar("T")

BATCH_TERMS = 1 << 16  # they take about a millisecond, and their scratch memory stays in cache
_MIN_THREADED_BATCHES = 6  # fewer do not repay the threads and the uniting of their tables
_BATCHES_PER_THREAD = 16  # that are read ahead


def check_documents(X: Documents) -> Iterable[Any]:
    """An iterable with one item for each document of `X`, of which it reads none."""
    if type(X) is list:
        return X
    if isinstance(X, str | bytes | Mapping | PathLike):
        raise ValueError(
            f"X must be an iterable of documents, not a single {type(X).__name__}. "
            "For one document, pass [text]."
        )
    if hasattr(X, "__array__"):  # a frame would iterate over its column names
        return _column(X)
    if not isinstance(X, Iterable) and not hasattr(X, "__getitem__"):
        raise ValueError(f"X must be an iterable of documents, not {type(X).__name__}.")
    documents: Iterable[Any] = X
    return documents


def list_documents(X: Documents) -> list[str]:
    """The gate for documents that are held in memory."""
    documents = X if type(X) is list else list(check_documents(X))
    if set(map(type, documents)) <= {str}:
        return documents
    return [
        item if isinstance(item, str) else _as_text(item, i) for i, item in enumerate(documents)
    ]


def _column(X: Documents) -> Iterable[Any]:
    # Left to choose, polars pads every string to the length of the longest.
    array = to_array(X, "X") if isinstance(X, np.ndarray) else np.asarray(X, dtype=object)
    if array.ndim == 0 or array.shape[1:] not in ((), (1,)):
        raise ValueError(
            f"X must be one column of documents, but has shape {array.shape}. Pick the column, "
            "or give each its own BagOfWords in a ColumnTransformer."
        )
    # Iterating over the array itself would make a slow NumPy scalar of each string.
    runs = (array[start : start + 256].ravel().tolist() for start in range(0, len(array), 256))
    return chain.from_iterable(runs)


def _as_text(item: Any, index: int) -> str:
    if isinstance(item, bytes):
        try:
            return item.decode()
        except UnicodeDecodeError as error:
            raise ValueError(f"X[{index}] is not UTF-8 ({error}). Decode it first.") from None
    if isinstance(item, list | tuple) and len(item) == 1:  # a row of a one-column table
        return item[0] if isinstance(item[0], str) else _as_text(item[0], index)
    missing = not hasattr(item, "__len__") and is_missing(item)
    what = f"missing ({item!r})" if missing else f"of type {type(item).__name__}"
    raise ValueError(f"The document at index {index} of X is {what}, but each must be a str.")


def map_batches(
    work: Callable[[Scanner, Batch], T],
    X: Documents,
    new_scanner: Callable[[], Scanner],
    terms_per_character: float,
    n_jobs: int | None,
) -> list[T]:
    """``work(scanner, batch)`` for each batch of `X`, in order.

    Only the caller's thread reads `X`, which database cursors require, and never far ahead.
    """
    batches = _batches(iter(check_documents(X)), int(BATCH_TERMS / terms_per_character) + 1)
    first = next(batches)
    if not len(first):
        raise ValueError("X holds no documents. If it is an iterator, it may be used up.")
    if first.is_last:
        return [work(new_scanner(), first)]
    idle: list[Scanner] = []

    def run(batch: Batch) -> T:
        try:
            scanner = idle.pop()
        except IndexError:
            scanner = new_scanner()
        result = work(scanner, batch)
        idle.append(scanner)
        return result

    results: list[T] = []
    batches, n_threads = chain([first], batches), count_threads(n_jobs)
    while group := list(islice(batches, _BATCHES_PER_THREAD * n_threads)):
        is_short = len(results) + len(group) < _MIN_THREADED_BATCHES
        results += ordered_map(run, group, 1 if is_short else n_threads)
    return results


def _batches(documents: Iterator[Any], n_characters: int) -> Iterator[Batch]:
    """Only the last can be empty."""
    count = 0
    while True:
        yield (batch := Batch(documents, n_characters, count, _as_text))
        if batch.is_last:
            return
        count += len(batch)
