"""Risks over folds, with standard errors that allow for the overlap of their training sets.

Folds share training rows, so their risks are correlated, and the usual s²/J is too small. We use
Nadeau and Bengio's (1/J + held-out rows / training rows)·s². A few folds may agree by luck or by
stratification, so s² is at least what the spread of the losses within a fold implies.
"""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

from fastuml._core.storage import Versioned
from fastuml._data.types import Array


class Comparison(NamedTuple):
    """A paired difference of validation risks, and the two-sided p-value of there being none."""

    difference: float
    standard_error: float
    p_value: float


@dataclass(frozen=True, eq=False)
class Layout(Versioned):
    """The held-out units of all folds, end to end. A unit is a group, or else a row.

    Attributes
    ----------
    rows : the held-out rows, by which two layouts are known to be the same
    shares : each unit's share of its fold's weight
    starts : where each fold's units begin, and the last end
    fold_weights : each fold's held-out weight
    overlap : held-out rows over training rows
    """

    rows: Array
    shares: Array
    starts: Array
    fold_weights: Array
    overlap: float

    def fold_means(self, losses: Array) -> Array:
        return np.add.reduceat(self.shares * losses, self.starts[:-1])

    def pool(self, fold_values: Array) -> float:
        return float(self.fold_weights @ fold_values / self.fold_weights.sum())

    def standard_error(self, losses: Array) -> float:
        """Infinite if a loss is, or if there is only one to go by."""
        if len(losses) < 2 or not np.isfinite(losses).all():
            return np.inf
        means, sizes = self.fold_means(losses), np.diff(self.starts)
        deviations = self.shares * (losses - np.repeat(means, sizes))
        squares = np.add.reduceat(deviations**2, self.starts[:-1])
        within = self.pool(squares * sizes / np.maximum(sizes - 1, 1))
        if (n_folds := len(sizes)) == 1:
            return float(np.sqrt(within))
        between = self.pool((means - self.pool(means)) ** 2) * n_folds / (n_folds - 1)
        return float(np.sqrt((1 / n_folds + self.overlap) * max(between, within)))


@dataclass(frozen=True, eq=False, repr=False)
class Validation(Versioned):
    """How one estimator fared on some folds. Risks are mean losses, without any penalty.

    Attributes
    ----------
    validation_risk : float
        Pooled over the held-out rows.
    standard_error : float
        Of `validation_risk`. It allows for the overlap of the folds' training rows.
    train_risk : float
        The mean of `fold_train_risks`.
    fold_risks, fold_train_risks : arrays of shape (folds,)
    loss : str
        What the risks measure, such as "error rate".
    """

    loss: str
    fold_train_risks: Array
    _losses: Array = field(repr=False)
    _layout: Layout = field(repr=False)

    @property
    def train_risk(self) -> float:
        return float(self.fold_train_risks.mean())

    @property
    def fold_risks(self) -> Array:
        return self._layout.fold_means(self._losses)

    @property
    def validation_risk(self) -> float:
        return self._layout.pool(self.fold_risks)

    @property
    def standard_error(self) -> float:
        return self._layout.standard_error(self._losses)

    def compare(self, other: "Validation") -> Comparison:
        """This validation risk minus that of `other`, which must come from the same folds.

        Pairing cancels the luck of the rows, which both share, so the difference is often known
        far better than either risk.
        """
        layout, theirs = self._layout, other._layout
        if layout is not theirs and not all(
            np.array_equal(getattr(layout, name), getattr(theirs, name))
            for name in ("rows", "starts", "shares")
        ):
            raise ValueError("A paired comparison needs the same folds, weights and groups.")
        if self.loss != other.loss:
            raise ValueError(f"Cannot compare the {self.loss} with the {other.loss}.")
        gaps = np.zeros(len(self._losses))
        np.subtract(self._losses, other._losses, out=gaps, where=self._losses != other._losses)
        with np.errstate(invalid="ignore"):  # a density's losses may be infinite on both sides
            difference = layout.pool(layout.fold_means(gaps))
        error = layout.standard_error(gaps)
        if not 0 < error < np.inf:
            return Comparison(difference, error, float(error > 0 or difference == 0))
        freedom = len(layout.fold_weights) - 1 or len(gaps) - 1
        return Comparison(difference, error, float(2 * stdtr(freedom, -abs(difference) / error)))

    def _on(self, layout: Layout) -> "Validation":
        """The result on the first folds alone, which `layout` describes."""
        if not np.array_equal(self._layout.rows[: len(layout.rows)], layout.rows):
            raise ValueError("validation must come from these folds, from the first one on.")
        return replace(
            self,
            fold_train_risks=self.fold_train_risks[: len(layout.fold_weights)],
            _losses=self._losses[: layout.starts[-1]],
            _layout=layout,
        )

    def __repr__(self) -> str:
        return (
            f"Validation(train_risk={self.train_risk:.4g}, validation_risk="
            f"{self.validation_risk:.4g}, standard_error={self.standard_error:.2g})"
        )
