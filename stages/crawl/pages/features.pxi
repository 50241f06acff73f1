# The numbers by which `auto` judges each block. Any change here calls for scripts/fit_extractor.py.

cdef enum:
    _LONG = 80  # characters, from which a block without links is likely to be prose
    _FAR = 10_000  # blocks
    _ENCLOSING = SCALES + 2  # ranges around a block: one at each scale, its record and its section
    _RANGES = _ENCLOSING + 6  # and then three windows before it and three after
    _MOST_COLUMNS = 256
    _PAGE_HINTS = 5

cdef int _PAGE_HINT_NUMBERS[_PAGE_HINTS]
_PAGE_HINT_NUMBERS[:] = list(map(vocabulary.ROLES.index, ("body", "comments", "thread", "product", "card")))
cdef int32_t _WINDOWS[3]
_WINDOWS[:] = [1, 3, 10]

cdef struct BlockFacts:
    WordCounts words
    float size, link_share
    float mean_word, worst_word, best_word  # by the lexicon
    Py_UCS4 ending
    bint is_prose
    int32_t text  # equal for equal texts
    int32_t earlier_copies
    Range section  # from one heading to the next

cdef struct Thread:  # the posts of a page
    int32_t posts, first_block
    float size

cdef struct NameScores:  # the lexicon's weights for an element's names, and for its ancestors'
    float own, nearest, worst, best, total


