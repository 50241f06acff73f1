"""The record of a job that its output folder keeps."""

import contextlib
import functools
import importlib.metadata
import inspect
import math
import platform
import re

import msgspec

from shardrun.job import Settings
from shardrun.output.fingerprint import fingerprint, plain
from shardrun.output.records import FORMAT, JobRecord, RuleRecord, StageRecord
from shardrun.recipe.chain import FUNCTION_RULE, NamedStage
from shardrun.recipe.recipe import Recipe
from shardrun.storage.checksum import checksum_of
from shardrun.version import __version__


def describe_job(
    recipe: Recipe, chain: tuple[NamedStage, ...], settings: Settings, examples: bool
) -> JobRecord:
    marks = fingerprint(chain, settings)
    return JobRecord(
        format=FORMAT,
        recipe=recipe.name,
        tables=[{"use": entry.use, **plain(entry.options), "name": entry.name} for entry in recipe.entries],
        stages=[describe_stage(named) for named in chain],
        settings=settings,
        fingerprint=marks,
        digest=checksum_of(msgspec.json.encode(marks, order="sorted")),
        versions=library_versions(),
        examples=examples,
    )


def continued(record: JobRecord, earlier: JobRecord | None) -> JobRecord:
    """The record of a run that may go on with an earlier one's job, whose digest and versions then stay."""
    if not earlier or earlier.fingerprint != record.fingerprint:
        return record
    is_known = record.versions in earlier.version_sets
    later = earlier.later_versions if is_known else [*earlier.later_versions, record.versions]
    return msgspec.structs.replace(
        record, digest=earlier.digest, versions=earlier.versions, later_versions=later
    )


def describe_stage(named: NamedStage) -> StageRecord:
    step = named.step
    if step is None:
        about = summary(named.stage) if inspect.isfunction(named.stage) else ""
        return StageRecord(
            named.name, about, {}, {FUNCTION_RULE: RuleRecord("The stage did not pass it on.")}
        )
    rules = {rule.name: RuleRecord(rule.about, rule.measure, on=False) for rule in step.rules}
    for check in step.checks:
        rule = rules[check.rule.name]
        rule.on = True
        if not check.is_flag:
            rule.min, rule.max = (
                limit if math.isfinite(limit) else None for limit in (check.low, check.high)
            )
            rule.scale = check.rule.scale
    for varying in (rule for rule in step.rules if rule.name in step.varying_rules()):
        rules[varying.name] = RuleRecord(
            varying.about, varying.measure, scale=varying.scale, by_language=True
        )
    return StageRecord(
        named.name,
        summary(type(step)),
        {name: plain(getattr(step, name)) for name in step.options if name != "name"},
        rules,
        {edit.name: (edit.about, edit.unit) for edit in step.edits},
        {label.name: label.about for label in step.labels},
        dict(step.private_patterns()),
        {label: dict(counts) for label, counts in step.fixed_labels().items()},
    )


def summary(documented: object) -> str:
    """The first paragraph of a docstring."""
    return " ".join(inspect.cleandoc(documented.__doc__ or "").partition("\n\n")[0].split())


@functools.cache
def library_versions() -> dict[str, str]:
    """Of Python, shardrun, and each installed library that it or an extra depends on."""
    versions = {"shardrun": __version__, "python": platform.python_version()}
    with contextlib.suppress(importlib.metadata.PackageNotFoundError):
        for requirement in importlib.metadata.requires("shardrun") or ():
            name = re.split(r"[^\w.-]", requirement)[0]
            with contextlib.suppress(importlib.metadata.PackageNotFoundError):
                versions[name] = _version_of(importlib.metadata.distribution(name))
    return versions


def _version_of(library: importlib.metadata.Distribution) -> str:
    """`library.version`, which would first parse all of the library's README."""
    found = re.search(r"^Version: (\S+)", library.read_text("METADATA") or "", re.MULTILINE)
    return found[1] if found else library.version
