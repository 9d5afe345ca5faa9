"""Documents, from any container, read once and in batches."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from os import PathLike
from threading import local
from typing import Any, TypeAlias, TypeVar

import numpy as np

from fastuml._core.threads import count_threads
from fastuml._data.numbers import is_missing, to_array
from fastuml._kernels.text import Batch, Scanner

Documents: TypeAlias = Any
"""Any iterable of str, or a table with one column of them."""

T = TypeVar("T")

# A batch takes about a millisecond, and its scratch memory stays in cache.
BATCH_CHARACTERS = 1 << 18
_THREADED_BATCHES = 6  # fewer do not repay the threads and the uniting of their tables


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
    n_jobs: int | None,
) -> Iterator[T]:
    """Yield ``work(scanner, batch)`` for each batch of `X`, in order.

    Only the caller's thread reads `X`, which database cursors require, and never far ahead.
    """
    documents = iter(check_documents(X))
    batch = Batch(documents, BATCH_CHARACTERS, 0, _as_text)
    if not len(batch):
        raise ValueError("X holds no documents. If it is an iterator, it may be used up.")
    if batch.is_last:
        yield work(new_scanner(), batch)
        return
    rest, n_threads = _batches_from(batch, documents), count_threads(n_jobs)
    first = list(islice(rest, _THREADED_BATCHES if n_threads > 1 else 0))
    if len(first) < _THREADED_BATCHES:
        scanner = new_scanner()
        yield from (work(scanner, each) for each in chain(first, rest))
    else:
        yield from _map_on_threads(work, chain(first, rest), new_scanner, n_threads)


def _batches_from(batch: Batch, documents: Iterator[Any]) -> Iterator[Batch]:
    count = 0
    while len(batch):
        yield batch
        if batch.is_last:
            return
        count += len(batch)
        batch = Batch(documents, BATCH_CHARACTERS, count, _as_text)


def _map_on_threads(
    work: Callable[[Scanner, Batch], T],
    batches: Iterator[Batch],
    new_scanner: Callable[[], Scanner],
    n_threads: int,
) -> Iterator[T]:
    own = local()

    def run(batch: Batch) -> T:
        if not hasattr(own, "scanner"):
            own.scanner = new_scanner()
        return work(own.scanner, batch)

    pending: deque[Future[T]] = deque()
    with ThreadPoolExecutor(n_threads) as pool:
        for batch in batches:
            pending.append(pool.submit(run, batch))
            if len(pending) > 3 * n_threads:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
