"""The engine's one loop. A job is a list of segments, and a segment is a source, some stages and a sink."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from shardrun.formats.readers.base import Part, Shard
from shardrun.formats.readers.names import LOOSE_FORMATS
from shardrun.recipe.chain import NamedStage
from shardrun.worker.chain import counted
from shardrun.worker.checkpoints import Checkpoints, shard_scratch
from shardrun.worker.heartbeat import BYTES, UNTIMED
from shardrun.worker.part_queue import PartQueue, Sharing
from shardrun.worker.sink import Committed, OutputSink, Sink
from shardrun.worker.source import InputSource, InputSummary, PartFilter, Source, all_parts
from shardrun.worker.worker import Task, Worker


class Segment(NamedTuple):
    source: Source
    stages: Sequence[NamedStage]
    sink: Sink


@dataclass(frozen=True)
class SegmentTask(Task):
    """Takes a shard through one segment. Unless a subclass says otherwise, that is the whole job.

    A big shard gets a task for each worker that shares it, and then one more, with its `summary`, to commit.
    """

    shard: Shard
    sharing: Sharing | None = None
    summary: InputSummary | None = None

    runs_stages = True

    @classmethod
    def of(cls, shard: Shard, **fields: Any) -> Self:
        return cls(shard.key, shard.path, shard.stamp.size, shard, **fields)

    def segment(self, worker: Worker, cleanup: contextlib.ExitStack) -> Segment:
        return Segment(
            InputSource(worker, self.shard, self.set_aside, worker.job.settings),
            worker.job.chain,
            OutputSink(worker, self.shard, self.checkpoints(worker, "output", cleanup), lineage=None),
        )

    def files_to_read(self, worker: Worker) -> list[str]:
        """The files that are worth downloading ahead."""
        return [] if self.shard.format in (*LOOSE_FORMATS, "manifest") else [self.shard.path]

    def run(self, worker: Worker) -> Committed | InputSummary | None:
        """Process and commit the shard. If it is shared, only process; its reader returns the summary."""
        with contextlib.ExitStack() as cleanup:
            segment = self.process(worker, cleanup)
            worker.beat(UNTIMED)
            if self.sharing:
                return segment.source.summary() if self.sharing.is_reader else None
            return self.finish(worker, segment)

    def process(self, worker: Worker, cleanup: contextlib.ExitStack, resume: bool = True) -> Segment:
        """Stream this task's parts through the stages, into checkpoints."""
        source, stages, sink = segment = self.segment(worker, cleanup)
        choose_parts = self._own_parts(worker, source, sink.checkpoints, cleanup) if resume else all_parts

        batches = source.read(choose_parts)
        for stage in stages:
            batches = counted(worker, stage, batches, self.one_at_a_time)
        sink.write(batches, is_shared=bool(self.sharing))
        return segment

    def finish(self, worker: Worker, segment: Segment) -> Committed:
        """Commit the shard. In a bundle this runs in a thread, while the next shard is processed."""
        committed = segment.sink.commit(self.summary or segment.source.summary())
        segment.sink.checkpoints.clear()
        return committed

    def checkpoints(self, worker: Worker, name: str, cleanup: contextlib.ExitStack) -> Checkpoints:
        scratch = shard_scratch(worker.folder, self.shard, worker.job.digest)
        return Checkpoints(worker.folder, f"{scratch}/{name}", cleanup)

    def _own_parts(
        self, worker: Worker, source: Source, checkpoints: Checkpoints, cleanup: contextlib.ExitStack
    ) -> PartFilter:
        """Choose this task's parts: those that have no checkpoint yet, and that no other worker takes."""

        def unfinished(parts: Iterator[Part]) -> Iterator[Part]:
            done = set() if worker.job.keeps_state else checkpoints.intact(check=not self.summary)
            if self.summary and len(done) == self.summary.checkpoints:
                return  # the sharing workers have lost no part, so the file needn't be read again
            for part in parts:
                if part.number not in done:
                    yield part
                elif not self.summary:
                    worker.heartbeat[BYTES] += part.file_bytes

        if not self.sharing:
            return unfinished
        queue = PartQueue(worker.folder.workspace, self.sharing, type(source).__name__)
        if not self.sharing.is_reader:
            return lambda _: queue.take(on_wait=lambda: worker.beat(UNTIMED))
        cleanup.enter_context(queue.opened())
        return lambda parts: queue.share(unfinished(parts))
