# cython: boundscheck=False, wraparound=False, cdivision=True
"""Runs of words as 64-bit hashes, their MinHash bands, and their Jaccard similarity."""

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cpython.mem cimport PyMem_Calloc, PyMem_Free, PyMem_Malloc
from cpython.unicode cimport PyUnicode_DATA, PyUnicode_KIND
from libc.stdint cimport UINT64_MAX, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from ..text.normal_forms import normalized
from .word_chars import describe

ctypedef fused unit:
    uint8_t
    uint16_t
    uint32_t

include "word_chars.pxi"

cdef struct Char:
    uint64_t factor  # with `term`: what its case-folded form does to a word's hash
    uint64_t term
    uint8_t kind
    uint8_t may_compose
    uint8_t is_usual  # a GAP or a LETTER that NFC leaves alone

cdef uint64_t STEP = 0x9E3779B97F4A7C15
cdef Char* chars = <Char*>allocate(0x110000, sizeof(Char))  # only the pages that are used take memory


cdef void* allocate(size_t count, size_t size) except NULL:
    cdef void* memory = PyMem_Calloc(count + 1, size)
    if memory == NULL:
        raise MemoryError
    return memory


cdef inline uint64_t mix(uint64_t value) noexcept:
    """The finaliser of SplitMix64."""
    value = (value ^ (value >> 30)) * <uint64_t>0xBF58476D1CE4E5B9
    value = (value ^ (value >> 27)) * <uint64_t>0x94D049BB133111EB
    return value ^ (value >> 31)


cdef int look_up_char(uint32_t code) except -1:
    cdef uint64_t factor = 1, term = 0
    kind, folded, may_compose = describe(chr(code))
    for char in folded:
        factor *= STEP
        term = term * STEP + mix(STEP + <uint64_t>ord(char))
    if kind == GAP:  # so that the next word starts from nothing
        factor = term = 0
    chars[code] = Char(factor, term, kind, may_compose, kind <= LETTER and not may_compose)
    return 0


cdef Py_ssize_t hash_words(const unit* text, Py_ssize_t length, uint64_t* words, bint* may_compose) except -1:
    """Write a hash of each word to `words`, and return how many there are."""
    cdef Py_ssize_t at = 0, count = 0
    cdef uint64_t word = 0
    cdef int within = GAP
    cdef const Char* table = chars
    cdef const Char* char_
    may_compose[0] = False
    while at < length:
        if within != ALONE:
            # The usual characters take no branch, as the ends of words can't be predicted.
            while at < length and (char_ := &table[text[at]]).is_usual:
                words[count] = word
                count += within > char_.kind
                word = word * char_.factor + char_.term
                within = char_.kind
                at += 1
            if at == length:
                break
        char_ = &table[text[at]]
        if char_.kind == UNKNOWN:
            look_up_char(text[at])
        may_compose[0] |= char_.may_compose
        if (char_.kind == MARK and within != GAP) or char_.kind == within == LETTER:
            word = word * char_.factor + char_.term
        elif char_.kind != INVISIBLE:
            words[count] = word
            count += within != GAP
            word = char_.term
            within = LETTER if char_.kind == MARK else char_.kind
        at += 1
    words[count] = word
    return count + (within != GAP)


cdef Py_ssize_t words_of(str text, uint64_t* words, bint* may_compose) except -1:
    if PyUnicode_KIND(text) == 1:
        return hash_words(<uint8_t*>PyUnicode_DATA(text), len(text), words, may_compose)
    if PyUnicode_KIND(text) == 2:
        return hash_words(<uint16_t*>PyUnicode_DATA(text), len(text), words, may_compose)
    return hash_words(<uint32_t*>PyUnicode_DATA(text), len(text), words, may_compose)


def shingles(str text not None, Py_ssize_t size, bint is_composed=False):
    """A hash of each run of `size` words, in order, at 8 bytes each."""
    if size < 1:
        raise ValueError("a shingle needs a word")
    cdef uint64_t* words = <uint64_t*>PyMem_Malloc(8 * (len(text) + 1))  # most of it is never touched
    if words == NULL:
        raise MemoryError
    cdef Py_ssize_t at, count
    cdef bint may_compose
    try:
        count = words_of(text, words, &may_compose)
        if may_compose and not is_composed and (composed := normalized("NFC", text)) != text:
            return shingles(composed, size, True)
        for at in range(count):
            words[at] = mix(words[at])
        return hash_runs(<char*>words, count, size)
    finally:
        PyMem_Free(words)


