"""Boosted trees against LightGBM and XGBoost, with scikit-learn's and CatBoost beside them.

Everybody gets the same frames and two threads. The peers stop early on an eighth of the rows, as
one of our bags does, at a learning rate of 0.1 and a patience of 20 trees.
"""

import warnings
from functools import partial
from time import perf_counter

import numpy as np
from scipy.stats import gmean
from sklearn import ensemble
from sklearn.datasets import make_classification

from benchmarks import tables
from benchmarks.datasets import Split
from benchmarks.peers.race import Race, races
from fastuml._data.folds import draw_folds
from fastuml.trees import BoostedClassifier, BoostedRegressor

MAX_TREES, PATIENCE, THREADS = 3000, 20, 2
PREDICTED = ("nass", "storms", "movies")  # on which `predict` is timed


class Problem:
    """A table as all libraries read it, and each library's way to fit it."""

    def __init__(self, name, split=None):
        self.name, self.is_regression = name, name in tables.REGRESSION
        self.X, self.y, self.X_test, self.y_test = split or tables.with_categories(
            tables.load(name)
        )
        self.n_classes, codes = 0, None
        if not self.is_regression:
            labels, firsts, codes = np.unique(self.y, return_index=True, return_inverse=True)
            self.y, self.y_test = codes, labels.searchsorted(self.y_test)
            self.n_classes = len(labels)
        is_held = np.zeros(len(self.y), bool)
        is_held[draw_folds(8, len(self.y), codes=codes).tests[0]] = True
        if self.n_classes:
            is_held[firsts] = False  # the peers must meet every class
        self.train, self.held = ((self.X[rows], self.y[rows]) for rows in (~is_held, is_held))

    def __str__(self):
        target = f"{self.n_classes} classes" if self.n_classes else "regression"
        return "{}, {:,} × {}, {}".format(self.name, *self.X.shape, target)

    def loss(self, model):
        """The test rows' log loss, or squared error."""
        if self.is_regression:
            return np.mean((model.predict(self.X_test) - self.y_test) ** 2)
        chances = model.predict_proba(self.X_test)[np.arange(len(self.y_test)), self.y_test]
        return -np.log(chances.clip(1e-15)).mean()

    def quality(self, model):
        return f"loss {self.loss(model):.4g}"

    def ours(self, n_bags=1):
        kind = BoostedRegressor if self.is_regression else BoostedClassifier
        return kind(n_bags=n_bags, random_state=0, n_jobs=THREADS).fit(self.X, self.y)

    def default_lightgbm(self):
        return self._lightgbm().fit(self.X, self.y)

    def lightgbm(self):
        from lightgbm import early_stopping

        model, stop = (
            self._lightgbm(n_estimators=MAX_TREES),
            early_stopping(PATIENCE, verbose=False),
        )
        with warnings.catch_warnings(action="ignore"):  # its newest release renames eval_set
            return model.fit(*self.train, eval_set=[self.held], callbacks=[stop])

    def _lightgbm(self, **options):
        from lightgbm import LGBMClassifier, LGBMRegressor

        kind = LGBMRegressor if self.is_regression else LGBMClassifier
        return kind(n_jobs=THREADS, verbose=-1, **options)

    def xgboost(self):
        from xgboost import XGBClassifier, XGBRegressor

        model = (XGBRegressor if self.is_regression else XGBClassifier)(
            n_estimators=MAX_TREES,
            learning_rate=0.1,
            early_stopping_rounds=PATIENCE,
            enable_categorical=True,
            n_jobs=THREADS,
        )
        return model.fit(*self.train, eval_set=[self.held], verbose=False)

    def scikit_learn(self):
        kind = ensemble.HistGradientBoostingClassifier
        if self.is_regression:
            kind = ensemble.HistGradientBoostingRegressor
        model = kind(max_iter=MAX_TREES, early_stopping=True, n_iter_no_change=PATIENCE)
        return model.fit(*self.train, X_val=self.held[0], y_val=self.held[1])

    def catboost(self):
        from catboost import CatBoostClassifier, CatBoostRegressor

        model = (CatBoostRegressor if self.is_regression else CatBoostClassifier)(
            iterations=MAX_TREES,
            learning_rate=0.1,
            early_stopping_rounds=PATIENCE,
            cat_features=list(self.X.select_dtypes("category")),
            thread_count=THREADS,
            allow_writing_files=False,
            silent=True,
        )
        return model.fit(*self.train, eval_set=self.held)


