"""Items in memory as an input and output format: strings, dicts and Docs."""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from msgspec import structs

from shardrun.api import Doc, UsageError, is_list
from shardrun.api.doc import (
    ANNOTATIONS_KEY,
    History,
    Origin,
    TrackedDoc,
    outside_a_job,
    well_formed,
    with_history,
)
from shardrun.formats.readers.base import Rejected
from shardrun.formats.record import RecordParser
from shardrun.formats.writers.encode import REMOVED, changed_values
from shardrun.job import Settings
from shardrun.storage.json_text import loads_exactly

_DATASET_ROWS = 256


def items_of(items: Any) -> Iterator[Any]:
    """Iterate over items. What would iterate as characters or as names is refused."""
    if isinstance(items, str | bytes | os.PathLike | Doc):
        raise UsageError(
            "Give a list of items, even of one. For a file's documents, give shardrun.read(PATH)."
        )
    if isinstance(items, Mapping):
        raise UsageError(
            'Give a list of items, and not a mapping. Of a DatasetDict, give one split: data["train"].'
        )
    if hasattr(items, "columns") and hasattr(items, "dtypes"):
        raise UsageError(
            'Give the rows of a DataFrame, as in frame.to_dict("records"), or its column of texts.'
        )
    if not isinstance(items, Iterable):
        raise UsageError(f"Give a list of strings, dicts or Docs, and not {type(items).__name__}.")
    datasets = sys.modules.get("datasets")
    if datasets and isinstance(items, datasets.Dataset) and not items.format["type"]:
        tables = items.iter(_DATASET_ROWS)  # several times as quick as row by row
        return (
            dict(zip(table, row, strict=True))
            for table in tables
            for row in zip(*table.values(), strict=True)
        )
    return iter(items)


class ItemParser:
    """Makes a document of each item, and an item of the same kind of each document that is kept."""

    def __init__(self, source_id: str, settings: Settings) -> None:
        self._of_values = RecordParser(source_id, settings.text_key, settings.id_key).of_values
        self._text_key = settings.text_key
        self._kind: type | None = None

    def parse(self, item: Any, line: int) -> TrackedDoc | Rejected:
        kind = str if isinstance(item, str) else Doc if isinstance(item, Doc) else dict
        if kind is dict and not isinstance(item, Mapping):
            return Rejected(
                line, "not_an_object", f"it is {type(item).__name__}, not a string, a dict or a Doc"
            )
        if kind is not (self._kind or kind):
            raise UsageError(
                f"Item {line - 1:,} is a {kind.__name__}, unlike those before it. Give items of one kind."
            )
        self._kind = kind
        if kind is Doc:
            doc = _tracked(item, line)
        else:
            doc = self._of_values({self._text_key: str(item)} if kind is str else dict(item), line)
        return doc if isinstance(doc, Rejected) else well_formed(doc)

    def item_of(self, doc: TrackedDoc) -> Any:
        if self._kind is str:
            return doc.text
        origin = doc.history.origin
        if self._kind is Doc:
            return outside_a_job(doc) if origin.record else Doc(doc.id, doc.source_id, doc.text, doc.meta)
        record = dict(origin.record) if isinstance(origin.record, dict) else loads_exactly(origin.record)
        for path, value in changed_values(doc):
            _put(record, path, value)
        return record


def _tracked(doc: Doc, line: int) -> TrackedDoc | Rejected:
    if not isinstance(doc.text, str):
        return Rejected(line, "text_not_a_string", f"its text is {type(doc.text).__name__}")
    if isinstance(doc, TrackedDoc):  # it keeps its payload and its record
        return with_history(
            doc, doc.meta, origin=structs.replace(doc.history.origin, line=line, analysis=None)
        )
    origin = Origin(line, doc.id, doc.text, doc.meta, record={})
    return TrackedDoc(doc.id, doc.source_id, doc.text, doc.meta, history=History(origin, origin.text_path))


def _put(node: Any, path: Sequence[Any], value: Any) -> None:
    """Set or remove the value at a path. The containers on the way are copied, since they are the user's."""
    for key in path[:-1]:
        inner = node[key] if isinstance(node, list) else node.get(key)
        has_items = (is_list(inner) or hasattr(inner, "tolist")) and key != ANNOTATIONS_KEY
        node[key] = list(inner) if has_items else dict(inner) if isinstance(inner, Mapping) else {}
        node = node[key]
    if value is REMOVED:
        node.pop(path[-1], None)
    else:
        node[path[-1]] = value
