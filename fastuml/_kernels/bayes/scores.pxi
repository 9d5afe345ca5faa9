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
    BLOCK_ROWS = 32


def gaussian_choices(
    Rows rows,
    const double[:, ::1] means,
    const double[:, :, ::1] scales,
    const double[:, ::1] intercepts,
    Py_ssize_t[:, ::1] out,
):
    """Write each row's first best class under `gaussian_scores`, or -1 if none is possible.

    Several models share the `means`: model m has scales[m] and intercepts[m], and gets out[:, m].
    A vector holds several rows, which suits rows that are too short to fill vectors of their own.
    """
    cdef Py_ssize_t n_models = scales.shape[0], width = rows.n_features
    cdef double[:, ::1] by_column = np.zeros((width, BLOCK_ROWS)), squares = by_column.copy()
    cdef double[:, ::1] tops = np.empty((n_models, BLOCK_ROWS)), best = tops.copy()
    cdef const double[:, :, ::1] weights = np.square(scales)
    cdef Py_ssize_t i, j, k, m, size, start = 0
    with nogil:
        while start < rows.n_rows:
            size = min(<Py_ssize_t> BLOCK_ROWS, rows.n_rows - start)
            for i in range(size):
                rows.load(start + i)
                for j in range(width):
                    by_column[j, i] = (<const double*> rows.values)[j]
            tops[:, :], best[:, :] = -INFINITY, -1
            for k in range(means.shape[0]):
                for j in range(width):
                    _square_distances(&by_column[j, 0], means[k, j], &squares[j, 0])
                for m in range(n_models):
                    _try_class(
                        &squares[0, 0], width, &weights[m, k, 0], intercepts[m, k], k,
                        &tops[m, 0], &best[m, 0],
                    )
            for i in range(size):
                for m in range(n_models):
                    out[start + i, m] = <Py_ssize_t> best[m, i]
            start += size


cdef inline void _square_distances(const double* x, double mean, double* out) noexcept nogil:
    cdef double distances[BLOCK_ROWS]
    cdef Py_ssize_t i
    for i in range(BLOCK_ROWS):
        distances[i] = x[i] - mean
    for i in range(BLOCK_ROWS):
        out[i] = distances[i] * distances[i]


cdef inline void _try_class(
    const double* squares,
    Py_ssize_t width,
    const double* weights,
    double intercept,
    double label,
    double* tops,
    double* best,
) noexcept nogil:
    """Where the class beats a row's top score, it becomes that row's `best`."""
    cdef double scores[BLOCK_ROWS]
    cdef Py_ssize_t i, j
    for i in range(BLOCK_ROWS):
        scores[i] = intercept
    for j in range(width):
        for i in range(BLOCK_ROWS):
            scores[i] -= weights[j] * squares[j * BLOCK_ROWS + i]
        keep_in_order()
    for i in range(BLOCK_ROWS):
        best[i] = label if scores[i] > tops[i] else best[i]
    for i in range(BLOCK_ROWS):
        tops[i] = max(scores[i], tops[i])
