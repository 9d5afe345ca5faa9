# Each kernel adds the rows in `order` to its outputs. `weights` may be None.
# Those that count return whether every value lay in [0, `limit`]. NaN does them no harm, so
# they can check a table in the same pass.

cdef enum:
    AHEAD = 3  # rows
    BAND = 8  # columns


def add_counts(
    Rows rows,
    const Py_ssize_t[::1] order,
    const int32_t[::1] codes,
    const double[::1] weights,
    threshold,
    double limit,
    double[:, ::1] counts,
):
    """Add each row to its class, in O(non-zeros).

    With a `threshold`, a value counts as 1 above it and as 0 otherwise.
    """
    cdef Py_ssize_t turn, ahead, i, j
    cdef bint weighted = weights is not None, within = True
    cdef Counting rule = Counting(threshold is not None, threshold or 0, limit)
    cdef double weight
    cdef double* line
    with nogil:
        for turn in range(order.shape[0]):
            if rows.sparse and turn + AHEAD < order.shape[0]:
                rows.prefetch(order[turn + AHEAD])
            i = order[turn]
            weight, line = weights[i] if weighted else 1, &counts[codes[i], 0]
            rows.load(i)
            if rows.sparse and (turn == 0 or codes[i] != codes[order[turn - 1]]):
                # Where a class's rows will touch most of its line, fetching it in order is quicker.
                ahead = turn + rows.n_features // (8 * rows.size + 1)
                if ahead < order.shape[0] and codes[order[ahead]] == codes[i]:
                    for j in range(rows.n_features // 8):
                        prefetch(line + 8 * j)
            if rows.single:
                within &= _add_row(rows, <const float*> rows.values, weight, rule, line)
            else:
                within &= _add_row(rows, <const double*> rows.values, weight, rule, line)
    return within


cdef struct Counting:
    bint binary
    double threshold
    double limit


cdef inline bint _add_row(
    Rows rows, const real* x, double weight, Counting rule, double* line
) noexcept nogil:
    cdef Py_ssize_t j
    if not rows.sparse:
        return _add_run(x, 1, rows.size, weight, rule, line)
    for j in range(rows.size):
        line[rows.columns[j]] += weight * _amount(x[j], rule)
    return _are_within(x, rows.size, rule)


cdef inline bint _add_run(
    const real* x, Py_ssize_t stride, Py_ssize_t size, double weight, Counting rule, double* line
) noexcept nogil:
    cdef Py_ssize_t j
    cdef real value, n_faults = 0  # in the type of the values, so that it shares their vectors
    for j in range(size):
        value = x[j * stride]
        line[j] += weight * _amount(value, rule)
        n_faults += _fault(value, rule)
    return n_faults == 0


cdef inline bint _are_within(const real* x, Py_ssize_t size, Counting rule) noexcept nogil:
    cdef Py_ssize_t j
    cdef real n_faults = 0
    for j in range(size):
        n_faults += _fault(x[j], rule)
    return n_faults == 0


cdef inline real _amount(real value, Counting rule) noexcept nogil:
    return <real> (value > <real> rule.threshold) if rule.binary else value


cdef inline real _fault(real value, Counting rule) noexcept nogil:
    return <real> 0 if (value >= 0) & (value <= <real> rule.limit) else <real> 1


def add_dense_columns(
    const real[::1, :] X,
    Py_ssize_t start,
    Py_ssize_t stop,
    const int32_t[::1] codes,
    const double[::1] weights,
    threshold,
    double limit,
    double[:, ::1] counts,
):
    """`add_counts` for columns `start` to `stop` of a table that is stored by column."""
    cdef Py_ssize_t i, n_rows = X.shape[0]
    cdef bint weighted = weights is not None, within = True
    cdef Counting rule = Counting(threshold is not None, threshold or 0, limit)
    cdef double weight
    cdef double* line
    with nogil:
        while start < stop:
            for i in range(n_rows):
                weight, line = weights[i] if weighted else 1, &counts[codes[i], start]
                if stop - start >= BAND:  # a literal lets the loop unroll
                    within &= _add_run(&X[i, start], n_rows, BAND, weight, rule, line)
                else:
                    within &= _add_run(&X[i, start], n_rows, stop - start, weight, rule, line)
            start += BAND
    return within


def add_sparse_columns(
    Rows columns,
    Py_ssize_t start,
    Py_ssize_t stop,
    const int32_t[::1] codes,
    const double[::1] weights,
    threshold,
    double limit,
    double[:, ::1] counts,
):
    """`add_dense_columns` for a CSC matrix, given as the float64 rows of its transpose."""
    cdef Py_ssize_t i, j, p
    cdef bint weighted = weights is not None, within = True
    cdef Counting rule = Counting(threshold is not None, threshold or 0, limit)
    cdef const double* x
    with nogil:
        for j in range(start, stop):
            columns.load(j)
            x = <const double*> columns.values
            for p in range(columns.size):
                i = columns.columns[p]
                counts[codes[i], j] += (weights[i] if weighted else 1) * _amount(x[p], rule)
            within &= _are_within(x, columns.size, rule)
    return within


def add_moments(
    Rows rows,
    const Py_ssize_t[::1] order,
    const int32_t[::1] codes,
    const double[::1] weights,
    double[::1] class_counts,
    double[:, ::1] means,
    double[:, ::1] squares,
    double[:, ::1] stored,
):
    """Welford's update of each class's means and sums of squared deviations.

    For CSR rows they cover the stored entries only, whose weight `stored` receives.
    """
    cdef Py_ssize_t turn, i, k
    cdef bint weighted = weights is not None
    cdef double weight
    cdef Moments moments
    with nogil:
        for turn in range(order.shape[0]):
            i = order[turn]
            weight, k = weights[i] if weighted else 1, codes[i]
            if weight == 0:
                continue
            moments.counts = &stored[k, 0] if rows.sparse else &class_counts[k]
            moments.means, moments.squares = &means[k, 0], &squares[k, 0]
            rows.load(i)
            if rows.single:
                _update(rows, <const float*> rows.values, weight, moments)
            else:
                _update(rows, <const double*> rows.values, weight, moments)
            class_counts[k] += weight


cdef struct Moments:
    double* counts  # for each feature if rows are sparse, and otherwise one for all
    double* means
    double* squares


cdef inline void _update(Rows rows, const real* x, double weight, Moments moments) noexcept nogil:
    cdef Py_ssize_t p, j
    cdef double before = moments.counts[0], share = weight / (before + weight)
    if not rows.sparse:
        for j in range(rows.size):
            _welford(moments, j, x[j], before, share)
        return
    for p in range(rows.size):
        j = rows.columns[p]
        before = moments.counts[j]
        moments.counts[j] += weight
        _welford(moments, j, x[p], before, weight / moments.counts[j])


cdef inline void _welford(
    Moments moments, Py_ssize_t j, double x, double before, double share
) noexcept nogil:
    cdef double deviation = x - moments.means[j]
    moments.means[j] += share * deviation
    moments.squares[j] += before * share * deviation * deviation


ctypedef fused code:
    uint8_t
    int32_t


def locate_codes(
    const code[:, :] codes, const int32_t[::1] starts, int32_t unknown, int32_t[:, ::1] out
):
    """Write starts[j] + codes[i, j] into `out`, or `unknown` if that reaches starts[j + 1]."""
    cdef Py_ssize_t i, j
    cdef int32_t position
    with nogil:
        for i in range(codes.shape[0]):
            for j in range(codes.shape[1]):
                position = starts[j] + codes[i, j]
                out[i, j] = position if position < starts[j + 1] else unknown
