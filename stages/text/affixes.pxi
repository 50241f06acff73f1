# Where marks come off a chunk: at its start, at its end and inside it. characters.py says which
# characters have which traits.

cpdef enum Trait:
    # A token has these if any of its characters does.
    ALPHABETIC = 1 << 0
    WORDLIKE = 1 << 1  # not among the symbols that Gopher's word count leaves out
    OPENS_SENTENCE = 1 << 2  # not punctuation, so it can't trail the sentence before
    ENDS_SENTENCE = 1 << 3  # only as a token by itself
    # Only tokens have these.
    STARTS_WORD = 1 << 4  # the first of its chunk
    AFTER_GAP = 1 << 5  # blanks other than one space come before it
    # For splitting.
    LETTER = 1 << 8
    LOWER = 1 << 9
    UPPER = 1 << 10
    QUOTE = 1 << 11
    PREFIX = 1 << 12
    SUFFIX = 1 << 13
    INFIX = 1 << 14
    FREES_PERIOD = 1 << 15  # a period after it is a suffix
    INFIX_IN_NUMBERS = 1 << 16
    INFIX_IN_WORDS = 1 << 17  # between two letters
    INFIX_BEFORE_LETTER = 1 << 18  # and after a letter or a digit
    INFIX_BEFORE_DIGIT = 1 << 19  # the same
    ELIDES = 1 << 20  # between two letters it ends a token, as in "l'eau"
    SUFFIX_WITH_S = 1 << 21  # as in "John's"
    # For the ends of lines.
    TERMINAL_IN_C4 = 1 << 22
    TERMINAL_IN_FINEWEB = 1 << 23
    # The tokenizer adds these itself.
    CLASSIFIED = 1 << 24
    BLANK = 1 << 25
    PERIOD = 1 << 26

cdef enum:
    ELLIPSIS = 0x2026
    EN_DASH = 0x2013
    EM_DASH = 0x2014
    APOSTROPHE = 0x2019
    DEGREE = 0xB0
    LONGEST_ENTRY = 31
    TABLE_SLOTS = 8192


cdef struct Span:
    # Part of a chunk.
    const uint32_t* codes
    const uint32_t* traits
    Py_ssize_t length


cdef inline Span part_of(Span span, Py_ssize_t start, Py_ssize_t end) noexcept:
    span.codes += start
    span.traits += start
    span.length = end - start
    return span


cdef inline bint is_digit(uint32_t code) noexcept:
    return c'0' <= code <= c'9'


cdef inline uint64_t outline(Span word) noexcept:
    return fold(<uint64_t>word.codes[0] << 32 | word.codes[word.length - 1] << 8 | word.length, SEEDS[2])


cdef struct Entry:
    uint64_t key
    uint32_t cuts  # bit i is set if a token starts at character i
    uint32_t cuts_by_rule  # the same, had it not been a special case


@cython.final
@cython.internal
cdef class WordTable:
    """A small, fixed set of short strings."""

    cdef Entry entries[TABLE_SLOTS]
    cdef Sieve outlines
    cdef Py_ssize_t count, longest

    cdef Entry* slot(self, uint64_t key) noexcept:
        cdef size_t at = (key >> 1) % TABLE_SLOTS
        while self.entries[at].key and self.entries[at].key != key:
            at = (at + 1) % TABLE_SLOTS
        return &self.entries[at]

    cdef Entry* add(self, Span word) except NULL:
        if not 0 < word.length <= LONGEST_ENTRY or self.count >= TABLE_SLOTS // 2:
            raise ValueError("The tokenizer's entries are too long or too many.")
        cdef uint64_t key = hash_bytes(<uint8_t*>word.codes, 4 * word.length) | 1
        cdef Entry* entry = self.slot(key)
        entry.key = key
        hold(&self.outlines, outline(word))
        self.count += 1
        self.longest = max(self.longest, word.length)
        return entry

    cdef inline Entry* find(self, Span word) noexcept:
        if not 0 < word.length <= self.longest or not may_hold(&self.outlines, outline(word)):
            return NULL
        cdef Entry* entry = self.slot(hash_bytes(<uint8_t*>word.codes, 4 * word.length) | 1)
        return entry if entry.key else NULL


