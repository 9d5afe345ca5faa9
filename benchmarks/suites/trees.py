"""Boosted trees: time, peak memory and quality side by side."""

import pickle
from unittest.mock import patch

import numpy as np

from benchmarks import datasets, tables
from benchmarks.peers.trees import Problem, million_rows_problem
from fastuml import distributed
from fastuml.trees import BoostedClassifier, BoostedRegressor

SETS = {
    "small frame": lambda: tables.load("attrition"),
    "categories": lambda: tables.load("birds"),
    "regression": lambda: tables.load("movies"),
    "26 classes": lambda: tables.load("letter"),
    "tall": lambda: datasets.blobs(300_000, 20, 2),
    "sparse": lambda: datasets.word_counts(5_000, 2_000, 5),
}


def load(data):
    """An unfitted model, and the split for it."""
    kind = BoostedRegressor if data == "regression" else BoostedClassifier
    return kind(random_state=0), SETS[data]()


class Fit:
    params = (list(SETS), [1, "auto"])
    param_names = ["data", "n_bags"]

    def setup(self, data, n_bags):
        self.model, self.split = load(data)
        self.model.set_params(n_bags=n_bags)

    def time_fit(self, data, n_bags):
        self.model.fit(*self.split[:2])

    def peakmem_fit(self, data, n_bags):
        self.model.fit(*self.split[:2])

    def track_test_score(self, data, n_bags):
        return self.model.fit(*self.split[:2]).score(*self.split[2:])

    track_test_score.unit = "accuracy or R²"


class Predict:
    params = list(SETS)
    param_names = ["data"]

    def setup(self, data):
        model, (X, y, self.X, _) = load(data)
        self.model, self.row = model.fit(X, y), self.X[:1]

    def time_batch(self, data):
        self.model.predict(self.X)

    def time_one_row(self, data):
        self.model.predict(self.row)

    def track_size(self, data):
        return len(pickle.dumps(self.model))

    track_size.unit = "bytes"


class Shards:
    """What splitting the rows into shards costs in accuracy."""

    params = (["generated", "tv16", "letter"], [1, 4, 16])
    param_names = ["data", "n_shards"]

    def track_test_log_loss(self, data, n_shards):
        import dask.array as da
        import dask.dataframe as dd

        problem = million_rows_problem() if data == "generated" else Problem(data)
        if isinstance(X := problem.X, np.ndarray):
            blocks = da.from_array(X, (len(X) // 16, -1))
        else:
            blocks = dd.from_pandas(X.reset_index(drop=True), 16)
        model = BoostedClassifier(n_bags=1 if data == "generated" else 5, random_state=0)
        with patch("fastuml.trees._shards.CELLS_PER_SHARD", -(-X.size // n_shards)):
            return problem.loss(distributed.fit(model, blocks, problem.y))

    track_test_log_loss.unit = "nats"
