# Column sums in one pass, as part of rows.pyx. They are taken about a value of the column, so that
# a large offset does not cancel the variance. Each kernel returns the number of non-zeros.

cdef enum:
    # The sums: of weighted deviations, of their squares, and the least and greatest value.
    SUM = 0
    SQUARES = 1
    LOW = 2
    HIGH = 3
    FIRST = 4
    # Dense rows are read a tile at a time, so that the sums are touched once for several.
    TILE_ROWS = 4
    TILE_COLUMNS = 128


def sum_dense(X, const Py_ssize_t[::1] order, const double[::1] weights, double[:, ::1] sums):
    """Sum the rows in `order` about the first, into zeros of shape (5, features).

    The least and greatest values are not shifted, and the last line receives that first row.
    `weights` is None, or has an entry for every row of `X`.
    """
    cdef Py_buffer data = _view(X)
    cdef const double* weight = NULL
    cdef Py_ssize_t non_zeros
    if weights is not None:
        weight = &weights[0]
    with nogil:
        if data.itemsize == 1:
            non_zeros = _sum_dense(<const uint8_t*> data.buf, order, weight, sums)
        elif data.itemsize == 4:
            non_zeros = _sum_dense(<const float*> data.buf, order, weight, sums)
        else:
            non_zeros = _sum_dense(<const double*> data.buf, order, weight, sums)
    return non_zeros


def sum_entries(
    Rows rows not None, const Py_ssize_t[::1] order, const double[::1] weights, double[:, ::1] sums
):
    """Add the centred rows in `order` to `sums` (features, 4), in O(stored entries).

    Sparse rows jump between columns, so each column's sums sit together in memory.
    """
    cdef Py_ssize_t t, non_zeros = 0
    cdef double weight
    with nogil:
        for t in range(order.shape[0]):
            weight = 1 if weights is None else weights[order[t]]
            _prefetch_columns(rows, order[min(t + 1, order.shape[0] - 1)], &sums[0, 0], 32)
            rows.load(order[t])
            if rows.single:
                non_zeros += _sum_row(rows, <const float*> rows.values, weight, &sums[0, 0])
            else:
                non_zeros += _sum_row(rows, <const double*> rows.values, weight, &sums[0, 0])
    return non_zeros


cdef inline Py_ssize_t _sum_row(
    Rows rows, const real* x, double weight, double* sums
) noexcept nogil:
    cdef const real* centre = <const real*> rows._centre
    cdef const int32_t* columns = rows.columns
    cdef Py_ssize_t j, non_zeros = 0, size = rows.size
    cdef double* column
    cdef double value
    for j in range(size):
        column, value = sums + 4 * <Py_ssize_t> columns[j], x[j]
        column[SUM], column[SQUARES], column[LOW], column[HIGH] = (
            column[SUM] + weight * value,
            column[SQUARES] + weight * value * value,
            column[LOW] if column[LOW] < value else value,
            column[HIGH] if column[HIGH] > value else value,
        )
    if centre == NULL:
        for j in range(size):
            non_zeros += x[j] != 0
    else:
        for j in range(size):
            non_zeros += x[j] != -centre[columns[j]]
    return non_zeros


def count_leading(X, const Py_ssize_t[::1] order, Py_ssize_t[::1] counts):
    """Count, into zeros, for how many rows from the start of `order` each column is stored.

    Return how many columns last to the end. It stops once none can, usually after a few rows.
    """
    cdef Rows rows = Rows.__new__(Rows, X, False)
    cdef Py_ssize_t t = 0, j, n_left = 1
    with nogil:
        while n_left and t < order.shape[0]:
            rows.load(order[t])
            n_left = 0
            for j in range(rows.size):
                if counts[rows.columns[j]] == t:
                    counts[rows.columns[j]] += 1
                    n_left += 1
            t += 1
    return n_left


cdef Py_ssize_t _sum_dense(
    const stored* X, const Py_ssize_t[::1] order, const double* weights, double[:, ::1] sums
) noexcept nogil:
    cdef stored tile[TILE_ROWS][TILE_COLUMNS]
    cdef double weight[TILE_ROWS]
    cdef Py_ssize_t n_features = sums.shape[1], non_zeros = 0, band, part, t, r, j, start, size
    cdef const stored* x = X + order[0] * n_features
    cdef double* line
    cdef double total, squares, deviation
    cdef stored low, high
    cdef int32_t count
    for j in range(n_features):
        sums[FIRST, j] = sums[LOW, j] = sums[HIGH, j] = x[j]
    for band in range((order.shape[0] + TILE_ROWS - 1) // TILE_ROWS):
        for part in range((n_features + TILE_COLUMNS - 1) // TILE_COLUMNS):
            start = part * TILE_COLUMNS
            size, line = min(n_features - start, <Py_ssize_t> TILE_COLUMNS), &sums[0, start]
            for r in range(TILE_ROWS):
                # The last band is filled up with the first row, which adds nothing to any sum.
                t = band * TILE_ROWS + r if band * TILE_ROWS + r < order.shape[0] else 0
                weight[r] = weights[order[t]] if weights else 1
                x, count = X + order[t] * n_features + start, 0
                for j in range(size):
                    tile[r][j] = x[j]
                    count += x[j] != 0
                for j in range(size * <Py_ssize_t> sizeof(stored) // CACHE_LINE + 1):
                    prefetch_line(<const char*> (x + TILE_ROWS * n_features) + j * CACHE_LINE)
                non_zeros += count if t == band * TILE_ROWS + r else 0
            for j in range(size):
                total, squares, low, high = 0, 0, tile[0][j], tile[0][j]
                for r in range(TILE_ROWS):
                    deviation = tile[r][j] - line[FIRST * n_features + j]
                    total += weight[r] * deviation
                    squares += weight[r] * deviation * deviation
                    low, high = min(low, tile[r][j]), max(high, tile[r][j])
                line[SUM * n_features + j] += total
                line[SQUARES * n_features + j] += squares
                line[LOW * n_features + j] = min(line[LOW * n_features + j], <double> low)
                line[HIGH * n_features + j] = max(line[HIGH * n_features + j], <double> high)
    return non_zeros