cdef inline Py_ssize_t dots_at(Span span, Py_ssize_t at, Py_ssize_t step) noexcept:
    """The length of a run of two or more periods, read forwards or backwards; or 0."""
    cdef Py_ssize_t dots = 0
    while 0 <= at < span.length and span.codes[at] == c'.':
        at += step
        dots += 1
    return dots if dots > 1 else 0


cdef Py_ssize_t prefix_length(Span span) noexcept:
    cdef const uint32_t* codes = span.codes
    if span.traits[0] & PREFIX:
        return 1
    if codes[0] == c'+':
        return span.length == 1 or not is_digit(codes[1])
    if span.length >= 2 and codes[1] == c'$' and (codes[0] == c'A' or codes[0] == c'C'):
        return 2
    if span.length >= 3 and codes[0] == c'U' and codes[1] == c'S' and codes[2] == c'$':
        return 3
    return dots_at(span, 0, 1)


cdef Py_ssize_t suffix_length(Span span, WordTable units) noexcept:
    cdef Py_ssize_t at, last = span.length - 1
    if last < 1:
        return last == 0 and span.traits[0] & SUFFIX != 0
    cdef uint32_t final = span.codes[last], previous = span.codes[last - 1]
    if final == c'.':
        return dots_at(span, last, -1) or period_comes_off(span, last)
    if final == ELLIPSIS and previous == ELLIPSIS:
        return 2
    if span.traits[last] & SUFFIX:
        return 1
    if (final == c's' or final == c'S') and span.traits[last - 1] & SUFFIX_WITH_S:
        return 2
    for at in range(last - 1, max(last - 1 - units.longest, -1), -1):
        if is_digit(span.codes[at]):
            return last - at if units.find(part_of(span, at + 1, span.length)) else 0
    return 0


cdef inline bint period_comes_off(Span span, Py_ssize_t at) noexcept:
    """It stays on an initial, as in "J.", but not on "USA." or "20°C."."""
    if span.traits[at - 1] & FREES_PERIOD:
        return True
    if at < 2:
        return False
    if span.codes[at - 2] == DEGREE and span.codes[at - 1] in (c'C', c'F', c'K'):
        return True
    return span.traits[at - 2] & span.traits[at - 1] & UPPER != 0


cdef inline Py_ssize_t infix_length(Span span, Py_ssize_t at) noexcept:
    cdef uint32_t code = span.codes[at]
    if span.traits[at] & INFIX:
        return 1
    if span.traits[at] & LETTER or at + 1 == span.length:
        return 0
    if code == c'.' and span.codes[at + 1] == c'.':
        return dots_at(span, at, 1)
    if at == 0:
        return 0
    cdef uint32_t before = span.traits[at - 1], own = span.traits[at], after = span.traits[at + 1]
    cdef bint after_digit = is_digit(span.codes[at - 1])
    if after_digit and own & INFIX_IN_NUMBERS:
        if is_digit(span.codes[at + 1]) or span.codes[at + 1] == c'-':
            return 1
    if code == c'.':
        return before & (LOWER | QUOTE) != 0 and after & (UPPER | QUOTE) != 0
    if own & INFIX_IN_WORDS:
        return before & after & LETTER != 0
    if not (after_digit or before & LETTER):
        return 0
    if own & INFIX_BEFORE_DIGIT and is_digit(span.codes[at + 1]):
        return 1
    if own & INFIX_BEFORE_LETTER:
        return run_before_letter(span, at, 3 if code == c'-' else 2 if code == EM_DASH else 1)
    return 0


cdef inline Py_ssize_t run_before_letter(Span span, Py_ssize_t at, Py_ssize_t most) noexcept:
    cdef Py_ssize_t end = at + 1
    while end < span.length and end - at < most and span.codes[end] == span.codes[at]:
        end += 1
    return end - at if end < span.length and span.traits[end] & LETTER else 0
