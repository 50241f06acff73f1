# C4's edit: which lines go, and what is left.

cdef enum Fate:
    LONG_WORD
    NO_TERMINAL_PUNCT
    FEW_WORDS
    JAVASCRIPT
    POLICY
    MENU
    KEPT

cdef tuple REMOVALS = ("too_long_word", "no_terminal_punc", "too_few_words", "javascript", "policy", "menus")

cdef enum:
    SAYS_FILLER = 1
    SAYS_JAVASCRIPT = 2
    SAYS_POLICY = 4


cdef inline bint has_long_run(const uint8_t* data, Py_ssize_t size, Py_ssize_t longest) noexcept:
    """Whether more than that many bytes in a row have no space among them."""
    cdef Py_ssize_t at, start = 0
    while size - start > longest:
        at = start + longest
        while at >= start and data[at] != c' ':
            at -= 1
        if at < start:
            return True
        start = at + 1
    return False


cdef Py_ssize_t citation_size(const uint8_t* data, Py_ssize_t size) noexcept:
    """The size of the mark that opens here with "[", or 0."""
    cdef Py_ssize_t at = 1
    while at < size and Py_UNICODE_ISDECIMAL(code_at(data + at)):
        at += code_size(code_at(data + at))
    if at < size and data[at] == c']':
        return at + 1
    if starts_with(data, size, b"[edit]", 6):
        return 6
    return 17 if starts_with(data, size, b"[citation needed]", 17) else 0


cdef Py_ssize_t cut_citations(uint8_t* data, Py_ssize_t* size) noexcept:
    """Cut the marks in place, and return their number."""
    cdef Py_ssize_t mark, end, at = find_byte(data, 0, size[0], c'['), kept = at, marks = 0
    while at < size[0]:
        mark = citation_size(data + at, size[0] - at)
        marks += mark > 0
        end = find_byte(data, at + (mark or 1), size[0], c'[')
        memmove(data + kept, data + at + mark, end - at - mark)
        kept += end - at - mark
        at = end
    size[0] = kept
    return marks


@cython.final
cdef class LineRules:
    """The options of the edit."""

    cdef Py_ssize_t max_word_length, min_words
    cdef bint needs_terminal_punct, cuts_citations, keeps_layout
    cdef Phrases phrases

    def __cinit__(
        self, *, max_word_length, min_words, needs_terminal_punct, cuts_citations, keeps_layout,
        filler, javascript, policy,
    ):
        self.max_word_length = MAX_BYTES if max_word_length is None else min(max_word_length, MAX_BYTES)
        self.min_words = min(min_words or 0, MAX_BYTES)
        self.needs_terminal_punct = needs_terminal_punct
        self.cuts_citations = cuts_citations
        self.keeps_layout = keeps_layout
        self.phrases = Phrases({SAYS_FILLER: filler, SAYS_JAVASCRIPT: javascript, SAYS_POLICY: policy})


