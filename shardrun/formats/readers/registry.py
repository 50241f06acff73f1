"""The reader of each input format."""

from shardrun.formats.readers.base import Reader, Shard
from shardrun.formats.readers.delimited import Delimited
from shardrun.formats.readers.jsonl import JsonLines
from shardrun.formats.readers.loose_files import LooseFiles
from shardrun.formats.readers.manifest import ManifestSource
from shardrun.formats.readers.names import SOURCE
from shardrun.formats.readers.source_files import SourceFiles
from shardrun.formats.readers.warc import Warc
from shardrun.job import Settings

_READERS: dict[str, type[Reader]] = {
    "jsonl": JsonLines,
    "warc": Warc,
    "files": LooseFiles,
    SOURCE: SourceFiles,
    "csv": Delimited,
    "tsv": Delimited,
}


def open_reader(shard: Shard, settings: Settings) -> Reader:
    """The reader of a shard. Raises UsageError if its format needs an extra that is missing."""
    if shard.format == "manifest":
        return ManifestSource(shard, settings, open_reader)
    if shard.format == "parquet":
        from shardrun.formats.readers.parquet import Parquet  # importing it needs the extra

        return Parquet(shard, settings)
    if shard.format == "arrow":
        from shardrun.formats.readers.arrow import Arrow

        return Arrow(shard, settings)
    return _READERS[shard.format](shard, settings)
