"""Naive Bayes on a fold under many settings: rows are counted once, and folds merge."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial, reduce
from itertools import accumulate, islice, pairwise
from typing import Any

import numpy as np

from fastuml._core.parts import (
    Answer,
    Method,
    Part,
    Request,
    Shortcut,
    answer_from_scores,
    wants_highest,
)
from fastuml._data import Labelling
from fastuml._data.types import Array, Matrix
from fastuml.naive_bayes import _smoothing_path
from fastuml.naive_bayes._base import (
    Likelihood,
    NaiveBayes,
    Settings,
    Statistics,
    fall_back_on_prior,
    log_prior,
    require_tables,
)
from fastuml.naive_bayes._blocks import MOST_CELLS, blocks
from fastuml.naive_bayes._counts import FeatureCountNB

_MOST_KEPT_BLOCKS = 2


def fold_shortcut(model: NaiveBayes) -> Shortcut:
    return Shortcut(_answer, _counting(model))


def _counting(model: NaiveBayes) -> Hashable:
    """Models for which this is equal have the same statistics."""
    least = np.asarray(getattr(model, "min_categories", None)).tolist()
    return type(model).__name__, repr(getattr(model, "binarize", None)), repr(least)


def _answer(models: Sequence[Any], request: Request) -> Iterator[list[Answer]]:
    first, train = models[0], request.train
    labelling, X = train.labelling(), _read(first, train)
    require_tables(len(labelling.classes), X.shape[1])
    states = [model._describe(labelling, X.shape[1]) for model in models]
    settings = states[0]["_settings"]
    if isinstance(first, FeatureCountNB):
        # On the whole sample, so that a message gives the right row.
        check = partial(first._check_batch, X, labelling, settings)
        train.sample.remember(("checked", _counting(first)), check)
    if _smoothing_path.applies(first, states, request):
        yield from _smoothing_path.answer(first, states, labelling, request)
        return
    statistics = _statistics(first, train, labelling, settings)
    queries = [_Query(first, parts) for parts in _by_sample(request.queries)]
    likelihoods = first._estimates(statistics, [state["_settings"] for state in states])
    for likelihood, state in zip(likelihoods, states, strict=True):
        decide = partial(_decide, likelihood, statistics, state, request.method)
        yield [answer for query in queries for answer in query.answer(decide)]


def _by_sample(parts: Sequence[Part]) -> list[Sequence[Part]]:
    together = all(part.sample is parts[0].sample for part in parts)
    return [parts] if together else [[part] for part in parts]


class _Query:
    """Parts of one sample, scored in one go. Few rows are copied once, for all the models."""

    def __init__(self, model: NaiveBayes, parts: Sequence[Part]) -> None:
        joined = Part(parts[0].sample, np.concatenate([part.rows for part in parts]))
        self.ends = list(accumulate(map(len, parts), initial=0))
        self.blocks = partial(_blocks, model, joined)
        leading = list(islice(self.blocks(), _MOST_KEPT_BLOCKS + 1))
        self.kept = leading if len(leading) <= _MOST_KEPT_BLOCKS else None

    def answer(self, decide: Callable[[Any], Answer]) -> list[Answer]:
        answers = [decide(features) for features, _ in self.kept or self.blocks()]
        values = np.concatenate([answer.values for answer in answers])
        return [Answer(values[a:b], answers[0].names) for a, b in pairwise(self.ends)]


def _takes_numbers(model: NaiveBayes) -> bool:
    return type(model)._check_features is NaiveBayes._check_features


def _read(model: NaiveBayes, part: Part) -> Any:
    """The whole sample through the model's gate."""
    sample = part.sample
    if _takes_numbers(model):
        return sample.features()
    return sample.remember(("read", type(model).__name__), partial(model._check_features, sample.X))


def _blocks(model: NaiveBayes, part: Part) -> Iterator[tuple[Any, Array]]:
    """Copies of the rows, a few at a time, with their positions."""
    X: Matrix = _read(model, part)
    if not _takes_numbers(model):
        yield model._check_features(part.copy_rows()), part.rows
        return
    # A sparse block would pay for a whole table of counts, however few its rows.
    for block in blocks(len(part), X.shape[1] if type(X) is np.ndarray else 0, MOST_CELLS):
        rows = part.rows[block]
        yield X.take(rows, axis=0) if type(X) is np.ndarray else X[rows], rows


def _statistics(
    model: NaiveBayes, train: Part, labelling: Labelling, settings: Settings
) -> Statistics:
    def count(part: Part) -> Statistics:
        named, weights, codes = labelling.named, part.sample.weights, np.asarray(part.sample.y)

        def labelled(rows: Array) -> Labelling:
            return Labelling(
                named, named, codes[rows], weights if weights is None else weights[rows], None
            )

        counts = (model._count(X, labelled(rows), settings) for X, rows in _blocks(model, part))
        return reduce(model._combine, counts)

    X = _read(model, train)
    # Merging tables is quicker than counting only where the rows outweigh them.
    cells = X.nnz if hasattr(X, "nnz") else X.shape[0] * X.shape[1]
    if train.pieces and cells > len(train.pieces) * len(labelling.named) * X.shape[1]:
        key = "statistics", _counting(model)
        whole = reduce(model._combine, (p.remember(key, partial(count, p)) for p in train.pieces))
    else:
        whole = count(train)
    if (present := whole["class_count"] > 0).all():
        return whole
    return {name: a[present] if isinstance(a, np.ndarray) else a for name, a in whole.items()}


def _decide(
    likelihood: Likelihood,
    statistics: Statistics,
    state: dict[str, Any],
    method: Method,
    features: Any,
) -> Answer:
    if wants_highest(state, method) and (choices := likelihood.highest(features)) is not None:
        return Answer(choices, state["_outcomes"])
    scores = fall_back_on_prior(
        likelihood.joint(features), log_prior(statistics, state["_settings"])
    )
    return answer_from_scores(np.ascontiguousarray(scores), state, method)
