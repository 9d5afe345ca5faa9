"""The scorer for the user's own function ``(X, y, columns) -> risk``."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from fastuml._data import check_features, check_length, check_numbers, factorize
from fastuml._data.numbers import to_array
from fastuml._data.types import Array, Matrix, MatrixLike, VectorLike
from fastuml.selection._scorer import Risk, SubsetScorer, scan, without

Criterion: TypeAlias = Callable[[Any, Any, Array], float]


class FunctionScorer(SubsetScorer):
    """The function gets sorted columns. A risk of NaN counts as infinite, so that it never wins."""

    def __init__(self, function: Criterion, X: Matrix, y: Array | None, n_threads: int) -> None:
        self.function, self.X, self.y, self.n_threads = function, X, y, n_threads

    def assess(self, subset: Array) -> Risk:
        return Risk(float(_never_nan(self._call(subset))))

    def adding_groups(self, subset: Array, groups: Sequence[Array]) -> Array:
        return self._each(lambda g: np.append(subset, groups[g]), len(groups))

    def dropping_groups(self, subset: Array, groups: Sequence[Array]) -> Array:
        return self._each(lambda g: without(subset, groups[g]), len(groups))

    def _each(self, subset_of: Callable[[int], Array], count: int) -> Array:
        def score(run: Array) -> Array:
            return np.array([self._call(subset_of(g)) for g in run.tolist()])

        return _never_nan(scan(score, np.arange(count), self.n_threads, self.n_threads))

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

    def adding(self, subset: Array, columns: Array) -> Array:
        return self._toggle(subset, columns)

    def dropping(self, subset: Array, columns: Array) -> Array:
        return (
            self._toggle(subset, columns) if len(subset) > 1 else super().dropping(subset, columns)
        )

    def _toggle(self, subset: Array, columns: Array) -> Array:
        from fastuml.selection._compiled import toggle_each

        score = partial(toggle_each, self.function, self.X, self.y, np.sort(subset))
        n_runs = max(self.n_threads, len(columns) * (len(subset) + 1) * len(self.X) >> 22)
        return _never_nan(scan(score, columns, n_runs, self.n_threads))


def function_scorer(
    function: Criterion, table: MatrixLike, y: VectorLike, n_threads: int
) -> FunctionScorer:
    """An array of numbers keeps its type, so that a function can count integers."""
    X = check_features(table, allow_fortran=True)
    if isinstance(table, np.ndarray) and table.dtype.kind in "biu":
        X = table
    if y is not None:
        y = to_array(y, "y")
        (check_numbers if y.dtype.kind in "biuf" else _check_labels)(y, "y")
        check_length(y, X.shape[0], "y")
    if not hasattr(function, "py_func"):
        return FunctionScorer(function, X, y, n_threads)
    if not isinstance(X, np.ndarray) or (y is not None and y.dtype == object):
        raise ValueError("A criterion that Numba compiles needs dense X, and numbers as y.")
    return CompiledScorer(function, X, y, n_threads)


def _check_labels(y: Array, name: str) -> None:
    factorize(y.ravel(), name=name)


def _never_nan(risks: Array | float) -> Array:
    return np.where(np.isnan(risks), np.inf, risks)
