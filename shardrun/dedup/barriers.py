"""Takes a job that has barriers through its segments, with the matching between them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from shardrun.dedup.matching import Matching
from shardrun.dedup.references import Reference, SignedShard
from shardrun.dedup.segment import DedupSegmentTask
from shardrun.formats.readers.base import Shard
from shardrun.job import Settings
from shardrun.output.records import Lineage
from shardrun.output.tally import Tally, merge
from shardrun.plan.resume import Plan
from shardrun.storage.archive import is_whole
from shardrun.terminal import plural, tell
from shardrun.worker.checkpoints import scratch_name
from shardrun.worker.phases import Phases, Stopped


class Barriers:
    """Runs a job's segments. Finished shards are matched too, as one new shard can change any verdict."""

    def __init__(self, phases: Phases, plan: Plan, references: list[list[Reference]]) -> None:
        self._phases, self._job, self._folder = phases, phases.job, phases.folder
        self._plan, self._references = plan, references
        self._shards = sorted([*plan.todo, *plan.done], key=lambda shard: shard.key)
        self._signatures_in_use = defaultdict[int, set[str]](set)  # by barrier
        self._frozen_lineages: set[Lineage] = set()

    def run(self) -> None:
        """Run every segment. It may be called again, after a corrupt file, and then skips what is done."""
        # A shard's lineage names its files at each barrier, and grows by that barrier's verdicts.
        lineages = {shard.key: self._first_lineage(shard) for shard in self._shards}
        matchings = []
        for barrier in range(len(self._job.barriers)):
            shards = [self._to_sign(shard, lineages[shard.key]) for shard in self._working()]
            own = self._sign("signing", barrier, shards)
            matchings.append(Matching(self._phases, barrier, self._winners(barrier), own))
            lineages = matchings[-1].run()
        self._folder.update_plan(due=lineages, tally=_tally(matchings))
        self._write_outputs(lineages)
        for matching in matchings:
            matching.count_lost_clusters()
        self._tidy(matchings)
        settled = "" if self._phases.failures else self._plan.corpus
        self._folder.update_plan(settled=settled, tally=_tally(matchings))

    def _first_lineage(self, shard: Shard) -> Lineage:
        finished = self._plan.lineages.get(shard.key)
        return Lineage(finished.seed if finished else scratch_name(shard, self._job.digest))

    def _working(self) -> list[Shard]:
        """The job's shards, but for those that have failed."""
        return [shard for shard in self._shards if shard.key not in self._phases.failures]

    def _to_sign(self, shard: Shard, lineage: Lineage, reference: Settings | None = None) -> SignedShard:
        name = shard.path if reference else shard.key
        task = DedupSegmentTask(
            name, shard.path, shard.stamp.size, shard, lineage=lineage, reference=reference
        )
        return SignedShard(self._folder, name, name, lineage, task)

    def _sign(self, phase: str, barrier: int, shards: list[SignedShard]) -> list[SignedShard]:
        """Sign the shards that have no signatures at this barrier yet. Return all that haven't failed."""
        paths = [self._folder.signatures_path(shard.lineage, barrier) for shard in shards]
        self._signatures_in_use[barrier].update(paths)
        are_signed = self._folder.storage.map(is_whole, paths)
        unsigned = [shard.source for shard, done in zip(shards, are_signed, strict=True) if not done]
        tasks = [task for task in unsigned if isinstance(task, DedupSegmentTask)]
        self._phases.run_segment(f"{self._job.chain[self._job.barriers[barrier]].name}: {phase}", tasks)
        return [shard for shard in shards if shard.key not in self._phases.failures]

    def _winners(self, barrier: int) -> list[SignedShard]:
        """The reference corpora and the frozen shards, signed if need be."""
        winners = []
        for reference in (*self._references[barrier], *self._frozen()):
            if reference.stored and self._has_hashes(reference.stored, barrier):
                winners.append(reference.stored)
                continue
            for file in reference.files:
                lineage = Lineage(scratch_name(file, self._job.digest), ("",) * barrier)
                winners.append(self._to_sign(file, lineage, reference.settings))
        files = [shard for shard in winners if not shard.is_frozen]
        if len(self._sign("signing earlier corpora", barrier, files)) < len(files):
            raise Stopped
        return winners

    def _write_outputs(self, due: dict[str, Lineage]) -> None:
        """Run the last segment for each shard that has no output with these verdicts."""
        finished = self._plan.lineages
        todo = [shard for shard in self._working() if due[shard.key] != finished.get(shard.key)]
        if again := sum(shard.key in finished for shard in todo):
            tell(f"The verdicts have changed on {plural(again, 'finished shard')}.")
        tasks = [DedupSegmentTask.of(shard, lineage=due[shard.key]) for shard in todo]
        self._phases.run_segment("Cleaning", tasks, lambda key: finished.update({key: due[key]}))

    def _frozen(self) -> Iterator[Reference]:
        """The shards whose output stays as it is: their input has gone, or has failed in this run."""
        for key in sorted([*self._plan.absent, *self._phases.failures]):
            if (receipt := self._folder.receipt(key)) and self._folder.is_intact(receipt, {}):
                if receipt.lineage:
                    self._frozen_lineages.add(receipt.lineage)
                yield Reference.of_output(self._folder, receipt, self._job.settings, key)

    def _has_hashes(self, shard: SignedShard, barrier: int) -> bool:
        paths = shard.folder.hash_paths_at(shard.lineage, barrier)
        return all(path not in self._phases.corrupt and is_whole(path) for path in paths)

    def _tidy(self, matchings: Iterable[Matching]) -> None:
        """Remove spilled text, even if some shard has failed, and the hashes that aren't to last."""
        folder = self._folder
        folder.storage.remove_tree(f"{folder.scratch}/shards")
        sizes = {
            f"{folder.hashes}/{name}": stamp.size
            for name, stamp in folder.storage.walk(folder.hashes)
            if stamp
        }
        wanted = {path for matching in matchings for path in matching.lasting_features(sizes)}
        for barrier, place in enumerate(self._job.barriers):
            step = self._job.chain[place].corpus_step
            if self._phases.failures or (step and step.keeps_hashes):
                wanted |= self._signatures_in_use[barrier]
                for lineage in (*self._plan.lineages.values(), *self._frozen_lineages):
                    wanted.update(folder.hash_paths_at(lineage, barrier))
        list(folder.storage.map(folder.storage.remove, sizes.keys() - wanted))


def _tally(matchings: Iterable[Matching]) -> Tally:
    total = Tally()
    for matching in matchings:
        merge(total, matching.tally())
    return total
