"""A shard's file of verdicts at one barrier, in pages that are looked up as its documents go by."""

import functools
import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from xxhash import xxh3_128

from shardrun.api import ClusterStep, CorpusStep, Survivor
from shardrun.dedup.signatures import LINE, LINES_PER_PAGE, Place, Places
from shardrun.dedup.table import Rows, Table, TableWriter, in_order, one_by_one
from shardrun.formats.text_hash import text_hash
from shardrun.storage.archive import ArchiveReader, ArchiveWriter, CorruptFile
from shardrun.storage.json_text import dumps, loads

_PAGE = np.dtype([("key", "<u8"), ("offset", "<u8")])
_PAGES_TO_KEEP = 64  # more than one is needed only if a function reorders documents
_SHORTEST_RUN = 32

Verdict = tuple[int, int, Any]
"""A document's Place, and its survivor, its own cluster's size, or the slots of its repeated keys."""


def pack_slots(slots: Rows) -> list[Any]:
    """Rising slots as JSON, with [start, stop] for each long run, so that a page of copied books is small."""
    if len(slots) < _SHORTEST_RUN:
        return list(slots.tolist())
    packed: list[Any] = []
    for run in np.split(slots, np.flatnonzero(np.diff(slots) != 1) + 1):
        packed += run.tolist() if len(run) < _SHORTEST_RUN else [[int(run[0]), int(run[-1]) + 1]]
    return packed


def unpack_slots(packed: list[Any]) -> list[int]:
    return list(itertools.chain(*(range(*item) if isinstance(item, list) else (item,) for item in packed)))


def write_verdicts(archive: ArchiveWriter, verdicts: Iterable[Verdict]) -> str:
    """Write verdicts in pages, and return their digest."""
    pages, digest = TableWriter(archive, "pages", _PAGE), xxh3_128()
    for number, page in itertools.groupby(verdicts, lambda verdict: verdict[0] // LINES_PER_PAGE):
        content = dumps(list(page))
        digest.update(content)
        pages.append(number, archive.put(content))
    pages.finish()
    return digest.hexdigest()


def read_verdicts(archives: ArchiveReader, path: str) -> Iterator[Verdict]:
    for _, offset in one_by_one(in_order([Table.named(archives, path, "pages", _PAGE)])):
        yield from loads(archives.get(path, offset))


def with_verdicts(
    step: CorpusStep, archives: ArchiveReader, signatures: str, verdicts: str | None, follows_stages: bool
) -> CorpusStep:
    """The stage, ready to judge one pass over a shard's documents by these two files.

    With `follows_stages`, other stages make the documents again, and may give other texts than were signed.
    """
    lines, places = Table.named(archives, signatures, "lines", LINE), Places()
    pages = Table.named(archives, verdicts, "pages", _PAGE) if verdicts else None

    @functools.lru_cache(_PAGES_TO_KEEP)
    def page(number: int) -> tuple[dict[Place, int], dict[Place, Any]]:
        signed = one_by_one(lines.between(number * LINES_PER_PAGE, (number + 1) * LINES_PER_PAGE - 1))
        offsets = [offset for _, offset in one_by_one(pages.between(number, number))] if pages else []
        found = loads(archives.get(verdicts, offsets[0])) if verdicts and offsets else []
        checks = {(line, ordinal): check for line, ordinal, check, _ in signed}
        return checks, {(line, ordinal): verdict for line, ordinal, verdict in found}

    def verdict_on(doc: Any) -> Any:
        place = places.next_for(doc)
        checks, found = page(place[0] // LINES_PER_PAGE)
        if place[0] and (place not in checks or (follows_stages and checks[place] != text_hash(doc.text))):
            raise CorruptFile(signatures)  # this isn't the document that was signed
        if not isinstance(verdict := found.get(place), list):
            return verdict
        return Survivor(*verdict) if isinstance(step, ClusterStep) else unpack_slots(verdict)

    return step.with_verdicts(verdict_on)
