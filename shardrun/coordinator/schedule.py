"""Decides how many workers share each shard of a segment, and when a shared one can be committed."""

import math
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from shardrun.api.compression import compression_suffix
from shardrun.formats.readers.base import PART_BYTES
from shardrun.job import Job
from shardrun.storage.urls import is_url
from shardrun.worker.bundle import Bundle
from shardrun.worker.part_queue import Sharing
from shardrun.worker.segment import SegmentTask
from shardrun.worker.source import InputSummary
from shardrun.worker.worker import Task

_TASKS_PER_SLOT = 4  # enough that the last one to finish doesn't keep the others waiting long
_USUAL_COMPRESSION = 4
_SMALL_BYTES, _BUNDLE_BYTES, _BUNDLE_SHARDS = 8 << 20, 64 << 20, 100


class Schedule:
    """A segment's tasks, in order: one for each shard, or for a big one, one for each worker sharing it."""

    def __init__(self, job: Job, tasks: Sequence[SegmentTask], slots: int) -> None:
        self._tasks = tasks
        self._slots = 1 if job.keeps_state else slots
        self._fair_share = max(sum(task.size for task in tasks), 1) / (self._slots * _TASKS_PER_SLOT)
        self._shares_done: Counter[str] = Counter()
        self._summaries: dict[str, InputSummary] = {}

    def _workers_for(self, task: SegmentTask) -> int:
        parts = task.size * (_USUAL_COMPRESSION if compression_suffix(task.path) else 1) / PART_BYTES
        return max(1, min(self._slots, math.ceil(parts), round(task.size / self._fair_share)))

    def count_tasks(self) -> int:
        return sum(map(self._workers_for, self._tasks))

    def __iter__(self) -> Iterator[SegmentTask]:
        for task in self._tasks:
            if (workers := self._workers_for(task)) == 1:
                yield task
                continue
            queue = os.urandom(8).hex()
            yield from (
                replace(task, sharing=Sharing(queue, workers, not number)) for number in range(workers)
            )

    def note_share_done(self, task: SegmentTask, summary: InputSummary | None) -> Iterator[SegmentTask]:
        """Note that one of a shard's workers has finished. After the last, yield the task that commits it."""
        self._shares_done[task.key] += 1
        if summary:
            self._summaries[task.key] = summary
        if task.sharing and self._shares_done[task.key] == task.sharing.workers:
            yield replace(task, sharing=None, summary=self._summaries.pop(task.key), one_at_a_time=False)


def bundled(job: Job, tasks: Iterable[SegmentTask], slots: int) -> Iterator[Task]:
    """Put small remote shards into even bundles, the same number for each slot. They go last."""
    small = []
    for task in tasks:
        is_remote = is_url(task.path) or is_url(job.out)
        if is_remote and task.size <= _SMALL_BYTES and not task.sharing and not job.keeps_state:
            small.append(task)
        else:
            yield task
    needed = max(len(small) / _BUNDLE_SHARDS, sum(task.size for task in small) / _BUNDLE_BYTES)
    count = min(slots * math.ceil(needed / slots), len(small))
    for group in (small[first::count] for first in range(count)):
        size = sum(task.size for task in group)
        yield Bundle(key="", path=group[0].path, size=size, tasks=group) if len(group) > 1 else group[0]
