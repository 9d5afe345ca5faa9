"""The row interface: load a row, score it, add it to a class. Solvers see no storage or dtype.

    rows.load(i)
    weights.score(rows, scores)       # scores = W (x - centre) + b
    norm = rows.precondition()        # direction = scale² (x - centre)
    weights.add(rows, label, amount)  # W[label] += amount * direction
"""

from cpython.buffer cimport PyBUF_ANY_CONTIGUOUS, PyBUF_FORMAT, PyBuffer_Release, PyObject_GetBuffer
from libc.math cimport INFINITY, M_LN2, M_LOG2E, copysign, fabs, log
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, strchr

from fastuml._kernels.compiler cimport keep_in_order, prefetch as prefetch_line
from fastuml._kernels.types cimport real

# A loop's literal width reaches it only if it is inlined, which GCC declines for many call sites.
cdef extern from *:
    """
    #if defined(__GNUC__)
    #undef CYTHON_INLINE
    #define CYTHON_INLINE inline __attribute__((always_inline))
    #endif
    """

ctypedef fused stored:
    uint8_t
    float
    double

cdef enum:
    CACHE_LINE = 64
    BURST = 768  # bytes to prefetch at once
    CACHED_BYTES = 1 << 21  # a table of this size stays near the core
    FETCH_LIMIT = 8192  # further into a row, the CPU has seen the pattern

include "rows/arithmetic.pxi"
include "rows/moments.pxi"
include "rows/scores.pxi"


cdef Py_buffer _view(array) except *:
    """The layout of a contiguous array, which the caller keeps alive. Quicker than a memoryview."""
    cdef Py_buffer view, copy
    PyObject_GetBuffer(array, &view, PyBUF_ANY_CONTIGUOUS)
    copy = view
    PyBuffer_Release(&view)
    return copy


cdef void* _allocate(Py_ssize_t n_bytes) except NULL:
    cdef void* memory = malloc(n_bytes + 1)
    if memory == NULL:
        raise MemoryError()
    return memory


cdef inline void* _align(char* address) noexcept nogil:
    """The next cache line. A vector load that straddles two lines costs double."""
    return address + (-<size_t> address & (CACHE_LINE - 1))


