"""The funnel as rows of words and figures, for the terminal and for Markdown alike."""

from collections.abc import Iterator
from typing import NamedTuple

from shardrun.output.records import BINARY, NOTES, VERSION_CONTROL
from shardrun.report.funnel_data import FunnelData, RuleRow, StageRow
from shardrun.report.quantiles import SHOWN
from shardrun.report.words import exact
from shardrun.terminal import plural, some

WORD_COLUMNS = 2  # of a TextTable; the rest hold figures
_LABELS_TO_SHOW = 8
_LINES_TO_LIST = 10
_LANGUAGES_TO_SHOW = 20


class Row(NamedTuple):
    cells: list[str]
    inner: bool = False  # indented below the last row that is not


class TextTable(NamedTuple):
    """A table whose cells are already text: two columns of words, and then figures."""

    title: str
    header: list[str]
    rows: list[Row]


def percent(part: float, whole: float) -> str:
    if not whole or not part:
        return "-"
    return "<0.1%" if abs(part / whole) < 0.0005 else f"{part / whole:.1%}"


def limit_of(rule: RuleRow) -> str:
    """Describe when a rule drops a document, as in "< 50"."""
    if not rule.on:
        return "off"
    if rule.by_language:
        return "by language"
    sides = (("<", rule.min), (">", rule.max))
    return " or ".join(f"{sign} {exact(limit)}" for sign, limit in sides if limit is not None)


def shards_state(funnel: FunnelData) -> str:
    """Say how many shards there are, and whether the job is incomplete or a sample."""
    shards = funnel.shards
    state = plural(shards.total, "shard")
    if not funnel.complete:
        state = f"INCOMPLETE: {shards.done:,} of {state} done, {shards.failed:,} failed"
    return f"{state}; a sample" if funnel.settings.get("sample") else state


def headline(funnel: FunnelData) -> str:
    added = f" + {funnel.added.docs:,} added" if funnel.added.docs else ""
    return (
        f"{funnel.read.docs:,} read{added} = {funnel.kept.docs:,} kept + {funnel.dropped.docs:,} dropped + "
        f"{funnel.rejected.docs:,} rejected ({shards_state(funnel)})"
    )


def tables(funnel: FunnelData, every_rule: bool, with_times: bool = True) -> list[TextTable]:
    made = [
        _drops(funnel, every_rule),
        _languages(funnel, every_rule),
        _edits(funnel),
        scores_table(funnel),
        *[_times(funnel)] * with_times,
    ]
    return [table for table in made if table.rows]


def _drops(funnel: FunnelData, every_rule: bool) -> TextTable:
    read, total, with_tokens = funnel.read, funnel.all_text, funnel.read.tokens is not None

    def row(
        name: str,
        limit: str,
        size: tuple[int, int, int | None],
        reached: tuple[int, int],
        inner: bool = False,
    ) -> Row:
        docs, chars, tokens = size
        cells = [name, limit]
        for part, rest, whole in ((docs, reached[0], total.docs), (chars, reached[1], total.chars)):
            cells += [f"{part:,}", percent(part, rest) if rest else "", percent(part, whole)]
        return Row(cells + [f"{tokens or 0:,}", percent(tokens or 0, total.tokens or 0)] * with_tokens, inner)

    rows = [row("read", "", (read.docs, read.chars, read.tokens), (0, 0))]
    if funnel.rejected.docs:
        rows.append(row("rejected", "", (funnel.rejected.docs, 0, 0), (read.docs, 0)))
        rows += [
            row(reason, "", (docs, 0, 0), (0, 0), True) for reason, docs in funnel.rejected.reasons.items()
        ]
    for stage in funnel.stages:
        reached = stage.docs_in, stage.chars_in
        rows.append(row(stage.name, "", _dropped(stage), reached))
        for name, rule in stage.rules.items():
            if rule.docs or every_rule:
                rows.append(row(name, limit_of(rule), (rule.docs, rule.chars, rule.tokens), reached, True))
            reached = reached[0] - rule.docs, reached[1] - rule.chars
        if stage.added.docs:
            rows.append(
                row("(added)", "", (stage.added.docs, stage.added.chars, stage.added.tokens), (0, 0), True)
            )
    rows.append(row("kept", "", (funnel.kept.docs, funnel.kept.chars, funnel.kept.tokens), (0, 0)))
    header = ["Stage and rule", "drops when", "docs", "of rest", "of all", "chars", "of rest", "of all"]
    return TextTable("Funnel", header + ["tokens", "of all"] * with_tokens, rows)


def _dropped(stage: StageRow) -> tuple[int, int, int]:
    rules = stage.rules.values()
    return (
        sum(rule.docs for rule in rules),
        sum(rule.chars for rule in rules),
        sum(rule.tokens or 0 for rule in rules),
    )