def runs_of(bytes words not None, Py_ssize_t size):
    """A hash of each run of `size` in `shingles(text, 1)`, for a caller that needs runs of several sizes."""
    if size < 1:
        raise ValueError("a shingle needs a word")
    return hash_runs(words, len(words) // 8, size)


cdef bytes hash_runs(const char* words, Py_ssize_t count, Py_ssize_t size):
    """A rolling hash of each run of `size` word hashes."""
    if count < size:
        return b""
    runs = PyBytes_FromStringAndSize(NULL, 8 * (count - size + 1))
    cdef char* out = PyBytes_AS_STRING(runs)
    cdef uint64_t run = 0, oldest_factor = 1, value
    cdef Py_ssize_t at
    for at in range(size - 1):
        run = run * STEP + hash_at(words, at)
        oldest_factor *= STEP
    for at in range(count - size + 1):
        run = run * STEP + hash_at(words, at + size - 1)
        value = mix(run)
        memcpy(out + 8 * at, &value, 8)
        run -= hash_at(words, at) * oldest_factor
    return runs


cdef inline uint64_t hash_at(const char* hashes, Py_ssize_t at) noexcept:
    cdef uint64_t value
    memcpy(&value, hashes + 8 * at, 8)
    return value


cdef void find_minima(const char* hashes, Py_ssize_t count, uint64_t* lowest, uint64_t size) noexcept:
    """Fill `size` bins, each with a value on which two sets agree with the chance of their similarity.

    This is Dahlgaard, Knudsen and Thorup's fast similarity sketching. In each round every shingle falls into one
    bin, and a bin keeps the least value of its earliest round. So a long text takes one round, and not `size`.
    """
    cdef uint64_t round_, value, bin_, empty = size
    cdef Py_ssize_t at
    for bin_ in range(size):
        lowest[bin_] = UINT64_MAX
    for round_ in range(2 * size):
        for at in range(count):
            value = mix(hash_at(hashes, at) + round_ * STEP) if round_ else hash_at(hashes, at)
            bin_ = (value >> 32) * size >> 32 if round_ < size else round_ - size  # so that none stays empty
            empty -= lowest[bin_] == UINT64_MAX
            lowest[bin_] = min(lowest[bin_], round_ << 32 | <uint32_t>value)
        if not empty:
            return


def band_keys(bytes hashes not None, uint16_t bands, uint16_t rows):
    """16 bytes for each band: a hash of its number and its rows' lowest values."""
    cdef Py_ssize_t size = <Py_ssize_t>bands * rows, at, band
    keys = PyBytes_FromStringAndSize(NULL, 16 * <Py_ssize_t>bands)
    cdef uint64_t* lowest = <uint64_t*>allocate(size, 8)
    cdef uint64_t key[2]
    find_minima(hashes, len(hashes) // 8, lowest, size)
    for band in range(bands):
        key[0], key[1] = mix(STEP + band), mix(STEP - band - 1)
        for at in range(band * rows, (band + 1) * rows):
            key[0], key[1] = mix(key[0] ^ lowest[at]), mix(key[1] + lowest[at])
        memcpy(PyBytes_AS_STRING(keys) + 16 * band, key, 16)
    PyMem_Free(lowest)
    return keys


def jaccard(bytes some not None, bytes others not None):
    """The Jaccard similarity of two sets of shingles. A shingle may be listed more than once."""
    cdef Py_ssize_t sizes[2]
    sizes[0], sizes[1] = len(some) // 8, len(others) // 8
    if some == others or not sizes[0] + sizes[1]:
        return 1.0
    cdef size_t slots = 16, slot
    while slots < 2 * <size_t>(sizes[0] + sizes[1]):
        slots *= 2
    cdef uint64_t* table = <uint64_t*>allocate(slots, 9)
    cdef uint8_t* owners = <uint8_t*>(table + slots)  # a bit for each set
    cdef Py_ssize_t at, side, either = 0, both = 0
    cdef const char* hashes
    cdef uint64_t value
    for side in range(2):
        hashes = PyBytes_AS_STRING(others if side else some)
        for at in range(sizes[side]):
            value = hash_at(hashes, at)
            slot = value & (slots - 1)
            while owners[slot] and table[slot] != value:
                slot = (slot + 1) & (slots - 1)
            either += owners[slot] == 0
            both += side == 1 and owners[slot] == 1
            table[slot] = value
            owners[slot] |= 1 << side
    PyMem_Free(table)
    return both / <double>either
