"""The lookup table: a classifier that sees every interaction of a few discrete features."""

from typing import Any, Self

import numpy as np

from fastuml._core.decisions import describe_decisions
from fastuml._core.derived import Deriving, derived
from fastuml._core.estimator import Classifier
from fastuml._data import (
    check_columns,
    check_labelling,
    describe_columns,
    require_memory,
)
from fastuml._data.fingerprint import take_fingerprint
from fastuml._data.folds import Folds
from fastuml._data.types import Array, CostLike, MatrixLike, VectorLike
from fastuml._kernels import greedy
from fastuml.costs import fit_cost
from fastuml.naive_bayes._categories import Categories as Table
from fastuml.naive_bayes._categories import check_table
from fastuml.selection._scorer import TIE, Problem, SubsetScorer, TermScorer, cheapest


class LookupTableClassifier(Classifier, Deriving):
    """Predict the cheapest label among the training rows that have the same values.

    Each combination of values is a cell, and one that no training row has falls back on all the
    rows. Values may be strings, booleans or numbers; bin continuous columns first. It needs rows in
    every cell, so it suits a few features, which a selector finds without refitting it.

    Parameters
    ----------
    cost : array, dict, DataFrame or CostMatrix, optional
        ``cost[true, predicted]``. `predict` takes the class, or extra action, of least cost.

    Attributes
    ----------
    classes_, class_count_ : arrays of shape (classes,)
    cell_count_ : array of shape (cells, classes)
        The weight of each class in each cell that has any.

    Examples
    --------
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], ["even", "odd", "odd", "even"]
    >>> LookupTableClassifier().fit(X, y).predict([[1, 0], [1, 1]]).tolist()
    ['odd', 'even']
    """

    class_count_: Array
    cell_count_: Array
    _categories: list[list[Any]] | None  # None if the values are their own codes
    _keys: Array

    def __init__(self, *, cost: CostLike = None) -> None:
        self.cost = cost

    def fit(self, X: MatrixLike, y: VectorLike, sample_weight: VectorLike = None) -> Self:
        """Count the classes in each cell. A row of weight 3 counts as three rows."""
        table = check_table(X)
        labelling = check_labelling(y, table.shape[0], sample_weight)
        rows = slice(None) if labelling.rows is None else labelling.rows
        keys, cells = np.unique(_keys(table.codes.T)[rows], return_inverse=True)
        shape = len(keys), len(labelling.classes)
        require_memory(
            8 * shape[0] * shape[1], f"A table of {shape[0]:,} cells", "Bin the columns."
        )
        weights = None if labelling.weights is None else labelling.weights[rows]
        counts = np.bincount(cells * shape[1] + labelling.codes[rows], weights, shape[0] * shape[1])
        counts = counts.reshape(shape).astype(np.float64, copy=False)
        self._replace_fit(
            **describe_columns(X, table.shape[1]),
            **describe_decisions(labelling.classes, fit_cost(self.cost, labelling)),
            class_count_=counts.sum(axis=0),
            cell_count_=counts,
            _categories=table.values,
            _keys=keys,
            _fingerprint=take_fingerprint(table.as_numbers(), labelling.rows),
        )
        return self

    def predict_proba(self, X: MatrixLike) -> Array:
        """Return the share of each class in each row's cell, in the order of `classes_`."""
        table = self._check_known(X)
        keys = _keys(self._recode(table))
        cells = self._keys.searchsorted(keys).clip(max=len(self._keys) - 1)
        seen = self._keys[cells] == keys
        counts = np.where(seen[:, None], self.cell_count_[cells], self.class_count_)
        return np.asarray(counts / counts.sum(axis=1, keepdims=True))

    def predict(self, X: MatrixLike) -> Array:
        """Predict the outcome of least cost in each row's cell; ties go to the first."""
        shares, cost = self.predict_proba(X), self._decision_cost
        choices = cheapest(-shares, 1) if cost is None else cheapest(shares @ cost, cost.max())
        return self._outcomes[choices]

    def _recode(self, table: Table) -> Array:
        """The codes (columns, rows) that these values had in training; -1 for new ones."""
        if table.values is None and self._categories is None:
            return table.codes.T
        codes = np.empty(table.shape[::-1], np.int32)
        for j, column in enumerate(table.codes.T):
            used, positions = np.unique(column, return_inverse=True)
            values = [c if table.values is None else table.values[j][c] for c in used.tolist()]
            known = self._codes[j] if self._categories else {v: v for v in values if _is_code(v)}
            codes[j] = np.array([known.get(value, -1) for value in values])[positions]
        return codes

    @derived
    def _codes(self) -> list[dict[Any, int]]:
        return [{value: code for code, value in enumerate(each)} for each in self._categories or ()]

    def _check_known(self, X: MatrixLike) -> Table:
        self._require_fit()
        table = check_table(X)
        check_columns(self, X, table.shape[1])
        return table

    def _check_query(self, X: MatrixLike, as_stored: bool = False) -> Array:
        """The numbers by which the fingerprint knows these rows."""
        return self._check_known(X).as_numbers()

    def _subset_scorer(self, problem: Problem) -> SubsetScorer:
        return TableScorer(problem, self.cost)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = tags.input_tags.string = tags.input_tags.sparse = True
        return tags


