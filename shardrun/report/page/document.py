"""The whole page. Its policy allows its own style sheet and script, by their hashes, and nothing else."""

import base64
import hashlib
import importlib.resources

from shardrun.output.evidence import Evidence
from shardrun.output.records import JobRecord
from shardrun.report.funnel import Funnel, masker_of
from shardrun.report.layout import headline, percent
from shardrun.report.markup import Content, Markup, joined, shortened, tag
from shardrun.report.page import sections
from shardrun.report.page.charts import short, span, track
from shardrun.report.page.data import PageData
from shardrun.report.page.waterfall import colours, dropped_by, waterfall
from shardrun.terminal import plural


def _asset(name: str) -> tuple[Markup, str]:
    content = importlib.resources.files("shardrun.report.page").joinpath(name).read_text("utf-8")
    return Markup(content), f"'sha256-{base64.b64encode(hashlib.sha256(content.encode()).digest()).decode()}'"


def as_html(funnel: Funnel, page_data: PageData, job: JobRecord) -> str:
    evidence = masked_evidence(page_data, job)
    small = [
        sections.languages(funnel),
        *sections.labels(funnel),
        sections.edits(funnel),
        sections.hosts(evidence),
        sections.shards(page_data),
        sections.time_spent(funnel),
    ]
    content = [
        _summary(funnel),
        waterfall(funnel, evidence),
        sections.scores(funnel),
        sections.kept_examples(evidence),
        tag("div.columns", small),
    ]
    return framed("cleaning report", content, funnel, job)


def masked_evidence(page_data: PageData, job: JobRecord) -> Evidence:
    page_data.mask(masker_of(job))
    evidence = page_data.evidence
    if not job.examples:
        evidence.forget_text()
    return evidence


def framed(kind: str, content: Content, funnel: Funnel, job: JobRecord) -> str:
    """Make a whole page of some sections, with the job's troubles and recipe below them."""
    (style, style_hash), (script, script_hash) = _asset("page.css"), _asset("page.js")
    policy = (
        f"default-src 'none'; style-src {style_hash}; script-src {script_hash}; img-src data:; "
        "base-uri 'none'; form-action 'none'"
    )
    head = Markup(
        '<meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        '<link rel="icon" href="data:,">'
    )
    masking = (
        "In examples, e-mail addresses, phone numbers and the like are masked. People's names are not."
        if job.examples
        else "This report was made without examples."
    )
    main = tag(
        "main",
        content,
        sections.troubles(funnel),
        sections.recipe(funnel, job),
        tag("footer.about", f"Made by shardrun {funnel.versions['shardrun']}. {masking}"),
    )
    page = tag(
        "html",
        tag(
            "head",
            head,
            tag("title", f"{kind.capitalize()}: {shortened(funnel.recipe)}"),
            tag("style", style),
        ),
        tag("body", _masthead(kind, funnel), main, tag("script", script)),
        lang="en",
        data_unit="docs",
        data_rules="active",
    )
    return f"<!doctype html>\n{joined(page)}\n"


def _masthead(kind: str, funnel: Funnel) -> Markup:
    shards = funnel.shards
    if funnel.complete:
        state = tag("span.state", f"Complete: {plural(shards.total, 'shard')}")
    else:
        state = tag("span.state.alert", f"Incomplete: {shards.done:,} of {plural(shards.total, 'shard')}")
    return tag(
        "header.masthead",
        tag(
            "span.brand",
            tag("i.logo", tag("i"), tag("i"), tag("i")),
            tag("b", "shardrun"),
            f" {kind}",
        ),
        tag("span.state.plain", "Recipe ", tag("b", shortened(funnel.recipe, 40))),
        tag("span.state.alert", "A sample") if funnel.settings.get("sample") else None,
        state,
        tag("button.theme", type="button", aria_label="Switch between light and dark", title="Light or dark"),
    )


def tile(label: str, value: str, remark: str) -> Markup:
    return tag("div", tag("dt", label), tag("dd", tag("b", value), tag("span", remark)))


def _summary(funnel: Funnel) -> Markup:
    read, kept, dropped = funnel.read, funnel.kept, funnel.dropped
    whole = read.docs + funnel.added.docs
    tiles = [
        tile("Read", f"{read.docs:,}", f"{short(read.chars)} characters"),
        tile("Kept", f"{kept.docs:,}", f"{short(kept.chars)} characters"),
        tile("Dropped", f"{dropped.docs:,}", f"{short(dropped.chars)} characters"),
        tile("Rejected", f"{funnel.rejected.docs:,}", "not documents"),
    ]
    if funnel.added.docs:
        tiles.insert(1, tile("Added", f"{funnel.added.docs:,}", "by splitting"))
    if kept.tokens is not None:
        tiles.append(tile("Tokens kept", short(kept.tokens), f"of {short(funnel.all_text.tokens or 0)}"))
    title: Content = ["Kept ", tag("em", percent(kept.docs, whole)), " of the documents and "]
    title = [title, tag("em", percent(kept.chars, funnel.all_text.chars)), " of the text"]
    if not kept.docs:
        title = "No document was kept" if whole else "No document was read"

    colour = colours(funnel)
    parts = [("kept", kept.docs, "keeps")]
    parts += [(stage.name, dropped_by(stage).docs, colour[stage.name]) for stage in reversed(funnel.stages)]
    parts.append(("rejected", funnel.rejected.docs, "rejected"))
    spans, legend, start = [], [], 0
    for name, docs, kind in (part for part in parts if part[1]):
        spans.append(span(f"fill.{kind}", start, docs, whole, f"{name}: {docs:,}"))
        legend.append(tag(f"li.{kind}", tag("i.swatch"), name, tag("b", percent(docs, whole))))
        start += docs
    return tag(
        "section.summary",
        tag(
            "div.lede", tag("div", tag("h1", title), tag("p.about", headline(funnel))), tag("dl.tiles", tiles)
        ),
        track(spans, kind="whole"),
        tag("ul.legend", legend),
        (tag("p.warning", warning) for warning in funnel.warnings),
    )
