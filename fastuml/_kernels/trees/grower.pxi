# Growing one tree: sample the rows, split the leaf of highest gain again and again, set the leaves.

ctypedef fused item:
    uint8_t
    float

cdef struct Leaf:
    Py_ssize_t start  # its rows are order[start:stop]
    Py_ssize_t stop
    int64_t* left
    Sums total
    Choice choice

cdef struct Column:  # a feature as one tree sees it, with neighbouring bins merged
    int32_t feature
    int32_t shift
    int32_t offset
    int32_t n_bins
    int32_t has_gaps
    int32_t first_candidate


@cython.final
cdef class Grower:
    """The working memory in which one thread grows the trees of a `Booster`."""

    cdef Booster booster
    cdef Settings settings
    cdef Py_ssize_t n_sampled, n_columns, n_candidates, n_leaves, n_words, capacity
    cdef uint64_t random
    cdef Scales scales
    cdef float l2
    cdef Leaf leaves[MAX_LEAVES]
    cdef int64_t histograms[GROUP * 256 * 2]
    cdef int32_t[:, ::1] columns
    cdef int32_t[::1] rows, order, spare  # `order` holds positions in the sample, leaf by leaf
    cdef float[::1] weights
    cdef float[:, ::1] sketch  # the curvature, then the residuals
    cdef int64_t[::1] statistics, left
    cdef uint8_t[::1] bins

    def __cinit__(self, Booster booster not None):
        self.booster, self.settings = booster, booster.settings
        self.n_columns = booster.features.shape[1]
        self.n_words = 1 if booster.scores.shape[0] == 1 else 2
        self.capacity = <Py_ssize_t> min(
            1.1 * self.settings.sample_size + 4 * BLOCK, booster.weights.shape[0]
        ) + BLOCK
        self.columns = np.empty((self.n_columns, sizeof(Column) // sizeof(int32_t)), np.int32)
        self.rows, self.order, self.spare = np.empty((3, self.capacity), np.int32)
        self.weights = np.empty(self.capacity, np.float32)
        self.sketch = np.empty((2 * self.n_words, self.capacity), np.float32)
        self.statistics = np.empty(self.capacity * self.n_words, np.int64)
        self.bins = np.empty(self.capacity * self.n_columns, np.uint8)
        n_candidates = 2 * self.n_columns * min(self.settings.max_bins + 2, 256) + 16
        self.left = np.empty(booster.values.shape[1] * self.n_words * n_candidates, np.int64)

    def grow(self, Py_ssize_t tree):
        """Grow tree number `tree` from the booster's residuals."""
        with nogil:
            self._grow(tree)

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
        self.random = mix(self.settings.seed + tree)
        self._sample_rows()
        self._sketch_residuals(tree)
        self._quantise()
        self._gather_bins(tree)
        for i in range(max_leaves - 1):
            splits[i] = Split(-1, 0, 0, 0)
        memset(&self.booster.cover[tree, 0], 0, max_leaves * sizeof(float))
        memset(&self.booster.gains[tree, 0], 0, max_leaves * sizeof(float))
        max_leaves = min(max_leaves, self.settings.first_leaves + tree // 2)
        self.leaves[0].start, self.leaves[0].stop = 0, self.n_sampled
        self.leaves[0].left, self.n_leaves = &self.left[0], 1
        self._count(&self.leaves[0])
        self._choose(&self.leaves[0])
        while self.n_leaves < max_leaves:
            best = 0
            for i in range(1, self.n_leaves):
                best = i if self.leaves[i].choice.gain > self.leaves[best].choice.gain else best
            if self.leaves[best].choice.gain == 0:
                break
            self.booster.gains[tree, self.n_leaves] = self.leaves[best].choice.gain
            splits[self.n_leaves - 1] = self._partition(best)
            self.n_leaves += 1
            if self.n_leaves < max_leaves:
                self._search(&self.leaves[best], &self.leaves[self.n_leaves - 1])
        self._set_values(tree)
        self._route(tree, splits)

    cdef inline uint32_t _draw(self) noexcept nogil:
        self.random += 0x9E3779B97F4A7C15ULL
        return mix(self.random) >> 32

    cdef void _sample_rows(self) noexcept nogil:
        """Take each row with a chance that grows with its residual, and weigh it by the inverse."""
        cdef const float* weights = &self.booster.weights[0]
        cdef const float* sizes = &self.booster.sizes[0]
        cdef float least = 0.2 * self.booster.mean_size + 1e-12, one = 1
        cdef float rate = self.settings.sample_size / (
            self.booster.total_weight * (self.booster.mean_size + least)
        )
        cdef int32_t taken[BLOCK]
        cdef int32_t* rows = &self.rows[0]
        cdef int32_t* order = &self.order[0]
        cdef float* factors = &self.weights[0]
        cdef float* gathered = &self.sketch[0, 0]
        cdef Py_ssize_t block, start, i, count = 0
        cdef uint32_t bits, first
        for block in range(self.booster.totals.shape[0]):
            if count + BLOCK > self.capacity:  # many standard deviations above the mean
                break
            start, first = block * BLOCK, self._draw()
            for i in range(BLOCK):
                bits = first + <uint32_t> i * 0x9E3779B9U
                bits = (bits ^ (bits >> 15)) * 0x846CA68BU
                taken[i] = <float> <int32_t> (bits >> 8) * <float> (1.0 / (1 << 24)) < (
                    weights[start + i] * (sizes[start + i] + least) * rate
                )
            for i in range(BLOCK):
                rows[count] = start + i
                count += taken[i]
        _gather(weights, rows, count, factors)
        _gather(sizes, rows, count, gathered)
        for i in range(count):
            factors[i] = max(factors[i], one / ((gathered[i] + least) * rate))
            order[i] = i
        self.n_sampled = count

    cdef void _sketch_residuals(self, Py_ssize_t tree) noexcept nogil:
        """Sum the sample's curvatures over the outputs, and project its residuals."""
        cdef Py_ssize_t i, k, slot, count = self.n_sampled
        cdef bint is_probability = self.settings.loss <= SOFTMAX
        cdef const int32_t* rows = &self.rows[0]
        cdef const float* weights = &self.weights[0]
        cdef float* curvatures = &self.sketch[0, 0]
        cdef float* gathered = <float*> &self.spare[0]
        cdef float* line
        cdef float factor
        for slot in range(2 * self.n_words):
            memset(&self.sketch[slot, 0], 0, count * sizeof(float))
        for k in range(self.booster.scores.shape[0]):
            _gather(&self.booster.residuals[k, 0], rows, count, gathered)
            for i in range(count):
                curvatures[i] += weights[i] * _curvature(gathered[i], is_probability)
                gathered[i] *= weights[i]
            for slot in range(1, 2 * self.n_words):
                line, factor = &self.sketch[slot, 0], self.booster.sketches[tree, slot - 1, k]
                for i in range(count):
                    line[i] += factor * gathered[i]

    cdef void _quantise(self) noexcept nogil:
        """Round the sketch to integers whose sums cannot overflow, and set the tree's penalty.

        The penalty follows the dispersion, the squared residuals over the curvature. It is high on
        noisy data, and fades as classes separate.
        """
        cdef Py_ssize_t i, slot, count = self.n_sampled, stride = self.capacity
        cdef const float* curvatures = &self.sketch[0, 0]
        cdef const float* residuals = &self.sketch[1, 0]
        cdef int64_t* statistics = &self.statistics[0]
        cdef double size, largest = 1e-20, squares = 0, curvature = 1e-20
        for i in range(count):
            curvature += curvatures[i]
        for slot in range(2 * self.n_words - 1):
            size = 0
            for i in range(slot * stride, slot * stride + count):
                size += fabsf(residuals[i])
                squares += <double> residuals[i] * residuals[i]
            largest = max(largest, size)
        self.l2 = self.settings.l2 + self.settings.l2_per_dispersion * squares / curvature
        cdef float scale = (1 << 30) / largest, curvature_scale = (1 << 30) / (curvature + self.l2)
        self.scales = Scales(
            max(self.l2 * curvature_scale, <float> 1),
            max(self.settings.min_curvature * curvature_scale, <float> 1),
            <double> curvature_scale / scale / scale,
        )
        if self.n_words == 1:
            for i in range(count):
                statistics[i] = _pack(curvatures[i] * curvature_scale, residuals[i] * scale)
        else:
            for i in range(count):
                statistics[2 * i] = _pack(curvatures[i] * curvature_scale, residuals[i] * scale)
                statistics[2 * i + 1] = _pack(
                    residuals[stride + i] * scale, residuals[2 * stride + i] * scale
                )

    cdef void _gather_bins(self, Py_ssize_t tree) noexcept nogil:
        """Copy the sample's bins, and merge neighbours from a random offset.

        The search is then short, and the trees together still use every cut.
        """
        cdef Py_ssize_t j, i, count = self.n_sampled, n_candidates = 0
        cdef const int32_t* rows = &self.rows[0]
        cdef const uint8_t* source
        cdef uint8_t* bins
        cdef Column column
        cdef uint8_t shift, addend
        for j in range(self.n_columns):
            column.feature = self.booster.features[tree, j]
            source, bins = self.booster._bins(column.feature), &self.bins[j * count]
            _gather(source, rows, count, bins)
            column.n_bins, shift = self.booster.n_bins[column.feature], 0
            while column.n_bins > self.settings.max_bins << shift:
                shift += 1
            column.shift, column.offset = shift, self._draw() % (1 << shift)
            addend = column.offset + (1 << shift) - 1
            for i in range(count if shift else 0):
                bins[i] = (bins[i] + addend) >> (shift & 7) if bins[i] else 0
            column.n_bins = ((column.n_bins - 1 + addend) >> shift) + 1
            column.has_gaps = self.booster.has_gaps[column.feature]
            column.first_candidate = n_candidates
            n_candidates += column.n_bins << column.has_gaps
            (<Column*> &self.columns[j, 0])[0] = column
        self.n_candidates = n_candidates

    cdef void _count(self, Leaf* leaf) noexcept nogil:
        if self.n_words == 1:
            self._count_words(leaf, 1)
        else:
            self._count_words(leaf, 2)

    cdef inline void _count_words(self, Leaf* leaf, int n_words) noexcept nogil:
        cdef Py_ssize_t group, j
        cdef const Column* column = <const Column*> &self.columns[0, 0]
        for group in range(self.n_columns // GROUP):
            _count_group(
                &self.order[leaf.start], leaf.stop - leaf.start,
                &self.bins[group * GROUP * self.n_sampled], self.n_sampled, &self.statistics[0],
                self.histograms, n_words,
            )
            for j in range(GROUP):
                leaf.total = _accumulate(
                    &self.histograms[j * 256 * n_words], column.n_bins, column.has_gaps,
                    leaf.left + column.first_candidate, self.n_candidates, n_words,
                )
                column += 1

    cdef void _choose(self, Leaf* leaf) noexcept nogil:
        if _low(leaf.total.words[0]) < 2 * self.scales.min_curvature:
            leaf.choice.gain = 0
        elif self.n_words == 1:
            leaf.choice = _choose(leaf.left, self.n_candidates, leaf.total, self.scales, 1)
        else:
            leaf.choice = _choose(leaf.left, self.n_candidates, leaf.total, self.scales, 2)

    cdef Split _partition(self, Py_ssize_t number) noexcept nogil:
        """Make the split that a leaf has chosen, and return it in the feature's own bins."""
        cdef Leaf* leaf = &self.leaves[number]
        cdef const Column* columns = <const Column*> &self.columns[0, 0]
        cdef Py_ssize_t i, row, moves, j = self.n_columns - 1, n_kept = 0, n_moved = 0
        while columns[j].first_candidate > leaf.choice.candidate:
            j -= 1
        i = leaf.choice.candidate - columns[j].first_candidate
        cdef Split split = Split(
            number, columns[j].feature, i % columns[j].n_bins, i // columns[j].n_bins
        )
        cdef const uint8_t* bins = &self.bins[j * self.n_sampled]
        cdef int32_t* order = &self.order[leaf.start]
        cdef int32_t* moved = &self.spare[0]
        for i in range(leaf.stop - leaf.start):
            row = order[i]
            moves = _moves(bins[row], split)
            order[i - n_moved] = row
            moved[n_moved] = row
            n_moved += moves
        n_kept = leaf.stop - leaf.start - n_moved
        memcpy(order + n_kept, moved, n_moved * sizeof(int32_t))
        self.leaves[self.n_leaves].start = leaf.start + n_kept
        self.leaves[self.n_leaves].stop = leaf.stop
        leaf.stop = leaf.start + n_kept
        if split.threshold:
            split.threshold = min(
                (split.threshold << columns[j].shift) - columns[j].offset,
                self.booster.n_bins[split.feature] - 1,
            )
        if not columns[j].has_gaps:  # a gap at prediction follows the greater part
            split.gaps_move = 2 * _low(leaf.left[leaf.choice.candidate]) < _low(leaf.total.words[0])
        return split

    cdef void _search(self, Leaf* kept, Leaf* moved) noexcept nogil:
        """Count the smaller part of a split leaf, subtract for the other, and choose for both."""
        cdef bint is_smaller = kept.stop - kept.start < moved.stop - moved.start
        cdef Leaf* small = kept if is_smaller else moved
        cdef Leaf* large = moved if is_smaller else kept
        cdef Py_ssize_t i, size = self.n_words * self.n_candidates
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
        cdef float* weights = &self.sketch[0, 0]
        cdef float* errors = &self.sketch[1, 0]
        cdef float* values = &self.booster.values[tree, 0, 0]
        cdef const float* residuals
        cdef float residual, curvature, step, limit = self.settings.max_step
        cdef Leaf leaf
        memset(values, 0, self.booster.values.shape[1] * width * sizeof(float))
        for i in range(self.n_sampled):
            rows[i], weights[i] = self.rows[self.order[i]], self.weights[self.order[i]]
        for k in range(width):
            residuals = &self.booster.residuals[k, 0]
            for number in range(self.n_leaves):
                leaf, residual, curvature = self.leaves[number], 0, self.l2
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

    cdef void _route(self, Py_ssize_t tree, const Split* splits) noexcept nogil:
        """Find every row's leaf. The leaves' weights are summed over at most 32 blocks."""
        cdef uint8_t leaves[BLOCK]
        cdef uint8_t* out = &self.booster.leaves[tree % self.settings.trees_per_round, 0]
        cdef const uint8_t* columns[MAX_LEAVES]
        cdef float* cover = &self.booster.cover[tree, 0]
        cdef Py_ssize_t block, start, s, i, n_blocks = self.booster.totals.shape[0]
        cdef Py_ssize_t every = (n_blocks + 31) // 32
        for s in range(self.n_leaves - 1):
            columns[s] = self.booster._bins(splits[s].feature)
        for block in range(n_blocks):
            start = block * BLOCK
            memset(leaves, 0, BLOCK)
            for s in range(self.n_leaves - 1):
                _apply_split(splits[s], s + 1, columns[s] + start, leaves)
            memcpy(out + start, leaves, BLOCK)
            for i in range(0 if block % every else BLOCK):
                cover[leaves[i]] += self.booster.weights[start + i]


cdef inline void _gather(
    const item* source, const int32_t* rows, Py_ssize_t count, item* out
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        out[i] = source[rows[i]]


cdef float _weighted_quantile(
    float* values, float* weights, Py_ssize_t count, double quantile
) noexcept nogil:
    """The least value with `quantile` of the weight at or below it, by quickselect in place."""
    cdef Py_ssize_t i, n_kept
    cdef double wanted = 0, below, equal
    cdef float pivot = 0, side
    for i in range(count):
        wanted += weights[i]
    wanted *= quantile
    while count:
        pivot, below, equal = values[mix(count) % count], 0, 0
        for i in range(count):
            below += weights[i] * (values[i] < pivot)
            equal += weights[i] * (values[i] == pivot)
        if below < wanted <= below + equal:
            break
        side, n_kept = -1 if wanted <= below else 1, 0
        wanted -= 0 if wanted <= below else below + equal
        for i in range(count):
            values[n_kept], weights[n_kept] = values[i], weights[i]
            n_kept += side * (values[n_kept] - pivot) > 0
        count = n_kept
    return pivot
