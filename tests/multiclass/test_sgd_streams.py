"""`partial_fit`: rare classes, outliers, new classes, and wide models that change in place."""

import pickle
import tracemalloc
from copy import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from benchmarks import datasets
from fastuml import MulticlassSGD
from tests.reference.sgd import textbook
from tests.stored.stores import through_pickle, through_skops

WIDTH = 1 << 15


def stream(model, X, y, size, classes=None):
    for start in range(0, len(y), size):
        batch = slice(start, start + size)
        model.partial_fit(X[batch], y[batch], np.unique(y) if classes is None else classes)
    return model


@pytest.fixture(scope="module")
def words():
    return datasets.word_counts(2000, WIDTH, 3, 20, np.float64)


@pytest.fixture
def streaming(words):
    """A model whose next batches change it in place."""
    return stream(MulticlassSGD("logistic", random_state=0), words.X[:300], words.y[:300], 100)


@pytest.mark.parametrize("average", [False, True])
def test_a_class_with_one_row_in_a_thousand(rng, average):
    y = (rng.random(300_000) < 0.001).astype(int)
    X, cost = rng.normal(size=(len(y), 5)) + 0.8 * y[:, None], np.array([[0, 1], [1000, 0]])
    train = X[:100_000], y[:100_000]
    fitted, streamed = (
        cost[y, model.predict(X)].mean()
        for model in (
            MulticlassSGD(cost=cost, random_state=0).fit(*train),
            stream(MulticlassSGD(cost=cost, average=average, random_state=0), *train, 500),
        )
    )
    assert fitted < 0.45
    assert streamed < 1.2 * fitted


@pytest.mark.parametrize("size", [1, 8])
@pytest.mark.parametrize("rows", [[0], [3, 20], [700], range(5, 1500, 100)], ids=str)
@pytest.mark.parametrize("value", [-999, 1e9])
def test_outliers_in_small_batches(rng, size, rows, value):
    X = rng.normal(size=(4500, 6))
    y = 3 * X[:, 0] + rng.logistic(size=len(X)) > 0
    X[list(rows), 0] = value
    model = stream(MulticlassSGD("logistic", random_state=0), X[:1500], y[:1500], size)
    assert model.score(X[1500:], y[1500:]) > 0.79  # the best rule gets 0.835


def test_a_column_whose_scale_truly_grows_is_no_outlier(rng):
    X = rng.normal(size=(1200, 3))
    X[600:, 1] *= 1e4
    moments = stream(MulticlassSGD(), X, X[:, 0] > 0, 4)._sgd_state["moments"]
    assert moments["scatter"][1] == pytest.approx(1200 * X[:, 1].var(), rel=0.2)


@pytest.mark.parametrize(
    "options", [{}, {"loss": "logistic"}, {"average": True}, {"penalty": "l1"}], ids=str
)
@pytest.mark.parametrize("is_wide", [False, True])
def test_new_classes(words, options, is_wide):
    X, y, X_test, y_test = words if is_wide else datasets.blobs(2000, 10, 3)
    names, early = np.array(["a", "b", "c"]), np.flatnonzero(y[:600] != 1)
    model = stream(MulticlassSGD(**options, random_state=0), X[early], names[y[early]], 50)
    assert model.classes_.tolist() == ["a", "c"]
    known = np.flatnonzero(y_test != 1)
    model.partial_fit(X[early[:1]], names[y[early[:1]]], classes=names)
    assert model.score(X_test[known], names[y_test[known]]) > 0.85
    assert stream(model, X[600:], names[y[600:]], 50).score(X_test, names[y_test]) > 0.85
    with pytest.raises(ValueError, match="classes"):
        model.partial_fit(X[:1], ["a"], classes=["a", "b"])


def test_a_new_class_is_not_favoured_over_the_old_ones(rng):
    y = np.append(rng.integers(2, size=10_000), rng.integers(3, size=2100))
    X = rng.normal(size=(len(y), 3)) + 1.5 * np.eye(3)[y]
    model = stream(MulticlassSGD("logistic", random_state=0), X[:10_000], y[:10_000], 2000)
    model.partial_fit(X[10_000:10_100], y[10_000:10_100], classes=range(3))
    assert model.predict_proba(X[10_100:])[:, 2].mean() == pytest.approx(1 / 3, abs=0.12)


