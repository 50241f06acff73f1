"""Files on a local or mounted disk."""

import contextlib
import glob
import heapq
import os
import shutil
import stat
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from shardrun.api.files import write_atomically
from shardrun.storage.base import Item, Result, Stamp
from shardrun.storage.lease import Lease
from shardrun.storage.locks import NoFileLocks, file_lock, is_file_locked


class LocalStorage:
    def remember(self, folders: Iterable[str]) -> None:
        pass

    def refresh(self, path: str) -> None:
        pass

    def absolute(self, path: str) -> str:
        path = os.path.expanduser(path)
        # After a link, ".." isn't the folder that the text suggests.
        return os.path.realpath(path) if ".." in path.split("/") else os.path.abspath(path)

    def identity(self, path: str) -> str:
        return os.path.realpath(path)

    def is_folder(self, path: str) -> bool:
        return os.path.isdir(path)

    def stamp(self, path: str) -> Stamp | None:
        try:
            status = os.stat(path)
        except (FileNotFoundError, NotADirectoryError):
            return None
        return Stamp.of(status) if stat.S_ISREG(status.st_mode) else None

    def walk(
        self, folder: str, deep: bool = True, hidden: bool = False
    ) -> Iterator[tuple[str, Stamp | None]]:
        # Links come late and hidden folders last, so that a folder is known by its plainest name.
        pending, visited = [(False, False, "")] if os.path.isdir(folder) else [], set()
        while pending:
            is_hidden, is_linked, below = heapq.heappop(pending)
            if (real := os.path.realpath(f"{folder}/{below}")) in visited:
                continue
            visited.add(real)
            if is_hidden and not os.access(real, os.R_OK | os.X_OK):
                continue
            for entry in sorted(os.scandir(real), key=lambda entry: entry.name):
                if not entry.is_dir():
                    yield below + entry.name, self.stamp(entry.path)
                elif deep and (hidden or entry.name[0] != "."):
                    order = is_hidden or entry.name[0] == ".", is_linked or entry.is_symlink()
                    heapq.heappush(pending, (*order, f"{below}{entry.name}/"))

    def glob(self, folder: str, pattern: str) -> Iterator[tuple[str, Stamp | None]]:
        for match in sorted(glob.glob(f"{glob.escape(folder)}/{pattern}", recursive=True)):
            name = match[len(folder) :].strip("/")
            if os.path.isdir(match):
                yield from (
                    (os.path.join(name, below), stamp) for below, stamp in self.walk(match, hidden=True)
                )
            else:
                yield name, self.stamp(match)

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        return map(function, items)

    def open(self, path: str) -> BinaryIO:
        return open(path, "rb")

    def prefetched(self, path: str) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext()

    def workspace(self, scratch: str) -> Path:
        os.makedirs(scratch, mode=0o700, exist_ok=True)
        return Path(scratch)

    def expected_stamp(self, draft: Path) -> Stamp:
        return Stamp.of(draft.stat())

    def publish(self, draft: Path, path: str) -> Stamp:
        return self.move(str(draft), path)

    def move(self, path: str, new_path: str) -> Stamp:
        status = os.stat(path)
        os.makedirs(os.path.dirname(new_path), exist_ok=True)
        os.replace(path, new_path)
        return Stamp.of(status)

    def remove(self, path: str, up_to: str = "") -> None:
        Path(path).unlink(missing_ok=True)
        with contextlib.suppress(OSError):
            while up_to and (path := os.path.dirname(path)).startswith(f"{up_to}/"):
                os.rmdir(path)

    def remove_tree(self, folder: str) -> None:
        with contextlib.suppress(FileNotFoundError):
            shutil.rmtree(folder)

    @contextlib.contextmanager
    def lock(self, path: str) -> Iterator[None]:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with contextlib.ExitStack() as stack:
            try:
                stack.enter_context(file_lock(path))
            except NoFileLocks:
                stack.enter_context(Lease(self, f"{path}.lease").held())
            yield

    def is_locked(self, path: str) -> bool:
        try:
            return is_file_locked(path)
        except NoFileLocks:
            return Lease(self, f"{path}.lease").is_held()

    def read_lease(self, path: str) -> tuple[bytes, str, float]:
        with open(path, "rb") as file:
            content = file.read()
            return content, repr(content), time.time() - os.fstat(file.fileno()).st_mtime

    def write_lease(self, path: str, content: bytes, version: str | None) -> None:
        # Replacing a stale lease isn't one step. If two runs do so at once, one stops at its first renewal.
        if version is None:
            with open(path, "xb") as file:
                file.write(content)
        elif self.read_lease(path)[1] == version:
            with write_atomically(Path(path)) as draft:
                draft.write(content)
