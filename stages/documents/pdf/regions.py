"""Cut a page into regions of one column each, in reading order."""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from operator import attrgetter
from typing import NamedTuple

from .page import Box, Float, UprightPage
from .words import Line

Item = Line | Float
MIN_COLUMN = 7  # ems
MAX_DEPTH = 24


class _Cut(NamedTuple):
    """A gutter at `x`, which runs beside items[start:end]."""

    height: float
    x: float
    start: int
    end: int


def reading_order(page: UprightPage, floats: list[Float]) -> Iterator[list[Item]]:
    """Yield each region's items. The tallest gutter is cut first, and then what lies around it."""
    items: list[Item] = [*page.lines, *floats]
    items.sort(key=attrgetter("top"))
    right_to_left = 2 * sum(line.right_to_left for line in page.lines) > len(page.lines)
    rules = [
        rule for rule in page.horizontals if rule.right - rule.left > 0.2 * (page.box.right - page.box.left)
    ]
    stack = [(items, 0)]
    while stack:
        items, depth = stack.pop()
        cuts = (cut for cut in _cuts(items, rules) if not _splits_listing(cut, items, page))
        cut = max(cuts, default=None) if depth < MAX_DEPTH else None
        if cut is None:
            if items:
                yield items
            continue
        beside = items[cut.start : cut.end]
        columns = [[item for item in beside if (item.left < cut.x) == is_left] for is_left in (True, False)]
        parts = [items[: cut.start], *(columns[::-1] if right_to_left else columns), items[cut.end :]]
        stack += [(part, depth + 1) for part in reversed(parts)]


def _cuts(items: list[Item], rules: list[Box]) -> Iterator[_Cut]:
    if len(items) < 4:
        return
    boxes = [(item.left, item.top, item.right) for item in items]
    for x in _column_starts(items):
        bars = sorted(
            (rule.top for rule in rules if rule.left < x - 30 and rule.right > x + 30), reverse=True
        )
        start = 0
        for at, (left, top, right) in enumerate([*boxes, (x - 9, 1e9, x + 9)]):
            crosses, barred = left < x and right > x - 3, False
            while bars and bars[-1] < top:
                barred = bars.pop() is not None
            if crosses or barred:
                if at - start >= 3 and (cut := _cut(items, start, at, x)):
                    yield cut
                start = at + crosses


def _splits_listing(cut: _Cut, items: list[Item], page: UprightPage) -> bool:
    """Whether a gutter is only a gap in fixed-width text. The one in the page's middle is a true gutter."""
    if 0.48 < (cut.x - page.box.left) / (page.box.right - page.box.left) < 0.55:
        return False
    on_the_right = [at for at in range(cut.start, cut.end) if items[at].left >= cut.x]
    level = items[on_the_right[0] : on_the_right[-1] + 1]
    return all(isinstance(item, Line) and item.style.monospace for item in level)


def _column_starts(items: list[Item]) -> list[float]:
    """Just left of each edge at which several items start, with room for a column on its left."""
    leftmost = min([item.left for item in items])
    edges = Counter([int(item.left // 3) for item in items if item.left > leftmost + 50])
    return [3 * edge - 1.5 for edge, count in edges.most_common(12) if count + edges[edge + 1] >= 2]


def _cut(items: list[Item], start: int, end: int, x: float) -> _Cut | None:
    left = [item for item in items[start:end] if item.left < x]
    right = [item for item in items[start:end] if item.left >= x]
    if not left or not right:
        return None
    # A few lines below the right column, such as a heading, open what comes next.
    right_end = max([item.bottom for item in right])
    below = [item for item in left if item.top > right_end]
    if 0 < len(below) <= 3 and end < len(items):
        del left[-len(below) :]
        end -= len(below)
    if not left or not _is_column(right) or not (_is_column(left) or _is_sidebar(left, right)):
        return None
    height = min(left[-1].bottom, right_end) - max(left[0].top, right[0].top)
    return _Cut(height, x, start, end) if height > 0 else None


def _is_column(items: list[Item]) -> bool:
    """Whether the items are running text. A table's cells and a list's labels are read across instead."""
    wide = narrow = 0
    for item in items:
        if isinstance(item, Float):
            wide += 3
        elif item.right - item.left >= MIN_COLUMN * item.size:
            wide += 1
        else:
            narrow += 1
    return (wide >= 2 and wide >= 0.6 * narrow) or (wide >= 8 and _prose_lines(items) >= 5)


def _is_sidebar(items: list[Item], beside: list[Item]) -> bool:
    """Whether the items are a close list of words, such as keywords, beside a justified paragraph."""
    edge = max([item.right for item in beside])
    if sum([edge - item.right < 1 for item in beside]) < max(3, 0.6 * len(beside)) or not _prose_lines(
        beside
    ):
        return False
    words = [item for item in items if isinstance(item, Line) and item.text[:3].isalpha()]
    close = sum(below.baseline - above.baseline < 1.5 * above.size for above, below in pairwise(words))
    return close >= max(2, 0.6 * len(items))


def _prose_lines(items: list[Item]) -> int:
    return sum(isinstance(item, Line) and len(item.words) >= 7 and item.text[0].islower() for item in items)
