"""Run many estimators on the same folds, sharing whatever work they have in common."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import Any, TypeAlias, TypeVar

import numpy as np

from fastuml._core.parts import Answer, Method, Part, Request, Sample, Shortcut
from fastuml._data.folds import Folds
from fastuml._data.types import Array
from fastuml.validation._fitting import (
    find_shortcut,
    identify,
    is_ours,
    refit,
    require_same_columns,
    split_steps,
)
from fastuml.validation._jobs import run_jobs
from fastuml.validation._problem import Loss, UserLoss
from fastuml.validation._results import Layout, Validation
from fastuml.validation._stages import Stage

T = TypeVar("T")

Digest: TypeAlias = Callable[[list[Answer], list[Array]], T]
"""What to keep of a model's answers, given the positions of their rows in the user's data."""

_ROWS_FOR_THREADS = 2000
_MOST_PIECES = 20  # merging costs folds² statistics, and holds one for each fold


@dataclass(frozen=True)
class Trial:
    """An estimator, and how many of each fold's training rows it gets: a number, or a share.

    Unless `refit_steps`, only the last step of a pipeline is held to that size.
    """

    estimator: Any
    size: int | float = 1.0
    refit_steps: bool = True


@dataclass
class _Family:
    """Trials that differ only in a last step, and that one call can answer for."""

    first: Trial
    steps: list[tuple[Any, Hashable]]
    shortcut: Shortcut
    models: list[Any] = field(default_factory=list)
    positions: list[int] = field(default_factory=list)

    def prepare(self, stage: Stage) -> Stage:
        size = self.first.size
        size = max(1, round(size * len(stage.train))) if isinstance(size, float) else size
        if self.first.refit_steps:
            stage = stage.shrunk(size)
        for step, key in self.steps:
            stage = stage.after(step, key)
        return stage.shrunk(size)


class Engine:
    """With `keeps_steps`, each fold's fitted steps outlive a call, and serve the next.

    `max_train_rows` caps the rows of a fold on which the training risk is measured. With
    `n_workers` None, the estimators decide between one and two.
    """

    def __init__(
        self,
        sample: Sample,
        folds: Folds,
        loss: Loss,
        *,
        n_workers: int | None,
        max_train_rows: int | None,
        keeps_steps: bool,
    ) -> None:
        self.sample, self.folds, self.loss = sample, folds, loss
        self.n_workers, self.max_train_rows = n_workers, max_train_rows
        self.train_sizes = np.array(
            [len(train) for train in folds.trains]
            if folds.trains
            else [len(folds.rows) - len(test) for test in folds.tests]
        )
        self._tests = [Part(sample, rows) for rows in folds.tests]
        self._kept: dict[int, Stage] | None = None
        if keeps_steps and len(folds) <= _MOST_PIECES:
            self._kept = {}
        self._units = [self._find_units(rows) for rows in folds.tests]

    def validate(
        self, trials: Sequence[Trial], folds: Sequence[int] | None = None
    ) -> list[Validation]:
        """Validate on these `folds`, or on all."""
        folds = range(len(self.folds)) if folds is None else folds
        layout, place_of = self.layout(folds), {fold: place for place, fold in enumerate(folds)}
        losses = np.empty((len(trials), layout.starts[-1]))
        train_risks = np.full((len(trials), len(folds)), np.nan)
        for fold, trial, (held_out, train_risk) in self.run(
            trials, folds, self.loss.method, self.max_train_rows, partial(_judge, self.loss)
        ):
            place = place_of[fold]
            losses[trial, slice(*layout.starts[place : place + 2])] = self.by_unit(fold, held_out)
            train_risks[trial, place] = train_risk
        pairs = zip(train_risks, losses, strict=True)
        return [Validation(self.loss.name, *pair, layout) for pair in pairs]

    def run(
        self,
        trials: Sequence[Trial],
        folds: Sequence[int],
        method: Method,
        most_seen: int | None,
        digest: Digest[T],
    ) -> Iterator[tuple[int, int, T]]:
        """Yield each fold and trial with the `digest` of its answers.

        They are for the held-out rows and, unless `most_seen` is 0, for that many training rows.
        """
        families = _gather(trials, method)
        n_workers = min(self.n_workers or self._safe_workers(families), len(folds) * len(families))
        work = partial(_work, method, most_seen, digest, n_workers == 1)

        def jobs() -> Iterator[Callable[[], list[tuple[int, int, T]]]]:
            # Workers begin on different folds, so that none waits for a step that another fits.
            for first in range(0, len(folds), n_workers):
                stages = {fold: self._start(fold) for fold in folds[first : first + n_workers]}
                for family in families:
                    yield from (partial(work, *start, family) for start in stages.items())

        return chain.from_iterable(run_jobs(jobs(), n_workers))

    def last_input(self, estimator: Any) -> Part:
        """The first fold's training rows, as the last step of `estimator` sees them."""
        with _naming(0, estimator):
            return _gather([Trial(estimator)], "predict")[0].prepare(self._start(0)).train

    def layout(self, folds: Sequence[int]) -> Layout:
        tests = [self.folds.tests[fold] for fold in folds]
        weights = [self._units[fold][1] for fold in folds]
        totals = np.array([each.sum() for each in weights])
        sizes = [len(each) for each in weights]
        rows = np.concatenate(tests)
        return Layout(
            rows=rows,
            shares=np.concatenate(weights) / np.repeat(totals, sizes),
            starts=np.cumsum([0, *sizes]),
            fold_weights=totals,
            overlap=len(rows) / float(self.train_sizes[list(folds)].sum()),
        )

    def _safe_workers(self, families: list[_Family]) -> int:
        """Two where threads pay and only our own code runs, which is known to bear them."""
        steps = (step for each in families for step in (*(s for s, _ in each.steps), *each.models))
        only_ours = all(map(is_ours, steps)) and not isinstance(self.loss, UserLoss)
        in_kernels = all(family.shortcut.suits_threads for family in families)
        return 2 if only_ours and in_kernels and len(self.folds.rows) >= _ROWS_FOR_THREADS else 1

    def _start(self, fold: int) -> Stage:
        if self._kept is not None and fold in self._kept:
            return self._kept[fold]
        mergeable = self.folds.is_partition and len(self.folds) <= _MOST_PIECES
        pieces = self._tests[:fold] + self._tests[fold + 1 :] if mergeable else []
        rows = self.folds.train(fold)
        stage = Stage(Part(self.sample, rows, pieces), self._tests[fold], rows)
        return stage if self._kept is None else self._kept.setdefault(fold, stage)

    def _find_units(self, rows: Array) -> tuple[Array | None, Array]:
        """Each row's group, if there are groups, and the weight of each unit."""
        weights = np.ones(len(rows)) if self.sample.weights is None else self.sample.weights[rows]
        if self.sample.groups is None:
            return None, weights
        members = np.unique(self.sample.groups[rows], return_inverse=True)[1]
        return members, np.bincount(members, weights)

    def by_unit(self, fold: int, losses: Array) -> Array:
        members, totals = self._units[fold]
        if members is None:
            return losses
        if self.sample.weights is not None:
            losses = losses * self.sample.weights[self.folds.tests[fold]]
        return np.asarray(np.bincount(members, losses) / totals)


