"""What the remote stores have in common. Each kind supplies its own requests."""

import contextlib
import email.utils
import errno
import io
import itertools
import os
import posixpath
import re
import threading
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

from shardrun.api import UsageError
from shardrun.storage import workspace
from shardrun.storage.base import Item, Result, Stamp, Storage
from shardrun.storage.lease import Lease, LeaseStorage
from shardrun.storage.remote.retry import persist
from shardrun.storage.remote.stream import RANGE_BYTES, ObjectStream, Response
from shardrun.storage.urls import Url, path_and_parents

_SETTINGS = """AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN AWS_PROFILE AWS_CONFIG_FILE
AWS_SHARED_CREDENTIALS_FILE AWS_ENDPOINT_URL AWS_REGION AWS_DEFAULT_REGION AWS_EC2_METADATA_DISABLED
AWS_ENDPOINT_URL_S3 FSSPEC_S3_ANON GOOGLE_APPLICATION_CREDENTIALS STORAGE_EMULATOR_HOST
HF_TOKEN HF_ENDPOINT"""
_CLIENTS: dict[tuple[Any, ...], Any] = {}
CONNECTING: dict[int, threading.Lock] = defaultdict(threading.Lock)  # by process: a fork may copy a held one

Listing = Iterator[tuple[str, Stamp]]


def settings() -> dict[str, str]:
    """The environment variables that say how to reach a store."""
    return {name: os.environ[name] for name in _SETTINGS.split() if name in os.environ}


class RemoteStorage(ABC):
    """A store that can be read."""

    in_flight = 32  # requests at once
    first_range = RANGE_BYTES  # asked for when a file is opened; 0 for the whole file
    busy_seconds = 60  # for which a 429 or a 503 is tried again

    def __init__(self, url: Url) -> None:
        self.url = url
        self._has_answered = self._was_refused = False
        self._copies: dict[str, tuple[bytes, Stamp]] = {}  # the prefetched files
        self._listings: dict[str, dict[str, Stamp]] = {}  # by folder, and then by path

    @abstractmethod
    def _connect(self) -> Any: ...

    @abstractmethod
    def _get(self, path: str, byte_range: str) -> Response: ...

    @abstractmethod
    def _head(self, path: str) -> Stamp | None: ...

    @abstractmethod
    def _list(self, folder: str, deep: bool, starting: str = "") -> Listing:
        """Request the files below a folder, by relative path. Those that don't start so may be left out."""

    @property
    def client(self) -> Any:
        """A forked process gets connections of its own, as does a notebook that has changed the settings."""
        with CONNECTING[os.getpid()]:
            if (key := (self, os.getpid(), self._was_refused, *settings().items())) not in _CLIENTS:
                _CLIENTS[key] = self._connect()
        return _CLIENTS[key]

    def persist(self, request: Callable[[], Result], path: str) -> Result:
        """Make a request, with retries. After its first refusal, a store may look for credentials."""
        is_last_try = self._was_refused
        try:
            result = persist(request, path, self._has_answered, self.busy_seconds, self.url.login or ())
        except PermissionError:
            if is_last_try:
                raise
            self._was_refused = True
            return self.persist(request, path)
        self._has_answered = True
        return result

    def refresh(self, path: str) -> None:
        self._listings.clear()

    def _remembered(self, path: str) -> dict[str, Stamp] | None:
        """The listing that covers a path, if there is one."""
        listings = map(self._listings.get, path_and_parents(path))
        return next((files for files in listings if files is not None), None)

    def _files(self, folder: str, deep: bool = True, starting: str = "") -> Listing:
        if (files := self._remembered(folder)) is None:
            return self._list(folder, deep, starting)
        prefix, files = f"{folder}/", files.copy()  # other threads may be writing
        names = sorted(path.removeprefix(prefix) for path in files if path.startswith(prefix))
        return ((name, files[prefix + name]) for name in names if deep or "/" not in name)

    def identity(self, path: str) -> str:
        return path

    def stamp(self, path: str) -> Stamp | None:
        if (files := self._remembered(path)) is not None:
            return files.get(path)
        if path in self._copies:
            return self._copies[path][1]
        with contextlib.suppress(FileNotFoundError):
            return self._head(path) if bucket_and_key(path)[1] else None
        return None

    def is_folder(self, path: str) -> bool:
        return not self.stamp(path) and any(self._files(path))  # a file needs no right to list

    def walk(self, folder: str, deep: bool = True, hidden: bool = False) -> Listing:
        left_out = re.compile(r"(^|/)$" if hidden else r"(^|/)($|\.[^/]*/)")  # "name/" only marks a folder
        return (file for file in self._files(folder, deep) if not left_out.search(file[0]))

    def glob(self, folder: str, pattern: str) -> Listing:
        for name, stamp in self._files(folder, starting=re.split(r"[*?[]", pattern)[0]):
            if posixpath.basename(name) and _matches(name.split("/"), pattern.split("/")):
                yield name, stamp

    @contextlib.contextmanager
    def prefetched(self, path: str) -> Iterator[None]:
        with self._stream(path, 0) as stream:
            content = io.BufferedReader(stream).read(stream.stamp.size)
        self._copies[path] = content, stream.stamp
        try:
            yield
        finally:
            self._copies.pop(path, None)

    def _stream(self, path: str, first_range: int) -> ObjectStream:
        if (files := self._remembered(path)) is not None and path not in files:
            raise FileNotFoundError(errno.ENOENT, f"{path}: there is no such file")
        return ObjectStream(partial(self._get, path), partial(self.persist, path=path), first_range)

    def open(self, path: str) -> BinaryIO:
        if path in self._copies:
            return io.BytesIO(self._copies[path][0])
        file = io.BufferedReader(stream := self._stream(path, self.first_range), RANGE_BYTES)
        head = file.peek()  # once the first range has been read, its connection can be used again
        return io.BytesIO(head) if len(head) == stream.stamp.size else file  # where a seek costs no request

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        waiting = iter(items)
        with ThreadPoolExecutor(self.in_flight) as pool:
            while batch := list(itertools.islice(waiting, 8 * self.in_flight)):
                yield from pool.map(function, batch)

    def is_locked(self, path: str) -> bool:
        return False

    def __getattr__(self, name: str) -> Any:
        """The rest of the Storage protocol, which writes."""
        if name in vars(Storage) and name[0] != "_":
            raise UsageError(f"{self.url.scheme}:// is for inputs only. Write to a disk, s3:// or gs://.")
        raise AttributeError(name)


