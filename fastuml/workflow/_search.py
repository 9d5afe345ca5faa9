"""Choose, diagnose and fit a model, from the training rows alone."""

from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from threadpoolctl import ThreadpoolController

from fastuml._data.folds import Folds, draw_folds
from fastuml._data.table import Table
from fastuml._data.table.kinds import may_be_code
from fastuml._data.types import Matrix, MatrixLike
from fastuml._kernels.gate import all_finite
from fastuml.costs import CostMatrix
from fastuml.preprocessing._encoder import TableEncoder
from fastuml.preprocessing._scaling import Scaler, to_features
from fastuml.validation import Diagnosis, Trial, choose_loss, gather_dataset
from fastuml.validation._diagnosis import examine
from fastuml.validation._engine import Engine
from fastuml.validation._fitting import fit_whole
from fastuml.workflow._candidates import (
    Candidate,
    default_classifiers,
    default_regressors,
    share_one_unit,
)
from fastuml.workflow._race import chain, race
from fastuml.workflow._report import Entry
from fastuml.workflow._rows import RowMemory, Rows
from fastuml.workflow._runners import Runner

_SAMPLED_TRAIN_ROWS = 2000
_CELLS_WORTH_THREADS = 1 << 14
_MOST_KEPT_CELLS = 1 << 23  # beyond, each fold's scaled copy is freed as soon as it has served


@dataclass(frozen=True)
class Choice:
    model: Any
    leaderboard: list[Entry]
    diagnosis: Diagnosis
    loss: str


@dataclass(frozen=True)
class _Input:
    """The folds take `X` through `steps`. If the `encoder` is fitted, `features` is its result."""

    X: Any
    steps: list[tuple[str, Any]]
    features: Matrix = None
    encoder: TableEncoder | None = None


def choose_model(
    task: str,
    train: Rows,
    *,
    cost: CostMatrix | None,
    preprocess: Any,
    candidates: list[Candidate] | None,
    cv: Any,
    seed: int,
    n_jobs: int | None,
    verbose: bool,
) -> Choice:
    if candidates is not None and preprocess is None and _plain_features(train.X) is None:
        candidates = [_after_encoder(candidate) for candidate in candidates]
    given = _prepare(train.X, preprocess, for_defaults=candidates is None)
    sample = gather_dataset(task, given.X, train.y, None, train.units)
    n_cells = np.prod(train.X.shape) if given.features is None else given.features.size
    is_sgd = candidates is None and task == "classification" and given.features is not None
    if n_jobs is None and is_sgd and n_cells >= _CELLS_WORTH_THREADS:
        n_jobs = 2  # as in MulticlassSGD; other libraries' models may not be fit for threads
    engine = Engine(
        sample,
        _draw_folds(cv, sample, train),
        n_jobs=n_jobs,
        max_train_rows=_SAMPLED_TRAIN_ROWS,
        keeps_steps=n_cells <= _MOST_KEPT_CELLS,
    )
    engine.loss = choose_loss(sample, cost)
    # Idle BLAS threads spin, on the very cores that SGD's own threads need.
    with _blas().limit(limits=1) if is_sgd else nullcontext():
        candidates = candidates or _default_candidates(engine, given, cost, seed)
        ranked = race(engine, given.steps, candidates, cost, verbose=verbose)
        best = ranked[0].model()
        whole = chain(given.steps, best)
        diagnosis = examine(
            engine, engine.loss, Trial(whole, 1.0, False), None, ranked[0].validation
        )

    if given.features is None:
        every_row = sample
        model = fit_whole(chain([("rows", RowMemory()), *given.steps], best), every_row)
    elif given.encoder is None:
        model = clone(best).fit(train.X if hasattr(train.X, "columns") else given.X, train.y)
    else:
        model = chain([("encode", given.encoder)], clone(best).fit(given.features, train.y))
    return Choice(model, list(map(_entry, ranked)), diagnosis, engine.loss.name)


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


def _prepare(X: MatrixLike, preprocess: Any, *, for_defaults: bool) -> _Input:
    if isinstance(preprocess, str) or (preprocess is None and not for_defaults):
        return _Input(X, [])
    if preprocess is not None and not (type(preprocess) is TableEncoder and for_defaults):
        return _Input(X, [("preprocess", preprocess)])
    features = _plain_features(X) if preprocess is None else None
    if features is not None and (sparse.issparse(features) or share_one_unit(features)):
        return _Input(features, [], features)
    encoder = TableEncoder() if preprocess is None else clone(preprocess)
    cells = encoder._fit_cells(X)
    return _Input(cells, [("scale", Scaler())], to_features(cells, encoder._scaling), encoder)


def _plain_features(X: MatrixLike) -> Matrix | None:
    """`X` as a matrix, if any model could read it as it is."""
    if sparse.issparse(X):
        return X
    table = Table(X)
    if not table.is_numeric or any(map(may_be_code, table.names)):
        return None
    return numbers if all_finite(numbers := table.numbers()) else None


def _after_encoder(candidate: Candidate) -> Candidate:
    if isinstance(candidate.estimator, Pipeline):  # it brings its own preprocessing
        return candidate
    return replace(candidate, estimator=chain([("encode", TableEncoder())], candidate.estimator))


def _default_candidates(
    engine: Engine, given: _Input, cost: CostMatrix | None, seed: int
) -> list[Candidate]:
    features, sample = given.features, engine.data
    if features is None:
        features = engine.last_input(chain(given.steps, Scaler())).X
    if sample.labels is None or sample.y is None:
        return list(default_regressors(features))
    among = None if cost is None else cost.select(sample.labels)
    return list(default_classifiers(features, sample.y, among, seed))


def _draw_folds(cv: Any, sample: Any, train: Rows) -> Folds:
    """No more folds than there are units, and none that leaves a single class to train on."""
    n_units = len(train) if train.units is None else len(np.unique(train.units))
    if n_units < 3:
        what = "rows" if train.units is None else "groups or distinct texts"
        raise ValueError(f"There are too few {what}: {n_units} to train on, where 3 are needed.")
    codes = None if sample.labels is None else sample.y
    if sample.labels is not None and len(sample.labels) < 2:
        raise ValueError(
            f"Only 1 class, {sample.labels.tolist()[0]!r}, is among the {len(train):,} training "
            "rows; a classifier needs two."
        )
    cv = min(cv, n_units) if isinstance(cv, int) else cv
    folds = draw_folds(cv, len(train), X=train.X, y=train.y, codes=codes, groups=train.units)
    if codes is None:
        return folds
    usable = [(kept, held) for kept, held in folds if np.ptp(codes[kept])]
    if not usable:
        raise ValueError("Every fold leaves only 1 class to train on; a classifier needs two.")
    return folds if len(usable) == len(folds) else draw_folds(usable, len(train))


def _entry(runner: Runner) -> Entry:
    found = runner.validation
    risks = found.validation_risk, found.standard_error, found.train_risk
    return Entry(runner.candidate.name, *risks, len(found.fold_risks), runner.model())
