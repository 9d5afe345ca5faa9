# The sweep operator, on each fold's Gram matrices: G of the training rows, and T of the test rows.
# The targets are their last columns. Sweeping column k, with d = G[k, k] and τ = T[k, k], takes
#     c = G[k] / d      h = T[k] - τc / 2      G -= d·ccᵀ      T -= chᵀ + hcᵀ
# and then rescales row and column k. Only `history` (moves, folds, 2, columns) is kept: c and h,
# with d and τ at k. `tracked` (folds, 1 + targets, 2, columns) holds the current diagonals of G and
# T, and then each target's rows. Any other row is replayed when its turn comes.

def sweep(
    const double[:, :, ::1] train,
    const double[:, :, ::1] test,
    const Py_ssize_t[::1] slots,
    const Py_ssize_t[::1] moves,
    Py_ssize_t n_tracked,
    Py_ssize_t n_known,
    double[:, :, :, ::1] history,
    double[:, :, :, ::1] tracked,
):
    """Make the `moves` after `n_tracked`. `history` already holds the first `n_known`.

    Column k has the row `slots[k]` of `train` and `test`.
    """
    cdef Py_ssize_t width = train.shape[2], n_targets = tracked.shape[1] - 1
    cdef Py_ssize_t f, m, earlier, j, k, t
    cdef double* c
    cdef double* h
    cdef double* diagonal
    cdef double d, tau
    with nogil:
        for f in range(train.shape[0]):
            for m in range(n_tracked, moves.shape[0]):
                k, c, h = moves[m], &history[m, f, 0, 0], &history[m, f, 1, 0]
                if m >= n_known:
                    memcpy(c, &train[f, slots[k], 0], 8 * width)
                    memcpy(h, &test[f, slots[k], 0], 8 * width)
                    for earlier in range(m):
                        _sweep_row(c, k, &history[earlier, f, 0, 0], moves[earlier], width)
                    d, tau = c[k], h[k]
                    for j in range(width):
                        c[j] /= d
                        h[j] -= tau * c[j] / 2
                    c[k], h[k] = d, tau
                d, tau, diagonal = c[k], h[k], &tracked[f, 0, 0, 0]
                for j in range(width):
                    diagonal[j] -= d * c[j] * c[j]
                    diagonal[width + j] -= 2 * c[j] * h[j]
                diagonal[k], diagonal[width + k] = -1 / d, tau / d / d
                for t in range(n_targets):
                    _sweep_row(&tracked[f, 1 + t, 0, 0], width - n_targets + t, c, k, width)


cdef inline void _sweep_row(
    double* rows, Py_ssize_t index, const double* c, Py_ssize_t k, Py_ssize_t width
) noexcept nogil:
    """`rows` is row `index` of G and then of T; h follows `c` likewise."""
    cdef const double* h = c + width
    cdef double own_c = c[index], own_h = h[index], scaled = c[index] * c[k]
    cdef Py_ssize_t j
    for j in range(width):
        rows[j] -= scaled * c[j]
        rows[width + j] -= own_c * h[j] + own_h * c[j]
    rows[k], rows[width + k] = own_c, (own_h - h[k] * own_c / 2) / c[k]


def swept_errors(
    const double[:, :, :, ::1] tracked,
    const double[:, ::1] squares,
    const Py_ssize_t[::1] subset,
    double min_share,
    double[::1] out,
):
    """Write each fold's squared error, and return the size of the terms that cancelled to give it.

    `squares` is the diagonal of G before any sweep. The size is infinite if the other columns of
    `subset` leave less than `min_share` of one.
    """
    cdef Py_ssize_t f, t, i, j, n_targets = tracked.shape[1] - 1
    cdef Py_ssize_t first = tracked.shape[3] - n_targets
    cdef double size = 0
    for f in range(tracked.shape[0]):
        out[f] = 0
        for t in range(n_targets):
            out[f] += tracked[f, 0, 1, first + t]
            size += squares[f, first + t]
        for i in range(subset.shape[0]):
            j = subset[i]
            if not 0 < -tracked[f, 0, 0, j] * squares[f, j] * min_share < 1:
                return INFINITY
            for t in range(n_targets):
                size += tracked[f, 1 + t, 0, j] * tracked[f, 1 + t, 0, j] * squares[f, j]
    return size


def sweep_changes(
    const double[:, :, :, ::1] tracked,
    const double[:, ::1] squares,
    const Py_ssize_t[::1] columns,
    bint adding,
    double min_share,
    double[::1] out,
):
    """Add to `out` the change in squared error that sweeping each of `columns` would make.

    It is minus infinity for a column to add of which the subset leaves less than `min_share`.
    """
    cdef Py_ssize_t f, t, i, j
    cdef double d, step
    with nogil:
        for f in range(tracked.shape[0]):
            for i in range(columns.shape[0]):
                j = columns[i]
                d = tracked[f, 0, 0, j]
                if adding and not d > min_share * squares[f, j]:
                    out[i] = -INFINITY
                    continue
                for t in range(1, tracked.shape[1]):
                    step = tracked[f, t, 0, j] / d
                    out[i] += step * (step * tracked[f, 0, 1, j] - 2 * tracked[f, t, 1, j])
