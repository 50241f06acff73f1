"""Arrange a table's lines in rows and columns."""

import re
from bisect import bisect_right
from dataclasses import dataclass
from itertools import groupby, pairwise

from .hyphens import join_lines
from .page import Box, group_rows
from .typography import BULLET, LEADER
from .words import Line, Word

NUMBER = re.compile(r"[^\w]*\d[\d\W]*(?:[a-zA-Z*]|[eE][-−+]\d+)?|[-–—−†‡#*]+|(?i:n/?a)")
CELL_GAP = 0.55  # ems


@dataclass(slots=True)
class _Piece:
    """One line of a cell."""

    line: Line
    first: int = 0  # the columns that it spans
    last: int = 0


Row = list[_Piece]


def read_cells(lines: list[Line], horizontals: list[Box], verticals: list[Box]) -> list[list[str]]:
    """The text of each cell. A cell that spans several has its text in the first of them."""
    rows = [[_Piece(part) for line in row for part in _parts(line, verticals)] for row in group_rows(lines)]
    rows = [row for row in rows if row]
    if not rows:
        return [[]]
    columns = _columns(rows, verticals)
    rows = [_place(row, columns, verticals) for row in rows]
    table = _merge_rows(rows, columns, horizontals, bool(verticals))
    used = [at for at in range(len(columns)) if any(row[at] for row in table)]
    return [[join_lines(row[at]) for at in used] for row in table if any(row)]


def _crossing(verticals: list[Box], line: Line) -> list[float]:
    y = line.baseline - 0.3 * line.size
    return [rule.left for rule in verticals if rule.top <= y <= rule.bottom]


def _parts(line: Line, verticals: list[Box]) -> list[Line]:
    if ".." in line.text or ". ." in line.text or "--" in line.text or "…" in line.text:
        if not (words := _without_leaders(line)):
            return []
        line = Line(words)
    if len(line.words) == 1:
        return [line]
    dividers = _crossing([rule for rule in verticals if line.left < rule.left < line.right], line)
    parts = _split_at(line, dividers) if dividers else [line]
    return [piece for part in parts for piece in part.split(CELL_GAP)]


def _without_leaders(line: Line) -> list[Word]:
    if not LEADER.search(line.text.replace("-", ".")):
        return line.words
    words = []
    for word in line.words:
        text = (
            word.text.rstrip(".…_-")
            if word.text.endswith(("..", "…", "__", "--")) or word.text == "."
            else word.text
        )
        right = word.left + (word.right - word.left) * len(text) / len(word.text)
        words += [Word(text, word.left, right, word.baseline, word.size, word.style)] if text else []
    return words


def _split_at(line: Line, dividers: list[float]) -> list[Line]:
    groups = groupby(line.words, lambda word: bisect_right(dividers, (word.left + word.right) / 2))
    return [Line(list(words)) for _, words in groups]


def _columns(rows: list[Row], verticals: list[Box]) -> list[tuple[float, float]]:
    """Each column's left and right edge."""
    if not verticals:
        return _columns_of_text([[piece.line for piece in row] for row in rows])
    dividers = [-1e9]
    for rule in verticals:
        if rule.left - dividers[-1] > 3:
            dividers.append(rule.left)
    between: list[list[list[Line]]] = [[] for _ in dividers]
    for row in rows:
        for at, pieces in groupby(row, lambda piece: bisect_right(dividers, piece.line.left + 2) - 1):
            between[at].append([piece.line for piece in pieces])
    columns = []
    for (left, right), inside in zip(pairwise([*dividers, 1e9]), between, strict=True):
        # Rules may enclose several columns of numbers.
        split = sum(len(row) > 1 and bool(NUMBER.fullmatch(row[-1].text)) for row in inside)
        if split >= max(2, 0.5 * len(inside)):
            columns += _columns_of_text([[line for line in row if line.right < right + 2] for row in inside])
        elif inside:
            columns.append((left, right))
    return columns


