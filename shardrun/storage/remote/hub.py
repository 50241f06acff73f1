"""The Hugging Face hub, which allows few API calls. Workers inherit the coordinator's commit and listing."""

import contextlib
import os
from functools import partial
from urllib.parse import quote

from shardrun.api import UsageError, require
from shardrun.api.fetch import HUB_PATH, hub_path
from shardrun.storage.base import Stamp
from shardrun.storage.remote.store import Listing
from shardrun.storage.remote.stream import Response
from shardrun.storage.remote.web import WebStorage
from shardrun.storage.urls import Url

huggingface_hub = require("huggingface_hub", "hub")


class HubStorage(WebStorage):
    def __init__(self, url: Url) -> None:
        super().__init__(url)
        self.refresh()

    def refresh(self) -> None:
        super().refresh()
        self._commits: dict[str, str] = {}

    def _token(self) -> str | None:
        return self.url.login[1] if self.url.login else huggingface_hub.get_token()

    def _locate(self, path: str) -> tuple[str, str]:
        """The URLs that list a path and that download it, at the job's commit."""
        repo, revision, file, kind = hub_path(path)
        if require("huggingface_hub.constants", "hub").HF_HUB_OFFLINE:
            raise UsageError(
                f"Can't read {path}: inputs are streamed from the hub, and HF_HUB_OFFLINE is set."
            )
        hub = os.environ.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/")
        api, root = f"{hub}/api/{kind}s/{repo}", HUB_PATH.sub(r"\g<root>", path)
        if root not in self._commits:
            url = f"{api}/revision/{quote(revision or 'main', safe='')}"
            self._commits[root] = self.persist(lambda: self._send("GET", url).json()["sha"], path)
        place = self._commits[root] + quote(file and f"/{file}")
        files = f"{hub}/{repo}" if kind == "model" else f"{hub}/{kind}s/{repo}"
        return f"{api}/tree/{place}?recursive=true", f"{files}/resolve/{place}"

    def _list(self, folder: str, deep: bool, starting: str = "") -> Listing:
        files, root = dict[str, Stamp](), HUB_PATH.sub(r"\g<root>", folder)
        with contextlib.suppress(FileNotFoundError):
            url = self._locate(folder)[0]
            while url:
                page = self.persist(partial(self._send, "GET", url), folder)
                entries = (entry for entry in page.json() if entry["type"] == "file")
                files |= {f"{root}/{entry['path']}": Stamp(entry["size"], entry["oid"]) for entry in entries}
                following = page.links.get("next", {}).get("url")  # only its query: the token stays here
                url = following and f"{url.partition('?')[0]}?{following.partition('?')[2]}"
            self._listings[folder] = files
            return self._files(folder, deep)
        return iter(())

    def _head(self, path: str) -> Stamp | None:
        if not any(self._files(path)) and HUB_PATH.sub(r"\g<file>", path):  # a file has no listing of its own
            self._files(path.rpartition("/")[0])
        return (self._remembered(path) or {}).get(path)

    def _get(self, path: str, byte_range: str, method: str = "GET") -> Response:
        return super()._get(self._locate(path)[1], byte_range)
