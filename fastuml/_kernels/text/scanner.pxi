# From documents to the numbers of their terms.

cdef enum:
    BLOCK = 8192  # bytes of short documents that are folded and cut together


cdef Py_ssize_t find_edges(const uint8_t* text, Py_ssize_t length, int64_t* edges) noexcept nogil:
    """Write where each word starts and stops, without a branch, and return how many edges."""
    cdef Py_ssize_t i, count = 0
    cdef bint in_word, was_in_word = False
    for i in range(length):
        in_word = text[i] != SPACE
        edges[count] = i
        count += in_word ^ was_in_word
        was_in_word = in_word
    return count


cdef Py_ssize_t find_unspaced_edges(
    Folder folder, const uint8_t* text, Py_ssize_t length, int64_t* edges
) except -1 nogil:
    """`find_edges`, where each letter of a script without spaces is a word, with its marks."""
    cdef Py_ssize_t i = 0, count = 0
    cdef uint64_t entry
    cdef bint in_word, was_in_word = False, stands_alone = False, is_cut
    while i < length:
        in_word = text[i] != SPACE
        entry = folder.entry(decode(text + i)) if text[i] >= 128 else 0
        if not (entry & MARK and was_in_word):
            is_cut = stands_alone or entry & UNSPACED or in_word != was_in_word
            edges[count] = edges[count + 1] = i
            count += is_cut * (was_in_word + in_word)
            was_in_word, stands_alone = in_word, entry & UNSPACED != 0
        i += utf8_length(text[i])
    return count


cdef inline Py_ssize_t utf8_length(uint8_t lead) noexcept nogil:
    return 1 + (lead >= 0xC0) + (lead >= 0xE0) + (lead >= 0xF0)


cdef inline uint32_t decode(const uint8_t* text) noexcept nogil:
    """The first character, which is beyond ASCII."""
    cdef Py_ssize_t i, length = utf8_length(text[0])
    cdef uint32_t character = text[0] & (0x7F >> length)
    for i in range(1, length):
        character = character << 6 | text[i] & 0x3F
    return character


cdef Py_ssize_t squeeze_whitespace(uint8_t* text, Py_ssize_t length) noexcept nogil:
    """Turn each run of two or more into one space, in place, and return the new length."""
    cdef Py_ssize_t i, size = 0
    cdef bint is_blank, was_blank = False, repeats
    for i in range(length):
        is_blank = is_white(text[i])
        repeats = is_blank & was_blank
        size -= repeats
        text[size] = <uint8_t> SPACE if repeats else text[i]
        size, was_blank = size + 1, is_blank
    return size


cdef inline bint has_characters(Span word, Py_ssize_t wanted) noexcept nogil:
    cdef Py_ssize_t place = 0
    while wanted > 1 and place < word.length:
        place += utf8_length(word.start[place])
        wanted -= 1
    return place < word.length


