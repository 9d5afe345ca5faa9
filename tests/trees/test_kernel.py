"""The kernels against their plain twins."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss, mean_pinball_loss, mean_squared_error

from fastuml._data.dataset import check_dataset
from fastuml.trees import Bagging, BoostedClassifier, BoostedRegressor, _bagging, tree_matrix
from fastuml.trees._features import bin_rows, cut_columns
from fastuml.trees._weights import scale_weights
from tests.reference import trees as reference

OPTIONS = {"n_trees": 4, "max_leaves": 6, "learning_rate": 0.5, "n_bags": 1, "random_state": 0}


@pytest.fixture
def plans(monkeypatch):
    """Turn all sampling off, and collect the plans."""
    made, make_plan = [], _bagging.make_plan

    def unsampled(*arguments):
        plan = make_plan(*arguments)
        kernel = plan.kernel | {"sample_size": 1e30, "max_bins": 256}
        made.append(replace(plan, features_per_tree=4, kernel=kernel))
        return made[-1]

    monkeypatch.setattr(_bagging, "make_plan", unsampled)
    return made


@pytest.mark.parametrize(
    ("loss", "n_classes"),
    [("logistic", 2), ("softmax", 3), ("softmax", 4), ("squared", 0), ("quantile", 0)],
)
def test_the_twin_grows_the_same_trees(rng, plans, loss, n_classes):
    X, weights = rng.integers(9, size=(300, 4)).astype(float), rng.uniform(0.5, 2, 300)
    y = X[:, 0] * (X[:, 1] > 3) - X[:, 2] + rng.normal(size=300)
    X[rng.random(300) < 0.3 * (y > 0), 2] = X[rng.random(300) < 0.1, 0] = np.nan
    if n_classes:
        model, y = BoostedClassifier(**OPTIONS), y.argsort().argsort() * n_classes // 300
    else:
        model = BoostedRegressor(loss, quantile=0.7 if loss == "quantile" else None, **OPTIONS)
    forest = model.fit(X, y, weights)._forest
    settings, weights = plans[0].kernel, scale_weights(weights)
    settings = settings | {"l2_per_dispersion": settings["l2_per_dispersion"] / forest.scale**2}
    scores, columns = reference.boost(X, y, weights, forest.intercept, loss, 4, 6, settings)
    assert forest.features.columns[forest.splits[..., 1]].tolist() == columns
    np.testing.assert_allclose(forest.scores(X), scores, atol=1e-3 if n_classes > 2 else 1e-4)


@pytest.mark.parametrize(
    ("model", "n_classes", "measure"),
    [
        (BoostedClassifier(**OPTIONS), 2, log_loss),
        (BoostedClassifier(**OPTIONS), 11, log_loss),
        (BoostedRegressor(**OPTIONS), 0, mean_squared_error),
        (
            BoostedRegressor("absolute", **OPTIONS),
            0,
            lambda *a, **k: 2 * mean_pinball_loss(*a, **k),
        ),
    ],
)
def test_history_and_bag_scores_are_those_of_the_model(rng, model, n_classes, measure):
    X, weights = rng.normal(size=(700, 5)), rng.uniform(0.5, 2, 700)
    y = 50 * (X[:, 0] + rng.normal(size=700))
    y = y.argsort().argsort() * n_classes // 700 if n_classes else y
    bagging = Bagging(model, check_dataset(X, y, model._find_task(y), weights))
    parts = {"training_loss": np.arange(500), "validation_loss": np.arange(500, 700)}
    bag = bagging.fit_bag(*parts.values(), 0)
    fitted = bagging.assemble([bag])
    for name, rows in parts.items():
        output = (fitted.predict_proba if n_classes else fitted.predict)(X[rows])
        expected = measure(y[rows], output, sample_weight=weights[rows])
        assert bag.history[name][-1] == pytest.approx(expected, rel=2e-4)
        scores = fitted._scores(X[rows]) if n_classes else output
        np.testing.assert_allclose(bag.scores(rows), scores, atol=2e-3 if n_classes > 2 else 1e-12)


@pytest.mark.parametrize("n_rows", [700, 70_000])  # the second has two trees a round
def test_an_extended_bag_goes_on_from_its_best_round(rng, n_rows):
    X = rng.normal(size=(n_rows, 3))
    y, reports = X[:, 0] + rng.normal(size=n_rows), []
    model = BoostedRegressor(n_bags=1, random_state=0)
    bagging = Bagging(model, check_dataset(X, y, model._find_task(y)))
    train, stop = np.split(np.arange(n_rows), [n_rows // 8 * 7])
    plain = bagging.fit_bag(train, stop, 0)
    bag = bagging.fit_bag(train, stop, 0, report=lambda _, x: reports.append(x), extends=True)
    assert bag.n_trees == pytest.approx(plain.n_trees * 4 / 3, abs=2)
    np.testing.assert_array_equal(bag.scores(stop), plain.scores(stop))
    loss = mean_squared_error(y, bagging.assemble([bag]).predict(X))
    assert bagging.targets.to_losses(reports[-1]) == pytest.approx(loss, rel=1e-4)


@pytest.mark.parametrize("n_classes", [0, 2, 5])
def test_the_stored_arrays_mean_what_they_say(rng, n_classes):
    X = pd.DataFrame({"x": rng.normal(size=900), "kind": rng.choice([*"abcdefg", None], 900)})
    X["z"], X["same"] = rng.normal(size=900).astype(np.float32), 1.0
    y = X["x"] * X["kind"].isin([*"ace"]) + X["z"] + rng.normal(size=900)
    X.loc[y > 2, "x"] = np.nan
    kind = BoostedClassifier if n_classes else BoostedRegressor
    model = kind(n_trees=6, n_bags=2, random_state=0)
    model.fit(X, pd.qcut(y, n_classes, labels=False) if n_classes else y)
    query = X[:300].copy()
    query.loc[:2, "kind"], query.loc[2:4, "z"] = "unseen", np.nan
    matrix, forest = tree_matrix(model._schema.read(query)), model._forest
    scores, contributions = zip(
        *(reference.explain(forest, row) for row in matrix[:25]), strict=True
    )
    for n_rows in (1, 3, 25, 300):
        np.testing.assert_allclose(forest.scores(matrix[:n_rows])[:25], scores[:n_rows], atol=1e-6)
    np.testing.assert_allclose(forest.contributions(matrix[:25], None), contributions, atol=1e-9)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_bins_count_the_cuts_below(rng, dtype):
    n_rows, huge = 5000, np.finfo(dtype).max
    columns = [
        rng.normal(size=n_rows),
        rng.integers(255, size=n_rows),
        rng.exponential(size=n_rows) * (rng.random(n_rows) < 0.2),
        rng.choice([-huge, 0, huge / 2, huge, np.nan], n_rows),
        1 + np.finfo(dtype).eps * rng.integers(4, size=n_rows),
    ]
    X = np.column_stack(columns).astype(dtype)
    features = cut_columns(X, np.arange(n_rows), np.arange(5), 1)
    bins = bin_rows(features, X, None, 1)[:, :n_rows]
    for x, own, table in zip(
        X.T, bins, np.split(features.tables, features.starts[1:-1]), strict=True
    ):
        np.testing.assert_array_equal(own, np.where(np.isnan(x), 0, 1 + table.searchsorted(x)))
    counts = [len(np.unique(own)) for own in bins]
    assert [counts[1], *counts[3:]] == [255, 5, 4]  # a bin for each distinct value
    assert min(counts[0], counts[2]) > 200  # the zeros do not use up the bins
    assert np.bincount(bins[0]).max() < 2 * n_rows / 255


def test_a_long_tail_gets_bins_of_its_own():
    x = -1 / np.linspace(1e-4, 1, 10_000)  # -10,000, -5,000, -3,333 and so on
    cuts = cut_columns(x[:, None], np.arange(len(x)), np.arange(1), 1).tables
    assert len(set(cuts.searchsorted(x[:5]))) == 5
