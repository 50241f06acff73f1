"""The tasks that bring a finished shard's files to the job's schema."""

import contextlib
from dataclasses import dataclass

from msgspec.structs import replace

from shardrun.api.errors import DamagedInput
from shardrun.formats.schema import Schema, needs_rewriting
from shardrun.formats.writers.conform import rewrite, scan
from shardrun.output.commit import commit_shard
from shardrun.output.records import OutputFile, Receipt
from shardrun.storage.checksum import file_checksum
from shardrun.worker.heartbeat import BYTES
from shardrun.worker.worker import Task, Worker


@dataclass(frozen=True)
class Conform(Task):
    """Rewrites those of a shard's files that differ from `target`. With none, only records their schemas."""

    target: Schema | None

    def run(self, worker: Worker) -> None:
        folder, settings = worker.folder, worker.job.settings
        receipt = folder.receipt(self.key)
        if receipt is None:
            raise DamagedInput("its receipt has gone")
        with contextlib.ExitStack() as stack:
            drafts = {}
            for output in receipt.outputs:
                worker.heartbeat[BYTES] += output.stamp.size
                if output.schema is None:
                    output.schema = scan(_checked_path(worker, receipt, output), settings)
                if self.target and needs_rewriting(output.schema, self.target.layout):
                    path, draft = _checked_path(worker, receipt, output), stack.enter_context(folder.draft())
                    rewrite(path, output.schema, self.target, settings, draft)
                    output.schema = replace(output.schema, layout=self.target.layout)
                    output.stamp, output.checksum = draft.finish(), draft.checksum
                    drafts[path] = draft.path
            commit_shard(folder, receipt, drafts)


def _checked_path(worker: Worker, receipt: Receipt, output: OutputFile) -> str:
    """An output's path, once its checksum is checked: a damaged file mustn't be given a fresh one."""
    path = worker.folder.output_path(receipt.key, output)
    if file_checksum(path) != output.checksum:
        raise DamagedInput(f"{path} has changed since it was written. Run `shardrun verify`, then this job")
    return path
