"""`Validator`: one data set and its folds, for any number of estimators."""

import pickle
from collections.abc import Iterable
from functools import partial
from typing import Any, get_args

import numpy as np
from sklearn.base import clone

from fastuml._core.threads import count_threads
from fastuml._data import check_choice, check_flag, check_integer
from fastuml._data.dataset import Task
from fastuml._data.folds import Folds, split_dataset
from fastuml._data.types import Array, CostLike, MatrixLike, VectorLike
from fastuml.validation._curves import Curve, trace_learning
from fastuml.validation._diagnosis import Diagnosis, examine
from fastuml.validation._engine import Engine, Trial, find_task, gather_dataset
from fastuml.validation._losses import Answer, Loss, LossLike, Method, choose_loss, own_cost
from fastuml.validation._results import Validation
from fastuml.validation._sequences import as_tokens, is_tagger

SAMPLED_TRAIN_ROWS = 1000


class Validator:
    """One data set and its folds, on which any number of estimators are judged alike.

    Folds are drawn once. Pipelines whose first steps have equal parameters share them: each is
    fitted once a fold, and kept for later calls. The data must not change meanwhile. The first
    estimator decides whether the task is classification, regression or a density.

    Parameters
    ----------
    X : array, frame, sparse matrix or sequence
        The rows, as the estimator takes them.
    y : sequence of shape (rows,), default=None
        The label or target of each row. A density needs none.
    cv : int, float, "loo", splitter or iterable of splits, default=5
        An integer is that many folds, and a float holds out that share once. Both shuffle with a
        fixed seed, stratify labels and keep groups whole. "loo" leaves out each row, or group.
    cost : CostMatrix, Payoff, array, dict or DataFrame, default=None
        The cost by which decisions are judged. None is the estimator's own `cost` if it has one,
        and otherwise the error rate.
    loss : {"cost", "squared", "log"} or function, default=None
        By default "cost" for a classifier, "squared" for a regressor and "log" for a density. A
        function takes ``(y, predicted)`` and returns the loss of each row.
    sample_weight : sequence of float, default=None
        Weighs both the fits and the risks. Rows of weight zero are as if absent.
    groups : sequence, default=None
        Rows of one group are never on both sides of a fold.
    n_jobs : int, default=-1
        The number of threads, or of workers of an active joblib backend. With -1, fastuml's own
        models use every core, and others run one at a time. The result does not depend on it.
    max_train_rows : int, default=None
        Measure each fold's training risk on a random sample of this many rows. With 0, it is NaN.
    keep_steps : bool, default=True
        If False, each fold's transformed rows are freed as soon as a call is done with them.

    See Also
    --------
    cross_validate : Validate one estimator.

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
        n_jobs: int | None = -1,
        max_train_rows: int | None = None,
        keep_steps: bool = True,
    ) -> None:
        if max_train_rows is not None:
            max_train_rows = check_integer(max_train_rows, "max_train_rows", at_least=0)
        count_threads(n_jobs)
        keeps_steps = check_flag(keep_steps, "keep_steps")

        def start(task: Task, has_sequences: bool) -> Engine:
            rows, labels, units = as_tokens(X, y, groups) if has_sequences else (X, y, groups)
            data = gather_dataset(task, rows, labels, sample_weight, units)
            choose_loss(data, cost, loss)  # it refuses a bad one before any fit
            return Engine(
                data,
                split_dataset(cv, data),
                n_jobs=n_jobs,
                max_train_rows=max_train_rows and (None if has_sequences else max_train_rows),
                keeps_steps=keeps_steps,
            )

        self._start, self._given, self._cost, self._loss = start, (X, y), cost, loss
        self._started: tuple[Task, Engine] | None = None

    @property
    def folds(self) -> Folds:
        """The training and held-out positions of each fold, once a call has drawn them."""
        if self._started is None:
            raise AttributeError("The folds are drawn when the first estimator shows the task.")
        return self._started[1].folds

    def validate(
        self, estimators: Iterable[Any], folds: Iterable[int] | None = None
    ) -> list[Validation]:
        """Cross-validate each of several estimators.

        Parameters
        ----------
        estimators : iterable of estimators
            The models. They share most work when they are given together.
        folds : iterable of int, default=None
            The numbers of the folds to run. By default, all.

        Returns
        -------
        list of Validation
            The result of each estimator.
        """
        trials = [Trial(each) for each in estimators]
        engine = self._engine(*(trial.estimator for trial in trials))
        losses = [self._choose_loss(trial.estimator) for trial in trials]
        return engine.validate(trials, losses, _check_folds(folds, engine))

    def predict(
        self, estimators: Iterable[Any], method: str = "predict", folds: Iterable[int] | None = None
    ) -> list[list[Array]]:
        """Get each estimator's answers for the held-out rows of each fold.

        Parameters
        ----------
        estimators : iterable of estimators
            The models. They share most work when they are given together.
        method : {"predict", "predict_log_proba", "scores", "score_samples"}, default="predict"
            What to ask for. "scores" are a classifier's raw scores. They and log-probabilities have
            a column for each sorted label, which is minus infinity if a fold lacks the label.
        folds : iterable of int, default=None
            The numbers of the folds to run. By default, all.

        Returns
        -------
        list of list of ndarray
            For each estimator, an array for each fold.
        """
        checked: Any = check_choice(method, "method", get_args(Method))
        trials = [Trial(each) for each in estimators]
        engine = self._engine(*(trial.estimator for trial in trials))
        digest = partial(_spell_out, engine.data.labels)
        return engine.run(trials, _check_folds(folds, engine), checked, digest, held_out_only=True)

    def learning_curve(
        self, estimator: Any, sizes: VectorLike = None, *, refit_steps: bool = True
    ) -> Curve:
        """Trace the risk against the number of training rows, as `learning_curve` does.

        Parameters
        ----------
        estimator : estimator or Pipeline
            The model to validate. It is left as it is.
        sizes : sequence of int or of float, default=None
            Numbers of rows, or shares of a training fold. By default they double from 1/16 of it.
        refit_steps : bool, default=True
            If False, only the last step of a pipeline gets fewer rows, which is quicker.

        Returns
        -------
        Curve
            The training and validation risk at each size.
        """
        return trace_learning(
            self._engine(estimator), self._choose_loss(estimator), estimator, sizes, refit_steps
        )

    def diagnose(
        self,
        estimator: Any,
        *,
        target_risk: float | None = None,
        validation: Validation | None = None,
        refit_steps: bool = True,
    ) -> Diagnosis:
        """Say what limits a model, as `diagnose` does.

        Parameters
        ----------
        estimator : estimator or Pipeline
            The model to validate. It is left as it is.
        target_risk : float, default=None
            The risk that would be good enough.
        validation : Validation, default=None
            The estimator's result from `validate`, which saves a run.
        refit_steps : bool, default=True
            If False, only the last step of a pipeline gets fewer rows, which is quicker.

        Returns
        -------
        Diagnosis
            The verdict and its evidence.
        """
        engine, loss = self._engine(estimator), self._choose_loss(estimator)
        return examine(engine, loss, Trial(estimator, 1.0, refit_steps), target_risk, validation)

    def _choose_loss(self, estimator: Any) -> Loss:
        return choose_loss(self._engine(estimator).data, self._cost, self._loss, estimator)

    def _validate_variants(self, estimator: Any, variants: list[Any]) -> list[Validation]:
        """All under one cost: their own if they agree on it, and else that of `estimator`."""
        engine = self._engine(*variants)
        costs = [own_cost(each) for each in variants]
        agree = all(_are_equal(cost, costs[0]) for cost in costs)
        loss = choose_loss(engine.data, self._cost, self._loss, variants[0] if agree else estimator)
        return engine.validate(list(map(Trial, variants)), loss)

    def _engine(self, *estimators: Any) -> Engine:
        if not estimators:
            raise ValueError("There is no estimator to validate.")
        for estimator in estimators:
            task = find_task(estimator, *self._given, self._cost)
            self._started = self._started or (task, self._start(task, is_tagger(estimator)))
            if task != self._started[0]:
                names = [each or "a density" for each in (task, self._started[0])]
                raise ValueError(f"{estimator!r} is for {names[0]}, but the task is {names[1]}.")
        assert self._started is not None
        return self._started[1]


def with_parameters(estimator: Any, parameters: dict[str, Any]) -> Any:
    """The values are cloned too: one may be an estimator that another parameter then sets."""
    return clone(estimator).set_params(**clone(parameters, safe=False))


def _check_folds(folds: Iterable[int] | None, engine: Engine) -> list[int]:
    every = range(len(engine.folds))
    chosen = list(every if folds is None else folds)
    if not chosen or len(set(chosen).intersection(every)) < len(chosen):
        raise ValueError(f"folds must be distinct numbers from 0 to {every[-1]}, not {chosen}.")
    return chosen


def _are_equal(first: CostLike, second: CostLike) -> bool:
    """A clone holds a copy of its cost, in any of the forms that a cost may take."""
    return first is second or pickle.dumps(first) == pickle.dumps(second)


def _spell_out(
    labels: Array | None, trial: int, answers: list[Answer], origins: list[Array]
) -> Array:
    values, names = answers[0]
    if labels is None or names is None:
        return values
    return np.asarray(names[values]) if values.ndim == 1 else answers[0].by_label(labels)
