"""A JSON manifest of sources. Each source is a shard, made of its parts in the order listed."""

import codecs
import functools
import itertools
import posixpath
import re
from collections.abc import Callable, Iterator
from typing import Annotated

import msgspec

from shardrun.api import UsageError
from shardrun.api.compression import decompressed
from shardrun.api.doc import default_id, with_history
from shardrun.api.errors import DamagedInput
from shardrun.formats.json_spans import splice
from shardrun.formats.original import original_json
from shardrun.formats.readers.base import Part, Reader, Rejected, Row, Shard
from shardrun.formats.readers.names import split_name
from shardrun.formats.record import RecordParser
from shardrun.job import Settings
from shardrun.storage import Stamp, open_file, stamp_of
from shardrun.storage.checksum import checksum_of, file_checksum
from shardrun.storage.json_text import dumps
from shardrun.storage.listed import locate_listed
from shardrun.storage.urls import root_of, without_credentials

_READABLE = ("fetched", "downloaded", "ok", "complete", "completed", "done", "ready", "approved")
_WITHHELD = ("quarantined", "quarantine", "blocked")
_MAX_BYTES = 64 << 20
_SOURCES_KEY = re.compile(rb"""\bsources["']?\s*:""")


class SourcePart(msgspec.Struct):
    path: str  # relative to the manifest
    url: str | None = None


class Source(msgspec.Struct):
    source_id: Annotated[str, msgspec.Meta(min_length=1)]
    status: str
    license_spdx: str | None = None
    fetched_at: str | None = None
    url: str | None = None
    parts: list[str | SourcePart] = []

    @property
    def is_withheld(self) -> bool:
        return self.status.strip().lower() in _WITHHELD


class _Manifest(msgspec.Struct):
    sources: list[Source]


def may_be_manifest(path: str) -> bool:
    """Whether a file is .json, or is other JSON with "manifest" in its name."""
    name = posixpath.basename(path).lower()
    return name.endswith(".json") or ("manifest" in name and split_name(name)[1] == "jsonl")


def is_manifest(path: str) -> bool:
    """Whether a file is meant as a manifest. A broken one counts, since it may withhold a source."""
    if not may_be_manifest(path):
        return False
    try:
        head, is_lines = _head(path)
    except DamagedInput:
        return True
    name, has_text = posixpath.basename(path).lower(), b'"text"' in head
    signs = _SOURCES_KEY.search(head), b"source_id" in head, b"parts" in head and b"status" in head
    if is_lines:  # with a source on each line, it is refused
        return "manifest" in name and all(signs[1:]) and not has_text
    is_named = "manifest" in name and ".jsonl" not in name and (signs[0] or not has_text)
    return bool(is_named) or sum(map(bool, signs)) >= 2


def _head(path: str) -> tuple[bytes, bool]:
    """The start of a file's content, and whether it is JSON Lines."""
    with open_file(path) as file:
        head, content = b"", decompressed(file, path)
        for size in (1 << 16, 1 << 20):  # a remote shard's head is downloaded again when it is cleaned
            head += content.read(size).removeprefix(codecs.BOM_UTF8).replace(b"\0", b"")  # it may be UTF-16
            if re.match(rb"\s*{.*}\s*\n\s*{", head):
                return head, True
    return head, False


@functools.lru_cache(maxsize=4)
def _sources(path: str, stamp: Stamp) -> dict[str, Source]:
    try:
        with open_file(path) as file:
            content = decompressed(file, path).read(_MAX_BYTES + 1) if stamp.size <= _MAX_BYTES else b""
        if max(stamp.size, len(content)) > _MAX_BYTES:
            raise UsageError(f"The manifest {path} is over {_MAX_BYTES >> 20} MiB. Split it.")
        sources = msgspec.json.decode(content.decode("utf-8-sig"), type=_Manifest).sources
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError, DamagedInput) as error:
        raise UsageError(f"The manifest {path} is not valid: {error}") from None
    by_id: dict[str, Source] = {}
    for source in sources:
        if by_id.setdefault(source.source_id, source) is not source:
            raise UsageError(f"The manifest {path} has two sources named {source.source_id!r}.")
        # The id names the output file, which must lie under data/.
        if "\0" in source.source_id or any(name[:1] in ("", ".") for name in source.source_id.split("/")):
            raise UsageError(f"In {path}, the source_id {source.source_id!r} can't be a file's name.")
        if source.status.strip().lower() not in _READABLE + _WITHHELD:
            raise UsageError(
                f"In {path}, the source {source.source_id!r} has the unknown status {source.status!r}. "
                'Write "fetched" to have it read, or "quarantined" to have it left out.'
            )
        if not source.parts and not source.is_withheld:
            raise UsageError(
                f'In {path}, the source {source.source_id!r} has no "parts": a list of its files.'
            )
    return by_id


