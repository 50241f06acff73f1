# The little of CSS that decides whether text shows and how it breaks into lines.

cdef enum Property:
    DISPLAY, VISIBILITY, COLOUR, BACKGROUND, WHITE_SPACE, FONT_FAMILY, DECORATION, ALIGNMENT, PROPERTIES

cdef enum:  # values; that of a colour is OPAQUE with its red, green and blue
    UNSET, UNKNOWN, NONE, NORMAL, AS_BLOCK, AS_INLINE, AS_BOX, AS_FLEX,
    PREFORMATTED, FIXED_WIDTH, LINE_THROUGH, RAISED, LOWERED
    OPAQUE = 1 << 24
    WHITE = OPAQUE | 0xFFFFFF

cdef struct Style:
    uint32_t values[<int>PROPERTIES]

cdef struct Rules:  # all that the sheets say of one tag, class or id
    Style settled  # by the rules that surely apply
    Style possible  # by those that may apply

_COLOURS = {
    "white": 0xFFFFFF, "black": 0x000000, "red": 0xFF0000, "lime": 0x00FF00, "blue": 0x0000FF,
    "yellow": 0xFFFF00, "green": 0x008000, "navy": 0x000080, "gray": 0x808080, "grey": 0x808080,
    "silver": 0xC0C0C0,
}
cdef Index _COLOUR_NAMES = index_of(_COLOURS)
cdef const uint32_t[::1] _COLOUR_VALUES = np.array(list(_COLOURS.values()), np.uint32)
cdef Index _NO_COLOUR = index_of("inherit initial unset revert currentcolor none transparent".split())
cdef Style NO_STYLE
cdef uint8_t _ENDS_CSS_TEXT[256]
for _char in "{};/\0":
    _ENDS_CSS_TEXT[ord(_char)] = True


cdef uint32_t _hex_colour(Text at, Text end) noexcept:
    cdef uint32_t colour = 0, digit
    cdef bint is_short = end - at == 3
    if not (is_short or end - at == 6):
        return UNKNOWN
    while at < end:
        if not (is_digit(at[0]) or c'a' <= lower(at[0]) <= c'f'):
            return UNKNOWN
        digit = at[0] - c'0' if is_digit(at[0]) else lower(at[0]) - c'a' + 10
        colour = colour << 8 | 17 * digit if is_short else colour << 4 | digit
        at += 1
    return OPAQUE | colour


cdef uint32_t _rgb_colour(Text at, Text end) noexcept:
    cdef uint32_t colour = 0
    for _ in range(3):
        while at < end and (is_space(at[0]) or at[0] == c',' or at[0] == c'('):
            at += 1
        if at == end or not is_digit(at[0]):
            return UNKNOWN
        colour = colour << 8 | min(number_in(at, 0), 255)
        while at < end and is_digit(at[0]):
            at += 1
    while at < end and (is_space(at[0]) or at[0] == c',' or at[0] == c'/'):
        at += 1
    return OPAQUE | colour if equals(at, end, ")") or equals(at, end, "1)") else UNKNOWN


cdef uint32_t read_colour(Text start, Text end) noexcept:
    """One value for each opaque colour; UNKNOWN for images, variables and blends."""
    cdef Text at = start
    cdef uint64_t name
    cdef int32_t known
    if starts_with(start, end, "rgb"):
        return _rgb_colour(find_byte(start, end, c'('), end)
    while at < end and is_letter(at[0]):
        at += 1
    if at < end or start == end:
        return _hex_colour(start + (start < end and start[0] == c'#'), end)
    name = hash_lower(start, end)
    known = _COLOUR_NAMES.find(name)
    if known >= 0:
        return OPAQUE | _COLOUR_VALUES[known]
    if _hex_colour(start, end) != UNKNOWN:
        return _hex_colour(start, end)
    return UNKNOWN if _NO_COLOUR.find(name) >= 0 else 2 * OPAQUE | name & 0xFFFFFF


cdef uint32_t _display(Text start, Text end) noexcept:
    if equals(start, end, "none"):
        return NONE
    if equals(start, end, "block") or equals(start, end, "list-item") or equals(start, end, "table-row"):
        return AS_BLOCK
    if equals(start, end, "inline"):
        return AS_INLINE
    if contains(start, end, "flex") or contains(start, end, "grid"):
        return AS_FLEX
    return AS_BOX if equals(start, end, "table-cell") else NORMAL


