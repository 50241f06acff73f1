"""Runs a job's phases on a back end, and starts them over when a file in scratch turns out to be corrupt."""

from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import replace
from typing import Any

from shardrun.backends.base import Backend
from shardrun.coordinator.dispatch import Dispatcher, FollowUp
from shardrun.coordinator.progress import Progress
from shardrun.coordinator.schedule import Schedule, bundled
from shardrun.formats.readers.base import SET_ASIDE_REASONS, Rejected, Shard
from shardrun.job import Job
from shardrun.output.folder import OutputFolder
from shardrun.output.records import Failure
from shardrun.storage.archive import CorruptFile
from shardrun.terminal import one_line, tell
from shardrun.worker.phases import Stopped
from shardrun.worker.segment import SegmentTask
from shardrun.worker.sink import Committed
from shardrun.worker.worker import Task

_MOST_REMAKES = 3  # of one file
_SHARDS_TO_WARN_OF = 20


class _Restart(Exception):
    """Some files are to be made again."""

    def __init__(self, paths: Iterable[str]) -> None:
        self.paths = sorted(paths)


class PhaseRunner:
    """Turns each phase into tasks for the dispatcher. It is the `Phases` that dedup and `pack` are given.

    `shards` are all that the job may read, and `try_last` has the keys of those that failed in the last run.
    """

    def __init__(
        self,
        job: Job,
        folder: OutputFolder,
        pool: Backend,
        shards: list[Shard],
        time_limit: float,
        show_progress: bool,
        try_last: Container[str] = (),
    ) -> None:
        self.job, self.folder = job, folder
        self._dispatcher = Dispatcher(pool, [named.name for named in job.chain], time_limit)
        self.failures = self._dispatcher.failures
        self.corrupt: Counter[str] = Counter()
        self._pool, self._shards, self._show_progress, self._try_last = pool, shards, show_progress, try_last
        self._set_aside = defaultdict[str, dict[int, Rejected]](dict)  # by shard, for its later phases too
        self._warned, self._is_started = 0, False

    def _start_pool(self) -> None:
        """Start the back end, if that hasn't been done. A finished job needs no cluster."""
        self.folder.forget_files()  # workers are about to write there
        if not self._is_started:
            self._is_started = True
            slots = self._pool.slots
            tasks = Schedule(self.job, list(map(SegmentTask.of, self._shards)), slots).count_tasks()
            self._pool.start(self.job, self._shards, busy_slots=min(slots, tasks or slots))

    @property
    def slots(self) -> int:
        self._start_pool()
        return self._pool.slots

    @property
    def is_stopped(self) -> bool:
        """Whether the job ended early, so that some tasks may still be running."""
        return self._dispatcher.stopped

    def run_job(self, run_phases: Callable[[], None]) -> None:
        """Call `run_phases` until it ends without meeting a corrupt file, or the job stops."""
        while True:
            try:
                return run_phases()
            except Stopped:
                return None
            except (CorruptFile, _Restart) as error:
                paths = [error.path] if isinstance(error, CorruptFile) else error.paths
            self.corrupt.update(paths)
            for path in paths:
                if self.corrupt[path] > _MOST_REMAKES:
                    message = "it is damaged or out of date each time that it is made"
                    self.failures["[hashes]"] = Failure(path, message)
                    return tell(f"Failed: {one_line(path)}: {message}.")
                tell(f"{one_line(path)} is damaged or out of date. Making it again.")
                if path.startswith(f"{self.folder.state}/"):  # a reference corpus's files are only ever read
                    self.folder.storage.remove(path)

    def run_segment(
        self, name: str, tasks: Sequence[SegmentTask], on_commit: Callable[[str], None] = lambda key: None
    ) -> None:
        """Take shards through a segment, with big ones shared and small remote ones bundled."""
        if not tasks:
            return
        # The biggest go first. Those that failed last time go last, so as not to stop the rest early again.
        tasks = sorted(tasks, key=lambda task: (task.key in self._try_last, -task.size))
        schedule = Schedule(self.job, tasks, self.slots)

        def follow_up(task: SegmentTask, result: Any) -> Iterable[Task]:
            if isinstance(result, Committed):
                self._warn_of_bad_lines(task.shard, result)
                on_commit(task.key)
                return ()
            return map(self._with_set_aside, schedule.note_share_done(task, result))

        bundles = bundled(self.job, map(self._with_set_aside, schedule), max(self.slots, 1))
        self.run(name, bundles, sum(task.size for task in tasks), follow_up)

    def run_all(self, name: str, tasks: Sequence[Task]) -> None:
        """Run tasks that must all succeed, or raise Stopped."""
        if tasks:
            self.run(name, tasks, sum(task.size for task in tasks))
        if any(task.key in self.failures for task in tasks):
            raise Stopped

    def run(self, name: str, tasks: Iterable[Task], size: int, follow_up: FollowUp = lambda *_: ()) -> None:
        """Run one phase's tasks, and those that `follow_up` makes of their results."""
        corrupt = set()

        def unless_corrupt(task: Task, result: Any) -> Iterable[Task]:
            if task.set_aside:
                self._set_aside[task.key] |= task.set_aside
            if isinstance(result, CorruptFile):
                corrupt.add(result.path)
                return ()
            return follow_up(task, result)

        self._start_pool()
        progress = Progress(name, size, self._show_progress, drops=not self.job.settings.profile)
        self._dispatcher.run(tasks, unless_corrupt, progress)
        if self._dispatcher.stopped:
            raise Stopped
        if corrupt:
            raise _Restart(corrupt)

    def _with_set_aside(self, task: SegmentTask) -> SegmentTask:
        lines = self._set_aside.get(task.key)
        return replace(task, set_aside=dict(lines)) if lines else task

    def _warn_of_bad_lines(self, shard: Shard, result: Committed) -> None:
        self._warned += bool(result.rejected)
        if not result.rejected or self._warned > _SHARDS_TO_WARN_OF:
            return
        for row in result.first_rejected:
            if row.reason not in SET_ASIDE_REASONS:  # those were named when it happened
                tell(f"Warning: {one_line(shard.path)}, line {row.line:,} was rejected: {row.message}.")
        if more := result.rejected - len(result.first_rejected):
            tell(f"Warning: {one_line(shard.path)} has {more:,} more rejected.")
