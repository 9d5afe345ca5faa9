from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcpy

cdef enum:
    N_LISTED = 8  # the classes that `Weights.score_listed` takes


cdef class Rows:
    cdef readonly Py_ssize_t n_rows, n_features
    cdef readonly bint sparse
    cdef Py_ssize_t lookahead  # how many rows ahead of `load` to call `prefetch`

    # The loaded row, in the working type. A dense row has every column, in order.
    cdef bint single
    cdef Py_ssize_t size
    cdef const int32_t* columns
    cdef const void* values
    cdef const void* direction  # what `Weights.add` adds: `values`, until `precondition`

    cdef tuple _owners, _vectors
    cdef Py_ssize_t _itemsize
    cdef bint _wide_indices
    cdef const char* _data
    cdef const char* _indices
    cdef const char* _indptr
    cdef const void* _centre
    cdef void* _scale
    cdef double _max_scaled, _min_scale, _first_scale  # all zero if the scale is fixed
    cdef Py_ssize_t _n_centred
    cdef int32_t* _slots
    cdef int32_t* _centred
    cdef char* _memory
    cdef const char* _upcoming
    cdef Py_ssize_t _unfetched
    cdef int32_t* _column_scratch
    cdef void* _value_scratch
    cdef void* _direction_scratch

    cpdef read(self, X)
    cdef void prefetch(self, Py_ssize_t row) noexcept nogil
    cdef void load(self, Py_ssize_t row) noexcept nogil
    cdef double precondition(self) noexcept nogil


cdef class Weights:
    cdef readonly Py_ssize_t n_classes, n_features
    cdef readonly bint single
    cdef double* intercept

    cdef tuple _owners
    cdef void* _coef
    cdef void* _scratch
    cdef bint _by_feature

    cdef void prefetch(self, Rows rows, Py_ssize_t row) noexcept nogil
    cdef void score(self, Rows rows, double* scores) noexcept nogil
    cdef void score_listed(self, Rows rows, const int32_t* classes, double* scores) noexcept nogil
    cdef double score_one(self, Rows rows) noexcept nogil
    cdef void add(self, Rows rows, Py_ssize_t label, double amount) noexcept nogil
    cdef void add_all(self, Rows rows, const double* amounts) noexcept nogil


cdef double _highest_of_many(const double* scores, Py_ssize_t count) noexcept nogil
cdef double softmax(double* scores, Py_ssize_t count) noexcept nogil


cdef inline double highest(const double* scores, Py_ssize_t count) noexcept nogil:
    cdef double best = scores[0]
    cdef Py_ssize_t k
    if count >= 16:
        return _highest_of_many(scores, count)
    for k in range(1, count):
        best = max(best, scores[k])
    return best


cdef inline Py_ssize_t lowest_bit(uint64_t bits) noexcept nogil:
    """Its position, which is the exponent of that bit alone as a double."""
    cdef double power = <double> (bits & (~bits + 1))
    memcpy(&bits, &power, 8)
    return <Py_ssize_t> (bits >> 52) - 1023


cdef inline Py_ssize_t find(const double* scores, Py_ssize_t count, double value) noexcept nogil:
    """The first position of `value`; the last position if it is absent, as NaN always is."""
    cdef Py_ssize_t k = 0
    while k < count - 1 and scores[k] != value:
        k += 1
    return k


cdef inline Py_ssize_t argmax(const double* scores, Py_ssize_t count) noexcept nogil:
    """The first position of the highest score."""
    cdef double best = scores[0]
    cdef Py_ssize_t k, first = 0
    if count >= 16:
        return find(scores, count, _highest_of_many(scores, count))
    for k in range(1, count):  # with no branch, which the processor could not predict
        first += (k - first) * (scores[k] > best)
        best = max(best, scores[k])
    return first
