"""Fit anyone's estimator to some rows of a `Dataset`, and get its answers for others."""

import warnings
from collections.abc import Iterator, Sequence
from inspect import Parameter, signature
from numbers import Integral
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, clone
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from fastuml._core.decisions import softmax
from fastuml._core.estimator import Classifier, Estimator, Regressor, is_native
from fastuml._core.foreign import class_scores, log_probabilities, split_pipeline
from fastuml._core.threads import chunks
from fastuml._data import factorize
from fastuml._data.dataset import Dataset
from fastuml._data.folds import draw_folds
from fastuml._data.rows import count_rows, take_rows
from fastuml._data.types import Array, MatrixLike
from fastuml.costs import is_labelled, parse_cost
from fastuml.validation._losses import Answer, Method

_CELLS_PER_COPY = 1 << 22


def fits_on_views(model: Any, method: Method) -> bool:
    """Whether `answer_on_views` serves `model`. Any other is refitted on a copy of the rows."""
    if not (isinstance(model, Classifier | Regressor) and is_native(model)):
        return False
    if getattr(vars(model).get("cost"), "column", None) is not None:
        return False  # it reads a column by name, which rows that passed the gate have lost
    return method != "score_samples" and not hasattr(model, "_inner")  # a wrapper reads raw rows


def answer_on_views(
    models: Sequence[Any], train: Dataset, queries: Sequence[Dataset], method: Method
) -> Iterator[list[Answer]]:
    """Each model's answer to each query. The models are of one class and family."""
    kind = type(models[0])
    fitted = list(kind._fit_each(models, train.through(kind._check_features)))
    is_labelled = issubclass(kind, Classifier)
    name = "predict" if not is_labelled else "_decide" if method == "predict" else "_scores"

    def apply(query: Dataset) -> Any:
        X = query.through(kind._check_features).X
        if query.subset is None:
            return iter(kind._apply_each(fitted, name, X))
        cells_per_row = getattr(X, "size", 0) / count_rows(X)
        blocks = (query.rows[each] for each in chunks(len(query), cells_per_row, _CELLS_PER_COPY))
        found = [list(kind._apply_each(fitted, name, take_rows(X, rows))) for rows in blocks]
        return iter(found[0]) if len(found) == 1 else map(np.concatenate, zip(*found, strict=True))

    for model, *values in zip(fitted, *map(apply, queries), strict=True):
        if method == "predict_log_proba":
            values = [softmax(scores, log=True) for scores in values]
        names = getattr(model, "_outcomes" if method == "predict" else "classes_", None)
        yield [Answer(each, names) for each in values]


def answer_by_refitting(
    models: Sequence[Any], train: Dataset, queries: Sequence[Dataset], method: Method
) -> Iterator[list[Answer]]:
    """The answers that `answer_on_views` must equal."""
    for model in models:
        # The columns of a precomputed kernel are training rows too.
        columns = train.rows if get_tags(model).input_tags.pairwise else None
        fitted = fresh_copy(model, train)
        fit_step(fitted, copy_rows(train, columns), train, is_last=True)
        tables = (copy_rows(query, columns) for query in queries)
        yield [ask(fitted, X, method, train.labels is not None) for X in tables]


def copy_rows(data: Dataset, columns: Array | None = None) -> MatrixLike:
    """Always a copy, as a step may work in place on rows that other candidates share."""
    rows = take_rows(data.X, data.rows)
    return rows if columns is None else np.asarray(rows)[:, columns]


def ask(fitted: Any, X: MatrixLike, method: Method, is_labelled: bool) -> Answer:
    if method in ("scores", "predict_log_proba"):
        read = class_scores if method == "scores" else log_probabilities
        return Answer(read(fitted, X), np.asarray(fitted.classes_))
    values = getattr(fitted, method)(X)
    if not is_labelled:
        return Answer(np.asarray(values))
    names, choices = factorize(values, name="The prediction")
    return Answer(choices, names)


