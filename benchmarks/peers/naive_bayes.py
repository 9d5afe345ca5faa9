"""The naive Bayes models against scikit-learn's."""

from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import naive_bayes as theirs

from benchmarks import datasets
from benchmarks.peers.race import Race, races
from fastuml import naive_bayes as ours
from fastuml.text import BagOfWords

PEER = "scikit-learn's"


def _fit_and_predict(name, data, split, fit_target=5):
    X, y, X_test, y_test = split
    models = [getattr(side, name)().fit(X, y) for side in (ours, theirs)]

    def accuracy(predicted):
        return f"{np.mean(predicted == y_test):.4f}"

    yield Race(f"`{name}.fit`, {data}", PEER, *(partial(m.fit, X, y) for m in models), fit_target)
    sides = (partial(model.predict, X_test) for model in models)
    yield Race(f"`{name}.predict`, {data}", PEER, *sides, 2, accuracy)


def _counts(name):
    documents, y, test_documents, y_test = datasets.text(name)
    words = BagOfWords()
    return words.fit_transform(documents), y, words.transform(test_documents), y_test


@races
def text():
    newsgroups = _counts("newsgroups")
    for name in ("MultinomialNB", "BernoulliNB", "ComplementNB"):
        yield from _fit_and_predict(name, "newsgroups", newsgroups)
    yield from _fit_and_predict("MultinomialNB", "clinc150", _counts("clinc150"))


@races
def short_texts():
    """With numbered labels, as scikit-learn spends most of its time sorting named ones."""
    for name in ("banking77", "clinc150"):
        documents, labels, _, _ = datasets.text(name)
        y = np.unique(labels, return_inverse=True)[1]
        X = BagOfWords().fit_transform(np.array(documents, object)[y < 45])
        sides = (partial(side.MultinomialNB().fit, X, y[y < 45]) for side in (ours, theirs))
        yield Race(f"`MultinomialNB.fit`, 45 classes of {name}", PEER, *sides, 5)


@races
def tables():
    yield from _fit_and_predict("CategoricalNB", "Letter", datasets.table("letter", np.int64))
    yield from _fit_and_predict("GaussianNB", "Letter", datasets.table("letter"), 3)
    yield from _fit_and_predict("GaussianNB", "Fashion-MNIST", datasets.fashion_mnist(), 3)


@races
def shapes():
    for n_classes in (2, 20, 1000):
        split = datasets.word_counts(10_000, 10_000, n_classes)
        target = 5 if n_classes >= 20 else None
        yield from _fit_and_predict("MultinomialNB", f"CSR, {n_classes} classes", split, target)


@races
def storage():
    X, y, X_test, y_test = datasets.fashion_mnist()
    for name, store in {
        "uint8": lambda rows: np.rint(255 * rows).astype(np.uint8),
        "float64": lambda rows: rows.astype(np.float64),
        "frame": lambda rows: pd.DataFrame(rows.astype(np.float64, order="F")),
        "CSC": sparse.csc_array,
    }.items():
        split = store(X[:10_000]), y[:10_000], store(X_test), y_test
        yield from _fit_and_predict("MultinomialNB", f"Fashion-MNIST as {name}", split, None)


def _stream(Model, batches):
    model = Model()
    for X, y in batches:
        model.partial_fit(X, y, np.arange(100))
    return model.predict(batches[0][0])


@races
def large():
    split = datasets.word_counts(100_000, 170_000, 100)
    yield from _fit_and_predict("MultinomialNB", "170,000 words × 100 topics", split)
    batches = [(split.X[i : i + 1000], split.y[i : i + 1000]) for i in range(0, 10_000, 1000)]
    sides = (partial(_stream, side.MultinomialNB, batches) for side in (ours, theirs))
    yield Race("`partial_fit`, 10 batches of 1,000, and one `predict`, the same", PEER, *sides)
