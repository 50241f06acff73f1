"""S3, and the stores that speak its protocol, through boto3."""

import contextlib
import errno
import functools
import hashlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from shardrun.api import require
from shardrun.storage.base import Stamp
from shardrun.storage.remote.store import BucketStorage, Listing, bucket_and_key, settings
from shardrun.storage.remote.stream import Response
from shardrun.terminal import tell

boto3, botocore = require("boto3", "s3"), require("botocore", "s3")

# A file of 32 MiB or more goes in parts, four at a time. The other transfer client can't survive a fork.
_TRANSFER = require("boto3.s3.transfer", "s3").TransferConfig(
    32 << 20, 4, 16 << 20, preferred_transfer_client="classic"
)


class S3Storage(BucketStorage):
    @property
    def _is_anonymous(self) -> bool:
        if "anonymous" in self.url.options:
            return self.url.options["anonymous"] == "true"
        # The variable is meant for a public bucket, so one that has refused gets the key, if there is one.
        has_key = self._was_refused and settings().keys() & {"AWS_ACCESS_KEY_ID", "AWS_PROFILE"}
        has_own = self.url.login or "profile" in self.url.options
        return os.environ.get("FSSPEC_S3_ANON", "").lower() in ("true", "1") and not (has_key or has_own)

    def _connect(self) -> Any:
        options = self.url.options
        config = botocore.config.Config(
            region_name=options.get("region") or os.environ.get("AWS_REGION"),
            signature_version=botocore.UNSIGNED if self._is_anonymous else None,
            max_pool_connections=self.in_flight,
            retries={"mode": "standard", "total_max_attempts": 2},  # for one part; `persist` does the rest
            request_checksum_calculation="when_required",  # many stores refuse the newer checksums
        )
        login = dict(zip(("aws_access_key_id", "aws_secret_access_key"), self.url.login or (), strict=False))
        session = _session(options.get("profile"), *settings().items())
        return session.client("s3", endpoint_url=options.get("endpoint"), config=config, **login)

    def _call(self, method: str, path: str, **arguments: Any) -> Any:
        return self.persist(lambda: getattr(self.client, method)(**_address(path), **arguments), path)

    def _get(self, path: str, byte_range: str) -> Response:
        got = self.client.get_object(**_address(path), **({"Range": byte_range} if byte_range else {}))
        return Response(got["Body"], got["ResponseMetadata"]["HTTPHeaders"], got["ETag"].strip('"'))

    def _head(self, path: str) -> Stamp:
        head = self._call("head_object", path)
        return Stamp(head["ContentLength"], head["ETag"].strip('"'))

    def _entries(self, method: str, folder: str, starting: str = "", **arguments: Any) -> Iterator[Any]:
        """The entries of a listing. Unlike boto3's paginator, this goes on after a passing error."""
        bucket, prefix = bucket_and_key(f"{folder}/")
        page: dict[str, Any] = {"IsTruncated": True}
        with contextlib.suppress(FileNotFoundError):  # no such bucket
            while page.get("IsTruncated"):
                markers = {name.removeprefix("Next"): page[name] for name in page if name.startswith("Next")}
                page = self._call(method, f"s3://{bucket}", Prefix=prefix + starting, **arguments, **markers)
                for kind in ("Contents", "Versions", "DeleteMarkers"):
                    yield from ((entry["Key"][len(prefix) :], entry) for entry in page.get(kind, ()))

    def _list(self, folder: str, deep: bool, starting: str = "") -> Listing:
        entries = self._entries("list_objects_v2", folder, starting, **({} if deep else {"Delimiter": "/"}))
        return ((name, Stamp(entry["Size"], entry["ETag"].strip('"'))) for name, entry in entries)

    def expected_stamp(self, draft: Path) -> Stamp:
        if (size := draft.stat().st_size) >= _TRANSFER.multipart_threshold:
            return super().expected_stamp(draft)
        return Stamp(size, hashlib.md5(draft.read_bytes(), usedforsecurity=False).hexdigest())  # as a rule

    def _put(self, draft: Path, path: str) -> Stamp:
        if (size := draft.stat().st_size) < _TRANSFER.multipart_threshold:
            return Stamp(size, self._call("put_object", path, Body=draft.read_bytes())["ETag"].strip('"'))
        self._call("upload_file", path, Filename=str(draft), Config=_TRANSFER)
        return self._head(path)

    def _copy(self, path: str, new_path: str) -> Stamp:
        self._call("copy", new_path, CopySource=_address(path), Config=_TRANSFER)
        return self._head(new_path)

    def _delete(self, path: str, version: str | None) -> None:
        self._call("delete_object", path, **({} if version in (None, "null") else {"VersionId": version}))

    def _versions(self, folder: str) -> Iterator[tuple[str, str]]:
        return ((name, entry["VersionId"]) for name, entry in self._entries("list_object_versions", folder))

    def remove_tree(self, folder: str) -> None:
        try:
            super().remove_tree(folder)
        except OSError as error:  # the store has no versions, or the key has no right to them
            if error.errno == errno.EIO:
                raise
            self._remove_all(folder, ((name, None) for name, _ in self._list(folder, deep=True)))
            if error.errno == errno.EACCES and folder.endswith("/scratch"):
                tell(f"If the bucket is versioned, old versions remain in {folder}/. {error.strerror}")

    def write_lease(self, path: str, content: bytes, version: str | None) -> None:
        put = functools.partial(self._call, "put_object", path, Body=content)
        try:
            put(IfMatch=f'"{version}"') if version else put(IfNoneMatch="*")
        except OSError as error:
            if error.errno == errno.ENOSYS:  # this store has no conditional writes
                put()
            elif error.errno == errno.ESTALE and version:  # Ceph and DigitalOcean match only a bare ETag
                put(IfMatch=version)
            else:
                raise


@functools.cache
def _session(profile: str | None, *settings: tuple[str, str]) -> Any:
    """A session has no connection to the store, so forked workers can keep its credentials."""
    return boto3.Session(profile_name=profile)


def _address(path: str) -> dict[str, str]:
    bucket, key = bucket_and_key(path)
    return {"Bucket": bucket, "Key": key} if key else {"Bucket": bucket}
