# What each line is: prose, a fragment, or part of a heading, a list, a table, code or a formula.
# Markdown's marks are taken at their word. Plain text is judged by each line's shape and its neighbours.

cpdef enum Kind:
    EMPTY
    PROSE
    FRAGMENT  # none of the others: a menu item, a button, a caption or a date
    TITLE  # a fragment that leads into something else, as a heading does in plain text
    HEADING
    ITEM  # of a list
    PROSE_ITEM  # an item that is a sentence or more
    TABLE
    CODE  # or a formula
    FENCED  # the same, between Markdown's fences or other delimiters
    FENCED_PROSE  # as in a manual page or a letter that was preformatted

cdef enum:
    KINDS = 11
    SAMPLED_BYTES = 256  # a line's shape is judged by its start
    # In columns, of which a Han character has three, since it says as much as three letters.
    SENTENCE_WIDTH = 24
    WRAPPED_WIDTH = 40
    LABEL_WIDTH = 40
    TITLE_WIDTH = 100
    PARAGRAPH_WIDTH = 110
    LONGEST_PARAGRAPH = 3000
    FENCED_PROSE_WIDTH = 600
    LONGEST_CODE_GAP = 6  # lines
    LONGEST_PLAIN_LIST = 40
    LONGEST_NOTICE = 1200  # bytes


cdef struct Shape:
    uint32_t width
    uint8_t marker  # the bytes of a list's or a quotation's mark
    uint8_t bars  # or tabs
    uint8_t ends_sentence, ends_in_colon, is_wordy, is_indented
    uint8_t continues  # it opens in lower case or with a comma or the like
    uint8_t is_joined  # to the line before, as part of its sentence


