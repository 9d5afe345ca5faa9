"""`CategoricalNB` takes categories as users hold them."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import naive_bayes as theirs

from fastuml._data.hashing import hash_rows
from fastuml.naive_bayes import CategoricalNB, top_features

COLUMNS = {
    "colour": ["red", "green", "red", "blue", "blue"],
    "wheels": [2, 0, 1, 2, 2],
    "new": [True, False, True, True, False],
}
ROWS = [list(row) for row in zip(*COLUMNS.values(), strict=True)]
CODES = [[2, 2, 1], [1, 0, 0], [2, 1, 1], [0, 2, 1], [0, 2, 0]]
Y = [0, 0, 0, 1, 1]


@pytest.mark.parametrize(
    ("seen", "unseen"),
    [((0, 1), 2), ((0, 1), -1), ((0, 1), 0.5), (("a", "b"), "c"), ((-5, 2**60), 2**60 + 1)],
)
def test_an_unknown_category_is_skipped(seen, unseen):
    model = CategoricalNB().fit([[seen[0]], [seen[1]], [seen[1]]], [0, 1, 1])
    expected = [[1 / 3, 2 / 3], [2 / 11, 9 / 11]]
    assert_allclose(model.predict_proba([[unseen], [seen[1]]]), expected)


@pytest.mark.parametrize(
    "X",
    [
        ROWS,
        pd.DataFrame(COLUMNS),
        pd.DataFrame(COLUMNS).convert_dtypes(),
        pd.DataFrame(COLUMNS).astype("category"),
        pl.DataFrame(COLUMNS),
        np.array(ROWS),
        np.asfortranarray(CODES, np.int8),
    ],
    ids=["rows", "pandas", "nullable", "category", "polars", "text", "fortran"],
)
def test_containers_give_one_model(X):
    model = CategoricalNB().fit(X, Y)
    assert_allclose(
        model.predict_proba(X), theirs.CategoricalNB().fit(CODES, Y).predict_proba(CODES)
    )
    assert_array_equal(model._fingerprint["hashes"], hash_rows(X))


def test_integers_that_never_occur_count_as_in_scikit_learn():
    X, query = [[0], [700], [700], [3]], [[2], [700]]
    ours, peer = (Model().fit(X, [0, 1, 1, 1]) for Model in (CategoricalNB, theirs.CategoricalNB))
    assert_allclose(ours.predict_proba(query), peer.predict_proba(query))


@pytest.mark.parametrize(
    "hold", [pd.DataFrame, pl.DataFrame, lambda c: list(zip(*c.values(), strict=True))]
)
def test_large_integers_stay_apart_beside_a_float_column(hold):
    X = hold({"account": [2**60, 2**60 + 1] * 2, "rate": [0.5] * 4})
    assert CategoricalNB().fit(X, [0, 1] * 2).predict(X).tolist() == [0, 1] * 2


def test_new_categories_arrive_in_later_batches():
    model = CategoricalNB()
    for row, label in zip(ROWS, Y, strict=True):
        model.partial_fit([row], [label], [0, 1])
    assert_allclose(model.predict_proba(ROWS), CategoricalNB().fit(ROWS, Y).predict_proba(ROWS))
    assert [c.tolist() for c in model.categories_] == [["blue", "green", "red"], [0, 1, 2], [0, 1]]
    assert list(map(type, model.sample(random_state=0)[0][0])) == [str, int, bool]


def test_top_features_names_the_category():
    model = CategoricalNB().fit(pd.DataFrame(COLUMNS), Y)
    assert top_features(model, n=1) == {0: ["colour=red"], 1: ["colour=blue"]}


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([["a"], [None]], "Column 0 of X contains a missing .* row 1"),
        ([["a"], [np.nan]], "Column 0 of X contains a missing .* row 1"),
        (pd.DataFrame({"size": [1, np.inf]}), "Column 'size' of X .*inf.* row 1"),
        ([["a"], [1]], "Column 0 of X mixes int and str"),
        (["a", "b"], "2D array"),
    ],
)
def test_bad_tables(X, message):
    with pytest.raises(ValueError, match=message):
        CategoricalNB().fit(X, [0, 1])


def test_numbers_read_as_text_are_not_skipped_in_silence():
    with pytest.raises(ValueError, match="Column 0 of X has '2', but its categories are like 0"):
        CategoricalNB().fit(CODES, Y).predict([["2", "2", "1"]])


def test_min_categories_cannot_invent_strings():
    with pytest.raises(ValueError, match="asks for 9 categories in column 0, which has 3"):
        CategoricalNB(min_categories=9).partial_fit(ROWS, Y, [0, 1])
