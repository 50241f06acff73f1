"""The coordinator's side of one barrier: from every shard's signatures to every shard's verdicts."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from shardrun.api import ClusterStep
from shardrun.api.corpus import LARGEST_CLUSTERS, MOST_REPEATED
from shardrun.dedup.clusters import COPY, LINK, SURVIVOR, group_start, link, verify
from shardrun.dedup.collect import collect
from shardrun.dedup.corpus import Corpus, Member
from shardrun.dedup.features import write_features
from shardrun.dedup.freeze import freeze
from shardrun.dedup.labels import Repeat, count_lost, most_repeated, quote
from shardrun.dedup.match import MATCH, REPEAT, match
from shardrun.dedup.partition import TableRef, count_rows, divide, tables_in
from shardrun.dedup.references import SignedShard
from shardrun.dedup.signatures import KEY
from shardrun.dedup.table import Layout
from shardrun.dedup.task import Call, RereadTask, Result, TaskRunner
from shardrun.output.folder import OutputFolder
from shardrun.output.records import Lineage
from shardrun.output.tally import StageTally, Tally
from shardrun.storage.archive import CorruptFile, read_facts
from shardrun.storage.checksum import checksum_of
from shardrun.worker.phases import Phases

# The work for one row, where matching a key costs 1: to verify a link, and to collect a copy or a repeat.
_VERIFY_COST, _COPY_COST, _REPEAT_COST = 16, 64, 4
_LASTING_SHARE = 0.75  # of a shard's size: the most that its signatures and features may keep, together


class Matching:
    """The phases of one barrier. `winners` come before the job's `own` shards, and get no verdicts."""

    def __init__(
        self, phases: Phases, barrier: int, winners: Sequence[SignedShard], own: Sequence[SignedShard]
    ) -> None:
        self._labels: dict[str, dict[str, int]] = {}
        self._survivors: list[TableRef] = []
        self._barrier, self._shards, folder = barrier, [*winners, *own], phases.folder
        paths = [shard.folder.signatures_path(shard.lineage, barrier) for shard in self._shards]
        self._signatures = list(map(Result, paths, folder.storage.map(read_facts, paths)))
        members = [_member(folder, *pair) for pair in zip(self._shards, self._signatures, strict=True)]
        self._corpus = Corpus(members, len(winners))
        scratch = f"{folder.scratch}/barrier-{barrier}/{self._corpus.digest}"
        self._tasks = TaskRunner(phases, phases.job.chain[phases.job.barriers[barrier]], scratch)
        self._corpus_path = f"{scratch}/corpus"
        self._corpus.save(folder, self._corpus_path)

    def run(self) -> dict[str, Lineage]:
        """Write the verdicts of the job's own shards, and return their lineages past the barrier, by key."""
        calls = [keys.call(self._corpus.first_live) for keys in divide(self._tasks, self._keys(), KEY)]
        matches = tables_in(self._tasks.run("matching", match, calls))
        step = self._tasks.stage.step
        if not isinstance(step, ClusterStep):
            return self._collect(matches, REPEAT, _REPEAT_COST)
        if not count_rows(matches):
            return self._collect([], COPY, _COPY_COST)
        linked = self._link(matches)
        if step.min_similarity:
            self._write_features(linked)
        return self._collect(self._verify(tables_in([linked])), COPY, _COPY_COST)

    def count_lost_clusters(self) -> None:
        """Once the outputs are written, count the survivors that later stages have dropped."""
        stage, tasks = self._tasks.stage, self._tasks
        later = [named.name for named in tasks.phases.job.chain[stage.place + 1 :]]
        if later and stage.step and stage.step.drop:
            ranges = divide(
                tasks, self._survivors, SURVIVOR, self._corpus.end, _VERIFY_COST, self._corpus.member_start
            )
            calls = [one.call(self._corpus_path, later) for one in ranges]
            results = tasks.run("counting lost clusters", count_lost, calls, skip_done=False)
            self._add_label("lost_clusters", (facts["lost"] for _, facts in results))

    def tally(self) -> Tally:
        """What was counted for the report, with the time that signing took where no spill has it."""
        times = [facts.get("nanoseconds", (0, 0)) for _, facts in self._signatures[self._corpus.winners :]]
        stage = StageTally(labels=self._labels, nanoseconds=sum(in_stage for in_stage, _ in times))
        return Tally(stages={self._tasks.stage.name: stage}, nanoseconds=sum(in_all for _, in_all in times))

    def lasting_features(self, sizes: Mapping[str, int]) -> Iterator[str]:
        """The files of features that are small enough to keep, given the size of each file by its path."""
        for shard, member in zip(self._shards, self._corpus.members, strict=True):
            if sizes.get(member.features, 0) + sizes.get(member.signatures, 0) <= _LASTING_SHARE * shard.size:
                yield member.features

    def _keys(self) -> list[TableRef]:
        """Each shard's table of keys. A frozen shard's has only the keys of what it kept."""
        calls = {
            number: Call((shard.folder.root, shard.key, self._barrier, shard.lineage), member.size)
            for number, (shard, member) in enumerate(zip(self._shards, self._corpus.members, strict=True))
            if shard.is_frozen
        }
        results = self._tasks.run("reading finished shards", freeze, list(calls.values()))
        frozen = dict(zip(calls, results, strict=True))
        tables = tables_in((frozen.get(number, own) for number, own in enumerate(self._signatures)), "keys")
        return [
            table._replace(shift=start) for table, start in zip(tables, self._corpus.starts, strict=False)
        ]

    def _link(self, matches: list[TableRef]) -> Result:
        by_position = divide(self._tasks, matches, MATCH, self._corpus.end)
        call = Call((by_position, self._corpus_path), count_rows(matches) * MATCH.itemsize)
        return self._tasks.run("linking", link, [call])[0]

    def _write_features(self, linked: Result) -> None:
        candidates, members, calls = linked.facts["candidates"], self._corpus.members, []
        paths = [members[number].features for number, _, _ in candidates]
        stored = self._tasks.phases.folder.storage.map(_candidates_in, paths)
        for (number, blob, checksum), path, stored_digest in zip(candidates, paths, stored, strict=True):
            shard = self._shards[number]
            if (digest := f"{checksum} {shard.is_frozen}") != stored_digest:
                calls.append(
                    Call((members[number], shard.source, (linked.path, blob), digest), shard.size, path)
                )
        self._tasks.run("reading candidates", write_features, calls, skip_done=False, kind=RereadTask)

    def _verify(self, links: list[TableRef]) -> list[TableRef]:
        ranges = divide(self._tasks, links, LINK, cost=_VERIFY_COST, align=group_start)
        results = self._tasks.run("comparing", verify, [one.call(self._corpus_path) for one in ranges])
        self._add_label("cluster_size", (facts["sizes"] for _, facts in results))
        clusters = [cluster for _, facts in results for cluster in facts["largest"]]
        largest = sorted(clusters, key=lambda cluster: (-cluster["size"], cluster["position"]))
        # Reversed, so that of two survivors with one id, the larger cluster's is shown.
        by_id = {cluster["id"]: cluster["size"] for cluster in reversed(largest[:LARGEST_CLUSTERS])}
        self._add_label("largest_clusters", [by_id])
        self._survivors = tables_in(results, "survivors")
        return tables_in(results)

    def _collect(self, found: list[TableRef], layout: Layout, cost: int) -> dict[str, Lineage]:
        corpus, calls = self._corpus, []
        for one in divide(self._tasks, found, layout, corpus.end, cost, corpus.member_start):
            numbers = corpus.live_members(one.low, one.high)
            calls.append(one.call(self._corpus_path, {at: self._shards[at].lineage for at in numbers}))
        # These tasks are never skipped, as a file of verdicts may have been lost since they ran.
        results = self._tasks.run("collecting", collect, calls, skip_done=False)
        if self._tasks.phases.job.examples:
            self._quote(most_repeated(one for _, facts in results for one in facts.get("repeats", ())))
        digests = {number: digest for _, facts in results for number, digest in facts["digests"]}
        own = enumerate(self._shards[corpus.winners :], corpus.winners)
        return {shard.key: shard.lineage.past(digests.get(number, "")) for number, shard in own}

    def _quote(self, repeats: list[Repeat]) -> None:
        corpus, by_shard = self._corpus, defaultdict(list)
        for one in repeats:
            by_shard[corpus.member_at(one.position)].append(one)
        calls = [
            Call((corpus.members[at], self._shards[at].source, corpus.starts[at], own), self._shards[at].size)
            for at, own in by_shard.items()
        ]
        results = self._tasks.run("quoting", quote, calls, kind=RereadTask)
        quotes = [one for _, facts in results for one in facts["quotes"]]
        self._add_label(MOST_REPEATED, [{text: copies for text, copies in sorted(quotes) if text}])

    def _add_label(self, name: str, counts: Iterable[Mapping[str, int]]) -> None:
        if total := sum(map(Counter, counts), Counter[str]()):
            self._labels[name] = dict(total)


def _member(folder: OutputFolder, shard: SignedShard, signatures: Result) -> Member:
    """A shard in the corpus. Its features go in this job's folder, wherever its signatures are."""
    path, facts = signatures
    features = f"{folder.hashes}/{checksum_of(posixpath.basename(path) + facts['checksum'])}.features"
    return Member(shard.key, shard.name, path, facts["size"], facts["checksum"], features)


def _candidates_in(features_path: str) -> str | None:
    """The digest of the candidates that a file of features has, if there is one."""
    try:
        return str(read_facts(features_path)["candidates"])
    except CorruptFile:
        return None
