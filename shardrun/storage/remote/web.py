"""Files on a web server, such as Common Crawl's. It has no listing, so each file is named in full."""

import contextlib
import errno
import ipaddress
import socket
from typing import Any
from urllib.parse import urljoin, urlsplit

import requests

from shardrun.storage.base import Stamp
from shardrun.storage.remote.store import Listing, RemoteStorage
from shardrun.storage.remote.stream import Response
from shardrun.version import __version__

_METADATA_HOSTS = ("metadata", "metadata.google.internal", "fd00:ec2::254", "100.100.100.200")


class WebStorage(RemoteStorage):
    # Common Crawl asks for few requests, each for a whole file, and for a 503 to be retried many times.
    in_flight, first_range, busy_seconds = 8, 0, 1800
    encoding = "identity"

    def _connect(self) -> Any:
        session = requests.Session()
        session.headers.update({"User-Agent": f"shardrun/{__version__}", "Accept-Encoding": self.encoding})
        for scheme in ("http://", "https://"):
            session.mount(scheme, requests.adapters.HTTPAdapter(pool_maxsize=self.in_flight))
        session.hooks["response"].append(_check_redirect)
        return session

    def _token(self) -> str | None:
        return None

    def _send(self, method: str, url: str, byte_range: str = "", **options: Any) -> Any:
        """Make one request. Credentials don't follow a redirect to another host."""
        token = self._token()
        headers = {"Range": byte_range or None, "Authorization": token and f"Bearer {token}"}
        auth = (lambda request: request) if token else self.url.login  # or ~/.netrc would replace the token
        response = self.client.request(method, url, headers=headers, auth=auth, timeout=60, **options)
        if not response.ok:  # the hub and Google say why in JSON
            why = response.text[:400] if "json" in response.headers.get("content-type", "") else ""
            response.close()
            raise requests.HTTPError(
                f"HTTP {response.status_code} {response.reason} {why}", response=response
            )
        return response

    def _url(self, path: str) -> str:
        """The URL that downloads a file."""
        return path

    def _get(self, path: str, byte_range: str, method: str = "GET") -> Response:
        response = self._send(method, self._url(path), byte_range, stream=method == "GET")
        versions = map(response.headers.get, ("x-goog-generation", "etag", "last-modified"))
        return Response(response.raw, response.headers, next(filter(None, versions), ""))

    def _head(self, path: str) -> Stamp | None:
        try:
            return self.persist(lambda: self._get(path, "", "HEAD").stamp, path)
        except OSError as error:
            if error.errno != errno.ENOSYS:
                raise
        with self._stream(path, 0) as stream:  # this server answers only GET
            return stream.stamp

    def _list(self, folder: str, deep: bool, starting: str = "") -> Listing:
        return iter(())


def _check_redirect(response: Any, **options: Any) -> None:
    """Refuse a redirect to a cloud's metadata service, whose answer would put credentials in the corpus."""
    host = urlsplit(urljoin(response.url, response.headers.get("location", ""))).hostname or ""
    is_metadata = host.rstrip(".") in _METADATA_HOSTS
    with contextlib.suppress(OSError):  # a name, and not an address
        is_metadata |= ipaddress.ip_address(socket.inet_aton(host)).is_link_local
    if response.is_redirect and is_metadata:
        raise ValueError(f"it redirects to {host}, a cloud's metadata address")
