# Storage: a growing buffer, a list of byte strings, and a hash table over such a list.


@cython.final
cdef class Buffer:
    """Bytes that grow without the GIL. PADDING more than were asked for can always be touched."""

    cdef uint8_t* data
    cdef Py_ssize_t size, capacity

    def __dealloc__(self):
        PyMem_RawFree(self.data)

    cdef inline uint8_t* reserve(self, Py_ssize_t n_bytes) except NULL nogil:
        """The end of the buffer, with space for `n_bytes` after it."""
        if self.size + n_bytes + PADDING > self.capacity:
            self.grow(max(self.size + n_bytes + PADDING, 2 * self.capacity))
        return self.data + self.size

    cdef int grow(self, Py_ssize_t capacity) except -1 nogil:
        cdef void* moved = PyMem_RawRealloc(self.data, capacity)
        if moved == NULL:
            with gil:
                raise MemoryError(f"Could not allocate {capacity:,} bytes for text.")
        self.data, self.capacity = <uint8_t*> moved, capacity
        return 0

    cdef inline int extend(self, const void* source, Py_ssize_t n_bytes) except -1 nogil:
        memcpy(self.reserve(n_bytes), source, n_bytes)
        self.size += n_bytes
        return 0

    cdef bytearray copy(self):
        return PyByteArray_FromStringAndSize(<char*> self.data, self.size)


cdef struct Span:
    const uint8_t* start
    Py_ssize_t length


cdef inline uint64_t load(const uint8_t* address) noexcept nogil:
    cdef uint64_t word
    memcpy(&word, address, 8)
    return word


# Sixteen bytes from KEEP + 16 - n mask off all but the first n, with no branch to mispredict.
cdef uint8_t KEEP[32]
memset(KEEP, 255, 16)

# Neither occurs in UTF-8, so no text can cancel them. Hashed columns depend on both: never change.
cdef uint64_t FIRST_SALT = 0xFF51AFD7ED558CCDULL
cdef uint64_t PUBLIC_SEED = 0xC4CEB9FE1A85EC53ULL
# Tables hash with a secret, so that nobody can prepare terms that collide. No result depends on it.
cdef uint64_t SECRET_SEED = int.from_bytes(os.urandom(8), "little")
cdef uint64_t SECRET_SALT = int.from_bytes(os.urandom(8), "little")


cdef inline uint64_t mix(uint64_t a, uint64_t b) noexcept nogil:
    return (a * b) ^ high_product(a, b)


cdef inline uint32_t hash_with(Span term, uint64_t salt, uint64_t seed) noexcept nogil:
    cdef uint64_t state = seed
    while term.length > 16:
        state = seed + mix(load(term.start) ^ salt, load(term.start + 8) ^ state)
        term.start += 16
        term.length -= 16
    cdef const uint8_t* keep = KEEP + 16 - term.length
    state = mix(
        (load(term.start) & load(keep)) ^ salt, (load(term.start + 8) & load(keep + 8)) ^ state
    )
    return <uint32_t> mix(state, FIRST_SALT)


cdef inline uint32_t secret_hash(Span term) noexcept nogil:
    return hash_with(term, SECRET_SALT, SECRET_SEED)


cdef inline bint same(Span a, Span b) noexcept nogil:
    if a.length != b.length:
        return False
    if a.length > 16:
        return memcmp(a.start, b.start, a.length) == 0
    cdef const uint8_t* keep = KEEP + 16 - a.length
    return not (
        (load(a.start) ^ load(b.start)) & load(keep)
        | (load(a.start + 8) ^ load(b.start + 8)) & load(keep + 8)
    )


@cython.final
cdef class Strings:
    """A list of byte strings, end to end in one buffer."""

    cdef Buffer text
    cdef Buffer starts  # int64, one more than there are strings
    cdef Py_ssize_t count

    def __cinit__(self):
        cdef int64_t zero = 0
        self.text, self.starts = Buffer(), Buffer()
        self.starts.extend(&zero, 8)

    cdef inline Span get(self, Py_ssize_t number) noexcept nogil:
        cdef const int64_t* start = <int64_t*> self.starts.data + number
        cdef Span found
        found.start, found.length = self.text.data + start[0], start[1] - start[0]
        return found

    cdef inline int append(self, Span string) except -1 nogil:
        self.text.extend(string.start, string.length)
        cdef int64_t end = self.text.size
        self.starts.extend(&end, 8)
        self.count += 1
        return 0


