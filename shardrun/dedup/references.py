"""Documents that win at a barrier and aren't judged there: a reference corpus's, and a frozen shard's."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from shardrun.api import UsageError
from shardrun.dedup.segment import DedupSegmentTask
from shardrun.formats.readers.base import Shard
from shardrun.job import Job, Settings
from shardrun.output.folder import OutputFolder
from shardrun.output.records import JobRecord, Lineage, Receipt, StageFingerprint
from shardrun.plan.inputs import Wanted, find_inputs
from shardrun.storage import identity_of
from shardrun.storage.checksum import checksum_of
from shardrun.storage.json_text import dumps
from shardrun.storage.urls import without_credentials


class SignedShard(NamedTuple):
    """A shard whose signatures are stored in an output folder: this job's, or an earlier one's."""

    folder: OutputFolder
    key: str
    name: str  # for `survivor_shard`
    lineage: Lineage
    source: "DedupSegmentTask | Reference"  # the task that signs it, or its output if it is frozen

    @property
    def is_frozen(self) -> bool:
        return isinstance(self.source, Reference)

    @property
    def size(self) -> int:
        """The bytes of its source."""
        files = self.source.files if isinstance(self.source, Reference) else [self.source.shard]
        return sum(file.stamp.size for file in files)


class Reference(NamedTuple):
    """Files whose documents win. They are signed as they stand, unless signatures are stored for them."""

    files: list[Shard]
    settings: Settings  # for reading them
    stored: SignedShard | None = None

    @classmethod
    def of_output(
        cls, folder: OutputFolder, receipt: Receipt, settings: Settings, name: str | None
    ) -> "Reference":
        """A finished shard. With no `name`, its signatures were made by another recipe, and are no use."""
        files = [file._replace(key=receipt.key) for file in folder.output_shards(receipt)]
        output = cls(files, settings.of_output())
        if name and receipt.lineage:
            return output._replace(stored=SignedShard(folder, receipt.key, name, receipt.lineage, output))
        return output


def find_references(job: Job, record: JobRecord) -> list[list[Reference]]:
    """The reference corpora of each barrier."""
    return [
        [reference for path in step.against for reference in _references_at(path, job, record, place)]
        for place in job.barriers
        if (step := job.chain[place].corpus_step)
    ]


def references_digest(references: list[list[Reference]]) -> str:
    return checksum_of(
        dumps([[(file.path, *file.stamp) for one in some for file in one.files] for some in references])
    )


def _references_at(path: str, job: Job, record: JobRecord, place: int) -> Iterator[Reference]:
    label = f"{job.chain[place].name}.against"
    if without_credentials(path) != path:  # a stage's options are written into the job's record
        raise UsageError(f"{label} can't hold a key and secret. Give them in the environment.")
    folder = OutputFolder(path)
    if folder.storage.identity(folder.root) == identity_of(job.out):
        raise UsageError(f"{label} names this job's own output folder. To add shards to it, just run them.")
    if earlier := folder.find_job():
        if not folder.is_complete():
            raise UsageError(f"{label} names {folder.root}, whose job is incomplete. Finish it first.")
        alike = _stages_up_to(earlier, place) == _stages_up_to(record, place)
        for receipt in sorted(folder.finished(), key=lambda receipt: receipt.key):
            yield Reference.of_output(
                folder, receipt, earlier.settings, receipt.input_path if alike else None
            )
        return
    try:
        shards = find_inputs(path, OutputFolder(job.out), wanted=Wanted.by(job.chain, job.settings)).shards
    except UsageError as error:
        raise UsageError(f"In {label}: {error}") from None
    yield from (Reference([shard._replace(key=shard.path)], job.settings.of_output()) for shard in shards)


def _stages_up_to(record: JobRecord, place: int) -> list[StageFingerprint]:
    """All that shapes the signatures at this place in the chain."""
    return [
        msgspec.structs.replace(stage, options=stage.options | {"against": None})
        for stage in record.fingerprint.stages[: place + 1]
    ]
