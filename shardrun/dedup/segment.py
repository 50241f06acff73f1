"""The segments of a job that has barriers: the sink that signs and spills, and the source that goes on."""

import contextlib
import itertools
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import msgspec

from shardrun.api.compression import compression_suffix
from shardrun.api.corpus import KEY_BYTES
from shardrun.api.doc import TrackedDoc
from shardrun.dedup.signatures import (
    Entry,
    Place,
    Places,
    SignedDoc,
    sorted_on_disk,
    write_signatures,
)
from shardrun.dedup.spill import spill, unspill
from shardrun.dedup.task import Context
from shardrun.dedup.verdicts import with_verdicts
from shardrun.formats.readers.base import Part, Shard
from shardrun.formats.text_hash import text_hash
from shardrun.job import Settings
from shardrun.output.records import Lineage
from shardrun.output.tally import StageTally
from shardrun.recipe.chain import NamedStage
from shardrun.storage import stamp_of, storage_for
from shardrun.storage.archive import ArchiveReader, ArchiveWriter
from shardrun.storage.local import LocalStorage
from shardrun.worker.batch import Account, own_id
from shardrun.worker.chain import counted, with_heartbeat
from shardrun.worker.checkpoints import Checkpoint, Checkpoints, shard_scratch
from shardrun.worker.heartbeat import LINE, READ, UNTIMED
from shardrun.worker.segment import Segment, SegmentTask
from shardrun.worker.sink import Committed, OutputSink, Sink
from shardrun.worker.source import InputSource, InputSummary, Source, all_parts
from shardrun.worker.worker import StageError, Worker


@dataclass(frozen=True)
class DedupSegmentTask(SegmentTask):
    """Takes a shard from the last barrier that it has passed to the next, or to its output."""

    lineage: Lineage = field(kw_only=True)
    # For a file of a reference corpus: how to read it. It is signed as it stands, and goes no further.
    reference: Settings | None = field(default=None, kw_only=True)

    @property
    def passed(self) -> int:
        """The number of barriers that the shard has passed."""
        return len(self.lineage.verdicts)

    def segment(self, worker: Worker, cleanup: contextlib.ExitStack) -> Segment:
        source, stages = self.source_and_stages(worker, cleanup.enter_context(ArchiveReader()), self.shard)
        checkpoints = self.checkpoints(worker, self.lineage.name(self.passed), cleanup)
        if self.passed == len(worker.job.barriers):
            return Segment(source, stages, OutputSink(worker, self.shard, checkpoints, self.lineage))
        return Segment(source, stages, SignatureSink(worker, self, checkpoints))

    def source_and_stages(
        self, worker: Worker, archives: ArchiveReader, shard: Shard
    ) -> tuple[Source, list[NamedStage]]:
        """Go on from the last spill. If it has gone, or has a document since set aside, start over."""
        if self.reference:
            return InputSource(worker, shard, self.set_aside, self.reference), []
        job, spilled = worker.job, self.spill_path(worker, self.passed - 1)
        source: Source
        if (
            spilled
            and stamp_of(spilled)
            and self.set_aside.keys() <= set(archives.facts(spilled)["set_aside"])
        ):
            source, first = SpillSource(worker, shard, archives, spilled), self.passed
        else:
            source, first = InputSource(worker, shard, self.set_aside, job.settings), 0
        stages = itertools.chain(*job.segments[first : self.passed + 1])
        return source, [
            self._with_verdicts(worker, archives, named, follows_stages=at > 0)
            for at, named in enumerate(stages)
        ]

    def _with_verdicts(
        self, worker: Worker, archives: ArchiveReader, named: NamedStage, follows_stages: bool
    ) -> NamedStage:
        if not named.corpus_step:
            return named
        worker.load([named])
        barrier = worker.job.barriers.index(named.place)
        signatures = worker.folder.signatures_path(self.lineage, barrier)
        verdicts = worker.folder.verdicts_path(self.lineage, barrier)
        return named._replace(
            stage=with_verdicts(named.corpus_step, archives, signatures, verdicts, follows_stages)
        )

    def files_to_read(self, worker: Worker) -> list[str]:
        if not self.passed:
            return super().files_to_read(worker)
        hashes = list(worker.folder.hash_paths_at(self.lineage, self.passed - 1))
        spilled = self.spill_path(worker, self.passed - 1)
        return [spilled, *hashes] if spilled else hashes

    def finish(self, worker: Worker, segment: Segment) -> Committed:
        committed = super().finish(worker, segment)
        if spilled := self.spill_path(worker, self.passed - 1):
            worker.folder.storage.remove(spilled)
        return committed

    def spill_path(self, worker: Worker, barrier: int) -> str | None:
        """Where documents wait at a barrier, if they do. Before any stage, a local input is read again."""
        if barrier < 0 or self.reference:
            return None
        shard = self.shard
        is_quick = shard.format == "jsonl" and compression_suffix(shard.path) in ("", ".zst", ".gz")
        is_at_hand = is_quick and isinstance(storage_for(shard.path), LocalStorage)
        if is_at_hand and worker.job.barriers[barrier] == 0:
            return None
        return f"{shard_scratch(worker.folder, shard, worker.job.digest)}/{self.lineage.name(barrier)}.spill"


