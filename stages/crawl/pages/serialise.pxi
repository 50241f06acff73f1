# Write the shown part of a page as HTML again, for other projects' extractors.

cpdef enum:
    # Planes 4 to 13 of Unicode hold no characters, so a block's mark can't be mistaken for its text.
    FIRST_MARK = 0x40000
    MARKS = 0xA0000


@cython.final
cdef class HtmlWriter:
    """Writes a page's <body> without hidden elements, control characters or spans beyond their table."""

    cdef Tree _tree
    cdef Buffer out, _memory
    cdef int32_t* _marks  # by node, a code point to write in it, or 0

    def __cinit__(self, Tree tree not None, list marked not None):
        cdef Block block
        cdef int32_t number = 0, body = tree.find(0, BODY)
        self._tree, self.out, self._memory = tree, Buffer(), Buffer()
        self._marks = <int32_t*>self._memory.zeros(tree.count * sizeof(int32_t))
        for block in marked[:MARKS]:
            self._marks[block.anchor] = FIRST_MARK + number
            number += 1
        self.out.write("<!DOCTYPE html><html><body")
        if body >= 0:
            self._attributes(&tree.nodes[body], 1, 1)
        self.out.put(c'>')
        self._children(0, 1, 1)
        self.out.write("</body></html>")

    cdef int _children(self, int32_t parent, int32_t rows, int32_t columns) except -1:
        cdef Node* nodes = self._tree.nodes
        cdef int32_t index = parent + 1
        while index < nodes[parent].end:
            if nodes[index].tag == TEXT:
                self._text(index)
            else:
                self._mark(index)
                self._element(index, rows, columns)
            index = nodes[index].end
        return 0

    cdef int _element(self, int32_t index, int32_t rows, int32_t columns) except -1:
        cdef Node* node = &self._tree.nodes[index]
        cdef const char* name = <const char*>"div" if node.tag == TEMPLATE else <const char*>node.text
        cdef Shape shape
        if node.tag in (TITLE, META, BASE, SVG):
            return 0
        if node.flags & SKIPPED and (node.flags & HIDDEN or node.tag == TEMPLATE):
            return 0
        # libxml2 leaves in the head the tags newer than HTML 4, which a browser takes as the body's first.
        if node.tag in (HTML, HEAD, BODY) or not _is_plain_name(node.text):
            return self._children(index, rows, columns)
        if node.tag == TABLE:
            shape = shape_of(self._tree, index)
            rows, columns = shape.rows, shape.columns
        self.out.put(c'<')
        self.out.write(name)
        self._attributes(node, rows, columns)
        self.out.put(c'>')
        if TRAITS[node.tag] & VOID:
            return 0
        if node.tag == SCRIPT and node.end > index + 1:
            self._copy(node[1].text, text_end(node[1].text), 0)
        else:
            self._children(index, rows, columns)
        self.out.write("</")
        self.out.write(name)
        return self.out.put(c'>')

    cdef int _attributes(self, Node* node, int32_t rows, int32_t columns) except -1:
        cdef Text found = node.attributes, name, value
        while found and found[0]:
            name, value = found, after(found)
            found = after(value)
            if node.flags & REVEALED:
                if same(name, "hidden") or same(name, "aria-hidden") or same(name, "style"):
                    continue
            if same(name, "colspan"):
                self.out.write(b' colspan="%d"' % min(span_of(node, "colspan"), max(columns, 1)))
            elif same(name, "rowspan"):
                self.out.write(b' rowspan="%d"' % min(span_of(node, "rowspan"), max(rows, 1)))
            elif _is_plain_name(name):
                self.out.put(c' ')
                self.out.write(<const char*>name)
                self.out.write('="')
                self._copy(value, text_end(value), c'"')
                self.out.put(c'"')
        return 0

    cdef int _text(self, int32_t index) except -1:
        cdef Text start = self._tree.nodes[index].text, end = text_end(start), middle = end
        if self._marks[index]:
            middle = skip_spaces(start, end)
            middle += (trim_spaces(middle, end) - middle) // 2
            while middle[0] & 0xC0 == 0x80:
                middle += 1
        self._copy(start, middle, c'<')
        self._mark(index)
        return self._copy(middle, end, c'<')

    cdef inline int _mark(self, int32_t index) except -1:
        if self._marks[index]:
            self.out.write(chr(self._marks[index]).encode())
        return 0

    cdef int _copy(self, Text at, Text end, uint8_t delimiter) except -1:
        """Write text without control characters, and escape the delimiter that would end it."""
        while at < end:
            if at[0] == delimiter or at[0] == c'&' and delimiter == c'<':
                self.out.write(b"&#%d;" % at[0])
            elif at[0] in (0xF1, 0xF2) or at[0] == 0xF3 and at[1] < 0xA0:
                at += 3  # it would pass for a mark
            elif at[0] == 0xEF and _invisible_width(at):
                at += 2
            elif at[0] >= c' ' or at[0] == c'\n' or at[0] == c'\t':
                self.out.put(at[0])
            elif is_space(at[0]):
                self.out.put(c' ')
            at += 1
        return 0


cdef inline bint _is_plain_name(Text name) noexcept:
    if not is_letter(name[0]):
        return False
    while is_alnum(name[0]) or name[0] == c'-' or name[0] == c'_':
        name += 1
    return not name[0]
