"""The folder on this machine in which files for a remote OUT are drafted.

Each process that uses one shares a lock on it. So whoever gets the lock alone may clear it.
"""

import contextlib
import fcntl
import os
import shutil
from pathlib import Path

from xxhash import xxh3_128_hexdigest

from shardrun.api import UsageError
from shardrun.storage.locks import private_root

_entered: dict[str, int] = {}  # the locked descriptor, by the remote scratch folder


def _folder(scratch: str) -> Path:
    return private_root() / xxh3_128_hexdigest(os.fsencode(scratch))


def enter(scratch: str) -> Path:
    folder = _folder(scratch)
    if scratch not in _entered:
        _clear(folder, finished=False)
    while scratch not in _entered:
        folder.mkdir(mode=0o700, exist_ok=True)
        with contextlib.suppress(FileNotFoundError):
            handle = os.open(folder, os.O_RDONLY)
            try:
                fcntl.flock(handle, fcntl.LOCK_SH)
            except OSError as error:
                raise UsageError(f"{folder} can't be locked ({error}). Set TMPDIR to a local disk.") from None
            # It may have been cleared away just now, or entered by another thread.
            if not os.fstat(handle).st_nlink or _entered.setdefault(scratch, handle) != handle:
                os.close(handle)
    return folder


def leave(scratch: str, finished: bool) -> None:
    if scratch in _entered:
        os.close(_entered.pop(scratch))
        _clear(_folder(scratch), finished)


def leave_all_below(folder: str) -> None:
    for scratch in [scratch for scratch in _entered if scratch.startswith(f"{folder}/")]:
        leave(scratch, finished=False)


def _clear(folder: Path, finished: bool) -> None:
    """Clear a workspace that no process uses. Its folders, the stages' caches, stay until `finished`."""
    with contextlib.suppress(OSError), contextlib.ExitStack() as stack:  # in use, gone, or not empty
        handle = os.open(folder, os.O_RDONLY)
        stack.callback(os.close, handle)
        fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        for entry in folder.iterdir():
            if not entry.is_dir():
                entry.unlink()
            elif finished or not any(entry.iterdir()):
                shutil.rmtree(entry)
        folder.rmdir()
