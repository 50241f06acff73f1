"""The messages between the back end and a node agent."""

from typing import NamedTuple

from shardrun.backends.base import Ended
from shardrun.formats.readers.base import Shard
from shardrun.storage.remote import Access
from shardrun.worker.heartbeat import Heartbeat
from shardrun.worker.worker import Task


class Init(NamedTuple):
    """The first message to an agent, which answers with what is wrong on its node, or with ""."""

    job: bytes  # packed by `shipping`
    out: str
    token: str  # the content of OUT's probe file
    shards: list[Shard]  # a few, to check that the node sees the input
    versions: dict[str, str]
    files: dict[str, str]  # checksums of the stages' lists and models
    access: Access
    working_directory: str
    threads: int  # of each worker
    cores: int = 1  # that are reserved on the node


class Submit(NamedTuple):
    tasks: dict[int, Task]  # by id


class Kill(NamedTuple):
    task_id: int


class Shutdown(NamedTuple):
    finished: bool  # whether the stages' caches can be removed


class Status(NamedTuple):
    ended: list[Ended]
    heartbeats: dict[int, Heartbeat] | None  # by task id; None between two reports
