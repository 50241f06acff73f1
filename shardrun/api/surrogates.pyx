"""Halves of surrogate pairs, which JSON's escapes and Python's strings can hold, and UTF-8 can't."""

from cpython.unicode cimport PyUnicode_DATA, PyUnicode_GET_LENGTH, PyUnicode_KIND
from libc.stdint cimport uint16_t, uint32_t

import re

ctypedef fused unit:
    uint16_t
    uint32_t


cdef bint has_surrogate(const unit* codes, Py_ssize_t length) noexcept:
    cdef unit found = 0
    cdef Py_ssize_t at
    for at in range(length):  # with no early end, so that the compiler vectorises it
        found |= codes[at] >> 11 == 0xD800 >> 11
    return found


def without_surrogates(text):
    """The text with U+FFFD for each surrogate. A text that has none is returned as it is, and quickly."""
    if not isinstance(text, str):
        raise TypeError(f"a text must be a string, and this one is {type(text).__name__}")
    cdef bint found = False
    if PyUnicode_KIND(text) == 2:
        found = has_surrogate(<uint16_t*>PyUnicode_DATA(text), PyUnicode_GET_LENGTH(text))
    elif PyUnicode_KIND(text) == 4:
        found = has_surrogate(<uint32_t*>PyUnicode_DATA(text), PyUnicode_GET_LENGTH(text))
    return re.sub(r"[\ud800-\udfff]", "\ufffd", text) if found else text
