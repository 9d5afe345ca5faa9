"""The parts of a `LearnedModel`, which are plain arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastuml._core.decisions import cheapest
from fastuml._core.storage import Versioned, require_array
from fastuml._data.types import Array, Matrix
from fastuml._linear.packing import PackedZeros
from fastuml._linear.scoring import linear_scores

MAX_GAP = 50.0  # below the best score; a few absurdly sure mistakes must not set the slope
GAP_OF_NO_VOTE = 7.0  # a probability of zero, from a forest or from neighbours, is no proof


@dataclass(frozen=True, eq=False)
class LinearPart(PackedZeros):
    """The scores ``X @ coef.T + X**2 @ squares.T + intercept`` of a linear or naive Bayes model.

    Attributes
    ----------
    coef : (outputs, features), in Fortran order. The outputs are the classes or the targets.
    intercept : float64 (outputs,)
    squares : like `coef`, for Gaussian naive Bayes, and otherwise None
    fill : (outputs,), the weight that naive Bayes gives to most words, which is not stored for each
    """

    coef: Array
    intercept: Array
    squares: Array | None = None
    fill: Array | None = None

    @classmethod
    def of(cls, model: Any) -> "LinearPart":
        """The part that gives the scores of a fitted model of ours, up to a constant a row."""
        if hasattr(model, "theta_"):
            coef, squares = model.theta_ / model.var_, -0.5 / model.var_
            constants = (coef * model.theta_ + np.log(model.var_)).sum(axis=1)
            intercept = np.log(model.class_prior_) - constants / 2
            return cls(np.asfortranarray(coef), intercept, np.asfortranarray(squares))
        if hasattr(model, "_sparse_coef"):
            gains, slopes = model._sparse_coef()
            fill = slopes.astype(gains.dtype)
            coef = gains + fill[:, None]
        else:
            coef, fill = np.atleast_2d(model.coef_), None
        score = model._scores if hasattr(model, "classes_") else model.predict
        intercept = np.ravel(score(np.zeros((1, coef.shape[1]), coef.dtype))).astype(np.float64)
        return cls(np.asfortranarray(coef), intercept, fill=fill)

    @classmethod
    def add(cls, parts: Sequence["LinearPart"], slopes: Sequence[float]) -> "LinearPart":
        def total(name: str) -> Any:
            arrays = (getattr(part, name) for part in parts)
            terms = [s * each for s, each in zip(slopes, arrays, strict=True) if each is not None]
            return sum(terms[1:], terms[0]) if terms else None

        return cls(np.asfortranarray(total("coef")), *map(total, ("intercept", "squares", "fill")))

    def scores(self, X: Matrix) -> Array:
        if X.shape[1] != self.coef.shape[1]:  # a stored part cannot know its width on loading
            raise ValueError(f"There are {X.shape[1]} features for {self.coef.shape[1]} weights.")
        scores = linear_scores(X, self.coef, self.intercept)
        if self.squares is not None:
            scores += np.square(X, dtype=np.float64) @ self.squares.T
        return scores

    def __getstate__(self) -> dict[str, Any]:
        return PackedZeros.__getstate__(replace(self, coef=self._swap_fill_and_zero()))

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        vars(self)["coef"] = self._swap_fill_and_zero()

    def _swap_fill_and_zero(self) -> Array:
        if self.fill is None:
            return self.coef
        coef, fill = self.coef, self.fill.astype(self.coef.dtype)[:, None]
        return np.asfortranarray(np.where(coef == fill, 0, np.where(coef == 0, fill, coef)))

    def _check_loaded(self) -> None:
        if self.fill is not None:
            require_array(self.fill, "fill", self.coef.shape[:1])
        require_array(self.coef, "coef", (None, None), np.float64, np.float32)
        require_array(self.intercept, "intercept", self.coef.shape[:1], np.float64)
        if self.squares is not None:
            require_array(self.squares, "squares", self.coef.shape, np.float64)


@dataclass(frozen=True, eq=False)
class DecisionRule(Versioned):
    """Decide by the least of ``p @ costs + amount * (p @ rates)``, for probabilities p.

    Attributes
    ----------
    outcomes : the decisions
    costs : (classes, outcomes), or None to take the likeliest class
    rates : like `costs`, or None unless the cost scales with a column
    """

    outcomes: Array
    costs: Array | None = None
    rates: Array | None = None

    @classmethod
    def of(cls, cost: Any, classes: Array) -> "DecisionRule":
        if cost is None:
            return cls(classes)
        own = cost.select(classes)
        if own.column is None:
            return cls(own.outcomes, own.values)
        return cls(own.outcomes, own.fixed.values, own.rate.values)

    def choose(self, probabilities: Array, amounts: Array | None) -> Array:
        """Each row's position in `outcomes`."""
        if self.costs is None:
            return np.asarray(probabilities.argmax(axis=1))
        expected = probabilities @ self.costs
        if amounts is not None:
            expected += amounts[:, None] * (probabilities @ self.rates)
        return cheapest(expected)

    def _check_loaded(self) -> None:
        for name in ("costs", "rates"):
            if (table := getattr(self, name)) is not None:
                require_array(table, name, (None, len(self.outcomes)), np.float64)


def bounded_gaps(scores: Array) -> Array:
    """Another library's scores less each row's highest, with a limit on how sure they can be."""
    gaps = scores - scores.max(axis=1, keepdims=True)
    gaps[np.isneginf(gaps)] = -GAP_OF_NO_VOTE
    return np.asarray(np.maximum(gaps, -MAX_GAP, out=gaps))
