"""The bases of corpus-wide stages, whose verdict on a document depends on all the others.

Such a stage signs each document with keys, and then judges each in the light of who shares them.
In a job the engine does the matching, on disk. Alone, or under `measure_batch`, the stage takes the
documents that it is given for the whole corpus, in order, and matches them in memory.
"""

import contextlib
import itertools
import json
import math
import posixpath
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from typing import Any, ClassVar, NamedTuple, Self

from msgspec import structs
from xxhash import xxh3_64_digest

from shardrun.api.doc import Doc, TrackedDoc, lookup
from shardrun.api.errors import UsageError
from shardrun.api.options import Field, File, option
from shardrun.api.rules import Finding, Label
from shardrun.api.shared_keys import KEY_BYTES as KEY_BYTES
from shardrun.api.shared_keys import linked_groups, recurring
from shardrun.api.step import Step

INPUT_FOLDER = "input_folder"  # for `within`, in place of a field
LARGEST_CLUSTERS = 20
CLUSTER_SIZE = "cluster_size"  # the annotation
MOST_REPEATED = "most_repeated"  # a RepeatStep that declares this label has its passages quoted
_RANK_CHARS = 64
CANDIDATES_PER_KEY = 32  # a key that very many unlike documents share must not make the work quadratic


Rank = int | float | str | None

Linked = Iterable[tuple[int, Sequence[Any]]]
"""Documents that chains of shared keys link: each one's number, and its keys."""


class Signature(NamedTuple):
    """What a stage makes of a document, to match it. It is stored, so it holds hashes and no text."""

    keys: bytes  # well-mixed hashes of KEY_BYTES each, end to end
    features: bytes = b""  # for `similarity`; a job signs its candidates again to get them
    # ClusterStep fills in these two from its options.
    rank: Rank = None  # the value of `prefer`
    weight: int = 1  # the size of the cluster that it has already survived

    def split(self) -> list[bytes]:
        return [self.keys[start : start + KEY_BYTES] for start in range(0, len(self.keys), KEY_BYTES)]


class Survivor(NamedTuple):
    """The document that is kept in place of a duplicate."""

    id: str
    shard: str
    line: int
    similarity: float | None = None

    @property
    def detail(self) -> dict[str, Any]:
        """For the duplicate's row in the ledger."""
        named = {"duplicate_of": self.id, "survivor_shard": self.shard, "survivor_line": self.line}
        return named if self.similarity is None else named | {"similarity": round(self.similarity, 4)}


