"""Write blocks as Markdown."""

import re

from ...text import markup
from .cells import NUMBER
from .hyphens import Spelling, join_lines
from .page import Block
from .typography import BULLET, LEADER
from .words import Line

_LIGATURES = {"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl", "ﬅ": "st", "ﬆ": "st", "\u00ad": ""}
_NOT_LETTERS = re.compile("[ﬀ-ﬆ\u00ad\ufffd\ue000-\uf8ff]")  # and glyphs whose characters are unknown


def render(blocks: list[Block]) -> str:
    spelling = Spelling("\n".join([line.text for line in block.lines]) for block in blocks)
    parts, after_bullet = [], False
    bullet_edges: list[float] = []  # of the lists that are open
    for block in blocks:
        if block.kind == "table":
            text = markup.table(block.rows)
        elif block.kind == "code":
            text = _code(block.lines)
        else:
            # A chart's scale means nothing without the chart.
            lines = [
                line.text for line in block.lines if block.kind != "figure" or not NUMBER.fullmatch(line.text)
            ]
            text = join_lines(lines, spelling)
            if ". . ." in text or "....." in text:
                text = LEADER.sub(" … ", text)
        separator = "\n\n"
        if bullet := block.kind == "item" and BULLET.match(text):
            separator = "\n" if after_bullet else separator
            text = "  " * _depth(block, bullet_edges) + "- " + text[bullet.end() :]
        else:
            if block.kind == "heading" or (bullet_edges and block.lines[0].left < bullet_edges[0] + 2):
                bullet_edges.clear()
            if block.kind == "heading":
                text = "#" * block.level + " " + text
            elif block.kind != "code":
                text = markup.paragraph(text)
        after_bullet = bool(bullet)
        if text := _NOT_LETTERS.sub(lambda found: _LIGATURES.get(found[0], ""), text).rstrip():
            parts += [separator, text]
    return "".join(parts[1:])


def _depth(item: Block, edges: list[float]) -> int:
    line = item.lines[0]
    if item.opens_region and edges and not -6 * line.size < line.left - edges[0] < 6 * line.size:
        edges.clear()  # another column
    while edges and line.left < edges[-1] + 0.5 * line.size:
        edges.pop()
    edges.append(line.left)
    return len(edges) - 1


def _code(lines: list[Line]) -> str:
    """A fenced block of code. Each word goes in the column that its place gives, so alignment stays."""
    widest = max((word for line in lines for word in line.words), key=lambda word: len(word.text))
    width = max((widest.right - widest.left) / len(widest.text), 1)
    left, rows, above = min(line.left for line in lines), [], lines[0]
    for line in lines:
        if line.baseline - above.baseline > 1.9 * line.size:
            rows.append("")
        parts, edge = [], left
        for word in line.words:
            parts += [" " * min(200, round((word.left - edge) / width)), word.text]
            edge = word.right
        rows.append("".join(parts))
        above = line
    return markup.fenced("\n".join(rows))
