"""A child process that reads documents, under limits on its memory and on its time for each page.

The parsers are native code, and their input may be hostile. One that crashes or runs away costs one document.
"""

import contextlib
import multiprocessing
import os
import resource
import signal
import subprocess
import sys
import threading
import weakref
from multiprocessing.connection import Connection

import msgspec

from .extraction import Extraction, Settings, Unreadable
from .office import read_office_file

PDF = "application/pdf"
_ONE_THREAD = {"OMP_THREAD_LIMIT": "1", "OPENBLAS_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "1"}
_READY = b"ready"


class ReaderProcess:
    """A handle on the child process. It starts with the first document, and again after a crash."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._lock = threading.Lock()
        self._child: _Child | None = None

    def read(self, data: bytes, media_type: str) -> Extraction:
        with self._lock:
            if self._child and self._child.parent == os.getpid():
                # If a used child dies, earlier documents or a signal may be the cause, so a new one tries.
                with contextlib.suppress(ChildProcessError):
                    found = self._attempt(self._child, data, media_type)
                    if self._child or found.failure == "too_slow":
                        return found
            return self._attempt(_Child(self._settings), data, media_type)

    def _attempt(self, child: "_Child", data: bytes, media_type: str) -> Extraction:
        self._child = None  # an interrupted exchange leaves the child out of step
        try:
            child.connection.send_bytes(media_type.encode())
            child.connection.send_bytes(data)
            found = msgspec.msgpack.decode(child.connection.recv_bytes(), type=Extraction)
        except (EOFError, ConnectionError):
            return self._cause_of_death(child.process.wait())
        if found.failure != "too_large":
            self._child = child
        return found

    def _cause_of_death(self, status: int) -> Extraction:
        if status == -signal.SIGPROF:
            return Extraction(failure="too_slow", cause=f"a page took over {self._settings.page_seconds:g} s")
        if status in (-signal.SIGSEGV, -signal.SIGBUS, -signal.SIGFPE):
            return Extraction(failure="damaged", cause="the file crashed the parser")
        # The parsers abort when an allocation fails.
        if status in (-signal.SIGABRT, -signal.SIGTRAP, -signal.SIGILL):
            return _out_of_memory(self._settings)
        raise ChildProcessError(f"The process that reads documents ended with status {status}.")


class _Child:
    def __init__(self, settings: Settings) -> None:
        self.parent = os.getpid()
        self.connection, theirs = multiprocessing.Pipe()
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,  # the libraries' warnings may quote the document
                env=os.environ | _ONE_THREAD | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            )
        weakref.finalize(self, _stop, self.process, self.parent)
        try:
            self.connection.send_bytes(msgspec.msgpack.encode(settings))
            answer = self.connection.recv_bytes()
        except (EOFError, ConnectionError):
            answer = f"it ended with status {self.process.wait()}".encode()
        if answer != _READY:
            raise ChildProcessError(f"The process that reads documents can't start: {answer.decode()}.")


def _stop(process: "subprocess.Popen[bytes]", parent: int) -> None:
    if os.getpid() == parent:
        process.kill()
        process.wait()


def _out_of_memory(settings: Settings) -> Extraction:
    return Extraction(failure="too_large", cause=f"the file needs over {settings.max_memory_mb} MB of memory")


def _serve(connection: Connection) -> None:
    """The child's main loop: set the limits, and then answer each document with its Extraction."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    settings = msgspec.msgpack.decode(connection.recv_bytes(), type=Settings)
    parent = os.getppid()
    try:
        from .pdf.reader import read_pdf
    except ImportError as error:
        return connection.send_bytes(str(error).encode())
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with contextlib.suppress(ValueError, OSError):  # macOS has no such limit, and a lower one may be in force
        resource.setrlimit(resource.RLIMIT_AS, (settings.max_memory_mb << 20,) * 2)
    connection.send_bytes(_READY)

    def start_page() -> None:
        if os.getppid() != parent:
            sys.exit()
        # CPU time, so that a busy machine changes no verdict.
        signal.setitimer(signal.ITIMER_PROF, settings.page_seconds)

    while True:
        media_type = connection.recv_bytes().decode()
        start_page()
        try:
            data = connection.recv_bytes()
            found = (
                read_pdf(data, settings, start_page)
                if media_type == PDF
                else read_office_file(data, media_type)
            )
        except Unreadable as error:
            found = Extraction(failure=error.failure, cause=error.cause)
        except MemoryError:
            found = _out_of_memory(settings)
        except Exception as error:
            found = Extraction(failure="extractor_failed", cause=type(error).__name__)
        data = b""
        connection.send_bytes(msgspec.msgpack.encode(found))


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])))
