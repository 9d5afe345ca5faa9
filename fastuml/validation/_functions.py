"""`Validator`, and a function for each thing that it does."""

from collections.abc import Iterable
from functools import partial
from typing import Any, get_args

import numpy as np
from sklearn.base import clone

from fastuml._core.parts import Answer, Method
from fastuml._data import check_choice, check_flag, check_integer
from fastuml._data.folds import Folds, draw_folds
from fastuml._data.types import Array, CostLike, MatrixLike, VectorLike
from fastuml.validation._curves import Curve, join_curve, trace_learning
from fastuml.validation._diagnosis import Diagnosis, examine
from fastuml.validation._engine import Engine, Trial
from fastuml.validation._jobs import choose_workers
from fastuml.validation._problem import (
    LossLike,
    check_sample,
    choose_loss,
    count_rows,
    counted_rows,
    find_task,
    locate,
)
from fastuml.validation._results import Validation

SAMPLED_TRAIN_ROWS = 1000


class Validator:
    """One data set and its folds, on which any number of estimators are judged alike.

    Folds are drawn once. Pipelines whose first steps have equal parameters share them: each is
    fitted once a fold, and kept for later calls. The data must not change meanwhile.

    Parameters
    ----------
    X, y, cv, cost, loss, sample_weight, groups, n_jobs
        As in `cross_validate`. The first estimator decides between labels, targets and a density.
    max_train_rows : int, optional
        Measure each fold's training risk on a random sample of this many rows. With 0, it is NaN.
    keep_steps : bool
        False frees each fold's transformed rows as soon as a call is done with them.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> from fastuml.naive_bayes import GaussianNB
    >>> bayes, neighbours = Validator(*load_wine(return_X_y=True)).validate(
    ...     [GaussianNB(), KNeighborsClassifier()]
    ... )
    >>> neighbours.compare(bayes).p_value < 0.05
    True
    """

    def __init__(
        self,
        X: MatrixLike,
        y: VectorLike = None,
        *,
        cv: Any = 5,
        cost: CostLike = None,
        loss: LossLike = None,
        sample_weight: VectorLike = None,
        groups: VectorLike = None,
        n_jobs: int | None = None,
        max_train_rows: int | None = None,
        keep_steps: bool = True,
    ) -> None:
        if max_train_rows is not None:
            max_train_rows = check_integer(max_train_rows, "max_train_rows", at_least=0)
        n_workers, keeps_steps = choose_workers(n_jobs), check_flag(keep_steps, "keep_steps")

        def start(task: str) -> Engine:
            sample = check_sample(task, X, y, sample_weight, groups)
            judge = choose_loss(task, sample, cost, loss)
            folds = draw_folds(
                cv,
                count_rows(sample.X),
                X=sample.X,
                y=y,
                codes=None if sample.labels is None else sample.y,
                groups=groups,
                rows=counted_rows(sample),
            )
            return Engine(
                sample,
                folds,
                judge,
                n_workers=n_workers,
                max_train_rows=max_train_rows,
                keeps_steps=keeps_steps,
            )

        self._start, self._y, self._cost = start, y, cost
        self._started: tuple[str, Engine] | None = None

    @property
    def folds(self) -> Folds:
        """Iterating gives each fold's training and held-out positions, once a call drew them."""
        if self._started is None:
            raise AttributeError("The folds are drawn when the first estimator shows the task.")
        return self._started[1].folds

    def validate(
        self, estimators: Iterable[Any], folds: Iterable[int] | None = None
    ) -> list[Validation]:
        """Cross-validate each of `estimators`, on the folds of these numbers or on all.

        Estimators share most work when they are given together.
        """
        trials = [Trial(each) for each in estimators]
        engine = self._engine(*(trial.estimator for trial in trials))
        return engine.validate(trials, _check_folds(folds, engine))

    def predict(
        self, estimators: Iterable[Any], method: str = "predict", folds: Iterable[int] | None = None
    ) -> list[list[Array]]:
        """For each estimator and each of `folds`, its answers for that fold's held-out rows.

        `method` is "predict", "score_samples", "predict_log_proba" or, for a classifier's raw
        scores, "scores". The last two have a column for each of the sorted labels, which is minus
        infinity where a fold's training rows lack the label.
        """
        checked: Any = check_choice(method, "method", get_args(Method))
        trials = [Trial(each) for each in estimators]
        engine = self._engine(*(trial.estimator for trial in trials))
        folds, digest = _check_folds(folds, engine), partial(_spell_out, engine.sample.labels)
        found = {(i, fold): got for fold, i, got in engine.run(trials, folds, checked, 0, digest)}
        return [[found[i, fold] for fold in folds] for i in range(len(trials))]

    def learning_curve(
        self, estimator: Any, sizes: VectorLike = None, *, refit_steps: bool = True
    ) -> Curve:
        """See `learning_curve`. Unless `refit_steps`, only the last step gets fewer rows."""
        return trace_learning(self._engine(estimator), estimator, sizes, refit_steps)

    def diagnose(
        self,
        estimator: Any,
        *,
        target_risk: float | None = None,
        validation: Validation | None = None,
        refit_steps: bool = True,
    ) -> Diagnosis:
        """See `diagnose`. Passing the estimator's `validation` from `validate` saves a run."""
        return examine(self._engine(estimator), estimator, target_risk, validation, refit_steps)

    def _engine(self, *estimators: Any) -> Engine:
        if not estimators:
            raise ValueError("There is no estimator to validate.")
        for estimator in estimators:
            task = find_task(estimator, self._y, self._cost)
            self._started = self._started or (task, self._start(task))
            if task != self._started[0]:
                raise ValueError(
                    f"{estimator!r} is for {task}, but the task is {self._started[0]}."
                )
        assert self._started is not None
        return self._started[1]


