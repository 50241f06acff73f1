# cython: boundscheck=False, wraparound=False
"""Where the values of a JSON text lie, so that one can be replaced and the rest copied byte for byte."""

from cpython.bytearray cimport PyByteArray_FromStringAndSize
from libc.string cimport memchr, memcmp, memcpy

from shardrun.storage.json_text import dumps, loads


cdef inline Py_ssize_t _past_string(const char* text, Py_ssize_t at, Py_ssize_t end) noexcept nogil:
    cdef const char* quote
    cdef Py_ssize_t slashes
    at += 1
    while at < end:
        quote = <const char*>memchr(text + at, c'"', end - at)
        if quote == NULL:
            break
        at = quote - text + 1
        slashes = 0
        while quote[-1 - slashes] == c'\\':  # stops at the opening quote, at the latest
            slashes += 1
        if slashes % 2 == 0:
            return at
    return end


cdef inline Py_ssize_t _past_gap(const char* text, Py_ssize_t at, Py_ssize_t end) noexcept nogil:
    while at < end and text[at] in b' \t\r\n,:':
        at += 1
    return at


cdef Py_ssize_t _past_value(const char* text, Py_ssize_t at, Py_ssize_t end) noexcept nogil:
    cdef Py_ssize_t depth = 0
    while at < end:
        if text[at] == c'"':
            at = _past_string(text, at, end)
            continue
        if text[at] in b'{[':
            depth += 1
        elif depth == 0 and text[at] in b' \t\r\n,:}]':
            break
        elif text[at] in b'}]':
            depth -= 1
        at += 1
    return at


def extent(bytes content not None):
    """The deepest nesting, the longest run of digits outside strings, and the number of keys."""
    cdef const char* text = content
    cdef Py_ssize_t at = 0, end = len(content), depth = 0, deepest = 0, digits = 0, longest = 0, keys = 0
    while at < end:
        digits = digits + 1 if c'0' <= text[at] <= c'9' else 0
        longest = max(longest, digits)
        if text[at] == c'"':
            at = _past_string(text, at, end)
            continue
        if text[at] in b'{[':
            depth += 1
            deepest = max(deepest, depth)
        elif text[at] in b'}]':
            depth -= 1
        keys += text[at] == c':'
        at += 1
    return deepest, longest, keys


cpdef list members(bytes content):
    """For each member of an object or array: where its key starts and ends, and its value.

    In an array the keys are empty.
    """
    cdef const char* text = content
    cdef Py_ssize_t end = len(content), at = _past_gap(text, 1, end), key_start, key_end, value_start
    spans = []
    while at < end and text[at] not in b'}]':
        key_start = key_end = at
        if text[0] == c'{':
            key_end = _past_value(text, at, end)
        value_start = _past_gap(text, key_end, end)
        at = _past_value(text, value_start, end)
        spans.append((key_start, key_end, value_start, at))
        at = _past_gap(text, at, end)
    return spans


cdef _key(bytes content, Py_ssize_t start, Py_ssize_t end):
    cdef const char* text = content
    if end - start >= 2 and memchr(text + start, c'\\', end - start) == NULL:
        return text[start + 1 : end - 1].decode()
    return loads(content[start:end])


cdef bint _adds(change) except -1:
    if type(change) is dict:
        return any([_adds(inner) for inner in (<dict>change).values()])
    return change is not None


cpdef bytes splice(bytes content, dict changes):
    """A JSON object or array with changes made, by key or index. New keys go last.

    A change is a value's new JSON text, None to remove it, or a dict of the changes inside it.
    """
    cdef Py_ssize_t index = 0, key_start, key_end, start, end, previous_end = 1
    cdef bint is_array = content.startswith(b"[") and any([type(key) is int for key in changes])
    if not is_array and not content.startswith(b"{"):
        return splice(b"{}", changes) if _adds(changes) else content
    cdef list pieces = [content[:1]]
    cdef dict left = changes.copy()
    for key_start, key_end, start, end in members(content):
        change = left.pop(index if is_array else _key(content, key_start, key_end), ...)
        if change is not None:
            pieces.append(content[previous_end if len(pieces) > 1 or not index else key_start : start])
            if type(change) is dict:
                change = splice(content[start:end], change)
            pieces.append(content[start:end] if change is ... else change)
        index, previous_end = index + 1, end
    for key, change in left.items():
        if type(key) is str and _adds(change):
            pieces.append(b"," * (len(pieces) > 1) + dumps(key) + b":")
            pieces.append(splice(b"{}", change) if type(change) is dict else change)
    pieces.append(content[previous_end:])
    return b"".join(pieces)


