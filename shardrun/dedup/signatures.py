"""A shard's signatures at one barrier. They outlive the job, and hold no text.

The archive has a blob for each document, in the order of their lines, a table of those by line, and a
table of the keys.
"""

import struct
import tempfile
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from shardrun.api.corpus import KEY_BYTES, Rank, Signature
from shardrun.api.doc import TrackedDoc
from shardrun.dedup.table import Rows, TableWriter, make_rows
from shardrun.storage.archive import ArchiveWriter
from shardrun.storage.json_text import dumps_exactly, loads_exactly

# "doc" is the offset of a document's blob, and "slot" the place of a key in its signature.
# "check" is the hash of its text, which tells whether the earlier stages give that same text another time.
KEY = np.dtype([("key", "<u8"), ("rest", "<u8"), ("doc", "<u8"), ("slot", "<u4")])
LINE = np.dtype([("key", "<u8"), ("ordinal", "<u8"), ("check", "<u8"), ("doc", "<u8")])
REMOVED = (1 << 32) - 1  # in place of a slot: this copy counts, but is in no output
LINES_PER_PAGE = 1024
_HEAD = struct.Struct("<QQq")  # line, ordinal, and the id's size or -1

Place = tuple[int, int]
"""A document's line, and its ordinal among those of that line, since a function may split documents."""

Entry = tuple[int, int, int, bytes, bytes]
"""A document's line, ordinal, text check, keys, and encoded SignedDoc."""


class SignedDoc(NamedTuple):
    """What is kept of a document, to name it and to choose a survivor."""

    line: int
    ordinal: int
    id: str | None  # None if it is made from the shard's key, which may change
    extra: bytes  # its signature's rank and weight as JSON, or nothing if it has neither

    @classmethod
    def of(cls, place: Place, doc_id: str | None, signature: Signature) -> "SignedDoc":
        is_plain = signature.rank is None and signature.weight == 1
        return cls(*place, doc_id, b"" if is_plain else dumps_exactly([signature.rank, signature.weight]))

    @property
    def place(self) -> Place:
        return self.line, self.ordinal

    @property
    def rank(self) -> Rank:
        return loads_exactly(self.extra)[0] if self.extra else None

    @property
    def weight(self) -> int:
        return loads_exactly(self.extra)[1] if self.extra else 1

    def encode(self) -> bytes:
        name = (self.id or "").encode("utf-8", "surrogatepass")
        return _HEAD.pack(self.line, self.ordinal, -1 if self.id is None else len(name)) + name + self.extra

    @classmethod
    def decode(cls, content: bytes) -> "SignedDoc":
        line, ordinal, size = _HEAD.unpack_from(content)
        end = _HEAD.size + max(size, 0)
        own_id = None if size < 0 else content[_HEAD.size : end].decode("utf-8", "surrogatepass")
        return cls(line, ordinal, own_id, content[end:])


class Places:
    """Gives each document of one pass over a shard its place."""

    def __init__(self) -> None:
        self._taken: defaultdict[int, array[int]] = defaultdict(lambda: array("I", [0]) * LINES_PER_PAGE)

    def next_for(self, doc: TrackedDoc) -> Place:
        line = doc.history.origin.line
        page, at = self._taken[line // LINES_PER_PAGE], line % LINES_PER_PAGE
        page[at] += 1
        return line, page[at] - 1


def write_signatures(archive: ArchiveWriter, batches: Iterable[list[Entry]]) -> None:
    """Write entries that come in the order of their places, so that their offsets are in that order too."""
    lines, keys = TableWriter(archive, "lines", LINE), TableWriter(archive, "keys", KEY)
    for entries in filter(None, batches):
        docs = np.array(
            [(line, ordinal, check, archive.put(doc)) for line, ordinal, check, _, doc in entries], LINE
        )
        lines.add(docs)
        keys.add(_key_rows([entry[3] for entry in entries], docs["doc"]))
    lines.finish()
    keys.finish()


def _key_rows(keys: list[bytes], docs: Rows) -> Rows:
    counts = np.array(list(map(len, keys))) // KEY_BYTES
    halves = np.frombuffer(b"".join(keys), "<u8")
    slots = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
    return make_rows(KEY, key=halves[::2], rest=halves[1::2], doc=np.repeat(docs, counts), slot=slots)


def sorted_on_disk(batches: Iterable[list[Entry]], workspace: Path) -> Iterator[list[Entry]]:
    """Sort the entries of a shard that a function has seen whole, and may have reordered."""
    lines, ends, sizes = array("q"), array("q", [0]), []
    with tempfile.TemporaryFile(dir=workspace) as file:
        for entries in batches:
            sizes.append(len(entries))
            for entry in entries:
                lines.append(entry[0])
                ends.append(ends[-1] + file.write(msgspec.msgpack.encode(entry)))

        def load(number: int) -> Entry:
            file.seek(ends[number])
            return msgspec.msgpack.decode(file.read(ends[number + 1] - ends[number]), type=Entry)

        for numbers in np.split(np.argsort(lines, kind="stable"), np.cumsum(sizes)):
            yield list(map(load, numbers.tolist()))
