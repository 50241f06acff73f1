"""Parquet output: a shard's JSON Lines as typed columns, and a finished file rewritten in a wider schema."""

import base64
import io
import itertools
import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from shardrun.api import UsageError, require
from shardrun.api.doc import ANNOTATIONS_KEY
from shardrun.api.files import Draft
from shardrun.formats.arrow_values import JSON_TEXT, Column, pa
from shardrun.formats.json_spans import extent
from shardrun.formats.readers.base import Shard
from shardrun.formats.readers.parquet import Parquet, open_parquet
from shardrun.formats.readers.registry import open_reader
from shardrun.formats.schema import MAX_KEYS, MIXED, Kind, Scanner, Schema, count_columns, unified
from shardrun.job import Settings
from shardrun.storage.checksum import checksum_of
from shardrun.storage.json_text import loads, loads_exactly

_TYPES = {
    "int": pa.int64(),
    "large": pa.int64(),
    "float": pa.float64(),
    "nan": pa.float64(),
    "bool": pa.bool_(),
}
_CELLS_IN_A_ROW_GROUP = 1 << 21
_DIGITS_IN_64_BITS = 18

RowGroup = dict[str, list[Any]]  # plain values, by the column's name


class _Unfit(Exception):
    """A column has a value that its type can't hold. The argument is the column's name."""


# Schemas.


def arrow_schema(schema: Schema) -> Any:
    if schema.fields == MIXED:
        raise UsageError(
            f"the records have over {MAX_KEYS:,} different keys, too many for Parquet's columns. "
            "Choose some with --keep-fields, or write JSON Lines"
        )
    declared = _declared(schema)
    return pa.schema(declared.get(name) or _field(name, kind) for name, kind in (schema.fields or {}).items())


def unified_with_types(schemas: Sequence[Schema]) -> Schema:
    """As `unified`. A column keeps its input's type if all the files that have values in it agree."""
    with_values, without = defaultdict[str, list[Any]](list), dict[str, list[Any]]()
    for schema in schemas:
        declared = _declared(schema)
        for name, kind in (schema.fields or {}).items():
            if kind is not None:
                with_values[name].append(declared.get(name))
            elif name in declared:
                without.setdefault(name, [declared[name]])
    candidates = (without | with_values).values()
    agreed = [fields[0] for fields in candidates if all(fields) and all(map(fields[0].equals, fields))]
    return _with_layout(_declaring(unified(schemas), agreed))


def with_input_types(schema: Schema, shard: Shard, text_key: str, mask: Callable[[str], str]) -> Schema:
    """The schema of a shard's records, with the column types that its file declares, if it is Parquet.

    A type is left out if `mask` hides a member's name: where the column is null, no stage has seen that.
    """
    if not schema.fields or not isinstance(reader := open_reader(shard, Settings()), Parquet):
        return schema
    fields = _typed_fields(reader.schema(), text_key)
    return _declaring(
        schema, (field for field in fields if all(mask(one.name) == one.name for one in _members(field)))
    )


def _with_layout(schema: Schema) -> Schema:
    return replace(schema, layout=checksum_of(arrow_schema(schema).serialize().to_pybytes()))


def _field(name: str, kind: Kind) -> Any:
    """The Arrow field for a kind. Values that no Arrow type holds exactly are JSON text."""
    if isinstance(kind, dict) and kind:
        return pa.field(name, pa.struct(map(_field, kind, kind.values())))
    if isinstance(kind, list) and not (item := _field("element", kind[0])).metadata:
        return pa.field(name, pa.list_(item))
    if isinstance(kind, dict | list) or kind == MIXED:
        return pa.field(name, pa.string(), metadata=JSON_TEXT)
    return pa.field(name, _TYPES.get(kind, pa.string()))


def _declared(schema: Schema) -> dict[str, Any]:
    fields = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(schema.declared))) if schema.declared else ()
    return {field.name: field for field in fields}


def _declaring(schema: Schema, fields: Iterable[Any]) -> Schema:
    present = [field.with_nullable(True) for field in fields if field.name in schema.fields]
    return replace(
        schema, declared=base64.b64encode(pa.schema(present).serialize()).decode() if present else ""
    )


def _typed_fields(schema: Any, text_key: str) -> list[Any]:
    """The columns of a Parquet or Arrow input that are to keep their types."""
    return [
        field
        for field in schema
        if field.name not in (text_key, ANNOTATIONS_KEY)
        and all(one.metadata != JSON_TEXT for one in (field, *_members(field)))
        and not pa.types.is_null(field.type)
    ]


def _members(field: Any) -> Iterator[Any]:
    """Yield the fields inside a field, at any depth."""
    for inner in map(field.type.field, range(field.type.num_fields)):
        yield inner
        yield from _members(inner)


# Files.


