import threading
import time
from concurrent.futures import ThreadPoolExecutor

import joblib
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from fastuml._core.threads import (
    chunks,
    count_threads,
    ordered_map,
    raise_if_interrupted,
    single_threaded_blas,
)


def test_items_run_side_by_side_and_come_back_in_order():
    barrier = threading.Barrier(3, timeout=60)
    assert ordered_map(lambda i: (barrier.wait(), i)[1], iter(range(9)), 3) == list(range(9))


def test_the_earliest_error_is_raised():
    second_failed = threading.Event()

    def fail(item):
        second_failed.set() if item else second_failed.wait(60)
        raise ValueError(item)

    with pytest.raises(ValueError, match="0"):
        ordered_map(fail, range(2), 2)


def test_an_inner_map_starts_no_more_threads_than_the_outer_one_allows():
    def inner(_):
        return set(
            ordered_map(lambda _: (time.sleep(0.001), threading.get_ident())[1], range(9), 4)
        )

    assert [len(threads) for threads in ordered_map(inner, range(2), 2)] == [1, 1]


def test_an_interrupt_stops_the_other_threads():
    caller, started, stopped = threading.get_ident(), threading.Event(), threading.Event()

    def job(_):
        if threading.get_ident() == caller:
            started.wait(60)
            raise KeyboardInterrupt
        started.set()
        try:
            while True:
                raise_if_interrupted()
        finally:
            stopped.set()

    with pytest.raises(KeyboardInterrupt):
        ordered_map(job, range(2), 2)
    assert stopped.wait(60)


def test_chunks_cover_every_item_once():
    assert [(s.start, s.stop) for s in chunks(7, 10, 30)] == [(0, 3), (3, 6), (6, 7)]
    assert len(list(chunks(3, 100, 30))) == 3


def test_n_jobs():
    assert (count_threads(-1), count_threads(None), count_threads(5)) == (joblib.cpu_count(), 1, 5)
    inside = joblib.Parallel(2, backend="threading")([joblib.delayed(count_threads)(-1)] * 2)
    assert inside == [1, 1]
    with pytest.raises(ValueError, match="n_jobs"):
        count_threads(0)


def test_overlapping_limits_give_blas_its_threads_back():
    def blas_threads():
        return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]

    first, second = single_threaded_blas(), single_threaded_blas()
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(1) as other:
        before = blas_threads()
        first.__enter__()
        other.submit(second.__enter__).result()
        assert blas_threads() != before
        first.__exit__(None, None, None)
        other.submit(second.__exit__, None, None, None).result()
        assert blas_threads() == before
