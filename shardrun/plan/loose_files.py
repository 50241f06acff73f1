"""Keeps each loose file in the shard that it was first cleaned in.

A shard that has lost a file can't be made again, since its output may be that file's only copy. It is
frozen, and the folder's new files go into a further shard: files-2, files-3 and so on.
"""

import functools
import itertools
import posixpath
import re
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from shardrun.api import UsageError
from shardrun.formats.readers.base import Shard
from shardrun.formats.readers.loose_files import group_of
from shardrun.formats.readers.names import LOOSE_FORMATS
from shardrun.output.records import InputFile
from shardrun.storage import Stamp, identity_of, stamp_of, storage_for
from shardrun.storage.checksum import file_checksum
from shardrun.terminal import plural, some

_FURTHER = re.compile(r"-\d+$")


class CleanedFiles(NamedTuple):
    """The loose files of a finished shard."""

    folder: str
    files: Mapping[str, InputFile]  # by name
    is_group: bool  # or else the shard is its one file


class _Folder:
    """The loose files of one folder that are among the inputs, and that no finished shard has taken yet."""

    def __init__(self, path: str, format_name: str = "files") -> None:
        self.path = path
        self.format = format_name
        self.files: dict[str, Stamp] = {}
        self.alone: dict[str, Shard] = {}  # those that were named one by one, or by a glob
        self.keys: dict[str, str] = {}  # for each of the others, of the shard that a new job would put it in
        self.parent: str | None = None  # of those keys
        self.checksum = functools.cache(lambda name: file_checksum(f"{path}/{name}"))

    def has(self, name: str, file: InputFile) -> bool:
        """Whether the file of this name has the content that was cleaned."""
        if file.stamp in (None, self.files[name]):
            return True
        return file.stamp[0] == self.files[name].size and file.checksum == self.checksum(name)

    def take(self, cleaned: CleanedFiles) -> tuple[dict[str, Stamp], list[str], list[str]]:
        """Take a shard's files, renamed ones too. Also returns the names of those gone and those changed."""
        new_by_size: dict[int, list[str]] = {}
        for name in sorted(self.files.keys() - cleaned.files.keys()):
            new_by_size.setdefault(self.files[name].size, []).append(name)
        found, gone = {}, []
        for name, file in cleaned.files.items():
            same_size = new_by_size.get(file.stamp.size, []) if file.stamp else []
            # Equal stamps prove nothing here: files out of an archive may all have one time.
            renamed = (new for new in same_size if new not in found and self.checksum(new) == file.checksum)
            if now := name if name in self.files else next(renamed, None):
                found[now] = file
            else:
                gone.append(name)
        changed = [name for name, file in found.items() if gone and not self.has(name, file)]
        return {name: self.files.pop(name) for name in found}, gone, changed


def regroup(
    shards: list[Shard], finished: Mapping[str, CleanedFiles], is_released: Callable[[str], bool]
) -> tuple[list[Shard], set[str]]:
    """The shards with their loose files regrouped, and the keys of the frozen shards.

    A file that `is_released` has left the inputs on purpose, and freezes nothing.
    """
    folders: dict[str, _Folder] = {}
    for shard in (shard for shard in shards if shard.format in LOOSE_FORMATS):
        path, name = (shard.path, "") if shard.files else posixpath.split(shard.path)
        folder = folders.setdefault(identity_of(path), _Folder(path, shard.format))
        folder.files |= dict(shard.files) or {name: shard.stamp}
        folder.alone |= {name: shard} if name else {}
        folder.keys |= {name: shard.key for name, _ in shard.files}
        folder.parent = folder.parent if name else posixpath.dirname(shard.key)
    by_key = {folder.parent: folder for folder in folders.values()}

    regrouped, frozen = [shard for shard in shards if shard.format not in LOOSE_FORMATS], set()
    groups: dict[tuple[_Folder, str], dict[str, Stamp]] = {}
    missing: dict[tuple[str, str], list[str]] = {}
    for key, cleaned in sorted(finished.items()):
        storage = storage_for(cleaned.folder)
        moved = None if storage.is_folder(cleaned.folder) else by_key.get(posixpath.dirname(key))
        folder = folders.get(storage.identity(cleaned.folder)) or moved or _Folder(cleaned.folder)
        if not cleaned.is_group:
            (name,) = cleaned.files
            if name in folder.files and name not in folder.alone:
                folder.alone[name] = Shard(key, f"{folder.path}/{name}", folder.files[name], folder.format)
            if name in folder.alone:
                regrouped.append(folder.alone[name])
                folder.files.pop(name, None)
            continue
        files, gone, changed = folder.take(cleaned)
        released = [name for name in gone if is_released(f"{folder.path}/{name}")]
        if len(released) < len(gone):
            if changed or released:
                raise UsageError(
                    f"{some(changed + released)} in {folder.path} can't be redone or withdrawn: the shard "
                    f"{key!r} also holds {plural(len(gone) - len(released), 'file')} that the inputs now "
                    "lack. Give a changed file a new name to add it, or pass --prune to lose those files."
                )
            frozen.add(key)
            for name in gone:
                missing.setdefault((name, cleaned.files[name].checksum), []).append(f"{folder.path}/{name}")
        elif files:
            parent = posixpath.dirname(key) if folder.parent is None else folder.parent
            groups[folder, posixpath.join(parent, posixpath.basename(key))] = files

    _leave_out_moved(folders.values(), missing)
    open_groups = {(folder, _FURTHER.sub("", key)): key for folder, key in reversed(groups)}
    for folder in folders.values():
        regrouped += [folder.alone[name] for name in folder.files if name in folder.alone]
        for name in folder.files.keys() - folder.alone.keys():
            first = folder.keys[name]
            further = (f"{first}-{number}" for number in itertools.count(2))
            key = open_groups.get((folder, first)) or next(
                key for key in itertools.chain([first], further) if key not in frozen
            )
            groups.setdefault((folder, key), {})[name] = folder.files[name]
    regrouped += [group_of(key, folder.path, files, folder.format) for (folder, key), files in groups.items()]
    return sorted(regrouped, key=lambda shard: shard.key), frozen


def _leave_out_moved(folders: Iterable[_Folder], missing: Mapping[tuple[str, str], list[str]]) -> None:
    """Leave out the files that have moved here from a frozen shard, whose output holds them already.

    `missing` has the paths of the files that those shards lack, by name and checksum.
    """
    names = {name for name, _ in missing}
    for folder in folders:
        for name in names & folder.files.keys():
            paths = missing.get((name, folder.checksum(name)), [])
            if old := next((path for path in paths if not stamp_of(path)), None):
                paths.remove(old)
                del folder.files[name]
