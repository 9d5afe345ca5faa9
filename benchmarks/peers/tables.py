"""`TableEncoder` against the scikit-learn pipeline that gives the same features."""

from functools import partial

import numpy as np
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks.peers.race import Race, races
from fastuml.preprocessing import TableEncoder

PEER = "scikit-learn's `ColumnTransformer`"


def mixed_frame(n_rows, n_numbers=12, n_categories=8):
    """Numbers with gaps, and categories of 2 to 300 levels."""
    import pandas as pd

    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(n_rows, n_numbers))
    numbers[rng.random(numbers.shape) < 0.05] = np.nan
    sizes = np.geomspace(2, 300, n_categories).astype(int)
    levels = {f"c{j}": rng.integers(size, size=n_rows) for j, size in enumerate(sizes)}
    return pd.DataFrame(numbers).add_prefix("x").join("level" + pd.DataFrame(levels).astype(str))


def column_transformer(X):
    numbers = [name for name in X if name.startswith("x")]
    return make_column_transformer(
        (make_pipeline(SimpleImputer(add_indicator=True), StandardScaler()), numbers),
        remainder=OneHotEncoder(handle_unknown="ignore"),
    )


@races
def encoding():
    for n_rows in (2000, 100_000):
        X = mixed_frame(n_rows)
        jobs = (partial(each.fit_transform, X) for each in (TableEncoder(), column_transformer(X)))
        yield Race(f"Fit and encode {n_rows:,} × 20 mixed columns", PEER, *jobs)


@races
def one_record():
    X = mixed_frame(2000)
    ours, theirs = TableEncoder().fit(X), column_transformer(X).fit(X)
    jobs = partial(ours.transform, X.iloc[0].to_dict()), partial(theirs.transform, X[:1])
    yield Race("Encode one record of 20 columns", f"{PEER}, on a one-row frame", *jobs)
