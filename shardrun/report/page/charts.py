"""Charts as SVG. Positions are percentages, so that a chart takes any width and its text keeps its size."""

import math
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from shardrun.report.markup import Content, Markup, tag
from shardrun.report.words import exact
from shardrun.terminal import plural

_TOP, _FLOOR, _HEIGHT = 22, 172, 194  # of a histogram, in pixels
_LEAST_BINS, _TICKS = 14, 5
_THINNEST = 0.0025  # of the width, so that one document in a million is still seen


def _at(share: float) -> str:
    return f"{100 * share:.2f}%"


def span(kind: str, start: float, size: float, whole: float, title: str = "") -> Markup | None:
    """Draw one stretch of a horizontal bar, for `track`."""
    if size <= 0 or whole <= 0:
        return None
    width = min(max(size / whole, _THINNEST), 1)
    left = min(max(start / whole, 0), 1 - width)
    return tag(
        f"rect.{kind}", tag("title", title) if title else None, x=_at(left), width=_at(width), height="100%"
    )


def track(*spans: Content, kind: str = "") -> Markup:
    return tag(f"svg.track.{kind}", spans, aria_hidden="true")


class Bar(NamedTuple):
    name: Content
    size: float
    figure: str
    remark: str = ""
    kind: str = "fill"
    out_of: float = 0  # drawn behind it


def bars(rows: Iterable[Bar]) -> Markup:
    rows = list(rows)
    whole = max((max(row.size, row.out_of) for row in rows), default=0)
    return tag(
        "div.bars",
        (
            tag(
                "div",
                tag("span.name", row.name),
                track(span("rest", 0, row.out_of, whole), span(row.kind, 0, row.size, whole)),
                tag("b", row.figure),
                tag("span.remark", row.remark),
            )
            for row in rows
        ),
    )


def short(number: float) -> str:
    """Abbreviate a number, as in 0.25, 950, 12k or 3.1M."""
    for size, suffix in ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")):
        if abs(number) >= size * 0.9995:
            return f"{number / size:.3g}{suffix}"
    return f"{number:.3g}"


def place_of(value: float, edges: Sequence[float]) -> float:
    """A value's position on a histogram, in bins from the left. Every bin is drawn equally wide."""
    index = bisect_right(edges, value)
    if index in (0, len(edges)):
        return index + (0.5 if index == 0 or value > edges[-1] else 0)
    return index + (value - edges[index - 1]) / (edges[index] - edges[index - 1])


def failing(edges: Sequence[float], counts: Sequence[int], low: float, high: float, total: int) -> list[int]:
    """Count each bin's documents that are past a limit. Bins that a limit cuts get the rest of `total`."""
    bounds = list(zip([-math.inf, *edges], [*edges, math.inf], counts, strict=True))
    past = [count if top <= low or bottom > high else 0 for bottom, top, count in bounds]
    for index, (bottom, top, count) in enumerate(bounds):
        if not past[index] and (bottom < low < top or bottom <= high < top):
            past[index] = max(0, min(count, total - sum(past)))
    return past


def _window(counts: Sequence[int], marks: Sequence[float]) -> range:
    """Choose the bins to draw: those that hold documents, and a few on each side of a limit."""
    used = [index for index, count in enumerate(counts) if count]
    first = max(0, min([*used, *(int(mark) - 3 for mark in marks)]))
    last = min(len(counts) - 1, max([*used, *(int(mark) + 3 for mark in marks), first + _LEAST_BINS]))
    lowest = 0 if counts[0] or min(marks, default=1) < 1 else 1  # most measures can't be under the first edge
    return range(max(lowest, min(first, last - _LEAST_BINS)), last + 1)


def histogram(
    edges: Sequence[float],
    counts: Sequence[int],
    past: Sequence[int],
    marks: dict[float, str],
    noun: str = "document",
    tick: Callable[[float], str] = short,
) -> Markup:
    """Draw a histogram. Heights are square roots of counts, so that the tail with the limit can be seen."""
    window = _window(counts, [place_of(value, edges) for value in marks])
    step, tallest = 1 / len(window), math.sqrt(max(counts))
    shapes: list[Content] = []
    for index in (index for index in window if counts[index]):
        height = max(2, (_FLOOR - _TOP) * math.sqrt(counts[index]) / tallest)
        beyond = height * past[index] / counts[index]
        place = {"x": _at((index - window.start + 0.07) * step), "width": _at(0.86 * step)}
        parts = (
            tag(f"rect.{kind}", **place, y=f"{_FLOOR - top:.1f}", height=f"{size:.1f}")
            for kind, top, size in (("within", height, height - beyond), ("fill", beyond, beyond))
            if size
        )
        shapes.append(
            tag("g", tag("title", f"{_bin_name(edges, index)}: {plural(counts[index], noun)}"), parts)
        )
    shapes.append(tag("line.axis", x1="0", x2="100%", y1=_FLOOR + 0.5, y2=_FLOOR + 0.5))
    every = next(every for every in (2, 5, 10, 20, 50, len(window)) if every * _TICKS >= len(window) - 2)
    round_edge = edges.index(10) if 10 in edges else 0
    for index in window:
        if index and (index - 1 - round_edge) % every == 0:
            shapes.append(_label("tick", tick(edges[index - 1]), (index - window.start) * step, _HEIGHT - 6))
    for value, text in marks.items():
        share = min(max((place_of(value, edges) - window.start) * step, 0), 1)
        shapes.append(tag("line.limit", x1=_at(share), x2=_at(share), y1=_TOP - 6, y2=_FLOOR + 4))
        shapes.append(_label("mark", text, share, _TOP - 11))
    return tag("svg.histogram", shapes, height=_HEIGHT, role="img", aria_label=f"Histogram of {noun}s")


def _label(kind: str, text: str, share: float, y: int) -> Markup:
    anchor = "start" if share < 0.06 else "end" if share > 0.94 else "middle"
    return tag(f"text.{kind}", text, x=_at(share), y=y, text_anchor=anchor)


def _bin_name(edges: Sequence[float], index: int) -> str:
    if index in (0, len(edges)):
        return f"{exact(edges[-1])} or more" if index else f"Under {exact(edges[0])}"
    return f"{exact(edges[index - 1])} to {exact(edges[index])}"
