# The state of one bag's rows between rounds. All trees of a round grow from the same residuals.

cdef struct Settings:
    Loss loss
    float quantile
    float learning_rate
    float max_step  # of a leaf, before the learning rate
    float l2  # added to the curvature of a leaf
    float l2_per_dispersion
    float min_curvature  # of a leaf
    double sample_size  # rows for each tree, on average
    int max_bins  # that most trees tell apart in a numeric feature
    int max_ranks  # and in a categorical one
    int first_leaves  # that the first tree may have without significant splits
    int trees_per_round
    uint64_t seed


@cython.final
cdef class Booster:
    """Scores and residuals of the rows, and the arrays that the trees are written to.

    Parameters
    ----------
    settings : a dict with the fields of `Settings`
    shared_bins, own_bins : (features, rows). The features of the second follow those of the first.
    n_bins, has_gaps : for each feature, one more than its highest bin, and whether bin 0 occurs
    targets, weights, stopping_weights : (rows,). A row of weight zero does not train, or stop.
    scores : (outputs, rows), which are updated in place
    features, sketches : what each tree may split on, (trees, a multiple of 4), and the directions
        (trees, 3, outputs) along which it sees the residuals. The caller fills them in good time.
    splits, values : the trees, as in `Trees`
    cover, gains : (trees, leaves), the weight in each leaf and the gain of the split that made it
    losses : (rounds + 1, 2), the mean losses of the training and the stopping rows
    """

    cdef Settings settings
    cdef const uint8_t[:, ::1] shared_bins, own_bins
    cdef const int32_t[::1] n_bins
    cdef const uint8_t[::1] has_gaps
    cdef const float[::1] targets, weights, stopping_weights
    cdef float[:, ::1] scores, residuals
    cdef float[::1] sizes
    cdef uint8_t[:, ::1] leaves  # of each row, in each tree of the last round
    cdef double[:, ::1] totals  # by block, so that no sum depends on how threads share the blocks
    cdef double training_weight, stopping_weight
    # These two set the rate of sampling. They count no row above a weight of one, or a few heavy
    # rows would use up the sample.
    cdef double sampling_weight, mean_size
    cdef const int32_t[:, ::1] features
    cdef const float[:, :, ::1] sketches
    cdef int32_t[:, :, ::1] splits
    cdef float[:, :, ::1] values
    cdef float[:, ::1] cover, gains
    cdef double[:, ::1] losses

    def __cinit__(
        self, Settings settings, *, shared_bins, own_bins, n_bins, has_gaps, targets, weights,
        stopping_weights, scores, features, sketches, splits, values, cover, gains, losses,
    ):
        self.settings, self.shared_bins, self.own_bins = settings, shared_bins, own_bins
        self.n_bins, self.has_gaps = n_bins, has_gaps.view(np.uint8)
        self.targets, self.weights, self.stopping_weights = targets, weights, stopping_weights
        self.scores, self.features, self.sketches = scores, features, sketches
        self.splits, self.values, self.losses = splits, values, losses
        self.cover, self.gains = cover, gains
        self.residuals, self.sizes = np.empty_like(scores), np.empty_like(weights)
        self.leaves = np.empty((settings.trees_per_round, len(weights)), np.uint8)
        self.totals = np.empty((len(weights) // BLOCK, 3))
        self.training_weight = weights.sum(dtype=np.float64)
        self.sampling_weight = np.minimum(weights, 1).sum(dtype=np.float64)
        self.stopping_weight = stopping_weights.sum(dtype=np.float64) or np.nan

    def update(self, Py_ssize_t n_rounds, Py_ssize_t first_block, Py_ssize_t stop_block):
        """Add the trees of the last of `n_rounds` rounds to some rows, and evaluate the loss."""
        with nogil:
            self._update(n_rounds, first_block, stop_block)

    cpdef void finish_round(self, Py_ssize_t n_rounds) noexcept nogil:
        """Record the losses, once every block has been updated."""
        cdef Py_ssize_t block
        cdef double training = 0, stopping = 0, size = 0
        for block in range(self.totals.shape[0]):
            training += self.totals[block, 0]
            stopping += self.totals[block, 1]
            size += self.totals[block, 2]
        self.losses[n_rounds, 0] = training / self.training_weight
        self.losses[n_rounds, 1] = stopping / self.stopping_weight
        self.mean_size = size / self.sampling_weight

    cdef inline const uint8_t* _bins(self, Py_ssize_t feature) noexcept nogil:
        cdef Py_ssize_t own = feature - self.shared_bins.shape[0]
        return &self.shared_bins[feature, 0] if own < 0 else &self.own_bins[own, 0]

    cdef void _update(
        self, Py_ssize_t n_rounds, Py_ssize_t first_block, Py_ssize_t stop_block
    ) noexcept nogil:
        cdef Py_ssize_t block, slot, per_round = self.settings.trees_per_round
        for block in range(first_block, stop_block):
            for slot in range(per_round if n_rounds else 0):
                self._add_tree((n_rounds - 1) * per_round + slot, slot, block * BLOCK)
            self._evaluate(block)

    cdef inline void _add_tree(
        self, Py_ssize_t tree, Py_ssize_t slot, Py_ssize_t start
    ) noexcept nogil:
        cdef Py_ssize_t i, k, width = self.scores.shape[0]
        cdef const uint8_t* leaves = &self.leaves[slot, start]
        cdef const float* values
        cdef float* scores
        for k in range(width):
            values, scores = &self.values[tree, 0, k], &self.scores[k, start]
            for i in range(BLOCK):
                scores[i] += values[leaves[i] * width]

    cdef inline void _evaluate(self, Py_ssize_t block) noexcept nogil:
        cdef Py_ssize_t i, start = block * BLOCK
        cdef const float* y = &self.targets[start]
        cdef const float* scores = &self.scores[0, start]
        cdef const float* weights = &self.weights[start]
        cdef const float* stopping_weights = &self.stopping_weights[start]
        cdef float* residuals = &self.residuals[0, start]
        cdef float training = 0, stopping = 0, size = 0
        cdef Evaluation out
        if self.settings.loss == LOGISTIC:
            _logistic(y, scores, residuals, &out)
        elif self.settings.loss == SOFTMAX:
            _softmax(y, scores, residuals, &out, self.scores.shape[0], self.scores.shape[1])
        elif self.settings.loss == SQUARED:
            _squared(y, scores, residuals, &out)
        else:
            _quantile(y, scores, residuals, &out, self.settings.quantile)
        for i in range(BLOCK):
            training += weights[i] * out.losses[i]
            stopping += stopping_weights[i] * out.losses[i]
            size += min(weights[i], <float> 1) * out.sizes[i]
        memcpy(&self.sizes[start], out.sizes, sizeof(out.sizes))
        self.totals[block, 0], self.totals[block, 1] = training, stopping
        self.totals[block, 2] = size
