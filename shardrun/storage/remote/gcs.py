"""Google Cloud Storage, through its JSON API. Its gRPC API hangs in a forked process."""

import contextlib
import functools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

from shardrun.api import require
from shardrun.storage.base import Stamp
from shardrun.storage.remote.store import CONNECTING, BucketStorage, Listing, bucket_and_key
from shardrun.storage.remote.stream import RANGE_BYTES
from shardrun.storage.remote.web import WebStorage

google_auth, transport = require("google.auth", "gcs"), require("google.auth.transport.requests", "gcs")


class GcsStorage(BucketStorage, WebStorage):
    in_flight, first_range, busy_seconds = 32, RANGE_BYTES, 60
    encoding = "gzip"  # or a gzipped object is sent unpacked

    def _token(self) -> str | None:
        """The search for credentials may ask the metadata service, so it waits until a request is refused."""
        if self.url.login:
            return self.url.login[1]
        if self.url.options.get("anonymous") == "true" or "STORAGE_EMULATOR_HOST" in os.environ:
            return None
        file = os.environ.get("GOOGLE_APPLICATION_CREDENTIALS")
        with CONNECTING[os.getpid()]:  # or each thread would fetch a token
            credentials = _credentials(file) if file or self._was_refused else None
            if credentials and not credentials.valid:
                credentials.refresh(transport.Request())
        return credentials.token if credentials else None

    def _api(self, path: str, service: str = "") -> str:
        host = self.url.options.get("endpoint") or os.environ.get("STORAGE_EMULATOR_HOST", "")
        host = f"http://{host}" if host and "://" not in host else host or "https://storage.googleapis.com"
        return f"{host}{service}/storage/v1{_resource(path)}"

    def _call(self, method: str, path: str, action: str = "", **query: Any) -> Any:
        return self.persist(lambda: self._send(method, self._api(path) + action, params=query), path)

    def _url(self, path: str) -> str:
        return f"{self._api(path, '/download')}?alt=media"

    def _head(self, path: str) -> Stamp:
        return _stamp(self._call("GET", path).json())

    def _list(self, folder: str, deep: bool, starting: str = "", **query: Any) -> Listing:
        bucket, prefix = bucket_and_key(f"{folder}/")
        query |= {"prefix": prefix + starting, "delimiter": None if deep else "/"}
        with contextlib.suppress(FileNotFoundError):  # no such bucket
            while query.get("pageToken", True):
                page = self._call("GET", f"gs://{bucket}", **query).json()
                yield from ((item["name"][len(prefix) :], _stamp(item)) for item in page.get("items", ()))
                query["pageToken"] = page.get("nextPageToken")

    def _upload(self, path: str, body: Any, **query: Any) -> Stamp:
        bucket, key = bucket_and_key(path)
        url, query = self._api(f"gs://{bucket}", "/upload"), {"uploadType": "media", "name": key, **query}
        return _stamp(self._send("POST", url, params=query, data=body).json())

    def _put(self, draft: Path, path: str) -> Stamp:
        def request() -> Stamp:
            with draft.open("rb") as file:
                return self._upload(path, file if file.peek(1) else b"")

        return self.persist(request, path)

    def _copy(self, path: str, new_path: str) -> Stamp:
        return _stamp(self._call("POST", path, f"/copyTo{_resource(new_path)}").json())

    def _delete(self, path: str, version: str | None) -> None:
        self._call("DELETE", path, generation=version)

    def _versions(self, folder: str) -> Iterator[tuple[str, str]]:
        return ((name, stamp.version) for name, stamp in self._list(folder, deep=True, versions="true"))

    def write_lease(self, path: str, content: bytes, version: str | None) -> None:
        self.persist(lambda: self._upload(path, content, ifGenerationMatch=version or 0), path)


@functools.cache
def _credentials(file: str | None) -> Any:
    """Google's Application Default Credentials, or None."""
    with contextlib.suppress(*[] if file else [google_auth.exceptions.DefaultCredentialsError]):
        return google_auth.default(["https://www.googleapis.com/auth/devstorage.read_write"])[0]


def _resource(path: str) -> str:
    bucket, key = bucket_and_key(path)
    return f"/b/{bucket}/o/{quote(key, safe='')}".rstrip("/")


def _stamp(item: dict[str, str]) -> Stamp:
    return Stamp(int(item["size"]), str(item["generation"]))
