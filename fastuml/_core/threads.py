"""One ordered map over threads, for kernels that release the GIL.

Callers split their work by the data alone, so that no result depends on the number of threads.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from numbers import Integral
from threading import Lock
from typing import Any, Generic, TypeVar

import joblib
from joblib.parallel import get_active_backend
from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")

WORK_PER_CHUNK = 1 << 26  # multiply-adds; Ctrl-C waits for one kernel call to end
_MAX_THREADS = 256

_blas_lock = Lock()
_enclosing_map: ContextVar["_Map[Any, Any] | None"] = ContextVar("enclosing_map", default=None)


def count_threads(n_jobs: Any) -> int:
    """The threads that `n_jobs` allows, as in scikit-learn.

    -1 is every core that the process may use, and one inside a joblib worker. None is one, unless
    a joblib context says more.
    """
    if n_jobs is None:
        return int(joblib.effective_n_jobs(None))
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be None or a non-zero integer, not {n_jobs!r}.")
    if int(n_jobs) > 0:
        return int(n_jobs)
    return 1 if get_active_backend()[0].nesting_level else max(_count_cores() + 1 + int(n_jobs), 1)


def ordered_map(function: Callable[[T], R], items: Iterable[T], n_threads: int) -> list[R]:
    """``[function(item) for item in items]`` on up to `n_threads` threads, the caller's included.

    An item is drawn only when a thread is free for it. Of several errors, that of the earliest item
    is raised. A map inside another shares out the outer one's threads, and stops if that one was
    interrupted, so a long job need only do its steps through this function or `chunks`.
    """
    if (outer := _enclosing_map.get()) is not None:
        outer.raise_if_interrupted()
        n_threads = min(n_threads, outer.threads_per_worker)
    n_workers = min(n_threads, len(items)) if isinstance(items, Sized) else n_threads
    if n_workers <= 1:
        return [function(item) for item in _until_interrupted(items)]
    return _Map(function, items, n_threads // n_workers, outer).run(n_workers)


def chunks(
    n_items: int, work_per_item: float, work_per_chunk: float = WORK_PER_CHUNK
) -> Iterator[slice]:
    """Consecutive slices of `n_items`, each with about `work_per_chunk` of work."""
    step = max(1, int(work_per_chunk / max(work_per_item, 1)))
    starts = _until_interrupted(range(0, n_items, step))
    return (slice(start, min(start + step, n_items)) for start in starts)


def raise_if_interrupted() -> None:
    """Only the main thread hears Ctrl-C, so a long loop on another must ask between its steps."""
    if (outer := _enclosing_map.get()) is not None:
        outer.raise_if_interrupted()


def call_interruptibly(function: Callable[[], R], cancel: Callable[[], object]) -> R:
    """Python hears Ctrl-C only between its own steps, so a long native call gets another thread."""
    try:
        future = _pool().submit(function)
        while wait([future], timeout=0.1).not_done:
            raise_if_interrupted()
        return future.result()
    except BaseException:
        cancel()
        raise


def _until_interrupted(items: Iterable[T]) -> Iterator[T]:
    for item in items:
        raise_if_interrupted()
        yield item


class _Map(Generic[T, R]):
    def __init__(
        self,
        function: Callable[[T], R],
        items: Iterable[T],
        threads_per_worker: int,
        outer: "_Map[Any, Any] | None",
    ) -> None:
        self.function, self.threads_per_worker, self.outer = function, threads_per_worker, outer
        self.pending, self.lock = enumerate(items), Lock()
        self.results: dict[int, R] = {}
        self.errors: dict[int, Exception] = {}
        self.is_interrupted = False

    def run(self, n_workers: int) -> list[R]:
        try:
            workers = [_pool().submit(copy_context().run, self._work) for _ in range(n_workers - 1)]
            copy_context().run(self._work)
            for worker in workers:
                if not worker.cancel():
                    worker.result()
        except BaseException:
            self.is_interrupted = True
            raise
        if self.errors:
            raise self.errors[min(self.errors)]
        return [self.results[position] for position in range(len(self.results))]

    def raise_if_interrupted(self) -> None:
        if self.is_interrupted:
            raise CancelledError
        if self.outer is not None:
            self.outer.raise_if_interrupted()

    def _work(self) -> None:
        _enclosing_map.set(self)
        while not self.errors:
            self.raise_if_interrupted()
            with self.lock:
                if (drawn := next(self.pending, None)) is None:
                    return
            try:
                self.results[drawn[0]] = self.function(drawn[1])
            except Exception as error:
                self.errors[drawn[0]] = error


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Idle BLAS threads spin, on the very cores that our own threads need.

    The limit is global to the process, so of calls that overlap only the first sets and lifts it.
    """
    if not _blas_lock.acquire(blocking=False):
        yield
        return
    try:
        with _blas().limit(limits=1):
            yield
    finally:
        _blas_lock.release()


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


@cache
def _count_cores() -> int:
    return int(joblib.cpu_count())


@cache
def _pool() -> ThreadPoolExecutor:
    """Its threads start on demand and are reused, as a step of a solver may take only 100 µs."""
    return ThreadPoolExecutor(_MAX_THREADS, thread_name_prefix="fastuml")


if hasattr(os, "register_at_fork"):  # a child inherits none of the pool's threads
    os.register_at_fork(after_in_child=_pool.cache_clear)
