"""One schema for all the output files of a job, so that they load together.

A file is rewritten from itself, and never from its input, which may be gone.
"""

import io
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from shardrun.api.files import Draft
from shardrun.formats.placeholders import with_placeholders
from shardrun.formats.readers.base import PART_BYTES
from shardrun.formats.schema import Scanner, Schema, unified
from shardrun.formats.writers.files import read_lines, write_lines
from shardrun.job import Settings
from shardrun.storage.checksum import checksum_of
from shardrun.storage.json_text import dumps


def job_schema(schemas: Sequence[Schema], settings: Settings) -> Schema:
    """The schema that holds all these. A file with records and another `layout` is to be rewritten."""
    if settings.output_format == "parquet":
        from shardrun.formats.writers.parquet import unified_with_types  # it needs an extra

        return unified_with_types(schemas)
    schema = unified(schemas)
    if schema.uneven and isinstance(schema.annotations, dict):
        return replace(schema, layout=checksum_of(dumps(schema.annotations)))
    return schema


def scan(path: str, settings: Settings) -> Schema:
    """The schema of a finished file whose receipt has none."""
    if settings.output_format == "parquet":
        from shardrun.formats.writers.parquet import scan_parquet

        return scan_parquet(path, settings.text_key)
    scanner = Scanner()
    for block in read_lines(path, f".{settings.output_format}"):
        scanner.add(block)
    return scanner.schema()


def rewrite(path: str, own: Schema, target: Schema, settings: Settings, draft: Draft) -> None:
    if settings.output_format == "parquet":
        from shardrun.formats.writers.parquet import rewrite_parquet

        rewrite_parquet(path, own, target, draft)
    else:
        blocks = _filled(read_lines(path, f".{settings.output_format}"), target)
        write_lines(blocks, settings.output_format, draft)


def _filled(blocks: Iterator[bytes], target: Schema) -> Iterator[bytes]:
    """Yield the lines with placeholders, in new blocks, whose bounds don't depend on the old lines."""
    kind, filled = target.annotations if target.layout else None, bytearray()
    for number, line in enumerate(line for block in blocks for line in io.BytesIO(block)):
        if len(filled) >= PART_BYTES:
            yield bytes(filled)
            filled.clear()
        filled += with_placeholders(line, kind, is_first=number == 0)
    yield bytes(filled)