@cython.final
cdef class Features:
    """A page's blocks described by their text, their place in the tree, their surroundings and the page."""

    cdef Tree _tree
    cdef list _blocks, _memory
    cdef Layout _layout
    cdef int32_t _count, _title, _main
    cdef BlockFacts* _facts
    cdef Totals* _totals  # of the blocks before each one
    cdef Totals* _by_path
    cdef NameScores* _names
    cdef int32_t* _copies  # by text
    cdef Buffer _text_words, _name_words
    cdef Text _page_type
    cdef Thread _thread
    cdef float _page_hints[_PAGE_HINTS]  # the share of the text that lies under each
    cdef float* _cell  # the next to be written

    def __cinit__(self, Outline outline not None):
        cdef int32_t index
        if not outline.blocks:
            raise ValueError("A page without blocks has no features.")
        self._tree, self._blocks, self._count = outline.tree, outline.blocks.copy(), len(outline.blocks)
        self._memory, self._text_words, self._name_words = [], Buffer(), Buffer()
        self._layout = Layout(self._tree, self._blocks)
        self._facts = <BlockFacts*>self._zeros(self._count * sizeof(BlockFacts))
        self._totals = <Totals*>self._zeros((self._count + 1) * sizeof(Totals))
        self._by_path = <Totals*>self._zeros(self._layout.paths * sizeof(Totals))
        self._names = <NameScores*>self._zeros(self._tree.count * sizeof(NameScores))
        self._copies = <int32_t*>self._zeros(self._count * sizeof(int32_t))
        self._page_type = _meta(self._tree, "og:type")
        self._read_blocks()
        self._find_sections()
        self._sum_totals()
        self._layout.measure_hints(self._totals)
        self._main = self._main_container()
        self._measure_page()
        for index in self._layout.holders[: self._layout.count]:
            if self._tree.nodes[index].tag != BODY:
                add_name_words(self._name_words, self._tree.nodes[index].classes, index)
                add_name_words(self._name_words, self._tree.nodes[index].id, index)

    cdef void* _zeros(self, Py_ssize_t size) except NULL:
        cdef Buffer memory = Buffer()
        self._memory.append(memory)
        return memory.zeros(size)

    @property
    def sizes(self):
        """Each block's length, with a Chinese or Japanese character worth about three letters."""
        cdef double[::1] sizes = np.empty(self._count)
        for number in range(self._count):
            sizes[number] = self._facts[number].size
        return sizes.base

    @property
    def post_paths(self):
        """For each block of a post, a number shared by those with the same tags and classes; or else 0."""
        cdef int32_t[::1] paths = np.zeros(self._count, np.int32)
        cdef Block block
        for number in range(self._count):
            block = self._blocks[number]
            paths[number] = self._layout.places[block.owner].path if block.post else 0
        return paths.base

    def words(self):
        """The words of texts and of names, to fit the lexicon. A row is: bucket, first block, end."""
        cdef Word word
        in_texts, in_names = [], []
        for word in (<Word*>self._text_words.data)[: self._text_words.size // sizeof(Word)]:
            in_texts.append((word.bucket, word.place, word.place + 1))
        for word in (<Word*>self._name_words.data)[: self._name_words.size // sizeof(Word)]:
            held = self._layout.places[word.place].blocks
            in_names.append((word.bucket, held.first, held.end))
        return np.array(in_texts, np.int32).reshape(-1, 3), np.array(in_names, np.int32).reshape(-1, 3)

    cdef int _read_blocks(self) except -1:
        """Gather each block's facts and words, and find the block that is most like the page's title."""
        cdef int32_t index = self._tree.find(0, TITLE), number
        cdef bint has_title = index >= 0 and self._tree.nodes[index].end > index + 1
        cdef Index title = word_set(decode(self._tree.nodes[index + 1].text) if has_title else "")
        cdef Index summary = word_set(unescaped(_meta(self._tree, "description"))), texts = Index()
        cdef uint64_t hashes[_HEAD]
        cdef float likeness, best_likeness = 0
        cdef BlockFacts* facts
        cdef Block block
        for number in range(self._count):
            block, facts = self._blocks[number], &self._facts[number]
            read_words(block.text, &facts.words, hashes)
            for at in range(facts.words.words):
                facts.words.in_title += title.find(hashes[at]) >= 0
                facts.words.in_summary += summary.find(hashes[at]) >= 0
                add_word(self._text_words, hashes[at], number)
            facts.size = block.chars * (1 + 2.0 * facts.words.wide / facts.words.chars)
            facts.link_share = <float>block.link_chars / block.chars
            facts.is_prose = facts.size >= _LONG and facts.link_share < 0.3
            facts.ending = _ending(block.text)
            facts.text = texts.add(facts.words.hashed)
            facts.earlier_copies = self._copies[facts.text]
            self._copies[facts.text] += 1
            likeness = 2.0 * facts.words.in_title / (facts.words.words + title.count + 1)
            likeness += 0.5 * (block.heading == 1) + 0.2 * (block.heading > 1) - 0.1 * facts.link_share
            if likeness > best_likeness:
                best_likeness, self._title = likeness, number
        return 0

    cdef void _find_sections(self) noexcept:
        cdef int32_t number, inner, first = 0
        for number in range(1, self._count + 1):
            if number == self._count or (<Block>self._blocks[number]).heading:
                for inner in range(first, number):
                    self._facts[inner].section = Range(first, number)
                first = number

    cdef void _sum_totals(self) noexcept:
        cdef Block block
        cdef int32_t number
        memset(self._by_path, 0, self._layout.paths * sizeof(Totals))
        for number in range(self._count):
            block = <Block>self._blocks[number]
            self._totals[number + 1] = self._totals[number]
            _add_block(&self._totals[number + 1], block, &self._facts[number])
            _add_block(self._totals_of_path(block), block, &self._facts[number])

    cdef inline Totals* _totals_of_path(self, Block block) noexcept:
        return &self._by_path[self._layout.places[block.owner].path]

    cdef int32_t _main_container(self) noexcept:
        """The element with the most prose directly in it, or one level down."""
        cdef Place* places = self._layout.places
        cdef int32_t number, parent
        for number in range(self._count):
            if self._facts[number].is_prose:
                parent = places[(<Block>self._blocks[number]).owner].around[0]
                places[parent].weight += min(self._facts[number].size, 1000)
                places[places[parent].outer].weight += min(self._facts[number].size, 1000) / 2
        return self._layout.heaviest()

    cdef void _measure_page(self) noexcept:
        cdef int32_t number, last_post = 0
        cdef Block block
        cdef int at
        for number in range(self._count):
            block = <Block>self._blocks[number]
            if block.post > last_post:
                self._thread.first_block = self._thread.first_block if last_post else number
                self._thread.posts, last_post = self._thread.posts + 1, block.post
            self._thread.size += self._facts[number].size * (block.post != 0)
            for at in range(_PAGE_HINTS):
                if self._layout.hints(block.owner)[_PAGE_HINT_NUMBERS[at]] <= 1:
                    self._page_hints[at] += self._facts[number].size / self._totals[self._count].size

    cdef void _score_words(self, const int8_t* lexicon) noexcept:
        cdef Word word
        cdef BlockFacts* facts
        cdef NameScores* names
        cdef NameScores* parent
        cdef int32_t index
        for index in range(self._count):
            self._facts[index].mean_word = self._facts[index].worst_word = self._facts[index].best_word = 0
        for word in (<Word*>self._text_words.data)[: self._text_words.size // sizeof(Word)]:
            facts = &self._facts[word.place]
            facts.mean_word += <float>lexicon[word.bucket] / facts.words.words
            facts.worst_word = min(facts.worst_word, lexicon[word.bucket])
            facts.best_word = max(facts.best_word, lexicon[word.bucket])
        memset(self._names, 0, self._tree.count * sizeof(NameScores))
        for word in (<Word*>self._name_words.data)[: self._name_words.size // sizeof(Word)]:
            names = &self._names[word.place]
            names.own += lexicon[word.bucket]
            names.worst = min(names.worst, lexicon[word.bucket])
            names.best = max(names.best, lexicon[word.bucket])
        for index in self._layout.holders[: self._layout.count]:
            names, parent = &self._names[index], &self._names[self._tree.nodes[index].parent]
            names.nearest = names.own + 0.5 * parent.nearest if names.own else parent.nearest
            names.worst, names.best = min(names.worst, parent.worst), max(names.best, parent.best)
            names.total = names.own + parent.total

    cdef inline void _put(self, float value) noexcept:
        self._cell[0] = value
        self._cell += 1

    cdef inline void _ranges(self, int32_t number, Place* place, Range* ranges) noexcept:
        cdef int at
        for at in range(SCALES):
            ranges[at] = self._layout.places[place.around[at]].blocks
        ranges[SCALES] = self._layout.places[place.record].blocks
        ranges[SCALES + 1] = self._facts[number].section
        for at in range(3):
            ranges[_ENCLOSING + at] = Range(max(number - _WINDOWS[at], 0), number)
            ranges[_ENCLOSING + 3 + at] = Range(number + 1, min(number + 1 + _WINDOWS[at], self._count))

    def rows(self, const int8_t[::1] lexicon not None):
        """A row of features for each block."""
        cdef int32_t number
        cdef Block block
        if lexicon.shape[0] != LEXICON_SIZE:
            raise ValueError(f"A lexicon has {LEXICON_SIZE} weights.")
        cdef float[:, ::1] matrix = np.empty((self._count, _MOST_COLUMNS), np.float32)
        self._score_words(&lexicon[0])
        self._sum_totals()
        for number in range(self._count):
            block, self._cell = self._blocks[number], &matrix[number, 0]
            self._describe_text(block, &self._facts[number])
            self._describe_place(number, block)
            self._describe_surroundings(number, block)
            self._describe_page(number)
        return matrix.base[:, : self._cell - &matrix[self._count - 1, 0]]

    cdef void _describe_text(self, Block block, BlockFacts* facts) noexcept:
        cdef WordCounts* head = &facts.words
        cdef float words = max(head.words, 1), chars = head.chars
        self._put(facts.size)
        self._put(facts.link_share)
        self._put(block.links)
        self._put(block.runs)
        self._put(block.kind)
        self._put(block.heading)
        self._put(block.images)
        self._put(block.fields)
        self._put(<float>block.bold_chars / block.chars)
        self._put(<float>block.italic_chars / block.chars)
        self._put(is_stop(facts.ending))
        self._put(facts.ending in ":：")
        self._put(facts.ending in "?？")
        self._put(facts.ending == "…")
        self._put(head.stops / chars)
        self._put(head.commas / chars)
        self._put(head.letters / chars)
        self._put(head.wide / chars)
        self._put(head.numbers / words)
        self._put(head.capitalised / words)
        self._put(head.in_title / words)
        self._put(head.in_summary / words)
        self._put(head.in_title)
        self._put(head.in_summary)
        self._put(head.has_price)
        self._put(head.has_separator)
        self._put(head.has_time)
        self._put(facts.mean_word)
        self._put(facts.worst_word)
        self._put(facts.best_word)
        self._put(self._copies[facts.text])
        self._put(facts.earlier_copies)

    cdef void _describe_place(self, int32_t number, Block block) noexcept:
        cdef Node* nodes = self._tree.nodes
        cdef Place* places = self._layout.places
        cdef Place* place = &places[block.owner]
        cdef NameScores* names = &self._names[block.owner]
        cdef Totals* alike = self._totals_of_path(block)
        cdef BlockFacts* heading = &self._facts[self._facts[number].section.first]
        cdef Block before = <Block>self._blocks[max(number - 1, 0)]
        cdef Block after = <Block>self._blocks[min(number + 1, self._count - 1)]
        cdef int32_t tag = nodes[block.owner].tag
        memcpy(self._cell, self._layout.hints(block.owner), HINTS * sizeof(float))
        self._cell += HINTS
        self._put(tag == P)
        self._put(tag == LI)
        self._put(tag == DIV)
        self._put(tag == SPAN)
        self._put(tag == A)
        self._put(tag == TD)
        self._put(tag in (DD, DT))
        self._put(nodes[nodes[block.owner].parent].tag == P)
        self._put(0 if block.container is None else block.container.depth)
        self._put(<float>block.chars / max(nodes[block.post].chars, 1) if block.post else 0)
        self._put(<float>block.chars / max(nodes[block.parent].chars, 1))
        self._put(before.markup == block.markup)
        self._put(after.markup == block.markup)
        self._put(nodes[block.owner].depth)
        self._put(place.branches)
        self._put(place.blocks.end - place.blocks.first)
        self._put(places[place.record].family)
        self._put(places[place.record].rank)
        self._put(names.nearest)
        self._put(names.worst)
        self._put(names.best)
        self._put(names.total)
        self._put(alike.blocks)
        self._put(alike.size / alike.blocks)
        self._put(alike.size / self._totals[self._count].size)
        self._put(alike.links / alike.size)
        self._put(alike.prose / alike.size)
        self._put(alike.wording / alike.size)
        self._put(<float>alike.sentences / alike.blocks)
        self._put(<float>alike.cut_short / alike.blocks)
        self._put(heading.mean_word)
        self._put(heading.worst_word)
        self._put(heading.link_share)
        self._put(before.heading)
        self._put(after.heading)
        self._put(after.images)
        self._put(before.parent == block.parent)
        self._put(after.parent == block.parent)
        self._put(self._facts[max(number - 1, 0)].ending in ":：")
        self._put(places[place.around[0]].weight / (places[self._main].weight + 1))
        self._relate(number, block, self._main)
        self._relate(number, block, (<Block>self._blocks[self._title]).owner)

    cdef void _relate(self, int32_t number, Block block, int32_t other) noexcept:
        """How a block stands to an element: how far before or after it, and where their branches meet."""
        cdef Place* places = self._layout.places
        cdef Place* meeting = &places[self._layout.meeting(block.owner, other)]
        cdef int32_t nearest = min(max(number, places[other].blocks.first), places[other].blocks.end - 1)
        self._put(number - nearest)
        self._put(self._totals[number].prose - self._totals[nearest].prose)
        self._put(self._totals[number].links - self._totals[nearest].links)
        self._put(places[block.owner].branches - meeting.branches)
        self._put(places[other].branches - meeting.branches)
        self._put(
            (self._totals[meeting.blocks.end].size - self._totals[meeting.blocks.first].size)
            / self._totals[self._count].size
        )

    cdef void _describe_surroundings(self, int32_t number, Block block) noexcept:
        cdef Range ranges[_RANGES]
        cdef Totals* page = &self._totals[self._count]
        cdef Totals* start
        cdef Totals* end
        cdef float per_size, per_block
        self._ranges(number, &self._layout.places[block.owner], ranges)
        for at in range(_RANGES):
            start, end = &self._totals[ranges[at].first], &self._totals[ranges[at].end]
            per_size, per_block = 1 / (end.size - start.size + 1), 1.0 / max(end.blocks - start.blocks, 1)
            self._put((end.links - start.links) * per_size)
            self._put((end.prose - start.prose) * per_size)
            self._put((end.wording - start.wording) * per_size)
            self._put((end.size - start.size) * per_block)
            if at < _ENCLOSING:
                self._put((end.prose - start.prose) / (page.prose + 1))
                self._put((end.size - start.size) / page.size)
                self._put((number - ranges[at].first) * per_block)
                self._put((end.images - start.images) * per_block)
                self._put((end.fields - start.fields) * per_block)
                self._put((end.linked_headings - start.linked_headings) * per_block)
                self._put((end.times - start.times) * per_block)
                self._put(end.titles - start.titles)

    cdef void _describe_page(self, int32_t number) noexcept:
        cdef Totals* page = &self._totals[self._count]
        cdef Totals* before = &self._totals[number]
        cdef int at
        self._put(<float>number / self._count)
        self._put(before.size / page.size)
        self._put(before.prose / (page.prose + 1))
        self._put(before.titles)
        self._put(page.size)
        self._put(page.prose)
        self._put(page.links / page.size)
        self._put(page.prose / page.size)
        self._put(self._layout.places[self._main].weight / (page.prose + 1))
        self._put(<float>page.times / page.blocks)
        self._put(self._thread.posts)
        self._put(self._thread.size / page.size)
        self._put(self._totals[self._thread.first_block].prose)
        self._put(self._thread.first_block - self._title if self._thread.posts else _FAR)
        self._put(self._facts[self._title].ending in "?？")
        for at in range(_PAGE_HINTS):
            self._put(self._page_hints[at])
        self._put(same(self._page_type, "article"))
        self._put(same(self._page_type, "product"))


cdef inline void _add_block(Totals* totals, Block block, BlockFacts* facts) noexcept:
    totals.size += facts.size
    totals.links += facts.size * facts.link_share
    totals.prose += facts.size * facts.is_prose
    totals.wording += facts.size * facts.mean_word
    totals.blocks += 1
    totals.sentences += is_stop(facts.ending)
    totals.images += block.images
    totals.fields += block.fields
    totals.titles += block.heading == 1
    totals.linked_headings += block.heading > 0 and facts.link_share > 0.5
    totals.times += facts.words.has_time and facts.size < _LONG
    totals.cut_short += facts.ending == "…"


cdef Py_UCS4 _ending(str text) noexcept:
    """A text's last character, before any closing quote or bracket. Three periods are an ellipsis."""
    cdef Py_ssize_t at = len(text) - 1
    cdef Py_UCS4 char = text[at] if at >= 0 else 32
    while at > 0 and (char < 32 or char in "\"')]”’»」"):
        at -= 1
        char = text[at]
    return 0x2026 if char == "." and text.endswith("..", 0, at + 1) else char


cdef Text _meta(Tree tree, const char* name) noexcept:
    cdef Node* node
    for index in range(tree.count):
        node = &tree.nodes[index]
        if node.tag == META:
            if same(attribute(node, "name"), name) or same(attribute(node, "property"), name):
                return attribute(node, "content") or <Text>b""
    return <Text>b""
