# Sparse rows under many values of alpha at once. A cell is a (word, class) that occurs together.
# Cells are listed word by word: word j has those from starts[j] to starts[j + 1], by rising class.
# Rows are in float64. With a `threshold`, a value counts as 1 above it and as 0 otherwise.


def list_cells(
    Rows rows,
    const Py_ssize_t[::1] order,
    const int32_t[::1] codes,
    int32_t[::1] last_class,
    int32_t[::1] words,
    Py_ssize_t[::1] class_sizes,
):
    """Write each class's distinct `words` end to end, and count them. `order` runs class by class.

    `last_class` has -1 for each word, and `words` has space for one more than the cells.
    """
    cdef Py_ssize_t turn, p, before, size = 0
    cdef int32_t j, k
    with nogil:
        for turn in range(order.shape[0]):
            if turn + AHEAD < order.shape[0]:
                rows.prefetch(order[turn + AHEAD])
            rows.load(order[turn])
            k, before = codes[order[turn]], size
            for p in range(rows.size):
                words[size] = j = rows.columns[p]
                size += last_class[j] != k
                last_class[j] = k
            class_sizes[k] += size - before


def count_cells(
    Rows rows,
    const Py_ssize_t[::1] order,
    const int32_t[::1] codes,
    const double[::1] weights,
    threshold,
    const int32_t[::1] words,
    const Py_ssize_t[::1] class_starts,
    const int32_t[::1] cells,
    int32_t[::1] cell_of_word,
    double[::1] counts,
):
    """Add the rows in `order`, which runs class by class, to the `counts` of their cells.

    `words` is from `list_cells`, `cells` holds the place of each, and `cell_of_word` is scratch.
    """
    cdef Py_ssize_t turn, i, p
    cdef int32_t k = -1
    cdef bint weighted = weights is not None, binary = threshold is not None
    cdef double weight, limit = threshold or 0
    cdef const double* x
    with nogil:
        for turn in range(order.shape[0]):
            if turn + AHEAD < order.shape[0]:
                rows.prefetch(order[turn + AHEAD])
            i = order[turn]
            if codes[i] != k:
                k = codes[i]
                for p in range(class_starts[k], class_starts[k + 1]):
                    cell_of_word[words[p]] = cells[p]
            rows.load(i)
            weight, x = weights[i] if weighted else 1, <const double*> rows.values
            for p in range(rows.size):
                counts[cell_of_word[rows.columns[p]]] += weight * (
                    <double> (x[p] > limit) if binary else x[p]
                )


def share_lines(
    const double[::1] firsts,
    const double[:] seconds,
    int32_t[:, ::1] known,
    int32_t[::1] lines,
    Py_ssize_t[::1] examples,
):
    """Number the cells' pairs (first, second) in `lines`, and return how many lines there are.

    Equal pairs of whole numbers within the shape of `known`, which is all -1, share a line.
    `examples` receives a cell of each line.
    """
    cdef Py_ssize_t cell, i, j
    cdef int32_t size = 0
    with nogil:
        for cell in range(firsts.shape[0]):
            i = <Py_ssize_t> min(firsts[cell], known.shape[0] - 1.0)
            j = <Py_ssize_t> min(seconds[cell], known.shape[1] - 1.0)
            if i == firsts[cell] and j == seconds[cell]:
                if known[i, j] >= 0:
                    lines[cell] = known[i, j]
                    continue
                known[i, j] = size
            lines[cell], examples[size] = size, cell
            size += 1
    return size


def log_ratios(
    const double[:] tops, const double[:] bottoms, const double[::1] alphas, double[:, ::1] out
):
    """Write log((tops[c] + alphas[a]) / (bottoms[c] + alphas[a])) into out[c, a]."""
    cdef Py_ssize_t c, a, start = 0, stop
    cdef double top, bottom
    with nogil:
        while start < out.shape[0]:
            stop = min(start + 64, out.shape[0])
            for c in range(start, stop):
                top, bottom = tops[c], bottoms[c]
                for a in range(out.shape[1]):
                    out[c, a] = (top + alphas[a]) / (bottom + alphas[a])
            _take_logarithms(&out[start, 0], (stop - start) * out.shape[1])
            start = stop


