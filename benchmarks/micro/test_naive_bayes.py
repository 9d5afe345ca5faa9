import numpy as np

from benchmarks import datasets
from fastuml._kernels import bayes
from fastuml._kernels.rows import Rows
from fastuml.naive_bayes import MultinomialNB


def test_add_counts(benchmark):
    X, y, _, _ = datasets.word_counts(10_000, 100_000, 20)
    labelled = Rows(X, True), y.argsort(kind="stable"), y.astype(np.int32), None
    benchmark(bayes.add_counts, *labelled, None, 1e38, np.zeros((20, 100_000)))


def test_word_weights(benchmark):
    counts = MultinomialNB().fit(*datasets.word_counts(10_000, 100_000, 20)[:2]).feature_count_
    base, alpha, out = np.zeros(100_000), np.ones(100_000), np.empty(counts.shape, order="F")
    benchmark(bayes.word_weights, counts, 0, 100_000, 1, base, alpha, np.zeros(20), out)


def test_add_moments(benchmark):
    X, y, _, _ = datasets.blobs(5000, 784, 10)
    labelled = Rows(X, True), np.arange(5000), y.astype(np.int32), None
    benchmark(bayes.add_moments, *labelled, np.zeros(10), *np.zeros((2, 10, 784)), None)


def test_gaussian_scores(benchmark):
    rows, table = Rows(datasets.blobs(5000, 784, 10).X, False), np.ones((10, 784))
    benchmark(bayes.gaussian_scores, rows, table, table, np.zeros(10), np.empty((5000, 10)))
