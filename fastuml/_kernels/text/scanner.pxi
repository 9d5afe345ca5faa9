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


cdef inline bint has_characters(Span word, Py_ssize_t wanted) noexcept nogil:
    cdef Py_ssize_t place = 0
    cdef uint8_t lead
    while wanted > 1 and place < word.length:
        lead = word.start[place]
        place += 1 + (lead >= 0xC0) + (lead >= 0xE0) + (lead >= 0xF0)
        wanted -= 1
    return place < word.length


@cython.final
cdef class Scanner:
    """Numbers the terms of documents. It serves one thread at a time; scanners may share tables.

    With `n_buckets`, a term's number is its hash. Otherwise it comes from `terms`, which takes in
    new terms if `grows`, and gives them -1 if not.
    """

    cdef object alphabet
    cdef bint lowercase, grows
    cdef Py_ssize_t min_length, min_n, max_n
    cdef uint64_t n_buckets
    cdef Terms stop_words
    cdef readonly Terms terms

    cdef Folder folder
    cdef Buffer text, edges, joined, numbers
    cdef bint beyond_ascii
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
        self.min_length, self.stop_words = min_length, stop_words
        self.min_n, self.max_n = min_n, max_n
        self.terms, self.grows, self.n_buckets = terms, grows, n_buckets
        self.text, self.edges, self.joined, self.numbers = Buffer(), Buffer(), Buffer(), Buffer()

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
        """Fold a block of documents into `text`, note where each ends, and return how many."""
        cdef Py_ssize_t i = 0
        cdef uint8_t space = SPACE
        self.text.size = self.beyond_ascii = 0
        while i < n_documents and self.text.size < BLOCK:
            if documents[i].width:
                self.beyond_ascii = True
                self.folder.append(documents[i], self.text)
            else:
                self.text.extend(documents[i].characters, documents[i].length)
            self.text.extend(&space, 1)
            ends[i] = self.text.size
            i += 1
        fold_ascii(self.text.data, self.text.size, self.lowercase)
        return i

    cdef int cut_block(self, int64_t* ends, Py_ssize_t n_documents) except -1 nogil:
        """Number the terms of `text`, and turn `ends` from places in it to places in `numbers`."""
        cdef int64_t* edges = <int64_t*> self.edges.room(8 * (self.text.size + 1))
        cdef Py_ssize_t i, n_words
        cdef int64_t* words
        edges[find_edges(self.text.data, self.text.size, edges)] = self.text.size
        self.joined.size = 0
        if self.max_n > 1:
            self.joined.room(self.text.size)  # once, since waiting terms point into it
        for i in range(n_documents):
            words = edges
            n_words = self.keep_words(&edges, ends[i])
            if self.max_n > 1:
                self.push_ngrams(self.join(words, n_words), words, n_words)
            else:
                self.push_ngrams(self.text.data, words, n_words)
            ends[i] = self.numbers.size // 4 + self.n_waiting
        return self.number_waiting()

    cdef inline Py_ssize_t keep_words(self, int64_t** edges, int64_t end) noexcept nogil:
        """Advance over the words before `end`, moving those that count to the front."""
        cdef int64_t* first = edges[0]
        cdef int64_t* edge = first
        cdef int64_t* kept = first
        cdef Py_ssize_t min_length = self.min_length
        cdef bint counts, may_be_wide = self.beyond_ascii and min_length > 1
        cdef Span word
        while edge[0] < end:
            word.start, word.length = self.text.data + edge[0], edge[1] - edge[0]
            counts = word.length >= min_length
            if may_be_wide:
                counts = has_characters(word, min_length)
            if self.stop_words is not None:
                counts &= self.stop_words.find(word, secret_hash(word)) < 0
            kept[0], kept[1] = edge[0], edge[1]
            kept += 2 * counts
            edge += 2
        edges[0] = edge
        return (kept - first) // 2

    cdef inline const uint8_t* join(self, int64_t* words, Py_ssize_t n_words) noexcept nogil:
        """Copy words one space apart, so that an n-gram is a slice, and update their edges."""
        cdef const uint8_t* text = self.text.data
        cdef uint8_t* joined = self.joined.data
        cdef Py_ssize_t i, length, size = self.joined.size
        for i in range(n_words):
            length = words[2 * i + 1] - words[2 * i]
            memcpy(joined + size, text + words[2 * i], PADDING)
            if length >= PADDING:
                memcpy(joined + size, text + words[2 * i], length + 1)
            words[2 * i], words[2 * i + 1] = size, size + length
            size += length + 1
        self.joined.size = size
        return joined

    cdef inline int push_ngrams(
        self, const uint8_t* text, const int64_t* words, Py_ssize_t n_words
    ) except -1 nogil:
        cdef Py_ssize_t n, i, n_waiting = self.n_waiting
        for n in range(self.min_n, min(self.max_n, n_words) + 1):
            for i in range(n_words - n + 1):
                self.waiting[n_waiting].start = text + words[2 * i]
                self.waiting[n_waiting].length = words[2 * (i + n) - 1] - words[2 * i]
                n_waiting += 1
                if n_waiting == AHEAD:
                    self.n_waiting, n_waiting = n_waiting, 0
                    self.number_waiting()
        self.n_waiting = n_waiting
        return 0

    cdef int number_waiting(self) except -1 nogil:
        """Hash every waiting term before looking any up, so that the cache misses overlap."""
        cdef Py_ssize_t i, count = self.n_waiting
        cdef int32_t* numbers = <int32_t*> self.numbers.room(4 * count)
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
