"""The generalized hinge as a linear program, solved by HiGHS on the constraints that matter.

    minimise    λ ‖W‖₁ + Σ_i price_i ξ_i
    subject to  s_i[y_i] − s_i[k] ≥ cost_i[k] − ξ_i   for each row i and class k,

with s = Wx + b, and W in units of each column's spread. Infinite prices ask for separation.

Few of the rows × classes constraints bind. So each round solves the program on a subset, and adds
the constraints that its solution violates, until there are none. HiGHS gets the dual, in which a
constraint is a column and the simplex basis has about classes × features rows.
"""

from typing import Any

import numpy as np
from scipy import sparse

from fastuml._data import require_memory
from fastuml._data.types import Array
from fastuml._kernels.sgd import Loss
from fastuml._linear.geometry import survey
from fastuml._linear.moments import measure
from fastuml._linear.problem import Problem
from fastuml._linear.scoring import linear_scores
from fastuml._linear.sgd.outliers import without_outliers
from fastuml._linear.sgd.plan import Settings
from fastuml._linear.sgd.training import train

_TOLERANCE = 1e-6  # in typical costs; ten times HiGHS's own
_BYTES_AN_ENTRY = 200  # of the constraint matrix, with SciPy's and HiGHS's copies


class NotSeparableError(ValueError):
    """No linear model classifies every row correctly.

    Attributes
    ----------
    rows : array of int
        The positions of rows that are already inseparable by themselves.
    """

    __module__ = "fastuml.multiclass"

    def __init__(self, rows: Array) -> None:
        super().__init__(rows)
        self.rows = rows

    def __str__(self) -> str:
        return (
            f"No linear model separates the classes: rows {_list(self.rows)} conflict. Check their "
            "labels, add features, or pass slack=True to minimise the hinge instead."
        )


