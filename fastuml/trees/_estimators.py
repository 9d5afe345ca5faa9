"""The boosted estimators."""

from typing import Any

import numpy as np
from scipy import sparse

from fastuml._core.decisions import describe_decisions
from fastuml._core.estimator import Classifier, Estimator, Regressor, State
from fastuml._core.threads import ordered_map
from fastuml._data import check_choice, check_features, check_real
from fastuml._data.dataset import Dataset
from fastuml._data.folds import split_dataset
from fastuml._data.numbers import to_floats
from fastuml._data.parameters import is_auto
from fastuml._data.types import Array, MatrixLike
from fastuml.costs import fit_cost
from fastuml.trees._bagging import Bagging
from fastuml.trees._forest import Forest
from fastuml.trees._plan import P
from fastuml.trees._targets import Targets


class _Boosted(Estimator):
    _forest: Forest

    @staticmethod
    def _check_features(X: MatrixLike) -> Any:
        return check_features(X) if sparse.issparse(X) else to_floats(X, "X", allow_fortran=True)

    def _fit(self, data: Dataset, n_levels: Any = None) -> State:
        bagging = Bagging(self, data, n_levels)
        if bagging.n_bags == 1 and not is_auto(self.n_trees):
            return bagging.describe([bagging.fit_bag(data.rows, None, 0)])
        folds = split_dataset(bagging.n_bags if bagging.n_bags > 1 else P["hold"], data)
        bags = ordered_map(
            lambda number: bagging.fit_bag(folds.train(number), folds.tests[number], number),
            range(bagging.n_bags),
            bagging.n_threads,
        )
        return bagging.describe(bags)

    def _outputs(self, X: MatrixLike) -> Array:
        return self._forest.scores(self._check_query(X), self.n_jobs)

    def _contributions(self, X: MatrixLike, direction: Array | None = None) -> tuple[Array, Array]:
        X = self._check_query(X)
        if direction is None:
            direction = np.ones((X.shape[0], 1))
        elif direction.shape[1] > len(self._forest.intercept):
            direction = np.diff(direction) / 2
        forest = self._forest
        return forest.contributions(X, direction, self.n_jobs), direction @ forest.mean_scores()


class BoostedClassifier(_Boosted, Classifier):
    def __init__(self, *, cost=None, n_trees="auto", learning_rate="auto", max_leaves="auto", n_bags="auto", random_state=None, n_jobs=-1, verbose=False):
        self.cost, self.n_trees, self.learning_rate = cost, n_trees, learning_rate
        self.max_leaves, self.n_bags, self.random_state = max_leaves, n_bags, random_state
        self.n_jobs, self.verbose = n_jobs, verbose

    def _read_targets(self, data: Dataset) -> Targets:
        return Targets.of_classes(data)

    def _describe_task(self, data: Dataset) -> State:
        return describe_decisions(data.classes, fit_cost(self.cost, data))

    def _scores(self, X: MatrixLike) -> Array:
        outputs = self._outputs(X)
        return outputs * [-0.5, 0.5] if len(self.classes_) == 2 else outputs

    def predict_proba(self, X: MatrixLike) -> Array:
        return self._probabilities(X)


class BoostedRegressor(_Boosted, Regressor):
    def __init__(self, loss="squared", *, quantile=None, n_trees="auto", learning_rate="auto", max_leaves="auto", n_bags="auto", random_state=None, n_jobs=-1, verbose=False):
        self.loss, self.quantile, self.n_trees, self.learning_rate = loss, quantile, n_trees, learning_rate
        self.max_leaves, self.n_bags, self.random_state = max_leaves, n_bags, random_state
        self.n_jobs, self.verbose = n_jobs, verbose

    def _read_targets(self, data: Dataset) -> Targets:
        loss = check_choice(self.loss, "loss", ("squared", "absolute", "quantile"))
        if loss == "quantile":
            return Targets.of_numbers(data, check_real(self.quantile, "quantile", above=0, below=1))
        if self.quantile is not None:
            raise ValueError(f"quantile applies only to loss='quantile', not to loss={loss!r}.")
        return Targets.of_numbers(data, 0.5 if loss == "absolute" else None)

    def _describe_task(self, data: Dataset) -> State:
        return {}

    def _predict(self, X: MatrixLike) -> Array:
        return self._outputs(X)[:, 0]
