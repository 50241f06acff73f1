"""The node agent: a process that runs a node's share of the job through the local back end."""

import contextlib
import io
import os
import pickle
import signal
import sys
import time
from multiprocessing.connection import Connection

from shardrun.api.processes import die_with_parent
from shardrun.backends.local import LocalBackend
from shardrun.backends.ray import shipping
from shardrun.backends.ray.messages import Init, Kill, Shutdown, Status
from shardrun.backends.ray.node_checks import UnusableNode, check_files, check_versions
from shardrun.job import Job
from shardrun.output.folder import OutputFolder
from shardrun.output.masking import load_masker
from shardrun.storage import workspace
from shardrun.storage.remote import import_access

HEARTBEAT_SECONDS = 0.1  # under the coordinator's tick, so that a busy worker never looks still


def main() -> None:
    die_with_parent(int(sys.argv[2]))
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the coordinator's to handle
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the command line does
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", line_buffering=True)
    with Connection(int(sys.argv[1])) as channel, contextlib.suppress(EOFError, ConnectionError):
        init: Init = pickle.loads(channel.recv_bytes())
        with contextlib.closing(LocalBackend(None, None)) as pool:
            try:
                job = _load_job(init)
                pool.cores = init.cores
                pool.start(job, init.shards, 1)
            except Exception as error:
                problem = str(error) if isinstance(error, UnusableNode) else f"can't run the job ({error})"
                channel.send_bytes(pickle.dumps(problem))
                return
            channel.send_bytes(pickle.dumps(""))
            pool.threads = init.threads
            shutdown = _serve(channel, pool)
        workspace.leave(OutputFolder(job.out).scratch, shutdown.finished)


def _load_job(init: Init) -> Job:
    """Unpack the job, and check that this node can run it."""
    check_versions(init)
    with contextlib.suppress(OSError):
        os.chdir(init.working_directory)
    import_access(init.access)
    job: Job = shipping.unpack(init.job)
    check_files(init, job)
    load_masker()
    return job


def _serve(channel: Connection, pool: LocalBackend) -> Shutdown:
    """Run the tasks that arrive and report on them, until told to shut down."""
    last_heartbeats = 0.0
    while True:
        ended, heartbeats = pool.wait(HEARTBEAT_SECONDS, or_readable=channel.fileno()), None
        if time.monotonic() - last_heartbeats >= HEARTBEAT_SECONDS:
            last_heartbeats, heartbeats = time.monotonic(), pool.heartbeats()
        if ended or heartbeats:
            channel.send_bytes(pickle.dumps(Status(ended, heartbeats)))
        while channel.poll():
            message = pickle.loads(channel.recv_bytes())
            if isinstance(message, Shutdown):
                return message
            if isinstance(message, Kill):
                pool.kill(message.task_id)
            else:
                for task_id, task in message.tasks.items():
                    pool.submit(task_id, task)


if __name__ == "__main__":
    main()
