# The words of a block's text and of an element's names, as hashes.

from cpython.unicode cimport Py_UNICODE_ISALNUM, Py_UNICODE_ISUPPER, Py_UNICODE_TOLOWER, PyUnicode_DATA
from cpython.unicode cimport PyUnicode_KIND, PyUnicode_READ

cpdef enum:
    LEXICON_SIZE = 1 << 18

cdef enum:
    _HEAD = 240  # characters of a block that are looked at

cdef struct Word:
    int32_t bucket  # in the lexicon
    int32_t place  # its block or node

cdef struct WordCounts:  # over the head of a text; `wide` counts kana and Han
    int32_t chars, words, letters, wide, stops, commas, numbers, capitalised, in_title, in_summary
    bint has_price, has_separator, has_time
    uint64_t hashed


cdef inline bint _is_kana_or_han(Py_UCS4 char) noexcept:
    return 0x3040 <= <uint32_t>char <= 0x9FFF


cdef inline bint is_stop(Py_UCS4 char) noexcept:
    return char in ".!?。！？।"


cdef inline int add_word(Buffer words, uint64_t hashed, int32_t place) except -1:
    (<Word*>words.zeros(sizeof(Word)))[0] = Word(<int32_t>((hashed ^ hashed >> 29) % LEXICON_SIZE), place)
    return 0


cdef int read_words(str text, WordCounts* counts, uint64_t* hashes) except -1:
    """Hash the words of a text's head, at most _HEAD. A Chinese or Japanese word is a pair of characters."""
    cdef int kind = PyUnicode_KIND(text)
    cdef void* data = PyUnicode_DATA(text)
    cdef Py_ssize_t at, size = min(len(text), _HEAD)
    cdef uint32_t char, before = 0
    cdef uint64_t word = 0
    memset(counts, 0, sizeof(WordCounts))
    counts.chars, counts.hashed = max(size, 1), len(text)
    for at in range(size + 1):
        char = PyUnicode_READ(kind, data, at) if at < size else 32
        counts.hashed = mix(counts.hashed, char)
        if is_alnum(char) if char < 0x80 else not _is_kana_or_han(char) and Py_UNICODE_ISALNUM(char):
            if not word:
                word = EMPTY_HASH
                counts.numbers += char < 0x80 and is_digit(char)
                counts.capitalised += is_upper(char) if char < 0x80 else Py_UNICODE_ISUPPER(char)
            if char >= 0x80:
                word = mix(word, Py_UNICODE_TOLOWER(char))
            else:
                word = mix(word, c'0' if is_digit(char) else lower(char))
            counts.letters += 1
        else:
            if _is_kana_or_han(char):
                counts.wide += 1
                counts.letters += 1
                word = mix(mix(EMPTY_HASH, before), char) if _is_kana_or_han(before) else word
            elif char != 32:
                counts.stops += is_stop(char)
                counts.commas += <Py_UCS4>char in ",，、"
                counts.has_price |= <Py_UCS4>char in "$€£¥"
                counts.has_separator |= <Py_UCS4>char in "©|»›·•→"
                counts.has_time |= <Py_UCS4>char in ":/-" and before < 0x80 and is_digit(before)
            if word:
                hashes[counts.words] = word
                counts.words += 1
                word = 0
        before = char
    return 0


cdef Index word_set(str text):
    cdef Index words = Index()
    cdef WordCounts counts
    cdef uint64_t hashes[_HEAD]
    read_words(text, &counts, hashes)
    for at in range(counts.words):
        words.add(hashes[at])
    return words


cdef int add_name_words(Buffer words, Text names, int32_t node) except -1:
    cdef Text at = names, start
    while at and at[0] and at - names < LONGEST_NAMES:
        start = at
        at += 1
        if is_letter(start[0]):
            while is_letter(at[0]) and not begins_word(at, names):
                at += 1
            if at - start > 2:
                add_word(words, mix(hash_lower(start, at), c'.'), node)
    return 0