def _columns_of_text(rows: list[list[Line]]) -> list[tuple[float, float]]:
    """Find columns from the text alone, starting with the fullest rows.

    A line that touches one column widens it, and a line that touches several spans them.
    """
    spans: list[list[float]] = []
    rows_using: list[set[int]] = []  # for each column, the rows that have a line in it
    for number, row in sorted(enumerate(rows), key=lambda entry: (-len(entry[1]), -entry[0])):
        for line in row:
            left, right = line.left, line.right
            touched = [at for at, span in enumerate(spans) if span[0] < right and span[1] > left]
            if not touched:
                at = bisect_right(spans, [left, right])
                spans.insert(at, [left, right])
                rows_using.insert(at, {number})
            elif len(touched) == 1:
                rows_using[touched[0]].add(number)
                if len(row) > 1:
                    span = spans[touched[0]]
                    span[:] = min(span[0], left), max(span[1], right)
    # Neighbours that no row uses together are one column, with its heading aligned otherwise.
    # So are those that few rows use, beside a column that other rows run across.
    for at in range(len(spans) - 1, 0, -1):
        both = len(rows_using[at] & rows_using[at - 1])
        gutter = (spans[at - 1][1] + spans[at][0]) / 2
        across = both < 0.3 * len(rows) and sum(
            line.left < gutter < line.right for row in rows for line in row
        )
        if not both or across > 2 * both + 1:
            spans[at - 1][1] = spans.pop(at)[1]
            rows_using[at - 1] |= rows_using.pop(at)
    return [(left, right) for left, right in spans]


def _place(row: Row, columns: list[tuple[float, float]], verticals: list[Box]) -> Row:
    """Give each piece its columns. Pieces in one column become one."""
    placed: Row = []
    dividers = _crossing(verticals, row[0].line)
    for piece in row:
        for line in _split_at_gutters(piece.line, columns, dividers):
            first, last = _span(line.left, line.right, columns)
            if placed and first <= placed[-1].last:
                before = placed.pop()
                if first == before.first or last == before.last:
                    line, first = Line(before.line.words + line.words), before.first
                else:
                    placed.append(before)
                    first = before.last + 1
            placed.append(_Piece(line, first, last))
    return placed


def _span(left: float, right: float, columns: list[tuple[float, float]]) -> tuple[int, int]:
    first = max(0, bisect_right(columns, (left + 1, 1e9)) - 1)
    if columns[first][1] < left + 1 and first + 1 < len(columns) and right > columns[first + 1][0]:
        first += 1
    return first, max(first, bisect_right(columns, (right - 1, 1e9)) - 1)


def _split_at_gutters(line: Line, columns: list[tuple[float, float]], dividers: list[float]) -> list[Line]:
    """Separate cells that stand too close to tell by their gap: each gutter must fall on a space."""
    if len(line.words) == 1:
        return [line]
    first, last = _span(line.left, line.right, columns)
    cuts = []
    for (_, start), (end, _) in pairwise(columns[first : last + 1]):
        gaps = [
            (b.left - a.right, a, b)
            for a, b in pairwise(line.words)
            if a.right < end + 1 and b.left > start - 1
        ]
        if not gaps or (dividers and start == end):
            return [line]
        width, before, after = max(gaps, key=lambda gap: gap[0])
        if width < 0.36 * line.size and not (NUMBER.fullmatch(before.text) and NUMBER.fullmatch(after.text)):
            return [line]
        cuts.append(after.left - 0.01)
    return _split_at(line, cuts) if cuts else [line]


@dataclass(slots=True)
class _Cell:
    """The latest cell of a column."""

    piece: _Piece  # its last
    level: int  # how many rules lie above that piece
    texts: list[str]


