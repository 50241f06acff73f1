"""A job from start to end: recipe and inputs, plan, tasks, report."""

import contextlib
import os
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import msgspec

from shardrun.api import HTML, Stage, UsageError
from shardrun.api.options import checked_struct
from shardrun.api.tokenizer import Tokenizer
from shardrun.backends.registry import open_backend
from shardrun.coordinator.conform import conform_outputs
from shardrun.coordinator.phases import PhaseRunner
from shardrun.formats.readers.base import PART_BYTES, Shard, count_bad
from shardrun.formats.writers.files import check_output_settings
from shardrun.job import Job, Settings
from shardrun.output.commit import finish_replacements
from shardrun.output.describe import continued, describe_job, library_versions
from shardrun.output.folder import OutputFolder
from shardrun.output.masking import load_masker
from shardrun.output.records import Failure, JobRecord
from shardrun.output.scores import find_scores, merge_scores
from shardrun.plan.inputs import Inputs, Paths, Wanted, find_inputs
from shardrun.plan.pages import (
    check_pages_are_extracted,
    check_payloads_are_extracted_first,
    first_with_pages,
    fit_recipe,
)
from shardrun.plan.resume import Permissions, Plan, check_is_ours, make_plan, remove_superseded
from shardrun.plan.sampling import preview
from shardrun.recipe.catalog import DEFAULT_RECIPE
from shardrun.recipe.recipe import Recipe
from shardrun.report.files import write_reports
from shardrun.report.funnel import Funnel, masker_of
from shardrun.terminal import plural, some, tell
from shardrun.worker.checkpoints import scratch_name, sweep_stale
from shardrun.worker.part_queue import remove_queues
from shardrun.worker.profile import ProfileTask
from shardrun.worker.segment import SegmentTask


class JobFailed(RuntimeError):
    """The job ran, but some shard has no output. `funnel` describes what was done."""

    def __init__(self, message: str, funnel: Funnel) -> None:
        super().__init__(message)
        self.funnel = funnel


def run(
    inputs: Paths | Inputs,
    out: str | os.PathLike[str],
    stages: Iterable[Stage | type] | None = None,
    *,
    recipe: str | os.PathLike[str] | Recipe | None = None,
    set: Iterable[str] = (),
    skip: Iterable[str] = (),
    language: str | None = None,
    profiles: str | os.PathLike[str] | None = None,
    base_url: str | None = None,
    workers: int | None = None,
    backend: str = "local",
    address: str | None = None,
    doc_timeout: float = 60,
    strict: bool = False,
    overwrite: bool = False,
    reuse: Paths = (),
    prune: bool = False,
    retry_rejected: bool = False,
    examples: bool = True,
    progress: bool = True,
    **settings: Any,
) -> Funnel:
    """Clean `inputs` into the folder `out`, or finish doing so, and return the funnel.

    Give either `stages` or a `recipe`. The other arguments are the options of `shardrun run`.
    Raises UsageError before any document is read, or JobFailed after the last.
    """
    if (workers is not None and workers < 1) or not doc_timeout > 0:
        raise UsageError("The number of workers and the time limit must be above 0.")
    recipe = chosen_recipe(recipe, stages)
    folder, reused = OutputFolder(out), _folders_to_reuse(reuse)

    # What the job is. The stages decide which files are read, and pages among those may add an extractor.
    recipe = recipe.changed(set, skip, language, profiles)
    wanted = _wanted_by(recipe, _checked(settings))
    found = inputs if isinstance(inputs, Inputs) else find_inputs(inputs, folder, base_url, wanted)
    check_is_ours(folder)
    pages = first_with_pages(found.shards, wanted.settings)
    recipe = fit_recipe(recipe, pages, folder, overwrite)
    job = Job(recipe.build(), wanted.settings, folder.root, strict=strict, examples=examples)
    check_payloads_are_extracted_first(job.chain)
    if pages:
        check_pages_are_extracted(job.chain, pages)
    if job.settings.sample:
        found.sampled_from = {shard.stamp for shard in found.shards}
        found.shards = preview(found.shards, job.settings)
    record = describe_job(recipe, job.chain, job.settings, examples)
    references, references_digest = _reference_corpora(job, record)

    with contextlib.closing(open_backend(backend, workers, address)) as pool, folder.locked():
        # What is left of it, given what the folder holds.
        finish_replacements(folder)
        record = continued(record, folder.find_job())
        job = replace(job, digest=record.digest, versions=record.version_sets.index(library_versions()))
        allowed = Permissions(overwrite, prune, retry_rejected)
        plan = make_plan(folder, job, record, found, allowed, references_digest)
        if plan.done:
            tell(f"{len(plan.done):,} of {plural(len(plan.done + plan.todo), 'shard')} were already done.")
        shards = plan.todo + (plan.done if plan.corpus else [])  # a barrier may change finished shards too
        if plan.has_work:
            job = replace(job, scores=find_scores(job, record, reused))

        phases = PhaseRunner(job, folder, pool, shards, doc_timeout, progress, try_last=plan.failed_before)
        try:
            if plan.has_work:
                write_reports(folder, brief=True)  # so that a run that is killed leaves "incomplete"
                sweep_stale(folder, {scratch_name(shard, job.digest) for shard in shards})
                load_masker(thoroughly=_masks_much(job, record, shards, pool.slots))
                _run_segments(phases, plan, references)
                if not phases.is_stopped:
                    folder.remember_files()
                merge_scores(folder, job.scores.values())
            phases.run_job(lambda: conform_outputs(phases))
        finally:
            pool.close()
            funnel = _wrap_up(folder, plan, phases.failures)

    if not folder.is_temporary:
        for doubt in funnel.doubts:
            tell(f"Warning: {doubt}")
    _check_outcome(funnel, strict)
    return funnel


