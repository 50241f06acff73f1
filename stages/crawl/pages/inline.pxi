# Join runs of text into the text of one block, as a browser would show it.

cdef enum:  # control characters that mark up a block's text; see rendering.py
    CODE_START = 1
    CODE_END = 2
    STRUCK_START = 3
    STRUCK_END = 4
    CELL_END = 5

cdef enum:
    _LONGEST_SCRIPT = 80  # bytes

cdef enum Gap:
    NO_GAP, SPACE, NEW_LINE, BLANK_LINE

cdef struct Context:  # what text takes from the elements around it
    int32_t code  # the outermost element of inline code, or 0
    int32_t post
    uint8_t heading
    bint term
    bint panel
    bint link
    bint struck
    bint bold
    bint italic
    bint keeps_lines
    bint in_cell  # of a table, so all on one line

cdef const char* _FRACTION_SLASH = b"\xe2\x81\x84"
cdef Index _ORDINAL_ENDINGS = index_of("st nd rd th er re e ère ème eme nde o a º ª".split())


cdef inline int _invisible_width(Text at) noexcept:
    """The length in bytes of a soft hyphen, byte order mark or noncharacter at `at`, or 0."""
    if at[0] == 0xC2:
        return 2 * (at[1] == 0xAD)
    return 3 * (at[0] == 0xEF and (at[1] == 0xBB and at[2] == 0xBF or at[1] == 0xBF and at[2] >= 0xBE))


cdef inline bint _is_zero_width(Text at) noexcept:
    return at[0] == 0xE2 and at[1] == 0x80 and 0x8B <= at[2] <= 0x8D


