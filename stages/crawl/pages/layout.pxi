# Where each block stands in the page's tree.

cdef enum:
    SCALES = 4

cdef int32_t _SCALE_BLOCKS[SCALES]  # a block is described by the elements around it that hold so many
_SCALE_BLOCKS[:] = [2, 5, 15, 50]
cdef int HINTS = len(vocabulary.HINTS)


cdef struct Range:  # of blocks
    int32_t first
    int32_t end

cdef struct Totals:  # over some blocks; `links`, `prose` and `wording` are weighted by size
    double size, links, prose, wording
    int32_t blocks, sentences, images, fields, titles, linked_headings, times, cut_short

cdef struct Place:  # of an element that holds blocks
    Range blocks
    int32_t path  # equal for elements that are reached through the same tags and classes
    int32_t around[SCALES]  # the innermost elements that hold so many blocks
    int32_t record  # the innermost of several siblings built alike: a post, a product's card, a section
    int32_t family, rank  # a record's siblings, and its place among them
    int32_t outer  # the innermost ancestor that holds more blocks
    int32_t branches  # how many such ancestors it has
    int32_t hints  # its row of Layout.hints
    float weight  # of the prose directly in it, or one level down


@cython.final
cdef class Layout:
    """The Place of each element that holds blocks."""

    cdef Tree _tree
    cdef Buffer _memory, _hints, _holders
    cdef Place* places  # by node
    cdef int32_t* holders  # the elements that hold blocks, in document order
    cdef int32_t count, paths

    def __cinit__(self, Tree tree not None, list blocks not None):
        cdef Block block
        cdef int32_t number = 0, index
        cdef Range* held
        self._tree, self._memory, self._hints, self._holders = tree, Buffer(), Buffer(), Buffer()
        self.places = <Place*>self._memory.zeros(tree.count * sizeof(Place))
        for block in blocks:
            _cover(&self.places[block.owner].blocks, Range(number, number + 1))
            number += 1
        for index in range(tree.count - 1, 0, -1):
            held = &self.places[index].blocks
            if held.end:
                _cover(&self.places[tree.nodes[index].parent].blocks, held[0])
        self.holders = <int32_t*>self._holders.zeros(tree.count * sizeof(int32_t))
        for index in range(1, tree.count):
            if self.places[index].blocks.end:
                self.holders[self.count] = index
                self.count += 1
        self._fill_places()

    cdef int _fill_places(self) except -1:
        """Fill in the parts of each Place that follow from its ancestors and siblings."""
        cdef Index paths = Index(), families = Index()
        cdef Buffer memory = Buffer()
        cdef int32_t* family_sizes = <int32_t*>memory.zeros((self.count + 1) * sizeof(int32_t))
        cdef Node* node
        cdef Place* place
        cdef Place* parent
        cdef int32_t index, size
        paths.add(0)
        for index in self.holders[: self.count]:
            node, place = &self._tree.nodes[index], &self.places[index]
            parent, size = &self.places[node.parent], place.blocks.end - place.blocks.first
            place.path = paths.add(mix(markup_of(node), parent.path))
            for scale in range(SCALES):
                place.around[scale] = index if size >= _SCALE_BLOCKS[scale] else parent.around[scale]
            if size < parent.blocks.end - parent.blocks.first:
                place.outer, place.branches = node.parent, parent.branches + 1
            else:
                place.outer, place.branches = parent.outer, parent.branches
            place.family = -1
            if size > 1:
                place.family = families.add(<uint64_t>node.parent << 32 | place.path)
                family_sizes[place.family] += 1
                place.rank = family_sizes[place.family]
        self.paths = paths.count
        for index in self.holders[: self.count]:
            place = &self.places[index]
            place.family = family_sizes[place.family] if place.family >= 0 else 0
            place.record = index if place.family > 2 else self.places[self._tree.nodes[index].parent].record
        return 0

    cdef int measure_hints(self, Totals* totals) except -1:
        """For each element and hint, find the share of the page in the nearest element that has the hint.

        A hint is a role that an element's names suggest, such as "comments": see vocabulary.py.
        """
        cdef Place* place
        cdef uint64_t roles
        cdef float* row = <float*>self._hints.zeros(HINTS * sizeof(float))
        cdef float share
        cdef int hint
        cdef int32_t index, rows = 1
        for hint in range(HINTS):
            row[hint] = 2  # more than any share
        for index in self.holders[: self.count]:
            place, roles = &self.places[index], self._tree.nodes[index].roles & ((<uint64_t>1 << HINTS) - 1)
            place.hints = self.places[self._tree.nodes[index].parent].hints
            if roles:
                row = <float*>self._hints.zeros(HINTS * sizeof(float))
                memcpy(row, self.hints(index), HINTS * sizeof(float))
                share = (totals[place.blocks.end].size - totals[place.blocks.first].size) / (
                    totals[self.places[0].blocks.end].size
                )
                for hint in range(HINTS):
                    if roles >> hint & 1:
                        row[hint] = share
                place.hints, rows = rows, rows + 1
        return 0

    cdef inline float* hints(self, int32_t index) noexcept:
        return <float*>self._hints.data + <Py_ssize_t>self.places[index].hints * HINTS

    cdef int32_t heaviest(self) noexcept:
        """The innermost element of the greatest weight."""
        cdef int32_t index, best = 0
        for index in self.holders[: self.count]:
            if self.places[index].weight > self.places[best].weight or (
                self.places[index].weight == self.places[best].weight and index < self._tree.nodes[best].end
            ):
                best = index
        return best

    cdef inline int32_t meeting(self, int32_t index, int32_t other) noexcept:
        """An element that holds the same blocks as the innermost one around two elements."""
        while index and not index <= other < self._tree.nodes[index].end:
            index = self.places[index].outer
        return index


cdef inline void _cover(Range* blocks, Range more) noexcept:
    """Widen a range of blocks to include another."""
    blocks.first = min(blocks.first, more.first) if blocks.end else more.first
    blocks.end = max(blocks.end, more.end)
