"""Where a segment's batches go: the base of all sinks, and the sink that writes a shard's output."""

import contextlib
import itertools
import time
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from shardrun.api import UsageError, lookup
from shardrun.api.doc import ANNOTATIONS_KEY, Doc, TrackedDoc, unseen_fields
from shardrun.api.errors import DamagedInput
from shardrun.formats.readers.base import Rejected, Shard, count_bad
from shardrun.formats.readers.registry import open_reader
from shardrun.formats.writers.encode import encode_all
from shardrun.formats.writers.files import Frame, folder_name, write_shard
from shardrun.output.commit import commit_shard
from shardrun.output.records import InputFile, Lineage, OutputFile, Receipt
from shardrun.output.tally import Tally, merge
from shardrun.worker.batch import REJECTED_TO_NAME, Account, Batches
from shardrun.worker.checkpoints import Checkpoint, Checkpoints, Counts
from shardrun.worker.heartbeat import BETWEEN_STAGES, KEPT
from shardrun.worker.source import InputSummary
from shardrun.worker.worker import Worker


class Committed(NamedTuple):
    """The result of a task that has committed its shard: the bad lines to warn of."""

    rejected: int = 0
    first_rejected: tuple[Rejected, ...] = ()


class Sink:
    """Saves batches as checkpoints, and then commits them. A subclass says how to do each."""

    def __init__(self, worker: Worker, shard: Shard, checkpoints: Checkpoints) -> None:
        self.worker, self.shard, self.checkpoints = worker, shard, checkpoints
        self.tally, self.first_rejected = Tally(), list[Rejected]()  # of the whole shard, as it is committed

    def add(self, docs: list[TrackedDoc], account: Account) -> None:
        raise NotImplementedError

    def take_part(self) -> bytes:
        """Encode what has been added since the last call, for the checkpoint."""
        raise NotImplementedError

    def commit(self, summary: InputSummary) -> Committed:
        """Make the shard's lasting files from its checkpoints."""
        raise NotImplementedError

    def write(self, batches: Batches, is_shared: bool) -> None:
        """Pull the batches through the stages, and save one checkpoint for each account."""
        start = time.perf_counter_ns()
        for first in batches:
            account, parts = first.account, []
            publish = is_shared or not account.is_final
            with self.checkpoints.writing(account.number, publish) as archive:
                for batch in itertools.chain([first], batches):
                    self.add(batch.docs, account)
                    self.worker.beat(BETWEEN_STAGES)
                    self.worker.heartbeat[KEPT] += len(batch.docs)
                    if batch.ends_part:
                        parts.append(archive.put(self.take_part()))
                    if batch.ends_account:
                        break
                account.examples.finish()
                account.tally.nanoseconds += time.perf_counter_ns() - start
                start = time.perf_counter_ns()
                counts = Counts(account.tally, account.first_rejected, account.ledger.take())
                archive.facts["checkpoint"] = tuple(Checkpoint.write(archive, parts, counts))

    def add_to_totals(self, counts: Counts) -> None:
        merge(self.tally, counts.tally)
        self.first_rejected += counts.first_rejected[: REJECTED_TO_NAME - len(self.first_rejected)]

    def check_bad_lines(self) -> None:
        """Fail the shard if too many of its lines aren't documents."""
        job, bad = self.worker.job, count_bad(self.tally.rejected)
        mostly_bad = bad > self.tally.parsed.docs
        if mostly_bad or (job.strict and bad):
            first = self.first_rejected[0]
            cause = (
                open_reader(self.shard, job.settings).diagnose() if mostly_bad else "--strict allows none."
            )
            raise DamagedInput(
                f"{bad:,} of {self.tally.lines:,} lines were rejected. {cause} ".replace("  ", " ")
                + f"The first is line {first.line:,}: {first.message}"
            )


class OutputSink(Sink):
    """Writes a shard's files in data/, its ledger and its receipt."""

    def __init__(
        self, worker: Worker, shard: Shard, checkpoints: Checkpoints, lineage: Lineage | None
    ) -> None:
        super().__init__(worker, shard, checkpoints)
        settings = worker.job.settings
        self._lineage, self._settings = lineage, settings
        self._records: defaultdict[str, list[bytes]] = defaultdict(list)  # by their folder below data/
        named = {
            "--keep-fields": settings.keep_fields,
            "--drop-fields": settings.drop_fields,
            "--split-by": [settings.split_by] if settings.split_by else [],
        }
        not_in_meta = {settings.text_key, settings.id_key, ANNOTATIONS_KEY}
        self._fields = {option: sorted({*names} - not_in_meta) for option, names in named.items() if names}

    def add(self, docs: list[TrackedDoc], account: Account) -> None:
        account.keep(docs)
        account.look_for_fields(self._fields, docs)
        account.examples.kept(docs)
        try:
            records = encode_all(docs, self._settings)
        except TypeError as error:
            raise UsageError(f"what a stage puts in `meta` must be JSON: {error}") from None
        if self._settings.split_by:
            for doc, record in zip(docs, records, strict=True):
                self._records[folder_name(self._label(doc, self._settings.split_by))].append(record)
        elif records:
            self._records[""] += records

    def _label(self, doc: TrackedDoc, field: str) -> object:
        label = lookup(doc, "id" if field == self._settings.id_key else field)
        return lookup(Doc("", "", "", unseen_fields(doc)), field) if label is None else label

    def take_part(self) -> bytes:
        frames = [
            Frame.of(folder, records, self._settings.output_format)
            for folder, records in self._records.items()
        ]
        self._records.clear()
        return msgspec.msgpack.encode(frames)

    def commit(self, summary: InputSummary) -> Committed:
        job, folder, shard = self.worker.job, self.worker.folder, self.shard

        def frames() -> Iterator[Frame]:
            for counts, parts in self.checkpoints.read(summary.checkpoints):
                self.add_to_totals(counts)
                ledger.write(counts.ledger)
                for part in parts:
                    yield from msgspec.msgpack.decode(part, type=list[Frame])

        with contextlib.ExitStack() as stack:
            ledger = stack.enter_context(folder.draft())
            written = write_shard(
                frames(),
                shard,
                job.settings,
                self.worker.masker.text,
                lambda: stack.enter_context(folder.draft()),
            )
            self.check_bad_lines()
            outputs, drafts = [], {}
            for below, draft, schema in written:
                suffix = f".{job.settings.output_format}"
                outputs.append(OutputFile(below, suffix, draft.finish(), draft.checksum, schema))
                drafts[folder.output_path(shard.key, outputs[-1])] = draft.path
            if has_ledger := ledger.tell():
                ledger.finish()
                drafts[folder.ledger_path(shard.key)] = ledger.path
            receipt = Receipt(
                key=shard.key,
                job=job.digest,
                input_path=shard.path,
                input_format=shard.format,
                input_stamp=shard.stamp,
                input_checksum=summary.checksum,
                outputs=outputs,
                ledger_checksum=ledger.checksum if has_ledger else None,
                tally=self.tally,
                first_rejected=self.first_rejected,
                only_lines=None if shard.only_lines is None else sorted(shard.only_lines),
                files={name: InputFile(stamp, summary.file_checksums[name]) for name, stamp in shard.files},
                versions=job.versions,
                lineage=self._lineage,
            )
            commit_shard(folder, receipt, drafts)
        return Committed(count_bad(self.tally.rejected), tuple(self.first_rejected))
