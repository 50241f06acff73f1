# Tests of characters, and searches in a text as Python stores it.

ctypedef fused unit:
    uint8_t
    uint16_t
    uint32_t

cdef enum:
    CHUNK = 512  # characters that are classified in one loop, which the compiler vectorises
    LOWER_CASE = 0x20  # the bit that an ASCII capital lacks


cdef inline bint is_digit(uint32_t code) noexcept:
    return c'0' <= code <= c'9'


cdef inline bint is_letter(uint32_t code) noexcept:
    return c'a' <= (code | LOWER_CASE) <= c'z'


cdef inline bint is_hex(uint32_t code) noexcept:
    return is_digit(code) or c'a' <= (code | LOWER_CASE) <= c'f'


cdef inline uint32_t char_at(const unit* chars, Py_ssize_t size, Py_ssize_t index) noexcept:
    """The character at an index, or 0 outside the text."""
    return chars[index] if 0 <= index < size else 0


cdef inline bint spells(const unit* chars, Py_ssize_t size, Py_ssize_t start, const char* word) noexcept:
    """Whether the text has a lower-case word at `start`, in any case."""
    cdef Py_ssize_t offset = 0
    cdef uint32_t code
    while word[offset]:
        code = char_at(chars, size, start + offset)
        if (code | LOWER_CASE if is_letter(code) else code) != <uint32_t> word[offset]:
            return False
        offset += 1
    return True


cdef inline Py_ssize_t next_flag(const uint8_t* flags, Py_ssize_t offset, Py_ssize_t count) noexcept:
    """The offset of the next flag that is set, from `offset` on; `count` or more if there is none."""
    if offset >= count or flags[offset]:
        return offset
    cdef const uint8_t* flag = <const uint8_t*> memchr(flags + offset, 1, count - offset)
    return flag - flags if flag else count
