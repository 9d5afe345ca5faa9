"""What the seeded simulations share."""

import numpy as np
from scipy import stats

DELTA = 0.1


def words(printed):
    return " ".join(str(printed).split())


def assert_guarantee(failures, naive_failures, delta=DELTA):
    """Ours fail no more often than chance allows, and the control fails more often than that."""
    tolerated = stats.binom.ppf(0.99, len(failures), delta)
    assert np.sum(failures) <= tolerated < np.sum(naive_failures)


def assert_true_and_useful(trials, slack):
    """`trials` holds our bound, a naive one and the truth. Ours is within `slack` on average."""
    ours, naive, truth = np.array(trials).T
    assert_guarantee(ours < truth, naive < truth)
    assert np.mean(ours - truth) < slack


class Threshold:
    """A classifier from no library."""

    classes_ = np.array([0, 1])

    def __init__(self, at=0.0, column=0):
        self.at, self.column = at, column

    def predict(self, X):
        return (np.asarray(X)[:, self.column].astype(float) > self.at).astype(int)


def two_gaussians(rng, n, share=0.5, gap=2.0, width=3):
    """The first column is standard normal around ∓gap/2, and the others are noise."""
    y = (rng.random(n) < share).astype(int)
    X = rng.normal(size=(n, width))
    X[:, 0] += gap * (y - 0.5)
    return X, y


def error_rates(at, gap=2.0):
    """The chance that `Threshold(at)` errs on each class of `two_gaussians`."""
    return stats.norm.sf(at + gap / 2), stats.norm.cdf(at - gap / 2)
