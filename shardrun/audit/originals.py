"""Goes back from a receipt to its input, whose text the output folder doesn't hold."""

import contextlib
import heapq
import itertools
import tempfile
from collections.abc import Iterable, Iterator
from operator import attrgetter
from typing import NamedTuple

from shardrun.api.compression import decompressed
from shardrun.api.doc import TrackedDoc
from shardrun.formats.readers.base import Rejected, Shard
from shardrun.formats.readers.registry import open_reader
from shardrun.job import Settings
from shardrun.output.ledger import LedgerRow
from shardrun.output.records import Receipt
from shardrun.storage import storage_for
from shardrun.storage.json_text import dumps, loads

ROWS_IN_MEMORY = 100_000
_LONGEST_RAW_LINE = 1 << 16
_line = attrgetter("line")


class InputMissing(Exception):
    """A shard is no longer as the job read it. The message says how."""


def shard_of(receipt: Receipt, settings: Settings) -> Shard:
    """The shard as the job read it. One that was only touched is hashed to make sure."""
    shard = receipt.shard
    reader = open_reader(shard, settings)
    if (stamp := reader.stamp()) is None:
        raise InputMissing(f"{shard.path} is gone")
    if stamp != shard.stamp and (
        stamp.size != shard.stamp.size or reader.checksum() != receipt.input_checksum
    ):
        raise InputMissing(f"{shard.path} has changed since the job read it")
    return shard._replace(stamp=stamp)


def line_of(row: TrackedDoc | Rejected) -> int:
    return row.line if isinstance(row, Rejected) else row.history.origin.line


def documents(shard: Shard, settings: Settings) -> Iterator[TrackedDoc]:
    return (row for row in open_reader(shard, settings).rows() if not isinstance(row, Rejected))


class Line(NamedTuple):
    """A line of the input."""

    number: int
    id: str
    text: str
    doc: TrackedDoc | None = None  # None if the line is given raw


def lines(shard: Shard, settings: Settings) -> Iterator[Line]:
    return (Line(line_of(doc), doc.id, doc.text, doc) for doc in documents(shard, settings))


def raw_lines(shard: Shard) -> Iterator[Line]:
    """Yield the start of each line of JSON Lines, whether or not it is a document."""
    with storage_for(shard.path).open(shard.path) as file:
        content = decompressed(file, shard.path)
        for line in itertools.count(1):
            start = piece = content.readline(_LONGEST_RAW_LINE)
            if not start:
                return
            while piece and not piece.endswith(b"\n"):
                piece = content.readline(_LONGEST_RAW_LINE)
            if shard.only_lines is None or line in shard.only_lines:
                yield Line(line, "", start.rstrip(b"\r\n").decode(errors="backslashreplace"))


def in_line_order(rows: Iterable[LedgerRow]) -> Iterator[LedgerRow]:
    """Sort a ledger's rows by line. A long ledger is sorted in runs that are spilled to disk."""
    stream = iter(rows)
    with contextlib.ExitStack() as files:
        runs: list[Iterable[LedgerRow]] = []
        while len(run := sorted(itertools.islice(stream, ROWS_IN_MEMORY), key=_line)) == ROWS_IN_MEMORY:
            file = files.enter_context(tempfile.TemporaryFile())
            file.writelines(dumps(tuple(row)) + b"\n" for row in run)
            file.seek(0)
            runs.append(LedgerRow(*loads(line)) for line in file)
        yield from heapq.merge(*runs, run, key=_line)
