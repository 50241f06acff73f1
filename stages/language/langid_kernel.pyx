# cython: boundscheck=False, wraparound=False, cdivision=True, initializedcheck=False, auto_pickle=False
"""py3langid's naive Bayes over byte n-grams, an excerpt of a text, and a census of its letters."""

cimport cython
from libc.math cimport exp, log1p, sqrt
from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t
from libc.string cimport memset

include "../text/char_table.pxi"

cdef extern from *:
    void prefetch "__builtin_prefetch"(const void *address) noexcept

cpdef enum:
    # These two suit py3langid 0.4. Being constants, they let the compiler keep the loops' arrays in registers.
    MAX_CLASSES = 144
    MAX_NGRAM = 6
    # A node of the trie is 32 bits: its base, whether its n-gram is a feature, and a byte for its label.
    # Its child for a byte is at its base plus that byte, if the node there has that label.
    # No two parents share a base. A leaf's base is 0, which is no parent's.
    BASE_SHIFT = 9
    IS_FEATURE = 1 << 8
    ROOT_BASE = 1

cdef enum:
    MAX_BYTES = 16384  # so that the sums fit in 32 bits
    MAX_ROWS = 257  # whose sum fits in 16 bits
    UNIT = 1024  # of the fixed-point weight that a feature's count gives it
    CACHE_LINE = 64
    ROWS_AHEAD = 12


@cython.final
cdef class NaiveBayes:
    """A double-array trie of n-grams, and a row of weights for each of its nodes: MAX_CLASSES bytes.

    A feature's log-likelihood is the class's floor, plus `step` times its byte. Overlapping n-grams count
    the same evidence many times, so a class's sum is scaled by `sharpness` over the root of the text's
    size. `log_odds` is added after that.
    """

    cdef bytes node_bytes
    cdef bytearray count_bytes
    cdef const uint8_t[::1] weights
    cdef Py_ssize_t classes
    cdef double step, sharpness
    cdef double priors[MAX_CLASSES]
    cdef double floors[MAX_CLASSES]
    cdef double log_odds[MAX_CLASSES]
    cdef double chances[MAX_CLASSES]
    cdef int32_t found[MAX_BYTES]

    def __cinit__(
        self,
        bytes nodes not None,
        const uint8_t[::1] weights not None,
        list priors not None,
        list floors not None,
        double step,
        double sharpness,
        list log_odds not None,
    ):
        cdef const uint32_t *node = <uint32_t *><char *>nodes
        cdef Py_ssize_t i, count = len(nodes) // sizeof(uint32_t)
        self.node_bytes, self.weights = nodes, weights
        self.classes, self.step, self.sharpness = len(priors), step, sharpness
        if not 0 < self.classes == len(floors) == len(log_odds) <= MAX_CLASSES:
            raise ValueError("The classes don't add up.")
        if count < ROOT_BASE + 256 or weights.shape[0] != count * MAX_CLASSES:
            raise ValueError("The weights don't add up.")
        for i in range(count):
            if (node[i] >> BASE_SHIFT) + 256 > count:
                raise ValueError("A node points outside the trie.")
        for i in range(self.classes):
            self.priors[i], self.floors[i], self.log_odds[i] = priors[i], floors[i], log_odds[i]
        self.count_bytes = bytearray(count * sizeof(uint16_t))

    def top(self, str text not None, Py_ssize_t count):
        """The likeliest classes' numbers and probabilities for the first 16 KB; none if nothing is known."""
        cdef bytes encoded = text.encode("utf-8", "surrogatepass")
        cdef Py_ssize_t i, best, place, size = min(len(encoded), <Py_ssize_t>MAX_BYTES)
        cdef Py_ssize_t features = self.count_features(encoded, size)
        cdef list ranking = []
        if features:
            self.weigh(features, size)
            for place in range(min(count, self.classes)):
                best = 0
                for i in range(self.classes):
                    if self.chances[i] > self.chances[best]:
                        best = i
                ranking.append((best, self.chances[best]))
                self.chances[best] = -1
        return ranking

    cdef Py_ssize_t find_features(self, const uint8_t *text, Py_ssize_t size) noexcept:
        """Put in `found` the node of the longest feature that ends at each byte, and return their number."""
        cdef const uint32_t *nodes = <uint32_t *><char *>self.node_bytes
        cdef uint32_t walks[MAX_NGRAM]  # the nodes of the last 1, 2, 3... bytes, or 0
        cdef uint32_t node, shorter, place, longest
        cdef uint8_t byte
        cdef Py_ssize_t end, length, total = 0
        for length in range(MAX_NGRAM):
            walks[length] = 0
        for end in range(size):
            byte, shorter, longest = text[end], ROOT_BASE << BASE_SHIFT, 0
            for length in range(MAX_NGRAM):
                place = (shorter >> BASE_SHIFT) + byte
                node = nodes[place]
                node *= <uint8_t>node == byte
                longest ^= (longest ^ place) * (node & IS_FEATURE != 0)  # a branch would be mispredicted
                shorter, walks[length] = walks[length], node
            self.found[total] = longest
            total += longest != 0
        return total

    cdef Py_ssize_t count_features(self, const uint8_t *text, Py_ssize_t size) noexcept:
        """Put the text's distinct features in `found` and their counts in `counts`, and return their number."""
        cdef uint16_t *counts = <uint16_t *><char *>self.count_bytes
        cdef Py_ssize_t i, feature, distinct = 0
        for i in range(self.find_features(text, size)):
            feature = self.found[distinct] = self.found[i]
            distinct += not counts[feature]
            counts[feature] += 1
        return distinct

    cdef void add_rows(self, uint32_t *sums, const int32_t *features, Py_ssize_t size, uint16_t weight) noexcept:
        """Add these features' rows, times `weight`, to the sums."""
        cdef const uint8_t *weights = &self.weights[0]
        cdef const uint8_t *row
        cdef uint16_t subtotals[MAX_CLASSES]
        cdef Py_ssize_t first, i, column
        for first from 0 <= first < size by MAX_ROWS:
            for column in range(MAX_CLASSES):
                subtotals[column] = 0
            for i in range(first, min(first + MAX_ROWS, size)):
                row = weights + <size_t>features[min(i + ROWS_AHEAD, size - 1)] * MAX_CLASSES
                for column from 0 <= column < MAX_CLASSES by CACHE_LINE:
                    prefetch(row + column)
                row = weights + <size_t>features[i] * MAX_CLASSES
                for column in range(MAX_CLASSES):
                    subtotals[column] += row[column]
            for column in range(MAX_CLASSES):
                sums[column] += <uint32_t>weight * subtotals[column]

    cdef double sum_features(self, uint32_t *sums, Py_ssize_t size) noexcept:
        """Sum the rows of `found`, each weighted by its count, and return the sum of the weights.

        Features with equal counts are summed together, the rarest first. `counts` is left all zero.
        """
        cdef uint16_t *counts = <uint16_t *><char *>self.count_bytes
        cdef int32_t *found = self.found
        cdef int32_t group[MAX_BYTES]
        cdef Py_ssize_t i, feature, grouped, left
        cdef uint16_t weight, count = 1
        cdef double all_weights = 0
        memset(sums, 0, MAX_CLASSES * sizeof(uint32_t))
        while size:
            grouped = left = 0
            for i in range(size):
                feature = group[grouped] = found[left] = found[i]
                counts[feature] -= 1
                grouped += counts[feature] == 0
                left += counts[feature] != 0
            if grouped:
                weight = <uint16_t>(UNIT * log1p(count) + 0.5)
                self.add_rows(sums, group, grouped, weight)
                all_weights += weight * grouped
            size, count = left, count + 1
        return all_weights

    cdef void weigh(self, Py_ssize_t features, Py_ssize_t size) noexcept:
        """Set `chances` to the classes' probabilities."""
        cdef uint32_t sums[MAX_CLASSES]
        cdef double highest, total = 0, all_weights = self.sum_features(sums, features)
        cdef Py_ssize_t i
        for i in range(self.classes):
            self.chances[i] = self.priors[i] + (self.floors[i] * all_weights + self.step * sums[i]) / UNIT
            self.chances[i] = self.chances[i] * self.sharpness / sqrt(size) + self.log_odds[i]
        highest = self.chances[0]
        for i in range(self.classes):
            highest = max(highest, self.chances[i])
        for i in range(self.classes):
            self.chances[i] = exp(self.chances[i] - highest)
            total += self.chances[i]
        for i in range(self.classes):
            self.chances[i] /= total