cdef struct Slot:
    uint32_t hash
    int32_t occupant  # the term's number plus one; zero when free


cdef enum:
    AHEAD = 256  # terms whose slots are fetched before the first is used


@cython.final
cdef class Terms:
    """Byte strings, numbered in the order of their arrival: a linear-probing hash table."""

    cdef Strings strings
    cdef Slot* slots
    cdef uint64_t n_slots

    def __cinit__(self):
        self.strings = Strings()
        self.resize(64)

    def __dealloc__(self):
        PyMem_RawFree(self.slots)

    def __len__(self):
        return self.strings.count

    @staticmethod
    def unpack(const uint8_t[::1] text, const int64_t[::1] starts):
        """The table of the distinct terms ``text[starts[i]:starts[i + 1]]``."""
        cdef Terms self = Terms()
        cdef Py_ssize_t i, first = 0, count = starts.shape[0] - 1
        cdef uint32_t hashes[AHEAD]
        self.resize(2 * count + 64)
        self.strings.text.extend(&text[0], text.shape[0])
        self.strings.starts.extend(&starts[1], 8 * count)
        self.strings.count = count
        with nogil:
            while first < count:
                for i in range(min(AHEAD, count - first)):
                    hashes[i] = secret_hash(self.strings.get(first + i))
                    prefetch(self.home(hashes[i]))
                for i in range(min(AHEAD, count - first)):
                    self.place(hashes[i], first + i + 1)
                first += AHEAD
        return self

    cdef inline Slot* home(self, uint32_t hash) noexcept nogil:
        return self.slots + ((hash * self.n_slots) >> 32)

    cdef inline Slot* after(self, Slot* slot) noexcept nogil:
        return self.slots if slot + 1 == self.slots + self.n_slots else slot + 1

    cdef inline int32_t find(self, Span term, uint32_t hash) noexcept nogil:
        """The term's number, or -1."""
        cdef Slot* slot = self.home(hash)
        while slot.occupant:
            if slot.hash == hash and same(term, self.strings.get(slot.occupant - 1)):
                break
            slot = self.after(slot)
        return slot.occupant - 1

    cdef int32_t add(self, Span term, uint32_t hash) except -1 nogil:
        """Number a term that `find` did not find."""
        if <uint64_t> (2 * self.strings.count) >= self.n_slots:
            # Quadrupling saves time while the table is small, doubling saves memory afterwards.
            self.resize(self.n_slots * (4 if self.n_slots < (1 << 22) else 2))
        self.strings.append(term)
        self.place(hash, self.strings.count)
        return self.strings.count - 1

    cdef inline void place(self, uint32_t hash, int32_t occupant) noexcept nogil:
        cdef Slot* slot = self.home(hash)
        while slot.occupant:
            slot = self.after(slot)
        slot.hash, slot.occupant = hash, occupant

    cdef int resize(self, uint64_t n_slots) except -1 nogil:
        cdef Slot* old = self.slots
        cdef Slot* slots = NULL
        cdef uint64_t i, n_old = self.n_slots
        if n_slots <= <uint64_t> INT32_MAX + 1:
            slots = <Slot*> PyMem_RawMalloc(n_slots * sizeof(Slot))
        if slots == NULL:
            with gil:
                raise MemoryError("Too many distinct terms to hold. Hash them with n_buckets.")
        memset(slots, 0, n_slots * sizeof(Slot))
        self.slots, self.n_slots = slots, n_slots
        for i in range(n_old):
            if old[i].occupant:
                self.place(old[i].hash, old[i].occupant)
        PyMem_RawFree(old)
        return 0


def decode_terms(const uint8_t[::1] text, const int64_t[::1] starts):
    """The terms ``text[starts[i]:starts[i + 1]]`` as a list of str."""
    return [
        PyUnicode_DecodeUTF8(<const char*> &text[starts[i]], starts[i + 1] - starts[i], NULL)
        for i in range(starts.shape[0] - 1)
    ]
