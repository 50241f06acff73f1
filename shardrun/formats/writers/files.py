"""The output formats. Workers make zstd frames of JSON Lines; a writer makes a shard's files from them."""

import functools
import json
import threading
import urllib.parse
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

import msgspec
import zstandard
from zlib_ng import gzip_ng

from shardrun.api import UsageError, require, suggest
from shardrun.api.compression import decompressed
from shardrun.api.files import Draft
from shardrun.formats.readers.base import PART_BYTES, Shard
from shardrun.formats.schema import Scanner, Schema, unified
from shardrun.job import Settings
from shardrun.storage import open_file
from shardrun.storage.checksum import checksum_of
from shardrun.storage.json_text import dumps, loads

OUTPUT_FORMATS = ("jsonl.zst", "jsonl.gz", "parquet")
ZSTD_LEVEL = 3
_INTERIM_LEVEL = -5  # of frames that are to become another format
MOST_SPLITS = 250  # of one shard; each holds files open
UNLABELLED = "_none"


class Written(NamedTuple):
    folder: str  # below data/ and above the shard's key: empty, or ending in "/"
    draft: Draft
    schema: Schema


class Frame(NamedTuple):
    """One part's records for one output file, as a zstd frame."""

    folder: str
    schema: bytes  # as JSON
    content: bytes

    @classmethod
    def of(cls, folder: str, records: list[bytes], output_format: str) -> "Frame":
        lines, scanner = b"\n".join([*records, b""]), Scanner()
        scanner.add(lines)
        level = ZSTD_LEVEL if output_format == "jsonl.zst" else _INTERIM_LEVEL
        return cls(folder, dumps(msgspec.to_builtins(scanner.schema())), compress(lines, level))


@functools.cache
def _compressor(level: int, thread: int) -> zstandard.ZstdCompressor:
    # With tables half the usual size, level 3 takes 15% less time on web text, and 2% more room.
    tables = {"hash_log": 16, "chain_log": 15} if level == ZSTD_LEVEL else {}
    parameters = zstandard.ZstdCompressionParameters.from_level(level, write_checksum=True, **tables)
    return zstandard.ZstdCompressor(compression_params=parameters)


def compress(content: bytes, level: int = ZSTD_LEVEL) -> bytes:
    return _compressor(level, threading.get_ident()).compress(content)


def decompress(frame: bytes) -> bytes:
    return zstandard.decompress(frame)


def read_lines(path: str, suffix: str) -> Iterator[bytes]:
    """The lines of a file that a writer made, in blocks of about PART_BYTES."""
    with open_file(path) as file:
        lines = decompressed(file, suffix)
        while block := lines.read(PART_BYTES):
            yield block if block.endswith(b"\n") else block + lines.readline()


def write_lines(blocks: Iterable[bytes], output_format: str, draft: Draft) -> None:
    if output_format == "jsonl.zst":
        draft.writelines(map(compress, blocks))
        return
    with gzip_ng.GzipNGFile(filename="", mode="wb", compresslevel=6, fileobj=draft, mtime=0) as file:
        file.writelines(blocks)


def check_output_settings(settings: Settings) -> None:
    """Refuse, before any document is read, an output that can't be written."""
    if settings.output_format not in OUTPUT_FORMATS:
        hint = suggest(settings.output_format, OUTPUT_FORMATS)
        raise UsageError(f"There is no output format {settings.output_format!r}. {hint}")
    if settings.output_format == "parquet":
        require("pyarrow.parquet", "parquet")


def write_shard(
    frames: Iterable[Frame],
    shard: Shard,
    settings: Settings,
    mask: Callable[[str], str],
    new_draft: Callable[[], Draft],
) -> list[Written]:
    """A shard's output files, as drafts that are yet to be finished. `frames` is read to its end."""
    drafts: defaultdict[str, Draft] = defaultdict(new_draft)
    schemas: defaultdict[str, Schema] = defaultdict(Schema)
    for folder, schema, content in frames:
        drafts[folder].write(content)
        schemas[folder] = unified([schemas[folder], msgspec.convert(loads(schema), Schema)])
        if len(drafts) > MOST_SPLITS:
            raise UsageError(f"--split-by {settings.split_by} has over {MOST_SPLITS} values in one shard")
    # An empty Parquet file would have no columns, and spoil the schema of a whole data set.
    if not drafts and not settings.split_by and settings.output_format != "parquet":
        drafts[""].write(compress(b""))  # a file of no bytes isn't zstd
    return [
        Written(folder, *_converted(drafts[folder], schemas[folder], shard, settings, mask, new_draft))
        for folder in sorted(drafts)
    ]


def _converted(
    frames: Draft,
    schema: Schema,
    shard: Shard,
    settings: Settings,
    mask: Callable[[str], str],
    new_draft: Callable[[], Draft],
) -> tuple[Draft, Schema]:
    if settings.output_format == "jsonl.zst":
        return frames, schema
    frames.finish(durable=False)
    blocks = partial(read_lines, str(frames.path), ".zst")
    if settings.output_format == "parquet":
        from shardrun.formats.writers.parquet import with_input_types, write_parquet  # it needs an extra

        return write_parquet(blocks, with_input_types(schema, shard, settings.text_key, mask), new_draft)
    write_lines(blocks(), settings.output_format, draft := new_draft())
    return draft, schema


def folder_name(label: object) -> str:
    """A safe name, ending in "/", for the folder of a label of --split-by, whatever the label holds."""
    if label is None or label == "":
        return f"{UNLABELLED}/"
    name = urllib.parse.quote(
        label if isinstance(label, str) else json.dumps(label), "", errors="surrogatepass"
    )
    if name.startswith((".", "_")):
        name = f"%{ord(name[0]):X}{name[1:]}"
    return f"{name}/" if len(name) <= 200 else f"{name[:160]}-{checksum_of(name)}/"
