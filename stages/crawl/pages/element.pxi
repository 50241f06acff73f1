# A view of the tree for the rare cases that are handled in Python.


cdef inline str decode(Text text):
    return PyUnicode_DecodeUTF8(<const char*>text, strlen(<const char*>text), "replace")


cdef str unescaped(Text value):
    """An attribute's value as text. The scan leaves its character references as they are."""
    try:
        return html.unescape(decode(value))
    except ValueError:  # a number of more digits than Python reads
        return ""


cdef Element element_at(Tree tree, int32_t index):
    if index < 0:
        return None
    cdef Element element = Element.__new__(Element)
    element._tree, element._index, element.tag = tree, index, decode(tree.nodes[index].text)
    return element


@cython.final
cdef class Element:
    """One element of a Tree."""

    cdef Tree _tree
    cdef int32_t _index
    cdef readonly str tag

    def __init__(self, Tree tree not None):
        """The root of a tree."""
        self._tree, self._index, self.tag = tree, 0, decode(tree.nodes[0].text)

    def get(self, str name not None, str default=""):
        """An attribute's value."""
        cdef bytes wanted = name.encode()
        cdef Text value = find_attribute(self._tree.nodes[self._index].attributes, wanted)
        return unescaped(value) if value else default

    def parent(self):
        return element_at(self._tree, self._tree.nodes[self._index].parent)

    def following(self):
        """The sibling that follows with no text between, or None."""
        return element_at(self._tree, self._tree.next_element(self._index))

    def children(self):
        cdef int32_t index = self._index + 1
        found = []
        while index < self._tree.nodes[self._index].end:
            if self._tree.nodes[index].tag != TEXT:
                found.append(element_at(self._tree, index))
            index = self._tree.nodes[index].end
        return found

    def within(self, str tag=None):
        """This element and its descendants, or those of them that have a tag."""
        cdef bytes wanted = (tag or "").encode()
        cdef Node* nodes = self._tree.nodes
        cdef int32_t index
        return [
            element_at(self._tree, index)
            for index in range(self._index, nodes[self._index].end)
            if nodes[index].tag != TEXT and (tag is None or same(nodes[index].text, wanted))
        ]

    def texts(self, bint own=False):
        """The runs of text inside, hidden or not. If `own`, without those of its children."""
        cdef Node* nodes = self._tree.nodes
        cdef int32_t index
        return [
            decode(nodes[index].text)
            for index in range(self._index + 1, nodes[self._index].end)
            if nodes[index].tag == TEXT and (not own or nodes[index].parent == self._index)
        ]
