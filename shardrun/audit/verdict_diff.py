"""The differences between two jobs' verdicts on the same documents, scaled up to the whole corpus."""

import heapq
import itertools
import math
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from xxhash import xxh3_64_intdigest

from shardrun.audit.estimates import Estimate, Sums, from_documents, from_shards
from shardrun.audit.trial import Fate, Outcome
from shardrun.output.evidence import EXAMPLES
from shardrun.output.ledger import LedgerRow
from shardrun.plan.sampling import Draw, SamplePlan
from shardrun.report.answer_data import KEPT_VERDICT
from shardrun.report.funnel import Funnel

Change = tuple[Estimate, Estimate]  # in documents, and in characters
BEFORE, AFTER, _GAINED, _LOST = "before", "after", "gained", "lost"  # no verdict has these names


def verdict_of(drop: LedgerRow | None) -> str:
    """Name a document's verdict: "kept", "rejected" or STAGE.RULE."""
    if drop is None:
        return KEPT_VERDICT
    return "rejected" if drop.stage is None else f"{drop.stage}.{drop.rule}"


class Flip(NamedTuple):
    """A document that one recipe keeps and the other drops."""

    rank: int  # a hash; the lowest are shown as examples
    shard: str
    drop: LedgerRow


class VerdictDiff:
    """Compares two outcomes on the draws of a plan, of the job whose funnel is given."""

    def __init__(self, before: Outcome, after: Outcome, plan: SamplePlan, job: Funnel) -> None:
        self.moves = Counter[tuple[str, str]]()  # by the verdicts before and after
        self.drops = Counter[str]()  # by the verdict before
        self.flips = {True: list[Flip](), False: list[Flip]()}  # by whether they are kept now
        self.texts = defaultdict[str, list[str]](list)  # those noted: BEFORE, AFTER, and freed from each rule
        self._by_shard, self._population = plan.by_shard, job.read.docs - job.rejected.docs
        self._kept, self._squares = 0, 0  # the lines that either outcome keeps, and their squared lengths
        self._draws = [self._compare(before, after, draw) for draw in plan.draws]
        self.tried = sum(tried for tried, _ in self._draws)
        # What one typical document adds, in documents and in characters.
        kept_chars = math.sqrt(self._squares / max(self._kept, 1))
        self._typical = 1, max(kept_chars, job.dropped.chars / max(job.dropped.docs, 1))

    def _compare(
        self, before: Outcome, after: Outcome, draw: Draw
    ) -> tuple[int, dict[tuple[str, int], Sums]]:
        """Count a draw's documents, and sum what is gained, lost and freed from each rule, in both units."""
        tried, sums = 0, defaultdict[tuple[str, int], Sums](Sums)
        for line, old, new in _paired(before, after, draw):
            tried += 1
            was, now = verdict_of(old.drop), verdict_of(new.drop)
            old_chars, new_chars = (int(sum(row.value or 0 for row in fate.kept)) for fate in (old, new))
            self._kept += bool(old.kept or new.kept)
            self._squares += max(old_chars, new_chars) ** 2
            self.drops[was] += 1
            for unit, change in enumerate((len(new.kept) - len(old.kept), new_chars - old_chars)):
                if change:
                    sums[_GAINED if change > 0 else _LOST, unit].add(abs(change))
                if change and old.drop:
                    sums[was, unit].add(change)
            for kind, fate in ((BEFORE, old), (AFTER, new), (was, new if old.drop else Fate())):
                self.texts[kind] += (sys.intern(row.detail["text"]) for row in fate.kept if row.detail)
            if was != now:
                self.moves[was, now] += 1
            if was != now and KEPT_VERDICT in (was, now) and (drop := old.drop or new.drop):
                flips = self.flips[now == KEPT_VERDICT]
                flip = Flip(xxh3_64_intdigest(ascii(draw.key).encode(), line), draw.key, drop)
                if flip not in flips:  # a shard may be drawn twice
                    flips[:] = sorted([*flips, flip])[:EXAMPLES]
        return tried, sums

    def net_change(self) -> Change:
        """The change in what is kept. Both outcomes must be trials, whose ledgers have the lengths."""
        gained, lost = self._scaled(_GAINED), self._scaled(_LOST)
        return gained[0].minus(lost[0]), gained[1].minus(lost[1])

    def freed(self, rule: str, dropped: int | None) -> Change:
        """What is now kept of a rule's drops. `dropped` is their number in the corpus, if that is known."""
        if dropped is None or self._by_shard:
            return self._scaled(rule)
        docs, chars = (
            from_documents(self._total(rule, unit), self.drops[rule], dropped, self._typical[unit])
            for unit in (0, 1)
        )
        return docs.within(0, max(dropped, self._total(rule, 0).total)), chars

    def _total(self, kind: str, unit: int) -> Sums:
        total = Sums()
        for _, sums in self._draws:
            total.absorb(sums.get((kind, unit), Sums()))
        return total

    def _scaled(self, kind: str) -> Change:
        def estimate(unit: int) -> Estimate:
            if not self._by_shard:
                return from_documents(
                    self._total(kind, unit), self.tried, self._population, self._typical[unit]
                )
            draws = [(sums.get((kind, unit), Sums()), tried) for tried, sums in self._draws]
            return from_shards(draws, self._population, self._typical[unit])

        return estimate(0), estimate(1)


def _paired(before: Outcome, after: Outcome, draw: Draw) -> Iterator[tuple[int, Fate, Fate]]:
    """Yield each line that was tried, with its two fates. A finished job's ledger leaves out what it kept."""
    old = ((line, 0, fate) for line, fate in before.fates(*draw))
    new = ((line, 1, fate) for line, fate in after.fates(*draw))
    for line, found in itertools.groupby(heapq.merge(old, new), lambda item: item[0]):
        fates = {side: fate for _, side, fate in found}
        if 1 in fates:
            yield line, fates.get(0, Fate()), fates[1]
