"""`learn` and `TableEncoder`: time, peak memory and quality side by side."""

from benchmarks import datasets
from benchmarks.peers.learn import customers, split
from fastuml.costs import cost_matrix
from fastuml.workflow import TableEncoder, learn

SETS = {
    "small": lambda: datasets.blobs(500, 20, 3),
    "dense": lambda: datasets.blobs(100_000, 100, 10),
    "sparse": lambda: datasets.word_counts(50_000, 50_000, 20),
    "frame": lambda: split(*customers(50_000)),
    "letter": lambda: datasets.table("letter"),
    "banking77": lambda: datasets.text("banking77"),
}


class Learn:
    params = (list(SETS), ["0-1", "with an action"])
    param_names = ["data", "cost"]

    def setup(self, data, cost):
        self.X, self.y, *self.test = SETS[data]()
        lopsided = cost_matrix(self.y, miss={self.y[0]: 10}, actions={"ask": 0.3})
        self.cost = None if cost == "0-1" else lopsided

    def time_learn(self, data, cost):
        learn(self.X, self.y, cost=self.cost)

    def peakmem_learn(self, data, cost):
        learn(self.X, self.y, cost=self.cost)

    def track_test_cost(self, data, cost):
        return learn(self.X, self.y, cost=self.cost, test=self.test).test_risk

    track_test_cost.unit = "cost"


class Serving:
    def setup(self):
        X, y = customers(10_000)
        self.X = X.drop(columns="comment")
        self.model, self.record = learn(self.X, y).model, self.X[:1].to_dict("records")[0]

    def time_one_record(self):
        self.model.predict(self.record)

    def time_predict(self):
        self.model.predict(self.X)

    def time_explain(self):
        self.model.explain(self.X[:1000])


class Encoding:
    def setup(self):
        self.X = customers(100_000)[0]
        self.encoder, self.row = TableEncoder().fit(self.X), self.X[:1]

    def time_fit_transform(self):
        TableEncoder().fit_transform(self.X)

    def time_transform_one_row(self):
        self.encoder.transform(self.row)