cdef class Rows:
    """A cursor over a C-ordered or CSR matrix, which it does not copy. One for each thread.

    It may hold uint8, float32 or float64. Rows are loaded as float32 if `single`, else as float64,
    to match the `Weights`. `centre` and `scale` are optional vectors of that type. A CSR row gains
    every column that `centre` moves.

    Given `scale_limits` = (size, low, high), `precondition` first lowers each column's scale until
    the row's value scales to at most `size`, but not past `low`. A scale of 0 then marks a column
    not met yet, which starts at `high`.
    """

    def __cinit__(self, X, bint single, centre=None, scale=None, scale_limits=None):
        cdef Py_ssize_t j
        self.n_features, self.single, self._vectors = X.shape[1], single, (centre, scale)
        if scale is not None:
            self._scale = _view(scale).buf
        if scale_limits is not None:
            self._max_scaled, self._min_scale, self._first_scale = scale_limits
        if centre is not None:
            self._centre = _view(centre).buf
            self._slots = <int32_t*> _allocate(8 * self.n_features)
            self._centred = self._slots + self.n_features
            for j in range(self.n_features):
                self._slots[j] = -1
                if (<float*> self._centre)[j] if single else (<double*> self._centre)[j]:
                    self._slots[j] = <int32_t> self._n_centred
                    self._centred[self._n_centred] = <int32_t> j
                    self._n_centred += 1
        self.read(X)

    def __dealloc__(self):
        free(self._memory)
        free(self._slots)

    cpdef read(self, X):
        """Turn to another matrix of the same width. For CSR, the time does not depend on that."""
        cdef Py_buffer data, indices
        cdef Py_ssize_t j, capacity = self.n_features
        self.n_rows, self.sparse = X.shape[0], hasattr(X, "indptr")
        self._owners = (X.data, X.indices, X.indptr) if self.sparse else (X,)
        data = _view(self._owners[0])
        self._data, self._itemsize = <const char*> data.buf, data.itemsize
        self.lookahead = max(2, min(8, 1024 * self.n_rows // (data.len + 1)))
        self._wide_indices, self._unfetched = False, 0
        if self.sparse:
            indices = _view(self._owners[1])
            self._indices, self._wide_indices = <const char*> indices.buf, indices.itemsize == 8
            self._indptr, capacity = <const char*> _view(self._owners[2]).buf, 0
            for j in range(self.n_rows):
                capacity = max(capacity, self._n_centred + _start(self, j + 1) - _start(self, j))
        free(self._memory)
        self._memory = NULL
        self._memory = <char*> _allocate(20 * capacity + 2 * CACHE_LINE)
        self._value_scratch = _align(self._memory)
        self._direction_scratch = _align(<char*> self._value_scratch + 8 * capacity)
        self._column_scratch = <int32_t*> (<char*> self._direction_scratch + 8 * capacity)
        self.columns, self.size = self._column_scratch, capacity
        # Centred columns hold the first slots of every sparse row.
        for j in range(self._n_centred if self.sparse else capacity):
            self._column_scratch[j] = self._centred[j] if self.sparse else <int32_t> j

    cdef void prefetch(self, Py_ssize_t row) noexcept nogil:
        """Start fetching a row from memory. In a shuffled order the CPU cannot guess it."""
        cdef Py_ssize_t start = _start(self, row), size = _start(self, row + 1) - start
        if self.sparse:
            _aim(self, self._indices, start, size, 8 if self._wide_indices else 4)
            _fetch(self, FETCH_LIMIT)
        _aim(self, self._data, start, size, self._itemsize)
        _fetch(self, FETCH_LIMIT if self.sparse else BURST)  # scoring fetches the rest

    cdef void load(self, Py_ssize_t row) noexcept nogil:
        if self.single:
            _load_as(self, row, <float*> self._value_scratch)
        else:
            _load_as(self, row, <double*> self._value_scratch)
        self.direction = self.values

    cdef double precondition(self) noexcept nogil:
        """Multiply the direction by scale², and return the squared norm of scale * row."""
        if self.single:
            return _precondition(self, <float*> self._direction_scratch)
        return _precondition(self, <double*> self._direction_scratch)


cdef inline Py_ssize_t _start(Rows rows, Py_ssize_t row) noexcept nogil:
    if not rows.sparse:
        return row * rows.n_features
    if rows._wide_indices:
        return (<const int64_t*> rows._indptr)[row]
    return (<const int32_t*> rows._indptr)[row]


cdef inline void _aim(
    Rows rows, const char* array, Py_ssize_t start, Py_ssize_t count, Py_ssize_t itemsize
) noexcept nogil:
    rows._upcoming = array + start * itemsize
    rows._unfetched = min(count * itemsize + CACHE_LINE, <Py_ssize_t> FETCH_LIMIT)


cdef inline void _fetch(Rows rows, Py_ssize_t n_bytes) noexcept nogil:
    cdef Py_ssize_t line, n_lines = (min(n_bytes, rows._unfetched) + CACHE_LINE - 1) // CACHE_LINE
    for line in range(n_lines):
        prefetch_line(rows._upcoming + line * CACHE_LINE)
    rows._upcoming += n_lines * CACHE_LINE
    rows._unfetched = max(0, rows._unfetched - n_lines * CACHE_LINE)


cdef inline void _prefetch_columns(
    Rows rows, Py_ssize_t row, const void* table, Py_ssize_t n_bytes
) noexcept nogil:
    """Start fetching what a sparse row will need of a large table with `n_bytes` a column.

    With more than a cache line a column, the loads themselves keep the memory busy.
    """
    cdef Py_ssize_t j, column
    if not rows.sparse or n_bytes * rows.n_features < CACHED_BYTES or n_bytes > CACHE_LINE:
        return
    for j in range(_start(rows, row), _start(rows, row + 1)):
        if rows._wide_indices:
            column = (<const int64_t*> rows._indices)[j]
        else:
            column = (<const int32_t*> rows._indices)[j]
        prefetch_line(<const char*> table + column * n_bytes)
        prefetch_line(<const char*> table + (column + 1) * n_bytes - 1)


cdef inline void _load_as(Rows rows, Py_ssize_t row, real* out) noexcept nogil:
    cdef Py_ssize_t start = _start(rows, row), size = _start(rows, row + 1) - start
    if rows._itemsize == 8:
        _load(rows, <const double*> rows._data + start, start, size, out)
    elif rows._itemsize == 4:
        _load(rows, <const float*> rows._data + start, start, size, out)
    else:
        _load(rows, <const uint8_t*> rows._data + start, start, size, out)


cdef inline void _load(
    Rows rows, const stored* x, Py_ssize_t start, Py_ssize_t size, real* out
) noexcept nogil:
    cdef const real* centre = <const real*> rows._centre
    cdef int32_t* columns = rows._column_scratch
    cdef const int32_t* narrow = <const int32_t*> rows._indices + start
    cdef const int64_t* wide = <const int64_t*> rows._indices + start
    cdef Py_ssize_t j, column
    rows.values, rows.size = out, size
    if centre == NULL:
        if stored is real:
            rows.values = x
        else:
            for j in range(size):
                out[j] = <real> x[j]
        if rows._wide_indices:
            for j in range(size):
                columns[j] = <int32_t> wide[j]
        elif rows.sparse:
            rows.columns = narrow
    elif not rows.sparse:
        for j in range(size):
            out[j] = <real> (x[j] - centre[j])
    else:
        rows.size = rows._n_centred
        for j in range(rows.size):
            out[j] = -centre[columns[j]]
        for j in range(size):
            column = wide[j] if rows._wide_indices else narrow[j]
            if rows._slots[column] >= 0:
                out[rows._slots[column]] = <real> (x[j] - centre[column])
            else:
                columns[rows.size], out[rows.size] = <int32_t> column, <real> x[j]
                rows.size += 1


cdef inline double _precondition(Rows rows, real* out) noexcept nogil:
    cdef const real* x = <const real*> rows.values
    cdef real* scale = <real*> rows._scale
    cdef real scaled, norm = 0
    cdef Py_ssize_t j
    if scale == NULL:
        for j in range(rows.size):
            norm += x[j] * x[j]
        return norm
    if rows._first_scale:
        _limit_scales(rows, x, scale)
    # The scale is applied twice, because its square can overflow float32.
    if rows.sparse:
        for j in range(rows.size):
            scaled = x[j] * scale[rows.columns[j]]
            norm += scaled * scaled
            out[j] = scaled * scale[rows.columns[j]]
    else:
        for j in range(rows.size):
            scaled = x[j] * scale[j]
            norm += scaled * scaled
            out[j] = scaled * scale[j]
    rows.direction = out
    return norm


cdef inline void _limit_scales(Rows rows, const real* x, real* scale) noexcept nogil:
    cdef real old, limit
    cdef Py_ssize_t j
    for j in range(rows.size):
        old = scale[rows.columns[j]]
        old += <real> rows._first_scale * (old == 0)
        limit = <real> max(rows._min_scale, rows._max_scaled / fabs(x[j]))
        scale[rows.columns[j]] = min(old, limit)


cdef class Weights:
    """A view of `coef` (classes, features) and float64 `intercept` (classes). One for each thread.

    Wide dense rows are quickest with `coef` in C order, and other rows with Fortran order.
    """

    def __cinit__(self, coef, intercept):
        cdef Py_buffer view = _view(coef)
        self.n_classes, self.n_features = coef.shape
        self._owners = coef, intercept
        self._coef, self.single = view.buf, view.itemsize == 4
        self._by_feature = not coef.flags.c_contiguous
        self.intercept = <double*> _view(intercept).buf
        self._scratch = _allocate(8 * self.n_classes)

    def __dealloc__(self):
        free(self._scratch)

    cdef void prefetch(self, Rows rows, Py_ssize_t row) noexcept nogil:
        """Start fetching the weights that a row will read."""
        if self._by_feature or self.n_classes == 1:
            _prefetch_columns(rows, row, self._coef, self.n_classes * (4 if self.single else 8))

    cdef void score(self, Rows rows, double* scores) noexcept nogil:
        if self.single:
            _score(self, <const float*> self._coef, rows, scores)
        else:
            _score(self, <const double*> self._coef, rows, scores)

    cdef void score_listed(self, Rows rows, const int32_t* classes, double* scores) noexcept nogil:
        """The scores of `N_LISTED` classes, in order. Repeats of the first may pad the list."""
        if self.single:
            _score_listed(self, <const float*> self._coef, rows, classes, scores)
        else:
            _score_listed(self, <const double*> self._coef, rows, classes, scores)

    cdef double score_one(self, Rows rows) noexcept nogil:
        """The score of a model that has one vector of weights."""
        cdef double score = self.intercept[0]
        if rows._unfetched and not rows.sparse:
            self.score(rows, &score)
            return score
        if self.single:
            return score + dot(<const float*> self._coef, rows)
        return score + dot(<const double*> self._coef, rows)

    cdef void add(self, Rows rows, Py_ssize_t label, double amount) noexcept nogil:
        """Add a multiple of the row's direction to one class. The intercept is the caller's."""
        if self.single:
            _add(self, <float*> self._coef, rows, label, <float> amount)
        else:
            _add(self, <double*> self._coef, rows, label, amount)

    cdef void add_all(self, Rows rows, const double* amounts) noexcept nogil:
        """`add` to every class. Zero amounts cost little."""
        cdef Py_ssize_t k, moved = 0
        for k in range(self.n_classes):
            moved += amounts[k] != 0
        if not self._by_feature or 8 * moved < self.n_classes:
            for k in range(self.n_classes):
                if amounts[k]:
                    self.add(rows, k, amounts[k])
        elif self.single:
            _add_outer(self, <float*> self._coef, rows, amounts)
        else:
            _add_outer(self, <double*> self._coef, rows, amounts)


cdef inline void _score(
    Weights weights, const real* coef, Rows rows, double* scores
) noexcept nogil:
    cdef Py_ssize_t k
    if not rows.size or not (weights._by_feature or rows.sparse):
        memcpy(scores, weights.intercept, weights.n_classes * sizeof(double))
        if rows.size:
            score_by_class(coef, weights.n_classes, rows, scores)
        return
    if weights._by_feature:
        score_by_feature(coef, weights.n_classes, rows, scores)
    else:
        for k in range(weights.n_classes):
            score_by_feature(coef + k * weights.n_features, 1, rows, scores + k)
    for k in range(weights.n_classes):
        scores[k] += weights.intercept[k]


cdef inline void _score_listed(
    Weights weights, const real* coef, Rows rows, const int32_t* classes, double* scores
) noexcept nogil:
    cdef const real* lines[N_LISTED]
    cdef real sums[N_LISTED]
    cdef Py_ssize_t j, k, stride = weights.n_classes if weights._by_feature else 1
    if not (weights._by_feature or rows.sparse):
        for k in range(N_LISTED):
            if k and classes[k] == classes[0]:
                scores[k] = scores[0]
            else:
                _fetch(rows, FETCH_LIMIT // 2)
                scores[k] = dot(coef + classes[k] * rows.size, rows) + weights.intercept[classes[k]]
        return
    for k in range(N_LISTED):
        lines[k] = coef + classes[k] * (1 if weights._by_feature else weights.n_features)
        sums[k] = 0
    for j in range(rows.size):
        for k in range(N_LISTED):
            sums[k] += (<const real*> rows.values)[j] * lines[k][rows.columns[j] * stride]
        keep_in_order()
    for k in range(N_LISTED):
        scores[k] = sums[k] + weights.intercept[classes[k]]


cdef inline void _add(
    Weights weights, real* coef, Rows rows, Py_ssize_t label, real amount
) noexcept nogil:
    cdef const real* x = <const real*> rows.direction
    cdef Py_ssize_t j, stride = weights.n_classes if weights._by_feature else 1
    coef += label if weights._by_feature else label * weights.n_features
    if rows.sparse or weights._by_feature:
        for j in range(rows.size):
            coef[rows.columns[j] * stride] += amount * x[j]
    else:
        for j in range(rows.size):
            coef[j] += amount * x[j]


cdef inline void _add_outer(
    Weights weights, real* coef, Rows rows, const double* amounts
) noexcept nogil:
    cdef Py_ssize_t j, k, n_classes = weights.n_classes
    cdef real* factors = <real*> weights._scratch
    cdef real* line
    cdef real x
    for k in range(n_classes):
        factors[k] = <real> amounts[k]
    for j in range(rows.size):
        line, x = coef + rows.columns[j] * n_classes, (<const real*> rows.direction)[j]
        for k in range(n_classes):
            line[k] += factors[k] * x


def score(X, coef, intercept, out):
    """Write ``X @ coef.T + intercept`` into the C-ordered float64 `out` (rows, classes)."""
    cdef Weights weights = Weights.__new__(Weights, coef, intercept)
    cdef Rows rows = Rows.__new__(Rows, X, weights.single)
    cdef double* scores = <double*> _view(out).buf
    cdef Py_ssize_t i
    with nogil:
        for i in range(rows.n_rows):
            rows.load(i)
            weights.score(rows, scores + i * weights.n_classes)


def classify(X, coef, intercept, out):
    """Write each row's first highest-scoring class into the intp vector `out`."""
    cdef Weights weights = Weights.__new__(Weights, coef, intercept)
    cdef Rows rows = Rows.__new__(Rows, X, weights.single)
    cdef Py_ssize_t* choices = <Py_ssize_t*> _view(out).buf
    cdef double* scores = <double*> weights._scratch
    cdef Py_ssize_t i
    with nogil:
        for i in range(rows.n_rows):
            rows.load(i)
            weights.score(rows, scores)
            choices[i] = argmax(scores, weights.n_classes)


def are_ready(coef, intercept, Py_ssize_t n_classes, Py_ssize_t n_features):
    """Whether `Weights` can view these objects as a model of this size."""
    return (
        _is_floats(coef, 2, n_classes, n_features, b"fd")
        and _is_floats(intercept, 1, n_classes, n_classes, b"d")
    )


cdef bint _is_floats(array, int ndim, Py_ssize_t first, Py_ssize_t last, const char* codes):
    cdef Py_buffer view
    try:
        PyObject_GetBuffer(array, &view, PyBUF_ANY_CONTIGUOUS | PyBUF_FORMAT)
    except (BufferError, TypeError, ValueError):
        return False
    cdef bint fits = (
        view.ndim == ndim
        and view.shape[0] == first
        and view.shape[ndim - 1] == last
        and strchr(codes, view.format[0]) != NULL
    )
    PyBuffer_Release(&view)
    return fits
