"""The segment that encodes a shard's selected documents, holds some out, and spills them all to scratch."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec
import numpy as np

from shardrun.api.doc import TrackedDoc, with_history
from shardrun.formats.schema import Scanner, Schema, unified
from shardrun.formats.text_hash import text_hash
from shardrun.formats.writers.encode import encode_all
from shardrun.packing.options import TOKEN_FORMATS, Repeat
from shardrun.packing.rows import COLUMNS, ROW_OVERHEAD, SPLITS, TRAIN, VALIDATION, Rows
from shardrun.packing.selection import SelectedSource, Selection, lines_of, numbers
from shardrun.packing.task import ArchiveSink, ArchiveTask
from shardrun.packing.tokens import Tokenization
from shardrun.storage.archive import ArchiveWriter, read_facts
from shardrun.storage.json_text import dumps, loads
from shardrun.worker.segment import Segment
from shardrun.worker.worker import Worker

_TEXT_HASHES = 1 << 48
_TEXT_PATH = ("text",)
_TABLE_BYTES = 4 << 20


class Totals(msgspec.Struct):
    """The sums of some rows, with every copy counted."""

    docs: int = 0
    size: int = 0
    memory: int = 0


class Spill(msgspec.Struct):
    """The facts of a SpillTask's archive.

    The archive also lists the blobs of Rows under each split's name, and under "tables" the training rows'
    columns alone, from which the mix is planned.
    """

    lines: int
    docs: int
    input_checksum: str
    held_out: Totals
    for_training: int  # documents
    available: int  # their size, with the copies that --repeat asks for
    with_field: int  # how many selected documents have the field that --repeat names
    schema: Schema

    @classmethod
    def read(cls, path: str) -> "Spill":
        return msgspec.convert(read_facts(path), cls)


@dataclass(frozen=True)
class SpillTask(ArchiveTask):
    selection: Selection | None = field(kw_only=True)
    repeat: Repeat | None = field(kw_only=True)
    validation: float = field(kw_only=True)
    tokens: Tokenization | None = field(kw_only=True)
    format: str = field(kw_only=True)

    def segment(self, worker: Worker, cleanup: contextlib.ExitStack) -> Segment:
        return Segment(SelectedSource(worker, self, self.selection), [], _SpillSink(worker, self, cleanup))


class _Batch(NamedTuple):
    lines: list[int]
    sizes: list[int]
    ids: list[bytes]
    contents: list[bytes]
    hashes: list[int]
    values: list[float]  # of the field that --repeat names


class _Part(msgspec.Struct, array_like=True):
    rows: dict[str, msgspec.Raw]  # by split, as `Rows.encode` gives them
    tables: dict[str, bytes]
    with_field: int
    schema: bytes  # as JSON


class _SpillSink(ArchiveSink[SpillTask, _Batch]):
    def encode(self, docs: list[TrackedDoc]) -> _Batch:
        task, texts = self.task, [doc.text for doc in docs]
        if task.tokens and task.format in TOKEN_FORMATS:
            contents, width = task.tokens.encode(texts), task.tokens.token_bytes
            sizes = [len(content) // width for content in contents]
        else:
            contents = [record + b"\n" for record in encode_all(list(map(_under_text, docs)), task.settings)]
            sizes = task.tokens.count(texts) if task.tokens else list(map(len, texts))
        return _Batch(
            lines_of(docs).tolist(),
            sizes,
            [doc.id.encode("utf-8", "surrogatepass") for doc in docs],
            contents,
            list(map(text_hash, texts)) if task.validation else [0] * len(texts),
            numbers(docs, task.repeat.field).tolist() if task.repeat else [],
        )

    def join(self, batches: list[_Batch]) -> bytes:
        task, whole = self.task, _Batch([], [], [], [], [], [])
        for batch in batches:
            for column, more in zip(whole, batch, strict=True):
                column += more  # type: ignore[operator]
        table, values = np.zeros(len(whole.lines), COLUMNS), np.array(whole.values)
        table["line"], table["size"], table["copies"] = whole.lines, whole.sizes, 1
        table["bytes"] = list(map(len, whole.contents))
        table["memory"] = table["bytes"] + np.array(list(map(len, whole.ids)), np.int64) + ROW_OVERHEAD
        is_held = np.array(whole.hashes, np.int64) < int(task.validation * _TEXT_HASHES)
        if task.repeat:
            steps = np.where(
                np.isnan(values) | is_held, 0, np.searchsorted(task.repeat.steps, values, "right")
            )
            table["copies"] = np.array([1, *task.repeat.copies])[steps]
        scanner, rows = Scanner(), Rows(table, whole.ids, whole.contents)
        if task.format not in TOKEN_FORMATS:
            scanner.add(b"".join(whole.contents))
        splits = {TRAIN: rows.take(np.flatnonzero(~is_held)), VALIDATION: rows.take(np.flatnonzero(is_held))}
        part = _Part(
            {split: msgspec.Raw(own.encode()) for split, own in splits.items() if own.ids},
            {split: own.table.tobytes() for split, own in splits.items()},
            int((~np.isnan(values)).sum()),
            dumps(msgspec.to_builtins(scanner.schema())),
        )
        return msgspec.msgpack.encode(part)

    def fill(self, archive: ArchiveWriter, parts: Iterator[bytes]) -> None:
        offsets: dict[str, list[int]] = {name: [] for name in (*SPLITS, "tables")}
        spill, tables = Spill(0, 0, "", Totals(), 0, 0, 0, Schema()), bytearray()
        for part in map(msgspec.msgpack.Decoder(_Part).decode, parts):
            for split, rows in part.rows.items():
                offsets[split].append(archive.put(bytes(rows)))
            train, held = (np.frombuffer(part.tables[split], COLUMNS) for split in SPLITS)
            spill.held_out.docs += len(held)
            spill.held_out.size += int(held["size"].sum())
            spill.held_out.memory += int(held["memory"].sum())
            spill.for_training += len(train)
            spill.available += int((train["size"] * train["copies"]).sum())
            spill.with_field += part.with_field
            spill.schema = unified([spill.schema, msgspec.convert(loads(part.schema), Schema)])
            tables += part.tables[TRAIN]
            if len(tables) >= _TABLE_BYTES:
                offsets["tables"].append(archive.put(bytes(tables)))
                tables.clear()
        offsets["tables"].append(archive.put(bytes(tables)))
        if self.task.format == "parquet":
            from shardrun.formats.writers.parquet import with_input_types  # it needs an extra

            spill.schema = with_input_types(
                spill.schema, self.shard, self.task.settings.text_key, self.worker.masker.text
            )
        archive.facts = msgspec.to_builtins(spill) | offsets


def _under_text(doc: TrackedDoc) -> TrackedDoc:
    """Sources may keep their texts under different keys, and a trainer reads one. A chat keeps its turns."""
    if doc.history.text_path == _TEXT_PATH or doc.history.origin.turns:
        return doc
    return with_history(doc, doc.meta, text_path=_TEXT_PATH)
