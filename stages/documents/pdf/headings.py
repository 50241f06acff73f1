"""Tell headings from other short paragraphs, by their type, their numbers and the space around them."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from ...text.scripts import UNSPACED_CHARS
from .page import Block, Style
from .typography import BULLET, LEADER, SECTION_NUMBER, Typography, is_entry, is_spread
from .words import Line

MAX_WORDS = 25
_TWO_LETTERS = re.compile(r"[^\W\d_]{2}")
_WORD = re.compile(rf"[^\W\d_]{{3}}|(?=[^\W\d])[{UNSPACED_CHARS}]|[가-힣]")
_FORMULA_OR_ADDRESS = re.compile(r"[=∑∫@]| \+ .* \+ |://")
_SUBSECTION = re.compile(r"\d{1,2}(?:\.\d{1,2})+\.? +[^\W\d_]")


def mark_headings(blocks: list[Block], typography: Typography) -> list[Block]:
    blocks = [part for block in blocks for part in _split_run_in(block)]
    title = _title(blocks, typography)
    for at, block in enumerate(blocks):
        if block.kind in ("paragraph", "item") and len(block.lines) <= 4:
            is_spaced = (
                block.opens_region
                or block.space_above > 0.25
                or (blocks[at - 1].kind == "heading" and len(block.lines[0].text) < 45)
            )
            if _is_heading(block, is_spaced, blocks[at + 1 : at + 4], typography):
                block.kind = "heading"
    _unmark_front_matter(blocks, title)
    _set_levels(
        [block for block in blocks if block.kind == "heading" and block is not title], 2 if title else 1
    )
    return blocks


def _split_run_in(block: Block) -> Iterator[Block]:
    """Separate a numbered heading from a paragraph on the same line, as in "2.1. Methods. We …"."""
    if (
        block.kind == "paragraph"
        and _SUBSECTION.match(text := block.lines[0].text)
        and not LEADER.search(text)
    ):
        for head, rest in _sentence_splits(block.lines):
            style, first = head[0].words[-1].style, rest[0].words[0]
            is_plain = not style.font  # OCR knows no fonts
            if not first.text[0].islower() and (is_plain or style not in (first.style, rest[-1].style)):
                yield replace(block, kind="heading", lines=head)
                yield replace(block, lines=rest, opens_region=False, indented=True)
                return
    yield block


def _sentence_splits(lines: list[Line]) -> Iterator[tuple[list[Line], list[Line]]]:
    """The lines before and after each full stop or colon in the first three, but for a section number's."""
    for number, line in enumerate(lines[:3]):
        for at, word in enumerate(line.words, 1):
            if word.text.endswith((".", ":", "?")):
                head = [*lines[:number], Line(line.words[:at])]
                rest = [Line(line.words[at:])] if line.words[at:] else []
                if (rest := rest + lines[number + 1 :]) and _TWO_LETTERS.search(head[0].text):
                    yield head, rest


def _title(blocks: list[Block], typography: Typography) -> Block | None:
    """The largest text on the first page. A word or two is a journal's name, unless the page is a cover."""
    first_page = [block for block in blocks[:80] if block.page == blocks[0].page]
    is_cover = len(first_page) < len(blocks) and sum(len(block.lines) for block in first_page) <= 20
    candidates = [
        block
        for block in first_page
        if block.kind == "paragraph" and len(block.lines) <= 8
        if block.lines[0].size > 1.15 * typography.size
        if sum(len(line.text) for line in block.lines) > (3 if is_cover else 20)
    ]
    title = max(candidates, key=lambda block: round(block.lines[0].size), default=None)
    if title is not None:
        title.kind, title.level = "heading", 1
    return title


