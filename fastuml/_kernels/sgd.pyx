"""Stochastic gradient steps on a multiclass loss. Penalties and schedules are the caller's."""

cimport cython
from libc.math cimport INFINITY, exp, fabs, log
from libc.stdint cimport int32_t, uint64_t
from libc.stdlib cimport free, malloc

from fastuml._kernels.compiler cimport prefetch
from fastuml._kernels.rows cimport Rows, Weights, find, highest, lowest_bit, softmax
from fastuml._kernels.types cimport mix

cpdef enum Loss:
    HINGE
    LOGISTIC
    PERCEPTRON
    ONE_VS_REST


# A loss reads `scores` and returns its value. It overwrites them with minus its gradient, or only
# the `listed` ones if the rest of the gradient is zero.
cdef struct Slope:
    double squared_norm
    Py_ssize_t n_listed  # -1 if there is no list
    int32_t* listed


cdef inline double _hinge(
    double* scores, Py_ssize_t count, Py_ssize_t label, const double* cost, double margin,
    Slope* slope,
) noexcept nogil:
    """max over k of (cost[k] + s[k] - s[label]). With no `cost`, each mistake costs `margin`."""
    cdef Py_ssize_t k
    cdef double top, own = scores[label]
    for k in range(count):
        scores[k] += margin if cost == NULL else cost[k]
    scores[label] = -INFINITY
    top = highest(scores, count)
    if top < own:  # most rows, which are spared the search below
        slope.squared_norm = 0
        return 0
    scores[label] = own
    # A tie with an earlier class is a mistake, as it is in `predict`.
    k = find(scores, count, top)
    slope.listed[0], slope.listed[1], slope.n_listed = <int32_t> label, <int32_t> k, 2
    scores[label], scores[k] = 1, -1
    slope.squared_norm = 0 if k == label else 2
    return top - own


cdef inline double _logistic(
    double* scores, Py_ssize_t count, Py_ssize_t label, const double* negligible, Slope* slope
) noexcept nogil:
    """-log softmax(s)[label]. A class whose probability is `negligible` does not move."""
    cdef Py_ssize_t k
    cdef double own = scores[label], others = 0, squares = 0
    cdef double loss = softmax(scores, count) - own
    scores[label] = 0
    for k in range(count):
        scores[k] = -scores[k] if scores[k] >= negligible[k] else 0
        others -= scores[k]
        squares += scores[k] * scores[k]
    scores[label] = others
    slope.n_listed, slope.squared_norm = -1, squares + others * others
    return loss