def cross_validate(
    estimator: Any,
    X: MatrixLike,
    y: VectorLike = None,
    *,
    cv: Any = 5,
    cost: CostLike = None,
    loss: LossLike = None,
    sample_weight: VectorLike = None,
    groups: VectorLike = None,
    n_jobs: int | None = None,
) -> Validation:
    """Estimate the risk of a classifier, regressor or density, ours or anyone's.

    Parameters
    ----------
    estimator : estimator or Pipeline
        It is left as it is.
    X : whatever the estimator takes, with a row for each example
    y : labels or targets; not used by a density
    cv : int, float, "loo", splitter or iterable of splits
        An integer is that many folds, and a float holds out that share once; both shuffle with a
        fixed seed, stratify labels and keep groups whole. "loo" leaves out each row, or group.
    cost : CostMatrix, array, dict or DataFrame, optional
        By which decisions are judged. None is the error rate, whatever the estimator's own cost.
    loss : {"cost", "squared", "log"} or function, optional
        By default "cost" for a classifier, "squared" for a regressor, and "log", of the row, for a
        density. A function takes ``(y, predicted)`` and returns the loss of each row.
    sample_weight : sequence of float, optional
        Weighs both the fits and the risks. Rows of weight zero are as if absent.
    groups : sequence, optional
        Rows of one group are never on both sides of a fold.
    n_jobs : int, optional
        Threads, or the workers of an active joblib backend. None is one, or two for fastuml's own
        classifiers on many rows. The result does not depend on it.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fastuml.naive_bayes import GaussianNB
    >>> cross_validate(GaussianNB(), *load_iris(return_X_y=True))
    Validation(train_risk=0.03833, validation_risk=0.04667, standard_error=0.03)
    """
    validator = Validator(
        X,
        y,
        cv=cv,
        cost=cost,
        loss=loss,
        sample_weight=sample_weight,
        groups=groups,
        n_jobs=n_jobs,
        keep_steps=False,
    )
    return validator.validate([estimator])[0]


def learning_curve(
    estimator: Any, X: MatrixLike, y: VectorLike = None, *, sizes: VectorLike = None, **options: Any
) -> Curve:
    """Training and validation risk against the number of training rows.

    Within a fold, the training sets are nested and stratified, however the rows are sorted.

    Parameters
    ----------
    sizes : sequence of int or of float, optional
        Numbers of rows, or shares of a training fold. By default, from 1/16 of it, doubling.
    **options
        Those of `cross_validate`, and `max_train_rows` as in `Validator`.
    """
    return Validator(X, y, keep_steps=False, **options).learning_curve(estimator, sizes)


def validation_curve(
    estimator: Any,
    X: MatrixLike,
    y: VectorLike = None,
    param_name: str = "alpha",
    param_range: Iterable[Any] = (),
    **options: Any,
) -> Curve:
    """Training and validation risk at each value, in `param_range`, of one parameter.

    `options` are those of `cross_validate`, and `max_train_rows` as in `Validator`.
    """
    if not (values := list(param_range)):
        raise ValueError(f"param_range must hold the values of {param_name} to try.")
    candidates = [with_parameters(estimator, {param_name: value}) for value in values]
    results = Validator(X, y, keep_steps=False, **options).validate(candidates)
    return join_curve(param_name, values, results)


def diagnose(
    estimator: Any,
    X: MatrixLike,
    y: VectorLike = None,
    *,
    target_risk: float | None = None,
    **options: Any,
) -> Diagnosis:
    """Say whether a model underfits or overfits, and whether more data or capacity would help.

    Each question is put to the test: the model is refitted on half the rows, and with products of
    its features or a weaker penalty.

    Parameters
    ----------
    target_risk : float, optional
        The risk that would be good enough. Without it, a risk is high if a richer model lowers it,
        or if it is over half that of the best constant answer.
    **options
        Those of `cross_validate`, and `max_train_rows` as in `Validator`.
    """
    return Validator(X, y, **options).diagnose(estimator, target_risk=target_risk)


def with_parameters(estimator: Any, parameters: dict[str, Any]) -> Any:
    """The values are cloned too: one may be an estimator that another parameter then sets."""
    return clone(estimator).set_params(**clone(parameters, safe=False))


def _check_folds(folds: Iterable[int] | None, engine: Engine) -> list[int]:
    every = range(len(engine.folds))
    chosen = list(every if folds is None else folds)
    if not chosen or len(set(chosen).intersection(every)) < len(chosen):
        raise ValueError(f"folds must be distinct numbers from 0 to {every[-1]}, not {chosen}.")
    return chosen


def _spell_out(labels: Array | None, answers: list[Answer], origins: list[Array]) -> Array:
    values, names = answers[0]
    if labels is None or names is None:
        return values
    if values.ndim == 1:
        return np.asarray(names[values])
    columns = locate(labels, names)
    if np.array_equal(columns, np.arange(len(names))):
        return values
    return np.where(columns < 0, -np.inf, values[:, columns])
