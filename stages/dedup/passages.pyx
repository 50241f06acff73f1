# cython: boundscheck=False, wraparound=False
"""A text's words as `substring_dedup` counts them, and a 128-bit hash of each window of them."""

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.unicode cimport PyUnicode_DATA, PyUnicode_KIND, PyUnicode_READ
from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from .word_chars import kind_in_passage

include "word_chars.pxi"

cdef struct Word:
    uint64_t hash
    Py_ssize_t start, end

cdef uint8_t kinds[0x110000]
cdef uint64_t[2] STEPS = [0x9E3779B97F4A7C15, 0xD1342543DE82EF95]


cdef inline uint64_t mix(uint64_t value) noexcept:
    value = (value ^ (value >> 32)) * <uint64_t>0xD6E8FEB86659FD93
    return value ^ (value >> 32)


cdef class WordSpans:
    """The words of a text: runs of characters between blanks, or short runs of a script without spaces."""

    cdef Word* words
    cdef Py_ssize_t count

    def __cinit__(self, str text not None):
        self.words = <Word*>PyMem_Malloc((len(text) + 1) * sizeof(Word))  # only the used pages take memory
        if self.words == NULL:
            raise MemoryError
        cdef int width = PyUnicode_KIND(text), kind, within = GAP
        cdef void* data = PyUnicode_DATA(text)
        cdef Word* word = self.words
        cdef Py_ssize_t at
        cdef uint32_t code
        for at in range(len(text)):
            code = PyUnicode_READ(width, data, at)
            if kinds[code] == UNKNOWN:
                kinds[code] = kind_in_passage(chr(code))
            kind = kinds[code]
            if kind == within and kind in (LETTER, UNTIL_MARK):
                word.hash, word.end = mix(word.hash + code), at + 1
            elif kind == MARK and within != GAP:
                word.hash, word.end = mix(word.hash + code), at + 1
                within = ALONE if within == UNTIL_MARK else within
            elif kind == GAP:
                within = GAP
            elif kind != INVISIBLE:
                word = self.words + self.count
                self.count += 1
                word[0] = Word(mix(STEPS[0] + code), at, at + 1)
                within = LETTER if kind == MARK else kind
            elif within != GAP:  # it goes with its word, as an emoji's variation selector must
                word.end = at + 1

    def __dealloc__(self):
        PyMem_Free(self.words)

    def __len__(self):
        return self.count

    def span(self, Py_ssize_t number):
        """Where a word starts and ends in the text."""
        if not 0 <= number < self.count:
            raise IndexError(number)
        return self.words[number].start, self.words[number].end

    def windows(self, Py_ssize_t size):
        """16 bytes for each run of `size` words, in order: two rolling hashes."""
        if size < 1:
            raise ValueError("a window needs a word")
        if self.count < size:
            return b""
        keys = PyBytes_FromStringAndSize(NULL, 16 * (self.count - size + 1))
        cdef char* out = PyBytes_AS_STRING(keys)
        cdef uint64_t step, window, oldest_factor, value
        cdef Py_ssize_t half, at
        for half in range(2):
            step, window, oldest_factor = STEPS[half], 0, 1
            for at in range(size - 1):
                window = window * step + mix(self.words[at].hash ^ step)
                oldest_factor *= step
            for at in range(self.count - size + 1):
                window = window * step + mix(self.words[at + size - 1].hash ^ step)
                value = mix(window)
                memcpy(out + 16 * at + 8 * half, &value, 8)
                window -= mix(self.words[at].hash ^ step) * oldest_factor
        return keys
