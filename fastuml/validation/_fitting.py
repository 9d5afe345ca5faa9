"""Fit anyone's estimator to a part of a sample, and take pipelines apart."""

import warnings
from collections.abc import Iterator, Sequence
from copy import copy
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from fastuml._core.estimator import Classifier, Estimator
from fastuml._core.parts import Answer, Method, Part, Request, Shortcut
from fastuml._data import check_columns, describe_columns, factorize
from fastuml._data.types import Array, MatrixLike
from fastuml.costs import is_labelled, parse_cost
from fastuml.validation._problem import count_rows


def split_steps(estimator: Any) -> list[Any]:
    """The steps of a pipeline that do something; any other estimator is its own only step."""
    if type(estimator) is not Pipeline:
        return [estimator]
    steps = (step for _, step in estimator.steps if step is not None and step != "passthrough")
    return [inner for step in steps for inner in split_steps(step)]


def identify(value: Any) -> Any:
    """A hashable key, equal for estimators that would be fitted alike.

    What cannot be compared by value is compared by identity, which at worst repeats a fit.
    """
    if isinstance(value, BaseEstimator) and _clones_unfitted(value):
        output = vars(value).get("_sklearn_output_config")
        return type(value), identify(value.get_params(deep=False)), identify(output)
    if isinstance(value, dict):
        return dict, *((key, identify(item)) for key, item in value.items())
    if isinstance(value, list | tuple):
        return type(value), *map(identify, value)
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, identify(value.ravel().tolist())
    if isinstance(value, str | int | float | np.generic | None):
        return type(value), value
    return _Identity(value)


def _clones_unfitted(estimator: Any) -> bool:
    return type(estimator).__sklearn_clone__ is BaseEstimator.__sklearn_clone__


class _Identity:
    """Unlike a bare `id`, it keeps the object alive, so that no other can take its address."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and other.value is self.value


def is_ours(model: Any) -> bool:
    """A user's subclass is not: it may fit or predict in its own way."""
    return type(model).__module__.startswith("fastuml.")


def find_shortcut(model: Any, method: Method) -> Shortcut | None:
    can_answer = hasattr(model, "_scores" if method == "scores" else method)
    if is_ours(model) and can_answer and hasattr(model, "_fold_shortcut"):
        shortcut: Shortcut | None = model._fold_shortcut()
        return shortcut
    return None


def require_same_columns(model: Any, train: Part, test: Part) -> None:
    """What `predict` would check, before a shortcut's kernels read rows that a step has made."""
    fitted, asked = train.sample.X, test.sample.X
    shapes = [np.shape(X[:1] if isinstance(X, list | tuple) else X) for X in (fitted, asked)]
    if all(len(shape) == 2 for shape in shapes):  # the gate refuses any other
        described = copy(model)
        vars(described).update(describe_columns(fitted, shapes[0][1]))
        check_columns(described, asked, shapes[1][1])


def refit(models: Sequence[Any], request: Request) -> Iterator[list[Answer]]:
    """The answers that every shortcut must equal."""
    train = request.train
    for model in models:
        # The columns of a precomputed kernel are training rows too.
        columns = train.rows if get_tags(model).input_tags.pairwise else None

        def read(part: Part, columns: Array | None = columns) -> MatrixLike:
            rows = part.copy_rows()
            return rows if columns is None else np.asarray(rows)[:, columns]

        fitted = fresh_copy(model, train)
        fitted.fit(read(train), targets_of(train), **fit_arguments(model, train, is_last=True))
        labelled = train.sample.labels is not None
        yield [ask(fitted, read(query), request.method, labelled) for query in request.queries]


def fit_whole(estimator: Any, part: Part) -> Any:
    """A fitted clone of `estimator`, whose steps get weights and groups as they do in a fold."""
    X = part.sample.X if len(part) == count_rows(part.sample.X) else part.copy_rows()
    fitted, y = fresh_copy(estimator, part), targets_of(part)
    *transformers, last = split_steps(fitted)
    for step in transformers:
        X = fit_transform(step, X, part)
    last.fit(X, y, **fit_arguments(last, part, is_last=True))
    return fitted


def fit_transform(step: Any, X: MatrixLike, part: Part) -> MatrixLike:
    y, arguments = targets_of(part), fit_arguments(step, part, is_last=False)
    if hasattr(step, "fit_transform"):
        return step.fit_transform(X, y, **arguments)
    return step.fit(X, y, **arguments).transform(X)


def fresh_copy(estimator: Any, part: Part) -> Any:
    """A clone that can be fitted to `part`, even if that lacks a class."""
    fresh, labels = clone(estimator), part.sample.labels
    if labels is not None and len(part.labelling().classes) < len(labels):
        tie_costs(fresh, labels)
    return fresh


def tie_costs(estimator: Any, labels: Array) -> None:
    """Give every plain cost array within `estimator` its `labels`, in place."""
    if not isinstance(estimator, BaseEstimator) or not _clones_unfitted(estimator):
        return
    for model in (estimator, *estimator.get_params().values()):
        cost = getattr(model, "cost", None) if isinstance(model, Estimator) else None
        if cost is not None and not is_labelled(cost):
            model.set_params(cost=parse_cost(cost, labels))


def targets_of(part: Part) -> Any:
    y, labels = part.pick(part.sample.y), part.sample.labels
    return y if labels is None else labels[y]


def fit_arguments(step: Any, part: Part, *, is_last: bool) -> dict[str, Array]:
    """Weights for a step that takes them, and groups for one that draws folds of its own."""
    sample, arguments = part.sample, {}
    if sample.weights is not None:
        if has_fit_parameter(step, "sample_weight"):
            arguments["sample_weight"] = part.pick(sample.weights)
        elif is_last:
            message = f"{type(step).__name__} takes no sample_weight, so it only weighs the risk."
            warnings.warn(message, stacklevel=2)
    has_folds = getattr(step, "cv", None) is not None and getattr(step, "criterion", "cv") == "cv"
    if sample.groups is not None and has_folds and has_fit_parameter(step, "groups"):
        arguments["groups"] = part.pick(sample.groups)
    return arguments


def ask(fitted: Any, X: MatrixLike, method: Method, labelled: bool) -> Answer:
    if method == "scores" and isinstance(fitted, Classifier):
        return Answer(fitted._scores(X), fitted.classes_)
    if method == "scores" and hasattr(fitted, "decision_function"):
        scores = np.asarray(fitted.decision_function(X))
        scores = np.column_stack([np.zeros_like(scores), scores]) if scores.ndim == 1 else scores
        return Answer(scores, np.asarray(fitted.classes_))
    if method in ("scores", "predict_log_proba"):
        with np.errstate(divide="ignore"):
            own = hasattr(fitted, "predict_log_proba")
            logs = fitted.predict_log_proba(X) if own else np.log(fitted.predict_proba(X))
        return Answer(np.asarray(logs), np.asarray(fitted.classes_))
    values = getattr(fitted, method)(X)
    if not labelled:
        return Answer(np.asarray(values))
    names, choices = factorize(values, name="The prediction")
    return Answer(choices, names)
