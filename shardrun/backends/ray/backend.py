"""The Ray back end, which runs workers on each node that has free CPUs, as nodes come and go."""

import contextlib
import math
import os
import secrets
import time
from collections import Counter, defaultdict
from typing import Any

from shardrun.api import UsageError, require
from shardrun.api.models.messages import EVERY_GPU, Model
from shardrun.api.processes import usable_cores
from shardrun.backends.base import Ended
from shardrun.backends.ray import node_actor, shipping
from shardrun.backends.ray.cluster import connection
from shardrun.backends.ray.messages import Init, Kill, Shutdown
from shardrun.backends.ray.node_checks import file_digests, probe_path
from shardrun.backends.ray.node_handle import NodeHandle, NodeLost
from shardrun.formats.readers.base import Shard
from shardrun.formats.readers.registry import open_reader
from shardrun.job import Job
from shardrun.output.folder import OutputFolder
from shardrun.storage.remote import export_access
from shardrun.terminal import plural, tell
from shardrun.version import __version__
from shardrun.worker.heartbeat import Heartbeat
from shardrun.worker.worker import Failed, Task

_SCAN_SECONDS = 2
_NO_NODE_SECONDS = 30 * 60  # to wait for a node
_SHUTDOWN_SECONDS = 10
_MAX_NODE_FAILURES = 3
_SHARDS_TO_CHECK = 16
_WHAT_NODES_NEED = (
    "Each node needs the same versions, and the same files at the same paths: "
    "on a shared disk, or in an object store."
)


def _gpus_for(model: Model) -> float:
    """How many of a node's GPUs to reserve for a model. Torch numbers those that are reserved from 0."""
    if model.devices in ((), (EVERY_GPU,)):
        return math.inf
    numbers = (device.partition(f"{EVERY_GPU}:")[2] for device in model.devices)
    return max((int(number) + 1 for number in numbers if number), default=0)