@cython.final
@cython.no_gc
cdef class Structure:
    """The kind of each line of a text, numbered as `str.splitlines` gives them."""

    cdef Utf8 text
    cdef Line* lines
    cdef Py_ssize_t size
    cdef Block block
    cdef Shape* shapes
    cdef uint8_t* kinds
    cdef Py_ssize_t counts[KINDS]
    cdef Py_ssize_t widths[KINDS]
    cdef readonly Py_ssize_t line_count  # without blank lines. Lines that run on count as one.

    @staticmethod
    def of(str text not None):
        return find_structure(encode(text))

    def __len__(self):
        return self.size

    def __getitem__(self, Py_ssize_t index):
        if not 0 <= index < self.size:
            raise IndexError(index)
        return self.kinds[index]

    def __iter__(self):
        return iter(self.kinds[:self.size])

    @property
    def fragment_count(self):
        return self.counts[<int>FRAGMENT]

    @property
    def prose_share(self):
        """The share of the text in prose. Code and tables, which take up much room, count a quarter."""
        cdef Py_ssize_t* widths = self.widths
        cdef Py_ssize_t kind, total = 0
        for kind in range(KINDS):
            total += widths[kind] // 4 if kind in (TABLE, CODE, FENCED) else widths[kind]
        return (widths[<int>PROSE] + widths[<int>PROSE_ITEM] + widths[<int>FENCED_PROSE]) / <double>(total or 1)

    @property
    def longest_passage(self):
        """The width of the most prose that no fragment interrupts."""
        cdef Py_ssize_t index, width = 0, longest = 0
        for index in range(self.size):
            if self.kinds[index] == FRAGMENT:
                width = 0
            elif is_prose(self.kinds[index]):
                width += self.shapes[index].width
                longest = max(longest, width)
        return longest

    @property
    def punctuated_count(self):
        """The lines of prose that end as a sentence does, or are a paragraph that was cut short."""
        cdef Py_ssize_t index, count = 0
        cdef bint is_counted = False
        for index in range(self.size):
            is_counted &= self.shapes[index].is_joined
            if is_prose(self.kinds[index]) and not is_counted:
                is_counted = self.shapes[index].ends_sentence or (
                    self.shapes[index].width <= LONGEST_PARAGRAPH
                    and has_sentences(self.text.data, self.lines[index])
                )
                count += is_counted
        return count

    @property
    def has_code(self):
        return self.widths[<int>CODE] + self.widths[<int>FENCED] > 0

    @property
    def prose_text(self):
        cdef Utf8 prose = self.prose()
        return decode(prose.data, prose.size)

    def short_runs(self, Py_ssize_t least):
        """Each run of that many or more fragments, titles and short items, as a list of their indexes."""
        cdef Py_ssize_t index
        cdef list runs = [], run = None
        for index in range(self.size):
            if self.kinds[index] in (FRAGMENT, TITLE, ITEM):
                if run is None:
                    run = []
                    runs.append(run)
                run.append(index)
            elif self.kinds[index] != EMPTY:
                run = None
        return [run for run in runs if len(run) >= least]

    @property
    def has_short_lines(self):
        return self.counts[<int>FRAGMENT] + self.counts[<int>TITLE] + self.counts[<int>ITEM] > 0

    cpdef bint is_label(self, Py_ssize_t index) noexcept:
        """Whether a line is a fragment, a title or an item of a few words."""
        return (
            0 <= index < self.size
            and self.kinds[index] in (FRAGMENT, TITLE, ITEM)
            and self.shapes[index].width <= LABEL_WIDTH
        )

    cpdef str label(self, Py_ssize_t index):
        """A label in lower case and without arrows; None for another line."""
        return self.line_text(index).lower().strip(" :*>|：›»«‹→←↑·") if self.is_label(index) else None

    def labels(self, Endings endings not None):
        """By index, the labels that may have one of these endings."""
        cdef Py_ssize_t index, end
        cdef dict labels = {}
        for index in range(self.size):
            if not self.is_label(index):
                continue
            end = self.lines[index].body_end
            while end > self.lines[index].body_start and self.text.data[end - 1] in b" :*>|":  # as `label` strips
                end -= 1
            if endings.may_end(self.text.data, end):
                labels[index] = self.label(index)
        return labels

    def rows(self):
        """By index, the fragments and titles with a separator, as a row of links has."""
        cdef Py_ssize_t index
        return {
            index: self.line_text(index)
            for index in range(self.size)
            if self.kinds[index] in (FRAGMENT, TITLE) and has_separator(self.text.data, self.lines[index])
        }

    def lines_that_say(self, Phrases phrases not None):
        """The lines that stand alone and have any of these phrases, as (index, text)."""
        cdef Py_ssize_t index, size
        cdef list found = []
        for index in range(self.size):
            size = self.lines[index].body_end - self.lines[index].body_start
            if size > LONGEST_NOTICE or not self.stands_alone(index):
                continue
            if phrases.groups_in(self.text.data + self.lines[index].body_start, size):
                found.append((index, self.line_text(index)))
        return found

    cdef inline bint stands_alone(self, Py_ssize_t index) noexcept:
        """Whether a line can go without cutting into structure or into a sentence."""
        if self.kinds[index] not in (PROSE, FRAGMENT, TITLE) or self.shapes[index].is_joined:
            return False
        return index + 1 == self.size or not self.shapes[index + 1].is_joined

    cdef str line_text(self, Py_ssize_t index):
        cdef Py_ssize_t start = self.lines[index].body_start + self.shapes[index].marker
        return decode(self.text.data + start, self.lines[index].body_end - start)

    cdef void mark_fenced(self) noexcept:
        """An open fence runs to the end, as in CommonMark, unless it may be a price or an ornament."""
        cdef Py_ssize_t last, index = 0
        cdef uint8_t unclosed[256]
        cdef Fence fence
        memset(unclosed, 0, 256)
        while index < self.size:
            fence = opening_fence(self.text.data, self.lines[index])
            if fence.size and not unclosed[fence.mark]:
                last = index + 1
                while last < self.size and not closes(self.text.data, self.lines[last], fence):
                    last += 1
                if last < self.size or fence.mark == c'`':
                    self.mark_block(index, min(last + 1, self.size), fence.is_bare)
                    index = last
                else:
                    unclosed[fence.mark] = True  # or a text of such lines would take quadratic time
            index += 1

    cdef void mark_block(self, Py_ssize_t first, Py_ssize_t end, bint may_be_prose) noexcept:
        cdef Py_ssize_t index, sentences = 0, width = 0, wordy_width = 0
        for index in range(first, end):
            if self.kinds[index] in (PROSE, FRAGMENT) and self.shapes[index].width >= WRAPPED_WIDTH:
                wordy_width += self.shapes[index].width * self.shapes[index].is_wordy
                sentences += self.shapes[index].ends_sentence
            width += self.shapes[index].width
        may_be_prose &= wordy_width >= max(FENCED_PROSE_WIDTH, 2 * width // 3) and sentences >= 2
        for index in range(first, end):
            if may_be_prose and self.kinds[index] in (PROSE, FRAGMENT) and self.shapes[index].is_wordy:
                self.kinds[index] = FENCED_PROSE
                self.shapes[index].is_joined = (
                    index > first and self.kinds[index - 1] == FENCED_PROSE
                    and not self.shapes[index - 1].ends_sentence
                )
            else:
                self.kinds[index] = FENCED

    cdef void mark_tables(self) noexcept:
        """Rows come in pairs at least, so that "Home | About" alone is none."""
        cdef Shape* shapes = self.shapes
        cdef Py_ssize_t index
        for index in range(1, self.size):
            if shapes[index].bars and shapes[index].bars == shapes[index - 1].bars:
                if self.kinds[index] < CODE and self.kinds[index - 1] < CODE:
                    self.kinds[index] = self.kinds[index - 1] = TABLE

    cdef void join_wrapped(self) noexcept:
        """Judge a sentence that runs over several lines as a whole."""
        cdef Shape* shapes = self.shapes
        cdef Py_ssize_t index, last, width, first = 0
        cdef bint is_item
        while first < self.size:
            last, width = first, shapes[first].width
            is_item = self.kinds[first] in (ITEM, PROSE_ITEM)
            if is_item or self.kinds[first] in (PROSE, FRAGMENT):
                while last + 1 < self.size and self.runs_on(last):
                    last += 1
                    width += shapes[last].width * shapes[last].is_wordy * (self.kinds[last] != CODE)
            if last > first and width >= SENTENCE_WIDTH and (
                shapes[last].ends_sentence or width >= max(PARAGRAPH_WIDTH, WRAPPED_WIDTH * (last - first))
            ):
                for index in range(first, last + 1):
                    shapes[index].is_joined = index > first
                    if self.kinds[index] != CODE:
                        self.kinds[index] = PROSE_ITEM if is_item else PROSE
            first = last + 1

    cdef bint runs_on(self, Py_ssize_t index) noexcept:
        """Whether a line's sentence goes on in the next, which may be a name in code."""
        cdef Shape line = self.shapes[index], next = self.shapes[index + 1]
        if line.ends_sentence or self.kinds[index + 1] not in (PROSE, FRAGMENT, CODE):
            return False
        if self.kinds[index + 1] == CODE:
            return self.kinds[index] != CODE and next.width < SENTENCE_WIDTH
        is_full = 60 <= line.width <= 82 and next.width <= 82  # to the margin of a typed text
        return next.continues or line.continues and line.is_wordy or is_full and next.ends_sentence

    cdef void settle_fragments(self) noexcept:
        """Give each run of fragments the kind that the lines around it suggest."""
        cdef Shape* shapes = self.shapes
        cdef Py_ssize_t index, last, size, first, before = -1, after = 0
        cdef uint8_t kind, kind_before, kind_after
        while after < self.size:
            first, size, last = after, 0, -1
            while after < self.size and self.kinds[after] in (EMPTY, FRAGMENT):
                if self.kinds[after] == FRAGMENT:
                    size, last = size + (shapes[after].is_wordy and not shapes[after].continues), after
                after += 1
            kind_before = self.kinds[before] if before >= 0 else EMPTY
            kind_after = self.kinds[after] if after < self.size else EMPTY
            kind = FRAGMENT
            if kind_before == kind_after == CODE and size <= LONGEST_CODE_GAP:
                kind = CODE
            elif kind_before in (PROSE, PROSE_ITEM) and shapes[before].ends_in_colon:
                kind = ITEM if size <= LONGEST_PLAIN_LIST else FRAGMENT
            for index in range(first, last + 1):
                if self.kinds[index] != FRAGMENT:
                    continue
                if shapes[index].is_indented and CODE in (kind_before, kind_after):
                    self.kinds[index] = CODE
                else:
                    self.kinds[index] = kind
            if last >= 0 and self.kinds[last] == FRAGMENT and kind_after != EMPTY:
                self.kinds[last] = TITLE if shapes[last].width <= TITLE_WIDTH else FRAGMENT
            before = after
            after += 1

    cdef Utf8 prose(self):
        """The lines of prose, with paragraph breaks and without markup."""
        cdef Utf8 prose = empty_utf8(self.text.size + 2)
        cdef uint8_t* out = prose.data
        cdef Py_ssize_t index, start
        cdef bint has_break = False
        for index in range(self.size):
            if not is_prose(self.kinds[index]):
                has_break |= self.kinds[index] == EMPTY
                continue
            if out > prose.data:
                out[0] = out[1] = c' ' if self.shapes[index].is_joined else c'\n'
                out += 1 + has_break
            has_break = False
            start = self.lines[index].body_start + self.shapes[index].marker
            out = copy_without_markup(self.text.data + start, self.lines[index].body_end - start, out)
        prose.end_at(out - prose.data)
        return prose


cdef Structure find_structure(Utf8 text):
    cdef Structure found = Structure.__new__(Structure)
    cdef Py_ssize_t index, count = text.lines().count
    found.text, found.lines, found.size = text, text.lines().all, count
    found.block = allocate(count * (sizeof(Shape) + 1), zeroed=True)
    found.shapes = <Shape*>found.block.data
    found.kinds = <uint8_t*>(found.shapes + count)
    for index in range(count):
        if found.lines[index].body_start < found.lines[index].body_end:
            found.kinds[index] = judge_line(text.data, found.lines[index], &found.shapes[index])
    found.mark_fenced()
    found.mark_tables()
    found.join_wrapped()
    found.settle_fragments()
    for index in range(count):
        found.widths[found.kinds[index]] += found.shapes[index].width
        found.line_count += found.kinds[index] != EMPTY and not found.shapes[index].is_joined
        found.counts[found.kinds[index]] += 1
    return found


cdef inline bint is_prose(uint8_t kind) noexcept:
    return kind in (PROSE, PROSE_ITEM, FENCED_PROSE)


cdef inline bint reads_as_prose(Py_ssize_t width, Shape last) noexcept:
    return width >= (SENTENCE_WIDTH if last.ends_sentence else PARAGRAPH_WIDTH)
