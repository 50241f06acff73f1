"""The funnel as a waterfall: what each stage and rule takes from what is left."""

from collections.abc import Iterator
from typing import NamedTuple

from shardrun.output.evidence import Evidence
from shardrun.report.funnel import Funnel
from shardrun.report.funnel_data import StageRow
from shardrun.report.layout import limit_of, percent
from shardrun.report.markup import Content, Markup, section, switch, tag
from shardrun.report.page.charts import short, span, track
from shardrun.report.page.rules import rule_panel

_COLOURS = 8
_UNITS = ("docs", "chars")


class Size(NamedTuple):
    docs: int
    chars: int

    def less(self, other: "Size") -> "Size":
        return Size(self.docs - other.docs, self.chars - other.chars)


NOTHING = Size(0, 0)


def dropped_by(stage: StageRow) -> Size:
    return Size(
        sum(rule.docs for rule in stage.rules.values()), sum(rule.chars for rule in stage.rules.values())
    )


def colours(funnel: Funnel) -> dict[str, str]:
    """Give each stage a CSS class for its colour. The stages that drop most never share one."""
    ranked = sorted(funnel.stages, key=lambda stage: -dropped_by(stage).docs)
    return {stage.name: f"c{place % _COLOURS}" for place, stage in enumerate(ranked)}


class _Rows:
    def __init__(self, funnel: Funnel) -> None:
        self._read = Size(funnel.read.docs, funnel.all_text.chars)
        entered = [
            (stage.docs_in + stage.added.docs, stage.chars_in + stage.added.chars) for stage in funnel.stages
        ]
        self._whole = Size(
            *map(max, zip(self._read, (funnel.kept.docs, funnel.kept.chars), *entered, strict=True))
        )

    def cells(
        self, name: Content, reached: Size, removed: Size | None, kind: str = "", with_rest: bool = True
    ) -> Content:
        """Build a row that shows `removed` taken from `reached`. With no `removed`, the row is a total."""
        cells = [tag("span.name", name)]
        for unit, before, lost, whole, read in zip(
            _UNITS, reached, removed or NOTHING, self._whole, self._read, strict=True
        ):
            size = before if removed is None else lost
            shown = f"{abs(size):,}" if abs(size) < 10**8 else short(abs(size))
            sign = "" if removed is None or not size else "−" if size > 0 else "+"
            rest = span("rest" if removed is not None else kind, 0, before - lost, whole)
            if not with_rest:  # a line leads the eye from the name to the bar
                rest = span("leader", 0, before - lost, whole) if lost > 0 else None
            cells += [
                track(rest, span(kind or "fill", before - lost, lost, whole), kind=unit),
                tag(f"b.{unit}", sign + shown, title=f"{size:,}"),
                tag(f"span.share.reached.{unit}", "" if removed is None else _share(lost, before)),
                tag(f"span.share.{unit}", _share(size, read)),
            ]
        return cells


def _share(part: int, whole: int) -> str:
    return percent(part, whole) if part > 0 else ""


def _stage(stage: StageRow, rows: _Rows, evidence: Evidence, opened: str) -> Iterator[Markup]:
    left = Size(stage.docs_in + stage.added.docs, stage.chars_in + stage.added.chars)
    removed = left.less(Size(stage.docs_out, stage.chars_out))
    added = tag("small", f"after adding {stage.added.docs:,}") if stage.added.docs else None
    yield tag(
        "div.row.stage", rows.cells([tag("i.swatch"), stage.name, added], left, removed), title=stage.about
    )
    for name, rule in stage.rules.items():
        removed, full_name = Size(rule.docs, rule.chars), f"{stage.name}.{name}"
        yield tag(
            "details.rule" + ("" if rule.docs or rule.spared else ".idle"),
            tag(
                "summary.row",
                rows.cells([name, tag("small", limit_of(rule))], left, removed, with_rest=False),
            ),
            rule_panel(full_name, rule, evidence.examples.get(full_name, ())),
            open=full_name == opened,
        )
        left = left.less(removed)
    if edited := left.chars - stage.chars_out:
        cells = rows.cells("edits to kept documents", left, Size(0, edited), "edited", with_rest=False)
        yield tag("div.row.edits.chars", cells)


def waterfall(funnel: Funnel, evidence: Evidence) -> Markup:
    rows, read = _Rows(funnel), Size(funnel.read.docs, funnel.read.chars)
    # The costliest rule that has a histogram starts open, to show that rules open.
    _, opened = max(
        (
            (rule.docs, f"{stage.name}.{name}")
            for stage in funnel.stages
            for name, rule in stage.rules.items()
            if rule.histogram and rule.docs
        ),
        default=(0, ""),
    )
    colour = colours(funnel)
    heads = tag(
        "div.row.heads",
        tag("span.name", "Stage, rule and when it drops"),
        tag("span.track"),
        (tag(f"b.{unit}", word) for unit, word in zip(_UNITS, ("Documents", "Characters"), strict=True)),
        tag("span.share.reached", "Of rest", title="Of what reached this stage or rule"),
        tag("span.share", "Of all", title="Of all that was read"),
    )
    rejected = rows.cells([tag("i.swatch"), "rejected lines"], read, Size(funnel.rejected.docs, 0))
    tools = tag(
        "div.tools",
        switch("unit", "Unit", {"docs": "Documents", "chars": "Characters"}),
        switch("rules", "Rules to list", {"active": "Rules that dropped", "all": "All rules"}),
    )
    chart = tag(
        "div.waterfall",
        heads,
        tag("div.row.stage", rows.cells("Read", read, None, "rest")),
        tag("div.group.rejected", tag("div.row.stage", rejected)) if funnel.rejected.docs else None,
        (
            tag(f"div.group.{colour[stage.name]}", _stage(stage, rows, evidence, opened))
            for stage in funnel.stages
        ),
        tag(
            "div.row.stage.last", rows.cells("Kept", Size(funnel.kept.docs, funnel.kept.chars), None, "kept")
        ),
    )
    about = "The first rule that a document fails gets the drop. Open a rule to see what it catches."
    return section("funnel", "Funnel", about, chart, tools=tools)