def _languages(funnel: FunnelData, every_rule: bool) -> TextTable:
    """The largest languages with their main loss; or with `every_rule`, all of them with each loss."""
    languages = list(funnel.by_language.items()) if len(funnel.by_language) > 1 else []
    shown = len(languages) if every_rule else _LANGUAGES_TO_SHOW
    rows = []

    def row(name: str, cause: str, docs: int, kept: int) -> Row:
        return Row([name, cause, f"{docs:,}", f"{docs - kept:,}", f"{kept:,}", percent(kept, docs)])

    for name, language in languages[:shown]:
        rows.append(row(name, "" if every_rule else language.main_cause, language.docs, language.kept))
        for rule, docs in language.dropped.items() if every_rule else ():
            rows.append(Row(["", rule, "", f"{docs:,}", "", ""], inner=True))
    if rest := [language for _, language in languages[shown:]]:
        docs, kept = sum(language.docs for language in rest), sum(language.kept for language in rest)
        rows.append(row(f"{len(rest):,} more", "", docs, kept))
    cause = "dropped by" if every_rule else "lost most to"
    return TextTable("By language", ["Language", cause, "docs", "dropped", "kept", "of its docs"], rows)


def _edits(funnel: FunnelData) -> TextTable:
    rows, total = [], funnel.all_text.chars
    for stage in funnel.stages:
        made = {name: edit for name, edit in stage.edits.items() if edit.count or edit.chars}
        if made:
            chars = sum(edit.chars for edit in made.values())
            rows.append(Row([stage.name, "", "", f"{chars:,}", percent(chars, total)]))
        for name, edit in made.items():
            count = f"{edit.count:,}" if edit.count else ""
            rows.append(Row([name, edit.unit, count, f"{edit.chars:,}", percent(edit.chars, total)], True))
    return TextTable(
        "Edits to kept documents", ["Edited by", "unit", "count", "chars removed", "of all"], rows
    )


def scores_table(funnel: FunnelData) -> TextTable:
    rows = [
        Row([name, "" if name == stage.name else stage.name, *found.cells()])
        for stage in funnel.stages
        for name, found in stage.quantiles.items()
    ]
    return TextTable("Quantiles of the scores", ["Score", "", *SHOWN], rows)


def times(funnel: FunnelData) -> list[tuple[str, float]]:
    spent = [(stage.name, stage.seconds) for stage in funnel.stages]
    rest = max(0, funnel.seconds - sum(seconds for _, seconds in spent))
    return [*spent, ("reading, counting, writing", rest)]


def _times(funnel: FunnelData) -> TextTable:
    spent = times(funnel)
    rows = [Row([name, "", f"{seconds:,.2f}", percent(seconds, funnel.seconds)]) for name, seconds in spent]
    return TextTable("Time, summed over the workers", ["Time in", "", "seconds", "of all"], rows)


def is_ranking(label: str) -> bool:
    """Whether a label lists only a top few, whose counts add up to nothing."""
    return label.startswith(("largest", "most_"))


def notes(funnel: FunnelData, with_paths: bool = True) -> Iterator[str]:
    """Yield a sentence for each label, stage that spared documents, rejected line, failure and warning."""
    for stage in funnel.stages:
        for name, label in stage.labels.items():
            counts = list(label.counts.items())
            shown = [f"{value} ({count:,})" for value, count in counts[:_LABELS_TO_SHOW]]
            rest = sum(count for _, count in counts[_LABELS_TO_SHOW:]) + label.others
            if rest and not is_ranking(name):
                shown.append(f"all others ({rest:,})")
            if shown:
                yield f"{stage.name}, {name.replace('_', ' ')}: {', '.join(shown)}."
        if spared := [f"{name} {rule.spared:,}" for name, rule in stage.rules.items() if rule.spared]:
            yield f"{stage.name} kept documents that failed a rule: {', '.join(spared)}."
    for line in funnel.rejected.first[:_LINES_TO_LIST]:
        yield f"Rejected: {line.file if with_paths else line.shard}, line {line.line:,}: {line.message}."
    if funnel.rejected.docs > len(funnel.rejected.first[:_LINES_TO_LIST]):
        yield "`shardrun inspect OUT --rejected --all` lists every rejected line."
    for failure in funnel.failures[:_LINES_TO_LIST]:
        yield f"Failed: {failure.file if with_paths else failure.shard}: {failure.message.rstrip('.')}."
    for source, reason in list(funnel.skipped.items())[:_LINES_TO_LIST]:
        yield f"Skipped: {source}: {reason}."
    if left_alone := funnel.unread.get(NOTES):
        yield f"Not read: {some(left_alone.names, total=left_alone.count)}."
    for kind in (BINARY, VERSION_CONTROL):
        if files := funnel.unread.get(kind):
            yield f"Not read, {kind} ({files.count:,}): {some(files.names, 2, files.count)}."
    yield from (f"Warning: {warning}" for warning in funnel.warnings)
