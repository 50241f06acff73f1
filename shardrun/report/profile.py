"""The report of a profile: what each limit would drop, and how measures, lengths and domains are spread."""

from collections.abc import Iterator

import msgspec
from msgspec import Struct

from shardrun.output.evidence import Evidence
from shardrun.output.masking import Masker
from shardrun.output.records import Receipt
from shardrun.output.tally import PROFILE, StageTally, merge
from shardrun.report.funnel import Funnel
from shardrun.report.funnel_data import Size, StageRow
from shardrun.report.layout import Row, TextTable, limit_of, notes, percent, shards_state
from shardrun.report.markdown import escaped, markdown_table
from shardrun.report.notebook import as_notebook_html
from shardrun.report.quantiles import SHOWN, Quantiles, quantiles_of
from shardrun.report.table import aligned
from shardrun.report.words import spaced
from shardrun.terminal import one_line

_DOMAINS_TO_LIST, _ROWS_TO_SHOW = 100, 10
KEY = (
    '"Fails" counts every document that is past the limit. "First" is what `run` would credit to the rule, '
    'and "alone" is what no other rule would drop.'
)


class Limit(Struct):
    """What one rule would drop."""

    docs: int  # that fail it
    chars: int
    first: int  # of those, the documents that no earlier rule would drop
    alone: int  # and those that no other rule would drop


class Profile(Funnel):
    """A funnel in which nothing is dropped, with what a profile counts besides. It is report.json."""

    would_keep: Size  # its characters are counted before any edit but extraction
    limits: dict[str, Limit]  # by STAGE.RULE, for the rules that are on
    lengths: dict[str, Quantiles]
    languages: dict[str, int]
    domains: dict[str, int]  # the largest
    domains_are_partial: bool  # if so, the counts are lower bounds
    chars: int  # of text, in all

    def __repr__(self) -> str:
        return profile_as_table(self)

    def _repr_html_(self) -> str:
        listed = [KEY, *_notes(self, with_paths=True)]
        return as_notebook_html(profile_headline(self), _tables(self, every_rule=False), listed)


class ProfileCounts:
    """Collects what is counted only in a profile, as the receipts go by."""

    def __init__(self) -> None:
        self._tally = StageTally()

    def take(self, receipt: Receipt) -> Receipt:
        merge(self._tally, receipt.tally.stages.pop(PROFILE, StageTally()))
        return receipt

    def make_profile(self, funnel: Funnel, evidence: Evidence, masker: Masker) -> Profile:
        first, first_chars, alone, chars = (
            self._tally.labels.get(label, {}) for label in ("first", "first_chars", "alone", "chars")
        )
        failures = {
            f"{stage.name}.{name}": rule.spared
            for stage in funnel.stages
            for name, rule in stage.rules.items()
            if rule.on
        }
        largest = sorted(evidence.hosts.items(), key=lambda item: (-item[1][1], item[0]))[:_DOMAINS_TO_LIST]
        domains: dict[str, int] = {}
        for host, (_, docs) in largest:
            merge(domains, {masker.name(host): docs})
        languages = (stage.labels["language"].counts for stage in funnel.stages if "language" in stage.labels)
        return Profile(
            **msgspec.structs.asdict(funnel),
            would_keep=Size(first.get("", 0), first_chars.get("", 0)),
            limits={
                name: Limit(docs, chars.get(name, 0), first.get(name, 0), alone.get(name, 0))
                for name, docs in failures.items()
            },
            lengths=quantiles_of(self._tally.distributions),
            languages=next(languages, {}),
            domains=domains,
            domains_are_partial=evidence.hosts_are_partial,
            chars=sum(first_chars.values()),
        )


def profile_headline(profile: Profile) -> str:
    docs = profile.kept.docs
    return (
        f"{profile.read.docs:,} read = {docs:,} measured + {profile.rejected.docs:,} rejected "
        f"({shards_state(profile)}). "
        f"These rules would keep {profile.would_keep.docs:,} ({profile.would_keep.docs / (docs or 1):.1%})."
    )


def _limits(profile: Profile, every_rule: bool) -> TextTable:
    rows = []
    for stage in profile.stages:
        own = []
        for name, rule in stage.rules.items():
            if (limit := profile.limits.get(f"{stage.name}.{name}")) and (limit.docs or every_rule):
                shares = percent(limit.docs, profile.kept.docs), percent(limit.chars, profile.chars)
                cells = [
                    name,
                    limit_of(rule),
                    f"{limit.docs:,}",
                    *shares,
                    f"{limit.first:,}",
                    f"{limit.alone:,}",
                ]
                own.append(Row(cells, inner=True))
        rows += [Row([stage.name, *[""] * 6]), *own] if own else []
    header = ["Stage and rule", "drops when", "fails", "of docs", "of chars", "first", "alone"]
    return TextTable("What each limit would drop", header, rows)


def measures_table(profile: Profile) -> TextTable:
    rows = []
    groups = [("length", profile.lengths), *((stage.name, _in_rule_order(stage)) for stage in profile.stages)]
    for group, measures in (item for item in groups if item[1]):
        rows.append(Row([group, *[""] * (len(SHOWN) + 1)]))
        rows += [Row([spaced(name), "", *found.cells()], inner=True) for name, found in measures.items()]
    return TextTable("Quantiles", ["Measure", "", *SHOWN], rows)


def _in_rule_order(stage: StageRow) -> dict[str, Quantiles]:
    measures = (rule.measure for rule in stage.rules.values())
    return {measure: stage.quantiles[measure] for measure in measures if measure in stage.quantiles}


def _commonest(noun: str, counts: dict[str, int], profile: Profile, are_partial: bool = False) -> TextTable:
    shown = list(counts.items())[:_ROWS_TO_SHOW]
    rows = [Row([name, "", f"{docs:,}", percent(docs, profile.kept.docs)]) for name, docs in shown]
    return TextTable(f"{noun}s", [noun, "", "docs, at least" if are_partial else "docs", "of all"], rows)


def _tables(profile: Profile, every_rule: bool) -> list[TextTable]:
    made = [
        measures_table(profile),
        _commonest("Language", profile.languages, profile),
        _commonest("Domain", profile.domains, profile, profile.domains_are_partial),
        _limits(profile, every_rule),
    ]
    return [table for table in made if table.rows]


def _notes(profile: Profile, with_paths: bool) -> Iterator[str]:
    """The funnel's notes, but for those on its stages."""
    return notes(msgspec.structs.replace(profile, stages=[]), with_paths)


def profile_as_table(profile: Profile, every_rule: bool = False) -> str:
    listed = "\n".join(map(one_line, [KEY, *_notes(profile, with_paths=True)]))
    return "\n\n".join([*map(aligned, _tables(profile, every_rule)), listed, profile_headline(profile)])


def profile_as_markdown(profile: Profile) -> str:
    blocks = [
        "## Profile",
        f"Measured by shardrun {profile.versions['shardrun']} with the recipe {escaped(profile.recipe)}.",
        f"**{profile_headline(profile)}**",
    ]
    for table in _tables(profile, every_rule=True):
        blocks += [f"### {table.title}", markdown_table(table)]
    blocks.append(KEY)
    if listed := [f"- {escaped(note)}" for note in _notes(profile, with_paths=False)]:
        blocks += ["### Notes", "\n".join(listed)]
    return "\n\n".join(blocks) + "\n"
