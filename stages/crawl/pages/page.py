"""One page, with what the extractors share worked out once."""

import itertools
import re
from collections.abc import Sequence
from functools import cached_property

from . import rendering
from .outline import FIRST_MARK, Block, Element, Kind, Outline, Tree, table_cells
from .parsing import parse
from .scan import Scan

_MARK = re.compile("[\U00040000-\U000dffff]")
_TEX_LIBRARIES = ("mathjax", "MathJax", "katex", 'class="math', "arithmatex")
_NOTICE = re.compile(r"javascript|\bloading\b|please wait", re.IGNORECASE)
_NOTICE_CHARS = 300
_SHELL_CHARS = 200
_MOUNT_REACH = 1000  # elements
_MOUNT_POINTS = frozenset({"root", "app", "__next", "__nuxt", "___gatsby"})


class Page:
    """A web page's scan, tree and outline. The last two are made on first use, so a rule can stop first."""

    def __init__(self, html: str, *, keep_hidden: bool = False, keep_all: bool = False) -> None:
        self._html = html
        self._keep_hidden = keep_hidden
        self.scan = Scan(html, keep_all)

    @cached_property
    def tree(self) -> Tree:
        return Tree(parse(self.scan.html), self.scan)

    def table_cells(self) -> int:
        return table_cells(self.tree)

    @cached_property
    def outline(self) -> Outline:
        return Outline(self.tree, self.scan, self._keep_hidden)

    @property
    def blocks(self) -> list[Block]:
        return self.outline.blocks

    @cached_property
    def marked_html(self) -> str:
        """The page with one unique character inside each block.

        The marks that come out of a library's extractor tell exactly which blocks it chose.
        """
        return self.outline.html(marked=True)

    def marked_in(self, output: str) -> list[bool]:
        """For each block, whether its mark is in an extractor's output."""
        found = {ord(mark) - FIRST_MARK for mark in _MARK.findall(output)}
        return [number in found for number in range(len(self.blocks))]

    def written(self, chosen: Sequence[bool], *, markdown: bool) -> str:
        blocks = list(itertools.compress(self.blocks, chosen))
        escaped = [block for block in blocks if "\\" in block.text and block.kind != Kind.CODE_BLOCK]
        has_tex = bool(escaped) and any(name in self._html for name in _TEX_LIBRARIES)
        return (rendering.as_markdown if markdown else rendering.as_text)(blocks, has_tex=has_tex)

    def is_shell(self) -> bool:
        """Whether scripts were to fill the page, which holds no more than a notice or a menu."""
        if not self.scan.has_scripts:
            return False
        chars = 0
        for block in self.blocks:
            if len(block.text) > _NOTICE_CHARS or not _NOTICE.search(block.text):
                chars += len(block.text)
            if chars >= _SHELL_CHARS:
                return False
        return chars == 0 or any(
            all(_NOTICE.search(text) for text in element.texts() if text.strip())
            for element in Element(self.tree).within()[:_MOUNT_REACH]
            if element.tag == "app-root" or element.get("id") in _MOUNT_POINTS
        )
