"""`BagOfWords`, alone and before naive Bayes, against scikit-learn's vectorizers."""

from functools import partial

import numpy as np
from sklearn import naive_bayes
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer
from sklearn.pipeline import make_pipeline

from benchmarks import corpora, datasets, large_text
from benchmarks.peers.race import Race, races
from fastuml.naive_bayes import MultinomialNB
from fastuml.text import BagOfWords

# The default pattern cuts words at combining marks, and then drops most of the pieces.
WITH_MARKS = "[\\w\u0300-\u036f\u0900-\u0963\u0b82-\u0bcd]{2,}"


def _size(X):
    return f"{X.shape[1]:,} terms, {X.nnz:,} non-zeros"


def _counting(job, documents, target, pattern=None, **options):
    ours = BagOfWords(min_token_length=2, n_jobs=2, **options)
    theirs = CountVectorizer(**options, **{"token_pattern": pattern} if pattern else {})
    sides = (partial(model.fit_transform, documents) for model in (ours, theirs))
    return Race(f"`fit_transform`, {job}", "`CountVectorizer`", *sides, target, _size)


@races
def counting():
    for name in ("newsgroups", "banking77"):
        documents = datasets.text(name).X
        yield _counting(name, documents, 10)
        yield _counting(f"{name}, bigrams", documents, 10, ngram_range=(1, 2))
    documents = datasets.text("newsgroups").X
    yield _counting("newsgroups, pruned", documents, 10, min_df=5, stop_words="english")


@races
def characters():
    sets = {
        "banking77": datasets.text("banking77").X,
        "1,000 posts": datasets.text("newsgroups").X[::11][:1000],
        "generated russian": corpora.documents(1000, 60, "russian"),
    }
    for name, documents in sets.items():
        for analyzer, lengths in (("char_wb", (2, 5)), ("char", (1, 3))):
            options = {"analyzer": analyzer, "ngram_range": lengths}
            models = BagOfWords(n_jobs=2, **options), CountVectorizer(**options)
            sides = (partial(model.fit_transform, documents) for model in models)
            yield Race(f"`{analyzer}` {lengths}, {name}", "`CountVectorizer`", *sides, 15, _size)
    options = {"analyzer": "char_wb", "ngram_range": (2, 5)}
    models = (
        BagOfWords(n_buckets=2**20, n_jobs=2, **options),
        HashingVectorizer(alternate_sign=False, norm=None, **options),
    )
    sides = (partial(model.transform, sets["banking77"]) for model in models)
    yield Race("`char_wb` (2, 5) hashed, banking77", "`HashingVectorizer`", *sides, 15)


@races
def scripts():
    for script in list(corpora.SCRIPTS)[1:]:
        yield _counting(f"generated {script}", corpora.documents(3000, 100, script), 4, WITH_MARKS)


@races
def hashing():
    documents = datasets.text("newsgroups").X
    ours = BagOfWords(min_token_length=2, n_buckets=2**20, n_jobs=2)
    theirs = HashingVectorizer(alternate_sign=False, norm=None)
    sides = (partial(model.transform, documents) for model in (ours, theirs))
    yield Race("hashing, newsgroups", "`HashingVectorizer`", *sides, None, _size)


def _fit_and_predict(model, split):
    return np.mean(model.fit(split.X, split.y).predict(split.X_test) == split.y_test)


@races
def end_to_end():
    peer = "`CountVectorizer`, `MultinomialNB`"
    for name in ("newsgroups", "banking77"):
        split = datasets.text(name)
        models = (
            make_pipeline(BagOfWords(min_token_length=2, n_jobs=2), MultinomialNB(alpha=0.1)),
            make_pipeline(CountVectorizer(), naive_bayes.MultinomialNB(alpha=0.1)),
        )
        sides = (partial(_fit_and_predict, model, split) for model in models)
        yield Race(f"raw text to predictions, {name}", peer, *sides, 10, "{:.4f}".format)
        sides = (partial(model.predict, split.X_test[:1]) for model in models)
        yield Race(f"one document through a pipeline, {name}", peer, *sides, 10)


def _stream(words, Model, batches):
    model = Model()
    for documents, topics in batches[1:]:
        model.partial_fit(words.transform(documents), topics, range(large_text.N_TOPICS))
    return np.mean(model.predict(words.transform(batches[0][0])) == batches[0][1])


@races
def streaming():
    """The start of the stream that `python -m benchmarks.large_text` follows to a million."""
    batches, width = list(large_text.batches(55_000)), large_text.N_WORDS
    hashers = (
        BagOfWords(n_buckets=width, n_jobs=2),
        HashingVectorizer(n_features=width, alternate_sign=False, norm=None),
    )
    models = MultinomialNB, naive_bayes.MultinomialNB
    sides = (partial(_stream, *side, batches) for side in zip(hashers, models, strict=True))
    job = "50,000 documents streamed, 170,000 columns × 100 topics"
    yield Race(job, "`HashingVectorizer`, `MultinomialNB`", *sides, 10, "{:.4f}".format)
