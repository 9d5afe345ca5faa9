# The inner loops of the search for a split.
#
# A row's statistics are 32-bit integers, packed in pairs: its curvature and first residual in one
# word and, for several outputs, two more residuals in a second. A bin then takes one addition, and
# sums are exact, so a node's can be found by subtraction. `n_words` is a literal at every call.
#
# A node keeps the sums to the left of each candidate split, as (words, candidates). The gains of
# all candidates of all features then come from one vectorised loop.

cdef struct Sums:
    int64_t words[2]

cdef struct Scales:  # from the integers back to residuals and curvatures
    float l2
    float min_curvature
    float gain

cdef struct Choice:
    float gain
    Py_ssize_t candidate


cdef inline int64_t _pack(float low, float high) noexcept nogil:
    return <int64_t> <int32_t> high * 4294967296LL + <int32_t> low


cdef inline float _low(int64_t word) noexcept nogil:
    return <int32_t> word


cdef inline float _high(int64_t word) noexcept nogil:
    """A negative low half has borrowed one, of about 2^30, which is of no account."""
    return <int32_t> (<uint64_t> word >> 32)


cdef inline Sums _accumulate(
    int64_t* histogram, Py_ssize_t n_bins, bint has_gaps, int64_t* left, Py_ssize_t stride,
    int n_words,
) noexcept nogil:
    """Write one feature's candidates, clear its histogram, and return the node's total.

    Candidate b keeps the bins up to b. With gaps, candidate `n_bins` + b does so without bin 0.
    """
    cdef Sums total
    cdef Py_ssize_t b
    cdef int w
    total.words[0] = total.words[1] = 0
    for b in range(n_bins):
        for w in range(n_words):
            total.words[w] += histogram[b * n_words + w]
            histogram[b * n_words + w] = 0
            left[w * stride + b] = total.words[w]
    for w in range(n_words if has_gaps else 0):
        for b in range(n_bins):
            left[w * stride + n_bins + b] = left[w * stride + b] - left[w * stride]
    return total


cdef inline float _squared_norm(int64_t first, int64_t second, int n_words) noexcept nogil:
    cdef float norm = _high(first) * _high(first)
    if n_words == 2:
        norm += _low(second) * _low(second) + _high(second) * _high(second)
    return norm


cdef inline Choice _choose(
    const int64_t* left, Py_ssize_t n_candidates, Sums total, Scales scales, int n_words
) noexcept nogil:
    """The candidate of highest gain, |G|² / (H + l2) summed over both sides less the node's own.

    The lowest byte of a gain is replaced by its position, so one integer maximum finds both.
    """
    cdef Py_ssize_t chunk, start
    cdef int32_t i, top
    cdef int64_t first, second = 0
    cdef float kept, moved, curvature = _low(total.words[0])
    cdef float own = _squared_norm(total.words[0], total.words[1], n_words) / (
        curvature + scales.l2
    )
    cdef FloatBits gain, best
    cdef Choice choice
    best.bits = choice.candidate = 0
    for chunk in range((n_candidates + 255) // 256):
        start, top = chunk * 256, 0
        for i in range(<int32_t> min(n_candidates - start, 256)):
            first = left[start + i]
            if n_words == 2:
                second = left[n_candidates + start + i]
            kept = _low(first)
            moved = curvature - kept
            gain.value = (
                _squared_norm(first, second, n_words) * (moved + scales.l2)
                + _squared_norm(total.words[0] - first, total.words[1] - second, n_words)
                * (kept + scales.l2)
            ) / ((kept + scales.l2) * (moved + scales.l2)) - own
            gain.bits &= -(<int32_t> (min(kept, moved) >= scales.min_curvature))
            top = max(top, (gain.bits & ~255) | i)
        if top & ~255 >= best.bits:
            best.bits, choice.candidate = top & ~255, start + (top & 255)
    choice.gain = best.value * scales.gain
    return choice
