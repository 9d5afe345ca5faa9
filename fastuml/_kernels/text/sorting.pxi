# Sorting: the terms of a vocabulary, and the columns of each row.

cdef struct Ranked:
    uint64_t key  # eight of the term's bytes, the first highest, each plus one; zero past its end
    int32_t table
    int32_t number


cdef enum:
    FEW_TERMS = 24
    FEW_COLUMNS = 64
    MAX_DIGIT_BITS = 9


@cython.final
cdef class SortedTerms:
    """The terms of several tables in one order: that of their bytes, which is Python's for str.

    A radix sort from the first byte, so its time is linear in the terms' total length.
    ``ranks`` receives each term's place among the distinct terms, table after table.
    """

    cdef list tables
    cdef Buffer strings  # a borrowed pointer to each table's Strings, for use without the GIL
    cdef Buffer order  # Ranked, one for each distinct term
    cdef readonly Py_ssize_t count

    def __init__(self, list tables, int32_t[::1] ranks):
        cdef Py_ssize_t i, n = 0
        cdef Buffer spare = Buffer(), offsets = Buffer()
        cdef Terms table
        cdef void* strings
        self.tables, self.strings, self.order = tables, Buffer(), Buffer()
        cdef Ranked* order = <Ranked*> self.order.reserve(ranks.shape[0] * sizeof(Ranked))
        cdef Ranked* scratch = <Ranked*> spare.reserve(ranks.shape[0] * sizeof(Ranked))
        cdef Py_ssize_t* first = <Py_ssize_t*> offsets.reserve(len(tables) * sizeof(Py_ssize_t))
        cdef int32_t which
        for which, table in enumerate(tables):
            strings, first[which] = <void*> table.strings, n
            self.strings.extend(&strings, sizeof(void*))
            for i in range(table.strings.count):
                order[n + i].table, order[n + i].number = which, i
            n += table.strings.count
        with nogil:
            self.sort(order, scratch, n, 0)
            for i in range(n):
                # Only different tables can repeat a term.
                if not (
                    self.count
                    and order[i].table != order[self.count - 1].table
                    and order[i].key == order[self.count - 1].key
                    and same(self.term(order[i]), self.term(order[self.count - 1]))
                ):
                    order[self.count] = order[i]
                    self.count += 1
                ranks[first[order[i].table] + order[i].number] = self.count - 1

    def pack(self, const uint8_t[::1] wanted):
        """Return the bytes of the terms whose rank is `wanted` (None: all), and int64 starts."""
        cdef const Ranked* order = <Ranked*> self.order.data
        cdef Strings packed = Strings()
        cdef Span terms[AHEAD]
        cdef Py_ssize_t n, i, rank = 0
        cdef bint everything = wanted is None
        with nogil:
            while rank < self.count:
                n = 0
                while rank < self.count and n < AHEAD:
                    if everything or wanted[rank]:
                        terms[n] = self.term(order[rank])
                        prefetch(terms[n].start)
                        n += 1
                    rank += 1
                for i in range(n):
                    packed.append(terms[i])
        return packed.text.copy(), packed.starts.copy()

    cdef inline Span term(self, Ranked item) noexcept nogil:
        return (<Strings> (<void**> self.strings.data)[item.table]).get(item.number)

    cdef inline uint64_t key(self, Ranked item, Py_ssize_t depth) noexcept nogil:
        cdef Span term = self.term(item)
        cdef const uint8_t* keep = KEEP + 16 - min(term.length - depth, 8)
        cdef uint64_t word = (load(term.start + depth) + 0x0101010101010101ULL) & load(keep)
        cdef uint64_t key = 0
        cdef int i
        for i in range(8):
            key |= ((word >> (8 * i)) & 255) << (56 - 8 * i)
        return key

    cdef void sort(
        self, Ranked* items, Ranked* scratch, Py_ssize_t n, Py_ssize_t depth
    ) noexcept nogil:
        """Sort terms that share their first `depth` bytes."""
        cdef int32_t ends[256]
        cdef Py_ssize_t i, start, size, total, largest_start, largest
        cdef int shift, byte, lowest, highest
        while n > 1:
            if depth % 8 == 0:
                for i in range(n):
                    items[i].key = self.key(items[i], depth)
            if n <= FEW_TERMS:
                self.sort_few(items, n, depth - depth % 8)
                return
            shift, lowest, highest = 56 - 8 * (depth % 8), 255, 0
            memset(ends, 0, sizeof(ends))
            for i in range(n):
                byte = (items[i].key >> shift) & 255
                ends[byte] += 1
                lowest, highest = min(lowest, byte), max(highest, byte)
            depth += 1
            if lowest == highest:
                if lowest == 0:
                    return
                continue
            total = 0
            for byte in range(lowest, highest + 1):
                total += ends[byte]
                ends[byte] = total - ends[byte]
            for i in range(n):
                byte = (items[i].key >> shift) & 255
                scratch[ends[byte]] = items[i]
                ends[byte] += 1
            memcpy(items, scratch, n * sizeof(Ranked))
            # Recursion takes all but the largest bucket, which bounds its depth by log n.
            start, largest_start, largest = ends[0], 0, 0
            for byte in range(max(lowest, 1), highest + 1):
                size = ends[byte] - start
                if size > largest:
                    start, size, largest_start, largest = largest_start, largest, start, size
                if size > 1:
                    self.sort(items + start, scratch, size, depth)
                start = ends[byte]
            items += largest_start
            n = largest

    cdef inline void sort_few(self, Ranked* items, Py_ssize_t n, Py_ssize_t depth) noexcept nogil:
        """Insertion sort of terms whose keys start at `depth`."""
        cdef Py_ssize_t i, j
        cdef Ranked item
        for i in range(1, n):
            item, j = items[i], i
            while j and (
                item.key < items[j - 1].key
                or item.key == items[j - 1].key and self.precedes(item, items[j - 1], depth)
            ):
                items[j] = items[j - 1]
                j -= 1
            items[j] = item

    cdef bint precedes(self, Ranked first, Ranked second, Py_ssize_t depth) noexcept nogil:
        cdef Span a = self.term(first), b = self.term(second)
        cdef int sign = memcmp(a.start + depth, b.start + depth, min(a.length, b.length) - depth)
        return sign < 0 if sign else a.length < b.length


