"""From files, folders and globs to shards with keys, and an account of the files that aren't read."""

import contextlib
import glob
import itertools
import os
import posixpath
import re
import reprlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from shardrun.api import UsageError
from shardrun.api.source_languages import is_program
from shardrun.formats.readers.base import Shard
from shardrun.formats.readers.delimited import Delimited
from shardrun.formats.readers.loose_files import GROUP_NAME, group_of, split_group
from shardrun.formats.readers.names import LOOSE_FORMATS, MEDIA_TYPES, SOURCE, SUFFIXES, split_name, suffix_of
from shardrun.formats.readers.registry import open_reader
from shardrun.job import Settings
from shardrun.output.folder import REPORTS, STATE, OutputFolder
from shardrun.output.records import NOTES, UnreadFiles
from shardrun.plan.manifests import Manifests
from shardrun.plan.path_lists import is_path_list, listed_files
from shardrun.plan.source_trees import is_source_file, is_source_tree, sort_tree
from shardrun.recipe.chain import NamedStage
from shardrun.storage import Stamp, identity_of, locate, stamp_of, storage_for
from shardrun.storage.urls import WEB, is_url, path_and_parents
from shardrun.terminal import some

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

_NAMES_TO_KEEP = 5
_JOB_RECORD = f"{STATE}/job.json"
# README_zh.md and LICENSE-MIT are notes, but license-agreement.md and notice_to_tenants.txt are documents.
_NOTE_NAME = re.compile(
    r"(?i:readme)([._-].*)?|(LICEN[CS]E|COPYING)[._-].*|(?i:licen[cs]e|copying|copyright|notice)(\.\w+){0,2}"
)
# What `datasets` keeps beside its shards, and what Office keeps beside an open file.
_SIDE_FILE = re.compile(r"dataset_(dict|infos?)\.json|~\$.*")
_SAVED_DATASET_FILE = re.compile(r"state\.json|cache-\w+\.arrow")
_HOW_TO_EXTRACT = (
    "PDFs and office files need a recipe with extract_document, such as --recipe documents. "
    "shardrun.read yields them only with payloads=True."
)


@dataclass
class Inputs:
    shards: list[Shard] = field(default_factory=list)  # in the order of their keys
    unread: dict[str, UnreadFiles] = field(default_factory=dict)  # by kind, such as ".pdf" or "hidden"
    jobs: list[str] = field(default_factory=list)  # the output folders that some of the shards lie in
    incomplete_jobs: list[str] = field(default_factory=list)  # those that were given too early
    manifests: Manifests = field(default_factory=Manifests)
    sampled_from: set[Stamp] = field(default_factory=set)  # with --sample, those of all the shards

    def leave_unread(self, name: str, kind: str) -> None:
        files = self.unread.setdefault(kind, UnreadFiles())
        files.count += 1
        files.names = sorted([*files.names, name])[:_NAMES_TO_KEEP]


class Wanted(NamedTuple):
    """What a job can read."""

    settings: Settings = Settings()
    media_types: Collection[str] = ()  # those that its stages extract
    source_files: bool = False

    @classmethod
    def by(cls, chain: Iterable[NamedStage], settings: Settings) -> "Wanted":
        steps = [named.step for named in chain if named.step]
        extracted = {kind for step in steps for kind in step.extracts}
        return cls(settings, extracted, any(step.takes_source_files for step in steps))

    def lacks_extractor(self, path: str) -> bool:
        return (needed := MEDIA_TYPES.get(suffix_of(path))) is not None and needed not in self.media_types


_TEXT_ONLY = Wanted()


