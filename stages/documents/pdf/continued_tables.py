"""Join the parts of a table that goes on from one page to the next."""

import re

from .cells import NUMBER
from .page import Block
from .typography import CAPTION

MAX_BETWEEN = 8  # the footnotes and captions that may lie between two parts
_CONTINUED = re.compile(r"(?i)\bcont(?:inued|inues|['’]?d|\.)")


def join_continued_tables(blocks: list[Block]) -> list[Block]:
    """Keep one header, and drop the captions that only say "continued". Footnotes follow the whole table."""
    joined: list[Block] = []
    start = None  # the last table's place in `joined`
    for block in blocks:
        if block.kind == "table":
            if start is not None and len(joined) - start <= MAX_BETWEEN + 1:
                table, between = joined[start], joined[start + 1 :]
                notes = [each for each in between if not _says_continued(each)]
                if all(_is_footnote(note, table) for note in notes) and _goes_on(table, block):
                    table.rows += block.rows[_repeated_rows(table, block) :]
                    table.lines += block.lines
                    table.page = block.page
                    joined[start + 1 :] = notes
                    continue
            start = len(joined)
        joined.append(block)
    return joined


def _says_continued(block: Block) -> bool:
    text = " ".join([line.text for line in block.lines[:3]])
    is_short = len(text) < 30 or (len(block.lines) < 3 and CAPTION.match(text))
    return bool(is_short and _CONTINUED.search(text))


def _is_footnote(block: Block, table: Block) -> bool:
    return (
        block.kind in ("paragraph", "item")
        and block.page <= table.page
        and block.lines[0].size < 0.95 * max(line.size for line in table.lines[-20:])
    )


def _goes_on(table: Block, part: Block) -> bool:
    if part.page != table.page + 1 or len(part.rows[0]) != len(table.rows[0]):
        return False
    if _repeated_rows(table, part):
        return True
    # Without a header, the first row must look like the last one before it.
    return part.lines[0].style in {line.style for line in table.lines[-20:] if not line.style.bold} and all(
        bool(NUMBER.fullmatch(above)) == bool(NUMBER.fullmatch(below))
        for above, below in zip(table.rows[-1], part.rows[0], strict=True)
        if above and below
    )


def _repeated_rows(table: Block, part: Block) -> int:
    """How many of the table's first rows the part starts with."""
    pairs = list(zip(table.rows, part.rows, strict=False))
    return next((at for at, (first, again) in enumerate(pairs) if first != again), 0)
