"""Downloads, from a URL or the Hugging Face hub. A file is fetched once, and again if its copy is damaged."""

import functools
import glob
import hashlib
import json
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

import xxhash

from shardrun.api.errors import UsageError, require
from shardrun.api.files import Stamp, cache_folder, read_cached, write_atomically, write_cached

HUB = "hf://"
HUB_PATH = re.compile(
    r"(?P<root>hf://(?:(?P<kind>dataset|space)s/)?+(?P<repo>[^/@]+/[^/@]+)"
    r"(@(?P<revision>refs/(convert|pr)/[^/]+|[^/]+))?)(?P<file>/.*|)"
)

_TIMEOUT_SECONDS = 30
_BARE_NAME = re.compile(
    r"(?:hf://(?!datasets/|spaces/))?(?P<repo>\w[\w.-]*(?:/\w[\w.-]*)?)(?:@(?P<revision>[^/]+))?/?"
)


class HubPath(NamedTuple):
    """A repository on the hub, or a file or folder in one."""

    repo: str
    revision: str | None = None
    file: str = ""
    kind: str = "model"  # or dataset, or space


def hub_path(name: str) -> HubPath:
    """The parts of hf://[datasets/]ORG/REPO[@REVISION][/PATH]."""
    if not (match := HUB_PATH.fullmatch(name)):
        raise UsageError(f"{name} must have the form hf://[datasets/]OWNER/NAME[@REVISION]/PATH.")
    revision = match["revision"] and unquote(match["revision"])
    return HubPath(match["repo"], revision, match["file"].strip("/"), match["kind"] or "model")


def hub_repo(name: str) -> HubPath | None:
    """Like `hub_path`, but a model's name needs no hf:// or ORG/. None for what may be a mistyped path."""
    path, match = Path(name).expanduser(), _BARE_NAME.fullmatch(name)
    if not match:
        return hub_path(name) if name.startswith(HUB) else None
    if path.exists() or path.suffix == ".json" or ("/" in name and path.parent.is_dir()):
        return None
    return HubPath(match["repo"], match["revision"])


def local_file(name: str, extra: str) -> Path:
    """A user's path, or the copy of a file on the hub. The `extra` installs the hub's client."""
    if not name.startswith(HUB):
        path = Path(name).expanduser()
        if not path.is_file():
            problem = "is a folder" if path.is_dir() else "doesn't exist"
            raise UsageError(f"{name} {problem}. Give a file's path, or a hub file as hf://ORG/REPO/FILE.")
        return path
    if not (place := hub_path(name)).file:
        raise UsageError(f"{name} names no file. Write a hub file as hf://[datasets/]ORG/REPO/FILE.")
    with hub_client(name, extra) as hub:
        return hub_file(hub, *place)


def hub_file(
    hub: Any, repo: str, revision: str | None, file: str, kind: str = "model", sha256: str | None = None
) -> Path:
    """The copy of a file in the hub's own cache, fetched with the client from `hub_client`."""
    get = functools.partial(hub.hf_hub_download, repo, file, revision=revision, repo_type=kind)
    try:
        cached = Path(get(local_files_only=True))
    except FileNotFoundError:
        cached = None
    return _intact_copy(cached, lambda: Path(get(force_download=cached is not None)), sha256)


def hub_folder(hub: Any, place: HubPath, choose: Callable[[list[str]], list[str]]) -> Path:
    """The copy of a folder on the hub, with the files that `choose` picks from their paths below it."""
    repo, revision, folder, kind = place
    where, prefix = {"revision": revision, "repo_type": kind}, folder and f"{folder}/"
    # A cached snapshot may be partial, so the list of its files is written once they are all there.
    key = f"{kind}/{repo}@{revision}{prefix and '/'}{folder}".removeprefix("model/")
    listing = cache_folder() / "hub" / hashlib.sha256(key.encode()).hexdigest()[:16]
    if cached := read_cached(listing):
        commit, *files = json.loads(bytes(cached))
    else:
        if hub.constants.HF_HUB_OFFLINE:
            snapshot = Path(hub.snapshot_download(repo, allow_patterns=[], **where))
            commit, names = (
                snapshot.name,
                [file.relative_to(snapshot).as_posix() for file in snapshot.rglob("*")],
            )
        else:
            names = hub.list_repo_files(repo, **where)
        if not (files := choose([name.removeprefix(prefix) for name in names if name.startswith(prefix)])):
            raise FileNotFoundError("it holds no file of the kind that is needed")
        if not hub.constants.HF_HUB_OFFLINE:
            patterns = [glob.escape(prefix + file) for file in files]
            commit = Path(hub.snapshot_download(repo, allow_patterns=patterns, **where)).name
            with suppress(OSError):  # the cache may be read-only
                write_cached(listing, json.dumps([commit, *files]).encode())
    copies = [hub_file(hub, repo, commit, prefix + file, kind) for file in files]
    return copies[0].parents[str(files[0]).count("/")]


