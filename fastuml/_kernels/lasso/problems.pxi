# The two ways to hold a least-squares problem during coordinate descent.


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
        add_multiple(&self.state[0], -step, &self.gram[j, 0], self.state.shape[0])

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
