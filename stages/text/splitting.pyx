# cython: boundscheck=False, wraparound=False, cdivision=True, auto_pickle=False
"""A text's words as hashes, for rules whose words are simply the runs between certain characters."""

cimport cython

import os

include "char_table.pxi"

cpdef enum:  # what a character is to a word
    GAP = 1  # it parts words
    EDGE = 2  # at a word's start or end, it is left out of the hash
    LETTER = 4
    FILLER = 8  # a run of nothing else is no word

cdef enum:
    SOLID = 16  # neither a gap nor a filler

# Words are compared by 64-bit hash. The seeds are random, so that no text can be made to collide.
cdef uint64_t SEED = int.from_bytes(os.urandom(8)), FACTOR = int.from_bytes(os.urandom(8)) | 1

cdef struct Word:
    uint64_t key
    uint32_t length, flags


cdef inline uint64_t extended(uint64_t key, uint64_t code) noexcept:
    key = (key ^ (code + SEED)) * FACTOR
    return key << 29 | key >> 35


cdef size_t slots_for(size_t keys) noexcept:
    cdef size_t slots = 16
    while slots < 2 * keys:
        slots *= 2
    return slots


cdef inline size_t slot_of(const uint64_t* keys, size_t slots, uint64_t key) noexcept:
    """The key's slot in a hash table, or else the empty one for it, which holds 0."""
    cdef size_t slot = key & (slots - 1)
    while keys[slot] * (keys[slot] != key):
        slot = (slot + 1) & (slots - 1)
    return slot


cdef class Splitter(CharTable):
    """Splits texts. `role_of` gives the character to hash in place of one, such as its lower case, and its flags."""

    cdef object role_of

    def __init__(self, role_of):
        self.role_of = role_of

    cdef tuple describe(self, str char):
        hashed, flags = self.role_of(char)
        return hashed, flags if flags & (GAP | FILLER) else flags | SOLID

    def __call__(self, str text not None):
        cdef Words words = Words.__new__(Words)
        words.all = <Word*>allocate(len(text) // 2 + 1, sizeof(Word), zeroed=False)
        if PyUnicode_KIND(text) == 1:
            words.count = split(self, <uint8_t*>PyUnicode_DATA(text), len(text), words.all)
        elif PyUnicode_KIND(text) == 2:
            words.count = split(self, <uint16_t*>PyUnicode_DATA(text), len(text), words.all)
        else:
            words.count = split(self, <uint32_t*>PyUnicode_DATA(text), len(text), words.all)
        return words


cdef Py_ssize_t split(Splitter table, const unit* text, Py_ssize_t size, Word* words) except -1:
    """It has no branch for the ends of words, which can't be predicted."""
    cdef const uint32_t* entries = table.entries
    cdef Py_ssize_t at, count = 0
    cdef uint64_t inside, edge, running = 0, key = 0
    cdef uint32_t entry, length = 0, flags = 0
    for at in range(size):
        entry = entries[text[at]] or table.learn(text[at])
        words[count] = Word(key, length, flags)
        count += entry & GAP & flags // SOLID
        inside, edge = <uint64_t>(entry & GAP) - 1, -<uint64_t>(entry // EDGE & 1)  # each all ones, or 0
        running = extended(running, entry >> 8) & inside & ~(edge & -<uint64_t>(key == 0))
        key = running & ~edge | key & edge
        length, flags = (length + 1) & inside, (flags | entry) & inside
    words[count] = Word(key, length, flags)
    return count + (flags & SOLID != 0)


@cython.final
cdef class Words:
    """The words of one text."""

    cdef Word* all
    cdef Py_ssize_t count

    def __dealloc__(self):
        free(self.all)

    def __len__(self):
        return self.count

    def totals(self):
        """The characters in all the words, and the words with a letter."""
        cdef Py_ssize_t at, chars = 0, with_a_letter = 0
        for at in range(self.count):
            chars += self.all[at].length
            with_a_letter += self.all[at].flags & LETTER != 0
        return chars, with_a_letter

    def chars_in_repeats(self, Py_ssize_t n):
        """The characters of the words that lie in any occurrence of an n-gram that occurs twice or more."""
        if not 0 < n < self.count:
            return 0
        cdef Py_ssize_t at, until = 0, chars = 0, grams = self.count - n + 1
        cdef size_t slot, slots = slots_for(grams)
        cdef uint64_t* keys = <uint64_t*>allocate(slots, 17)
        cdef size_t* gram_slots = <size_t*>(keys + slots)
        cdef uint8_t* is_repeated = <uint8_t*>(gram_slots + slots)
        cdef uint64_t key, run = 0, oldest_factor = 1
        for at in range(n - 1):
            run = run * FACTOR + self.all[at].key
            oldest_factor *= FACTOR
        for at in range(grams):
            run = run * FACTOR + self.all[at + n - 1].key
            key = extended(run, 0)
            slot = gram_slots[at] = slot_of(keys, slots, key)
            is_repeated[slot], keys[slot] = keys[slot] != 0, key
            run -= self.all[at].key * oldest_factor
        for at in range(self.count):
            if at < grams and is_repeated[gram_slots[at]]:
                until = at + n
            chars += self.all[at].length * (at < until)
        free(keys)
        return chars


@cython.final
cdef class Lexicon:
    """Words that each have `columns` weights, which are summed over a text."""

    cdef uint64_t* keys
    cdef uint32_t* rows  # for each slot; 0, a row of zeros, if it is empty
    cdef double* weights
    cdef size_t slots, columns

    def __cinit__(self, dict weights not None, uint8_t columns=1):
        cdef uint64_t key
        cdef size_t slot, column, row = 0
        cdef Py_UCS4 char
        self.slots, self.columns = slots_for(len(weights) + 1024), columns
        self.keys = <uint64_t*>allocate(self.slots, 8)
        self.rows = <uint32_t*>allocate(self.slots, 4)
        self.weights = <double*>allocate((len(weights) + 1) * columns, 8)
        for word, own in weights.items():
            key, row = 0, row + 1
            for char in <str?>word:
                key = extended(key, char)
            if key:
                slot = slot_of(self.keys, self.slots, key)
                self.keys[slot], self.rows[slot] = key, row
                for column in range(columns):
                    self.weights[row * columns + column] = own[column]

    def __dealloc__(self):
        free(self.keys)
        free(self.rows)
        free(self.weights)

    def weigh(self, Words words not None):
        """How many of the words are in the lexicon, and the sum of each column over them."""
        cdef Py_ssize_t at, known = 0
        cdef size_t column
        cdef double total
        cdef uint32_t* found = <uint32_t*>allocate(words.count, 4, zeroed=False)
        for at in range(words.count):
            found[known] = self.rows[slot_of(self.keys, self.slots, words.all[at].key)]
            known += found[known] != 0
        try:
            totals = []
            for column in range(self.columns):
                total = 0
                for at in range(known):
                    total += self.weights[found[at] * self.columns + column]
                totals.append(total)
            return known, totals
        finally:
            free(found)
