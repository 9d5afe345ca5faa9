"""What subsets of columns are judged on: the rows, their folds and the cost of each decision."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fastuml._core.decisions import cheapest
from fastuml._core.threads import chunks, ordered_map
from fastuml._data import check_features, locate_labels
from fastuml._data.dataset import Dataset
from fastuml._data.folds import Folds
from fastuml._data.risk import Layout
from fastuml._data.types import Array, CostLike, Matrix
from fastuml.costs import CostMatrix, fit_cost

_WORK_PER_CHUNK = 1 << 24


@dataclass(frozen=True)
class Problem:
    """The data of a search, and what a scorer must know of the search itself.

    Attributes
    ----------
    data : the rows. X has not passed any estimator's gate.
    folds : the criteria that hold nothing out train and test on one fold of all the rows
    criterion : "cv", "loo", "train", "aic" or "bic"
    cost, amounts : the cost among the classes, or None for regression, and what it scales with
    n_steps, shrinks : the most steps of the search, and whether it starts from all columns
    is_grouped : whether many columns move in groups
    """

    data: Dataset
    folds: Folds
    criterion: str
    cost: CostMatrix | None
    amounts: Array | None
    n_steps: int
    shrinks: bool
    is_grouped: bool
    n_threads: int

    @property
    def holds_out(self) -> bool:
        return self.criterion in ("cv", "loo")

    @cached_property
    def features(self) -> Matrix:
        return check_features(self.data.X, allow_fortran=True)

    @cached_property
    def layout(self) -> Layout:
        return Layout.of(self.folds, self.data.weights, self.data.groups)

    @cached_property
    def weights(self) -> Array:
        return np.ones(len(self.data.y)) if self.data.weights is None else self.data.weights

    @cached_property
    def held_out_weights(self) -> Array:
        """The weight of each of `layout.rows`."""
        return np.asarray(self.weights[self.layout.rows])

    @property
    def costs(self) -> Array:
        """The loss of each outcome for each class."""
        assert self.cost is not None
        return self.cost.fixed_losses

    @cached_property
    def weighted_costs(self) -> Array:
        """The loss of each outcome for each row, times the row's weight."""
        return np.asarray(self.costs[self.data.codes] * self.weights[:, None])

    @cached_property
    def class_shares(self) -> Array:
        counts = self._count_classes([self.data.rows])[0]
        return np.asarray(counts / counts.sum())

    @cached_property
    def training_counts(self) -> Array:
        """The weight of each class among each fold's training rows."""
        if self.folds.trains is not None:
            return self._count_classes(self.folds.trains)
        held_out = self._count_classes(self.folds.tests)
        return np.asarray(held_out.sum(axis=0) - held_out)

    @cached_property
    def baseline(self) -> Array:
        """The held-out losses with no columns: those of the mean, or of the cheapest outcome."""
        rows, sizes = self.layout.rows, list(map(len, self.folds.tests))
        if self.cost is None:
            y, w = self.data.y.reshape(len(self.data.y), -1), self.weights
            means = np.array([np.average(y[train], 0, w[train]) for train, _ in self.folds])
            return np.asarray(np.square(y[rows] - means.repeat(sizes, axis=0)).mean(axis=1))
        codes, amounts = self.data.codes, self.amounts
        if amounts is None:
            choices = cheapest(self.training_counts @ self.cost.values).repeat(sizes)
            return self.cost.losses(codes[rows], choices)
        regrets = self.cost.expected_regrets(np.eye(len(self.costs))[codes], amounts)
        totals = np.array([self.weights[train] @ regrets[train] for train, _ in self.folds])
        return self.cost.losses(codes[rows], cheapest(totals).repeat(sizes), amounts[rows])

    def on_indicators(self) -> "Problem":
        """The regression on class indicators, scaled so that small classes count as large do."""
        scales = 1 / np.sqrt(np.where(self.class_shares > 0, self.class_shares, np.inf))
        targets = np.diag(scales)[:, int(len(scales) == 2) :]  # of two, either gives the other
        data = replace(self.data, y=targets[self.data.codes], labels=None, pieces=())
        return replace(self, data=data, cost=None)

    def risk(self, losses: Array) -> float:
        """The risk, from the loss of each of `layout.rows`."""
        return float((self.held_out_weights * losses).sum() / self.layout.fold_weights.sum())

    def standard_error(self, losses: Array) -> float:
        """That of `risk`, or zero if no rows are held out."""
        layout = self.layout
        return float(layout.standard_error(layout.by_unit(losses))) if self.holds_out else 0.0

    def decision_cost(self, cost: CostLike) -> tuple[Array | None, Array]:
        """A model's own `cost` as an array, and the column of `costs` for each of its outcomes."""
        assert self.cost is not None
        own = fit_cost(cost, self.data)
        outcomes = self.data.classes if own is None else own.outcomes
        name, among = "The estimator's decisions", "outcomes of cost"
        columns = locate_labels(outcomes, self.cost.outcomes, name=name, among=among)
        return None if own is None else own.values, columns

    def scan(self, score: Callable[[Array], Array], candidates: Array, work: float) -> Array:
        """Apply `score` to runs of `candidates`, each of which takes about `work` operations."""
        runs = [candidates[run] for run in chunks(len(candidates), work, _WORK_PER_CHUNK)]
        return np.concatenate(ordered_map(score, runs, self.n_threads))

    def _count_classes(self, parts: list[Array]) -> Array:
        rows, n_classes = np.concatenate(parts), len(self.data.classes)
        cells = np.repeat(np.arange(len(parts)) * n_classes, list(map(len, parts)))
        cells += self.data.codes[rows]
        counts = np.bincount(cells, self.weights[rows], len(parts) * n_classes)
        return counts.reshape(-1, n_classes)
