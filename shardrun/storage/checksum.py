"""Checksums of files, taken while they are read."""

import io
from typing import Any, BinaryIO

import xxhash

from shardrun.storage import open_file

BLOCK_BYTES = 1 << 20


def checksum_of(content: bytes | str) -> str:
    if isinstance(content, str):
        content = content.encode("utf-8", "surrogatepass")
    return xxhash.xxh3_128_hexdigest(content)


def file_checksum(path: str) -> str:
    with open_file(path) as file:
        return ChecksumReader(file).finish()


class ChecksumReader(io.RawIOBase):
    """Reads a file once, front to back, and knows how far it has come."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._hash = xxhash.xxh3_128()
        self.position = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size: int = self._file.readinto(buffer)  # type: ignore[attr-defined]
        self._hash.update(memoryview(buffer)[:size])
        self.position += size
        return size

    def finish(self) -> str:
        """Read what is left, and give the whole file's checksum."""
        while block := self._file.read(BLOCK_BYTES):
            self._hash.update(block)
        return self._hash.hexdigest()
