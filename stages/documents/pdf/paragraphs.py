"""Split a region into paragraphs, and join those that go on in another column or on another page."""

from collections.abc import Iterator
from itertools import pairwise

from .page import Block, Float, Kind, UprightPage
from .typography import (
    BULLET,
    CAPTION,
    ENUMERATOR,
    FORMULA_NUMBER,
    Typography,
    ends_sentence,
    is_entry,
    is_spread,
    same_size,
)
from .words import Line

INDENT = 0.6  # ems
MAX_SKIPPED = 40  # the floats and footnotes that may lie inside a paragraph


def split_region(items: list[list[Line] | Float], page: UprightPage, typography: Typography) -> list[Block]:
    """Turn a region's rows and floats into blocks."""
    rows = [
        item if isinstance(item, Float) else item[0] if len(item) == 1 else _as_one(item) for item in items
    ]
    lines = [row for row in rows if isinstance(row, Line)]
    margins = (min([line.left for line in lines]), _right_margin(lines)) if lines else (0, 0)
    blocks: list[Block] = []
    for run in _evenly_spaced(rows, typography):
        if isinstance(run, Float):
            blocks.append(run.block)
        elif typography.is_code(run[0]):
            blocks.append(Block("code", run))
        else:
            blocks += _paragraphs(run, margins)
    for above, block in pairwise(blocks):
        first = block.lines[0]
        block.space_above = (
            first.baseline - above.lines[-1].baseline - typography.pitch(first.size)
        ) / first.size
    for block in blocks:
        block.page = page.number
        if page.sideways and block.kind == "paragraph":
            block.kind = "figure"
    blocks[0].opens_region = blocks[-1].closes_region = True
    return blocks


def _right_margin(lines: list[Line]) -> float:
    """Where the lines end. A line or two may stick out of justified text."""
    ends = sorted([line.right for line in lines], reverse=True)
    for end, third in zip(ends[:4], ends[2:], strict=False):
        if end - third < 0.5 and ends[0] - end < 60:
            return end
    return ends[0]


def _as_one(row: list[Line]) -> Line:
    return Line([word for line in row for word in line.words])


def _evenly_spaced(rows: list[Line | Float], typography: Typography) -> Iterator[list[Line] | Float]:
    """Runs of lines in one size, with no extra space between them."""
    run: list[Line] = []
    for row in rows:
        if run and (isinstance(row, Float) or _is_set_apart(run, row, typography)):
            yield run
            run = []
        if isinstance(row, Float):
            yield row
        else:
            run.append(row)
    if run:
        yield run


def _is_set_apart(run: list[Line], line: Line, typography: Typography) -> bool:
    """Whether space, size or a change to or from code separates a line from the run above it."""
    above = run[-1]
    pitch = (line.baseline - above.baseline) / typography.pitch(above.size)
    in_sentence = line.text[0].islower() and len(above.text) > 30 and not ends_sentence(above)
    if (is_code := typography.is_code(run[0])) != typography.is_code(line):
        # A line of prose may be mostly a name or a URL.
        above_stops = (len(above.text) < 50 or above.text[-1] in ".:") and not above.text.endswith("/")
        if pitch > 1.1 or is_code or above_stops:
            return True
    elif is_code:
        return pitch > 2.3
    if not same_size(above.size, line.size) and not (in_sentence and abs(above.size - line.size) < 1.1):
        return True
    # Chinese and Japanese have no case to show that a sentence goes on, and their lines are often far apart.
    if "\u3000" <= line.text[0] < "\ua000" and len(above.text) > 15 and not ends_sentence(above):
        in_sentence = True
    return pitch > (1.6 if in_sentence and above.style is line.style else 1.17)


def _paragraphs(run: list[Line], margins: tuple[float, float]) -> Iterator[Block]:
    size = run[0].size
    left, right = min([line.left for line in run]), _right_margin(run)
    flush = sum([right - line.right < 0.3 * size for line in run])
    justified = flush >= 3 and flush > 0.5 * len(run)
    if not justified and (len(run) < 3 or right - left < 0.6 * (margins[1] - margins[0])):
        left, right = margins if run[0].right_to_left else (left, margins[1])

    def runs_on(line: Line, word_width: float) -> bool:
        room = line.left - left if line.right_to_left else right - line.right
        return room < (size if justified and ends_sentence(line) else word_width + 1.5 * size)

    start = 0
    for at in range(1, len(run) + 1):
        if at == len(run) or _starts_paragraph(
            run, start, at, runs_on(run[at - 1], _first_word_width(run[at]))
        ):
            lines = run[start:at]
            edge = lines[1].left if len(lines) > 1 else left if len(run) > 1 else margins[0]
            indented = lines[0].left - edge > INDENT * size and not lines[0].right_to_left
            yield Block(_kind(lines[0]), lines, indented=indented, runs_on=runs_on(lines[-1], 3 * size))
            start = at


def _first_word_width(line: Line) -> float:
    if line.text[0] >= "\u3000":
        return line.size  # Chinese, Japanese and Korean break anywhere
    return (line.right - line.left) * (line.text.find(" ") % (len(line.text) + 1)) / len(line.text)


