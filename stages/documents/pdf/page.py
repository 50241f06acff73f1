"""What is known of a page before its layout is, and the blocks that the layout finds."""

import functools
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from operator import attrgetter
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol, TypeVar

if TYPE_CHECKING:
    from .words import Line

_BOLD = re.compile(r"(?i:bold|black|heavy|demi|medi\b|mediital)|BX|CMB\d|[-.](?:B|Bd|Sb|Smbd)(?:It?)?\b")
_ITALIC = re.compile(r"(?i:ital|obli|slant)|(?:CM|SF)(?:TI|SL|BXTI)\d|[-.]B?I\b|It\b")
_MONOSPACE = re.compile(
    r"(?i:mono(?!type)|courier|consol|menlo|typewriter|NimbusMon|xtt)|(?:CM|SF|EC)(?:SL|I)?TT"
)
_SUBSET_TAG = re.compile(r"^[A-Z]{6}\+|\+\w\w$")
_ITALIC_FLAG, _BOLD_FLAG = 1 << 6, 1 << 18  # of a PDF font descriptor


class Style(NamedTuple):
    """A font and a colour. `style_of` gives one object for each, so `is` compares styles."""

    font: str
    color: int
    bold: bool
    italic: bool
    monospace: bool


_interned = functools.lru_cache(maxsize=4096)(Style)


@functools.lru_cache(maxsize=4096)
def style_of(name: str, flags: int = 0, color: int = 0, outlined: bool = False) -> Style:
    font = _SUBSET_TAG.sub("", name)
    bold = outlined or bool(flags & _BOLD_FLAG or _BOLD.search(font))
    italic = bool(flags & _ITALIC_FLAG or _ITALIC.search(font))
    return _interned(font, color, bold, italic, bool(_MONOSPACE.search(font)))


class Placed(Protocol):
    """Anything with a box."""

    @property
    def left(self) -> float: ...
    @property
    def top(self) -> float: ...
    @property
    def right(self) -> float: ...
    @property
    def bottom(self) -> float: ...


P = TypeVar("P", bound=Placed)
Edges = tuple[float, float, float, float]  # as in Box


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    @classmethod
    def around(cls, items: Iterable[Placed]) -> "Box":
        lefts, tops, rights, bottoms = zip(*map(_EDGES, items), strict=True)
        return cls(min(lefts), min(tops), max(rights), max(bottoms))

    @property
    def area(self) -> float:
        return (self.right - self.left) * (self.bottom - self.top)

    def contents(self, items: Iterable[P]) -> list[P]:
        """The items whose centres are in the box."""
        left, top, right, bottom = 2 * self.left, 2 * self.top, 2 * self.right, 2 * self.bottom
        return [
            item
            for item in items
            if top <= item.top + item.bottom <= bottom and left <= item.left + item.right <= right
        ]

    def grown(self, by: float) -> "Box":
        return Box(self.left - by, self.top - by, self.right + by, self.bottom + by)


_EDGES = attrgetter("left", "top", "right", "bottom")


@dataclass(slots=True)
class UprightPage:
    """The text of a page that runs in one direction, turned upright. Sideways text gets another."""

    number: int
    box: Box
    lines: "list[Line]"  # from the top down
    horizontals: list[Box] = field(default_factory=list)  # ruled lines
    verticals: list[Box] = field(default_factory=list)
    shades: list[Box] = field(default_factory=list)  # filled rectangles
    drawings: list[Box] = field(default_factory=list)  # clusters of curves and slanted lines
    images: list[Box] = field(default_factory=list)
    sideways: bool = False  # most of the page's text runs another way
    is_form: bool = False  # it has filled fields


Kind = Literal["paragraph", "heading", "item", "caption", "code", "table", "figure"]


@dataclass(slots=True, eq=False)
class Block:
    """A paragraph, or something else that stands between blank lines."""

    kind: Kind
    lines: "list[Line]"
    rows: list[list[str]] = field(default_factory=list)  # of a table
    level: int = 0  # of a heading, or of an item in nested lists
    page: int = 0
    indented: bool = False  # the first line starts to the right of its column's text
    runs_on: bool = False  # the last line reaches the margin
    space_above: float = 0  # in ems, beyond the usual line spacing
    opens_region: bool = False
    closes_region: bool = False


class Float(NamedTuple):
    """A table or a figure, which takes a line's place in the reading order."""

    left: float
    top: float
    right: float
    bottom: float
    block: Block


def group_rows(lines: "Iterable[Line]") -> "list[list[Line]]":
    """Group lines that are side by side, from the top down and from left to right."""
    rows: list[list[Line]] = []
    baseline = size = 0.0
    for line in sorted(lines, key=attrgetter("baseline")):
        if rows and line.baseline - baseline < 0.45 * max(size, line.size):
            rows[-1].append(line)
        else:
            rows.append([line])
            baseline, size = line.baseline, line.size
    for row in rows:
        if len(row) > 1:
            row.sort(key=attrgetter("left"))
    return rows
