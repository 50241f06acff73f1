# Text as UTF-8: to and from it, and searching in it.

from cpython.unicode cimport (
    Py_UNICODE_ISALNUM,
    Py_UNICODE_ISDECIMAL,
    Py_UNICODE_ISLINEBREAK,
    Py_UNICODE_ISLOWER,
    Py_UNICODE_ISNUMERIC,
    Py_UNICODE_ISSPACE,
    PyUnicode_DATA,
    PyUnicode_DecodeUTF8,
    PyUnicode_KIND,
)

ctypedef fused unit:
    uint8_t
    uint16_t
    uint32_t

cdef enum:
    MARGIN = 16
    MAX_BYTES = 0x7FFF0000  # offsets are kept in 32 bits


@cython.final
@cython.internal
@cython.no_gc
cdef class Utf8:
    """Well-formed UTF-8, but for lone surrogates, with MARGIN spaces before it and PADDING after it."""

    cdef Block block
    cdef uint8_t* data
    cdef Py_ssize_t size
    cdef Lines _lines

    cdef Lines lines(self):
        if self._lines is None:
            self._lines = find_lines(self.data, self.size)
        return self._lines

    cdef bint equals(self, Utf8 other) noexcept:
        return self.size == other.size and not memcmp(self.data, other.data, self.size)

    cdef void end_at(self, Py_ssize_t size) noexcept:
        self.size = size
        memset(self.data - MARGIN, c' ', MARGIN)
        memset(self.data + size, c' ', PADDING)


cdef Utf8 empty_utf8(Py_ssize_t capacity):
    if capacity > MAX_BYTES:
        raise ValueError("A text of over 500 million characters can't be analysed.")
    cdef Utf8 utf8 = Utf8.__new__(Utf8)
    utf8.block = allocate(MARGIN + capacity)
    utf8.data = <uint8_t*>utf8.block.data + MARGIN
    return utf8


cdef Utf8 copy_utf8(const uint8_t* data, Py_ssize_t size):
    cdef Utf8 utf8 = empty_utf8(size)
    memcpy(utf8.data, data, size)
    utf8.end_at(size)
    return utf8


cdef Utf8 encode(str text):
    if PyUnicode_KIND(text) == 1:
        return encode_units(<uint8_t*>PyUnicode_DATA(text), len(text))
    if PyUnicode_KIND(text) == 2:
        return encode_units(<uint16_t*>PyUnicode_DATA(text), len(text))
    return encode_units(<uint32_t*>PyUnicode_DATA(text), len(text))


cdef Utf8 encode_units(const unit* codes, Py_ssize_t length):
    """Python's own encoder takes runs of ASCII one character at a time, and needs a second copy."""
    cdef Utf8 utf8 = empty_utf8(length * (2 if unit is uint8_t else 3 if unit is uint16_t else 4))
    cdef uint8_t* out = utf8.data
    cdef uint8_t narrow[16]
    cdef Py_ssize_t index, run, at = 0
    while at + 16 <= length:
        for index in range(16):
            narrow[index] = min(codes[at + index], <unit>0xFF)
        memcpy(out, narrow, 16)
        if not (load(narrow) | load(narrow + 8)) & EACH_BYTE(0x80):
            out += 16
            at += 16
            continue
        run = bytes_before(load(narrow) & EACH_BYTE(0x80))
        run += (run >> 3) * bytes_before(load(narrow + 8) & EACH_BYTE(0x80))
        out += run
        at += run
        while at < length and codes[at] >= 0x80:
            out = put_code(out, codes[at])
            at += 1
    for index in range(at, length):
        out = put_code(out, codes[index])
    utf8.end_at(out - utf8.data)
    utf8.data = <uint8_t*>resize(utf8.block, MARGIN + utf8.size) + MARGIN
    return utf8


cdef inline Py_ssize_t bytes_before(uint64_t marked) noexcept:
    """The bytes before the first one whose top bit is set, or 8, without a branch."""
    return (lowest_bit(marked >> 1 | <uint64_t>1 << 63) + 1) >> 3