@cython.final
cdef class Paragraph:
    """The text of the block being read, with white space collapsed."""

    cdef Buffer out
    cdef Gap gap  # due before the next character
    cdef Node* closed  # the outermost element that ended since the last text
    cdef Node* opened  # the outermost element that began since then
    cdef int32_t _code  # Context.code of the last text

    def __cinit__(self):
        self.out = Buffer()

    cdef inline void clear(self) noexcept:
        self.out.size, self.gap, self._code = 0, NO_GAP, 0

    cdef inline void widen_gap(self, Gap gap) noexcept:
        self.gap = max(self.gap, gap)

    cdef inline Text _skip_spaces(self, Text at, Context* context) noexcept:
        while at[0]:
            if space_width(at):
                if at[0] == c'\n' and context.keeps_lines and not context.in_cell:
                    self.gap = BLANK_LINE if self.gap >= NEW_LINE else NEW_LINE
                elif at[0] >= c' ' or is_space(at[0]):
                    self.widen_gap(SPACE)
                at += space_width(at)
            elif _invisible_width(at):
                at += _invisible_width(at)
            elif _is_zero_width(at) and (self.gap or not self.out.size):
                at += 3  # zero-width spaces and joiners matter only between letters
            else:
                break
        return at

    cdef inline int _write_gap(self) except -1:
        if self.gap and self.out.size and self.out.last() != CELL_END and self.out.last() != c'\n':
            self.out.put(c' ' if self.gap == SPACE else c'\n')
            if self.gap == BLANK_LINE:
                self.out.put(c'\n')
        self.gap = NO_GAP
        return 0

    cdef bint add(self, Text at, Context* context) except -1:
        """Append a run of text. Returns whether any of it shows."""
        cdef Text start
        at = self._skip_spaces(at, context)
        if not at[0]:
            return False
        if not self.gap and not context.code and self._needs_space(at[0], context):
            self.gap = SPACE
        self._open_marks(context)
        while at[0]:
            self._write_gap()
            start = at
            at += 1
            while (
                c' ' < at[0] < 0xC2
                or at[0] == c' ' and c' ' < at[1] < 0xC2
                or at[0] >= 0xC2 and not (space_width(at) or _invisible_width(at))
            ):
                at += 1
            self.out.extend(start, at)
            at = self._skip_spaces(at, context)
        if context.code:
            self.out.put(CODE_END)
        if context.struck:
            self.out.put(STRUCK_END)
        self.closed = self.opened = NULL
        self._code = context.code
        return True

    cdef inline int _open_marks(self, Context* context) except -1:
        """Begin inline code and struck text, or carry on with those of the last run."""
        cdef bint on_line = self.gap <= SPACE
        cdef bint still_struck = context.struck and on_line and self.out.last() == STRUCK_END
        cdef bint still_code
        self.out.size -= still_struck
        still_code = (
            context.code and on_line and self.out.last() == CODE_END and context.struck == still_struck
            and (context.code == self._code or not self.gap)
        )
        self.out.size -= still_code
        self._write_gap()
        if context.struck and not still_struck:
            self.out.put(STRUCK_START)
        if context.code and not still_code:
            self.out.put(CODE_START)
        return 0

    cdef inline bint _needs_space(self, uint8_t following, Context* context) noexcept:
        """Whether only tags separate two words, as in a row of links that a linked style sheet spaces out."""
        cdef Py_ssize_t end = self.end_of_text(context)
        cdef uint8_t last = self.out.data[end - 1] if end else 0
        cdef Node* closed = self.closed
        cdef Node* opened = self.opened
        if last == STRUCK_END and not context.struck:
            return is_alnum(following) or following == c'$' or following >= 0x80
        if closed and closed.tag == DIV or opened and opened.tag == DIV:
            # It is set inline, and the scan took any line feed beside it.
            return last not in b"([" and following not in b".,;:!?)]"
        if not is_alnum(following) or not (is_alnum(last) or last in b":,)!?%"):
            return False
        if closed and closed.tag in (BUTTON, LABEL) or opened and opened.tag in (BUTTON, LABEL):
            return True
        if not (closed and opened) or closed.tag in (SUB, SUP) or opened.tag in (SUB, SUP):
            return False
        if closed.flags & opened.flags & IS_LINK:
            return not same(attribute(closed, "href"), <const char*>attribute(opened, "href"))
        if is_lower(following):
            return False
        if (TRAITS[closed.tag] | TRAITS[opened.tag]) & CONTROL:
            return True
        # Two named parts, such as a label and its value. A prefix like "Mc" is too short to be one.
        return (
            closed.classes and opened.classes and not same(closed.classes, <const char*>opened.classes)
            and self.out.size > 3 and memchr(self.out.data + self.out.size - 4, c' ', 4) == NULL
            and (is_letter(following) or is_lower(last))
        )

    cdef inline Py_ssize_t end_of_text(self, Context* context) noexcept:
        """Where the text ends, before the marks that close the code or struck text that it is in."""
        cdef Py_ssize_t end = self.out.size
        if context.struck and end and self.out.data[end - 1] == STRUCK_END:
            end -= 1
        if context.code and end and self.out.data[end - 1] == CODE_END:
            end -= 1
        return end

    cdef int mark_script(self, Py_ssize_t start, Node* node, Text following, Context* context) except -1:
        """Mark the text from `start` as the superscript or subscript `node`: 10^6, x^{n+1}, H_2O."""
        cdef Py_ssize_t end = self.end_of_text(context)
        cdef bytes closing = self.out.data[end:self.out.size]
        while closing and start < end and self.out.data[start] <= c' ':
            start += 1
        self.out.size = end
        self._mark_script(start, node, following)
        return self.out.write(closing) if closing else 0

    cdef int _mark_script(self, Py_ssize_t start, Node* node, Text following) except -1:
        cdef Buffer out = self.out
        cdef Py_ssize_t at, chars = 0
        cdef bint has_value = False
        cdef bint fills_link = (node - 1).flags & IS_LINK and (node - 1).chars == node.chars
        cdef uint8_t before = out.data[start - 1] if start else 0
        while start < out.size and is_space(out.data[start]):
            start += 1
        if out.size - start > _LONGEST_SCRIPT:
            return 0
        for at in range(start, out.size):
            if CODE_END < out.data[at] < c' ':
                return 0
            chars += out.data[at] & 0xC0 != 0x80
            # Letters, digits and signs, but not such marks as ®, ™, † and *.
            has_value |= is_alnum(out.data[at]) or out.data[at] in b"+-\xce\xcf\xd0\xd1"
            has_value |= out.data[at] == 0xE2 and at + 1 < out.size and out.data[at + 1] == 0x88
        if not has_value or out.data[start] == c'[':
            return 0
        if node.tag == SUP and (node.holds & HOLDS_LINK or fills_link):
            out.insert(start, c'[')  # a footnote
            return out.put(c']')
        if chars > 3 and (before <= c' ' or is_space(out.data[start - 1])) or out.data[start] in b".,":
            return 0  # small print, or the cents of a price
        if node.tag == SUP and (same(following, "/") or same(following, _FRACTION_SLASH)):
            return out.insert(start, c' ') if start and is_digit(out.data[start - 1]) else 0
        if before == c'/' or start >= 3 and not strncmp(<char*>out.data + start - 3, _FRACTION_SLASH, 3):
            return 0
        if node.tag == SUP and is_digit(before):
            if _ORDINAL_ENDINGS.find(hash_lower(out.data + start, out.data + out.size)) >= 0:
                if chars > 1 or following[0] <= c' ':
                    return 0
        if chars > 1 or is_digit(following[0]) or is_lower(following[0]):
            out.insert(start, c'{')
            out.put(c'}')
        return out.insert(start, c'^' if node.tag == SUP else c'_')
