# A page's source as UTF-8. Pages are mostly ASCII, at which str.encode is slow.

from cpython.unicode cimport PyUnicode_DATA, PyUnicode_KIND

ctypedef fused unit:
    uint8_t
    uint16_t
    uint32_t


cdef Buffer as_utf8(str text):
    """A text's bytes without its zeros, and then one zero. Half a surrogate pair becomes U+FFFD."""
    cdef Buffer out = Buffer()
    if PyUnicode_KIND(text) == 1:
        _encode(<uint8_t*>PyUnicode_DATA(text), len(text), out)
    elif PyUnicode_KIND(text) == 2:
        _encode(<uint16_t*>PyUnicode_DATA(text), len(text), out)
    else:
        _encode(<uint32_t*>PyUnicode_DATA(text), len(text), out)
    return out


cdef int _encode(const unit* source, Py_ssize_t length, Buffer out) except -1:
    """Encode 32 characters at a time, and copy the blocks that are all ASCII."""
    cdef Py_ssize_t start, at
    cdef uint32_t code
    cdef unit seen
    cdef uint8_t* byte
    out.reserve(length + length // 16 + 256)
    for start in range(0, length, 32):
        out.reserve(128)
        byte, seen = out.data + out.size, 0x80
        if start + 32 <= length:
            seen = 0
            for at in range(32):
                seen |= source[start + at] | <unit>(source[start + at] - 1)
        if seen < 0x80:
            for at in range(32):
                byte[at] = <uint8_t>source[start + at]
            out.size += 32
            continue
        for at in range(start, min(start + 32, length)):
            code = source[at]
            if code < 0x80:
                byte[0] = code
                byte += code != 0
            elif code < 0x800:
                byte[0], byte[1] = 0xC0 | code >> 6, 0x80 | code & 63
                byte += 2
            elif code < 0x10000:
                code = 0xFFFD if 0xD800 <= code < 0xE000 else code
                byte[0], byte[1], byte[2] = 0xE0 | code >> 12, 0x80 | code >> 6 & 63, 0x80 | code & 63
                byte += 3
            else:
                byte[0], byte[1] = 0xF0 | code >> 18, 0x80 | code >> 12 & 63
                byte[2], byte[3] = 0x80 | code >> 6 & 63, 0x80 | code & 63
                byte += 4
        out.size = byte - out.data
    return out.put(0)
