"""Run jobs on threads, which share what folds remember, or on the joblib backend that is active."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from joblib import Parallel, delayed
from joblib.parallel import get_active_backend
from sklearn import config_context, get_config

from fastuml._core.threads import count_threads

T = TypeVar("T")


def choose_workers(n_jobs: int | None) -> int | None:
    """None if neither `n_jobs` nor a joblib context has a say."""
    count = count_threads(n_jobs)
    is_free = n_jobs is None and get_active_backend()[1] is None and count == 1
    return None if is_free and _has_threads() else count


def _has_threads() -> bool:
    return getattr(get_active_backend(prefer="threads")[0], "uses_threads", False)


def run_jobs(jobs: Iterable[Callable[[], T]], n_workers: int) -> Iterator[T]:
    """Yield the results in order. Jobs are taken only a little ahead, as each holds a fold."""
    if n_workers == 1:
        yield from (job() for job in jobs)
        return
    config = get_config()  # scikit-learn keeps one for each thread
    if not _has_threads():
        yield from Parallel(n_workers)(delayed(_run)(job, config) for job in jobs)
        return
    # joblib's own threads are polled every 10 ms, which is longer than many a whole search.
    pool = ThreadPoolExecutor(n_workers)
    pending: deque[Future[T]] = deque()
    try:
        for job in jobs:
            pending.append(pool.submit(_run, job, config))
            if len(pending) > 4 * n_workers:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # Ctrl-C does not wait for a long fit


def _run(job: Callable[[], T], config: dict[str, Any]) -> T:
    with config_context(**config):
        return job()
