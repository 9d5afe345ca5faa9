"""Streams of chunks, and memory maps. Neither needs Dask."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import SGDRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks import datasets
from fastuml.multiclass import MulticlassSGD
from fastuml.naive_bayes import GaussianNB, MultinomialNB
from fastuml.ridge import RidgeCV
from fastuml.streaming import fit_chunks
from fastuml.text import BagOfWords
from fastuml.workflow import certify

X, Y, X_TEST, Y_TEST = datasets.blobs(6000, 10, 3, np.float64)
BY_CLASS = Y.argsort()


def chunks(*arrays, count=12):
    return list(zip(*(np.array_split(array, count) for array in arrays), strict=True))


def peak_bytes(job):
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_naive_bayes_equals_one_fit_in_any_order(rng):
    weights, model = rng.random(len(Y)), GaussianNB().fit(X_TEST, Y_TEST + 5)
    stream = [(X[:0], Y[:0]), *chunks(X[BY_CLASS], Y[BY_CLASS], weights[BY_CLASS])]
    assert fit_chunks(model, stream) is model
    assert_allclose(model.var_, GaussianNB().fit(X, Y, weights).var_)
    with pytest.raises(ValueError, match="was fitted on"):
        certify(model, X, Y)


def test_sgd_takes_a_generator_or_several_passes():
    model, expected = MulticlassSGD(random_state=0), MulticlassSGD(random_state=0)
    for epochs, given in [(1, iter(chunks(X, Y))), (2, lambda: iter(chunks(X, Y)))]:
        for chunk in chunks(X, Y):
            expected.partial_fit(*chunk, classes=[0, 1, 2])
        fit_chunks(model, given, classes={2, 1, 0}, epochs=epochs)
        assert_array_equal(model.coef_, expected.coef_)


def test_text_and_other_libraries():
    stream = [(["good fine", "bad poor"], ["up", "down"]), (["fine", "poor"], ["up", "down"])]
    model = fit_chunks(make_pipeline(BagOfWords(n_buckets=64), MultinomialNB()), stream)
    assert model.predict(["good", "bad"]).tolist() == ["up", "down"]
    line = fit_chunks(SGDRegressor(random_state=0), iter(chunks(X, 3 * X[:, 0])))
    assert line.coef_[0] == pytest.approx(3, abs=0.05)


@pytest.mark.parametrize(
    ("model", "stream", "options", "error", "message"),
    [
        (MulticlassSGD(), chunks(X[BY_CLASS], Y[BY_CLASS]), {}, ValueError, "sorted by class"),
        (MulticlassSGD(), chunks(X, np.sort(Y) == 2, count=2), {}, ValueError, "sorted by class"),
        (
            MulticlassSGD(),
            [(X[k == Y], Y[k == Y]) for k in [0, 1, 2] * 9],
            {},
            ValueError,
            "own mix",
        ),
        (GaussianNB(), iter(chunks(X, Y)), {}, ValueError, "only once: pass classes"),
        (MulticlassSGD(), iter([]), {"classes": [0, 1], "epochs": 2}, ValueError, "only once"),
        (GaussianNB(), chunks(X, Y), {"epochs": 2}, ValueError, "exact after one pass"),
        (
            GaussianNB(),
            [(X, Y), (X, Y + 1)],
            {"classes": [0, 1, 2]},
            ValueError,
            "chunk 1.*label 3",
        ),
        (GaussianNB(), [(X, Y), (X[:, :2], Y)], {}, ValueError, "chunk 1: X has 2 features"),
        (GaussianNB(), [(X, Y[1:])], {}, ValueError, "chunk 0: X has 6000 rows and y has 5999"),
        (GaussianNB(), [X], {}, ValueError, r"must be \(X, y\)"),
        (GaussianNB(), [], {}, ValueError, "no rows"),
        (RidgeCV(), chunks(X, Y), {}, TypeError, "RidgeCV has no partial_fit"),
        (make_pipeline(StandardScaler(), GaussianNB()), [], {}, TypeError, "StandardScaler"),
    ],
)
def test_a_refused_stream_leaves_the_model_whole(model, stream, options, error, message):
    before = model.fit(X_TEST, Y_TEST).predict(X)
    with pytest.raises(error, match=message):
        fit_chunks(model, stream, **options)
    assert_array_equal(model.predict(X), before)


@pytest.mark.parametrize("model", [MulticlassSGD(), GaussianNB()], ids=repr)
def test_memory_does_not_grow_with_the_stream(model):
    def peak(count):
        stream = ((X.copy(), Y) for _ in range(count))
        return peak_bytes(lambda: fit_chunks(model, stream, classes=[0, 1, 2]))

    assert peak(40) < 1.1 * peak(4)


@pytest.mark.parametrize(
    ("dtype", "order"), [("f4", "C"), ("u1", "C"), ("f8", "F"), ("i2", "C"), ("u1", "F")]
)
def test_memory_maps_are_not_loaded(dtype, order, tmp_path, rng):
    rows = np.tile(rng.integers(9, size=(1000, 200), dtype=np.uint8), (50, 1))
    labels = rows[:, :3].argmax(axis=1)
    np.save(tmp_path / "X.npy", rows.astype(dtype, order=order))
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    for model in (MulticlassSGD(epochs=1, random_state=0), MultinomialNB(), RidgeCV()):
        # As float64 the rows take 80 MB. Ridge reads them through bands of 8 MB.
        assert peak_bytes(lambda: model.fit(mapped, labels).predict(mapped)) < 25e6  # noqa: B023
        expected = clone(model).fit(np.array(mapped), labels).predict(rows[:100])
        assert_allclose(model.predict(rows[:100]), expected, atol=1e-9)


@pytest.mark.parametrize("classes", [None, [0, 1, 2]])
def test_a_label_of_weight_zero_is_no_class(classes):
    weights = np.arange(len(Y)) >= 700  # the whole first chunk, and part of the second
    y = np.where(weights, Y, 9)
    model = fit_chunks(GaussianNB(), chunks(X, y, weights), classes=classes)
    assert_allclose(model.predict_proba(X), GaussianNB().fit(X, y, weights).predict_proba(X))
