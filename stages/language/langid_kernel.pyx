# cython: boundscheck=False, wraparound=False, cdivision=True, initializedcheck=False, auto_pickle=False
"""py3langid's naive Bayes over byte n-grams, and a census of a text's letters."""

cimport cython
from libc.math cimport exp, log1p, sqrt
from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memchr, memcpy, memset

include "../text/char_table.pxi"

cdef extern from *:
    """
    #include <stdint.h>
    #if defined(__GNUC__)
    #define prefetch(address) do { __builtin_prefetch(address); __asm__ __volatile__(""); } while (0)
    #else
    #define prefetch(address) ((void)0)
    #endif

    static inline void add_scaled(
        uint32_t *__restrict sum, const uint8_t *__restrict row, uint16_t by, size_t n
    ) {
        for (size_t i = 0; i < n; i++) sum[i] += (uint32_t)by * (uint16_t)row[i];
    }
    """
    int lowest_bit "__builtin_ctzll"(uint64_t word) noexcept
    void prefetch(const void *address) noexcept
    void add_scaled(uint32_t *total, const uint8_t *row, uint16_t by, size_t n) noexcept

cdef enum:
    MAX_BYTES = 16384  # so that the sums fit in 32 bits
    MAX_CLASSES = 256
    UNIT = 1024  # of the fixed-point weight that a feature's count gives it
    CACHE_LINE = 64
    ROWS_AHEAD = 4
    LANES = 8  # parts of a text that are read side by side, so that their waits for memory overlap

cdef struct State:
    int32_t first_child  # the children of one state are neighbours
    int32_t fallback  # the longest proper suffix that is a state
    int32_t feature  # or -1


@cython.final
cdef class NaiveBayes:
    """An Aho-Corasick trie in breadth-first order, and a byte for each feature and class.

    A feature's log-likelihood is the class's floor, plus `step` times that byte. Overlapping n-grams count
    the same evidence many times, so a class's sum is scaled by `sharpness` over the root of the text's
    size. `log_odds` is added after that.
    """

    cdef bytes state_bytes, edge_bytes
    cdef bytearray count_bytes
    cdef const uint8_t[::1] weights
    cdef Py_ssize_t classes, depth
    cdef double step, sharpness
    cdef double priors[MAX_CLASSES]
    cdef double floors[MAX_CLASSES]
    cdef double log_odds[MAX_CLASSES]
    cdef double chances[MAX_CLASSES]
    cdef int32_t found[MAX_BYTES + 1]

    def __cinit__(
        self,
        bytes states not None,
        bytes edges not None,
        const uint8_t[::1] weights not None,
        list priors not None,
        list floors not None,
        double step,
        double sharpness,
        list log_odds not None,
    ):
        cdef const State *state = <State *><char *>states
        cdef Py_ssize_t i, features, count = len(edges)
        self.state_bytes, self.edge_bytes, self.weights = states, edges + bytes(8), weights
        self.classes, self.step, self.sharpness = len(priors), step, sharpness
        if not 0 < self.classes == len(floors) == len(log_odds) <= MAX_CLASSES:
            raise ValueError("the classes don't add up")
        if not count or <size_t>len(states) != (count + 1) * sizeof(State):  # one more closes the last range
            raise ValueError("the states don't add up")
        features = weights.shape[0] // self.classes
        for i in range(count):
            if not (
                0 <= state[i].first_child <= state[i + 1].first_child <= count
                and 0 <= state[i].fallback < max(i, 1)
                and state[i].feature < features
            ):
                raise ValueError("the states don't form a trie")
        i = 1  # where a level of the trie ends
        while i < state[i].first_child < count:
            i = state[i].first_child
            self.depth += 1
        self.depth += 1
        for i in range(self.classes):
            self.priors[i], self.floors[i], self.log_odds[i] = priors[i], floors[i], log_odds[i]
        self.count_bytes = bytearray(features * sizeof(uint16_t))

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

    cdef Py_ssize_t count_features(self, const uint8_t *text, Py_ssize_t size) noexcept:
        cdef const State *states = <State *><char *>self.state_bytes
        cdef const uint8_t *edges = self.edge_bytes
        cdef uint16_t *counts = <uint16_t *><char *>self.count_bytes
        cdef Py_ssize_t state[LANES]
        cdef Py_ssize_t i, lane, feature, step, total = 0, distinct = 0, share = (size + LANES - 1) // LANES
        # A state depends only on the last `depth` bytes, so a lane starts that much before its share.
        for lane in range(LANES):
            state[lane] = 0
        for step in range(-min(self.depth, size), share):
            for lane in range(LANES):
                i = lane * share + step
                if 0 <= i < size:
                    state[lane] = next_state(states, edges, state[lane], text[i])
                    prefetch(&states[state[lane]])
            for lane in range(LANES):
                prefetch(edges + states[state[lane]].first_child)
                prefetch(&states[states[state[lane]].fallback])
                feature = self.found[total] = states[state[lane]].feature
                total += (feature >= 0) & (step >= 0) & (lane * share + step < size)
        for i in range(total):
            feature = self.found[distinct] = self.found[i]
            distinct += not counts[feature]
            counts[feature] += 1
        return distinct

    cdef void weigh(self, Py_ssize_t features, Py_ssize_t size) noexcept:
        cdef uint16_t *counts = <uint16_t *><char *>self.count_bytes
        cdef uint32_t sums[MAX_CLASSES]
        cdef uint16_t weight, once = <uint16_t>(UNIT * log1p(1) + 0.5)
        cdef double all_weights = 0, highest, total = 0
        cdef Py_ssize_t i, line, feature
        memset(sums, 0, sizeof(sums))
        for i in range(features):
            feature = self.found[min(i + ROWS_AHEAD, features - 1)]
            for line in range(self.classes // CACHE_LINE + 2):
                prefetch(&self.weights[feature * self.classes] + line * CACHE_LINE)
            feature = self.found[i]
            weight = once if counts[feature] == 1 else <uint16_t>(UNIT * log1p(counts[feature]) + 0.5)
            add_scaled(sums, &self.weights[feature * self.classes], weight, self.classes)
            all_weights += weight
            counts[feature] = 0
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


cdef inline Py_ssize_t next_state(
    const State *states, const uint8_t *edges, Py_ssize_t state, uint8_t byte
) noexcept:
    cdef const uint8_t *child
    cdef Py_ssize_t first, children
    cdef uint64_t word, ones = 0x0101010101010101
    while True:
        first = states[state].first_child
        children = states[state + 1].first_child - first
        if children > 8:
            child = <uint8_t *>memchr(edges + first, byte, children)
            if child:
                return child - edges
        else:
            memcpy(&word, edges + first, 8)
            word ^= ones * byte
            word = (word - ones) & ~word & ones << 7  # the lowest set bit lies in the first equal byte
            if word and lowest_bit(word) >> 3 < children:
                return first + (lowest_bit(word) >> 3)
        if not state:
            return 0
        state = states[state].fallback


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
