"""Ridge, the lasso and their searches against scikit-learn's."""

from functools import partial

import numpy as np
from sklearn import linear_model
from sklearn.model_selection import KFold

from benchmarks import datasets, regression
from benchmarks.peers.race import Race, races
from fastuml.ridge import LassoCV, Ridge, RidgeCV

ALPHAS = np.geomspace(1e-3, 1e4, 50)


def fits(job, ours, theirs, X, y, target=None):
    def quality(model):
        chosen = f"alpha {model.alpha_:.3g}, " if hasattr(model, "alpha_") else ""
        return f"{chosen}R² {model.score(X, y):.5f}"

    peer = f"scikit-learn's `{type(theirs).__name__}`"
    return Race(job, peer, partial(ours.fit, X, y), partial(theirs.fit, X, y), target, quality)


@races
def leave_one_out():
    models = RidgeCV(ALPHAS), linear_model.RidgeCV(ALPHAS)
    yield fits("50 alphas, 10,000 × 775 pixels", *models, *regression.pixels(), 25)


@races
def other_shapes():
    for shape in [(500, 20), (100_000, 50), (500, 5_000)]:
        models = RidgeCV(ALPHAS), linear_model.RidgeCV(ALPHAS)
        yield fits("50 alphas, {:,} × {:,}".format(*shape), *models, *regression.correlated(*shape))
    models = RidgeCV(ALPHAS, cv=KFold(5)), linear_model.RidgeCV(ALPHAS, cv=KFold(5))
    yield fits("50 alphas, 5 folds, 5,000 × 200", *models, *regression.correlated(5_000, 200))


@races
def one_fit():
    models = Ridge(), linear_model.Ridge()
    for shape in [(500, 20), (10_000, 775)]:
        yield fits("One fit, {:,} × {:,}".format(*shape), *models, *regression.correlated(*shape))
    yield fits("One fit, 10,000 × 775, float32", *models, *single_precision(), 1)
    X, y = regression.correlated(50_000, 100, dtype=np.float32)
    yield fits("One fit, 50,000 × 100, float32", *models, X, y.astype(np.float32), 1)


@races
def lasso():
    """Both sides solve 100 alphas on the same 5 folds, to the same duality gap, on two threads."""
    words = datasets.word_counts(1_000, 5_000, 5, dtype=np.float64)
    sets = {
        "5,000 × 200": regression.correlated(5_000, 200),
        "10,000 × 775 pixels": regression.pixels(),
        "200 × 2,000": regression.correlated(200, 2_000),
        "sparse 1,000 × 5,000": (words[0], words[1].astype(float)),
    }
    for name, (X, y) in sets.items():
        models = LassoCV(cv=KFold(5)), linear_model.LassoCV(n_jobs=2, max_iter=10_000)
        yield fits(f"`LassoCV`, {name}", *models, X, y, 5)


def single_precision():
    X, y = regression.correlated(10_000, 775, dtype=np.float32)
    return X, y.astype(np.float32)


def sparse_words():
    X, y, *_ = datasets.word_counts(10_000, 50_000, 5, dtype=np.float64)
    return X, y.astype(float)


@races
def sparse_fit():
    """The peer iterates to `tol`: by default to four digits, and at 1e-7 about as far as ours."""
    X, y = sparse_words()
    exact = linear_model.Ridge(tol=1e-12).fit(X, y).coef_

    def error(model):
        return f"error {np.linalg.norm(model.coef_ - exact) / np.linalg.norm(exact):.0e}"

    for tol in (1e-4, 1e-7):
        jobs = (partial(model.fit, X, y) for model in (Ridge(), linear_model.Ridge(tol=tol)))
        peer = f"scikit-learn's `Ridge(tol={tol:g})`"
        yield Race("One fit, sparse 10,000 × 50,000", peer, *jobs, 1, error)


@races
def predictions():
    for name, (X, y) in {"float32": single_precision(), "sparse": sparse_words()}.items():
        jobs = (partial(model.fit(X, y).predict, X) for model in (Ridge(), linear_model.Ridge()))
        yield Race(f"Predict 10,000 rows, {name}", "scikit-learn's `Ridge`", *jobs, 1)
