"""Checkpoints: finished parts, which wait in scratch until their shard is whole. A crash loses none."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import msgspec

from shardrun.formats.readers.base import Rejected, Shard
from shardrun.output.folder import OutputFolder
from shardrun.output.tally import Tally
from shardrun.storage.archive import ArchiveReader, ArchiveWriter, is_intact
from shardrun.storage.checksum import checksum_of
from shardrun.storage.json_text import dumps, loads


class Counts(NamedTuple):
    """What a checkpoint has besides its parts."""

    tally: Tally
    first_rejected: list[Rejected]
    ledger: bytes  # zstd frames


class Checkpoint(NamedTuple):
    """A checkpoint in an archive, as the offsets of its blobs."""

    parts: list[int]  # each as its sink encoded it
    counts: int
    ledger: int

    @classmethod
    def write(cls, archive: ArchiveWriter, parts: list[int], counts: Counts) -> "Checkpoint":
        return cls(parts, archive.put(dumps(msgspec.to_builtins(counts[:2]))), archive.put(counts.ledger))

    def read_counts(self, archives: ArchiveReader, path: str) -> Counts:
        counts = msgspec.convert(loads(archives.get(path, self.counts)), tuple[Tally, list[Rejected]])
        return Counts(*counts, archives.get(path, self.ledger))


def scratch_name(shard: Shard, job_digest: str) -> str:
    """The name of a shard's folder in scratch. It changes with the job and the input, so nothing is stale."""
    return checksum_of(
        dumps([job_digest, shard.key, shard.path, *shard.stamp, sorted(shard.only_lines or ())])
    )


def shard_scratch(folder: OutputFolder, shard: Shard, job_digest: str) -> str:
    return f"{folder.scratch}/shards/{scratch_name(shard, job_digest)}"


class Checkpoints:
    """The checkpoints of one shard in one segment, by number. `cleanup` removes its drafts."""

    def __init__(self, folder: OutputFolder, path: str, cleanup: contextlib.ExitStack) -> None:
        self._folder, self._path, self._cleanup = folder, path, cleanup
        self._archives = cleanup.enter_context(ArchiveReader())
        self._unpublished: dict[int, str] = {}
        self._are_any_published = False

    def intact(self, check: bool = True) -> set[int]:
        """The numbers of the published checkpoints. With `check`, each is read to make sure."""
        numbers = [int(name) for name, _ in self._folder.storage.walk(self._path)]
        return {number for number in numbers if not check or is_intact(f"{self._path}/{number}")}

    @contextlib.contextmanager
    def writing(self, number: int, publish: bool) -> Iterator[ArchiveWriter]:
        """Write a checkpoint. One that is about to be committed needn't be published."""
        archive = ArchiveWriter(self._folder.draft())
        with contextlib.ExitStack() as stack:
            (stack if publish else self._cleanup).enter_context(archive.draft)
            yield archive
            if publish:
                archive.publish(f"{self._path}/{number}")
            else:
                self._unpublished[number] = archive.finish()

    def read(self, count: int) -> Iterator[tuple[Counts, Iterable[bytes]]]:
        """Yield each checkpoint's counts and parts, in order."""
        for number in range(count):
            self._are_any_published |= number not in self._unpublished
            path = self._unpublished.get(number, f"{self._path}/{number}")
            checkpoint = Checkpoint(*self._archives.facts(path)["checkpoint"])
            parts = map(self._archives.get, [path] * len(checkpoint.parts), checkpoint.parts)
            yield checkpoint.read_counts(self._archives, path), parts

    def clear(self) -> None:
        if self._are_any_published:
            self._folder.storage.remove_tree(self._path)


def sweep_stale(folder: OutputFolder, wanted: set[str]) -> None:
    """Clear away what a killed run left, but for these shards' folders and the stages' caches."""
    stale = []
    for name, _ in folder.storage.walk(folder.scratch):
        kind, _, below = name.partition("/")
        if not below or (kind in ("shards", "queues") and below.partition("/")[0] not in wanted):
            stale.append(f"{folder.scratch}/{name}")
    list(folder.storage.map(lambda path: folder.storage.remove(path, up_to=folder.scratch), stale))
