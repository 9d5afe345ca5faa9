"""Viterbi decoding, and stochastic gradient steps on the hinge loss of a chain of labels.

`links` is (classes + 1, classes + 1): ``links[j, k]`` is added to the score wherever label k
follows label j. The extra label stands for the edge of a sequence, before its start and after its
end. There are at least two classes.
"""

cimport cython
from libc.stdint cimport int32_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy

from fastuml._kernels.compiler cimport keep_in_order
from fastuml._kernels.rows cimport Rows, Weights


cdef inline void _extend_block(
    const double* best, const double* links, Py_ssize_t count, double* tops, int width
) noexcept nogil:
    """tops[k] = max over j of (best[j] + links[j, k]). A literal `width` keeps it in registers."""
    cdef Py_ssize_t j
    cdef int k
    for k in range(width):
        tops[k] = best[0] + links[k]
    for j in range(1, count):
        links += count + 1
        for k in range(width):
            tops[k] = max(tops[k], best[j] + links[k])
        keep_in_order()


cdef inline void _extend(
    const double* best, const double* links, Py_ssize_t count, double* scores
) noexcept nogil:
    """scores[k] += max over j of (best[j] + links[j, k]).

    The last block may read on into the next line of links, never past it. There is always one,
    the edge's.
    """
    cdef double tops[32]
    cdef Py_ssize_t k, left, first = 0
    while (left := count - first) > 0:
        if left > 28:
            _extend_block(best, links + first, count, tops, 32)
        elif left > 24:
            _extend_block(best, links + first, count, tops, 28)
        elif left > 20:
            _extend_block(best, links + first, count, tops, 24)
        elif left > 8:  # the compiler unrolls a narrower block instead of vectorising it
            _extend_block(best, links + first, count, tops, 20)
        elif left > 4:
            _extend_block(best, links + first, count, tops, 8)
        else:
            _extend_block(best, links + first, count, tops, 4)
        for k in range(min(left, 32)):
            scores[first + k] += tops[k]
        first += 32


cdef inline Py_ssize_t _predecessor(
    const double* best, const double* links, Py_ssize_t count, Py_ssize_t label
) noexcept nogil:
    """The first j that maximises best[j] + links[j, label]."""
    cdef Py_ssize_t j, choice = 0
    cdef double value, top = best[0] + links[label]
    for j in range(1, count):
        value = best[j] + links[j * (count + 1) + label]
        choice = j if value > top else choice
        top = max(top, value)
    return choice


cdef void _viterbi(
    double* table, Py_ssize_t length, Py_ssize_t count, const double* links,
    Py_ssize_t before, Py_ssize_t after, Py_ssize_t* path,
) noexcept nogil:
    """Write the best `path` between the labels `before` and `after`, using up a `table` of scores.

    The forward pass keeps maxima only, which vectorises. The way back finds each position's
    maximiser again, for the one label that needs it.
    """
    cdef Py_ssize_t t, k
    for k in range(count):
        table[k] += links[before * (count + 1) + k]
    for t in range(1, length):
        _extend(table + (t - 1) * count, links, count, table + t * count)
    for t in range(length - 1, -1, -1):
        after = path[t] = _predecessor(table + t * count, links, count, after)


def decode(
    double[:, ::1] scores, const double[:, ::1] links, const Py_ssize_t[::1] starts,
    Py_ssize_t[::1] path,
):
    """Write the best labels of each sequence ``starts[i]:starts[i + 1]`` into `path`.

    `scores` (rows, classes) is overwritten.
    """
    cdef Py_ssize_t i, first, length, count = scores.shape[1]
    with nogil:
        for i in range(starts.shape[0] - 1):
            first, length = starts[i], starts[i + 1] - starts[i]
            if length:
                _viterbi(&scores[first, 0], length, count, &links[0, 0], count, count, &path[first])


