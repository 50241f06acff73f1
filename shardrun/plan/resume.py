"""Decides what a run must do, given what the output folder already holds.

Nothing is changed until every reason to refuse has been ruled out. An output that is to be redone stays
until its successor commits, since users delete inputs once they are cleaned.
"""

import functools
import itertools
import posixpath
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from shardrun.api import UsageError
from shardrun.formats.readers.base import SET_ASIDE_REASONS, Shard
from shardrun.formats.readers.names import LOOSE_FORMATS, split_name
from shardrun.formats.readers.registry import open_reader
from shardrun.job import Job
from shardrun.output.commit import discard_shard, rename_shard, restamp
from shardrun.output.fingerprint import differences
from shardrun.output.folder import PACK_RECORD, REPORTS, OutputFolder
from shardrun.output.records import InputFile, JobRecord, Lineage, PlanRecord
from shardrun.plan.inputs import Inputs
from shardrun.plan.loose_files import CleanedFiles, regroup
from shardrun.plan.same_shard import check_is_same_shard, cleaned_files, may_have_made
from shardrun.storage import Stamp, identity_of, stamps_of
from shardrun.storage.checksum import checksum_of
from shardrun.storage.json_text import dumps
from shardrun.terminal import plural, some, tell


class Permissions(NamedTuple):
    overwrite: bool = False
    prune: bool = False
    retry_rejected: bool = False


class _Finished(NamedTuple):
    """The little of a receipt that planning needs, since there may be very many."""

    path: str
    stamp: Stamp
    checksum: str
    only_lines: frozenset[int] | None
    intact: bool
    reusable: bool
    outdated: bool
    stale_stamps: bool
    lineage: Lineage | None


@dataclass
class Plan:
    todo: list[Shard] = field(default_factory=list)
    done: list[Shard] = field(default_factory=list)
    absent: list[str] = field(default_factory=list)  # keys whose output stays, though they aren't inputs now
    failed_before: set[str] = field(default_factory=set)
    lineages: dict[str, Lineage] = field(default_factory=dict)  # of the shards that are done or absent
    corpus: str = ""  # stands for the shards and reference corpora, if barriers are yet to be passed for them
    superseded: dict[str, set[str]] = field(default_factory=dict)  # outputs that go once those are done

    @property
    def has_work(self) -> bool:
        return bool(self.todo or self.corpus)


def check_is_ours(folder: OutputFolder) -> None:
    """Refuse a folder in which the reports would replace someone else's files."""
    paths = [folder.root, *(f"{folder.root}/{name}" for name in (PACK_RECORD, *REPORTS))]
    is_file, is_packed, *reports = folder.storage.map(folder.storage.stamp, paths)
    if is_file:
        raise UsageError(f"The output {folder.root} is a file, and must be a folder.")
    if is_packed:
        raise UsageError(f"{folder.root} is the output of `shardrun pack`. Choose another output folder.")
    if any(reports) and not folder.storage.is_folder(folder.state):
        raise UsageError(
            f"{folder.root} has a {next(itertools.compress(REPORTS, reports))} that shardrun didn't write. "
            "Move it, or choose another output folder."
        )


def make_plan(
    folder: OutputFolder, job: Job, record: JobRecord, inputs: Inputs, allowed: Permissions, references: str
) -> Plan:
    """Bring the folder in line with this job, and say which shards are left to do.

    `references` stands for the reference corpora of a job with barriers.
    """
    finished, loose, of_other_jobs, unclaimed = _read_receipts(folder, job, allowed)
    if of_other_jobs and not allowed.overwrite:
        raise UsageError(_different_recipe(folder, record, of_other_jobs, inputs))
    previous, manifests = folder.plan(), inputs.manifests
    plan = Plan(failed_before=set(previous.failures))

    def is_in_a_manifest(path: str) -> bool:
        return manifests.withholds(identity_of(path)) or identity_of(path) in manifests.listed

    shards, frozen = inputs.shards, set[str]()
    if loose and not allowed.prune and not job.settings.sample:
        shards, frozen = regroup(shards, loose, is_in_a_manifest)
    keys = {shard.key for shard in shards}
    orphans = _Orphans({key: old for key, old in finished.items() if key not in keys and key not in frozen})
    old_keys: dict[str, str] = {}  # for the receipts that must be brought up to date, by their shards' keys
    for shard in shards:
        same_content = _content_test(shard, job)
        if (key := shard.key if shard.key in finished else orphans.claim(shard, same_content)) is None:
            plan.todo.append(shard)
            continue
        old = finished[key]
        unchanged = same_content(old)
        if not unchanged and not allowed.overwrite and manifests.listed.get(identity_of(old.path)) != key:
            lost = shard.files and key in loose and loose[key].files.keys() - dict(shard.files)
            check_is_same_shard(folder, key, shard, job.settings, files_may_go=allowed.prune and bool(lost))
        reusable = old.reusable and old.only_lines == shard.only_lines
        if unchanged and reusable and (key == shard.key or not job.reads_keys):
            plan.done.append(shard)
            plan.lineages |= {shard.key: old.lineage} if old.lineage else {}
            if (key, old.path, old.stamp) == (shard.key, shard.path, shard.stamp) and not old.stale_stamps:
                continue
        else:
            plan.todo.append(shard)
        old_keys[shard.key] = key
    stray_files = _check_unclaimed_files(
        folder, job, unclaimed, plan.todo, set(previous.keys), allowed.overwrite
    )

    without_input = {key: finished[key] for key in sorted([*orphans.left, *frozen])}
    discarded = of_other_jobs + _keep_or_discard(plan, without_input, loose, inputs, allowed.prune)

    planned = PlanRecord(
        sorted([*keys, *plan.absent]),
        skipped=manifests.skipped,
        unread=inputs.unread,
        incomplete_jobs=inputs.incomplete_jobs,
        stray_files=stray_files,
    )
    if job.barriers:
        is_changed = discarded or plan.todo or any(old != new for new, old in old_keys.items())
        _plan_barriers(plan, planned, references, None if is_changed else previous)

    if discarded or plan.has_work:
        list(folder.storage.map(folder.storage.remove, [f"{folder.root}/{name}" for name in REPORTS]))
    list(folder.storage.map(functools.partial(discard_shard, folder), discarded))
    folder.save_plan(planned)
    folder.save_job(record)
    for shard in (shard for shard in plan.todo if shard.key in old_keys):
        _update_receipt(folder, old_keys[shard.key], shard.key, outdated=True)
    for shard in (shard for shard in plan.done if shard.key in old_keys):
        _update_receipt(folder, old_keys[shard.key], shard.key, outdated=False, same_input=shard)
    for key in (key for key in plan.absent if finished[key].outdated):  # nothing can replace it now
        _update_receipt(folder, key, key, outdated=False)
    return plan