cdef bint _declare(Style* style, Text name, Text end) noexcept:
    """Read one `name: value`. Returns whether the property is one that matters."""
    cdef Text colon, value
    name = skip_spaces(name, end)
    if end - name < 7 or lower(name[0]) not in b"bcdftvw":
        return False
    colon = find_byte(name, end, c':')
    if colon == end:
        return False
    value = skip_spaces(colon + 1, end)
    colon = trim_spaces(name, colon)
    end = trim_spaces(value, find_byte(value, end, c'!'))
    if equals(name, colon, "display"):
        style.values[<int>DISPLAY] = _display(value, end)
    elif equals(name, colon, "visibility"):
        style.values[<int>VISIBILITY] = (
            NONE if equals(value, end, "hidden") or equals(value, end, "collapse") else NORMAL
        )
    elif equals(name, colon, "color"):
        style.values[<int>COLOUR] = read_colour(value, end)
    elif equals(name, colon, "background") or (
        equals(name, colon, "background-color") or equals(name, colon, "background-image")
    ):
        if style.values[<int>BACKGROUND] != UNKNOWN:
            style.values[<int>BACKGROUND] = read_colour(value, end)
    elif equals(name, colon, "white-space"):
        style.values[<int>WHITE_SPACE] = (
            PREFORMATTED if starts_with(value, end, "pre") or starts_with(value, end, "break") else NORMAL
        )
    elif equals(name, colon, "font-family"):
        style.values[<int>FONT_FAMILY] = FIXED_WIDTH if _is_monospace(value, end) else NORMAL
    elif equals(name, colon, "text-decoration") or equals(name, colon, "text-decoration-line"):
        style.values[<int>DECORATION] = LINE_THROUGH if contains(value, end, "line-through") else NORMAL
    elif equals(name, colon, "vertical-align"):
        style.values[<int>ALIGNMENT] = (
            RAISED if equals(value, end, "super") else LOWERED if equals(value, end, "sub") else NORMAL
        )
    else:
        return False
    return True


cdef bint _is_monospace(Text start, Text end) noexcept:
    return contains(start, end, "mono") or contains(start, end, "courier") or contains(start, end, "consolas")


cdef inline void _override(Style* style, Style* later) noexcept:
    for at in range(<int>PROPERTIES):
        if later.values[at]:
            style.values[at] = later.values[at]


cdef inline void _merge(Style* style, Style* other) noexcept:
    """Combine two styles whose order is not known."""
    for at in range(<int>PROPERTIES):
        if other.values[at] and style.values[at] != other.values[at]:
            style.values[at] = UNKNOWN if style.values[at] else other.values[at]


cdef inline bint _is_name_byte(uint8_t byte) noexcept:
    return is_alnum(byte) or byte == c'-' or byte == c'_' or byte >= 0x80


