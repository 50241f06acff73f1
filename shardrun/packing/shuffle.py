"""The shuffle: every copy of a document gets a random key, and the output is in the order of the keys.

A bucket holds a range of keys. Rounds of tasks divide each bucket that is too big to sort in memory, and
every round reads each row once. The order doesn't depend on where the buckets begin and end.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from shardrun.packing.keys import random_keys
from shardrun.packing.mix import Draw
from shardrun.packing.rows import Rows, runs
from shardrun.storage.archive import ArchiveReader, ArchiveWriter, is_whole, read_facts
from shardrun.storage.checksum import checksum_of
from shardrun.worker.heartbeat import BETWEEN_STAGES, BYTES
from shardrun.worker.phases import Phases
from shardrun.worker.worker import Task, Worker

BUCKET_BYTES = 64 << 20  # the most to sort at once, and to buffer while dividing
MOST_DIVISIONS = 128  # of a bucket in one round
_TASK_BYTES = 1 << 30
_KEYS = 1 << 63


class Piece(NamedTuple):
    """The rows of one bucket in one archive, whose facts list their blobs under `name`."""

    path: str
    name: str
    memory: int

    def read(self, archives: ArchiveReader) -> Iterator[Rows]:
        for offset in archives.facts(self.path)[self.name]:
            yield Rows.decode(archives.get(self.path, offset))


class SpilledPiece(NamedTuple):
    """The rows of one split in a shard's spill, which have yet to be drawn and given keys."""

    piece: Piece
    shard_number: int
    shard_key: str
    draw: Draw
    seed: int | None  # None keeps the input's order. A row's key is then the memory of all before it.
    memory_before: int

    @property
    def memory(self) -> int:
        return self.piece.memory

    def read(self, archives: ArchiveReader) -> Iterator[Rows]:
        before = self.memory_before
        for spilled in self.piece.read(archives):
            copies = self.draw.copies(spilled.table, self.shard_key)
            memory = copies * spilled.table["memory"]
            starts, before = before + memory.cumsum() - memory, before + int(memory.sum())
            for copy in range(copies.max()):
                rows = spilled.take(places := np.flatnonzero(copies > copy))
                rows.table["shard"] = self.shard_number
                if self.seed is None:
                    rows.table["key"] = starts[places] + copy * rows.table["memory"]
                else:
                    keys = random_keys(rows.table["line"], "order", self.seed, self.shard_key, copy)
                    rows.table["key"] = keys % np.uint64(_KEYS)
                yield rows


class Bucket(Struct):
    """The rows of a split whose keys are from `first` to `last`, with both."""

    split: str
    first: int
    last: int
    pieces: list[Piece] = []
    bytes: int = 0  # of the contents
    longest: int = 0  # the bytes of the longest content
    docs: int = 0

    @property
    def memory(self) -> int:
        return sum(piece.memory for piece in self.pieces)

    @property
    def is_sortable(self) -> bool:
        return self.memory <= BUCKET_BYTES or self.docs == 1 or self.first == self.last

    def sorted_rows(self) -> Rows:
        with ArchiveReader() as archives:
            rows = Rows.join(rows for piece in self.pieces for rows in piece.read(archives))
        return rows.take(np.lexsort([rows.table[column] for column in ("line", "shard", "key")]))


@dataclass(frozen=True)
class DivideTask(Task):
    """Divides some pieces' rows into buckets of `width` keys each, from `first`, in one archive at `path`."""

    pieces: Sequence[Piece | SpilledPiece]
    first: int
    width: int

    def run(self, worker: Worker) -> None:
        offsets, totals = defaultdict(list), defaultdict[str, list[int]](lambda: [0, 0, 0, 0])
        with ArchiveReader() as archives, worker.folder.draft() as draft:
            archive = ArchiveWriter(draft)
            for buffer in self._buffers(worker, archives):
                numbers = (buffer.table["key"] - np.uint64(self.first)) // np.uint64(self.width)
                order = np.argsort(numbers, kind="stable")
                for start, end in runs(numbers[order]):
                    name, rows = str(numbers[order[start]]), buffer.take(order[start:end])
                    offsets[name].append(archive.put(rows.encode()))
                    memory, content, longest, docs = totals[name]
                    totals[name] = [
                        memory + int(rows.table["memory"].sum()),
                        content + int(rows.table["bytes"].sum()),
                        max(longest, int(rows.table["bytes"].max())),
                        docs + end - start,
                    ]
                buffer.contents.clear()  # before the next is loaded
            archive.facts = {"totals": dict(totals), **offsets}
            archive.publish(self.path)

    def _buffers(self, worker: Worker, archives: ArchiveReader) -> Iterator[Rows]:
        waiting, memory = [], 0
        for piece in self.pieces:
            for rows in piece.read(archives):
                worker.beat(BETWEEN_STAGES)
                waiting.append(rows)
                memory += (added := int(rows.table["memory"].sum()))
                worker.heartbeat[BYTES] += added
                if memory >= BUCKET_BYTES:
                    buffer, waiting, memory = Rows.join(waiting), [], 0
                    yield buffer
        yield Rows.join(waiting)