def _is_heading(block: Block, is_spaced: bool, following: list[Block], typography: Typography) -> bool:
    first = block.lines[0]
    text = " ".join([line.text for line in block.lines])
    if text.count(" ") >= MAX_WORDS or len(text) > 200 or not following or not _WORD.search(text):
        return False
    if (
        BULLET.match(text)
        or LEADER.search(text)
        or is_entry(block.lines[-1])
        or _FORMULA_OR_ADDRESS.search(text)
        or text[-1] in ",;、，。"
    ):
        return False
    if is_spread(first):
        return False
    if first.size > 1.15 * typography.size:
        return (text[-1] != "." or len(block.lines) == 1) and len(block.lines) <= 3
    number = SECTION_NUMBER.match(text)
    style, body = first.style, typography.style
    if first.size < 0.88 * typography.size and not (style.bold and block.space_above > 0.5):
        return False
    if (text[0].islower() and not number) or (
        text[-1] == "." and not (number and style is not body and first.size > 0.95 * typography.size)
    ):
        return False
    is_whole = all(
        line.style_share > 0.85 or not any(word.style is body for word in line.words) for line in block.lines
    )
    if style.bold and not body.bold:
        return (is_whole or bool(number and is_spaced)) and _opens_text(following, first)
    stands_out = (is_whole and style is not body and not style.monospace) or text.isupper()
    stands_out = stands_out or first.size > 1.07 * typography.size
    if not body.font:  # OCR knows no fonts
        stands_out = (
            stands_out or bool(number) or (len(text) < 40 and text[-1].isalpha() and block.space_above > 0.7)
        )
    elif _SUBSECTION.match(text) and not text[-1].isdigit():
        stands_out = True
    return (
        stands_out and is_spaced and len(block.lines) <= 2 and _opens_text(following, first, typography.size)
    )


def _opens_text(following: list[Block], heading: Line, size: float = 0) -> bool:
    """Whether prose comes next, or after a subheading or two. Labels in figures and forms have none."""
    for block in following:
        line = block.lines[0]
        if block.kind in ("figure", "caption") and block is following[0]:
            return bool(SECTION_NUMBER.match(heading.text))
        if block.kind in ("table", "code", "item") or len(line.text) > 35:
            return line.size < 1.15 * heading.size and (line.size > 0.8 * size or heading.size > size)
        if line.style is heading.style and not SECTION_NUMBER.match(line.text):
            return False
    return False


def _unmark_front_matter(blocks: list[Block], title: Block | None) -> None:
    """Unmark the authors and mastheads on the title's page. Unlike headings, their type never comes again."""
    if title is None:
        return
    at = blocks.index(title)
    if len(after := blocks[at + 1 : at + 3]) == 2 and after[0].kind == "heading" and len(after[1].lines) < 4:
        after[0].kind = "heading" if SECTION_NUMBER.match(after[0].lines[0].text) else "paragraph"
    headings = [block for block in blocks if block.kind == "heading" and block is not title]
    later = Counter(_type(block) for block in headings if block.page != title.page)
    for block in headings:
        if block.page == title.page and later and not later[_type(block)]:
            text = block.lines[0].text
            is_abstract = text.lower().replace(" ", "") in ("abstract", "summary")
            if not is_abstract and not SECTION_NUMBER.match(text):
                block.kind = "paragraph"


def _type(block: Block) -> tuple[int, Style]:
    return round(block.lines[0].size), block.lines[0].style


def _set_levels(headings: list[Block], top: int) -> None:
    is_numbered = sum(bool(_number_depth(block)) for block in headings) >= 3
    depths = _depths_by_number(headings) if is_numbered else _depths_by_size(headings)
    for block, depth in zip(headings, depths, strict=True):
        block.level = min(6, top + depth)


def _number_depth(heading: Block) -> int | None:
    """0 for section 3, 1 for section 3.1, and None for a heading with no number."""
    number = SECTION_NUMBER.match(heading.lines[0].text)
    return number[0].strip(" .|").count(".") if number else None


def _depths_by_number(headings: list[Block]) -> Iterator[int]:
    """Take each depth from the section's number, or else from the numbered headings in the same type."""
    counts = Counter(
        (_type(block), depth) for block in headings if (depth := _number_depth(block)) is not None
    )
    usual = dict(pair for pair, _ in reversed(counts.most_common()))
    for block in headings:
        size, _ = kind = _type(block)
        below_larger = max((depth + 1 for (other, _), depth in usual.items() if other > size), default=0)
        yield _number_depth(block) or usual.get(kind, below_larger)


def _depths_by_size(headings: list[Block]) -> Iterator[int]:
    """Rank the headings by size. Within a size, the bold and the numbered ones come first."""

    def rank(block: Block) -> tuple[int, int]:
        depth = _number_depth(block)
        return -round(block.lines[0].size), int(not block.lines[0].style.bold) if depth is None else depth

    # Type that is seldom used, as on a cover, takes up no level.
    counts = Counter(map(rank, headings))
    ranks = sorted(each for each, count in counts.items() if count > min(3, len(headings) // 12))
    return (bisect_left(ranks, rank(block)) for block in headings)
