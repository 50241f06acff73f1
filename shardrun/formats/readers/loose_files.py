"""Files that are each a document, such as pages, notes and PDFs. Those in a folder make shards, by name."""

import functools
import os
import posixpath
from collections.abc import Iterator, Mapping

from xxhash import xxh3_128_hexdigest

from shardrun.api.compression import decompressed
from shardrun.api.doc import Payload
from shardrun.api.errors import DamagedInput
from shardrun.formats.readers.base import Part, Reader, Rejected, Row, Shard, in_parts, not_utf8, too_long
from shardrun.formats.readers.names import MEDIA_TYPES, PAGES, suffix_of
from shardrun.formats.readers.web_page import decode_page
from shardrun.formats.record import RecordParser
from shardrun.job import Settings
from shardrun.storage import Stamp, open_file, storage_for
from shardrun.storage.checksum import ChecksumReader, checksum_of, file_checksum
from shardrun.storage.json_text import dumps

GROUP_NAME = "files"
MAX_FILES, MAX_BYTES = 1000, 256 << 20  # in one shard
PAYLOAD_FACTOR = 8  # a PDF or an office file is mostly pictures, so it may be this many times a line's limit


def split_group(
    key: str, files: Mapping[str, Stamp], depth: int = 0
) -> Iterator[tuple[str, Mapping[str, Stamp]]]:
    """Share out a folder's files by the hashes of their names, so that a new file changes only one shard."""
    if len(files) == 1 or (
        len(files) <= MAX_FILES and sum(stamp.size for stamp in files.values()) <= MAX_BYTES
    ):
        yield key, files
        return
    by_digit: dict[str, dict[str, Stamp]] = {}
    for name, stamp in files.items():
        by_digit.setdefault(xxh3_128_hexdigest(os.fsencode(name))[depth], {})[name] = stamp
    for digit, some in sorted(by_digit.items()):
        yield from split_group(f"{key}{'' if depth else '.'}{digit}", some, depth + 1)


def group_of(key: str, folder: str, files: Mapping[str, Stamp], format_name: str) -> Shard:
    """The shard that these files of a folder make."""
    listed = tuple(sorted(files.items()))
    # The key counts, since the documents' ids are made from it.
    version = checksum_of(dumps([key, *((name, *stamp) for name, stamp in listed)]))
    return Shard(
        key, folder, Stamp(sum(stamp.size for _, stamp in listed), version), format_name, files=listed
    )


def _is_page(path: str) -> bool:
    return suffix_of(path) in PAGES


class LooseFiles(Reader):
    """Reads loose files. The shard's path is their folder, or one such file."""

    def __init__(self, shard: Shard, settings: Settings) -> None:
        super().__init__(shard, settings)
        self._checksums_taken: dict[str, str] = {}  # by path

    @functools.cached_property
    def _files(self) -> dict[str, Stamp]:
        """The stamps of the shard's files, by path."""
        path, storage = self.shard.path, storage_for(self.shard.path)
        if stamp := storage.stamp(path):
            return {path: stamp}
        if self.shard.files:  # a large folder has many shards, and isn't listed for each
            paths = (f"{path}/{name}" for name, _ in self.shard.files)
            return {path: stamp for path in paths if (stamp := storage.stamp(path))}
        return {  # a shard of format 1, which doesn't name its files
            f"{path}/{name}": stamp
            for name, stamp in sorted(storage.walk(path, deep=False))
            if stamp and name[0] != "." and suffix_of(name) in (*PAGES, ".txt")
        }

    def stamp(self) -> Stamp | None:
        vars(self).pop("_files", None)
        if self.shard.path in self._files or not self._files:
            return super().stamp()
        by_name = {posixpath.basename(path): stamp for path, stamp in self._files.items()}
        return group_of(self.shard.key, self.shard.path, by_name, self.shard.format).stamp

    @functools.cached_property
    def _checksums(self) -> dict[str, str]:
        known = self._checksums_taken
        return {posixpath.basename(path): known.get(path) or file_checksum(path) for path in self._files}

    def _read(self, path: str, limit: int) -> bytes:
        """A file's content, cut after one byte more than `limit`. Its checksum is taken on the way."""
        with open_file(path) as file:
            content = decompressed(source := ChecksumReader(file), path)
            if len(start := content.read(limit + 1)) <= limit:
                self._checksums_taken[path] = source.finish()
        return start

    def file_checksums(self) -> dict[str, str]:
        return self._checksums if self.shard.files else {}

    def checksum(self) -> str:
        return checksum_of(dumps([(self._id(name), checksum) for name, checksum in self._checksums.items()]))

    def holds_pages(self) -> bool:
        return any(map(_is_page, dict(self.shard.files) or self._files))

    def _id(self, path: str) -> str:
        return posixpath.join(posixpath.dirname(self.shard.key), posixpath.basename(path))

    def parts(self) -> Iterator[Part]:
        return in_parts((os.fsencode(path), stamp.size) for path, stamp in self._files.items())

    def parse_item(self, item: bytes, line: int) -> Row:
        path = os.fsdecode(item)
        name, media_type = posixpath.basename(path), MEDIA_TYPES.get(suffix_of(path))
        factor = PAYLOAD_FACTOR if media_type else 1
        limit = factor * self.settings.max_line_mib << 20
        try:
            content = self._read(path, limit)
        except DamagedInput as error:
            return Rejected(line, "damaged_file", f"{name}: {error}")
        if len(content) > limit:
            return too_long(line, self.settings, name, factor)
        if media_type:
            record = {"id": self._id(path), "text": ""}
            return RecordParser(self.shard.key).of_values(record, line, Payload(media_type, content))
        html = _is_page(path)
        try:
            text = decode_page(content) if html else content.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            return not_utf8(line, error, name)
        if text is None:
            return Rejected(line, "damaged_file", f"{name} is binary data, not a page")
        if not html:
            if 4 * text.count("\0") > len(text):  # without a byte-order mark, UTF-16 can pass for UTF-8
                return Rejected(line, "invalid_utf8", f"{name} is UTF-16 or binary data; save it as UTF-8")
            text = text.replace("\r\n" if "\n" in text else "\r", "\n")
        return RecordParser(self.shard.key, html=html).of_values({"id": self._id(path), "text": text}, line)