class TableScorer(TermScorer):
    """One pass over the rows counts a candidate's cells; each fold's table is that less its own."""

    def __init__(self, problem: Problem, cost: CostLike) -> None:
        self.problem, labelling = problem, problem.labelling
        size = 12 * problem.X.shape[0] * problem.X.shape[1]
        require_memory(size, "A lookup table of every column", "First keep fewer columns.")
        self.codes = np.ascontiguousarray(check_table(problem.X).codes.T, np.int32)
        prices, outcomes = problem.decision_cost(cost)
        prices = 1 - np.eye(len(outcomes)) if prices is None else prices
        votes = np.column_stack([prices, np.ones(len(prices))])[labelling.codes]
        votes *= problem.weights[:, None]
        self.tie, paid = TIE * prices.max(), problem.paid[:, outcomes]
        totals = problem.training_counts
        defaults = cheapest(totals @ prices, prices.max() * totals.sum(axis=1, keepdims=True))
        self.parts = [
            (rows, bounds, votes[rows], np.ascontiguousarray(paid[rows]), defaults[folds])
            for rows, bounds, folds in _arrange(problem.folds)
        ]

    def _fold_losses(self, subset: Array) -> Array:
        return np.asarray(self._losses(self._keys(subset), subset[:1], 0)[0])

    def _scan(self, subset: Array, columns: Array, sign: int) -> Array:
        keys, work = self._keys(subset), 10 * sum(part[2].size for part in self.parts)
        return self.problem.scan(lambda c: self._losses(keys, c, sign).sum(axis=1), columns, work)

    def _keys(self, subset: Array) -> Array:
        keys = np.zeros(self.codes.shape[1], np.uint64)
        greedy.add_keys(self.codes, subset, keys)
        return keys

    def _losses(self, keys: Array, columns: Array, sign: int) -> Array:
        """(columns, folds)."""
        results = []
        for rows, bounds, votes, paid, defaults in self.parts:
            n_rows, out = len(rows), np.empty((len(columns), len(defaults)))
            slots = np.empty(2 << n_rows.bit_length(), np.int32)
            cell_keys, cells = np.empty(n_rows, np.uint64), np.empty(n_rows, np.int32)
            scratch = slots, cell_keys, cells, np.empty((n_rows, votes.shape[1] + 1))
            fold = rows, bounds, votes, paid, defaults
            greedy.table_losses(self.codes, keys, columns, sign, *fold, self.tie, *scratch, out)
            results.append(out)
        return np.hstack(results)


def _arrange(folds: Folds) -> list[tuple[Array, Array, slice]]:
    """Runs of rows, the bounds of the test sets that they start with, and which folds those are."""
    if folds.is_partition:
        return [(np.concatenate(folds.tests), np.cumsum([0, *map(len, folds.tests)]), slice(None))]
    return [
        (np.append(test, train), np.array([0, len(test)]), slice(fold, fold + 1))
        for fold, (train, test) in enumerate(folds)
    ]


def _is_code(value: Any) -> bool:
    return isinstance(value, int | float) and 0 <= value < 2**31 and value % 1 == 0


def _keys(codes: Array) -> Array:
    """A 64-bit name for the cell of each row of `codes` (columns, rows)."""
    keys = np.zeros(codes.shape[1], np.uint64)
    greedy.add_keys(np.ascontiguousarray(codes, np.int32), np.arange(len(codes)), keys)
    return keys
