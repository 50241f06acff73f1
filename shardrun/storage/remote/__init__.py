"""Files behind URLs: object stores, web servers and the Hugging Face hub."""

import os
import re

from shardrun.api import UsageError
from shardrun.storage.remote.store import RemoteStorage, settings
from shardrun.storage.urls import WEB, Url, parse_url, path_and_parents

_NAMES_SIBLINGS = re.compile(r"/[^/]*([*?[].*|\.json|\.paths[^/]*)$")  # a glob, a manifest or a list
_STORES: dict[str, RemoteStorage] = {}  # by the folder that each serves

Access = tuple[dict[str, str], dict[str, RemoteStorage]]


def add_url(given: str) -> str:
    """A URL without its login and options, which are kept for the paths below it."""
    url = parse_url(given)
    if url.login or url.options or not _known(str(url)):
        store = _new_store(url)
        if url.login or url.options:
            _STORES[_NAMES_SIBLINGS.sub("", str(url))] = store
        if not url.options:  # a login alone also serves the rest of its bucket
            _STORES[f"{url.scheme}://{url.bucket}"] = store
    return str(url)


def _new_store(url: Url) -> RemoteStorage:
    """The store for a URL. Its module is imported only now, since it may need an extra."""
    if url.scheme == "s3":
        from shardrun.storage.remote.s3 import S3Storage

        return S3Storage(url)
    if url.scheme == "gs":
        from shardrun.storage.remote.gcs import GcsStorage

        return GcsStorage(url)
    if url.scheme == "hf":
        from shardrun.storage.remote.hub import HubStorage

        return HubStorage(url)
    if url.scheme in WEB:
        from shardrun.storage.remote.web import WebStorage

        return WebStorage(url)
    raise UsageError(f"{url.scheme}:// isn't supported. Give a path, or s3://, gs://, hf:// or https://.")


def remote_storage(path: str) -> RemoteStorage:
    return (_known(path) or _known(add_url(path.partition("?")[0])))[-1]


def _known(path: str) -> list[RemoteStorage]:
    return [_STORES[folder] for folder in path_and_parents(path) if folder in _STORES]


def export_access() -> Access:
    """What another machine needs in order to reach the stores that this process has used."""
    return settings() if _STORES else {}, _STORES


def import_access(access: Access) -> None:
    variables, stores = access
    if variables.keys() & {"AWS_ACCESS_KEY_ID", "AWS_PROFILE"}:  # this machine's own key would come first
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"):
            os.environ.pop(name, None)
    for name, value in variables.items():
        if not name.endswith(("_FILE", "_CREDENTIALS")) or os.path.exists(value):
            os.environ[name] = value
    _STORES.update(stores)


for _url in os.environ.get("SHARDRUN_URLS", "").split():
    add_url(_url)
