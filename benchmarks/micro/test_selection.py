"""One greedy step of each scorer's kernel: ``pytest benchmarks/micro``."""

import numpy as np
import pytest

from benchmarks import datasets, regression
from fastuml._data import describe_columns
from fastuml.naive_bayes import GaussianNB, MultinomialNB
from fastuml.selection import ForwardSelector, LookupTableClassifier

BLOBS = datasets.blobs(5_000, 200, 5, np.float64)
CASES = {
    "sweep": (None, regression.correlated(5_000, 200)),
    "indicators": (None, BLOBS[:2]),
    "gaussian": (GaussianNB(), BLOBS[:2]),
    "words": (MultinomialNB(), datasets.word_counts(5_000, 20_000, 10)[:2]),
    "table": (LookupTableClassifier(), (BLOBS.X > 0, BLOBS.y)),
}


@pytest.mark.parametrize("case", CASES)
def test_step(benchmark, case):
    model, (X, y) = CASES[case]
    selector = ForwardSelector(model, 10)
    plan = selector._plan(describe_columns(X, X.shape[1]), len(y))
    scorer = selector._config().scoring(selector._check_dataset(X, y), plan).scorer
    assert benchmark(scorer.scan_columns, np.arange(5), np.arange(5, X.shape[1]), 1).min() > 0
