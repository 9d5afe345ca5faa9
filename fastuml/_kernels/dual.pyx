"""Block coordinate ascent on the dual of the generalized hinge: see `fastuml._linear.svm.duality`.

Each row has a distribution q over the classes. `duals` (rows, width) holds the mass on the rivals
of the row's label, and zero for the label, which keeps its precision when the rivals have little.
The width is the number of classes rounded up to `BLOCK`, so that loops over them are whole vectors.

A class's *hinge* is cost[k] + s[k] − s[label], and a row's *gap* is its highest hinge less their
mean under q. At the optimum every row's gap is zero.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy

from fastuml._kernels.compiler cimport prefetch
from fastuml._kernels.rows cimport N_LISTED, Rows, Weights, lowest_bit
from fastuml._kernels.types cimport real

cpdef enum:
    BLOCK = N_LISTED


@cython.final
cdef class Hinge:
    """Passes over the rows of one problem. One for each thread.

    `labels` and `shares` (the rows' weights, summing to 1) have an entry for each row, and
    `margins` holds the costs. `Weights` may have further classes, up to the width. They stay zero.
    """

    cdef const int32_t[::1] labels
    cdef const double[::1] shares
    cdef const double[:, ::1] cost
    cdef bint cost_by_row
    cdef Py_ssize_t n_classes, n_blocks
    cdef double min_curvature, barred  # the second is the cost of a class that pads a vector
    cdef double* scores  # these four are as long as the width
    cdef double* amounts
    cdef double* costs
    cdef double* scratch
    cdef double gain, margin, n_replicas, loss_met, gap_met  # of the current sweep

    def __cinit__(self, labels, shares, margins, Py_ssize_t n_classes):
        self.labels, self.shares, self.min_curvature = labels, shares, 1e-20 * margins.scale
        self.cost, self.cost_by_row = margins.values, margins.by_row
        self.n_classes, self.n_blocks = n_classes, (n_classes + BLOCK - 1) // BLOCK
        cdef Py_ssize_t k, width = BLOCK * self.n_blocks
        self.scores = <double*> calloc(4 * width, sizeof(double))
        if self.scores == NULL:
            raise MemoryError()
        self.amounts, self.costs = self.scores + width, self.scores + 2 * width
        self.scratch = self.scores + 3 * width
        self.barred = -1e25 * margins.scale
        for k in range(width):
            self.costs[k] = 1 if k < n_classes else self.barred

    def __dealloc__(self):
        free(self.scores)

    def loss(self, const Py_ssize_t[::1] order, Rows rows, Weights weights):
        """Return the sum of the rows' highest hinges, each times its share."""
        cdef Py_ssize_t t
        cdef double total = 0, top
        with nogil:
            for t in range(order.shape[0]):
                self._visit(order, t, rows)
                top = _hinges(self, order[t], rows, weights, self.scratch)
                total += self.shares[order[t]] * top
        return total

    def sweep(
        self, const Py_ssize_t[::1] order, Rows rows, Weights weights, real[:, ::1] duals,
        int32_t[:, ::1] active_classes, uint8_t[::1] is_active, double gain, double margin,
        int n_replicas, bint shrunk,
    ):
        """Maximise over each row's q in turn; return the weighted sums of the losses and gaps met.

        `weights` follow q along the preconditioned rows, and the intercept like the weight of a
        constant feature whose square is `gain`. They move `n_replicas` times as far, so that the
        mean of that many has moved with q.

        A class is *active* for a row if it has mass, or trails by less than `margin`.
        `is_active[t]` is cleared if row `order[t]` is optimal and has only one such class.
        `active_classes` (rows, BLOCK) may be None. It receives each row's label, its active rivals
        and then the label again, or starts with -1 if they are too many. A `shrunk` sweep looks
        only at the classes so listed.
        """
        cdef Py_ssize_t t, k, row, later, width = BLOCK * self.n_blocks
        cdef int32_t* classes = NULL
        self.gain, self.margin, self.n_replicas = gain, margin, n_replicas
        self.loss_met = self.gap_met = 0
        with nogil:
            for t in range(order.shape[0]):
                later, row = self._visit(order, t, rows), order[t]
                for k in range((width * <Py_ssize_t> sizeof(real) + 63) // 64 + 1):
                    prefetch(<char*> &duals[later, 0] + 64 * k)
                if active_classes is not None:
                    classes = &active_classes[row, 0]
                    prefetch(&active_classes[later, 0])
                if shrunk and classes != NULL and classes[0] >= 0:
                    is_active[t] = _ascend_listed(self, row, rows, weights, &duals[row, 0], classes)
                else:
                    is_active[t] = _ascend(self, row, rows, weights, &duals[row, 0], classes)
        return self.loss_met, self.gap_met

    def count_flows(
        self, const Py_ssize_t[::1] order, const real[:, ::1] duals, double[::1] inflow,
        double[::1] outflow, double[::1] masses,
    ):
        """Add up, times the shares, the mass that each class takes from the rows of others and
        that its own rows give away. `masses[t]` is what row `order[t]` gives away."""
        cdef Py_ssize_t t, k, row
        cdef double share
        with nogil:
            for t in range(order.shape[0]):
                row = order[t]
                masses[t] = _sum(&duals[row, 0], self.n_classes)
                share = self.shares[row] / max(masses[t], 1.0)  # rounding may have passed 1
                for k in range(self.n_classes):
                    inflow[k] += share * duals[row, k]
                outflow[self.labels[row]] += share * masses[t]

    def collect(
        self, const Py_ssize_t[::1] order, Rows rows, Weights total, const real[:, ::1] duals,
        const double[::1] cut, const double[::1] portion,
    ):
        """Add Σ share (e[label] − q) xᵀ to `total`, and return Σ share q·cost.

        This q is a copy, in which each rival k loses the fraction `cut[k]` of its mass, and each
        class k gains `portion[k]` of what is so freed.
        """
        cdef Py_ssize_t t, k, row
        cdef double linear = 0, freed, mass, share
        cdef double* amounts = self.amounts
        cdef const real* q
        with nogil:
            for t in range(order.shape[0]):
                self._visit(order, t, rows)
                row, freed, mass = order[t], 0, 0
                q = &duals[row, 0]
                share = self.shares[row] / max(_sum(q, self.n_classes), 1.0)
                self._load_costs(row)
                for k in range(self.n_classes):
                    freed += q[k] * cut[k]
                for k in range(self.n_classes):
                    amounts[k] = -share * (q[k] * (1 - cut[k]) + freed * portion[k])
                amounts[self.labels[row]] = 0
                for k in range(self.n_classes):
                    mass -= amounts[k]
                    linear -= amounts[k] * self.costs[k]
                amounts[self.labels[row]] = mass
                total.add_all(rows, amounts)
        return linear

    cdef inline Py_ssize_t _visit(
        self, const Py_ssize_t[::1] order, Py_ssize_t t, Rows rows
    ) noexcept nogil:
        """Load row `order[t]`, and start fetching a later one, which is returned."""
        cdef Py_ssize_t later = order[min(t + rows.lookahead, order.shape[0] - 1)]
        rows.load(order[t])
        rows.prefetch(later)
        prefetch(&self.labels[later])
        prefetch(&self.shares[later])
        return later

    cdef inline const double* _costs(self, Py_ssize_t row) noexcept nogil:
        if self.cost is None:
            return self.costs
        return &self.cost[row if self.cost_by_row else self.labels[row], 0]

    cdef inline void _load_costs(self, Py_ssize_t row) noexcept nogil:
        if self.cost is not None:
            memcpy(self.costs, self._costs(row), self.n_classes * sizeof(double))


cdef inline bint _ascend(
    Hinge self, Py_ssize_t row, Rows rows, Weights weights, real* q, int32_t* classes
) noexcept nogil:
    """Take a row's step over all classes, and list the active ones. Return whether it is active."""
    cdef Py_ssize_t k, width = BLOCK * self.n_blocks
    cdef real* hinges = <real*> self.scratch
    cdef real bar, top = _hinges(self, row, rows, weights, hinges)
    cdef int32_t label = self.labels[row]
    cdef bint moved = _maximise(self, row, rows, label, q, hinges, top, width, &bar)
    if moved:
        weights.add_all(rows, self.amounts)
        if self.gain:
            for k in range(self.n_classes):
                weights.intercept[k] += self.gain * self.amounts[k]
    if not moved and _count_above(hinges, bar, width) <= 1:
        return False
    if classes != NULL:
        _list_active(label, q, hinges, bar, self.n_classes, classes)
    return True


cdef inline bint _ascend_listed(
    Hinge self, Py_ssize_t row, Rows rows, Weights weights, real* q, const int32_t* classes
) noexcept nogil:
    """`_ascend` as if the row had only the listed classes, whatever the number of the others."""
    cdef Py_ssize_t k
    cdef const double* costs = self._costs(row)
    cdef real listed[BLOCK]
    cdef real hinges[BLOCK]
    cdef real bar, top = 0
    cdef double scores[BLOCK]
    weights.score_listed(rows, classes, scores)
    for k in range(BLOCK):
        listed[k] = q[classes[k]]
        hinges[k] = <real> (
            scores[k] - scores[0] + (costs[classes[k]] if classes[k] != classes[0] else self.barred)
        ) if k else 0
        top = max(top, hinges[k])
    if not _maximise(self, row, rows, 0, listed, hinges, top, BLOCK, &bar):
        return _count_above(hinges, bar, BLOCK) > 1
    for k in range(BLOCK):
        if k and classes[k] == classes[0]:
            break
        q[classes[k]] = listed[k]
        weights.add(rows, classes[k], self.amounts[k])
        weights.intercept[classes[k]] += self.gain * self.amounts[k]
    return True


cdef inline void _list_active(
    int32_t label, const real* q, const real* values, real bar, Py_ssize_t n_classes,
    int32_t* classes,
) noexcept nogil:
    cdef Py_ssize_t block, count = 1
    cdef int32_t k, first
    cdef uint32_t found
    for k in range(BLOCK):
        classes[k] = label
    for block in range((n_classes + 31) // 32):
        found, first = 0, <int32_t> (32 * block)
        for k in range(<int32_t> min(n_classes - first, 32)):
            found |= <uint32_t> (
                ((values[first + k] >= bar) | (q[first + k] > 0)) & (first + k != label)
            ) << k
        while found:
            if count == BLOCK:
                classes[0] = -1
                return
            classes[count] = first + <int32_t> lowest_bit(found)
            found &= found - 1
            count += 1


cdef inline real _hinges(
    Hinge self, Py_ssize_t row, Rows rows, Weights weights, real* hinges
) noexcept nogil:
    """Write the loaded row's hinges, and return the highest."""
    cdef Py_ssize_t k
    cdef int32_t label = self.labels[row]
    cdef int32_t narrow, top_narrow = 0
    cdef int64_t wide, top_wide = 0
    cdef real hinge
    cdef const double* scores = self.scores
    cdef const double* costs = self.costs
    weights.score(rows, self.scores)
    self._load_costs(row)
    cdef double own = scores[label]
    # The highest is not negative. Such numbers are ordered like their bits, whose maximum, unlike
    # theirs, compilers will vectorise.
    for k in range(BLOCK * self.n_blocks):
        hinge = <real> (scores[k] + costs[k] - own)
        hinges[k] = hinge = hinge if <int32_t> k != label else 0
        if real is float:
            memcpy(&narrow, &hinge, 4)
            top_narrow = max(top_narrow, narrow)
        else:
            memcpy(&wide, &hinge, 8)
            top_wide = max(top_wide, wide)
    memcpy(&hinge, <void*> &top_narrow if real is float else <void*> &top_wide, sizeof(real))
    return hinge


cdef inline double _sum(const real* values, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t k
    cdef double total = 0
    for k in range(count):
        total += values[k]
    return total


cdef inline int32_t _count_above(const real* values, real bar, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t k
    cdef int32_t count = 0
    for k in range(width):
        count += values[k] >= bar
    return count


cdef inline bint _maximise(
    Hinge self, Py_ssize_t row, Rows rows, int32_t label, real* q, real* hinges, real top,
    Py_ssize_t width, real* bar,
) noexcept nogil:
    """Project ``q + step·hinges`` on the simplex, and set `amounts` to share × the fall in q.

    Returns False if q is optimal as it is. Either way, a rival that trails by less than the margin
    ends with at least `bar` in `hinges`.

    Michelot's method finds the threshold. It starts from the one that the last solution suggests.
    """
    cdef Py_ssize_t k
    cdef double share = self.shares[row]
    cdef real mean = 0, mass = 0
    for k in range(width):
        mean += q[k] * hinges[k]
        mass += q[k]
    self.loss_met += share * top
    self.gap_met += share * (top - mean)
    if top <= mean:
        bar[0] = <real> (top - self.margin)
        return False
    share *= self.n_replicas
    cdef real step = <real> (1 / max(share * (rows.precondition() + self.gain), self.min_curvature))
    cdef real* targets = hinges
    cdef real own = -mass - top * step, threshold = max((mean - top) * step, <real> -1)
    cdef real total, value, count, previous = -1, zero = 0, one = 1
    cdef double* amounts = self.amounts
    cdef int n_passes = 0
    for k in range(width):
        value = q[k] + (hinges[k] - top) * step
        targets[k] = value if <int32_t> k != label else <real> -2
    while True:
        total = count = 0
        for k in range(width):
            value = targets[k]
            total += value if value > threshold else zero
            count += one if value > threshold else zero
        if count == previous or (n_passes > 1 and count > previous):
            break
        threshold = max((total + own) / (count + one), (total - one) / max(count, one))
        previous, n_passes = count, n_passes + 1
    # In double precision the amounts sum to zero. Otherwise the intercepts would drift together.
    cdef double amount, taken = 0
    for k in range(width):
        value = targets[k] - threshold
        value = value if value > zero else zero
        amount = share * (<double> q[k] - <double> value)
        taken += amount
        amounts[k], q[k] = amount, value
    amounts[label], bar[0] = -taken, <real> (threshold - self.margin * step)
    return True


def extrapolate(
    real[:, ::1] first, real[:, ::1] second, real[:, ::1] anchor, const real[::1] momentum,
    const double[:, ::1] factors, bint by_feature,
):
    """Move `anchor` to the mean of two replicas, and both on by `momentum` times that move.

    Returns three squared norms: one of the new anchor and two of its move. Each weighs the features
    by its own column of `factors` (features, 3). The first three arrays are (features, classes) if
    `by_feature`, and otherwise (classes, features).
    """
    cdef Py_ssize_t i, j, width = anchor.shape[1]
    cdef double penalty = 0, residual = 0, travel = 0
    cdef real mean, move, size, moved, rate
    cdef real* one
    cdef real* other
    cdef real* line
    with nogil:
        for i in range(anchor.shape[0]):
            one, other, line = &first[i, 0], &second[i, 0], &anchor[i, 0]
            if by_feature:
                size, moved, rate = 0, 0, momentum[i]
                for j in range(width):
                    mean = <real> 0.5 * (one[j] + other[j])
                    move, line[j] = mean - line[j], mean
                    one[j] = other[j] = mean + rate * move
                    size += mean * mean
                    moved += move * move
                penalty += factors[i, 0] * size
                residual += factors[i, 1] * moved
                travel += factors[i, 2] * moved
            else:
                for j in range(width):
                    mean = <real> 0.5 * (one[j] + other[j])
                    move, line[j] = mean - line[j], mean
                    one[j] = other[j] = mean + momentum[j] * move
                    penalty += factors[j, 0] * mean * mean
                    residual += factors[j, 1] * move * move
                    travel += factors[j, 2] * move * move
    return penalty, residual, travel
