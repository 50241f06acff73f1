# Growing buffers, a hash table, and tests on bytes.

cimport cython
from cpython.mem cimport PyMem_Calloc, PyMem_Free, PyMem_Realloc
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.stdint cimport int8_t, int32_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memchr, memcpy, memmove, memset, strcmp, strlen, strncmp, strpbrk, strstr

import os

ctypedef const uint8_t* Text  # UTF-8 that ends at a zero, or at a second pointer

cdef uint64_t EMPTY_HASH = 0xCBF29CE484222325
# Random, so that no page can choose names that collide. Results don't depend on it.
cdef uint64_t _SLOT_MULTIPLIER = int.from_bytes(os.urandom(8)) | 1


cdef inline bint is_space(uint8_t byte) noexcept:
    return byte == c' ' or byte == c'\n' or byte == c'\t' or byte == c'\r' or byte == c'\f'


cdef inline bint is_digit(uint8_t byte) noexcept:
    return c'0' <= byte <= c'9'


cdef inline bint is_upper(uint8_t byte) noexcept:
    return c'A' <= byte <= c'Z'


cdef inline bint is_lower(uint8_t byte) noexcept:
    return c'a' <= byte <= c'z'


cdef inline bint is_letter(uint8_t byte) noexcept:
    return is_lower(byte | 0x20)


cdef inline bint is_alnum(uint8_t byte) noexcept:
    return is_letter(byte) or is_digit(byte)


cdef inline uint8_t lower(uint8_t byte) noexcept:
    return byte | 0x20 if is_upper(byte) else byte


cdef inline uint64_t mix(uint64_t hashed, uint64_t value) noexcept:
    """One step of FNV-1a."""
    return (hashed ^ value) * 0x100000001B3ULL


cdef inline uint64_t hash_lower(Text start, Text end) noexcept:
    cdef uint64_t hashed = EMPTY_HASH
    while start < end:
        hashed = mix(hashed, lower(start[0]))
        start += 1
    return hashed


cdef inline Text text_end(Text text) noexcept:
    return text + strlen(<const char*>text)


cdef inline Text find_byte(Text start, Text end, uint8_t byte) noexcept:
    """The first place of `byte`, or `end`."""
    cdef Text found = <Text>memchr(start, byte, end - start)
    return found if found else end


cdef inline Text skip_spaces(Text at, Text end) noexcept:
    while at < end and is_space(at[0]):
        at += 1
    return at


cdef inline Text trim_spaces(Text start, Text end) noexcept:
    while start < end and is_space((end - 1)[0]):
        end -= 1
    return end


cdef inline bint starts_with(Text start, Text end, const char* word) noexcept:
    """Whether the text begins with a lower-case `word`, in any case."""
    while word[0]:
        if start == end or lower(start[0]) != word[0]:
            return False
        start += 1
        word += 1
    return True


cdef inline bint equals(Text start, Text end, const char* word) noexcept:
    return end - start == <Py_ssize_t>strlen(word) and starts_with(start, end, word)


cdef inline bint contains(Text start, Text end, const char* word) noexcept:
    while start < end and not starts_with(start, end, word):
        start += 1
    return start < end


@cython.final
cdef class Buffer:
    """Bytes that grow at the end. Growth moves `data`."""

    cdef uint8_t* data
    cdef Py_ssize_t size, _capacity

    def __cinit__(self):
        self._grow(256)

    def __dealloc__(self):
        PyMem_Free(self.data)

    cdef int _grow(self, Py_ssize_t capacity) except -1:
        cdef void* moved = PyMem_Realloc(self.data, capacity)
        if moved == NULL:
            raise MemoryError
        self.data, self._capacity = <uint8_t*>moved, capacity
        return 0

    cdef inline int reserve(self, Py_ssize_t more) except -1:
        if self.size + more > self._capacity:
            self._grow(max(self.size + more, 2 * self._capacity))
        return 0

    cdef inline void* zeros(self, Py_ssize_t count) except NULL:
        """Append `count` zero bytes, and return their address."""
        self.reserve(count)
        self.size += count
        return memset(self.data + self.size - count, 0, count)

    cdef inline int put(self, uint8_t byte) except -1:
        self.reserve(1)
        self.data[self.size] = byte
        self.size += 1
        return 0

    cdef inline int extend(self, Text start, Text end) except -1:
        self.reserve(end - start)
        memcpy(self.data + self.size, start, end - start)
        self.size += end - start
        return 0

    cdef inline int write(self, const char* text) except -1:
        return self.extend(<Text>text, text_end(<Text>text))

    cdef inline int insert(self, Py_ssize_t place, uint8_t byte) except -1:
        self.reserve(1)
        memmove(self.data + place + 1, self.data + place, self.size - place)
        self.data[place] = byte
        self.size += 1
        return 0

    cdef inline uint8_t last(self) noexcept:
        return self.data[self.size - 1] if self.size else 0

    cdef inline str decoded(self):
        return PyUnicode_DecodeUTF8(<char*>self.data, self.size, "replace")


cdef struct Slot:
    uint64_t key
    int32_t rank  # the key's number plus one; 0 in a free slot


@cython.final
cdef class Index:
    """A hash table that numbers 64-bit keys from 0, in the order in which they were added."""

    cdef Slot* _slots
    cdef int _bits
    cdef int32_t count

    def __cinit__(self):
        self._resize(7)

    def __dealloc__(self):
        PyMem_Free(self._slots)

    cdef int _resize(self, int bits) except -1:
        cdef Slot* old = self._slots
        cdef Slot* new = <Slot*>PyMem_Calloc(<size_t>1 << bits, sizeof(Slot))
        cdef Py_ssize_t at, old_size = <Py_ssize_t>1 << self._bits if old else 0
        if new == NULL:
            raise MemoryError
        self._slots, self._bits = new, bits
        for at in range(old_size):
            if old[at].rank:
                self._slot(old[at].key)[0] = old[at]
        PyMem_Free(old)
        return 0

    cdef inline Slot* _slot(self, uint64_t key) noexcept:
        cdef size_t at = (key * _SLOT_MULTIPLIER) >> (64 - self._bits)
        while self._slots[at].rank and self._slots[at].key != key:
            at = (at + 1) & ((<size_t>1 << self._bits) - 1)
        return &self._slots[at]

    cdef inline int32_t find(self, uint64_t key) noexcept:
        """The key's number, or -1."""
        return self._slot(key).rank - 1

    cdef inline int32_t add(self, uint64_t key) except -1:
        cdef Slot* slot = self._slot(key)
        if slot.rank:
            return slot.rank - 1
        self.count += 1
        slot.key, slot.rank = key, self.count
        if self.count >> (self._bits - 2):
            self._resize(self._bits + 2)
        return self.count - 1


cdef Index index_of(names):
    cdef Index index = Index()
    cdef bytes name
    for name in map(str.encode, names):
        index.add(hash_lower(name, <Text>name + len(name)))
    return index
