"""What every naive Bayes model shares.

    rows --_summarise--> statistics --_estimate--> likelihood --joint--> log p(x, class)

The statistics are all that a model keeps of its rows. `fit` estimates the likelihood at once; a
stream, a fold and a loaded model do so when they first need it.
"""

from collections.abc import Hashable
from typing import Any, Protocol, Self, TypeAlias

import numpy as np

from fastuml._core.decisions import describe_decisions
from fastuml._core.derived import Deriving, derived
from fastuml._core.estimator import Classifier, State
from fastuml._core.statistics import StatisticsEstimator
from fastuml._core.storage import require_array
from fastuml._data import (
    check_features,
    check_integer,
    check_numbers,
    draw_seed,
    locate_labels,
    require_memory,
)
from fastuml._data.dataset import Dataset, Gate
from fastuml._data.types import Array, CostLike, Matrix, MatrixLike, Seed, VectorLike
from fastuml._kernels.gate import all_finite
from fastuml.costs import fit_cost
from fastuml.naive_bayes._blocks import require_finite_floats

Settings: TypeAlias = dict[str, Any]
"""Checked parameters. "prior" holds the probability of each class, or None to count it."""

Statistics: TypeAlias = dict[str, Any]
"""Sums over rows. "class_count" holds each class's weight; every array has a row for each class."""


class Likelihood(Protocol):
    """A model's parameters, in the form that scores rows quickest."""

    def joint(self, features: Any) -> Array:
        """A new array (rows, classes) of log p(x, class), up to a term that classes share."""

    def highest(self, features: Any) -> Array | None:
        """Each row's best class, if that is quicker to find without `joint`."""


