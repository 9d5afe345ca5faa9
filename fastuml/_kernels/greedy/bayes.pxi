# Naive Bayes, on one fold's held-out rows. A row's score for a class is
#     prior + Σ term(column, value) + length × shift(subset)
# so a column changes the rows that have an entry in it, and moves all others by its shift. Rows
# with equal scores share a pattern. Patterns come in order of their margin, the least change that
# could change their decision, so that a light column revisits only the first few.

cpdef enum Term:
    LINEAR  # value × terms[column]
    INDEXED  # terms[value]
    QUADRATIC  # a - (b × (value - c))², where terms[column] holds a, b and c for each class

cpdef enum Shift:
    FIXED  # there is none
    SUM  # Σ masses[column], and every length is one
    LOG_SUM  # polarity × log Σ masses[column], and a length is the sum of the row's values


@cython.final
cdef class BayesFold:
    """The columns, in CSC form, and a model's tables; `place` then sets the current subset."""

    cdef const double[::1] values, weights, lengths, margins, mass
    cdef const Py_ssize_t[::1] indptr, pattern_of, decisions
    cdef const int32_t[::1] indices, labels
    cdef const double[:, ::1] terms, masses, cost, decision_cost, scores, pattern_costs
    cdef Term term
    cdef Shift shift
    cdef double polarity, min_mass, tie
    cdef Py_ssize_t n_classes

    def __init__(self, columns, labels, weights, cost, decision_cost, tables, double tie):
        self.values, self.indices, self.indptr = columns
        self.labels, self.weights, self.cost, self.tie = labels, weights, cost, tie
        self.decision_cost, self.n_classes = decision_cost, len(cost)
        self.term, self.terms, self.shift = tables.term, tables.terms, tables.shift
        self.masses, self.polarity = tables.masses, tables.polarity
        self.min_mass = tables.min_mass

    def place(self, pattern_of, scores, lengths, margins, decisions, pattern_costs, mass):
        """Each row's pattern; each pattern's scores and so on; the summed masses, then shifts."""
        self.pattern_of, self.scores, self.lengths = pattern_of, scores, lengths
        self.margins, self.decisions, self.mass = margins, decisions, mass
        self.pattern_costs = pattern_costs

    def accumulate(self, const Py_ssize_t[::1] columns, double[:, ::1] sums, double[::1] lengths):
        """Add these columns' terms to each row's `sums`, and values to `lengths`."""
        cdef Py_ssize_t j, e
        cdef double* row
        with nogil:
            for j in range(columns.shape[0]):
                for e in range(self.indptr[columns[j]], self.indptr[columns[j] + 1]):
                    row = &sums[self.indices[e], 0]
                    self._add_term(row, columns[j], self.values[e], 1, row)
                    if self.shift == LOG_SUM:
                        lengths[self.indices[e]] += self.values[e]

    def decide(
        self,
        const double[:, ::1] sums,
        const double[::1] lengths,
        const double[::1] shift,
        double[:, ::1] scores,
        double[::1] margins,
        Py_ssize_t[::1] decisions,
        uint64_t[::1] keys,
    ):
        """Write each row's scores, margin, decision and a hash of its pattern; return the loss.

        `scores` has a further row, which is scratch.
        """
        cdef Py_ssize_t i, c, n_rows = sums.shape[0]
        cdef double* trial = &scores[n_rows, 0]
        cdef double loss = 0
        cdef uint64_t key, bits
        with nogil:
            for i in range(n_rows):
                for c in range(self.n_classes):
                    trial[c] = scores[i, c] = sums[i, c] + lengths[i] * shift[c]
                decisions[i] = self._decide(trial)
                loss += self.weights[i] * self.cost[self.labels[i], decisions[i]]
                if self.shift != FIXED:
                    margins[i] = self._lead(trial, decisions[i]) / max(lengths[i], 1e-200)
                    memcpy(&key, &lengths[i], 8)
                    for c in range(self.n_classes):
                        memcpy(&bits, &sums[i, c], 8)
                        key = mix(key) + bits
                    keys[i] = key
        return loss

    def changes(
        self,
        const Py_ssize_t[::1] columns,
        double sign,
        double[:, ::1] scratch,
        Py_ssize_t[::1] redecided,
        double[::1] out,
    ):
        """Write how the total loss changes when each column joins (`sign` 1) or leaves (-1).

        `scratch` is (4, classes) and starts as NaN; `redecided` has an entry for each pattern.
        A column with the masses of the one before costs only its entries.
        """
        cdef Py_ssize_t j, e, c, column, row, pattern, before, after, count = 0, n = self.n_classes
        cdef double* trial = &scratch[0, 0]
        cdef double* delta = &scratch[1, 0]
        cdef double* shifted = &scratch[2, 0]
        cdef double* known = &scratch[3, 0]
        cdef double by_shift = 0, change, length, value
        with nogil:
            for j in range(columns.shape[0]):
                column = columns[j]
                if self.shift != FIXED and memcmp(known, &self.masses[column, 0], 8 * n):
                    self._shift_change(column, sign, delta, shifted, known)
                    by_shift = self._redecide(delta, trial, &redecided[0], &count)
                change = by_shift
                for e in range(self.indptr[column], self.indptr[column + 1]):
                    row, value = self.indices[e], self.values[e]
                    pattern = self.pattern_of[row]
                    self._add_term(&self.scores[pattern, 0], column, value, sign, trial)
                    if self.shift != FIXED:
                        length = self.lengths[pattern]
                        for c in range(n):
                            trial[c] += length * delta[c] + sign * value * shifted[c]
                    before = redecided[pattern] if pattern < count else self.decisions[pattern]
                    after = self._decide(trial)
                    change += self.weights[row] * (
                        self.cost[self.labels[row], after] - self.cost[self.labels[row], before]
                    )
                out[j] = change

    cdef inline void _shift_change(
        self, Py_ssize_t column, double sign, double* delta, double* shifted, double* known
    ) noexcept nogil:
        """Set the change in the shift, and the new shift of a unit of length.

        Both are already right for the masses `known`.
        """
        cdef Py_ssize_t c
        cdef double mass
        for c in range(self.n_classes):
            mass = self.masses[column, c]
            if self.shift == SUM:
                delta[c], shifted[c] = sign * mass, 0
            elif mass != known[c]:  # most words never occur in most classes, and weigh the same
                shifted[c] = self.polarity * log(max(self.mass[c] + sign * mass, self.min_mass))
                delta[c] = shifted[c] - self.mass[self.n_classes + c]
            known[c] = mass

    cdef inline double _redecide(
        self, const double* delta, double* trial, Py_ssize_t* redecided, Py_ssize_t* count
    ) noexcept nogil:
        """Decide the first `count` patterns anew, as the rest stand; return the change in loss."""
        cdef Py_ssize_t c, before, pattern = 0
        cdef double low = delta[0], high = delta[0], change = 0, length
        cdef const double* scores
        for c in range(self.n_classes):
            low, high = min(low, delta[c]), max(high, delta[c])
        while pattern < self.margins.shape[0] and self.margins[pattern] <= high - low:
            redecided[pattern] = before = self.decisions[pattern]
            # Where the highest score decides, it takes a fall of the leader's to unseat it.
            if self.decision_cost is not None or self.margins[pattern] <= high - delta[before]:
                scores, length = &self.scores[pattern, 0], self.lengths[pattern]
                for c in range(self.n_classes):
                    trial[c] = scores[c] + length * delta[c]
                redecided[pattern] = self._decide(trial)
                change += self.pattern_costs[pattern, redecided[pattern]]
                change -= self.pattern_costs[pattern, before]
            pattern += 1
        count[0] = pattern
        return change

    cdef inline void _add_term(
        self, const double* scores, Py_ssize_t column, double value, double sign, double* out
    ) noexcept nogil:
        cdef Py_ssize_t c, n = self.n_classes
        cdef const double* terms
        cdef double deviation
        if self.term == QUADRATIC:
            terms = &self.terms[column, 0]
            for c in range(n):
                deviation = terms[n + c] * (value - terms[2 * n + c])
                out[c] = scores[c] + sign * (terms[c] - deviation * deviation)
            return
        if self.term == INDEXED:
            column, value = <Py_ssize_t> value, 1
        terms = &self.terms[column, 0]
        for c in range(n):
            out[c] = scores[c] + sign * value * terms[c]

    cdef inline Py_ssize_t _decide(self, double* scores) noexcept nogil:
        """The best class, or the outcome of least expected cost. It overwrites `scores`."""
        cdef Py_ssize_t c, k, best = 0
        cdef double expected, least = 0, top = scores[0]
        for c in range(1, self.n_classes):
            best += (c - best) * (scores[c] > top)
            top = max(top, scores[c])
        if self.decision_cost is None:
            return best
        for c in range(self.n_classes):
            scores[c] = exp(scores[c] - top)
        for k in range(self.decision_cost.shape[0]):
            expected = self._expected_cost(scores, k)
            if k == 0 or expected < least:
                best, least = k, expected
        return best

    cdef inline double _lead(self, const double* scores, Py_ssize_t best) noexcept nogil:
        """After `_decide`: changes to the scores that differ by less than this leave it `best`."""
        cdef Py_ssize_t k
        cdef double rival
        if self.decision_cost is None:
            rival = -1e100
            for k in range(self.n_classes):
                rival = rival if k == best else max(rival, scores[k])
            return scores[best] - rival
        rival = 1e100
        for k in range(self.decision_cost.shape[0]):
            rival = rival if k == best else min(rival, self._expected_cost(scores, k))
        return log((rival + 1e-200) / (self._expected_cost(scores, best) + 1e-200))

    cdef inline double _expected_cost(self, const double* odds, Py_ssize_t k) noexcept nogil:
        cdef Py_ssize_t c
        cdef double expected = 0
        for c in range(self.n_classes):
            expected += odds[c] * self.decision_cost[k, c]
        return expected * (1 + self.tie * k)
