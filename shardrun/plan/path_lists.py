"""Inputs that list other files, one on each line, such as Common Crawl's warc.paths.gz."""

import os
import posixpath

from shardrun.api import UsageError
from shardrun.api.compression import compression_suffix, decompressed
from shardrun.api.errors import DamagedInput
from shardrun.storage import Stamp, locate, open_file, stamps_of
from shardrun.storage.listed import locate_listed
from shardrun.storage.urls import is_url, root_of
from shardrun.terminal import one_line, tell

_MANY = 1000  # files, which take a while to look up


def is_path_list(path: str) -> bool:
    return path.removesuffix(compression_suffix(path)).lower().endswith(".paths")


def listed_files(path: str, base_url: str | None) -> list[tuple[str, str, Stamp]]:
    """The name, path and stamp of each file in a list. Its name is its path below the base."""
    base = locate(base_url or root_of(path) or posixpath.dirname(path)).rstrip("/")
    names = {}
    for line in _lines(path):
        file = line if is_url(line) or (line[0] == "/" and not is_url(base)) else f"{base}/{line.lstrip('/')}"
        file = locate_listed(file, path, base)
        name = file.removeprefix(f"{base}/" if file.startswith(f"{base}/") else root_of(file))
        names[file] = posixpath.normpath(f"/{name.lstrip('/')}")[1:]
    if not names:
        raise UsageError(f"The list {path} is empty.")
    if len(names) >= _MANY:
        tell(f"Looking up the {len(names):,} files in {path}.")
    files = []
    for (file, name), stamp in zip(names.items(), stamps_of(names), strict=True):
        if stamp is None:
            raise UsageError(f"{path} lists {one_line(file)}, which does not exist. Check --base-url.")
        files.append((name, file, stamp))
    return files


def _lines(path: str) -> list[str]:
    try:
        with open_file(path) as file:
            return [os.fsdecode(line) for line in map(bytes.strip, decompressed(file, path)) if line]
    except DamagedInput as error:
        raise UsageError(f"The list {path} can't be read: {error}.") from None
