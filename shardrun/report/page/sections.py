"""The page's smaller sections. Each is bounded, and is left out if it has nothing to say."""

import json
import re
from collections.abc import Iterator
from typing import Any

from shardrun.api import linear
from shardrun.output.evidence import KEPT_GROUP, Evidence, typical
from shardrun.output.records import JobRecord
from shardrun.report.funnel import Funnel
from shardrun.report.funnel_data import LabelRow
from shardrun.report.layout import TextTable, is_ranking, percent, scores_table, times
from shardrun.report.markup import Content, Markup, section, shortened, tag
from shardrun.report.page.charts import Bar, bars, histogram, place_of
from shardrun.report.page.data import PageData, ShardRate
from shardrun.report.page.rules import example_card, with_marks
from shardrun.report.page.waterfall import colours
from shardrun.report.words import spaced
from shardrun.terminal import plural, some

PARTIAL_HOSTS = " Only each shard's larger hosts are tracked, so the counts are lower bounds."
_ROWS = 10
_TROUBLES = 30
_RANGE = re.compile(r"(\d{1,9})(?:-\d+|\+)?")
_RATES = linear(0, 1)[:-1]


def kept_examples(evidence: Evidence) -> Markup | None:
    cards = [example_card(example) for example in typical(evidence.examples.get(KEPT_GROUP, ()))]
    about = "Chosen by a hash, and shown after their edits."
    return section("kept", "Kept documents", about, tag("div.gallery", cards)) if cards else None


def edits(funnel: Funnel) -> Markup | None:
    colour = colours(funnel)
    rows = [
        Bar(
            tag("span", name, tag("small", stage.name), title=edit.about),
            abs(edit.chars),
            f"{-edit.chars:+,}".replace("-", "−"),
            f"{edit.count:,} {edit.unit}" if edit.count else "",
            f"fill.{colour[stage.name]}",
        )
        for stage in funnel.stages
        for name, edit in stage.edits.items()
        if edit.count or edit.chars
    ]
    about = "The net change in characters, in documents that the stage kept."
    return section("edits", "Edits", about, bars(rows)) if rows else None


def table(rows: TextTable) -> Markup:
    """Draw a table. Its second column of words is a remark on the first."""
    head = tag("tr", tag("th", rows.header[0]), (tag("th", word) for word in rows.header[2:]))
    body = (
        tag(
            "tr.inner" if inner else "tr",
            tag("th", name, tag("small", remark)),
            (tag("td", cell) for cell in cells),
        )
        for (name, remark, *cells), inner in rows.rows
    )
    return tag("div.figures", tag("table", tag("thead", head), tag("tbody", body)))


def scores(funnel: Funnel) -> Markup | None:
    rows, about = scores_table(funnel), "Over all the documents that reached the stage, kept or not."
    return section("scores", rows.title, about, table(rows)) if rows.rows else None


def labels(funnel: Funnel) -> Iterator[Markup]:
    colour = colours(funnel)
    found = (
        (stage, name, label)
        for stage in funnel.stages
        for name, label in stage.labels.items()
        if label.counts
    )
    for number, (stage, name, label) in enumerate(found):
        about = [label.about, " Counted by ", tag("code", stage.name), "."]
        chart = bars(_label_bars(name, label, f"fill.{colour[stage.name]}"))
        yield section(f"label-{number}", spaced(name).capitalize(), about, chart)


def _label_bars(name: str, label: LabelRow, kind: str) -> Iterator[Bar]:
    counts = list(label.counts.items())
    total = 0 if is_ranking(name) else sum(label.counts.values()) + label.others
    shown = counts[:_ROWS]
    if not is_ranking(name) and all(_RANGE.fullmatch(value) for value, _ in shown):
        shown.sort(key=lambda item: int(re.split("[-+]", item[0])[0]))
    for value, count in shown:
        yield Bar(
            tag("span", with_marks(value), title=value),
            count,
            f"{count:,}",
            percent(count, total) if total else "",
            kind,
        )
    if (rest := total - sum(count for _, count in shown)) > 0:
        yield Bar(tag("i", "all others"), rest, f"{rest:,}", percent(rest, total), "within")


def languages(funnel: Funnel) -> Markup | None:
    if len(funnel.by_language) < 2:
        return None
    ranked = list(funnel.by_language.items())
    shown = ranked[:_ROWS] + [item for item in ranked[_ROWS:] if item[1].is_nearly_lost][:_ROWS]
    rows = []
    for name, language in shown:
        rule = language.main_cause.partition(".")[2]
        cause = tag("small", f"lost most to {rule}", title=language.main_cause) if rule else None
        label, rate = tag("span", tag("span", shortened(name)), cause), language.kept / language.docs
        kind = "alert" if language.is_nearly_lost else "kept"
        rows.append(Bar(label, rate, f"{rate:.1%}", f"of {language.docs:,}", kind, out_of=1))
    about = "The largest languages, and any that lost nearly everything. report.json has every drop of each."
    return section("languages", "Keep rate by language", about, bars(rows))


