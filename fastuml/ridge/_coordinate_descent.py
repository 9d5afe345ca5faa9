"""The group lasso, ``½‖y − A·w‖² + penalty · Σ_g √|g| · ‖w_g‖``, along a path of penalties.

Coordinate descent runs on a working set of groups until the duality gap is small. One product then
checks several solutions against all the other groups, and those that violate the optimality
conditions join the set. Where none does, the gap on the set is the gap of the whole problem.

An epoch costs (non-zero weights) × (working set) on a Gram matrix, or the set's sparse entries.

Friedman, Hastie and Tibshirani (2010), "Regularization paths for generalized linear models via
coordinate descent". Bertrand and Massias (2021), "Anderson acceleration of coordinate descent".
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fastuml._core.threads import WORK_PER_CHUNK, raise_if_interrupted
from fastuml._data import require_memory
from fastuml._data.types import Array, Matrix
from fastuml._kernels import lasso
from fastuml.ridge._design import Design, require_no_overflow, sparse_gram
from fastuml.ridge._statistics import Gram

_PENALTIES_PER_CHECK = 12
_MIN_GROWTH = 32  # groups that may join the working set at once
_MIN_EPOCHS_PER_CALL = 11  # two cycles of extrapolation
_MAX_SPARSE_GRAM = 600  # columns; a Gram matrix allows Newton steps, but fills in
_MAX_TALL_SHARE = 1 / 6  # of the columns of tall X, that a working set may copy
_WARM_UP_GAP, _MAX_WARM_UP = 1e-4, 20


class Columns:
    """One target's problem. `chosen` lists the columns of the working set, as they joined it.

    Attributes
    ----------
    cross, total : ``Aᵀy`` and ‖y‖²
    max_chosen : the size of a working set at which the whole Gram matrix would be quicker
    """

    max_chosen = np.inf

    def __init__(self, cross: Array, total: float) -> None:
        self.cross, self.total = cross, float(total)
        self.chosen: Array = np.empty(0, np.intp)

    def extend(self, columns: Array) -> None:
        self.chosen = np.append(self.chosen, columns)

    def gram(self) -> Array:
        """Of the working set."""
        raise NotImplementedError

    def correlations(self, coefs: Array) -> Array:
        """Of every column with the residual of each row of `coefs`, on the working set."""
        raise NotImplementedError

    def problem(self) -> lasso.Problem:
        return lasso.GramProblem(self.gram(), self.cross[self.chosen], self.total)


class GramColumns(Columns):
    """With the Gram matrix of all the columns at hand, the working set is all of them."""

    def __init__(self, gram: Gram, target: int) -> None:
        super().__init__(gram.xy[:, target], gram.yy[target])
        self.whole = gram.xx

    def gram(self) -> Array:
        is_in_order = (np.diff(self.chosen) > 0).all()
        return np.ascontiguousarray(
            self.whole if is_in_order else self.whole[np.ix_(self.chosen, self.chosen)]
        )


class DenseColumns(Columns):
    """On the rows, with the Gram matrix of only the working set."""

    def __init__(self, design: Design, target: int) -> None:
        self.design, self.y = design, design.y[:, target]
        total = require_no_overflow(np.einsum("i,i->", self.y, self.y))
        super().__init__(design.project(self.y[None])[0], float(total))
        self.block: Matrix = np.empty((0, design.n_rows))
        self.products: Array = np.empty((0, 0))
        if design.n_rows >= 2 * design.n_features and not design.is_thin:
            self.max_chosen = _MAX_TALL_SHARE * design.n_features / design.y.shape[1]

    def extend(self, columns: Array) -> None:
        old = len(self.chosen)
        super().extend(columns)
        _require_memory(len(self.chosen), self.design.n_rows)
        self.block = np.vstack([self.block, self.design.columns(columns).T])
        with np.errstate(over="ignore", invalid="ignore"):
            new = require_no_overflow(self.block[old:] @ self.block.T)
        self.products = np.vstack([np.hstack([self.products, new[:, :old].T]), new])

    def gram(self) -> Array:
        return np.ascontiguousarray(self.products)

    def correlations(self, coefs: Array) -> Array:
        return self.design.project(self.y - coefs @ self.block)


class SparseColumns(DenseColumns):
    """On thin rows, which are never filled in."""

    def __init__(self, design: Design, target: int) -> None:
        super().__init__(design, target)
        self.by_column, self.mean = design.split[0].tocsc(), design.split[1]
        self.squares = design.squares

    def extend(self, columns: Array) -> None:
        Columns.extend(self, columns)
        self.block = self.by_column[:, self.chosen]

    def gram(self) -> Array:
        _require_memory(len(self.chosen), 0)
        mean = self.mean[self.chosen]
        return sparse_gram(self.block.tocsr()) - np.outer(self.design.weight * mean, mean)

    def correlations(self, coefs: Array) -> Array:
        shifts = np.outer(coefs @ self.mean[self.chosen], self.design.roots)
        return self.design.project(self.y - (self.block @ coefs.T).T + shifts)

    def problem(self) -> lasso.Problem:
        if len(self.chosen) <= _MAX_SPARSE_GRAM:
            return super().problem()
        mean, squares = self.mean[self.chosen], self.squares[self.chosen]
        return lasso.SparseProblem(self.block, mean, self.design.weight, squares, self.y)


class Groups:
    """The groups of columns, from each column's group number; None is one column to a group."""

    def __init__(self, numbers: Array | None, n_features: int) -> None:
        self.is_trivial = numbers is None
        numbers = np.arange(n_features) if numbers is None else numbers
        self.sizes, self.order = np.bincount(numbers), numbers.argsort(kind="stable")
        self.starts, self.weights = self.sizes.cumsum() - self.sizes, np.sqrt(self.sizes)

    def columns(self, groups: Array) -> Array:
        if self.is_trivial:
            return groups
        return np.concatenate([self.order[self.starts[g] :][: self.sizes[g]] for g in groups])

    def norms(self, values: Array) -> Array:
        """Of each group, along the last axis."""
        if self.is_trivial:
            return abs(values)
        return np.asarray(np.sqrt(np.add.reduceat(values[..., self.order] ** 2, self.starts, -1)))

    def least_empty_penalty(self, cross: Array) -> float:
        """From this penalty up, every weight is zero."""
        return float((self.norms(cross) / self.weights).max())


