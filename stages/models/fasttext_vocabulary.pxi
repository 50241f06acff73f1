# A fastText dictionary, indexed in place: which row belongs to a word, or to a hashed n-gram.

cdef extern from *:
    """
    #define HASH_START 2166136261u
    /* FNV-1a, but over signed bytes, as every published model was trained. */
    #define hash_step(hash, byte) (((hash) ^ (uint32_t)(int8_t)(byte)) * 16777619u)
    /* A key's slot among `count`. */
    #define spread(key, count) ((size_t)(((uint64_t)(uint32_t)((key) * 2654435761u) * (count)) >> 32))
    """
    const uint32_t HASH_START
    uint32_t hash_step(uint32_t hash, uint8_t byte) noexcept
    size_t spread(uint32_t key, size_t count) noexcept

cdef enum:
    ENTRY_TAIL = 10  # after a word: a NUL, its count, and whether it is a label
    FILTER_BITS = 32  # for each n-gram that pruning kept

cdef struct Slot:
    uint32_t key
    int32_t row  # plus one; 0 is an empty slot


cdef void *zeroed(size_t count, size_t size) except NULL:
    cdef void *memory = calloc(count, size)
    if not memory:
        raise MemoryError()
    return memory


cdef inline uint32_t hash_bytes(const uint8_t *text, Py_ssize_t size) noexcept:
    cdef uint32_t value = HASH_START
    cdef Py_ssize_t i
    for i in range(size):
        value = hash_step(value, text[i])
    return value


@cython.final
cdef class Vocabulary:
    """A hash table of a model's words: the first `words` entries of `entries`, which take up `size` bytes."""

    cdef readonly Py_ssize_t words, size
    cdef readonly Py_ssize_t kept_rows  # the rows that pruned n-grams reach, or -1 if nothing is pruned
    cdef const uint8_t[::1] entries
    cdef uint32_t *starts
    cdef Slot *slots
    cdef Slot *kept
    cdef uint8_t *maybe_kept  # most n-grams of a pruned model are gone, and one bit says so
    cdef size_t slot_count, kept_count, filter_bits

    def __cinit__(self, const uint8_t[::1] entries not None, int32_t words):
        cdef Py_ssize_t word, size, limit = min(entries.shape[0], <Py_ssize_t>UINT32_MAX)
        cdef const uint8_t *start
        cdef const uint8_t *end
        cdef uint32_t key
        if not 0 <= words <= limit // ENTRY_TAIL:
            raise ValueError("it lists more words than it can hold")
        self.entries, self.words, self.kept_rows = entries, words, -1
        self.slot_count = self.words * 3 // 2 + 1
        self.starts = <uint32_t *>zeroed(self.words + 1, sizeof(uint32_t))
        self.slots = <Slot *>zeroed(self.slot_count, sizeof(Slot))
        for word in range(words):
            start = &entries[0] + self.size
            end = <uint8_t *>memchr(start, 0, limit - self.size)
            if not end or self.size + (end - start) + ENTRY_TAIL > limit:
                raise ValueError("it ends inside its list of words")
            if end[ENTRY_TAIL - 1]:
                raise ValueError("its list of words is garbled")
            size = end - start
            self.size += size + ENTRY_TAIL
            self.starts[word + 1] = self.size
            key = hash_bytes(start, size)
            self.word_slot(start, size, key)[0] = Slot(key, word + 1)

    def __dealloc__(self):
        free(self.starts)
        free(self.slots)
        free(self.kept)
        free(self.maybe_kept)

    def prune(self, const uint8_t[::1] pairs not None):
        """Keep only these n-grams: pairs of a bucket and its row after the words, as 32-bit integers."""
        cdef Py_ssize_t i, count = pairs.shape[0] // 8
        cdef uint32_t pair[2]
        cdef size_t bit
        if self.kept or count > INT32_MAX // FILTER_BITS:
            raise ValueError("its list of n-grams is garbled")
        self.kept_count, self.filter_bits = 2 * count + 1, FILTER_BITS * count + 8
        self.kept = <Slot *>zeroed(self.kept_count, sizeof(Slot))
        self.maybe_kept = <uint8_t *>zeroed(self.filter_bits // 8, 1)
        self.kept_rows = count
        for i in range(count):
            memcpy(pair, &pairs[8 * i], 8)
            if pair[1] >= count:
                raise ValueError("its list of n-grams is garbled")
            self.kept_slot(pair[0])[0] = Slot(pair[0], pair[1] + 1)
            bit = spread(pair[0], self.filter_bits)
            self.maybe_kept[bit >> 3] |= 1 << (bit & 7)

    cdef inline Slot *word_slot(self, const uint8_t *word, Py_ssize_t size, uint32_t key) noexcept:
        cdef size_t at = spread(key, self.slot_count)
        cdef uint32_t *start
        while self.slots[at].row:
            if self.slots[at].key == key:
                start = self.starts + self.slots[at].row - 1
                if start[1] - start[0] == size + ENTRY_TAIL:
                    if not memcmp(&self.entries[start[0]], word, size):
                        break
            at = at + 1 if at + 1 < self.slot_count else 0
        return self.slots + at

    cdef inline Slot *kept_slot(self, uint32_t bucket) noexcept:
        cdef size_t at = spread(bucket, self.kept_count)
        while self.kept[at].row and self.kept[at].key != bucket:
            at = at + 1 if at + 1 < self.kept_count else 0
        return self.kept + at

    cdef inline void prefetch_slot(self, uint32_t key) noexcept:
        prefetch(self.slots + spread(key, self.slot_count))

    cdef inline Py_ssize_t word_row(self, const uint8_t *word, Py_ssize_t size, uint32_t key) noexcept:
        return self.word_slot(word, size, key).row - 1

    cdef inline Py_ssize_t bucket_row(self, uint32_t bucket) noexcept:
        if self.kept_rows < 0:
            return self.words + bucket
        cdef size_t bit = spread(bucket, self.filter_bits)
        if not self.maybe_kept[bit >> 3] & (1 << (bit & 7)):
            return -1
        cdef Py_ssize_t row = self.kept_slot(bucket).row
        return self.words + row - 1 if row else -1
