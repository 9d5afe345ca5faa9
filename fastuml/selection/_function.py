"""The scorer for the user's own function ``(X, y, columns) -> risk``."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from fastuml._core.threads import chunks, count_threads, ordered_map
from fastuml._data import check_features
from fastuml._data.dataset import Dataset
from fastuml._data.types import Array, Matrix
from fastuml.selection._scorer import SubsetScorer, moved

Criterion: TypeAlias = Callable[[Any, Any, Array], float]

_WORK_PER_CHUNK = 1 << 20


class FunctionScorer(SubsetScorer):
    """The function gets sorted columns. A risk of NaN counts as infinite, so that it never wins."""

    def __init__(self, function: Criterion, X: Matrix, y: Array | None, n_threads: int) -> None:
        self.function, self.X, self.y, self.n_threads = function, X, y, n_threads

    def risk(self, subset: Array) -> float:
        return float(_never_nan(self._call(subset)))

    def scan_groups(self, subset: Array, groups: Sequence[Array], sign: int) -> Array:
        subsets = (moved(subset, group, sign) for group in groups)
        return _never_nan(np.array(ordered_map(self._call, subsets, self.n_threads)))

    def _call(self, subset: Array) -> float:
        try:
            risk = self.function(self.X, self.y, np.sort(subset))
        except (ArithmeticError, IndexError, ValueError):
            if len(subset):
                raise
            return np.inf  # few models can be fitted to no columns
        if np.ndim(risk) or risk is None:
            raise ValueError(f"criterion must return one number, not {risk!r}.")
        return float(risk)


class CompiledScorer(FunctionScorer):
    """For a function that Numba has compiled: so is the loop over single columns."""

    def scan_columns(self, subset: Array, columns: Array, sign: int) -> Array:
        from fastuml.selection._compiled import toggle_each

        if len(subset) + sign == 0:
            return super().scan_columns(subset, columns, sign)
        score = partial(toggle_each, self.function, self.X, self.y, np.sort(subset))
        runs = chunks(len(columns), (len(subset) + 1) * len(self.X), _WORK_PER_CHUNK)
        risks = ordered_map(score, [columns[run] for run in runs], self.n_threads)
        return _never_nan(np.concatenate(risks))


def function_scorer(function: Criterion, data: Dataset, n_jobs: int | None) -> FunctionScorer:
    """An array of numbers keeps its type, so that a function can count integers."""
    if data.weights is not None:
        raise ValueError("A function as criterion is not given sample_weight.")
    rows, y, n_threads = data.take_X(), data.take_y(), count_threads(n_jobs)
    X = check_features(rows, allow_fortran=True)
    if isinstance(rows, np.ndarray) and rows.dtype.kind in "biu":
        X = rows
    if not hasattr(function, "py_func"):  # plain code meets threads only if the user asks
        return FunctionScorer(function, X, y, 1 if n_jobs == -1 else n_threads)
    if not isinstance(X, np.ndarray) or (y is not None and y.dtype == object):
        raise ValueError("A criterion that Numba compiles needs dense X, and numbers as y.")
    return CompiledScorer(function, X, y, n_threads)


def _never_nan(risks: Array | float) -> Array:
    return np.where(np.isnan(risks), np.inf, risks)
