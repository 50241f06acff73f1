# Clues: the places in a folded text where personal data may be.

cdef enum:
    MIN_DIGITS = 7  # the shortest phone number
    MAX_GAP = 3  # between groups of digits, as in "12 - 34" and "12) 34"
    MIN_IBAN = 15
    MIN_IBAN_DIGITS = 7
    MAX_IBAN = 34
    MAX_LABEL = 63  # of a domain
    MAX_LOGIN = 256  # a user's name and password
    MAX_CLUES = 1024  # in memory at once
    IDEOGRAPHIC_FULL_STOP = 0x3002


cdef inline uint8_t may_open_clue(uint8_t code, uint8_t following) noexcept:
    """Whether this is a digit, an at sign, or the start of one of that sign's spellings.

    It has no branch and no table, so that the compiler vectorises a loop over it.
    """
    return (
        (<uint8_t> (code - c'0') < 10)
        | (<uint8_t> (code - c'%') < 2)  # % and &
        | (code == c'@')
        | ((code == c'(') | (code | LOWER_CASE == c'{')) & (following | LOWER_CASE == c'a')  # (a, [a and {a
        | (code == c'\\') & (following | LOWER_CASE == c'u')
    )


cdef inline Py_ssize_t at_sign_length(const unit* chars, Py_ssize_t size, Py_ssize_t start) noexcept:
    """The length of the at sign at `start`, which may be escaped or spelt out; or 0."""
    if chars[start] == c'@':
        return 1
    if spells(chars, size, start, "%40"):
        return 3
    if spells(chars, size, start, "&#64;") or spells(chars, size, start, "%2540"):
        return 5
    if spells(chars, size, start, "&#064;") or spells(chars, size, start, "&#x40;"):
        return 6
    if spells(chars, size, start, "\\u0040"):
        return 6
    if spells(chars, size, start, "[at]") or spells(chars, size, start, "(at)"):
        return 4
    return 4 if spells(chars, size, start, "{at}") else 0


cdef inline bint opens_ipv6(const unit* chars, Py_ssize_t size, Py_ssize_t start) noexcept:
    """Whether a public IPv6 address may start here. They are all in 2000::/3."""
    return (
        chars[start] in (c'2', c'3')
        and char_at(chars, size, start + 4) == c':'
        and is_hex(chars[start + 1])
        and is_hex(chars[start + 2])
        and is_hex(chars[start + 3])
        and is_hex(char_at(chars, size, start + 5 + (char_at(chars, size, start + 5) == c':')))
    )


cdef inline Py_ssize_t iban_start(const unit* chars, Py_ssize_t size, Py_ssize_t check) noexcept:
    """The start of an IBAN whose check digits may be at `check`, or -1."""
    cdef bint is_apart = char_at(chars, size, check - 1) == c' '
    cdef Py_ssize_t start = check - 2 - is_apart, index = start, length = 0, digits = 0, _
    cdef uint32_t code
    if not (start >= 0 and is_letter(chars[start]) and is_letter(chars[start + 1])):
        return -1
    if is_apart and (chars[start] | chars[start + 1]) & LOWER_CASE:  # a word, such as "at"
        return -1
    code = char_at(chars, size, start - 1)
    if is_digit(code) or (is_letter(code) and not spells(chars, size, start - 4, "iban")):
        return -1
    if not is_digit(char_at(chars, size, check + 1)):
        return -1
    while length < MAX_IBAN:
        for _ in range(MAX_GAP):
            index += char_at(chars, size, index) in (c'\t', c'\n', c'\r', c' ', c'-', c'.')
        code = char_at(chars, size, index)
        if not (is_digit(code) or is_letter(code)):
            break
        digits += is_digit(code)
        length += 1
        index += 1
    return start if length >= MIN_IBAN and digits >= MIN_IBAN_DIGITS else -1


