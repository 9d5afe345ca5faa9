# From scores to choices and probabilities, as part of rows.pyx. Nothing here reads a row of X.

def choose(const real[:, ::1] products, const double[::1] intercept, Py_ssize_t[::1] out):
    """`classify`, given ``X @ coef.T``."""
    cdef Py_ssize_t i, k, count = products.shape[1]
    cdef double* scores = <double*> _allocate(8 * count)
    with nogil:
        for i in range(products.shape[0]):
            if count == 2:
                out[i] = products[i, 1] + intercept[1] > products[i, 0] + intercept[0]
                continue
            for k in range(count):
                scores[k] = products[i, k] + intercept[k]
            out[i] = argmax(scores, count)
    free(scores)


def find_cheapest(const double[:, :] costs, double tie, Py_ssize_t[::1] out):
    """Write each row's first position whose cost is within a share `tie` of its least."""
    cdef Py_ssize_t i, k, first
    cdef double least
    with nogil:
        for i in range(costs.shape[0]):
            least, first = INFINITY, 0
            for k in range(costs.shape[1]):
                least = min(least, costs[i, k])
            least *= 1 + copysign(tie, least)
            for k in range(costs.shape[1] - 1, -1, -1):  # with no branch, as in `argmax`
                first += (k - first) * (costs[i, k] <= least)
            out[i] = first


def normalise(double[:, ::1] scores, bint logarithm):
    """Turn each row of `scores` into probabilities, or their logarithms, in place.

    Scores may be minus infinity, but not all in one row.
    """
    cdef Py_ssize_t part, count = scores.shape[1], band = 1 + 1024 // count
    cdef double* powers = <double*> _allocate(8 * band * count)
    with nogil:
        for part in range((scores.shape[0] + band - 1) // band):
            normalise_band(
                &scores[part * band, 0], min(band, scores.shape[0] - part * band), count, powers,
                logarithm,
            )
    free(powers)


cdef double _highest_of_many(const double* scores, Py_ssize_t count) noexcept nogil:
    cdef double maxima[8]  # several, so that no comparison waits for the one before
    cdef Py_ssize_t block, k
    for k in range(8):
        maxima[k] = scores[count - 8 + k]
    for block in range(count // 8):
        for k in range(8):
            maxima[k] = max(maxima[k], scores[8 * block + k])
        keep_in_order()
    return highest(maxima, 8)


cdef double softmax(double* scores, Py_ssize_t count) noexcept nogil:
    """Turn scores into probabilities in place, and return the log of their sum of exponentials."""
    cdef Py_ssize_t k
    cdef double top = highest(scores, count), total = 0
    for k in range(count):
        scores[k] = _clamp(scores[k] - top)
    for k in range(count):
        scores[k] = _exp_of_negative(scores[k])
        total += scores[k]
    for k in range(count):
        scores[k] /= total
    return top + log(total)


cdef void normalise_band(
    double* scores, Py_ssize_t n_rows, Py_ssize_t count, double* powers, bint logarithm
) noexcept nogil:
    """`softmax` for several rows. One loop takes all their exponentials, so that these overlap."""
    cdef Py_ssize_t i, k
    cdef double top, total
    for i in range(n_rows):
        top = highest(scores + i * count, count)
        for k in range(i * count, (i + 1) * count):
            scores[k] -= top
            powers[k] = _clamp(scores[k])
    for k in range(n_rows * count):
        powers[k] = _exp_of_negative(powers[k])
    for i in range(n_rows):
        total = 0
        for k in range(i * count, (i + 1) * count):
            total += powers[k]
        total = log(total) if logarithm else 1 / total
        for k in range(i * count, (i + 1) * count):
            scores[k] = scores[k] - total if logarithm else powers[k] * total


cdef inline double _clamp(double x) noexcept nogil:
    """Call this in a loop of its own: a choice would stop the exponentials from vectorising."""
    return x if x > -709.0 else -709.0


cdef inline double _exp_of_negative(double x) noexcept nogil:
    """exp(x) for -709 <= x <= 0, within (2 + |x|) ulp, and 0 at -709. libm's does not vectorise."""
    cdef int32_t power = <int32_t> (x * M_LOG2E - 0.5)
    cdef double r = x - power * M_LN2, even = 1, odd = 1, scale
    cdef uint64_t bits = <uint64_t> (power + 1023) << 52
    cdef int term
    for term in range(6, 0, -1):  # cosh and sinh side by side wait half as long as one series
        even = 1 + even * (r * r * (1.0 / (2 * term * (2 * term - 1))))
        odd = 1 + odd * (r * r * (1.0 / (2 * term * (2 * term + 1))))
    memcpy(&scale, &bits, 8)
    return (even + r * odd) * scale
