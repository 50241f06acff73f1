"""The fields of an output file's records and their types, and the one schema that fits many files."""

from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from shardrun.api.doc import ANNOTATIONS_KEY
from shardrun.formats.json_spans import outlines
from shardrun.storage.json_text import loads

Kind = Any
"""The type of JSON values: None if all are null, one of SCALARS, [the items' kind], or {key: kind}."""

MIXED = "mixed"  # no one column type holds all the values exactly
# A "large" integer doesn't fit a float. "nan" stands for floats of which some are NaN or infinite.
SCALARS = ("string", "bool", "float", "int", "large", MIXED, "nan")
_WIDER = {
    ("float", "int"): "float",
    ("int", "large"): "large",
    ("int", "nan"): "nan",
    ("float", "nan"): "nan",
}
MAX_KEYS = 2000  # of a record
_MAX_COLUMNS = 256  # of an object inside a record; past that, its keys are taken to be open-ended


class Schema(Struct, frozen=True, omit_defaults=True):
    """What a file's records were like when their shard was cleaned. Only `layout` changes later."""

    fields: Kind = None  # None if there are no records, and MIXED if they have over MAX_KEYS keys
    uneven: bool = False  # whether the annotations' keys or types differ among the records
    declared: str = ""  # the columns that keep a Parquet input's types: an Arrow schema, in base64
    layout: str = ""  # a digest of the columns or placeholders that the file has now

    @property
    def annotations(self) -> Kind:
        return self.fields.get(ANNOTATIONS_KEY) if isinstance(self.fields, dict) else None


class Scanner:
    """Finds the schema of JSON Lines."""

    def __init__(self) -> None:
        self._fields: Kind = None
        self._annotations: Kind = None  # of the first record
        self._uneven = False

    def add(self, lines: bytes) -> None:
        for outline in outlines(lines):
            kind = _kind(loads(outline))
            if self._fields is None:
                self._annotations = kind.get(ANNOTATIONS_KEY)
            self._uneven |= kind.get(ANNOTATIONS_KEY) != self._annotations
            self._fields = _widen(self._fields, kind)

    def schema(self) -> Schema:
        return Schema(_bounded(self._fields), self._uneven)


def unified(schemas: Iterable[Schema]) -> Schema:
    """The narrowest schema that holds the records of all these. Fields are in order of appearance."""
    present = [schema for schema in schemas if schema.fields]
    fields = None
    for schema in present:
        fields = _widen(fields, schema.fields)
    uneven = any(schema.uneven or schema.annotations != present[0].annotations for schema in present)
    return Schema(_bounded(fields), uneven)


def needs_rewriting(schema: Schema | None, layout: str | None) -> bool:
    """Whether a file has records, and in another layout than this. None means that it isn't known."""
    return schema is not None and schema.fields is not None and layout not in (None, schema.layout)


def count_columns(kind: Kind) -> int:
    if isinstance(kind, dict | list):
        return sum(map(count_columns, kind.values() if isinstance(kind, dict) else kind)) or 1
    return 1


def _kind(outline: Any) -> Kind:
    if isinstance(outline, dict):
        return {key: _kind(item) for key, item in outline.items()}
    if isinstance(outline, list):
        kind = None
        for item in outline:
            kind = _widen(kind, _kind(item))
        return [kind]
    return None if outline is None else SCALARS[outline]


def _widen(kind: Kind, other: Kind) -> Kind:
    """The kind that holds both. `kind` is changed in place, so the time taken depends on `other` alone."""
    if other is None:
        return kind
    if isinstance(other, dict) and isinstance(kind, dict | None):
        kind = {} if kind is None else kind
        for key, inner in other.items():
            kind[key] = _widen(kind.get(key), inner)
        return kind if len(kind) <= MAX_KEYS else MIXED
    if isinstance(other, list) and isinstance(kind, list | None):
        return [_widen(kind and kind[0], other[0])]
    if kind is None or kind == other:
        return other
    are_scalars = isinstance(kind, str) and isinstance(other, str)
    return _WIDER.get((min(kind, other), max(kind, other)), MIXED) if are_scalars else MIXED


def _bounded(kind: Kind, is_record: bool = True) -> Kind:
    """With MIXED for each object whose keys are open-ended: a column for each key would be quadratic."""
    if isinstance(kind, list):
        return [_bounded(kind[0], False)]
    if isinstance(kind, dict):
        kind = {key: _bounded(inner, False) for key, inner in kind.items()}
    return kind if is_record or count_columns(kind) <= _MAX_COLUMNS else MIXED
