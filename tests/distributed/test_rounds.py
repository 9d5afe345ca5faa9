"""Distributed SGD solves the local problem, in any order of the rows."""

import dask.array as da
import dask.bag as db
import numpy as np
import pytest
from dask.sizeof import sizeof
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from benchmarks import datasets
from fastuml import distributed
from fastuml._data.dataset import Dataset
from fastuml._linear.sgd import shards
from fastuml.distributed._pool import DaskPool
from fastuml.multiclass import MulticlassSGD, OneVsRest
from fastuml.text import BagOfWords


def test_the_scheduler_sees_the_size_of_a_shard():
    X = np.zeros((1000, 50))
    assert X.nbytes < sizeof(Dataset(X, np.zeros(1000, np.int32))) < 1.1 * X.nbytes


def by_class(data):
    order = data.y.argsort(kind="stable")
    return data._replace(X=data.X[order], y=data.y[order])


def fit(model, data, n_blocks, **options):
    X = da.from_array(data.X, chunks=(-(-len(data.y) // n_blocks), -1), asarray=False)
    return distributed.fit(clone(model), X, data.y, **options)


def shortfall(model, data, n_blocks):
    local = clone(model).fit(data.X, data.y).score(data.X_test, data.y_test)
    return local - fit(model, data, n_blocks).score(data.X_test, data.y_test)


@pytest.fixture(scope="module")
def blobs():
    return by_class(datasets.blobs(12_000, 20, 5))


@pytest.mark.parametrize("n_blocks", [1, 2, 5, 23])
@pytest.mark.parametrize("loss", ["hinge", "logistic"])
def test_blocks_sorted_by_class(loss, n_blocks, blobs):
    assert shortfall(MulticlassSGD(loss, random_state=0), blobs, n_blocks) < 0.01


def test_one_wild_row_does_not_set_the_units(blobs):
    X = blobs.X.copy()
    X[5000] *= 1e6
    assert fit(MulticlassSGD(random_state=0), blobs._replace(X=X), 4).score(*blobs[2:]) > 0.9


def test_one_vs_rest(blobs):
    assert shortfall(OneVsRest(random_state=0), blobs, 5) < 0.01
    with pytest.raises(TypeError, match="with an estimator cannot"):
        fit(OneVsRest(MulticlassSGD()), blobs, 5)


@pytest.mark.parametrize(
    "load", [lambda: datasets.table("letter"), lambda: datasets.tfidf("banking77")]
)
def test_real_sets_sorted_by_class(load):
    assert shortfall(MulticlassSGD(random_state=0), by_class(load()), 8) < 0.01


@pytest.mark.parametrize(
    "options",
    [
        {"alpha": 0.1},
        {"alpha": 0.01, "class_weight": "balanced", "fit_intercept": False},
        {"alpha": 0.01, "class_weight": {0: 4, 1: 0}},
        {"alpha": 0.01, "average": True},
        {"alpha": 0.01, "learning_rate": 0.001},
        {"alpha": 0.03, "penalty": "l1"},
        {"alpha": 0.06, "penalty": "group"},
        {"alpha": 0.1, "penalty": "nuclear"},
        {"alpha": 0.1, "loss": "hinge", "cost": 1 - np.eye(5) + 2 * np.tri(5, k=-1)},
    ],
    ids=lambda options: "-".join(options),
)
def test_the_weights_are_those_of_the_local_objective(options, blobs, rng):
    model = MulticlassSGD(**{"loss": "logistic"} | options, epochs=24, random_state=0)
    weights = rng.integers(3, size=len(blobs.y)) * (1.0 + blobs.y)
    if "learning_rate" in options:
        weights /= weights.mean()
    ours = fit(model, blobs, 4, sample_weight=weights)
    local = model.fit(blobs.X, blobs.y, weights)
    assert_array_equal(ours.classes_, local.classes_)
    assert np.linalg.norm(ours.coef_ - local.coef_) < 0.05 * np.linalg.norm(local.coef_)
    assert ours.history_[-1] == pytest.approx(local.history_[-1], rel=0.1)
    assert (ours.coef_ == 0).sum() >= 0.8 * (local.coef_ == 0).sum()


def test_the_result_is_an_ordinary_model(blobs):
    model = MulticlassSGD(epochs=3, random_state=0)
    ours, local = fit(model, blobs, 3), clone(model).fit(blobs.X, blobs.y)
    assert set(ours._fitted_names) == set(local._fitted_names)
    assert (ours.coef_.dtype, ours.n_iter_) == (np.float32, 3)
    assert ours.alpha_ == pytest.approx(local.alpha_)
    assert_array_equal(ours._fingerprint["hashes"], local._fingerprint["hashes"])
    assert_array_equal(ours.coef_, fit(model, blobs, 3).coef_)
    assert ours.partial_fit(blobs.X_test, blobs.y_test).score(blobs.X, blobs.y) > 0.9


def test_storage_does_not_change_the_model():
    data = by_class(datasets.word_counts(400, 50, 3, dtype=np.float64))
    model = MulticlassSGD("logistic", epochs=4, random_state=0)
    expected = fit(model, data, 3).coef_
    for X in (data.X.toarray(), data.X.toarray().astype(np.uint8), sparse.csc_matrix(data.X)):
        assert_allclose(fit(model, data._replace(X=X), 3).coef_, expected, atol=1e-8)


def test_hashed_text_and_a_stream_after_it():
    texts = [f"common word{i % 7} mark{i // 40}" for i in range(120)]
    labels = [f"class{i // 40}" for i in range(120)]
    model = make_pipeline(BagOfWords(n_buckets=2**16), MulticlassSGD(epochs=5, random_state=0))
    distributed.fit(model, db.from_sequence(texts, npartitions=3), labels)
    assert model.predict(texts).tolist() == labels
    assert model[-1].coef_.any(axis=0).sum() <= 11
    model[-1].partial_fit(model[0].transform(["new mark2"]), ["class2"])
    assert model.predict(texts).tolist() == labels


def test_fewer_rows_than_shards_need():
    X, y = da.from_array(np.eye(3), chunks=(1, 3)), [0, 1, 2]
    assert distributed.fit(MulticlassSGD(random_state=0), X, y).predict(np.eye(3)).tolist() == y


@pytest.mark.parametrize("count", [2, 16, 20])
def test_shuffleing_keeps_each_row_once_and_mixes_all_blocks(count):
    pool, rows = DaskPool(), np.arange(count * 500).reshape(count, -1)
    blocks = [Dataset(part[:, None], part // 500, np.arange(count), 2.0 * part) for part in rows]
    dealt = pool.fetch(*shards._shuffle(pool, list(map(pool.share, blocks)), seed=0))
    assert_array_equal(np.sort(np.concatenate([shard.X for shard in dealt]), None), rows.ravel())
    for X, codes, weights in ((shard.X, shard.y, shard.weights) for shard in dealt):
        assert_array_equal(codes, X[:, 0] // 500)
        assert_array_equal(weights, 2 * X[:, 0])
        assert len(set(codes)) == count


def test_only_blocks_that_differ_are_shufflet(monkeypatch):
    data, dealt, deal = datasets.blobs(4000, 20, 5), [], shards._shuffle
    monkeypatch.setattr(shards, "_shuffle", lambda *given: dealt.append(1) or deal(*given))
    by_column = data.X[:, 3].argsort()
    orders = [data, by_class(data), data._replace(X=data.X[by_column])]
    for count, ordered in enumerate(orders):
        fit(MulticlassSGD(epochs=1), ordered, 2)
        assert len(dealt) == count