cdef inline bint dot_follows(const unit* chars, Py_ssize_t size, Py_ssize_t start) noexcept:
    """Whether a domain could start here: a dot, or a sign that may spell one, comes before any at sign."""
    cdef Py_ssize_t index
    for index in range(start, min(start + MAX_LABEL + 3, size)):
        if chars[index] in (c'.', IDEOGRAPHIC_FULL_STOP, c'%', c'(', c'[', c'{'):
            return index > start
        if chars[index] in (c'@', c'\n'):
            break
    return False


cdef inline Py_ssize_t login_start(const unit* chars, Py_ssize_t size, Py_ssize_t sign) noexcept:
    """Where the last "://" is in the word before an at sign; or else -1."""
    cdef Py_ssize_t index
    for index in range(sign - 1, max(sign - MAX_LOGIN, 0) - 1, -1):
        if chars[index] <= c' ':
            break
        if chars[index] == c':' and spells(chars, size, index, "://"):
            return index
    return -1


cdef inline Py_ssize_t add_digits(list found, const unit* chars, Py_ssize_t size, Py_ssize_t start) except -1:
    """Add the clues in the run of digit groups that opens at `start`, and return its end."""
    cdef Py_ssize_t group = start, end, digits = 0, dots = 0, iban = iban_start(chars, size, start)
    if iban >= 0:
        found.append(("iban", iban, start + 2))
    while True:
        if opens_ipv6(chars, size, group):
            found.append(("ipv6", group, group + 4))
        end = group
        while end < size and is_digit(chars[end]):
            end += 1
        digits += end - group
        group = end
        while group < min(end + MAX_GAP, size) and chars[group] in (c' ', c'-', c'.', c'/', c'(', c')'):
            group += 1
        if not is_digit(char_at(chars, size, group)):
            break
        dots += chars[group - 1] == c'.'
    if digits >= MIN_DIGITS or dots >= 3:
        found.append(("digits", start, end))
    return end


cdef inline Py_ssize_t add_clues(list found, const unit* chars, Py_ssize_t size, Py_ssize_t start) except -1:
    """Add the clues that open at `start`, and return where the scan goes on."""
    if is_digit(chars[start]):
        return add_digits(found, chars, size, start)
    cdef Py_ssize_t login, length = at_sign_length(chars, size, start)
    if length == 1 and (login := login_start(chars, size, start)) >= 0:
        found.append(("login", login, start))
    # Nothing but a decorator or a user's handle opens a line with an at sign.
    if length and char_at(chars, size, start - 1) != c'\n' and dot_follows(chars, size, start + length):
        found.append(("at", start, start + length))
    return start + 1


cdef tuple scan_units(const unit* chars, Py_ssize_t size, Py_ssize_t index):
    """About MAX_CLUES clues at most from `index` on, and the index at which the scan stopped."""
    cdef list found = []
    cdef uint8_t narrow[CHUNK + 1]
    cdef uint8_t flags[CHUNK]
    cdef Py_ssize_t block, count, offset
    # No clue opens with the last character.
    while len(found) < MAX_CLUES and (count := min(CHUNK, size - 1 - index)) > 0:
        block = index
        for offset in range(count + 1):  # as bytes, more of them fit in a vector
            narrow[offset] = <uint8_t> chars[block + offset] * (chars[block + offset] < 0x80)
        for offset in range(count):
            flags[offset] = may_open_clue(narrow[offset], narrow[offset + 1])
        offset = 0
        while (offset := next_flag(flags, offset, count)) < count:
            offset = add_clues(found, chars, size, block + offset) - block
        index = block + offset
    return found, index


cdef tuple scan_from(str text, Py_ssize_t start):
    cdef void* data = PyUnicode_DATA(text)
    if PyUnicode_KIND(text) == 1:
        return scan_units(<const uint8_t*> data, len(text), start)
    if PyUnicode_KIND(text) == 2:
        return scan_units(<const uint16_t*> data, len(text), start)
    return scan_units(<const uint32_t*> data, len(text), start)


def scan(str text not None):
    """Yield (clue, start, end) for each at sign, URL's login, run of digit groups, IPv6 address and IBAN."""
    cdef Py_ssize_t position = 0
    while position < len(text) - 1:
        found, position = scan_from(text, position)
        yield from found
