# From Python strings to folded text: UTF-8 in NFC, with a space for each separator.

ctypedef fused code_point:
    uint8_t
    uint16_t
    uint32_t


cdef struct Document:
    const void* characters
    Py_ssize_t length
    int width  # bytes a character, or 0 for ASCII


@cython.final
cdef class Batch:
    """The next documents of an iterator, up to about `n_characters`.

    An item that is not a str goes through ``as_text(item, index)``; the first has index `first`.
    """

    cdef list owners  # keeps the strings alive while threads read them
    cdef Buffer documents
    cdef bint beyond_ascii
    cdef readonly bint is_last

    def __init__(self, iterator, Py_ssize_t n_characters, Py_ssize_t first, as_text):
        cdef Document document
        self.owners, self.documents = [], Buffer()
        for item in iterator:
            if not isinstance(item, str):
                item = as_text(item, first + len(self.owners))
            document.length = PyUnicode_GET_LENGTH(item)
            document.characters = PyUnicode_DATA(item)
            document.width = 0 if PyUnicode_IS_ASCII(item) else PyUnicode_KIND(item)
            if document.length > INT32_MAX:
                raise ValueError(f"X[{first + len(self.owners)}] has 2**31 characters or more.")
            self.beyond_ascii |= document.width != 0
            self.owners.append(item)
            self.documents.extend(&document, sizeof(Document))
            n_characters -= document.length + 16  # empty documents must fill a batch too
            if n_characters <= 0:
                return
        self.is_last = True

    def __len__(self):
        return len(self.owners)


# An entry of an alphabet's table is zero until its character is first met. Then its high half holds
# up to four bytes of UTF-8, and its low half their number and these flags.
cdef enum:
    LENGTH = 7
    KNOWN = 1 << 3
    PLAIN = 1 << 4  # those bytes are right whatever stands around them, unless both sides stack
    IN_WORD = 1 << 5
    MARK = 1 << 6
    ATTACHES = 1 << 7  # NFC may reach back from it to earlier characters
    STACKS = 1 << 8  # a mark that NFC may reorder with another such mark
    CASED = 1 << 9  # a plain letter in upper or lower case
    UNSPACED = 1 << 10  # a letter of a script without spaces
    EMOJI = 1 << 11  # it may be part of an emoji
    SIGMA = 1 << 12  # its lower case depends on its place in the word

cdef enum:
    MAX_REMEMBERED = 1 << 18


