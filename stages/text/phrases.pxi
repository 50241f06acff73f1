# Searching a line for a few fixed phrases, or for one of many endings.

cdef enum:
    MAX_GRAMS = 256
    FILTER_BITS = 14


cdef struct Gram:
    # A few bytes of a phrase.
    uint64_t text
    const char* phrase
    Py_ssize_t offset, size
    int group


@cython.final
cdef class Phrases:
    """Finds phrases, in any ASCII case. It samples a few bytes at a stride that none can slip through."""

    cdef dict groups  # owns the bytes that the grams point to, padded for `sample`
    cdef Gram grams[MAX_GRAMS]
    cdef uint8_t may_match[1 << FILTER_BITS]
    cdef Py_ssize_t count, gram_size, stride

    def __cinit__(self, dict groups not None):
        cdef bytes phrase
        cdef Py_ssize_t offset
        cdef Gram* gram
        self.groups = {text.lower().encode() + bytes(8): group for group in groups for text in groups[group]}
        shortest = min(map(len, self.groups), default=64) - 8
        self.gram_size = min(shortest // 2 + 1, 6)  # shorter ones allow a longer stride, but match by chance
        self.stride = shortest - self.gram_size + 1
        if shortest < 6 or self.stride * len(self.groups) > MAX_GRAMS:
            raise ValueError("The phrases are too short or too many.")
        for phrase, group in self.groups.items():
            for offset in range(self.stride):
                gram = &self.grams[self.count]
                gram.phrase, gram.offset, gram.size, gram.group = phrase, offset, len(phrase) - 8, group
                gram.text = sample(<uint8_t*>gram.phrase + offset, self.gram_size)
                self.may_match[gram.text * SEEDS[0] >> (64 - FILTER_BITS)] = True
                self.count += 1

    cdef int groups_in(self, const uint8_t* data, Py_ssize_t size) noexcept:
        cdef Py_ssize_t index, start, at = 0
        cdef uint64_t text
        cdef Gram* gram
        cdef int found = 0
        while at + self.gram_size <= size:
            text = sample(data + at, self.gram_size)
            if self.may_match[text * SEEDS[0] >> (64 - FILTER_BITS)]:
                for index in range(self.count):
                    gram = &self.grams[index]
                    start = at - gram.offset
                    if gram.text == text and 0 <= start <= size - gram.size and says(data + start, gram):
                        found |= gram.group
            at += self.stride
        return found


cdef inline uint64_t sample(const uint8_t* data, Py_ssize_t size) noexcept:
    return (load(data) | EACH_BYTE(0x20)) << 8 * (8 - size)


cdef inline bint says(const uint8_t* data, Gram* gram) noexcept:
    cdef Py_ssize_t at
    for at in range(gram.size):
        if (data[at] | 0x20 if c'A' <= data[at] <= c'Z' else data[at]) != <uint8_t>gram.phrase[at]:
            return False
    return True


@cython.final
cdef class Endings:
    """A quick test that rules out most lines whose lower case ends in none of some strings."""

    cdef Sieve sieve

    def __cinit__(self, endings):
        cdef bytes tail
        for ending in endings:
            tail = ending.encode()
            tail = tail[max(len(tail) - 8, 0):]
            hold(&self.sieve, combine(int.from_bytes(tail, "little") | EACH_BYTE(0x20) >> 64 - 8 * len(tail), 0))

    cdef bint may_end(self, const uint8_t* data, Py_ssize_t size) noexcept:
        cdef uint64_t tail = load(data + size - 8)
        cdef Py_ssize_t shift
        cdef bint found = tail & EACH_BYTE(0x80) != 0  # only Python knows the lower case of other letters
        for shift in range(0, 64, 8):
            found |= may_hold(&self.sieve, combine((tail | EACH_BYTE(0x20)) >> shift, 0))
        return found