def _keep_or_discard(
    plan: Plan, finished: dict[str, _Finished], loose: dict[str, CleanedFiles], inputs: Inputs, prune: bool
) -> list[str]:
    """Enter in the plan the shards that stay though they have no input. Returns the keys of the others."""
    manifests, withdrawn, unsampled, absent = inputs.manifests, [], [], []
    for key, old in finished.items():
        files = [f"{loose[key].folder}/{name}" for name in loose[key].files] if key in loose else []
        paths = list(map(identity_of, files or [old.path]))
        is_skipped_source = key in manifests.skipped and paths[0].endswith(f"#{key}")
        if is_skipped_source or all(map(manifests.withholds, paths)):
            withdrawn.append(key)
        elif all(path in manifests.listed or manifests.withholds(path) for path in paths):
            plan.superseded[key] = {manifests.listed[path] for path in paths if path in manifests.listed}
        elif old.stamp in inputs.sampled_from:  # its input is there, and no longer in the sample
            unsampled.append(key)
        else:
            absent.append(key)
    if withdrawn:
        tell(f"Removing the output of what a manifest now withholds: {some(withdrawn)}.")
    if absent:
        what = f"the output of {plural(len(absent), 'shard')} whose input has gone: {some(absent)}."
        tell(f"Removing {what}" if prune else f"Keeping {what} Pass --prune to remove it.")
    if prune:
        return withdrawn + unsampled + absent
    if ruined := [key for key in absent if not finished[key].intact]:
        tell(f"Both the input and the output of {some(ruined)} are lost. Restore either, or pass --prune.")
    plan.absent = absent
    plan.lineages |= {key: lineage for key in absent if (lineage := finished[key].lineage)}
    return withdrawn + unsampled


def _different_recipe(folder: OutputFolder, record: JobRecord, finished: list[str], inputs: Inputs) -> str:
    changes = "".join(f"\n  {line}" for line in differences(folder.find_job() or record, record))
    left_out = sorted(set(finished) - {shard.key for shard in inputs.shards})
    loss = f" This run wouldn't make {plural(len(left_out), 'shard')} of it again: {some(left_out)}."
    return (
        f"{folder.root} holds finished work of a different recipe.{changes}\n"
        f"Choose another output folder, or pass --overwrite to discard that work.{loss if left_out else ''}"
    )


def remove_superseded(folder: OutputFolder, plan: Plan) -> None:
    """Remove the outputs of files that have now been cleaned as the parts of a manifest's sources."""
    if not plan.superseded:
        return
    done = {receipt.key for receipt in folder.finished() if not receipt.outdated}
    for key in (key for key, successors in plan.superseded.items() if successors <= done):
        discard_shard(folder, key)


def _plan_barriers(plan: Plan, planned: PlanRecord, references: str, unchanged: PlanRecord | None) -> None:
    """Decide whether the barriers must be passed again. `unchanged` is the last plan, if no shard differs."""
    corpus = checksum_of(dumps([references, planned.keys]))
    # That an input has gone changes nothing by itself: what its shard kept had won already.
    if unchanged and unchanged.settled == corpus and set(unchanged.frozen) <= set(plan.absent):
        planned.settled, planned.frozen, planned.tally = corpus, unchanged.frozen, unchanged.tally
    else:
        plan.corpus, planned.frozen = corpus, plan.absent
        planned.due = {shard.key: None for shard in (*plan.todo, *plan.done)}