cdef inline double _one_vs_rest(
    double* scores, Py_ssize_t count, const int32_t* labels, Py_ssize_t n_labels, Slope* slope
) noexcept nogil:
    """The sum over k of max(0, 1 - sign[k] * s[k]), where only `labels` have the sign +1."""
    cdef Py_ssize_t k, block, n_listed = 0
    cdef uint64_t violated
    cdef double loss = 0
    for k in range(n_labels):
        scores[labels[k]] = -scores[labels[k]]
    for block in range((count + 63) // 64):  # a branch for each class could not be predicted
        violated = 0
        for k in range(min(count - 64 * block, 64)):
            violated |= <uint64_t> (not scores[64 * block + k] <= -1) << k
        while violated:
            k = 64 * block + lowest_bit(violated)
            violated &= violated - 1
            loss += 1 + scores[k]
            scores[k], slope.listed[n_listed] = -1, <int32_t> k
            n_listed += 1
    for k in range(n_labels):
        scores[labels[k]] = -scores[labels[k]]
    slope.n_listed, slope.squared_norm = n_listed, n_listed
    return loss


cdef inline double _two_classes(
    Loss loss, double lead, Py_ssize_t label, double margin, double* slope
) noexcept nogil:
    """Any of the losses above, where the label scores `lead` / 2 and the other class minus that.

    `slope` receives minus the derivative by the label's score.
    """
    cdef double odds
    if loss == LOGISTIC:
        odds = exp(-fabs(lead))
        slope[0] = (odds if lead > 0 else 1) / (1 + odds)
        return log(1 + odds) + max(-lead, 0.0)
    if loss == ONE_VS_REST:
        margin, label = 2, 0
    slope[0] = lead < margin or (lead == margin and label == 1)
    return max(margin - lead, 0.0)


cdef inline void _move(
    Weights weights, Rows rows, Slope* slope, const double* descent,
    double step, double intercept_gain, double* amounts,
) noexcept nogil:
    cdef Py_ssize_t k
    if slope.n_listed >= 0:
        for k in slope.listed[:slope.n_listed]:
            weights.add(rows, k, step * descent[k])
            weights.intercept[k] += step * descent[k] * intercept_gain
    else:
        for k in range(weights.n_classes):
            amounts[k] = step * descent[k]
            weights.intercept[k] += amounts[k] * intercept_gain
        weights.add_all(rows, amounts)


cdef inline void _move_one_vector(
    Weights weights, Rows rows, double step, double intercept_gain
) noexcept nogil:
    weights.add(rows, 0, step)
    weights.intercept[0] += step * intercept_gain


@cython.final
cdef class Stepper:
    """A training set, a loss and the weights that its steps move.

    `labels` and `sample_weight` have an entry for each row. Given `label_starts`, for one-vs-rest,
    row i has the labels ``labels[label_starts[i]:label_starts[i + 1]]``. Otherwise `weights` with
    one vector w stand for two classes with the weights -w and w. `cost` is None for 0-1 costs, or
    has a line for each class or, if `cost_by_row`, for each row. The intercept moves like the
    weight of a constant feature whose square is `intercept_gain`. The logistic loss needs, for each
    class, the `negligible` probability below which it does not move.

    A `clipped` step stops where the linearised loss reaches zero, so no step is too long for its
    row. If `lag` is given, it gains t times the move of step t, so that the weights after each of
    T steps sum to ``T * weights - lag``.
    """

    cdef Rows rows
    cdef Weights weights, lag
    cdef Loss loss
    cdef const int32_t[::1] labels
    cdef const Py_ssize_t[::1] label_starts
    cdef const double[::1] sample_weight
    cdef const double[:, ::1] cost
    cdef bint cost_by_row, clipped
    cdef double intercept_gain
    cdef const double[::1] negligible
    cdef double* scores

    def __cinit__(
        self, Rows rows not None, Weights weights not None, Loss loss, labels, sample_weight, *,
        double intercept_gain, bint clipped, label_starts=None, cost=None, bint cost_by_row=False,
        negligible=None, Weights lag=None,
    ):
        self.rows, self.weights, self.loss, self.lag = rows, weights, loss, lag
        self.labels, self.label_starts, self.sample_weight = labels, label_starts, sample_weight
        self.cost, self.cost_by_row, self.negligible = cost, cost_by_row, negligible
        self.intercept_gain, self.clipped = intercept_gain, clipped
        # The padding keeps two threads' scores off one cache line.
        self.scores = <double*> malloc((2 * weights.n_classes + 16) * sizeof(double))
        if self.scores == NULL:
            raise MemoryError()

    def __dealloc__(self):
        free(self.scores)

    def __call__(self, const Py_ssize_t[::1] order, double rate, double rate_change):
        """Step through the rows in `order`, and return the weighted sum of the losses met.

        Step t, counted from 0, has the rate ``rate + t * rate_change``.
        """
        cdef Py_ssize_t t, row, ahead = self.rows.lookahead
        cdef bint is_multilabel = self.label_starts is not None
        cdef bint has_one_vector = self.weights.n_classes == 1 and not is_multilabel
        cdef double weight, step, total = 0
        with nogil:
            for t in range(order.shape[0]):
                row = order[t]
                self.rows.load(row)
                if t + ahead < order.shape[0]:
                    self.rows.prefetch(order[t + ahead])
                    if not is_multilabel:
                        prefetch(&self.labels[order[t + ahead]])
                if t + 1 < order.shape[0]:
                    self.weights.prefetch(self.rows, order[t + 1])
                weight = 1 if self.sample_weight is None else self.sample_weight[row]
                step = (rate + t * rate_change) * weight
                if has_one_vector:
                    total += weight * self._step_one_vector(row, step, t)
                else:
                    total += weight * self._step(row, step, t)
        return total

    cdef inline double _step(self, Py_ssize_t row, double step, Py_ssize_t t) noexcept nogil:
        cdef Py_ssize_t first = row, n_labels = 1, label, count = self.weights.n_classes
        cdef double loss, gain = self.intercept_gain
        cdef double* scores = self.scores
        cdef Slope slope
        slope.listed = <int32_t*> (scores + count)
        self.weights.score(self.rows, scores)
        if self.loss == ONE_VS_REST:
            if self.label_starts is not None:
                first = self.label_starts[row]
                n_labels = self.label_starts[row + 1] - first
            loss = _one_vs_rest(scores, count, &self.labels[0] + first, n_labels, &slope)
        elif self.loss == LOGISTIC:
            loss = _logistic(scores, count, self.labels[row], &self.negligible[0], &slope)
        else:
            label = self.labels[row]
            loss = _hinge(scores, count, label, self._costs(row), self.loss == HINGE, &slope)
        if slope.squared_norm:
            step = self._clip(step, loss, slope.squared_norm)
            _move(self.weights, self.rows, &slope, scores, step, gain, scores + count)
            if self.lag is not None:
                _move(self.lag, self.rows, &slope, scores, step * t, gain, scores + count)
        return loss

    cdef inline double _step_one_vector(
        self, Py_ssize_t row, double step, Py_ssize_t t
    ) noexcept nogil:
        cdef Py_ssize_t label = self.labels[row]
        cdef const double* costs = self._costs(row)
        cdef double slope, sign = 2 * label - 1
        cdef double margin = self.loss == HINGE if costs == NULL else costs[1 - label]
        cdef double lead = 2 * sign * self.weights.score_one(self.rows)
        cdef double loss = _two_classes(self.loss, lead, label, margin, &slope)
        if slope and (self.loss != LOGISTIC or slope >= self.negligible[1 - label]):
            step = sign * slope * self._clip(step, loss, 2 * slope * slope)
            _move_one_vector(self.weights, self.rows, step, self.intercept_gain)
            if self.lag is not None:
                _move_one_vector(self.lag, self.rows, step * t, self.intercept_gain)
        return loss

    cdef inline const double* _costs(self, Py_ssize_t row) noexcept nogil:
        if self.cost is None:
            return NULL
        return &self.cost[row if self.cost_by_row else self.labels[row], 0]

    cdef inline double _clip(self, double step, double loss, double squared_slope) noexcept nogil:
        """Precondition the row, and shorten `step` to Polyak's length if it is longer."""
        if not self.clipped:
            return step
        cdef double squared_norm = (self.rows.precondition() + self.intercept_gain) * squared_slope
        if self.loss != PERCEPTRON and step * squared_norm > loss:
            return loss / squared_norm
        return step


def shuffle(Py_ssize_t[::1] order, uint64_t seed):
    """Permute `order` in place, by Fisher and Yates's method."""
    cdef Py_ssize_t i, j
    cdef uint64_t state = mix(seed)
    with nogil:
        for i in range(order.shape[0] - 1, 0, -1):
            state += 0x9E3779B97F4A7C15ULL
            j = <Py_ssize_t> (<double> <Py_ssize_t> (mix(state) >> 12) * 2.0 ** -52 * (i + 1))
            order[i], order[j] = order[j], order[i]
