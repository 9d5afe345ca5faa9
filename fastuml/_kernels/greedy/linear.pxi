# Least squares. Adding or dropping a column changes the fit by rank one:
#     residual[k, i] -= step[k] * u[i]        leverage[i] += gain * u[i]²
# and residual / (1 - leverage) is a row's leave-one-out error.

cdef enum:
    TILE = 256


def rank_one_losses(
    const double[:, :] directions,
    const double[:, :] steps,
    const double[::1] gains,
    Py_ssize_t first,
    const double[:, ::1] residuals,
    const double[::1] one_minus_leverage,
    const double[:, ::1] truth,
    const double[:, ::1] costs,
    double full_leverage,
    double[::1] least_left,
    double[::1] out,
):
    """Add each move's total loss on the rows from `first` on to `out`.

    `directions` is (moves, those rows), `steps` (moves, targets) and `residuals` (targets, all
    rows). With `one_minus_leverage`, errors are leave-one-out, and are zero where a move leaves no
    more of it than `full_leverage`. Each row's `least_left` is lowered to what any move leaves.
    With `costs` (targets + 1, rows) the loss is that of the outcome of least fitted value,
    ``truth - error``, the first one's being zero. Otherwise it is the squared error.
    """
    cdef Py_ssize_t move, tile, start, count, i, k, n_rows = directions.shape[1]
    cdef bint leave_out = one_minus_leverage is not None, decide = costs is not None
    cdef double[TILE] u, scale, error, least, loss
    cdef const double* row
    cdef const double* other
    cdef double step, gain, value, lowest, wins, total
    with nogil:
        for tile in range((n_rows + TILE - 1) // TILE):
            start, count = first + tile * TILE, min(<Py_ssize_t> TILE, n_rows - tile * TILE)
            for move in range(directions.shape[0]):
                total, gain = 0, gains[move]
                for i in range(count):
                    u[i] = directions[move, tile * TILE + i]
                for i in range(count):
                    scale[i], least[i], loss[i] = 1, 0, 0
                if leave_out:
                    row = &one_minus_leverage[start]
                    for i in range(count):
                        value = row[i] - gain * u[i] * u[i]
                        scale[i] = 1 / value if value > full_leverage else 0
                        least_left[start + i] = min(value, least_left[start + i])
                if decide:
                    memcpy(loss, &costs[0, start], count * sizeof(double))
                for k in range(residuals.shape[0]):
                    row, step = &residuals[k, start], steps[move, k]
                    for i in range(count):
                        error[i] = (row[i] - step * u[i]) * scale[i]
                    if decide:
                        row, other = &truth[k, start], &costs[k + 1, start]
                        for i in range(count):
                            # Arithmetic, since a choice would become a slow masked store.
                            value, lowest = row[i] - error[i], least[i]
                            wins = 1.0 if value < lowest else 0.0
                            loss[i] = (loss[i] - wins * loss[i]) + wins * other[i]
                            least[i] = lowest + wins * (value - lowest)
                    else:
                        for i in range(count):
                            loss[i] += error[i] * error[i]
                for i in range(count):
                    total += loss[i]
                out[move] += total


def eliminate(
    const double[:, ::1] table, const double[::1] factors, Py_ssize_t pivot, double[:, ::1] out
):
    """Subtract `factors` times row `pivot` from the rows, and leave out that row and column."""
    cdef Py_ssize_t i, j
    cdef const double* source
    cdef const double* pivots = &table[pivot, 0]
    cdef double* target
    cdef double factor
    with nogil:
        for i in range(out.shape[0]):
            source, factor = &table[i + (i >= pivot), 0], factors[i + (i >= pivot)]
            target = &out[i, 0]
            for j in range(pivot):
                target[j] = source[j] - factor * pivots[j]
            for j in range(pivot, out.shape[1]):
                target[j] = source[j + 1] - factor * pivots[j + 1]
