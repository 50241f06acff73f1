"""Draws a bounded amount of text from a corpus of any size, in bounded time."""

import heapq
import os
import random
from collections.abc import Iterable, Iterator, Sequence

from xxhash import xxh3_64_intdigest

from shardrun.api import Doc, UsageError
from shardrun.formats.readers.base import Rejected, Row, Shard
from shardrun.job import Settings
from shardrun.output.folder import PACK_RECORD, OutputFolder
from shardrun.output.records import input_warnings
from shardrun.plan.inputs import Wanted, find_inputs
from shardrun.plan.pages import first_with_pages
from shardrun.reading import read_shard
from shardrun.storage import locate, storage_for
from shardrun.terminal import one_line, tell

_LEAST_SHARDS, _MOST_SHARDS = 48, 1000  # to open
# The least that a row counts for when it is drawn and when it is scanned, so that short ones can't take long.
_BYTES_PER_ROW, _SCAN_BYTES_PER_ROW = 100, 500
_SLOW_SUFFIXES, _SLOWNESS = (".xz", ".bz2"), 8  # so much less is scanned of these
_NEAR_ROWS = 1000


class Corpus:
    """A file, a glob, a folder, or the output of `run` or `pack`. Making one reads no document."""

    def __init__(self, path: str | os.PathLike[str], text_key: str | None) -> None:
        if not isinstance(path, str | os.PathLike):
            raise UsageError(
                f"A corpus is a path, and not a {type(path).__name__}. Write its texts to a file."
            )
        self.name = path = os.fspath(path)
        storage = storage_for(whole := locate(path))
        if storage.is_folder(whole) and storage.stamp(f"{whole}/{PACK_RECORD}"):
            path = f"{whole}/train"
        found = find_inputs(path, wanted=Wanted(Settings(text_key or "text")))
        for warning in input_warnings(found.unread, found.incomplete_jobs):
            tell(f"Warning: {warning}")
        self._shards = found.shards
        self._settings = Settings(text_key or "text")
        if found.jobs:
            self._settings = OutputFolder(found.jobs[0]).job().settings.of_output()
        if pages := first_with_pages(self._shards[:_MOST_SHARDS], self._settings):
            raise UsageError(f"{pages} has HTML pages. Extract their text with `shardrun run` first.")

    def texts(self, amount: int, to_scan: int, seed: int) -> list[str]:
        """Draw about `amount` bytes of text at random, or all that there is, from `to_scan` bytes at most.

        Larger shards give more. A shard that is larger than its share of `to_scan` is read from its start.
        """
        weights = _choose_shards(self._shards, amount, seed)
        total = sum(weight for _, weight in weights) or 1
        unfinished: list[Shard] = []

        def draw(weighted: tuple[Shard, float]) -> list[str]:
            shard, share = weighted[0], weighted[1] / total
            budget = max(amount, to_scan // (_SLOWNESS if shard.path.endswith(_SLOW_SUFFIXES) else 1)) * share

            def within_budget(rows: Iterator[Row]) -> Iterator[Row]:
                yield from _first_rows(rows, budget)
                if next(rows, None) is not None:
                    unfinished.append(shard)

            return _drawn(read_shard(shard, self._settings, within_budget), int(amount * share) + 1, seed)

        drawn = storage_for(weights[0][0].path).map(draw, weights) if weights else ()
        texts = [text for own in drawn for text in own]
        if unfinished:
            tell(
                f"Warning: {one_line(self.name)} is too large to read to the ends of its shards. If they are "
                "sorted, its figure is biased: shuffle it with `shardrun pack` first."
            )
        return texts


def _first_rows(rows: Iterator[Row], budget: float) -> Iterator[Row]:
    for row in rows:
        yield row
        size = 0 if isinstance(row, Rejected) else len(row.text.encode(errors="replace"))
        if (budget := budget - max(size, _SCAN_BYTES_PER_ROW)) <= 0:
            return


def _drawn(docs: Iterable[Doc], amount: int, seed: int) -> list[str]:
    """Keep the `amount` bytes of text that have the highest hashes, in one pass.

    Copies that lie near each other have one hash, so that they stay copies. Distant ones don't, or a
    text with very many copies would fill the sample or miss it.
    """
    heap, held = list[tuple[int, bytes]](), 0
    for number, doc in enumerate(docs):
        text = doc.text.encode(errors="replace")
        heapq.heappush(heap, (xxh3_64_intdigest(text, hash((seed, number // _NEAR_ROWS)) % 2**64), text))
        held += _size(text)
        while held - _size(heap[0][1]) >= amount:
            held -= _size(heapq.heappop(heap)[1])
    texts = [text for _, text in heap]
    if held > amount:  # the lowest is cut, or small shares would be too large
        texts[0] = texts[0][: amount - held]
    return [text.decode(errors="ignore") for text in texts]


def _size(text: bytes) -> int:
    return max(len(text), _BYTES_PER_ROW)


def _choose_shards(shards: Sequence[Shard], amount: int, seed: int) -> list[tuple[Shard, float]]:
    """Choose shards by priority sampling on their sizes, each with the bytes of input that it stands for."""
    rng = random.Random(seed)
    ranked = sorted(((shard.stamp.size / (1 - rng.random()), shard) for shard in shards), reverse=True)
    count = size = 0
    while count < min(len(ranked), _MOST_SHARDS) and (count < _LEAST_SHARDS or size < amount):
        count, size = count + 1, size + ranked[count][1].stamp.size
    threshold = ranked[count][0] if count < len(ranked) else 0
    return [(shard, max(shard.stamp.size, threshold)) for _, shard in ranked[:count]]
