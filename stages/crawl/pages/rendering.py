"""Write chosen blocks as Markdown or as plain text."""

import re
from collections.abc import Sequence

from ...text import markup
from .outline import Block, Container, Kind

_CODE_BLOCK, _TABLE = int(Kind.CODE_BLOCK), int(Kind.DATA_TABLE)  # an enum is slow to look up

# The control characters of inline.pxi.
_CODE = re.compile("\x01([^\x02]*)\x02")
_STRUCK = re.compile("(?<![^ \n])\x03[^\x04]*\x04 ?|\x03[^\x04]*\x04")
_CELL_END = "\x05"

_BACKTICKS = re.compile(r"`+")
_OPENS_BLOCK = re.compile(r"^(?=#{1,6} |```|~~~(?!~?\w))", re.MULTILINE)
_UNDERLINES = re.compile(r"(?<=\S\n)(?=(?:-+|=+)$)", re.MULTILINE)
_TEX = re.compile(
    r"\x01[^\x02]*\x02|\$\$[^$]+\$\$|(?<!\\)\\(?:\(((?:[^\\]|\\[^()])++)\\\)|\[((?:[^\\]|\\[^][])++)\\\])"
)


def as_text(blocks: Sequence[Block], *, has_tex: bool = False) -> str:
    """One block a line, without marks or struck text. A blank line comes before each post."""
    lines = []
    starts = _post_starts(blocks)
    for block in blocks:
        text = block.text
        if block.kind != _CODE_BLOCK:
            text = _with_dollars(text) if has_tex else text
            if "\x01" in text or "\x03" in text:
                text = _STRUCK.sub("", text).replace("\x01", "").replace("\x02", "")
        if block.kind == _TABLE:
            text = "\n".join(" | ".join(row).strip() for row in _grid(text))
        if text.strip():
            lines.append("\n" * (block in starts) + text.rstrip())
    return "\n".join(lines).lstrip("\n")


def as_markdown(blocks: Sequence[Block], *, has_tex: bool = False) -> str:
    """CommonMark, with GFM's tables and strikethrough. A thematic break comes before each post."""
    parts: list[str] = []
    shown: set[Container] = set()
    previous: list[Container] = []
    starts = _post_starts(blocks)
    for block in blocks:
        text = _markdown(block, has_tex)
        around = _containers(block, shown) if block.container else []
        if block in starts:
            parts.append("\n\n---\n\n")
        elif parts:
            parts.append(_separator(previous, around) if previous and around else "\n\n")
        if around:
            if "\n" in text:
                rest = "".join(map(_indent, around))
                head, *lines = text.split("\n")
                text = "\n".join([head, *(rest + line if line else rest.rstrip() for line in lines)])
            text = "".join([_indent(each) if each in shown else each.marker for each in around]) + text
            shown.update(around)
        parts.append(text)
        previous = around
    return "".join(parts)


def _post_starts(blocks: Sequence[Block]) -> set[Block]:
    """The first block of each post, unless the text begins there."""
    first_by_post = {block.post: block for block in reversed(blocks) if block.post}
    return set(first_by_post.values()).difference(blocks[:1])


def _containers(block: Block, shown: set[Container]) -> list[Container]:
    """The quotes and items around a block, outermost first, less outer items of which nothing was kept."""
    around: list[Container] = []
    container, in_item = block.container, False
    while container:
        if not (in_item and container.siblings) or container in shown:
            around.append(container)
        in_item = in_item or bool(container.siblings)
        container = container.outer
    return around[::-1]


def _indent(container: Container) -> str:
    return " " * (container.marker.index(" ") + 1) if container.siblings else container.marker


def _separator(before: list[Container], after: list[Container]) -> str:
    """One line feed between the items of a list, and otherwise a blank line within the quotes that go on."""
    if len(before) == len(after) == 1 and before[0] is not after[0]:  # the usual case
        return "\n" if before[0].siblings == after[0].siblings != 0 else "\n\n"
    shared = [mine for mine, theirs in zip(before, after, strict=False) if mine is theirs]
    if len(after) > len(shared) and (item := after[len(shared)]).siblings:
        if len(before) > len(shared):
            if before[len(shared)].siblings == item.siblings:
                return "\n"
        elif shared[-1].siblings and item.marker.startswith(("- ", "1. ")):  # no other may interrupt a line
            return "\n"
    return "\n" + "".join(map(_indent, shared)).rstrip() + "\n"


def _markdown(block: Block, has_tex: bool) -> str:
    text = block.text
    if block.kind == _CODE_BLOCK:
        return markup.fenced(text, block.language or "")
    if has_tex:
        text = _with_dollars(text)
    if block.kind != _TABLE and not block.heading and (text[0] in "#`~" or "\n" in text):
        text = _UNDERLINES.sub(r"\\", _OPENS_BLOCK.sub(r"\\", text))
    if "\x01" in text:
        text = _CODE.sub(_code_span, text)
    if "\x03" in text:
        text = text.replace("\x03", "~~").replace("\x04", "~~")
    if block.kind == _TABLE:
        rows = _grid(text)
        if len(rows) > 1 and len(rows[0]) > 1:
            return markup.table(rows)
        return "\n".join(map(" ".join, rows)).replace("|", "\\|")
    if block.heading:
        return "#" * block.heading + " " + text.replace("\n", " ")
    return text


def _code_span(code: re.Match[str]) -> str:
    ticks = max(_BACKTICKS.findall(code[1]), key=len, default="") + "`"
    return f"`{code[1]}`" if len(ticks) == 1 else f"{ticks} {code[1]} {ticks}"


def _with_dollars(text: str) -> str:
    r"""Rewrite the \( \) and \[ \] that a page leaves for its scripts to draw."""
    return _TEX.sub(_in_dollars, text) if "\\" in text else text


def _in_dollars(found: re.Match[str]) -> str:
    dollars, tex = ("$", found[1]) if found[1] else ("$$", found[2])
    if not tex or min(tex) < "\n":  # code, a formula that has its dollars, or more than one cell
        return found[0]
    return dollars + " ".join(tex.split()) + dollars


def _grid(text: str) -> list[list[str]]:
    """A table's cells, without empty rows and columns."""
    rows = [cells for line in text.split("\n") if any(cells := line.split(_CELL_END))]
    used = sorted({column for cells in rows for column, cell in enumerate(cells) if cell})
    return [[cells[column] if column < len(cells) else "" for column in used] for cells in rows]
