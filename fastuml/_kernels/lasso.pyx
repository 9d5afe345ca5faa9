"""Cyclic coordinate descent on ``½‖y − A·w‖² + penalty · Σ_g weight_g · ‖w_g‖``, along a path.

Group g has the columns from ``starts[g]`` to ``starts[g + 1]``, which must be orthogonal.
"""

import numpy as np

from libc.math cimport INFINITY, copysign, fabs, sqrt
from libc.string cimport memcpy

include "lasso/problems.pxi"
include "lasso/acceleration.pxi"

cdef int MAX_ROOT_STEPS = 50
cdef int COLUMNS_PER_PLAIN_EPOCH = 200
cdef double NOISE = 1e-13  # of a correlation, relative to the lengths of its column and of y
cdef double ROUNDING = 1e-14  # of the objective, relative to ‖y‖²


cdef class Descent:
    """A correlation within a group's `noise` of its limit counts as rounding error."""

    cdef Problem problem
    cdef const Py_ssize_t[::1] starts
    cdef const double[::1] weights, noise
    cdef Newton newton
    cdef Anderson anderson
    cdef double[::1] scratch, saved
    cdef double penalty

    def __init__(self, Problem problem, starts, weights, Descent earlier=None):
        """`earlier` is the descent on a working set that this one extends."""
        self.problem, self.starts, self.weights = problem, starts, weights
        squares = np.add.reduceat(np.abs(problem.squares), starts[: len(weights)])
        self.noise = NOISE * np.sqrt(problem.total) * np.sqrt(squares)
        if isinstance(problem, GramProblem) and len(weights) == len(problem.coef):
            self.newton = Newton(len(weights), None if earlier is None else earlier.newton)
        else:
            self.anderson = Anderson(len(problem.coef))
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
                used = self.converge(goals[k], epochs[k], allowed, &gaps[k])
                coefs[k, :] = self.problem.coef
                epochs[k] += used
                budget -= used
                k += gaps[k] <= goals[k] or epochs[k] >= max_epochs
        return k

    cdef Py_ssize_t converge(
        self, double goal, Py_ssize_t earlier, Py_ssize_t allowed, double* gap
    ) noexcept nogil:
        """Return the number of epochs, and write the last duality gap."""
        cdef Py_ssize_t used = 0
        gap[0] = self.duality_gap() if allowed <= 0 else INFINITY
        while used < allowed and not gap[0] <= goal:
            if self.newton is None:
                gap[0] = self.anderson_epoch(used, used + 1 == allowed)
            else:
                gap[0] = self.newton_epoch(earlier + used, goal)
            used += 1
        return used

    cdef double newton_epoch(self, Py_ssize_t used, double goal) noexcept nogil:
        """The factor is built only once epochs alone have proved slow, for its cost."""
        cdef double gap
        cdef bint is_early = used < MEMORY + self.weights.shape[0] // COLUMNS_PER_PLAIN_EPOCH
        self.epoch()
        if (gap := self.duality_gap()) <= goal or (self.newton.size == 0 and is_early):
            return gap
        self.move_if_better(self.newton.minimise(<GramProblem> self.problem, self.penalty))
        return self.duality_gap()

    cdef double anderson_epoch(self, Py_ssize_t used, bint is_last) noexcept nogil:
        """A gap costs as much as an epoch here, so most are skipped."""
        cdef Py_ssize_t phase = used % MEMORY
        if phase == 0:
            if used:
                self.move_if_better(self.anderson.extrapolate())
            self.anderson.iterates[0, :] = self.problem.coef
        self.epoch()
        self.anderson.iterates[phase + 1, :] = self.problem.coef
        return self.duality_gap() if phase == 0 or phase == MEMORY - 1 or is_last else INFINITY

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

    cdef double objective(self) noexcept nogil:
        return 0.5 * self.problem.residual_squares() + self.penalty_term()

    cdef void move_if_better(self, const double* coef) noexcept nogil:
        cdef double before = self.objective()
        self.saved[:] = self.problem.state
        self.scratch[:] = self.problem.coef
        self.problem.restart(coef)
        if not self.objective() <= before + ROUNDING * self.problem.total:
            self.problem.state[:] = self.saved
            self.problem.coef[:] = self.scratch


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
    for _ in range(MAX_ROOT_STEPS):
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


cdef inline void add_multiple(
    double* out, double factor, const double* values, Py_ssize_t size
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(size):
        out[i] += factor * values[i]