def hosts(evidence: Evidence) -> Markup | None:
    rows = [
        Bar(tag("span", with_marks(host), title=host), dropped, f"{dropped:,}", f"of {seen:,}", out_of=seen)
        for host, (dropped, seen) in sorted(
            evidence.worst_hosts(_ROWS), key=lambda item: (-item[1][0], item[0])
        )
        if dropped
    ]
    about = "Documents dropped, by the host of their URL."
    about += PARTIAL_HOSTS * evidence.hosts_are_partial
    return section("hosts", "Domains that lost most", about, bars(rows)) if rows else None


def shards(page_data: PageData) -> Markup | None:
    if len(page_data.shards) < 2:
        return None
    median, outliers = page_data.median_rate(), page_data.outliers()
    verdict = {0: "None stands out.", 1: "One stands out."}.get(
        len(outliers), f"{len(outliers):,} stand out."
    )
    about = f"The median shard keeps {median:.1%} of its documents. {verdict}"

    def row(shard: ShardRate) -> Bar:
        count, stage, rule = shard.worst
        cause = (
            tag("small", f"lost most to {rule}", title=f"{stage}.{rule} dropped {count:,}") if count else None
        )
        name = tag("span", tag("span", shortened(shard.key), title=shortened(shard.key)), cause)
        kind = "alert" if shard in outliers[:_ROWS] else "kept"
        return Bar(name, shard.rate, f"{shard.rate:.1%}", f"of {shard.docs:,}", kind, out_of=1)

    if len(page_data.shards) <= _ROWS:
        listed = sorted(page_data.shards, key=lambda shard: (shard.rate, shard.key))
        return section("shards", "Keep rate by shard", about, bars(map(row, listed)))
    counts, marked = [0] * (len(_RATES) + 1), [0] * (len(_RATES) + 1)
    for bins, members in ((counts, page_data.shards), (marked, outliers)):
        for shard in members:
            bins[int(place_of(shard.rate, _RATES))] += 1
    chart = histogram(_RATES, counts, marked, {median: "median"}, "shard", "{:.0%}".format)
    listed_bars = bars(map(row, outliers[:_ROWS])) if outliers else None
    return section("shards", "Keep rate by shard", about, tag("div.alert", chart), listed_bars)


def time_spent(funnel: Funnel) -> Markup:
    colour = colours(funnel)
    rows = (
        Bar(
            name,
            seconds,
            f"{seconds:,.2f} s",
            percent(seconds, funnel.seconds),
            f"fill.{colour[name]}" if name in colour else "within",
        )
        for name, seconds in times(funnel)
    )
    return section(
        "time", "Time by stage", f"{funnel.seconds:,.1f} s in all, summed over the workers.", bars(rows)
    )


def _listing(title: str, total: int, rows: list[tuple[str, str]]) -> Content:
    items = [
        [tag("dt", shortened(place)), tag("dd", shortened(text, 500))] for place, text in rows[:_TROUBLES]
    ]
    more = tag("p.about", f"And {total - len(items):,} more.") if total > len(items) else None
    return [tag("h3", title), tag("dl.troubles", items), more] if total else None


def troubles(funnel: Funnel) -> Markup | None:
    rejected = funnel.rejected
    reasons = ", ".join(f"{count:,} {spaced(reason)}" for reason, count in rejected.reasons.items())
    lists = [
        _listing(
            plural(len(funnel.failures), "failed shard") + ", which no figure here includes",
            len(funnel.failures),
            [(failure.shard, failure.message) for failure in funnel.failures[:_TROUBLES]],
        ),
        _listing(
            f"{plural(rejected.docs, 'rejected line')}: {reasons}",
            rejected.docs,
            [(f"{line.shard}, line {line.line:,}", line.message) for line in rejected.first],
        ),
        _listing(
            plural(len(funnel.skipped), "skipped source"), len(funnel.skipped), list(funnel.skipped.items())
        ),
        _listing(
            "Files that were not read",
            len(funnel.unread),
            [
                (f"{files.count:,} {kind}", some(files.names, total=files.count))
                for kind, files in funnel.unread.items()
            ],
        ),
    ]
    return section("troubles", "Failed, rejected and skipped", None, lists) if any(lists) else None


def _options(options: dict[str, Any], given: dict[str, Any]) -> Markup:
    def shown(value: Any) -> str:
        return "off" if value is None else shortened(json.dumps(value, ensure_ascii=False))

    return tag(
        "ul.options",
        (
            tag("li.given" if key in given else "li", tag("span", key), " ", shown(value))
            for key, value in options.items()
            if key in given or (value not in (None, [], {}) and (key, value) != ("drop", True))
        ),
    )


def recipe(funnel: Funnel, job: JobRecord) -> Markup:
    colour, given = colours(funnel), {table["name"]: table for table in job.tables}
    stages = (
        tag(
            f"li.{colour[stage.name]}",
            tag("h3", tag("i.swatch"), stage.name),
            tag("div", tag("p.about", stage.about), _options(stage.options, given.get(stage.name, {}))),
        )
        for stage in funnel.stages
    )
    others = (
        tag("li", tag("h3", title), _options(values, {}))
        for title, values in (("settings", funnel.settings), ("versions", funnel.versions))
    )
    about = [
        "The stages of ",
        tag("code", funnel.recipe),
        ", in order. Options that it sets itself are in bold.",
    ]
    return section("recipe", "Recipe", about, tag("ol.recipe", stages, others))
