# cython: boundscheck=False, wraparound=False
"""All of `normalize_text` that needs no Unicode tables, in one pass."""

from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.unicode cimport PyUnicode_DATA, PyUnicode_FromKindAndData, PyUnicode_KIND
from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

cdef extern from *:
    int lowest_bit "__builtin_ctzll"(uint64_t word) noexcept

ctypedef fused unit:
    uint8_t
    uint16_t
    uint32_t

cdef enum:
    BLOCK = 16  # characters that are tested at once


def tidy(str text not None):
    """The text with plain line ends and no control characters, and whether it had any of those characters."""
    if PyUnicode_KIND(text) == 1:
        return tidy_units(text, <uint8_t*>PyUnicode_DATA(text), len(text))
    if PyUnicode_KIND(text) == 2:
        return tidy_units(text, <uint16_t*>PyUnicode_DATA(text), len(text))
    return tidy_units(text, <uint32_t*>PyUnicode_DATA(text), len(text))


cdef inline bint is_control(unit code) noexcept:
    """Whether this is a control character or a byte-order mark. It has no branch, so loops over it vectorise."""
    return (code < 0x20) | (<unit>(code - 0x7F) <= 0x9F - 0x7F) | (code == 0xFEFF)


cdef inline Py_ssize_t count_before_control(const unit* codes) noexcept:
    """How many of a block's characters come before its first control character."""
    cdef uint8_t flags[BLOCK]
    cdef uint64_t words[2]
    cdef Py_ssize_t at
    for at in range(BLOCK):
        flags[at] = is_control(codes[at])
    memcpy(words, flags, BLOCK)
    if not words[0] | words[1]:
        return BLOCK
    return lowest_bit(words[0]) >> 3 if words[0] else 8 + (lowest_bit(words[1]) >> 3)


cdef tuple tidy_units(str text, const unit* source, Py_ssize_t length):
    cdef unit* kept = <unit*>PyMem_Malloc(length * sizeof(unit))
    cdef Py_ssize_t plain, at = 0, size = 0
    cdef unit code
    cdef bint had_controls = False, had_returns = False
    if kept == NULL:
        raise MemoryError
    while at < length:
        if at + BLOCK <= length:
            memcpy(kept + size, source + at, BLOCK * sizeof(unit))
            plain = count_before_control(source + at)
            at, size = at + plain, size + plain
            if plain == BLOCK:
                continue
        code = source[at]
        at += 1
        if code == c'\r':
            had_returns, code = True, c'\n'
            at += at < length and source[at] == c'\n'
        if code == c'\n':
            while size and kept[size - 1] in (c' ', c'\t'):
                size -= 1
            if size >= 2 and kept[size - 1] == kept[size - 2] == c'\n':
                continue
        elif is_control(code) and code != c'\t':
            had_controls = True
            continue
        kept[size] = code
        size += 1
    try:
        if size == length and not had_returns:
            return text, False
        return PyUnicode_FromKindAndData(sizeof(unit), kept, size), had_controls
    finally:
        PyMem_Free(kept)
