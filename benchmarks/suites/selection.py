"""The selectors, with each scorer: time, peak memory and the risk reached."""

import numpy as np

from benchmarks import datasets, regression
from fastuml.naive_bayes import BernoulliNB, GaussianNB, MultinomialNB
from fastuml.selection import BackwardSelector, ForwardSelector, LookupTableClassifier, TopKSelector


def tall():
    return regression.correlated(10_000, 300)


def blobs():
    return datasets.blobs(5_000, 100, 5, np.float64)[:2]


def signs():
    X, y = blobs()
    return X > 0, y


def words():
    return datasets.word_counts(10_000, 100_000, 10)[:2]


JOBS = {
    "forward": (tall, ForwardSelector(n_features=30)),
    "backward": (tall, BackwardSelector(n_features=30)),
    "floating": (tall, ForwardSelector(n_features=30, floating=True)),
    "lookahead": (tall, ForwardSelector(n_features=10, lookahead=2)),
    "leave-one-out": (tall, ForwardSelector(n_features=10, criterion="loo")),
    "wide": (lambda: regression.correlated(2_000, 50_000), ForwardSelector(n_features=10)),
    "auto, 1,000 columns": (lambda: regression.correlated(5_000, 1_000), ForwardSelector()),
    "auto, 2,000 columns": (lambda: regression.correlated(5_000, 2_000), ForwardSelector()),
    "indicators": (blobs, BackwardSelector(n_features=10)),
    "gaussian": (blobs, BackwardSelector(GaussianNB(), 10)),
    "table": (signs, ForwardSelector(LookupTableClassifier(), 8)),
    "words forward": (words, ForwardSelector(MultinomialNB(), 10)),
    "words top-k": (words, TopKSelector(BernoulliNB(), 500)),
}


class Search:
    params = list(JOBS)
    param_names = ["job"]

    def setup(self, job):
        load, self.selector = JOBS[job]
        self.X, self.y = load()

    def time_fit(self, job):
        self.selector.fit(self.X, self.y)

    def peakmem_fit(self, job):
        self.selector.fit(self.X, self.y)

    def track_risk(self, job):
        return self.selector.fit(self.X, self.y).risks_[-1]

    track_risk.unit = "risk"
