"""Small problems with a known truth."""

import numpy as np
import pandas as pd

from fastuml.costs import cost_matrix

LOPSIDED = cost_matrix(["a", "b", "c"], miss={"c": 6})
WITH_ACTION = cost_matrix(["a", "b", "c"], miss={"c": 6}, actions={"ask": 0.3})


def blobs(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    codes = rng.choice(3, n_rows, p=[0.5, 0.35, 0.15])
    X = (rng.normal(size=(n_rows, 3)) + 2 * np.eye(3)[codes]) * [1, 1000, 0.001]
    return X, np.array(["a", "b", "c"])[codes]


def texts(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.choice(["a", "b", "c"], n_rows)
    words = rng.integers(300, size=(n_rows, 6))
    pairs = zip(y, words, strict=True)
    return [f"{c}{row[0] % 3} w{' w'.join(map(str, row))}" for c, row in pairs], y


def frame(n_rows, seed=0):
    (X, y), words = blobs(n_rows, seed), texts(n_rows, seed + 1)[0]
    size = np.where(np.arange(n_rows) % 9, X[:, 0], np.nan)
    sign = np.where(X[:, 1] > 900, "plus", "zero")
    return pd.DataFrame({"size": size, "sign": sign, "note": words}), y


def checkerboard(n_rows, seed=0):
    """No linear model beats a coin. The least possible error rate is 0.05."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(-1, 1, (n_rows, 3)), columns=["u", "v", "noise"])
    return X, ((X.u > 0.2) ^ (X.v > -0.2) ^ (rng.random(n_rows) < 0.05)).to_numpy()


def loans(n_rows, seed=0):
    """Debt and a rented home raise the risk, marriage lowers it, and the rest is noise."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "debt": rng.normal(size=n_rows),
            "status": rng.choice(["married", "single"], n_rows, p=[0.7, 0.3]),
            "home": rng.choice(["owns", "rents", "other"], n_rows),
            "shoe": np.where(np.arange(n_rows) < 2, np.nan, rng.normal(size=n_rows)),
            "amount": rng.uniform(100, 1000, n_rows).round(),
        }
    )
    logits = 2 * X.debt - 1.2 * (X.status == "married") + 1.5 * (X.home == "rents") - 1
    return X, np.where(logits + rng.logistic(size=n_rows) > 0, "bad", "good")


def rows_of(X, rows):
    return [X[row] for row in rows] if isinstance(X, list) else getattr(X, "iloc", X)[rows]
