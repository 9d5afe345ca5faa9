# Column statistics in one pass, as part of rows.pyx. Sums are taken about a column's first value,
# so that a large offset does not cancel the variance.

cdef enum:
    # The lines of a tally.
    MEAN = 0
    SCATTER = 1
    LOW = 2
    HIGH = 3
    FIRST = 4
    # Dense rows are read a tile at a time, so that the tally is touched once for several.
    TILE_ROWS = 4
    TILE_COLUMNS = 128

# Sparse rows jump between columns, so each column's sums sit together in memory.
cdef struct Column:
    double first, weight, sum, squares, low, high
    Py_ssize_t count


def tally_columns(X, const Py_ssize_t[::1] order, const double[::1] weights, double[:, ::1] tally):
    """Gather the statistics of the rows in `order`, and return how many non-zeros they hold.

    `weights` is None, or has an entry for every row of `X`. `tally` is zeros of shape
    (5, features), and receives each column's weighted mean, weighted sum of squared deviations,
    least value and greatest value. Its last line is scratch.
    """
    cdef Rows rows = Rows.__new__(Rows, X, False)
    cdef const double* weight = NULL
    cdef Py_ssize_t j, non_zeros
    cdef double shift, total = 0
    if weights is not None:
        weight = &weights[0]
    with nogil:
        for j in range(order.shape[0]):
            total += weight[order[j]] if weight else 1
        if rows.sparse:
            non_zeros = _tally_sparse(rows, order, weight, total, tally)
        elif rows._itemsize == 1:
            non_zeros = _tally_dense(<const uint8_t*> rows._data, order, weight, tally)
        elif rows._itemsize == 4:
            non_zeros = _tally_dense(<const float*> rows._data, order, weight, tally)
        else:
            non_zeros = _tally_dense(<const double*> rows._data, order, weight, tally)
        for j in range(rows.n_features):
            shift = tally[MEAN, j] / total
            tally[SCATTER, j] = max(tally[SCATTER, j] - shift * tally[MEAN, j], 0.0)
            tally[MEAN, j] = tally[FIRST, j] + shift
    return non_zeros


cdef Py_ssize_t _tally_sparse(
    Rows rows, const Py_ssize_t[::1] order, const double* weights, double total,
    double[:, ::1] tally,
) except -1 nogil:
    cdef Py_ssize_t t, j, non_zeros = 0
    cdef double x, weight, absent
    cdef Column* column
    cdef Column* columns = <Column*> calloc(rows.n_features, sizeof(Column))
    if columns == NULL:
        raise MemoryError()
    for t in range(order.shape[0]):
        weight = weights[order[t]] if weights else 1
        rows.load(order[t])
        for j in range(rows.size):
            column, x = &columns[rows.columns[j]], (<const double*> rows.values)[j]
            if not column.count:
                column.first = column.low = column.high = x
            column.count += 1
            column.weight += weight
            column.sum += weight * (x - column.first)
            column.squares += weight * (x - column.first) * (x - column.first)
            column.low, column.high = min(column.low, x), max(column.high, x)
            non_zeros += x != 0
    for j in range(rows.n_features):
        column = &columns[j]
        if column.count < order.shape[0]:  # the zeros that are not stored
            absent = total - column.weight
            column.sum -= absent * column.first
            column.squares += absent * column.first * column.first
            column.low, column.high = min(column.low, 0.0), max(column.high, 0.0)
        tally[MEAN, j], tally[SCATTER, j] = column.sum, column.squares
        tally[LOW, j], tally[HIGH, j] = column.low, column.high
        tally[FIRST, j] = column.first
    free(columns)
    return non_zeros


cdef Py_ssize_t _tally_dense(
    const stored* X, const Py_ssize_t[::1] order, const double* weights, double[:, ::1] tally
) noexcept nogil:
    cdef stored tile[TILE_ROWS][TILE_COLUMNS]
    cdef double weight[TILE_ROWS]
    cdef Py_ssize_t n_features = tally.shape[1], non_zeros = 0, band, part, t, r, j, start, size
    cdef const stored* x = X + order[0] * n_features
    cdef double* line
    cdef double total, squares, deviation
    cdef stored low, high
    cdef int32_t count
    for j in range(n_features):
        tally[FIRST, j] = tally[LOW, j] = tally[HIGH, j] = x[j]
    for band in range((order.shape[0] + TILE_ROWS - 1) // TILE_ROWS):
        for part in range((n_features + TILE_COLUMNS - 1) // TILE_COLUMNS):
            start = part * TILE_COLUMNS
            size, line = min(n_features - start, <Py_ssize_t> TILE_COLUMNS), &tally[0, start]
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
                line[MEAN * n_features + j] += total
                line[SCATTER * n_features + j] += squares
                line[LOW * n_features + j] = min(line[LOW * n_features + j], <double> low)
                line[HIGH * n_features + j] = max(line[HIGH * n_features + j], <double> high)
    return non_zeros
