# Growing one tree: draw a sample, split the leaf of highest gain again and again, set the leaves.

cdef enum:
    SIGNIFICANT_GAIN = 6  # times the dispersion, which is what one split gains by chance
    TREES_PER_FURTHER_LEAF = 5

cdef struct Leaf:
    Py_ssize_t start  # its rows are order[start:stop]
    Py_ssize_t stop
    int64_t* left
    Sums total
    Choice choice


@cython.final
cdef class Grower:
    """The working memory in which one thread grows the trees of a `Booster`."""

    cdef Booster booster
    cdef Settings settings
    cdef Sample sample
    cdef Py_ssize_t n_leaves
    cdef Leaf leaves[MAX_LEAVES]
    cdef int64_t histograms[GROUP * 256 * 2]
    cdef int64_t[::1] left  # the candidates of every leaf
    cdef int32_t[::1] order, spare  # `order` holds positions in the sample, leaf by leaf
    cdef float[::1] weights, errors

    def __cinit__(self, Booster booster not None):
        self.booster, self.settings, self.sample = booster, booster.settings, Sample(booster)
        self.order, self.spare = np.empty((2, self.sample.rows.shape[0]), np.int32)
        self.weights, self.errors = np.empty((2, self.sample.rows.shape[0]), np.float32)
        n_candidates = 2 * self.sample.n_columns * 256
        self.left = np.empty(booster.values.shape[1] * self.sample.n_words * n_candidates, np.int64)

    def grow(self, Py_ssize_t tree):
        """Grow tree number `tree` from the booster's residuals."""
        with nogil:
            self._grow(tree)

    def add(self, Py_ssize_t tree, Py_ssize_t n_splits):
        """Add the values of a finished tree to the booster's scores."""
        cdef Py_ssize_t block
        with nogil:
            self._route(tree, n_splits)
            for block in range(self.booster.totals.shape[0]):
                self.booster._add_tree(tree, tree % self.settings.trees_per_round, block * BLOCK)

    def boost(self, Py_ssize_t first_round, Py_ssize_t stop_round):
        """Run whole rounds on this thread, with the result of `grow` and `Booster.update`."""
        cdef Py_ssize_t number, slot, per_round = self.settings.trees_per_round
        with nogil:
            for number in range(first_round, stop_round):
                for slot in range(per_round):
                    self._grow(number * per_round + slot)
                self.booster._update(number + 1, 0, self.booster.totals.shape[0])
                self.booster.finish_round(number + 1)

    cdef void _grow(self, Py_ssize_t tree) noexcept nogil:
        cdef Py_ssize_t i, best, max_leaves = self.booster.values.shape[1]
        cdef Split* splits = <Split*> &self.booster.splits[tree, 0, 0]
        cdef Py_ssize_t n_free = self.settings.first_leaves + tree // TREES_PER_FURTHER_LEAF
        cdef float min_gain
        self.sample.draw(tree)
        for i in range(self.sample.n_rows):
            self.order[i] = i
        for i in range(max_leaves - 1):
            splits[i] = Split(-1, 0, 0, 0)
        memset(&self.booster.cover[tree, 0], 0, max_leaves * sizeof(float))
        memset(&self.booster.gains[tree, 0], 0, max_leaves * sizeof(float))
        self.leaves[0].start, self.leaves[0].stop = 0, self.sample.n_rows
        self.leaves[0].left, self.n_leaves = &self.left[0], 1
        self._count(&self.leaves[0])
        self._choose(&self.leaves[0])
        while self.n_leaves < max_leaves:
            best = 0
            for i in range(1, self.n_leaves):
                best = i if self.leaves[i].choice.gain > self.leaves[best].choice.gain else best
            min_gain = 0 if self.n_leaves < n_free else SIGNIFICANT_GAIN * self.sample.dispersion
            if self.leaves[best].choice.gain <= min_gain:
                break
            self.booster.gains[tree, self.n_leaves] = self.leaves[best].choice.gain
            splits[self.n_leaves - 1] = self._partition(best)
            self.n_leaves += 1
            if self.n_leaves < max_leaves:
                self._search(&self.leaves[best], &self.leaves[self.n_leaves - 1])
        self._set_values(tree)
        self._route(tree, self.n_leaves - 1)

    cdef void _count(self, Leaf* leaf) noexcept nogil:
        if self.sample.n_words == 1:
            self._count_words(leaf, 1)
        else:
            self._count_words(leaf, 2)

    cdef inline void _count_words(self, Leaf* leaf, int n_words) noexcept nogil:
        cdef Py_ssize_t group, j
        cdef const Column* column = <const Column*> &self.sample.columns[0, 0]
        for group in range(self.sample.n_columns // GROUP):
            self._add_rows(
                leaf, &self.sample.merged[group * GROUP * self.sample.n_rows], GROUP, n_words
            )
            for j in range(GROUP):
                leaf.total = _accumulate(
                    &self.histograms[j * 256 * n_words], column.n_bins, column.has_gaps,
                    leaf.left + column.first_candidate, self.sample.n_candidates, n_words,
                )
                column += 1

    cdef inline void _add_rows(
        self, const Leaf* leaf, const uint8_t* bins, int n_features, int n_words
    ) noexcept nogil:
        """Add a leaf's rows to the histograms (features, 256, words) of the features in `bins`."""
        cdef const int32_t* rows = &self.order[0]
        cdef const int64_t* statistics = &self.sample.statistics[0]
        cdef Py_ssize_t i, j, row, stride = self.sample.n_rows
        cdef int w
        cdef int64_t* cell
        cdef Sums own
        for i in range(leaf.start, leaf.stop):
            row = rows[i]
            for w in range(n_words):
                own.words[w] = statistics[row * n_words + w]
            for j in range(n_features):
                cell = self.histograms + (j * 256 + <Py_ssize_t> bins[j * stride + row]) * n_words
                for w in range(n_words):
                    cell[w] += own.words[w]

    cdef void _choose(self, Leaf* leaf) noexcept nogil:
        cdef Scales scales = self.sample.scales
        if _low(leaf.total.words[0]) < 2 * scales.min_curvature:
            leaf.choice.gain = 0
        elif self.sample.n_words == 1:
            leaf.choice = _choose(leaf.left, self.sample.n_candidates, leaf.total, scales, 1)
        else:
            leaf.choice = _choose(leaf.left, self.sample.n_candidates, leaf.total, scales, 2)

    cdef Split _partition(self, Py_ssize_t number) noexcept nogil:
        """Make the split that a leaf has chosen, and return it."""
        cdef Leaf* leaf = &self.leaves[number]
        cdef const Column* columns = <const Column*> &self.sample.columns[0, 0]
        cdef Py_ssize_t i, row, n_kept, j = self.sample.n_columns - 1, n_moved = 0
        cdef Py_ssize_t count = leaf.stop - leaf.start
        while columns[j].first_candidate > leaf.choice.candidate:
            j -= 1
        cdef const uint8_t* bins = &self.sample.bins[j * self.sample.n_rows]
        cdef Split split = self._refine(leaf, columns[j], bins)
        cdef int32_t* order = &self.order[leaf.start]
        cdef int32_t* moved = &self.spare[0]
        for i in range(count):
            row = order[i]
            order[i - n_moved] = row
            moved[n_moved] = row
            n_moved += _moves(bins[row], split)
        n_kept = count - n_moved
        memcpy(order + n_kept, moved, n_moved * sizeof(int32_t))
        self.leaves[self.n_leaves].start = leaf.start + n_kept
        self.leaves[self.n_leaves].stop = leaf.stop
        leaf.stop, split.leaf = leaf.start + n_kept, number
        return split

    cdef Split _refine(self, const Leaf* leaf, Column column, const uint8_t* bins) noexcept nogil:
        """A leaf's split in the feature's own bins, or one that is clearly better among those."""
        cdef int64_t left[2 * 2 * 256]
        cdef Py_ssize_t n_bins = self.booster.n_bins[column.feature]
        cdef Py_ssize_t n_candidates = n_bins << column.has_gaps
        cdef Choice choice
        cdef int n_words = self.sample.n_words
        if column.shift and leaf.choice.gain > SIGNIFICANT_GAIN * self.sample.dispersion:
            self._add_rows(leaf, bins, 1, n_words)
            _accumulate(self.histograms, n_bins, column.has_gaps, left, n_candidates, n_words)
            choice = _choose(left, n_candidates, leaf.total, self.sample.scales, n_words)
            if choice.gain > leaf.choice.gain + SIGNIFICANT_GAIN / 2 * self.sample.dispersion:
                return self._place(leaf, column, left, choice.candidate, n_bins)
        cdef Split split = self._place(
            leaf, column, leaf.left + column.first_candidate,
            leaf.choice.candidate - column.first_candidate, column.n_bins,
        )
        if split.threshold:
            split.threshold = min((split.threshold << column.shift) - column.offset, n_bins - 1)
        return split

    cdef Split _place(
        self, const Leaf* leaf, Column column, const int64_t* left, int candidate, int n_bins
    ) noexcept nogil:
        """A candidate as a split. Across bins that are empty in the leaf, it falls at random."""
        cdef Split split = Split(0, column.feature, candidate % n_bins, candidate // n_bins)
        cdef int n_empty = 0
        while n_empty < split.threshold and left[candidate - n_empty - 1] == left[candidate]:
            n_empty += 1
        split.threshold -= self.sample._random() % (n_empty + 1)
        if not column.has_gaps:  # a gap at prediction follows the greater part
            split.gaps_move = 2 * _low(left[candidate]) < _low(leaf.total.words[0])
        return split

    cdef void _search(self, Leaf* kept, Leaf* moved) noexcept nogil:
        """Count the smaller part of a split leaf, subtract for the other, and choose for both."""
        cdef bint is_smaller = kept.stop - kept.start < moved.stop - moved.start
        cdef Leaf* small = kept if is_smaller else moved
        cdef Leaf* large = moved if is_smaller else kept
        cdef Py_ssize_t i, size = self.sample.n_words * self.sample.n_candidates
        large.left, large.total = kept.left, kept.total
        small.left = &self.left[(self.n_leaves - 1) * size]
        self._count(small)
        for i in range(size):
            large.left[i] -= small.left[i]
        for i in range(2):
            large.total.words[i] -= small.total.words[i]
        self._choose(small)
        self._choose(large)

    cdef void _set_values(self, Py_ssize_t tree) noexcept nogil:
        """Each leaf takes a Newton step for each output, or goes to the quantile of its errors."""
        cdef Py_ssize_t i, k, number, width = self.booster.scores.shape[0]
        cdef bint is_probability = self.settings.loss <= SOFTMAX
        cdef int32_t* rows = &self.spare[0]
        cdef float* weights = &self.weights[0]
        cdef float* errors = &self.errors[0]
        cdef float* values = &self.booster.values[tree, 0, 0]
        cdef const float* residuals
        cdef float residual, curvature, step, limit = self.settings.max_step
        cdef Leaf leaf
        memset(values, 0, self.booster.values.shape[1] * width * sizeof(float))
        for i in range(self.sample.n_rows):
            rows[i] = self.sample.rows[self.order[i]]
            weights[i] = self.sample.weights[self.order[i]]
        for k in range(width):
            residuals = &self.booster.residuals[k, 0]
            for number in range(self.n_leaves):
                leaf, residual, curvature = self.leaves[number], 0, self.sample.l2
                if self.settings.loss == QUANTILE:
                    for i in range(leaf.start, leaf.stop):
                        errors[i] = self.booster.targets[rows[i]] - self.booster.scores[0, rows[i]]
                    step = _weighted_quantile(
                        errors + leaf.start, weights + leaf.start, leaf.stop - leaf.start,
                        self.settings.quantile,
                    )
                else:
                    for i in range(leaf.start, leaf.stop):
                        residual += weights[i] * residuals[rows[i]]
                        curvature += weights[i] * _curvature(residuals[rows[i]], is_probability)
                    step = min(max(residual / curvature, -limit), limit)
                values[number * width + k] = self.settings.learning_rate * step

    cdef void _route(self, Py_ssize_t tree, Py_ssize_t n_splits) noexcept nogil:
        """Find every row's leaf. The leaves' weights are summed over at most 32 blocks."""
        cdef uint8_t leaves[BLOCK]
        cdef uint8_t* out = &self.booster.leaves[tree % self.settings.trees_per_round, 0]
        cdef const Split* splits = <const Split*> &self.booster.splits[tree, 0, 0]
        cdef const uint8_t* columns[MAX_LEAVES]
        cdef float* cover = &self.booster.cover[tree, 0]
        cdef Py_ssize_t block, start, s, i, n_blocks = self.booster.totals.shape[0]
        cdef Py_ssize_t every = (n_blocks + 31) // 32
        for s in range(n_splits):
            columns[s] = self.booster._bins(splits[s].feature)
        for block in range(n_blocks):
            start = block * BLOCK
            memset(leaves, 0, BLOCK)
            for s in range(n_splits):
                _apply_split(splits[s], s + 1, columns[s] + start, leaves)
            memcpy(out + start, leaves, BLOCK)
            for i in range(0 if block % every else BLOCK):
                cover[leaves[i]] += self.booster.weights[start + i]
