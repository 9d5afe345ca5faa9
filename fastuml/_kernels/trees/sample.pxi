# What one tree grows on: some rows and features, copied into a compact block.

ctypedef fused item:
    uint8_t
    float

cdef struct Column:  # a feature as one tree sees it, with neighbouring bins merged
    int32_t feature
    int32_t shift
    int32_t offset
    int32_t n_bins
    int32_t has_gaps
    int32_t first_candidate


@cython.final
cdef class Sample:
    """It has space for every row, of which the system provides only the part that gets used.

    After `draw`, `rows` and `weights` describe `n_rows` rows, `statistics` (rows, words) has their
    packed residuals, and `bins` and `merged` (columns, rows) have their bins.
    """

    cdef Booster booster
    cdef Settings settings
    cdef Py_ssize_t n_rows, n_columns, n_candidates, n_words
    cdef uint64_t state
    cdef Scales scales
    cdef float l2, dispersion, max_factor
    cdef int32_t[:, ::1] columns
    cdef int32_t[::1] rows
    cdef float[::1] weights, gathered
    cdef float[:, ::1] sketch  # the curvature, then the projected residuals
    cdef int64_t[::1] statistics
    cdef uint8_t[::1] bins, merged

    def __cinit__(self, Booster booster not None):
        size = booster.weights.shape[0] + 16  # lines of whole blocks would collide in the cache
        self.booster, self.settings = booster, booster.settings
        self.n_columns = booster.features.shape[1]
        self.n_words = 1 if booster.scores.shape[0] == 1 else 2
        self.columns = np.empty((self.n_columns, sizeof(Column) // sizeof(int32_t)), np.int32)
        self.rows = np.empty(size, np.int32)
        self.weights, self.gathered = np.empty((2, size), np.float32)
        self.sketch = np.empty((2 * self.n_words, size), np.float32)
        self.statistics = np.empty(size * self.n_words, np.int64)
        self.bins, self.merged = np.empty((2, size * self.n_columns), np.uint8)

    cdef void draw(self, Py_ssize_t tree) noexcept nogil:
        self.state = mix(self.settings.seed + tree)
        self._take_rows()
        self._sketch_residuals(tree)
        self._quantise()
        self._gather_bins(tree)

    cdef inline uint32_t _random(self) noexcept nogil:
        self.state += 0x9E3779B97F4A7C15ULL
        return mix(self.state) >> 32

    cdef void _take_rows(self) noexcept nogil:
        """Take each row with a chance that grows with its residual, and weigh it by the inverse."""
        cdef const float* weights = &self.booster.weights[0]
        cdef const float* sizes = &self.booster.sizes[0]
        cdef float least = 0.2 * self.booster.mean_size + 1e-12, one = 1
        cdef float rate = self.settings.sample_size / (
            self.booster.sampling_weight * (self.booster.mean_size + least)
        )
        cdef int32_t taken[BLOCK]
        cdef int32_t* rows = &self.rows[0]
        cdef float* factors = &self.weights[0]
        cdef float* gathered = &self.gathered[0]
        cdef Py_ssize_t block, start, i, count = 0
        cdef uint32_t bits, first
        for block in range(self.booster.totals.shape[0]):
            start, first = block * BLOCK, self._random()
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
        self.n_rows, self.max_factor = count, max(one, one / (least * rate))

    cdef void _sketch_residuals(self, Py_ssize_t tree) noexcept nogil:
        """Sum the sample's curvatures over the outputs, and project its residuals."""
        cdef Py_ssize_t i, k, slot, count = self.n_rows
        cdef bint is_probability = self.settings.loss <= SOFTMAX
        cdef const int32_t* rows = &self.rows[0]
        cdef const float* weights = &self.weights[0]
        cdef float* curvatures = &self.sketch[0, 0]
        cdef float* gathered = &self.gathered[0]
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
        noisy data, and fades as the fit becomes exact. A very heavy row is not taken for noise.
        """
        cdef Py_ssize_t i, slot, count = self.n_rows, stride = self.sketch.shape[1]
        cdef const float* curvatures = &self.sketch[0, 0]
        cdef const float* residuals = &self.sketch[1, 0]
        cdef int64_t* statistics = &self.statistics[0]
        cdef const float* weights = &self.weights[0]
        cdef float residual, cap = self.max_factor
        cdef double size, largest = 1e-20, squares = 0, curvature = 1e-20
        for i in range(count):
            curvature += curvatures[i]
        for slot in range(2 * self.n_words - 1):
            size = 0
            for i in range(count):
                residual = residuals[slot * stride + i]
                size += fabsf(residual)
                squares += <double> residual * (residual * cap / max(weights[i], cap))
            largest = max(largest, size)
        self.dispersion = squares / curvature
        self.l2 = self.settings.l2 + self.settings.l2_per_dispersion * self.dispersion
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

        The search is then short, and the sum of the trees is smooth. Every fourth tree keeps all
        bins, so that an effect of a single value is found too.
        """
        cdef Py_ssize_t j, i, count = self.n_rows, n_candidates = 0
        cdef const int32_t* rows = &self.rows[0]
        cdef uint8_t* bins
        cdef uint8_t* merged
        cdef Column column
        cdef uint8_t shift, addend
        cdef bint is_category
        cdef int max_bins
        for j in range(self.n_columns):
            column.feature = self.booster.features[tree, j]
            bins, merged = &self.bins[j * count], &self.merged[j * count]
            _gather(self.booster._bins(column.feature), rows, count, bins)
            column.n_bins, shift = self.booster.n_bins[column.feature], 0
            is_category = column.feature >= self.booster.shared_bins.shape[0]
            max_bins = self.settings.max_ranks if is_category else self.settings.max_bins
            while column.n_bins > max_bins << shift and tree % 4 != 3:
                shift += 1
            column.shift, column.offset = shift, self._random() % (1 << shift)
            addend = column.offset + (1 << shift) - 1
            for i in range(count):
                merged[i] = (bins[i] + addend) >> (shift & 7) if bins[i] else 0
            column.n_bins = ((column.n_bins - 1 + addend) >> shift) + 1
            column.has_gaps = self.booster.has_gaps[column.feature]
            column.first_candidate = n_candidates
            n_candidates += column.n_bins << column.has_gaps
            (<Column*> &self.columns[j, 0])[0] = column
        self.n_candidates = n_candidates


cdef inline void _gather(
    const item* source, const int32_t* rows, Py_ssize_t count, item* out
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        out[i] = source[rows[i]]
