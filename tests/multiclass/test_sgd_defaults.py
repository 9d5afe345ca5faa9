"""The defaults need no scaler and no tuning."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import datasets as bundled
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks import datasets
from fastuml.multiclass import MulticlassSGD, OneVsRest

losses = pytest.mark.parametrize("loss", ["hinge", "logistic"])


def accuracy(split, **options):
    model = MulticlassSGD(**{"random_state": 0} | options)
    return model.fit(split.X, split.y).score(split.X_test, split.y_test)


def scaled_logistic(**options):
    return make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000, **options))


@pytest.mark.parametrize("seed", range(3))
def test_raw_letter(seed):
    assert accuracy(datasets.table("letter"), random_state=seed) >= 0.775


def test_fashion_mnist():
    assert accuracy(datasets.fashion_mnist()) >= 0.842


@pytest.mark.parametrize(
    ("name", "floor"), list(zip(datasets.TEXT_SETS, [0.841, 0.893, 0.91], strict=True))
)
def test_text(name, floor):
    assert accuracy(datasets.tfidf(name)) >= floor


@losses
@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "digits"])
@pytest.mark.parametrize("span", [1, 1e6])
def test_small_sets_at_any_scales_match_a_scaled_logistic_regression(rng, loss, name, span):
    X, y = getattr(bundled, f"load_{name}")(return_X_y=True)
    X = X * rng.permutation(np.geomspace(1, span, X.shape[1]))
    ours = cross_val_score(MulticlassSGD(loss, random_state=0), X, y).mean()
    assert ours > cross_val_score(scaled_logistic(), X, y).mean() - 0.02


@pytest.mark.parametrize("penalty", ["l2", "l1", "group", "nuclear"])
def test_the_one_useful_column_may_be_tiny(rng, penalty):
    y = rng.integers(2, size=600)
    X = 1e3 * rng.normal(size=(600, 10))
    X[:, 0] = 1e-3 * (rng.normal(size=600) + 5 * y)
    assert accuracy(datasets.Split(X[:400], y[:400], X[400:], y[400:]), penalty=penalty) > 0.97


@losses
@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_rare_classes(rng, loss, class_weight):
    y = rng.choice(4, 40_000, p=[0.96, 0.03, 0.007, 0.003])
    X = rng.normal(size=(len(y), 10)) + 4 * np.eye(10)[y] * (y > 0)[:, None]
    models = (
        MulticlassSGD(loss, class_weight=class_weight, random_state=0),
        scaled_logistic(class_weight=class_weight),
    )
    ours, theirs = (
        balanced_accuracy_score(y[10_000:], model.fit(X[:10_000], y[:10_000]).predict(X[10_000:]))
        for model in models
    )
    assert ours > theirs - 0.03


@pytest.mark.parametrize("penalty", ["l2", "l1", "group", "nuclear"])
def test_the_units_of_features_costs_and_weights_do_not_matter(rng, penalty):
    X, y, _, _ = datasets.blobs(300, 10, 3, np.float64)
    cost, weights = np.array([[0, 1, 4], [2, 0, 1], [1, 1, 0]]), rng.random(300)
    model = MulticlassSGD("hinge", cost=cost, penalty=penalty, random_state=0)
    expected = model.fit(X, y, weights).decision_function(X)
    model.set_params(cost=cost * 2**10).fit(X * 2.0**-20, y, weights * 2**7)
    assert_allclose(model.decision_function(X * 2.0**-20) / 2**10, expected, atol=1e-6)


@pytest.mark.parametrize("store", [np.array, sparse.csr_array])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("loss", ["hinge", "logistic", "perceptron"])
def test_offsets_and_scales_on_a_line(store, dtype, loss):
    line, y = np.arange(4, dtype=dtype)[:, None], [0, 0, 1, 1]
    for X, labels in [
        (np.tile(line + 1, (5, 1)), y * 5),
        (line + 1000, y),
        (line * 100, y),
        (line * 1e-25, y),
    ]:
        assert_array_equal(
            MulticlassSGD(loss, random_state=0).fit(store(X), labels).predict(store(X)), labels
        )


@pytest.mark.parametrize("store", [np.array, sparse.csr_array])
def test_a_large_offset_in_float32(store):
    X, y, X_test, y_test = datasets.table("letter", np.float32)
    assert accuracy(datasets.Split(store(X + 1000), y, X_test + 1000, y_test)) >= 0.775


def test_a_column_of_ones_serves_as_the_intercept():
    X, y = np.column_stack([np.arange(40.0) / 10, np.ones(40)]), np.arange(40) >= 20
    assert MulticlassSGD(fit_intercept=False, random_state=0).fit(X, y).score(X, y) >= 0.95


def test_rows_sorted_by_class():
    X, y, X_test, y_test = split = datasets.blobs(4000, 20, 5)
    order = y.argsort()
    assert accuracy(datasets.Split(X[order], y[order], X_test, y_test)) > accuracy(split) - 0.01


@losses
@pytest.mark.parametrize("batch", [1, 7, 400])
def test_a_stream_comes_near_a_fit(rng, loss, batch):
    X, y = bundled.load_digits(return_X_y=True)
    order, X = rng.permutation(len(y)), X * np.geomspace(1, 1e4, 64) + 100
    model = MulticlassSGD(loss, random_state=0)
    for start in range(0, 1200, batch):
        rows = order[:1200][start : start + batch]
        model.partial_fit(X[rows], y[rows], classes=range(10))
    assert model.score(X[order[1200:]], y[order[1200:]]) > 0.91


@pytest.mark.parametrize("average", [False, True])
def test_two_replicas_give_one_result_for_any_threads_and_storage(average):
    X, y, X_test, y_test = datasets.blobs(40_000, 250, 20, np.float64)
    model = MulticlassSGD(epochs=2, average=average, random_state=0)
    expected = model.fit(X, y).coef_
    assert model.score(X_test, y_test) > 0.75
    assert_array_equal(model.set_params(n_jobs=1).fit(X, y).coef_, expected)
    assert_allclose(model.fit(sparse.csr_array(X), y).coef_, expected, atol=1e-8)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("dense", [True, False])
def test_x_is_not_copied(dtype, dense):
    X, y, _, _ = (
        datasets.blobs(20_000, 100, 3, dtype)
        if dense
        else datasets.word_counts(20_000, 2000, 3, 200, dtype)
    )
    tracemalloc.start()
    MulticlassSGD(epochs=1).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < (X.nbytes if dense else X.data.nbytes) / 4


@pytest.mark.parametrize("by_row", [False, True])
def test_costs_of_a_thousand_to_one(rng, by_row):
    y = (rng.random(60_000) < 0.001).astype(int)
    X, cost = rng.normal(size=(len(y), 4)) + y[:, None], np.array([[0, 1], [1000, 0]])
    model = MulticlassSGD(cost=None if by_row else cost, random_state=0)
    model.fit(X, y, sample_cost=cost[y] if by_row else None)
    best = cost[y, (X.sum(axis=1) > 2).astype(int)].mean()
    assert cost[y, model.predict(X)].mean() < 1.15 * best


@pytest.mark.parametrize(
    "model", [MulticlassSGD(), MulticlassSGD("logistic"), OneVsRest()], ids=repr
)
def test_a_few_huge_weights(rng, model):
    X, weights = rng.normal(size=(8000, 10)), np.ones(4000)
    y, weights[::1000] = 3 * X[:, 0] + rng.logistic(size=8000) > 0, 1e6
    exact = LogisticRegression(solver="newton-cholesky", tol=1e-12).fit(X[:4000], y[:4000], weights)
    model = clone(model).set_params(random_state=0).fit(X[:4000], y[:4000], weights)
    assert model.score(X[4000:], y[4000:]) > exact.score(X[4000:], y[4000:]) - 0.02
    assert model.score(X[:4000:1000], y[:4000:1000]) == 1


@pytest.mark.parametrize("loss", ["hinge", "logistic", "perceptron"])
@pytest.mark.parametrize("options", [{}, {"average": True}, {"fit_intercept": False}], ids=str)
def test_one_vector_for_two_classes_equals_two(loss, options):
    X, y, _, _ = datasets.blobs(200, 10, 2, np.float64)
    one, two = (
        MulticlassSGD(loss, **options, random_state=0).fit(X + 3, y, coef_init=start)
        for start in (None, np.zeros((2, 10)))
    )
    assert_allclose(one.decision_function(X), two.decision_function(X), atol=1e-7)
