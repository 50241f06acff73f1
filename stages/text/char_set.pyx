# cython: boundscheck=False, wraparound=False, auto_pickle=False
"""A search for any of a set of characters, at many times the speed of a regular expression's class."""

include "char_table.pxi"

cdef enum:
    MEMBER = 1
    BLOCK = 16  # characters that are tested at once


cdef class CharSet(CharTable):
    """The characters outside ASCII that `is_member` accepts."""

    cdef object is_member

    def __init__(self, is_member):
        self.is_member = is_member

    cdef tuple describe(self, str char):
        return char, MEMBER * (not char.isascii() and bool(self.is_member(char)))

    def occurs_in(self, str text not None):
        if text.isascii():
            return False
        if PyUnicode_KIND(text) == 1:
            return has_member(self, <uint8_t*>PyUnicode_DATA(text), len(text))
        if PyUnicode_KIND(text) == 2:
            return has_member(self, <uint16_t*>PyUnicode_DATA(text), len(text))
        return has_member(self, <uint32_t*>PyUnicode_DATA(text), len(text))


cdef inline bint is_ascii_block(const unit* codes) noexcept:
    cdef Py_ssize_t at
    cdef unit highest = 0
    for at in range(BLOCK):
        highest = max(highest, codes[at])
    return highest < 0x80


cdef bint has_member(CharSet chars, const unit* text, Py_ssize_t length) except -1:
    cdef const uint32_t* entries = chars.entries
    cdef Py_ssize_t start, at
    for start from 0 <= start < length by BLOCK:
        if start + BLOCK <= length and is_ascii_block(text + start):
            continue
        for at in range(start, min(start + BLOCK, length)):
            if (entries[text[at]] or chars.learn(text[at])) & MEMBER:
                return True
    return False
