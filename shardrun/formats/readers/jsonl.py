"""JSON Lines, plain or compressed."""

import codecs
import functools
import itertools
import tempfile
from collections.abc import Iterator
from typing import IO

from shardrun.api.compression import decompressed
from shardrun.formats.json_spans import count_lines
from shardrun.formats.readers.base import PART_BYTES, Part, Reader, Row, too_long
from shardrun.formats.record import RecordParser
from shardrun.storage import json_text, open_file
from shardrun.storage.checksum import BLOCK_BYTES, ChecksumReader
from shardrun.terminal import some

_SIGNATURES = {
    b"\x1f\x8b": "gzip; add .gz to its name",
    b"\x28\xb5\x2f\xfd": "zstd; add .zst to its name",
    b"\xfd7zXZ": "xz; add .xz to its name",
    b"BZh": "bzip2; add .bz2 to its name",
    b"PK\x03\x04": "a zip archive; unpack it",
    b"PAR1": "Parquet; end its name with .parquet",
    b"WARC/": "WARC; end its name with .warc",
    b"version https://git-lfs": "a Git LFS pointer; fetch the file with `git lfs pull`",
}


class JsonLines(Reader):
    """Reads JSON Lines. A part ends with the line that holds its PART_BYTES-th byte."""

    def parts(self) -> Iterator[Part]:
        with open_file(self.shard.path) as file:
            source = ChecksumReader(file)
            content = decompressed(source, self.shard.path)
            line, position = 1, 0
            for number in itertools.count():
                if not (block := content.read(PART_BYTES)):
                    break
                begun = block[block.rfind(b"\n") + 1 :]
                last = self._finish_line(begun, content) if begun else b""
                yield Part(number, line, (block, last), source.position - position)
                line, position = line + count_lines(block) + bool(begun), source.position
            self._checksum = source.finish()

    def _finish_line(self, begun: bytes, content: IO[bytes]) -> bytes | None:
        """The whole line, or None if it is too long. A long one waits on disk until its length is known."""
        limit, size = (self.settings.max_line_mib << 20) + len(b"\r\n"), 0
        with tempfile.SpooledTemporaryFile(PART_BYTES) as held:
            while begun:
                size += len(begun)
                if size <= limit:
                    held.write(begun)
                begun = b"" if begun.endswith(b"\n") else content.readline(BLOCK_BYTES)
            held.seek(0)
            return held.read() if size <= limit else None

    def parse(self, part: Part) -> Iterator[Row]:
        block, last = part.content  # `last` is the line that the block ends in the middle of
        settings, wanted, line = self.settings, self.shard.only_lines, part.first_line
        parse_lines = RecordParser(self.shard.key, settings.text_key, settings.id_key).parse_lines
        limit, reject = settings.max_line_mib << 20, functools.partial(too_long, settings=settings)
        yield from parse_lines(block, line, limit, reject, wanted)
        if last is not None:
            yield from parse_lines(last + b"\n", line + count_lines(block), limit, reject, wanted)
        elif wanted is None or line + count_lines(block) in wanted:
            yield reject(line + count_lines(block))

    def count_rows(self, part: Part) -> int:
        return sum(1 for _ in self.parse(part))

    def diagnose(self) -> str:
        with open_file(self.shard.path) as file:
            head = decompressed(ChecksumReader(file), self.shard.path).read(PART_BYTES)
        for signature, what in _SIGNATURES.items():
            if head.startswith(signature):
                return f"The content is {what}."
        if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in head[:4]:
            return "The file is not UTF-8; it may be UTF-16. Save it as UTF-8."
        head = head.removeprefix(codecs.BOM_UTF8).lstrip()
        first = head.partition(b"\n")[0].strip()
        if first.startswith(b"["):
            return "This is a JSON array and not JSON Lines. Convert it with `jq -c '.[]'`."
        if first == b"{":
            return "This is indented JSON and not JSON Lines, which has one object on each line."
        if b"\r" in first:
            return "Its lines end in a bare carriage return. Save it with LF or CRLF line ends."
        try:
            keys = list(json_text.loads(first).keys())
        except (ValueError, AttributeError, RecursionError):
            return ""
        if self.settings.text_key in keys:
            return ""
        return f"The keys found are: {some(keys, 20)}. Name the one that holds the text with --text-key."
