# Most words never occur in most classes. So a tile of weights is first filled as if every count
# were zero, which needs no logarithm for a cell, and then corrected where one is not.

cdef enum:
    TILE = 512  # features


def word_weights(
    const double[:, ::1] counts,
    Py_ssize_t start,
    Py_ssize_t stop,
    double sign,
    const double[:] base,
    const double[:] alpha,
    const double[::1] log_totals,
    double[::1, :] out,
):
    """Write sign * (log(base[j] + sign * counts[k, j] + alpha[j]) - log_totals[k]) into `out`.

    It covers features `start` to `stop`.
    """
    cdef Py_ssize_t k, j, p, size, n, n_distinct
    cdef int32_t places[TILE]
    cdef double logs[TILE]
    cdef bint is_uniform = base.strides[0] == alpha.strides[0] == 0
    with nogil:
        while start < stop:
            size = min(<Py_ssize_t> TILE, stop - start)
            n_distinct = 1 if is_uniform else size
            for j in range(n_distinct):
                logs[j] = base[start + j] + alpha[start + j]
            _take_logarithms(logs, n_distinct)
            for j in range(n_distinct):
                for k in range(counts.shape[0]):
                    out[k, start + j] = sign * (logs[j] - log_totals[k])
            _repeat(&out[0, start], n_distinct * counts.shape[0], size * counts.shape[0])
            for k in range(counts.shape[0]):
                n = _find_non_zeros(&counts[k, start], size, counts.shape[1], places)
                for p in range(n):
                    j = start + places[p]
                    logs[p] = _remainder(base[j], -sign * counts[k, j]) + alpha[j]
                _take_logarithms(logs, n)
                for p in range(n):
                    out[k, start + places[p]] = sign * (logs[p] - log_totals[k])
            start += size


def presence_weights(
    const double[:, ::1] counts,
    Py_ssize_t start,
    Py_ssize_t stop,
    const double[::1] documents,
    double alpha,
    const double[::1] unseen,
    double[::1, :] out,
    double[::1] intercept,
):
    """Write the log odds of presence into `out`, and add the log chance of absence to `intercept`.

    It covers features `start` to `stop`. `unseen` is each class's log odds for a count of zero, and
    `alpha` is positive.
    """
    cdef Py_ssize_t k, p, size, n
    cdef int32_t places[TILE]
    cdef double odds[TILE]
    cdef double absent[TILE]
    cdef double count, total, lacking
    with nogil:
        while start < stop:
            size = min(<Py_ssize_t> TILE, stop - start)
            memcpy(&out[0, start], &unseen[0], 8 * counts.shape[0])
            _repeat(&out[0, start], counts.shape[0], size * counts.shape[0])
            for k in range(counts.shape[0]):
                n = _find_non_zeros(&counts[k, start], size, counts.shape[1], places)
                total = documents[k] + 2 * alpha
                for p in range(n):
                    count = counts[k, start + places[p]]
                    lacking = _remainder(documents[k], count) + alpha
                    odds[p], absent[p] = (count + alpha) / lacking, lacking / total
                _take_logarithms(odds, n)
                _take_logarithms(absent, n)
                total = (size - n) * log((documents[k] + alpha) / total)
                for p in range(n):
                    out[k, start + places[p]] = odds[p]
                    total += absent[p]
                intercept[k] += total
            start += size


cdef inline double _remainder(double whole, double part) noexcept nogil:
    """Never below zero by rounding. The test also keeps a tiny alpha from being added first."""
    return whole - part if whole > part else 0


cdef inline void _repeat(double* values, Py_ssize_t filled, Py_ssize_t size) noexcept nogil:
    """Repeat the first `filled` values until there are `size`, from a source still in cache."""
    cdef Py_ssize_t count, run = filled
    while filled < size:
        count = min(run, size - filled)
        memcpy(values + filled, values, 8 * count)
        filled += count
        if run < TILE:
            run = filled


cdef inline Py_ssize_t _find_non_zeros(
    const double* counts, Py_ssize_t size, Py_ssize_t stride, int32_t* places
) noexcept nogil:
    """Write their places, and return how many. The next call will read `stride` further on."""
    cdef Py_ssize_t j, first = 0, n = 0
    cdef uint64_t bits, mask, place
    while first + 64 <= size:
        for j in range(8):
            prefetch(counts + stride + first + 8 * j)
        mask = 0
        for place in range(64):
            memcpy(&bits, counts + first + place, 8)
            mask |= <uint64_t> (bits != 0) << place
        while mask:
            places[n] = <int32_t> (first + _lowest_bit(mask))
            mask &= mask - 1
            n += 1
        first += 64
    for j in range(first, size):
        places[n] = <int32_t> j
        n += counts[j] != 0
    return n


cdef inline int _lowest_bit(uint64_t mask) noexcept nogil:
    """The exponent of that bit alone, as a float."""
    cdef double power = <double> <int64_t> (mask & -mask)
    memcpy(&mask, &power, 8)
    return <int> ((mask >> 52) & 2047) - 1023


cdef inline void _take_logarithms(double* values, Py_ssize_t count) noexcept nogil:
    """log(x) within 4 ulp, and minus infinity below 1e-307. libm's would not vectorise.

    With x = 2^e m and m in [√½, √2), log x = e log 2 + 2 atanh((m - 1) / (m + 1)).
    """
    cdef uint64_t bits, exponent
    cdef double mantissa, s, square, fourth, odd, even, result
    cdef Py_ssize_t i
    cdef int term
    for i in range(count):
        memcpy(&bits, values + i, 8)
        exponent = (bits + (0x3FF0000000000000ULL - 0x3FE6A09E667F3BCDULL)) >> 52
        bits += (1023 - exponent) << 52
        memcpy(&mantissa, &bits, 8)
        s = (mantissa - 1) / (mantissa + 1)
        square = s * s
        # Two interleaved halves of the series wait less than one long chain.
        fourth, even, odd = square * square, 2.0 / 17, 2.0 / 19
        for term in range(13, 0, -4):
            even, odd = even * fourth + 2.0 / term, odd * fourth + 2.0 / (term + 2)
        result = (<int32_t> exponent - 1023) * M_LN2 + s * (even + square * odd)
        values[i] = result if values[i] > 1e-307 else -INFINITY
