"""Find tables: in grids, between horizontal rules, and by alignment alone. Set charts aside on the way."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from itertools import pairwise

from .cells import NUMBER, read_cells
from .page import Block, Box, Float, UprightPage, group_rows
from .rules import Grid, grids, join_horizontals, stacks
from .tex_fonts import LARGE_SYMBOLS
from .typography import BULLET, CAPTION, ENUMERATOR, FORMULA_NUMBER, LEADER, Typography
from .words import Line

Row = list[Line]
MAX_RULES = 3000  # a page with more, once they are joined, is a drawing
_FORMULA = re.compile(r"[=∑∫∏√∂\ufffd]|^[.−]$")
_PANEL = re.compile(r"\([a-z]\)")  # the label of one of several tables under a caption


def take_ruled_tables_and_figures(page: UprightPage, typography: Typography) -> list[Float]:
    """Move the lines of the tables that have rules, and the labels of figures, out of the page."""
    floats: list[Float] = []
    if len(page.horizontals) + len(page.verticals) > MAX_RULES:
        page.horizontals, page.verticals = [], []
    charts = []
    for grid in grids(page.horizontals, page.verticals):
        if not _take_grid(page, grid, floats) and len(grid.horizontals) + len(grid.verticals) >= 10:
            charts.append(grid.box)
    for box in (*page.drawings, *charts):
        _take_figure(page, box, floats, typography)
    edges = [Box(shade.left, y, shade.right, y) for shade in page.shades for y in (shade.top, shade.bottom)]
    for rules in (page.horizontals, join_horizontals([*page.horizontals, *edges]) if edges else []):
        for stack in stacks(rules):
            for box in list(_tabular_stretches(page, stack, typography)):
                _take_table(page, box, floats)
    for box in page.images:
        _take_figure(page, box, floats, typography)
    return floats


def _take(page: UprightPage, lines: list[Line], block: Block, floats: list[Float]) -> None:
    taken = set(lines)
    page.lines = [line for line in page.lines if line not in taken]
    floats.append(Float(*Box.around(lines), block))


def _take_grid(page: UprightPage, grid: Grid, floats: list[Float]) -> bool:
    box = grid.box
    inner = [rule for rule in grid.verticals if box.left + 5 < rule.left < box.right - 5]
    if not inner or len(grid.horizontals) < 2:
        return False
    if any(drawing.area > 0.15 * box.area for drawing in box.contents(page.drawings)):
        return False
    # A frame may hold the caption and the notes too. They lie in strips that no inner rule enters.
    top, bottom = min(rule.top for rule in inner), max(rule.bottom for rule in inner)
    above, below = Box(box.left, box.top, box.right, top), Box(box.left, bottom, box.right, box.bottom)
    top = top if _is_running_text(page, above) else box.top
    bottom = bottom if _is_running_text(page, below) else box.bottom
    return _take_table(page, Box(box.left, top, box.right, bottom), floats, inner)


def _is_running_text(page: UprightPage, box: Box) -> bool:
    lines = box.contents(page.lines)
    return all(len(row) == 1 for row in group_rows(lines)) or any(CAPTION.match(line.text) for line in lines)


def _take_table(page: UprightPage, box: Box, floats: list[Float], verticals: list[Box] | None = None) -> bool:
    lines = box.contents(page.lines)
    if len(lines) < 3:
        return False
    rows = read_cells(lines, _rules_in(page, box), verticals or [])
    filled = [sum(map(bool, row)) for row in rows]
    if sum(count > 1 for count in filled) < 2 or sum(filled) < 0.25 * len(rows) * len(rows[0]):
        return False
    if verticals and len({round(rule.left / 5) for rule in verticals}) > 2 * len(rows[0]) + 1:
        return False  # the bars of a chart
    _take(page, lines, Block("table", lines, rows), floats)
    return True


def _rules_in(page: UprightPage, box: Box) -> list[Box]:
    rules = box.contents(page.horizontals)
    if len(rules) <= 3:  # rows may be told apart by their shading instead
        shades = box.contents(page.shades)
        rules += [Box(shade.left, y, shade.right, y) for shade in shades for y in (shade.top, shade.bottom)]
    return join_horizontals(rules)


def _take_figure(page: UprightPage, box: Box, floats: list[Float], typography: Typography) -> None:
    if page.is_form:
        return  # its boxes look like a chart, whose numbers are left out
    if box.area > 0.7 * page.box.area or min(box.right - box.left, box.bottom - box.top) < 40:
        return
    inside = set(box.contents(page.lines))
    lines = [
        line
        for line in box.grown(25).contents(page.lines)
        if (line in inside or NUMBER.fullmatch(line.text)) and not CAPTION.match(line.text)
    ]
    prose = sum(len(line.words) > (3 if line.size > 1.3 * typography.size else 7) for line in lines)
    if len(lines) >= 3 and 5 * prose <= len(lines) - 1:
        _take(page, lines, Block("figure", lines), floats)


def _tabular_stretches(page: UprightPage, stack: list[Box], typography: Typography) -> Iterator[Box]:
    """The runs of strips, between rules of one width, that hold cells and no caption or prose."""
    left, right = stack[0].left - 4, stack[0].right + 4
    heights = [rule.top for rule in stack]
    strips: list[list[Line]] = [[] for _ in range(len(stack) + 1)]
    for line in page.lines:
        if line.right > left and line.left < right:
            strips[bisect_left(heights, line.baseline - 0.3 * line.size)].append(line)
    start, end, cell_rows = None, 0.0, 0
    for (upper, lower), lines in zip(pairwise(stack), strips[1:-1], strict=True):
        rows = group_rows(lines)
        sticks_out = any(line.left < left - 12 or line.right > right + 12 for line in lines)
        is_code = len(rows) > 1 and _is_listing(lines, typography)
        if (
            sticks_out
            or is_code
            or _is_prose(rows, right - left)
            or (not rows and lower.top - upper.top > 40)
        ):
            if start is not None and cell_rows >= 2:
                yield Box(left, start, right, end)
            start, cell_rows = None, 0
        elif rows:
            start, end = upper.top if start is None else start, lower.top
            cell_rows += sum(len(row) > 1 for row in rows)
    if start is not None and cell_rows >= 2:
        yield Box(left, start, right, end)


def _is_prose(rows: list[Row], width: float) -> bool:
    if not rows:
        return False
    if any(CAPTION.match(row[0].text) for row in rows):
        return True
    if len(rows) == 1:
        if _PANEL.fullmatch(rows[0][0].text):
            return len(rows[0]) == 1
        return rows[0][0].right - rows[0][0].left > 0.75 * width and len(rows[0][0].words) >= 12
    sizes = [line.size for row in rows for line in row if len(line.text) > 15]
    if sizes and max(sizes) > 1.35 * min(sizes):
        return True  # a title, or a column beside a sidebar
    ends = [row[-1].right for row in rows if len(row[-1].words) >= 10]
    if (
        len(rows) >= 5
        and sum(max(ends) - end < 1 for end in ends) > 0.4 * len(rows)
        and max(map(len, rows)) < 4
    ):
        return True  # a justified paragraph, such as an abstract beside its keywords
    cell_rows = sum(map(_has_cells, rows))
    long_rows = sum(max(len(line.words) for line in row) >= 8 for row in rows if not _has_cells(row))
    spanning = sum(row[0].right - row[0].left > 0.75 * width for row in rows)
    return (
        long_rows > 1 + 3 * cell_rows
        or spanning > 0.3 * cell_rows
        or (len(rows) > 4 and cell_rows < 0.2 * len(rows))
    )


def _has_cells(row: Row) -> bool:
    """Whether a row is more than a list's item, a numbered formula or two columns of prose."""
    if len(row) == 2 and (BULLET.match(row[0].text + " x") or ENUMERATOR.match(row[0].text + " x")):
        return len(row[0].text) > 6
    return len(row) > 1 and any(len(line.words) <= 5 for line in row)


