"""Selection among columns of categories, dates, text and numbers with gaps."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from fastuml import certify, cross_validate
from fastuml.naive_bayes import GaussianNB
from fastuml.preprocessing import TableEncoder
from fastuml.ridge import Ridge
from fastuml.selection import ForwardSelector

USEFUL = ["price", "city"]


@pytest.fixture
def table():
    rng = np.random.default_rng(1)
    price, city = rng.normal(size=600), rng.integers(8, size=600)
    X = pd.DataFrame(
        {
            "ticket": [f"T{i:05}" for i in range(600)],
            "price": [f"${1000 + 200 * p:,.2f}" for p in price],
            "colour": rng.choice(["red", "tan", None], 600),
            "city": [f"city {k}" for k in city],
            "day": pd.Timestamp("2024") + pd.to_timedelta(rng.integers(300, size=600), unit="D"),
            "noise": np.where(rng.random(600) < 0.1, np.nan, rng.normal(size=600)),
        }
    )
    return X, price + 2 * (city % 2) + 0.3 * rng.normal(size=600)


@pytest.mark.parametrize("labelled", [False, True])
def test_whole_columns_are_chosen_under_their_own_names(search, table, labelled):
    X, y = table[0], table[1] > 1 if labelled else table[1]
    selector = search.kind().fit(X, y)
    assert selector.get_feature_names_out().tolist() == USEFUL
    assert set(selector.step_names_) == set(X.columns)
    pd.testing.assert_frame_equal(selector.transform(X), X[USEFUL])
    np.testing.assert_allclose(search.kind().fit(pl.from_pandas(X), y).risks_, selector.risks_)


def test_the_model_asks_for_the_chosen_columns_alone(table):
    X, y = table
    model = make_pipeline(ForwardSelector(), TableEncoder(), Ridge()).fit(X, y)
    expected = model.predict(X[:5])
    for rows in (X[USEFUL], X[["noise", "city", "price"]], X[USEFUL].to_dict("records")):
        np.testing.assert_allclose(model.predict(rows[:5]), expected)
    with pytest.raises(ValueError, match="lacks the chosen column 'city'"):
        model.predict(X[["price", "day"]])


def test_an_estimator_of_numbers_gets_them_encoded(table):
    selector = ForwardSelector(LogisticRegression(), 3, keep="day").fit(table[0], table[1] > 1)
    assert selector.get_feature_names_out().tolist() == [*USEFUL, "day"]


def test_a_text_is_one_column(rng, table):
    is_glad = rng.random(600) < 0.5
    words = rng.integers(400, size=(600, 8))
    notes = [
        " ".join([*(f"w{j}" for j in row), "delighted" if glad else "furious"])
        for row, glad in zip(words, is_glad, strict=True)
    ]
    X = table[0][USEFUL].assign(note=notes)
    assert ForwardSelector().fit(X, is_glad).get_feature_names_out().tolist() == ["note"]


@pytest.mark.parametrize("container", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_any_frame_with_weights_and_groups(table, rng, container):
    (X, y), weights = table, rng.integers(3, size=600)
    selector = ForwardSelector().fit(container(X), y, weights, groups=np.arange(600) // 3)
    assert selector.get_feature_names_out().tolist()[:2] == USEFUL
    kept = selector.transform(container(X.drop(columns="ticket")))
    assert kept.shape == (600, selector.n_features_to_select_)


def test_no_chosen_column_leaves_every_row(table):
    assert ForwardSelector().fit_transform(table[0], np.full(600, 0.5)).shape == (600, 0)


def test_it_validates_and_certifies_as_a_step_of_a_model(table):
    X, y = table[0], table[1] > 1
    model = make_pipeline(ForwardSelector(), TableEncoder(), GaussianNB())
    assert cross_validate(model, X, y).validation_risk < 0.2
    model.fit(X[:300], y[:300])
    assert certify(model, X[300:], y[300:]).upper < 0.3
    assert certify(model, X[USEFUL][300:], y[300:]).upper < 0.3
    for rows in (X, X[USEFUL]):
        with pytest.raises(ValueError, match="fitted on"):
            certify(model, rows[:300], y[:300])


@pytest.mark.parametrize("container", [pd.DataFrame, np.asarray])
def test_a_sentinel_does_not_hide_a_column(rng, container):
    X = pd.DataFrame(rng.normal(size=(400, 3)), columns=["z", "x", "w"])
    y = X.x > 0
    X.loc[:11, "x"] = -999
    for size in (1, "auto"):
        kept = ForwardSelector(n_features=size).fit_transform(container(X), y)
        np.testing.assert_array_equal(kept, X[["x"]])
