"""Run many estimators on the same folds, sharing whatever work they have in common."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import Any, TypeAlias, TypeVar

import numpy as np
from joblib import Parallel, delayed
from joblib.parallel import get_active_backend
from scipy import sparse
from sklearn import config_context, get_config
from sklearn.base import is_classifier, is_regressor

from fastuml._core.estimator import is_native
from fastuml._core.foreign import split_pipeline
from fastuml._core.statistics import MAX_MERGED_FOLDS
from fastuml._core.threads import count_threads, ordered_map, single_threaded_blas
from fastuml._data import check_aligned
from fastuml._data.dataset import Dataset, Task, check_dataset
from fastuml._data.folds import Folds
from fastuml._data.memo import Memo
from fastuml._data.risk import Layout
from fastuml._data.rows import count_rows
from fastuml._data.targets import resolve_task
from fastuml._data.types import Array, CostLike, MatrixLike, VectorLike
from fastuml.validation._fitting import (
    answer_by_refitting,
    answer_on_views,
    fits_on_views,
    identify,
)
from fastuml.validation._losses import Answer, Loss, Method
from fastuml.validation._results import Validation
from fastuml.validation._sequences import adapt
from fastuml.validation._stages import Stage

T = TypeVar("T")

Digest: TypeAlias = Callable[[int, list[Answer], list[Array]], T]
"""What to keep of a trial's answers, given its number and the positions of their rows."""

_MIN_CELLS_FOR_THREADS = 1 << 15  # below, the work is Python's, and threads only take turns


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
    on_views: bool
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
    """One data set and its folds.

    `max_train_rows` caps the rows of a fold on which the training risk is measured; 0 skips it.
    With `keeps_steps`, each fold's fitted steps outlive a call, and serve the next.
    """

    def __init__(
        self,
        data: Dataset,
        folds: Folds,
        *,
        n_jobs: int | None = -1,
        max_train_rows: int | None = None,
        keeps_steps: bool = False,
    ) -> None:
        self.data, self.folds = data, folds
        self.n_jobs, self.max_train_rows = n_jobs, max_train_rows
        self._tests = [data.view(rows) for rows in folds.tests]
        self._keeps_steps = keeps_steps and len(folds) <= MAX_MERGED_FOLDS
        self._memo = Memo()

    def validate(
        self,
        trials: Sequence[Trial],
        loss: Loss | Sequence[Loss],
        folds: Sequence[int] | None = None,
    ) -> list[Validation]:
        """Validate on these `folds`, or on all, under one loss or one for each trial."""
        folds = range(len(self.folds)) if folds is None else folds
        losses = [loss] * len(trials) if isinstance(loss, Loss) else loss
        found = self.run(trials, folds, losses[0].method, partial(_judge, losses))
        return [self.summarise(*each, folds) for each in zip(losses, found, strict=True)]

    def held_out_losses(self, estimator: Any, loss: Loss) -> Array:
        """The loss of each held-out row, fold after fold."""
        folds, judge = range(len(self.folds)), partial(_judge, [loss])
        (found,) = self.run([Trial(estimator)], folds, loss.method, judge, held_out_only=True)
        return np.concatenate([losses for losses, _ in found])

    def summarise(
        self, loss: Loss, by_fold: Sequence[tuple[Array, float]], folds: Sequence[int]
    ) -> Validation:
        """A result, from each fold's held-out losses and training risk."""
        layout, (held_out, train_risks) = self.layout(folds), zip(*by_fold, strict=True)
        losses = layout.by_unit(np.concatenate(held_out))
        return Validation(loss.name, np.array(train_risks), losses, layout, loss.cost)

    def run(
        self,
        trials: Sequence[Trial],
        folds: Sequence[int],
        method: Method,
        digest: Digest[T],
        *,
        held_out_only: bool = False,
    ) -> list[list[T]]:
        """For each trial and fold, the `digest` of its answers for held-out and training rows."""
        families = _gather(trials, method)
        n_workers = min(self._count_workers(families), len(folds) * len(families))
        work = partial(
            _work, method, 0 if held_out_only else self.max_train_rows, digest, get_config()
        )

        def jobs() -> Iterator[tuple[int, Stage, _Family]]:
            # Workers begin on different folds, so that none waits for a step that another fits.
            for first in range(0, len(folds), n_workers):
                stages = {fold: self.start(fold) for fold in folds[first : first + n_workers]}
                for family in families:
                    yield from ((*start, family) for start in stages.items())

        if n_workers > 1 and not _backend_has_threads():
            results = Parallel(n_workers)(map(delayed(work), jobs()))
        elif n_workers > 1:
            with single_threaded_blas() if _are_native(families) else nullcontext():
                results = ordered_map(work, jobs(), max(n_workers, count_threads(self.n_jobs)))
        else:
            results = ordered_map(work, jobs(), 1)
        found = dict(chain.from_iterable(results))
        return [[found[trial, fold] for fold in folds] for trial in range(len(trials))]

    def last_input(self, estimator: Any) -> Dataset:
        """The first fold's training rows, as the last step of `estimator` sees them."""
        with _naming(0, estimator):
            return _gather([Trial(estimator)], "predict")[0].prepare(self.start(0)).train

    def layout(self, folds: Sequence[int]) -> Layout:
        arguments = self.folds, self.data.weights, self.data.groups, folds
        return self._memo.remember(tuple(folds), lambda: Layout.of(*arguments))

    def start(self, fold: int) -> Stage:
        """A fold before any step."""

        def make() -> Stage:
            can_merge = self.folds.is_partition and len(self.folds) <= MAX_MERGED_FOLDS
            pieces = self._tests[:fold] + self._tests[fold + 1 :] if can_merge else []
            rows = self.folds.train(fold)
            return Stage(self.data.view(rows, pieces), self._tests[fold], rows)

        return self._memo.remember(fold, make) if self._keeps_steps else make()

    def _count_workers(self, families: list[_Family]) -> int:
        """Unless asked, other libraries' models get no threads: many use every core themselves."""
        if (self.n_jobs or 1) > 0 or not _backend_has_threads():
            return count_threads(self.n_jobs)
        n_cells = max(getattr(self.data.X, "size", 0), 16 * len(self.data))
        pays = n_cells >= _MIN_CELLS_FOR_THREADS and _are_native(families)
        return count_threads(self.n_jobs) if pays else 1