def sources_of(path: str) -> dict[str, Source]:
    stamp = stamp_of(path)
    return _sources(path, stamp) if stamp else {}


def listed_parts(shard: Shard) -> tuple[Source | None, list[tuple[SourcePart, str]]]:
    """The source that a shard stands for, and its parts, each with its absolute path."""
    manifest = shard.path.removesuffix(f"#{shard.key}")
    source, listed = sources_of(manifest).get(shard.key), []
    for entry in source.parts if source else ():
        part = SourcePart(entry) if isinstance(entry, str) else entry
        path = part.path if "://" in part.path else posixpath.join(posixpath.dirname(manifest), part.path)
        shown = SourcePart(without_credentials(part.path), part.url)  # it is named in messages
        listed.append((shown, locate_listed(path, manifest, root_of(manifest))))
    return source, listed


class ManifestSource(Reader):
    """Reads a source, whose lines are its records. The shard's path is "MANIFEST#SOURCE_ID"."""

    def __init__(
        self, shard: Shard, settings: Settings, open_reader: Callable[[Shard, Settings], Reader]
    ) -> None:
        super().__init__(shard, settings)
        self._open_reader = open_reader
        self._source, self._listed = listed_parts(shard)
        self._readers: dict[int, Reader] = {}

    def _reader(self, index: int) -> Reader:
        listed, path = self._listed[index]
        if index not in self._readers:
            if (stamp := stamp_of(path)) is None:
                raise DamagedInput(f"its part {listed.path} has gone")
            self._readers[index] = self._open_reader(self._file(path, stamp), self.settings)
        return self._readers[index]

    def _file(self, path: str, stamp: Stamp) -> Shard:
        return Shard(self.shard.key, path, stamp, split_name(path)[1] or "jsonl")

    def stamp(self) -> Stamp | None:
        source, listed = listed_parts(self.shard)
        stamps = [stamp for _, path in listed if (stamp := stamp_of(path))]
        if not source or len(stamps) < len(listed):
            return None
        return Stamp(sum(stamp.size for stamp in stamps), checksum_of(msgspec.json.encode([source, stamps])))

    def checksum(self) -> str:
        return checksum_of(
            msgspec.json.encode([self._source, [file_checksum(path) for _, path in self._listed]])
        )

    def parts(self) -> Iterator[Part]:
        numbers, line = itertools.count(), 1
        for index, (listed, _) in enumerate(self._listed):
            reader = self._reader(index)
            try:
                for part in reader.parts():
                    yield Part(next(numbers), line, (index, part), part.file_bytes)
                    line += reader.count_rows(part)
            except DamagedInput as error:
                raise DamagedInput(f"in its part {listed.path}, {error}") from None

    def parse(self, part: Part) -> Iterator[Row]:
        index, inner = part.content
        for line, row in enumerate(self._reader(index).parse(Part(*inner)), part.first_line):
            if self.shard.only_lines is None or line in self.shard.only_lines:
                yield self._relabelled(row, self._listed[index][0], line)

    def holds_pages(self) -> bool:
        files = (self._file(path, Stamp(0, "")) for _, path in self._listed)  # their names tell
        return any(self._open_reader(file, self.settings).holds_pages() for file in files)

    def diagnose(self) -> str:
        return next(filter(None, (self._reader(index).diagnose() for index in range(len(self._listed)))), "")

    def _relabelled(self, row: Row, listed: SourcePart, line: int) -> Row:
        """The row with its place in the source, and the source's provenance."""
        if isinstance(row, Rejected):
            return Rejected(line, row.reason, f"at line {row.line:,} of {listed.path}, {row.message}")
        source = self._source
        assert source
        provenance = {
            "url": listed.url or source.url,
            "license_spdx": source.license_spdx,
            "fetched_at": source.fetched_at,
        }
        fields = {key: value for key, value in provenance.items() if value and row.meta.get(key) is None}
        fields |= {"id": default_id(source.source_id, line), "source_id": source.source_id}
        raw = splice(original_json(row, with_text=True), {key: dumps(value) for key, value in fields.items()})
        doc = RecordParser(self.shard.key, ".".join(map(str, row.history.text_path))).parse(raw, line)
        return doc if isinstance(doc, Rejected) else with_history(doc, doc.meta, payload=row.history.payload)
