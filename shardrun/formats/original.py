"""A document's record as JSON, whatever format it was read from."""

from shardrun.api.doc import TrackedDoc
from shardrun.storage.json_text import dumps_exactly


def original_json(doc: TrackedDoc, with_text: bool) -> bytes:
    """The record as it was read. Without `with_text`, a text that was never JSON is left empty."""
    record, key = doc.history.origin.record, doc.history.origin.text_path[0]
    if isinstance(record, bytes):
        return record
    return dumps_exactly(record if with_text else {**record, key: ""})
