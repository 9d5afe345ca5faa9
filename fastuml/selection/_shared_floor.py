"""The scorer for scikit-learn's `GaussianNB`.

It adds a share of the subset's largest variance to every variance. A column that would change that
floor changes the terms of all the others, so its subset is summed afresh.
"""

from collections.abc import Iterator

import numpy as np

from fastuml._data import require_memory
from fastuml._data.types import Array
from fastuml._kernels import greedy
from fastuml.naive_bayes import GaussianNB
from fastuml.naive_bayes._base import Statistics, log_prior
from fastuml.naive_bayes._gaussian import _overall
from fastuml.ridge._design import dense, spans
from fastuml.selection._bayes import BayesScorer, count_folds
from fastuml.selection._held_out import DenseFold, settle_prior
from fastuml.selection._scorer import Problem


def shared_floor_scorer(model: GaussianNB, problem: Problem) -> BayesScorer:
    X = model._check_features(problem.X)
    size = 8 * X.shape[1] * (2 * X.shape[0] + 2 * len(problem.folds) * problem.paid.shape[1])
    require_memory(size, "Selection with GaussianNB", "Use fewer folds or features.")
    settings, statistics = count_folds(model, X, problem)

    def folds() -> Iterator[_Fold]:
        for fold, counted in enumerate(statistics):
            test, met = problem.folds.tests[fold], counted["class_count"] > 0
            if problem.truth.weights is None:
                spread = _overall(counted)[1]
            else:  # scikit-learn takes no notice of weights here
                spread = dense(X[problem.folds.train(fold)]).var(axis=0)
            prior = settle_prior(log_prior(counted, settings), met)
            floors = settings["var_smoothing"] * spread
            yield _Fold(dense(X[test]), prior, problem.paid[test], counted, floors)

    return BayesScorer(problem, list(folds()))


class _Fold(DenseFold):
    """`floors` is what each column adds to all variances if its own is the largest."""

    def __init__(
        self, values: Array, prior: Array, paid: Array, statistics: Statistics, floors: Array
    ) -> None:
        super().__init__(values, prior, paid)
        counts, self.floors = statistics["class_count"], floors
        self.means = statistics["means"].T
        self.variances = statistics["squares"].T / np.where(counts, counts, 1)
        self.subset, self.floor, self.blank = np.empty(0, np.intp), 0.0, self.sums.copy()

    def add(self, columns: Array, restart: bool) -> None:
        self.subset = columns if restart else np.append(self.subset, columns)
        floor, self.floor = self.floor, self.floors[self.subset].max(initial=0)
        if restart or floor != self.floor:
            self.sums[:], columns = self.blank, self.subset
        greedy.add_columns(self.values, columns, self._terms(columns, self.floor), self.sums)
        self.loss = self.current_loss(self._no_shifts(1))

    def losses(self, columns: Array, sign: int) -> Array:
        losses = np.empty(len(columns))
        floors = np.maximum(self.floors[columns], self.floor)
        if sign < 0:
            top = self.floors[self.subset].argmax()
            floors[columns == self.subset[top]] = np.delete(self.floors[self.subset], top).max()
        if (same := floors == self.floor).any():
            own = columns[same, None]
            terms = self._terms(own, self.floor)
            terms[..., :3] *= sign
            losses[same] = self.try_terms(own, terms, self._no_shifts(len(own)), self.sums)
        changing = np.flatnonzero(~same)
        for span in spans(len(changing), 64):
            own = columns[some := changing[span], None]
            if sign > 0:
                subsets = np.hstack([own, np.tile(self.subset, (len(own), 1))])
            else:
                subsets = self.subset[None, self.subset != own[0]]
            terms = self._terms(subsets, floors[some, None, None])
            losses[some] = self.try_terms(subsets, terms, self._no_shifts(len(own)), self.blank)
        return losses

    def _terms(self, columns: Array, floors: Array | float) -> Array:
        variances = self.variances[columns] + floors
        variances[variances == 0] = 1  # where scikit-learn would divide by zero
        terms = np.zeros((*variances.shape, 4))
        terms[..., 0], terms[..., 2] = -0.5 * np.log(variances), -0.5 / variances
        terms[..., 3] = self.means[columns]
        return terms

    def _no_shifts(self, count: int) -> Array:
        return np.zeros((count, len(self.prior)))
