# cython: boundscheck=False, wraparound=False, cdivision=True, initializedcheck=False, auto_pickle=False
"""From a parsed page to its blocks, and to the features by which `auto` judges them."""

import html
import textwrap

import numpy as np

include "buffers.pxi"
include "tags.pxi"
include "names.pxi"
include "tree.pxi"
include "element.pxi"
include "styles.pxi"
include "roles.pxi"
include "hidden.pxi"
include "structure.pxi"
include "posts.pxi"
include "code.pxi"
include "tables.pxi"
include "inline.pxi"
include "blocks.pxi"
include "serialise.pxi"
include "words.pxi"
include "layout.pxi"
include "features.pxi"


def table_cells(Tree tree not None):
    """How many cells a page's tables ask for, with every span filled in."""
    cdef double cells = 0
    cdef int32_t index
    for index in range(tree.count):
        if tree.nodes[index].tag == TABLE:
            cells += shape_of(tree, index).cells
    return int(cells)


@cython.final
cdef class Outline:
    """What a reader sees of a page, in blocks. A tree serves one outline."""

    cdef Tree tree
    cdef readonly list blocks
    cdef readonly int32_t hidden_chars

    def __cinit__(self, Tree tree not None, scan, bint keep_hidden=False):
        self.tree = tree
        apply_styles(tree, Styles(scan.sheets, scan.links_sheets))
        self.hidden_chars = skip_hidden(tree, scan.has_scripts, keep_hidden)
        summarise_descendants(tree)
        find_posts(tree)
        self.blocks = BlockReader(tree).blocks

    def html(self, bint marked):
        """The shown page as HTML. If `marked`, block n has the character FIRST_MARK + n inside it."""
        return HtmlWriter(self.tree, self.blocks if marked else []).out.decoded()
