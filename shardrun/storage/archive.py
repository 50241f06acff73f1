"""Files of checksummed blobs. They are written once, front to back, and read in any order."""

import os
import struct
from collections import OrderedDict
from typing import Any, BinaryIO, Self

from xxhash import xxh3_64_intdigest, xxh3_128

from shardrun.api.files import Draft
from shardrun.storage import open_file, storage_for
from shardrun.storage.checksum import BLOCK_BYTES
from shardrun.storage.json_text import dumps, loads

_HEAD = struct.Struct("<QQ")  # a blob's size and checksum
_TAIL = struct.Struct("<Q")  # where the last blob starts; it holds the facts
_MOST_OPEN = 128


class CorruptFile(Exception):
    """An archive is missing, damaged or out of date, so it must be made again."""

    def __init__(self, path: str) -> None:
        super().__init__(path)
        self.path = path


class ArchiveWriter:
    """Writes blobs, and last of all `facts`: a JSON object that says which blob is what."""

    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self.facts: dict[str, Any] = {}
        self.size = 0

    def put(self, content: bytes) -> int:
        """Add a blob, and return its offset."""
        offset = self.size
        head = _HEAD.pack(len(content), xxh3_64_intdigest(content, offset))
        self.size += self.draft.write(head + content)
        return offset

    def write_facts(self) -> None:
        self.facts |= {"size": self.size, "checksum": self.draft.checksum}
        self.draft.write(_TAIL.pack(self.put(dumps(self.facts))))

    def finish(self) -> str:
        """Write the facts, and return the draft's path."""
        self.write_facts()
        self.draft.finish(durable=False)  # the checksums find what a power cut spoils
        return str(self.draft.path)

    def publish(self, path: str) -> None:
        self.finish()
        storage_for(path).publish(self.draft.path, path)


class ArchiveReader:
    """Reads any number of archives, and keeps a few of them open."""

    def __init__(self) -> None:
        self._files: OrderedDict[str, tuple[BinaryIO, int]] = OrderedDict()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        while self._files:
            self._files.popitem()[1][0].close()

    def _open(self, path: str) -> tuple[BinaryIO, int]:
        if path not in self._files:
            if len(self._files) == _MOST_OPEN:
                self._files.popitem(last=False)[1][0].close()
            try:
                file = open_file(path)
            except FileNotFoundError:
                raise CorruptFile(path) from None
            self._files[path] = file, file.seek(0, os.SEEK_END)
        self._files.move_to_end(path)
        return self._files[path]

    def read(self, path: str, offset: int, size: int) -> bytes:
        file, end = self._open(path)
        if not 0 <= offset <= end - size:
            raise CorruptFile(path)
        file.seek(offset)
        if len(content := file.read(size)) < size:
            raise CorruptFile(path)
        return content

    def get(self, path: str, offset: int) -> bytes:
        size, checksum = _HEAD.unpack(self.read(path, offset, _HEAD.size))
        content = self.read(path, offset + _HEAD.size, size)
        if xxh3_64_intdigest(content, offset) != checksum:
            raise CorruptFile(path)
        return content

    def facts(self, path: str) -> dict[str, Any]:
        (offset,) = _TAIL.unpack(self.read(path, self._open(path)[1] - _TAIL.size, _TAIL.size))
        facts: dict[str, Any] = loads(self.get(path, offset))
        return facts


def read_facts(path: str) -> dict[str, Any]:
    with ArchiveReader() as archives:
        return archives.facts(path)


def is_whole(path: str) -> bool:
    """Whether an archive is there, and was written to its end."""
    try:
        return bool(read_facts(path))
    except CorruptFile:
        return False


def is_intact(path: str) -> bool:
    """Whether every byte of an archive is as it was written."""
    try:
        with ArchiveReader() as archives:
            facts, content = archives.facts(path), xxh3_128()
            for offset in range(0, facts["size"], BLOCK_BYTES):
                content.update(archives.read(path, offset, min(BLOCK_BYTES, facts["size"] - offset)))
    except CorruptFile:
        return False
    return bool(content.hexdigest() == facts["checksum"])
