"""MulticlassSVM against liblinear's Crammer-Singer solver, at equal objective."""

from functools import partial

import numpy as np
from sklearn.svm import LinearSVC

from benchmarks import datasets
from benchmarks.peers.race import Race, races
from fastuml.multiclass import MulticlassSVM, generalized_hinge


def to_objective(name, data, C, target, tol=0.1):
    """We get the loosest `tol`, in steps of 0.7, that reaches liblinear's objective.

    liblinear penalises its intercept, so neither side fits one. Its `tol` is 0.1 by its own
    default; at scikit-learn's 1e-4 it can take minutes.
    """
    X, y, alpha = data.X, np.unique(data.y, return_inverse=True)[1], 1 / (C * len(data.y))

    def objective(model):
        coef = model.coef_.astype(float)
        return generalized_hinge(X @ coef.T, y).mean() + alpha / 2 * np.square(coef).sum()

    theirs = LinearSVC(
        multi_class="crammer_singer", C=C, tol=tol, fit_intercept=False, random_state=0
    )
    ours = MulticlassSVM(alpha=alpha, tol=0.1, fit_intercept=False, random_state=0)
    goal = objective(theirs.fit(X, y))
    while objective(ours.fit(X, y)) > goal:
        ours.tol *= 0.7
    return Race(
        f"`MulticlassSVM` to equal objective, {name}, C={C:g}",
        f"liblinear, `tol={tol:g}`",
        partial(ours.fit, X, y),
        partial(theirs.fit, X, y),
        target,
        lambda model: f"{objective(model):.7f}",
    )


@races
def dense():
    yield to_objective("Fashion-MNIST", datasets.fashion_mnist(), 0.01, 10)
    X, y, *test = datasets.fashion_mnist(np.float64)
    yield to_objective("4,000 × 784 float64", datasets.Split(X[:4000], y[:4000], *test), 0.01, 10)
    yield to_objective("OCR letters", datasets.table("ocr_letters"), 0.1, 10)
    yield to_objective("20,000 × 100", datasets.blobs(20_000, 100, 10, np.float64), 0.1, 10)


@races
def text():
    for name in datasets.TEXT_SETS:
        yield to_objective(f"tf-idf of {name}", datasets.tfidf(name), 1, 5)
    counts = datasets.word_counts(20_000, 50_000, 45, dtype=np.float64)
    yield to_objective("word counts, 45 classes", counts, 0.1, 5)


@races
def exact():
    yield to_objective("tf-idf of banking77", datasets.tfidf("banking77"), 1, 5, tol=1e-4)
    data = datasets.blobs(20_000, 100, 10, np.float64)
    yield to_objective("20,000 × 100", data, 0.01, 10, tol=1e-4)