@cython.final
cdef class Folder:
    """Folds text beyond ASCII, a character at a time from a table where that is right.

    Each other piece, such as a letter with its accents, is spelled by `alphabet`, in Python, once.
    """

    cdef object alphabet
    cdef uint64_t[::1] table
    cdef uint64_t flags_met  # of the characters that were appended, until the caller clears it
    cdef Buffer key
    cdef Terms remembered
    cdef Strings spellings

    def __init__(self, alphabet):
        self.alphabet, self.table, self.key = alphabet, alphabet.table, Buffer()
        self.remembered, self.spellings = Terms(), Strings()

    cdef int append(self, Document document, Buffer out) except -1 nogil:
        if document.width == 1:
            return fold(self, <const uint8_t*> document.characters, document.length, out)
        if document.width == 2:
            return fold(self, <const uint16_t*> document.characters, document.length, out)
        return fold(self, <const uint32_t*> document.characters, document.length, out)

    cdef inline uint64_t entry(self, uint32_t character) except 0 nogil:
        if not self.table[character]:
            self.learn(character)
        return self.table[character]

    cdef int learn(self, uint32_t character) except -1 with gil:
        facts = self.alphabet.describe(chr(character))
        cdef uint64_t entry = (
            KNOWN
            | IN_WORD * facts.in_word
            | MARK * facts.is_mark
            | ATTACHES * facts.attaches
            | STACKS * facts.stacks
            | UNSPACED * facts.is_unspaced
            | EMOJI * facts.in_emoji
            | SIGMA * facts.is_sigma
        )
        if facts.spelling is not None:
            entry |= PLAIN | CASED * facts.is_cased | len(facts.spelling)
            entry |= int.from_bytes(facts.spelling, "little") << 32
        self.table[character] = entry
        return 0

    cdef int append_spelling(self, Span piece, Buffer out) except -1 nogil:
        """`piece` holds 32-bit characters."""
        cdef uint32_t hash = secret_hash(piece)
        cdef int32_t number = self.remembered.find(piece, hash)
        if number < 0:
            number = self.spell(piece, hash)
        cdef Span spelling = self.spellings.get(number)
        return out.extend(spelling.start, spelling.length)

    cdef int32_t spell(self, Span piece, uint32_t hash) except -1 with gil:
        cdef bytes spelled = self.alphabet.spell(
            PyUnicode_FromKindAndData(4, piece.start, piece.length // 4)
        )
        if self.spellings.count >= MAX_REMEMBERED:
            self.remembered, self.spellings = Terms(), Strings()
        self.spellings.append(Span(spelled, len(spelled)))
        return self.remembered.add(piece, hash)


cdef inline Py_ssize_t fold_plainly(
    Folder folder, const code_point* text, Py_ssize_t i, Py_ssize_t length, Buffer out
) except -1 nogil:
    """Append from character `i` on, for as long as the table suffices, and return how far."""
    cdef const uint64_t* table = &folder.table[0]
    cdef uint8_t* end = out.reserve(4 * (length - i))
    cdef uint64_t entry, previous = 0, met = 0
    cdef uint32_t spelling
    while i < length:
        entry = table[text[i]]
        if not entry & PLAIN or entry & previous & STACKS:
            break
        spelling = entry >> 32
        memcpy(end, &spelling, 4)
        end += entry & LENGTH
        previous, met = entry, met | entry
        i += 1
    out.size = end - out.data
    folder.flags_met |= met
    return i


cdef inline bint fold_sigma(
    Folder folder, const code_point* text, Py_ssize_t i, Py_ssize_t length, Buffer out
) except -1 nogil:
    """Append the capital sigma at `i`, if its two neighbours show whether it ends a word."""
    cdef uint64_t before = folder.entry(text[i - 1] if i else SPACE)
    cdef uint64_t after = folder.entry(text[i + 1] if i + 1 < length else SPACE)
    if not (is_simple(before) and is_simple(after)):
        return False
    cdef bint is_final = before & CASED and not after & CASED
    cdef uint16_t spelling = 0x82CF if is_final else 0x83CF  # ς and σ in UTF-8
    out.extend(&spelling, 2)
    return True


cdef inline bint is_simple(uint64_t entry) noexcept nogil:
    """Whether a character is a cased letter, or a separator, whatever stands around it."""
    return entry & CASED or entry & (PLAIN | IN_WORD | ATTACHES) == PLAIN


cdef int fold(Folder folder, const code_point* text, Py_ssize_t length, Buffer out) except -1 nogil:
    cdef Py_ssize_t i, start, stop, begin = out.size
    cdef uint32_t* key
    cdef uint64_t entry, extends
    start = fold_plainly(folder, text, 0, length, out)
    while start < length:
        entry, stop = folder.entry(text[start]), start + 1
        if entry & SIGMA and fold_sigma(folder, text, start, length, out):
            start = fold_plainly(folder, text, stop, length, out)
            continue
        # The piece is a character and what attaches to it, a run of emoji or, for a sigma, a
        # separator and its word. Whatever part of it was appended is taken back.
        if entry & SIGMA:
            extends = IN_WORD
            while start and folder.entry(text[start]) & IN_WORD:
                start -= 1
            while out.size > begin:
                out.size -= 1
                if out.data[out.size] == SPACE:
                    break
            if folder.entry(text[start]) & EMOJI:  # it stays, with the space that follows it
                start, out.size = start + 1, out.size + 1
        elif entry & EMOJI:
            extends = EMOJI | ATTACHES
        else:
            extends = ATTACHES
            while start and folder.entry(text[start]) & ATTACHES:
                start -= 1
                out.size -= folder.entry(text[start]) & LENGTH
        while stop < length and folder.entry(text[stop]) & extends:
            stop += 1
        key = <uint32_t*> folder.key.reserve(4 * (stop - start))
        for i in range(start, stop):
            key[i - start] = text[i]
            folder.flags_met |= folder.entry(text[i])
        folder.append_spelling(Span(<uint8_t*> key, 4 * (stop - start)), out)
        start = fold_plainly(folder, text, stop, length, out)
    return 0


cdef inline bint is_white(uint8_t byte) noexcept nogil:
    """`str.isspace`, for ASCII."""
    return (<uint8_t> (byte - 9) < 5) | (<uint8_t> (byte - 28) < 5)


cdef void fold_ascii(
    uint8_t* text, Py_ssize_t length, bint lowercase, Analyzer analyzer
) noexcept nogil:
    """Fold the ASCII bytes in place, in arithmetic that vectorises. Folded text stays as it is."""
    cdef uint8_t byte, is_letter, is_kept, case_bit = 32 * lowercase
    cdef Py_ssize_t i
    for i in range(length):
        byte = text[i]
        is_letter = <uint8_t> ((byte | 32) - c"a") < 26
        if analyzer == WORD:
            is_kept = is_letter | (<uint8_t> (byte - c"0") < 10) | (byte == c"_") | (byte >= 128)
        else:
            is_kept = (analyzer == CHAR) | (not is_white(byte))
        byte |= case_bit & <uint8_t> -is_letter
        text[i] = byte if is_kept else <uint8_t> SPACE
