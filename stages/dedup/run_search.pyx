# cython: boundscheck=False, wraparound=False
"""The search for a document's runs of words in a RunIndex."""

from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memcpy


def find_runs(bytes hashes not None, const uint64_t[::1] known not None, const uint8_t[::1] bloom not None):
    """Each match, as its place in `hashes` and its place in the sorted `known`.

    `bloom` has a bit for the low bits of each known hash, which rules out most others without a search.
    """
    cdef const char* given = hashes
    cdef uint64_t value, mask = bloom.shape[0] - 1
    cdef Py_ssize_t place, low, high, middle
    cdef list found = []
    for place in range(len(hashes) // 8 if bloom.shape[0] else 0):
        memcpy(&value, given + 8 * place, 8)
        if not bloom[value >> 3 & mask] >> (value & 7) & 1:
            continue
        low, high = 0, known.shape[0]
        while low < high:
            middle = (low + high) // 2
            if known[middle] < value:
                low = middle + 1
            else:
                high = middle
        while low < known.shape[0] and known[low] == value:
            found.append((place, low))
            low += 1
    return found