@cython.final
cdef class ChainStepper:
    """Labelled sequences, and the weights and links that their steps move.

    Piece i is the rows ``pieces[i, 0]:pieces[i, 1]``, at most `longest` and at least one, between
    the labels ``pieces[i, 2]`` and ``pieces[i, 3]``. `labels` and `sample_weight` have an entry for
    each row. `cost` is None for 0-1 costs. A link moves like the weight of a feature whose square
    is `link_gain`. The other arguments are those of `sgd.Stepper`.
    """

    cdef Rows rows
    cdef Weights weights, lag
    cdef double[:, ::1] links, link_lag
    cdef const Py_ssize_t[:, ::1] pieces
    cdef const int32_t[::1] labels
    cdef const double[::1] sample_weight
    cdef const double[:, ::1] cost
    cdef double intercept_gain, link_gain
    cdef bint clipped
    cdef double* scores
    cdef double* table
    cdef Py_ssize_t* truth  # both paths have an entry before the piece, and one after it
    cdef Py_ssize_t* rival

    def __cinit__(
        self, Rows rows not None, Weights weights not None, links, pieces, labels, sample_weight,
        *, Py_ssize_t longest, cost, double intercept_gain, double link_gain, bint clipped,
        Weights lag, link_lag,
    ):
        cdef Py_ssize_t cells = longest * weights.n_classes
        self.rows, self.weights, self.links = rows, weights, links
        self.pieces, self.labels, self.sample_weight = pieces, labels, sample_weight
        self.cost, self.clipped, self.lag, self.link_lag = cost, clipped, lag, link_lag
        self.intercept_gain, self.link_gain = intercept_gain, link_gain
        self.scores = <double*> malloc(2 * cells * sizeof(double))
        self.truth = <Py_ssize_t*> malloc(2 * (longest + 2) * sizeof(Py_ssize_t))
        if self.scores == NULL or self.truth == NULL:
            raise MemoryError()
        self.table, self.rival = self.scores + cells, self.truth + longest + 2

    def __dealloc__(self):
        free(self.scores)
        free(self.truth)

    def __call__(self, const Py_ssize_t[::1] order, double rate, double rate_change):
        """Step through the pieces in `order`, and return the weighted sum of the losses met."""
        cdef Py_ssize_t t, following
        cdef double total = 0
        with nogil:
            for t in range(order.shape[0]):
                following = self.pieces[order[min(t + 1, order.shape[0] - 1)], 0]
                self._find_rival(&self.pieces[order[t], 0], following)
                total += self._step(&self.pieces[order[t], 0], rate + t * rate_change, t)
        return total

    cdef void _find_rival(self, const Py_ssize_t* piece, Py_ssize_t following) noexcept nogil:
        """Fill `truth`, the loss-augmented `scores`, and `rival`, the path that they favour."""
        cdef Py_ssize_t t, k, label, length = piece[1] - piece[0], count = self.weights.n_classes
        cdef double* scores
        cdef double own
        for t in range(length):
            scores = self.scores + t * count
            label = self.truth[t + 1] = self.labels[piece[0] + t]
            self.rows.prefetch(piece[0] + t + 1 if t + 1 < length else following)
            self.rows.load(piece[0] + t)
            self.weights.score(self.rows, scores)
            own = scores[label]
            if self.cost is None:
                for k in range(count):
                    scores[k] += 1
            else:
                for k in range(count):
                    scores[k] += self.cost[label, k]
            scores[label] = own
        self.truth[0] = self.rival[0] = piece[2]
        self.truth[length + 1] = self.rival[length + 1] = piece[3]
        memcpy(self.table, self.scores, length * count * sizeof(double))
        _viterbi(self.table, length, count, &self.links[0, 0], piece[2], piece[3], self.rival + 1)

    cdef double _step(self, const Py_ssize_t* piece, double rate, Py_ssize_t clock) noexcept nogil:
        """The loss is a sum over the runs of wrong labels, so each run is clipped on its own."""
        cdef Py_ssize_t t, first, end = 1, length = piece[1] - piece[0]
        cdef double weight = 1 if self.sample_weight is None else self.sample_weight[piece[0]]
        cdef double total = 0, loss, step, squared_norm
        cdef double* losses = self.table  # at the start of each run, before any link moves
        for t in range(length):
            losses[t] = 0
        first = 1
        for t in range(1, length + 2):
            if self.rival[t] != self.truth[t] or first < t:
                losses[first - 1] += self._lead(t)
            if self.rival[t] == self.truth[t]:
                first = t + 1
        while end <= length:
            first = end
            while self.rival[end] != self.truth[end]:
                end += 1
            loss = losses[first - 1]
            total += loss
            for t in range(first, end):
                self.rows.load(piece[0] + t - 1)
                step = rate * weight
                if self.clipped:
                    squared_norm = self.rows.precondition() + self.intercept_gain
                    squared_norm += 2 * self.link_gain
                    step = min(step, loss / (2 * squared_norm * (end - first)))
                self._move(self.weights, &self.links[0, 0], t, t + 1 == end, step)
                if self.lag is not None:
                    self._move(self.lag, &self.link_lag[0, 0], t, t + 1 == end, step * clock)
            end += 1
        return weight * total

    cdef inline double _lead(self, Py_ssize_t t) noexcept nogil:
        """What the rival gains on the truth by its label at `t` and the link that leads there."""
        cdef Py_ssize_t label = self.truth[t], wrong = self.rival[t]
        cdef const double* scores = self.scores + (t - 1) * self.weights.n_classes
        cdef double lead = self.links[self.rival[t - 1], wrong]
        lead -= self.links[self.truth[t - 1], label]
        return lead if wrong == label else lead + scores[wrong] - scores[label]

    cdef inline void _move(
        self, Weights weights, double* links, Py_ssize_t t, bint ends_run, double step
    ) noexcept nogil:
        self._favour(weights, links, self.truth + t, ends_run, step)
        self._favour(weights, links, self.rival + t, ends_run, -step)

    cdef inline void _favour(
        self, Weights weights, double* links, const Py_ssize_t* label, bint ends_run, double step
    ) noexcept nogil:
        cdef Py_ssize_t stride = weights.n_classes + 1
        weights.add(self.rows, label[0], step)
        weights.intercept[label[0]] += step * self.intercept_gain
        links[(label - 1)[0] * stride + label[0]] += step * self.link_gain
        if ends_run:
            links[label[0] * stride + label[1]] += step * self.link_gain
