"""A distributed certificate is the local one, refusals included."""

import dask.array as da
import dask.bag as db
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.pipeline import make_pipeline

from benchmarks import datasets
from fastuml import distributed
from fastuml.costs import cost_matrix
from fastuml.naive_bayes import GaussianNB, MultinomialNB
from fastuml.preprocessing import TableEncoder
from fastuml.ridge import Ridge
from fastuml.text import BagOfWords
from fastuml.workflow import certify

COST = [[0, 1, 4], [2, 0, 1], [7, 3, 0]]
DATA = datasets.blobs(4000, 4, 3, np.float64)


def cut(X, size=300):
    return da.from_array(X, chunks=(size, *X.shape[1:]), asarray=False)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"cost": COST},
        {"cost": COST, "method": "gaffke", "delta": 0.01, "n_models": 5},
        {"cost": COST, "class_prior": [0.1, 0.1, 0.8]},
        {"groups": np.arange(1000) % 170},
        {"sample_weight": np.arange(1000) % 4, "require": {"recall": {0: 0.3}}},
        {"X_train": DATA.X},
        {"cost": cost_matrix([0, 1, 2], actions={"ask": 0.1})},
    ],
    ids=lambda options: "-".join(options),
)
def test_equals_the_local_certificate(options):
    model = GaussianNB(cost=options.get("cost")).fit(DATA.X, DATA.y)
    order = DATA.y_test.argsort()
    X, y = DATA.X_test[order], DATA.y_test[order]
    expected = certify(model, X, y, **options)
    for held in (cut(X), cut(sparse.csr_array(X), 170), dd.from_pandas(pd.DataFrame(X), 3)):
        assert distributed.certify(model, held, y, **options) == expected


@pytest.mark.parametrize("has_index", [False, True])
def test_copies_in_other_blocks_count_once(has_index):
    frame, held = (
        pd.DataFrame(DATA.X).add_prefix("x"),
        pd.DataFrame(DATA.X_test[:200]).add_prefix("x"),
    )
    held, y = pd.concat([held] * 3, ignore_index=True), np.tile(DATA.y_test[:200], 3)
    if has_index:
        frame, held = frame.reset_index(), held.reset_index()
    model = make_pipeline(TableEncoder(), GaussianNB()).fit(frame, DATA.y)
    ours = distributed.certify(model, dd.from_pandas(held, 7), y)
    assert ours == certify(model, held, y)
    assert (ours.n, ours.unit) == (200, "distinct row")


def test_text_and_groups_from_a_bag(rng):
    y = rng.integers(3, size=600).tolist()
    texts = [f"w{label + rng.integers(2)} n{i}" for i, label in enumerate(y)]
    model = make_pipeline(BagOfWords(n_buckets=2**12), MultinomialNB()).fit(texts[:300], y[:300])
    groups = [f"g{i % 90}" for i in range(300)]
    bags = [db.from_sequence(part, npartitions=4) for part in (texts[300:], y[300:], groups)]
    ours = distributed.certify(model, *bags[:2], groups=bags[2], cost=COST)
    assert ours == certify(model, texts[300:], y[300:], groups=groups, cost=COST)
    with pytest.raises(ValueError, match="was fitted on"):
        distributed.certify(model, db.from_sequence(texts[200:], npartitions=9), y[200:])


@pytest.mark.parametrize("n_leaked", [4000, 400, 30])
def test_training_rows_are_refused_even_if_no_block_shows_it(n_leaked):
    model = distributed.fit(GaussianNB(), cut(DATA.X, 700), DATA.y)
    X, y = DATA.X[:n_leaked], DATA.y[:n_leaked]
    with pytest.raises(ValueError, match="was fitted on") as local:
        certify(model, X, y)
    with pytest.raises(ValueError, match="was fitted on") as ours:
        distributed.certify(model, cut(X, max(7, n_leaked // 40)), y)
    assert str(ours.value) == str(local.value)


def test_rows_that_repeat_by_chance_are_accepted(rng):
    X, y = rng.integers(4, size=(3000, 4)), rng.integers(2, size=3000)
    model = distributed.fit(MultinomialNB(), cut(X[:2000]), y[:2000])
    assert distributed.certify(model, cut(X[2000:]), y[2000:]) == certify(model, X[2000:], y[2000:])


def test_refusals():
    model, X, y = GaussianNB().fit(DATA.X, DATA.y), cut(DATA.X_test), DATA.y_test
    with pytest.raises(ValueError, match="regressor"):
        distributed.certify(Ridge().fit(DATA.X, DATA.y), X, y)
    with pytest.raises(ValueError, match="delta"):
        distributed.certify(model, X, y, delta=2)
    with pytest.raises(ValueError, match="binomial"):
        distributed.certify(model, X, y, cost=COST, method="binomial")
    with pytest.raises(ValueError, match="cost"):
        distributed.certify(model, X, np.append(y[1:], 3), cost=COST)
