"""The model server's process: one loop that passes windows from workers to runners, and logits back."""

import contextlib
import functools
import multiprocessing
import os
import resource
import selectors
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

from shardrun.api.errors import UsageError
from shardrun.api.models import loading
from shardrun.api.models.batching import Request
from shardrun.api.models.messages import Describe, Model, Run
from shardrun.api.models.pool import Pool

_TICK_SECONDS = 1
_UNLOAD_SECONDS = 300  # of disuse, after which a model's memory is given back


class Server:
    """Takes the workers' requests. `deaths` counts earlier servers, and each one halves the batches."""

    def __init__(self, listener: socket.socket, cores: int, deaths: int) -> None:
        self._listener, self._cores, self._deaths = listener, cores, deaths
        self._pools: dict[Model, Pool] = {}
        self._describe = functools.cache(loading.describe)
        # A key's data is what to call when it is readable. Not epoll, whose set forked runners would share.
        self._selector = selectors.PollSelector()
        self._selector.register(listener, selectors.EVENT_READ, self._accept)

    def serve(self) -> None:
        while True:
            for key, _ in self._selector.select(_TICK_SECONDS):
                key.data()
            for model, pool in list(self._pools.items()):
                pool.dispatch()
                if pool.idle_seconds > _UNLOAD_SECONDS:
                    self._pools.pop(model).close()

    def _accept(self) -> None:
        descriptors = socket.recv_fds(self._listener, 1, 1)[1]
        if not descriptors:  # the owner has gone
            _stop()
        worker = Connection(descriptors[0])
        with contextlib.suppress(OSError):
            worker.send_bytes(b"")
        self._selector.register(worker, selectors.EVENT_READ, functools.partial(self._read, worker))

    def _read(self, worker: Connection) -> None:
        self._selector.unregister(worker)
        try:
            message: Describe | Run = worker.recv()
        except (EOFError, OSError):
            return worker.close()
        answer: Callable[[Any], None] = functools.partial(_answer, worker)
        try:
            if isinstance(message, Describe):
                return answer(self._describe(message.model))
            if message.model not in self._pools:
                self._pools[message.model] = Pool(message.model, self._cores, self._deaths, self._selector)
            self._pools[message.model].add(Request(message.windows, answer))
        except UsageError as error:
            answer(UsageError(str(error)))


def _answer(worker: Connection, answer: Any) -> None:
    with worker, contextlib.suppress(OSError):  # the worker may have been killed
        worker.send(answer)


def _stop(*_: Any) -> None:
    """Kill the runners, wait until they are gone, and exit."""
    runners = multiprocessing.active_children()
    for runner in runners:
        runner.kill()
    for runner in runners:
        runner.join()
    os._exit(0)


def _die_with(owner: int) -> None:
    """Unlike `die_with_parent`, outlive the owner's thread that happened to start the server."""
    while os.getppid() == owner:
        time.sleep(0.1)
    os.killpg(os.getpid(), signal.SIGKILL)


def main() -> None:
    listener, owner, cores, deaths = map(int, sys.argv[1:])
    os.set_inheritable(listener, False)
    with contextlib.suppress(ValueError):  # each core needs four descriptors, and the usual limit is 1,024
        resource.setrlimit(resource.RLIMIT_NOFILE, resource.getrlimit(resource.RLIMIT_NOFILE)[1:] * 2)
    signal.signal(signal.SIGTERM, _stop)
    threading.Thread(target=_die_with, args=(owner,), daemon=True).start()
    Server(socket.socket(fileno=listener), cores, deaths).serve()


if __name__ == "__main__":
    main()
