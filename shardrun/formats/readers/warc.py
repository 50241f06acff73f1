"""WARC and WET files. A record's number stands for its line."""

from collections.abc import Iterable, Iterator
from typing import Any

from shardrun.api.compression import compression_suffix, decompressed
from shardrun.api.doc import Payload
from shardrun.formats.readers.base import (
    ERROR_PAGE,
    NOT_A_PAGE,
    NOT_HTML,
    REDIRECT,
    Part,
    Reader,
    Rejected,
    Row,
    in_parts,
    too_long,
)
from shardrun.formats.readers.http_response import Response, parse_headers, parse_response
from shardrun.formats.readers.names import MEDIA_TYPES, split_name
from shardrun.formats.readers.warc_records import Record, RecordStream
from shardrun.formats.readers.web_page import HTML_START, decode_page
from shardrun.formats.record import RecordParser
from shardrun.storage import open_file
from shardrun.storage.checksum import ChecksumReader

_PDF = MEDIA_TYPES[".pdf"]
_HTML_TYPES = ("text/html", "application/xhtml+xml")

Item = tuple[Record, str | None]
"""A record, and the name of the crawl that it is part of."""


class Warc(Reader):
    def parts(self) -> Iterator[Part]:
        path = self.shard.path
        with open_file(path) as file:
            source = ChecksumReader(file)
            records = RecordStream(decompressed(source, path), self._limit, bool(compression_suffix(path)))
            yield from in_parts(_sized_items(records), lambda: source.position)
            self._checksum = source.finish()

    def holds_pages(self) -> bool:
        return not any(name.endswith(".wet") for name in (self.shard.key, split_name(self.shard.path)[0]))

    @property
    def _limit(self) -> int:
        return self.settings.max_line_mib << 20

    def parse_item(self, item: Item, line: int) -> Row:
        (headers, block, fault), dump = item
        kind = headers.get("warc-type", "").lower()
        if fault:
            return Rejected(line, "bad_record", fault)
        if kind not in ("response", "resource", "conversion"):
            return Rejected(line, NOT_A_PAGE, f"it is a {kind[:20]} record")
        if block is None:
            return too_long(line, self.settings)
        record: dict[str, Any] = {
            "id": headers.get("warc-record-id"),
            "url": headers.get("warc-target-uri", "").strip("<>"),  # wget writes the brackets
            "date": headers.get("warc-date"),
            "dump": dump,
            "status": None,
            "truncated": headers.get("warc-truncated"),
        }
        if kind == "conversion":
            record["text"] = block.decode(errors="replace")
            return RecordParser(self.shard.key).of_values(record, line)

        response: Response | None = Response(200, headers, block)  # a resource is stored bare
        is_http = headers.get("content-type", "").lower().startswith("application/http")
        if is_http or (kind == "response" and block.startswith(b"HTTP/")):  # some writers misstate the type
            response = parse_response(block)
            record["status"] = response and response.status
        if response is None:
            return Rejected(line, "bad_record", "its response has no HTTP status line")
        return self._document(record, response, headers.get("warc-identified-payload-type"), line)

    def _document(self, record: dict[str, Any], response: Response, identified: str | None, line: int) -> Row:
        """The document in a response. `identified` is its media type as the crawler detected it."""
        if response.status >= 300:
            cause = REDIRECT if response.status < 400 else ERROR_PAGE
            return Rejected(line, cause, f"its HTTP status is {response.status}")
        content_type = identified or response.headers.get("content-type", "")
        media_type = content_type.partition(";")[0].strip().lower()
        payload_types = self.settings.payload_types
        if media_type and not media_type.startswith(_HTML_TYPES) and media_type not in payload_types:
            return Rejected(line, NOT_HTML, f"its type is {media_type[:60]}")
        if (body := response.body(self._limit)) is None:
            return Rejected(line, "undecodable_body", "its chunks or its compression are damaged")
        if len(body) > self._limit:
            return too_long(line, self.settings)
        if _PDF in payload_types and body.startswith(b"%PDF-"):
            media_type = _PDF
        if media_type in payload_types:
            record["text"] = ""
            return RecordParser(self.shard.key).of_values(record, line, Payload(media_type, body))
        if not media_type and not HTML_START.match(body):
            return Rejected(line, NOT_HTML, "its type is not given")
        if (text := decode_page(body)) is None:
            return Rejected(line, NOT_HTML, "its body is binary data")
        return RecordParser(self.shard.key, html=True).of_values(record | {"text": text}, line)


def _sized_items(records: Iterable[Record]) -> Iterator[tuple[Item, int]]:
    dump = None
    for record in records:
        if record.block and record.headers.get("warc-type") == "warcinfo":
            dump = parse_headers(record.block).get("ispartof")
        # Little of a response is text, so a part takes more of them.
        shrinkage = 4 if record.headers.get("warc-type") == "response" else 1
        yield (record, dump), len(record.block or b"") // shrinkage + 1000
