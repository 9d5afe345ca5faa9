"""Wild values and extreme units give a good model or a clear refusal."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from fastuml._linear.moments import measure
from fastuml._linear.outliers import without_outliers
from fastuml.multiclass import MulticlassSGD


def clusters(rng, n=3000):
    y = rng.integers(3, size=n)
    return rng.normal(size=(n, 6)) + 3 * np.eye(3, 6)[y], y


@pytest.mark.parametrize("loss", ["hinge", "logistic"])
@pytest.mark.parametrize("store", [np.asarray, np.float32, sparse.csr_array])
@pytest.mark.parametrize("factor", [1e4, 1e9])
def test_one_row_in_the_wrong_unit(rng, loss, store, factor):
    (X, y), new = clusters(rng), clusters(rng)
    X[0] = factor * (3 * np.eye(3, 6)[y[0]] + 0.5)
    assert MulticlassSGD(loss, random_state=0).fit(store(X), y).score(*new) > 0.94
    stream = MulticlassSGD(loss, random_state=0)
    for batch in np.array_split(np.arange(len(y)), 10):
        stream.partial_fit(store(X[batch]), y[batch], classes=range(3))
    assert stream.score(*new) > 0.94


def test_a_wild_row_among_a_few(rng):
    X, y = clusters(rng, 20)
    X[0] = 1e6 * (3 * np.eye(3, 6)[y[0]] + 0.5)
    assert MulticlassSGD("logistic", random_state=0).fit(X, y).score(*clusters(rng)) > 0.8


def test_a_rare_class_that_shows_in_wild_values_is_kept(rng):
    X, y = clusters(rng)
    X[::300, 5], y[::300] = 1e6 * rng.uniform(0.5, 2, size=10), 3
    assert MulticlassSGD(random_state=0).fit(X, y).score(X[::300], y[::300]) == 1


def test_only_inflated_dense_columns_are_measured_anew(rng):
    X, rows = rng.normal(size=(1000, 3)), np.arange(1000)
    X[:, 1] *= rng.random(1000) < 0.05
    X[7, 1:] = 1e6
    for stored in (X, sparse.csr_array(X)):
        moments = measure(stored, rows, None)
        variance = without_outliers(moments, stored, rows).scatter / 1000
        assert_allclose(moments.scatter / 1000, X.var(axis=0))
        assert_allclose(variance[:2], X.var(axis=0)[:2])
        assert 0.7 < variance[2] < 1.3


@pytest.mark.parametrize(
    ("unit", "weight"), [(1e-160, 1), (1e-300, 1), (1e200, 1), (1, 1e-200), (1, 1e200)]
)
@pytest.mark.filterwarnings("ignore:overflow encountered")
def test_units_past_the_range_of_floats_are_refused(rng, unit, weight):
    X, y = clusters(rng, 100)
    with pytest.raises(ValueError, match="Rescale"):
        MulticlassSGD().fit(unit * X, y, sample_weight=np.full(100, weight))


def test_a_column_that_underflows_beside_others_is_ignored(rng):
    X, y = clusters(rng)
    X[:, 5] *= 1e-160
    assert MulticlassSGD(random_state=0).fit(X, y).score(X, y) > 0.94
