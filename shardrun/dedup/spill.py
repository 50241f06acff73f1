"""Documents on disk between two segments, with all that stages have done to them."""

import functools
from collections.abc import Sequence, Set

import msgspec

from shardrun.api import UsageError
from shardrun.api.doc import History, Origin, Payload, TrackedDoc, with_values
from shardrun.formats.original import original_json
from shardrun.formats.record import RecordParser
from shardrun.formats.writers.files import compress, decompress
from shardrun.storage.json_text import dumps, dumps_exactly, loads, loads_exactly

_QUICK_LEVEL = 1
_parser = functools.lru_cache(maxsize=8)(RecordParser)

_Spilled = tuple[int, bytes, bytes, bytes, Payload | None]
"""A document's line, its record as it was read, its strings and its new values as JSON, and its payload."""


def spill(docs: Sequence[TrackedDoc]) -> bytes:
    rows = list(map(_spilled, docs))
    lines = [row[0] for row in rows]
    return msgspec.msgpack.encode((lines, compress(msgspec.msgpack.encode(rows), _QUICK_LEVEL)))


def _spilled(doc: TrackedDoc) -> _Spilled:
    history, origin = doc.history, doc.history.origin
    is_edited = doc.text != origin.text
    strings = [
        doc.id,
        doc.source_id,
        doc.text if is_edited else None,
        [origin.id, origin.text_path, origin.id_path, history.text_path, history.annotated],
        [] if doc.meta is origin.meta else [key for key in origin.meta if key not in doc.meta],
    ]
    notes = {key: doc.meta[key] for key in history.annotated if key in doc.meta}
    try:
        values = dumps_exactly([history.rewritten, notes]) if history.rewritten or notes else b""
        return origin.line, original_json(doc, with_text=True), dumps(strings), values, history.payload
    except TypeError as error:
        raise UsageError(
            f"what a stage puts in `meta` before a corpus-wide stage must be JSON: {error}"
        ) from None


def unspill(content: bytes, only_lines: Set[int] | None = None) -> list[TrackedDoc]:
    lines, compressed = msgspec.msgpack.decode(content)
    if only_lines is not None and only_lines.isdisjoint(lines):
        return []
    rows = msgspec.msgpack.decode(decompress(compressed), type=list[_Spilled])
    return [_restored(*row) for row in rows if only_lines is None or row[0] in only_lines]


def _restored(line: int, record: bytes, strings: bytes, values: bytes, payload: Payload | None) -> TrackedDoc:
    doc_id, source_id, text, (own_id, *paths, annotated), hidden = loads(strings)
    rewritten, notes = loads_exactly(values) if values else ((), {})
    text_path, id_path, new_text_path = map(tuple, paths)
    read = _parser(source_id, ".".join(text_path), ".".join(id_path)).parse(record, line)
    assert isinstance(read, TrackedDoc)
    origin: Origin = read.history.origin
    origin.id = own_id
    rewritten = tuple((tuple(path), value) for path, value in rewritten)
    meta = with_values(origin.meta, rewritten)
    if hidden or notes:
        meta = {key: value for key, value in meta.items() if key not in hidden} | notes
    history = History(origin, new_text_path, payload, tuple(annotated), rewritten)
    return TrackedDoc(doc_id, source_id, read.text if text is None else text, meta, history=history)
