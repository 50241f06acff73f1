# cython: boundscheck=False, wraparound=False, cdivision=True, auto_pickle=False
"""Finds the few lines whose shape may be boilerplate's, so that patterns are tried on those alone."""

include "../text/char_table.pxi"

cpdef enum:  # what a character is to a line
    BLANK = 1
    SYMBOL = 2
    SEPARATOR = 4  # of a menu's items
    DASH = 8  # a separator if it follows a blank

cdef enum:
    CUE = 16  # the character ends a phrase that is too short for the sieve
    WINDOW = 4  # the characters by which the sieve knows a phrase


cdef class OddLines(CharTable):
    """Finds the lines that are short or mostly symbols, or that may have a separator or one of `phrases`.

    `role_of` gives a character's lower case and its flags.
    """

    cdef object role_of, short_phrases
    cdef uint8_t sieve[1 << 16]

    def __init__(self, role_of, phrases):
        cdef uint32_t window = 0
        self.role_of, self.short_phrases = role_of, tuple([one for one in phrases if len(one) < WINDOW])
        for phrase in phrases:
            for char in phrase:
                window = window << 8 | <uint8_t>ord(char)
            self.sieve[place_of(window)] = CUE

    cdef tuple describe(self, str char):
        lowered, flags = self.role_of(char)
        return lowered, flags | CUE * any([phrase[len(phrase) - 1] == lowered for phrase in self.short_phrases])

    def find(self, str text not None, Py_ssize_t min_chars, double max_symbol_share):
        """By index in `text.split("\n")`: the line's symbols, the characters that aren't blank, and whether
        it may have a separator, and a phrase.
        """
        if PyUnicode_KIND(text) == 1:
            return find(self, <uint8_t*>PyUnicode_DATA(text), len(text), min_chars, max_symbol_share)
        if PyUnicode_KIND(text) == 2:
            return find(self, <uint16_t*>PyUnicode_DATA(text), len(text), min_chars, max_symbol_share)
        return find(self, <uint32_t*>PyUnicode_DATA(text), len(text), min_chars, max_symbol_share)


cdef inline uint32_t place_of(uint32_t window) noexcept:
    return <uint32_t>(window * 0x9E3779B1u) >> 16


cdef dict find(OddLines table, const unit* text, Py_ssize_t size, Py_ssize_t min_chars, double max_symbol_share):
    cdef const uint32_t* entries = table.entries
    cdef Py_ssize_t symbols, visible, at = 0, index = 0
    cdef uint32_t entry, before, seen, window = 0
    cdef dict found = {}
    while at < size:
        symbols = visible = before = seen = 0
        while at < size and text[at] != c'\n':
            entry = entries[text[at]] or table.learn(text[at])
            visible += ~entry & BLANK
            symbols += entry // SYMBOL & 1
            window = window << 8 | <uint8_t>(entry >> 8)
            seen |= entry & (SEPARATOR | CUE | DASH * (before & BLANK)) | table.sieve[place_of(window)]
            before = entry
            at += 1
        if visible and (seen or visible < min_chars or symbols / <double>visible > max_symbol_share):
            found[index] = symbols, visible, seen & (SEPARATOR | DASH) != 0, seen & CUE != 0
        at, index = at + 1, index + 1
    return found