cdef inline void sort_few_columns(const int32_t* row, Py_ssize_t n, int32_t* out) noexcept nogil:
    """Put each column after as many as are smaller: quadratic, but vectorised and branch-free.

    `row` is padded to a multiple of eight with columns that are smaller than none.
    """
    cdef Py_ssize_t i, j, padded = (n + 7) & ~7
    cdef int32_t smaller, column
    cdef uint8_t repeats[FEW_COLUMNS]
    memset(repeats, 0, FEW_COLUMNS)
    for i in range(n):
        column, smaller = row[i], 0
        for j in range(padded):
            smaller += row[j] < column
        out[smaller + repeats[smaller]] = column
        repeats[smaller] += 1


cdef inline int32_t* sort_many_columns(
    int32_t* row, Py_ssize_t n, int32_t* spare, int n_bits
) noexcept nogil:
    """Radix sort from the lowest digit. Return whichever buffer holds the result."""
    cdef int n_passes = (n_bits + MAX_DIGIT_BITS - 1) // MAX_DIGIT_BITS
    cdef int turn, shift, width = (n_bits + n_passes - 1) // n_passes
    cdef uint32_t places[1 << MAX_DIGIT_BITS]
    cdef uint32_t digit, total, mask = (1 << width) - 1
    cdef Py_ssize_t i
    for turn in range(n_passes):
        shift, total = turn * width, 0
        memset(places, 0, 4 << width)
        for i in range(n):
            places[(row[i] >> shift) & mask] += 1
        for digit in range(mask + 1):
            total += places[digit]
            places[digit] = total - places[digit]
        for i in range(n):
            digit = (row[i] >> shift) & mask
            spare[places[digit]] = row[i]
            places[digit] += 1
        row, spare = spare, row
    return row


cdef inline Py_ssize_t count_directly(
    const int32_t* row,
    Py_ssize_t n,
    int32_t* tallies,
    Py_ssize_t n_columns,
    int32_t* indices,
    int32_t* counts,
) noexcept nogil:
    """Write the distinct columns and their counts with no sort, and return how many there are."""
    cdef Py_ssize_t i, size = 0, last = 0
    memset(tallies, 0, 4 * n_columns)
    for i in range(n):
        tallies[row[i]] += 1
        last = max(last, row[i])
    for i in range(last + 1):
        indices[size], counts[size] = i, tallies[i]
        size += tallies[i] != 0
    return size


def count_rows(
    bytearray numbers not None,
    bytearray starts not None,
    const int32_t[::1] columns,
    int32_t n_columns,
):
    """Turn a scan, in place, into the indices and indptr of sorted CSR rows.

    Return their int32 counts, and the largest. ``columns`` maps numbers to columns, unless it is
    None; -1 is dropped.
    """
    cdef int32_t* indices = <int32_t*> <char*> numbers
    cdef int64_t* indptr = <int64_t*> <char*> starts
    cdef bytearray counted = PyByteArray_FromStringAndSize(NULL, len(numbers))
    cdef int32_t* counts = <int32_t*> <char*> counted
    cdef const int32_t* column_of = NULL
    cdef Py_ssize_t r, i, n, length, start = 0, filled = 0, n_rows = len(starts) // 8 - 1
    cdef int n_bits = max(1, (<object> n_columns - 1).bit_length())
    cdef int32_t column, previous, run, largest = 0
    cdef Buffer scratch = Buffer()
    cdef int32_t* row
    if columns is not None:
        column_of = &columns[0]
    with nogil:
        for r in range(n_rows):
            n, length = 0, indptr[r + 1] - start
            row = <int32_t*> scratch.reserve(4 * (4 * length + 8))
            for i in range(start, start + length):
                row[n] = column_of[indices[i]] if column_of else indices[i]
                n += row[n] >= 0
            start += length
            if n_columns <= 3 * n:  # as with single characters
                n = count_directly(row, n, row + n, n_columns, indices + filled, counts + filled)
                for i in range(filled, filled + n):
                    largest = max(largest, counts[i])
                indptr[r + 1] = filled = filled + n
                continue
            if n <= FEW_COLUMNS:
                for i in range(8):
                    row[n + i] = INT32_MAX
                sort_few_columns(row, n, row + n + 8)
                row += n + 8
            else:
                row = sort_many_columns(row, n, row + n, n_bits)
            previous, run = -1, 0
            for i in range(n):
                column = row[i]
                filled += column != previous
                run = 1 + (run & -<int32_t> (column == previous))
                indices[filled - 1], counts[filled - 1] = column, run
                previous, largest = column, max(largest, run)
            indptr[r + 1] = filled
    del numbers[4 * filled:], counted[4 * filled:]
    return counted, largest
