"""The funnel: the receipts' tallies, merged and set beside the stages' declarations."""

from collections.abc import Iterable

import msgspec

from shardrun.output.folder import OutputFolder
from shardrun.output.masking import Masker
from shardrun.output.records import (
    FORMAT,
    JobRecord,
    PlanRecord,
    Receipt,
    RuleRecord,
    StageRecord,
    UnreadFiles,
    input_warnings,
)
from shardrun.output.tally import Amount, Change, StageTally, Tally, merge
from shardrun.report.funnel_data import (
    EditRow,
    FailedShard,
    FunnelData,
    LabelRow,
    RejectedLine,
    Rejections,
    RuleRow,
    Shards,
    Size,
    StageRow,
)
from shardrun.report.languages import language_rows, language_warnings
from shardrun.report.layout import headline, notes, tables
from shardrun.report.notebook import as_notebook_html
from shardrun.report.quantiles import quantiles_of
from shardrun.report.table import as_table
from shardrun.terminal import some

_REJECTED_TO_LIST = 100
_LABEL_VALUES_TO_LIST = 500
_SUSPECT_SHARE = 0.9
OTHER_EDITS = "other"  # a change in length that no declared edit accounts for, as in a user's function


class Funnel(FunnelData):
    """A job's figures, which print as a table: read + added = kept + dropped + rejected."""

    def __repr__(self) -> str:
        return as_table(self)

    def _repr_html_(self) -> str:
        return as_notebook_html(headline(self), tables(self, every_rule=False, with_times=False), notes(self))


def read_funnel(folder: OutputFolder) -> Funnel:
    return make_funnel(folder.job(), folder.plan(), folder.finished())


def masker_of(job: JobRecord) -> Masker:
    return Masker(stage.private for stage in job.stages)


def make_funnel(job: JobRecord, plan: PlanRecord, receipts: Iterable[Receipt]) -> Funnel:
    """Merge the receipts. Whatever text came from the user's files or options is masked here."""
    total, rejected, masker = Tally(), list[RejectedLine](), masker_of(job)
    done, keys, version_sets = set(), set(plan.keys), set()
    knows_fields = True  # a receipt of format 1 doesn't say which fields it saw
    knows_languages = True  # nor does an older one count its documents by language
    for receipt in receipts:
        labelled = any(stage.labels.get("language") for stage in receipt.tally.stages.values())
        knows_languages &= bool(receipt.tally.languages) or not labelled
        knows_fields &= bool(receipt.tally.fields) or not receipt.tally.kept.docs
        keys.add(receipt.key)
        if not receipt.outdated and receipt.key not in plan.failures:
            done.add(receipt.key)
        version_sets.add(receipt.versions)
        merge(total, receipt.tally)
        if receipt.first_rejected:
            rejected += [
                RejectedLine(receipt.key, receipt.input_path, *row) for row in receipt.first_rejected
            ]
            rejected = sorted(rejected, key=lambda row: (row.shard, row.line))[:_REJECTED_TO_LIST]

    with_tokens = bool(job.settings.count_tokens)
    stages = [
        _stage_row(stage, total.stages.get(stage.name, StageTally()), with_tokens, masker)
        for stage in job.stages
    ]
    failures = [
        FailedShard(*map(masker.message, (key, failure.path, failure.message, failure.traceback)))
        for key, failure in sorted(plan.failures.items())
    ]
    rejected = [RejectedLine(*masker.value(list(msgspec.structs.astuple(row)))) for row in rejected]
    unread = {
        masker.text(kind): UnreadFiles(files.count, masker.value(files.names))
        for kind, files in sorted(plan.unread.items())
    }
    doubts = input_warnings(unread, masker.value(plan.incomplete_jobs)) + [
        f"{option} names the field {masker.text(name)!r}, which no record has."
        for option, names in sorted(total.fields.items())
        for name in sorted(names)
        if knows_fields and not names[name]
    ]
    if plan.stray_files:
        names = some(masker.value(plan.stray_files[:5]), total=len(plan.stray_files))
        doubts.append(f"No figure here includes these files of data/, which have no receipt: {names}.")
    languages = language_rows(total.languages if knows_languages else {}, masker)
    dropped, added = Amount(), Amount()
    for tally in total.stages.values():
        merge(added, tally.added)
        for amount in tally.rules.values():
            merge(dropped, amount)
    return Funnel(
        format=FORMAT,
        complete=done == keys and not failures,
        recipe=job.recipe,
        shards=Shards(len(keys), len(done), len(failures)),
        read=_size(msgspec.structs.replace(total.parsed, docs=total.lines), with_tokens),
        added=_size(added, with_tokens),
        rejected=Rejections(sum(total.rejected.values()), dict(sorted(total.rejected.items())), rejected),
        dropped=_size(dropped, with_tokens),
        kept=_size(total.kept, with_tokens),
        stages=stages,
        by_language=languages,
        failures=failures,
        skipped={masker.text(source): reason for source, reason in plan.skipped.items()},
        unread=unread,
        doubts=doubts,
        warnings=doubts + _warnings(stages, total.parsed.docs) + language_warnings(languages),
        settings=masker.value(msgspec.to_builtins(job.settings)),
        versions=_versions(job, version_sets),
        seconds=round(total.nanoseconds / 1e9, 3),
    )


