"""The result of `explain`, in the shape that `--format json` prints, and for a terminal."""

import itertools
from collections.abc import Iterator
from typing import Any

from msgspec import Struct, to_builtins

from shardrun.report.words import exact, figure, spaced
from shardrun.terminal import one_line, plural, printable

PASSES, FAILS, SPARED, OFF, NOT_APPLIED = "pass", "fail", "spared", "off", "n/a"
_DIFF_LINES, _DIFF_WIDTH = 40, 200


class RuleVerdict(Struct):
    rule: str
    verdict: str
    about: str = ""
    measure: str = ""
    value: float | None = None
    min: float | None = None
    max: float | None = None


class StageVerdict(Struct):
    stage: str
    reached: bool  # if not, this is what it would have said
    rules: list[RuleVerdict] = []
    labels: dict[str, Any] = {}
    edits: dict[str, tuple[int, int]] = {}  # how many, and the characters removed
    diff: list[str] = []
    note: str = ""


class Explanation(Struct):
    kept: bool
    stage: str | None  # that drops it
    rule: str | None
    stages: list[StageVerdict]
    text: str | None  # as it would be written

    def to_dict(self) -> dict[str, Any]:
        return dict(to_builtins(self, enc_hook=float))

    def as_text(self, full: bool = False) -> str:
        """Render the verdicts for a terminal. With `full`, the diffs aren't shortened."""
        return "\n".join(_lines(self, full))

    def __repr__(self) -> str:
        return self.as_text()


def _cells(rule: RuleVerdict) -> list[str]:
    nearest = rule.min if rule.max is None or (rule.value or 0) < (rule.min or 0) else rule.max
    value = "" if rule.value is None else figure(rule.value, nearest)
    limits = [
        f"{sign} {exact(limit)}" for sign, limit in ((">=", rule.min), ("<=", rule.max)) if limit is not None
    ]
    verdict = rule.verdict.upper() if rule.verdict == FAILS else rule.verdict
    return [verdict, one_line(rule.rule), value, ", ".join(limits), one_line(spaced(rule.measure))]


def _lines(explanation: Explanation, full: bool) -> Iterator[str]:
    rows = [_cells(rule) for stage in explanation.stages for rule in stage.rules]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for stage in explanation.stages:
        yield one_line(stage.stage) + ("" if stage.reached else "  (had it come this far)")
        for rule in stage.rules:
            cells = zip(_cells(rule), "<<><<", widths, strict=True)
            yield "".join(f"  {cell:{side}{width}}" for cell, side, width in cells).rstrip()
            if rule.verdict in (FAILS, SPARED):
                yield f"  {'':{widths[0]}}  {one_line(rule.about)}"
        yield from _remarks(stage, full)
        yield ""
    failed = [
        f"{stage.stage}.{rule.rule}"
        for stage in explanation.stages
        for rule in stage.rules
        if rule.verdict == FAILS
    ]
    if explanation.text is not None:
        yield f"Kept, with {plural(len(explanation.text), 'character')}."
    else:
        yield one_line(
            f"Dropped by {failed[0]}." + (f" It also fails {', '.join(failed[1:])}." if failed[1:] else "")
        )


def _remarks(stage: StageVerdict, full: bool) -> Iterator[str]:
    for name, label in stage.labels.items():
        counts = (
            label if isinstance(label, str) else ", ".join(f"{key} {count:,}" for key, count in label.items())
        )
        yield one_line(f"  {spaced(name)}: {counts}")
    for name, (count, chars) in stage.edits.items():
        yield one_line(f"  edit: {name} x {count:,}, {-chars:+,} characters")
    for line in itertools.islice(stage.diff, None if full else _DIFF_LINES):
        cut = line if full or len(line) <= _DIFF_WIDTH else line[:_DIFF_WIDTH] + "..."
        yield f"    {cut[0]} {printable(cut[1:])}"
    if not full and len(stage.diff) > _DIFF_LINES:
        yield f"    ... {len(stage.diff) - _DIFF_LINES:,} more lines; --full shows them"
    if stage.note:
        yield f"  Note: {stage.note}"
