"""Keeps a back end's slots full, and decides what becomes of a task that fails, stalls or is lost."""

import itertools
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from shardrun.backends.base import Backend, Ended, Lost
from shardrun.coordinator.blame import Losses, Remedy
from shardrun.coordinator.progress import Progress
from shardrun.formats.readers.base import KILLED_WORKER, TIMED_OUT, Rejected
from shardrun.output.records import Failure
from shardrun.terminal import one_line, tell
from shardrun.worker.bundle import Bundle
from shardrun.worker.heartbeat import UNTIMED, Heartbeat
from shardrun.worker.worker import Done, Failed, Task

TICK_SECONDS = 0.2
ALIKE_TO_STOP = 8

FollowUp = Callable[[Any, Any], Iterable[Task]]
"""Given a task and its result, the tasks that can now start."""


@dataclass
class _Attempts:
    """A task, and what has happened to it."""

    task: Task
    heartbeat: Heartbeat = field(default_factory=Heartbeat)
    still_seconds: float = 0  # for which the heartbeat hasn't changed
    stalled: bool = False
    losses: Losses = field(default_factory=Losses)


class Dispatcher:
    """Runs tasks to their ends. `failures` has those that failed, by their keys."""

    def __init__(self, backend: Backend, stage_names: list[str], time_limit: float) -> None:
        self.failures: dict[str, Failure] = {}
        self.stopped = False
        self._backend = backend
        self._stage_names = stage_names
        self._time_limit = time_limit
        self._task_ids = itertools.count()
        self._queue: deque[_Attempts] = deque()
        self._running: dict[int, _Attempts] = {}
        self._kinds: Counter[str] = Counter()
        self._any_done = False

    def run(self, tasks: Iterable[Task], follow_up: FollowUp, progress: Progress) -> None:
        """Run tasks in the order given, and those that follow from them, until none is left."""
        waiting, last_tick = map(_Attempts, tasks), time.monotonic()
        try:
            while not self.stopped:
                self._fill_slots(waiting)
                if not self._running:
                    return
                for ended in self._backend.wait(TICK_SECONDS):
                    self._settle(ended, follow_up, progress)
                if (elapsed := time.monotonic() - last_tick) >= TICK_SECONDS:
                    last_tick += elapsed
                    # Time for which this process was suspended too isn't held against a document.
                    self._watch(min(elapsed, 5 * TICK_SECONDS), progress)
        finally:
            progress.close()

    def _fill_slots(self, waiting: Iterator[_Attempts]) -> None:
        while len(self._running) < max(self._backend.slots, 1):
            attempts = self._queue.popleft() if self._queue else next(waiting, None)
            if attempts is None:
                return
            if attempts.task.key not in self.failures:
                attempts.heartbeat, attempts.still_seconds, attempts.stalled = Heartbeat(), 0, False
                self._running[task_id := next(self._task_ids)] = attempts
                self._backend.submit(task_id, attempts.task)

    def _watch(self, elapsed: float, progress: Progress) -> None:
        heartbeats = self._backend.heartbeats()
        progress.show(heartbeats.values())
        for task_id, heartbeat in heartbeats.items():
            if heartbeat.allowance == UNTIMED:  # or its machine is out of touch: the clock pauses
                continue
            attempts = self._running[task_id]
            is_still = heartbeat == attempts.heartbeat
            attempts.still_seconds = attempts.still_seconds + elapsed if is_still else 0
            attempts.heartbeat = heartbeat
            if 0 < self._time_limit * heartbeat.allowance < attempts.still_seconds and not attempts.stalled:
                attempts.stalled = True
                self._backend.kill(task_id)

    def _settle(self, ended: Ended, follow_up: FollowUp, progress: Progress) -> None:
        attempts = self._running.pop(ended.task_id)
        if attempts.task.key in self.failures:
            return
        if isinstance(attempts.task, Bundle):
            if isinstance(ended.outcome, Done):
                progress.add(ended.heartbeat)
                for task, outcome in zip(attempts.task.tasks, ended.outcome.result, strict=True):
                    self._conclude(task, outcome, follow_up)
            else:  # one by one, so that the blame falls on the right shard
                self._queue.extend(map(_Attempts, attempts.task.tasks))
            return
        if isinstance(ended.outcome, Lost):
            self._retry(attempts, ended.outcome, attempts.heartbeat if attempts.stalled else ended.heartbeat)
            return
        progress.add(ended.heartbeat)
        self._conclude(attempts.task, ended.outcome, follow_up)

    def _conclude(self, task: Task, outcome: Done | Failed, follow_up: FollowUp) -> None:
        if isinstance(outcome, Done):
            self._any_done = True
            self._queue.extend(map(_Attempts, follow_up(task, outcome.result)))
        else:
            self._fail(task, outcome)

    def _retry(self, attempts: _Attempts, lost: Lost, heartbeat: Heartbeat) -> None:
        task, path = attempts.task, one_line(attempts.task.path)
        what = f"took over {self._time_limit:g} s" if attempts.stalled else f"killed its worker ({lost.how})"
        is_in_stage = heartbeat.line and self._stage_names
        stage = f"stage {self._stage_names[heartbeat.stage]}" if is_in_stage else "the task"
        match attempts.losses.remedy(heartbeat, attempts.stalled):
            case Remedy.GIVE_UP:
                is_in_batch = heartbeat.line and heartbeat.allowance > 1
                batch = f", on a batch at line {heartbeat.line:,}" if is_in_batch else ""
                self._fail(task, Failed(f"{stage} {what} again and again{batch}", kind=f"{stage} {what}"))
                return
            case Remedy.UNBATCH:
                attempts.task = replace(task, one_at_a_time=True)
            case Remedy.SET_ASIDE:
                reason = TIMED_OUT if attempts.stalled else KILLED_WORKER
                rejected = Rejected(heartbeat.line, reason, f"each time, {stage} {what}")
                attempts.task = replace(
                    task, set_aside={**task.set_aside, rejected.line: rejected}, one_at_a_time=False
                )
                tell(f"{path}, line {heartbeat.line:,}: set aside, since each time {stage} {what}.")
            case Remedy.RETRY if attempts.losses.count == 1:
                cause = f"stalled for {self._time_limit:g} s" if attempts.stalled else f"died ({lost.how})"
                tell(f"A worker {cause} on {path}. Trying again with a new one.")
        self._queue.appendleft(attempts)

    def _fail(self, task: Task, failed: Failed) -> None:
        for task_id, other in self._running.items():  # the workers that share its shard
            if other.task.key == task.key:
                self._backend.kill(task_id)
        self.failures[task.key] = Failure(task.path, failed.message, failed.traceback)
        self._kinds[failed.kind] += 1
        trace = f"\n{failed.traceback.rstrip()}" if failed.traceback and self._kinds[failed.kind] == 1 else ""
        tell(f"Failed: {one_line(task.path)}: {failed.message.rstrip('.')}.{trace}")
        all_alike = failed.kind and self._kinds[failed.kind] == len(self.failures) >= ALIKE_TO_STOP
        if all_alike and not self._any_done:
            tell(f"Stopping early, since the first {len(self.failures)} shards all failed alike.")
            self.stopped = True
        self.stopped |= failed.ends_job