def _versions(job: JobRecord, used: set[int]) -> dict[str, str]:
    """Each library's version, or all of them if the shards were made with several."""
    sets = [
        versions for number, versions in enumerate(job.version_sets) if number in used
    ] or job.version_sets[-1:]
    names = dict.fromkeys(name for versions in sets for name in versions)
    return {name: ", ".join(dict.fromkeys(one[name] for one in sets if name in one)) for name in names}


def _size(amount: Amount, with_tokens: bool) -> Size:
    return Size(amount.docs, amount.chars, amount.tokens if with_tokens else None)


def _stage_row(stage: StageRecord, tally: StageTally, with_tokens: bool, masker: Masker) -> StageRow:
    edits = {}
    for name in [*stage.edits, *sorted(tally.edits.keys() - stage.edits.keys())]:
        change, (about, unit) = tally.edits.get(name, Change()), stage.edits.get(name, ("", "matches"))
        edits[name] = EditRow(change.count, unit, change.chars, about)
    removed = sum(item.chars for item in tally.rules.values()) + sum(edit.chars for edit in edits.values())
    if rest := tally.entered.chars + tally.added.chars - removed - tally.left.chars:
        edits[OTHER_EDITS] = EditRow(0, "", rest, "Changes to the text that the stage doesn't name.")
    return StageRow(
        name=stage.name,
        about=stage.about,
        options=masker.value(stage.options),
        docs_in=tally.entered.docs,
        docs_out=tally.left.docs,
        chars_in=tally.entered.chars,
        chars_out=tally.left.chars,
        added=_size(tally.added, with_tokens),
        rules={name: _rule_row(name, rule, tally, with_tokens) for name, rule in stage.rules.items()},
        edits=edits,
        labels={
            name: _label_row(stage.labels.get(name, ""), counts, masker)
            for name, counts in sorted((tally.labels | stage.fixed_labels).items())
        },
        seconds=round(tally.nanoseconds / 1e9, 3),
        tokens_in=tally.entered.tokens if with_tokens else None,
        tokens_out=tally.left.tokens if with_tokens else None,
        quantiles=quantiles_of(tally.distributions),
    )


def _label_row(about: str, counts: dict[str, int], masker: Masker) -> LabelRow:
    """List a label's commonest values, masked, as they may be ids. Two masked alike stay apart."""
    ranked = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    listed: dict[str, int] = {}
    for place, (value, count) in enumerate(ranked[:_LABEL_VALUES_TO_LIST], 1):
        shown = masker.name(value)
        listed[f"{shown} ({place})" if shown in listed else shown] = count
    return LabelRow(about, listed, sum(count for _, count in ranked[_LABEL_VALUES_TO_LIST:]))


def _rule_row(name: str, rule: RuleRecord, tally: StageTally, with_tokens: bool) -> RuleRow:
    bins = tally.histograms.get(name, {})
    return RuleRow(
        *msgspec.structs.astuple(_size(tally.rules.get(name, Amount()), with_tokens)),
        about=rule.about,
        on=rule.on,
        measure=rule.measure,
        min=rule.min,
        max=rule.max,
        by_language=rule.by_language,
        spared=tally.spared.get(name, 0),
        edges=rule.scale if bins else (),
        histogram=[bins.get(str(index), 0) for index in range(len(rule.scale) + 1)] if bins else [],
    )


def _warnings(stages: list[StageRow], documents: int) -> list[str]:
    return [
        f"{stage.name}.{name} alone dropped {rule.docs / documents:.0%} of the input. Check that it suits "
        "this corpus; if the corpus isn't English, pass --language CODE, or --language auto."
        for stage in stages
        for name, rule in stage.rules.items()
        if rule.docs > _SUSPECT_SHARE * documents > 0
    ]
