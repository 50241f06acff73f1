# A search for many short strings at once.

cdef enum:
    MAX_MARKERS = 255
    MAX_MARKER_LENGTH = 31
    WINDOWS = 1 << 15
    UNROLLED = 16  # look-ups in each turn of a loop


cdef inline uint16_t window_of(uint16_t first, uint16_t second, uint16_t third) noexcept:
    """The *window* of three characters: the low five bits of each, which are the same in both cases."""
    return (first & 31) << 10 | (second & 31) << 5 | third & 31


cdef class Markers:
    """A set of ASCII strings of 3 to 31 characters, sought all at once and in any case."""

    cdef tuple names
    cdef char lowered[MAX_MARKERS + 1][MAX_MARKER_LENGTH + 1]
    # Markers are numbered from 1, and chained by the window of their first three characters.
    cdef uint8_t first[WINDOWS]
    cdef uint8_t following[MAX_MARKERS + 1]
    cdef uint8_t is_near[WINDOWS]  # whether a window may be a marker's first or second
    # By a chain's first marker, a bit for each fourth and each fifth character that a marker in it may have.
    cdef uint32_t later_chars[MAX_MARKERS + 1][2]

    def __init__(self, names):
        self.names = (None, *names)
        if len(self.names) > MAX_MARKERS + 1 or not all(3 <= len(name) <= MAX_MARKER_LENGTH for name in names):
            raise ValueError("There are too many markers, or one has the wrong length.")
        cdef bytes spelling
        cdef uint32_t window
        cdef Py_ssize_t number, later
        for number in range(1, len(self.names)):
            spelling = self.names[number].lower().encode("ascii")
            memcpy(self.lowered[number], <const char*> spelling, len(spelling) + 1)
            window = window_of(spelling[0], spelling[1], spelling[2])
            self.following[number] = self.first[window]
            self.first[window] = number
            for later in range(2):
                self.later_chars[number][later] = self.later_chars[self.following[number]][later]
                for code in spelling[3 + later:4 + later] or range(32):
                    self.later_chars[number][later] |= 1 << (code & 31)
            self.is_near[window] = True
            for fourth in spelling[3:4] or range(32):
                self.is_near[window_of(spelling[1], spelling[2], fourth)] = True

    def find(self, str text not None):
        """Each marker in the text with its start, in order."""
        cdef void* data = PyUnicode_DATA(text)
        if PyUnicode_KIND(text) == 1:
            return find_markers(self, <const uint8_t*> data, len(text))
        if PyUnicode_KIND(text) == 2:
            return find_markers(self, <const uint16_t*> data, len(text))
        return find_markers(self, <const uint32_t*> data, len(text))


cdef list find_markers(Markers markers, const unit* chars, Py_ssize_t size):
    """Look up every second window. A marker that starts between two is found by its own second window."""
    cdef list found = []
    cdef uint16_t windows[CHUNK]
    cdef uint8_t flags[CHUNK]
    cdef const unit* rest
    cdef Py_ssize_t block = 0, count, offset, start
    while (count := min(CHUNK, (size - 1 - block) // 2)) > 0:
        rest = chars + block
        for offset in range(count):
            windows[offset] = window_of(rest[2 * offset], rest[2 * offset + 1], rest[2 * offset + 2])
        for offset in range(count, min(count + UNROLLED, CHUNK)):
            windows[offset] = 0
        for start from 0 <= start < count by UNROLLED:
            for offset in range(UNROLLED):
                flags[start + offset] = markers.is_near[windows[start + offset]]
        offset = -1
        while (offset := next_flag(flags, offset + 1, count)) < count:
            start = block + 2 * offset
            add_markers(found, markers, chars, size, start - 1)
            add_markers(found, markers, chars, size, start)
        block += 2 * count
    add_markers(found, markers, chars, size, block - 1)
    return found


cdef inline int add_markers(
    list found, Markers markers, const unit* chars, Py_ssize_t size, Py_ssize_t start
) except -1:
    """Add the markers that start here."""
    if not 0 <= start <= size - 3:
        return 0
    cdef uint8_t number = markers.first[window_of(chars[start], chars[start + 1], chars[start + 2])]
    if not (
        markers.later_chars[number][0] >> (char_at(chars, size, start + 3) & 31)
        & markers.later_chars[number][1] >> (char_at(chars, size, start + 4) & 31)
        & 1
    ):
        return 0
    while number:
        if spells(chars, size, start, markers.lowered[number]):
            found.append((markers.names[number], start))
        number = markers.following[number]
    return 0
