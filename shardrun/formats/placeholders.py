"""Placeholders, which give the annotations of a job's JSON Lines one shape and one set of types.

Loaders infer types from the first records, so null can't stand for a value that only later records have.
A record lists its placeholders under UNSET, and shardrun takes them out when it reads the record.
"""

from typing import Any

from shardrun.api.doc import ANNOTATIONS_KEY
from shardrun.formats.json_spans import splice
from shardrun.formats.schema import Kind
from shardrun.storage.json_text import dumps, loads_exactly

UNSET = "_unset"  # dotted paths with commas between: a list would have no type while it is empty
_EMPTY = {"string": "", "bool": False, "float": 0.0, "nan": 0.0, "int": 0, "large": 0}


def with_placeholders(line: bytes, kind: Kind, is_first: bool) -> bytes:
    """The record with annotations of exactly this kind, or with no placeholders if `kind` is None."""
    record, unset = loads_exactly(line), list[str]()

    def filled(value: Any, kind: Kind, path: str, is_listed: bool) -> Any:
        if value is None and not is_listed:
            unset.append(path)
            is_listed = True
        if isinstance(kind, dict):
            return {
                key: filled((value or {}).get(key), inner, f"{path}.{key}", is_listed)
                for key, inner in kind.items()
            }
        if isinstance(kind, list):
            if not value and is_first and kind[0] is not None:  # one item shows the list's type
                return [filled(None, kind[0], f"{path}.0", is_listed)]
            return [
                None if item is None else filled(item, kind[0], f"{path}.{index}", is_listed)
                for index, item in enumerate(value or ())
            ]
        return _EMPTY.get(kind) if value is None else float(value) if kind in ("float", "nan") else value

    if kind is None:
        return without_placeholders(record, line)
    notes = _stripped(record.get(ANNOTATIONS_KEY) or {})
    notes = {key: filled(notes.get(key), inner, key, False) for key, inner in kind.items()}
    return splice(line, {ANNOTATIONS_KEY: dumps(notes | {UNSET: ",".join(unset)})})


def without_placeholders(record: dict[str, Any], line: bytes) -> bytes:
    """The line as it was before it got placeholders. `record` is the line, parsed, and loses them too."""
    notes = record.get(ANNOTATIONS_KEY)
    if not isinstance(notes, dict) or UNSET not in notes:
        return line
    if notes := _stripped(notes):
        record[ANNOTATIONS_KEY] = notes
    else:
        del record[ANNOTATIONS_KEY]
    return splice(line, {ANNOTATIONS_KEY: dumps(notes) if notes else None})


def _stripped(notes: dict[str, Any]) -> Any:
    unset = {UNSET, *filter(None, str(notes.get(UNSET, "")).split(","))}

    def kept(value: Any, prefix: str) -> Any:
        if not isinstance(value, dict | list):
            return value
        items = value.items() if isinstance(value, dict) else enumerate(value)
        left = {key: kept(item, f"{prefix}{key}.") for key, item in items if f"{prefix}{key}" not in unset}
        return left if isinstance(value, dict) else list(left.values())

    return kept(notes, "")
