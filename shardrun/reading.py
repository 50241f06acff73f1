"""Documents from any input, in this process, for code that needs no job."""

import os
from collections.abc import Callable, Iterator

from shardrun.api import Doc, UsageError
from shardrun.api.doc import outside_a_job
from shardrun.api.errors import DamagedInput
from shardrun.formats.readers.base import Rejected, Row, Shard
from shardrun.formats.readers.manifest import is_manifest, sources_of
from shardrun.formats.readers.names import MEDIA_TYPES
from shardrun.formats.readers.registry import open_reader
from shardrun.job import Settings
from shardrun.output.folder import OutputFolder
from shardrun.output.records import input_warnings
from shardrun.plan.inputs import Inputs, Paths, Wanted, find_inputs
from shardrun.storage import locate, storage_for
from shardrun.terminal import one_line, plural, tell


def read(
    inputs: Paths, text_key: str = "text", id_key: str = "id", *, payloads: bool = False
) -> Iterator[Doc]:
    """The documents of files, folders or globs, lazily, in the order of their shards' keys.

    As in a job, bad lines are warned of; a damaged shard, or one of mostly bad lines, raises UsageError.
    PDFs and office files are read only with `payloads`, and have no text until `extract_document` has run.
    """
    settings = Settings(text_key, id_key, payload_types=tuple(MEDIA_TYPES.values()) if payloads else ())
    return _read_all(find_inputs(inputs, wanted=Wanted(settings, settings.payload_types)), settings)


def extract(manifest: str | os.PathLike[str], text_key: str = "text") -> Iterator[Doc]:
    """The documents of a manifest's sources, lazily, in the manifest's order."""
    found, path = find_inputs(manifest), locate(os.fspath(manifest))
    if not storage_for(path).stamp(path) or not is_manifest(path):
        raise UsageError(f'{path} is not a manifest: a .json file with a list of "sources".')
    places = {source_id: place for place, source_id in enumerate(sources_of(path))}
    found.shards.sort(key=lambda shard: places[shard.key])
    return _read_all(found, Settings(text_key))


def read_reference(path: str, text_key: str = "text") -> Iterator[Doc]:
    """The documents of a reference corpus. A job's output folder has its own text key."""
    job = OutputFolder(path).find_job()
    return read(path, (job.settings if job else Settings(text_key)).of_output().text_key)


def _read_all(found: Inputs, settings: Settings) -> Iterator[Doc]:
    for source, reason in found.manifests.skipped.items():
        tell(f"Skipping {one_line(source)}: {reason}.")
    for warning in input_warnings(found.unread, found.incomplete_jobs):
        tell(f"Warning: {warning}")
    for shard in found.shards:
        yield from read_shard(shard, settings)


def read_shard(
    shard: Shard, settings: Settings, choose: Callable[[Iterator[Row]], Iterator[Row]] = iter
) -> Iterator[Doc]:
    """Yield the documents among the rows of a shard that `choose` passes on, and warn of the bad lines."""
    reader, path = open_reader(shard, settings), one_line(shard.path)
    good, bad, first = 0, 0, ""
    try:
        for row in choose(reader.rows()):
            if not isinstance(row, Rejected):
                good += 1
                yield outside_a_job(row)
            elif row.is_bad:
                bad, first = bad + 1, first or f"The first is line {row.line:,}: {row.message}."
    except DamagedInput as error:
        raise UsageError(f"{path}: {error}") from None
    if bad > good:
        raise UsageError(f"{path}: most lines were rejected. {first} {reader.diagnose()}".strip())
    if bad:
        tell(f"Warning: {path} has {plural(bad, 'rejected line')}. {first}")
