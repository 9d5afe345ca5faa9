"""The protocol between feature searches and the models that can score subsets without refitting.

A model that has such a shortcut defines ``_subset_scorer(problem)``, which returns a
`SubsetScorer`, or None if its parameters rule the shortcut out.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fastuml._data import Labelling, check_features, locate_labels
from fastuml._data.folds import Folds, pool_folds
from fastuml._data.targets import Targets
from fastuml._data.types import Array, CostLike, Matrix, MatrixLike
from fastuml.costs import CostMatrix, fit_cost

# Scores closer than this tie, and the first wins. Rounding must not decide between equal classes.
TIE = 1e-9
_WORK_A_CALL = 1 << 24


class Risk(NamedTuple):
    """The standard error is over folds, and zero where nothing is held out."""

    value: float
    standard_error: float = 0.0


@dataclass(frozen=True)
class Problem:
    """What subsets are judged on.

    Attributes
    ----------
    X : the features as the user gave them; `features` is their checked form
    truth : the targets of a regression, or the labels of a classification
    cost : the cost of each outcome for each of the classes; None for regression
    criterion : "cv", "loo", "train", "aic" or "bic"
    folds : the last three train and test on one fold of all the rows
    n_steps, shrinks : about how long the search is, and whether it starts from all columns
    """

    X: MatrixLike
    truth: Targets | Labelling
    cost: CostMatrix | None
    criterion: str
    folds: Folds
    n_steps: int
    shrinks: bool
    n_threads: int

    @cached_property
    def features(self) -> Matrix:
        return check_features(self.X, allow_fortran=True)

    @cached_property
    def weights(self) -> Array:
        """Each row's weight."""
        given = self.truth.weights
        return np.ones(len(self.folds.rows)) if given is None else given

    @property
    def labelling(self) -> Labelling:
        assert isinstance(self.truth, Labelling)
        return self.truth

    @cached_property
    def paid(self) -> Array:
        """Each row's weighted cost of each outcome."""
        assert self.cost is not None
        return np.asarray(self.cost.values[self.labelling.codes] * self.weights[:, None])

    @cached_property
    def training_counts(self) -> Array:
        """The weight of each class among each fold's training rows."""
        if self.folds.trains is not None:
            return self._count_classes(self.folds.trains)
        return np.asarray(self._held_out_counts.sum(axis=0) - self._held_out_counts)

    @cached_property
    def baseline(self) -> Array:
        """Each fold's loss with no columns: that of the mean, or of the cheapest outcome."""
        if isinstance(self.truth, Targets):
            y, w = self.truth.values, self.weights
            errors = (
                (test, y[test] - np.average(y[train], 0, w[train])) for train, test in self.folds
            )
            return np.array([w[test] @ (each**2).mean(axis=1) for test, each in errors])
        assert self.cost is not None
        counts, cost = self.training_counts, self.cost.values
        choices = cheapest(counts @ cost, cost.max() * counts.sum(axis=1, keepdims=True))
        return np.asarray((self._held_out_counts * cost.T[choices]).sum(axis=1))

    def decision_cost(self, cost: CostLike) -> tuple[Array | None, Array]:
        """A model's own `cost` as an array, and the column of the problem's for each outcome."""
        assert self.cost is not None
        if (own := fit_cost(cost, self.labelling)) is None:
            return None, np.arange(len(self.labelling.classes))
        name, among = "The estimator's cost", "outcomes of cost"
        return own.values, locate_labels(own.outcomes, self.cost.outcomes, name=name, among=among)

    @cached_property
    def fold_weights(self) -> Array:
        rows, fold_of = _flatten(self.folds.tests)
        return np.bincount(fold_of, self.weights[rows])

    def pool(self, losses: Array) -> Risk:
        """The risk, from each fold's weighted sum of losses."""
        value, error = pool_folds(losses / self.fold_weights, self.fold_weights)
        return Risk(float(value), float(error))

    def scan(self, score: Callable[[Array], Array], candidates: Array, work: float) -> Array:
        """Apply `score` to runs of `candidates`, each of which takes about `work` operations.

        The runs are short enough for Ctrl-C, and go to threads where there are several.
        """
        n_runs = int(len(candidates) * work / _WORK_A_CALL) + 1
        return scan(score, candidates, n_runs, self.n_threads)

    @cached_property
    def _held_out_counts(self) -> Array:
        return self._count_classes(self.folds.tests)

    def _count_classes(self, parts: list[Array]) -> Array:
        (rows, part_of), n_classes = _flatten(parts), len(self.labelling.classes)
        cells = part_of * n_classes + self.labelling.codes[rows]
        return np.bincount(cells, self.weights[rows], len(parts) * n_classes).reshape(-1, n_classes)