def _work(
    method: Method,
    most_seen: int | None,
    digest: Digest[T],
    is_alone: bool,
    fold: int,
    start: Stage,
    family: _Family,
) -> list[tuple[int, int, T]]:
    with _naming(fold, family.first.estimator):
        stage = family.prepare(start)
        if family.steps and family.shortcut.answer is not refit:
            require_same_columns(family.models[0], stage.train, stage.test)
        queries, origins = [stage.test], [start.test.rows]
        if most_seen != 0:
            part, origin = stage.seen(most_seen)
            queries, origins = [*queries, part], [*origins, origin]
        request = Request(stage.train, queries, method, may_use_threads=is_alone)
        answers = zip(family.positions, family.shortcut.answer(family.models, request), strict=True)
        return [(fold, position, digest(answer, origins)) for position, answer in answers]


def _judge(loss: Loss, answers: list[Answer], origins: list[Array]) -> tuple[Array, float]:
    """The loss of each held-out row, and the training risk."""
    losses = [loss(answer, rows) for answer, rows in zip(answers, origins, strict=True)]
    for values, rows in zip(losses, origins, strict=True):
        if np.isnan(values.max()):
            raise ValueError(f"The answer for row {rows[np.isnan(values).argmax()]} is NaN.")
    if len(losses) == 1:
        return losses[0], np.nan
    if loss.weights is None:
        return losses[0], losses[1].sum() / len(losses[1])
    return losses[0], np.average(losses[1], weights=loss.weights[origins[1]])


def _gather(trials: Sequence[Trial], method: Method) -> list[_Family]:
    families: dict[tuple[Any, ...], _Family] = {}
    for position, trial in enumerate(trials):
        *steps, model = split_steps(trial.estimator)
        if method == "predict_log_proba" and not hasattr(model, "predict_proba"):
            raise ValueError(
                f"The log loss needs probabilities, but {model!r} has no predict_proba."
            )
        keys = [identify(step) for step in steps]
        shortcut = find_shortcut(model, method) or Shortcut(refit, position, suits_threads=False)
        key = *keys, type(model), shortcut, repr(trial.size), trial.refit_steps
        if key not in families:
            families[key] = _Family(trial, list(zip(steps, keys, strict=True)), shortcut)
        families[key].models.append(model)
        families[key].positions.append(position)
    return list(families.values())


@contextmanager
def _naming(fold: int, estimator: Any) -> Iterator[None]:
    """Put the fold in the message of any error, and keep its type."""
    try:
        yield
    except Exception as error:
        place = f"In fold {fold}, {type(split_steps(estimator)[-1]).__name__} failed"
        if len(error.args) == 1 and isinstance(error.args[0], str):
            error.args = (f"{place}: {error.args[0]}",)
        else:
            error.add_note(f"{place}.")
        raise
