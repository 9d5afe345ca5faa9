"""The dual of the generalized hinge, and the bounds on the optimum that a dual point proves.

With p the rows' weights over their sum, s = Wx + b, and a penalty α_j for each feature,

    P(W, b) = Σ_i p_i max_k (cost_i[k] + s_i[k] − s_i[y_i]) + Σ_j (α_j / 2) ‖W[:, j]‖²
    D(q)    = Σ_i p_i q_i·cost_i − Σ_j ‖V[:, j]‖² / (2α_j),    V = Σ_i p_i (e[y_i] − q_i) x_iᵀ.

D(q) ≤ P(W, b) whenever each q_i is a distribution over the classes and, if b is free, the q are
*balanced*: Σ_i p_i (e[y_i] − q_i) = 0. Balance also makes V the same wherever X is centred.
"""

from collections.abc import Callable, Iterator
from copy import copy
from functools import partial
from operator import call
from typing import Any, NamedTuple

import numpy as np

from fastuml._core.threads import chunks, ordered_map
from fastuml._data.dataset import Dataset
from fastuml._data.types import Array
from fastuml._kernels.dual import BLOCK, Hinge
from fastuml._kernels.rows import Rows, Weights
from fastuml._linear.margins import Margins
from fastuml._linear.storage import aligned_zeros, new_coef

_MIN_WORK_FOR_THREADS = 3e6


class Bounds(NamedTuple):
    """The optimum lies between `lower` and `upper`. `support` lists the rows that `lower` needs."""

    upper: float
    lower: float
    support: Array


class DualPoint:
    """The q of every row, starting at e[y], in the precision `dtype`."""

    WORK_PER_CHUNK = 5e8

    def __init__(
        self,
        data: Dataset,
        margins: Margins,
        alphas: Array,
        centre: Array | None,
        fit_intercept: bool,
        dtype: type,
        n_threads: int,
    ) -> None:
        self.X, self.rows, self.n_classes = data.X, data.rows, len(data.classes)
        self.alphas, self.centre, self.fit_intercept = alphas, centre, fit_intercept
        self.loss_scale, self.dtype, self.n_threads = margins.scale, dtype, n_threads
        n_rows, width = data.X.shape[0], -(-self.n_classes // BLOCK) * BLOCK
        self.duals = aligned_zeros(n_rows * width, dtype).reshape(n_rows, width)
        weights = np.ones(n_rows) if data.weights is None else data.weights
        self.shares = shares = weights / weights[self.rows].sum()
        # Each has its own scratch memory, and at most three work at a time.
        self.kernels = [Hinge(data.codes, shares, margins, self.n_classes) for _ in range(3)]
        self.work_per_row = width * (data.X.size / n_rows + 50)

    def count_threads(self, n_rows: int) -> int:
        """How many threads a pass over so many rows repays."""
        return self.n_threads if n_rows * self.work_per_row >= _MIN_WORK_FOR_THREADS else 1

    def use_double(self) -> None:
        self.dtype, self.duals = np.float64, self.duals.astype(np.float64)

    def moved_to(self, rivals: Array) -> "DualPoint":
        """A copy whose rows put this mass on their rivals."""
        other = copy(self)
        other.dtype, other.duals = np.float64, np.zeros(self.duals.shape)
        other.duals[self.rows, : self.n_classes] = np.maximum(rivals, 0)
        return other

    def cursor(self, dtype: type, scale: Array | None = None) -> Rows:
        """The centred rows in `dtype`."""
        centre: Array | None = None if self.centre is None else np.asarray(self.centre, dtype)
        return Rows(self.X, dtype is np.float32, centre, scale)

    def bounds(self, coef: Array, intercept: Array) -> Bounds:
        """P at this float64 model of the centred rows, and D near q, afresh in double precision."""
        halves = zip(self.kernels[1:], np.array_split(self.rows, 2), strict=True)
        losses = (partial(self._loss, kernel, half, coef, intercept) for kernel, half in halves)
        penalty = partial(_squared_norm, coef, self.alphas / 2)
        jobs: list[Callable[[], Any]] = [self._lower_bound, *losses, penalty]
        (lower, support), *upper = ordered_map(call, jobs, self.count_threads(len(self.rows)))
        return Bounds(sum(upper), lower, support)

    def weighted_sum(self) -> Array:
        """V, computed afresh in double precision."""
        return self._collect(self.rows, *np.zeros((2, self.n_classes)))[1]

    def _loss(self, kernel: Hinge, rows: Array, coef: Array, intercept: Array) -> float:
        model = self.cursor(np.float64), Weights(coef, intercept)
        return sum(kernel.loss(part, *model) for part in self._cut(rows))

    def _lower_bound(self) -> tuple[float, Array]:
        """D at a balanced point near q, and the support rows.

        A class that takes in more mass than its own rows give away has all that it takes cut in
        proportion. The classes that fall short share the freed mass by how far they do.
        """
        inflow, outflow, cut, portion = np.zeros((4, self.n_classes))
        masses = np.empty(len(self.rows))
        self.kernels[0].count_flows(self.rows, self.duals, inflow, outflow, masses)
        support = self.rows[masses > 0]
        excess = (inflow - outflow) * self.fit_intercept
        if excess.min() < 0 < excess.max():
            np.divide(excess, inflow, out=cut, where=excess > 0)
            portion = np.minimum(excess, 0) / np.minimum(excess, 0).sum()
        linear, V = self._collect(support, cut, portion)
        return linear - _squared_norm(V, 0.5 / self.alphas), support

    def _collect(self, rows: Array, cut: Array, portion: Array) -> tuple[float, Array]:
        V = new_coef(self.X, self.n_classes, np.float64)
        state = self.cursor(np.float64), Weights(V, np.zeros(self.n_classes)), self.duals
        return sum(self.kernels[0].collect(p, *state, cut, portion) for p in self._cut(rows)), V

    def _cut(self, rows: Array) -> Iterator[Array]:
        return (rows[chunk] for chunk in chunks(len(rows), self.work_per_row, self.WORK_PER_CHUNK))


def _squared_norm(coef: Array, factors: Array) -> float:
    """Not by BLAS, whose sums change with its number of threads."""
    return float((np.einsum("kj,kj->j", coef, coef) * factors).sum())