cdef enum:  # the flags of a character
    CAPITAL = 1
    SMALL = 2
    HAN = 4
    KANA = 8
    IN_WORD = 16


cdef class Letters(CharTable):
    cdef tuple describe(self, str char):
        cdef uint32_t code = ord(char)
        if 0x4E00 <= code <= 0x9FFF or 0x3400 <= code <= 0x4DBF or 0x20000 <= code <= 0x323AF:
            return char, HAN
        if 0x3041 <= code <= 0x3096 or 0x30A1 <= code <= 0x30FA or 0xFF66 <= code <= 0xFF9D:
            return char, KANA
        return char, char.isalpha() and IN_WORD | CAPITAL * char.isupper() | SMALL * char.islower()


cdef Letters letters = Letters()


def spread_excerpt(str text not None, Py_ssize_t windows, Py_ssize_t chars):
    """Evenly spaced windows, so that a page's menu or footer doesn't speak for all of it."""
    if len(text) <= windows * chars:
        return text
    cdef Py_ssize_t window, stride = len(text) // windows, margin = (stride - chars) // 2
    return " ".join([text[margin + window * stride:margin + window * stride + chars] for window in range(windows)])


def count_letters(str text not None):
    """Capitals, small letters, Han characters, kana, and runs of any other letters."""
    cdef Py_ssize_t capitals = 0, small = 0, han = 0, kana = 0, words = 0
    cdef const uint32_t* entries = letters.entries
    cdef uint32_t entry, before = 0
    cdef Py_UCS4 character
    for character in text:
        entry = entries[<uint32_t>character] or letters.learn(character)
        capitals += entry & CAPITAL
        small += entry // SMALL & 1
        han += entry // HAN & 1
        kana += entry // KANA & 1
        words += (entry & ~before) // IN_WORD & 1
        before = entry
    return capitals, small, han, kana, words
