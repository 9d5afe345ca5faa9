"""The scorer for any estimator: validate it afresh on every subset."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import is_regressor

from fastuml._core.decisions import cheapest
from fastuml._core.foreign import split_pipeline
from fastuml._data.dataset import Dataset
from fastuml._data.memo import Memo
from fastuml._data.table import take_columns
from fastuml._data.types import Array
from fastuml.selection._problem import Problem
from fastuml.selection._scorer import RowScorer, moved
from fastuml.validation import Answer, Engine, Loss


class RefitScorer(RowScorer):
    """`loss` is the one that `cross_validate` would use for these rows."""

    def __init__(self, estimator: Any, problem: Problem, loss: Loss, n_jobs: int | None) -> None:
        self.estimator, self.problem, self.n_jobs = estimator, problem, n_jobs
        self.data, self.loss = problem.data, loss
        if problem.cost is not None and is_regressor(estimator):
            indicators = np.eye(len(self.data.classes))[self.data.codes]
            self.data = replace(self.data, y=indicators, labels=None, pieces=())
            self.loss = _IndicatorCost(self.data, problem)
        self.known: tuple[bytes | None, Array] = None, np.empty(0)

    def losses(self, subset: Array) -> Array:
        if (key := (columns := np.sort(subset)).tobytes()) != self.known[0]:
            self.known = key, self._validate(columns) if len(columns) else self._baseline()
        return self.known[1]

    def scan_groups(self, subset: Array, groups: Sequence[Array], sign: int) -> Array:
        risks, least, best = np.empty(len(groups)), np.inf, self.known
        for position, group in enumerate(groups):
            risks[position] = self.risk(moved(subset, group, sign))
            if risks[position] < least:
                least, best = risks[position], self.known
        self.known = best  # the search asks for the winner next
        return risks

    scan = scan_groups

    def _validate(self, columns: Array) -> Array:
        X = take_columns(self.data.X, columns)
        data = replace(self.data, X=X, pieces=(), _features=Memo())
        engine = Engine(data, self.problem.folds, n_jobs=self.n_jobs)
        try:
            return engine.held_out_losses(self.estimator, self.loss)
        except Exception as error:
            shown = np.array2string(columns, threshold=12, separator=", ")
            error.args = (f"On columns {shown} of X: {error}",)
            raise

    def _baseline(self) -> Array:
        """With no columns, a regression that has no intercept either predicts zero."""
        problem, model = self.problem, split_pipeline(self.estimator)[-1]
        if problem.cost is not None or getattr(model, "fit_intercept", True):
            return problem.baseline
        y = problem.data.y[problem.layout.rows]
        return np.asarray(np.square(y.reshape(len(y), -1)).mean(axis=1))


class _IndicatorCost(Loss):
    """A regressor's estimates of the class indicators decide as if they were probabilities."""

    name = "expected cost"

    def __init__(self, data: Dataset, problem: Problem) -> None:
        super().__init__(data)
        self.cost, self.codes, self.amounts = problem.cost, problem.data.codes, problem.amounts

    def __call__(self, answer: Answer, rows: Array) -> Array:
        assert self.cost is not None
        if not np.isfinite(shares := answer.values.reshape(len(rows), -1)).all():
            raise ValueError("The estimator predicted NaN or infinity.")
        amounts = None if self.amounts is None else self.amounts[rows]
        choices = cheapest(self.cost.expected_regrets(shares, amounts))
        return self.cost.losses(self.codes[rows], choices, amounts)
