"""Remove running heads, running feet, page numbers and line numbers."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from .page import UprightPage, group_rows
from .typography import CAPTION, Typography
from .words import Line

MARGIN = 0.18  # of the page's height, at the top and at the bottom
MAX_ROWS = 4  # in each margin
_NOT_LETTERS = re.compile(r"[\W\d_]+")
_PAGE_NUMBER = re.compile(r"(?i:page )?[-–—(\[ ]*(\d{1,4}|[ivxlc]{1,6})(?: ?(?:/|of) ?\d{1,4})?[-–—)\] ]*")
_EDGE_NUMBER = re.compile(r"^\d{1,4}\b|\b\d{1,4}(?=(?: of \d+)?$)")


class _Row(NamedTuple):
    """Lines side by side in a margin."""

    page: UprightPage
    lines: list[Line]
    offset: float  # from the top edge, or negative from the bottom edge
    letters: str
    outer: "_Row | None"  # the next row toward the edge
    set_apart: bool  # from the next row toward the middle


def remove_furniture(pages: list[UprightPage], typography: Typography) -> None:
    _remove_numbers_beside_text(pages)
    for page in pages:
        _remove_line_numbers(page)
    rows = [row for page in pages for row in _margin_rows(page)]
    page_count = len({page.number for page in pages})
    found = _repeated(rows, page_count, typography) | _numbered(rows, typography)
    found |= _in_the_same_place(rows, found, page_count)
    removed: set[int] = set()
    for row in rows:  # from the edge inward, and only as far as the text between is furniture too
        if id(row) in found and (row.outer is None or id(row.outer) in removed or row.set_apart):
            removed.add(id(row))
    unwanted = {line for row in rows if id(row) in removed for line in row.lines}
    for page in pages:
        page.lines = [line for line in page.lines if line not in unwanted]


def _remove_numbers_beside_text(pages: list[UprightPage]) -> None:
    """Remove the page numbers that stand in a side margin."""
    by_start: defaultdict[tuple[int, int], list[tuple[UprightPage, Line]]] = defaultdict(list)
    for page in pages:
        side = MARGIN * (page.box.right - page.box.left)
        for line in page.lines:
            is_number = len(line.text) < 5 and line.text.isdecimal()
            if is_number and (line.right < page.box.left + side or line.left > page.box.right - side):
                by_start[int(line.text) - page.number, round(line.baseline)].append((page, line))
    for same in by_start.values():
        if len(same) >= max(3, 0.3 * (pages[-1].number + 1)):
            for page, line in same:
                page.lines.remove(line)


def _remove_line_numbers(page: UprightPage) -> None:
    """Remove the line numbers beside a manuscript's prose. The numbers of a table's rows stay."""
    columns: defaultdict[int, list[Line]] = defaultdict(list)
    for line in page.lines:
        if len(line.text) < 5 and line.text.isdecimal():
            columns[round(line.right / 4)].append(line)
    for numbers in columns.values():
        steps = [int(below.text) - int(above.text) for above, below in pairwise(numbers)]
        if steps.count(1) >= max(10, 0.8 * len(steps)):
            unwanted = set(numbers)
            rest = [line for line in page.lines if line not in unwanted]
            prose = [line for line in rest if len(line.words) > 6 and not line.style.monospace]
            if 2 * len(prose) > len(rest) >= 0.5 * len(numbers) and all(
                _is_outside(numbers[0], line) for line in prose
            ):
                page.lines = rest


def _is_outside(number: Line, line: Line) -> bool:
    return number.right < line.left or number.left > line.right


def _margin_rows(page: UprightPage) -> Iterator[_Row]:
    box = page.box
    margin = MARGIN * (box.bottom - box.top)
    top, bottom = box.top + margin + 40, box.bottom - margin - 40  # with room for the next row inward
    rows = group_rows([line for line in page.lines if not top < line.baseline < bottom])
    for edge, inward in ((box.top, rows), (box.bottom, rows[::-1])):
        outer = None
        for at, lines in enumerate(inward[:MAX_ROWS]):
            baseline = lines[0].baseline
            if abs(baseline - edge) > margin or _is_in_grid(lines, page, edge, margin):
                break
            apart = at + 1 == len(inward) or abs(inward[at + 1][0].baseline - baseline) > 1.7 * lines[0].size
            letters = "".join(sorted(_NOT_LETTERS.sub("", line.text) for line in lines))
            outer = _Row(page, lines, baseline - edge, letters, outer, apart)
            yield outer


def _is_in_grid(row: list[Line], page: UprightPage, edge: float, margin: float) -> bool:
    """Whether a rule runs between a row's lines and on into the page's body, as in a table's header."""
    return len(row) > 1 and any(
        row[0].right <= rule.left <= row[-1].left
        and rule.top < row[0].top < rule.bottom
        and max(abs(rule.top - edge), abs(rule.bottom - edge)) > margin
        for rule in page.verticals
    )


def _is_title(row: _Row, typography: Typography) -> bool:
    """Whether a row is a slide's title or a table's caption, which may repeat without being furniture."""
    box = row.page.box
    largest = typography.size * (1.2 if box.right - box.left > box.bottom - box.top else 1.6)
    return any(line.size > largest or CAPTION.match(line.text) for line in row.lines)


def _repeated(rows: list[_Row], page_count: int, typography: Typography) -> set[int]:
    """The rows whose letters are at the same height on other pages."""
    by_text: defaultdict[str, list[_Row]] = defaultdict(list)
    for row in rows:
        if row.letters and not _is_title(row, typography):
            by_text[row.letters].append(row)
    found = set()
    for same in by_text.values():
        heights: defaultdict[int, int] = defaultdict(int)
        for row in same:
            heights[round(row.offset / 4)] += 1
        for row in same:
            height = round(row.offset / 4)
            count = heights[height - 1] + heights[height] + heights[height + 1]
            at_edge = row.outer is None and row.set_apart
            if count >= (2 if at_edge or page_count <= 3 else max(3, 0.3 * page_count)):
                found.add(id(row))
    return found


def _numbered(rows: list[_Row], typography: Typography) -> set[int]:
    """The rows that are a page number, or that start or end with a number that rises with the pages."""
    found = set()
    by_start: defaultdict[tuple[int, int], set[int]] = defaultdict(set)
    for row in rows:
        if len(row.lines) == 1 and _PAGE_NUMBER.fullmatch(row.lines[0].text):
            if row.outer is None and (row.set_apart or row.offset < 0):
                found.add(id(row))
            elif not row.set_apart:
                continue
        elif not row.set_apart or _is_title(row, typography):
            continue
        for number in _EDGE_NUMBER.findall(" ".join(line.text for line in row.lines)):
            by_start[int(number) - row.page.number, round(row.offset / 6)].add(id(row))
    return found.union(*(same for same in by_start.values() if len(same) >= 3))


def _in_the_same_place(rows: list[_Row], found: set[int], page_count: int) -> set[int]:
    """The rows that stand where most pages have furniture, such as the head of a chapter of one page."""
    places: defaultdict[tuple[int, int], list[int]] = defaultdict(list)
    for row in rows:
        if row.set_apart:
            places[round(row.offset / 2), round(row.lines[0].size)].append(id(row))
    return {
        row
        for same in places.values()
        if sum(row in found for row in same) >= max(3, 0.3 * page_count, 0.5 * len(same))
        for row in same
    }
