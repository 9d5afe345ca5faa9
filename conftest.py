"""For the tests and the doctests alike."""

import numpy as np
import pytest


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup():
    """Estimators with `random_state=None` draw from this generator, in fixtures too."""
    np.random.seed(0)  # noqa: NPY002
