"""On real worker processes."""

import os
import pickle
from functools import partial
from pathlib import Path

import dask
import dask.array as da
import joblib
import pytest
from distributed import WorkerPlugin
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, ClassifierMixin, clone

from benchmarks import datasets
from benchmarks.clusters import local_cluster
from fastuml import distributed
from fastuml.distributed._pool import DaskPool
from fastuml.multiclass import MulticlassSGD
from fastuml.naive_bayes import GaussianNB
from fastuml.ridge import Ridge
from fastuml.selection import ForwardSelector
from fastuml.validation import RiskSearchCV
from fastuml.workflow import certify

DATA = datasets.blobs(40_000, 20, 4)
ORDER = DATA.y.argsort(kind="stable")
ROWS, LABELS = DATA.X[ORDER], DATA.y[ORDER]
X, Y = da.from_array(ROWS, chunks=(10_000, -1)), da.from_array(LABELS, chunks=10_000)
MODELS = [GaussianNB(), Ridge(), MulticlassSGD(epochs=4, random_state=0)]


class DiesOnce(WorkerPlugin):
    """Ends the first worker process that starts its `count`-th task of a kind."""

    def __init__(self, kind, count, marker):
        self.kind, self.count, self.marker = kind, count, marker

    def transition(self, key, start, finish, **details):
        if finish == "executing" and str(key).startswith(self.kind):
            self.count -= 1
            if not self.count and not self.marker.exists():
                self.marker.touch()
                os._exit(1)


class Witness(ClassifierMixin, BaseEstimator):
    """Naive Bayes with no shortcut, which notes the process of each fit."""

    def __init__(self, folder, smoothing=1e-9):
        self.folder, self.smoothing = folder, smoothing

    def fit(self, X, y):
        Path(self.folder, str(os.getpid())).touch()
        self.model_ = GaussianNB(var_smoothing=self.smoothing).fit(X, y)
        self.classes_ = self.model_.classes_
        return self

    def predict(self, X):
        return self.model_.predict(X)


@pytest.fixture(scope="module")
def client():
    with local_cluster(2) as client:
        yield client


def answers(model):
    return getattr(model, "predict_log_proba", None) or getattr(
        model, "decision_function", model.predict
    )


@pytest.mark.filterwarnings("ignore:Running on a single-machine scheduler")
@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_the_cluster_does_not_change_the_model_and_rows_stay_there(client, model, monkeypatch):
    fetched, fetch = [], DaskPool.fetch
    monkeypatch.setattr(
        DaskPool, "fetch", lambda *given: fetched.append(fetch(*given)) or fetched[-1]
    )
    ours = distributed.fit(clone(model), X, Y)
    assert len(pickle.dumps(fetched)) < LABELS.size  # less than a byte a row
    with dask.config.set(scheduler="synchronous"):
        expected = distributed.fit(clone(model), X, Y)
    assert_array_equal(answers(ours)(DATA.X_test), answers(expected)(DATA.X_test))


def test_predict_and_certify(client):
    model = distributed.fit(MulticlassSGD(random_state=0), X, Y)
    local = clone(model).fit(ROWS, LABELS)
    held = da.from_array(DATA.X_test, chunks=(3000, -1))
    predicted = distributed.predict(model, held)
    assert predicted.chunks == held.chunks[:1]
    assert_array_equal(predicted.compute(), model.predict(DATA.X_test))
    certificate = distributed.certify(model, held, DATA.y_test)
    assert certificate == certify(model, DATA.X_test, DATA.y_test)
    assert certificate.risk < 1.01 - local.score(DATA.X_test, DATA.y_test)
    with pytest.raises(ValueError, match="was fitted on"):
        distributed.certify(model, X, Y)


@pytest.mark.parametrize(
    "make",
    [
        lambda model: RiskSearchCV(model, {"smoothing": [1e-9, 1, 100]}, cv=3),
        partial(ForwardSelector, n_features=2, cv=3),
    ],
    ids=["search", "selection"],
)
def test_joblib_sends_refits_to_the_workers(client, make, tmp_path):
    rows, labels = DATA.X[:300, :4], DATA.y[:300]
    expected = make(Witness(str(tmp_path))).fit(rows, labels)
    with joblib.parallel_config(backend="dask"):
        ours = make(Witness(str(tmp_path))).fit(rows, labels)
    assert {int(path.name) for path in tmp_path.iterdir()} & set(client.run(os.getpid).values())
    if hasattr(ours, "risks_"):
        assert_allclose(ours.risks_, expected.risks_)
    else:
        assert ours.best_params_ == expected.best_params_


@pytest.mark.parametrize(
    ("model", "kind", "count"),
    [(MODELS[0], "StatisticsEstimator._summarise_batch", 2), (MODELS[2], "train_replica", 15)],
)
def test_a_worker_that_dies_changes_nothing(client, model, kind, count, tmp_path):
    client.wait_for_workers(2, timeout=60)
    expected = distributed.fit(clone(model), X, Y)
    client.register_plugin(DiesOnce(kind, count, tmp_path / "died"), name="dies")
    ours = distributed.fit(clone(model), X, Y)
    assert (tmp_path / "died").exists()
    assert_array_equal(answers(ours)(DATA.X_test), answers(expected)(DATA.X_test))
