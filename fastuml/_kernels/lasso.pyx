"""Cyclic coordinate descent on ``½‖y − A·w‖² + penalty · Σ_g weight_g · ‖w_g‖``, along a path.

Group g has the columns from ``starts[g]`` to ``starts[g + 1]``, which must be orthogonal.
"""

import numpy as np

from libc.math cimport fabs, sqrt

cdef enum:
    MEMORY = 5  # epochs from one Anderson extrapolation to the next
    MAX_NEWTON_STEPS = 50


cdef class Problem:
    """Keeps a `state` from which it reads ``Aᵀr``, the correlations with the residual r."""

    cdef const double[::1] initial, squares
    cdef double[::1] state, coef
    cdef double total

    def __init__(self, initial, squares, double total):
        """`initial` is the state at w = 0, `squares` the diagonal of AᵀA, and `total` is ‖y‖²."""
        self.initial, self.squares, self.total = initial, squares, total
        self.state, self.coef = np.empty(len(initial)), np.empty(len(squares))

    cdef double correlation(self, Py_ssize_t j) noexcept nogil:
        return 0

    cdef void move(self, Py_ssize_t j, double step) noexcept nogil:
        """Follow an increase of `step` in coefficient j."""

    cdef double residual_squares(self) noexcept nogil:
        return 0

    cdef inline void assign(self, Py_ssize_t j, double value) noexcept nogil:
        if value != self.coef[j]:
            self.move(j, value - self.coef[j])
            self.coef[j] = value

    cdef void restart(self, const double* coef) noexcept nogil:
        cdef Py_ssize_t j
        self.state[:] = self.initial
        self.coef[:] = 0
        for j in range(self.coef.shape[0]):
            self.assign(j, coef[j])


cdef class GramProblem(Problem):
    """The state is ``Aᵀr`` itself. A step costs one row of the Gram matrix."""

    cdef const double[:, ::1] gram

    def __init__(self, gram, cross, double total):
        super().__init__(cross, gram.diagonal().copy(), total)
        self.gram = gram

    cdef double correlation(self, Py_ssize_t j) noexcept nogil:
        return self.state[j]

    cdef void move(self, Py_ssize_t j, double step) noexcept nogil:
        cdef const double* row = &self.gram[j, 0]
        cdef double* state = &self.state[0]
        cdef Py_ssize_t i
        for i in range(self.state.shape[0]):
            state[i] -= step * row[i]

    cdef double residual_squares(self) noexcept nogil:
        cdef double explained = 0
        cdef Py_ssize_t j
        for j in range(self.coef.shape[0]):
            explained += self.coef[j] * (self.initial[j] + self.state[j])
        return self.total - explained


cdef class SparseProblem(Problem):
    """For ``A = S − roots·meanᵀ``, with S in CSC. A step costs the entries of one column.

    The state is ``y − S·w``, followed by ``mean·w``. `weight` is ‖roots‖².
    """

    cdef const double[::1] data, mean
    cdef const Py_ssize_t[::1] indices, indptr
    cdef double weight
    cdef Py_ssize_t n_rows

    def __init__(self, S, mean, double weight, squares, y):
        super().__init__(np.append(y, 0), squares, np.square(y).sum())
        self.data, self.mean, self.weight, self.n_rows = S.data, mean, weight, len(y)
        self.indices, self.indptr = S.indices.astype(np.intp), S.indptr.astype(np.intp)

    cdef double correlation(self, Py_ssize_t j) noexcept nogil:
        cdef double total = self.weight * self.mean[j] * self.state[self.n_rows]
        cdef Py_ssize_t e
        for e in range(self.indptr[j], self.indptr[j + 1]):
            total += self.data[e] * self.state[self.indices[e]]
        return total

    cdef void move(self, Py_ssize_t j, double step) noexcept nogil:
        cdef Py_ssize_t e
        for e in range(self.indptr[j], self.indptr[j + 1]):
            self.state[self.indices[e]] -= step * self.data[e]
        self.state[self.n_rows] += step * self.mean[j]

    cdef double residual_squares(self) noexcept nogil:
        cdef double shift = self.state[self.n_rows]
        return dot(&self.state[0], &self.state[0], self.n_rows) - self.weight * shift * shift