class Program:
    """A problem, and the constraints of it that have been `chosen`: a (rows, classes) mask."""

    def __init__(self, problem: Problem, fit_intercept: bool) -> None:
        self.problem, self.fit_intercept = problem, fit_intercept
        self.rows, self.n_classes = problem.rows, len(problem.labelling.classes)
        require_memory(
            self.n_classes * (40 * problem.X.shape[0] + 32 * problem.X.shape[1]),
            f"A program for {self.n_classes:,} classes on X of shape {problem.X.shape}",
            "Use MulticlassSGD.",
        )
        moments = measure(problem.X, self.rows, problem.labelling.weights)
        geometry = survey(without_outliers(moments, problem.X, self.rows), fit_intercept)
        self.units = np.sqrt(geometry.spread)
        self.centre = np.zeros_like(self.units) if geometry.centre is None else geometry.centre
        self.labels = problem.labelling.codes[self.rows]
        self.loss_scale = problem.loss_scale
        if problem.cost is None:
            self.cost = (self.labels[:, None] != np.arange(self.n_classes)).astype(float)
        else:
            lines = self.rows if problem.cost_by_row else self.labels
            self.cost = problem.cost[lines] / self.loss_scale
        self.chosen = np.zeros(self.cost.shape, bool)

    def solve(self, prices: Array | None, penalty: float) -> tuple[Array, Array, int]:
        """Return coef, intercept and the rounds taken. No `prices` means infinite ones."""
        # An SGD fit is a good guess at which constraints bind.
        guess = train(self.problem, Settings(Loss.HINGE, 0, fit_intercept=self.fit_intercept))
        excess = self._excess(guess["coef"], guess["intercept"])
        least = max(100, min(2 * self.n_classes * len(self.units), len(self.rows) // 4))
        if prices is not None:
            self.chosen |= excess > np.maximum(excess.max(axis=1, keepdims=True), 0) - 0.5
        self._choose(excess, -np.inf, least)
        n_rounds = 0
        while True:
            n_rounds += 1
            coef, intercept = self._solve_chosen(prices, penalty)
            excess = self._excess(coef, intercept)
            allowed = excess.max(axis=1, keepdims=True, where=self.chosen, initial=0)
            if not self._choose(excess - allowed, _TOLERANCE, max(least, self.chosen.sum() // 2)):
                return coef, intercept, n_rounds

    def _excess(self, coef: Array, intercept: Array) -> Array:
        """By how much each constraint is violated with no slack; minus infinity for the label."""
        scores = linear_scores(self.problem.X, coef, intercept)[self.rows] / self.loss_scale
        own = np.arange(len(scores)), self.labels
        scores += self.cost - scores[own][:, None]
        scores[own] = -np.inf
        return scores

    def _choose(self, excess: Array, threshold: float, limit: int) -> int:
        """Add each row's worst new constraint above `threshold`, in the `limit` worst rows."""
        excess = np.where(self.chosen, -np.inf, excess)
        rivals, worst = excess.argmax(axis=1), excess.max(axis=1)
        rows = np.argsort(-worst, kind="stable")[: min(limit, np.count_nonzero(worst > threshold))]
        self.chosen[rows, rivals[rows]] = True
        return len(rows)

    def _solve_chosen(self, prices: Array | None, penalty: float) -> tuple[Array, Array]:
        """Maximise cost·a over a ≥ 0, with |Σ a (e[y] − e[k]) xᵀ| ≤ λ and Σ_k a_ik ≤ price_i."""
        rows, rivals = np.nonzero(self.chosen)
        matrix, width = self._constraints(rows, rivals), len(self.units) + self.fit_intercept
        # Only weights that some constraint involves get a line; the others stay zero.
        used = np.flatnonzero(np.diff(matrix.indptr))
        limits = np.where(used % width < len(self.units), penalty, 0.0)
        ceilings = np.full(len(rows), np.inf) if prices is None else prices[rows]
        shared = {}
        if prices is not None:
            shape = len(self.rows), len(rows) + len(used)
            sums = sparse.csr_array((np.ones(len(rows)), (rows, np.arange(len(rows)))), shape)
            several = self.chosen.sum(axis=1) > 1
            shared = {"A_ub": sums[several], "b_ub": prices[several]}
        result = _highs(
            # The dual simplex gains from upper limits, many of which it can flip in one step.
            "highs-ipm" if prices is None else "highs-ds",
            np.r_[-self.cost[rows, rivals], np.zeros(len(used))],
            A_eq=sparse.hstack([matrix[used], sparse.eye_array(len(used))]),
            b_eq=np.zeros(len(used)),
            bounds=np.c_[np.r_[np.zeros(len(rows)), -limits], np.r_[ceilings, limits]],
            **shared,
        )
        if not result.success:
            if prices is None:
                self._raise_conflict(matrix[used], rows, rivals)
            raise RuntimeError(f"HiGHS failed: {result.message} MulticlassSVM may do the job.")
        weights = np.zeros((self.n_classes, width))
        weights.flat[used] = -result.eqlin.marginals * self.loss_scale
        # Adding one vector to every class changes no margin. The median keeps ‖W‖₁ least.
        weights -= np.median(weights, axis=0)
        coef = weights[:, : len(self.units)] / self.units
        return coef, weights[:, -1] * self.fit_intercept - coef @ self.centre

    def _constraints(self, rows: Array, rivals: Array) -> Any:
        """A CSR matrix with the column (e[y] − e[k]) ⊗ (x, 1) for each constraint."""
        X = self.problem.X
        a_row = X.size / X.shape[0] + np.count_nonzero(self.centre)
        require_memory(
            2 * len(rows) * a_row * _BYTES_AN_ENTRY,
            f"A program with {len(rows):,} constraints on {X.shape[1]:,} features",
            "Use MulticlassSVM.",
        )
        ones = sparse.csr_array(np.ones((len(rows), 1)))
        points = sparse.csr_array(X[self.rows[rows]]) - ones @ sparse.csr_array(self.centre[None])
        points = points @ sparse.diags_array(1 / self.units)
        points = sparse.hstack([points, ones] if self.fit_intercept else [points], format="coo")
        width = np.int64(points.shape[1])
        lines = [
            classes[points.row] * width + points.col for classes in (self.labels[rows], rivals)
        ]
        return sparse.csr_array(
            (np.r_[points.data, -points.data], (np.concatenate(lines), np.tile(points.row, 2))),
            shape=(self.n_classes * width, len(rows)),
        )

    def _raise_conflict(self, matrix: Any, rows: Array, rivals: Array) -> None:
        """Look for a sum of constraints that reads 0 ≥ 1. At a vertex, none of them is spare."""
        result = _highs(
            "highs-ds",
            np.ones(len(rows)),
            A_eq=sparse.vstack([matrix, sparse.csr_array(self.cost[rows, rivals][None])]),
            b_eq=np.r_[np.zeros(matrix.shape[0]), 1],
        )
        if result.success:
            raise NotSeparableError(np.unique(self.rows[rows[result.x > 1e-12]]))


def _highs(method: str, objective: Array, **constraints: Any) -> Any:
    """Both methods end at a vertex. Presolve finds nothing to remove from these programs."""
    from scipy.optimize import linprog

    return linprog(objective, method=method, options={"presolve": False}, **constraints)


def _list(rows: Array) -> str:
    shown = ", ".join(map(str, rows[:20]))
    return shown if len(rows) <= 20 else f"{shown} and {len(rows) - 20} more (see .rows)"
