"""Servers on loopback that stand in for S3, Google Cloud Storage, the Hugging Face hub and a web site."""

import contextlib
import email.utils
import http.client
import itertools
import json
import os
import re
import socket
import subprocess
import sys
import threading
import time
import uuid
from hashlib import sha1
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote

from clusters import free_port, kill_tree
from support import wait_until

KEY, SECRET = "AKIDONLYFORTHISTEST", "made/up+secret/value"  # scripts/s3-server has them too
S3_SETTINGS = {
    "AWS_ACCESS_KEY_ID": KEY,
    "AWS_SECRET_ACCESS_KEY": SECRET,
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
}


class Server(ThreadingHTTPServer):
    """A server that notes each request, and spoils those that `mishap` picks.

    `mishap` gets the method, the path and the headers. It returns None, "cut", a status to answer with,
    or a whole answer: a status, headers and content.
    """

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests, self.sent, self.mishap = [], [], lambda *request: None
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def bytes_sent(self, part_of_path):
        return sum(size for path, size in self.sent if part_of_path in path)

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), OSError):  # clients are killed on purpose
            super().handle_error(request, client_address)

    def __exit__(self, *exception):
        self.shutdown()
        self.socket.close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        size = int(self.headers.get("Content-Length", 0))
        if len(body := self.rfile.read(size)) < size:
            raise ConnectionError
        self.server.requests.append(request := (self.command, self.path, self.headers))
        if isinstance(mishap := self.server.mishap(*request), int):
            words = f"<Error><Code>{mishap}</Code><Message>{self.headers['Authorization']}</Message></Error>"
            mishap = mishap, {}, words.encode()
        status, headers, content = mishap if isinstance(mishap, tuple) else self.server.answer(*request, body)
        self.send_response_only(status)
        headers = {name.lower(): value for name, value in headers.items()}
        for name, value in ({"content-length": len(content)} | headers).items():
            if name not in ("connection", "transfer-encoding") and value is not None:
                self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            content = content[: len(content) // 2] if mishap == "cut" else content
            self.server.sent.append((self.path, len(content)))
            self.wfile.write(content)
        self.close_connection = mishap == "cut"

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = serve

    def log_message(self, *arguments):
        pass


def _ranged(content, request_headers, headers):
    if not (wanted := re.fullmatch(r"bytes=(\d+)-(\d*)", request_headers.get("Range", ""))):
        return 200, headers, content
    start, last = int(wanted[1]), min(int(wanted[2] or len(content)), len(content) - 1)
    if start > last:
        return 416, {}, b""
    return 206, headers | {"Content-Range": f"bytes {start}-{last}/{len(content)}"}, content[start : last + 1]


def _json(value, **headers):
    return 200, {"Content-Type": "application/json", **headers}, json.dumps(value).encode()


class Site(Server):
    """A web server for a folder."""

    def __init__(self, folder, has_ranges=True):
        self.folder, self._has_ranges = folder, has_ranges
        super().__init__()

    def answer(self, method, path, headers, body):
        if not (file := self.folder / unquote(path.partition("?")[0]).lstrip("/")).is_file():
            return 404, {}, b""
        tag = {"ETag": f'"{file.stat().st_mtime_ns}"'}
        return _ranged(file.read_bytes(), headers if self._has_ranges else {}, tag)


class Hub(Site):
    """The hub, with a folder as the data set me/corpus. It redirects downloads, and lists by tens."""

    commit = "c" * 40

    def answer(self, method, path, headers, body):
        place, _, query = unquote(path).partition("?")
        if re.fullmatch("/api/datasets/me/corpus/revision/(main|refs/convert/parquet)", place):
            return _json({"sha": self.commit})
        if match := re.fullmatch(f"/datasets/me/corpus/resolve/{self.commit}(/.*)", path):
            return 302, {"Location": f"http://localhost:{self.server_port}/cdn{match[1]}"}, b""
        if match := re.fullmatch(f"/api/datasets/me/corpus/tree/{self.commit}/?(.*)", place):
            if not (self.folder / match[1]).is_dir():
                return 404, {}, b""
            entries = [self._entry(file) for file in sorted((self.folder / match[1]).rglob("*"))]
            end = int(dict(parse_qsl(query)).get("cursor", 0)) + 10
            link = f'<{self.url}{path}&cursor={end}>; rel="next"' if end < len(entries) else None
            return _json(entries[end - 10 : end], Link=link)
        return super().answer(method, path.removeprefix("/cdn"), headers, body)

    def _entry(self, file):
        content, kind = (file.read_bytes(), "file") if file.is_file() else (b"", "directory")
        path = str(file.relative_to(self.folder))
        return {"type": kind, "path": path, "size": len(content), "oid": sha1(content).hexdigest()}


class Gcs(Server):
    """Google Cloud Storage's JSON API, with one versioned bucket. It lists by fives."""

    def __init__(self):
        self.versions, self.live = {}, {}  # contents and times by name and generation; generations by name
        self._generations, self._lock = itertools.count(1), threading.Lock()
        super().__init__()

    def put(self, name, content):
        self.live[name] = str(next(self._generations))
        self.versions[name, self.live[name]] = content, time.time()
        return self._item(name, self.live[name])

    def contents(self, prefix):
        found = [version for version in self.live.items() if version[0].startswith(prefix)]
        return {version[0].removeprefix(prefix): self.versions[version][0] for version in found}

    def service_account(self):
        """The key of a new account, whose tokens come from this server."""
        from cryptography.hazmat.primitives.asymmetric import rsa
        from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

        key = rsa.generate_private_key(65537, 2048).private_bytes(
            Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()
        )
        account = {"type": "service_account", "client_email": "a@example.com", "private_key": key.decode()}
        return account | {"token_uri": f"{self.url}/token", "project_id": "p"}

    def _item(self, name, generation):
        return {"name": name, "generation": generation, "size": str(len(self.versions[name, generation][0]))}

    def answer(self, method, path, headers, body):
        if path == "/token":
            return _json({"access_token": "made-up-access-token", "expires_in": 3600})
        place, _, query = path.partition("?")
        pattern = "(?:/upload|/download)?/storage/v1/b/bucket/o/?([^/]*)(?:/copyTo/b/bucket/o/([^/]+))?"
        if not (match := re.fullmatch(pattern, place)):
            return 404, {}, b""
        with self._lock:
            return self._answer(
                method, *map(unquote, match.groups("")), dict(parse_qsl(query)), headers, body
            )

    def _answer(self, method, name, copy, query, headers, body):
        if "uploadType" in query:
            now = self.live.get(query["name"], "0")
            is_met = query.get("ifGenerationMatch", now) == now
            return _json(self.put(query["name"], body)) if is_met else (412, {}, b"")
        if not name:
            prefix, after = query.get("prefix", ""), query.get("pageToken", "")
            found = [
                version
                for version in sorted(self.versions if "versions" in query else self.live.items())
                if version[0].startswith(prefix) and version > tuple(after.split("#"))
                if query.get("delimiter", "#") not in version[0][len(prefix) :]
            ]
            more = {"nextPageToken": "#".join(found[4])} if found[5:] else {}
            return _json({"items": [self._item(*version) for version in found[:5]], **more})
        if (version := (name, query.get("generation", self.live.get(name)))) not in self.versions:
            return 404, {}, b""
        content, written = self.versions[version]
        if method == "DELETE":
            if "generation" in query:
                del self.versions[version]
            if self.live.get(name) == version[1]:
                del self.live[name]
            return 204, {}, b""
        if "alt" not in query:
            return _json(self.put(copy, content) if copy else self._item(*version))
        now, then = (email.utils.formatdate(moment, usegmt=True) for moment in (None, written))
        return _ranged(
            content, headers, {"x-goog-generation": version[1], "Date": now, "Last-Modified": then}
        )


@contextlib.contextmanager
def s3_server():
    """The port of the real server that scripts/s3-server started, or else of moto."""
    if port := os.environ.get("SHARDRUN_TEST_S3_PORT"):
        yield int(port)
        return
    command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port := free_port())]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    server = subprocess.Popen(command, env=os.environ | S3_SETTINGS, **quiet)

    def is_listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    try:
        wait_until(is_listening)
        yield port
    finally:
        kill_tree(server)


