"""Finds the scores that a job can use again: those in its own folder, and in the folders of `--reuse`."""

import contextlib
import importlib.metadata
from collections.abc import Iterable, Sequence

import msgspec

from shardrun.api import ScoringStep, Step
from shardrun.api.nested import map_leaves
from shardrun.job import Job, SavedScores
from shardrun.output.folder import OutputFolder
from shardrun.output.records import JobRecord, StageFingerprint
from shardrun.output.score_tables import compacted, tables_in
from shardrun.storage.checksum import checksum_of
from shardrun.storage.json_text import dumps


def scorer_digest(step: ScoringStep, mark: StageFingerprint) -> str | None:
    """A digest of all that a stage's scores depend on, but the text. None if that can't be known."""
    limits = {limit for rule in step.rules for limit in (rule.min, rule.max)}
    unused = {*limits, *Step.__annotations__}
    names = [name for name in sorted(mark.options) if name not in unused and step.options[name].shapes_score]
    leaves: list[object] = []
    map_leaves(leaves.append, [getattr(step, name) for name in names])
    if not all(isinstance(leaf, str | int | float | None) for leaf in leaves):
        return None  # a Python object, such as a model, may have changed unseen
    versions = {}
    for library in step.libraries:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[library] = importlib.metadata.version(library)
    mark = msgspec.structs.replace(mark, name="", options={name: mark.options[name] for name in names})
    return checksum_of(dumps([msgspec.to_builtins(mark), versions]))


def find_scores(job: Job, record: JobRecord, reused: Sequence[OutputFolder]) -> dict[int, SavedScores]:
    """The saved scores of each scoring stage, by its place. The caller holds the lock on the job's folder."""
    folder, digests = OutputFolder(job.out), {}
    for named, mark in zip(job.chain, record.fingerprint.stages, strict=True):
        if isinstance(named.step, ScoringStep) and (digest := scorer_digest(named.step, mark)):
            digests[named.place] = digest
    saved = {}
    for digest in set(digests.values()):
        places = {f"{other.scores}/{digest}" for other in reused if other.root != folder.root}
        theirs = [table for place in places for table in tables_in(place)]
        borrowed = compacted(folder, f"{folder.scratch}/scores/{digest}", theirs)
        saved[digest] = SavedScores(digest, _own_tables(folder, digest), borrowed)
    return {place: saved[digest] for place, digest in digests.items()}


def merge_scores(folder: OutputFolder, saved: Iterable[SavedScores]) -> None:
    """Merge the small tables that a run's workers have written."""
    for digest in {scores.digest for scores in saved}:
        _own_tables(folder, digest)


def _own_tables(folder: OutputFolder, digest: str) -> Sequence[tuple[str, int]]:
    place = f"{folder.scores}/{digest}"
    return compacted(folder, place, tables_in(place))
