# Skip the text that a reader of the page never sees.

cdef enum:
    _LOADING_NOTICE_CHARS = 100


cdef int32_t skip_hidden(Tree tree, bint has_scripts, bint keep_hidden) except -1:
    """Skip hidden elements and count their characters. One that hides the page until it loads stays."""
    cdef Buffer memory = Buffer()
    cdef int32_t* chars = <int32_t*>memory.zeros(tree.count * sizeof(int32_t))
    cdef int32_t index, wrapper, total = 0
    cdef Node* node
    for index in range(tree.count - 1, 0, -1):
        node = &tree.nodes[index]
        chars[index] += node.chars
        if not (node.flags & SKIPPED or node.tag == NOSCRIPT):
            chars[node.parent] += chars[index]
    for _ in range(3):  # wrappers may be nested
        wrapper = _wrapper(tree, chars, has_scripts)
        if wrapper < 0:
            break
        for index in range(wrapper, tree.nodes[wrapper].end):
            node = &tree.nodes[index]
            if node.flags & HIDDEN and (index == wrapper or _share_a_rule(node, &tree.nodes[wrapper])):
                node.flags ^= HIDDEN | REVEALED
    index = 0
    while index < tree.count:
        node = &tree.nodes[index]
        if node.flags & HIDDEN and keep_hidden:
            node.flags |= REVEALED
        elif node.flags & HIDDEN:
            node.flags |= SKIPPED
            total += chars[index]
        index = tree.next_shown(index)
    return total


cdef bint _share_a_rule(Node* node, Node* other) noexcept:
    """Whether two hidden elements have a class in common, and nothing but a sheet could have hidden them."""
    cdef Text name = node.classes, end, stop, found
    if node.style or other.style or attribute(node, "hidden") or not (name and other.classes):
        return False
    end = name + min(text_end(name) - name, LONGEST_NAMES)
    while name < end:
        stop, found = find_byte(name, end, c' '), other.classes
        while found[0] and found - other.classes < LONGEST_NAMES:
            if (found == other.classes or (found - 1)[0] == c' ') and stop > name:
                if not strncmp(<char*>found, <char*>name, stop - name) and found[stop - name] <= c' ':
                    return True
            found += 1
        name = stop + 1
    return False


cdef inline int32_t _next_hidden(Tree tree, int32_t index) noexcept:
    while index < tree.count and not tree.nodes[index].flags & HIDDEN:
        index = tree.next_shown(index)
    return index


cdef int32_t _wrapper(Tree tree, int32_t* chars, bint has_scripts) noexcept:
    """The hidden element that is the page itself, or -1."""
    cdef int32_t shown = chars[0], largest = -1, index = _next_hidden(tree, 0), elements, titles
    while index < tree.count:
        shown -= chars[index]
        if largest < 0 or chars[index] > chars[largest]:
            largest = index
        index = _next_hidden(tree, tree.nodes[index].end)
    if largest < 0 or not chars[largest]:
        return -1
    elements = tree.nodes[largest].end - largest - 1 - _count_tags(tree, largest, TEXT)
    if shown <= 0 and elements:
        return largest
    if not has_scripts:
        return -1
    if shown < _LOADING_NOTICE_CHARS and chars[largest] > 4 * shown and elements > 1:
        return largest
    titles, index = _count_tags(tree, 0, H1), _next_hidden(tree, 0)
    while index < tree.count:
        if chars[index] > shown // 2 and _count_tags(tree, index, H1) == titles:
            if titles or _count_tags(tree, index, MAIN) or _count_tags(tree, index, ARTICLE):
                return index
        index = _next_hidden(tree, tree.nodes[index].end)
    return -1


cdef int32_t _count_tags(Tree tree, int32_t top, int tag) noexcept:
    cdef int32_t index, count = 0
    for index in range(top, tree.nodes[top].end):
        count += tree.nodes[index].tag == tag
    return count
