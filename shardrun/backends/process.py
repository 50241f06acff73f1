"""One supervised worker process.

It is forked, so that any closure or lambda works as a stage, from a notebook or from a script with no
`__main__` guard, and so that it starts in milliseconds.
"""

import contextlib
import os
import pickle
import resource
import signal
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import multiprocess

from shardrun.api.models.client import ModelServer
from shardrun.api.processes import die_with_parent, how_it_ended, tune_memory
from shardrun.backends.base import Lost
from shardrun.job import Job
from shardrun.worker.heartbeat import ALLOWANCE, LINE, UNTIMED, Heartbeat, clear, shared_cells
from shardrun.worker.worker import Done, Failed, Task, Worker

_OUT_OF_MEMORY, _REPLIED = 71, 72  # exit statuses
_STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}


@contextlib.contextmanager
def _untimed(cells: memoryview) -> Iterator[None]:
    """Take the document out of the heartbeat: a wait for the model server is not its fault."""
    line, allowance = cells[LINE], cells[ALLOWANCE]
    cells[ALLOWANCE], cells[LINE] = UNTIMED, 0
    try:
        yield
    finally:
        cells[LINE], cells[ALLOWANCE] = line, allowance


def _run(worker: Worker, task: Task, pipe: Any, is_last: bool) -> None:
    try:
        outcome = worker.attempt(task)
    except BaseException:
        os._exit(_OUT_OF_MEMORY)
    with contextlib.suppress(OSError, AttributeError):
        sys.stdout.flush()  # what a stage printed, since this process will be killed
    pipe.send_bytes(pickle.dumps((outcome, is_last)))


def _load_to_fork(worker: Worker) -> bool:
    """Load the stages, and return whether a fork could use them. A fork loses threads."""
    from tqdm import tqdm

    tqdm.monitor_interval = 0  # or a library's progress bar would leave a thread behind
    try:
        worker.load(worker.job.chain)
        worker.tokenizer  # noqa: B018  (it is loaded on first use)
        return not _fork_would_lose_threads()
    except Exception:  # the task will meet it again, and report it
        return False


def _fork_would_lose_threads() -> bool:
    if _other_threads():
        # NumPy's OpenBLAS stops its threads before a fork, and starts them again when it needs them.
        if not (child := os.fork()):
            os._exit(0)
        os.waitpid(child, 0)
    return bool(_other_threads())


def _other_threads() -> int:
    names = [(thread / "comm").read_text().strip() for thread in Path("/proc/self/task").iterdir()]
    return len(names) - 1 - names.count("jemalloc_bg_thd")  # Arrow's allocator does without it after a fork


def _run_in_child(worker: Worker, task: Task, pipe: Any, child_pid: Any) -> None:
    """Run a task in a fork, which starts from the functions' first state. If that dies, die the same way."""
    parent = os.getpid()
    if not (child := os.fork()):
        try:
            die_with_parent(parent)
            _run(worker, task, pipe, is_last=False)
        finally:
            os._exit(_REPLIED)
    child_pid[0] = child
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    child_pid[0] = 0
    if status < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with contextlib.suppress(OSError):  # SIGKILL has no handler to reset
            signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    if status != _REPLIED:
        os._exit(status)


class WorkerProcess:
    def __init__(self, job: Job, threads: int, models: ModelServer) -> None:
        self.is_spent = False  # whether it may take no more tasks
        self._models = models
        context = multiprocess.get_context("fork")
        self._cells, self._child_pid = shared_cells(), shared_cells(1)
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(target=self._serve, args=(far_end, job, threads, os.getpid()))
        # Held back until the child has handlers of its own, and the parent has a child that it can stop.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
        try:
            self._process.start()
            far_end.close()
        finally:
            try:
                signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            except KeyboardInterrupt:
                self.kill()
                raise

    def _serve(self, pipe: Any, job: Job, threads: int, parent: int) -> None:
        self._pipe.close()
        die_with_parent(parent)
        for number in _STOP_SIGNALS:
            if signal.getsignal(number) is not signal.SIG_IGN:  # as SIGHUP is, under nohup
                signal.signal(number, signal.SIG_DFL)
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the coordinator's to handle
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOP_SIGNALS)
        tune_memory()
        self._models.share(lambda: _untimed(self._cells))
        worker = Worker(job, self._cells, threads)
        with contextlib.suppress(EOFError, ConnectionError):
            while True:
                task = pickle.loads(pipe.recv_bytes())
                # What a function keeps from one shard must not reach the next.
                if not (job.keeps_state and task.runs_stages):
                    _run(worker, task, pipe, is_last=False)
                elif _load_to_fork(worker):
                    _run_in_child(worker, task, pipe, self._child_pid)
                else:
                    _run(worker, task, pipe, is_last=True)

    @property
    def handles(self) -> tuple[int, int]:
        """File descriptors that become readable when the task ends."""
        return self._pipe.fileno(), self._process.sentinel

    def send(self, task: Task) -> None:
        clear(self._cells)
        with contextlib.suppress(ConnectionError):  # it died while idle, which `outcome` will tell
            self._pipe.send_bytes(pickle.dumps(task))

    def outcome(self) -> Done | Failed | Lost | None:
        """None while the task is running."""
        with contextlib.suppress(EOFError, OSError):
            if self._pipe.poll():
                reply: tuple[Done | Failed, bool] = pickle.loads(self._pipe.recv_bytes())
                outcome, self.is_spent = reply
                return outcome
            if self._process.is_alive():
                return None
        self._process.join(1)
        self.kill()
        status = self._process.exitcode
        if status == _OUT_OF_MEMORY:
            return Lost("out of memory")
        return Lost(how_it_ended(status))

    def heartbeat(self) -> Heartbeat:
        heartbeat = Heartbeat(*self._cells)
        if hasattr(os, "waitid"):
            with contextlib.suppress(ChildProcessError):
                if os.waitid(os.P_PID, self._process.pid, os.WSTOPPED | os.WNOHANG | os.WNOWAIT):
                    return heartbeat._replace(line=0, allowance=1)  # stopped: timed, but no document's fault
        return heartbeat

    def kill(self) -> None:
        if child := self._child_pid[0]:  # so that it is gone, and not only dying, by the time this returns
            with contextlib.suppress(ProcessLookupError):
                os.kill(child, signal.SIGKILL)
            self._process.join(1)
            self._child_pid[0] = 0
        self._process.kill()
        self._process.join()

    def close(self) -> None:
        self.kill()
        self._pipe.close()
        self._process.close()
