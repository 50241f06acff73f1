# Recognise blocks of code, however they are marked up, and read them line by line.


cdef bint is_code_block(Tree tree, int32_t index) noexcept:
    cdef Node* node = &tree.nodes[index]
    cdef bint has_lines = node.holds & (HOLDS_BR | HOLDS_LINE_FEED) or node.inner_roles & CODE_LINE
    if not node.chars:
        return False
    if node.tag == PRE or node.roles & EDITOR:
        return True
    if index and (node - 1).tag == PRE and (node - 1).end == index:
        # The parser ends a <pre> at a list or table, which then holds its lines.
        if node.tag == UL or node.tag == TABLE and node.inner_roles & GUTTER:
            return True
    if node.tag == TABLE:
        return node.inner_roles & CODE_CELL and not node.holds & (HOLDS_TABLE | HOLDS_P)
    if node.holds & (HOLDS_PRE | HOLDS_HEADING | HOLDS_TABLE) or node.tag in (HTML, BODY):
        return False
    if node.tag in (CODE, SAMP):
        if node.holds & (HOLDS_BR | HOLDS_BLOCK) or node.flags & OWN_LINE or node.inner_roles & CODE_LINE:
            return True
        return has_lines and (node.flags & KEEPS_LINES or tree.nodes[node.parent].chars == node.chars)
    if node.holds & (HOLDS_P | HOLDS_CODE | HOLDS_LAYOUT):
        return False
    if node.flags & MONOSPACE and node.flags & KEEPS_LINES:
        return has_lines or TRAITS[node.tag] & BLOCK_LEVEL
    if node.flags & MONOSPACE or node.tag == TT:
        return node.holds & HOLDS_BR and _reads_like_code(tree, index)
    if not TRAITS[node.tag] & BLOCK_LEVEL or node.tag == BLOCKQUOTE:
        return False
    if node.roles & (CODE_BOX | MAYBE_CODE_BOX) and node.inner_roles & CODE_LINE:
        return True
    return node.roles & CODE_BOX and (has_lines or node.paragraphs > 1) and _reads_like_code(tree, index)


cdef bint _reads_like_code(Tree tree, int32_t top) noexcept:
    """Whether the start of an element has more brackets, operators and the like than prose has."""
    cdef int32_t index, size = 0, signs = 0
    cdef Text at
    for index in range(top + 1, min(tree.nodes[top].end, top + 200)):
        at = tree.nodes[index].text
        while tree.nodes[index].tag == TEXT and at[0] and size < 2000:
            signs += at[0] in b"=;{}()<>[]_$#\\"
            size += at[0] > c' '
            at += 1
    return 25 * signs > size


cdef bint is_gutter(Tree tree, int32_t index, bint in_code) noexcept:
    """Whether an element holds line numbers."""
    cdef Node* node = &tree.nodes[index]
    cdef int32_t beside
    if node.holds & HOLDS_NON_DIGITS:
        return False
    if not node.chars:  # a style sheet writes the number
        return in_code and node.tag == DIV and node.roles & GUTTER and not node.roles & CODE_LINE
    if node.tag == UL and node.roles & GUTTER:  # the parser ends a <pre> at a list
        return True
    if in_code and (node.roles & GUTTER or same(attribute(node, "aria-hidden"), "true")):
        return True
    if in_code and node.style and strstr(<const char*>node.style, "user-select"):
        return True
    if not (node.tag == TD or node.roles & GUTTER):
        return False
    beside = tree.next_element(index)
    if beside < 0:
        return False
    if in_code:
        return True
    # A single number in a cell is more likely to count examples than lines.
    if not (node.roles & GUTTER or node.holds & (HOLDS_PRE | HOLDS_BR | HOLDS_LINE_FEED)):
        return False
    node = &tree.nodes[beside]
    if (node.roles | node.inner_roles) & EDITOR:
        return True
    return node.tag in (PRE, CODE) or node.holds & (HOLDS_PRE | HOLDS_CODE)


