# Cut a page into blocks: paragraphs, headings, list items, code, formulas and tables.

from . import code_language, maths

cdef enum:
    _DEEPEST_NESTING = 8  # of lists and quotes


cpdef enum Kind:
    PROSE, CODE_BLOCK, DATA_TABLE, DISPLAYED_FORMULA


@cython.final
@cython.no_gc
cdef class Container:
    """A list item or a quote, which may hold several blocks."""

    cdef readonly Container outer
    cdef readonly str marker  # "> ", "- " or such as "3. "
    cdef readonly int32_t siblings  # equal for the items of one list; 0 for a quote
    cdef int32_t depth, node


@cython.final
@cython.no_gc
cdef class Block:
    """A paragraph, heading, piece of code, displayed formula or table, with counts of what it holds."""

    cdef readonly str text  # with the control characters of inline.pxi
    cdef readonly int kind
    cdef readonly str language
    cdef readonly int heading
    cdef readonly bint is_term  # of a definition list, or the summary of <details>
    cdef readonly bint in_panel  # in a panel that a click opens
    cdef readonly Container container
    cdef readonly int32_t post  # equal for the blocks of one post; 0 outside posts
    cdef readonly int32_t chars, link_chars  # without white space
    cdef readonly int32_t parent  # equal for blocks that stand side by side, a list's items among them
    cdef readonly uint64_t markup  # equal for blocks that have the same tag and class
    cdef int32_t owner  # the innermost element that holds all of it
    cdef int32_t anchor  # its longest text
    cdef int32_t first, last  # nodes
    cdef int32_t runs, links, bold_chars, italic_chars, formula_chars, longest
    cdef int32_t images, fields  # in it, or since the block before


