"""An index of users' lists. A large one is built once and cached, and all workers map that file."""

from collections.abc import Callable, Iterable
from pathlib import Path

import xxhash

from shardrun.api import UsageError
from shardrun.api.files import cache_folder, read_cached, write_cached

from .list_files import reading

_WORTH_CACHING = 160_000  # bytes


def cached_index(
    folder: str, settings: object, files: Iterable[Path], build: Callable[[], memoryview]
) -> memoryview:
    """The result of `build`, which depends only on the files' content and on the repr of `settings`."""
    path = cache_folder() / folder / _fingerprint(settings, files)
    if index := read_cached(path):
        return index
    if len(index := build()) < _WORTH_CACHING:
        return index
    try:
        write_cached(path, index)
    except OSError as error:
        raise UsageError(
            f"Can't write the lists' index in {path.parent}: {error.strerror}. "
            "Set SHARDRUN_CACHE to a folder that you can write to."
        ) from None
    return read_cached(path) or index


def _fingerprint(settings: object, files: Iterable[Path]) -> str:
    digest = xxhash.xxh3_128(repr(settings).encode())
    for path in files:
        with reading(path), path.open("rb") as file:
            digest.update(b"%d:" % path.stat().st_size)
            while block := file.read(1 << 20):
                digest.update(block)
    return digest.hexdigest()
