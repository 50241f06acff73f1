"""A runner: a process that runs a model's batches on one GPU, or on one core.

A core's runner is a fork of the server, and shares its copy of the weights. Any other is a new program, since
CUDA can't be used after a fork.
"""

import contextlib
import multiprocessing
import os
import signal
import sys
import time
from multiprocessing.connection import Connection
from typing import NamedTuple

from shardrun.api.models.batching import Window
from shardrun.api.models.loading import LoadedModel, cause_of, is_out_of_memory
from shardrun.api.models.messages import Model
from shardrun.api.processes import die_with_parent, how_it_ended


class Failure(NamedTuple):
    """Why a runner has ended."""

    cause: str
    may_be_memory: bool


class Runner:
    """The server's handle on a runner, whose first answer is for an empty batch, once it has the model."""

    def __init__(self, model: Model, device: str, shared: LoadedModel | None) -> None:
        self.device = device
        self.batch: list[Window] | None = []  # None while it is idle
        self.sent = time.monotonic()
        self._connection, far_end = multiprocessing.Pipe()
        self._connection.send((model, device))
        arguments = (far_end, shared, os.getpid())
        self._process = multiprocessing.get_context("fork").Process(target=self._run, args=arguments)
        self._process.start()
        far_end.close()

    def _run(self, connection: Connection, shared: LoadedModel | None, server: int) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        self._connection.close()
        die_with_parent(server)
        if not shared:
            os.set_inheritable(connection.fileno(), True)
            os.execv(sys.executable, [sys.executable, "-Pm", __name__, str(connection.fileno())])
        _serve(connection, shared)

    def fileno(self) -> int:
        return self._connection.fileno()

    def send(self, batch: list[Window]) -> None:
        self.batch, self.sent = batch, time.monotonic()
        with contextlib.suppress(OSError):  # it has died, which `receive` will tell
            self._connection.send([window.tokens for window in batch])

    def receive(self) -> list[bytes] | Failure:
        """Wait for the batch's logits."""
        self.batch = None
        try:
            answer: list[bytes] | tuple[str, bool] = self._connection.recv()
            return answer if isinstance(answer, list) else Failure(*answer)
        except (EOFError, OSError):
            self.kill()
            return Failure(f"its process died ({how_it_ended(self._process.exitcode or 0)})", True)

    def kill(self) -> None:
        self._process.kill()
        self._process.join()

    def close(self) -> None:
        self.kill()
        self._connection.close()
        self._process.close()


def _serve(connection: Connection, shared: LoadedModel | None) -> None:
    """Answer batches until one fails. The runner then ends, since an error can leave CUDA unusable."""
    with contextlib.suppress(EOFError, ConnectionError):
        model, device = connection.recv()
        try:
            loaded = shared or LoadedModel(model, device)
            connection.send([])
            while True:
                connection.send(loaded.logits(connection.recv()))
        except Exception as error:
            connection.send((cause_of(error), is_out_of_memory(error)))


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])), None)
