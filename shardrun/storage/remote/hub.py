"""The Hugging Face hub, which allows few API calls. Workers inherit the coordinator's commit and listings."""

import contextlib
import os
import threading
from collections import defaultdict
from functools import partial
from urllib.parse import quote

from shardrun.api import UsageError, require
from shardrun.api.fetch import HUB_PATH, hub_path
from shardrun.storage.base import Stamp
from shardrun.storage.remote.store import Listing
from shardrun.storage.remote.web import WebStorage
from shardrun.storage.urls import Url

huggingface_hub = require("huggingface_hub", "hub")
_LISTING: dict[int, threading.Lock] = defaultdict(threading.Lock)  # by process: a fork may copy a held one


class HubStorage(WebStorage):
    """The hub's repositories. Listings are remembered by COMMIT/PATH, so they never go stale."""

    def __init__(self, url: Url) -> None:
        super().__init__(url)
        self._commits: dict[str, str] = {}  # by repository and revision

    def refresh(self, path: str) -> None:
        self._commits.pop(HUB_PATH.sub(r"\g<root>", path), None)

    def _token(self) -> str | None:
        return self.url.login[1] if self.url.login else huggingface_hub.get_token()

    def _pinned(self, path: str) -> str:
        """A path as COMMIT/PATH, with the job's commit of its repository."""
        root, place = HUB_PATH.sub(r"\g<root>", path), hub_path(path)
        if not (commit := self._commits.get(root)):
            url = f"{_repository(path, api=True)}/revision/{quote(place.revision or 'main', safe='')}"
            commit = self._commits[root] = self.persist(lambda: self._send("GET", url).json()["sha"], path)
        return f"{commit}/{place.file}".rstrip("/")

    def _url(self, path: str) -> str:
        return f"{_repository(path, api=False)}/resolve/{quote(self._pinned(path))}"

    def _tree(self, folder: str) -> Listing:
        """Request all the files below a folder, by COMMIT/PATH."""
        pinned, query = self._pinned(folder), "recursive=true"
        while query:
            url = f"{_repository(folder, api=True)}/tree/{quote(pinned)}?{query}"
            page = self.persist(partial(self._send, "GET", url), folder)
            for file in (entry for entry in page.json() if entry["type"] == "file"):
                yield f"{pinned.partition('/')[0]}/{file['path']}", Stamp(file["size"], file["oid"])
            query = page.links.get("next", {}).get("url", "").partition("?")[2]  # the token stays at the hub

    def _listing(self, folder: str) -> dict[str, Stamp]:
        """The listing that covers a folder. It is empty if there is no such folder."""
        with contextlib.suppress(FileNotFoundError):
            if (files := self._remembered(self._pinned(folder))) is None:
                files = self._listings[self._pinned(folder)] = dict(self._tree(folder))
            return files
        return {}

    def _files(self, folder: str, deep: bool = True, starting: str = "") -> Listing:
        return super()._files(self._pinned(folder), deep) if self._listing(folder) else iter(())

    def stamp(self, path: str) -> Stamp | None:
        if not hub_path(path).file:
            return None
        with _LISTING[os.getpid()]:  # or each thread would list the same folder
            files = self._listing(path) or self._listing(path.rpartition("/")[0])  # a file has none itself
        return files.get(self._pinned(path)) if files else None


def _repository(path: str, api: bool) -> str:
    """The URL of a path's repository."""
    if require("huggingface_hub.constants", "hub").HF_HUB_OFFLINE:
        raise UsageError(f"Can't read {path}: inputs are streamed from the hub, and HF_HUB_OFFLINE is set.")
    repo, _, _, kind = hub_path(path)
    section = f"api/{kind}s/" if api else "" if kind == "model" else f"{kind}s/"
    return f"{os.environ.get('HF_ENDPOINT', 'https://huggingface.co').rstrip('/')}/{section}{repo}"
