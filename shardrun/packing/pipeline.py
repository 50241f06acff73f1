"""The phases of `pack`, in order. Each leaves its work in scratch, and skips what it finds there."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

import msgspec

from shardrun.api import UsageError
from shardrun.formats.schema import Schema
from shardrun.formats.writers.conform import job_schema
from shardrun.job import Settings
from shardrun.packing import mix
from shardrun.packing.corpora import Corpus
from shardrun.packing.files import Stretch, file_bounds, write_tasks
from shardrun.packing.folder import PackedFolder
from shardrun.packing.formats import Layout
from shardrun.packing.options import TOKEN_FORMATS, Options
from shardrun.packing.records import FileReceipt, PackRecord, SourceSummary
from shardrun.packing.rows import SPLITS, TRAIN, VALIDATION
from shardrun.packing.selection import ScoreTask, Selection, find_selection
from shardrun.packing.shuffle import Bucket, Piece, Shuffle, SpilledPiece
from shardrun.packing.spill import Spill, SpillTask
from shardrun.packing.task import run_missing
from shardrun.packing.tokens import Tokenization
from shardrun.storage.archive import read_facts
from shardrun.storage.checksum import checksum_of
from shardrun.terminal import one_line
from shardrun.worker.phases import Phases


@dataclass
class _Spilled:
    """A corpus, once it is in scratch."""

    corpus: Corpus
    selection: Selection | None
    tasks: list[SpillTask]
    spills: list[Spill]

    @property
    def available(self) -> int:
        return sum(spill.available for spill in self.spills)


class Pipeline:
    """Runs the phases. It calls `before_writing` after the last refusal, before it removes any file."""

    def __init__(
        self,
        phases: Phases,
        record: PackRecord,
        corpora: list[Corpus],
        options: Options,
        tokens: Tokenization | None,
        before_writing: Callable[[], None],
    ) -> None:
        self._phases, self._record, self._before_writing = phases, record, before_writing
        self._corpora, self._options, self._tokens = corpora, options, tokens
        self._packed = PackedFolder(phases.folder)
        self.sources: list[SourceSummary] = []
        self.receipts: list[FileReceipt] = []  # empty until every file is written

    def run(self) -> None:
        """Run every phase. It may be called again, after a corrupt file."""
        spilled = self._spill(self._select())
        pieces = self._mix(spilled)
        layout = self._layout([spill.schema for one in spilled for spill in one.spills])
        name = checksum_of(self._phases.job.digest + self._record.digest)
        buckets = Shuffle(self._phases, name).run(pieces, self._options.shuffle)
        self.receipts = self._write(buckets, layout)

    def _select(self) -> dict[str, Selection]:
        job, folder = self._phases.job, self._phases.folder
        scored = [
            (corpus, ScoreTask.of_corpus(job, folder, corpus, top=corpus.top))
            for corpus in self._corpora
            if corpus.top and corpus.top.share < 1
        ]
        run_missing(self._phases, "Reading scores", [task for _, tasks in scored for task in tasks])
        selections = {}
        for corpus, tasks in scored:
            paths, docs, unscored = [task.archive for task in tasks], 0, 0
            for facts in folder.storage.map(read_facts, paths):
                docs, unscored = docs + facts["docs"], unscored + facts["unscored"]
            if docs:
                selections[corpus.name] = find_selection(corpus, paths, docs, unscored)
        return selections

    def _spill(self, selections: dict[str, Selection]) -> list[_Spilled]:
        job, folder, options, spilled = self._phases.job, self._phases.folder, self._options, []
        shared = {"validation": options.validation, "tokens": self._tokens, "format": options.format}
        for corpus in self._corpora:
            selection = selections.get(corpus.name)
            tasks = SpillTask.of_corpus(
                job, folder, corpus, selection=selection, repeat=corpus.repeat, **shared
            )
            spilled.append(_Spilled(corpus, selection, tasks, []))
        phase = "Tokenising" if self._tokens else "Reading"
        run_missing(self._phases, phase, [task for one in spilled for task in one.tasks])
        for one in spilled:
            one.spills += folder.storage.map(Spill.read, [task.archive for task in one.tasks])
            name, repeat = one_line(one.corpus.name), one.corpus.repeat
            if repeat and one.available and not any(spill.with_field for spill in one.spills):
                raise UsageError(
                    f"No document in {name} has a number in {repeat.field!r}, which --repeat names. To leave "
                    f"this source as it is, put `repeat = false` under [sources.{name}] in a --config file."
                )
        every = (spill for one in spilled for spill in one.spills)
        for record, spill in zip(self._record.inputs, every, strict=True):
            record.checksum = spill.input_checksum
        return spilled

    def _mix(self, spilled: list[_Spilled]) -> dict[str, list[SpilledPiece]]:
        """Decide what is drawn, and account for it in `sources`. Returns each split's pieces."""
        options, available = self._options, [one.available for one in spilled]
        wanted = mix.shares(self._corpora, available), mix.amounts(self._corpora, available, options)
        pieces: dict[str, list[SpilledPiece]] = {split: [] for split in SPLITS}
        numbers, seed = itertools.count(), options.seed if options.shuffle else None
        self.sources = []
        for one, share, amount in zip(spilled, *wanted, strict=True):
            draw = mix.find_draw(one.tasks, one.available, amount, options.seed)
            self.sources.append(source := _summary(one, float(share)))
            for task, spill, number in zip(one.tasks, one.spills, numbers, strict=False):
                distinct, drawn = mix.count_drawn(task, draw)
                source.packed, source.not_drawn = source.packed + distinct, source.not_drawn - distinct
                source.copies, source.size = source.copies + drawn.docs, source.size + drawn.size
                for split, own_draw, totals in (
                    (TRAIN, draw, drawn),
                    (VALIDATION, mix.Draw(), spill.held_out),
                ):
                    if totals.docs:
                        last = pieces[split][-1] if pieces[split] else None
                        before = last.memory_before + last.memory if last else 0
                        piece = Piece(task.archive, split, totals.memory)
                        pieces[split].append(SpilledPiece(piece, number, task.key, own_draw, seed, before))
        if not (total := sum(source.size for source in self.sources)):
            raise UsageError("The budget is too small to hold a single document.")
        for source in self.sources:
            source.share, source.epochs = source.size / total, source.size / (source.available or 1)
        return pieces

    def _layout(self, schemas: list[Schema]) -> Layout:
        options, tokens = self._options, self._tokens
        firsts = itertools.accumulate((len(corpus.shards) for corpus in self._corpora), initial=0)
        sources = [(first, corpus.name) for first, corpus in zip(firsts, self._corpora, strict=False)]
        if tokens and options.format in TOKEN_FORMATS:
            return Layout(options.format, Schema(), options.tokenizer or "", tokens.token_bytes, sources)
        return Layout(options.format, common_schema(schemas, options.format), "", 0, sources)

    def _write(self, buckets: list[Bucket], layout: Layout) -> list[FileReceipt]:
        packed, digest, file_bytes = self._packed, self._record.digest, self._options.file_bytes
        splits = [Stretch.of(list(own)) for _, own in itertools.groupby(buckets, lambda bucket: bucket.split)]
        cuts = [(split, file_bounds(split, layout, file_bytes, self._phases.folder)) for split in splits]
        self._before_writing()
        while True:
            plan = checksum_of(ascii([digest, [bounds for _, bounds in cuts], layout]))
            receipts = packed.receipts()
            done = {receipt.name for receipt in packed.intact([r for r in receipts if r.plan == plan])}
            packed.discard(receipt for receipt in receipts if receipt.name not in done)
            packed.save_record(self._record)
            tasks = [task for cut in cuts for task in write_tasks(*cut, done, layout, plan)]
            self._phases.run_all("Writing", tasks)
            receipts = packed.receipts()
            schemas = [receipt.schema for receipt in receipts]
            if all(schema == schemas[0] for schema in schemas):
                return receipts
            # A value didn't fit its Parquet column, and the files load together only if all are alike.
            layout = layout._replace(schema=common_schema(schemas, layout.format))


