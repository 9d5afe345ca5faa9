"""MulticlassSGD: time, peak memory and quality side by side, and the cold start."""

import numpy as np

from benchmarks import datasets
from fastuml.multiclass import MulticlassSGD

SETS = {
    "dense32": lambda: datasets.blobs(50_000, 500, 10),
    "dense64": lambda: datasets.blobs(50_000, 500, 10, np.float64),
    "small": lambda: datasets.blobs(500, 20, 3, np.float64),
    "two_classes": lambda: datasets.blobs(5000, 20, 2, np.float64),
    "sparse": lambda: datasets.word_counts(50_000, 50_000, 45),
    "letter": lambda: datasets.table("letter"),
    "fashion": datasets.fashion_mnist,
    "newsgroups": lambda: datasets.tfidf("newsgroups"),
}


class Fit:
    params = (list(SETS), ["hinge", "logistic"])
    param_names = ["data", "loss"]

    def setup(self, data, loss):
        self.data, self.model = SETS[data](), MulticlassSGD(loss, random_state=0)

    def time_fit(self, data, loss):
        self.model.fit(self.data.X, self.data.y)

    def peakmem_fit(self, data, loss):
        self.model.fit(self.data.X, self.data.y)

    def track_test_error(self, data, loss):
        X, y, X_test, y_test = self.data
        return 1 - self.model.fit(X, y).score(X_test, y_test)

    track_test_error.unit = "error rate"


class Penalties:
    params = ["l1", "group", "nuclear"]
    param_names = ["penalty"]

    def setup(self, penalty):
        self.data = datasets.blobs(10_000, 200, 10)

    def time_fit(self, penalty):
        MulticlassSGD(penalty=penalty, random_state=0).fit(self.data.X, self.data.y)


class Fitted:
    params = ["dense32", "sparse"]
    param_names = ["data"]

    def setup(self, data):
        X, y, self.X, self.y = SETS[data]()
        self.model, self.row = MulticlassSGD(epochs=1, random_state=0).fit(X, y), self.X[:1]

    def time_predict(self, data):
        self.model.predict(self.X)

    def time_predict_one_row(self, data):
        self.model.predict(self.row)

    def time_partial_fit(self, data):
        self.model.partial_fit(self.X, self.y)


class HashedStream:
    params = [1, 1000]
    param_names = ["batch"]

    def setup(self, batch):
        X, y, _, _ = datasets.word_counts(50 * batch, 2**20, 7)
        self.batches = [(X[i : i + batch], y[i : i + batch]) for i in range(0, len(y), batch)]

    def time_stream(self, batch):
        model = MulticlassSGD(random_state=0)
        for X, y in self.batches:
            model.partial_fit(X, y, classes=range(7))


def timeraw_import():
    return "import fastuml"


def timeraw_first_fit():
    return "from fastuml import MulticlassSGD; MulticlassSGD().fit([[0], [1]], [0, 1])"
