# Coordinate descent is slow on correlated columns. Between epochs, these jump ahead.

cdef enum:
    MEMORY = 5  # epochs from one Anderson extrapolation to the next
    MAX_APPENDED = 64  # columns in one Newton step, so that Ctrl-C need not wait for a whole factor

# Added to the diagonal, in proportion. Along dependent columns, a step then ends at a sign change.
cdef double DAMPING = 1e-12


cdef class Newton:
    """Minimises the lasso's objective on the non-zero weights, where it is quadratic.

    `lower` is the Cholesky factor of the Gram matrix of the first `size` columns in `support`. It
    is updated as columns come and go, so it serves a whole path, and a growing working set.
    """

    cdef double[:, ::1] lower
    cdef double[::1] coef, gradient, step, cosines, sines
    cdef Py_ssize_t[::1] support
    cdef Py_ssize_t size

    def __init__(self, Py_ssize_t capacity, Newton earlier=None):
        self.lower, self.support = np.empty((capacity, capacity)), np.empty(capacity, np.intp)
        self.coef, self.gradient, self.step, self.cosines, self.sines = np.empty((5, capacity))
        if earlier is not None:
            self.size = earlier.size
            self.lower[: self.size, : self.size] = earlier.lower[: self.size, : self.size]
            self.support[: self.size] = earlier.support[: self.size]

    cdef const double* minimise(self, GramProblem problem, double penalty) noexcept nogil:
        """The new weights. One that would change its sign stops at zero, and leaves the support."""
        cdef Py_ssize_t i, j, blocking = 0
        cdef double length
        self.follow_support(problem)
        self.coef[:] = problem.coef
        for i in range(self.size):
            j = self.support[i]
            self.gradient[j] = problem.state[j] - copysign(penalty, self.coef[j])
        while blocking >= 0:
            for i in range(self.size):
                self.step[i] = self.gradient[self.support[i]]
            self.substitute_forward(&self.step[0])
            self.substitute_backward(&self.step[0])
            length, blocking = 1, -1
            for i in range(self.size):
                if self.step[i] * length / self.coef[self.support[i]] < -1:
                    length, blocking = -self.coef[self.support[i]] / self.step[i], i
            for i in range(self.size):
                self.coef[self.support[i]] += length * self.step[i]
                self.gradient[self.support[i]] *= 1 - length
            if blocking >= 0:
                self.coef[self.support[blocking]] = 0
                self.remove(blocking)
        return &self.coef[0]

    cdef void follow_support(self, GramProblem problem) noexcept nogil:
        cdef Py_ssize_t i, j, limit
        self.coef[:] = problem.coef
        for i in reversed(range(self.size)):
            if self.coef[self.support[i]] == 0:
                self.remove(i)
        for i in range(self.size):
            self.coef[self.support[i]] = 0
        limit = self.size + MAX_APPENDED
        for j in range(self.coef.shape[0]):
            if self.coef[j] != 0 and self.size < limit:
                self.append(j, &problem.gram[j, 0])

    cdef void append(self, Py_ssize_t column, const double* products) noexcept nogil:
        cdef double* row = &self.lower[self.size, 0]
        cdef Py_ssize_t i
        for i in range(self.size):
            row[i] = products[self.support[i]]
        self.substitute_forward(row)
        row[self.size] = sqrt(
            max(products[column] - dot(row, row, self.size), 0) + DAMPING * products[column]
        )
        self.support[self.size] = column
        self.size += 1

    cdef void remove(self, Py_ssize_t position) noexcept nogil:
        """Move the later rows up, and make the factor triangular again by Givens rotations."""
        cdef Py_ssize_t i, k
        cdef double carried
        cdef double* row
        cdef const double* source
        self.size -= 1
        for i in range(position, self.size):
            self.support[i] = self.support[i + 1]
            row, source = &self.lower[i, 0], &self.lower[i + 1, 0]
            memcpy(row, source, position * sizeof(double))
            carried = source[position]
            for k in range(position, i):
                row[k] = self.cosines[k] * carried + self.sines[k] * source[k + 1]
                carried = self.cosines[k] * source[k + 1] - self.sines[k] * carried
            row[i] = sqrt(carried * carried + source[i + 1] * source[i + 1])
            self.cosines[i], self.sines[i] = carried / row[i], source[i + 1] / row[i]

    cdef void substitute_forward(self, double* values) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.size):
            values[i] = (values[i] - dot(&self.lower[i, 0], values, i)) / self.lower[i, i]

    cdef void substitute_backward(self, double* values) noexcept nogil:
        cdef Py_ssize_t i
        for i in reversed(range(self.size)):
            values[i] /= self.lower[i, i]
            add_multiple(values, -values[i], &self.lower[i, 0], i)


cdef class Anderson:
    """Extrapolates from the last iterates, for groups and for sparse columns."""

    cdef double[:, ::1] iterates, steps
    cdef double[::1] coef

    def __init__(self, Py_ssize_t width):
        self.iterates, self.steps = np.empty((MEMORY + 1, width)), np.empty((MEMORY, width))
        self.coef = np.empty(width)

    cdef const double* extrapolate(self) noexcept nogil:
        """The combination of iterates whose steps cancel best, within the last one's orthant."""
        cdef Py_ssize_t i, j
        cdef double[MEMORY] shares
        self.find_shares(shares)
        self.coef[:] = 0
        for i in range(MEMORY):
            add_multiple(&self.coef[0], shares[i], &self.iterates[i + 1, 0], self.coef.shape[0])
        for j in range(self.coef.shape[0]):
            if not self.coef[j] * self.iterates[MEMORY, j] > 0:
                self.coef[j] = 0
        return &self.coef[0]

    cdef void find_shares(self, double* shares) noexcept nogil:
        """With the steps factored as Q·R by Gram-Schmidt, these are (RᵀR)⁻¹·1 over its sum."""
        cdef Py_ssize_t i, k, width = self.coef.shape[0]
        cdef double[MEMORY][MEMORY] R
        cdef double total = 0, squares
        cdef double* step
        for i in range(MEMORY):
            self.steps[i, :] = self.iterates[i + 1, :]
            step = &self.steps[i, 0]
            add_multiple(step, -1, &self.iterates[i, 0], width)
            squares, shares[i] = dot(step, step, width), 1
            for k in range(i):
                R[k][i] = dot(step, &self.steps[k, 0], width) / R[k][k]
                add_multiple(step, -R[k][i] / R[k][k], &self.steps[k, 0], width)
                shares[i] -= R[k][i] * shares[k]
            R[i][i] = sqrt(dot(step, step, width) + 1e-16 * squares)
            shares[i] /= R[i][i]
        for i in reversed(range(MEMORY)):
            for k in range(i + 1, MEMORY):
                shares[i] -= R[i][k] * shares[k]
            shares[i] /= R[i][i]
            total += shares[i]
        for i in range(MEMORY):
            shares[i] /= total