class Path(NamedTuple):
    """`coefs` is (penalties, `columns`). Every other column has a weight of zero."""

    columns: Array
    coefs: Array
    gaps: Array
    epochs: Array
    has_converged: bool


def solve_path(
    columns: Columns, groups: Groups, penalties: Array, tol: float, max_epochs: int
) -> Path | None:
    """Solve until each gap is at most ``tol·‖y‖²``. The `penalties` may be in any order.

    Return None if the working set outgrows `columns`.
    """
    order = np.argsort(-penalties, kind="stable")
    # A few rough solutions on the way down cost less than a cold start at a small penalty.
    warm_up = groups.least_empty_penalty(columns.cross) / 2.0 ** np.arange(1, _MAX_WARM_UP)
    warm_up = warm_up[warm_up > 1.5 * penalties.max()]
    tols = np.append(np.full(len(warm_up), max(tol, _WARM_UP_GAP)), np.full(len(order), tol))
    solver = _Solver(columns, groups, np.append(warm_up, penalties[order]), tols * columns.total)
    if not solver.run(max_epochs):
        return None
    asked = len(warm_up) + order.argsort()
    gaps = solver.gaps[asked]
    has_converged = bool((gaps <= solver.goals[asked]).all())
    return Path(columns.chosen, solver.solutions(asked), gaps, solver.epochs[asked], has_converged)


