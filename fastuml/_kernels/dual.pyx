"""Coordinate ascent on the dual of the generalized hinge, which `fastuml._linear.duality` states.

Each row has a distribution q over the classes, and lists the classes *in play*: all that have mass,
and any that may soon gain some. Beside them it holds q − e[label], which keeps its precision when a
row gives away very little. A class's *hinge* is cost[k] + s[k] − s[label], and a row's *slack* is
its highest hinge less their mean under q. At the optimum no row has any slack.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy, memset

from fastuml._kernels.compiler cimport keep_in_order, prefetch
from fastuml._kernels.rows cimport Rows, Weights, argmax, highest
from fastuml._kernels.types cimport real

include "dual/row.pxi"


@cython.final
cdef class Duals:
    """The q of every row, held in the caller's arrays. One for each thread.

    `labels` and `shares` (the rows' weights, summing to 1) have an entry for each row. `cost` is
    None for 0-1 costs, or has a line for each class or, if `cost_by_row`, for each row. Row i has
    the classes ``members[i, :sizes[i]]`` in play, and their ``values[i, :sizes[i]]``.
    """

    cdef const int32_t[::1] labels
    cdef const double[::1] shares
    cdef const double[:, ::1] cost
    cdef bint cost_by_row
    cdef int32_t[::1] sizes
    cdef int32_t[:, ::1] members
    cdef double[:, ::1] values
    cdef Py_ssize_t n_classes
    cdef double* hinges  # for each class
    cdef double* scratch

    def __cinit__(self, labels, shares, cost, bint cost_by_row, sizes, members, values):
        self.labels, self.shares, self.cost, self.cost_by_row = labels, shares, cost, cost_by_row
        self.sizes, self.members, self.values = sizes, members, values
        self.n_classes = self.members.shape[1]
        self.hinges = <double*> calloc(3 * self.n_classes, sizeof(double))
        if self.hinges == NULL:
            raise MemoryError()
        self.scratch = self.hinges + self.n_classes

    def __dealloc__(self):
        free(self.hinges)

    def survey(
        self, const Py_ssize_t[::1] order, Rows rows, Weights weights, double margin,
        Py_ssize_t room,
    ):
        """Return the sums of the rows' losses and slacks, each times its share. No q changes.

        Besides those with mass, the classes whose hinge is within `margin` of the row's mean are
        in play afterwards. At most `room` of them are new.
        """
        cdef Py_ssize_t t
        cdef double loss = 0, slack = 0, top
        cdef Play play
        with nogil:
            for t in range(order.shape[0]):
                play = self._visit(order, t, rows)
                top = self._review(&play, rows, weights, margin, room)
                loss += play.share * top
                slack += play.share * _slack(&play, self.hinges, top)
                self.sizes[order[t]] = <int32_t> play.size
        return loss, slack

    def sweep(
        self, const Py_ssize_t[::1] order, Rows rows, Weights weights, double gain, double margin,
        Py_ssize_t room,
    ):
        """Maximise over each row's q in turn; return the sum of the slacks met, times the shares.

        `weights` follow q along the preconditioned rows, and the intercept like the weight of a
        constant feature whose square is `gain`. Classes that fall `margin` behind leave play. If
        there is `room` for new ones, each row is surveyed before its step.
        """
        cdef Py_ssize_t t
        cdef double total = 0, slack, top, level
        cdef Play play
        with nogil:
            for t in range(order.shape[0]):
                play = self._visit(order, t, rows)
                if room:
                    top = self._review(&play, rows, weights, margin, room)
                else:
                    weights.score_some(rows, play.members, play.size, self.hinges)
                    top = _hinges_in_play(&play, self.hinges)
                slack = _slack(&play, self.hinges, top)
                level = self._step(&play, rows, weights, gain, top) if slack > 0 else top
                _release(&play, self.hinges, level - margin)
                self.sizes[order[t]] = <int32_t> play.size
                total += play.share * slack
        return total

    def count_flows(
        self, const Py_ssize_t[::1] order, double[::1] inflow, double[::1] outflow, double[::1] lent
    ):
        """Add up, times the shares, the mass that each class takes from the rows of others and
        that its own rows give away. `lent[t]` is what row `order[t]` gives away."""
        cdef Py_ssize_t t, slot
        cdef Play play
        with nogil:
            for t in range(order.shape[0]):
                play = self._play(order[t])
                for slot in range(play.size):
                    if play.members[slot] != play.label:
                        inflow[play.members[slot]] += play.share * play.values[slot]
                        lent[t] += play.values[slot]
                outflow[play.label] += play.share * lent[t]

    def collect(
        self, const Py_ssize_t[::1] order, Rows rows, Weights total, const double[::1] cut,
        const double[::1] portion,
    ):
        """Add Σ share (e[label] − q) xᵀ to `total`, and return Σ share q·cost.

        This q is a copy, in which each rival k loses the fraction `cut[k]` of its mass, and each
        class k gains `portion[k]` of what is so freed.
        """
        cdef Py_ssize_t t, slot, k
        cdef double linear = 0, freed, lent
        cdef double* amounts = self.scratch
        cdef Play play
        with nogil:
            for t in range(order.shape[0]):
                play = self._visit(order, t, rows)
                freed = lent = 0
                memset(amounts, 0, self.n_classes * sizeof(double))
                for slot in range(play.size):
                    k = play.members[slot]
                    if k != play.label:
                        amounts[k] = -play.share * play.values[slot] * (1 - cut[k])
                        freed += play.share * play.values[slot] * cut[k]
                for k in range(self.n_classes):
                    amounts[k] -= freed * portion[k]
                amounts[play.label] = 0
                for k in range(self.n_classes):
                    lent -= amounts[k]
                if play.cost == NULL:
                    linear += lent
                else:
                    for k in range(self.n_classes):
                        linear -= amounts[k] * play.cost[k]
                amounts[play.label] = lent
                total.add_all(rows, amounts)
        return linear

    cdef inline Play _play(self, Py_ssize_t row) noexcept nogil:
        cdef Play play
        play.label, play.size, play.share = self.labels[row], self.sizes[row], self.shares[row]
        play.members, play.values, play.cost = &self.members[row, 0], &self.values[row, 0], NULL
        if self.cost is not None:
            play.cost = &self.cost[row if self.cost_by_row else play.label, 0]
        return play

    cdef inline Play _visit(
        self, const Py_ssize_t[::1] order, Py_ssize_t t, Rows rows
    ) noexcept nogil:
        """Load row `order[t]`, and start fetching a later one."""
        cdef Py_ssize_t later = order[min(t + rows.lookahead, order.shape[0] - 1)]
        rows.load(order[t])
        rows.prefetch(later)
        prefetch(&self.labels[later])
        prefetch(&self.shares[later])
        prefetch(&self.sizes[later])
        prefetch(&self.members[later, 0])
        prefetch(&self.values[later, 0])
        return self._play(order[t])

    cdef inline double _review(
        self, Play* play, Rows rows, Weights weights, double margin, Py_ssize_t room
    ) noexcept nogil:
        """Work out all the hinges, choose the classes in play, and return the row's loss."""
        weights.score(rows, self.hinges)
        cdef double top = _all_hinges(play, self.hinges, self.n_classes)
        cdef double bar = _mean(play, self.hinges) - margin
        if room:
            _release(play, self.hinges, bar)
            _admit(play, self.hinges, self.n_classes, bar, room, self.scratch)
        return top

    cdef inline double _step(
        self, Play* play, Rows rows, Weights weights, double gain, double top
    ) noexcept nogil:
        """Move q and `weights`, and return the hinge that the classes with mass then share."""
        cdef double curvature = max(play.share * (rows.precondition() + gain), 1e-200)
        cdef double sunk, amount, reach = 1 / curvature
        cdef double* targets = self.scratch
        cdef double* amounts = self.scratch + self.n_classes
        cdef bint at_once = play.size > 3 and 8 * play.size > self.n_classes
        cdef Py_ssize_t slot, k
        for slot in range(play.size):
            targets[slot] = play.values[slot] + (self.hinges[play.members[slot]] - top) * reach
            keep_in_order()
        sunk = _project(play, targets)
        if at_once:
            memset(amounts, 0, self.n_classes * sizeof(double))
        for slot in range(play.size):
            k, amount = play.members[slot], play.share * (play.values[slot] - targets[slot])
            play.values[slot] = targets[slot]
            weights.intercept[k] += gain * amount
            if at_once:
                amounts[k] = amount
            elif amount:
                weights.add(rows, k, amount)
        if at_once:
            weights.add_all(rows, amounts)
        return top + curvature * sunk


# The arrays below are C-ordered: (features, classes) if `by_feature`, else (classes, features).


def coast(real[:, ::1] coef, real[:, ::1] anchor, const real[::1] momentum, bint by_feature):
    """Move `anchor` to `coef`, and `coef` on by each feature's `momentum` times that move."""
    cdef Py_ssize_t i, j
    cdef real here, factor
    with nogil:
        for i in range(coef.shape[0]):
            factor = momentum[i] if by_feature else 0
            for j in range(coef.shape[1]):
                here = coef[i, j]
                coef[i, j] = here + (factor if by_feature else momentum[j]) * (here - anchor[i, j])
                anchor[i, j] = here


def take_stock(
    const real[:, ::1] coef, const real[:, ::1] anchor, real[:, ::1] earlier,
    const double[::1] anchor_factor, const double[::1] earlier_factor, bint by_feature,
):
    """Return the squared distances of `coef` from zero, `anchor` and `earlier`, and then copy it
    into `earlier`. The last two distances weigh each feature by its factor."""
    cdef Py_ssize_t i, j
    cdef double size = 0, stretch = 0, travel = 0, here, to_anchor, to_earlier, first, second
    with nogil:
        for i in range(coef.shape[0]):
            first = anchor_factor[i] if by_feature else 0
            second = earlier_factor[i] if by_feature else 0
            for j in range(coef.shape[1]):
                here = coef[i, j]
                to_anchor, to_earlier = coef[i, j] - anchor[i, j], coef[i, j] - earlier[i, j]
                size += here * here
                stretch += to_anchor * to_anchor * (first if by_feature else anchor_factor[j])
                travel += to_earlier * to_earlier * (second if by_feature else earlier_factor[j])
                earlier[i, j] = coef[i, j]
    return size, stretch, travel