class BucketStorage(RemoteStorage, LeaseStorage):
    """A store that can also be written. An object appears whole or not at all."""

    workspace = staticmethod(workspace.enter)

    @abstractmethod
    def _put(self, draft: Path, path: str) -> Stamp: ...

    @abstractmethod
    def _copy(self, path: str, new_path: str) -> Stamp: ...

    @abstractmethod
    def _delete(self, path: str, version: str | None) -> None: ...

    @abstractmethod
    def _versions(self, folder: str) -> Iterator[tuple[str, str]]:
        """Every version of each file below a folder, by relative path."""

    def remember(self, folders: Iterable[str]) -> None:
        def listing(folder: str) -> tuple[str, dict[str, Stamp]]:
            return folder, {f"{folder}/{name}": stamp for name, stamp in self._list(folder, deep=True)}

        self._listings.update(self.map(listing, folders))

    def expected_stamp(self, draft: Path) -> Stamp:
        return Stamp(draft.stat().st_size, "")

    def publish(self, draft: Path, path: str) -> Stamp:
        stamp = self._noted(path, self._put(draft, path))
        draft.unlink()
        return stamp

    def move(self, path: str, new_path: str) -> Stamp:
        stamp = self._noted(new_path, self._copy(path, new_path))
        self.remove(path)
        return stamp

    def _noted(self, path: str, stamp: Stamp) -> Stamp:
        """Enter a file that has been written in the remembered listing, and return its stamp."""
        if (files := self._remembered(path)) is not None:
            files[path] = stamp
        return stamp

    def remove(self, path: str, up_to: str = "", version: str | None = None) -> None:
        with contextlib.suppress(FileNotFoundError):
            self._delete(path, version)
        (self._remembered(path) or {}).pop(path, None)

    def remove_tree(self, folder: str) -> None:
        self._remove_all(folder, self._versions(folder))

    def _remove_all(self, folder: str, versions: Iterable[tuple[str, str | None]]) -> None:
        """Remove objects one by one, since the stores disagree on the checksum that DeleteObjects needs."""
        list(self.map(lambda file: self.remove(f"{folder}/{file[0]}", version=file[1]), list(versions)))
        workspace.leave(folder, finished=True)

    def read_lease(self, path: str) -> tuple[bytes, str, float]:
        response, content = self.persist(lambda: (got := self._get(path, ""), got.body.read()), path)
        now, then = (  # by the store's clock. Some servers send two dates.
            email.utils.parsedate_to_datetime(response.headers[name].partition("GMT")[0] + "GMT")
            for name in ("date", "last-modified")
        )
        return content, response.version, (now - then).total_seconds()

    @contextlib.contextmanager
    def lock(self, path: str) -> Iterator[None]:
        try:
            with Lease(self, path).held():
                yield
        finally:
            workspace.leave_all_below(posixpath.dirname(path))

    def is_locked(self, path: str) -> bool:
        return Lease(self, path).is_held()


def bucket_and_key(path: str) -> tuple[str, str]:
    bucket, _, key = path.partition("://")[2].partition("/")
    return bucket, key


def _matches(names: list[str], pattern: list[str]) -> bool:
    """Whether a path, or a folder above it, matches a glob."""
    if not pattern or not names:
        return not pattern
    if pattern[0] == "**":
        return _matches(names, pattern[1:]) or _matches(names[1:], pattern)
    return fnmatchcase(names[0], pattern[0]) and _matches(names[1:], pattern[1:])
