"""All of `learn` against one fit of default LightGBM, and against FLAML with 20 seconds.

The peers get the very rows that `learn` trains on, and all are judged on the table's test rows.
The time of `learn` includes its holdout, validation, diagnosis and certificate.
"""

import warnings
from functools import partial

import numpy as np
from scipy.stats import gmean
from sklearn.model_selection import train_test_split

from benchmarks import datasets, tables
from benchmarks.peers.race import Race, races
from benchmarks.peers.trees import THREADS, Problem, Timed, print_means
from fastuml.workflow import learn

FLAML_SECONDS = 20
FLAML_TABLES = ("attrition", "beps", "birds", "storms", "letter", "houses", "movies", "scorecard")
RECORD_TABLES = ("attrition", "storms", "leaves", "houses")


class Table:
    """A real table: raw for `learn`, and with categories and its training rows for a peer."""

    def __init__(self, name):
        self.raw, self.name = tables.load(name), name
        self.is_regression = name in tables.REGRESSION
        self.report = self.ours()
        X, y, X_test, y_test = tables.with_categories(self.raw)
        rows = np.delete(np.arange(len(y)), self.report.test_indices)
        self.peer = Problem(name, datasets.Split(X.take(rows, axis=0), y[rows], X_test, y_test))

    def ours(self):
        time = np.arange(len(self.raw.y)) if self.name in tables.IN_TIME_ORDER else None
        task = "regression" if self.is_regression else "classification"
        return learn(self.raw.X, self.raw.y, task=task, time=time, n_jobs=THREADS)

    def flaml(self):
        from flaml import AutoML

        model = AutoML(
            task="regression" if self.is_regression else "classification",
            metric="mse" if self.is_regression else "accuracy",
            time_budget=FLAML_SECONDS,
            n_jobs=THREADS,
            seed=0,
            verbose=0,
        )
        with warnings.catch_warnings(action="ignore"):
            model.fit(self.peer.X.copy(), self.peer.y)
        return model

    def error(self, result):
        """The error rate, or the squared error, of a report or of a peer's model."""
        if self.is_regression:
            return np.mean((self._ask(result, "predict") - self.raw.y_test) ** 2)
        return self._cost(result, 1)

    def lopsided_cost(self, result):
        return np.nan if self.is_regression else self._cost(result, 10)

    def quality(self, result):
        return f"{self.error(result):.4g}"

    def _cost(self, result, miss):
        """The Bayes action's cost, if mistakes in the rarest quarter of classes cost `miss`."""
        counts = np.bincount(self.peer.y)
        costs = 1 - np.eye(len(counts))
        costs[counts.argsort()[: max(1, len(counts) // 4)]] *= miss
        decisions = (self._ask(result, "predict_proba") @ costs).argmin(axis=1)
        return costs[self.peer.y_test.clip(max=len(counts) - 1), decisions].mean()

    def _ask(self, result, method):
        if hasattr(result, "certificate"):
            return getattr(result.model, method)(self.raw.X_test)
        return getattr(result, method)(self.peer.X_test)


def race_tables(names, peer_name, fit_peer, target):
    ratios, costs = [], []
    for table in map(Table, names):
        ours, peer = Timed(table.ours), Timed(partial(fit_peer, table))
        yield Race(f"`learn`: {table.peer}", peer_name, ours, peer, None, table.quality)
        results = ours.model, peer.model
        ratios.append((peer.seconds / ours.seconds, np.divide(*map(table.error, results))))
        costs.append(np.divide(*map(table.lopsided_cost, results)))
    print_means("`learn`", peer_name, ratios, target)
    costs = np.array(costs)[~np.isnan(costs)]
    summary = f"{gmean(costs):.3f} of the cost, most {costs.max():.3f}"
    print(f"| `learn`, lopsided costs: mean of {len(costs)} | {peer_name} | | | | | {summary} |")


@races
def lightgbm():
    def fit(table):
        return table.peer.default_lightgbm()

    yield from race_tables(tables.NAMES, "one default LightGBM fit", fit, "0.5x, at 0.96")


@races
def flaml():
    yield from race_tables(FLAML_TABLES, f"FLAML, {FLAML_SECONDS} s", Table.flaml, "30x, at 1")


@races
def one_record():
    for table in map(Table, RECORD_TABLES):
        ours = partial(table.report.model.predict, table.raw.X_test[:1].to_dict("records")[0])
        theirs = partial(table.peer.default_lightgbm().predict, table.peer.X_test[:1])
        yield Race(f"One record of {table.peer}", "LightGBM, a one-row frame", ours, theirs, 20)


def split(X, y):
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.25, random_state=0)
    return datasets.Split(X, y, X_test, y_test)


def customers(n_rows):
    """Numbers with gaps, categories and text, each of which says something about the label."""
    import pandas as pd

    rng = np.random.default_rng(0)
    y = rng.integers(3, size=n_rows)
    words = (3000 ** rng.random((n_rows, 12))).astype(int)
    words[:, 0] += 50 * y
    income = np.where(rng.random(n_rows) < 0.1, np.nan, rng.lognormal(10 + 0.2 * y, 0.5))
    columns = {
        "age": rng.normal(40 + 3 * y, 10).round(),
        "income": income,
        "plan": np.array(["basic", "plus", "pro", "team"])[rng.binomial(3, 0.3 + 0.1 * y)],
        "city": [f"city{code}" for code in rng.integers(200, size=n_rows)],
        "comment": [" ".join(f"w{word}" for word in row) for row in words],
    }
    return pd.DataFrame(columns), y