class NaiveBayes(Classifier, StatisticsEstimator[Statistics], Deriving):
    """Fitting and deciding. A model adds `_check_settings`, `_summarise`, `_merge`, `_estimate`."""

    cost: CostLike
    _settings: Settings

    def _check_settings(self, n_classes: int, n_features: int) -> Settings:
        raise NotImplementedError

    def _estimate(self, statistics: Statistics, settings: Settings) -> Likelihood:
        raise NotImplementedError

    def _family(self) -> Hashable:
        return ()

    def _fit(self, data: Dataset, **options: Any) -> State:
        state = super()._fit(data)
        likelihood = self._estimate(state["_statistics"], state["_settings"])
        return state | {"_derived": {"_likelihood": likelihood}}

    def _solve(self, statistics: Statistics, data: Dataset) -> State:
        settings = self._check_settings(len(data.labels), data.n_features)
        if settings["prior"] is not None and len(data.classes) < len(data.labels):
            kept = settings["prior"][locate_labels(data.classes, data.labels)]
            if not kept.any():
                raise ValueError("The prior is zero for every class that has any weight.")
            settings["prior"] = kept / kept.sum()
        decisions = describe_decisions(data.classes, fit_cost(self.cost, data))
        return decisions | {"_settings": settings}

    def _take_classes(self, statistics: Statistics, positions: Array) -> Statistics:
        def take(values: Any) -> Array:
            taken = np.asarray(values).take(positions, axis=0)
            taken[positions < 0] = 0
            return taken

        return {name: take(a) if hasattr(a, "shape") else a for name, a in statistics.items()}

    def partial_fit(
        self,
        X: MatrixLike,
        y: VectorLike,
        classes: VectorLike = None,
        sample_weight: VectorLike = None,
    ) -> Self:
        """Add rows, with the result of one `fit` on all the rows so far.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (rows, features)
            The new rows.
        y : sequence of shape (rows,)
            The label of each row.
        classes : sequence, default=None
            Every label that can occur. The first call needs it. A later call may pass a longer
            list, which admits the new classes.
        sample_weight : sequence of float, default=None
            The weight of each row. A row of weight 3 counts as three rows.

        Returns
        -------
        self
            The fitted estimator. If the batch is refused, it stays as it was.
        """
        return self._check_and_partial_fit(X, y, classes, sample_weight)

    @derived
    def _likelihood(self) -> Likelihood:
        return self._estimate(self._statistics, self._settings)

    @derived
    def class_count_(self) -> Array:
        return np.array(self._statistics["class_count"])

    @derived
    def class_log_prior_(self) -> Array:
        return log_prior(self._statistics, self._settings)

    def _scores(self, X: MatrixLike) -> Array:
        return self._score_with(self._likelihood, self._check_query(X))

    def _highest(self, X: MatrixLike) -> Array:
        return self._choose_with(self._likelihood, self._check_query(X))

    def _score_with(self, likelihood: Likelihood, features: Any) -> Array:
        """A row that is impossible under every class gets the prior."""
        scores = likelihood.joint(features)
        if not all_finite(scores):
            scores[~np.isfinite(scores.max(axis=1))] = self.class_log_prior_
        return scores

    def _choose_with(self, likelihood: Likelihood, features: Any) -> Array:
        if (choices := likelihood.highest(features)) is not None:
            return choices
        return np.asarray(self._score_with(likelihood, features).argmax(axis=1))

    def predict_proba(self, X: MatrixLike) -> Array:
        """Estimate the probability of each class. Costs play no part.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (rows, features)
            The rows, with the columns that the model was fitted on.

        Returns
        -------
        ndarray of shape (rows, classes)
            The probabilities p(class | x), in the order of `classes_`.
        """
        return self._probabilities(X)

    def predict_log_proba(self, X: MatrixLike) -> Array:
        """Estimate the log probability of each class, also where the probability underflows.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (rows, features)
            The rows, with the columns that the model was fitted on.

        Returns
        -------
        ndarray of shape (rows, classes)
            The values of log p(class | x), in the order of `classes_`.
        """
        return self._log_probabilities(X)

    def predict_joint_log_proba(self, X: MatrixLike) -> Array:
        """Score each class before the scores are normalised.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (rows, features)
            The rows, with the columns that the model was fitted on.

        Returns
        -------
        ndarray of shape (rows, classes)
            The values of log p(class) + log p(x | class), in the order of `classes_`.
        """
        model = self._fitted()
        return model._joint(model._check_query(X))

    def _joint(self, features: Any) -> Array:
        return self._likelihood.joint(features)

    def _log_density(self, X: MatrixLike) -> Array:
        return np.asarray(np.logaddexp.reduce(self.predict_joint_log_proba(X), axis=1))

    def _draw_classes(
        self, n_samples: int, random_state: Seed
    ) -> tuple[Array, np.random.Generator]:
        """The position in `classes_` of each new row, and the generator for its features."""
        prior = np.exp(self.class_log_prior_)
        rng = np.random.default_rng(draw_seed(random_state))
        size = check_integer(n_samples, "n_samples")
        return rng.choice(len(prior), size, p=prior / prior.sum()), rng

    def _check_fit(self) -> None:
        super()._check_fit()
        self._require_by_class("class_count")
        if (prior := self._settings["prior"]) is not None:
            require_array(prior, "The prior", self.classes_.shape, np.float64)

    def _require_by_class(self, name: str, *shape: int) -> None:
        require_array(self._statistics[name], name, (len(self.classes_), *shape), np.float64)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class NumericNB(NaiveBayes):
    """A model whose gate is `read_stored`, so that it must itself refuse NaN."""

    def _check_values(self, X: Matrix, threshold: float | None) -> float:
        """Refuse values that the model cannot count, and return the most that one adds."""
        require_finite_floats(X)
        return 1

    def _check_query(self, X: MatrixLike, gate: Gate | None = None) -> Matrix:
        features = super()._check_query(X, gate)
        try:
            self._check_values(features, self._settings.get("threshold"))
        except ValueError:
            check_features(X)  # if the cause is NaN, this names its column as the user does
            raise
        return features

    def _check_and_fit(self, X: MatrixLike, *arguments: Any, **options: Any) -> Self:
        try:
            return super()._check_and_fit(X, *arguments, **options)
        except ValueError:
            check_features(X)
            raise


def require_tables(n_classes: int, n_columns: int, columns: str = "features") -> None:
    require_memory(
        3 * 8 * n_classes * n_columns,
        f"Naive Bayes on {n_classes:,} classes and {n_columns:,} {columns}",
        f"Use fewer {columns}; for text, raise min_df or lower n_buckets.",
    )


def check_prior(prior: VectorLike, name: str, n_classes: int) -> Array:
    values = check_numbers(prior, name)
    if values.shape != (n_classes,):
        raise ValueError(f"{name} has shape {values.shape}, but there are {n_classes} classes.")
    if values.min() < 0 or not values.any():
        raise ValueError(f"{name} must be non-negative and not all zero, but is {values}.")
    return np.asarray(values / values.sum())


def log_prior(statistics: Statistics, settings: Settings) -> Array:
    """Minus infinity for a declared class that has no row yet; uniform if no class has one."""
    weights = statistics["class_count"] if settings["prior"] is None else settings["prior"]
    if not weights.any():
        weights = np.ones(len(weights))
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(weights / weights.sum()))
