"""The risks of one estimator over some folds, and paired comparisons between two."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

from fastuml._core.storage import Versioned
from fastuml._data.risk import Layout
from fastuml._data.types import Array
from fastuml.costs import CostMatrix


class Comparison(NamedTuple):
    """A paired difference of two validation risks.

    Parameters
    ----------
    difference : float
        The first risk minus the second.
    standard_error : float
        The standard error of `difference`.
    p_value : float
        Student's two-sided p-value for there being no difference.
    """

    difference: float
    standard_error: float
    p_value: float


@dataclass(frozen=True, eq=False, repr=False)
class Validation(Versioned):
    """How one estimator fared on some folds.

    Risks are mean losses, without any penalty. `cross_validate` returns one.

    Parameters
    ----------
    loss : str
        What the risks measure, such as "error rate".
    fold_train_risks : ndarray of shape (folds,)
        The risk on each fold's training rows.
    _losses : ndarray
        The loss of each held-out row or group, which `compare` pairs.
    _layout : object
        The fold and the weight of each of those.
    _cost : CostMatrix or None
        The cost that gave those losses.

    Attributes
    ----------
    validation_risk : float
        The risk, pooled over the held-out rows.
    standard_error : float
        The standard error of `validation_risk`. It allows for the overlap of the folds.
    train_risk : float
        The mean of `fold_train_risks`.
    fold_risks : ndarray of shape (folds,)
        The risk on each fold's held-out rows.

    See Also
    --------
    cross_validate : Estimate the risk of an estimator.
    """

    loss: str
    fold_train_risks: Array
    _losses: Array = field(repr=False)
    _layout: Layout = field(repr=False)
    _cost: CostMatrix | None = field(default=None, repr=False)

    @property
    def train_risk(self) -> float:
        return float(self.fold_train_risks.mean())

    @property
    def fold_risks(self) -> Array:
        return self._layout.fold_means(self._losses)

    @cached_property
    def validation_risk(self) -> float:
        return float(self._layout.pool(self.fold_risks))

    @cached_property
    def standard_error(self) -> float:
        return float(self._layout.standard_error(self._losses))

    def compare(self, other: "Validation") -> Comparison:
        """Subtract another validation risk from this one, row by row.

        Pairing cancels the luck of the rows, which both share, so the difference is often known
        far better than either risk.

        Parameters
        ----------
        other : Validation
            A result on the same folds, under the same loss.

        Returns
        -------
        Comparison
            The difference, its standard error and its p-value.
        """
        layout, theirs = self._layout, other._layout
        if layout is not theirs and not all(
            np.array_equal(getattr(layout, name), getattr(theirs, name))
            for name in ("rows", "starts", "shares")
        ):
            raise ValueError("A paired comparison needs the same folds, weights and groups.")
        if self.loss != other.loss:
            raise ValueError(f"Cannot compare the {self.loss} with the {other.loss}.")
        if None not in (self._cost, other._cost) and self._cost != other._cost:
            raise ValueError("These risks are under different costs. Give both the same cost.")
        gaps = np.zeros(len(self._losses))
        np.subtract(self._losses, other._losses, out=gaps, where=self._losses != other._losses)
        with np.errstate(invalid="ignore"):  # a density's losses may be infinite on both sides
            difference = float(layout.pool(layout.fold_means(gaps)))
        error = float(layout.standard_error(gaps))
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
