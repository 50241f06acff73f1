"""Files of remembered scores: rows of a text's hash, its score and a checksum, sorted by the hash.

Each row is checked alone, so damage to a file loses some scores, and never gives a wrong one.
"""

import contextlib
import heapq
import itertools
import struct
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from xxhash import xxh3_64_digest, xxh3_128_digest

from shardrun.output.folder import OutputFolder
from shardrun.storage import open_file, storage_for
from shardrun.storage.archive import ArchiveReader, CorruptFile

KEY_BYTES, ROW_BYTES = 16, 32
_SCORE = struct.Struct("<d")
_CHECKED_BYTES = KEY_BYTES + _SCORE.size
_PAGE_ROWS = 128
_MOST_PAGES = 8  # for one look-up. Three are usual in a billion rows; only damage makes it so many.
_MERGE_WIDTH = 64
_BLOCK_ROWS = 4096


class ScoreTable(NamedTuple):
    path: str
    rows: int

    def find(self, files: ArchiveReader, key: bytes) -> bytes | None:
        """The row with this key. Keys are evenly spread, so each page says how far away the right one is."""
        wanted, at = int.from_bytes(key), self._rows_in(int.from_bytes(key))
        for _ in range(_MOST_PAGES):
            start = max(0, min(at - _PAGE_ROWS // 2, self.rows - _PAGE_ROWS))
            stop = min(start + _PAGE_ROWS, self.rows)
            try:
                page = files.read(self.path, start * ROW_BYTES, (stop - start) * ROW_BYTES)
            except CorruptFile:
                break
            if (place := page.find(key)) >= 0:
                return row if _is_intact(row := page[place : place + ROW_BYTES]) else None
            first, last = int.from_bytes(page[:KEY_BYTES]), int.from_bytes(page[-ROW_BYTES:][:KEY_BYTES])
            if wanted < first and start > 0:
                at = start - self._rows_in(first - wanted)
            elif wanted > last and stop < self.rows:
                at = stop + self._rows_in(wanted - last)
            else:
                break
        return None

    def _rows_in(self, span: int) -> int:
        """How many rows are expected in a span of keys."""
        return span * self.rows >> 8 * KEY_BYTES

    def intact_rows(self) -> Iterator[bytes]:
        with contextlib.suppress(FileNotFoundError), open_file(self.path) as file:
            while block := file.read(_BLOCK_ROWS * ROW_BYTES):
                rows = (block[start : start + ROW_BYTES] for start in range(0, len(block), ROW_BYTES))
                yield from filter(_is_intact, rows)


def key_of(text: str, scorer: str) -> bytes:
    """A text's key. It depends on the scorer's digest too, so a misplaced file gives nothing."""
    return xxh3_128_digest(text.encode(), int(scorer[:16], 16))


def row_of(key: bytes, score: float) -> bytes:
    content = key + _SCORE.pack(score)
    return content + xxh3_64_digest(content)


def score_in(row: bytes) -> float:
    return float(_SCORE.unpack_from(row, KEY_BYTES)[0])


def _is_intact(row: bytes) -> bool:
    return xxh3_64_digest(row[:_CHECKED_BYTES]) == row[_CHECKED_BYTES:]


def tables_in(place: str) -> list[ScoreTable]:
    files = storage_for(place).walk(place, deep=False)
    return [ScoreTable(f"{place}/{name}", stamp.size // ROW_BYTES) for name, stamp in files if stamp]


def write_table(folder: OutputFolder, place: str, sorted_rows: Iterable[bytes]) -> ScoreTable:
    """Write the first row of each key to a new file in `place`, which is below `folder`."""
    rows = (next(same) for _, same in itertools.groupby(sorted_rows, lambda row: row[:KEY_BYTES]))
    with folder.draft() as draft:
        while block := b"".join(itertools.islice(rows, _BLOCK_ROWS)):
            draft.write(block)
        table = ScoreTable(f"{place}/{draft.checksum}", draft.tell() // ROW_BYTES)
        draft.finish(durable=table.rows > _BLOCK_ROWS)  # a small one isn't worth the wait
        folder.storage.publish(draft.path, table.path)
    return table


def compacted(folder: OutputFolder, place: str, tables: Iterable[ScoreTable]) -> list[ScoreTable]:
    """Merge tables into `place` until each is larger than all the smaller ones together, so few are left.

    Merged tables are removed if they lie in `place`. The result has the largest first.
    """
    small, large = sorted(tables, key=lambda table: (table.rows, table.path)), []
    total = sum(table.rows for table in small)
    while small and (len(small) == 1 or small[-1].rows > total - small[-1].rows):
        total -= small[-1].rows
        large.append(small.pop())
    while len(small) > 1:
        group, small = small[:_MERGE_WIDTH], small[_MERGE_WIDTH:]
        merged = write_table(folder, place, heapq.merge(*(table.intact_rows() for table in group)))
        if merged not in small:
            small.append(merged)
        spent = [path for path, _ in group if path.startswith(f"{place}/") and path != merged.path]
        list(folder.storage.map(folder.storage.remove, spent))
    return large + small
