# The best class of sparse rows, from float32 weights, which move half the bytes. A row is scored
# again in float64 wherever rounding could have changed its winner.
#
# The float32 weights are (features, classes), padded to whole vectors.

cdef enum:
    VECTOR = 8  # float32 values


def round_weights(const double[::1, :] weights, float[:, ::1] out):
    """Write the float32 weights into `out`, and return the largest magnitude among them."""
    cdef Py_ssize_t j, k, n_classes = weights.shape[0]
    cdef int32_t bits, highest_bits = 0  # magnitudes compare as their bits do, which vectorises
    cdef float value
    with nogil:
        for j in range(out.shape[0]):
            for k in range(VECTOR):
                out[j, out.shape[1] - VECTOR + k] = 0
            for k in range(n_classes):
                out[j, k] = value = <float> weights[k, j]
                memcpy(&bits, &value, 4)
                highest_bits = max(highest_bits, bits & INT32_MAX)
    memcpy(&value, &highest_bits, 4)
    return value


def classify_by_screening(
    X, const float[:, ::1] rounded, double largest_weight, Weights exact, Py_ssize_t[::1] out
):
    """Write the first best class under `exact` of each row of the CSR matrix `X`."""
    cdef Rows rows32 = Rows(X, True), rows = Rows(X, False)
    cdef Py_ssize_t i, j, k, n_classes = exact.n_classes, n_padded = rounded.shape[1]
    cdef double[::1] exact_scores = np.empty(n_classes)
    cdef float[::1] scores = np.empty(n_padded, np.float32)
    cdef float[::1] intercept = np.full(n_padded, -np.inf, np.float32)
    cdef double bound, error, top = highest(exact.intercept, n_classes)
    cdef float best, length
    for k in range(n_classes):
        intercept[k] = <float> (exact.intercept[k] - top)
    with nogil:
        for i in range(rows.n_rows):
            rows32.load(i)
            best = _score_in_float32(rows32, &rounded[0, 0], n_padded, &intercept[0], &scores[0])
            length = 1e-20  # covers what underflows
            for j in range(rows32.size):
                length += fabsf((<const float*> rows32.values)[j])
            bound = length * largest_weight
            # Twice the first-order bound on a float32 dot product, and on the intercept's rounding.
            error = 1.2e-7 * ((rows32.size + 4) * bound + 2 * fabsf(best)) + 1e-15 * fabs(top)
            k = _only_one_from(&scores[0], n_padded, <float> (best - 2 * error))
            if k < 0 or not bound < 1e30 or rows32.size > 1 << 20:
                rows.load(i)
                exact.score(rows, &exact_scores[0])
                k = argmax(&exact_scores[0], n_classes)
            out[i] = k


cdef inline float _score_in_float32(
    Rows rows, const float* rounded, Py_ssize_t n_padded, const float* intercept, float* scores
) noexcept nogil:
    """Write the loaded row's scores, and return the highest."""
    cdef Py_ssize_t k, start = 0
    cdef float best[VECTOR]
    while n_padded - start > 32:
        if n_padded - start >= 64:
            _score_classes(rows, rounded + start, n_padded, intercept + start, scores + start, 64)
            start += 32
        else:
            _score_classes(rows, rounded + start, n_padded, intercept + start, scores + start, 32)
        start += 32
    rounded += start
    if n_padded - start == 32:
        _score_classes(rows, rounded, n_padded, intercept + start, scores + start, 32)
    elif n_padded - start == 24:
        _score_classes(rows, rounded, n_padded, intercept + start, scores + start, 24)
    elif n_padded - start == 16:
        _score_classes(rows, rounded, n_padded, intercept + start, scores + start, 16)
    elif n_padded - start == 8:
        _score_classes(rows, rounded, n_padded, intercept + start, scores + start, 8)
    for k in range(VECTOR):
        best[k] = scores[k]
    for start in range(1, n_padded // VECTOR):
        for k in range(VECTOR):
            best[k] = max(best[k], scores[VECTOR * start + k])
        keep_in_order()
    for k in range(4):
        best[k] = max(best[k], best[k + 4])
    return max(max(best[0], best[2]), max(best[1], best[3]))


cdef inline void _score_classes(
    Rows rows,
    const float* rounded,
    Py_ssize_t stride,
    const float* intercept,
    float* scores,
    int width,
) noexcept nogil:
    """Score `width` classes in one pass. It is a literal, which lets the sums live in registers."""
    cdef float sums[64]
    cdef const float* x = <const float*> rows.values
    cdef const int32_t* column = rows.columns
    cdef const int32_t* end = column + rows.size
    cdef const float* line
    cdef int k
    for k in range(width):
        sums[k] = 0
    while column < end:
        line = rounded + column[0] * stride
        for k in range(width):
            sums[k] += x[0] * line[k]
        column += 1
        x += 1
        keep_in_order()
    for k in range(width):
        sums[k] += intercept[k]
    memcpy(scores, sums, 4 * width)


cdef inline int32_t _only_one_from(const float* scores, int32_t count, float least) noexcept nogil:
    """The position of the score that is at least `least`, or -1 unless there is just one."""
    cdef int32_t k, is_close, n_close = 0, position = 0
    for k in range(count):
        is_close = scores[k] >= least
        n_close += is_close
        position |= k & -is_close
    return position if n_close == 1 else -1