@cython.final
cdef class Styles:
    """A page's <style> sheets. Only a lone tag, class or id outside any at-rule settles a value.

    Any other rule that may apply, such as `.tab.open` or one in `@media`, can only put the value in doubt.
    """

    cdef Index _names
    cdef Buffer _rules
    cdef bint complete  # no sheet is linked or imported

    def __cinit__(self, list sheets not None, bint links_sheets):
        self._names, self._rules, self.complete = Index(), Buffer(), not links_sheets
        for sheet, always in sheets:
            self._read(sheet, always)

    cdef int _read(self, bytes sheet, bint always) except -1:
        cdef Text at = sheet, end = at + len(sheet)
        cdef Text start = at, selectors = NULL, selectors_end = NULL
        cdef Style style = NO_STYLE
        cdef bint matters = False
        cdef Py_ssize_t depth = 0
        while at < end:
            while not _ENDS_CSS_TEXT[at[0]]:
                at += 1
            if at[0] == c'/':
                if at[1] != c'*':
                    at += 1
                    continue
                at = <Text>strstr(<const char*>at + 2, "*/")
                if at == NULL:
                    break
                at += 1
            elif at[0] == c'{':
                selectors, selectors_end, style, matters = start, at, NO_STYLE, False
                depth += 1
            elif selectors:
                matters |= _declare(&style, start, at)
            elif starts_with(skip_spaces(start, at), at, "@import"):
                self.complete = False
            if at[0] == c'}':
                depth = max(depth - 1, 0)
                if selectors and matters:
                    self._add_rule(selectors, selectors_end, &style, always and not depth)
                selectors = NULL
            start = at = at + 1
        return 0

    cdef int _add_rule(self, Text at, Text end, Style* style, bint always) except -1:
        """File a rule's style under each of its selectors."""
        cdef Text start = at, subject = at  # a selector, and its last compound
        cdef Py_ssize_t brackets = 0
        while at <= end:
            if at == end or (at[0] == c',' and not brackets):
                start = skip_spaces(start, at)
                subject = max(subject, start)
                self._add_selector(subject, trim_spaces(start, at), style, always and subject == start)
                start = at + 1
            elif at[0] == c'\\' and at + 1 < end:
                at += 1
            elif at[0] == c'(' or at[0] == c'[':
                brackets += 1
            elif at[0] == c')' or at[0] == c']':
                brackets -= brackets > 0
            elif not brackets and (is_space(at[0]) or at[0] in b">+~"):
                if at + 1 < end and not (is_space(at[1]) or at[1] == c','):
                    subject = at + 1
            at += 1
        return 0

    cdef int _add_selector(self, Text start, Text end, Style* style, bint alone) except -1:
        """File a style under each class and id of a compound selector, or else under its tag."""
        cdef Text at = start, name
        cdef uint64_t key
        while at < end and (at == start or at[0] == c'.' or at[0] == c'#'):
            name, key = at, mix(EMPTY_HASH, at[0])
            at += 1
            while at < end and (_is_name_byte(at[0]) or (at[0] == c'\\' and at + 1 < end)):
                at += at[0] == c'\\'
                key = mix(key, at[0])
                at += 1
            if name[0] != c'.' and name[0] != c'#':
                if at < end and (at[0] == c'.' or at[0] == c'#'):
                    continue
                key = hash_lower(name, at)
            if alone and name == start and at == end:
                _override(&self._rules_for(key).settled, style)
            else:
                _merge(&self._rules_for(key).possible, style)
        return 0

    cdef Rules* _rules_for(self, uint64_t key) except NULL:
        cdef int32_t number = self._names.add(key)
        if number * sizeof(Rules) == <size_t>self._rules.size:
            self._rules.zeros(sizeof(Rules))
        return <Rules*>self._rules.data + number

    cdef inline Rules* _find(self, uint64_t key) noexcept:
        cdef int32_t number = self._names.find(key)
        return <Rules*>self._rules.data + number if number >= 0 else NULL

    cdef void _gather(self, Rules* gathered, uint8_t prefix, Text at) noexcept:
        """Merge the rules for each of the ids or classes at `at`."""
        cdef uint64_t key
        cdef Rules* rules
        while at and at[0]:
            key = mix(EMPTY_HASH, prefix)
            while at[0] > c' ':
                key = mix(key, at[0])
                at += 1
            at += at[0] != 0
            rules = self._find(key)
            if rules:
                _merge(&gathered.settled, &rules.settled)
                _merge(&gathered.possible, &rules.possible)

    cdef void _apply_sheets(self, Node* node, Style* style) noexcept:
        cdef Rules named = Rules(NO_STYLE, NO_STYLE)
        cdef Rules* by_tag = self._find(hash_lower(node.text, text_end(node.text)))
        self._gather(&named, c'#', node.id)
        self._gather(&named, c'.', node.classes)
        if by_tag:
            _override(style, &by_tag.settled)
        _override(style, &named.settled)
        for at in range(<int>PROPERTIES):
            if named.possible.values[at] and named.possible.values[at] != style.values[at]:
                style.values[at] = UNKNOWN
            elif by_tag and by_tag.possible.values[at]:
                if at == COLOUR or at == BACKGROUND or not named.settled.values[at]:
                    style.values[at] = UNKNOWN

    cdef Style of(self, Node* node) noexcept:
        """An element's own style, with nothing inherited."""
        cdef Style style = NO_STYLE, own = NO_STYLE
        cdef Text at, end, stop
        if node.tag in (FONT, BODY, TABLE, TR, TD, TH):
            _read_presentation(node, &style)
        if self._names.count:
            self._apply_sheets(node, &style)
        if node.style:
            at, end = node.style, text_end(node.style)
            while at < end:
                stop = find_byte(at, end, c';')
                while stop < end and stop - at > 5 and ((stop - 5)[0] == c'&' or (stop - 4)[0] == c'&'):
                    stop = find_byte(stop + 1, end, c';')  # that one ended &quot; or &#39;
                _declare(&own, at, stop)
                at = stop + 1
            _override(&style, &own)
        return style


cdef void _read_presentation(Node* node, Style* style) noexcept:
    """Read the attributes that styled pages before CSS."""
    cdef Text value = attribute(node, <const char*>"color" if node.tag == FONT else <const char*>"text")
    if value:
        style.values[<int>COLOUR] = read_colour(value, text_end(value))
    value = attribute(node, "bgcolor")
    if value:
        style.values[<int>BACKGROUND] = read_colour(value, text_end(value))
    if attribute(node, "background"):
        style.values[<int>BACKGROUND] = UNKNOWN
    value = attribute(node, "face")
    if value and _is_monospace(value, text_end(value)):
        style.values[<int>FONT_FAMILY] = FIXED_WIDTH