@cython.final
cdef class BlockReader:
    """Reads a page's blocks, in one walk over its shown nodes."""

    cdef Tree _tree
    cdef Node* _nodes
    cdef list blocks
    cdef Block _block  # the one being read
    cdef Paragraph _text
    cdef CodeReader _code
    cdef Container _container

    def __cinit__(self, Tree tree not None):
        cdef Context context
        memset(&context, 0, sizeof(context))
        self._tree, self._nodes, self.blocks = tree, tree.nodes, []
        self._block, self._text, self._code = Block.__new__(Block), Paragraph(), CodeReader(tree)
        self._children(0, &context)
        self._end_block()

    cdef int _children(self, int32_t parent, Context* context) except -1:
        cdef int32_t index = parent + 1
        while index < self._nodes[parent].end:
            self._node(index, context)
            index = self._nodes[index].end
        return 0

    cdef inline int _node(self, int32_t index, Context* context) except -1:
        cdef Node* node = &self._nodes[index]
        if node.tag == TEXT:
            return self._add(node.text, index, node.chars, context)
        if self._read_formula(index, context):
            return 0
        if node.flags & SKIPPED or node.end == index + 1:
            return self._empty_element(index, context)
        if self._is_left_out(index, context):
            return 0
        return self._element(index, context[0])

    cdef inline bint _is_left_out(self, int32_t index, Context* context) noexcept:
        """Whether an element holds line numbers, or is a button, tooltip or hint within the text."""
        cdef Node* node = &self._nodes[index]
        if node.roles & (TOOL | TOOLTIP | FOR_SCREEN_READERS) and not node.holds & HOLDS_BLOCK:
            if node.roles & TOOL:
                return node.chars < 3 or node.tag != A and node.chars < 30
            if node.roles & FOR_SCREEN_READERS and node.chars == 1 and _is_sign(node + 1):
                return False  # a sign that is drawn otherwise, such as the bar of a fraction
            return not (context.in_cell and node.roles & FOR_SCREEN_READERS or heading_level(node.tag))
        if context.heading and node.tag == BUTTON:
            return self._block.runs > 0
        if context.heading and node.flags & IS_LINK and node.chars == 1 and node.holds & HOLDS_NON_DIGITS:
            return attribute(node, "href")[0] == c'#' and self._nodes[node.parent].chars > 1
        return is_gutter(self._tree, index, False)

    cdef int _empty_element(self, int32_t index, Context* context) except -1:
        cdef Node* node = &self._nodes[index]
        if node.tag == BR:
            if self._text.gap >= NEW_LINE and not context.heading:
                self._separate(context)
            else:
                self._text.widen_gap(SPACE if context.in_cell or context.heading else NEW_LINE)
        elif node.tag == IMG:
            self._block.images += 1
            self._add_emoji(index, context)
        elif node.tag in (INPUT, SELECT, TEXTAREA):
            self._block.fields += 1
            self._text.widen_gap(SPACE)
        elif TRAITS[node.tag] & BLOCK_LEVEL and not node.flags & SKIPPED:
            self._separate(context)
        return 0

    cdef int _add_emoji(self, int32_t index, Context* context) except -1:
        cdef Text alt = attribute(&self._nodes[index], "alt")
        if alt and self._text.out.size and alt[0] in (0xE2, 0xF0) and strlen(<const char*>alt) <= 8:
            self._add(alt, index, 1, context)
        return 0

    cdef int _element(self, int32_t index, Context context) except -1:
        cdef Node* node = &self._nodes[index]
        cdef bint is_block = TRAITS[node.tag] & BLOCK_LEVEL and not (node.flags & INLINE and node.tag == DIV)
        cdef Gap gap = NO_GAP
        cdef Py_ssize_t start = self._text.end_of_text(&context)
        cdef Block block = self._block
        if node.flags & IS_POST:
            context.post = index
        if not context.in_cell and not context.heading and self._read_code_or_table(index, &context):
            return 0
        if is_block:
            self._separate(&context)
        elif node.chars and node.flags & OWN_LINE and not context.in_cell:
            gap = NEW_LINE
        elif node.flags & (SPACED | OWN_LINE) or self._nodes[node.parent].flags & SPACES_CHILDREN:
            gap = NO_GAP if node.tag in (SUB, SUP) else SPACE
        self._text.widen_gap(gap)
        if not self._text.opened:
            self._text.opened = node
        self._enter(index, &context)

        if node.tag in (UL, OL, MENU) and not context.in_cell:
            self._list(index, &context)
        elif node.tag == BLOCKQUOTE and not context.in_cell:
            self._read_in_container(index, self._new_container(index, "> ", 0), &context)
        else:
            self._children(index, &context)

        if is_block:
            self._separate(&context)
        elif node.tag in (SUB, SUP) and block is self._block and start < self._text.out.size:
            self._text.mark_script(start, node, self._text_after(index), &context)
        self._text.widen_gap(gap)
        if node.chars:
            self._text.closed = node
        self._text.opened = NULL
        return 0

    cdef inline void _enter(self, int32_t index, Context* context) noexcept:
        """Add what an element means for the text inside it to the context."""
        cdef Node* node = &self._nodes[index]
        if node.flags & IS_LINK:
            context.link = True
            self._block.links += 1
        elif node.tag in (CODE, KBD, TT, SAMP, PRE):
            context.code = context.code or index
        elif node.tag in (B, STRONG):
            context.bold = True
        elif node.tag in (I, EM, SMALL):
            context.italic = True
        elif node.tag in (DT, DD, SUMMARY):
            context.term = node.tag != DD
        elif node.tag == BUTTON:
            self._block.fields += 1
        elif heading_level(node.tag) and not context.in_cell and node.chars <= 300:  # or it was left open
            context.heading = heading_level(node.tag)
        context.panel |= node.tag == DETAILS or node.flags & EXPANDS != 0 or node.roles & OPENS != 0
        context.panel |= node.flags & REVEALED != 0 and node.chars < self._nodes[0].chars // 2
        context.struck |= node.tag in (DEL, S, STRIKE) or node.flags & STRUCK != 0
        if node.flags & (KEEPS_LINES | WRAPS_LINES):
            context.keeps_lines = node.flags & KEEPS_LINES

    cdef inline Text _text_after(self, int32_t index) noexcept:
        index = self._nodes[index].end
        if index < self._tree.count and self._nodes[index].tag == TEXT:
            return self._nodes[index].text
        return <Text>b""

    # Text

    cdef int _add(self, Text text, int32_t index, int32_t chars, Context* context) except -1:
        if self._text.add(text, context):
            self._count(index, max(chars, 1), context)
        return 0

    cdef inline int _count(self, int32_t index, int32_t chars, Context* context) except -1:
        """Add a run of text to the counts of the block. The longest run gives the block its context."""
        cdef Block block = self._block
        if not block.runs:
            block.first = index
        block.last = index
        block.runs += 1
        block.chars += chars
        block.link_chars += chars * context.link
        block.bold_chars += chars * context.bold
        block.italic_chars += chars * context.italic
        if chars > block.longest:
            block.longest, block.anchor = chars, index
            block.heading, block.post = context.heading, context.post
            block.is_term, block.in_panel = context.term, context.panel
        return 0

    cdef inline int _separate(self, Context* context) except -1:
        """End the block here, or in a table's cell put a space."""
        if context.in_cell:
            self._text.widen_gap(SPACE)
        elif self._block.runs:
            self._end_block()
        return 0

    cdef int _end_block(self) except -1:
        cdef Block block = self._block
        if block.runs:
            if block.text is None:
                block.text = self._text.out.decoded()
            if block.kind == PROSE and block.formula_chars == block.chars:
                block.kind = DISPLAYED_FORMULA
            block.container = self._container
            block.owner = self._tree.common_ancestor(block.first, block.last)
            block.parent, block.markup = self._parent_of(block), markup_of(&self._nodes[block.owner])
            self.blocks.append(block)
            self._block = Block.__new__(Block)
        self._text.clear()
        return 0

    cdef int32_t _parent_of(self, Block block) noexcept:
        """The innermost element that holds more text than the block and the list or quote that it is in."""
        cdef int32_t index = block.owner, chars = block.chars
        cdef Container container = block.container
        while container is not None and self._nodes[container.node].chars < 2000:
            index = container.siblings or container.node
            chars, container = self._nodes[index].chars, container.outer
        if block.kind != PROSE:
            chars = max(chars, self._nodes[index].chars)
        while index and self._nodes[index].chars <= chars:
            index = self._nodes[index].parent
        return index

    # Lists and quotes

    cdef Container _new_container(self, int32_t index, str marker, int32_t siblings):
        cdef Container container = Container.__new__(Container)
        cdef Container outer = self._container
        if outer is not None and outer.depth >= _DEEPEST_NESTING:
            outer = outer.outer
        container.outer, container.depth = outer, 1 if outer is None else outer.depth + 1
        container.node, container.marker, container.siblings = index, marker, siblings
        return container

    cdef int _read_in_container(self, int32_t index, Container container, Context* context) except -1:
        cdef Container outer = self._container
        self._end_block()
        self._container = container
        if self._nodes[index].tag == BLOCKQUOTE:
            self._children(index, context)
        else:
            self._node(index, context)
        self._end_block()
        self._container = outer
        return 0

    cdef int _list(self, int32_t top, Context* context) except -1:
        cdef Node* nodes = self._nodes
        cdef Container item = None
        cdef bint ordered = nodes[top].tag == OL
        cdef int32_t step = -1 if attribute(&nodes[top], "reversed") else 1
        cdef int32_t first = self._count_items(top) if step < 0 else 1
        cdef int32_t number = number_in(attribute(&nodes[top], "start"), first)
        cdef Text style = attribute(&nodes[top], "type")
        cdef int32_t index = top + 1, inner
        while index < nodes[top].end:
            inner = index + 1
            if nodes[index].tag == LI and not nodes[index].flags & SKIPPED:
                number = number_in(attribute(&nodes[index], "value"), number)
                if nodes[index].flags & IS_POST or not ordered and nodes[index].holds & HOLDS_HEADING:
                    self._node(index, context)  # the list only lays out posts or cards
                else:
                    item = self._new_container(index, _item_marker(number, style) if ordered else "- ", top)
                    self._read_in_container(index, item, context)
                number += step
            elif nodes[index].tag in (UL, OL) and item is not None:
                self._read_in_container(index, item, context)
            elif nodes[index].tag == DIV and nodes[index].end > inner and self._count_items(index):
                index = inner  # a wrapper around items
                continue
            else:
                self._node(index, context)
            index = nodes[index].end
        return 0

    cdef int32_t _count_items(self, int32_t top) noexcept:
        cdef int32_t index = top + 1, count = 0
        while index < self._nodes[top].end and not self._nodes[top].flags & SKIPPED:
            count += self._nodes[index].tag == LI and not self._nodes[index].flags & SKIPPED
            index = self._nodes[index].end
        return count

    # Formulas, code and tables

    cdef inline bint _read_formula(self, int32_t index, Context* context) except -1:
        """Add an element as TeX if it is a formula, and return whether it was one."""
        cdef Node* node = &self._nodes[index]
        cdef bytes source
        cdef Context plain
        if node.flags & HIDDEN and node.flags & SKIPPED or not _may_be_formula(node):
            return False
        formula = maths.formula(element_at(self._tree, index))
        if formula is None:
            return False
        tex, displayed = formula
        if tex:
            displayed = displayed and not (context.in_cell or context.heading)
            source = (f"$${tex}$$" if displayed else f"${tex}$").encode()
            plain = context[0]
            plain.code = plain.link = False
            if displayed:
                self._text.widen_gap(NEW_LINE)
            elif self._text.out.last() == c'$':
                self._text.widen_gap(SPACE)
            self._add(source, index, len(source), &plain)
            self._block.formula_chars += len(source)
            if displayed:
                self._text.widen_gap(NEW_LINE)
        return True

    cdef inline bint _read_code_or_table(self, int32_t index, Context* context) except -1:
        cdef Shape shape
        if is_code_block(self._tree, index):
            self._read_code(index, context)
            return True
        if self._nodes[index].tag == TABLE:
            shape = shape_of(self._tree, index)
            if is_data_table(self._tree, index, &shape):
                self._read_table(index, &shape, context[0])
                return True
        return False

    cdef int _read_code(self, int32_t index, Context* context) except -1:
        cdef str text = self._code.read(index)
        self._end_block()
        if text:
            self._count(index, self._nodes[index].chars, context)
            self._block.kind, self._block.text, self._block.anchor = CODE_BLOCK, text, self._code.anchor
            self._block.runs = text.count("\n") + 1
            self._block.language = code_language.language_of(element_at(self._tree, index))
            self._end_block()
        return 0

    cdef int _read_table(self, int32_t table, Shape* shape, Context context) except -1:
        """Read a table's cells into one block. Places that a span covers are empty cells."""
        cdef Tree tree = self._tree
        cdef Buffer out = self._text.out
        cdef Buffer covered = Buffer()  # by column, the first row that no span covers
        cdef int32_t row, cell, number, across, caption
        cdef Py_ssize_t column
        self._end_block()
        caption = caption_of(tree, table)
        if caption >= 0:
            self._node(caption, &context)
            self._end_block()
        context.in_cell = True
        for number, row in enumerate(rows_as_shown(tree, table)):
            cell, column = next_cell(tree, row, row + 1), 0
            while cell >= 0:
                while column < covered.size // 4 and (<int32_t*>covered.data)[column] > number:
                    out.put(CELL_END)
                    column += 1
                self._read_cell(cell, &context)
                for across in range(min(span_of(&tree.nodes[cell], "colspan"), shape.columns)):
                    if column == covered.size // 4:
                        covered.zeros(4)
                    (<int32_t*>covered.data)[column] = number + span_of(&tree.nodes[cell], "rowspan")
                    out.put(CELL_END)
                    column += 1
                cell = next_cell(tree, row, tree.nodes[cell].end)
            out.put(c'\n')
        if self._block.runs:
            self._block.kind, self._block.first = DATA_TABLE, table
        return self._end_block()

    cdef int _read_cell(self, int32_t cell, Context* context) except -1:
        cdef Py_ssize_t start = self._text.out.size
        cdef int32_t index
        cdef Text label
        self._children(cell, context)
        for index in range(cell + 1, self._nodes[cell].end if self._text.out.size == start else 0):
            label = _icon_label(&self._nodes[index], self._nodes[index].end > index + 1)
            if label and label[0]:
                return self._add(<bytes>unescaped(label).encode(), index, 1, context)
        return 0


