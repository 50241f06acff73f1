"""Where a segment's batches come from: the base of all sources, and the source that reads a shard."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from shardrun.api.doc import TrackedDoc
from shardrun.api.errors import DamagedInput
from shardrun.formats.readers.base import Part, Rejected, Shard
from shardrun.formats.readers.registry import open_reader
from shardrun.formats.text_hash import lowest_hashes
from shardrun.job import Settings
from shardrun.output.evidence import SKETCH_SIZE
from shardrun.worker.batch import BATCH_CHARS, BATCH_DOCS, Account, Batch, Batches, own_id
from shardrun.worker.heartbeat import BETWEEN_STAGES, BYTES, READ
from shardrun.worker.worker import Worker

PartFilter = Callable[[Iterator[Part]], Iterator[Part]]


def all_parts(parts: Iterator[Part]) -> Iterator[Part]:
    return parts


class InputSummary(NamedTuple):
    """What is known of a shard once it has been read to its end."""

    checkpoints: int
    checksum: str
    file_checksums: dict[str, str]  # of its loose files


class Source:
    """Gives a shard's parts as batches. A subclass says what the parts are, and how to parse one."""

    def __init__(self, worker: Worker, shard: Shard) -> None:
        self.worker, self.shard = worker, shard
        self._parts = self._bytes_left = 0

    def parts(self) -> Iterator[Part]:
        raise NotImplementedError

    def documents(self, part: Part, account: Account) -> Iterator[list[TrackedDoc]]:
        """Yield a part's documents in batches, and enter in the account all that came before this segment."""
        raise NotImplementedError

    def checksums(self) -> tuple[str, dict[str, str]]:
        """The input's checksum and its loose files', once every part has been taken."""
        raise NotImplementedError

    def summary(self) -> InputSummary:
        return InputSummary(1 if self.worker.job.keeps_state else self._parts, *self.checksums())

    def read(self, choose: PartFilter) -> Batches:
        """Yield the batches of the parts that `choose` leaves to this worker."""
        worker = self.worker
        # A function that keeps state can't start in the middle, so its shard is one checkpoint.
        whole = Account(worker) if worker.job.keeps_state else None
        for part in choose(self._counted_parts()):
            worker.beat(BETWEEN_STAGES)
            account = whole or Account(worker, part.number)
            account.is_final = bool(whole) or (self._parts > 0 and self._bytes_left <= 0)
            batches = self.documents(part, account)
            docs = next(batches, [])
            for following in batches:  # one ahead, to know which is the last
                yield Batch(docs, account, part.number)
                docs = following
            yield Batch(docs, account, part.number, ends_part=True, ends_account=not whole)
            worker.heartbeat[BYTES] += part.file_bytes
        if whole:
            yield Batch([], whole, max(self._parts - 1, 0), ends_part=True, ends_account=True)

    def _counted_parts(self) -> Iterator[Part]:
        self._bytes_left = self.shard.stamp.size
        self.worker.beat(BETWEEN_STAGES)
        for part in self.parts():
            self._parts, self._bytes_left = self._parts + 1, self._bytes_left - part.file_bytes
            yield part


class InputSource(Source):
    """Reads a shard's file. The lines in `set_aside` are rejected unseen."""

    def __init__(
        self, worker: Worker, shard: Shard, set_aside: Mapping[int, Rejected], settings: Settings
    ) -> None:
        super().__init__(worker, shard)
        self._set_aside = set_aside
        self._reader = open_reader(shard, settings)
        self._reader.workspace = worker.folder.workspace if shard.only_lines is None else None
        self._fields = {"--id-key": [settings.id_key]} if settings.id_key != "id" else {}

    def parts(self) -> Iterator[Part]:
        return self._reader.wanted_parts()

    def documents(self, part: Part, account: Account) -> Iterator[list[TrackedDoc]]:
        docs, chars, set_aside = list[TrackedDoc](), 0, self._set_aside
        for row in self._reader.parse(part):
            if type(row) is not TrackedDoc:
                self._reject(account, row, None)  # type: ignore[arg-type]
            elif set_aside and row.history.origin.line in set_aside:
                self._reject(account, set_aside[row.history.origin.line], own_id(row))
            else:
                docs.append(row)
                if (chars := chars + len(row.text)) >= BATCH_CHARS or len(docs) == BATCH_DOCS:
                    yield self._entered(docs, account)
                    docs, chars = [], 0
        if docs:
            yield self._entered(docs, account)

    def _reject(self, account: Account, row: Rejected, doc_id: str | None) -> None:
        self.worker.heartbeat[READ] += 1
        account.reject(row, doc_id)

    def _entered(self, docs: list[TrackedDoc], account: Account) -> list[TrackedDoc]:
        self.worker.heartbeat[READ] += len(docs)
        account.count(account.tally.parsed, docs)
        account.look_for_fields(self._fields, docs)
        evidence = account.tally.evidence
        evidence.last_line = docs[-1].history.origin.line
        evidence.sketch = lowest_hashes(docs, SKETCH_SIZE, evidence.sketch)
        return docs

    def checksums(self) -> tuple[str, dict[str, str]]:
        reader = self._reader
        checksums = reader.checksum() if self.shard.only_lines is None else "", reader.file_checksums()
        if reader.stamp() != self.shard.stamp:
            raise DamagedInput("the file changed while the job was running")
        return checksums