class Bucket(Server):
    """A new bucket, and a proxy through which the product reaches it. The test's own client goes direct."""

    def __init__(self, port):
        import boto3

        super().__init__()
        self._port, self.name = port, f"test-{uuid.uuid4().hex}"
        self.endpoint, self.url = self.url, f"s3://{self.name}"
        self.settings = S3_SETTINGS | {"AWS_ENDPOINT_URL": self.endpoint}
        session = boto3.Session(KEY, SECRET, region_name="us-east-1")
        self.client = session.client("s3", endpoint_url=f"http://127.0.0.1:{port}")
        self.client.create_bucket(Bucket=self.name)

    def use(self, monkeypatch):
        for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_", "RAY_ADDRESS"))]:
            monkeypatch.delenv(name)
        for name, value in self.settings.items():
            monkeypatch.setenv(name, value)
        return self

    def answer(self, method, path, headers, body):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self._port)) as behind:
            behind.request(method, path, body, {name: headers[name] for name in headers if name != "Expect"})
            answer = behind.getresponse()
            return answer.status, dict(answer.getheaders()), answer.read()

    def put(self, key, content, **options):
        self.client.put_object(Bucket=self.name, Key=key, Body=content, **options)

    def upload(self, folder, **options):
        for path in folder.rglob("*.*"):
            self.put(f"in/{path.relative_to(folder)}", path.read_bytes(), **options)
        return f"{self.url}/in"

    def contents(self, prefix):
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket=self.name, Prefix=prefix)
        return {
            key.removeprefix(prefix): self.client.get_object(Bucket=self.name, Key=key)["Body"].read()
            for key in filter(None, pages.search("Contents[].Key"))
        }
