# lxml's tree as an array of nodes in document order. Only this file reads libxml2's structs.

from lxml.includes cimport etreepublic
from lxml.includes.tree cimport XML_CDATA_SECTION_NODE, XML_ELEMENT_NODE, XML_TEXT_NODE, xmlAttr, xmlNode

etreepublic.import_lxml__etree()

cdef enum:  # Node.flags
    SKIPPED = 1 << 0  # hidden, or not text
    HIDDEN = 1 << 1
    REVEALED = 1 << 2  # hidden by its markup, and kept
    IS_POST = 1 << 3
    IS_LINK = 1 << 4
    HAS_RARE_ATTRIBUTES = 1 << 5  # any that Node has no field for
    EXPANDS = 1 << 6  # a button beside it opens it
    # From styles:
    OWN_LINE = 1 << 7
    INLINE = 1 << 8
    SPACED = 1 << 9  # set apart from its neighbours on the line
    SPACES_CHILDREN = 1 << 10
    KEEPS_LINES = 1 << 11
    WRAPS_LINES = 1 << 12
    MONOSPACE = 1 << 13
    STRUCK = 1 << 14

cdef enum:  # Node.holds: what is among the node's descendants, or in its own text
    HOLDS_NON_DIGITS = 1 << 0
    HOLDS_LINE_FEED = 1 << 1  # between words
    HOLDS_BR = 1 << 2
    HOLDS_BLOCK = 1 << 3
    HOLDS_P = 1 << 4
    HOLDS_PRE = 1 << 5
    HOLDS_CODE = 1 << 6
    HOLDS_HEADING = 1 << 7
    HOLDS_LAYOUT = 1 << 8  # what no table of data has in it
    HOLDS_TABLE = 1 << 9
    HOLDS_LINK = 1 << 10


cdef struct Node:
    Text attributes  # as in Scan.attributes, or NULL
    Text text  # a text node's content, or an element's tag name
    Text classes
    Text id
    Text style
    uint64_t roles  # from its own names
    uint64_t inner_roles  # from its descendants' names
    int32_t parent
    int32_t end  # one past its last descendant, so also its next sibling
    int32_t depth
    int32_t chars  # of the text in it, without white space
    int32_t paragraphs
    uint16_t flags
    uint16_t holds
    uint8_t tag


cdef inline bint same(Text text, const char* word) noexcept:
    return text != NULL and text[0] == <uint8_t>word[0] and strcmp(<const char*>text, word) == 0


cdef inline Text after(Text text) noexcept:
    """What follows a text and its zero."""
    return text_end(text) + 1


cdef inline Text find_attribute(Text attributes, const char* name) noexcept:
    """The value of an attribute in one tag's part of Scan.attributes, or NULL."""
    while attributes and attributes[0]:
        if same(attributes, name):
            return after(attributes)
        attributes = after(after(attributes))
    return NULL


cdef inline Text attribute(Node* node, const char* name) noexcept:
    """The value of an attribute that Node has no field for, or NULL."""
    return find_attribute(node.attributes, name) if node.flags & HAS_RARE_ATTRIBUTES else NULL


cdef int32_t number_in(Text text, int32_t default) noexcept:
    """The whole number that an attribute starts with, up to about a billion."""
    cdef int32_t number = 0
    if text == NULL:
        return default
    while is_space(text[0]) or text[0] == c'+':
        text += 1
    if not is_digit(text[0]):
        return default
    while is_digit(text[0]) and number < 100_000_000:
        number = 10 * number + text[0] - c'0'
        text += 1
    return number


cdef inline int space_width(Text at) noexcept:
    """The length in bytes of the white space or control character at `at`, or 0 for any other character."""
    if at[0] <= c' ':
        return 1
    if at[0] == 0xC2:
        return 2 * (0x80 <= at[1] <= 0xA0)
    if at[0] == 0xE2 and at[1] == 0x80:
        return 3 * (0x80 <= at[2] <= 0x8A or at[2] in (0xA8, 0xA9, 0xAF))
    return 3 * (at[0] == 0xE3 and at[1] == 0x80 and at[2] == 0x80)


