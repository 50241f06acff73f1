# cython: boundscheck=False, wraparound=False, cdivision=True, auto_pickle=False
"""Finds the few lines whose shape may be boilerplate's, so that patterns are tried on those alone."""

include "../text/char_table.pxi"

cpdef enum:  # what a character is to a line
    BLANK = 1
    SYMBOL = 2
    SEPARATOR = 4  # of a menu's items
    DASH = 8  # a separator if it follows a blank


cdef class OddLines(CharTable):
    """Finds lines that are short, mostly symbols, or have a separator. `flags_of` describes a character."""

    cdef object flags_of

    def __init__(self, flags_of):
        self.flags_of = flags_of

    cdef tuple describe(self, str char):
        return char, self.flags_of(char)

    def find(self, str text not None, Py_ssize_t min_chars, double max_symbol_share):
        """By index in `text.split("\n")`, each such line's symbols and its characters that aren't blank."""
        if PyUnicode_KIND(text) == 1:
            return find(self, <uint8_t*>PyUnicode_DATA(text), len(text), min_chars, max_symbol_share)
        if PyUnicode_KIND(text) == 2:
            return find(self, <uint16_t*>PyUnicode_DATA(text), len(text), min_chars, max_symbol_share)
        return find(self, <uint32_t*>PyUnicode_DATA(text), len(text), min_chars, max_symbol_share)


cdef dict find(OddLines table, const unit* text, Py_ssize_t size, Py_ssize_t min_chars, double max_symbol_share):
    cdef const uint32_t* entries = table.entries
    cdef Py_ssize_t symbols, visible, at = 0, index = 0
    cdef uint32_t entry, before, separators
    cdef dict found = {}
    while at < size:
        symbols = visible = before = separators = 0
        while at < size and text[at] != c'\n':
            entry = entries[text[at]] or table.learn(text[at])
            visible += ~entry & BLANK
            symbols += entry // SYMBOL & 1
            separators |= entry & (SEPARATOR | DASH * (before & BLANK))
            before = entry
            at += 1
        if visible and (separators or visible < min_chars or symbols / <double>visible > max_symbol_share):
            found[index] = symbols, visible
        at, index = at + 1, index + 1
    return found
