"""A handle on the model server, which starts it, restarts it and sends it requests.

The server has no address. Its owner makes a pair of connected sockets, which the workers inherit, and a
worker connects by sending a new socket through them. So no other process can reach the server, and a job that
is killed leaves no socket file.
"""

import atexit
import contextlib
import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable
from multiprocessing.connection import Connection, Pipe, wait
from typing import Any

from shardrun.api.errors import UsageError
from shardrun.api.models.messages import Describe, Run
from shardrun.api.processes import how_it_ended, usable_cores

_ATTEMPTS = 5  # at one request, each with a new server
_POLL_SECONDS = 0.1
_STOP_SECONDS = 10
_SETTINGS = {
    # The server forks its CPU runners, so it must start no threads.
    **dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1"),
    "TOKENIZERS_PARALLELISM": "false",
    "HF_HUB_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
}

_servers: dict[int, "ModelServer"] = {}  # by the id of the process that owns each
_shared: "ModelServer | None" = None  # in a worker, its back end's


class ModelServer:
    """A handle on the model server. The process that made it must call `tend` while its forks use it."""

    def __init__(self, cores: int) -> None:
        self.process: subprocess.Popen[bytes] | None = None  # started by the first request
        self._cores, self._owner, self._deaths = cores, os.getpid(), 0
        self._requests, self._listener = socket.socketpair()
        self._lock = threading.Lock()
        self._while_waiting: Callable[[], contextlib.AbstractContextManager[Any]] = contextlib.nullcontext

    def share(self, while_waiting: Callable[[], contextlib.AbstractContextManager[Any]]) -> None:
        """In a worker: use this server for every model, and make each request within `while_waiting()`."""
        global _shared
        _shared, self._while_waiting = self, while_waiting

    def ask(self, request: Describe | Run) -> Any:
        """Send a request and return its answer. If the server dies, the request goes to the next one."""
        for _ in range(_ATTEMPTS):
            with self._while_waiting(), contextlib.suppress(EOFError, OSError), self._connect() as connection:
                connection.send(request)
                if isinstance(answer := connection.recv(), UsageError):
                    raise answer
                return answer
        raise UsageError(
            f"The model server died {_ATTEMPTS} times with {request.model.name}. It may be short of memory."
        )

    def _connect(self) -> Connection:
        connection, far_end = Pipe()
        with far_end:
            socket.send_fds(self._requests, [b"."], [far_end.fileno()])
        self.tend()
        while not connection.poll(_POLL_SECONDS):
            self.tend()
        connection.recv_bytes()  # the server's greeting
        return connection

    def tend(self) -> None:
        """Start the server if a request is waiting and none is running. Only the owner can."""
        if os.getpid() != self._owner:
            return
        with self._lock:
            if self.process and self.process.poll() is not None:
                cause = how_it_ended(self.process.returncode)
                print(f"The model server died ({cause}). Restarting it.", file=sys.stderr)
                self._deaths += 1
                self._forget_process()
            if not self.process and wait([self._listener], 0):
                self._start()

    def _start(self) -> None:
        # A new program and not a fork, since this process may have used CUDA or torch's threads.
        arguments = map(str, (self._listener.fileno(), self._owner, self._cores, self._deaths))
        self.process = subprocess.Popen(
            [sys.executable, "-Pm", "shardrun.api.models.server", *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            pass_fds=[self._listener.fileno()],
            env=os.environ | _SETTINGS | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            start_new_session=True,  # out of Ctrl-C's reach, and in one process group with its runners
        )

    def _forget_process(self) -> None:
        """Drop the connections that the server never took, so that their requests count an attempt."""
        self.process = None
        while wait([self._listener], 0):
            for descriptor in socket.recv_fds(self._listener, 1, 1)[1]:
                os.close(descriptor)

    def stop(self) -> None:
        """End the server and its runners. A later request starts them again."""
        if os.getpid() != self._owner:
            return
        with self._lock:
            if not self.process:
                return
            self.process.terminate()
            try:
                self.process.wait(_STOP_SECONDS)
            except subprocess.TimeoutExpired:
                os.killpg(self.process.pid, signal.SIGKILL)
                self.process.wait()
            self._forget_process()

    def close(self) -> None:
        self.stop()
        self._requests.close()
        self._listener.close()


def model_server() -> ModelServer:
    """The server for this process: its back end's, or for a stage that is called alone, one of its own."""
    if _shared:
        return _shared
    if os.getpid() not in _servers:
        atexit.register(_servers.setdefault(os.getpid(), ModelServer(usable_cores())).close)
    return _servers[os.getpid()]