cdef inline bint _is_sign(Node* node) noexcept:
    return node.tag == TEXT and skip_spaces(node.text, text_end(node.text))[0] in b"/+-.,:"


cdef inline bint _may_be_formula(Node* node) noexcept:
    cdef Text alt, source
    if node.tag in (MATH, MJX_CONTAINER, SCRIPT) or node.roles & FORMULA:
        return True
    if not node.flags & HAS_RARE_ATTRIBUTES or node.flags & IS_LINK:
        return False
    if node.tag == IMG:
        alt, source = attribute(node, "alt"), attribute(node, "src")
        if node.roles & FORMULA_IMAGE or alt and strpbrk(<const char*>alt, "$\\^"):
            return True
        if source and (strstr(<const char*>source, "tex") or strstr(<const char*>source, "math")):
            return True
    return (
        attribute(node, "data-tex") or attribute(node, "data-latex")
        or attribute(node, "data-math") or attribute(node, "data-formula")
    )


cdef Text _icon_label(Node* node, bint has_content) noexcept:
    """What an icon in an otherwise empty cell stands for, or NULL."""
    cdef Text label
    cdef const char* name
    if node.tag == TEXT or node.flags & HIDDEN:
        return NULL
    for name in (b"alt", b"aria-label", b"title"):
        label = attribute(node, name)
        if label and label[0] and strlen(<const char*>label) <= 80:
            return label
    if node.tag == SVG and has_content and node[1].tag == TEXT:
        return node[1].text
    if node.tag in (I, SPAN, SVG) and node.roles & (TICK | CROSS):
        return <Text>b"\xe2\x9c\x93" if node.roles & TICK else <Text>b"\xe2\x9c\x97"
    return NULL


_ROMAN_UNITS = ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")


cdef str _item_marker(int32_t number, Text style):
    """An ordered item's marker. Markdown counts only in digits, so a letter follows a bullet."""
    if (same(style, "a") or same(style, "A")) and 1 <= number <= 26:
        return f"- {chr(style[0] + number - 1)}. "
    if (same(style, "i") or same(style, "I")) and 1 <= number < 40:
        numeral = "x" * (number // 10) + _ROMAN_UNITS[number % 10]
        return f"- {numeral if style[0] == c'i' else numeral.upper()}. "
    return f"{number}. "
