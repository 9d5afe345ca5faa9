"""MulticlassSGD against scikit-learn's SGD and the quickest batch solvers."""

import subprocess
import sys
import tempfile
from functools import partial

import numpy as np
from sklearn.linear_model import SGDClassifier
from sklearn.svm import LinearSVC

from benchmarks import datasets
from benchmarks.peers.race import Race, races
from fastuml.multiclass import MulticlassSGD

SGD = "`SGDClassifier(n_jobs=2)`"


def fits(job, peer, ours, theirs, data, target=None):
    """A race between two fits, judged by test accuracy."""
    return Race(
        job,
        peer,
        partial(ours.fit, data.X, data.y),
        partial(theirs.fit, data.X, data.y),
        target,
        partial(_accuracy, data.X_test, data.y_test),
    )


def defaults(job, data, target=None, loss="hinge"):
    theirs = SGDClassifier({"logistic": "log_loss"}.get(loss, loss), n_jobs=2, random_state=0)
    return fits(job, SGD, MulticlassSGD(loss, random_state=0), theirs, data, target)


@races
def equal_epochs():
    for dtype, target in [("float32", 20), ("float64", 10)]:
        ours = MulticlassSGD(epochs=10, random_state=0)
        theirs = SGDClassifier(max_iter=10, tol=None, n_jobs=2, random_state=0)
        data = datasets.fashion_mnist(dtype)
        yield fits(f"10 epochs, Fashion-MNIST, {dtype}", SGD, ours, theirs, data, target)


@races
def text():
    for name in datasets.TEXT_SETS:
        yield defaults(f"Default fit, tf-idf of {name}", datasets.tfidf(name), 10)


@races
def to_accuracy():
    """Each peer has the cheapest settings that we found to reach 0.842."""
    data, job = datasets.fashion_mnist(), "Fit to 0.842, Fashion-MNIST"
    ours = MulticlassSGD(random_state=0)
    liblinear = LinearSVC(multi_class="crammer_singer", C=0.01, tol=3, random_state=0)
    yield fits(job, "liblinear", ours, liblinear, data, 15)

    from sklearnex.linear_model import LogisticRegression

    yield fits(job, "scikit-learn-intelex", ours, LogisticRegression(max_iter=40), data, 15)

    from cyanure.estimators import Classifier

    cyanure = Classifier(
        loss="multiclass-logistic", lambda_1=1e-4, max_iter=4, n_threads=2, verbose=False
    )
    yield fits(job, "cyanure", ours, cyanure, data, 15)


@races
def tables():
    yield defaults("Default fit, raw Letter", datasets.table("letter"))
    data = datasets.blobs(20_000, 100, 10, np.float64)
    yield defaults("Default fit, logistic, 20,000 × 100, 10 classes", data, loss="logistic")


@races
def two_classes():
    for size in [(1000, 20), (5000, 100), (100_000, 20)]:
        data = datasets.blobs(*size, 2, np.float64)
        yield defaults("Two classes, {:,} × {:,}".format(*size), data, 3)
    data = datasets.blobs(1000, 20, 2, np.float64)
    yield defaults("Two classes, logistic, 1,000 × 20", data, 3, "logistic")
    yield defaults(
        "Two classes, sparse 20,000 × 50,000", datasets.word_counts(20_000, 50_000, 2), 3
    )
    for name in ("banking77", "newsgroups"):
        X, y, X_test, y_test = datasets.tfidf(name)
        half = np.unique(y)[::2]
        data = datasets.Split(X, np.isin(y, half), X_test, np.isin(y_test, half))
        for loss in ("hinge", "logistic"):
            yield defaults(f"Two classes, {loss}, tf-idf of {name}", data, 3, loss)


@races
def hashed_stream():
    """Whole streams of new batches from an empty model, so that every full update is counted."""

    def learn(kind, batches, classes):
        model = kind(random_state=0)
        for batch in batches:
            model.partial_fit(*batch, classes=classes)
        return model

    for n_classes in (7, 2):
        X, y, X_test, y_test = datasets.word_counts(50_000, 2**20, n_classes)
        for size in (1, 100, 1000):
            batches = [(X[i : i + size], y[i : i + size]) for i in range(0, 50 * size, size)]
            ours, theirs = (
                partial(learn, kind, batches, range(n_classes))
                for kind in (MulticlassSGD, SGDClassifier)
            )
            job = f"`partial_fit`, 2²⁰ columns, {n_classes} classes, 50 batches of {size:,}"
            quality = partial(_accuracy, X_test, y_test)
            yield Race(job, "`SGDClassifier`", ours, theirs, 10, quality)


def _accuracy(X, y, model):
    return f"{np.mean(model.predict(X).ravel() == y):.3f}"


@races
def predict():
    for kind, data, target in [
        ("dense", datasets.blobs(40_000, 784, 10), 1),
        ("sparse", datasets.word_counts(40_000, 50_000, 20), 2),
    ]:
        models = MulticlassSGD(epochs=1), SGDClassifier(max_iter=1, tol=None)
        ours, theirs = (model.fit(data.X, data.y).predict for model in models)
        for rows, X, goal in [("10,000 rows", data.X_test, target), ("one row", data.X[:1], 25)]:
            yield Race(
                f"`predict`, {rows}, {kind}",
                "scikit-learn",
                partial(ours, X),
                partial(theirs, X),
                goal,
            )


@races
def cold_start():
    def first_fit(module, name):
        code = f"from {module} import {name}; {name}().fit([[0], [1]], [0, 1])"
        return partial(
            subprocess.run, [sys.executable, "-c", code], check=True, cwd=tempfile.gettempdir()
        )

    ours, theirs = (
        first_fit("fastuml", "MulticlassSGD"),
        first_fit("sklearn.linear_model", "SGDClassifier"),
    )
    yield Race("Import and first fit in a new process", "scikit-learn", ours, theirs, 0.9)
