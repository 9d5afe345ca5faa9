"""What a fitted linear classifier shows of itself, through its public attributes."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fastuml._data import check_features, check_length, check_numbers, locate_labels
from fastuml._data.types import Array, CostLike, Matrix, MatrixLike, VectorLike
from fastuml.costs import parse_cost

_BLOCK = 1 << 20  # cells of X converted to float64 at once


class DoesNotApply(Exception):
    """A bound's conditions fail. The message says which one."""


@dataclass
class LinearFit:
    """Scores s = coef·x + intercept, centred over the classes, on the rows of a sample."""

    model: Any
    coef: Array
    intercept: Array
    scores: Array
    row_norms: Array
    codes: Array
    guesses: Array
    costs: Array
    worst_cost: float
    n_candidates: int

    @cached_property
    def risk(self) -> float:
        return float(self.costs[self.codes, self.guesses].mean())

    @cached_property
    def leads(self) -> Array:
        """How far the true class's score is ahead of each other's."""
        return np.asarray(np.take_along_axis(self.scores, self.codes[:, None], 1) - self.scores)

    @cached_property
    def row_costs(self) -> Array:
        return np.asarray(self.costs[self.codes])

    def take(self, rows: Array) -> "LinearFit":
        names = "scores", "row_norms", "codes", "guesses"
        return replace(self, **{name: getattr(self, name)[rows] for name in names})

    def has_own_cost(self) -> bool:
        """Whether the model was fitted with the costs that are being bounded."""
        classes = np.asarray(self.model.classes_)
        own = parse_cost(self.model.cost, classes).select(classes)
        return np.array_equal(own.values, self.costs)

    def hinge(self, scale: float = 1.0) -> Array:
        """The generalized hinge of each row, with the scores multiplied by `scale`."""
        return np.asarray((self.row_costs - scale * self.leads).max(axis=1))


def read_linear_fit(model: Any, X: MatrixLike, y: VectorLike, cost: CostLike) -> LinearFit:
    """Raise ValueError unless `model` predicts the class with the highest linear score."""
    n_candidates = 1
    while hasattr(model, "best_estimator_"):
        n_candidates *= len(model.cv_results_["params"])
        model = model.best_estimator_
    if hasattr(model, "named_steps"):
        raise ValueError(
            "These bounds need features that were fixed before seeing the rows, and a pipeline "
            "learns its own. Use certify on held-out rows or, if its transformers were fitted on "
            "other data, pass the last step and the transformed rows."
        )
    predicted = model.predict(X)
    if not (hasattr(model, "coef_") and hasattr(model, "classes_")):
        raise ValueError(f"{type(model).__name__} is not a linear classifier. Use certify.")
    features, classes = check_features(X), np.asarray(model.classes_)
    codes = locate_labels(y, classes)
    check_length(codes, features.shape[0], "y")
    declared = parse_cost(cost, classes)
    if declared.is_payoff:
        raise ValueError("training_bounds takes a cost, not a payoff. Use certify.")
    coef, intercept = _decision_weights(model, classes)
    scores, row_norms = _scores_and_norms(features, coef)
    scores += intercept

    # The sample can only refute that the highest score wins, so this is a last check.
    guesses = locate_labels(predicted, classes)
    chosen = np.take_along_axis(scores, guesses[:, None], 1)[:, 0]
    rounding = 1e-4 * (row_norms * np.linalg.norm(coef) + np.abs(intercept).max())
    if (scores.max(axis=1) - chosen > rounding).any():
        raise ValueError(f"This {type(model).__name__} does not predict its highest linear score.")
    costs = declared.select(classes).values[:, : len(classes)]
    worst_cost = float(declared.values.max())
    return LinearFit(
        model, coef, intercept, scores, row_norms, codes, guesses, costs, worst_cost, n_candidates
    )


def _decision_weights(model: Any, classes: Array) -> tuple[Array, Array]:
    k, coef = len(classes), model.coef_
    coef = np.atleast_2d(
        check_numbers(coef.toarray() if hasattr(coef, "toarray") else coef, "coef_")
    )
    if k < 2 or (k > 2 and (len(coef) != k or hasattr(model, "decision_function_shape"))):
        raise ValueError(f"This {type(model).__name__} does not have one linear score a class.")
    intercept = np.zeros(len(coef)) + getattr(model, "intercept_", 0.0)
    if len(coef) == 1:
        coef, intercept = np.vstack([0 * coef, coef]), np.append(0.0, intercept)
    if getattr(model, "cost", None) is not None and hasattr(model, "predict_proba"):
        intercept = intercept + _log_stakes(parse_cost(model.cost, classes).select(classes).values)
    return coef - coef.mean(axis=0), intercept - intercept.mean()


def _log_stakes(costs: Array) -> Array:
    """Where a mistake's cost depends only on the truth, deciding by cost shifts the intercepts."""
    stakes = costs.max(axis=1)
    if not (stakes.all() and np.array_equal(costs, stakes[:, None] * (1 - np.eye(len(costs))))):
        raise ValueError(
            "This model decides by least expected cost under its probabilities, which for these "
            "costs is not a linear rule, so no bound for linear classes applies. Use certify."
        )
    return np.asarray(np.log(stakes))


def _scores_and_norms(features: Matrix, coef: Array) -> tuple[Array, Array]:
    n = features.shape[0]
    scores, squares, weights = np.empty((n, len(coef))), np.empty(n), np.ascontiguousarray(coef.T)
    step = math.ceil(_BLOCK * n / max(features.size, 1))
    for start in range(0, n, step):
        rows = slice(start, start + step)
        block = features[rows].astype(np.float64)
        scores[rows] = block @ weights
        squared = block * block if isinstance(block, np.ndarray) else block.multiply(block)
        squares[rows] = np.ravel(squared.sum(axis=1))
    return scores, np.sqrt(squares)
