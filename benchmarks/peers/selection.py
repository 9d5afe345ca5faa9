"""The selectors against refitting, and against other greedy and best-subset solvers."""

import zlib
from functools import partial

import numpy as np
from sklearn import naive_bayes
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold

from benchmarks import datasets, regression
from benchmarks.peers.race import Race, races
from fastuml.ridge import Ridge
from fastuml.selection import BackwardSelector, ForwardSelector

FOLDS = KFold(5, shuffle=True, random_state=0)


def sequential(name, model, X, y, n_features, direction, target):
    """Both sides get scikit-learn's estimator. Equal checksums mean equal subsets."""
    kind = {"forward": ForwardSelector, "backward": BackwardSelector}[direction]
    scoring = "neg_mean_squared_error" if y.dtype.kind == "f" else "accuracy"
    theirs = SequentialFeatureSelector(
        model, n_features_to_select=n_features, direction=direction, scoring=scoring, cv=FOLDS
    )
    return Race(
        f"{direction.title()} to {n_features} of {X.shape[1]}, {X.shape[0]:,} rows, {name}",
        "`SequentialFeatureSelector`",
        partial(kind(model, n_features, cv=FOLDS).fit, X, y),
        partial(theirs.fit, X, y),
        target,
        lambda selector: f"subset {zlib.crc32(selector.get_support().tobytes()):08x}",
    )


def both_ways(name, model, X, y, target):
    yield sequential(name, model, X, y, 5, "forward", target)
    yield sequential(name, model, X, y, X.shape[1] - 3, "backward", target)


@races
def least_squares():
    X, y, *_ = datasets.table("communities")
    yield sequential("least squares", LinearRegression(), X, y, 5, "forward", 1000)
    yield sequential("least squares", LinearRegression(), X, y, 98, "backward", 1000)


@races
def small():
    X, y = regression.correlated(300, 20, 8)
    for direction in ("forward", "backward"):
        yield sequential("least squares", LinearRegression(), X, y, 10, direction, 300)


@races
def gaussian_bayes():
    X, y, *_ = datasets.blobs(2_000, 60, 4, np.float64)
    yield from both_ways("`GaussianNB`", naive_bayes.GaussianNB(), X, y, 50)


@races
def many_classes():
    X, y, *_ = datasets.table("letter")
    for model in (naive_bayes.GaussianNB(), naive_bayes.MultinomialNB()):
        yield sequential(f"26 classes, `{model}`", model, X, y, 5, "forward", 50)


@races
def word_bayes():
    X, y, *_ = datasets.word_counts(3_000, 60, 5, length=15, dtype=np.float64)
    yield from both_ways("sparse `MultinomialNB`", naive_bayes.MultinomialNB(), X, y, 50)
    yield from both_ways("dense `BernoulliNB`", naive_bayes.BernoulliNB(), X.toarray(), y, 50)


def fifty_columns(name, X, y):
    import abess
    import fastcan

    def error(model):
        subset = X[:, model.get_support() if hasattr(model, "support_") else model.coef_ != 0]
        return f"error {np.mean((Ridge(0).fit(subset, y).predict(subset) - y) ** 2):.5g}"

    ours = partial(ForwardSelector(n_features=50, criterion="train").fit, X, y)
    job = f"Forward to 50 of 775, 10,000 rows, training error, {name}"
    yield Race(job, "fastcan", ours, partial(fastcan.FastCan(50, verbose=0).fit, X, y), 15, error)
    theirs = abess.LinearRegression(support_size=[50], thread=2)
    yield Race(job, "abess", ours, partial(theirs.fit, X, y), 2, error)


@races
def training_error():
    yield from fifty_columns("pixels", *regression.pixels())
    yield from fifty_columns("ten factors", *regression.correlated(10_000, 775))


@races
def growth():
    """Twice the columns should take about twice the time."""
    wide, narrow = (regression.correlated(5_000, n_columns) for n_columns in (2_000, 1_000))
    yield Race(
        "Forward with the default size rule, 5,000 × 2,000",
        "The same on 5,000 × 1,000",
        partial(ForwardSelector().fit, *wide),
        partial(ForwardSelector().fit, *narrow),
        quality=lambda selector: f"{selector.n_features_to_select_} columns",
    )