@contextmanager
def hub_client(name: str, extra: str, remedy: str = "") -> Iterator[Any]:
    """The huggingface_hub module with telemetry off. A failure in the block becomes a UsageError."""
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    hub, *_ = (require(f"huggingface_hub{part}", extra) for part in ("", ".constants", ".errors"))
    hub.constants.HF_HUB_DISABLE_TELEMETRY = True  # in case it was imported before
    try:
        yield hub
    except Exception as error:  # the kinds depend on the HTTP library under this version of the client
        response = getattr(error, "response", getattr(error.__cause__, "response", None))
        if (status := getattr(response, "status_code", None)) in (401, 403, 404):
            cause = f"it doesn't exist, or needs a token in HF_TOKEN (HTTP {status})"
        elif isinstance(error, hub.errors.LocalEntryNotFoundError) or "force_download" in str(error):
            cause = "there is no intact copy in the cache, and the hub can't be reached"
        else:
            cause = (str(error) or type(error).__name__).splitlines()[0].rstrip(".")
        remedy = remedy or "Check the name, or download it elsewhere and give its path."
        raise UsageError(f"Can't get {name} from the Hugging Face hub: {cause}. {remedy}") from None


def download(url: str, sha256: str | None, remedy: str) -> Path:
    """The cached copy of `url`. The `remedy` ends the message if it can't be fetched."""
    from http.client import HTTPException

    key = sha256 or hashlib.sha256(url.encode()).hexdigest()
    path = cache_folder() / "downloads" / key[:16] / (PurePosixPath(urlsplit(url).path).name or "file")
    try:
        return _intact_copy(path if path.is_file() else None, lambda: _save(url, path), sha256)
    except (OSError, HTTPException) as error:
        raise UsageError(f"Can't download {url}: {getattr(error, 'reason', error)}. {remedy}") from None


def _save(url: str, path: Path) -> Path:
    from urllib.request import urlopen

    from tqdm import tqdm

    with urlopen(url, timeout=_TIMEOUT_SECONDS) as response, write_atomically(path) as file:
        with tqdm(desc=path.name, total=response.length, unit="B", unit_scale=True, disable=None) as bar:
            while block := response.read(1 << 20):
                bar.update(file.write(block))
        if response.length:
            raise OSError(f"the connection closed {response.length:,} bytes early")
    return path


def _intact_copy(cached: Path | None, fetch: Callable[[], Path], sha256: str | None) -> Path:
    """Use the cached file if it still has the checksum recorded at its first use, and fetch it if not."""
    if cached and _checksum_file(cached).exists():
        if bytes(read_cached(_checksum_file(cached)) or b"") == _checksum(cached):
            return cached
        cached = None
    path = cached if cached and (not sha256 or _sha256(cached) == sha256) else fetch()
    if sha256 and (found := _sha256(path)) != sha256:
        path.resolve().unlink()
        raise OSError(f"its SHA-256 is {found}, and should be {sha256}")
    with suppress(OSError):  # the cache may be read-only
        write_cached(_checksum_file(path), _checksum(path))
    return path


def _checksum_file(path: Path) -> Path:
    return cache_folder() / "checksums" / xxhash.xxh3_128_hexdigest(os.fsencode(path.absolute()))


def _checksum(path: Path) -> bytes:
    return _digest(path, Stamp.of(path.stat()), xxhash.xxh3_128)


def _sha256(path: Path) -> str:
    return _digest(path, Stamp.of(path.stat()), "sha256").hex()


@functools.cache  # by the stamp too. Forked workers then don't read the file again.
def _digest(path: Path, stamp: Stamp, algorithm: Any) -> bytes:
    with path.open("rb") as file:
        return bytes(hashlib.file_digest(file, algorithm).digest())
