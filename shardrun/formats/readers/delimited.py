"""CSV and TSV, in UTF-8, with a header. Every value is a string. A row's number stands for its line."""

import collections
import contextlib
import csv
import functools
import io
import itertools
import re
from collections.abc import Iterator
from typing import Any

from shardrun.api.compression import decompressed
from shardrun.api.errors import DamagedInput
from shardrun.formats.readers.base import Part, Reader, Rejected, Row, in_parts, too_long
from shardrun.formats.record import RecordParser
from shardrun.storage import open_file
from shardrun.storage.checksum import ChecksumReader
from shardrun.terminal import some

_NOT_UTF8 = re.compile("[\0\udc80-\udcff]")


class _NoTextColumn(DamagedInput):
    pass


class Delimited(Reader):
    """Reads a table. An item of a part is a record, or the reason and the message of its rejection."""

    @contextlib.contextmanager
    def _opened(self) -> Iterator[tuple[ChecksumReader, Iterator[tuple[Any, int]]]]:
        with open_file(self.shard.path) as file:
            content = decompressed(source := ChecksumReader(file), self.shard.path)
            lines = io.TextIOWrapper(content, "utf-8-sig", "surrogateescape", newline="")
            yield source, self._items(lines)

    def parts(self) -> Iterator[Part]:
        with self._opened() as (source, items):
            yield from in_parts(items, lambda: source.position)
            self._checksum = source.finish()

    def has_text(self) -> bool:
        """Whether the table has a column of text. One whose header can't be read is taken to have it."""
        try:
            with self._opened() as (_, items):
                next(items, None)
        except DamagedInput as error:
            return not isinstance(error, _NoTextColumn)
        return True

    def parse_item(self, item: Any, line: int) -> Row:
        if not isinstance(item, dict):
            return Rejected(line, *item)
        parser = RecordParser(self.shard.key, self.settings.text_key, self.settings.id_key)
        return parser.of_values(item, line)

    def _items(self, lines: Iterator[str]) -> Iterator[tuple[Any, int]]:
        limit = self.settings.max_line_mib << 20
        csv.field_size_limit(max(csv.field_size_limit(), 2 * limit))
        if (first := next((line for line in lines if line.strip(",; \t\r\n")), None)) is None:
            return
        delimiter = self._delimiter(first)
        is_padded = first.count(delimiter + " ") == first.count(delimiter) > 0
        rows = _rows(itertools.chain([first], lines), delimiter, is_padded)
        header = next(rows)
        names = self._names(header)
        unnamed = [name for name, given in zip(names, header, strict=True) if not given.strip()]
        if repeated := [name for name, count in collections.Counter(names).items() if count > 1]:
            raise DamagedInput(f"the header has more than one column named {some(repeated)}")
        for row in rows:
            whole, item = "".join(row), dict[str, Any](zip(names, row, strict=False))
            if not whole.strip():
                continue
            if len(row) != len(names):
                message = f"it has {len(row)} values, and the header has {len(names)}"
                yield ("wrong_columns", message), len(whole)
            elif row == header:
                yield ("repeated_header", "it repeats the header"), len(whole)
            elif _NOT_UTF8.search(whole.replace("\0", "")):
                yield ("invalid_utf8", "it is not UTF-8; save the file as UTF-8"), len(whole)
            elif len(whole) > limit:
                yield too_long(0, self.settings)[1:], len(whole)
            else:
                for name in (self.settings.id_key, *unnamed):
                    if item.get(name) == "":
                        del item[name]
                yield item, len(whole) + len(row)

    def _names(self, header: list[str]) -> list[str]:
        """The columns' names. Those of the text and the id may be in any case, and get the keys' own."""
        names = [name.strip() or f"column_{number}" for number, name in enumerate(header, 1)]
        keys = {
            key.lower(): key for key in (self.settings.id_key, self.settings.text_key) if key not in names
        }
        return [keys.get(name.lower(), name) for name in names]

    def _delimiter(self, header: str) -> str:
        """The delimiter with which the header has the text's column."""
        if _NOT_UTF8.search(header):
            raise DamagedInput("the file is not UTF-8; save it as UTF-8")
        found = {
            mark: next(csv.reader([header], delimiter=mark, skipinitialspace=True))
            for mark in ("\t,;" if self.shard.format == "tsv" else ",;\t")
        }
        for mark, names in found.items():
            if self.settings.text_key in self._names(names):
                return mark
        names = [repr(name[:40]) for name in max(found.values(), key=len)]
        raise _NoTextColumn(
            f"the first row must name the columns, and has no {self.settings.text_key!r}. The columns found "
            f"are: {some(names, 20)}. Name the one that holds the text with --text-key"
        )


def _rows(lines: Iterator[str], delimiter: str, is_padded: bool) -> Iterator[list[str]]:
    """Yield each row's values. Many TSV files use no quoting, so there a misplaced quote is only text."""
    taken: list[str] = []  # the lines of the row in hand
    returned = collections.deque[str]()

    def source() -> Iterator[str]:
        while line := returned.popleft() if returned else next(lines, ""):
            taken.append(line)
            yield line

    parse = functools.partial(csv.reader, delimiter=delimiter, skipinitialspace=is_padded, strict=True)
    reader, width = parse(source()), 0
    for number in itertools.count():
        taken.clear()
        try:
            row = next(reader, None)
        except csv.Error as error:
            if delimiter != "\t":
                raise DamagedInput(f"row {number:,} is cut short or badly quoted ({error})") from None
            row = []
        if row is None:
            return
        if delimiter == "\t" and (not row or (len(taken) > 1 and width not in (0, len(row)))):
            row = taken[0].rstrip("\r\n").split("\t")
            returned.extendleft(reversed(taken[1:]))
            reader = parse(source())
        width = width or len(row)
        yield row
