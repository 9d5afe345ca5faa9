# The lookup table. A row's cell is named by a 64-bit key, the sum of a hash for each of its values,
# so that a column joins or leaves with one addition.

cdef inline uint64_t _hash_value(Py_ssize_t column, int32_t code) noexcept nogil:
    return mix((<uint64_t> (column + 1) << 32) + <uint64_t> code)


def add_keys(const int32_t[:, ::1] codes, const Py_ssize_t[::1] columns, uint64_t[::1] keys):
    """Add these columns of `codes` (columns, rows) to each row's key."""
    cdef Py_ssize_t i, j
    with nogil:
        for j in range(columns.shape[0]):
            for i in range(keys.shape[0]):
                keys[i] += _hash_value(columns[j], codes[columns[j], i])


def table_losses(
    const int32_t[:, ::1] codes,
    const uint64_t[::1] keys,
    const Py_ssize_t[::1] columns,
    int sign,
    const Py_ssize_t[::1] rows,
    const Py_ssize_t[::1] bounds,
    const double[:, ::1] votes,
    const double[:, ::1] costs,
    const Py_ssize_t[::1] defaults,
    double tie,
    int32_t[::1] slots,
    uint64_t[::1] cell_keys,
    int32_t[::1] cells,
    double[:, ::1] totals,
    double[::1] row_losses,
    double[::1] out,
):
    """Add to `out` the loss when each column joins (`sign` 1) or leaves (-1).

    Fold f holds out ``rows[bounds[f]:bounds[f + 1]]`` and trains on the other `rows`. For each of
    `rows`, `votes` has the model's weighted cost of each outcome and then the weight, and `costs`
    has the loss of each outcome. A cell without training rows takes the fold's entry in `defaults`.
    The four arrays after `tie` are scratch: `slots` has a power of two above ``len(rows)``
    entries, and the others one for each of `rows`. With `sign` 0 the subset stays as it is.
    `row_losses` gets the last column's loss on each held-out row.
    """
    cdef Py_ssize_t n_outcomes = costs.shape[1], mask = slots.shape[0] - 1
    cdef Py_ssize_t j, e, k, fold, slot, best, column
    cdef int32_t n_cells
    cdef uint64_t key
    cdef double* cell
    cdef double loss, least, value
    with nogil:
        for j in range(columns.shape[0]):
            column, n_cells = columns[j], 0
            slots[:] = -1
            for e in range(rows.shape[0]):
                key = keys[rows[e]] + <uint64_t> sign * _hash_value(column, codes[column, rows[e]])
                slot = <Py_ssize_t> (key >> 1) & mask
                while slots[slot] >= 0 and cell_keys[slots[slot]] != key:
                    slot = (slot + 1) & mask
                if slots[slot] < 0:
                    slots[slot], cell_keys[n_cells] = n_cells, key
                    for k in range(n_outcomes + 2):
                        totals[n_cells, k] = 0
                    n_cells += 1
                cells[e] = slots[slot]
                _tally(&totals[cells[e], 0], &votes[e, 0], n_outcomes + 1, 1)
            for fold in range(defaults.shape[0]):
                for e in range(bounds[fold], bounds[fold + 1]):
                    _tally(&totals[cells[e], 0], &votes[e, 0], n_outcomes + 1, -1)
                loss = 0
                for e in range(bounds[fold], bounds[fold + 1]):
                    cell = &totals[cells[e], 0]
                    best, least = 0, cell[0]
                    for k in range(1, n_outcomes):
                        value = cell[k] + tie * k * cell[n_outcomes]
                        best = k if value < least else best
                        least = min(value, least)
                    row_losses[e] = costs[e, best if cell[n_outcomes + 1] > 0 else defaults[fold]]
                    loss += row_losses[e]
                out[j] += loss
                for e in range(bounds[fold], bounds[fold + 1]):
                    _tally(&totals[cells[e], 0], &votes[e, 0], n_outcomes + 1, 1)


cdef inline void _tally(
    double* cell, const double* line, Py_ssize_t width, double sign
) noexcept nogil:
    """The entry after the line counts rows, which unlike their weights cancel exactly."""
    cdef Py_ssize_t k
    for k in range(width):
        cell[k] += sign * line[k]
    cell[width] += sign