@cython.final
cdef class Scanner:
    """Numbers the terms of documents. It serves one thread at a time; scanners may share tables.

    With `n_buckets`, a term's number is its hash. Otherwise it comes from `terms`, which takes in
    new terms if `grows`, and gives them -1 if not.
    """

    cdef object alphabet
    cdef Analyzer analyzer
    cdef bint lowercase, grows
    cdef Py_ssize_t min_length, min_n, max_n
    cdef uint64_t n_buckets
    cdef Terms stop_words
    cdef readonly Terms terms

    cdef Folder folder
    cdef Buffer text, edges, joined, offsets, numbers
    cdef bint beyond_ascii, has_unspaced
    cdef Span waiting[AHEAD]
    cdef Py_ssize_t n_waiting

    def __init__(
        self,
        alphabet,
        Py_ssize_t min_length,
        Py_ssize_t min_n,
        Py_ssize_t max_n,
        Terms stop_words,
        uint64_t n_buckets,
        bint grows,
        Terms terms,
    ):
        self.alphabet, self.lowercase = alphabet, alphabet.lowercase
        self.analyzer = {"word": WORD, "char_wb": CHAR_WB, "char": CHAR}[alphabet.analyzer]
        self.min_length, self.stop_words = min_length, stop_words
        self.min_n, self.max_n = min_n, max_n
        self.terms, self.grows, self.n_buckets = terms, grows, n_buckets
        self.text, self.edges, self.joined = Buffer(), Buffer(), Buffer()
        self.offsets, self.numbers = Buffer(), Buffer()

    def scan(self, Batch batch):
        """Return the int32 number of every term, and the int64 start of each document's numbers."""
        cdef const Document* documents = <Document*> batch.documents.data
        cdef Py_ssize_t i, done = 0, n_documents = len(batch)
        cdef bytearray starts = bytearray(8 * (n_documents + 1))
        cdef int64_t* ends = <int64_t*> <char*> starts + 1
        if batch.beyond_ascii and self.folder is None:
            self.folder = Folder(self.alphabet)
        self.numbers.size = self.n_waiting = 0
        with nogil:
            while done < n_documents:
                i = self.fold_block(documents + done, n_documents - done, ends + done)
                self.cut_block(ends + done, i)
                done += i
        return self.numbers.copy(), starts

    cdef Py_ssize_t fold_block(
        self, const Document* documents, Py_ssize_t n_documents, int64_t* ends
    ) except -1 nogil:
        """Fold a block of documents into `text`, note where each ends, and return how many.

        A space stands before and after each.
        """
        cdef Py_ssize_t i = 0
        cdef uint8_t space = SPACE
        self.text.size = self.beyond_ascii = self.has_unspaced = 0
        self.text.extend(&space, 1)
        while i < n_documents and self.text.size < BLOCK:
            if documents[i].width:
                self.beyond_ascii, self.folder.flags_met = True, 0
                self.folder.append(documents[i], self.text)
                self.has_unspaced |= self.folder.flags_met & UNSPACED != 0
            else:
                self.text.extend(documents[i].characters, documents[i].length)
            self.text.extend(&space, 1)
            ends[i] = self.text.size
            i += 1
        fold_ascii(self.text.data, self.text.size, self.lowercase, self.analyzer)
        return i

    cdef int cut_block(self, int64_t* ends, Py_ssize_t n_documents) except -1 nogil:
        """Number the terms of `text`, and turn `ends` from places in it to places in `numbers`."""
        cdef int64_t* edges = NULL if self.analyzer == CHAR else self.find_words()
        cdef Py_ssize_t i, start = 1
        self.joined.size = 0
        if self.analyzer == WORD and self.max_n > 1:
            self.joined.reserve(2 * self.text.size)  # once, since waiting terms point into it
        for i in range(n_documents):
            if self.analyzer == WORD:
                edges = self.push_words(edges, ends[i])
            elif self.analyzer == CHAR_WB:
                while edges[0] < ends[i]:
                    self.push_characters(edges[0] - 1, edges[1] - edges[0] + 2)
                    edges += 2
            else:
                self.push_characters(
                    start, squeeze_whitespace(self.text.data + start, ends[i] - 1 - start)
                )
            start, ends[i] = ends[i], self.numbers.size // 4 + self.n_waiting
        return self.number_waiting()

    cdef int64_t* find_words(self) except NULL nogil:
        """The start and stop of each word of `text`, and then its size."""
        cdef Py_ssize_t size = self.text.size
        cdef int64_t* edges = <int64_t*> self.edges.reserve(8 * (size + 1))
        if self.has_unspaced:
            edges[find_unspaced_edges(self.folder, self.text.data, size, edges)] = size
        else:
            edges[find_edges(self.text.data, size, edges)] = size
        return edges

    cdef inline int64_t* push_words(self, int64_t* words, int64_t end) except NULL nogil:
        """Push the n-grams of the words that start before `end`, and return the later words."""
        cdef int64_t* edge = words
        cdef int64_t* kept = words
        cdef const uint8_t* text = self.text.data
        if self.has_unspaced and self.min_n == 1:
            self.push_pairs(words, end)
        cdef Py_ssize_t length, min_length = self.min_length
        cdef bint may_be_wide = self.beyond_ascii and min_length > 1
        cdef bint by_bytes = self.stop_words is None and not may_be_wide
        while edge[0] < end:
            length, kept[0], kept[1] = edge[1] - edge[0], edge[0], edge[1]
            kept += 2 * (length >= min_length if by_bytes else self.counts(text + kept[0], length))
            edge += 2
        cdef Py_ssize_t n_words = (kept - words) // 2
        if self.max_n > 1:
            text = self.join(words, n_words)
        self.push_ngrams(text, words, 2, n_words, self.min_n, self.max_n)
        return edge

    cdef int push_pairs(self, const int64_t* edge, int64_t end) except -1 nogil:
        """Push each two adjacent letters of a script without spaces, as one word."""
        cdef const uint8_t* text = self.text.data
        cdef int64_t pair[2]
        while edge[0] < end:
            if edge[1] == edge[2] and self.is_unspaced(edge[0]) and self.is_unspaced(edge[2]):
                pair[0], pair[1] = edge[0], edge[3]
                if self.counts(text + pair[0], pair[1] - pair[0]):
                    self.push_ngrams(text, pair, 2, 1, 1, 1)
            edge += 2
        return 0

    cdef inline bint is_unspaced(self, int64_t place) noexcept nogil:
        cdef const uint8_t* text = self.text.data + place
        return text[0] >= 128 and self.folder.table[decode(text)] & UNSPACED != 0

    cdef inline bint counts(self, const uint8_t* start, Py_ssize_t length) noexcept nogil:
        """Whether a word is long enough, and no stop word."""
        cdef Span word
        word.start, word.length = start, length
        cdef bint is_kept = length >= self.min_length
        if self.beyond_ascii and self.min_length > 1:
            is_kept = has_characters(word, self.min_length)
        if self.stop_words is not None:
            is_kept &= self.stop_words.find(word, secret_hash(word)) < 0
        return is_kept

    cdef inline int push_characters(self, Py_ssize_t start, Py_ssize_t length) except -1 nogil:
        """Push the character n-grams of `length` bytes of `text`."""
        cdef const uint8_t* text = self.text.data + start
        cdef int64_t* offsets = <int64_t*> self.offsets.reserve(8 * (length + 1))
        cdef Py_ssize_t i, count = 0
        for i in range(length):
            offsets[count] = i
            count += text[i] & 0xC0 != 0x80
        offsets[count] = length
        # As in scikit-learn, a padded word that is shorter than every n-gram counts once, whole.
        cdef Py_ssize_t min_n = min(self.min_n, count) if self.analyzer == CHAR_WB else self.min_n
        return self.push_ngrams(text, offsets, 1, count, min_n, self.max_n)

    cdef inline const uint8_t* join(self, int64_t* words, Py_ssize_t n_words) noexcept nogil:
        """Copy words one space apart, so that an n-gram is a slice, and update their edges."""
        cdef const uint8_t* text = self.text.data
        cdef uint8_t* joined = self.joined.data
        cdef Py_ssize_t i, length, size = self.joined.size
        for i in range(n_words):
            length = words[2 * i + 1] - words[2 * i]
            memcpy(joined + size, text + words[2 * i], PADDING)
            if length > PADDING:
                memcpy(joined + size, text + words[2 * i], length)
            joined[size + length] = SPACE
            words[2 * i], words[2 * i + 1] = size, size + length
            size += length + 1
        self.joined.size = size
        return joined

    cdef inline int push_ngrams(
        self,
        const uint8_t* text,
        const int64_t* edges,
        Py_ssize_t step,
        Py_ssize_t n_units,
        Py_ssize_t min_n,
        Py_ssize_t max_n,
    ) except -1 nogil:
        """Unit i, a word or a character, runs from ``edges[step * i]`` to the next edge."""
        cdef Py_ssize_t n, i, n_waiting = self.n_waiting
        for n in range(min_n, min(max_n, n_units) + 1):
            for i in range(n_units - n + 1):
                self.waiting[n_waiting].start = text + edges[step * i]
                self.waiting[n_waiting].length = edges[step * (i + n - 1) + 1] - edges[step * i]
                n_waiting += 1
                if n_waiting == AHEAD:
                    self.n_waiting, n_waiting = n_waiting, 0
                    self.number_waiting()
        self.n_waiting = n_waiting
        return 0

    cdef int number_waiting(self) except -1 nogil:
        """Hash every waiting term before looking any up, so that the cache misses overlap."""
        cdef Py_ssize_t i, count = self.n_waiting
        cdef int32_t* numbers = <int32_t*> self.numbers.reserve(4 * count)
        cdef uint32_t hashes[AHEAD]
        self.numbers.size += 4 * count
        self.n_waiting = 0
        if self.n_buckets:
            for i in range(count):
                hashes[i] = hash_with(self.waiting[i], FIRST_SALT, PUBLIC_SEED)
                numbers[i] = (hashes[i] * self.n_buckets) >> 32
            return 0
        for i in range(count):
            hashes[i] = secret_hash(self.waiting[i])
            prefetch(self.terms.home(hashes[i]))
        for i in range(count):
            numbers[i] = self.terms.find(self.waiting[i], hashes[i])
            if numbers[i] < 0 and self.grows:
                numbers[i] = self.terms.add(self.waiting[i], hashes[i])
        return 0


def tally(
    const int32_t[::1] numbers, const int64_t[::1] starts, int64_t first, int64_t[:, ::1] tallies
):
    """Add a scan, whose first document has index `first`, to ``tallies`` (terms, 3).

    Its columns are a term's occurrences, its documents, and one more than its last document.
    """
    cdef Py_ssize_t row, i
    cdef int64_t* term
    with nogil:
        for row in range(starts.shape[0] - 1):
            for i in range(starts[row], starts[row + 1]):
                term = &tallies[numbers[i], 0]
                term[0] += 1
                term[1] += term[2] != first + row + 1
                term[2] = first + row + 1
