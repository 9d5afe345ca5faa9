"""Fit a linear classifier to a fold in place: solvers take row positions, so X is not copied."""

from collections.abc import Iterator, Sequence
from copy import copy, deepcopy
from functools import partial
from typing import Any

from fastuml._core.parts import Answer, Request, Shortcut, answer_from_scores, wants_highest
from fastuml._linear.scoring import linear_argmax, linear_scores


def in_place_shortcut(model: Any, *, allow_bytes: bool = False) -> Shortcut:
    """For a model with `class_weight` and ``_fit_checked(X, labelling)``.

    Fits share nothing, so each model is a family of its own, and a job for any free thread.
    """
    return Shortcut(partial(_answer, allow_bytes=allow_bytes), id(model))


def _answer(models: Sequence[Any], request: Request, allow_bytes: bool) -> Iterator[list[Answer]]:
    train = request.train
    for model in map(copy, models):
        model.random_state = deepcopy(model.random_state)  # as in a clone, every fold starts alike
        if not request.may_use_threads and hasattr(model, "n_jobs"):
            model.n_jobs = 1
        X = train.sample.features(allow_bytes=allow_bytes)
        fitted = model._fit_checked(X, train.labelling(model.class_weight))
        only_highest = wants_highest(fitted, request.method)
        score = partial(
            linear_argmax if only_highest else linear_scores,
            coef=fitted["coef_"],
            intercept=fitted["intercept_"],
        )
        outputs = (
            query.map_rows(score, query.sample.features(allow_bytes=allow_bytes))
            for query in request.queries
        )
        yield [
            Answer(output, fitted["_outcomes"])
            if only_highest
            else answer_from_scores(output, fitted, request.method)
            for output in outputs
        ]
