"""Chooses a sample of documents, as lines of shards.

`plan_sample` serves `whatif`, which knows each shard's size from its receipt. `preview` serves
`run --sample N`, which has no receipts, and estimates the sizes from the starts of some shards.
"""

import heapq
import itertools
import random
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

from shardrun.api import UsageError
from shardrun.api.errors import DamagedInput
from shardrun.formats.readers.base import Rejected, Shard
from shardrun.formats.readers.registry import open_reader
from shardrun.job import Settings
from shardrun.output.records import Receipt
from shardrun.storage.checksum import checksum_of
from shardrun.terminal import one_line, tell

# The most that `whatif` reads for a sample. A shard is read whole, to reach lines anywhere in it.
CHARS_TO_READ = 4_000_000_000
MIN_DRAWS = 24

# How much `preview` reads in all, unless that holds too few documents.
SHARDS_TO_OPEN = 48
PARTS_TO_READ = 48
DOCS_TO_READ = 200_000


class ShardSize(NamedTuple):
    """The size of a finished shard's input."""

    key: str
    docs: int
    chars: int
    lines: Sequence[int]  # the line numbers that its documents may have

    @classmethod
    def of(cls, receipt: Receipt) -> Self:
        tally = receipt.tally
        lines = receipt.only_lines or range(1, (tally.evidence.last_line or tally.lines) + 1)
        return cls(receipt.key, tally.parsed.docs, tally.parsed.chars, lines)


class Draw(NamedTuple):
    """A shard in a sample, and the lines sampled from it. A shard may be drawn more than once."""

    key: str
    lines: frozenset[int] | None  # None for all


class SamplePlan(NamedTuple):
    draws: list[Draw]
    by_shard: bool = False  # whether shards were drawn first, and then documents of those


class _Head(NamedTuple):
    """The start of a shard."""

    shard: Shard
    lines: list[int]  # of its documents
    share: float  # of the shard; 1 if it was read to its end


def plan_sample(shards: Sequence[ShardSize], size: int, seed: int) -> SamplePlan:
    """Plan a simple random sample of all documents, or a sample by shard if that would read too much."""
    rng = random.Random(seed)
    docs = sum(shard.docs for shard in shards)
    ends = list(itertools.accumulate(len(shard.lines) for shard in shards))
    places = (
        (bisect_right(ends, place), place) for place in _random_share(range(ends[-1]), size / docs, rng)
    )
    chosen = _lines_by_shard((index, shards[index].lines[place - ends[index]]) for index, place in places)

    typical_chars = sum(shard.chars * shard.docs for shard in shards) / docs
    most_draws = max(MIN_DRAWS, int(CHARS_TO_READ / max(typical_chars, 1)))
    if sum(shard.chars for shard in shards) <= CHARS_TO_READ or len(chosen) <= most_draws:
        return SamplePlan([Draw(shards[index].key, lines) for index, lines in chosen.items()])
    drawn = rng.choices(shards, [shard.docs for shard in shards], k=most_draws)
    draws = [Draw(one.key, _random_share(one.lines, size / most_draws / one.docs, rng)) for one in drawn]
    return SamplePlan(draws, by_shard=True)


def preview(shards: list[Shard], settings: Settings) -> list[Shard]:
    """Choose the shards of `run --sample N`, each with the lines to read."""
    wanted = settings.sample or 0
    heads, rng = _read_heads(shards, settings, wanted), random.Random(0)
    # The less of a shard was read, the more documents each of its lines stands for, so the likelier it is.
    ranked = (
        (rng.random() * head.share, index, line) for index, head in enumerate(heads) for line in head.lines
    )
    chosen = _lines_by_shard((index, line) for _, index, line in heapq.nsmallest(wanted, ranked))
    return sorted(heads[index].shard._replace(only_lines=lines) for index, lines in chosen.items())


def _random_share(numbers: Sequence[int], share: float, rng: random.Random) -> frozenset[int]:
    return frozenset(rng.sample(numbers, min(len(numbers), max(1, round(share * len(numbers))))))


def _lines_by_shard(chosen: Iterable[tuple[int, int]]) -> dict[int, frozenset[int]]:
    """Group pairs of a shard's index and a line, in the shards' order."""
    lines = defaultdict(list)
    for index, line in chosen:
        lines[index].append(line)
    return {index: frozenset(lines[index]) for index in sorted(lines)}


def _read_heads(shards: list[Shard], settings: Settings, wanted: int) -> list[_Head]:
    """Read the starts of some shards, and more until they hold `wanted` documents or the input ends."""
    shuffled = sorted(shards, key=lambda shard: checksum_of(shard.key))
    to_open = max(1, min(len(shards), SHARDS_TO_OPEN))
    parts, docs = max(1, PARTS_TO_READ // to_open), max(DOCS_TO_READ, 2 * wanted) // to_open
    unreadable: dict[str, str] = {}
    while True:
        heads, found = list[_Head](), 0
        for shard in (shard for shard in shuffled if shard.path not in unreadable):
            try:
                heads.append(_read_head(shard, settings, parts, docs))
                found += len(heads[-1].lines)
            except DamagedInput as error:
                unreadable[shard.path] = f"{one_line(shard.path)}: {str(error).rstrip('.')}."
            if (len(heads) >= to_open and found >= wanted) or (len(unreadable) >= to_open and not found):
                break
        if found >= wanted or all(head.share == 1 for head in heads):
            break
        parts, docs = 4 * parts, 4 * docs
    if unreadable and not found:
        raise UsageError(f"There is nothing to sample. {next(iter(unreadable.values()))}")
    for problem in unreadable.values():
        tell(f"Warning: left out of the sample: {problem}")
    return heads


def _read_head(shard: Shard, settings: Settings, most_parts: int, most_docs: int) -> _Head:
    reader = open_reader(shard, settings)
    lines, rejected, file_bytes, share = list[int](), 0, 0, 1.0
    first_rejected = ""
    # The job looks at the part after the last line that it wants, so that one must be whole too.
    for part in reader.parts():
        if part.number >= most_parts or len(lines) >= most_docs:
            share = min(max(file_bytes, 1) / shard.stamp.size, 0.999)
            break
        file_bytes += part.file_bytes
        for row in reader.parse(part):
            if not isinstance(row, Rejected):
                lines.append(row.history.origin.line)
            elif row.is_bad:
                rejected, first_rejected = rejected + 1, first_rejected or f"line {row.line:,}: {row.message}"
    if rejected > len(lines):
        raise DamagedInput(f"most lines were rejected, first {first_rejected}. {reader.diagnose()}".strip())
    return _Head(shard, lines, share)