cdef inline uint8_t* put_code(uint8_t* out, uint32_t code) noexcept:
    if code < 0x80:
        out[0] = code
        return out + 1
    cdef Py_ssize_t index, size = code_size(code)
    for index in range(size - 1, 0, -1):
        out[index] = 0x80 | code & 0x3F
        code >>= 6
    out[0] = <uint8_t>(0xF00 >> size | code)
    return out + size


cdef str decode(const uint8_t* data, Py_ssize_t size):
    return PyUnicode_DecodeUTF8(<char*>data, size, "surrogatepass")


cdef inline Py_ssize_t code_size(uint32_t code) noexcept:
    return 1 + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000)


cdef inline uint32_t code_at(const uint8_t* data) noexcept:
    if data[0] < 0x80:
        return data[0]
    if data[0] < 0xE0:
        return (data[0] & 0x1F) << 6 | data[1] & 0x3F
    if data[0] < 0xF0:
        return (data[0] & 0x0F) << 12 | (data[1] & 0x3F) << 6 | data[2] & 0x3F
    return (data[0] & 0x07) << 18 | (data[1] & 0x3F) << 12 | (data[2] & 0x3F) << 6 | data[3] & 0x3F


cdef inline uint32_t code_before(const uint8_t* data) noexcept:
    data -= 1
    while data[0] & 0xC0 == 0x80:
        data -= 1
    return code_at(data)


cdef inline Py_ssize_t continuations(uint64_t low, uint64_t high) noexcept:
    """How many of 16 bytes have the form 10xxxxxx."""
    low, high = low >> 7 & ~low >> 6 & EACH_BYTE(1), high >> 7 & ~high >> 6 & EACH_BYTE(1)
    return (low + high) * EACH_BYTE(1) >> 56


cdef inline Py_ssize_t count_chars(const uint8_t* data, Py_ssize_t size) noexcept:
    cdef Py_ssize_t chars = size
    while size > 16:
        chars -= continuations(load(data), load(data + 8))
        data += 16
        size -= 16
    return chars - continuations(load(data) & FIRST_BYTES[size][0], load(data + 8) & FIRST_BYTES[size][1])


cdef inline Py_ssize_t find_byte(const uint8_t* data, Py_ssize_t at, Py_ssize_t end, uint8_t byte) noexcept:
    """Where the byte is next, or `end`."""
    cdef const uint8_t* found = <uint8_t*>memchr(data + at, byte, end - at)
    return end if found == NULL else found - data


cdef inline bint starts_with(const uint8_t* data, Py_ssize_t size, const char* word, Py_ssize_t n) noexcept:
    return size >= n and memcmp(data, word, n) == 0


cdef inline Py_ssize_t skip_blanks(const uint8_t* data, Py_ssize_t start, Py_ssize_t end) noexcept:
    while start < end and Py_UNICODE_ISSPACE(code_at(data + start)):
        start += code_size(code_at(data + start))
    return start


cdef inline Py_ssize_t skip_blanks_back(const uint8_t* data, Py_ssize_t start, Py_ssize_t end) noexcept:
    while start < end and Py_UNICODE_ISSPACE(code_before(data + end)):
        end -= code_size(code_before(data + end))
    return end


cdef Py_ssize_t count_occurrences(Utf8 text, bytes needle) except -1:
    cdef const char* word = needle
    cdef Py_ssize_t size = len(needle), count = 0, at = 0
    if not 0 < size <= 8:
        raise ValueError("The needle must have 1 to 8 bytes.")
    cdef uint64_t wanted = 0
    memcpy(&wanted, word, size)
    while True:
        # Of a character's bytes, the last is the rarest.
        at = find_byte(text.data, min(at + size - 1, text.size), text.size, word[size - 1]) - (size - 1)
        if at + size > text.size:
            return count
        if load(text.data + at) & FIRST_BYTES[size][0] == wanted:
            count += 1
            at += size
        else:
            at += 1
