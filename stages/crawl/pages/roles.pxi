# Give each element its roles and flags, from its names and its style. hidden.pxi acts on the flag HIDDEN.


cdef int apply_styles(Tree tree, Styles styles) except -1:
    """Give each element its roles, and the flags that its style calls for."""
    cdef Buffer memory = Buffer()
    cdef uint32_t* backgrounds = <uint32_t*>memory.zeros((tree.depth + 1) * sizeof(uint32_t))  # by depth
    cdef uint32_t background
    cdef Style style
    cdef Node* node
    cdef int32_t index = 0
    backgrounds[0] = WHITE if styles.complete else UNKNOWN
    while index < tree.count:
        node = &tree.nodes[index]
        if node.tag != TEXT:
            node.roles = _element_roles(node)
        if node.end > index + 1 and not node.flags & SKIPPED:
            style = styles.of(node)
            background = style.values[<int>BACKGROUND]
            if not background and not styles.complete and (node.classes or node.id):
                background = UNKNOWN  # a linked sheet may paint it
            background = background or backgrounds[node.depth - 1]
            backgrounds[node.depth] = background
            node.flags |= _layout_flags(&style)
            if node.tag == SPAN and node.roles & NAMED_STRUCK:
                node.flags |= STRUCK
            if node.tag in (SPAN, FONT, SMALL):
                if style.values[<int>ALIGNMENT] == RAISED or node.roles & SUPERSCRIPT:
                    node.tag = SUP
                elif style.values[<int>ALIGNMENT] == LOWERED or node.roles & SUBSCRIPT:
                    node.tag = SUB
            if attribute(node, "aria-expanded"):
                _flag_panel(tree, index)
            if _is_switched_off(node, &style):
                node.flags |= REVEALED if _is_shown_later(tree, index) else HIDDEN
            elif background != UNKNOWN and style.values[<int>COLOUR] == background:
                node.flags |= HIDDEN * _is_all_one_colour(tree, styles, index)
        index = tree.next_shown(index)
    return 0


cdef void _flag_panel(Tree tree, int32_t button) noexcept:
    """Flag the panel that a button expands: the element after the button, or after the button's heading."""
    cdef int32_t panel = tree.next_element(button)
    if panel < 0 and button and heading_level(tree.nodes[tree.nodes[button].parent].tag):
        panel = tree.next_element(tree.nodes[button].parent)
    if panel >= 0:
        tree.nodes[panel].flags |= EXPANDS


cdef uint64_t _element_roles(Node* node) noexcept:
    cdef uint64_t roles = 0
    cdef Text role
    if node.tag == BODY or node.tag == HTML:  # their classes describe the whole site
        return 0
    if node.tag not in (DIV, SPAN, A, P, LI, CODE, MATH):
        roles = roles_of(node.text)
    roles |= roles_of(node.classes) | roles_of(node.id)
    if node.flags & HAS_RARE_ATTRIBUTES:
        role = attribute(node, "role")
        roles |= roles_of(attribute(node, "itemprop")) | roles_of(attribute(node, "data-testid"))
        roles |= roles_of(role)
        roles |= TOOLTIP * same(role, "tooltip") | NAMED_HIDDEN * same(attribute(node, "aria-hidden"), "true")
    return roles


cdef inline int _layout_flags(Style* style) noexcept:
    cdef uint32_t display = style.values[<int>DISPLAY], white_space = style.values[<int>WHITE_SPACE]
    return (
        OWN_LINE * (display == AS_BLOCK)
        | INLINE * (display == AS_INLINE)
        | SPACED * (display == AS_BOX)
        | SPACES_CHILDREN * (display == AS_FLEX)
        | KEEPS_LINES * (white_space == PREFORMATTED)
        | WRAPS_LINES * (white_space == NORMAL)
        | MONOSPACE * (style.values[<int>FONT_FAMILY] == FIXED_WIDTH)
        | STRUCK * (style.values[<int>DECORATION] == LINE_THROUGH)
    )


cdef inline bint _is_switched_off(Node* node, Style* style) noexcept:
    return (
        style.values[<int>DISPLAY] == NONE
        or style.values[<int>VISIBILITY] == NONE and not node.roles & FADES_IN
        or attribute(node, "hidden") != NULL
    )


cdef bint _is_shown_later(Tree tree, int32_t index) noexcept:
    """Whether a click or the page's own loading shows a switched-off element."""
    cdef Node* node = &tree.nodes[index]
    if node.tag == HTML or node.tag == BODY or same(attribute(node, "hidden"), "until-found"):
        return True
    if node.id and starts_with(node.id, text_end(node.id), "s:"):  # React streams late parts in hidden
        return True
    if node[1].tag == MATH:  # the source of a formula that is shown as a picture
        return True
    if node.roles & MENU_OR_DIALOG:
        return False
    if node.id and tree.controlled.find(hash_lower(node.id, text_end(node.id))) >= 0:
        return True
    if node.flags & EXPANDS:
        return True
    return node.roles & OPENS or (node.parent >= 0 and tree.nodes[node.parent].roles & OPENS)


cdef bint _is_all_one_colour(Tree tree, Styles styles, int32_t top) noexcept:
    """Whether nothing inside an element has a colour or background of its own."""
    cdef Style style
    cdef int32_t index
    if tree.nodes[top].tag == HTML or tree.nodes[top].tag == BODY:
        return False
    for index in range(top + 1, tree.nodes[top].end):
        if tree.nodes[index].tag in (IMG, VIDEO):  # likely to be what lies behind the text
            return False
        if tree.nodes[index].tag != TEXT:
            style = styles.of(&tree.nodes[index])
            if style.values[<int>COLOUR] or style.values[<int>BACKGROUND]:
                return False
    return True
