"""Files, on a disk or in an object store, behind one small interface."""

import itertools
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from shardrun.storage.base import Stamp, Storage
from shardrun.storage.local import LocalStorage
from shardrun.storage.urls import is_url

__all__ = [
    "Stamp",
    "Storage",
    "exists",
    "identity_of",
    "locate",
    "open_file",
    "stamp_of",
    "stamps_of",
    "storage_for",
]

_LOCAL = LocalStorage()


def locate(given: str) -> str:
    """The absolute path for a path or URL that the user gave. A URL's login and options are kept apart."""
    if not is_url(given):
        return _LOCAL.absolute(given)
    from shardrun.storage.remote import add_url

    return add_url(given)


def storage_for(path: str) -> Storage:
    """The storage for a located path. A "?" is a part of its name, which a stranger may have chosen."""
    if not is_url(path):
        return _LOCAL
    from shardrun.storage.remote import remote_storage

    return remote_storage(path)


def open_file(path: str) -> BinaryIO:
    return storage_for(path).open(path)


def identity_of(path: str) -> str:
    """The same string for every path that leads to this file."""
    return storage_for(path).identity(path)


def exists(path: str) -> bool:
    """Whether there is a file or a folder at a path."""
    return bool(stamp_of(path)) or storage_for(path).is_folder(path)


def stamp_of(path: str) -> Stamp | None:
    """A file's stamp, or None if there is no such file."""
    return storage_for(path).stamp(path)


def stamps_of(paths: Iterable[str]) -> Iterator[Stamp | None]:
    for storage, neighbours in itertools.groupby(paths, storage_for):
        yield from storage.map(storage.stamp, neighbours)