@pytest.mark.parametrize("loss", ["hinge", "logistic"])
def test_steps_in_place_equal_the_loop(rng, loss):
    X, y = rng.normal(size=(70, 6)) * (rng.random((70, 6)) < 0.6), np.arange(70) % 3
    wide = sparse.csr_array(X)
    wide.resize(70, WIDTH)
    model = stream(MulticlassSGD(loss, learning_rate=0.1, alpha=0, shuffle=False), wide, y, 10)
    weights = np.column_stack([model.coef_[:, :6], model.intercept_])
    assert_allclose(weights, textbook(X, y, loss, 0.1, 1)[0][-1], atol=1e-10)


@pytest.mark.parametrize("alpha", ["auto", 0.01])
@pytest.mark.parametrize("offset", [0, 1e4])
def test_a_wide_stream_learns_as_a_narrow_one_does(alpha, offset):
    X, y, _, _ = datasets.word_counts(3000, 2000, 3, 15, np.float64)
    narrow = sparse.hstack([X, offset * (1 + 1e-4 * np.sin(np.arange(3000)))[:, None]], "csr")
    wide = narrow.copy()
    wide.resize(3000, WIDTH)
    ours, full = (
        stream(MulticlassSGD("logistic", alpha=alpha, random_state=0), rows[:2000], y[:2000], 20)
        for rows in (wide, narrow)
    )
    assert ours.score(wide[2000:], y[2000:]) > full.score(narrow[2000:], y[2000:]) - 0.02
    assert np.linalg.norm(ours.coef_) == pytest.approx(np.linalg.norm(full.coef_), rel=0.25)


def test_a_batch_allocates_nothing_of_the_models_size(streaming, words):
    batch = words.X[300:301], words.y[300:301]
    tracemalloc.start()
    streaming.partial_fit(*batch)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < WIDTH


@pytest.mark.parametrize(("value", "label"), [(np.nan, 0), (1e200, 0), (1, 9)])
def test_a_refused_batch_changes_nothing_in_place(streaming, words, value, label):
    before, X, y = pickle.dumps(streaming), words.X[300:310], words.y[300:310].copy()
    X.data[-1], y[-1] = value, label
    with pytest.raises(ValueError, match=r"row 9|overflow"):
        streaming.partial_fit(X, y)
    assert pickle.dumps(streaming) == before


def test_costs_that_overflow_change_nothing_in_place(words):
    model = stream(MulticlassSGD("hinge", random_state=0), words.X[:300], words.y[:300], 100)
    before, X, y = pickle.dumps(model), words.X[300:310], words.y[300:310]
    with pytest.raises(ValueError, match="overflow"):
        model.partial_fit(X, y, sample_cost=5e307 * (1 - np.eye(3)[y]))
    assert pickle.dumps(model) == before


@pytest.mark.parametrize("duplicate", [copy, through_pickle, through_skops])
def test_a_copy_stands_still_and_then_goes_on_alike(streaming, words, duplicate):
    other, before = duplicate(streaming), streaming.coef_.copy()
    stream(streaming, words.X[300:], words.y[300:], 100)
    assert_array_equal(other.coef_, before)
    assert_array_equal(stream(other, words.X[300:], words.y[300:], 100).coef_, streaming.coef_)


def test_weights_that_the_user_gave_are_not_changed_in_place(streaming, words):
    streaming.coef_ = given = streaming.coef_.copy()
    given.flags.writeable, before = False, given.copy()
    streaming.partial_fit(words.X[300:310], words.y[300:310])
    assert_array_equal(given, before)
    assert (streaming.coef_ != before).any()


@pytest.mark.parametrize("name", ["coef_", "intercept_"])
def test_weights_that_were_made_read_only_are_not_changed_in_place(streaming, words, name):
    frozen = getattr(streaming, name)
    frozen.flags.writeable, before = False, frozen.copy()
    streaming.partial_fit(words.X[300:310], words.y[300:310])
    assert_array_equal(frozen, before)
    assert (getattr(streaming, name) != before).any()


def test_changed_parameters_apply_at_once(streaming, words):
    streaming.set_params(alpha=0.5).partial_fit(words.X[300:301], words.y[300:301])
    assert streaming.alpha_ == 0.5