cdef class Descent:
    """A correlation within a group's `noise` of its limit counts as rounding error."""

    cdef Problem problem
    cdef const Py_ssize_t[::1] starts
    cdef const double[::1] weights, noise
    cdef double[:, ::1] history
    cdef double[::1] scratch, saved
    cdef double penalty

    def __init__(self, Problem problem, starts, weights, noise):
        self.problem, self.starts, self.weights, self.noise = problem, starts, weights, noise
        self.history = np.empty((2 * MEMORY + 1, len(problem.coef)))
        self.scratch, self.saved = np.empty(len(problem.coef)), np.empty(len(problem.state))

    def solve(
        self,
        Py_ssize_t first,
        const double[::1] penalties,
        const double[::1] goals,
        Py_ssize_t max_epochs,
        Py_ssize_t budget,
        double[:, ::1] coefs,
        double[::1] gaps,
        Py_ssize_t[::1] epochs,
    ):
        """Solve from position `first` of `penalties` on, until the duality gaps meet `goals`.

        A position that has had `epochs` resumes from its row of `coefs`. Return the position at
        which the call's `budget` of epochs ran out, or else the number of penalties.
        """
        cdef Py_ssize_t k = first, used, allowed
        with nogil:
            while k < penalties.shape[0] and budget > 0:
                if epochs[k] == 0 and k > 0:
                    predict(penalties, coefs, k)
                self.penalty, allowed = penalties[k], min(budget, max_epochs - epochs[k])
                self.problem.restart(&coefs[k, 0])
                used = self.converge(goals[k], allowed, &gaps[k])
                coefs[k, :] = self.problem.coef
                epochs[k] += used
                budget -= used
                k += gaps[k] <= goals[k] or epochs[k] >= max_epochs
        return k

    cdef Py_ssize_t converge(self, double goal, Py_ssize_t allowed, double* gap) noexcept nogil:
        cdef Py_ssize_t used = 0
        gap[0] = self.duality_gap() if allowed <= 0 else 0
        while used < allowed:
            if used and used % MEMORY == 0:
                self.extrapolate()
            if used % MEMORY == 0:
                self.history[0, :] = self.problem.coef
            self.epoch()
            self.history[used % MEMORY + 1, :] = self.problem.coef
            used += 1
            if used % MEMORY <= 1 or used == allowed:
                gap[0] = self.duality_gap()
                if gap[0] <= goal:
                    break
        return used

    cdef void epoch(self) noexcept nogil:
        """Minimise exactly over each group in turn."""
        cdef Py_ssize_t g, j, start, size
        cdef double limit, norm, value
        cdef double* targets = &self.scratch[0]
        cdef const double* squares = &self.problem.squares[0]
        for g in range(self.weights.shape[0]):
            start, size = self.starts[g], self.starts[g + 1] - self.starts[g]
            limit = self.penalty * self.weights[g]
            for j in range(start, start + size):
                targets[j] = self.problem.correlation(j) + squares[j] * self.problem.coef[j]
            norm = solution_norm(targets + start, squares + start, size, limit)
            for j in range(start, start + size):
                value = 0
                if norm > 0 and squares[j] > 0:
                    value = targets[j] * norm / (squares[j] * norm + limit)
                self.problem.assign(j, value)

    cdef double duality_gap(self) noexcept nogil:
        """The dual point is the residual, scaled down until no group exceeds its limit."""
        cdef Py_ssize_t g, j
        cdef double correlation, norm, limit, scale = 1, aligned = 0
        for g in range(self.weights.shape[0]):
            norm, limit = 0, self.penalty * self.weights[g]
            for j in range(self.starts[g], self.starts[g + 1]):
                correlation = self.problem.correlation(j)
                aligned += correlation * self.problem.coef[j]
                norm += correlation * correlation
            if (norm := sqrt(norm) - self.noise[g]) * scale > limit:
                scale = limit / norm
        return (
            0.5 * (1 - scale) * (1 - scale) * self.problem.residual_squares()
            + self.penalty_term()
            - scale * aligned
        )

    cdef double penalty_term(self) noexcept nogil:
        cdef Py_ssize_t g
        cdef const double* coef
        cdef double total = 0
        for g in range(self.weights.shape[0]):
            coef = &self.problem.coef[self.starts[g]]
            total += self.weights[g] * sqrt(dot(coef, coef, self.starts[g + 1] - self.starts[g]))
        return self.penalty * total

    cdef void extrapolate(self) noexcept nogil:
        """Move to the Anderson extrapolation of the last epochs, if its objective is lower."""
        cdef Py_ssize_t i, j, width = self.scratch.shape[0]
        cdef double[MEMORY] shares
        cdef double before = 0.5 * self.problem.residual_squares() + self.penalty_term()
        anderson_shares(self.history, shares)
        self.scratch[:] = 0
        for i in range(MEMORY):
            for j in range(width):
                self.scratch[j] += shares[i] * self.history[i + 1, j]
        for j in range(width):
            if self.scratch[j] * self.problem.coef[j] <= 0:  # stay in the present orthant
                self.scratch[j] = 0
        self.saved[:] = self.problem.state
        self.problem.restart(&self.scratch[0])
        if not 0.5 * self.problem.residual_squares() + self.penalty_term() <= before:
            self.problem.state[:] = self.saved
            self.problem.coef[:] = self.history[MEMORY, :]


