"""From shared keys to survivors: link the documents into groups, and then verify each group's candidates."""

import functools
import heapq
import itertools
import math
import tempfile
from collections import Counter
from collections.abc import Iterator
from operator import itemgetter

import numpy as np

from shardrun.api import ClusterStep, UsageError
from shardrun.api.corpus import LARGEST_CLUSTERS
from shardrun.dedup import partition, table
from shardrun.dedup.corpus import Corpus, read_corpus
from shardrun.dedup.features import Comparer
from shardrun.dedup.forest import flatten, unite
from shardrun.dedup.partition import KeyRange
from shardrun.dedup.table import Rows, TableWriter, in_batches, in_order, make_rows, one_by_one
from shardrun.dedup.task import Context
from shardrun.storage.checksum import checksum_of

LINK = np.dtype([("key", "<u8"), ("position", "<u8"), ("hash", "<u8")])
"""By group, in the key's high half, and by document, in its low half: a key that the document shares."""

COPY = np.dtype([("key", "<u8"), ("survivor", "<u8"), ("similarity", "<f8"), ("size", "<u8")])
"""By position: a duplicate, whose size is 0, or a survivor whose cluster's size is to be recorded."""

SURVIVOR = np.dtype([("key", "<u8")])
"""By position: a document of the job's own that has copies."""

_HALF = 32
_SCATTER = np.uint64(0x9E3779B1)  # odd, so it spreads the groups' numbers over the keys and merges none


def group_start(key: int) -> int:
    return key >> _HALF << _HALF


def link(context: Context, matches: list[KeyRange], corpus_path: str) -> None:
    """Find the groups that chains of shared keys link. It is the one task that sees the whole corpus.

    Its time is linear, and it maps 16 bytes from disk for each document that has a candidate.
    """
    archives, workspace = context.archives, context.folder.workspace

    def batches() -> Iterator[Rows]:
        rows = itertools.chain.from_iterable(some.read(archives) for some in matches)
        return in_batches(rows, table.ROWS_AT_ONCE // 4)

    with tempfile.TemporaryFile(dir=workspace) as nodes_file, tempfile.TemporaryFile(dir=workspace) as file:
        count = 0
        for some in matches:
            for rows in in_order(some.open(archives), some.low, some.high):
                positions = rows["key"][np.r_[True, rows["key"][1:] != rows["key"][:-1]]]
                nodes_file.write(positions.tobytes())
                file.write(np.arange(count, count + len(positions), dtype=np.int64).tobytes())
                count += len(positions)
        if count >> _HALF:
            raise UsageError(
                f"{context.step.name} can link at most {1 << _HALF:,} documents that have copies"
            )
        nodes_file.flush()
        file.flush()
        nodes, parents = np.memmap(nodes_file, "<u8", "r"), np.memmap(file, np.int64, "r+")
        for rows in batches():
            unite(parents, nodes.searchsorted(rows["key"]), nodes.searchsorted(rows["first"]))
        flatten(parents)
        context.out.facts["candidates"] = list(_write_candidates(context, read_corpus(corpus_path), nodes))

        links = TableWriter(context.out, "rows", LINK)
        for number, rows in enumerate(batches()):
            numbers = nodes.searchsorted(rows["key"]).astype(np.uint64)
            keys = (parents[numbers].astype(np.uint64) * _SCATTER) << np.uint64(_HALF) | numbers
            links.add(make_rows(LINK, key=keys, position=rows["key"], hash=rows["hash"]))
            if links.rows >= partition.ROWS_PER_TASK:
                links.finish()
                links = TableWriter(context.out, f"rows-{number}", LINK)
        links.finish()


def _write_candidates(context: Context, corpus: Corpus, positions: Rows) -> Iterator[tuple[int, int, str]]:
    """Write a blob of each shard's candidates' offsets. Yield the shard's number, the blob and its hash."""
    bounds = positions.searchsorted(np.array(corpus.starts, np.uint64)).tolist()
    for number, (start, end) in enumerate(itertools.pairwise(bounds)):
        if start < end:
            offsets = (positions[start:end] - np.uint64(corpus.starts[number])).tobytes()
            yield number, context.out.put(offsets), checksum_of(offsets)


def verify(context: Context, groups: KeyRange, corpus_path: str) -> None:
    """Find the duplicates in some groups, each with its survivor."""
    step, archives, corpus = context.step, context.archives, read_corpus(corpus_path)
    assert isinstance(step, ClusterStep)
    similarity_of = Comparer(step, archives, corpus).similarity
    signed = functools.partial(corpus.document, archives)
    copies = TableWriter(context.out, "rows", COPY)
    survivors = TableWriter(context.out, "survivors", SURVIVOR)
    sizes, largest = Counter[str](), list[tuple[int, int]]()
    for linked in _groups(in_order(groups.open(archives), groups.low, groups.high)):
        counts, weights = Counter[int](), Counter[int]()  # of the copies, by their survivor
        ranked = step.by_preference(linked, lambda position: signed(position).rank, corpus.first_live)
        for position, survivor, similarity in step.verify_candidates(
            ranked, similarity_of, corpus.first_live
        ):
            copies.append(position, survivor, math.nan if similarity is None else similarity, 0)
            counts[survivor] += 1
            if step.record_cluster_size:
                weights[survivor] += signed(position).weight
        for survivor, count in counts.items():
            sizes[_size_bucket(count + 1)] += 1
            heapq.heappush(largest, (count + 1, -survivor))
            if len(largest) > LARGEST_CLUSTERS:
                heapq.heappop(largest)
            if survivor >= corpus.first_live:
                survivors.append(survivor)
                if step.record_cluster_size:
                    copies.append(survivor, survivor, math.nan, weights[survivor] + signed(survivor).weight)
    copies.finish()
    survivors.finish()
    context.out.facts["sizes"] = sizes
    context.out.facts["largest"] = [
        {"size": size, "position": -at, "id": corpus.survivor(archives, -at).id} for size, at in largest
    ]


def _groups(links: Iterator[Rows]) -> Iterator[Iterator[tuple[int, list[int]]]]:
    """From sorted rows of LINK, yield each group lazily: its documents' positions, with their shared keys."""
    for _, group in itertools.groupby(one_by_one(links), lambda row: row[0] >> _HALF):
        yield ((at, [row[2] for row in rows]) for at, rows in itertools.groupby(group, itemgetter(1)))


def _size_bucket(size: int) -> str:
    """A value of the label `cluster_size`: "2", "3-4", "5-8" and so on."""
    top = 1 << (size - 1).bit_length()
    return "2" if top == 2 else f"{top // 2 + 1}-{top}"
