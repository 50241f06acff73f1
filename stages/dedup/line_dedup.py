import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate, groupby
from typing import Annotated, Literal

from msgspec import Meta

from shardrun.api import Doc, Edit, Finding, Positive, RepeatStep, Rule, Signature, option

from ..text.analysis import Kind, Structure
from .text_key import key_of
from .word_chars import without_invisible

_BREAKS = {"line": re.compile(r"(\r?\n)"), "paragraph": re.compile(r"(\r?\n(?:[^\S\n]*\n)+)")}
_KEPT_WHOLE = frozenset((Kind.CODE, Kind.FENCED, Kind.FENCED_PROSE, Kind.TABLE))
# A text with this many lines of unfenced code, which make this share of its lines, is a program.
_PROGRAM_LINES, _PROGRAM_SHARE = 10, 0.3
_INDENTED = re.compile(r"(?:  |\t)\s*(?![-*+•] |\d+[.)] )\S")  # but not as the item of a list
_PROSE = frozenset((Kind.PROSE, Kind.PROSE_ITEM))
# A table's border, or a heading's underline.
_DIVIDER = re.compile(r"[-=_~*+|: \u2013\u2014\u2500-\u257f]{3,}")


class line_dedup(RepeatStep):
    """Remove lines or paragraphs that are repeated across the corpus.

    They are compared without zero-width characters or the blanks at their ends. Blank lines, code,
    formulas, tables and rules are never duplicates.
    """

    unit: Literal["line", "paragraph"] = option("line", "Paragraphs are parted by blank lines.")
    keep: Literal["first", "none"] = option("first", "Which copy stays.")
    min_count: Annotated[int, Meta(ge=2)] = option(2, "Leave alone what occurs fewer times than this.")
    min_chars: Positive = option(1, "Leave alone what is shorter than this.")

    version = 3
    rules = (Rule("emptied", "Documents made only of repeated text.", "is_emptied"),)
    edits = (
        Edit("repeated_lines", "Lines that are also elsewhere in the corpus."),
        Edit("repeated_paragraphs", "Paragraphs that are also elsewhere in the corpus.", "paragraphs"),
    )

    @property
    def min_copies(self) -> int:
        return self.min_count

    @property
    def keeps_first(self) -> bool:
        return self.keep == "first"

    def sign(self, doc: Doc) -> Signature:
        pieces = _BREAKS[self.unit].split(doc.text)
        return Signature(b"".join([key_of(unit) for _, unit in self._compared(doc.text, pieces)]))

    def _compared(self, text: str, pieces: list[str]) -> Iterator[tuple[int, str]]:
        """The units that may be removed, with their indexes in `pieces`, where units and breaks alternate."""
        protected = _protected(text, pieces)
        for at in range(0, len(pieces), 2):
            unit = without_invisible(pieces[at]).strip()
            if len(unit) >= self.min_chars and at not in protected and not _DIVIDER.fullmatch(unit):
                yield at, unit

    def judge(self, doc: Doc, verdict: list[int] | None) -> Finding:
        edit = f"repeated_{self.unit}s"
        if not verdict or edit in self.off:
            return Finding({"is_emptied": False})
        pieces = _BREAKS[self.unit].split(doc.text)
        signed = [at for at, _ in self._compared(doc.text, pieces)]
        removed = {signed[slot] for slot in verdict}
        kept = [at for at in range(0, len(pieces), 2) if at not in removed]
        text = "".join(
            [*(pieces[at] + pieces[at + 1] for at in kept[:-1]), *(pieces[at] for at in kept[-1:])]
        )
        if not text.strip():
            return Finding({"is_emptied": True})
        return Finding({"is_emptied": False}, text, {edit: (len(removed), len(doc.text) - len(text))})


def _protected(text: str, pieces: list[str]) -> set[int]:
    """The places of the pieces that hold a line of code, of a formula or of a table."""
    kinds = list(Structure.of(text))
    if _KEPT_WHOLE.isdisjoint(kinds) and "\n  " not in text and "\n\t" not in text:
        return set()
    # Code with no fences has lines that don't show it, such as `else:` or a comment.
    bare_code = kinds.count(Kind.CODE)
    if bare_code >= max(_PROGRAM_SHARE * (len(kinds) - kinds.count(Kind.EMPTY)), _PROGRAM_LINES):
        return set(range(len(pieces)))
    ends = list(accumulate(map(len, pieces)))
    lines = text.splitlines(keepends=True)
    protected, start, in_snippets = set(), 0, set(_snippets(lines, kinds))
    for number, (line, kind) in enumerate(zip(lines, kinds, strict=False)):
        if kind in _KEPT_WHOLE or number in in_snippets or (bare_code and line.startswith(("  ", "\t"))):
            protected.add(bisect_right(ends, start))
        start += len(line)
    return protected


def _snippets(lines: list[str], kinds: list[int]) -> Iterator[int]:
    """Yield the numbers of the lines in paragraphs of unfenced code, such as `try:`, `done` and `end`.

    Such a paragraph is largely code or indented, and starts at the margin or follows prose that does.
    """
    follows_prose = False
    for is_blank, group in groupby(range(len(lines)), lambda at: kinds[at] == Kind.EMPTY):
        if is_blank:
            continue
        numbers = list(group)
        first, last = numbers[0], numbers[-1]
        signs = sum(
            kinds[at] == Kind.CODE or (kinds[at] not in _PROSE and bool(_INDENTED.match(lines[at])))
            for at in numbers
        )
        if signs >= _PROGRAM_SHARE * len(numbers) and (follows_prose or not lines[first][0].isspace()):
            yield from (at for at in numbers if kinds[at] not in _PROSE)
        else:
            follows_prose = kinds[last] in _PROSE and not lines[last][0].isspace()