def take_aligned_tables(
    region: list[Line | Float], page: UprightPage, typography: Typography
) -> list[Row | Float]:
    """A region's rows from the top down, with each run of aligned rows made a table."""
    rows = group_rows([item for item in region if isinstance(item, Line)])
    items: list[Row | Float] = [item for item in region if isinstance(item, Float)]
    done = 0
    for start, end in _aligned_runs(rows):
        lines = [line for row in rows[start:end] for line in row]
        if _is_listing(lines, typography) or _is_formula(lines):
            continue
        box = Box.around(lines)
        cells = read_cells(lines, _rules_in(page, box), [])
        if _is_regular(cells):
            items += [*rows[done:start], Float(*box, Block("table", lines, cells))]
            done = end
    items += rows[done:]
    return sorted(items, key=lambda item: item.top if isinstance(item, Float) else item[0].baseline)


def _aligned_runs(rows: list[Row]) -> Iterator[tuple[int, int]]:
    """Runs of three or more rows with cells. A few short rows, such as subheadings, may come between."""
    run: list[int] = []
    for at, row in enumerate(rows):
        is_cells = _has_cells(row) and _has_wide_gaps(row) and not _is_caption_or_entry(row)
        if run:
            last = rows[run[-1]]
            too_far = at - run[-1] > 3 or row[0].baseline - rows[at - 1][0].baseline > 3.2 * row[0].size
            too_wide = row[0].left < last[0].right and row[0].right > last[-1].left
            if too_far or (not is_cells and (too_wide or CAPTION.match(row[0].text))):
                if len(run) >= 3:
                    yield run[0], run[-1] + 1
                run = []
        if is_cells:
            run.append(at)
    if len(run) >= 3:
        yield run[0], run[-1] + 1


def _is_caption_or_entry(row: Row) -> bool:
    if row[-1].text.isdigit() and len(row) < 4 and LEADER.search(row[-2].text):
        return True  # of a table of contents
    return any(CAPTION.match(line.text) for line in row)


def _has_wide_gaps(row: Row) -> bool:
    """Whether the gaps are wider than those of justified text."""
    return any(second.left - first.right > 1.2 * first.size for first, second in pairwise(row)) or all(
        NUMBER.fullmatch(line.text) for line in row[1:]
    )


def _is_listing(lines: list[Line], typography: Typography) -> bool:
    """Whether the lines are code or a program's output, whose columns are kept by keeping their spaces."""
    return all(typography.is_code(line) or line.text.isdigit() for line in lines) and any(
        map(typography.is_code, lines)
    )


def _is_formula(lines: list[Line]) -> bool:
    """Whether the lines have large symbols, or an equals sign and a number in brackets at the right."""
    if any(LARGE_SYMBOLS.match(word.style.font) for line in lines for word in line.words):
        return True
    last = max(lines, key=lambda line: line.right)
    return bool(FORMULA_NUMBER.fullmatch(last.text)) and any("=" in line.text for line in lines)


def _is_regular(rows: list[list[str]]) -> bool:
    cells = [cell for row in rows for cell in row if cell]
    if len(rows) < 3 or len(rows[0]) < 2 or len(cells) < 0.55 * len(rows) * len(rows[0]):
        return False
    return sum(bool(_FORMULA.search(cell)) for cell in cells) < 0.15 * len(cells)