@cython.final
cdef class Tree:
    """The elements and texts of a parsed page. It keeps nothing of lxml's tree."""

    cdef bytes _attributes
    cdef Buffer _memory, _texts
    cdef Node* nodes
    cdef int32_t count
    cdef readonly int32_t depth
    cdef Index controlled  # the ids of elements that a button opens

    def __cinit__(self, etreepublic._Element root not None, scan):
        """Copy the tree under `root`, which was parsed from `scan.html`."""
        cdef xmlNode* source = root._c_node
        cdef int32_t parent = -1
        self._memory, self._texts, self.controlled = Buffer(), Buffer(), Index()
        self._attributes = scan.attributes + b"\0\0\0"
        self._texts.reserve(len(scan.html))
        self._memory.reserve(2 * scan.elements * sizeof(Node))
        while True:
            if source.type == XML_ELEMENT_NODE:
                self._add_element(source, parent)
                if source.children:
                    parent, source = self.count - 1, source.children
                    continue
            elif source.type in (XML_TEXT_NODE, XML_CDATA_SECTION_NODE) and source.content:
                self._add_text(source, parent)
            while parent >= 0 and source.next == NULL:
                self.nodes[parent].end = self.count
                parent, source = self.nodes[parent].parent, source.parent
            if parent < 0:
                break
            source = source.next
        self._point_to_texts()

    cdef void _point_to_texts(self) noexcept:
        """Point each node to the copy of its text, now that no more copies can move it."""
        cdef Text text = self._texts.data
        for index in range(self.count):
            self.nodes[index].text = text
            text = after(text)

    cdef inline Node* _add(self, int32_t parent) except NULL:
        cdef Node* node = <Node*>self._memory.zeros(sizeof(Node))
        self.nodes = <Node*>self._memory.data
        self.count += 1
        node.parent, node.end = parent, self.count
        node.depth = self.nodes[parent].depth + 1 if parent >= 0 else 1
        return node

    cdef int _add_text(self, xmlNode* source, int32_t parent) except -1:
        cdef Node* node = self._add(parent)
        cdef Text at = <Text>source.content
        cdef int32_t chars = 0, digits = 0, before_line_feed = 0
        node.tag = TEXT
        while at[0]:
            if c' ' < at[0] < 0xC2:
                chars += at[0] < 0x80
                digits += is_digit(at[0])
            elif space_width(at):
                if at[0] == c'\n' and not before_line_feed:
                    before_line_feed = chars
            else:
                chars += 1
            at += 1
        self._texts.extend(<Text>source.content, at + 1)
        node.chars = chars
        node.holds = HOLDS_NON_DIGITS * (digits < chars) | HOLDS_LINE_FEED * (0 < before_line_feed < chars)
        return 0

    cdef int _add_element(self, xmlNode* source, int32_t parent) except -1:
        cdef Node* node = self._add(parent)
        cdef Text name = self._attributes_at(source.properties), value
        cdef Text name_end = text_end(<Text>source.name)
        node.attributes, node.tag = name, tag_named(<Text>source.name, name_end)
        self._texts.extend(<Text>source.name, name_end + 1)
        self.depth = max(self.depth, node.depth)
        while name and name[0]:
            value = after(name)
            if same(name, "class"):
                node.classes = value
            elif same(name, "id"):
                node.id = value
            elif same(name, "style"):
                node.style = value
            else:
                node.flags |= HAS_RARE_ATTRIBUTES
                if same(name, "href") and node.tag == A:
                    node.flags |= IS_LINK
                elif same(name, "aria-controls") or same(name, "data-target") or same(name, "data-bs-target"):
                    self._add_controlled(value)
            name = after(value)
        if TRAITS[node.tag] & NOT_TEXT:
            if not (attribute(node, "shadowrootmode") or attribute(node, "shadowroot")):
                node.flags |= SKIPPED
        return 0

    cdef inline Text _attributes_at(self, xmlAttr* only) noexcept:
        """A tag's attributes, found by the offset that the scan wrote as its only attribute."""
        cdef Text digits = <Text>only.children.content if only and only.children else NULL
        cdef size_t place = 0, scale = 1
        if digits == NULL:
            return NULL
        while is_digit(digits[0]):
            place, scale, digits = place + scale * (digits[0] - c'0'), 10 * scale, digits + 1
        return <Text>self._attributes + place if place < <size_t>len(self._attributes) - 3 else NULL

    cdef int _add_controlled(self, Text ids) except -1:
        cdef Text end = text_end(ids), stop
        while ids < end:
            stop = find_byte(ids, end, c' ')
            self.controlled.add(hash_lower(ids + (ids[0] == c'#'), stop))
            ids = stop + 1
        return 0

    cdef inline int32_t next_shown(self, int32_t index) noexcept:
        """The next node in document order, without going into one that is skipped."""
        return self.nodes[index].end if self.nodes[index].flags & SKIPPED else index + 1

    cdef int32_t find(self, int32_t top, int tag) noexcept:
        """The first descendant of `top` with a tag, or -1."""
        cdef int32_t index
        for index in range(top + 1, self.nodes[top].end):
            if self.nodes[index].tag == tag:
                return index
        return -1

    cdef int32_t next_element(self, int32_t index) noexcept:
        """The sibling element that follows with no text between, or -1."""
        cdef int32_t parent = self.nodes[index].parent
        index = self.nodes[index].end
        while index < self.count and self.nodes[index].parent == parent:
            if self.nodes[index].tag != TEXT:
                return index
            if self.nodes[index].chars:
                break
            index += 1
        return -1

    cdef inline int32_t common_ancestor(self, int32_t first, int32_t last) noexcept:
        """The innermost element that holds two nodes, or is one of them. `first` must not follow `last`."""
        while self.nodes[first].end <= last or self.nodes[first].tag == TEXT:
            first = self.nodes[first].parent
        return first
