# Folding: ASCII in place of other scripts' digits, spaces, dashes and full-width forms.

cdef extern from "Python.h":
    bint PyUnicode_IS_ASCII(object text)

cdef enum:
    SOFT_HYPHEN = 0xAD  # stands for every invisible character

cdef uint16_t FOLDED[0x10000]  # 0 where a character stands for itself


cdef void fill_folded():
    cdef uint32_t code
    for code in range(0x80, 0x10000):
        if Py_UNICODE_TODECIMAL(code) >= 0:
            FOLDED[code] = c'0' + Py_UNICODE_TODECIMAL(code)
    for code in range(0xFF01, 0xFF5F):  # the full-width forms
        if code != 0xFF0C:  # that comma separates a list's items, and never a number's thousands
            FOLDED[code] = code - 0xFF01 + c'!'
    for space in "\u00a0\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u202f\u205f\u3000":
        FOLDED[ord(space)] = c' '
    for dash in "\u2010\u2011\u2012\u2013\u2014\u2015\u2212\ufe58\ufe63":
        FOLDED[ord(dash)] = c'-'
    for invisible in "\u00ad\u200b\u200c\u200d\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2060\ufeff":
        FOLDED[ord(invisible)] = SOFT_HYPHEN
    FOLDED[0xFE6B] = c'@'  # the small one


fill_folded()


cdef inline uint32_t folded(uint32_t code) noexcept:
    return FOLDED[code] if code < 0x10000 and FOLDED[code] else code


cdef inline uint32_t folded_at(const unit* chars, Py_ssize_t size, Py_ssize_t index) noexcept:
    cdef uint32_t code = folded(chars[index])
    # Between digits, the kana length mark, middle dots and invisible marks stand for a dash.
    if code in (0x30FC, 0xFF70, 0x30FB, 0xB7, SOFT_HYPHEN):
        if is_digit(folded(char_at(chars, size, index - 1))) and is_digit(folded(char_at(chars, size, index + 1))):
            return c'-'
    return code


cdef object fold_units(str text, const unit* chars, Py_ssize_t size):
    """Fold a text. It is copied only if a character changes."""
    cdef unit* copy = NULL
    cdef uint8_t is_wide[CHUNK]
    cdef Py_ssize_t block = 0, count, offset
    cdef uint32_t code
    while (count := min(CHUNK, size - block)) > 0:
        for offset in range(count):
            is_wide[offset] = chars[block + offset] >= 0x80
        offset = -1
        while (offset := next_flag(is_wide, offset + 1, count)) < count:
            if (code := folded_at(chars, size, block + offset)) != chars[block + offset]:
                if copy == NULL:
                    copy = <unit*> PyMem_Malloc(size * sizeof(unit))
                    if copy == NULL:
                        raise MemoryError
                    memcpy(copy, chars, size * sizeof(unit))
                copy[block + offset] = <unit> code
        block += count
    if copy == NULL:
        return text
    try:
        return PyUnicode_FromKindAndData(sizeof(unit), copy, size)
    finally:
        PyMem_Free(copy)


def fold(str text not None):
    """The text, at the same length, with ASCII for other digits, spaces, dashes and full-width forms."""
    if PyUnicode_IS_ASCII(text):
        return text
    cdef void* data = PyUnicode_DATA(text)
    if PyUnicode_KIND(text) == 1:
        return fold_units(text, <const uint8_t*> data, len(text))
    if PyUnicode_KIND(text) == 2:
        return fold_units(text, <const uint16_t*> data, len(text))
    return fold_units(text, <const uint32_t*> data, len(text))
