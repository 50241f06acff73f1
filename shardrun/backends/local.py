"""The local back end. It supervises its own workers, since `Pool` waits for ever on a killed one."""

import select

from shardrun.api import UsageError
from shardrun.api.models.client import ModelServer
from shardrun.api.models.messages import Run
from shardrun.api.processes import usable_cores
from shardrun.backends.base import Ended, Lost
from shardrun.backends.process import WorkerProcess
from shardrun.formats.readers.base import Shard
from shardrun.job import Job
from shardrun.worker.heartbeat import Heartbeat
from shardrun.worker.worker import Task


class LocalBackend:
    def __init__(self, workers: int | None, address: str | None) -> None:
        if address:
            raise UsageError("--address goes with --backend ray.")
        self.cores = usable_cores()
        self.slots = workers or self.cores
        self._models: ModelServer | None = None
        self._idle: list[WorkerProcess] = []
        self._busy: dict[int, WorkerProcess] = {}

    def start(self, job: Job, shards: list[Shard], busy_slots: int) -> None:
        self._job = job
        self.threads = max(1, self.cores // max(1, busy_slots))
        self._models = ModelServer(self.cores)
        for model in job.models(surely_needed=True):  # so that one that a device can't take is refused now
            self._models.ask(Run(model, []))

    def submit(self, task_id: int, task: Task) -> None:
        assert self._models
        worker = self._idle.pop() if self._idle else WorkerProcess(self._job, self.threads, self._models)
        self._busy[task_id] = worker
        worker.send(task)

    def wait(self, seconds: float, or_readable: int | None = None) -> list[Ended]:
        if self._models:
            self._models.tend()
        task_ids = {handle: task_id for task_id, worker in self._busy.items() for handle in worker.handles}
        watcher = select.poll()
        for handle in task_ids if or_readable is None else (*task_ids, or_readable):
            watcher.register(handle, select.POLLIN)
        # With no event, ask them all: a worker's own children may hold its pipes open after it dies.
        events = watcher.poll(seconds * 1000)
        to_check = (
            {task_ids[handle] for handle, _ in events if handle in task_ids} if events else set(self._busy)
        )
        ended = []
        for task_id in to_check:
            worker = self._busy[task_id]
            if (outcome := worker.outcome()) is None:
                continue
            ended.append(Ended(task_id, outcome, worker.heartbeat()))
            if isinstance(outcome, Lost) or worker.is_spent:
                self._busy.pop(task_id).close()
            else:
                self._idle.append(self._busy.pop(task_id))
        return ended

    def heartbeats(self) -> dict[int, Heartbeat]:
        return {task_id: worker.heartbeat() for task_id, worker in self._busy.items()}

    def kill(self, task_id: int) -> None:
        if task_id in self._busy:  # or it has just ended
            self._busy[task_id].kill()

    def close(self) -> None:
        while self._idle or self._busy:
            (self._idle.pop() if self._idle else self._busy.popitem()[1]).close()
        if self._models:
            self._models.close()