class CorpusStep(Step):
    """A stage that is a barrier. Derive from ClusterStep or RepeatStep."""

    against: tuple[File, ...] = option((), "Earlier corpora, whose documents win: output folders or shards.")

    corpus_wide = True
    keeps_hashes: ClassVar[bool] = True  # if not, every shard is signed again when the corpus changes
    # Yields the documents at a path of `against`. The package `shardrun` sets it.
    read_reference: ClassVar[Any]
    _verdict_on: Callable[[Doc], Any] | None = None

    def sign(self, doc: Doc) -> Signature:
        raise NotImplementedError

    def judge(self, doc: Doc, verdict: Any) -> Finding:
        """Make a finding of the verdict on a document, which is None if nothing in it is a copy."""
        raise NotImplementedError

    def signature(self, doc: Doc) -> Signature:
        """What `sign` gives, with the options of the base class applied."""
        return self.sign(doc)

    def _finding(self, doc: Doc, verdict: Any) -> Finding:
        return self.judge(doc, verdict)

    def _verdicts(self, signed: Sequence[tuple[Survivor, Signature]], winners: int) -> list[Any]:
        """A verdict on each signed document. The first `winners` of them are from `against`."""
        raise NotImplementedError

    def with_verdicts(self, verdict_on: Callable[[Doc], Any]) -> Self:
        """This stage as a per-document one, for when the verdicts are known. It shares what is loaded."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _verdict_on=verdict_on)
        return twin

    @property
    def read_ahead(self) -> int:
        return 1 if self._verdict_on else sys.maxsize

    def measure(self, doc: Doc) -> Finding:
        return self._finding(doc, self._verdict_on(doc)) if self._verdict_on else super().measure(doc)

    def measure_batch(self, docs: Sequence[Doc]) -> Sequence[Finding]:
        if self._verdict_on:
            return list(map(self.measure, docs))
        return list(map(self._finding, docs, self.verdicts_on(docs, self.read_reference)))

    def verdicts_on(self, docs: Sequence[Doc], read: Callable[[str], Iterable[Doc]]) -> list[Any]:
        """Match some documents in memory. `read` streams the reference corpora past them."""
        signatures = [self.signature(doc) for doc in docs]
        keys = (key for signature in signatures if self.against for key in signature.split())
        room = dict.fromkeys(keys, self._most_holders)
        winners = []
        for line, doc in (item for path in self.against for item in enumerate(read(path), 1)):
            signature = self.signature(doc)
            if shared := [key for key in signature.split() if room.get(key)]:
                winners.append((_as_survivor(doc, line), signature))
                room |= {key: room[key] - 1 for key in shared}
        signed = winners + list(zip(map(_as_survivor, docs, itertools.count(1)), signatures, strict=True))
        return self._verdicts(signed, len(winners))[len(winners) :]

    @property
    def _most_holders(self) -> int:
        """How many reference documents with one key can bear on a verdict."""
        return CANDIDATES_PER_KEY


def _as_survivor(doc: Doc, line: int) -> Survivor:
    return Survivor(doc.id, doc.source_id, doc.history.origin.line if isinstance(doc, TrackedDoc) else line)


class RepeatStep(CorpusStep):
    """Finds the keys that recur. A verdict lists, by their places in the signature, the copies to remove."""

    @property
    def min_copies(self) -> int:
        """How often a key must occur, in one document or in several, for any copy to go."""
        return 2

    @property
    def keeps_first(self) -> bool:
        return True

    def offset_of(self, doc: Doc, slot: int) -> int:
        """Where in the text a key's passage starts. It is needed for the label MOST_REPEATED."""
        raise NotImplementedError

    def _verdicts(self, signed: Sequence[tuple[Survivor, Signature]], winners: int) -> list[Any]:
        least, keeps_first = self.min_copies, self.keeps_first
        shared = recurring([signature.keys for _, signature in signed], least)
        copies = Counter(key for own in shared for key in own.values())
        seen, verdicts = set(), []
        for own in shared:
            repeats = []
            for place, key in own.items():
                if copies[key] >= least and (key in seen or not keeps_first):
                    repeats.append(place)
                seen.add(key)
            verdicts.append(repeats or None)
        return verdicts

    @property
    def _most_holders(self) -> int:
        return self.min_copies