class RayBackend:
    def __init__(self, workers: int | None, address: str | None) -> None:
        self._ray = require("ray", "ray")
        require("cloudpickle", "ray")
        self._address = address or os.environ.get("RAY_ADDRESS")
        self._max_workers = workers
        self._last_assigned: tuple[str, NodeHandle | None] = "", None
        self._stack: contextlib.ExitStack | None = None
        self._init: Init | None = None
        self._handles: list[NodeHandle] = []
        self._failures: Counter[str] = Counter()  # by node
        self._node_errors: list[str] = []  # a sentence for each node that is left out
        self._backlog: dict[int, Task] = {}  # by id
        self._any_failed = self._is_running = False
        self._last_scan = self._last_had_node = -math.inf
        self._gpus_wanted = 0.0  # on each node
        self._needs_gpu = False  # set once the cluster has had a GPU, since a CPU node would hold the job up

    def _connect(self) -> None:
        """Join or start the cluster on first use, since a finished job needs none."""
        if self._stack is None:
            self._stack = contextlib.ExitStack()
            self._stack.enter_context(connection(self._address, self._max_workers or usable_cores()))

    @property
    def slots(self) -> int:
        if self._init:
            return max(1, sum(handle.slots for handle in self._handles if handle.is_ready))
        self._connect()
        cpus = max(1, int(self._ray.cluster_resources().get("CPU", 0)))
        return min(cpus, self._max_workers or cpus)

    def start(self, job: Job, shards: list[Shard], busy_slots: int) -> None:
        folder, token, packed = OutputFolder(job.out), secrets.token_hex(), shipping.pack(job)
        folder.write(probe_path(folder), token.encode())
        record = folder.find_job()
        self._gpus_wanted = max(map(_gpus_for, job.models()), default=0)
        spread = shards[:: math.ceil(len(shards) / _SHARDS_TO_CHECK) or 1] + shards[-1:]
        self._init = Init(
            packed,
            job.out,
            token,
            [shard for shard in spread if open_reader(shard, job.settings).stamp() == shard.stamp],
            record.version_sets[job.versions] if record else {},
            file_digests(record.fingerprint) if record else {},
            export_access(),
            os.getcwd(),
            threads=max(1, self.slots // max(1, busy_slots)),
        )
        require("ray.cloudpickle", "ray").register_pickle_by_value(node_actor)
        as_actor = self._ray.remote(concurrency_groups={"listen": 1}, enable_task_events=False)
        self._actor_class = as_actor(node_actor.NodeActor)
        self._last_had_node = time.monotonic()
        self._scan_nodes()
        while not (self._handles or self._node_errors) or not all(one.is_ready for one in self._handles):
            self.wait(_SCAN_SECONDS)
        if self._node_errors:
            raise UsageError("\n".join([*self._node_errors, _WHAT_NODES_NEED]))
        self._is_running = True

    def _scan_nodes(self) -> None:
        """Kill the actors that are stuck, and start one on each usable node that has free CPUs."""
        self._last_scan = now = time.monotonic()
        our_slots = Counter[str]()
        for handle in self._handles:
            our_slots[handle.node_id] += handle.slots
            if handle.is_stuck:
                self._ray.kill(handle.actor)  # its pending call then fails
        free = require("ray._private.state", "ray").available_resources_per_node()
        nodes = [node for node in self._ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
        self._needs_gpu |= bool(self._gpus_wanted) and any(node["Resources"].get("GPU") for node in nodes)
        nodes = [node for node in nodes if node["Resources"].get("GPU") or not self._needs_gpu]
        usable = [node for node in nodes if self._failures[node["NodeID"]] < _MAX_NODE_FAILURES]
        if nodes and not usable and self._is_running and not self._handles:
            raise ConnectionError("No node of the Ray cluster is left that can run the job.")
        for node in usable:
            node_id, total = node["NodeID"], node["Resources"]["CPU"]
            wanted = self._max_workers - our_slots.total() if self._max_workers else total
            # Ray's count of free CPUs may not include the latest actor yet.
            slots = int(min(free.get(node_id, {}).get("CPU", 0), total - our_slots[node_id], wanted))
            gpus = (
                0 if our_slots[node_id] else int(min(free.get(node_id, {}).get("GPU", 0), self._gpus_wanted))
            )
            if slots > 0 and (gpus or not self._needs_gpu):
                self._start_actor(node, slots, gpus)
                our_slots[node_id] += slots
        self._check_for_no_nodes(now)

    def _start_actor(self, node: dict[str, Any], slots: int, gpus: int) -> None:
        assert self._init
        strategies = require("ray.util.scheduling_strategies", "ray")
        on_node = strategies.NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
        actor = self._actor_class.options(num_cpus=slots, num_gpus=gpus, scheduling_strategy=on_node).remote()
        started = actor.start.remote(__version__, os.environ.get("OMP_NUM_THREADS"))
        init = self._init._replace(threads=min(self._init.threads, slots), cores=slots)
        self._handles.append(NodeHandle(actor, started, node, slots, init))

    def _check_for_no_nodes(self, now: float) -> None:
        needed = "CPU and GPU" if self._needs_gpu else "CPU"
        if self._handles or (self._node_errors and not self._is_running):
            self._last_had_node = now
        elif now - self._last_had_node > _NO_NODE_SECONDS:
            raise ConnectionError(f"No node of the Ray cluster has had a free {needed} for half an hour.")
        elif 2 * _SCAN_SECONDS <= now - self._last_had_node < 3 * _SCAN_SECONDS:
            tell(f"Waiting for a node with a free {needed}.")

    def submit(self, task_id: int, task: Task) -> None:
        self._backlog[task_id] = task

    def _assign_backlog(self) -> None:
        """Give each waiting task to the least busy node, with one message for each node.

        Tasks with one key stay together if they can, as they may share a shard through a local folder.
        """
        load = {handle: len(handle.running) for handle in self._handles if handle.is_ready}
        assigned = defaultdict[NodeHandle, dict[int, Task]](dict)
        for task_id in list(self._backlog)[: sum(handle.slots - busy for handle, busy in load.items())]:
            key, (last_key, handle) = self._backlog[task_id].key, self._last_assigned
            if key != last_key or handle not in load or load[handle] >= handle.slots:
                handle = min(load, key=lambda handle: load[handle] / handle.slots)
            self._last_assigned = key, handle
            assigned[handle][task_id] = self._backlog.pop(task_id)
            load[handle] += 1
        for handle, tasks in assigned.items():
            handle.submit(tasks)

    def wait(self, seconds: float) -> list[Ended]:
        self._assign_backlog()
        ended = self._receive(seconds)
        if time.monotonic() - self._last_scan >= _SCAN_SECONDS:
            self._scan_nodes()
        self._any_failed |= any(isinstance(one.outcome, Failed) for one in ended)
        return ended

    def _receive(self, seconds: float) -> list[Ended]:
        by_call, ended = {handle.pending_call: handle for handle in self._handles}, list[Ended]()
        if not by_call:
            time.sleep(seconds)
            return []
        ready = self._ray.wait(list(by_call), timeout=seconds)[0]
        if ready and len(by_call) > 1:
            ready = self._ray.wait(list(by_call), num_returns=len(by_call), timeout=0)[0]
        for call in ready:
            try:
                ended += by_call[call].receive(self._ray.get(call))
            except (NodeLost, self._ray.exceptions.RayError) as error:
                ended += self._remove(by_call[call], error)
        return ended

    def _remove(self, handle: NodeHandle, error: Exception) -> list[Ended]:
        """Drop a failed actor and return its tasks as lost. A node that keeps failing is left out."""
        self._handles.remove(handle)
        self._ray.kill(handle.actor)
        if handle.problem:
            self._failures[handle.node_id] = _MAX_NODE_FAILURES
        elif handle.is_placed or not isinstance(error, self._ray.exceptions.RayActorError):
            self._failures[handle.node_id] += 1  # an actor that was never placed isn't the node's fault
        if self._failures[handle.node_id] >= _MAX_NODE_FAILURES:
            problem = handle.problem or f"keeps failing ({str(error).strip().splitlines()[-1]})"
            self._node_errors.append(f"The node {handle.name} {problem.rstrip('.')}.")
            if self._is_running:
                tell(f"{self._node_errors[-1]} It is left out.")
        elif handle.is_ready:
            tell(f"The node {handle.name} was lost while running {plural(len(handle.running), 'task')}.")
        return handle.lost_tasks()

    def heartbeats(self) -> dict[int, Heartbeat]:
        return dict(item for handle in self._handles for item in handle.heartbeats().items())

    def kill(self, task_id: int) -> None:
        for handle in self._handles:
            if task_id in handle.running:
                handle.send(Kill(task_id))

    def close(self) -> None:
        if self._stack is None:
            return
        stack, self._stack = self._stack, None
        with stack:
            handles, self._handles = self._handles, []
            finished = not (self._any_failed or self._backlog or any(handle.running for handle in handles))
            stopping = {handle.pending_call: handle for handle in handles if handle.is_ready}
            for handle in stopping.values():
                handle.send(Shutdown(finished))
            # Wait for the workers to be gone, so that none writes into OUT after this.
            deadline = time.monotonic() + _SHUTDOWN_SECONDS
            while stopping and (left := deadline - time.monotonic()) > 0:
                for call in self._ray.wait(list(stopping), timeout=left)[0]:
                    handle = stopping.pop(call)
                    with contextlib.suppress(NodeLost, self._ray.exceptions.RayError):
                        handle.receive(self._ray.get(call))
                        stopping[handle.pending_call] = handle
            for handle in handles:
                self._ray.kill(handle.actor)