class _Solver:
    """Groups are rotated to orthogonal columns, which keeps their norms and makes steps exact."""

    def __init__(self, columns: Columns, groups: Groups, penalties: Array, goals: Array) -> None:
        self.columns, self.groups, self.penalties, self.goals = columns, groups, penalties, goals
        self.coefs: Array = np.zeros((len(penalties), 0))
        self.gaps, self.epochs = np.zeros(len(penalties)), np.zeros(len(penalties), np.intp)
        self.working: Array = np.empty(0, np.intp)
        self.rotations: list[Array] = []
        self.descent: Any = None

    def run(self, max_epochs: int) -> bool:
        n_groups, first = len(self.groups.sizes), 0
        scores = self.groups.norms(self.columns.cross) / self.groups.weights
        new = _highest(scores, n_groups if isinstance(self.columns, GramColumns) else _MIN_GROWTH)
        while first < len(self.penalties):
            if len(self.columns.chosen) + self.groups.sizes[new].sum() > self.columns.max_chosen:
                return False
            if len(new):
                self._extend(new)
            is_whole = len(self.working) == n_groups
            stop = len(self.penalties) if is_whole else first + _PENALTIES_PER_CHECK
            stop = min(stop, len(self.penalties))
            self._descend(first, stop, max_epochs)
            first, new = (stop, new[:0]) if is_whole else self._check(first, stop)
        return True

    def solutions(self, positions: Array | slice) -> Array:
        coefs = self.coefs[positions]
        return coefs if self.groups.is_trivial else np.asarray(coefs @ self.rotation.T)

    def _descend(self, first: int, stop: int, max_epochs: int) -> None:
        budget = max(8 * WORK_PER_CHUNK // self.coefs.shape[1] ** 2, _MIN_EPOCHS_PER_CALL)
        limits = self.penalties[:stop], self.goals, max_epochs, budget
        while first < stop:
            raise_if_interrupted()
            first = self.descent.solve(first, *limits, self.coefs, self.gaps, self.epochs)

    def _check(self, first: int, stop: int) -> tuple[int, Array]:
        """The first of these positions that is not solved yet, and the groups to add for it."""
        correlations = self.columns.correlations(self.solutions(slice(first, stop)))
        excess = self.groups.norms(correlations) / self.groups.weights
        excess -= self.penalties[first:stop, None]
        excess[:, self.working] = -np.inf
        if not len(violated := np.flatnonzero(excess.max(axis=1) > 0)):
            return stop, violated
        # Those that nearly violate the conditions join too, as they soon will.
        count = min(max(_MIN_GROWTH, len(self.working) // 2), excess.shape[1] - len(self.working))
        return first + int(violated[0]), _highest(excess.max(axis=0), count)

    def _extend(self, new: Array) -> None:
        columns, groups = self.columns, self.groups
        columns.extend(groups.columns(new))
        self.working = np.append(self.working, new)
        added = np.zeros((len(self.coefs), len(columns.chosen) - self.coefs.shape[1]))
        self.coefs = np.hstack([self.coefs, added])
        starts = np.append(0, groups.sizes[self.working].cumsum())
        problem = columns.problem() if groups.is_trivial else self._rotated_problem(starts)
        self.descent = lasso.Descent(problem, starts, groups.weights[self.working], self.descent)

    def _rotated_problem(self, starts: Array) -> lasso.Problem:
        gram, columns = self.columns.gram(), self.columns
        for start, stop in zip(
            starts[len(self.rotations) : -1], starts[len(self.rotations) + 1 :], strict=True
        ):
            values, vectors = np.linalg.eigh(gram[start:stop, start:stop])
            self.rotations.append(vectors * (values > 1e-15 * len(values) * values[-1]))
        self.rotation = sparse.block_diag(list(map(sparse.coo_array, self.rotations)), "csr")
        rotated = np.ascontiguousarray(self.rotation.T @ gram @ self.rotation)
        return lasso.GramProblem(
            rotated, columns.cross[columns.chosen] @ self.rotation, columns.total
        )


def _highest(scores: Array, count: int) -> Array:
    """The positions of up to `count` of the highest scores, in increasing order."""
    count = min(count, len(scores))
    return np.sort(np.argpartition(scores, -count)[-count:])


def _require_memory(n_columns: int, n_rows: int) -> None:
    what = f"A lasso with {n_columns:,} candidate features"
    require_memory(24 * n_columns * (n_columns + n_rows), what, "Raise alpha.")
