"""Small remote shards as one task, so that the worker never waits for one shard's requests."""

import contextlib
import functools
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from shardrun.storage import storage_for
from shardrun.worker.heartbeat import BETWEEN_STAGES, UNTIMED
from shardrun.worker.segment import Segment, SegmentTask
from shardrun.worker.worker import Done, Failed, Task, Worker, outcome_of

_DOWNLOADS, _COMMITS = 8, 24  # at once


@dataclass(frozen=True)
class Bundle(Task):
    """Some shards' tasks. Threads download ahead and commit behind, and the main thread runs the stages."""

    tasks: Sequence[SegmentTask]

    runs_stages = True

    def run(self, worker: Worker) -> list[Done | Failed]:
        with ThreadPoolExecutor(_DOWNLOADS) as downloads, ThreadPoolExecutor(_COMMITS) as commits:
            outcomes = []
            fetched = downloads.map(functools.partial(_prefetch, worker), self.tasks)
            worker.beat(BETWEEN_STAGES)
            for task, cleanup in zip(self.tasks, fetched, strict=True):
                # Looking for a small shard's checkpoints would take longer than making them again.
                processed = outcome_of(functools.partial(task.process, worker, cleanup, resume=False))
                outcomes.append(commits.submit(_finish, worker, task, processed, cleanup))
            worker.beat(UNTIMED)
            return [outcome.result() for outcome in outcomes]


def _prefetch(worker: Worker, task: SegmentTask) -> contextlib.ExitStack:
    cleanup = contextlib.ExitStack()
    with contextlib.suppress(OSError):  # the task will meet it again, if it needs the file
        for path in task.files_to_read(worker):
            cleanup.enter_context(storage_for(path).prefetched(path))
    return cleanup


def _finish(
    worker: Worker, task: SegmentTask, processed: Done | Failed, cleanup: contextlib.ExitStack
) -> Done | Failed:
    with cleanup:
        if isinstance(processed, Done) and isinstance(processed.result, Segment):
            return outcome_of(lambda: task.finish(worker, processed.result))
        return processed
