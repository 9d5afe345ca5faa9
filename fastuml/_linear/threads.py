"""TRANSITIONAL: use ordered_map."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from threading import Event
from typing import Any, TypeAlias

Runner: TypeAlias = Callable[[Sequence[Callable[[], Any]]], list[Any]]


def in_turn(jobs: Sequence[Callable[[], Any]]) -> list[Any]:
    return [job() for job in jobs]


@contextmanager
def runner(n_threads: int) -> Iterator[Runner]:
    """Yield a function that calls some jobs and lists their results."""
    if n_threads == 1:
        yield in_turn
        return
    with ThreadPoolExecutor(n_threads - 1) as pool:  # it starts no thread until it is given a job

        def side_by_side(jobs: Sequence[Callable[[], Any]]) -> list[Any]:
            others = [pool.submit(job) for job in jobs[1:]]
            return [jobs[0](), *(other.result() for other in others)]

        yield side_by_side


def run_long_jobs(jobs: Sequence[Callable[[Runner], Any]], run: Runner) -> list[Any]:
    """Call each job with a runner for its steps. Only the main thread hears Ctrl-C, so once the
    caller has left, that runner refuses further steps."""
    caller_left = Event()

    def while_wanted(steps: Sequence[Callable[[], Any]]) -> list[Any]:
        if caller_left.is_set():
            raise CancelledError
        return in_turn(steps)

    try:
        return run([partial(job, while_wanted) for job in jobs])
    finally:
        caller_left.set()
