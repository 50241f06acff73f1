"""The ruled lines of a page: joined where they were drawn in pieces, and grouped into grids."""

from bisect import bisect_left, bisect_right
from typing import NamedTuple

from .page import Box
from .words import Line, Word

TOUCH = 2.5  # points


class Grid(NamedTuple):
    box: Box
    horizontals: list[Box]
    verticals: list[Box]


def drawn_underscores(words: list[Word], horizontals: list[Box]) -> list[Word]:
    """The underscores that TeX draws as short rules after a word."""
    short = [rule for rule in horizontals if rule.right - rule.left < 7]
    if not short:
        return []
    heights = {round(rule.top) + down for rule in short for down in (0, 1)}
    ends = {(round(word.right), y): word for word in words if (y := round(word.baseline)) in heights}
    found = []
    for rule in short:
        near = ((round(rule.left) - back, round(rule.top) + down) for back in (0, 1, 2) for down in (0, 1))
        if word := next((ends[end] for end in near if end in ends), None):
            word.space_after = False
            found.append(Word("_", word.right, rule.right, word.baseline, word.size, word.style, False))
    return found


def without_typed_rules(lines: list[Line]) -> tuple[list[Line], list[Box]]:
    """Separate the text from the rules that are typed as rows of dots or dashes. A leader is text."""
    typed = {line for line in lines if len(line.text) > 30 and not line.text.strip(". _-")}
    if not typed:
        return lines, []
    baselines = {round(line.baseline) for line in lines if line not in typed}
    rules = [
        line
        for line in lines
        if line in typed and not line.style.monospace and round(line.baseline) not in baselines
    ]
    unwanted = set(rules)
    boxes = [Box(line.left, line.baseline, line.right, line.baseline) for line in rules]
    return [line for line in lines if line not in unwanted], boxes


def join_horizontals(rules: list[Box]) -> list[Box]:
    """Join the horizontal rules that touch end to end, and sort them from the top down."""
    spans = _joined([(rule.top, rule.left, rule.right) for rule in rules])
    return [Box(start, y, end, y) for y, start, end in spans]


def join_verticals(rules: list[Box]) -> list[Box]:
    """Join the vertical rules that touch end to end, and sort them from left to right."""
    spans = _joined([(rule.left, rule.top, rule.bottom) for rule in rules])
    return [Box(x, start, x, end) for x, start, end in spans]


def _joined(spans: list[tuple[float, float, float]]) -> list[tuple[float, float, float]]:
    levelled, level = [], -1e9
    for position, start, end in sorted(spans):
        if position - level > 1.6:
            level = position
        levelled.append((level, start, end))
    joined: list[tuple[float, float, float]] = []
    for level, start, end in sorted(levelled):
        if joined and joined[-1][0] == level and start <= joined[-1][2] + TOUCH:
            joined[-1] = (level, joined[-1][1], max(end, joined[-1][2]))
        else:
            joined.append((level, start, end))
    return joined


def grids(horizontals: list[Box], verticals: list[Box]) -> list[Grid]:
    """The groups of joined rules that touch one another, smallest first."""
    heights = [rule.top for rule in horizontals]
    parents = list(range(len(horizontals)))

    def root(at: int) -> int:
        while parents[at] != at:
            parents[at] = parents[parents[at]]
            at = parents[at]
        return at

    anchors = []
    for rule in verticals:
        near = range(bisect_left(heights, rule.top - TOUCH), bisect_right(heights, rule.bottom + TOUCH))
        touched = [
            at for at in near if horizontals[at].left - TOUCH <= rule.left <= horizontals[at].right + TOUCH
        ]
        for at in touched[1:]:
            parents[root(at)] = root(touched[0])
        if touched:
            anchors.append((rule, touched[0]))
    groups: dict[int, tuple[list[Box], list[Box]]] = {}
    for rule, at in anchors:
        groups.setdefault(root(at), ([], []))[1].append(rule)
    for at, rule in enumerate(horizontals):
        if group := groups.get(root(at)):
            group[0].append(rule)
    found = [Grid(Box.around([*across, *down]), across, down) for across, down in groups.values()]
    return sorted(found, key=lambda grid: grid.box.area)


def stacks(horizontals: list[Box]) -> list[list[Box]]:
    """The groups of long rules with the same ends, each from the top down, widest first."""
    groups: list[list[Box]] = []
    for rule in horizontals:
        if rule.right - rule.left > 70:
            for group in groups[-50:]:
                if abs(group[0].left - rule.left) < 8 and abs(group[0].right - rule.right) < 8:
                    group.append(rule)
                    break
            else:
                groups.append([rule])
    return sorted(
        (group for group in groups if len(group) > 1), key=lambda group: group[0].left - group[0].right
    )