def _merge_rows(
    rows: list[Row], columns: list[tuple[float, float]], horizontals: list[Box], is_grid: bool
) -> list[list[list[str]]]:
    """Turn rows of lines into rows of cells."""
    heights = [rule.top for rule in horizontals]
    levels = [bisect_right(heights, row[0].line.baseline - 0.3 * row[0].line.size) for row in rows]
    bands = _bands(rows, levels, horizontals, 0.3 if is_grid else 0.9)
    table: list[list[list[str]]] = []
    latest: dict[int, _Cell] = {}  # by column

    def is_ruled_off(piece: _Piece, level: int) -> bool:
        above = latest[piece.first]
        x = (max(above.piece.line.left, piece.line.left) + min(above.piece.line.right, piece.line.right)) / 2
        return any(rule.left <= x <= rule.right for rule in horizontals[above.level : level])

    for band in bands:
        is_header = band is bands[0] and len(bands) > 1 and len(band) <= 7
        is_one_row = (is_header or len(bands) > 3 or is_grid) and (
            len(band) == 1 or _count_records([rows[at] for at in band]) < 2
        )
        may_span_rows = is_one_row and (is_header or is_grid)
        for at in band:
            row, level = rows[at], levels[at]
            continues = at != band[0] and (is_one_row or _continues(rows[at - 1], row, table[-1]))
            # A heading over several columns, or a rule, ends a row all the same.
            if not continues or any(
                is_ruled_off(piece, level) or (is_header and latest[piece.first].piece.last > piece.last)
                for piece in row
                if table[-1][piece.first]
            ):
                table.append([[] for _ in columns])
            for piece in row:
                texts = table[-1][piece.first]
                if may_span_rows and not texts and (above := latest.get(piece.first)):
                    is_near = piece.line.top - above.piece.line.bottom < 0.8 * piece.line.size
                    if is_near and above.piece.last == piece.last and not is_ruled_off(piece, level):
                        texts = above.texts
                texts.append(piece.line.text)
                latest[piece.first] = _Cell(piece, level, texts)
    return table


def _bands(rows: list[Row], levels: list[int], horizontals: list[Box], min_share: float) -> list[list[int]]:
    """Group the rows' numbers between the rules that cross over `min_share` of the table."""
    width = max([row[-1].line.right for row in rows]) - min([row[0].line.left for row in rows])
    bands = [[0]]
    for at in range(1, len(rows)):
        if (
            sum([rule.right - rule.left for rule in horizontals[levels[at - 1] : levels[at]]])
            > min_share * width
        ):
            bands.append([])
        bands[-1].append(at)
    return bands


def _count_records(rows: list[Row]) -> int:
    """Count the rows that have a label and then mostly numbers. A long list of labels counts as two."""
    count = 0
    for row in rows:
        numbers = sum(
            bool(NUMBER.fullmatch(piece.line.text)) and piece.line.text[0] != "(" for piece in row[1:]
        )
        count += row[0].first == 0 and numbers >= max(1, 0.5 * (len(row) - 1))
    is_long_list = len(rows) >= 12 and sum(row[0].first == 0 for row in rows) > 0.7 * len(rows)
    return max(count, 2) if is_long_list else count


def _continues(above: Row, row: Row, cells: list[list[str]]) -> bool:
    """Whether a row of lines belongs to the row of cells above it, where no rule tells."""
    line, size = row[0].line, row[0].line.size
    pitch = (line.baseline - above[0].line.baseline) / size
    clashes = [piece for piece in row if cells[piece.first]]
    if pitch < 0.85 and not any(NUMBER.fullmatch(piece.line.text) for piece in clashes):
        return True  # cells are centred on a taller one
    if pitch > 1.6 or not clashes:
        return pitch <= 1.6 and row[0].first > 0 and len(above) == 1
    if any(NUMBER.fullmatch(piece.line.text) and piece.line.text[0] not in "([" for piece in clashes):
        return False
    if row[0].first > 0:
        return len(row) < sum(map(bool, cells)) - 1 or all(map(_reads_on, clashes)) or len(row) == 1
    was_alone = sum(map(bool, cells)) == 1
    if was_alone:  # a label that wraps, with its numbers on its last line
        return (
            _reads_on(row[0])
            and line.style is above[0].line.style
            and (len(row) == 1 or len(above[0].line.words) > 2)
        )
    return all(map(_reads_on, clashes)) and len(row) < sum(map(bool, cells)) and not BULLET.match(line.text)


def _reads_on(piece: _Piece) -> bool:
    """Whether a piece starts like the rest of a phrase."""
    return piece.line.text[0].islower() or piece.line.text[0] in "(["