def read_again(
    context: Context, task: DedupSegmentTask, wanted: set[Place]
) -> Iterator[tuple[Place, TrackedDoc]]:
    """Yield some documents of a signed shard, as they were at its barrier.

    They come from its spill. If that has gone, only their lines go through the earlier stages again.
    """
    worker, lines, places = context.worker, frozenset(line for line, _ in wanted), Places()
    spilled, some = task.spill_path(worker, task.passed), task.shard._replace(only_lines=lines)
    source: Source
    if spilled and stamp_of(spilled):
        source, stages = SpillSource(worker, some, context.archives, spilled), list[NamedStage]()
    else:
        shard = task.shard if worker.job.keeps_state else some
        task = replace(task, set_aside=context.task.set_aside)
        source, stages = task.source_and_stages(worker, context.archives, shard)
    batches = source.read(all_parts)
    for stage in stages:
        batches = counted(worker, stage, batches, context.task.one_at_a_time)
    for batch in batches:
        worker.heartbeat[READ] = 0  # or the progress bar would say that none is kept
        for doc in batch.docs:
            if (place := places.next_for(doc)) in wanted:
                yield place, doc
    worker.beat(UNTIMED)


class SignatureSink(Sink):
    """Writes the signatures of the documents that reach a barrier, and spills the documents to scratch."""

    def __init__(self, worker: Worker, task: DedupSegmentTask, checkpoints: Checkpoints) -> None:
        super().__init__(worker, task.shard, checkpoints)
        stage = self._stage = worker.job.chain[worker.job.barriers[task.passed]]
        assert stage.corpus_step
        worker.load([stage])
        self._sign, self._set_aside = stage.corpus_step.signature, list(task.set_aside)
        self._signatures_path = worker.folder.signatures_path(task.lineage, task.passed)
        self._spill_path = task.spill_path(worker, task.passed)
        self._places, self._entries, self._spilled = Places(), list[Entry](), list[bytes]()

    def add(self, docs: list[TrackedDoc], account: Account) -> None:
        start = time.perf_counter_ns()
        self.worker.beat(1, 0, self._stage.place)
        try:
            for doc in with_heartbeat(self.worker, docs):
                place, signature = self._places.next_for(doc), self._sign(doc)
                if len(signature.keys) % KEY_BYTES:
                    raise ValueError(f"a signature's keys must be {KEY_BYTES} bytes each")
                if place[0]:  # what a function makes before it has read anything has no place in the corpus
                    signed = SignedDoc.of(place, own_id(doc), signature).encode()
                    self._entries.append((*place, text_hash(doc.text), signature.keys, signed))
        except (Exception, SystemExit) as error:
            raise StageError(self._stage.name, self.worker.heartbeat[LINE]) from error
        account.stage(self._stage.name).nanoseconds += time.perf_counter_ns() - start
        if self._spill_path and docs:
            self._spilled.append(spill(docs))

    def take_part(self) -> bytes:
        part = msgspec.msgpack.encode((self._entries, self._spilled))
        self._entries, self._spilled = [], []
        return part

    def commit(self, summary: InputSummary) -> Committed:
        folder, saved = self.worker.folder, list[tuple[object, ...]]()

        def entries() -> Iterator[list[Entry]]:
            for counts, parts in self.checkpoints.read(summary.checkpoints):
                offsets = []
                for part in parts:
                    signed, batches = msgspec.msgpack.decode(part, type=tuple[list[Entry], msgspec.Raw])
                    offsets.append(spilled.put(bytes(batches)))
                    yield sorted(signed)
                saved.append(tuple(Checkpoint.write(spilled, offsets, counts)))
                self.add_to_totals(counts)

        with folder.draft() as signatures_file, folder.draft() as spill_file:
            signatures, spilled = ArchiveWriter(signatures_file), ArchiveWriter(spill_file)
            may_be_reordered = self.worker.job.keeps_state
            write_signatures(
                signatures, sorted_on_disk(entries(), folder.workspace) if may_be_reordered else entries()
            )
            self.check_bad_lines()  # now, since the documents of a shard that fails mustn't win
            if self._spill_path:
                spilled.facts = {"checkpoints": saved, "checksums": summary[1:], "set_aside": self._set_aside}
                spilled.publish(self._spill_path)
            else:  # the rest is counted again with the input
                signatures.facts["nanoseconds"] = (
                    self.tally.stages.get(self._stage.name, StageTally()).nanoseconds,
                    self.tally.nanoseconds,
                )
            signatures.publish(self._signatures_path)
        return Committed()  # its rejected lines are warned of when its output is written


class SpillSource(Source):
    """Reads the documents that waited at a barrier, with what had been counted of them."""

    def __init__(self, worker: Worker, shard: Shard, archives: ArchiveReader, path: str) -> None:
        super().__init__(worker, shard)
        self._archives, self._path, self._facts = archives, path, archives.facts(path)
        self._checkpoints = [Checkpoint(*fields) for fields in self._facts["checkpoints"]]

    def parts(self) -> Iterator[Part]:
        places = [
            (number, offset) for number, saved in enumerate(self._checkpoints) for offset in saved.parts
        ]
        for number, place in enumerate(places):
            yield Part(number, 0, place, -(-self.shard.stamp.size // len(places)))

    def documents(self, part: Part, account: Account) -> Iterator[list[TrackedDoc]]:
        number, offset = part.content
        if offset == self._checkpoints[number].parts[0]:
            counts = self._checkpoints[number].read_counts(self._archives, self._path)
            self.worker.heartbeat[READ] += counts.tally.lines
            account.carry_over(*counts)
        batches = msgspec.msgpack.decode(self._archives.get(self._path, offset))
        return (unspill(batch, self.shard.only_lines) for batch in batches)

    def checksums(self) -> tuple[str, dict[str, str]]:
        checksum, file_checksums = self._facts["checksums"]
        return checksum, file_checksums
