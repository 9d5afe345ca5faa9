"""Requirements, intervals and the monitor against MAPIE, at the same guarantee."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import special
from sklearn.linear_model import LinearRegression

from benchmarks import tables
from benchmarks.peers.race import Race, races
from fastuml import bounds, certify, learn
from fastuml._data.dataset import check_dataset
from fastuml.certificates import (
    Monitor,
    assess_classifier,
    assess_regressor,
    check_goal,
    make_holdout,
)

DELTA = 0.05


class Known:
    """The Bayes classifier of `_gaussians`, which takes next to no time."""

    classes_ = np.array([0, 1])

    def predict(self, X: np.ndarray) -> np.ndarray:
        return (X[:, 0] > 0).astype(int)

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return special.expit(np.outer(X[:, 0], [-2, 2]))


def _gaussians(n: int, seed: int, share: float = 0.5) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(seed)
    y = (rng.random(n) < share).astype(int)
    X = rng.normal(size=(n, 10))
    X[:, 0] += 2 * y - 1
    return X, y


def _controller(predict_proba: Any, target: float, **options: Any) -> Any:
    from mapie.risk_control import BinaryClassificationController

    return BinaryClassificationController(predict_proba, "recall", target, 1 - DELTA, **options)


@races
def requirements() -> Iterator[Race]:
    from lightgbm import LGBMClassifier

    (X, y), (X_new, y_new) = _gaussians(10_000, 0, 0.2), _gaussians(100_000, 1, 0.2)

    def theirs() -> Any:
        model = LGBMClassifier(n_jobs=2, verbose=-1).fit(X[:8000], y[:8000])
        return _controller(model.predict_proba, 0.9).calibrate(X[8000:], y[8000:])

    def quality(model: Any) -> str:
        flagged = model.predict(X_new) == 1
        return f"recall {flagged[y_new == 1].mean():.3f}, precision {y_new[flagged].mean():.3f}"

    yield Race(
        "`learn(require=)`, 90% recall, 10,000 × 10",
        "LightGBM and MAPIE's `BinaryClassificationController`",
        lambda: learn(X, y, require={"recall": {1: 0.9}}).model,
        theirs,
        10,
        quality,
    )
    yield _at_one_threshold("`certify(require=)`, 100,000 rows", X_new, y_new)


def _at_one_threshold(job: str, X: np.ndarray, y: np.ndarray, **options: Any) -> Race:
    model, at_half = Known(), {"list_predict_params": np.array([0.5])}
    return Race(
        job,
        "MAPIE's `BinaryClassificationController`, at one threshold",
        lambda: certify(model, X, y, require={"recall": {1: 0.8}}, **options).met,
        lambda: bool(
            _controller(model.predict_proba, 0.8, **at_half)
            .calibrate(X, y)
            .valid_predict_params.size
        ),
        10,
        lambda is_met: "met" if is_met else "not met",
    )


@races
def steps() -> Iterator[Race]:
    """The guarantee alone: both sides get a fitted model and its holdout, and seek no copies.

    Our steps are those that `learn` takes. They also bound the cost, or the miss rate, and measure
    a monitor's baseline.
    """
    from mapie.regression import SplitConformalRegressor

    (X, y), model = _gaussians(110_000, 1, 0.2), Known()
    job = "`certify(require=, group_duplicates=False)`, 100,000 rows"
    yield _at_one_threshold(job, X[10_000:], y[10_000:], group_duplicates=False)

    data = check_dataset(X, y, "classification")
    holdout, goal = (
        make_holdout(data, test_size=100_000),
        check_goal(data.labels, require={"recall": {1: 0.9}}),
    )
    X_held, y_held = X[holdout.test], y[holdout.test]
    folds = holdout.train, model.predict_proba(X[holdout.train])
    thresholds = {"list_predict_params": np.linspace(0.2, 0.58, 20)}
    yield Race(
        "Learn-then-Test alone, 90% recall, up to 20 rules, 100,000 rows",
        "MAPIE's `BinaryClassificationController`, at 20 thresholds",
        lambda: (
            assess_classifier(goal, holdout, None, model.predict_proba(X_held), folds).predicted
        ),
        lambda: (
            _controller(model.predict_proba, 0.9, **thresholds)
            .calibrate(X_held, y_held)
            .predict(X_held)
        ),
        10,
        lambda flagged: (
            f"recall {flagged[y_held == 1].mean():.3f}, precision {y_held[flagged == 1].mean():.3f}"
        ),
    )

    targets = X[:, 0] + np.random.default_rng(2).normal(size=len(X))
    split = make_holdout(check_dataset(X, targets, "regression"), test_size=100_000)
    line, covers = (
        LinearRegression().fit(X[split.train], targets[split.train]),
        check_goal(None, coverage=0.9),
    )
    X_split, y_split, level = X[split.test], targets[split.test], _level_for(100_000)
    yield Race(
        "The conformal threshold alone, 100,000 rows",
        "MAPIE's split conformal",
        lambda: 2 * assess_regressor(covers, split, line.predict(X_split)).threshold,
        lambda: np.ptp(
            SplitConformalRegressor(line, level)
            .conformalize(X_split, y_split)
            .predict_interval(X[:1])[1]
        ),
        10,
        lambda width: f"width {width:.4g}",
    )


def _level_for(n: int) -> float:
    """MAPIE promises coverage on average. This level promises 0.9 with probability 1 − δ."""
    misses = np.flatnonzero(bounds.binomial_upper(np.arange(n), n, DELTA) <= 0.1)[-1]
    return float((n - misses - 0.5) / (n + 1))


def _intervals(name: str) -> Iterator[Race]:
    from lightgbm import LGBMRegressor
    from mapie.regression import ConformalizedQuantileRegressor, SplitConformalRegressor

    X, y, X_new, y_new = tables.load(name)
    levels = {name: X[name].astype("category").dtype for name in X.select_dtypes(exclude="number")}
    coded, coded_new = (
        each.assign(
            **{name: each[name].astype(kind).cat.codes for name, kind in levels.items()}
        ).to_numpy(float)
        for each in (X, X_new)
    )
    n_train = round(0.8 * len(y))
    level = _level_for(len(y) - n_train)

    def theirs(kind: Any, **options: Any) -> np.ndarray:
        peer = kind(LGBMRegressor(n_jobs=2, verbose=-1, **options), level, prefit=False)
        peer.fit(coded[:n_train], y[:n_train]).conformalize(coded[n_train:], y[n_train:])
        return peer.predict_interval(coded_new)[1][:, :, 0]

    def quality(ends: np.ndarray) -> str:
        is_covered = (ends[:, 0] <= y_new) & (y_new <= ends[:, 1])
        return f"coverage {is_covered.mean():.3f}, width {np.mean(ends[:, 1] - ends[:, 0]):.4g}"

    for peer, job in [
        ("split conformal", lambda: theirs(SplitConformalRegressor)),
        (
            "quantile regression",
            lambda: theirs(ConformalizedQuantileRegressor, objective="quantile", alpha=0.5),
        ),
    ]:
        yield Race(
            f"`learn` and `predict_interval`, {name}",
            f"LightGBM and MAPIE's {peer}",
            lambda: learn(X, y, task="regression").model.predict_interval(X_new),
            job,
            10,
            quality,
        )


@races
def intervals() -> Iterator[Race]:
    for name in ("wages", "houses"):
        yield from _intervals(name)


@races
def monitor() -> Iterator[Race]:
    """The error rate rises from 0.10 to 0.20 at row 5,000. Both watch for the same limit."""
    from mapie.exchangeability_testing import RiskMonitoring

    model, rng = Known(), np.random.default_rng(0)

    def draw(rates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        X = rng.normal(size=(len(rates), 1))
        return X, model.predict(X) ^ (rng.random(len(rates)) < rates)

    holdout, rates = draw(np.full(2000, 0.1)), np.repeat([0.1, 0.2], 5000)
    streams, limit = [draw(rates) for _ in range(3)], Monitor(model, *holdout).limit
    batches = np.split(np.arange(len(rates)), 2)  # MAPIE goes through its whole history each time

    def ours(X: np.ndarray, y: np.ndarray) -> float:
        watching = Monitor(model, *holdout)
        for rows in batches:
            watching.update(X[rows], y[rows])
        return watching.alarms[0].row if watching.alarms else np.inf

    def theirs(X: np.ndarray, y: np.ndarray) -> float:
        # It spends half of its level on the stream, and the other half on a threshold.
        watching = RiskMonitoring("accuracy", 2 * DELTA, threshold=limit, warn=False)
        for rows in batches:
            watching.update(y[rows], model.predict(X[rows]))
        is_raised = watching.online_risk_lower_bound_sequence_history > limit
        return is_raised.argmax() + 1 if is_raised.any() else np.inf

    yield Race(
        "`Monitor`, three streams of 10,000 rows",
        "MAPIE's `RiskMonitoring`",
        lambda: [ours(*stream) for stream in streams],
        lambda: [theirs(*stream) for stream in streams],
        10,
        lambda rows: f"alarm {np.median(rows) - 5000:,.0f} rows after the change",
    )