@cython.final
@cython.no_gc
cdef class LineEdit:
    """A text edited by the rules. Kept lines keep their token counts, so the result isn't tokenised.

    With `removals`, the edit heeds the text's structure: it leaves all but prose and fragments as they are,
    and in place of searching for phrases it removes the lines named there, each by the edit that is named.
    """

    cdef readonly Analysis result
    cdef readonly Py_ssize_t sentences
    cdef readonly Py_ssize_t filler_line, bracket_line  # the first line with each, from 1; or 0
    cdef Py_ssize_t lines[6]  # removed, by Fate
    cdef Py_ssize_t chars[6]
    cdef Py_ssize_t marks, mark_chars, tidied_lines, removed_chars, token_count
    cdef LineRules rules
    cdef Tokenizer tokenizer
    cdef Analysis original
    cdef Structure structure
    cdef bytearray removals  # with a structure: for each line, 1 + the Fate that the caller named, or 0
    cdef Utf8 source, kept
    cdef Lines kept_lines
    cdef Py_ssize_t size, text_end  # of `kept`: so far, and up to the end of its last line

    def __cinit__(self, Analysis original not None, LineRules rules not None, dict removals=None):
        cdef Py_ssize_t number = 0
        cdef bint has_paragraph_break = True  # none is wanted before the first line
        cdef bint in_paragraph_break = False
        cdef Line line
        cdef Fate fate
        self.rules, self.tokenizer = rules, original.tokenizer
        self.original, self.source = original, original.utf8
        if removals is not None:
            self.structure = original.structure
            self.removals = bytearray(self.structure.size)
            for index, name in removals.items():
                if 0 <= index < self.structure.size:
                    self.removals[<Py_ssize_t>index] = 1 + REMOVALS.index(name)
        self.kept = empty_utf8(self.source.size + 1)
        cdef Lines lines = self.source.lines()
        self.kept_lines = new_lines(lines.count)
        for line in lines.all[:lines.count]:
            number += 1
            if self.is_spared(number):
                self.copy(line.start, line.next)
                self.text_end = self.size - (line.next - line.end)
                has_paragraph_break = in_paragraph_break = False
            elif line.body_start < line.body_end:
                fate = self.judge(line, number)
                in_paragraph_break = False
                if fate == KEPT:
                    has_paragraph_break = False
                else:
                    self.lines[<int>fate] += 1
                    self.chars[<int>fate] += count_chars(self.source.data + line.start, line.next - line.start)
            elif rules.keeps_layout and (in_paragraph_break or not has_paragraph_break):
                self.copy(line.start, line.next)
                has_paragraph_break = in_paragraph_break = True
            elif rules.keeps_layout or self.judge(line, number) != KEPT:
                self.tidied_lines += 1
        self.finish()

    cdef inline void copy(self, Py_ssize_t start, Py_ssize_t end) noexcept:
        memcpy(self.kept.data + self.size, self.source.data + start, end - start)
        self.size += end - start

    cdef inline bint is_spared(self, Py_ssize_t number) except -1:
        if self.structure is None or self.structure.kinds[number - 1] in (EMPTY, PROSE, FRAGMENT):
            return False
        return not self.removals[number - 1]

    cdef Fate judge(self, Line line, Py_ssize_t number) except *:
        """Decide on a line, and add it to the result if it stays."""
        cdef LineRules rules = self.rules
        cdef Py_ssize_t size = line.body_end - line.body_start, marks = 0
        if has_long_run(self.source.data + line.body_start, size, rules.max_word_length):
            if self.original.tokenized().longest_word(number - 1) > rules.max_word_length:
                return LONG_WORD

        cdef uint8_t* body = self.kept.data + self.size
        if rules.keeps_layout:
            body += line.body_start - line.start
        memcpy(body, self.source.data + line.body_start, size)
        if rules.cuts_citations:
            marks = cut_citations(body, &size)
        if rules.needs_terminal_punct and not self.is_terminated(body, size):
            return NO_TERMINAL_PUNCT
        if rules.min_words and not self.original.tokenized().has_words(number - 1, rules.min_words):
            return FEW_WORDS
        cdef Fate fate = self.judge_phrases(body, size, number)
        if fate != KEPT:
            return fate

        if marks:
            self.marks += marks
            self.mark_chars += count_chars(self.source.data + line.body_start, line.body_end - line.body_start)
            self.mark_chars -= count_chars(body, size)
        if self.structure is None:
            self.count_tokens(number - 1, copy_utf8(body, size) if marks else None)
        self.keep(line, size)
        return KEPT

    cdef inline Fate judge_phrases(self, const uint8_t* body, Py_ssize_t size, Py_ssize_t number) noexcept:
        """Decide on a line by what it says, and note the first lines with filler and with a bracket."""
        if self.structure is not None:
            return <Fate>(self.removals[number - 1] - 1) if self.removals[number - 1] else KEPT
        cdef int phrases = self.rules.phrases.groups_in(body, size)
        if phrases & SAYS_FILLER and not self.filler_line:
            self.filler_line = number
        if phrases & SAYS_JAVASCRIPT:
            return JAVASCRIPT
        if not self.bracket_line and find_byte(body, 0, size, c'{') < size:
            self.bracket_line = number
        return POLICY if phrases & SAYS_POLICY else KEPT

    cdef int count_tokens(self, Py_ssize_t index, Utf8 edited) except -1:
        """Add up a kept line's tokens and sentences."""
        cdef Tokens tokens = self.original.tokenized() if edited is None else tokenize(self.tokenizer, edited)
        cdef Py_ssize_t first = 0, end = tokens.count
        if edited is None:
            first, end = tokens.line_starts[index], tokens.line_starts[index + 1]
        cdef bint then_gap = edited is not None and tokens.traits[end] & AFTER_GAP != 0
        self.sentences += tokens.sentences(first, end, then_gap)
        self.token_count += end - first
        return 0

    cdef bint is_terminated(self, const uint8_t* body, Py_ssize_t size) except -1:
        if size == 0 or ends_in_dots(body, size):
            return False
        return self.tokenizer.traits_of(code_before(body + size)) & TERMINAL_IN_C4 != 0

    cdef void keep(self, Line line, Py_ssize_t body_size) except *:
        """Put the line's surroundings around its body, which is in place."""
        if self.rules.keeps_layout:
            self.copy(line.start, line.body_start)
            self.size += body_size
            self.copy(line.body_end, line.end)
            self.text_end = self.size
            self.copy(line.end, line.next)
        else:
            self.text_end = self.size + body_size
            self.kept.data[self.text_end] = c'\n'
            self.kept_lines.add(self.kept.data, self.size, self.text_end, self.text_end + 1)
            self.size = self.text_end + 1
            self.tidied_lines += line.start < line.body_start or line.body_end + 1 < line.next

    cdef int finish(self) except -1:
        cdef Analysis original = self.original
        cdef Py_ssize_t start = 0, end = self.text_end
        if not self.rules.keeps_layout and self.structure is None:
            start = skip_blanks(self.kept.data, start, end)
            end = skip_blanks_back(self.kept.data, start, end)
            if start == 0 < end == self.text_end:
                self.kept_lines.drop_last_break()
                self.kept._lines = self.kept_lines
        self.kept.data += start
        self.kept.end_at(end - start)
        if self.kept.equals(self.source):
            self.result = original
            return 0
        self.result = original.edited(decode(self.kept.data, self.kept.size), self.kept)
        if self.structure is None:
            self.result._token_count = self.token_count
        self.removed_chars = original.length - self.result.length
        return 0

    @property
    def edits(self):
        """For each edit that was made: its lines, or marks, and the characters that it removed."""
        cdef Py_ssize_t fate, blanks = self.removed_chars - self.mark_chars
        edits = {}
        for fate in range(KEPT):
            if self.lines[fate]:
                edits[REMOVALS[fate]] = self.lines[fate], self.chars[fate]
                blanks -= self.chars[fate]
        if self.marks:
            edits["citations"] = self.marks, self.mark_chars
        if blanks:
            edits["whitespace"] = self.tidied_lines or 1, blanks
        return edits
