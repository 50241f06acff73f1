"""`--top`: a segment that notes every document's score, the cut, and the source that applies the cut."""

import contextlib
import math
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from shardrun.api import UsageError, lookup
from shardrun.api.doc import TrackedDoc
from shardrun.formats.readers.base import Part
from shardrun.packing.corpora import Corpus
from shardrun.packing.keys import Array, Cut, find_cut, random_keys
from shardrun.packing.options import Top
from shardrun.packing.task import ArchiveSink, ArchiveTask, read_tables
from shardrun.storage.archive import ArchiveWriter
from shardrun.terminal import one_line, plural, tell
from shardrun.worker.batch import Account
from shardrun.worker.segment import Segment
from shardrun.worker.source import InputSource
from shardrun.worker.worker import Worker

_SIGN, _UNSCORED = np.uint64(1 << 63), np.uint64(2**64 - 1)
_RANK = np.dtype((np.uint64, 2))


def numbers(docs: Sequence[TrackedDoc], name: str) -> Array:
    """Each document's value of a field as a finite number, or NaN if it isn't a number."""
    values = np.array([_number(lookup(doc, name)) for doc in docs], np.float64)
    return values.clip(-sys.float_info.max, sys.float_info.max)


def _number(value: Any) -> float:
    """A value as a float, or NaN. A string may spell a number: that is how a Parquet decimal is read."""
    try:
        return float(value)
    except (TypeError, ValueError):
        return math.nan
    except OverflowError:
        return math.inf if value > 0 else -math.inf


def lines_of(docs: Sequence[TrackedDoc]) -> Array:
    return np.array([doc.history.origin.line for doc in docs], np.int64)


def _ranks(docs: Sequence[TrackedDoc], top: Top, shard_key: str) -> Array:
    """Keys that put the best score first and no score last. Equal scores are in a random order."""
    scores = numbers(docs, top.score) * (1 if top.takes_lowest else -1) + 0.0  # -0.0 becomes 0.0
    bits = scores.view(np.uint64)
    rising = np.where(np.isnan(scores), _UNSCORED, np.where(scores < 0, ~bits, bits | _SIGN))
    return np.column_stack([rising, random_keys(lines_of(docs), "tie", shard_key)])


def _score_of(rank: int, top: Top) -> float:
    bits = np.uint64(rank) ^ _SIGN if np.uint64(rank) & _SIGN else ~np.uint64(rank)
    return float(bits.view(np.float64)) * (1 if top.takes_lowest else -1) + 0.0


class Selection(NamedTuple):
    top: Top
    cut: Cut

    @property
    def last_score(self) -> float:
        """The score of the worst document that is kept."""
        return _score_of(self.cut.high, self.top)


@dataclass(frozen=True)
class ScoreTask(ArchiveTask):
    """Writes the ranks of a shard's documents."""

    top: Top = field(kw_only=True)

    def segment(self, worker: Worker, cleanup: contextlib.ExitStack) -> Segment:
        source = InputSource(worker, self.shard, self.set_aside, self.settings)
        return Segment(source, [], _ScoreSink(worker, self, cleanup))


class _ScoreSink(ArchiveSink[ScoreTask, bytes]):
    warns = False  # the next segment reads the same lines

    def encode(self, docs: list[TrackedDoc]) -> bytes:
        return _ranks(docs, self.task.top, self.task.key).tobytes()

    def join(self, batches: list[bytes]) -> bytes:
        return b"".join(batches)

    def fill(self, archive: ArchiveWriter, parts: Iterator[bytes]) -> None:
        archive.facts = {"tables": [], "unscored": 0}
        for part in parts:
            archive.facts["tables"].append(archive.put(part))
            archive.facts["unscored"] += int((np.frombuffer(part, _RANK)[:, 0] == _UNSCORED).sum())


def find_selection(corpus: Corpus, paths: list[str], docs: int, unscored: int) -> Selection:
    """Find the cut of a corpus of `docs` documents, whose ScoreTasks wrote these archives."""
    assert corpus.top
    top, name = corpus.top, one_line(corpus.name)
    wanted = max(1, round(docs * top.share))
    if docs - unscored < wanted:
        having = f"only {docs - unscored:,}" if unscored < docs else "none"
        raise UsageError(
            f"--top wants {wanted:,} of the {plural(docs, 'document')} in {name}, and {having} of them "
            f"have a number in {top.score!r}. To leave this source whole, put `top = false` under "
            f"[sources.{name}] in a --config file."
        )
    if unscored:
        tell(f"Warning: {name} has {plural(unscored, 'document')} with no {top.score!r}. They rank last.")

    def read() -> Iterator[tuple[Array, Array]]:
        for path in paths:
            yield from ((ranks, np.ones(len(ranks), np.int64)) for ranks in read_tables(path, _RANK))

    last = find_cut(read, wanted - 1)
    return Selection(top, Cut(last.high, last.low + 1))


class SelectedSource(InputSource):
    """Reads a shard's file, and passes on only the documents that a selection keeps."""

    def __init__(self, worker: Worker, task: ArchiveTask, selection: Selection | None) -> None:
        super().__init__(worker, task.shard, task.set_aside, task.settings)
        self._key, self._selection = task.key, selection

    def documents(self, part: Part, account: Account) -> Iterator[list[TrackedDoc]]:
        for docs in super().documents(part, account):
            if self._selection:
                taken = self._selection.cut.takes(_ranks(docs, self._selection.top, self._key))
                docs = [docs[place] for place in np.flatnonzero(taken)]
            yield docs
