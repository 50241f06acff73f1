"""The corpora to be packed: one for each INPUT. The command line and the reports call them sources."""

import glob
import os
from collections import defaultdict
from typing import NamedTuple

from shardrun.api import UsageError, suggest
from shardrun.formats.readers.base import Shard
from shardrun.formats.readers.names import split_name
from shardrun.job import Settings, names_html
from shardrun.output.folder import PACK_RECORD, OutputFolder
from shardrun.output.records import input_warnings
from shardrun.packing.options import Options, Repeat, SourceOptions, Top
from shardrun.plan.inputs import Inputs, Paths, Wanted, find_inputs
from shardrun.plan.pages import first_with_pages
from shardrun.storage import exists, identity_of, locate, storage_for
from shardrun.terminal import one_line, some, tell


class Corpus(NamedTuple):
    name: str
    shards: list[Shard]
    settings: Settings  # for reading its records, and for writing them
    weight: float | None
    top: Top | None
    repeat: Repeat | None
    jobs: list[str]  # the output folders that its shards lie in

    def key(self, shard: Shard) -> str:
        """A name for a shard that no other corpus has."""
        return f"{self.name}/{shard.key}"


def find_corpora(inputs: Paths, options: Options, out: OutputFolder) -> list[Corpus]:
    paths = _paths_by_name(inputs, options)
    weights = _weights(list(paths), options)
    found = {}
    for name in paths:
        _check_not_packed(paths[name])
        text_key = options.sources.get(name, SourceOptions()).text_key or options.text_key or "text"
        found[name] = find_inputs(paths[name], out, wanted=Wanted.by((), Settings(text_key)))
    _check_apart(found)
    return [_corpus(name, found[name], weights.get(name), options) for name in paths]


def _paths_by_name(inputs: Paths, options: Options) -> dict[str, list[str]]:
    paths = {
        name: [table.path] if isinstance(table.path, str) else table.path
        for name, table in options.sources.items()
        if table.path
    }
    for given in [inputs] if isinstance(inputs, str | os.PathLike) else inputs:
        if (name := _last_name(path := os.fspath(given))) in paths:
            raise UsageError(
                f"Two sources have the name {name!r}: {paths[name][0]} and {path}. "
                "Give a folder that is above both, or name them in a --config file."
            )
        paths[name] = [path]
    if pathless := options.sources.keys() - paths.keys():
        raise UsageError(f"The source {min(pathless)!r} has no path, and no INPUT has that name.")
    if not paths:
        raise UsageError("Name an input: a job's output folder, a file, a folder or a glob.")
    return paths


def _check_not_packed(paths: list[str]) -> None:
    for path in map(locate, paths):
        storage = storage_for(path)
        if storage.is_folder(path) and storage.stamp(f"{path}/{PACK_RECORD}"):
            raise UsageError(f"{path} is a packed folder. Name one of its splits, such as {path}/train.")


def _last_name(path: str) -> str:
    """A path's last name or, for a glob, the name of its last folder that is no pattern."""
    whole = locate(path)
    while glob.has_magic(whole) and not exists(whole):
        whole = whole.rpartition("/")[0]
    return whole.rstrip("/").rpartition("/")[2]


def _weights(names: list[str], options: Options) -> dict[str, float]:
    weights = {name: table.weight for name, table in options.sources.items() if table.weight is not None}
    by_stem = defaultdict(list)
    for name in names:
        by_stem[split_name(name)[0]].append(name)
    for given, weight in options.weight.items():
        matches = [given] if given in names else by_stem[given.rstrip("/")]
        if len(matches) != 1:
            raise UsageError(f"--weight names {given!r}, which is no source. {suggest(given, names)}")
        weights[matches[0]] = weight
    if weights and (unweighted := [name for name in names if name not in weights]):
        raise UsageError(f"Give every source a weight, or none. These have none: {some(unweighted)}.")
    if weights and not any(weights.values()):
        raise UsageError("Some weight must be above 0.")
    return weights


def _check_apart(found: dict[str, Inputs]) -> None:
    """Refuse a file that two sources share, or that one source reads and another's manifest withholds."""
    owners: dict[str, str] = {}
    withholding = [inputs.manifests for inputs in found.values() if inputs.manifests.skipped]
    for name, inputs in found.items():
        for identity in (*inputs.manifests.listed, *(identity_of(shard.path) for shard in inputs.shards)):
            if owners.setdefault(identity, name) != name:
                raise UsageError(f"{identity} is in two sources: {owners[identity]!r} and {name!r}.")
            if any(manifests.withholds(identity) for manifests in withholding):
                raise UsageError(f"{identity} is in the source {name!r}, but a manifest withholds it.")


def _corpus(name: str, inputs: Inputs, weight: float | None, options: Options) -> Corpus:
    if jobs := inputs.incomplete_jobs:
        raise UsageError(
            f"{jobs[0]} is the output of an incomplete job. Finish it with `shardrun run` first."
        )
    table = options.sources.get(name, SourceOptions())
    settings = _settings(name, inputs.jobs, table, options)
    for source, reason in inputs.manifests.skipped.items():
        tell(f"Skipping {one_line(source)}: {reason}.")
    for warning in input_warnings(inputs.unread, []):
        tell(f"Warning: {warning}")
    if not names_html(settings.text_key) and (pages := first_with_pages(inputs.shards, settings)):
        raise UsageError(f"{pages} has HTML pages. Extract their text with `shardrun run` first.")
    top = options.top if table.top is None else table.top
    repeat = options.repeat if table.repeat is None else table.repeat
    return Corpus(
        name,
        inputs.shards,
        settings,
        weight,
        Top.parse(top) if top else None,
        Repeat.parse(repeat) if repeat else None,
        inputs.jobs,
    )


def _settings(name: str, jobs: list[str], table: SourceOptions, options: Options) -> Settings:
    """A source's settings. What the options leave open is taken from the jobs that wrote the source."""
    of_jobs = [OutputFolder(job).job().settings.of_output() for job in jobs] or [Settings()]

    def key(option: str) -> str:
        if chosen := getattr(table, option) or getattr(options, option):
            return str(chosen)
        if len(keys := sorted({str(getattr(settings, option)) for settings in of_jobs})) > 1:
            raise UsageError(
                f"The jobs in {one_line(name)} differ in their --{option.replace('_', '-')}: {some(keys)}. "
                "Give each job as an INPUT of its own."
            )
        return keys[0]

    return Settings(
        text_key=key("text_key"),
        id_key=key("id_key"),
        max_line_mib=options.max_line_mib or max(settings.max_line_mib for settings in of_jobs),
        keep_fields=options.keep_fields,
        drop_fields=options.drop_fields,
    )