cdef void anderson_shares(double[:, ::1] history, double* shares) noexcept nogil:
    """The `shares`, which sum to 1, of the shortest combination of the steps between iterates.

    With the steps factored as Q·R by Gram-Schmidt, they are in proportion to (RᵀR)⁻¹·1. The
    first MEMORY + 1 rows of `history` are the iterates, and Q goes in the others.
    """
    cdef Py_ssize_t i, j, k, width = history.shape[1]
    cdef double[MEMORY][MEMORY] R
    cdef double total = 0, length
    cdef double* step
    for i in range(MEMORY):
        step = &history[MEMORY + 1 + i, 0]
        for j in range(width):
            step[j] = history[i + 1, j] - history[i, j]
        length, shares[i] = dot(step, step, width), 1
        for k in range(i):
            R[k][i] = dot(step, &history[MEMORY + 1 + k, 0], width) / R[k][k]
            for j in range(width):
                step[j] -= R[k][i] / R[k][k] * history[MEMORY + 1 + k, j]
            shares[i] -= R[k][i] * shares[k]
        R[i][i] = sqrt(dot(step, step, width) + 1e-16 * length)
        shares[i] /= R[i][i]
    for i in reversed(range(MEMORY)):
        for k in range(i + 1, MEMORY):
            shares[i] -= R[i][k] * shares[k]
        shares[i] /= R[i][i]
        total += shares[i]
    for i in range(MEMORY):
        shares[i] /= total


cdef inline double solution_norm(
    const double* targets, const double* squares, Py_ssize_t size, double limit
) noexcept nogil:
    """A group's new norm t, which solves ``Σ (target / (square·t + limit))² = 1``, or else 0."""
    cdef Py_ssize_t j
    cdef double norm = 0, total, slope, term, step
    if size == 1:
        return (fabs(targets[0]) - limit) / squares[0] if fabs(targets[0]) > limit else 0
    if limit == 0:
        return 1  # without a penalty, the norm cancels
    for _ in range(MAX_NEWTON_STEPS):
        total = slope = 0
        for j in range(size):
            term = targets[j] / (squares[j] * norm + limit)
            total += term * term
            slope += term * term * squares[j] / (squares[j] * norm + limit)
        # Newton's method on 1 / √total, which is nearly linear, rises to the root from 0.
        step = total * (sqrt(total) - 1) / slope
        if not step > 1e-14 * norm:
            break
        norm += step
    return norm


cdef void predict(const double[::1] penalties, double[:, ::1] coefs, Py_ssize_t k) noexcept nogil:
    """The lasso's path is piecewise linear, so start from the line through the last two points."""
    cdef Py_ssize_t j, before = max(k - 2, 0)
    cdef double value, ratio = 0
    if penalties[before] > penalties[k - 1]:
        ratio = min((penalties[k - 1] - penalties[k]) / (penalties[before] - penalties[k - 1]), 1)
    for j in range(coefs.shape[1]):
        value = coefs[k - 1, j] + ratio * (coefs[k - 1, j] - coefs[before, j])
        coefs[k, j] = value if value * coefs[k - 1, j] > 0 else 0


cdef inline double dot(const double* first, const double* second, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t i
    cdef double total = 0
    for i in range(size):
        total += first[i] * second[i]
    return total
