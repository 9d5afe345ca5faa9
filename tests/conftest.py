import os
import signal

import numpy as np
import pytest

from benchmarks.datasets import MissingData

collect_ignore = ["import_rules.py"]  # it is for lint-imports


def pytest_configure():
    """A shell starts background jobs deaf to Ctrl-C, which the tests of interruption send."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    os.environ["MPLBACKEND"] = "agg"


@pytest.fixture
def no_windows(monkeypatch):
    """For a program that ends by showing its figures."""
    from matplotlib import pyplot

    monkeypatch.setattr(pyplot, "show", lambda: pyplot.close("all"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """A test on a real set skips where that set is missing."""
    try:
        return (yield)
    except MissingData as reason:
        pytest.skip(str(reason))


@pytest.fixture
def rng():
    return np.random.default_rng(0)
