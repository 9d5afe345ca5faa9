"""The risk of the lookup table on subsets of columns, without refitting it."""

import numpy as np

from fastuml._core.decisions import TIE, cheapest
from fastuml._data import require_memory
from fastuml._data.folds import Folds
from fastuml._data.types import Array, CostLike
from fastuml._kernels import greedy
from fastuml.naive_bayes import check_categories
from fastuml.selection._problem import Problem
from fastuml.selection._scorer import TermScorer


class TableScorer(TermScorer):
    """One pass over the rows counts a candidate's cells; each fold's table is that less its own."""

    def __init__(self, problem: Problem, cost: CostLike) -> None:
        self.problem, data = problem, problem.data
        size = 12 * data.X.shape[0] * data.n_features
        require_memory(size, "A lookup table of every column", "First keep fewer columns.")
        self.codes = np.ascontiguousarray(check_categories(data.X).codes.T, np.int32)
        prices, outcomes = problem.decision_cost(cost)
        prices = 1 - np.eye(len(outcomes)) if prices is None else prices
        votes = np.column_stack([prices, np.ones(len(prices))])[data.codes]
        votes *= problem.weights[:, None]
        self.tie, costs = TIE * prices.max(), problem.weighted_costs[:, outcomes]
        defaults = cheapest(problem.training_counts @ prices)
        self.parts = [
            (rows, bounds, votes[rows], np.ascontiguousarray(costs[rows]), defaults[folds])
            for rows, bounds, folds in _arrange(problem.folds)
        ]

    def _losses(self, subset: Array) -> Array:
        weighted = self._score(self._keys(subset), subset[:1], 0)[1]
        return np.asarray(weighted / self.problem.held_out_weights)

    def _total_losses(self, subset: Array, columns: Array, sign: int) -> Array:
        keys, work = self._keys(subset), 10 * sum(part[2].size for part in self.parts)
        return self.problem.scan(lambda run: self._score(keys, run, sign)[0], columns, work)

    def _keys(self, subset: Array) -> Array:
        keys = np.zeros(self.codes.shape[1], np.uint64)
        greedy.add_keys(self.codes, subset, keys)
        return keys

    def _score(self, keys: Array, columns: Array, sign: int) -> tuple[Array, Array]:
        """The total loss for each of `columns`, and the last one's weighted loss on each row."""
        totals, by_row = np.zeros(len(columns)), []
        for part in self.parts:
            n_rows, bounds, votes = len(part[0]), part[1], part[2]
            slots = np.empty(2 << n_rows.bit_length(), np.int32)
            cell_keys, cells = np.empty(n_rows, np.uint64), np.empty(n_rows, np.int32)
            scratch = slots, cell_keys, cells, np.empty((n_rows, votes.shape[1] + 1))
            by_row.append(np.empty(bounds[-1]))
            outputs = by_row[-1], totals
            greedy.table_losses(
                self.codes, keys, columns, sign, *part, self.tie, *scratch, *outputs
            )
        return totals, np.concatenate(by_row)


def _arrange(folds: Folds) -> list[tuple[Array, Array, slice]]:
    """Runs of rows, the bounds of the test sets that they start with, and which folds those are."""
    if folds.is_partition:
        return [(np.concatenate(folds.tests), np.cumsum([0, *map(len, folds.tests)]), slice(None))]
    return [
        (np.append(test, train), np.array([0, len(test)]), slice(fold, fold + 1))
        for fold, (train, test) in enumerate(folds)
    ]
