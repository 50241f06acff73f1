"""Turns what was found at a barrier into a file of verdicts for each shard."""

import functools
import itertools
import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from shardrun.api import ClusterStep
from shardrun.api.corpus import MOST_REPEATED
from shardrun.dedup.corpus import Corpus, read_corpus
from shardrun.dedup.labels import Repeat, most_repeated, repeats_in
from shardrun.dedup.partition import KeyRange
from shardrun.dedup.table import Rows, by_key, in_order, one_by_one
from shardrun.dedup.task import Context
from shardrun.dedup.verdicts import pack_slots, write_verdicts
from shardrun.output.records import Lineage
from shardrun.storage.archive import ArchiveWriter

_SURVIVORS_TO_CACHE = 1 << 14


def collect(context: Context, found: KeyRange, corpus_path: str, lineages: dict[int, Lineage]) -> None:
    """Write the verdicts of a range of shards, given by their numbers in the corpus with their lineages."""
    folder, archives, corpus = context.folder, context.archives, read_corpus(corpus_path)
    rows = in_order(found.open(archives), found.low, found.high)
    has_clusters = isinstance(context.step, ClusterStep)
    verdicts = _on_copies(context, corpus, rows) if has_clusters else _on_repeats(context, rows)
    digests = []
    for number, own in itertools.groupby(verdicts, lambda verdict: corpus.member_at(verdict[0])):
        with folder.draft() as draft:
            placed = ((*corpus.document(archives, position).place, verdict) for position, verdict in own)
            digest = write_verdicts(archive := ArchiveWriter(draft), placed)
            path = folder.verdicts_path(lineages[number].past(digest), len(lineages[number].verdicts))
            if path and not folder.storage.stamp(path):  # its name follows from its content
                archive.publish(path)
        digests.append((number, digest))
    context.out.facts["digests"] = digests


def _on_copies(context: Context, corpus: Corpus, batches: Iterable[Rows]) -> Iterator[tuple[int, Any]]:
    """From rows of COPY, yield each copy's position with its survivor, and each survivor's with its size."""
    survivor_at = functools.lru_cache(_SURVIVORS_TO_CACHE)(
        functools.partial(corpus.survivor, context.archives)
    )
    for position, survivor, similarity, size in one_by_one(batches):
        yield position, size or (*survivor_at(survivor)[:3], None if math.isnan(similarity) else similarity)


def _on_repeats(context: Context, batches: Iterable[Rows]) -> Iterator[tuple[int, Any]]:
    """From rows of REPEAT, yield each document's position with its slots. Note the most repeated."""
    repeats: list[Repeat] = []
    for rows in batches:
        is_start = np.r_[True, rows["key"][1:] != rows["key"][:-1]]
        rows = by_key(rows, is_start.cumsum(dtype=np.uint64) << np.uint64(32) | rows["slot"])
        if any(label.name == MOST_REPEATED for label in context.step.labels):
            repeats = most_repeated(repeats + repeats_in(rows))
        for start, end in itertools.pairwise([*np.flatnonzero(is_start).tolist(), len(rows)]):
            yield int(rows["key"][start]), pack_slots(rows["slot"][start:end])
    context.out.facts["repeats"] = [tuple(one) for one in repeats]
