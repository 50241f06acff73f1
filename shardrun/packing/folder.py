"""A packed folder: its record, its files' receipts, and which of its files are not shardrun's to touch."""

import re
from collections.abc import Iterable, Mapping

from shardrun.api import UsageError
from shardrun.api.files import Draft
from shardrun.formats.readers.base import Shard
from shardrun.output.folder import PACK_RECORD, OutputFolder
from shardrun.output.records import OutputFile
from shardrun.output.verify import damaged_files
from shardrun.packing.formats import SUFFIXES
from shardrun.packing.records import FORMAT, FileReceipt, PackRecord, summaries
from shardrun.packing.rows import SPLITS
from shardrun.storage import identity_of, stamp_of
from shardrun.terminal import some

_EVERY_SUFFIX = "|".join(re.escape(suffix) for suffixes in SUFFIXES.values() for suffix in suffixes)
_PACKED_NAME = re.compile(rf"\d{{5,}}({_EVERY_SUFFIX})")
_ORIGINS = ".shardrun/origins/"


class PackedFolder:
    def __init__(self, folder: OutputFolder) -> None:
        self._folder, self._storage, self.root = folder, folder.storage, folder.root
        self.summary_path = f"{folder.root}/pack.json"
        self._record_path, self._receipts = f"{folder.root}/{PACK_RECORD}", f"{folder.state}/packed"

    def exists(self) -> bool:
        """Whether `pack` has begun to work in the folder."""
        return bool(self._storage.stamp(self._record_path))

    def record(self) -> PackRecord | None:
        version = (self._folder.load(self._record_path, dict) or {}).get("format")
        if isinstance(version, int) and version > FORMAT:
            raise UsageError(f"{self.root} was packed by a later shardrun. Upgrade to open it.")
        return self._folder.load(self._record_path, PackRecord)

    def save_record(self, record: PackRecord) -> None:
        self._folder.save(self._record_path, record)

    def receipt(self, name: str) -> FileReceipt | None:
        return self._folder.load(f"{self._receipts}/{name}.json", FileReceipt)

    def save_receipt(self, receipt: FileReceipt) -> None:
        self._folder.save(f"{self._receipts}/{receipt.name}.json", receipt)

    def receipts(self) -> list[FileReceipt]:
        """The receipts, in the order of their names. Their files needn't be intact."""
        names = sorted(name.removesuffix(".json") for name, _ in self._storage.walk(self._receipts))
        return list(filter(None, self._storage.map(self.receipt, names)))

    def path(self, receipt: FileReceipt, output: OutputFile) -> str:
        return f"{self.root}/{output.folder}{receipt.name}{output.suffix}"

    def is_intact(self, receipt: FileReceipt) -> bool:
        files = ((output, self.path(receipt, output)) for output in receipt.outputs)
        return not receipt.damaged and all(output.is_intact(path, stamp_of(path)) for output, path in files)

    def intact(self, receipts: list[FileReceipt]) -> list[FileReceipt]:
        verdicts = self._storage.map(self.is_intact, receipts)
        return [receipt for receipt, is_intact in zip(receipts, verdicts, strict=True) if is_intact]

    def is_complete(self, intact: list[FileReceipt]) -> bool:
        """Whether the job has finished, and these are all of its files."""
        record, has_summary = self.record(), self._storage.stamp(self.summary_path)
        return bool(has_summary and record and record.result and record.result.files == summaries(intact))

    def verify(self, mark: bool) -> tuple[int, dict[str, list[str]]]:
        """Hash every file. Returns how many there are, and their problems. `mark` has damaged ones redone."""

        def problems_of(receipt: FileReceipt) -> list[str]:
            checksums = {self.path(receipt, output): output.checksum for output in receipt.outputs}
            problems = [problem for _, problem in damaged_files(self._folder, checksums)]
            if mark and receipt.damaged != bool(problems):
                receipt.damaged = bool(problems)
                self.save_receipt(receipt)
            return problems

        receipts, record = self.receipts(), self.record()
        found = dict(zip((r.name for r in receipts), self._storage.map(problems_of, receipts), strict=True))
        for files in record.result.files.values() if record and record.result else ():
            for file in files:
                found.setdefault(file.name.partition(".")[0], [f"{self.root}/{file.name} has no receipt"])
        return len(found), {name: problems for name, problems in found.items() if problems}

    def commit(self, receipt: FileReceipt, drafts: Mapping[str, Draft], origins: Draft) -> None:
        """Publish a file's drafts, given by suffix. The receipt goes first, so no file is ever unclaimed."""
        places = [("", suffix, draft) for suffix, draft in drafts.items()] + [(_ORIGINS, "", origins)]
        receipt.outputs = [
            OutputFile(below, suffix, draft.finish(), draft.checksum) for below, suffix, draft in places
        ]
        self.save_receipt(receipt)
        expected = [output.stamp for output in receipt.outputs]
        for output, (*_, draft) in reversed(list(zip(receipt.outputs, places, strict=True))):
            output.stamp = self._storage.publish(draft.path, self.path(receipt, output))
        if expected != [output.stamp for output in receipt.outputs]:  # an object store has stamps of its own
            self.save_receipt(receipt)

    def discard(self, receipts: Iterable[FileReceipt]) -> None:
        def remove(receipt: FileReceipt) -> None:
            for output in receipt.outputs:
                self._storage.remove(self.path(receipt, output), up_to=self.root)
            self._storage.remove(f"{self._receipts}/{receipt.name}.json")

        list(self._storage.map(remove, receipts))

    def check_is_ours(self, shards: Iterable[Shard]) -> None:
        """Refuse a folder in which packing would replace an input or someone else's file, or mix with one."""
        storage, root = self._storage, self.root
        if storage.stamp(root):
            raise UsageError(f"The output {root} is a file, and must be a folder.")
        if storage.stamp(f"{self._folder.state}/job.json"):
            raise UsageError(f"{root} is the output of `shardrun run`. Choose another output folder.")
        splits = tuple(f"{storage.identity(f'{root}/{split}')}/" for split in SPLITS)
        for shard in shards:
            if f"{identity_of(shard.path)}/".startswith(splits):
                raise UsageError(
                    f"The input {shard.path} is where this job would write. Choose another folder."
                )
        # Trainers leave caches beside the files. Those may stay, once the folder is known to be shardrun's.
        is_ours = self.exists()
        found = [
            f"{split}/{name}"
            for split in SPLITS
            for name, _ in storage.walk(f"{root}/{split}")
            if not is_ours or _PACKED_NAME.fullmatch(name)
        ]
        reserved = SPLITS if is_ours else (*SPLITS, "pack.json")
        found += [name for name in reserved if storage.stamp(f"{root}/{name}")]
        claimed = {self.path(receipt, output) for receipt in self.receipts() for output in receipt.outputs}
        if foreign := [name for name in found if f"{root}/{name}" not in claimed]:
            raise UsageError(
                f"{root} has files that shardrun didn't write: {some(foreign)}. "
                "Move them, or choose another output folder."
            )
