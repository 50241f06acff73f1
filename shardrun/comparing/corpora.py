"""Reads a bounded amount of a corpus of any size: the starts of some of its shards."""

import functools
import os
import random
from collections.abc import Iterator, Sequence

from shardrun.api import UsageError
from shardrun.formats.readers.base import Rejected, Row, Shard
from shardrun.job import Settings
from shardrun.output.folder import PACK_RECORD, OutputFolder
from shardrun.output.records import input_warnings
from shardrun.plan.inputs import Wanted, find_inputs
from shardrun.plan.pages import first_with_pages
from shardrun.reading import read_shard
from shardrun.storage import locate, storage_for
from shardrun.terminal import tell

_LEAST_SHARDS, _MOST_SHARDS = 48, 1000  # to open
_BYTES_PER_ROW = 100  # the least that a row counts for, so that very short ones can't take long


class Corpus:
    """A file, a glob, a folder, or the output of `run` or `pack`. Making one reads no document."""

    def __init__(self, path: str | os.PathLike[str], text_key: str | None) -> None:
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

    def texts(self, amount: int, seed: int) -> list[str]:
        """Read about `amount` bytes of text, or all that there is. Larger shards give more."""
        weights = _choose_shards(self._shards, amount, seed)
        read = functools.partial(self._start_of, amount / (sum(weight for _, weight in weights) or 1))
        heads = storage_for(weights[0][0].path).map(read, weights) if weights else ()
        return [text for head in heads for text in head]

    def _start_of(self, bytes_per_weight: float, weighted: tuple[Shard, float]) -> list[str]:
        shard, amount = weighted[0], int(bytes_per_weight * weighted[1]) + 1
        docs = read_shard(shard, self._settings, functools.partial(_first_rows, amount))
        if texts := [doc.text for doc in docs]:  # the last is cut, or small shares would be too large
            texts[-1] = texts[-1][: amount - sum(map(len, texts[:-1]))]
        return texts


def _first_rows(amount: int, rows: Iterator[Row]) -> Iterator[Row]:
    for row in rows:
        yield row
        size = 0 if isinstance(row, Rejected) else len(row.text.encode(errors="replace"))
        if (amount := amount - max(size, _BYTES_PER_ROW)) <= 0:
            return


def _choose_shards(shards: Sequence[Shard], amount: int, seed: int) -> list[tuple[Shard, float]]:
    """Choose shards by priority sampling on their sizes, each with the bytes of input that it stands for."""
    rng = random.Random(seed)
    ranked = sorted(((shard.stamp.size / (1 - rng.random()), shard) for shard in shards), reverse=True)
    count = size = 0
    while count < min(len(ranked), _MOST_SHARDS) and (count < _LEAST_SHARDS or size < amount):
        count, size = count + 1, size + ranked[count][1].stamp.size
    threshold = ranked[count][0] if count < len(ranked) else 0
    return [(shard, max(shard.stamp.size, threshold)) for _, shard in ranked[:count]]