def find_task(estimator: Any, X: MatrixLike, y: VectorLike, cost: CostLike = None) -> Task:
    """None is for a density."""
    if not hasattr(estimator, "fit") or isinstance(estimator, type):
        raise TypeError(f"estimator must be an instance with a fit method, not {estimator!r}.")
    is_supervised = is_classifier(estimator) or is_regressor(estimator)
    if not is_supervised and hasattr(estimator, "score_samples"):
        return None
    return resolve_task("auto", y, X=X, estimator=estimator, cost=cost)  # type: ignore[return-value]


def check_any_rows(X: MatrixLike) -> MatrixLike:
    """The gate for rows whose values only the estimator can judge. They can then be indexed."""
    if isinstance(X, Iterator):
        X = list(X)
    elif sparse.issparse(X):
        X = X.tocsr()
    elif not hasattr(X, "__getitem__") and hasattr(X, "__array__"):
        X = np.asarray(X)
    elif isinstance(X, str | bytes | Mapping):
        raise ValueError(f"X must be a sequence of rows, not a single {type(X).__name__}.")
    if not count_rows(X):
        shape = getattr(X, "shape", (0,))
        raise ValueError(f"X has 0 sample(s) (shape={shape}) while a minimum of 1 is required.")
    return X


def gather_dataset(
    task: Task,
    X: MatrixLike,
    y: VectorLike,
    sample_weight: VectorLike = None,
    groups: VectorLike = None,
) -> Dataset:
    check_aligned(X, y=y, sample_weight=sample_weight, groups=groups)
    return check_dataset(check_any_rows(X), y, task, sample_weight, groups)


def _work(
    method: Method,
    max_train_rows: int | None,
    digest: Digest[T],
    config: dict[str, Any],
    job: tuple[int, Stage, _Family],
) -> list[tuple[tuple[int, int], T]]:
    fold, start, family = job
    with _naming(fold, family.first.estimator), config_context(**config):  # it is per thread
        stage = family.prepare(start)
        queries, origins = [stage.test], [start.test.rows]
        if max_train_rows != 0:
            sample, origin = stage.sample(max_train_rows)
            queries, origins = [*queries, sample], [*origins, origin]
        answer = answer_on_views if family.on_views else answer_by_refitting
        answers = answer(family.models, stage.train, queries, method)
        pairs = zip(family.positions, answers, strict=True)
        return [((trial, fold), digest(trial, found, origins)) for trial, found in pairs]


def _judge(
    by_trial: Sequence[Loss], trial: int, answers: list[Answer], origins: list[Array]
) -> tuple[Array, float]:
    """The loss of each held-out row, and the training risk."""
    losses = list(map(by_trial[trial], answers, origins))
    for values, rows in zip(losses, origins, strict=True):
        if np.isnan(values.max()):
            raise ValueError(f"The answer for row {rows[np.isnan(values).argmax()]} is NaN.")
    return losses[0], by_trial[trial].mean(losses[1], origins[1]) if losses[1:] else np.nan


def _gather(trials: Sequence[Trial], method: Method) -> list[_Family]:
    families: dict[tuple[Any, ...], _Family] = {}
    for position, trial in enumerate(trials):
        *steps, model = split_pipeline(adapt(trial.estimator))
        if method == "predict_log_proba" and not hasattr(model, "predict_proba"):
            raise ValueError(
                f"The log loss needs probabilities, but {model!r} has no predict_proba."
            )
        keys, on_views = list(map(identify, steps)), fits_on_views(model, method)
        shared = model._family() if on_views else None
        key: tuple[Any, ...] = (position,)
        if shared is not None:
            key = *keys, type(model), shared, repr(trial.size), trial.refit_steps
        if key not in families:
            families[key] = _Family(trial, list(zip(steps, keys, strict=True)), on_views)
        families[key].models.append(model)
        families[key].positions.append(position)
    return list(families.values())


def _are_native(families: list[_Family]) -> bool:
    return all(
        is_native(step) for each in families for step in split_pipeline(each.first.estimator)
    )


def _backend_has_threads() -> bool:
    return getattr(get_active_backend(prefer="threads")[0], "uses_threads", False)


@contextmanager
def _naming(fold: int, estimator: Any) -> Iterator[None]:
    """Put the fold in the message of any error, and keep its type."""
    try:
        yield
    except Exception as error:
        place = f"In fold {fold}, {type(split_pipeline(estimator)[-1]).__name__} failed"
        if len(error.args) == 1 and isinstance(error.args[0], str):
            error.args = (f"{place}: {error.args[0]}",)
        else:
            error.add_note(f"{place}.")
        raise
