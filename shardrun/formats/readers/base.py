"""What every input format gives the worker: a shard's records, in parts."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from shardrun.api.doc import TrackedDoc
from shardrun.job import Settings, names_html
from shardrun.storage import Stamp, stamp_of
from shardrun.storage.checksum import file_checksum

PART_BYTES = 4 << 20  # of content, not compressed. The output's bytes depend on it.

# A sound WARC file or source tree is full of these. They are counted, but are no cause for a warning.
NOT_A_PAGE, NOT_HTML, REDIRECT, ERROR_PAGE = "not_a_page", "not_html", "redirect", "error_page"
BINARY_FILE, OTHER_ENCODING = "binary_file", "source_not_utf8"
_EXPECTED = NOT_A_PAGE, NOT_HTML, REDIRECT, ERROR_PAGE, BINARY_FILE, OTHER_ENCODING
KILLED_WORKER, TIMED_OUT = SET_ASIDE_REASONS = "killed_worker", "timed_out"


class Shard(NamedTuple):
    key: str
    path: str
    stamp: Stamp
    format: str  # see `registry`
    only_lines: frozenset[int] | None = None  # for a sample
    files: tuple[tuple[str, Stamp], ...] = ()  # by name, if the shard is some of a folder's loose files


class Rejected(NamedTuple):
    """A line that is no document."""

    line: int
    reason: str
    message: str  # never the line's content

    @property
    def is_bad(self) -> bool:
        return self.reason not in _EXPECTED


Row = TrackedDoc | Rejected


def too_long(line: int, settings: Settings, subject: str = "it", factor: int = 1) -> Rejected:
    limit = factor * settings.max_line_mib
    return Rejected(line, "too_long", f"{subject} is over {limit} MiB; see --max-line-mib")


def not_utf8(line: int, error: UnicodeDecodeError, subject: str = "it") -> Rejected:
    return Rejected(line, "invalid_utf8", f"{subject} is not UTF-8, at byte {error.start + 1}")


def count_bad(rejected: Mapping[str, int]) -> int:
    return sum(count for reason, count in rejected.items() if reason not in _EXPECTED)


class Part(NamedTuple):
    """A run of unparsed records, between boundaries that depend only on the shard's content."""

    number: int
    first_line: int
    content: Any  # it may be handed to another worker, as MessagePack or else as `bytes(content)`
    file_bytes: int  # about how much of the file it took up


class Reader:
    """Reads one shard. A format is a subclass, and an entry in `names` and in `registry`.

    One reader cuts the file into parts, and any reader of the same shard can parse them.
    """

    def __init__(self, shard: Shard, settings: Settings) -> None:
        self.shard = shard
        self.settings = settings
        self.workspace: Path | None = None  # set if the shard is to be read to its end, and may be copied
        self._checksum = ""  # `parts` may take it on the way

    def parts(self) -> Iterator[Part]:
        """Yield the parts, numbered from 0. Raises DamagedInput if the file is cut or damaged."""
        raise NotImplementedError

    def parse(self, part: Part) -> Iterator[Row]:
        """Yield a part's rows, or only those of `shard.only_lines`. Call it before the next part is taken.

        This version is for content that is a list with an item for each line.
        """
        wanted = self.shard.only_lines
        for line, item in enumerate(part.content, part.first_line):
            if wanted is None or line in wanted:
                yield self.parse_item(item, line)

    def parse_item(self, item: Any, line: int) -> Row:
        raise NotImplementedError

    def count_rows(self, part: Part) -> int:
        return len(part.content)

    def stamp(self) -> Stamp | None:
        """The shard's stamp as it is now, or None if it has gone."""
        return stamp_of(self.shard.path)

    def checksum(self) -> str:
        """The checksum of the shard's content."""
        return self._checksum or file_checksum(self.shard.path)

    def file_checksums(self) -> dict[str, str]:
        """The checksum of each of `shard.files`, by name."""
        return {}

    def holds_pages(self) -> bool:
        """Whether the texts are HTML, as far as can be told without reading them."""
        return names_html(self.settings.text_key)

    def diagnose(self) -> str:
        """Why most records were rejected, if the format can tell."""
        return ""

    def wanted_parts(self) -> Iterator[Part]:
        """Yield all the parts, or for a sample, those up to its last line."""
        if self.shard.only_lines is None:
            return self.parts()
        last = max(self.shard.only_lines, default=0)
        return itertools.takewhile(lambda part: part.first_line <= last, self.parts())

    def rows(self) -> Iterator[Row]:
        for part in self.wanted_parts():
            yield from self.parse(part)


def in_parts(
    sized_items: Iterable[tuple[Any, int]], position: Callable[[], int] | None = None
) -> Iterator[Part]:
    """Make parts of records that come one at a time, each with its size.

    `position` tells how much of the file has been read, if that isn't the sum of the sizes.
    """
    stream, line, read = iter(sized_items), 1, 0
    for number in itertools.count():
        items, size = [], 0
        for item, item_size in stream:
            items.append(item)
            if (size := size + item_size) >= PART_BYTES:
                break
        if not items:
            return
        file_bytes = position() - read if position else size
        yield Part(number, line, items, file_bytes)
        line, read = line + len(items), read + file_bytes
