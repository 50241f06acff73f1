"""Atomic writes to local files, and cache files that carry a checksum."""

import io
import mmap
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import xxhash

_CHECKSUM_BYTES = 8


class Stamp(NamedTuple):
    """A file's size and version: enough to tell, without reading the file, that it hasn't changed."""

    size: int
    version: str  # the time of the last change, or an object's tag

    @classmethod
    def of(cls, status: os.stat_result) -> "Stamp":
        return cls(status.st_size, str(status.st_mtime_ns))


class Draft(io.RawIOBase):
    """A file being written under a temporary name. It is removed on exit, unless it has been moved."""

    def __init__(self, folder: Path, is_lasting: bool = True) -> None:
        self._is_lasting = is_lasting  # if not, it is never synced to the disk
        self.path = folder / f"{os.urandom(16).hex()}.draft"
        self._file = self.path.open("xb")
        self._hash = xxhash.xxh3_128()

    def writable(self) -> bool:
        return True

    def write(self, content: Any) -> int:
        self._hash.update(content)
        return self._file.write(content)

    def tell(self) -> int:
        return self._file.tell()

    def finish(self, durable: bool = True) -> Stamp:
        with self._file as file:
            file.flush()
            if durable and self._is_lasting:
                os.fsync(file)
        return Stamp.of(self.path.stat())

    @property
    def checksum(self) -> str:
        return self._hash.hexdigest()

    def __exit__(self, *exception: object) -> None:
        self.path.unlink(missing_ok=True)
        self._file.close()


@contextmanager
def write_atomically(path: Path) -> Iterator[Draft]:
    """Write a file that appears at `path` only once it is complete, however many processes write it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with Draft(path.parent) as draft:
        yield draft
        draft.finish()
        draft.path.replace(path)


def cache_folder() -> Path:
    """The folder for downloads and files derived from them. It may not exist yet."""
    if folder := os.environ.get("SHARDRUN_CACHE"):
        return Path(folder).expanduser()
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "shardrun"


def write_cached(path: Path, content: bytes | memoryview) -> None:
    with write_atomically(path) as file:
        file.writelines([xxhash.xxh3_64_digest(content), content])


def read_cached(path: Path) -> memoryview | None:
    """Map the content that `write_cached` wrote. None if the file is missing or damaged."""
    try:
        with path.open("rb") as file:
            mapped = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    except (OSError, ValueError):  # an empty file can't be mapped
        return None
    checksum, content = mapped[:_CHECKSUM_BYTES], mapped[_CHECKSUM_BYTES:]
    return content if xxhash.xxh3_64_digest(content) == checksum else None
