# Finished trees. A tree is the list of its splits in the order in which they were made: all rows
# start in leaf 0, and split s moves some rows of an earlier leaf to leaf s + 1. Applying each split
# to a whole block of rows is then a few vector instructions, with no branch and no lookup.

cdef enum:
    MIN_ROWS_FOR_BLOCK = 6

cdef struct Split:
    int32_t leaf  # -1 from where the tree ends
    int32_t feature
    int32_t threshold  # rows in a higher bin move
    int32_t gaps_move


cdef inline bint _moves(uint8_t bin, Split split) noexcept nogil:
    """Subtracting one wraps a gap round to the top. Vector units compare signed bytes only."""
    cdef uint8_t shift = 128 + split.gaps_move
    return <int8_t> (bin - shift) > <int8_t> (split.threshold - shift)


cdef inline void _apply_split(
    Split split, uint8_t new_leaf, const uint8_t* bins, uint8_t* leaves
) noexcept nogil:
    cdef Py_ssize_t i
    cdef uint8_t target, leaf = split.leaf
    keep_in_order()  # or the compiler fuses the loops of two splits into a scalar one
    for i in range(BLOCK):
        target = new_leaf & -((leaves[i] == leaf) & _moves(bins[i], split))
        leaves[i] = max(leaves[i], target)