def without_shadowed_keys(bytes content not None):
    """A JSON value without the members, at any depth, whose key comes again in the same object."""
    if not content.startswith((b"{", b"[")):
        return content
    cdef dict kept = {}
    for key_start, key_end, start, end in members(content):
        key = _key(content, key_start, key_end) if key_end > key_start else start
        kept[key] = content[key_start:start] + without_shadowed_keys(content[start:end])
    return content[:1] + b",".join(kept.values()) + content[len(content) - 1 :]


def count_lines(bytes content not None):
    """The line feeds. On long lines it is several times quicker than `bytes.count`."""
    cdef const char* at = content
    cdef const char* end = at + len(content)
    cdef Py_ssize_t count = 0
    while True:
        at = <const char*>memchr(at, c'\n', end - at)
        if at == NULL:
            return count
        count += 1
        at += 1


# The digits that stand for values in an outline: indexes into `schema.SCALARS`.
cdef enum:
    STRING = 48
    BOOLEAN
    FLOAT
    INTEGER
    LARGE_INTEGER  # more than a float holds exactly
    HUGE_INTEGER  # more than 64 bits hold
    NOT_FINITE


cdef enum:
    DEPTHS_TO_FOLD = 32


cdef char _scalar_digit(const char* text, Py_ssize_t size) except 0:
    cdef Py_ssize_t at
    if text[0] in b'tf':
        return BOOLEAN
    for at in range(text[0] == c'-', size):
        if not c'0' <= text[at] <= c'9':
            return NOT_FINITE if text[at] in b'NI' else FLOAT
    if size < 16:
        return INTEGER
    if size > 20:
        return HUGE_INTEGER
    number = int(text[:size])
    if -0x20000000000000 <= number <= 0x20000000000000:
        return INTEGER
    return LARGE_INTEGER if number.bit_length() < 64 else HUGE_INTEGER


def outlines(bytes content not None):
    """The distinct outlines of JSON Lines, in order: records with a digit for the type of each value.

    An array's item is left out if its outline repeats the one before.
    """
    cdef const char* text = content
    # An outline is never longer than its record. The room isn't cleared, so its unused pages take no memory.
    cdef bytearray buffer = PyByteArray_FromStringAndSize(NULL, len(content))
    cdef char* out = buffer
    cdef Py_ssize_t at = 0, end = len(content), size = 0, depth = 0, past, colon, start, before
    # For each open container, where its current and previous items start in `out`.
    cdef Py_ssize_t[DEPTHS_TO_FOLD] starts, starts_before
    found = {}
    while at < end:
        past = at + 1
        if text[at] == c'"':
            past = colon = _past_string(text, at, end)
            while colon < end and text[colon] in b' \t\r':
                colon += 1
            if colon < end and text[colon] == c':':
                memcpy(out + size, text + at, past - at)
                size += past - at
            else:
                out[size] = STRING
                size += 1
        elif text[at] in b'{[':
            out[size] = text[at]
            size += 1
            if 0 <= depth < DEPTHS_TO_FOLD:
                starts[depth] = starts_before[depth] = size
            depth += 1
        elif text[at] in b',]}':
            if 0 < depth <= DEPTHS_TO_FOLD:
                start, before = starts[depth - 1], starts_before[depth - 1]
                if size - start == start - 1 - before and memcmp(out + before, out + start, size - start) == 0:
                    size, start = start - 1, before
                starts_before[depth - 1], starts[depth - 1] = start, size + 1
            out[size] = text[at]
            size += 1
            depth -= text[at] != c','
            if depth == 0:
                found[out[:size]] = None
                size = 0
        elif text[at] in b':nul':
            out[size] = text[at]
            size += 1
        elif text[at] not in b' \t\r\n':
            past = _past_value(text, at, end)
            out[size] = _scalar_digit(text + at, past - at)
            size += 1
        at = past
    return list(found)