def chosen_recipe(
    recipe: str | os.PathLike[str] | Recipe | None, stages: Iterable[Stage | type] | None
) -> Recipe:
    """The recipe that a Python caller means: a named one, some stages, or the default."""
    if stages is not None and recipe is not None:
        raise UsageError("Give stages or a recipe, not both.")
    if not isinstance(recipe, str | os.PathLike | Recipe | None):
        return Recipe.of_stages(recipe)
    if isinstance(recipe, Recipe):
        return recipe
    return Recipe.load(recipe or DEFAULT_RECIPE) if stages is None else Recipe.of_stages(stages)


def _masks_much(job: Job, record: JobRecord, shards: list[Shard], slots: int) -> bool:
    """Whether many examples will be masked, or many processes will each mask some."""
    has_many_workers = slots > 4 and sum(shard.stamp.size for shard in shards) > 4 * PART_BYTES
    return job.keeps_state or has_many_workers or sum(len(stage.rules) for stage in record.stages) > 5


def _run_segments(phases: PhaseRunner, plan: Plan, references: list[Any]) -> None:
    """Run what is left of the job's segments: one, or one more than it has barriers."""
    if phases.job.barriers:
        from shardrun.dedup.barriers import Barriers  # it needs NumPy, which is slow to import

        phases.run_job(Barriers(phases, plan, references).run)
    else:
        name, task = ("Measuring", ProfileTask) if phases.job.settings.profile else ("Cleaning", SegmentTask)
        left = {shard.key: task.of(shard) for shard in plan.todo}  # a restart redoes only these
        phases.run_job(lambda: phases.run_segment(name, [*left.values()], on_commit=left.__delitem__))


def _folders_to_reuse(paths: Paths) -> list[OutputFolder]:
    folders = [OutputFolder(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    for folder in folders:
        folder.job()  # it raises UsageError for any other folder
    return folders


def _wanted_by(recipe: Recipe, settings: Settings) -> Wanted:
    """What the recipe's stages can read, with the settings that have the readers supply it."""
    wanted = Wanted.by(recipe.build(), settings)
    payload_types = tuple(sorted({*wanted.media_types} - {HTML}))
    return wanted._replace(settings=msgspec.structs.replace(settings, payload_types=payload_types))


def _reference_corpora(job: Job, record: JobRecord) -> tuple[list[Any], str]:
    """The corpora that each barrier matches `against`, and a digest of their files."""
    if not job.barriers:
        return [], ""
    from shardrun.dedup.references import find_references, references_digest

    references = find_references(job, record)
    return references, references_digest(references)


def _checked(given: dict[str, Any]) -> Settings:
    settings = checked_struct(given, Settings)
    check_output_settings(settings)
    if settings.count_tokens:
        Tokenizer(settings.count_tokens)
    return settings


def _wrap_up(folder: OutputFolder, plan: Plan, failures: dict[str, Failure]) -> Funnel:
    """Tidy the folder, record the failures and write the reports, however the run has ended."""
    finish_replacements(folder)
    if plan.has_work:
        remove_queues(folder.workspace)
    remove_superseded(folder, plan)
    if failures:
        mask = masker_of(folder.job()).message  # an exception may quote its document
        masked = {
            key: Failure(failure.path, mask(failure.message), mask(failure.traceback))
            for key, failure in failures.items()
        }
        folder.update_plan(failures=masked)
    funnel = write_reports(folder)
    if funnel.complete:
        folder.sweep()
    return funnel


def _check_outcome(funnel: Funnel, strict: bool) -> None:
    """Raise JobFailed if the job is incomplete, or has what --strict doesn't allow."""
    if not funnel.complete:
        raise JobFailed(_what_is_missing(funnel), funnel)
    if strict and (bad := count_bad(funnel.rejected.reasons)):
        raise JobFailed(f"An earlier run rejected {plural(bad, 'line')}, and --strict allows none.", funnel)
    if strict and funnel.doubts:
        raise JobFailed(f"{funnel.doubts[0]} --strict doesn't allow that.", funnel)


def _what_is_missing(funnel: Funnel) -> str:
    shards, names = funnel.shards, [failure.shard for failure in funnel.failures]
    failed = f" {shards.failed:,} failed: {some(names)}." if shards.failed else ""
    return (
        f"The job is incomplete: {shards.done:,} of {plural(shards.total, 'shard')} are done.{failed} "
        "The same command tries the rest again."
    )
