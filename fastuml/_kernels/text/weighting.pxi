# From counts to tf-idf.

ctypedef fused index:
    int32_t
    int64_t


def append_tf_idf(
    const float[::1] counts,
    const index[::1] indices,
    const index[::1] indptr,
    const float[::1] weights,
    double norm,
    index first_column,
    index[::1] ends,
    float[::1] out_values,
    index[::1] out_indices,
):
    """Write (1 + log count) × weight for each CSR row, scaled to the Euclidean length `norm`.

    Row i goes to position ``ends[i]`` of the outputs, and moves that on. So several matrices can be
    laid side by side, each from its own `first_column`.
    """
    cdef Py_ssize_t row, p, shift
    cdef double squares
    cdef float value, scale
    with nogil:
        for row in range(indptr.shape[0] - 1):
            squares, shift = 0, ends[row] - indptr[row]
            for p in range(indptr[row], indptr[row + 1]):
                value = weights[indices[p]]
                if counts[p] > 1:
                    value *= 1 + logf(counts[p])
                out_values[p + shift], out_indices[p + shift] = value, first_column + indices[p]
                squares += value * value
            scale = norm / sqrt(squares) if squares else 0
            for p in range(indptr[row], indptr[row + 1]):
                out_values[p + shift] *= scale
            ends[row] += indptr[row + 1] - indptr[row]