def score_cells(
    Rows rows,
    Py_ssize_t first,
    threshold,
    const int32_t[::1] starts,
    const int32_t[::1] classes,
    const int32_t[::1] lines,
    const double[:, ::1] gains,
    const double[:, ::1] slopes,
    const double[:, ::1] intercepts,
    double[:, ::1] totals,
    double[:, :, :] scores,
    Py_ssize_t[:, :] choices,
):
    """Score the rows from `first` on under each alpha, of which there are 4, 8 or 12.

    For a row x, class k and alpha a, the score is intercepts[k, a] + slopes[k, a]·Σx, plus
    x[j]·gains[lines[cell], a] for each word j that has a cell in class k. `totals` is scratch like
    `slopes`. The first few alphas go into `scores` (alphas, rows, classes) or, if that is None,
    their best classes go into `choices` (alphas, rows).
    """
    cdef Py_ssize_t turn, k, a, width = gains.shape[1]
    cdef bint choosing = scores is None
    cdef double best[12]
    cdef Path path
    path.starts, path.classes, path.lines = &starts[0], &classes[0], &lines[0]
    path.gains, path.slopes, path.intercepts = &gains[0, 0], &slopes[0, 0], &intercepts[0, 0]
    path.totals, path.n_classes = &totals[0, 0], totals.shape[0]
    path.binary, path.limit = threshold is not None, threshold or 0
    with nogil:
        for turn in range(choices.shape[1] if choosing else scores.shape[1]):
            rows.load(first + turn)
            # A constant width lets the compiler keep the sums in vector registers.
            if width == 4:
                _score_row(&path, rows, 4)
            elif width == 8:
                _score_row(&path, rows, 8)
            else:
                _score_row(&path, rows, 12)
            if choosing:
                _choose(path.totals, path.n_classes, best, width)
                for a in range(choices.shape[0]):
                    choices[a, turn] = <Py_ssize_t> best[a]
            else:
                for a in range(scores.shape[0]):
                    for k in range(path.n_classes):
                        scores[a, turn, k] = totals[k, a]


cdef enum:
    RUN = 256  # words of a row that are sorted into common and rare at a time
    STREAMS = 8  # runs of memory that the processor can fetch ahead at once


cdef struct Path:
    const int32_t* starts
    const int32_t* classes
    const int32_t* lines
    const double* gains
    const double* slopes
    const double* intercepts
    double* totals
    Py_ssize_t n_classes
    bint binary
    double limit


cdef struct Word:
    double amount
    int32_t start
    int32_t stop


cdef inline void _score_row(Path* path, Rows rows, int width) noexcept nogil:
    cdef const double* x = <const double*> rows.values
    cdef Word common[RUN]
    cdef Word rare[RUN]
    cdef Word word
    cdef Py_ssize_t p, n_common, n_rare, done = 0
    cdef double length = 0
    cdef bint is_common
    for p in range(rows.size):
        length += <double> (x[p] > path.limit) if path.binary else x[p]
    for p in range(path.n_classes * width):
        path.totals[p] = path.intercepts[p] + length * path.slopes[p]
    while done < rows.size:
        n_common = n_rare = 0
        for p in range(done, min(done + RUN, rows.size)):
            word.amount = <double> (x[p] > path.limit) if path.binary else x[p]
            word.start, word.stop = path.starts[rows.columns[p]], path.starts[rows.columns[p] + 1]
            prefetch(path.classes + word.start)
            prefetch(path.lines + word.start)
            is_common = word.stop - word.start == path.n_classes
            common[n_common] = rare[n_rare] = word
            n_common += is_common
            n_rare += not is_common
        p = 0
        while p < n_common:
            _add_common(path, common + p, min(<Py_ssize_t> STREAMS, n_common - p), width)
            p += STREAMS
        _add_rare(path, rare, n_rare, width)
        done += RUN


cdef inline void _add_common(Path* path, Word* words, Py_ssize_t count, int width) noexcept nogil:
    """Words of every class. They hold most of the work, and their sums can stay in registers."""
    cdef double sums[12]
    cdef const double* gain
    cdef Py_ssize_t k, p
    cdef int a
    for k in range(path.n_classes):
        for a in range(width):
            sums[a] = path.totals[k * width + a]
        for p in range(count):
            gain = path.gains + <Py_ssize_t> path.lines[words[p].start + k] * width
            for a in range(width):
                sums[a] += words[p].amount * gain[a]
            keep_in_order()
        for a in range(width):
            path.totals[k * width + a] = sums[a]


cdef inline void _add_rare(Path* path, Word* words, Py_ssize_t count, int width) noexcept nogil:
    cdef double sums[12]
    cdef const double* gain
    cdef double* total
    cdef double amount
    cdef Py_ssize_t p, cell
    cdef int a
    for p in range(count):
        amount = words[p].amount
        if p + AHEAD < count and words[p + AHEAD].start < words[p + AHEAD].stop:
            gain = path.gains + <Py_ssize_t> path.lines[words[p + AHEAD].start] * width
            for a in range(4):
                prefetch(gain + 8 * a)
        for cell in range(words[p].start, words[p].stop):
            gain = path.gains + <Py_ssize_t> path.lines[cell] * width
            total = path.totals + <Py_ssize_t> path.classes[cell] * width
            for a in range(width):
                sums[a] = total[a] + amount * gain[a]
            for a in range(width):
                total[a] = sums[a]
            keep_in_order()


cdef inline void _choose(
    const double* totals, Py_ssize_t n_classes, double* best, Py_ssize_t width
) noexcept nogil:
    """Each alpha's first best class, as a double, so that it shares the scores' vectors."""
    cdef double tops[12]
    cdef double label, score
    cdef Py_ssize_t k, a
    for a in range(width):
        tops[a], best[a] = totals[a], 0
    for k in range(1, n_classes):
        label = k
        for a in range(width):
            score = totals[k * width + a]
            best[a] = label if score > tops[a] else best[a]
            tops[a] = score if score > tops[a] else tops[a]