class Shuffle:
    """Runs the rounds. `name` stands for all that shapes the order, so that a later run can go on."""

    def __init__(self, phases: Phases, name: str) -> None:
        self._phases, self._folder, self._name = phases, phases.folder, name
        self._scratch = f"{self._folder.scratch}/shuffle"

    def run(self, spilled: dict[str, list[SpilledPiece]], is_shuffled: bool) -> list[Bucket]:
        """Take each split's pieces to buckets that can be sorted. Each split's buckets are in order."""
        saved = f"{self._scratch}/{self._name}.json"
        buckets = None if self._phases.corrupt else self._folder.load(saved, list[Bucket])
        if buckets is None:
            wholes = []
            for split, pieces in spilled.items():
                keys = _KEYS if is_shuffled else sum(piece.memory for piece in pieces)
                if pieces:
                    wholes.append((Bucket(split, 0, keys - 1), pieces))
            buckets = self._divide(wholes)
        while True:
            self._folder.save(saved, buckets)
            self._remove_all_but({saved, *(piece.path for bucket in buckets for piece in bucket.pieces)})
            if not (too_big := [bucket for bucket in buckets if not bucket.is_sortable]):
                return buckets
            buckets = [bucket for bucket in buckets if bucket.is_sortable]
            buckets += self._divide([(bucket, bucket.pieces) for bucket in too_big])
            buckets.sort(key=lambda bucket: (bucket.split, bucket.first))

    def _divide(self, wholes: Sequence[tuple[Bucket, Sequence[Piece | SpilledPiece]]]) -> list[Bucket]:
        """Run one round."""
        total = sum(piece.memory for _, pieces in wholes for piece in pieces)
        task_bytes = max(BUCKET_BYTES, min(_TASK_BYTES, total // (2 * self._phases.slots)))
        planned = [(whole, self._tasks(whole, pieces, task_bytes)) for whole, pieces in wholes]
        every = [task for _, tasks in planned for task in tasks]
        are_done = self._folder.storage.map(is_whole, [task.path for task in every])
        self._phases.run_all(
            "Shuffling", [task for task, is_done in zip(every, are_done, strict=True) if not is_done]
        )
        return [bucket for whole, tasks in planned for bucket in self._buckets(whole, tasks)]

    def _tasks(
        self, whole: Bucket, pieces: Sequence[Piece | SpilledPiece], task_bytes: int
    ) -> list[DivideTask]:
        groups, memory = defaultdict(list), 0
        for piece in pieces:
            groups[memory // task_bytes].append(piece)
            memory += piece.memory
        divisions = min(MOST_DIVISIONS, math.ceil(1.25 * memory / BUCKET_BYTES))  # with room for chance
        width = -(-(whole.last + 1 - whole.first) // divisions)
        tasks = []
        for group in groups.values():
            path = f"{self._scratch}/{checksum_of(ascii([self._name, whole.first, width, group]))}"
            tasks.append(
                DivideTask(path, path, sum(piece.memory for piece in group), group, whole.first, width)
            )
        return tasks

    def _buckets(self, whole: Bucket, tasks: list[DivideTask]) -> list[Bucket]:
        buckets: dict[int, Bucket] = {}
        every = self._folder.storage.map(read_facts, [task.path for task in tasks])
        for task, facts in zip(tasks, every, strict=True):
            for name, (memory, content, longest, docs) in facts["totals"].items():
                first = whole.first + int(name) * task.width
                last = min(first + task.width - 1, whole.last)
                bucket = buckets.setdefault(first, Bucket(whole.split, first, last))
                bucket.pieces.append(Piece(task.path, name, memory))
                bucket.bytes, bucket.docs = bucket.bytes + content, bucket.docs + docs
                bucket.longest = max(bucket.longest, longest)
        return [buckets[first] for first in sorted(buckets)]

    def _remove_all_but(self, wanted: set[str]) -> None:
        storage = self._folder.storage
        found = {f"{self._scratch}/{name}" for name, _ in storage.walk(self._scratch)}
        list(storage.map(storage.remove, found - wanted))
