"""`learn` on raw text survives typos and any script, and names no rare feature first."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline

from benchmarks import datasets, fortunes
from fastuml import MulticlassSGD, MulticlassSVM, TableEncoder, learn
from fastuml.text import top_features


@pytest.mark.parametrize(
    "symbols", ["好棒爱差坏恨的了我", "😀😍👍😡👎💔🙂🐱🚗", "กขคงจฉชซญ"], ids=range(3)
)
def test_a_column_without_spaces_is_text(symbols, rng):
    y = rng.integers(2, size=400)
    texts = ["".join(rng.choice([*symbols[3 * k : 3 * k + 3], *symbols[6:]], 8)) for k in y]
    report = learn(pd.DataFrame({"review": texts, "age": rng.normal(size=400)}), y, random_state=0)
    assert report.columns["review"] == "text"
    assert report.test_risk < 0.05


def test_a_model_of_short_queries_is_small_and_survives_typos():
    X, y, X_test, y_test = datasets.text("banking77")
    model = learn(X, y, random_state=0).model
    assert len(pickle.dumps(model)) < 3e6
    assert model.score(fortunes.mistype(X_test), y_test) > 0.85  # words alone give about 0.78


@pytest.mark.parametrize(
    "model",
    [MulticlassSGD("logistic", alpha=1e-6, random_state=0), MulticlassSVM(random_state=0)],
    ids=["SGD", "SVM"],
)
def test_a_gap_in_two_rows_is_no_top_feature(model, rng):
    X = pd.DataFrame(rng.normal(size=(2000, 2)), columns=["cause", "noise"])
    y = X["cause"] + 2 * rng.logistic(size=2000) > 0
    X.loc[X["cause"][y].nsmallest(2).index, "noise"] = np.nan
    pipeline = make_pipeline(TableEncoder(), model).fit(X, y)
    assert top_features(pipeline, n=1)[True] == ["cause"]
