# cython: boundscheck=False, wraparound=False, auto_pickle=False
"""`str.translate` for single characters, at twenty times its speed on text that isn't ASCII."""

from cpython.unicode cimport PyUnicode_FromKindAndData
from libc.string cimport memset

from collections import defaultdict

include "char_table.pxi"


cdef class Translation(CharTable):
    """Replaces each character of a text with the one that `replacement` gives for it."""

    cdef object replacement

    def __init__(self, replacement):
        self.replacement = replacement

    cdef tuple describe(self, str char):
        return self.replacement(char), 0

    def __call__(self, str text not None):
        cdef uint32_t* out = <uint32_t*>allocate(len(text), 4, zeroed=False)
        try:
            if PyUnicode_KIND(text) == 1:
                translate(self, <uint8_t*>PyUnicode_DATA(text), len(text), out)
            elif PyUnicode_KIND(text) == 2:
                translate(self, <uint16_t*>PyUnicode_DATA(text), len(text), out)
            else:
                translate(self, <uint32_t*>PyUnicode_DATA(text), len(text), out)
            return PyUnicode_FromKindAndData(4, out, len(text))
        finally:
            free(out)


def census(str kinds not None):
    """How often each character occurs in an ASCII text, by character."""
    if not kinds.isascii():
        raise ValueError("the text is not ASCII")
    cdef const uint8_t* chars = <uint8_t*>PyUnicode_DATA(kinds)
    cdef Py_ssize_t at, total
    cdef Py_ssize_t counts[4][128]  # in four parts, or each step would wait for the one before
    memset(counts, 0, sizeof(counts))
    for at in range(len(kinds)):
        counts[at & 3][chars[at]] += 1
    found = defaultdict(int)
    for at in range(128):
        if total := counts[0][at] + counts[1][at] + counts[2][at] + counts[3][at]:
            found[chr(at)] = total
    return found


cdef int translate(Translation table, const unit* text, Py_ssize_t length, uint32_t* out) except -1:
    cdef const uint32_t* entries = table.entries
    cdef Py_ssize_t at
    for at in range(length):
        out[at] = (entries[text[at]] or table.learn(text[at])) >> 8
    return 0
