"""What a report shows besides counts: a few documents for each rule, and the hosts that lost most.

Both are bounded, for a part, a shard and a job alike. Neither names its shard, which may be renamed.
"""

import math
from collections.abc import Iterable, Sequence
from operator import attrgetter, itemgetter
from typing import Generic, Protocol, TypeVar

from msgspec import Struct

EXAMPLES = 3  # of each kind, for each rule
HOSTS_IN_A_RECEIPT = 100
SKETCH_SIZE = 32
KEPT_GROUP = ""  # the group of kept documents; a rule's is "stage.rule"


class Example(Struct, array_like=True, omit_defaults=True, gc=False):
    """The masked start of a document."""

    rank: int  # a seeded hash of its text
    distance: float | None  # from the limit, if its rule has one
    line: int
    chars: int
    text: str
    id: str = ""  # empty if it has none of its own
    url: str = ""
    value: float | None = None
    limit: float | None = None
    shard: str = ""  # filled in when receipts are merged


class Ranked(Protocol):
    rank: int
    distance: float | None
    line: int
    shard: str


Item = TypeVar("Item", bound=Ranked)
_BY_RANK = attrgetter("rank", "shard", "line")
_BY_DISTANCE = attrgetter("distance", "rank", "shard", "line")


def _first_distinct(items: Iterable[Item]) -> list[Item]:
    chosen: dict[int, Item] = {}
    for item in items:
        chosen.setdefault(item.rank, item)
        if len(chosen) == EXAMPLES:
            break
    return list(chosen.values())


def typical(items: Sequence[Item]) -> list[Item]:
    """The items with the lowest hashes: a fair sample, and the same in whatever order they came."""
    return _first_distinct(sorted(items, key=_BY_RANK))


def nearest(items: Sequence[Item]) -> list[Item]:
    return _first_distinct(sorted([item for item in items if item.distance is not None], key=_BY_DISTANCE))


def worth_keeping(items: Sequence[Item]) -> list[Item]:
    return list({id(item): item for item in typical(items) + nearest(items)}.values())


class Shortlist(Generic[Item]):
    """Picks examples from a long stream. Two comparisons turn most items away before they are built."""

    def __init__(self) -> None:
        self._items: list[Item] = []
        self.worst_rank = math.inf
        self._worst_near = (math.inf, math.inf)  # distance, then rank

    def may_take(self, rank: int, distance: float | None) -> bool:
        return rank <= self.worst_rank or (distance is not None and (distance, rank) <= self._worst_near)

    def add(self, item: Item) -> None:
        self._items.append(item)
        if len(self._items) > 4 * EXAMPLES:
            self._items = self.chosen()
            for last in typical(self._items)[EXAMPLES - 1 :]:
                self.worst_rank = last.rank
            for last in nearest(self._items)[EXAMPLES - 1 :]:
                self._worst_near = last.distance or 0, last.rank

    def chosen(self) -> list[Item]:
        return worth_keeping(self._items)


class Evidence(Struct, omit_defaults=True):
    examples: dict[str, list[Example]] = {}  # by group
    hosts: dict[str, tuple[int, int]] = {}  # documents dropped, and seen
    hosts_are_partial: bool = False  # some were forgotten on the way, so the counts are lower bounds
    last_line: int = 0  # that holds a document; with blank lines, their count doesn't tell
    sketch: list[int] = []  # the lowest hashes of the texts read, by which the input is recognised

    def absorb(self, more: "Evidence", most_hosts: int = HOSTS_IN_A_RECEIPT) -> "Evidence":
        for group, examples in more.examples.items():
            earlier = self.examples.get(group)
            self.examples[group] = worth_keeping(earlier + examples) if earlier else examples
        hosts = self.hosts
        for host, counts in more.hosts.items():
            before = hosts.get(host)
            hosts[host] = (before[0] + counts[0], before[1] + counts[1]) if before else counts
        self.sketch = sorted({*self.sketch, *more.sketch})[:SKETCH_SIZE]
        self.last_line = max(self.last_line, more.last_line)
        self.hosts_are_partial |= more.hosts_are_partial
        self.limit_hosts(most_hosts)
        return self

    def limit_hosts(self, most: int) -> None:
        """Past `most`, forget the smaller half, so that it isn't done again at once."""
        if len(self.hosts) > most:
            self.hosts, self.hosts_are_partial = dict(self.worst_hosts(most // 2)), True

    def worst_hosts(self, most: int) -> list[tuple[str, tuple[int, int]]]:
        return sorted(self.hosts.items(), key=itemgetter(1), reverse=True)[:most]

    def forget_text(self) -> None:
        self.examples = {}
