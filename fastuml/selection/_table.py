"""The lookup table: a classifier that sees every interaction of a few discrete features."""

from dataclasses import replace
from typing import Any

import numpy as np

from fastuml._core.decisions import cheapest, describe_decisions
from fastuml._core.derived import Deriving, derived
from fastuml._core.estimator import Classifier, State
from fastuml._core.storage import require_array
from fastuml._data import require_memory
from fastuml._data.dataset import Dataset, Gate
from fastuml._data.types import Array, CostLike, MatrixLike
from fastuml._kernels import greedy
from fastuml.costs import fit_cost
from fastuml.naive_bayes import Categories, check_categories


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
    classes_ : ndarray of shape (classes,)
        The sorted labels.
    class_count_ : ndarray of shape (classes,)
        The weight of each class among the training rows.
    cell_count_ : ndarray of shape (cells, classes)
        The weight of each class in each cell that has any.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of str
        Their names, if X had names that are all strings.

    See Also
    --------
    BackwardSelector : Finds the columns for a table, including those that help only together.
    fastuml.naive_bayes.CategoricalNB : Needs fewer rows, but sees no interactions.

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
    _has_format_1_hashes: bool

    def __init__(self, *, cost: CostLike = None) -> None:
        self.cost = cost

    def predict_proba(self, X: MatrixLike) -> Array:
        """Return the share of each class in each row's cell.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (rows, features)
            The rows, with the columns that the model was fitted on.

        Returns
        -------
        ndarray of shape (rows, classes)
            The shares, in the order of `classes_`.
        """
        return self._fitted()._shares(X)

    _check_features = staticmethod(check_categories)

    def _fit(self, data: Dataset, **options: Any) -> State:
        keys, cells = np.unique(data.pick(_keys(data.X.codes.T)), return_inverse=True)
        n_cells, n_classes = len(keys), len(data.classes)
        require_memory(8 * n_cells * n_classes, f"A table of {n_cells:,} cells", "Bin the columns.")
        places = cells * n_classes + data.pick(data.codes)
        counts = np.bincount(places, data.pick(data.weights), n_cells * n_classes)
        counts = counts.reshape(n_cells, n_classes).astype(np.float64, copy=False)
        return describe_decisions(data.classes, fit_cost(self.cost, data)) | {
            "class_count_": counts.sum(axis=0),
            "cell_count_": counts,
            "_categories": data.X.values,
            "_keys": keys,
            "_has_format_1_hashes": False,
        }

    def _check_fit(self) -> None:
        super()._check_fit()
        require_array(self._keys, "_keys", (None,), np.uint64)
        require_array(self.class_count_, "class_count_", self.classes_.shape)
        require_array(self.cell_count_, "cell_count_", (len(self._keys), len(self.classes_)))

    def _check_query(self, X: MatrixLike, gate: Gate | None = None) -> Categories:
        features: Categories = super()._check_query(X, gate)
        return replace(features, has_format_1_hashes=self._has_format_1_hashes)

    def _shares(self, X: MatrixLike) -> Array:
        keys = _keys(self._recode(self._check_query(X)))
        cells = self._keys.searchsorted(keys).clip(max=len(self._keys) - 1)
        is_seen = self._keys[cells] == keys
        counts = np.where(is_seen[:, None], self.cell_count_[cells], self.class_count_)
        return np.asarray(counts / counts.sum(axis=1, keepdims=True))

    def _scores(self, X: MatrixLike) -> Array:
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(self._shares(X)))

    def _highest(self, X: MatrixLike) -> Array:
        return cheapest(-self._shares(X))

    def _recode(self, table: Categories) -> Array:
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

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = tags.input_tags.string = tags.input_tags.sparse = True
        return tags


def _is_code(value: Any) -> bool:
    return isinstance(value, int | float) and 0 <= value < 2**31 and value % 1 == 0


def _keys(codes: Array) -> Array:
    """A 64-bit name for the cell of each row of `codes` (columns, rows)."""
    keys = np.zeros(codes.shape[1], np.uint64)
    greedy.add_keys(np.ascontiguousarray(codes, np.int32), np.arange(len(codes)), keys)
    return keys
