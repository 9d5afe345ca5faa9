"""The scans behind `fastuml._data`. These are the only kernels that see unchecked input."""

from cpython.buffer cimport PyBUF_ANY_CONTIGUOUS, PyBuffer_Release, PyObject_GetBuffer
from libc.math cimport INFINITY, isnan
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcmp, memcpy, memset

from fastuml._kernels.types cimport index, mix, real

cpdef enum Structure:
    SOUND
    DUPLICATES
    BAD_POINTER
    BAD_INDEX


def all_finite(values, bint allow_nan=False):
    """Whether a contiguous float32 or float64 array of any shape is free of NaN and infinity."""
    cdef Py_buffer view
    cdef Py_ssize_t i
    # Adding one to an exponent of all ones carries into the sign bit.
    cdef uint32_t single = 0
    cdef uint64_t wide = 0
    PyObject_GetBuffer(values, &view, PyBUF_ANY_CONTIGUOUS)
    with nogil:
        if allow_nan and view.itemsize == 4:
            for i in range(view.len // 4):
                single |= <uint32_t> ((<const uint32_t*> view.buf)[i] << 1 == 0xFF000000U) << 31
        elif allow_nan:
            for i in range(view.len // 8):
                wide |= <uint64_t> ((<const uint64_t*> view.buf)[i] << 1 == 0xFFEULL << 52) << 63
        elif view.itemsize == 4:
            for i in range(view.len // 4):
                single |= ((<const uint32_t*> view.buf)[i] & 0x7F800000U) + (1U << 23)
        else:
            for i in range(view.len // 8):
                wide |= ((<const uint64_t*> view.buf)[i] & 0x7FF0000000000000ULL) + (1ULL << 52)
    PyBuffer_Release(&view)
    return not (single >> 31 or wide >> 63)


def inspect_compressed(indptr, indices, Py_ssize_t width):
    """Return the `Structure` of a CSR or CSC matrix, and the row where it is unsound.

    Both arrays are contiguous and of one type, int32 or int64.
    """
    if indices.itemsize == 4:
        return _inspect[int32_t](indptr, indices, width)
    return _inspect[int64_t](indptr, indices, width)


cdef tuple _inspect(const index[::1] indptr, const index[::1] indices, Py_ssize_t width):
    cdef Py_ssize_t row, p
    cdef index lowest, highest, descents
    cdef bint duplicates = False
    cdef index* last_row = NULL  # per column; needed only once a row is unsorted
    if indptr[0] != 0:
        return BAD_POINTER, 0
    try:
        for row in range(indptr.shape[0] - 1):
            if not indptr[row] <= indptr[row + 1] <= indices.shape[0]:
                return BAD_POINTER, row
            if indptr[row] == indptr[row + 1]:
                continue
            lowest, highest, descents = indices[indptr[row]], indices[indptr[row + 1] - 1], 0
            for p in range(indptr[row] + 1, indptr[row + 1]):
                descents |= indices[p] <= indices[p - 1]
            if lowest < 0 or highest >= width:
                return BAD_INDEX, row
            if not descents:
                continue
            if last_row == NULL:
                last_row = <index*> calloc(width + 1, sizeof(index))
                if last_row == NULL:
                    raise MemoryError()
            for p in range(indptr[row], indptr[row + 1]):
                if <size_t> indices[p] >= <size_t> width:
                    return BAD_INDEX, row
                duplicates |= last_row[indices[p]] == row + 1
                last_row[indices[p]] = <index> (row + 1)
    finally:
        free(last_row)
    return DUPLICATES if duplicates else SOUND, 0


def number_objects(items, int32_t[::1] codes):
    """Number the distinct `items` in order of appearance, into `codes`, and return them."""
    cdef list objects = items if type(items) is list else list(items)
    cdef dict seen = {}
    cdef Py_ssize_t i, slot
    # A column mostly holds the same few objects again, and their addresses need no hashing.
    cdef uint64_t addresses[1024]
    cdef int32_t address_codes[1024]
    cdef uint64_t address
    cdef object nan = float("nan")
    memset(addresses, 0, sizeof(addresses))
    for i in range(min(codes.shape[0], len(objects))):
        item = objects[i]
        address = <size_t> <void*> item
        slot = address * 0x9E3779B97F4A7C15ULL >> 54
        if addresses[slot] != address:
            if isinstance(item, float) and isnan(<double> item):
                item = nan  # a dict would tell every NaN apart
            code = seen.get(item)
            if code is None:
                seen[item] = code = len(seen)
            addresses[slot], address_codes[slot] = address, code
        codes[i] = address_codes[slot]
    return list(seen)


def number_records(const uint8_t[:, ::1] records, int32_t[::1] codes, Py_ssize_t[::1] firsts):
    """Number distinct byte records in order of appearance, into `codes`, and return how many.

    `firsts` receives the row where each first occurs. Its length is a power of two; once half of
    it is used the scan gives up and returns -1.
    """
    cdef Py_ssize_t i, j, width = records.shape[1], mask = firsts.shape[0] - 1, count = 0, slot
    cdef uint64_t key, word
    cdef const uint8_t* record
    cdef int32_t* table = <int32_t*> calloc(mask + 1, sizeof(int32_t))  # code + 1; 0 is empty
    cdef uint64_t* keys = <uint64_t*> calloc(mask + 1, sizeof(uint64_t))
    try:
        if table == NULL or keys == NULL:
            raise MemoryError()
        for i in range(records.shape[0]):
            record, key = &records[i, 0], 0
            for j in range(width // 8):
                memcpy(&word, record + 8 * j, 8)
                key = ((key << 23 | key >> 41) ^ word) * 0x9E3779B97F4A7C15ULL
            for j in range(width - width % 8, width):
                key = (key << 8 | key >> 56) ^ record[j]
            slot = mix(key) & mask
            # Up to eight bytes, equal keys mean equal records.
            while table[slot] and (
                keys[slot] != key
                or width > 8 and memcmp(record, &records[firsts[table[slot] - 1], 0], width)
            ):
                slot = (slot + 1) & mask
            if not table[slot]:
                if 2 * count > mask:
                    return -1
                firsts[count], keys[slot] = i, key
                count += 1
                table[slot] = <int32_t> count
            codes[i] = table[slot] - 1
        return count
    finally:
        free(table)
        free(keys)


def find_extremes(
    const real[:, :] X, double[:, ::1] lows, double[:, ::1] highs, Py_ssize_t[::1] n_gaps
):
    """Find the four least and the four greatest distinct values of each column, extreme first.

    `lows` and `highs` are (columns, 4), and are padded with infinities. NaN adds to `n_gaps`.
    """
    cdef Py_ssize_t band, i, j, gaps
    cdef double value
    cdef double *low
    cdef double *high
    lows[:, :], highs[:, :] = INFINITY, INFINITY
    with nogil:
        for band in range((X.shape[0] + 127) // 128):  # a band stays in cache in either order
            for j in range(X.shape[1]):
                low, high, gaps = &lows[j, 0], &highs[j, 0], 0
                for i in range(128 * band, min(128 * band + 128, X.shape[0])):
                    value = X[i, j]
                    gaps += value != value
                    _keep_least(low, value)
                    _keep_least(high, -value)
                n_gaps[j] += gaps
        for j in range(X.shape[1]):
            for i in range(4):
                highs[j, i] = -highs[j, i]


def sum_powers(const real[:, :] X, const double[::1] centres, double[:, ::1] sums):
    """Add to `sums`, which is (columns, 3), each column's sums of (x - centre) ** (0, 1, 2).

    NaN is skipped.
    """
    cdef Py_ssize_t band, i, j
    cdef double value, count, total, squares
    with nogil:
        for band in range((X.shape[0] + 127) // 128):
            for j in range(X.shape[1]):
                count = total = squares = 0
                for i in range(128 * band, min(128 * band + 128, X.shape[0])):
                    value = X[i, j] - centres[j]
                    if value == value:
                        count, total, squares = count + 1, total + value, squares + value * value
                sums[j, 0] += count
                sums[j, 1] += total
                sums[j, 2] += squares


cdef inline void _keep_least(double* least, double value) noexcept nogil:
    """The test has one branch, which is rarely taken even in a column of few values."""
    cdef int place = 3
    if (value < least[3]) & (value != least[0]) & (value != least[1]) & (value != least[2]):
        while place and value < least[place - 1]:
            least[place] = least[place - 1]
            place -= 1
        least[place] = value


cdef inline uint64_t _hash_cell(uint64_t key, real cell) noexcept nogil:
    """Zero for a zero, a gap or an infinity. `key` is random for each column."""
    cdef uint32_t bits
    cdef float value = <float> cell if cell - cell == 0 else 0
    memcpy(&bits, &value, 4)
    bits = bits if bits << 1 else 0  # -0.0 is a zero too
    return key * (bits ^ bits >> 23)  # round numbers end in zeros, which would waste the key


def hash_dense(const real[:, :] X, const Py_ssize_t[::1] rows, uint64_t[::1] out):
    """Add to `out` the hash of each of `rows`: a sum over its non-zeros, rounded to float32."""
    cdef Py_ssize_t i, j
    cdef uint64_t total
    cdef uint64_t* keys = <uint64_t*> calloc(X.shape[1] + 1, sizeof(uint64_t))
    if keys == NULL:
        raise MemoryError()
    with nogil:
        for j in range(X.shape[1]):
            keys[j] = mix(j + 1)
        for i in range(rows.shape[0]):
            total = 0
            for j in range(X.shape[1]):
                total += _hash_cell(keys[j], X[rows[i], j])
            out[i] += total
    free(keys)


def hash_sparse(
    const real[::1] data,
    const index[::1] indices,
    const index[::1] indptr,
    const Py_ssize_t[::1] rows,
    uint64_t[::1] out,
):
    """`hash_dense` for a CSR matrix."""
    cdef Py_ssize_t i, p
    with nogil:
        for i in range(rows.shape[0]):
            for p in range(indptr[rows[i]], indptr[rows[i] + 1]):
                out[i] += _hash_cell(mix(<uint64_t> indices[p] + 1), data[p])
