"""Trials: real jobs on a finished job's input, or on a sample of it, in folders that are then removed.

A trial uses the finished job's scores. Its ledgers hold the fate of every document, and it has no output.
"""

import contextlib
import itertools
import sys
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec

from shardrun.api import Doc, Finding, Rule, Step
from shardrun.audit.originals import in_line_order, line_of, shard_of
from shardrun.coordinator.run import run
from shardrun.formats.readers.base import Shard
from shardrun.output.folder import OutputFolder, temporary_folder
from shardrun.output.ledger import LedgerRow
from shardrun.plan.inputs import Inputs
from shardrun.recipe.chain import NamedStage, number_repeats
from shardrun.recipe.recipe import Recipe
from shardrun.report.funnel import Funnel
from shardrun.report.funnel_data import Size

_KEPT = "whatif.kept"  # no recipe's stage has a dot in its name
_OUTPUT_SETTINGS = ("sample", "count_tokens", "output_format", "split_by", "keep_fields", "drop_fields")

Chain = Iterable[NamedStage]
Lines = Mapping[str, frozenset[int] | None]  # by shard; None for all
Describe = Callable[[Any], Mapping[str, Any] | None]  # what to note of a kept document


class Fate(NamedTuple):
    """What became of a line."""

    drop: LedgerRow | None = None  # None if it is kept
    kept: Sequence[LedgerRow] = ()  # in a trial, a row for each document kept, whose value is its length


class Outcome(NamedTuple):
    """The result of a trial, or of the finished job itself."""

    folder: OutputFolder
    funnel: Funnel
    kept: Size
    sampled: Mapping[str, Mapping[int, Fate]] = {}  # by shard and line, if these have been read ahead

    def fates(self, key: str, lines: Container[int] | None = None) -> Iterator[tuple[int, Fate]]:
        """Yield the lines that are in a shard's ledger, in order, with their fates."""
        if key in self.sampled:
            yield from (item for item in self.sampled[key].items() if lines is None or item[0] in lines)
        elif receipt := self.folder.receipt(key):
            rows = (row for row in self.folder.ledger_rows(receipt) if lines is None or row.line in lines)
            for line, same in itertools.groupby(in_line_order(rows), lambda row: row.line):
                own = list(same)
                kept = [row for row in own if row.stage == _KEPT]
                yield line, Fate(None if kept else own[0], kept)

    def with_sample(self, lines: Lines) -> "Outcome":
        found = self.folder.storage.map(lambda key: dict(self.fates(key, lines[key])), lines)
        return self._replace(sampled=dict(zip(lines, found, strict=True)))

    def drops(self) -> list[tuple[str, str, int]]:
        """Each rule that dropped something, after its stage and before its count."""
        stages = (stage for stage in self.funnel.stages if stage.name != _KEPT)
        return [
            (one.name, name, rule.docs) for one in stages for name, rule in one.rules.items() if rule.docs
        ]


class Trials:
    """Runs trials on some lines of a finished job's shards.

    A sample can't find duplicates, so in one a corpus-wide stage only repeats its drops in `job.sampled`.
    """

    def __init__(self, job: Outcome, lines: Lines, workers: int | None, reuse: Iterable[str]) -> None:
        self.reuse, self._workers, self._settings = list(reuse), workers, job.folder.job().settings
        self.describe: Describe | None = None
        self._is_sample = None not in lines.values()
        self._recorded = {
            (key, line): fate.drop
            for key, fates in job.sampled.items()
            for line, fate in fates.items()
            if fate.drop
        }

        def shard(key: str) -> Shard:
            receipt, wanted = job.folder.receipt(key), lines[key]
            assert receipt
            whole = shard_of(receipt, self._settings)
            # A rejected line may be one that kills workers, or make its shard's sample mostly bad.
            rejected = {
                line for line, fate in job.sampled.get(key, {}).items() if fate.drop and not fate.drop.stage
            }
            return whole if wanted is None else whole._replace(only_lines=wanted - rejected)

        self.shards = sorted(job.folder.storage.map(shard, lines))

    @contextlib.contextmanager
    def run(self, recipe: Recipe, change: Callable[[Chain], Chain] = iter) -> Iterator[Outcome]:
        """Try a recipe, with a `change` to its chain. Raises JobFailed if a shard fails."""
        stand_in, last = self._stand_in, NamedStage(_KEPT, _note_kept(describe=self.describe))

        class TrialRecipe(Recipe):
            def build(self) -> tuple[NamedStage, ...]:
                return number_repeats([*change(map(stand_in, super().build())), last])

        options = msgspec.structs.asdict(self._settings)
        options = {name: value for name, value in options.items() if name not in _OUTPUT_SETTINGS}
        options |= {"workers": self._workers, "examples": False, "progress": sys.stderr.isatty()}
        with temporary_folder() as out:
            inputs = Inputs(list(self.shards))
            funnel = run(inputs, out.root, recipe=TrialRecipe(*recipe), reuse=self.reuse, **options)
            yield Outcome(out, funnel, Size(funnel.stages[-1].docs_in, funnel.stages[-1].chars_in))

    def _stand_in(self, named: NamedStage) -> NamedStage:
        if not (self._is_sample and (step := named.corpus_step)):
            return named
        dropped = {place: row.rule for place, row in self._recorded.items() if row.stage == named.name}

        flags = tuple(Rule(check.rule.name, check.rule.about, check.rule.name) for check in step.checks)

        class replay(Step):
            corpus_wide = True
            rules = flags

            def measure(self, doc: Any) -> Finding:
                failed = dropped.get((doc.source_id, line_of(doc)))
                return Finding({rule.name: rule.name == failed for rule in self.rules})

        return named._replace(stage=replay(drop=step.drop, bypass=step.bypass))


class _note_kept(Step):
    """A trial's last stage. It drops every document, to give each a row in the ledger."""

    describe: Any = None
    max_chars: int = -1

    rules = (Rule("kept", "What the recipe keeps.", "chars", max="max_chars", scale=()),)

    def measure(self, doc: Doc) -> Finding:
        return Finding({"chars": len(doc.text)}, detail=self.describe and self.describe(doc))

    def __call__(self, docs: Iterable[Doc]) -> Iterator[Doc]:
        return iter(docs)  # for an extractor that asks whether the later stages keep a text
