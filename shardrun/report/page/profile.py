"""report.html for a profile."""

from collections.abc import Iterator

from shardrun.output.evidence import Evidence
from shardrun.output.records import JobRecord
from shardrun.report.funnel_data import StageRow
from shardrun.report.layout import limit_of, percent
from shardrun.report.markup import Markup, section, tag
from shardrun.report.page import sections
from shardrun.report.page.charts import Bar, bars, short, span, track
from shardrun.report.page.data import PageData
from shardrun.report.page.document import framed, masked_evidence, tile
from shardrun.report.page.rules import distribution, example_lists, with_marks
from shardrun.report.page.waterfall import colours
from shardrun.report.profile import KEY, Profile, measures_table, profile_headline

_DOMAINS_TO_SHOW = 10


def profile_as_html(profile: Profile, page_data: PageData, job: JobRecord) -> str:
    evidence = masked_evidence(page_data, job)
    small = [*sections.labels(profile), _domains(profile), sections.time_spent(profile)]
    about = "Each stage measures the text as the stages before it have edited it."
    content = [
        _summary(profile),
        _limits(profile, evidence),
        section("quantiles", "Lengths and measures", about, sections.table(measures_table(profile))),
        tag("div.columns", small),
    ]
    return framed("profile", content, profile, job)


def _summary(profile: Profile) -> Markup:
    docs, keep = profile.kept.docs, profile.would_keep
    tiles = [
        tile("Measured", f"{docs:,}", f"{short(profile.chars)} characters"),
        tile("Pass every rule", f"{keep.docs:,}", f"{short(keep.chars)} characters"),
        tile("Rejected", f"{profile.rejected.docs:,}", "not documents"),
    ]
    title = tag(
        "h1", "These rules would keep ", tag("em", f"{keep.docs / (docs or 1):.1%}"), " of the documents"
    )
    lede = tag("div", title, tag("p.about", profile_headline(profile)))
    warnings = (tag("p.warning", warning) for warning in profile.warnings)
    return tag("section.summary", tag("div.lede", lede, tag("dl.tiles", tiles)), warnings)


def _limits(profile: Profile, evidence: Evidence) -> Markup:
    colour = colours(profile)
    names = tag("span.name", "Stage, rule and when it drops"), tag("span.track"), tag("b", "Fails")
    heads = tag("div.row.heads", names, tag("span.share.reached", "First"), tag("span.share", "Alone"))
    groups = (
        tag(f"div.group.{colour[stage.name]}", _stage(stage, profile, evidence))
        for stage in profile.stages
        if any(rule.on for rule in stage.rules.values())
    )
    about = KEY.replace("`", "") + " Open a rule to see its histogram."
    return section("limits", "What each limit would drop", about, tag("div", heads, groups))


def _stage(stage: StageRow, profile: Profile, evidence: Evidence) -> Iterator[Markup]:
    yield tag("div.row.stage", tag("span.name", tag("i.swatch"), stage.name), title=stage.about)
    docs = profile.kept.docs
    for name, rule in stage.rules.items():
        if limit := profile.limits.get(full_name := f"{stage.name}.{name}"):
            summary = tag(
                "summary.row",
                tag("span.name", name, tag("small", limit_of(rule))),
                track(span("leader", 0, docs, docs), span("fill", 0, limit.docs, docs)),
                tag("b", percent(limit.docs, docs), title=f"{limit.docs:,}"),
                tag("span.share.reached", percent(limit.first, docs), title=f"{limit.first:,}"),
                tag("span.share", percent(limit.alone, docs), title=f"{limit.alone:,}"),
            )
            measure = tag("div.measure", tag("p.catches", rule.about), distribution(rule))
            examples = example_lists(evidence.examples.get(full_name, ()))
            yield tag("details.rule", summary, tag("div.panel", measure, examples))


def _domains(profile: Profile) -> Markup | None:
    rows = [
        Bar(tag("span", with_marks(host), title=host), docs, f"{docs:,}", percent(docs, profile.kept.docs))
        for host, docs in list(profile.domains.items())[:_DOMAINS_TO_SHOW]
    ]
    about = "Documents, by the host of their URL." + sections.PARTIAL_HOSTS * profile.domains_are_partial
    return section("hosts", "Largest domains", about, bars(rows)) if rows else None
