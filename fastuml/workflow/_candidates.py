"""The models among which `learn` chooses."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from inspect import signature
from numbers import Real
from typing import Any, Literal

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import ParameterGrid

from fastuml._core.foreign import split_pipeline
from fastuml._data.dataset import Dataset
from fastuml._data.rows import take_rows
from fastuml.multiclass import MulticlassSGD
from fastuml.naive_bayes import ComplementNB, GaussianNB, MultinomialNB
from fastuml.ridge import Lasso, Ridge
from fastuml.trees import BoostedClassifier, BoostedRegressor

DEFAULT = "default"

_TEXT_PENALTY = 3.0  # for rows of length one
_SAMPLED_CELLS = 1 << 17
_MAX_DECOMPOSED = 2000  # rows or features; beyond, each ridge penalty needs a solve of its own
_MIN_WIDE_FEATURES = 50
_MAX_WIDE_ROWS_PER_FEATURE = 10
_MAX_PENALISED_ROWS_PER_FEATURE = 300  # with more, no penalty is better than another


@dataclass(frozen=True, eq=False)
class Candidate:
    """An unfitted model.

    Attributes
    ----------
    kind : "linear" for a model that `LinearPart` can hold, "text" for one that reads the texts
        alone, "trees", or "given" for the user's own
    grid : the name of a default grid, of which only the best goes past the first round
    """

    name: str
    estimator: Any
    kind: Literal["linear", "text", "trees", "given"] = "linear"
    grid: str | None = None


def linear_candidates(features: Dataset, is_text: bool, seed: int) -> Iterator[Candidate]:
    """Linear and naive Bayes models, over grids that follow the scale of the features."""
    if features.labels is None:
        yield from _regressors(features)
    elif is_text:
        yield text_candidate(features, seed, "linear")
        yield from _grid("ComplementNB", ComplementNB, "alpha", [0.1])
        yield from _grid("MultinomialNB", MultinomialNB, "alpha", [0.02])
    else:
        yield from _classifiers(features, seed)


def _regressors(features: Dataset) -> Iterator[Candidate]:
    variance, _ = _measure(features)
    is_large = sparse.issparse(features.X) and min(features.X.shape) > _MAX_DECOMPOSED
    strengths = np.geomspace(1000, 1, 4) if is_large else np.geomspace(1e4, 1e-3, 8)
    yield from _grid("Ridge", Ridge, "alpha", strengths * variance)
    if _is_wide(features) and features.y.ndim == 1:
        noise = _noise_level(features, variance, features.y.var())
        yield from _grid("Lasso", Lasso, "alpha", noise * np.r_[1, 0.4, 0.15])


def _classifiers(features: Dataset, seed: int) -> Iterator[Candidate]:
    (variance, width), n_rows = _measure(features), len(features)
    light = variance / n_rows

    def logistic(alpha: float, penalty: str = "l2") -> MulticlassSGD:
        # The stronger the penalty, the sooner SGD settles.
        epochs = int(np.clip((300 if alpha > 5 * light else 600) / np.sqrt(n_rows), 3, 40))
        return MulticlassSGD(
            "logistic", alpha=alpha, penalty=penalty, epochs=epochs, random_state=seed
        )

    # With the signal spread over all of a row's features, the best penalty grows with their number.
    strengths = [each for each in (0.3, 10, 100, 1000) if each <= max(10, 5 * width)]
    if n_rows > _MAX_PENALISED_ROWS_PER_FEATURE * features.n_features:
        strengths = strengths[:1]
    elif width > n_rows:
        strengths = strengths[-2:]
    yield from _grid("logistic SGD", logistic, "alpha", light * np.array(strengths))
    if _is_wide(features):
        shares = np.bincount(features.y) / n_rows
        noise = _noise_level(features, variance, np.max(shares * (1 - shares)))
        lasso = partial(logistic, penalty="l1")
        yield from _grid("sparse logistic SGD", lasso, "alpha", noise * np.r_[0.9, 0.4])
    if not sparse.issparse(features.X):
        yield from _grid("GaussianNB", GaussianNB, "var_smoothing", [0.03])
    elif features.X.data.min(initial=0) >= 0:
        yield from _grid("MultinomialNB", MultinomialNB, "alpha", variance**0.5 * np.r_[1, 0.03])
        yield text_candidate(features, seed, "linear")


def _is_wide(features: Dataset) -> bool:
    least = max(_MIN_WIDE_FEATURES, len(features) / _MAX_WIDE_ROWS_PER_FEATURE)
    return features.n_features >= least and not sparse.issparse(features.X)


def _noise_level(features: Dataset, variance: float, target_variance: float) -> float:
    """The largest covariance with the target that useless features reach: the lasso's own scale."""
    log_width = np.log(features.n_features)
    return float(np.sqrt(2 * variance * target_variance * log_width / len(features)))


