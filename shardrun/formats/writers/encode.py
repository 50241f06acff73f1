"""From a document to its output record: the input's own bytes, with only what changed replaced."""

from collections.abc import Iterable, Sequence
from typing import Any

from shardrun.api.doc import ANNOTATIONS_KEY, FieldPath, TrackedDoc
from shardrun.formats.chat import edited_turns
from shardrun.formats.json_spans import members, splice
from shardrun.formats.original import original_json
from shardrun.job import Settings
from shardrun.storage.json_text import dumps, loads

REMOVED = object()

Changes = dict[str | int, Any]
"""By key or index: the new JSON text of a value, None to remove it, or the changes inside it."""


def encode_all(docs: Sequence[TrackedDoc], settings: Settings) -> list[bytes]:
    """Encode a batch. A record that no stage has touched is passed on as it is, at little cost."""
    if settings.keep_fields or settings.drop_fields:
        return [encode(doc, settings) for doc in docs]
    records = []
    for doc in docs:
        history = doc.history
        origin, is_annotated = history.origin, history.annotated or history.rewritten
        is_as_read = doc.text is origin.text and doc.id is origin.id and history.text_path is origin.text_path
        if is_as_read and not is_annotated and type(origin.record) is bytes:
            records.append(origin.record)
        else:
            records.append(encode(doc, settings))
    return records


def changed_values(doc: TrackedDoc) -> list[tuple[FieldPath, Any]]:
    """What the stages have changed in a document's record: each path, with its new value or REMOVED."""
    history = doc.history
    origin, text_path = history.origin, history.text_path
    changed: list[tuple[FieldPath, Any]] = list(history.rewritten)
    if text_path != origin.text_path:
        changed += [(origin.text_path, REMOVED), (text_path, doc.text)]
    elif doc.text != origin.text:
        changed += edited_turns(origin.turns, doc.text) if origin.turns else [(text_path, doc.text)]
    if doc.id != origin.id:
        changed.append((origin.id_path, doc.id))
    for key in history.annotated:
        if key in doc.meta:
            changed.append(((ANNOTATIONS_KEY, key), doc.meta[key]))
    return changed


def encode(doc: TrackedDoc, settings: Settings) -> bytes:
    origin, text_path = doc.history.origin, doc.history.text_path
    changes: Changes = {}
    for path, value in changed_values(doc):
        _put(changes, path, None if value is REMOVED else dumps(value))
    # A text that was never JSON is encoded apart, which spares it the search for NaN.
    is_apart = isinstance(origin.record, dict) and len(origin.text_path) == 1 and not origin.turns
    if is_apart and text_path[0] not in changes:
        _put(changes, text_path, dumps(doc.text))
    for name in settings.drop_fields:
        for path in _spellings(name):
            if path != text_path[: len(path)]:
                _put(changes, path, None)
    raw = original_json(doc, with_text=not is_apart)
    raw = splice(raw, changes) if changes else raw
    if settings.keep_fields:
        listed = [path for name in settings.keep_fields for path in _spellings(name)]
        raw = splice(raw, _all_but(raw, [text_path, (ANNOTATIONS_KEY,), *listed]))
    return raw


def _spellings(name: str) -> set[FieldPath]:
    return {(name,), tuple(name.split("."))}


def _put(changes: Changes, path: FieldPath, value: bytes | None) -> None:
    for key in path[:-1]:
        if not isinstance(changes := changes.setdefault(key, {}), dict):
            return  # its parent is already replaced or removed
    changes[path[-1]] = value


def _all_but(raw: bytes, kept: Iterable[FieldPath]) -> Changes:
    changes: Changes = {}
    for key_start, key_end, start, end in members(raw):
        key = loads(raw[key_start:key_end])
        below = [path[1:] for path in kept if path[0] == key]
        if () not in below:
            changes[key] = _all_but(raw[start:end], below) if below and raw[start] == ord("{") else None
    return changes