@cython.final
cdef class CodeReader:
    """Reads the text of a block of code, without its line numbers, buttons and tooltips."""

    cdef Tree _tree
    cdef Buffer _out
    cdef bint _keeps_line_feeds  # if not, tags alone end lines
    cdef bint _line_ended  # by an element, with its line feed not yet written
    cdef bint _ended_by_block  # so that a <br> after it makes a blank line
    cdef int32_t anchor  # the longest text

    def __cinit__(self, Tree tree not None):
        self._tree, self._out = tree, Buffer()

    cdef str read(self, int32_t top):
        cdef Node* node = &self._tree.nodes[top]
        self._keeps_line_feeds = (
            node.tag == PRE or node.flags & KEEPS_LINES or not node.holds & (HOLDS_BR | HOLDS_BLOCK)
        )
        self._out.size, self._line_ended, self.anchor = 0, False, top
        self._children(top)
        text = self._out.decoded().rstrip()
        if node.tag != PRE:  # the page's source may be indented
            text = textwrap.dedent(text)
        return text[text.rfind("\n", 0, len(text) - len(text.lstrip())) + 1 :]

    cdef int _children(self, int32_t parent) except -1:
        cdef Node* nodes = self._tree.nodes
        cdef int32_t index = parent + 1
        while index < nodes[parent].end:
            if nodes[index].tag == TEXT:
                self._text(index)
            elif not self._is_left_out(index):
                self._element(index)
            index = nodes[index].end
        return 0

    cdef bint _is_left_out(self, int32_t index) noexcept:
        cdef Node* node = &self._tree.nodes[index]
        if node.flags & SKIPPED or node.tag == BUTTON or node.roles & (TOOL | TOOLTIP | FOR_SCREEN_READERS):
            return True
        if node.roles & MAYBE_TOOLTIP and not (node.inner_roles & TOOLTIP or attribute(node, "title")):
            return True
        return is_gutter(self._tree, index, True)

    cdef int _element(self, int32_t index) except -1:
        cdef Node* node = &self._tree.nodes[index]
        cdef bint is_line = TRAITS[node.tag] & BLOCK_LEVEL or node.flags & OWN_LINE or node.roles & CODE_LINE
        cdef Py_ssize_t start
        if node.tag == BR:
            if self._ended_by_block:
                self._finish_line()
            self._line_ended = False
            return self._out.put(c'\n')
        if node.tag in (SUB, SUP) and 0 < node.chars <= _LONGEST_SCRIPT and not node.holds & HOLDS_LINK:
            return self._script(index)
        if node.tag == TD or not is_line:
            return self._children(index)
        if self._line_ended or self._out.size and self._out.last() != c'\n' and self._line_has_text():
            self._out.put(c'\n')
        self._line_ended, start = False, self._out.size
        self._children(index)
        self._line_ended |= self._out.size == start or self._out.last() != c'\n'
        self._ended_by_block = TRAITS[node.tag] & BLOCK_LEVEL
        return 0

    cdef int _script(self, int32_t index) except -1:
        """Write a superscript or subscript, unless it follows white space, as a callout's number does."""
        if self._line_ended or self._out.last() <= c' ':
            return self._children(index)
        self._out.put(c'^' if self._tree.nodes[index].tag == SUP else c'_')
        self._out.put(c'{')
        self._children(index)
        return self._out.put(c'}')

    cdef bint _line_has_text(self) noexcept:
        cdef Py_ssize_t at = self._out.size
        while at and self._out.data[at - 1] in b" \t" and self._out.size - at < 200:
            at -= 1
        return at and self._out.data[at - 1] != c'\n'

    cdef inline int _finish_line(self) except -1:
        if self._line_ended:
            self._out.put(c'\n')
        self._line_ended = False
        return 0

    cdef int _text(self, int32_t index) except -1:
        cdef Node* nodes = self._tree.nodes
        cdef Text at = nodes[index].text
        if not nodes[index].chars and self._is_between_lines(index):
            return 0
        if nodes[self.anchor].tag != TEXT or nodes[index].chars > nodes[self.anchor].chars:
            self.anchor = index
        if self._line_ended and at[0] == c'\n':
            at += 1
        self._finish_line()
        while at[0]:
            if at[0] == c'\n' and not self._keeps_line_feeds:
                if self._line_has_text():
                    self._out.put(c' ')
            elif at[0] == 0xC2 and at[1] == 0xA0:
                self._out.put(c' ')
                at += 1
            elif at[0] >= c' ' or at[0] == c'\n' or at[0] == c'\t':
                self._out.put(at[0])
            at += 1
        return 0

    cdef bint _is_between_lines(self, int32_t index) noexcept:
        """Whether white space only lays out the source of elements that are lines."""
        cdef Node* node = &self._tree.nodes[index]
        if self._tree.nodes[node.parent].tag in (TABLE, TBODY, TR, OL, UL):
            return True
        if self._keeps_line_feeds:
            return False
        return self._line_ended or index + 1 < self._tree.count and TRAITS[node[1].tag] & BLOCK_LEVEL
