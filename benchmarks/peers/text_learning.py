"""All of `learn` on raw text, against one fit of a linear SVM and of fastText."""

import pickle
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC

from benchmarks import datasets, fortunes
from benchmarks.peers.race import Race, races
from fastuml import learn

SETS = {
    "Banking77": partial(datasets.text, "banking77"),
    "quotations by topic": fortunes.topics,
    "language of 20 characters": fortunes.languages,
    "Chinese by author": fortunes.chinese,
}


class FastText:
    """With subwords and pairs of words, and a table small enough to be quick to set up."""

    def fit(self, texts, labels):
        import fasttext

        order = np.random.default_rng(0).permutation(len(texts))
        lines = (f"__label__{labels[i]} {self._clean(texts[i])}\n" for i in order)
        settings = {"epoch": 25, "lr": 1.0, "wordNgrams": 2, "minn": 2, "maxn": 5, "dim": 50}
        with TemporaryDirectory() as folder:
            (path := Path(folder, "train.txt")).write_text("".join(lines), "utf-8")
            self.model = fasttext.train_supervised(
                str(path), **settings, bucket=200_000, thread=2, verbose=0
            )
        return self

    def predict(self, texts):
        found = self.model.predict(list(map(self._clean, texts)))[0]
        return np.array([labels[0].removeprefix("__label__") for labels in found])

    def _clean(self, text):
        return " ".join(text.lower().split())


def _svm():
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    characters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
    return make_pipeline(make_union(words, characters), LinearSVC())


def _learn(split):
    return learn(split.X, split.y, random_state=0, n_jobs=2).model


def _accuracies(split, model):
    tests = split.X_test, fortunes.mistype(split.X_test)
    clean, mistyped = (np.mean(model.predict(texts) == split.y_test) for texts in tests)
    size = "" if isinstance(model, FastText) else f", {len(pickle.dumps(model)) / 1e6:.1f} MB"
    return f"{clean:.3f}, mistyped {mistyped:.3f}{size}"


def _against(peer, make, target):
    """The peer is fitted on all the rows, although `learn` holds some out for its certificate."""
    for name, load in SETS.items():
        split = load()
        sides = partial(_learn, split), partial(make().fit, split.X, split.y)
        yield Race(f"`learn`, {name}", peer, *sides, target, partial(_accuracies, split))


@races
def linear_svm():
    yield from _against("words and characters, `LinearSVC`", _svm, 3)


@races
def fast_text():
    yield from _against("fastText", FastText, 1)