def _read_receipts(
    folder: OutputFolder, job: Job, allowed: Permissions
) -> tuple[dict[str, _Finished], dict[str, CleanedFiles], list[str], set[str]]:
    """This job's shards and their loose files; another job's keys; and the files that no receipt names."""
    listing = folder.listing()
    finished, loose, of_other_jobs, unclaimed = {}, {}, [], set(listing)
    for receipt in folder.receipts():
        stamps = {folder.output_name(receipt.key, output): output.stamp for output in receipt.outputs}
        unclaimed -= stamps.keys()
        if receipt.job != job.digest:
            of_other_jobs.append(receipt.key)
            continue
        retry = allowed.retry_rejected and any(map(receipt.tally.rejected.get, SET_ASIDE_REASONS))
        intact = folder.is_intact(receipt, listing)
        finished[receipt.key] = _Finished(
            receipt.input_path,
            receipt.input_stamp,
            receipt.input_checksum,
            None if receipt.only_lines is None else frozenset(receipt.only_lines),
            intact=intact,
            reusable=intact and not retry and not receipt.outdated,
            outdated=receipt.outdated,
            stale_stamps=any(listing.get(name, stamp) != stamp for name, stamp in stamps.items()),
            lineage=receipt.lineage,
        )
        if receipt.input_format in LOOSE_FORMATS:
            if files := cleaned_files(folder, receipt):
                loose[receipt.key] = CleanedFiles(receipt.input_path, files, is_group=True)
            else:
                parent, name = posixpath.split(receipt.input_path)
                loose[receipt.key] = CleanedFiles(parent, {name: InputFile()}, is_group=False)
    return finished, loose, of_other_jobs, unclaimed


def _content_test(shard: Shard, job: Job) -> Callable[[_Finished], bool]:
    """A test of whether a finished shard had this one's content. It hashes the shard once at most."""
    checksum = functools.cache(lambda: open_reader(shard, job.settings).checksum())
    return lambda old: (
        (old.path, old.stamp) == (shard.path, shard.stamp)
        or (old.stamp.size == shard.stamp.size and bool(old.checksum) and checksum() == old.checksum)
    )


class _Orphans:
    """Finished shards whose keys aren't among the inputs. Some may be there under another key."""

    def __init__(self, finished: dict[str, _Finished]) -> None:
        self.left = finished
        self._by_identity: defaultdict[str, list[str]] = defaultdict(list)
        self._gone_by_size: defaultdict[int, list[str]] = defaultdict(list)
        keys = sorted(finished)
        for key, stamp in zip(keys, stamps_of([finished[key].path for key in keys]), strict=True):
            self._by_identity[identity_of(finished[key].path)].append(key)
            if stamp is None:
                self._gone_by_size[finished[key].stamp.size].append(key)

    def claim(self, shard: Shard, same_content: Callable[[_Finished], bool]) -> str | None:
        """Take the key that this same file had, or that it had before it was moved.

        A file that was both moved and edited is a new shard. A sketch can't tell it from another batch that
        overlaps the old one, whose output may be the only copy of the rest.
        """
        if not self.left:
            return None
        same_file = self._by_identity[identity_of(shard.path)]
        for key in same_file + self._gone_by_size[shard.stamp.size]:
            if key in self.left and (key in same_file or same_content(self.left[key])):
                del self.left[key]
                return key
        return None


def _check_unclaimed_files(
    folder: OutputFolder,
    job: Job,
    names: set[str],
    todo: list[Shard],
    planned_before: set[str],
    overwrite: bool,
) -> list[str]:
    """Refuse to write over a file that has no receipt, unless it is the same shard's. Returns the rest."""
    suffix, shards, others = f".{job.settings.output_format}", {shard.key: shard for shard in todo}, []
    for name in sorted(name for name in names if name.endswith(suffix)):
        key = (name.partition("/")[2] if job.settings.split_by else name).removesuffix(suffix)
        path = f"{folder.data}/{name}"
        output = Shard(key, path, folder.storage.stamp(path) or Stamp(0, ""), split_name(name)[1] or "jsonl")
        if key not in shards:
            others.append(name)
        elif key not in planned_before:
            raise UsageError(
                f"{path} is in the way, and this job didn't write it. "
                "Move it, or choose another output folder."
            )
        elif not overwrite and not may_have_made(output, shards[key], job.settings):
            raise UsageError(
                f"{path} has lost its receipt, and shares no text with {shards[key].path}. "
                "Move it, or pass --overwrite to replace it."
            )
    return others


def _update_receipt(
    folder: OutputFolder, old_key: str, key: str, outdated: bool, same_input: Shard | None = None
) -> None:
    """Give a finished shard its new key, and note where its input is now, so that it isn't hashed again."""
    if receipt := folder.receipt(old_key):
        receipt.outdated = outdated
        if same_input:
            receipt.input_path, receipt.input_stamp = same_input.path, same_input.stamp
        if key != old_key:
            receipt = rename_shard(folder, receipt, key)
        if same_input:  # only an output that has been found intact may get new stamps
            restamp(folder, receipt)
        else:
            folder.save_receipt(receipt)
