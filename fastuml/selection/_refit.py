"""The scorer for any estimator: fit a clone for every subset and fold."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone, is_regressor
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import has_fit_parameter

from fastuml._data import locate_labels
from fastuml._data.rows import take_rows
from fastuml._data.targets import Targets
from fastuml._data.types import Array, MatrixLike
from fastuml.costs import parse_cost
from fastuml.selection._equivalents import setting
from fastuml.selection._frames import take_columns
from fastuml.selection._scorer import Problem, Risk, SubsetScorer, cheapest, without


class RefitScorer(SubsetScorer):
    def __init__(self, estimator: Any, problem: Problem, n_jobs: int | None) -> None:
        self.problem, self.n_jobs = problem, n_jobs
        self.refit = _Refit(_with_labelled_costs(estimator, problem), problem)
        self.latest: dict[bytes, Array] = {}  # the last scan, whose winner is assessed next

    def assess(self, subset: Array) -> Risk:
        losses = self.latest.get(np.sort(subset).tobytes())
        return self.problem.pool(self.refit.losses(np.sort(subset)) if losses is None else losses)

    def adding_groups(self, subset: Array, groups: Sequence[Array]) -> Array:
        return self._scan([np.sort(np.append(subset, group)) for group in groups])

    def dropping_groups(self, subset: Array, groups: Sequence[Array]) -> Array:
        return self._scan([np.sort(without(subset, group)) for group in groups])

    def _scan(self, subsets: list[Array]) -> Array:
        losses = Parallel(self.n_jobs)(delayed(self.refit.losses)(subset) for subset in subsets)
        self.latest = {s.tobytes(): each for s, each in zip(subsets, losses, strict=True)}
        return np.asarray(np.sum(losses, axis=1) / self.problem.fold_weights.sum())


@dataclass(frozen=True)
class _Refit:
    """All that a worker needs."""

    estimator: Any
    problem: Problem

    def losses(self, columns: Array) -> Array:
        """Each fold's weighted sum of losses."""
        problem = self.problem
        if not len(columns):
            return self._losses_of_nothing()
        X, losses = take_columns(problem.X, columns), []
        for fold, (train, test) in enumerate(problem.folds):
            try:
                losses.append(problem.weights[test] @ self._row_losses(X, train, test))
            except Exception as error:
                shown = np.array2string(columns, threshold=12, separator=", ")
                error.args = (f"In fold {fold}, on columns {shown} of X: {error}",)
                raise
        return np.array(losses)

    def _losses_of_nothing(self) -> Array:
        """With no columns, a regression that has no intercept either predicts zero."""
        truth, weights = self.problem.truth, self.problem.weights
        if setting(self.estimator, "fit_intercept", True) or not isinstance(truth, Targets):
            return self.problem.baseline
        squares = (truth.values**2).mean(axis=1)
        return np.array([weights[test] @ squares[test] for test in self.problem.folds.tests])

    def _row_losses(self, X: MatrixLike, train: Array, test: Array) -> Array:
        truth, cost = self.problem.truth, self.problem.cost
        if isinstance(truth, Targets):
            y = truth.values[train, 0] if truth.is_vector else truth.values[train]
            errors = self._predict_numbers(X, y, train, test) - truth.values[test]
            return np.asarray((errors**2).mean(axis=1))
        assert cost is not None
        if is_regressor(self.estimator):
            indicators = np.eye(len(truth.classes))[truth.codes[train]]
            shares = self._predict_numbers(X, indicators, train, test)
            decisions = cheapest(shares @ cost.values, cost.values.max())
        else:
            labels = self._predict(X, truth.classes[truth.codes[train]], train, test)
            among = "outcomes of cost"
            decisions = locate_labels(labels, cost.outcomes, name="The prediction", among=among)
        return np.asarray(cost.values[truth.codes[test], decisions])

    def _predict_numbers(self, X: MatrixLike, y: Array, train: Array, test: Array) -> Array:
        predicted = np.asarray(self._predict(X, y, train, test), np.float64)
        if not np.isfinite(predicted).all():
            raise ValueError("The estimator predicted NaN or infinity.")
        return predicted.reshape(len(test), -1)

    def _predict(self, X: MatrixLike, y: Array, train: Array, test: Array) -> Any:
        model, weights = clone(self.estimator), self.problem.truth.weights
        names = [] if weights is None else _weight_parameters(model)
        model.fit(take_rows(X, train), y, **dict.fromkeys(names, self.problem.weights[train]))
        return model.predict(take_rows(X, test))


def _weight_parameters(model: Any) -> list[str]:
    """The arguments of `fit` that take weights: in a pipeline, those of every step that can."""
    if not hasattr(model, "steps"):
        return ["sample_weight"]
    *earlier, (name, last) = model.steps
    weighted = [n for n, step in earlier if has_fit_parameter(step, "sample_weight")]
    own = [f"{name}__{parameter}" for parameter in _weight_parameters(last)]
    return [*(f"{n}__sample_weight" for n in weighted), *own]


def _with_labelled_costs(estimator: Any, problem: Problem) -> Any:
    """An array of costs would no longer fit the classes of a fold that lacks one."""
    if isinstance(problem.truth, Targets):
        return estimator
    costs = {
        name: parse_cost(value, problem.truth.named)
        for name, value in estimator.get_params().items()
        if name.rpartition("__")[2] == "cost" and np.ndim(value) == 2
    }
    return clone(estimator).set_params(**costs)
