"""The models among which `learn` chooses."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from inspect import signature
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import ParameterGrid
from sklearn.pipeline import Pipeline

from fastuml._data.types import Array, Matrix
from fastuml._linear.moments import measure
from fastuml._linear.sgd.tuning import default_epochs, typical_cost
from fastuml.costs import CostMatrix
from fastuml.multiclass import MulticlassSGD
from fastuml.naive_bayes import BernoulliNB, GaussianNB, MultinomialNB
from fastuml.ridge import Ridge
from fastuml.workflow._calibration import has_scores

_SURVEYED_CELLS = 1 << 20
_PATIENT_STEPS = 400_000  # nearly separable classes need large weights, which take long to grow
_MOST_DECOMPOSED = 2000  # rows or features; beyond, each ridge penalty needs a solve of its own


@dataclass(frozen=True)
class Candidate:
    """An unfitted model.

    Attributes
    ----------
    calibrates : whether its scores are made to decide, where the costs call for that
    wins_ties : whether it is preferred to a model that is not clearly better
    stronger : the next of its grid, tried only if a stronger penalty might do better
    slower : a longer fit, tried only if this one is the best of its grid and errs in training
    """

    name: str
    estimator: Any
    calibrates: bool = False
    wins_ties: bool = False
    stronger: "Candidate | None" = None
    slower: "Candidate | None" = None


def costs_decide(cost: CostMatrix) -> bool:
    """Whether the best decision can be other than the likeliest class."""
    mistakes = cost.values[np.eye(len(cost.labels), len(cost.outcomes)) == 0]
    return bool(cost.actions or np.ptp(mistakes))


def default_classifiers(
    X: Matrix, codes: Array, cost: CostMatrix | None, seed: int
) -> Iterator[Candidate]:
    """Logistic and hinge SGD and naive Bayes, over grids that follow the scale of `X`.

    `cost` has a row for each of the `codes`. Of two that tie, the earlier is chosen.
    """
    unit, width, epochs = _survey(X)
    # With the signal spread over all of a row's features, the best penalty grows with their number.
    strengths = [each for each in (1000, 100, 10, 1) if each <= max(100, 2 * width)]
    # The generalized hinge has no score for an action, so then a plain one is calibrated.
    own = cost if cost is not None and costs_decide(cost) and not cost.actions else None
    margin = 1.0 if own is None else typical_cost(own.values, codes, None)

    def sgd(loss: str, cost: CostMatrix | None, alpha: Any, epochs: Any = "auto") -> Candidate:
        model = MulticlassSGD(loss, cost=cost, alpha=alpha, epochs=epochs, random_state=seed)
        name = f"{loss} SGD, {_describe({'alpha': alpha})}"
        return Candidate(name, model, calibrates=cost is None, wins_ties=loss == "logistic")

    def grid(loss: str, cost: CostMatrix | None, scale: float) -> Candidate:
        stronger = None
        for strength in strengths:
            # The stronger the penalty, the sooner SGD settles.
            fewer = max(epochs // (4 if strength > 1 else 2), min(epochs, 4))
            step = sgd(loss, cost, _rounded(strength * scale), fewer)
            stronger = replace(step, stronger=stronger)
        return replace(sgd(loss, cost, "auto"), stronger=stronger)

    scale, slower = unit / len(codes), None
    if not sparse.issparse(X) and len(codes) <= _PATIENT_STEPS // 30:
        patient = min(300, _PATIENT_STEPS // len(codes))
        slower = sgd("logistic", None, _rounded(scale / 100), patient)
    yield replace(grid("logistic", None, scale), slower=slower)
    yield grid("hinge", own, scale / margin)

    bayes: Any
    if sparse.issparse(X) and X.data.min(initial=0) >= 0:
        bayes, parameter, values = MultinomialNB, "alpha", np.sqrt(unit) * np.array([1, 0.1, 0.01])
    elif sparse.issparse(X) or np.isin(X[:200], (0, 1)).all():
        bayes, parameter, values = BernoulliNB, "alpha", np.array([1, 0.1])
    else:
        bayes, parameter, values = GaussianNB, "var_smoothing", np.array([0.1, 0.001])
    for value in values:
        setting = {parameter: _rounded(value)}
        yield Candidate(
            f"{bayes.__name__}, {_describe(setting)}", bayes(**setting), calibrates=True
        )


def default_regressors(X: Matrix) -> Iterator[Candidate]:
    """Ridge, from almost total shrinkage to almost none."""
    is_large = sparse.issparse(X) and min(X.shape) > _MOST_DECOMPOSED
    strengths = np.geomspace(1000, 1, 4) if is_large else np.geomspace(1e4, 1e-3, 15)
    for alpha in map(_rounded, strengths * _survey(X)[0]):
        yield Candidate(f"Ridge, {_describe({'alpha': alpha})}", Ridge(alpha))


def given_candidates(given: Any) -> list[Candidate]:
    """From an estimator, an (estimator, grid) pair, or a list or dict of those."""
    if hasattr(given, "fit") or _is_pair(given):
        given = [given]
    named = given.items() if isinstance(given, Mapping) else ((None, each) for each in given)
    found = []
    for name, item in named:
        estimator, grid = item if _is_pair(item) else (item, {})
        if not hasattr(estimator, "predict") or isinstance(estimator, type):
            raise ValueError(
                f"candidates must hold estimators or (estimator, grid) pairs, not {estimator!r}."
            )
        for setting in ParameterGrid(grid):
            model = clone(estimator)
            model.set_params(**clone(setting, safe=False))
            refuse_frozen(model, "candidates")
            last = model[-1] if isinstance(model, Pipeline) else model
            title = (
                str(name)
                if name is not None
                else _title(last, {key.split("__")[-1] for key in setting})
            )
            is_cost_blind = getattr(last, "cost", None) is None
            full = f"{title}, {_describe(setting)}" if setting else title
            found.append(Candidate(full, model, is_cost_blind and has_scores(last)))
    if not found:
        raise ValueError("candidates is empty.")
    return found


def refuse_frozen(estimator: Any, name: str) -> None:
    """A part that stays fitted when cloned may have met the holdout."""
    for part in (estimator, *estimator.get_params().values()):
        if isinstance(part, FrozenEstimator):
            raise ValueError(
                f"{name} holds a frozen {type(part.estimator).__name__}, which may have met the "
                "holdout. Pass it unfitted or, if it was fitted on other rows, apply it beforehand."
            )


def share_one_unit(X: Array) -> bool:
    """Whether the columns are alike in range, as pixels are, so that scaling would add nothing."""
    ranges = np.ptp(X[:: X.size // (4 * _SURVEYED_CELLS) + 1], axis=0)
    if not len(ranges := ranges[ranges > 0]):
        return False
    return bool(np.median(ranges) >= ranges.max() / 2 and ranges.min() >= ranges.max() / 256)


def _survey(X: Matrix) -> tuple[float, float, int]:
    """A feature's variance, a row's features (if sparse, its non-zeros), and SGD's usual epochs."""
    rows = np.arange(0, X.shape[0], X.size // _SURVEYED_CELLS + 1)
    moments = measure(X, rows, None)
    variances = moments["scatter"] / len(rows)
    is_sparse = sparse.issparse(X)
    width = max(1, moments["non_zeros"] / len(rows) if is_sparse else np.count_nonzero(variances))
    moments["non_zeros"] = moments["non_zeros"] * X.shape[0] // len(rows)
    moments["n_rows"] = X.shape[0]
    return float(variances.sum() / width) or 1.0, float(width), default_epochs(moments)


def _title(model: Any, leaving_out: set[str]) -> str:
    """The model's class, and those of its simple parameters that are not the default."""
    defaults = signature(type(model)).parameters
    changed = {
        name: value
        for name, value in model.get_params(deep=False).items()
        if name in defaults.keys() - leaving_out
        and isinstance(value, str | Real)
        and repr(value) != repr(defaults[name].default)
    }
    return ", ".join(filter(None, [type(model).__name__, _describe(changed)]))


def _is_pair(item: Any) -> bool:
    return isinstance(item, tuple) and len(item) == 2 and isinstance(item[1], Mapping | list)


def _rounded(value: float) -> float:
    return float(f"{value:.2g}")


def _describe(setting: Mapping[str, Any]) -> str:
    return ", ".join(
        f"{name}={value:g}" if isinstance(value, float) else f"{name}={value}"
        for name, value in setting.items()
    )