def text_candidate(features: Dataset, seed: int, kind: Any = "text") -> Candidate:
    """The one linear model that suits text, whatever its subject."""
    suffix = " on the text alone" * (kind == "text")
    if features.labels is None:
        return Candidate(f"Ridge{suffix}", Ridge(_TEXT_PENALTY), kind)
    model = MulticlassSGD("hinge", epochs=4, random_state=seed)
    return Candidate(f"hinge SGD{suffix}", model, kind)


def tree_candidate(data: Dataset, seed: int, n_jobs: int | None) -> Candidate:
    kind = BoostedRegressor if data.labels is None else BoostedClassifier
    return Candidate("boosted trees", kind(random_state=seed, n_jobs=n_jobs), "trees")


def parse_candidates(given: Any) -> tuple[bool, list[Candidate]]:
    """Whether the defaults are wanted, and the user's own.

    `given` is "default", an estimator, an (estimator, grid) pair, or a list or dict of those.
    """
    if given is None or isinstance(given, str) or hasattr(given, "fit") or _is_pair(given):
        given = [DEFAULT if given is None else given]
    named = given.items() if isinstance(given, Mapping) else ((None, each) for each in given)
    has_defaults, found = False, []
    for name, item in named:
        if isinstance(item, str) and item == DEFAULT:
            has_defaults = True
            continue
        estimator, grid = item if _is_pair(item) else (item, {})
        if not hasattr(estimator, "predict") or isinstance(estimator, type):
            raise ValueError(
                "candidates must hold estimators, (estimator, grid) pairs or 'default', not "
                f"{estimator!r}."
            )
        for setting in ParameterGrid(grid):
            model = clone(estimator)
            model.set_params(**clone(setting, safe=False))
            refuse_frozen(model, "candidates")
            title = _title(split_pipeline(model)[-1], setting) if name is None else str(name)
            found.append(Candidate(_name(title, setting), model, "given"))
    if not (found or has_defaults):
        raise ValueError("candidates is empty.")
    return has_defaults, found


def refuse_frozen(estimator: Any, name: str) -> None:
    """A part that stays fitted when cloned may have met the holdout."""
    for part in (estimator, *estimator.get_params().values()):
        if isinstance(part, FrozenEstimator):
            raise ValueError(
                f"{name} holds a frozen {type(part.estimator).__name__}, which may have met the "
                "holdout. Pass it unfitted or, if it was fitted on other rows, apply it beforehand."
            )


def _grid(title: str, make: Any, parameter: str, values: Any) -> Iterator[Candidate]:
    for value in values:
        setting = {parameter: float(f"{value:.2g}")}
        yield Candidate(_name(title, setting), make(**setting), grid=title)


def _measure(features: Dataset) -> tuple[float, float]:
    """A feature's variance, and the features of a row: if it is sparse, its non-zeros."""
    X = take_rows(features.X, features.rows[:: features.X.size // _SAMPLED_CELLS + 1])
    if sparse.issparse(X):
        variances = X.multiply(X).mean(axis=0) - np.square(X.mean(axis=0))
        width = max(1, X.nnz / X.shape[0])
    else:
        width = max(1, np.count_nonzero(variances := X.var(axis=0)))
    return float(variances.sum() / width) or 1.0, float(width)


def _title(model: Any, setting: Mapping[str, Any]) -> str:
    """The model's class, and those of its other simple parameters that are not the default."""
    defaults = signature(type(model)).parameters
    shown = defaults.keys() - {key.split("__")[-1] for key in setting}
    changed = {
        name: value
        for name, value in model.get_params(deep=False).items()
        if name in shown
        and isinstance(value, str | Real)
        and repr(value) != repr(defaults[name].default)
    }
    return _name(type(model).__name__, changed)


def _name(title: str, setting: Mapping[str, Any]) -> str:
    values = (f"{k}={v:g}" if isinstance(v, float) else f"{k}={v}" for k, v in setting.items())
    return ", ".join([title, *values])


def _is_pair(item: Any) -> bool:
    return isinstance(item, tuple) and len(item) == 2 and isinstance(item[1], Mapping | list)