class Timed:
    """A job that remembers its best time and its last result, for the means over all tables."""

    def __init__(self, job):
        self.job, self.seconds, self.model = job, np.inf, None

    def __call__(self):
        start = perf_counter()
        self.model = self.job()
        self.seconds = min(self.seconds, perf_counter() - start)
        return self.model


def print_means(job, peer, ratios, target):
    """`ratios` has, for each table, the peer's time over ours and our loss over the peer's."""
    speeds, losses = np.transpose(ratios)
    speed = f"**{gmean(speeds):.1f}x**, least {speeds.min():.1f}x"
    loss = f"{gmean(losses):.3f} of the loss, most {losses.max():.3f}"
    print(
        f"| {job}: mean of {len(ratios)} | {peer} | | | {speed} | {target} | {loss} |", flush=True
    )


def race_one_bag(problem):
    """Yield a race with the quicker peer. Return its ratio, and our loss over the better peer's."""
    ours = Timed(problem.ours)
    peers = {"LightGBM": Timed(problem.lightgbm), "XGBoost": Timed(problem.xgboost)}
    loss = min(problem.loss(peer()) for peer in peers.values())
    name, peer = min(peers.items(), key=lambda item: item[1].seconds)
    yield Race(f"One bag: {problem}", name, ours, peer, 1.5, problem.quality)
    return peer.seconds / ours.seconds, problem.loss(ours.model) / loss


@races
def one_bag():
    ratios, many_classes = [], []
    for problem in map(Problem, tables.NAMES):
        ratios.append((yield from race_one_bag(problem)))
        many_classes += ratios[-1:] * (problem.n_classes >= 4)
    peer = "the quicker, and the better, of LightGBM and XGBoost"
    print_means("One bag", peer, ratios, "3x")
    print_means("One bag, from four classes", peer, many_classes, "5x")


@races
def defaults():
    ratios = []
    for problem in map(Problem, tables.NAMES):
        ours, peer = Timed(partial(problem.ours, "auto")), Timed(problem.default_lightgbm)
        yield Race(f"Defaults: {problem}", "default LightGBM", ours, peer, None, problem.quality)
        losses = problem.loss(ours.model), problem.loss(peer.model)
        ratios.append((peer.seconds / ours.seconds, losses[0] / losses[1]))
    print_means("Defaults", "default LightGBM", ratios, "1x, at 0.90")


def million_rows_problem():
    X, y = make_classification(1_100_000, 28, n_informative=8, flip_y=0.2, random_state=0)
    X = X.astype(np.float32)
    return Problem("generated", Split(X[:-100_000], y[:-100_000], X[-100_000:], y[-100_000:]))


@races
def million_rows():
    yield from race_one_bag(million_rows_problem())


@races
def predictions():
    for problem in map(Problem, PREDICTED):
        # As arrays, which the peers read many times sooner than frames.
        X, X_test = (
            frame.apply(lambda x: x.cat.codes if x.dtype == "category" else x).to_numpy(float)
            for frame in (problem.X, problem.X_test)
        )
        problem = Problem(problem.name, Split(X, problem.y, X_test, problem.y_test))
        method = "predict" if problem.is_regression else "predict_proba"
        ours = getattr(problem.ours(), method)
        for name, fit in {"LightGBM": problem.lightgbm, "XGBoost": problem.xgboost}.items():
            theirs = getattr(fit(), method)
            for rows, target in [(X_test, 3), (X_test[:1], 30)]:
                job = f"Predict {len(rows):,} of {problem.name}"
                yield Race(job, name, partial(ours, rows), partial(theirs, rows), target)


@races
def other_peers():
    for name, method in {
        "scikit-learn": Problem.scikit_learn,
        "CatBoost": Problem.catboost,
    }.items():
        for problem in map(Problem, ("nass", "beps", "wages")):  # CatBoost refuses missing levels
            theirs = partial(method, problem)
            yield Race(f"One bag: {problem}", name, problem.ours, theirs, None, problem.quality)