def find_inputs(
    paths: Paths, out: OutputFolder | None = None, base_url: str | None = None, wanted: Wanted = _TEXT_ONLY
) -> Inputs:
    given = [_as_path(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    if not given or "" in given:
        raise UsageError("Name an input: a file, a folder or a glob.")
    absolute = list(dict.fromkeys(map(locate, given)))
    for path in absolute:
        storage_for(path).refresh(path)
    folders = {path for path in absolute if storage_for(path).is_folder(path)}
    lists = {path for path in absolute if is_path_list(path) and path not in folders}
    if base_url and not lists:
        raise UsageError("--base-url goes with a list of paths, whose name ends in .paths or .paths.gz.")
    inputs = Inputs()
    files: dict[str, Shard] = {}  # by identity, so that a file named twice is read once
    in_folders = set()
    for path in absolute:
        if out:
            _check_apart(path, out)
        prefix = f"{posixpath.basename(path)}/" if path in folders and len(folders) > 1 else ""
        for shard in (
            _listed(path, base_url, out)
            if path in lists
            else _shards_at(path, path in folders, prefix, inputs, wanted, out)
        ):
            if files.setdefault(identity_of(shard.path), shard) is shard and path in folders:
                in_folders.add(shard.path)

    by_key: dict[str, Shard] = {}
    for shard in _grouped(inputs.manifests.apply(files), in_folders):
        if (other := by_key.setdefault(shard.key, shard)) is not shard:
            raise UsageError(
                f"Two inputs have the key {shard.key!r}, and so the same output file: {other.path} and "
                f"{shard.path}. Rename or leave out one, or give a folder that is above both."
            )
    for path in [*(shard.path for shard in files.values()), *inputs.manifests.listed]:
        if wanted.lacks_extractor(path):
            raise UsageError(f"No stage extracts the text of {path}. {_HOW_TO_EXTRACT}")
    inputs.shards = [by_key[key] for key in sorted(by_key)]
    for shard in {shard.format: shard for shard in inputs.shards}.values():
        open_reader(shard, Settings())  # names a missing extra now
    return inputs


def _as_path(given: object) -> str:
    """An input's path. A document in its place is refused."""
    if isinstance(given, str | os.PathLike) and not _is_prose(path := os.fspath(given)):
        return path
    raise UsageError(
        f"The input {reprlib.repr(given)} is no file, folder or glob. "
        "To clean texts, dicts or a Dataset in memory, call shardrun.clean(items)."
    )


def _is_prose(path: str) -> bool:
    """Whether there is no such file, and the path has a line break, is too long, or is only some words."""
    content = path.encode(errors="replace")
    is_too_long = len(content) >= 4096 or any(len(name) > 255 for name in content.split(b"/"))
    is_words = " " in path and not re.search(r"[/*]|\.\w+$", path)
    is_like_text = is_too_long or is_words or "\n" in path or "\0" in path
    return is_like_text and not is_url(path) and not os.path.lexists(path)


def _listed(path: str, base_url: str | None, out: OutputFolder | None) -> Iterator[Shard]:
    if not stamp_of(path):
        raise UsageError(f"The input {path} does not exist.")
    for name, file, stamp in listed_files(path, base_url):
        if out:
            _check_apart(file, out)
        key, format_name = split_name(name)
        yield Shard(key, file, stamp, format_name or "jsonl")


def _shards_at(
    path: str, is_folder: bool, prefix: str, inputs: Inputs, wanted: Wanted, out: OutputFolder | None
) -> list[Shard]:
    """A shard for each readable file that one INPUT stands for."""
    if not is_folder and (stamp := stamp_of(path)):
        if wanted.source_files and is_source_file(path):
            return [Shard(posixpath.basename(path), path, stamp, SOURCE)]
        key, format_name = split_name(posixpath.basename(path))
        return [Shard(key, path, stamp, format_name or "jsonl")]
    root, files = _files_at(path, is_folder)
    jobs = tuple(name.removesuffix(_JOB_RECORD) for name in files if f"/{name}".endswith(f"/{_JOB_RECORD}"))
    _note_jobs(root, jobs, inputs)
    job_data, named = tuple(f"{job}data/" for job in jobs), path.split("/")
    files = {
        name: stamp
        for name, stamp in files.items()
        if not (out and _is_written_by(out, f"{root}/{name}"))
        and (name.startswith(job_data) or not name.startswith(jobs))
    }
    hidden = {
        name for name in files if any(part[:1] == "." and part not in named for part in name.split("/"))
    }
    if wanted.source_files and is_source_tree([name for name in files if name not in hidden]):
        return _source_shards(path, prefix, sort_tree(root, files, hidden, wanted.settings), inputs)

    shards, notes, unread = list[Shard](), list[Shard](), list[str]()
    for name, stamp in files.items():
        file, (key, format_name) = f"{root}/{name}", split_name(name)
        is_hidden = name in hidden
        is_note = _NOTE_NAME.fullmatch(posixpath.basename(name)) and suffix_of(name) not in MEDIA_TYPES
        if _is_side_file(name, files):
            inputs.leave_unread(prefix + name, NOTES)
        elif format_name is None or is_hidden or wanted.lacks_extractor(name):
            suffix = posixpath.splitext(name)[1].lower()[:12] or "no suffix"
            inputs.leave_unread(prefix + name, "hidden" if is_hidden else NOTES if is_note else suffix)
            unread.append(name)
        elif stamp is None:
            raise UsageError(f"The input {file} is a broken link, or not a regular file.")
        else:
            shard = Shard(prefix + key, file, stamp, format_name)
            (notes if is_note and format_name == "files" else shards).append(shard)
    if not shards and (not notes or any(map(wanted.lacks_extractor, unread))):
        raise UsageError(_nothing_at(path, unread))
    # Beside other inputs, a spreadsheet that has no column of text is not a shard.
    tables = {
        shard
        for shard in shards
        if shard.format in ("csv", "tsv") and not Delimited(shard, wanted.settings).has_text()
    }
    if len(tables) < len(shards):
        shards = [shard for shard in shards if shard not in tables]
        for table in tables:
            name = prefix + table.path[len(root) + 1 :]
            inputs.leave_unread(name, f".{table.format} with no column {wanted.settings.text_key!r}")
    if all(shard.format == "files" for shard in shards):  # among loose files, a README.txt is one more
        return shards + notes
    for note in notes:
        inputs.leave_unread(prefix + note.path[len(root) + 1 :], NOTES)
    return shards


def _source_shards(
    path: str, prefix: str, sorted_files: Iterable[tuple[str, Shard | str]], inputs: Inputs
) -> list[Shard]:
    shards = []
    for name, found in sorted_files:
        if isinstance(found, Shard):
            shards.append(found._replace(key=prefix + found.key))
        else:
            inputs.leave_unread(prefix + name, found)
    if not shards:
        raise UsageError(f"There are no source files or shards in {path}.")
    return shards


def _is_side_file(name: str, files: Collection[str]) -> bool:
    folder, base = posixpath.split(name)
    is_saved = _SAVED_DATASET_FILE.fullmatch(base) and posixpath.join(folder, "dataset_info.json") in files
    return bool(is_saved or _SIDE_FILE.fullmatch(base))


def _note_jobs(root: str, below: Iterable[str], inputs: Inputs) -> None:
    """Note the output folders that lie `below` a folder, and the one in whose data/ the folder lies."""
    for path in [f"{root}/{name}" for name in below] + re.findall(r"^(.*)/data(?:/|$)", root):
        # A name must not be taken for options, and a URL's own options don't reach above it.
        if storage_for(path) is not storage_for(root) or (is_url(path) and "?" in path):
            continue
        with contextlib.suppress(PermissionError):  # the right to read an input needn't reach there either
            folder = OutputFolder(path)
            if folder.root not in inputs.jobs and folder.find_job():
                inputs.jobs.append(folder.root)
                if not folder.is_complete():
                    inputs.incomplete_jobs.append(folder.root)


def _grouped(shards: Iterable[Shard], in_folders: set[str]) -> Iterator[Shard]:
    """Make shards of each folder's loose files, unless they were named one by one or by a glob."""
    groups: defaultdict[tuple[str, str, str], dict[str, Stamp]] = defaultdict(dict)
    for shard in shards:
        if shard.format in LOOSE_FORMATS and shard.path in in_folders:
            folder, name = posixpath.split(shard.path)
            key = posixpath.join(posixpath.dirname(shard.key), GROUP_NAME)
            groups[key, folder, shard.format][name] = shard.stamp
        else:
            yield shard
    for (key, folder, format_name), files in groups.items():
        yield from (group_of(key, folder, some, format_name) for key, some in split_group(key, files))


def _files_at(path: str, is_folder: bool) -> tuple[str, dict[str, Stamp | None]]:
    """The folder that keys start from, and all the files below it."""
    storage = storage_for(path)
    if is_folder:
        if storage.stamp(f"{path}/{_JOB_RECORD}"):  # an earlier job's output stands for its data/
            path += "/data"
        return path, dict(storage.walk(path, hidden=True))
    if path.partition("://")[0] in WEB:
        raise UsageError(
            f"The input {path} does not exist. On the web, name a file in full, or a .paths list."
        )
    if not glob.has_magic(path):
        raise UsageError(f"The input {path} does not exist, or is not a regular file or a folder.")
    # A folder that exists is taken at its word, even with a "[" in its name.
    *_, root = itertools.takewhile(
        lambda folder: not glob.has_magic(folder) or storage.is_folder(folder),
        path_and_parents(path),
    )
    if root.endswith(":/"):
        raise UsageError(f"In {path}, the bucket's name can't be a pattern.")
    return root, dict(storage.glob(root, path[len(root) + 1 :]))


def _is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")


def _is_written_by(out: OutputFolder, path: str) -> bool:
    return _is_within(path, out.root) and path[len(out.root) + 1 :].split("/")[0] in ("data", STATE, *REPORTS)


def _check_apart(path: str, out: OutputFolder) -> None:
    real, identity = identity_of(path), out.storage.identity
    if _is_within(identity(out.root), real):
        raise UsageError(f"The output folder {out.root} is inside the input {path}. Choose one outside it.")
    if _is_within(real, identity(out.data)) or _is_within(real, identity(out.state)):
        raise UsageError(f"The input {path} is where this job would write. Choose another output folder.")


def _nothing_at(path: str, unread: list[str]) -> str:
    suffixes = ", ".join(itertools.chain(*SUFFIXES.values()))
    others = f" It has only: {some(unread)}." if unread else ""
    if any(suffix_of(name) in MEDIA_TYPES for name in unread):
        return f"There are no shards in {path}.{others} {_HOW_TO_EXTRACT}"
    if any(map(is_program, unread)):
        return f"There are no shards in {path}.{others} For source files, pass --recipe code."
    return f"There are no shards in {path}.{others} A shard's name ends in {suffixes}; it may be compressed."
