"""Block lists of domains and URLs, kept as sorted hashes that all workers map from one file."""

import re
import shutil
import tarfile
import tempfile
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO
from urllib.parse import unquote

import xxhash

from shardrun.api import UsageError, split_url, suggest
from shardrun.api.compression import decompressed
from shardrun.api.errors import DamagedInput

from ..text.cached_index import cached_index
from ..text.list_files import as_text, plain_name, reading

_CACHE_FORMAT = 1  # raise it when the same lists give other hashes
_BLOCK = 1 << 20
_DEEPEST_PREFIX = 32

_LIST_NAMES = ("domains", "urls")
# Categories by which UT1's whole collection is known, and which few would want to block.
_HARMLESS = frozenset(("bank", "blog", "child", "cooking", "liste_blanche", "press"))

_HOST = re.compile(r"[a-z0-9_.:-]+")
_HOST_BYTES = b"abcdefghijklmnopqrstuvwxyz0123456789_.-"
_ENTRY = re.compile(r"(?:(?:0\.0\.0\.0|127\.0\.0\.1)\s+)?(?:\*\.)?(\S+)(?:\s+#.*)?")
_PATH_BREAK = re.compile(r"[/?&]")


class SiteList:
    """The entries of these files, folders and archives. An entry is a host, or a key of `page_keys`."""

    def __init__(self, paths: Sequence[Path], categories: Sequence[str] = ()) -> None:
        files = [file for path in paths for file in files_of(path)]
        names = [(file in paths, file.parts[-2:]) for file in files]  # they give the format and the category
        settings = _CACHE_FORMAT, sorted(categories), names
        index = cached_index("url-lists", settings, files, lambda: _sorted_hashes(paths, categories))
        self._hashes = index.cast("Q")

    def among(self, keys: Iterable[str]) -> list[str]:
        """The keys that are entries."""
        hashes, listed = self._hashes, []
        for key in keys:
            wanted = xxhash.xxh3_64_intdigest(key.encode("utf-8", "surrogatepass"))
            place = bisect_left(hashes, wanted)
            if place < len(hashes) and hashes[place] == wanted:
                listed.append(key)
        return listed

    def __len__(self) -> int:
        return len(self._hashes)


def page_keys(host: str, rest: str) -> list[str]:
    """The entries that would block this page: its address, and each address that it lies below."""
    key = _page_key(host, rest)
    breaks = islice(_PATH_BREAK.finditer(key), 1, _DEEPEST_PREFIX + 1)
    return [key, *(key[: found.start()] for found in breaks)] if rest.strip("/") else []


def files_of(path: Path) -> list[Path]:
    """The file itself, or the lists at any depth of a folder."""
    if not path.is_dir():
        return [path]
    return sorted(file for file in path.rglob("*") if plain_name(file.name) in _LIST_NAMES and file.is_file())


def _page_key(host: str, rest: str) -> str:
    return f"{host.removeprefix('www.')}/{unquote(rest).lower().strip('/')}"


def _sorted_hashes(paths: Sequence[Path], categories: Sequence[str]) -> memoryview:
    """The bytes of the index: a sorted 64-bit hash for each entry."""
    import numpy as np

    blocks = (
        np.fromiter(map(xxhash.xxh3_64_intdigest, keys), np.uint64, len(keys))
        for name, text in _chosen_lists(paths, categories)
        for keys in _blocks_of_keys(name, text)
    )
    hashes = np.concatenate([np.empty(0, np.uint64), *blocks])
    if paths and not len(hashes):
        raise UsageError(f"There is no domain or URL in {', '.join(map(str, paths))}.")
    hashes.sort()
    return hashes.view(np.uint8).data


def _chosen_lists(paths: Sequence[Path], categories: Sequence[str]) -> Iterator[tuple[str, IO[str]]]:
    seen: set[str] = set()
    for path in paths:
        held: set[str | None] = set()
        for name, category, file in _lists_in(path):
            held.add(category)
            if category is None or not categories or category in categories:
                with reading(name):
                    text = as_text(file, name)
                yield name, text
        if not held:
            raise UsageError(f"{path} holds no file named 'domains' or 'urls'. Give each list's own path.")
        if not categories and len(held) > 1 and (harmless := held & _HARMLESS):
            raise UsageError(
                f"{path} holds categories of harmless sites too ({', '.join(sorted(map(str, harmless)))}). "
                "Name those to block, as in --set url_filter.categories=adult."
            )
        seen.update(filter(None, held))
    for category in categories:
        if category not in seen:
            raise UsageError(f"The lists have no category {category!r}. {suggest(category, seen)}")


def _lists_in(path: Path) -> Iterator[tuple[str, str | None, IO[bytes]]]:
    """Each list's name, its category if it is part of a collection, and its content."""
    with reading(path):
        if plain_name(path.name).endswith((".tar", ".tgz")) and not path.is_dir():
            for inner, content in _files_in_archive(path):
                if plain_name(inner.name) in _LIST_NAMES:
                    yield f"{path}/{inner}", inner.parent.name or None, content
        else:
            for file in files_of(path):
                with file.open("rb") as content:
                    yield str(file), None if file == path else file.absolute().parent.name, content


def _files_in_archive(path: Path) -> Iterator[tuple[PurePosixPath, IO[bytes]]]:
    # tarfile would stop before the compressed stream's checksum, and takes a damaged header for the end.
    with path.open("rb") as file, tempfile.TemporaryFile() as unpacked:
        shutil.copyfileobj(decompressed(file, path.name.replace(".tgz", ".gz")), unpacked)
        unpacked.seek(0)
        with tarfile.open(fileobj=unpacked, mode="r:") as archive:
            for member in archive:
                if member.isfile() and (content := archive.extractfile(member)):
                    yield PurePosixPath(member.name), content
            unpacked.seek(archive.offset)
        if not (end := unpacked.read()) or end.strip(b"\0"):
            raise DamagedInput("the archive is truncated or damaged: it lacks its end marker")


def _blocks_of_keys(name: str, text: IO[str]) -> Iterator[list[bytes]]:
    first_line = 1
    with reading(name):
        while block := text.read(_BLOCK) + text.readline():
            raw = f"\n{block}\n".encode()
            # Big lists are mostly bare domains, and these need no work line by line.
            if not raw.translate(None, _HOST_BYTES + b"\n") and b"\n." not in raw and b".\n" not in raw:
                yield raw.split()
            else:
                lines = enumerate(map(str.strip, block.split("\n")), first_line)
                yield [_key(line, name, number) for number, line in lines if line and line[0] != "#"]
            first_line += block.count("\n")


def _key(line: str, name: str, number: int) -> bytes:
    if _HOST.fullmatch(line) and ":" not in line:
        return line.strip(".").encode()
    entry = _ENTRY.fullmatch(line)
    host, rest = split_url(entry[1]) if entry else ("", "")
    if not _HOST.fullmatch(host):
        raise UsageError(
            f"{name}, line {number}: {line[:80]!r} is not a domain or URL. Put one on each line."
        )
    return (_page_key(host, rest) if rest.strip("/") else host).encode()
