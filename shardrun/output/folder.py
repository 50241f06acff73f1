"""The output folder: where each file lies, and how its records are read and saved."""

import contextlib
import functools
import os
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from shardrun.api import UsageError
from shardrun.api.files import Draft
from shardrun.formats.readers.base import Shard
from shardrun.formats.readers.names import split_name
from shardrun.formats.schema import needs_rewriting
from shardrun.output import ledger
from shardrun.output.migration import job_from_format_1
from shardrun.output.records import FORMAT, JobRecord, Lineage, OutputFile, PlanRecord, Receipt
from shardrun.output.tally import merge
from shardrun.storage import Stamp, Storage, locate, storage_for
from shardrun.storage.checksum import checksum_of
from shardrun.storage.json_text import dumps, loads
from shardrun.storage.urls import is_url

STATE = ".shardrun"
PACK_RECORD = f"{STATE}/pack.json"  # a folder that `pack` wrote has it, in place of job.json
REPORTS = ("report.json", "report.md", "report.html")

_TEMPORARY_SUFFIX = ".shardrun-temporary"  # by which workers, too, know such a folder

Record = TypeVar("Record")


class OutputFolder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.root = locate(os.fspath(path))
        self.data = f"{self.root}/data"
        self.state = f"{self.root}/{STATE}"
        self.scratch = f"{self.state}/scratch"
        self.hashes = f"{self.state}/hashes"
        self.scores = f"{self.state}/scores"
        self.staging = f"{self.state}/staging"
        self.is_temporary = self.root.endswith(_TEMPORARY_SUFFIX)
        self._job_path, self._plan_path = f"{self.state}/job.json", f"{self.state}/plan.json"
        self._holds_lock = False
        self._saved: dict[str, bytes] = {}  # the job and the plan, as the lock's holder last saved them

    # Files.

    @property
    def storage(self) -> Storage:
        """The folder's storage. It isn't kept, since an input's URL may yet bring the bucket's login."""
        return storage_for(self.root)

    @functools.cached_property
    def workspace(self) -> Path:
        return self.storage.workspace(self.scratch)

    def draft(self) -> Draft:
        return Draft(self.workspace, is_lasting=not self.is_temporary)

    def write(self, path: str, content: bytes, durable: bool = True) -> Stamp:
        with self.draft() as draft:
            draft.write(content)
            draft.finish(durable)
            return self.storage.publish(draft.path, path)

    def read(self, path: str) -> bytes | None:
        if path in self._saved:
            return self._saved[path]
        try:
            with self.storage.open(path) as file:
                return file.read()
        except (FileNotFoundError, NotADirectoryError):
            return None

    def save(self, path: str, record: Any) -> None:
        self._saved.pop(path, None)  # a write that is interrupted may yet have arrived
        self.write(path, content := _encoded(record))
        if self._holds_lock and path in (self._job_path, self._plan_path):
            self._saved[path] = content

    def load(self, path: str, kind: type[Record]) -> Record | None:
        """Read a record. None if its file is missing or damaged."""
        content = self.read(path) or b""
        try:
            try:
                return msgspec.json.decode(content, type=kind)
            except msgspec.DecodeError:  # msgspec refuses the half surrogate pairs of an undecodable path
                return msgspec.convert(loads(content), kind)
        except (ValueError, msgspec.ValidationError):
            return None

    def sweep(self) -> None:
        self.storage.remove_tree(self.scratch)
        vars(self).pop("workspace", None)

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            try:
                stack.enter_context(self.storage.lock(f"{self.state}/lock"))
            except BlockingIOError:
                raise UsageError(
                    f"Another shardrun is running in {self.root}. Wait for it, or stop it."
                ) from None
            self._holds_lock = True
            try:
                self.remember_files()
                yield
            finally:
                self._holds_lock, self._saved = False, {}
                self.forget_files()

    def remember_files(self) -> None:
        """List the folder once for what follows. The caller holds the lock, and no task is running."""
        self.storage.remember([self.data, self.state])

    def forget_files(self) -> None:
        """Stop trusting the listing, since others may write in the folder from now on."""
        self.storage.refresh(self.root)

    @property
    def is_running(self) -> bool:
        return self.storage.is_locked(f"{self.state}/lock")

    # The job.

    def find_job(self) -> JobRecord | None:
        path = self._job_path
        if path not in self._saved and self.storage.stamp(path) is None:
            return None
        stored = self.load(path, dict) or {}
        version = stored.get("format")
        if isinstance(version, int) and version > FORMAT:
            raise UsageError(f"{self.root} has format {version}, from a later shardrun. Upgrade to open it.")
        try:
            return msgspec.convert(job_from_format_1(stored) if version == 1 else stored, JobRecord)
        except (msgspec.ValidationError, KeyError, TypeError):
            raise UsageError(f"{path} is damaged. Remove it, and run the job's command again.") from None

    def job(self) -> JobRecord:
        job = self.find_job()
        if job is None and self.storage.stamp(f"{self.root}/{PACK_RECORD}"):
            raise UsageError(f"{self.root} is the output of `shardrun pack`. Its pack.json describes it.")
        if job is None:
            raise UsageError(f"{self.root} is not the output folder of a shardrun job.")
        return job

    def cleaning_job(self) -> JobRecord:
        """The job, for a command that asks what it dropped."""
        if (job := self.job()).settings.profile:
            raise UsageError(
                f"{self.root} is a profile, which drops nothing. Give the output of `shardrun run`."
            )
        return job

    def save_job(self, job: JobRecord) -> None:
        self.save(self._job_path, job)

    def plan(self) -> PlanRecord:
        return self.load(self._plan_path, PlanRecord) or PlanRecord()

    def save_plan(self, plan: PlanRecord) -> None:
        self.save(self._plan_path, plan)

    def update_plan(self, **changes: Any) -> None:
        self.save_plan(msgspec.structs.replace(self.plan(), **changes))

    # Shards. Their records are named by a hash, since a key may hold anything.

    def receipt_path(self, key: str) -> str:
        return f"{self.state}/receipts/{checksum_of(key)}.json"

    def ledger_path(self, key: str) -> str:
        return f"{self.state}/ledgers/{checksum_of(key)}{ledger.SUFFIX}"

    def signatures_path(self, lineage: Lineage, barrier: int) -> str:
        return f"{self.hashes}/{lineage.name(barrier)}.signatures"

    def verdicts_path(self, lineage: Lineage, barrier: int) -> str | None:
        return f"{self.hashes}/{lineage.name(barrier + 1)}.verdicts" if lineage.verdicts[barrier] else None

    def hash_paths(self, lineage: Lineage | None) -> Iterator[str]:
        """Yield a shard's files of signatures and verdicts, at every barrier that it has passed."""
        if lineage:
            for barrier in range(len(lineage.verdicts)):
                yield from self.hash_paths_at(lineage, barrier)

    def hash_paths_at(self, lineage: Lineage, barrier: int) -> Iterator[str]:
        return filter(None, [self.signatures_path(lineage, barrier), self.verdicts_path(lineage, barrier)])

    @staticmethod
    def output_name(key: str, output: OutputFile) -> str:
        return f"{output.folder}{key}{output.suffix}"

    def output_path(self, key: str, output: OutputFile) -> str:
        return f"{self.data}/{self.output_name(key, output)}"

    def output_shards(self, receipt: Receipt) -> Iterator[Shard]:
        """A shard's outputs as inputs, each with its path for a key."""
        for output in receipt.outputs:
            path = self.output_path(receipt.key, output)
            yield Shard(path, path, self.storage.stamp(path) or output.stamp, split_name(path)[1] or "jsonl")

    def receipt(self, key: str) -> Receipt | None:
        return self.load(self.receipt_path(key), Receipt)

    def save_receipt(self, receipt: Receipt) -> None:
        path, content = self.receipt_path(receipt.key), _encoded(receipt)
        stamp = self.write(path, content)
        if is_url(self.root):  # the run's end reads every receipt, and needn't wait for the store again
            self._local_copy(path, stamp).write_bytes(content)

    def _local_copy(self, path: str, stamp: Stamp | None) -> Path:
        return self.workspace / checksum_of(f"{path} {stamp}")

    def receipts(self) -> Iterator[Receipt]:
        """Yield the receipts in a fixed order. Their outputs needn't be intact."""
        folder = f"{self.state}/receipts"

        def load(file: tuple[str, Stamp | None]) -> Receipt | None:
            path = f"{folder}/{file[0]}"
            if self._holds_lock and is_url(self.root):
                with contextlib.suppress(OSError, msgspec.DecodeError):
                    return msgspec.json.decode(self._local_copy(path, file[1]).read_bytes(), type=Receipt)
            return self.load(path, Receipt)

        yield from filter(None, self.storage.map(load, sorted(self.storage.walk(folder))))

    def finished(self) -> Iterator[Receipt]:
        """The receipts that describe what is in data/ now, but for those that a barrier may yet change.

        The first one's tally also has what was counted over the whole corpus.
        """
        digest, listing, plan = self.job().digest, self.listing(), self.plan()
        is_first = True
        for receipt in self.receipts():
            is_current = (
                receipt.job == digest and plan.due.get(receipt.key, receipt.lineage) == receipt.lineage
            )
            is_current &= not any(needs_rewriting(output.schema, plan.layout) for output in receipt.outputs)
            if is_current and self.is_intact(receipt, listing):
                if is_first:
                    merge(receipt.tally, plan.tally)
                is_first = False
                yield receipt

    def is_complete(self) -> bool:
        done, plan = {receipt.key for receipt in self.finished() if not receipt.outdated}, self.plan()
        return done == set(plan.keys) and not plan.failures

    def listing(self) -> dict[str, Stamp | None]:
        return dict(self.storage.walk(self.data))

    def is_intact(self, receipt: Receipt, listing: Mapping[str, Stamp | None]) -> bool:
        """Whether a shard's outputs are as written. `listing` has the stamps that needn't be asked for."""
        for output in receipt.outputs:
            path = self.output_path(receipt.key, output)
            stamp = listing.get(self.output_name(receipt.key, output)) or self.storage.stamp(path)
            if not output.is_intact(path, stamp):
                return False
        return not receipt.damaged

    def ledger_rows(self, receipt: Receipt) -> Iterator[ledger.LedgerRow]:
        if receipt.ledger_checksum:
            with self.storage.open(self.ledger_path(receipt.key)) as file:
                yield from ledger.read_ledger(file)

    def files(self, receipt: Receipt) -> dict[str, str]:
        """The checksums of the files that a receipt names, by path."""
        ledger = {self.ledger_path(receipt.key): receipt.ledger_checksum} if receipt.ledger_checksum else {}
        return ledger | {self.output_path(receipt.key, output): output.checksum for output in receipt.outputs}


def _encoded(record: Any) -> bytes:
    return dumps(msgspec.to_builtins(record))


@contextlib.contextmanager
def temporary_folder() -> Iterator[OutputFolder]:
    """A private output folder that is removed after the block. It needs no syncs, and no reports to read."""
    with tempfile.TemporaryDirectory(prefix="shardrun-", suffix=_TEMPORARY_SUFFIX) as path:
        yield OutputFolder(path)
