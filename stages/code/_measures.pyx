# cython: boundscheck=False, wraparound=False
"""The passes over a source file: its lines and letters, and its stretches of encoded data."""

include "../text/char_table.pxi"

cdef enum:
    MIN_BASE64 = 64  # characters
    MIN_ESCAPES = 8  # bytes in hex, or Unicode escapes

cdef enum:  # what an ASCII character can be, as bits
    LETTER = 1
    DIGIT = 2
    HEX = 4
    BASE64 = 8
    SEPARATOR = 16  # between bytes in hex
    WORD = 32
    IN_ESCAPES = 64

cdef uint8_t TRAITS[128]
for code in range(128):
    TRAITS[code] = (
        LETTER * chr(code).isalpha()
        | DIGIT * chr(code).isdigit()
        | HEX * (chr(code) in "0123456789abcdefABCDEF")
        | BASE64 * (chr(code).isalnum() or chr(code) in "+/=\r\n")
        | SEPARATOR * (chr(code) in ", \t\r\n")
        | WORD * (chr(code).isalnum() or chr(code) == "_")
        | IN_ESCAPES * (chr(code) in "0123456789abcdefABCDEF\\ux, \t\r\n")
    )


cdef class Letters(CharTable):
    cdef tuple describe(self, str char):
        return char, LETTER * char.isalpha() | DIGIT * ("0" <= char <= "9")


cdef Letters LETTERS = Letters()


cdef inline uint8_t traits(const unit* chars, Py_ssize_t size, Py_ssize_t index) noexcept:
    return TRAITS[chars[index]] if 0 <= index < size and chars[index] < 128 else 0


cdef tuple lines_of(const unit* chars, Py_ssize_t size):
    cdef Py_ssize_t index, start = 0, lines = 0, in_lines = 0, longest = 0, letters = 0, digits = 0
    cdef const uint32_t* entries = LETTERS.entries
    cdef uint32_t entry
    for index in range(size):
        entry = entries[chars[index]] or LETTERS.learn(chars[index])
        letters += entry & LETTER
        digits += entry // DIGIT & 1
        if chars[index] <= c'\r' and chars[index] in (c'\n', c'\r'):
            lines += not (chars[index] == c'\n' and index and chars[index - 1] == c'\r')
            in_lines += index - start
            longest = max(longest, index - start)
            start = index + 1
    return lines + (start < size), in_lines + size - start, max(longest, size - start), letters, digits


def count_lines(str text not None):
    """Count lines, characters but for line breaks, the longest line's characters, letters and digits."""
    if PyUnicode_KIND(text) == 1:
        return lines_of(<const uint8_t*> PyUnicode_DATA(text), len(text))
    if PyUnicode_KIND(text) == 2:
        return lines_of(<const uint16_t*> PyUnicode_DATA(text), len(text))
    return lines_of(<const uint32_t*> PyUnicode_DATA(text), len(text))


def end_of_lines(str text not None, Py_ssize_t lines):
    """Where the first few lines end, with their line breaks."""
    cdef Py_ssize_t index = 0, size = len(text)
    while index < size and lines > 0:
        if text[index] == "\n" or text[index] == "\r" and (index + 1 == size or text[index + 1] != "\n"):
            lines -= 1
        index += 1
    return index


cdef inline bint are_hex(const unit* chars, Py_ssize_t size, Py_ssize_t start, Py_ssize_t count) noexcept:
    cdef Py_ssize_t index
    for index in range(start, start + count):
        if not traits(chars, size, index) & HEX:
            return False
    return True


cdef inline Py_ssize_t escape_end(const unit* chars, Py_ssize_t size, Py_ssize_t start) noexcept:
    r"""The end of the \u00e9, \xe9, 0xe9 or e9 at `start`, or else `start`."""
    if start + 2 > size:
        return start
    if chars[start] == c'\\':
        if chars[start + 1] == c'u' and are_hex(chars, size, start + 2, 4):
            return start + 6
        return start + 4 if chars[start + 1] == c'x' and are_hex(chars, size, start + 2, 2) else start
    cdef Py_ssize_t end = start + (4 if chars[start] == c'0' and chars[start + 1] == c'x' else 2)
    cdef bint is_joined = (traits(chars, size, start - 1) | traits(chars, size, end)) & WORD
    return end if not is_joined and are_hex(chars, size, end - 2, 2) else start


cdef inline Py_ssize_t escapes_end(const unit* chars, Py_ssize_t size, Py_ssize_t start) noexcept:
    """The end of the long run of escapes at `start`, or else `start`."""
    cdef Py_ssize_t count = 0, last = start, index = start, end
    while (end := escape_end(chars, size, index)) > index:
        count += 1
        last = index = end
        while traits(chars, size, index) & SEPARATOR:
            index += 1
    return last if count >= MIN_ESCAPES else start


cdef inline Py_ssize_t next_run(
    const unit* chars, Py_ssize_t size, Py_ssize_t start, uint8_t trait, Py_ssize_t length
) noexcept:
    """The first place from `start` on where that many characters in a row have the trait, or else `size`."""
    cdef Py_ssize_t index
    while start + length <= size:
        index = start + length - 1  # read backwards, so that most characters are skipped
        while index >= start and traits(chars, size, index) & trait:
            index -= 1
        if index < start:
            return start
        start = index + 1
    return size


cdef tuple encoded_of(const unit* chars, Py_ssize_t size):
    cdef Py_ssize_t index = 0, end, total = 0, longest = 0, plain_until = 0
    cdef Py_ssize_t next_escapes = -1, next_base64 = -1  # neither can start before its place
    cdef uint8_t seen
    while index < size:
        if next_escapes < index:
            next_escapes = next_run(chars, size, index, IN_ESCAPES, 2 * MIN_ESCAPES)
        if next_base64 < max(index, plain_until):
            next_base64 = next_run(chars, size, max(index, plain_until), BASE64, MIN_BASE64)
        index = end = min(next_escapes, next_base64)
        if index == size:
            break
        if traits(chars, size, index) & HEX or chars[index] == c'\\':
            end = escapes_end(chars, size, index)
        if end == index and index >= plain_until:
            seen = 0
            while traits(chars, size, end) & BASE64:
                seen |= TRAITS[chars[end]]
                end += 1
            # With no letter it is a ruler or a number, and with no digit a list of words.
            if end - index < MIN_BASE64 or not (seen & LETTER and seen & DIGIT):
                plain_until, end = end, index
        total += end - index
        longest = max(longest, end - index)
        index = max(end, index + 1)
    return total, longest


def count_encoded(str text not None):
    """Count the characters of base64, hex bytes and Unicode escapes: in all, and in the longest stretch."""
    if PyUnicode_KIND(text) == 1:
        return encoded_of(<const uint8_t*> PyUnicode_DATA(text), len(text))
    if PyUnicode_KIND(text) == 2:
        return encoded_of(<const uint16_t*> PyUnicode_DATA(text), len(text))
    return encoded_of(<const uint32_t*> PyUnicode_DATA(text), len(text))
