"""The features by which candidates are compared. They are several times the size of the compressed text.

So they aren't stored when a shard is signed. Once the candidates are known, those documents alone are read
again. A shard's file of features serves later runs too, if it is small enough to keep.
"""

import functools
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import msgspec
import numpy as np

from shardrun.api import ClusterStep, Signature
from shardrun.api.corpus import KEY_BYTES
from shardrun.api.doc import TrackedDoc
from shardrun.dedup import table
from shardrun.dedup.corpus import Corpus, Member
from shardrun.dedup.references import Reference
from shardrun.dedup.segment import DedupSegmentTask, read_again
from shardrun.dedup.signatures import KEY, LINE
from shardrun.dedup.table import Rows, Table, TableWriter, in_batches, is_among, one_by_one
from shardrun.dedup.task import Context
from shardrun.formats.readers.registry import open_reader
from shardrun.formats.text_hash import text_hash
from shardrun.storage.archive import ArchiveReader, CorruptFile, is_whole

_DOC = np.dtype([("key", "<u8"), ("offset", "<u8")])  # by a document's offset in the shard's signatures
_HALF = KEY_BYTES // 2
_BYTES_TO_CACHE = 64 << 20
_OVERHEAD_BYTES = 300  # of a small object in a dict
_TABLES_TO_CACHE = 128


class Features(NamedTuple):
    """What is stored of a candidate."""

    check: int  # of the text that was signed
    content: bytes
    keys: list[bytes]  # the halves that `within` leaves alone, since a later stage may edit its field
    is_edited: bool = False  # only a frozen shard's output was left to read, and a stage had changed the text

    @classmethod
    def of(cls, check: int, signature: Signature) -> "Features":
        return cls(check, signature.features, [key[_HALF:] for key in signature.split()])


_decode = msgspec.msgpack.Decoder(Features).decode


def write_features(
    context: Context,
    member: Member,
    source: DedupSegmentTask | Reference,
    candidates: tuple[str, int],
    digest: str,
) -> None:
    """Write the features of one shard's candidates, whose offsets are the blob at `candidates`."""
    archives, docs = context.archives, TableWriter(context.out, "docs", _DOC)
    wanted = set(np.frombuffer(archives.get(*candidates), "<u8").tolist())
    if is_whole(member.features):
        for doc, offset in one_by_one(Table.named(archives, member.features, "docs", _DOC).between()):
            if doc in wanted:
                content = archives.get(member.features, offset)
                if isinstance(source, Reference) or not _decode(content).is_edited:  # its input may be back
                    wanted.remove(doc)
                    docs.append(doc, context.out.put(content))
    if wanted:
        rows = _rows_of(np.array([*wanted], "<u8"), Table.named(archives, member.signatures, "lines", LINE))
        signed = list(one_by_one(rows))
        if isinstance(source, Reference):
            found = _from_output(context, member.signatures, source, signed)
        else:
            found = _from_documents(context, member.signatures, source, signed)
        for doc, features in found:
            docs.append(doc, context.out.put(msgspec.msgpack.encode(features)))
    docs.finish()
    context.out.facts["candidates"] = digest


_Signed = list[tuple[int, int, int, int]]
"""Rows of LINE: documents' lines, ordinals, text checks and offsets."""


def _rows_of(docs: Rows, rows: Table) -> Iterator[Rows]:
    return (some[is_among(some["doc"], docs)] for some in in_batches(rows.between(), table.ROWS_AT_ONCE))


def _from_documents(
    context: Context, signatures: str, task: DedupSegmentTask, signed: _Signed
) -> Iterator[tuple[int, Features]]:
    wanted = {(line, ordinal): (check, offset) for line, ordinal, check, offset in signed}
    for place, doc in read_again(context, task, set(wanted)):
        check, offset = wanted.pop(place)
        if text_hash(doc.text) != check:
            raise CorruptFile(signatures)  # the earlier stages gave another text this time
        yield offset, Features.of(check, context.step.sign(doc))
    if wanted:
        raise CorruptFile(signatures)


def _from_output(
    context: Context, signatures: str, output: Reference, signed: _Signed
) -> Iterator[tuple[int, Features]]:
    """Yield features from a frozen shard's output, which has no line numbers.

    A document is known by its text or, if that was edited, by its keys.
    """
    archives, checks = context.archives, {offset: check for _, _, check, offset in signed}
    unread = defaultdict(list)
    for offset, check in checks.items():
        unread[check].append(offset)
    for doc in _documents_in(output):
        for offset in unread.pop(text_hash(doc.text), ()):
            yield offset, Features.of(checks.pop(offset), context.step.sign(doc))
    if not checks:
        return

    holders, own_keys = defaultdict(list), defaultdict(list)
    keys = Table.named(archives, signatures, "keys", KEY)
    for rows in _rows_of(np.array([*checks], "<u8"), keys):
        for row, offset in zip(rows, rows["doc"].tolist(), strict=True):
            holders[key := row.tobytes()[_HALF:KEY_BYTES]].append(offset)
            own_keys[offset].append(key)
    most_shared, features = Counter[int](), dict[int, bytes]()
    for signature in map(context.step.sign, _documents_in(output)):
        shared = Counter(offset for key in signature.split() for offset in holders.get(key[_HALF:], ()))
        for offset, count in shared.items():
            if count > most_shared[offset]:
                most_shared[offset], features[offset] = count, signature.features
    for offset, check in checks.items():
        yield offset, Features(check, features.get(offset, b""), own_keys[offset], is_edited=True)


def _documents_in(output: Reference) -> Iterator[TrackedDoc]:
    rows = (row for file in output.files for row in open_reader(file, output.settings).rows())
    return (row for row in rows if isinstance(row, TrackedDoc))


class Comparer:
    """Compares candidates, by their positions. Its cache forgets everything when it is full."""

    def __init__(self, step: ClusterStep, archives: ArchiveReader, corpus: Corpus) -> None:
        self._step, self._archives, self._corpus = step, archives, corpus
        self._cache: dict[int, Features] = {}
        self._cached_bytes = 0
        self._table_in = functools.lru_cache(_TABLES_TO_CACHE)(
            lambda path: Table.named(archives, path, "docs", _DOC)
        )

    def similarity(self, position: int, survivor: int) -> float:
        one, other = self._features(position), self._features(survivor)
        if not other.is_edited:
            return self._step.similarity(one.content, other.content)
        if one.check == other.check:
            return 1.0
        with_what_is_left = self._step.similarity(one.content, other.content) if other.content else 0.0
        return max(with_what_is_left, self._step.similarity_at_least(len({*one.keys} & {*other.keys})))

    def _features(self, position: int) -> Features:
        if position not in self._cache:
            if self._cached_bytes > _BYTES_TO_CACHE:
                self._cache, self._cached_bytes = {}, 0
            number = self._corpus.member_at(position)
            path, doc = self._corpus.members[number].features, position - self._corpus.starts[number]
            ((_, offset),) = one_by_one(self._table_in(path).between(doc, doc))
            content = self._archives.get(path, offset)
            self._cache[position] = _decode(content)
            self._cached_bytes += len(content) + _OVERHEAD_BYTES
        return self._cache[position]
