# Naive Bayes on dense columns, with the rows innermost so that they vectorise. A column's term for
# a class is four numbers, and adds  a + d × (l + q × d)  to the score, where d = value - m.

cdef inline double _term(double a, double linear, double q, double d) noexcept nogil:
    return a + d * (linear + q * d)


cdef inline void _add_column(
    double* scores, const double* values, const double* term, Py_ssize_t count
) noexcept nogil:
    cdef double a = term[0], linear = term[1], q = term[2], m = term[3]
    cdef Py_ssize_t i
    for i in range(count):
        scores[i] += _term(a, linear, q, values[i] - m)


def add_columns(
    const double[:, ::1] values,
    const Py_ssize_t[::1] columns,
    const double[:, :, ::1] terms,
    double[:, ::1] sums,
):
    """Add to `sums` (classes, rows) the `terms` (columns, classes, 4) of these `columns`."""
    cdef Py_ssize_t c, j
    with nogil:
        for c in range(sums.shape[0]):
            for j in range(columns.shape[0]):
                _add_column(&sums[c, 0], &values[columns[j], 0], &terms[j, c, 0], sums.shape[1])


def dense_losses(
    const double[:, ::1] values,
    const Py_ssize_t[:, ::1] columns,
    const double[:, :, :, ::1] terms,
    const double[:, ::1] shifts,
    const double[:, ::1] sums,
    const double[::1] lengths,
    const double[:, ::1] paid,
    double[::1] out,
):
    """Add to `out` what each trial pays for the classes of highest score.

    A trial adds the `terms` of its `columns` (trials, one or more) to `sums`, and `lengths` times
    its `shifts` (trials, classes). `paid` is (rows, classes).
    """
    cdef Py_ssize_t tile, start, count, trial, c, i, j, n_rows = sums.shape[1]
    cdef double[TILE] partial, top, best
    cdef const double* scores
    cdef const double* row
    cdef const double* length
    cdef const double* term
    cdef double a, linear, q, m, shift, score, label, leader, highest, total
    with nogil:
        for tile in range((n_rows + TILE - 1) // TILE):
            start = tile * TILE
            count, length = min(<Py_ssize_t> TILE, n_rows - start), &lengths[start]
            for trial in range(columns.shape[0]):
                for i in range(count):
                    top[i], best[i] = -1e300, 0
                for c in range(sums.shape[0]):
                    scores = &sums[c, start]
                    if columns.shape[1] > 1:
                        memcpy(partial, scores, 8 * count)
                        for j in range(1, columns.shape[1]):
                            row = &values[columns[trial, j], start]
                            _add_column(partial, row, &terms[trial, j, c, 0], count)
                        scores = partial
                    row, term = &values[columns[trial, 0], start], &terms[trial, 0, c, 0]
                    a, linear, q, m = term[0], term[1], term[2], term[3]
                    shift, label = shifts[trial, c], c
                    for i in range(count):
                        score = scores[i] + shift * length[i] + _term(a, linear, q, row[i] - m)
                        # Arithmetic and not a branch, which would stop the vectoriser.
                        leader, highest = best[i], top[i]
                        best[i] = leader + (label - leader) * (1.0 if score > highest else 0.0)
                        top[i] = score if score > highest else highest
                total = 0
                for i in range(count):
                    total += paid[start + i, <Py_ssize_t> best[i]]
                out[trial] += total
