"""Source files, each a document with its path and its language. The text is the file's, byte for byte."""

import os
import posixpath

from shardrun.api.source_languages import source_language
from shardrun.formats.readers.base import BINARY_FILE, OTHER_ENCODING, Rejected, Row, not_utf8, too_long
from shardrun.formats.readers.loose_files import LooseFiles
from shardrun.formats.record import RecordParser

_SNIFFED_BYTES = 8000  # as Git does, it takes a file with a zero byte among these for binary


class SourceFiles(LooseFiles):
    def holds_pages(self) -> bool:
        return False

    def parse_item(self, item: bytes, line: int) -> Row:
        path = os.fsdecode(item)
        name, limit = posixpath.basename(path), self.settings.max_line_mib << 20
        content = self._read(path, limit)
        if b"\0" in content[:_SNIFFED_BYTES]:
            return Rejected(line, BINARY_FILE, f"{name} is binary")
        if len(content) > limit:
            return too_long(line, self.settings, name)
        try:
            text = content.decode()
        except UnicodeDecodeError as error:
            return not_utf8(line, error, name)._replace(reason=OTHER_ENCODING)
        doc_id = self._id(path)
        record = {"id": doc_id, "path": doc_id, "language": source_language(name, text), "text": text}
        return RecordParser(self.shard.key).of_values(record, line)
