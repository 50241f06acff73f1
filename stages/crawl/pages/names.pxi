# Match an element's names (its tag, classes and id) against vocabulary.py.

from . import vocabulary

cdef int _WORD_BREAK = vocabulary.WORD_BREAK, _NAME_BREAK = vocabulary.NAME_BREAK
cdef int _SYMBOLS = vocabulary.SYMBOLS
cdef const uint16_t[::1] _MOVES
cdef const uint64_t[::1] _FOUND


cdef _load_vocabulary():
    global _MOVES, _FOUND
    moves, found = vocabulary.automaton()
    _MOVES, _FOUND = np.array(moves, np.uint16).ravel(), np.array(found, np.uint64)


_load_vocabulary()

cdef uint64_t AUTHOR = vocabulary.mask("author")
cdef uint64_t CODE_BOX = vocabulary.mask("code_box")
cdef uint64_t CODE_CELL = vocabulary.mask("code_cell")
cdef uint64_t CODE_LINE = vocabulary.mask("code_line")
cdef uint64_t CROSS = vocabulary.mask("cross")
cdef uint64_t DATE = vocabulary.mask("date")
cdef uint64_t EDITOR = vocabulary.mask("editor")
cdef uint64_t FADES_IN = vocabulary.mask("fades_in")
cdef uint64_t FOR_SCREEN_READERS = vocabulary.mask("for_screen_readers")
cdef uint64_t FORMULA = vocabulary.mask("formula")
cdef uint64_t FORMULA_IMAGE = vocabulary.mask("formula_image")
cdef uint64_t GUTTER = vocabulary.mask("gutter")
cdef uint64_t MAYBE_CODE_BOX = vocabulary.mask("maybe_code_box")
cdef uint64_t MAYBE_TOOLTIP = vocabulary.mask("maybe_tooltip")
cdef uint64_t MENU_OR_DIALOG = vocabulary.mask("navigation", "dialog")
cdef uint64_t NAMED_HIDDEN = vocabulary.mask("hidden")
cdef uint64_t OPENS = vocabulary.mask("opens")
cdef uint64_t POST = vocabulary.mask("post")
cdef uint64_t NAMED_STRUCK = vocabulary.mask("struck")
cdef uint64_t SUBSCRIPT = vocabulary.mask("subscript")
cdef uint64_t SUPERSCRIPT = vocabulary.mask("superscript")
cdef uint64_t TICK = vocabulary.mask("tick")
cdef uint64_t TOOL = vocabulary.mask("tool")
cdef uint64_t TOOLTIP = vocabulary.mask("tooltip")

cdef enum:
    LONGEST_NAMES = 200  # bytes of one attribute


cdef inline bint begins_word(Text at, Text start) noexcept:
    """Whether the letter at `at` is the first of a word in a name."""
    return at == start or not is_letter((at - 1)[0]) or (is_upper(at[0]) and is_lower((at - 1)[0]))


cdef uint64_t roles_of(Text names) noexcept:
    """The roles that names separated by spaces suggest, one bit each."""
    cdef const uint16_t* moves = &_MOVES[0]
    cdef const uint64_t* found = &_FOUND[0]
    cdef uint64_t roles = 0
    cdef int state = 0, pause = _NAME_BREAK
    cdef Text at = names
    if names == NULL:
        return 0
    while at[0] and at - names < LONGEST_NAMES:
        if is_letter(at[0]):
            if begins_word(at, names):
                state = moves[state * _SYMBOLS + pause]
                roles |= found[state]
                pause = _WORD_BREAK
            state = moves[state * _SYMBOLS + (at[0] | 0x20) - c'a']
            roles |= found[state]
        elif at[0] <= c' ':
            pause = _NAME_BREAK
        at += 1
    return roles | found[moves[state * _SYMBOLS + _NAME_BREAK]]
