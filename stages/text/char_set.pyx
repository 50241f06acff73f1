# cython: boundscheck=False, wraparound=False, auto_pickle=False
"""A search for any of a set of characters, at many times the speed of a regular expression's class."""

include "char_table.pxi"

cdef extern from "Python.h":
    bint PyUnicode_IS_ASCII(object text)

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

    def find(self, str text not None, Py_ssize_t start=0):
        """The index of the first member from `start` on, or -1."""
        return find_in(self, text, max(start, 0))

    def surroundings(self, str text not None, Py_ssize_t margin):
        """The text without the characters that are more than `margin` away from every member."""
        cdef list pieces = []
        cdef Py_ssize_t start, end = 0, at = find_in(self, text, 0)
        margin = min(max(margin, 0), len(text))
        while at >= 0:
            start = max(at - margin, 0)
            while at >= 0 and (end <= start or at - margin <= end):
                end = at + margin + 1
                at = find_in(self, text, at + 1)
            pieces.append(text[start:end])
        return "".join(pieces)


cdef Py_ssize_t find_in(CharSet chars, str text, Py_ssize_t start) except -2:
    if PyUnicode_IS_ASCII(text):
        return -1
    if PyUnicode_KIND(text) == 1:
        return find_member(chars, <uint8_t*>PyUnicode_DATA(text), start, len(text))
    if PyUnicode_KIND(text) == 2:
        return find_member(chars, <uint16_t*>PyUnicode_DATA(text), start, len(text))
    return find_member(chars, <uint32_t*>PyUnicode_DATA(text), start, len(text))


cdef inline bint is_ascii_block(const unit* codes) noexcept:
    cdef Py_ssize_t at
    cdef unit highest = 0
    for at in range(BLOCK):
        highest = max(highest, codes[at])
    return highest < 0x80


cdef Py_ssize_t find_member(CharSet chars, const unit* text, Py_ssize_t first, Py_ssize_t length) except -2:
    cdef const uint32_t* entries = chars.entries
    cdef Py_ssize_t start, at
    for start from first <= start < length by BLOCK:
        if start + BLOCK <= length and is_ascii_block(text + start):
            continue
        for at in range(start, min(start + BLOCK, length)):
            if (entries[text[at]] or chars.learn(text[at])) & MEMBER:
                return at
    return -1
