# Find the elements that are the posts of a thread.


cdef inline bint _may_be_post(Node* node) noexcept:
    return (
        node.roles & POST
        and node.inner_roles & AUTHOR
        and node.holds & HOLDS_BLOCK
        and node.chars
        and not node.flags & SKIPPED
    )


cdef int find_posts(Tree tree) except -1:
    """Flag the posts: elements named as such that have an author, and that the page repeats.

    A post's own parts often have such names too, so only a reply that is built like a post counts inside it.
    """
    cdef Index seen = Index(), repeated = Index()
    cdef Node* node
    cdef int32_t index, outer_end = 0
    cdef uint64_t markup, outer_markup = 0
    for index in range(tree.count):
        if _may_be_post(&tree.nodes[index]):
            markup = markup_of(&tree.nodes[index])
            if seen.find(markup) >= 0:
                repeated.add(markup)
            seen.add(markup)
    for index in range(tree.count if repeated.count else 0):
        node = &tree.nodes[index]
        if _may_be_post(node) and repeated.find(markup_of(node)) >= 0:
            if index >= outer_end:
                outer_end, outer_markup = node.end, markup_of(node)
            if markup_of(node) == outer_markup:
                node.flags |= IS_POST
    return 0
