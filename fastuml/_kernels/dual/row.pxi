# One row's distribution q, for dual.pyx. A `slot` is a position among the classes in play.

cdef struct Play:
    Py_ssize_t label, size
    double share
    const double* cost  # for each class; NULL for 0-1 costs
    int32_t* members
    double* values  # q − e[label], for each slot


cdef inline double _floor(Play* play, Py_ssize_t slot) noexcept nogil:
    """The value of a slot that has no mass."""
    return -<double> (play.members[slot] == play.label)


cdef inline double _cost(Play* play, Py_ssize_t k) noexcept nogil:
    return <double> (k != play.label) if play.cost == NULL else play.cost[k]


cdef inline double _mean(Play* play, const double* hinges) noexcept nogil:
    """Under q. The label's own hinge is zero."""
    cdef Py_ssize_t slot
    cdef double total = 0
    for slot in range(play.size):
        total += play.values[slot] * hinges[play.members[slot]]
        keep_in_order()
    return total


cdef inline double _all_hinges(Play* play, double* scores, Py_ssize_t n_classes) noexcept nogil:
    """Turn every score into its hinge, and return the highest."""
    cdef Py_ssize_t k
    cdef double own = scores[play.label]
    if play.cost == NULL:
        for k in range(n_classes):
            scores[k] += 1 - own
    else:
        for k in range(n_classes):
            scores[k] += play.cost[k] - own
    scores[play.label] = 0
    return highest(scores, n_classes)


cdef inline double _hinges_in_play(Play* play, double* scores) noexcept nogil:
    """Turn the members' scores into hinges plus one constant, and return the highest."""
    cdef Py_ssize_t slot, k
    cdef double top = -INFINITY
    for slot in range(play.size):
        k = play.members[slot]
        scores[k] += _cost(play, k)
        top = max(top, scores[k])
        keep_in_order()
    return top


cdef inline double _slack(Play* play, const double* hinges, double top) noexcept nogil:
    cdef Py_ssize_t slot
    cdef double total = 0
    for slot in range(play.size):
        total += (play.values[slot] - _floor(play, slot)) * (top - hinges[play.members[slot]])
        keep_in_order()
    return total


cdef inline void _release(Play* play, const double* hinges, double bar) noexcept nogil:
    """Take out of play the classes that have no mass and a hinge under `bar`."""
    cdef Py_ssize_t slot, kept = 0
    cdef bint stays
    for slot in range(play.size):
        stays = (play.values[slot] > _floor(play, slot)) | (hinges[play.members[slot]] >= bar)
        play.members[kept], play.values[kept] = play.members[slot], play.values[slot]
        kept += stays
    play.size = kept


cdef inline void _admit(
    Play* play, const double* hinges, Py_ssize_t n_classes, double bar, Py_ssize_t room,
    double* vacant,
) noexcept nogil:
    """Bring into play the classes whose hinge is over `bar`: the highest, up to `room` of them."""
    cdef Py_ssize_t slot, k, count = 0
    memcpy(vacant, hinges, n_classes * sizeof(double))
    for slot in range(play.size):
        vacant[play.members[slot]] = -INFINITY
    for k in range(n_classes):
        count += vacant[k] > bar
    k = -1
    for slot in range(play.size, play.size + min(count, room)):
        if count > room:
            k = argmax(vacant, n_classes)
            vacant[k] = -INFINITY
        else:
            k += 1
            while not vacant[k] > bar:
                k += 1
        play.members[slot] = <int32_t> k
        play.values[slot] = _floor(play, slot)
    play.size += min(count, room)


cdef inline double _project(Play* play, double* targets) noexcept nogil:
    """Move `targets` to the nearest values that make q a distribution; return how far they sank.

    This is Michelot's method. It starts from −1, as no target of the highest hinge is below floor.
    """
    cdef Py_ssize_t slot, count, previous = play.size + 1
    cdef double total, floor, above, owed, sunk = -1
    while True:
        count, total, owed = 0, 0, 1
        for slot in range(play.size):
            floor = _floor(play, slot)
            above = targets[slot] - sunk > floor
            count += <Py_ssize_t> above
            total += above * targets[slot]
            owed += above * floor
            keep_in_order()
        if not 0 < count < previous:
            break
        sunk, previous = (total - owed) / count, count
    for slot in range(play.size):
        # A lone survivor must land exactly on its vertex, or it would count as a support row.
        floor = _floor(play, slot)
        above = targets[slot] - sunk > floor
        targets[slot] = floor if not above else floor + 1 if count == 1 else targets[slot] - sunk
    return sunk
