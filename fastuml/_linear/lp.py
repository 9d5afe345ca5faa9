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

from fastuml._core.threads import call_interruptibly
from fastuml._data import require_memory
from fastuml._data.dataset import Dataset
from fastuml._data.types import Array
from fastuml._linear.geometry import Geometry
from fastuml._linear.margins import Margins
from fastuml._linear.outliers import robust_moments
from fastuml._linear.scoring import linear_scores
from fastuml._linear.sgd import Loss, Settings, fit_linear

_TOLERANCE = 1e-6  # in typical costs; ten times HiGHS's own
_BYTES_PER_ENTRY = 200  # of the constraint matrix, with SciPy's and HiGHS's copies


class NotSeparableError(ValueError):
    """No linear model classifies every row correctly.

    Parameters
    ----------
    rows : ndarray of int
        The positions of rows that are already inseparable by themselves. They are kept as the
        attribute `rows`.

    See Also
    --------
    MulticlassLP : The estimator that raises it.

    Examples
    --------
    >>> try:
    ...     MulticlassLP().fit([[0], [1], [2]], ["a", "b", "a"])
    ... except NotSeparableError as error:
    ...     print(error.rows)
    [0 1 2]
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

    def __init__(self, data: Dataset, margins: Margins, fit_intercept: bool) -> None:
        self.data, self.margins, self.fit_intercept = data, margins, fit_intercept
        self.rows, self.n_classes = data.rows, len(data.classes)
        require_memory(
            self.n_classes * (40 * data.X.shape[0] + 32 * data.n_features),
            f"A program for {self.n_classes:,} classes on X of shape {data.X.shape}",
            "Use MulticlassSGD.",
        )
        self.moments = robust_moments(data)
        geometry = Geometry.of(self.moments, fit_intercept)
        self.units = np.sqrt(geometry.squared_scale)
        self.centre = np.zeros_like(self.units) if geometry.centre is None else geometry.centre
        self.labels, self.loss_scale = data.pick(data.codes), margins.scale
        if margins.values is None:
            self.cost = (self.labels[:, None] != np.arange(self.n_classes)).astype(float)
        else:
            self.cost = margins.values[self.rows if margins.by_row else self.labels] / margins.scale
        self.chosen = np.zeros(self.cost.shape, bool)

    def solve(self, prices: Array | None, penalty: float) -> tuple[Array, Array, int]:
        """Return coef, intercept and the rounds taken. No `prices` means infinite ones."""
        # An SGD fit is a good guess at which constraints bind.
        settings = Settings(Loss.HINGE, seed=0, fit_intercept=self.fit_intercept)
        guess = fit_linear(self.data, self.margins, settings)
        excess = self._excess(guess["coef_"], guess["intercept_"])
        batch = max(100, min(2 * self.n_classes * len(self.units), len(self.rows) // 4))
        if prices is not None:
            self.chosen |= excess > np.maximum(excess.max(axis=1, keepdims=True), 0) - 0.5
        self._choose(excess, -np.inf, batch)
        n_rounds = 0
        while True:
            n_rounds += 1
            coef, intercept = self._solve_chosen(prices, penalty)
            excess = self._excess(coef, intercept)
            allowed = excess.max(axis=1, keepdims=True, where=self.chosen, initial=0)
            if not self._choose(excess - allowed, _TOLERANCE, max(batch, self.chosen.sum() // 2)):
                return coef, intercept, n_rounds

    def _excess(self, coef: Array, intercept: Array) -> Array:
        """By how much each constraint is violated with no slack; minus infinity for the label."""
        scores = linear_scores(self.data.X, coef, intercept)[self.rows] / self.loss_scale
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
        lines, lower, upper = matrix[used], -limits, limits
        if prices is not None:
            several = np.flatnonzero(self.chosen.sum(axis=1) > 1)
            entries = np.ones(len(rows)), (rows, np.arange(len(rows)))
            sums = sparse.csr_array(entries, (len(self.rows), len(rows)))[several]
            lines = sparse.vstack([lines, sums])
            lower = np.append(lower, np.full(len(several), -np.inf))
            upper = np.append(upper, prices[several])
        # The dual simplex gains from upper limits, many of which it can flip in one step.
        method, maxima = ("ipm", np.inf) if prices is None else ("simplex", prices[rows])
        solution, status = _highs(method, -self.cost[rows, rivals], maxima, lines, lower, upper)
        if solution is None:
            if prices is None:
                self._raise_conflict(lines, rows, rivals)
            raise RuntimeError(f"HiGHS failed: {status}. MulticlassSVM may do the job.")
        weights = np.zeros((self.n_classes, width))
        weights.flat[used] = -self.loss_scale * np.array(solution.row_dual[: len(used)])
        # Adding one vector to every class changes no margin. The median keeps ‖W‖₁ least.
        weights -= np.median(weights, axis=0)
        coef = weights[:, : len(self.units)] / self.units
        return coef, weights[:, -1] * self.fit_intercept - coef @ self.centre

    def _constraints(self, rows: Array, rivals: Array) -> Any:
        """A CSR matrix with the column (e[y] − e[k]) ⊗ (x, 1) for each constraint."""
        X = self.data.X
        row_size = X.size / X.shape[0] + np.count_nonzero(self.centre)
        require_memory(
            2 * len(rows) * row_size * _BYTES_PER_ENTRY,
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
        lines = sparse.vstack([matrix, sparse.csr_array(self.cost[rows, rivals][None])])
        sums = np.r_[np.zeros(matrix.shape[0]), 1]
        solution, _ = _highs("simplex", np.ones(len(rows)), np.inf, lines, sums, sums)
        if solution is not None:
            is_needed = np.array(solution.col_value) > 1e-12
            raise NotSeparableError(np.unique(self.rows[rows[is_needed]]))


def _highs(
    method: str, objective: Array, maxima: Array | float, lines: Any, lower: Array, upper: Array
) -> tuple[Any, str]:
    """Minimise objective·x over 0 ≤ x ≤ maxima, with lower ≤ lines·x ≤ upper.

    Returns the solution, which is a vertex, or else None; and HiGHS's word for the outcome.
    """
    import highspy

    highs: Any = highspy.Highs()  # type: ignore[no-untyped-call]
    lines, size = sparse.csc_array(lines), len(objective)
    # Presolve finds nothing to remove from these programs.
    for name, value in {"output_flag": False, "presolve": "off", "solver": method}.items():
        highs.setOptionValue(name, value)
    highs.addRows(len(lower), lower, upper, 0, [], [], [])
    limits = np.zeros(size), np.full(size, maxima)
    highs.addCols(size, objective, *limits, lines.nnz, lines.indptr, lines.indices, lines.data)
    highs.HandleUserInterrupt = True
    call_interruptibly(highs.run, highs.cancelSolve)
    status = highs.getModelStatus()
    is_solved = status == highspy.HighsModelStatus.kOptimal
    return highs.getSolution() if is_solved else None, highs.modelStatusToString(status)


def _list(rows: Array) -> str:
    shown = ", ".join(map(str, rows[:20]))
    return shown if len(rows) <= 20 else f"{shown} and {len(rows) - 20} more (see .rows)"
