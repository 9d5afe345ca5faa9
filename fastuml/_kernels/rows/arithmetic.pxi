# The inner loops of rows.pyx, written so that the compiler vectorises them. A `width` is a literal
# at every call, which lets the sums live in registers.


cdef inline real dot(const real* coef, Rows rows) noexcept nogil:
    cdef const real* x = <const real*> rows.values
    cdef const int32_t* columns = rows.columns
    cdef real total = 0, odd = 0
    cdef Py_ssize_t j
    if not rows.sparse:
        for j in range(rows.size):
            total += coef[j] * x[j]
        return total
    for j in range(rows.size >> 1):
        total += coef[columns[2 * j]] * x[2 * j]
        odd += coef[columns[2 * j + 1]] * x[2 * j + 1]
        keep_in_order()
    if rows.size & 1:
        odd += coef[columns[rows.size - 1]] * x[rows.size - 1]
    return total + odd


cdef inline void _dot_block(
    const real* coef, Py_ssize_t stride, const real* x, Py_ssize_t size, double* scores, int width
) noexcept nogil:
    """Score `width` classes in one pass over a dense row; `coef` is (classes, features)."""
    cdef real sums[10]
    cdef Py_ssize_t j
    cdef int k
    for k in range(width):
        sums[k] = 0
    for j in range(size):
        for k in range(width):
            sums[k] += coef[k * stride + j] * x[j]
    for k in range(width):
        scores[k] += sums[k]


cdef inline Py_ssize_t _dot_some(
    const real* coef, Py_ssize_t stride, const real* x, Py_ssize_t size, double* scores,
    Py_ssize_t left,
) noexcept nogil:
    """Score as many of the `left` classes as one pass can, and return how many."""
    if left >= 10:
        _dot_block(coef, stride, x, size, scores, 10)
        return 10
    if left >= 7:
        _dot_block(coef, stride, x, size, scores, 7)
        return 7
    if left >= 5:
        _dot_block(coef, stride, x, size, scores, 5)
        return 5
    if left == 4:
        _dot_block(coef, stride, x, size, scores, 4)
    elif left == 3:
        _dot_block(coef, stride, x, size, scores, 3)
    elif left == 2:
        _dot_block(coef, stride, x, size, scores, 2)
    else:
        _dot_block(coef, stride, x, size, scores, 1)
    return left


cdef void score_by_class(
    const real* coef, Py_ssize_t n_classes, Rows rows, double* scores
) noexcept nogil:
    cdef const real* x = <const real*> rows.values
    cdef Py_ssize_t size = rows.size, k = 0, start = 0, stop
    cdef Py_ssize_t part = size
    if rows._unfetched >= 2 * BURST:
        part = (size // min(size, rows._unfetched // BURST) + 15) // 16 * 16
    # The first pass goes in parts, with a burst of the coming row fetched before each, so that
    # memory and arithmetic overlap. In one burst, the CPU would stall or drop the requests.
    while start < size:
        stop = min(start + part, size)
        _fetch(rows, rows._unfetched if stop == size else BURST)
        k = _dot_some(coef + start, size, x + start, stop - start, scores, n_classes)
        start = stop
    while k < n_classes:
        k += _dot_some(coef + k * size, size, x, size, scores + k, n_classes - k)


cdef inline void _gather_block(
    const real* coef, Py_ssize_t stride, Rows rows, double* scores, int width, Py_ssize_t count
) noexcept nogil:
    """Score `count` neighbouring classes in one pass; `coef` is (features, classes).

    `width` is `count` rounded up to fours. The last four end at `count`, and so may overlap.
    """
    cdef real sums[44]
    cdef real last[4]
    cdef const real* x = <const real*> rows.values
    cdef const real* line = coef + rows.columns[0] * stride
    cdef Py_ssize_t j
    cdef int k
    # GCC would zero the sums in memory, which takes as long as several columns do.
    for k in range(width - 4):
        sums[k] = x[0] * line[k]
    line += count - 4
    for k in range(4):
        last[k] = x[0] * line[k]
    for j in range(1, rows.size):
        line = coef + rows.columns[j] * stride
        for k in range(width - 4):
            sums[k] += x[j] * line[k]
        line += count - 4
        for k in range(4):
            last[k] += x[j] * line[k]
        keep_in_order()
    for k in range(4):
        (scores + count - 4)[k] = last[k]
    for k in range(width - 4):
        scores[k] = sums[k]


cdef inline void _gather_narrow(
    const real* coef, Py_ssize_t stride, Rows rows, double* scores, int width
) noexcept nogil:
    """`_gather_block` for too few classes to hide the wait for a sum: it keeps two of each."""
    cdef real sums[2][3]
    cdef const real* x = <const real*> rows.values
    cdef const int32_t* columns = rows.columns
    cdef Py_ssize_t pair, j, odd = rows.size & 1
    cdef int k
    for k in range(width):
        sums[0][k], sums[1][k] = x[0] * coef[columns[0] * stride + k] if odd else 0, 0
    for pair in range(rows.size >> 1):
        j = odd + 2 * pair
        for k in range(width):
            sums[0][k] += x[j] * coef[columns[j] * stride + k]
            sums[1][k] += x[j + 1] * coef[columns[j + 1] * stride + k]
        keep_in_order()
    for k in range(width):
        scores[k] = sums[0][k] + sums[1][k]


cdef void score_by_feature(
    const real* coef, Py_ssize_t n_classes, Rows rows, double* scores
) noexcept nogil:
    """Write the scores of a row that is not empty, without their intercepts."""
    cdef Py_ssize_t k = 0, left, count
    while k < n_classes:
        left = n_classes - k
        if left >= 4:
            count = min(left, 48 if left > 44 else 36 if left > 32 else 32)
            if count > 44:
                _gather_block(coef + k, n_classes, rows, scores + k, 48, count)
            elif count > 32:
                _gather_block(coef + k, n_classes, rows, scores + k, 36, count)
            elif count > 28:
                _gather_block(coef + k, n_classes, rows, scores + k, 32, count)
            elif count > 24:
                _gather_block(coef + k, n_classes, rows, scores + k, 28, count)
            elif count > 20:
                _gather_block(coef + k, n_classes, rows, scores + k, 24, count)
            elif count > 16:
                _gather_block(coef + k, n_classes, rows, scores + k, 20, count)
            elif count > 12:
                _gather_block(coef + k, n_classes, rows, scores + k, 16, count)
            elif count > 8:
                _gather_block(coef + k, n_classes, rows, scores + k, 12, count)
            elif count > 4:
                _gather_block(coef + k, n_classes, rows, scores + k, 8, count)
            else:
                _gather_block(coef + k, n_classes, rows, scores + k, 4, count)
            k += count
        elif left == 3:
            _gather_narrow(coef + k, n_classes, rows, scores + k, 3)
            k += 3
        elif left == 2:
            _gather_narrow(coef + k, n_classes, rows, scores + k, 2)
            k += 2
        else:
            _gather_narrow(coef + k, n_classes, rows, scores + k, 1)
            k += 1
