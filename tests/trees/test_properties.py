"""Whatever the shape and the values, a fit gives finite scores that its contributions add up to."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from fastuml.trees import BoostedClassifier, BoostedRegressor


def draw_column(rng, n_rows):
    values = rng.integers(rng.choice([1, 2, 40, 5000]), size=n_rows) * 10.0 ** rng.integers(-30, 30)
    values[rng.random(n_rows) < rng.choice([0, 0.9])] = 0
    values[rng.random(n_rows) < rng.choice([0, 0, 0.3, 1])] = np.nan
    return values


def draw_problem(rng):
    n_rows = rng.choice([5, 6, 40, 255, 256, 257, 1500])
    X = np.column_stack([draw_column(rng, n_rows) for _ in range(rng.choice([1, 3, 4, 9]))])
    signal = np.nan_to_num(X[:, 0]).argsort().argsort() / n_rows + 0.1 * rng.random(n_rows)
    if (container := rng.integers(4)) == 0:
        X = pd.DataFrame(X).assign(level=pd.Categorical(rng.integers(n_rows // 3 + 1, size=n_rows)))
        X["row"] = np.arange(n_rows) % 2
    elif container < 3:
        X = sparse.csr_array(X) if container == 1 else np.asfortranarray(X, np.float32)
    options = {
        "n_trees": ["auto", 1, 6][rng.integers(3)],
        "max_leaves": ["auto", 2, 256][rng.integers(3)],
        "learning_rate": ["auto", 1][rng.integers(2)],
        "n_bags": ["auto", 1, 2][rng.integers(3)],
        "random_state": 0,
    }
    weights = [None, rng.lognormal(0, 15, n_rows)][rng.integers(2)]
    if n_classes := rng.choice([0, 0, 1, 2, 3, 20]):
        y = (signal / 1.1 * min(n_classes, n_rows // 2)).astype(int)
        return BoostedClassifier(**options), X, y, weights
    quantile = [None, 0.001, 0.5][rng.integers(3)]
    model = BoostedRegressor("quantile" if quantile else "squared", quantile=quantile, **options)
    return model, X, signal ** rng.choice([1, 60]), weights


@pytest.mark.parametrize("seed", range(60))
def test_random_problems(seed):
    model, X, y, weights = draw_problem(np.random.default_rng(seed))
    model.fit(X, y, weights)
    method = "predict" if isinstance(model, BoostedRegressor) else "decision_function"
    scores = getattr(model, method)(X)
    assert np.isfinite(scores).all()
    assert np.isfinite(model.feature_importances_).all()
    np.testing.assert_array_equal(getattr(pickle.loads(pickle.dumps(model)), method)(X), scores)
    np.testing.assert_allclose(getattr(model, method)(X[2:4]), scores[2:4], rtol=1e-12)
    contributions, base = model.contributions(X)
    total = (base + contributions.sum(axis=1)).reshape(scores.shape)
    np.testing.assert_allclose(total, scores, atol=1e-6 * (1 + abs(scores).max()))
