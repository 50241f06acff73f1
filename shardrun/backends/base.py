"""The protocol of a back end. Retries, time limits and barriers are left to the coordinator."""

from typing import NamedTuple, Protocol

from shardrun.formats.readers.base import Shard
from shardrun.job import Job
from shardrun.worker.heartbeat import Heartbeat
from shardrun.worker.worker import Done, Failed, Task


class Lost(NamedTuple):
    """The worker died, or was killed, while it ran the task."""

    how: str  # such as "SIGSEGV"


class Ended(NamedTuple):
    task_id: int
    outcome: Done | Failed | Lost
    heartbeat: Heartbeat  # its last; an empty one if the whole machine was lost


class Backend(Protocol):
    @property
    def slots(self) -> int:
        """How many tasks may run at once."""

    def __init__(self, workers: int | None, address: str | None) -> None: ...

    def start(self, job: Job, shards: list[Shard], busy_slots: int) -> None:
        """Get ready to run this job's tasks, of which about `busy_slots` will run at once."""

    def submit(self, task_id: int, task: Task) -> None:
        """Start a task. It is called only while a slot is free."""

    def wait(self, seconds: float) -> list[Ended]:
        """The tasks that have ended, as soon as there is one."""

    def heartbeats(self) -> dict[int, Heartbeat]:
        """The heartbeats of the running tasks, by task id."""

    def kill(self, task_id: int) -> None:
        """Kill a task's worker. The task then ends as lost."""

    def close(self) -> None:
        """Stop every worker."""
