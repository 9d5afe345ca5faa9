"""The corners of `holdout_size`: uneven dips in power, and losses that do not vary."""

import numpy as np
import pytest
from scipy import stats

from fastuml import bounds
from fastuml.workflow import holdout_size


@pytest.mark.parametrize(("target", "risk"), [(0.9, 0.8), (0.99, 0.9), (0.6, 0.42)])
def test_no_larger_holdout_has_less_power_than_was_asked(target, risk):
    n = holdout_size(target, risk) + np.arange(-1, 300)
    met = bounds.binomial_upper(stats.binom.ppf(0.8, n, risk), n) <= target
    assert met.tolist() == [False] + [True] * 300


@pytest.mark.parametrize(("target", "risk"), [(0.1, 0.05), (0.01, 0.009), (0.95, 0.85)])
def test_a_constant_loss_meets_the_target(target, risk):
    n = holdout_size(target, risk, std=0)
    assert bounds.gaffke_upper([risk] * n) <= target < bounds.gaffke_upper([risk] * (n - 1))
