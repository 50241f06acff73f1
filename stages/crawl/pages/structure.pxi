# Work out what each element holds, and which elements are built alike.


cdef inline int _held_as(Node* node) noexcept:
    """What an element adds to its ancestors' `holds`."""
    return (
        HOLDS_BLOCK * (TRAITS[node.tag] & BLOCK_LEVEL != 0)
        | HOLDS_HEADING * (heading_level(node.tag) > 0)
        | HOLDS_LAYOUT * (node.tag in (H1, H2, FORM, BLOCKQUOTE, ARTICLE, NAV))
        | HOLDS_LINK * (node.flags & IS_LINK != 0)
        | HOLDS_BR * (node.tag == BR)
        | HOLDS_P * (node.tag == P)
        | HOLDS_PRE * (node.tag == PRE)
        | HOLDS_CODE * (node.tag == CODE)
        | HOLDS_TABLE * (node.tag == TABLE)
    )


cdef void summarise_descendants(Tree tree) noexcept:
    """Add what each shown node is and holds to its ancestors."""
    cdef Node* node
    cdef Node* parent
    cdef int32_t index, following
    for index in range(tree.count - 1, 0, -1):
        node = &tree.nodes[index]
        if node.flags & SKIPPED:
            continue
        parent = &tree.nodes[node.parent]
        parent.chars += node.chars
        parent.holds |= node.holds | _held_as(node)
        parent.inner_roles |= node.roles | node.inner_roles
        if node.tag == BR:
            following = tree.next_element(index)
            parent.paragraphs += following >= 0 and tree.nodes[following].tag == BR
        else:
            parent.paragraphs += max(node.paragraphs, <int32_t>(node.chars > 0 and node.tag in (P, LI, DIV)))


cdef uint64_t markup_of(Node* node) noexcept:
    """A hash that is equal for elements built alike: their tag and first class, without digits."""
    cdef uint64_t markup = mix(EMPTY_HASH, node.tag)
    cdef Text at = node.classes
    while at and is_space(at[0]):
        at += 1
    while at and at[0] > c' ':
        if not is_digit(at[0]):
            markup = mix(markup, at[0])
        at += 1
    return markup
