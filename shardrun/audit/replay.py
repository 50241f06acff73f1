"""Makes a job's edits again, to get back the text that one of its stages saw."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import msgspec

from shardrun.api import ClusterStep, Doc, UsageError
from shardrun.audit.recipes import recipe_of
from shardrun.output.records import JobRecord, Receipt, StageRecord
from shardrun.output.tally import StageTally
from shardrun.recipe.catalog import builtin_stages, is_builtin
from shardrun.recipe.chain import NamedStage, steps_of
from shardrun.recipe.recipe import Entry, Recipe
from shardrun.terminal import one_line


class Replayed(NamedTuple):
    text: str
    is_exact: bool  # false if an edit may be missing


class Replay:
    """Repeats a job's edits on single documents.

    Only the stages that edited some document of the shard are run, so that no model is loaded in vain.
    A stage that can't be run again is passed over, with one warning.
    """

    def __init__(self, job: JobRecord, trust: bool, warn: Callable[[str], None]) -> None:
        self._job, self._trust, self._warn = job, trust, warn
        self._uses = {table["name"]: table["use"] for table in job.tables}
        self._builtin = builtin_stages()
        self._unbuilt: dict[str, str] = {}
        self._chain = self._rebuild()
        self._prepared, self._passed_over = set[str](), set[str]()

    def text_at(self, stage: str | None, doc: Doc, receipt: Receipt) -> Replayed:
        """The document's text as it entered `stage`, or with no stage, as it was written."""
        is_exact = True
        for record in self._editors(stage, receipt):
            if (edited := self._through(record.name, doc)) is None:
                is_exact = False
            else:
                doc = edited
        return Replayed(doc.text, is_exact)

    def _editors(self, before: str | None, receipt: Receipt) -> list[StageRecord]:
        """The stages that may have changed a text, with those whose annotations they may have read."""
        names = [record.name for record in self._job.stages]
        chosen, needs_notes = list[StageRecord](), False
        for record in reversed(self._job.stages[: names.index(before) if before else None]):
            kind = self._builtin.get(self._uses.get(record.name, ""))
            if kind and issubclass(kind, ClusterStep):
                continue
            edits = kind is None or _has_edited(receipt.tally.stages.get(record.name, StageTally()))
            if edits or (needs_notes and kind and not (kind.corpus_wide or kind.waits_on_network)):
                chosen.append(record)
            needs_notes |= edits and record.name in self._chain and _reads_notes(self._chain[record.name])
        return chosen[::-1]

    def _rebuild(self) -> dict[str, NamedStage]:
        """Rebuild the chain, by name, without the stages that can't be rebuilt. Note why they can't."""
        entries = list[Entry]()
        for table in self._job.tables:
            try:
                alone = recipe_of(msgspec.structs.replace(self._job, tables=[table]), self._trust)
                alone.build()
                entries += alone.entries
            except UsageError as error:
                self._unbuilt[table["name"]] = str(error)
        steps_of(chain := Recipe(self._job.recipe, tuple(entries)).build())
        return {named.name: named for named in chain}

    def _through(self, name: str, doc: Doc) -> Doc | None:
        """The document after a stage's edits, or None if they can't be made again."""
        if name not in self._prepared:
            self._prepared.add(name)
            if problem := self._prepare(name):
                self._give_up(name, problem)
        if name in self._passed_over:
            return None
        named = self._chain[name]
        try:
            if named.step:
                ((_, finding, _, kept),) = named.step.evaluate([doc])
                return kept or named.step.apply(doc, finding)
            made: Sequence[Doc] = list(named.stage(iter([doc])))
        except Exception as error:  # the user's own code, or a model
            self._give_up(name, f"It raised {type(error).__name__}: {error}")
            return None
        return made[0] if len(made) == 1 else None

    def _prepare(self, name: str) -> str:
        """Get a stage ready. Returns why it can't be run again, if it can't."""
        if name not in self._chain:
            return self._unbuilt.get(name, "It can't be rebuilt from the output folder.")
        if not (step := self._chain[name].step):
            return ""
        if step.corpus_wide or step.waits_on_network:
            return "They depend on other documents." if step.corpus_wide else "They came from a server."
        version = next(stage.version for stage in self._job.fingerprint.stages if stage.name == name)
        if is_builtin(type(step)) and version != f"{type(step).__name__} {step.version}":
            self._warn(f"{one_line(name)} has changed since the job ran, so its edits may differ.")
        try:
            tuple(step.prepare())
        except UsageError as error:
            return str(error)
        return ""

    def _give_up(self, name: str, problem: str) -> None:
        self._passed_over.add(name)
        self._warn(one_line(f"The text is shown without any edits that {name} made. {problem}"))


def _has_edited(tally: StageTally) -> bool:
    dropped = sum(amount.chars for amount in tally.rules.values())
    return (
        any(change.count for change in tally.edits.values())
        or tally.entered.chars - dropped != tally.left.chars
    )


def _reads_notes(named: NamedStage) -> bool:
    """Whether a stage may read annotations: the user's own, one with a `bypass`, or one that needs `lang`."""
    step = named.step
    return (
        not step or not is_builtin(type(step)) or bool(step.named_fields() or getattr(step, "varies", False))
    )
