"""The panel that opens under a rule in the funnel: its histogram, and documents that it dropped."""

import math
import re
import shlex
from collections.abc import Sequence

from shardrun.api.doc import default_id
from shardrun.output.evidence import Example, nearest, typical
from shardrun.report.funnel_data import RuleRow
from shardrun.report.markup import Content, Markup, shortened, switch, tag
from shardrun.report.page.charts import failing, histogram
from shardrun.report.words import exact, past_limit, spaced
from shardrun.terminal import plural

_PLACEHOLDER = re.compile(r"\|\|\|([A-Z_]+)\|\|\|")


def with_marks(text: str) -> Content:
    pieces = _PLACEHOLDER.split(text)
    return [tag("mark", spaced(piece).lower()) if place % 2 else piece for place, piece in enumerate(pieces)]


def example_card(example: Example) -> Markup:
    verdict = past_limit(example.value, example.limit)
    name = example.id or shortened(default_id(example.shard, example.line))
    source = tag("span.source", with_marks(example.url or name), title=example.url or name)
    where = f"{shortened(example.shard, 60)}, line {example.line:,} · {plural(example.chars, 'character')}"
    # Line breaks are drawn as marks, so that a menu of short lines takes no more room than prose.
    first, *others = map(with_marks, example.text.split("\n"))
    lines = [first, *([tag("span.break", " "), line] for line in others)]
    return tag(
        "figure.example",
        tag("figcaption", tag("b", verdict) if verdict else None, source),
        tag("blockquote", lines if example.text else tag("i", "No text."), dir="auto"),
        tag("footer", where, title=name),
    )


def example_lists(examples: Sequence[Example]) -> Markup | None:
    if not examples:
        return None
    groups = {"nearest": nearest(examples), "typical": typical(examples)}
    if not groups["nearest"]:
        return tag(
            "div.examples", tag("h4", "Typical drops"), tag("div.list", map(example_card, groups["typical"]))
        )
    return tag(
        "div.examples",
        switch("examples", "Examples", {"nearest": "Just past the limit", "typical": "Typical"}),
        (tag(f"div.list.{kind}", map(example_card, chosen)) for kind, chosen in groups.items()),
        data_examples="nearest",
    )


def distribution(rule: RuleRow) -> Markup | None:
    if not rule.histogram or not rule.edges:
        return None
    low, high = -math.inf if rule.min is None else rule.min, math.inf if rule.max is None else rule.max
    limits = (("min", rule.min), ("max", rule.max))
    marks = {limit: f"{side} {exact(limit)}" for side, limit in limits if limit is not None}
    past = failing(rule.edges, rule.histogram, low, high, rule.docs + rule.spared)
    reached = plural(sum(rule.histogram), "document")
    caption = f" of the {reached} that reached this rule. Heights are on a square-root scale."
    caption += " Each language has its own limit." if rule.by_language else ""
    return tag(
        "figure",
        histogram(rule.edges, rule.histogram, past, marks),
        tag("figcaption", tag("b", spaced(rule.measure).capitalize()), caption),
    )


def rule_panel(name: str, rule: RuleRow, examples: Sequence[Example]) -> Markup:
    """Build the panel of the rule called `name`, which is STAGE.RULE."""
    spared = f" {plural(rule.spared, 'more document')} failed it and stayed, by `bypass` or `drop = false`."
    quoted = shlex.quote(name)
    commands = (
        ("Read its drops", f"shardrun inspect OUT --rule {quoted}"),
        ("See what would be kept without it", f"shardrun whatif OUT --without {quoted}"),
    )
    return tag(
        "div.panel",
        tag(
            "div.measure",
            tag("p.catches", rule.about, spared if rule.spared else None),
            distribution(rule),
            (tag("p.command", label, tag("code", command)) for label, command in commands if rule.docs),
        ),
        example_lists(examples),
    )