def _starts_paragraph(run: list[Line], start: int, at: int, above_runs_on: bool) -> bool:
    """Whether run[at] ends the paragraph that began at run[start]."""
    opener, above, line = run[start], run[at - 1], run[at]
    text, indent = line.text, INDENT * line.size
    shift = above.right - line.right if line.right_to_left else line.left - above.left
    if BULLET.match(text) and (
        text[0] not in "-–—*·∙\ufffd" or not above_runs_on or _is_item(opener) or ends_sentence(above)
    ):
        return True
    if ENUMERATOR.match(text) and (
        not above_runs_on or above.text[-1] in ":;" or (_is_item(opener) and line.left - opener.left < indent)
    ):
        return True
    if is_entry(above) or (shift < -indent and FORMULA_NUMBER.fullmatch(above.text)):
        return True
    if _changes_style(above, line) and not (above_runs_on and text[0].islower()):
        return True
    if abs(shift) > indent and abs(above.left + above.right - line.left - line.right) < indent:
        return ends_sentence(above) and not text[0].islower()  # centred
    if not above_runs_on:
        is_title = above.size > 13 and above.style is line.style
        return not (_share_a_sentence(above, line) or is_title or above.text[-1] == "-")
    if shift > indent:
        if at - start > 1:
            return ends_sentence(above) or not text[0].islower()
        # After one line, an indent may be a hanging one.
        returns = at + 1 < len(run) and line.left - run[at + 1].left > indent
        return ends_sentence(above) and returns and not _is_item(opener) and line.right > above.right - indent
    return shift < -indent and at - start > 1 and not text[0].islower()


def _share_a_sentence(above: Line, line: Line) -> bool:
    """Whether the words alone show that `line` goes on from `above`."""
    return line.text[0].islower() and above.text[-1] not in ".!?:)" and len(above.text) > 35


def _changes_style(above: Line, line: Line) -> bool:
    """Whether a heading meets other text with no space between."""
    if above.style is line.style:
        return False
    if above.style.bold != line.style.bold:
        bold = above if above.style.bold else line
        return bold.style_share > 0.9 and (bold is above or ends_sentence(above))
    return False


def _is_item(line: Line) -> bool:
    return bool(BULLET.match(line.text) or ENUMERATOR.match(line.text))


def _kind(first: Line) -> Kind:
    return "caption" if CAPTION.match(first.text) else "item" if _is_item(first) else "paragraph"


def join_across_regions(blocks: list[Block]) -> list[Block]:
    """Join the parts of each paragraph. A table or footnote that interrupts one comes after it."""
    long = list(filter(_is_long, blocks))
    uses_indents = sum(block.indented for block in long) > 0.3 * len(long)
    joined: list[Block] = []
    for block in blocks:
        start = _start_of(block, joined, uses_indents) if block.kind in ("paragraph", "code") else None
        if start is None:
            joined.append(block)
        else:
            start.lines += block.lines
            start.runs_on, start.closes_region, start.page = block.runs_on, block.closes_region, block.page
    return joined


def _start_of(block: Block, before: list[Block], uses_indents: bool) -> Block | None:
    """The earlier block of which this one is the rest."""
    first = block.lines[0]
    interrupted, in_sentence = block.opens_region, first.text[0].islower() and len(block.lines) > 1
    for earlier in before[: -MAX_SKIPPED - 1 : -1]:
        last = earlier.lines[-1]
        # Only what is plainly the rest of a sentence is looked for above a heading, which may be a box's.
        if (
            earlier.kind == "heading" and (earlier is before[-1] or not in_sentence)
        ) or block.page - earlier.page > 4:
            return None
        if block.kind == "code":
            return earlier if earlier.kind == "code" and block.page != earlier.page else None
        is_alike = same_size(last.size, first.size) and (
            last.style is first.style
            or first.style in {line.style for line in earlier.lines[-3:]}
            or first.text[0].islower()
        )
        if earlier.kind in ("paragraph", "item") and is_alike:
            if interrupted and _goes_on(earlier, block, uses_indents):
                return earlier
            if len(earlier.lines) > 1 or earlier is before[-1] or ends_sentence(last):
                return None
        elif (earlier.kind == "code" and last.size > 0.85 * first.size) or (
            last.size > 1.06 * first.size and _is_long(earlier) and not in_sentence
        ):
            return None
        interrupted = interrupted or earlier.kind in ("table", "figure", "caption") or earlier.opens_region
    return None


def _is_long(block: Block) -> bool:
    return block.kind == "paragraph" and len(block.lines) > 2


def _is_hanging(block: Block) -> bool:
    return len(block.lines) > 1 and 2 < block.lines[1].left - block.lines[0].left < 40


def _goes_on(earlier: Block, block: Block, uses_indents: bool) -> bool:
    """Whether a block continues an earlier paragraph, judging by how that ends and this begins."""
    last, first = earlier.lines[-1], block.lines[0]
    runs_on = earlier.runs_on or (len(earlier.lines) > 1 and _share_a_sentence(last, first))
    if not runs_on or len(last.text) < 15 or is_entry(last) or is_spread(last):
        return False
    if first.text[0].islower():
        return True
    if block.indented or (len(block.lines) == 1 and not ends_sentence(first)):
        return False
    # After a full stop, only the lack of an indent tells, where paragraphs have one.
    return not ends_sentence(last) or (
        uses_indents and earlier.kind == "paragraph" and not _is_hanging(earlier)
    )
