"""The trees, the lasso and `learn` through each container, on a small and a large generated table.

Both sides get the same container. The data is not that on which any default was chosen.
"""

import warnings
from functools import partial

import numpy as np
from scipy import sparse
from sklearn import linear_model
from sklearn.datasets import make_classification, make_regression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler

import fastuml
from benchmarks.peers.race import Race, races

SHAPES = [(600, 12), (40_000, 40)]
LIGHTGBM = "default LightGBM"


def containers(X):
    import pandas as pd
    import polars as pl

    names = [f"x{j}" for j in range(X.shape[1])]
    yield "array", X
    yield "Fortran float32", np.asfortranarray(X, np.float32)
    yield "pandas", pd.DataFrame(X, columns=names)
    yield "polars", pl.DataFrame(X, schema=names)
    yield "CSR", sparse.csr_matrix(X * (np.abs(X) > 1))  # LightGBM would convert an array


def tables(make):
    """A name, and the training and test rows, for each shape in each container."""
    for n_rows, width in SHAPES:
        X, y = make(2 * n_rows, width, n_informative=width // 2, random_state=1)
        for kind, rows in containers(X):
            name = f"{n_rows:,} × {width}, {kind}"
            yield name, rows[:n_rows], y[:n_rows], rows[n_rows:], y[n_rows:]


def classification():
    return tables(partial(make_classification, n_classes=3, flip_y=0.1))


def lightgbm():
    from lightgbm import LGBMClassifier

    warnings.filterwarnings("ignore", "X does not have valid feature names")
    return LGBMClassifier(n_jobs=2, verbose=-1)


def score(X, y, model):
    return f"{getattr(model, 'model', model).score(X, y):.3f}"


def fit_and_predict(job, peer, ours, theirs, X, y, X_test, y_test):
    """`ours` and `theirs` take X and y, and return a model or a report."""
    fits = partial(ours, X, y), partial(theirs, X, y)
    yield Race(f"{job}, fit", peer, *fits, quality=partial(score, X_test, y_test))
    models = [getattr(result := fit(), "model", result) for fit in fits]
    for size, rows in [("predict", X_test), ("one row", X_test[:1])]:
        yield Race(f"{job}, {size}", peer, *(partial(model.predict, rows) for model in models))


@races
def trees():
    for name, *split in classification():
        models = fastuml.BoostedClassifier(random_state=0), lightgbm()
        yield from fit_and_predict(f"Trees, {name}", LIGHTGBM, *(m.fit for m in models), *split)
        if name.endswith("array"):
            fits = (make_pipeline(MaxAbsScaler(), model).fit for model in models)
            yield from fit_and_predict(f"Trees, {name}, in a pipeline", LIGHTGBM, *fits, *split)


@races
def lasso():
    for name, *split in tables(partial(make_regression, noise=50)):
        fits = fastuml.Lasso(1.0).fit, linear_model.Lasso(1.0).fit
        yield from fit_and_predict(f"`Lasso`, {name}", "scikit-learn's", *fits, *split)
        fits = fastuml.LassoCV().fit, linear_model.LassoCV(n_jobs=2).fit
        yield next(fit_and_predict(f"`LassoCV`, {name}", "scikit-learn's", *fits, *split))


@races
def learn():
    for name, *split in classification():
        yield from fit_and_predict(
            f"`learn`, {name}", LIGHTGBM, fastuml.learn, lightgbm().fit, *split
        )


@races
def reasons():
    for name, X, y, X_test, _ in classification():
        ours = fastuml.learn(X, y).model.explain
        theirs = partial(lightgbm().fit(X, y).predict, pred_contrib=True)
        for size, rows in [("500 rows", X_test[:500]), ("one row", X_test[:1])]:
            job, peer = f"`explain`, {name}, {size}", "LightGBM's `pred_contrib`"
            yield Race(job, peer, partial(ours, rows), partial(theirs, rows))
