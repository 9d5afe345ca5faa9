"""Bounds, certificates and decisions."""

import numpy as np

from benchmarks import datasets
from fastuml import bounds, decision
from fastuml.certificates import Monitor, certify, compare, holdout_size, training_bounds
from fastuml.multiclass import MulticlassSGD
from fastuml.workflow import learn

COST = np.array([[0, 0.2, 1], [0.2, 0, 1], [1, 1, 0]])


class Inversions:
    params = [100, 10**6]
    param_names = ["n"]

    def setup(self, n):
        self.errors = np.random.default_rng(0).integers(n // 2, size=100_000)

    def time_binomial_upper(self, n):
        bounds.binomial_upper(self.errors, n)

    def time_kl_upper(self, n):
        bounds.kl_upper(self.errors / n, n)


class SingleCalls:
    def setup(self):
        self.table = np.random.default_rng(0).random((20, 50))

    def time_hoeffding(self):
        bounds.hoeffding(1000)

    def time_cost_upper(self):
        bounds.cost_upper([0, 0.2, 1], [900, 80, 20])

    def time_vc_sample_size(self):
        bounds.vc_sample_size(0.01, 10**6, n_classes=20)

    def time_holdout_size(self):
        holdout_size(0.05, 0.04)

    def time_minimax(self):
        decision.minimax(self.table, randomized=True)


class Certify:
    params = ([10**4, 10**6], ["binomial", "betting", "gaffke"])
    param_names = ["rows", "method"]

    def setup(self, rows, method):
        X, y, self.X, self.y = datasets.blobs(4 * rows, 4, 3)
        self.model = MulticlassSGD(random_state=0).fit(X[:10_000], y[:10_000])
        self.keywords = {"method": method, "cost": None if method == "binomial" else COST}

    def time_certify(self, rows, method):
        certify(self.model, self.X, self.y, **self.keywords)

    def peakmem_certify(self, rows, method):
        certify(self.model, self.X, self.y, **self.keywords)

    def track_margin(self, rows, method):
        certificate = certify(self.model, self.X, self.y, **self.keywords)
        return certificate.upper - certificate.risk


class TrainingBounds:
    def setup(self):
        self.X, self.y, _, _ = datasets.blobs(100_000, 20, 3)
        self.model = MulticlassSGD(random_state=0).fit(self.X, self.y)

    def time_training_bounds(self):
        training_bounds(self.model, self.X, self.y)

    def track_upper(self):
        return training_bounds(self.model, self.X, self.y).upper


class Guarantees:
    def setup(self):
        self.X, self.y, self.X_new, self.y_new = datasets.blobs(40_000, 10, 2)
        self.new, self.old = (
            MulticlassSGD(random_state=0).fit(self.X[:n], self.y[:n]) for n in (10_000, 100)
        )
        self.monitor = Monitor(self.new, self.X_new, self.y_new)
        self.copied = np.tile(self.X_new[:2000], (5, 1)), np.tile(self.y_new[:2000], 5)

    def time_certify_copies(self):
        certify(self.new, *self.copied)

    def time_certify_weighted(self):
        certify(self.new, self.X_new, self.y_new, sample_weight=1 + abs(self.X_new[:, 0]))

    def time_compare(self):
        compare(self.new, self.old, self.X_new, self.y_new)

    def time_learn_with_a_requirement(self):
        learn(self.X, self.y, require={"recall": {1: 0.9}})

    def time_monitor_batch(self):
        self.monitor.update(self.X_new, self.y_new)

    def time_monitor_row(self):
        self.monitor.update(self.X_new[:1], self.y_new[:1])