class SubsetScorer:
    """The risk of subsets of columns, which are intp arrays.

    Only `assess` is required. Answers depend on the arguments alone, but a scorer may be quickest
    when each subset is a step away from the last, with additions at its end.
    """

    counts_freedom = False  # whether it can give AIC and BIC

    def assess(self, subset: Array) -> Risk:
        raise NotImplementedError

    def adding(self, subset: Array, columns: Array) -> Array:
        """The risk of `subset` with each one of `columns`."""
        return self.adding_groups(subset, list(columns[:, None]))

    def dropping(self, subset: Array, columns: Array) -> Array:
        """The risk of `subset` without each one of `columns`."""
        return self.dropping_groups(subset, list(columns[:, None]))

    def adding_groups(self, subset: Array, groups: Sequence[Array]) -> Array:
        return np.array([self.assess(np.append(subset, group)).value for group in groups])

    def dropping_groups(self, subset: Array, groups: Sequence[Array]) -> Array:
        return np.array([self.assess(without(subset, group)).value for group in groups])


class TermScorer(SubsetScorer):
    """For a classifier in which each column has a term of its own, to add or subtract."""

    problem: Problem

    def assess(self, subset: Array) -> Risk:
        losses = self._fold_losses(subset) if len(subset) else self.problem.baseline
        return self.problem.pool(losses)

    def adding(self, subset: Array, columns: Array) -> Array:
        return np.asarray(self._scan(subset, columns, 1) / self.problem.fold_weights.sum())

    def dropping(self, subset: Array, columns: Array) -> Array:
        if len(subset) == 1:
            return super().dropping(subset, columns)
        return np.asarray(self._scan(subset, columns, -1) / self.problem.fold_weights.sum())

    def _fold_losses(self, subset: Array) -> Array:
        raise NotImplementedError

    def _scan(self, subset: Array, columns: Array, sign: int) -> Array:
        """The total loss when each of `columns` joins (`sign` 1) or leaves (-1)."""
        raise NotImplementedError


def scan(score: Callable[[Array], Array], candidates: Array, n_runs: int, n_threads: int) -> Array:
    """Apply `score` to `candidates` in at most `n_runs` runs, and join the results."""
    if n_runs == 1 or len(candidates) == 1:
        return score(candidates)
    runs = np.array_split(candidates, min(n_runs, len(candidates)))
    if n_threads == 1:
        return np.concatenate([score(run) for run in runs])
    with ThreadPoolExecutor(n_threads) as pool:
        return np.concatenate(list(pool.map(score, runs)))


def without(subset: Array, columns: Array) -> Array:
    """`subset` less `columns`, in its order."""
    kept = subset != columns[0] if len(columns) == 1 else np.isin(subset, columns, invert=True)
    return np.asarray(subset[kept])


def cheapest(costs: Array, scale: float | Array) -> Array:
    """The first position of least cost along the last axis, to within `TIE` times `scale`."""
    return np.asarray((costs + TIE * scale * np.arange(costs.shape[-1])).argmin(axis=-1))


def _flatten(parts: list[Array]) -> tuple[Array, Array]:
    """The rows of all `parts`, and the part that each is from."""
    return np.concatenate(parts), np.repeat(np.arange(len(parts)), list(map(len, parts)))
