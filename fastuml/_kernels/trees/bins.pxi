# From values to bins.

cdef enum:
    CUTS_BY_ROWS = 222  # the others go by the range


def find_cuts(const real[:, ::1] ordered, double[:, ::1] cuts, int32_t[::1] n_cuts):
    """Choose cuts for each sorted line of `ordered`, midway between neighbouring values.

    Few distinct values get a bin each. Otherwise a bin ends when it has its share of the rows or,
    in a long tail, of the range. The rows of a value that fills a bin by itself do not count
    against the other bins.
    """
    cdef Py_ssize_t line, run, n_runs, n_rows, count, held, start
    cdef Py_ssize_t[::1] starts = np.empty(ordered.shape[1] + 1, np.intp)
    cdef const real* x
    cdef double low, high, cut, per_bin, spare, width
    cdef bint is_due
    with nogil:
        for line in range(ordered.shape[0]):
            x = &ordered[line, 0]
            n_runs = _find_runs(x, ordered.shape[1], &starts[0])
            n_rows = starts[n_runs]
            per_bin, spare = <double> n_rows / CUTS_BY_ROWS, 0
            for run in range(n_runs):
                spare += max(starts[run + 1] - starts[run] - per_bin, 0)
            per_bin -= spare / CUTS_BY_ROWS
            # Halves cannot overflow.
            width = (x[max(n_rows - 1, 0)] / 2.0 - x[0] / 2.0) / (MAX_CUTS - CUTS_BY_ROWS)
            count = held = 0
            for run in range(1, n_runs):
                start = starts[run]
                low, high = x[start - 1], x[start]
                is_due = (start - held) / per_bin + (high / 2 - x[held] / 2.0) / width >= 1
                if (is_due or n_runs - run <= MAX_CUTS - count) and count < MAX_CUTS:
                    cut = low / 2 + high / 2
                    cuts[line, count] = cut if cut < high else low
                    count, held = count + 1, start
            n_cuts[line] = count


cdef Py_ssize_t _find_runs(const real* x, Py_ssize_t n, Py_ssize_t* starts) noexcept nogil:
    """Count the runs of equal values before any NaN, and write their starts and the last end."""
    cdef Py_ssize_t i = 1, n_runs = 1
    while n and isnan(x[n - 1]):
        n -= 1
    starts[0] = 0
    while i < n:
        if i + 32 < n and x[i + 32] == x[i - 1]:
            i += 32
        starts[n_runs] = i
        n_runs += x[i] != x[i - 1]
        i += 1
    starts[n_runs] = n
    return n_runs


@cython.final
cdef class Binner:
    """Bins the features that `fastuml.trees.Forest` describes by the same four arrays."""

    cdef const int32_t[::1] columns, sorted_columns
    cdef const Py_ssize_t[::1] order
    cdef const uint8_t[::1] is_categorical
    cdef const int64_t[::1] starts
    cdef const double[::1] tables

    def __cinit__(self, columns, is_categorical, starts, tables):
        self.columns, self.is_categorical = columns, is_categorical.view(np.uint8)
        self.starts, self.tables = starts, tables
        self.order, self.sorted_columns = columns.argsort(), np.sort(columns)

    def fill(self, X, uint8_t[:, :] bins):
        """Write the bins (features, rows) of a float matrix. Each line must be contiguous."""
        cdef Py_buffer source
        cdef Py_ssize_t block
        PyObject_GetBuffer(X, &source, PyBUF_STRIDES)
        with nogil:
            for block in range((source.shape[0] + BLOCK - 1) // BLOCK if bins.shape[0] else 0):
                self._bin_block(&source, block * BLOCK, &bins[0, block * BLOCK], bins.strides[0])
        PyBuffer_Release(&source)

    def fill_sparse(
        self, const index[::1] indptr, const index[::1] indices, const real[::1] values,
        uint8_t[:, :] bins,
    ):
        """`fill`, for the parts of a CSR matrix, of which `indptr` may cover only some rows."""
        cdef Py_ssize_t feature, row, entry, place, size, half, n_features = bins.shape[0]
        cdef double value = 0
        cdef uint8_t bin
        with nogil:
            for feature in range(n_features):
                self._bin(feature, &value, 1, &bin)
                memset(&bins[feature, 0], bin, bins.shape[1])
            for row in range(indptr.shape[0] - 1 if n_features else 0):
                for entry in range(indptr[row], indptr[row + 1]):
                    place, size, value = 0, n_features + 1, values[entry]
                    while size > 1:
                        half = size // 2
                        place += half * (self.sorted_columns[place + half - 1] < indices[entry])
                        size -= half
                    while place < n_features and self.sorted_columns[place] == indices[entry]:
                        self._bin(self.order[place], &value, 1, &bins[self.order[place], row])
                        place += 1

    cdef Py_ssize_t _bin_block(
        self, const Py_buffer* X, Py_ssize_t start, uint8_t* bins, Py_ssize_t stride
    ) noexcept nogil:
        """Bin a block of the rows of `X` from `start`, and return how many there are."""
        cdef double values[BLOCK]
        cdef const char* column
        cdef Py_ssize_t feature, i, step = X.strides[0]
        cdef Py_ssize_t count = min(<Py_ssize_t> BLOCK, X.shape[0] - start)
        for feature in range(self.columns.shape[0]):
            column = <const char*> X.buf + start * step + self.columns[feature] * X.strides[1]
            for i in range(count):
                if X.itemsize == sizeof(float):
                    values[i] = (<const float*> (column + i * step))[0]
                else:
                    values[i] = (<const double*> (column + i * step))[0]
            self._bin(feature, values, count, bins + feature * stride)
        return count

    cdef inline void _bin(
        self, Py_ssize_t feature, const double* x, Py_ssize_t count, uint8_t* bins
    ) noexcept nogil:
        cdef const double* table = &self.tables[0] + self.starts[feature]
        cdef Py_ssize_t i, code, half, size = self.starts[feature + 1] - self.starts[feature]
        cdef Py_ssize_t below[BLOCK]
        if self.is_categorical[feature]:
            for i in range(count):
                code = <Py_ssize_t> x[i] if -2 <= x[i] < size - 2 else -2
                bins[i] = <uint8_t> table[code + size * (code < 0)]
            return
        # The searches of all rows advance together, so that none waits for a load. The last
        # entry of a table is infinite.
        for i in range(count):
            below[i] = 0
        while size > 1:
            half = size // 2
            for i in range(count):
                below[i] += half * (table[below[i] + half - 1] < x[i])
            size -= half
        for i in range(count):
            bins[i] = (below[i] + 1) * (x[i] == x[i])
