# The losses. Each reads the targets and scores of one block of rows, and writes each row's loss,
# its residuals (minus the gradient) and their size. Scores and residuals are (outputs, rows).

cpdef enum Loss:
    LOGISTIC
    SOFTMAX
    SQUARED
    QUANTILE

cdef union FloatBits:
    float value
    int32_t bits

cdef struct Evaluation:
    float losses[BLOCK]
    float sizes[BLOCK]


cdef inline void _logistic(
    const float* y, const float* scores, float* residuals, Evaluation* out
) noexcept nogil:
    """log(1 + exp(-margin)), for a target of 0 or 1 and a score that is the log-odds."""
    cdef Py_ssize_t i
    cdef float sign, margin, odds, one = 1
    for i in range(BLOCK):
        sign = y[i] + y[i] - one
        margin = sign * scores[i]
        odds = _decay(margin)
        out.losses[i] = _log(one + odds) + (fabsf(margin) - margin) * <float> 0.5
        out.sizes[i] = max(odds, <float> (margin < 0)) / (one + odds)
        residuals[i] = sign * out.sizes[i]


cdef inline void _softmax(
    const float* y, const float* scores, float* residuals, Evaluation* out, Py_ssize_t n_classes,
    Py_ssize_t stride,
) noexcept nogil:
    """-log softmax(scores)[y]."""
    cdef float top[BLOCK]
    cdef float total[BLOCK]
    cdef float label, score, one = 1, zero = 0
    cdef Py_ssize_t i, k
    for i in range(BLOCK):
        top[i], total[i], out.losses[i] = -INFINITY, 0, 0
    for k in range(n_classes):
        label = k
        for i in range(BLOCK):
            score = scores[k * stride + i]
            top[i] = max(top[i], score)
            out.losses[i] += score if y[i] == label else zero
    for k in range(n_classes):
        for i in range(BLOCK):
            score = _decay(scores[k * stride + i] - top[i])
            residuals[k * stride + i] = score
            total[i] += score
    for i in range(BLOCK):
        out.losses[i] = _log(total[i]) + (top[i] - out.losses[i])
        out.sizes[i] = one - _decay(out.losses[i])
        total[i] = one / total[i]
    for k in range(n_classes):
        label = k
        for i in range(BLOCK):
            score = residuals[k * stride + i] * total[i]
            residuals[k * stride + i] = (one if y[i] == label else zero) - score


cdef inline void _squared(
    const float* y, const float* scores, float* residuals, Evaluation* out
) noexcept nogil:
    """(y - score)². The residual and the curvature are those of half of it."""
    cdef Py_ssize_t i
    cdef float error
    for i in range(BLOCK):
        error = y[i] - scores[i]
        residuals[i], out.losses[i], out.sizes[i] = error, error * error, fabsf(error)


cdef inline void _quantile(
    const float* y, const float* scores, float* residuals, Evaluation* out, float quantile
) noexcept nogil:
    """The pinball loss: `quantile` times a shortfall, or 1 - `quantile` times an excess."""
    cdef Py_ssize_t i
    cdef float error, slope, zero = 0
    for i in range(BLOCK):
        error = y[i] - scores[i]
        slope = (quantile if error > 0 else zero) + (quantile - <float> 1 if error < 0 else zero)
        residuals[i], out.losses[i], out.sizes[i] = slope, slope * error, fabsf(slope)


cdef inline float _curvature(float residual, bint is_probability) noexcept nogil:
    """p (1 - p) for a residual of -p or 1 - p. Regression takes a curvature of one."""
    cdef float size = fabsf(residual), one = 1
    return size * (one - size) if is_probability else one


# The C library's exp and log would keep the loops above from vectorising.
cdef inline float _decay(float x) noexcept nogil:
    """exp(-|x|), to six digits. It stops at exp(-30), so that no product becomes subnormal."""
    cdef FloatBits power
    power.value = x
    power.bits = min(power.bits & 0x7FFFFFFF, <int32_t> 0x41F00000)  # a float's max would branch
    x = -power.value
    cdef int32_t exponent = <int32_t> (x * <float> 1.442695041 - <float> 0.5)
    x -= exponent * <float> 0.6931471806
    power.bits = (exponent + 127) << 23
    return power.value * (<float> 1 + x * (<float> 1 + x * (<float> 0.4999923 + x * (
        <float> 0.1666711 + x * (<float> 0.04189012 + x * <float> 0.008312525)
    ))))


cdef inline float _log(float x) noexcept nogil:
    """For x >= 1, by the series of artanh on a mantissa between the roots of 1/2 and 2."""
    cdef FloatBits mantissa
    mantissa.value = x
    cdef int32_t exponent = (mantissa.bits - 0x3F3504F3) >> 23
    mantissa.bits -= exponent << 23
    cdef float ratio = (mantissa.value - <float> 1) / (mantissa.value + <float> 1)
    cdef float square = ratio * ratio
    return exponent * <float> 0.6931471806 + ratio * (
        <float> 2 + square * (<float> 0.6665562 + square * <float> 0.4120199)
    )


cdef float _weighted_quantile(
    float* values, float* weights, Py_ssize_t count, double quantile
) noexcept nogil:
    """The least value with `quantile` of the weight at or below it, by quickselect in place."""
    cdef Py_ssize_t i, n_kept
    cdef double wanted = 0, below, equal
    cdef float pivot = 0, side
    for i in range(count):
        wanted += weights[i]
    wanted *= quantile
    while count:
        pivot, below, equal = values[mix(count) % count], 0, 0
        for i in range(count):
            below += weights[i] * (values[i] < pivot)
            equal += weights[i] * (values[i] == pivot)
        if below < wanted <= below + equal:
            break
        side, n_kept = -1 if wanted <= below else 1, 0
        wanted -= 0 if wanted <= below else below + equal
        for i in range(count):
            values[n_kept], weights[n_kept] = values[i], weights[i]
            n_kept += side * (values[n_kept] - pivot) > 0
        count = n_kept
    return pivot