def fit_whole(estimator: Any, data: Dataset) -> Any:
    """A fitted clone of `estimator`, whose steps get weights and groups as they do in a fold."""
    fitted, X = fresh_copy(estimator, data), data.take_X()
    *transformers, last = split_pipeline(fitted)
    for step in transformers:
        X = fit_step(step, X, data, is_last=False)
    fit_step(last, X, data, is_last=True)
    return fitted


def fit_step(step: Any, X: MatrixLike, data: Dataset, *, is_last: bool) -> Any:
    """Fit `step` to `X`, which holds the rows of `data`. An earlier step returns its output."""
    y, arguments = data.take_y(), {}
    if data.weights is not None:
        arguments = dict.fromkeys(_weight_parameters(step), data.pick(data.weights))
        if is_last and not arguments:
            message = f"{type(step).__name__} takes no sample_weight, so it only weighs the risk."
            warnings.warn(message, stacklevel=2)
    if data.groups is not None:
        arguments |= _keep_groups_whole(step, X, data, is_last)
    # The arguments are named for each step, which routing by request would refuse.
    with config_context(enable_metadata_routing=False if arguments else None):
        if is_last:
            return step.fit(X, y, **arguments)
        if hasattr(step, "fit_transform"):
            return step.fit_transform(X, y, **arguments)
        return step.fit(X, y, **arguments).transform(X)


def _weight_parameters(step: Any) -> list[str]:
    """The arguments of `fit` that carry weights to `step`, or to the estimators within it."""
    if has_fit_parameter(step, "sample_weight"):
        return ["sample_weight"]
    if not hasattr(step, "fit"):
        return []
    if hasattr(step, "steps"):
        return [f"{name}__{own}" for name, inner in step.steps for own in _weight_parameters(inner)]
    kinds = [each.kind for each in signature(step.fit).parameters.values()]
    passes_on = Parameter.VAR_KEYWORD in kinds and hasattr(step, "estimator")
    return _weight_parameters(step.estimator) if passes_on else []


def _keep_groups_whole(step: Any, X: MatrixLike, data: Dataset, is_last: bool) -> dict[str, Array]:
    """The `groups` argument, for a step that takes it. Any other that has `cv` gets our folds."""
    cv: Any = getattr(step, "cv", None)
    groups = data.pick(data.groups)
    if has_fit_parameter(step, "groups"):
        has_no_folds = hasattr(step, "cv") and (
            cv is None or getattr(step, "criterion", "cv") != "cv"
        )
        return {} if has_no_folds else {"groups": groups}
    is_search = hasattr(step, "cv") and hasattr(step, "estimator")
    if (is_search and cv is None) or (isinstance(cv, Integral) and (is_search or is_last)):
        codes = None if data.labels is None else data.pick(data.y)
        step.set_params(cv=list(draw_folds(cv or 5, len(data), codes=codes, groups=groups)))
    elif hasattr(cv, "get_metadata_routing") and cv.get_metadata_routing().consumes(
        "split", ["groups"]
    ):
        step.set_params(cv=list(cv.split(X, data.take_y(), groups)))
    return {}


def fresh_copy(estimator: Any, data: Dataset) -> Any:
    """A clone that can be fitted to `data`. If that lacks a class, cost arrays get their labels."""
    fresh = clone(estimator)
    lacks_class = data.labels is not None and len(data.classes) < len(data.labels)
    if lacks_class and _clones_unfitted(fresh):
        for model in (fresh, *fresh.get_params().values()):
            cost = getattr(model, "cost", None) if isinstance(model, Estimator) else None
            if cost is not None and not is_labelled(cost):
                model.set_params(cost=parse_cost(cost, data.labels))
    return fresh


def identify(value: Any) -> Any:
    """A hashable key, equal for estimators that would be fitted alike.

    What cannot be compared by value is compared by identity, which at worst repeats a fit.
    """
    if _clones_unfitted(value):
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
    method = getattr(type(estimator), "__sklearn_clone__", None)
    return method is BaseEstimator.__sklearn_clone__


class _Identity:
    """Unlike a bare `id`, it keeps the object alive, so that no other can take its address."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and other.value is self.value
