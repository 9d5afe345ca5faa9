"""Ridge and the lasso: time, peak memory and quality side by side."""

import numpy as np

from benchmarks import datasets, regression
from fastuml.ridge import LassoCV, Ridge, RidgeCV


def words():
    X, y, *_ = datasets.word_counts(2_000, 50_000, 5, dtype=np.float64)
    return X, y.astype(float)


SETS = {
    "small": lambda: regression.correlated(500, 20),
    "tall": lambda: regression.correlated(10_000, 775),
    "float32": lambda: regression.correlated(10_000, 775, dtype=np.float32),
    "wide": lambda: regression.correlated(500, 10_000),
    "sparse": words,
}
MODELS = {
    "one fit": Ridge(),
    "leave-one-out": RidgeCV(),
    "five folds": RidgeCV(cv=5),
    "lasso": LassoCV(eps=0.01),
}


class Fit:
    params = (list(SETS), list(MODELS))
    param_names = ["data", "model"]

    def setup(self, data, model):
        self.X, self.y = SETS[data]()

    def time_fit(self, data, model):
        MODELS[model].fit(self.X, self.y)

    def peakmem_fit(self, data, model):
        MODELS[model].fit(self.X, self.y)

    def track_test_r2(self, data, model):
        return MODELS[model].fit(self.X[::2], self.y[::2]).score(self.X[1::2], self.y[1::2])

    track_test_r2.unit = "R²"