def common_schema(schemas: list[Schema], format: str) -> Schema:
    """The schema that holds every record as it is, with no placeholders."""
    schema = job_schema(schemas, Settings(output_format=format))
    return schema if format == "parquet" else msgspec.structs.replace(schema, uneven=False, layout="")


def _summary(spilled: _Spilled, weight: float) -> SourceSummary:
    """A corpus's counts, before anything is drawn."""
    spills, selection = spilled.spills, spilled.selection
    lines, docs = sum(spill.lines for spill in spills), sum(spill.docs for spill in spills)
    held_out, for_training = sum(s.held_out.docs for s in spills), sum(s.for_training for s in spills)
    summary = SourceSummary(
        name=spilled.corpus.name,
        shards=len(spills),
        read=lines,
        packed=0,
        held_out=held_out,
        not_selected=docs - held_out - for_training,
        not_drawn=for_training,
        rejected=lines - docs,
        copies=0,
        available=spilled.available,
        size=0,
        validation_size=sum(spill.held_out.size for spill in spills),
        weight=weight,
    )
    if selection:
        summary.cut, sign = selection.last_score, "<=" if selection.top.takes_lowest else ">="
        summary.top = f"{selection.top.score} {sign} {repr(summary.cut).removesuffix('.0')}"
    return summary
