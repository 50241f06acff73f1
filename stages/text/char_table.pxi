# A table with a number for each character, filled in as characters are met.

from cpython.unicode cimport PyUnicode_DATA, PyUnicode_KIND
from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free, malloc

ctypedef fused unit:
    uint8_t
    uint16_t
    uint32_t

cdef enum:
    KNOWN = 0x80  # is set in every entry that has been filled in


cdef class CharTable:
    """An entry is a code point, shifted left by 8 bits, and some flags. A subclass says what they are."""

    cdef uint32_t* entries

    def __cinit__(self):
        self.entries = <uint32_t*>allocate(0x110000, 4)  # only the pages that are used take memory

    def __dealloc__(self):
        free(self.entries)

    cdef tuple describe(self, str char):
        raise NotImplementedError

    cdef uint32_t learn(self, uint32_t code) except 0:
        replacement, flags = self.describe(chr(code))
        self.entries[code] = <uint32_t>ord(replacement) << 8 | <uint8_t>flags | KNOWN
        return self.entries[code]


cdef void* allocate(size_t count, size_t size, bint zeroed=True) except NULL:
    cdef void* memory = calloc(count + 1, size) if zeroed else malloc((count + 1) * size)
    if memory == NULL:
        raise MemoryError
    return memory
