"""Picks the report's examples, and counts hosts. Only the examples that are finally picked are masked."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

from msgspec import Struct

from shardrun.api.address import hosts_of, url_of
from shardrun.api.doc import TrackedDoc, default_id
from shardrun.formats.text_hash import text_hash
from shardrun.output.evidence import KEPT_GROUP, Evidence, Example, Shortlist
from shardrun.output.masking import Masker

_HASHED_CHARS = 96
_MOST_HOSTS = 50_000  # to count at once
_HOSTS_TO_PASS_ON = 500


def rank_of(text: str) -> int:
    """A hash of a text; the lowest are the examples. It outlasts a renaming, and copies count as one."""
    return text_hash(text, _HASHED_CHARS)


class _Candidate(Struct, gc=False):
    rank: int
    distance: float | None
    line: int
    doc: TrackedDoc
    value: float | None = None
    limit: float | None = None
    shard: str = ""


class ExamplePicker:
    def __init__(self, evidence: Evidence, masker: Masker, wants_examples: bool) -> None:
        self._evidence, self._masker, self._wants_examples = evidence, masker, wants_examples
        self._shortlists = defaultdict[str, Shortlist[_Candidate]](Shortlist)
        self._hosts, self._dropped_hosts = Counter[str](), Counter[str]()

    def kept(self, docs: Sequence[TrackedDoc]) -> None:
        self._note_hosts(hosts_of(docs))
        if self._wants_examples and docs:
            worst = self._shortlists[KEPT_GROUP].worst_rank
            for doc in [doc for doc in docs if text_hash(doc.text, _HASHED_CHARS) <= worst]:
                self._offer(KEPT_GROUP, doc, None, None)

    def dropped(self, group: str, doc: TrackedDoc, value: float | None, limit: float | None) -> None:
        if hosts := hosts_of([doc]):
            self._dropped_hosts[hosts[0]] += 1
            self._note_hosts(hosts)
        self.failed(group, doc, value, limit)

    def failed(self, group: str, doc: TrackedDoc, value: float | None, limit: float | None) -> None:
        if self._wants_examples:
            self._offer(group, doc, value, limit)

    def finish(self) -> None:
        """Put the examples into the evidence, beside any that it has."""
        self._count_hosts()
        picked = {group: list(map(self._masked, some.chosen())) for group, some in self._shortlists.items()}
        self._evidence.absorb(Evidence(picked), _MOST_HOSTS)

    def _offer(self, group: str, doc: TrackedDoc, value: float | None, limit: float | None) -> None:
        rank, distance, shortlist = rank_of(doc.text), None, self._shortlists[group]
        if value is not None and limit is not None and math.isfinite(value - limit):
            value = value if type(value) is int else float(value)  # it may be one of NumPy's
            distance = abs(value - limit)
        else:
            value = limit = None
        if shortlist.may_take(rank, distance):
            shortlist.add(_Candidate(rank, distance, doc.history.origin.line, doc, value, limit))

    def _note_hosts(self, hosts: list[str]) -> None:
        self._hosts.update(hosts)
        if len(self._hosts) > _MOST_HOSTS:
            self._count_hosts()

    def _count_hosts(self) -> None:
        """Move the hosts that matter most into the evidence."""
        lost_most = self._dropped_hosts.most_common(_HOSTS_TO_PASS_ON)
        largest = self._hosts.most_common(_HOSTS_TO_PASS_ON)
        hosts = {seen: (self._dropped_hosts[seen], self._hosts[seen]) for seen, _ in lost_most + largest}
        self._evidence.hosts_are_partial |= len(hosts) < len(self._hosts)
        for seen, counts in hosts.items():
            host = seen.removeprefix("www.")
            if host := self._masker.name(host) if host[-1:].isdigit() or ":" in host else host:
                before = self._evidence.hosts.get(host, (0, 0))
                self._evidence.hosts[host] = before[0] + counts[0], before[1] + counts[1]
        self._evidence.limit_hosts(_MOST_HOSTS)
        self._hosts.clear()
        self._dropped_hosts.clear()

    def _masked(self, picked: _Candidate) -> Example:
        doc, masker, url = picked.doc, self._masker, url_of(picked.doc)
        return Example(
            picked.rank,
            picked.distance,
            picked.line,
            len(doc.text),
            masker.excerpt(doc.text, doc.history.origin.text),
            "" if doc.id == default_id(doc.source_id, picked.line) else masker.name(doc.id),
            masker.url(url) if url else "",
            picked.value,
            picked.limit,
        )