@cython.final
cdef class Trees:
    """Evaluates the trees that `fastuml.trees.Forest` describes by the same four fields.

    For single rows it also links each split to the next on either side. A path ends at ~leaf.
    """

    cdef const int32_t[:, :, ::1] splits
    cdef const float[:, :, ::1] values
    cdef const double[::1] intercept
    cdef double scale
    cdef int16_t[:, :, ::1] links
    cdef int16_t[::1] n_splits

    def __cinit__(self, splits, values, intercept, scale):
        cdef int16_t following[MAX_LEAVES]
        cdef Py_ssize_t tree, s, n
        self.splits, self.values, self.intercept, self.scale = splits, values, intercept, scale
        self.links = np.empty((*splits.shape[:2], 2), np.int16)
        self.n_splits = np.empty(len(splits), np.int16)
        for tree in range(self.splits.shape[0]):
            n, following[0] = 0, ~0
            while n < self.splits.shape[1] and self.splits[tree, n, 0] >= 0:
                n += 1
                following[n] = ~n
            self.n_splits[tree] = n
            for s in range(n - 1, -1, -1):
                self.links[tree, s, 0] = following[self.splits[tree, s, 0]]
                self.links[tree, s, 1] = following[s + 1]
                following[self.splits[tree, s, 0]] = s

    def score(self, const uint8_t[:, ::1] bins, double[:, ::1] scores):
        """Write `scores` (rows, outputs), from `bins` (features, padded rows)."""
        cdef Py_ssize_t block, start
        with nogil:
            for block in range((scores.shape[0] + BLOCK - 1) // BLOCK):
                start = block * BLOCK
                self._score_block(
                    &bins[0, start] if bins.shape[0] else NULL, bins.shape[1],
                    min(<Py_ssize_t> BLOCK, scores.shape[0] - start), &scores[start, 0],
                )

    def score_dense(self, Binner binner not None, X, scores):
        """`score`, from a float matrix. Typed memoryviews would double the time of one row."""
        cdef Py_buffer source, target
        cdef Py_ssize_t block, start, count
        cdef double* out
        cdef uint8_t* bins = <uint8_t*> malloc(BLOCK * binner.columns.shape[0] + 1)
        if bins == NULL:
            raise MemoryError()
        PyObject_GetBuffer(X, &source, PyBUF_STRIDES)
        PyObject_GetBuffer(scores, &target, PyBUF_CONTIG)
        with nogil:
            for block in range((source.shape[0] + BLOCK - 1) // BLOCK):
                start = block * BLOCK
                count = binner._bin_block(&source, start, bins, BLOCK)
                out = <double*> target.buf + start * target.shape[1]
                self._score_block(bins, BLOCK, count, out)
        PyBuffer_Release(&source)
        PyBuffer_Release(&target)
        free(bins)

    cdef void _score_block(
        self, const uint8_t* bins, Py_ssize_t stride, Py_ssize_t count, double* scores
    ) noexcept nogil:
        cdef uint8_t leaves[BLOCK]
        cdef Py_ssize_t tree, s, i, k, width = self.values.shape[2]
        cdef const Split* splits
        cdef const float* values
        memset(scores, 0, count * width * sizeof(double))
        if count < MIN_ROWS_FOR_BLOCK:
            for i in range(count if self.splits.shape[0] else 0):
                self._walk(bins + i, stride, scores + i * width)
        else:
            for tree in range(self.splits.shape[0]):
                splits, values = <const Split*> &self.splits[tree, 0, 0], &self.values[tree, 0, 0]
                memset(leaves, 0, BLOCK)
                for s in range(self.n_splits[tree]):
                    _apply_split(splits[s], s + 1, bins + splits[s].feature * stride, leaves)
                if width == 1:
                    for i in range(count):
                        scores[i] += values[leaves[i]]
                else:
                    for i in range(count):
                        for k in range(width):
                            scores[i * width + k] += values[leaves[i] * width + k]
        for i in range(count):
            for k in range(width):
                scores[i * width + k] = self.intercept[k] + self.scale * scores[i * width + k]

    cdef void _walk(self, const uint8_t* bins, Py_ssize_t stride, double* scores) noexcept nogil:
        """Add every tree to the scores of one row."""
        cdef const Split* splits = <const Split*> &self.splits[0, 0, 0]
        cdef const int16_t* links = &self.links[0, 0, 0]
        cdef const float* values = &self.values[0, 0, 0]
        cdef Py_ssize_t _, s, k, n_leaves = self.values.shape[1], width = self.values.shape[2]
        cdef double total = 0
        for _ in range(self.splits.shape[0]):
            s = 0 if splits[0].leaf >= 0 else ~0
            while s >= 0:
                if _moves(bins[splits[s].feature * stride], splits[s]):
                    keep_in_order()  # a branch lets the next trees start before this one ends
                    s = links[2 * s + 1]
                else:
                    s = links[2 * s]
            if width == 1:
                total += values[~s]
            else:
                for k in range(width):
                    scores[k] += values[~s * width + k]
            splits, links = splits + n_leaves - 1, links + 2 * (n_leaves - 1)
            values += n_leaves * width
        scores[0] += total

    def add_contributions(
        self, const uint8_t[:, ::1] bins, const float[:, ::1] cover, const int32_t[::1] columns,
        const double[:, ::1] directions, double[:, :, ::1] contributions,
    ):
        """Credit each split on a row's path with the change that it makes to the mean score.

        `contributions` is (rows, columns, outputs) or, if each row's scores are to be weighted by
        its line of `directions` (rows, outputs), (rows, columns, 1).
        """
        cdef Py_ssize_t tree, row, s, k, width = self.values.shape[2]
        cdef const Split* splits
        cdef double* credit
        cdef bint moves
        cdef double[:, :, ::1] changes = np.empty((self.splits.shape[1], 2, width))
        with nogil:
            for tree in range(self.splits.shape[0]):
                splits = <const Split*> &self.splits[tree, 0, 0]
                for k in range(width):
                    self._find_changes(tree, k, &cover[tree, 0], &changes[0, 0, k])
                for row in range(contributions.shape[0]):
                    s = 0 if self.n_splits[tree] else ~0
                    while s >= 0:
                        moves = _moves(bins[splits[s].feature, row], splits[s])
                        credit = &contributions[row, columns[splits[s].feature], 0]
                        for k in range(width):
                            if directions is None:
                                credit[k] += changes[s, moves, k]
                            else:
                                credit[0] += changes[s, moves, k] * directions[row, k]
                        s = self.links[tree, s, moves]

    cdef void _find_changes(
        self, Py_ssize_t tree, Py_ssize_t output, const float* cover, double* changes
    ) noexcept nogil:
        """Undo each split, from the last, and note how far each side is from their joint mean."""
        cdef double means[MAX_LEAVES]
        cdef double weights[MAX_LEAVES]
        cdef double change
        cdef Py_ssize_t s, leaf, width = self.values.shape[2]
        for leaf in range(self.n_splits[tree] + 1):
            means[leaf] = self.values[tree, leaf, output] * self.scale
            weights[leaf] = <double> cover[leaf] + 1e-30
        for s in range(self.n_splits[tree] - 1, -1, -1):
            leaf = self.splits[tree, s, 0]
            weights[leaf] += weights[s + 1]
            change = (means[s + 1] - means[leaf]) * (weights[s + 1] / weights[leaf])
            means[leaf] += change
            changes[2 * s * width] = -change
            changes[(2 * s + 1) * width] = means[s + 1] - means[leaf]
