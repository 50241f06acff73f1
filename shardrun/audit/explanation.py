"""One document's way through a recipe: every rule's value, limit and verdict, and every edit."""

import difflib
import functools
import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from shardrun.api import Doc, Finding, Stage, Step, UsageError, is_html, media_type
from shardrun.api.corpus import CorpusStep
from shardrun.api.rules import Check
from shardrun.coordinator.run import chosen_recipe
from shardrun.formats.items import ItemParser
from shardrun.job import Settings
from shardrun.output.fingerprint import prepare
from shardrun.plan.pages import check_pages_are_extracted
from shardrun.reading import read_reference
from shardrun.recipe.chain import FUNCTION_RULE, NamedStage, steps_of
from shardrun.report.explanation import (
    FAILS,
    NOT_APPLIED,
    OFF,
    PASSES,
    SPARED,
    Explanation,
    RuleVerdict,
    StageVerdict,
)

_LINES_TO_ALIGN = 5000  # past that, difflib's time is out of bounds

Reader = Callable[[str], Iterator[Doc]]


def explain(
    item: str | Mapping[str, Any] | Doc,
    recipe: str | os.PathLike[str] | None = None,
    *,
    stages: Iterable[Stage | type] | None = None,
    set: Iterable[str] = (),
    skip: Iterable[str] = (),
    language: str | None = None,
    profiles: str | os.PathLike[str] | None = None,
    text_key: str = "text",
) -> Explanation:
    """Take a text, a dict or a Doc through a recipe. The result has every rule's verdict, and the edits.

    The other arguments are those of `run`.
    """
    doc = ItemParser("explain", Settings(text_key)).parse(item, 1)
    if not isinstance(doc, Doc):
        raise UsageError(f"The item is no document: {doc.message}.")
    chain = (
        chosen_recipe(recipe, stages).changed(set, skip, language, profiles).for_pages(is_html(doc)).build()
    )
    if is_html(doc):
        check_pages_are_extracted(chain, "The item")
    return explain_doc(doc, chain, text_key)


def explain_doc(doc: Doc, chain: Sequence[NamedStage], text_key: str = "text") -> Explanation:
    """Take a document through a chain, on past any failure. `text_key` is for reference corpora."""
    reader = functools.partial(read_reference, text_key=text_key)
    prepare(chain)
    stages, dropped_by, docs = list[StageVerdict](), None, [doc]
    for place, named in enumerate(chain):
        told = StageVerdict(named.name, reached=dropped_by is None)
        if named.step is None:
            made = list(named.stage(iter(docs)))
            told.rules = [
                RuleVerdict(FUNCTION_RULE, PASSES if made else FAILS, "The stage did not pass it on.")
            ]
            if len(made) > 1:
                told.note = f"It makes {len(made):,} documents. Only the first is followed."
            elif named.keeps_state:
                told.note = "It saw this document alone. In a job it sees the whole shard."
        else:
            made = [_through(named.step, docs[0], told, steps_of(chain[place + 1 :]), reader)]
        if made and media_type(made[0]) != media_type(docs[0]):  # the markup would bury what was extracted
            told.diff = [f"+{line}" for line in made[0].text.splitlines()]
        elif made:
            told.diff = list(_diff(docs[0].text, made[0].text))
        docs = made[:1] or docs
        failed = next((rule.rule for rule in told.rules if rule.verdict == FAILS), None)
        if failed and not dropped_by:
            dropped_by = named.name, failed
        stages.append(told)
    if dropped_by:
        return Explanation(False, *dropped_by, stages, None)
    return Explanation(True, None, None, stages, docs[0].text)


def _through(step: Step, doc: Doc, told: StageVerdict, later: Sequence[Step], reader: Reader) -> Doc:
    """Fill in a stage's verdicts, and return the document as it would leave with every failed rule off."""
    judge, verdicts, spared_result = step, {}, None
    if isinstance(step, CorpusStep):
        (copy,) = step.ready().verdicts_on([doc], reader)
        told.note = "It saw this document alone, so a copy of it in the job's own input can't be known here."
    while True:
        judge = judge.ready().with_verdicts(lambda _: copy) if isinstance(judge, CorpusStep) else judge
        ((_, finding, failed, result),) = judge.evaluate([doc])
        told.labels = told.labels or dict(finding.labels or {})
        if spared_result is None:
            told.edits, spared_result = dict(finding.edits or {}), result
        for check in judge.checks_for(finding):
            verdict = SPARED if result is not None else FAILS
            verdicts[check.rule.name] = _verdict(check, finding, verdict if check is failed else PASSES)
            if check is failed:
                break
        if not failed:
            break
        # A stage may stop measuring at its first failure, so ask again without that rule.
        judge = judge.with_options(off=(*judge.off, failed.rule.name))
        judge.look_ahead(later)
    told.rules = [verdicts.get(rule.name) or RuleVerdict(rule.name, OFF, rule.about) for rule in step.rules]
    for rule in told.rules if isinstance(step, CorpusStep) else ():
        rule.verdict = NOT_APPLIED if rule.verdict == PASSES else rule.verdict
    return spared_result or doc


def _verdict(check: Check, finding: Finding, verdict: str) -> RuleVerdict:
    value = finding.values[check.measure]
    verdict = NOT_APPLIED if value is None else verdict
    if check.is_flag:
        return RuleVerdict(check.rule.name, verdict, check.rule.about)
    low, high = (limit if math.isfinite(limit) else None for limit in (check.low, check.high))
    number = value if value is None or type(value) is int else float(value)
    return RuleVerdict(check.rule.name, verdict, check.rule.about, check.measure, number, low, high)


def _diff(before: str, after: str) -> Iterator[str]:
    """The lines removed and added, each with "-" or "+" before it."""
    if before == after:
        return
    old, new = before.split("\n"), after.split("\n")
    if len(old) + len(new) > _LINES_TO_ALIGN:
        in_old, in_new = set(old), set(new)
        yield from (f"-{line}" for line in old if line not in in_new)
        yield from (f"+{line}" for line in new if line not in in_old)
        return
    for change, old_start, old_end, new_start, new_end in difflib.SequenceMatcher(
        None, old, new
    ).get_opcodes():
        if change != "equal":
            yield from (f"-{line}" for line in old[old_start:old_end])
            yield from (f"+{line}" for line in new[new_start:new_end])