class ClusterStep(CorpusStep):
    """Finds whole documents that are copies. A verdict is the Survivor that a document is a copy of.

    Documents that share a key are candidates. With no `min_similarity`, all that are linked by any
    chain of keys are one cluster. With one, each is compared with the earlier candidates that were kept.
    """

    within: Field | None = option(
        None,
        "Compare only documents that agree in this field, in a label such as 'lang', or in 'input_folder'.",
    )
    prefer: Field | None = option(
        None, "Keep the copy with the highest value of this field or score; with '-' before it, the lowest."
    )
    record_cluster_size: bool = option(False, "Note on each kept document how many it stands for.")

    labels: ClassVar[tuple[Label, ...]] = (
        Label("cluster_size", "Clusters of duplicates, by their number of documents with the survivor."),
        Label("largest_clusters", "The survivors of the largest clusters, and each one's size."),
        Label("lost_clusters", "Clusters with no copy left, by the later stage that dropped the survivor."),
    )

    @property
    def min_similarity(self) -> float:
        return 0

    def similarity(self, features: bytes, other: bytes) -> float:
        raise NotImplementedError

    def similarity_at_least(self, shared_keys: int) -> float:
        """What shared keys alone show, for a survivor whose text later stages have changed."""
        return 0

    def validate(self) -> None:
        if self.within == INPUT_FOLDER and self.against:
            raise UsageError(f"{self.name} can't match `against` other corpora within each input folder.")

    def named_fields(self) -> dict[str, tuple[str, ...]]:
        named = super().named_fields()
        if self.prefer:
            named["prefer"] = (self.prefer.removeprefix("-"),)
        if self.within == INPUT_FOLDER:
            named["within"] = ("id",)  # both follow from the shard's key, so a renamed shard is signed again
        return named

    def signature(self, doc: Doc) -> Signature:
        signature = self.sign(doc)
        if self.within:
            group = (
                posixpath.dirname(doc.source_id) if self.within == INPUT_FOLDER else lookup(doc, self.within)
            )
            signature = signature._replace(keys=_salted(signature.keys, group))
        if self.prefer:
            signature = signature._replace(rank=_as_rank(lookup(doc, self.prefer.removeprefix("-"))))
        return signature._replace(weight=_weight(doc)) if self.record_cluster_size else signature

    def by_preference(self, linked: Linked, rank: Callable[[int], Rank], winners: int) -> Linked:
        """Put documents in the order in which they win: those under `winners`, and then as `prefer` says."""
        if not self.prefer:
            return linked
        first, unranked = [], []
        numbers, texts = list[Any](), list[Any]()  # numbers win, so that "n/a" never beats a score or a date
        for doc in linked:
            if doc[0] < winners:
                first.append(doc)
            elif (value := rank(doc[0])) is None:
                unranked.append(doc)
            else:
                (texts if isinstance(value, str) else numbers).append((value, doc))
        for ranked in (numbers, texts):  # ties keep their order
            ranked.sort(key=lambda item: item[0], reverse=not self.prefer.startswith("-"))
        return itertools.chain(first, (doc for _, doc in numbers + texts), unranked)

    def verify_candidates(
        self, linked: Linked, similarity_of: Callable[[int, int], float], winners: int
    ) -> Iterator[tuple[int, int, float | None]]:
        """Yield each copy among some linked documents, its survivor, and their similarity.

        The documents come in the order in which they win. Those under `winners` are never copies.
        """
        if not (least := self.min_similarity):
            numbers = (number for number, _ in linked)
            first = next(numbers)
            yield from ((number, first, None) for number in numbers if number >= winners)
            return
        kept: defaultdict[Any, list[tuple[int, int]]] = defaultdict(list)  # by key: ranks and numbers
        for rank, (number, keys) in enumerate(linked):
            candidates = {one for key in keys for one in kept.get(key, ())} if number >= winners else ()
            for _, candidate in sorted(candidates):
                if (similarity := similarity_of(number, candidate)) >= least:
                    yield number, candidate, similarity
                    break
            else:
                for key in keys:
                    if len(kept[key]) < CANDIDATES_PER_KEY:
                        kept[key].append((rank, number))

    def _finding(self, doc: Doc, verdict: Survivor | int | None) -> Finding:
        """A verdict that is a number is the size of the cluster that the document has survived."""
        finding = self.judge(doc, None if isinstance(verdict, int) else verdict)
        if not self.record_cluster_size:
            return finding
        size = verdict if isinstance(verdict, int) else _weight(doc)
        return structs.replace(finding, notes={**(finding.notes or {}), CLUSTER_SIZE: size})

    def _verdicts(self, signed: Sequence[tuple[Survivor, Signature]], winners: int) -> list[Any]:
        signatures = [signature for _, signature in signed]
        keys = [list(own.values()) for own in recurring([one.keys for one in signatures], 2)]
        verdicts: list[Any] = [None] * len(signed)

        def similarity_of(number: int, other: int) -> float:
            return self.similarity(signatures[number].features, signatures[other].features)

        for numbers in linked_groups(keys):
            linked = self.by_preference(
                [(at, keys[at]) for at in numbers], lambda at: signatures[at].rank, winners
            )
            for number, survivor, similarity in self.verify_candidates(linked, similarity_of, winners):
                verdicts[number] = signed[survivor][0]._replace(similarity=similarity)
                if self.record_cluster_size:
                    size = verdicts[survivor] or signatures[survivor].weight
                    verdicts[survivor] = size + signatures[number].weight
        return verdicts


def _as_rank(value: Any) -> Rank:
    """A number, even if it is written as a string; an ISO date's Unix time; other text; or None."""
    if value is None or isinstance(value, list | dict) or (isinstance(value, str) and not value.strip()):
        return None
    if not isinstance(value, float):
        for parse in (int, float, _unix_time):
            with contextlib.suppress(ValueError):
                value = parse(str(int(value) if isinstance(value, bool) else value))
                break
    if isinstance(value, float):
        return None if math.isnan(value) else float(value)
    return value if isinstance(value, int) else str(value)[:_RANK_CHARS]


def _unix_time(date: str) -> float:
    moment = datetime.fromisoformat(date)
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def _weight(doc: Doc) -> int:
    """The cluster size that an earlier stage of the chain has recorded, or 1."""
    is_noted = not isinstance(doc, TrackedDoc) or CLUSTER_SIZE in doc.history.annotated
    size = doc.meta.get(CLUSTER_SIZE) if is_noted else None
    return size if isinstance(size, int) and size > 1 else 1


def _salted(keys: bytes, group: Any) -> bytes:
    """Keys that match only those of the same group. The second half of each stays as it was."""
    salt = xxh3_64_digest(json.dumps(group, sort_keys=True, default=str).encode()).ljust(KEY_BYTES, b"\0")
    return (int.from_bytes(keys) ^ int.from_bytes(salt * (len(keys) // KEY_BYTES))).to_bytes(len(keys))