def write_parquet(
    blocks: Callable[[], Iterator[bytes]], schema: Schema, new_draft: Callable[[], Draft]
) -> tuple[Draft, Schema]:
    """Write JSON Lines whose schema is known. Returns the file, and the schema that proved to hold them."""
    while True:
        try:
            _write(_tables(blocks(), schema), schema, draft := new_draft())
            return draft, _with_layout(schema)
        except _Unfit as unfit:
            name, declared = unfit.args[0], _declared(schema)
            if declared.pop(name, None):  # a stage put text in place of a number, say
                schema = _declaring(schema, declared.values())
            elif schema.fields[name] != MIXED:  # half a surrogate pair
                schema = replace(schema, fields=schema.fields | {name: MIXED})
            else:
                raise


def rewrite_parquet(path: str, own: Schema, target: Schema, draft: Draft) -> None:
    """Rewrite a file in the schema `target`. The result doesn't depend on the schemas that it had before."""
    row_groups = (
        {name: [_as_cleaned(value, kind) for value in group[name]] for name, kind in own.fields.items()}
        for group in _read(path)
    )
    columns = _columns(target)
    _write((_table(group, columns) for group in row_groups), target, draft)


def scan_parquet(path: str, text_key: str) -> Schema:
    """The schema of a finished file whose receipt has none."""
    scanner = Scanner()
    for group in _read(path):
        rows = (dict(zip(group, row, strict=True)) for row in zip(*group.values(), strict=True))
        scanner.add("\n".join(map(json.dumps, rows)).encode())
    with open_parquet(path) as parquet:
        return _declaring(scanner.schema(), _typed_fields(parquet.schema_arrow, text_key))


def _as_cleaned(value: Any, kind: Kind) -> Any:
    """The value without what a column's type added: null members, and fractions on whole numbers."""
    if isinstance(kind, dict) and value:
        return {
            key: _as_cleaned(value[key], inner) for key, inner in kind.items() if value.get(key) is not None
        }
    if isinstance(kind, list) and value:
        return [_as_cleaned(item, kind[0]) for item in value]
    return int(value) if kind == "int" and value is not None else value


def _tables(blocks: Iterator[bytes], schema: Schema) -> Iterator[Any]:
    columns = _columns(schema)
    most_rows = max(1, _CELLS_IN_A_ROW_GROUP // count_columns(schema.fields))
    for block in blocks:
        lines = io.BytesIO(block)
        while group := list(itertools.islice(lines, most_rows)):
            content = b"".join(group)
            table = _parsed_by_arrow(content, columns)
            if table is None:
                parse = loads if extent(content)[1] <= _DIGITS_IN_64_BITS else loads_exactly
                rows = list(map(parse, group))
                table = _table({name: [row.get(name) for row in rows] for name in schema.fields}, columns)
            yield table


def _parsed_by_arrow(lines: bytes, columns: list[Column]) -> Any:
    """The lines as a table. None if a column needs converting, or if Arrow refuses a line."""
    if not all(column.is_plain for column in columns):
        return None
    reader = require("pyarrow.json", "parquet")
    stored = pa.schema((column.field.name, column.storage) for column in columns)
    try:
        table = reader.read_json(
            pa.BufferReader(lines),
            reader.ReadOptions(use_threads=False, block_size=len(lines) + 1),
            reader.ParseOptions(explicit_schema=stored, unexpected_field_behavior="error"),
        )
        table.validate(full=True)
        return table.cast(pa.schema(column.field for column in columns))
    except (ValueError, NotImplementedError):
        return None


def _read(path: str) -> Iterator[RowGroup]:
    with open_parquet(path) as parquet:
        columns = list(map(Column, parquet.schema_arrow))
        for number in range(parquet.num_row_groups):
            arrays = parquet.read_row_group(number, use_threads=False).columns
            yield dict(zip(parquet.schema_arrow.names, map(Column.to_plain, columns, arrays), strict=True))


def _write(tables: Iterable[Any], schema: Schema, draft: Draft) -> None:
    open_writer = require("pyarrow.parquet", "parquet").ParquetWriter
    with open_writer(draft, arrow_schema(schema), compression="zstd", write_page_checksum=True) as writer:
        for table in tables:
            writer.write_table(table)


def _columns(schema: Schema) -> list[Column]:
    return list(map(Column, arrow_schema(schema)))


def _table(group: RowGroup, columns: list[Column]) -> Any:
    nulls = [None] * len(next(iter(group.values())))
    arrays = [_array(column, group.get(column.field.name, nulls)) for column in columns]
    return pa.Table.from_arrays(arrays, schema=pa.schema(column.field for column in columns))


def _array(column: Column, values: list[Any]) -> Any:
    try:
        return column.from_plain(values)
    except (ValueError, TypeError, AttributeError, OverflowError, NotImplementedError) as error:
        raise _Unfit(column.field.name) from error
