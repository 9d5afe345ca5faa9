# Scores that the row interface does not give.


def gaussian_scores(
    Rows rows,
    const double[:, ::1] means,
    const double[:, ::1] scales,
    const double[::1] intercept,
    double[:, ::1] out,
):
    """Write intercept[k] - ‖scales[k] (x - means[k])‖² for each dense row x into `out`."""
    cdef Py_ssize_t i, k, n_classes = means.shape[0]
    cdef const double* x
    with nogil:
        for i in range(rows.n_rows):
            rows.load(i)
            x, k = <const double*> rows.values, 0
            memcpy(&out[i, 0], &intercept[0], 8 * n_classes)
            while k + 4 <= n_classes:
                _subtract_distances(x, rows.size, &means[k, 0], &scales[k, 0], &out[i, k], 4)
                k += 4
            while k < n_classes:
                _subtract_distances(x, rows.size, &means[k, 0], &scales[k, 0], &out[i, k], 1)
                k += 1


cdef inline void _subtract_distances(
    const double* x,
    Py_ssize_t size,
    const double* means,
    const double* scales,
    double* scores,
    int width,
) noexcept nogil:
    """Score `width` classes in one pass. It is a literal, which lets the sums live in registers."""
    cdef double sums[4]
    cdef double z
    cdef Py_ssize_t j
    cdef int k
    for k in range(width):
        sums[k] = 0
    for j in range(size):
        for k in range(width):
            z = (x[j] - means[k * size + j]) * scales[k * size + j]
            sums[k] += z * z
    for k in range(width):
        scores[k] -= sums[k]


cdef enum:
    BLOCK_ROWS = 16


def gaussian_choices(
    Rows rows,
    const double[:, ::1] means,
    const double[:, ::1] scales,
    const double[::1] intercept,
    Py_ssize_t[::1] out,
):
    """Write each row's first best class under `gaussian_scores`, or -1 if none is possible.

    A vector holds several rows, which suits rows that are too short to fill vectors of their own.
    """
    cdef double[:, ::1] by_column = np.zeros((rows.n_features, BLOCK_ROWS))
    cdef double sums[BLOCK_ROWS]
    cdef double tops[BLOCK_ROWS]
    cdef double best[BLOCK_ROWS]
    cdef double z, label
    cdef Py_ssize_t i, j, k, size, start = 0
    with nogil:
        while start < rows.n_rows:
            size = min(<Py_ssize_t> BLOCK_ROWS, rows.n_rows - start)
            for i in range(size):
                rows.load(start + i)
                for j in range(rows.size):
                    by_column[j, i] = (<const double*> rows.values)[j]
            for i in range(BLOCK_ROWS):
                tops[i], best[i] = -INFINITY, -1
            for k in range(means.shape[0]):
                label = k
                _sum_squares(&by_column[0, 0], rows.size, &means[k, 0], &scales[k, 0], sums)
                for i in range(<int> by_column.shape[1]):  # unrolled, it would not vectorise
                    z = intercept[k] - sums[i]
                    best[i] = label if z > tops[i] else best[i]
                    tops[i] = z if z > tops[i] else tops[i]
            for i in range(size):
                out[start + i] = <Py_ssize_t> best[i]
            start += size


cdef inline void _sum_squares(
    const double* by_column, Py_ssize_t size, const double* means, const double* scales, double* out
) noexcept nogil:
    cdef double sums[BLOCK_ROWS]
    cdef double z
    cdef Py_ssize_t i, j
    for i in range(BLOCK_ROWS):
        sums[i] = 0
    for j in range(size):
        for i in range(BLOCK_ROWS):
            z = (by_column[j * BLOCK_ROWS + i] - means[j]) * scales[j]
            sums[i] += z * z
        keep_in_order()
    memcpy(out, sums, 8 * BLOCK_ROWS)
