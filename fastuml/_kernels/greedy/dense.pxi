# Naive Bayes on dense columns, with the rows innermost so that they vectorise. A column's term for
# a class is four numbers, and adds  a + d × (l + q × d)  to the score, where d = value - m.

cdef inline double _term(double a, double linear, double q, double d) noexcept nogil:
    return a + d * (linear + q * d)


def add_columns(
    const double[:, ::1] values,
    const Py_ssize_t[::1] columns,
    const double[:, :, ::1] terms,
    double[:, ::1] sums,
):
    """Add to `sums` (classes, rows) the `terms` (columns, classes, 4) of these `columns`."""
    cdef Py_ssize_t c, i, j
    cdef double a, linear, q, m
    cdef double* scores
    cdef const double* row
    with nogil:
        for c in range(sums.shape[0]):
            for j in range(columns.shape[0]):
                a, linear, q, m = terms[j, c, 0], terms[j, c, 1], terms[j, c, 2], terms[j, c, 3]
                scores, row = &sums[c, 0], &values[columns[j], 0]
                for i in range(sums.shape[1]):
                    scores[i] += _term(a, linear, q, row[i] - m)


def dense_losses(
    const double[:, ::1] values,
    const Py_ssize_t[::1] columns,
    const double[:, :, ::1] terms,
    const double[:, ::1] shifts,
    const double[:, ::1] sums,
    const double[::1] lengths,
    const double[:, ::1] costs,
    Py_ssize_t[::1] decisions,
    double[::1] out,
):
    """Add to `out` what each trial pays for the classes of highest score.

    A trial adds the `terms` of its one of `columns` to `sums`, and `lengths` times its `shifts`
    (trials, classes). `costs` is (rows, classes). Any `decisions` get those of the last trial.
    """
    cdef Py_ssize_t tile, start, count, trial, c, i, n_rows = sums.shape[1]
    cdef double[TILE] top, best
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
                    row, term = &values[columns[trial], start], &terms[trial, c, 0]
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
                    total += costs[start + i, <Py_ssize_t> best[i]]
                out[trial] += total
            if decisions is not None:
                for i in range(count):
                    decisions[start + i] = <Py_ssize_t> best[i]
