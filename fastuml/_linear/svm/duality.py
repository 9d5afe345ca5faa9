"""The dual of the generalized hinge, and the bounds on the optimum that a dual point proves.

With p the rows' weights over their sum, and s = Wx + b,

    P(W, b) = Σ_i p_i max_k (cost_i[k] + s_i[k] − s_i[y_i]) + (α/2) ‖W‖²
    D(q)    = Σ_i p_i q_i·cost_i − ‖V‖² / (2α),    V = Σ_i p_i (e[y_i] − q_i) x_iᵀ.

D(q) ≤ P(W, b) whenever each q_i is a distribution over the classes and, if b is free, the q are
*balanced*: Σ_i p_i (e[y_i] − q_i) = 0. Balance also makes V the same wherever X is centred.
"""

from functools import partial

import numpy as np

from fastuml._data.types import Array
from fastuml._kernels.dual import Duals
from fastuml._kernels.rows import Rows, Weights
from fastuml._linear.problem import Problem
from fastuml._linear.storage import new_coef
from fastuml._linear.threads import Runner, in_turn

_WORK_A_CALL = 5e8  # multiply-adds; Ctrl-C waits for a call to end
_WORK_WORTH_A_THREAD = 1e7


class DualPoint:
    """The q of every row, starting at e[y], and passes over them in calls of bounded length."""

    def __init__(
        self,
        problem: Problem,
        alpha: float,
        centre: Array | None,
        fit_intercept: bool,
        run: Runner = in_turn,
    ) -> None:
        X, labelling = problem.X, problem.labelling
        self.X, self.rows, self.alpha = X, problem.rows, alpha
        self.centre, self.fit_intercept = centre, fit_intercept
        self.n_classes = len(labelling.classes)
        shape = X.shape[0], self.n_classes
        self._sizes = np.ones(shape[0], np.int32)
        members, values = np.empty(shape, np.int32), np.zeros(shape)
        members[:, 0] = labelling.codes
        weights = np.ones(shape[0]) if labelling.weights is None else labelling.weights
        shares = weights / weights[self.rows].sum()
        shared = labelling.codes, shares, problem.cost, problem.cost_by_row, self._sizes
        self._new_kernel = partial(Duals, *shared, members, values)
        self._kernel, self._run = self._new_kernel(), run
        work_a_row = self.n_classes * (X.size / X.shape[0] + 50)
        self._call_length = 1 + int(_WORK_A_CALL / work_a_row)
        self._is_large = work_a_row * len(self.rows) >= _WORK_WORTH_A_THREAD

    def cursor(self, dtype: type, scale: Array | None = None) -> Rows:
        """The centred rows in `dtype`."""
        vectors: list[Array | None] = [
            None if vector is None else np.asarray(vector, dtype) for vector in (self.centre, scale)
        ]
        return Rows(self.X, dtype is np.float32, *vectors)

    def in_play(self, order: Array) -> Array:
        """The rows of `order` that have more than one class in play."""
        return np.asarray(order[self._sizes[order] > 1])

    def survey(
        self, coef: Array, intercept: Array, margin: float, room: int
    ) -> tuple[float, float]:
        """The mean loss and slack over all rows. See `Duals.survey`.

        It moves no weight, so unlike a sweep it can take two halves of the rows side by side.
        """

        def survey_part(part: Array) -> tuple[float, float]:
            rows, weights = self.cursor(coef.dtype.type), Weights(coef, intercept)
            return self._new_kernel().survey(part, rows, weights, margin, room)

        sums = []
        for part in self._cut(self.rows):
            halves = np.array_split(part, 2) if self._is_large else [part]
            sums += self._run([partial(survey_part, half) for half in halves])
        return sum(loss for loss, _ in sums), sum(slack for _, slack in sums)

    def sweep(
        self, order: Array, rows: Rows, weights: Weights, gain: float, margin: float, room: int = 0
    ) -> float:
        """Take a step on each row of `order`. See `Duals.sweep`."""
        parts = self._cut(order)
        return sum(self._kernel.sweep(p, rows, weights, gain, margin, room) for p in parts)

    def upper_bound(self, coef: Array, intercept: Array) -> float:
        """P, in double precision, with the intercept that goes with the centred rows."""
        coef = coef.astype(np.float64, copy=False)
        loss, _ = self.survey(coef, intercept, 0.0, 0)
        return loss + self.alpha / 2 * _squared_norm(coef)

    def lower_bound(self) -> tuple[float, Array]:
        """D at a balanced point near q, computed afresh in double precision; and the support rows.

        A class that takes in more mass than its own rows give away has all that it takes cut in
        proportion. The classes that fall short share the freed mass by how far they do.
        """
        inflow, outflow, support = self._flows()
        excess = (inflow - outflow) * self.fit_intercept
        cut, portion = np.zeros((2, self.n_classes))
        if excess.min() < 0 < excess.max():
            np.divide(excess, inflow, out=cut, where=excess > 0)
            portion = np.minimum(excess, 0) / np.minimum(excess, 0).sum()
        linear, V = self._collect(support, cut, portion)
        return linear - _squared_norm(V) / (2 * self.alpha), support

    def pull(self) -> Array:
        """V, computed afresh in double precision."""
        return self._collect(self._flows()[2], *np.zeros((2, self.n_classes)))[1]

    def _flows(self) -> tuple[Array, Array, Array]:
        inflow, outflow = np.zeros((2, self.n_classes))
        lent = np.zeros(len(self.rows))
        self._kernel.count_flows(self.rows, inflow, outflow, lent)
        return inflow, outflow, self.rows[lent > 0]

    def _collect(self, support: Array, cut: Array, portion: Array) -> tuple[float, Array]:
        V = new_coef(self.X, self.n_classes, np.float64)
        rows, total = self.cursor(np.float64), Weights(V, np.zeros(self.n_classes))
        sums = [self._kernel.collect(p, rows, total, cut, portion) for p in self._cut(support)]
        return sum(sums), V

    def _cut(self, order: Array) -> list[Array]:
        return [order[i : i + self._call_length] for i in range(0, len(order), self._call_length)]


def _squared_norm(coef: Array) -> float:
    """Not by BLAS, whose sums change with its number of threads."""
    flat = coef.ravel("K")
    return float(np.einsum("i,i->", flat, flat))
