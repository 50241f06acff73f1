"""All that shapes a job's output, in a form that can show the difference between two jobs."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from shardrun.api import UsageError
from shardrun.api.nested import map_leaves
from shardrun.job import Settings
from shardrun.output.records import Fingerprint, JobRecord, StageFingerprint
from shardrun.recipe.catalog import is_builtin
from shardrun.recipe.chain import NamedStage, steps_of
from shardrun.recipe.code_digest import code_digest
from shardrun.storage.checksum import checksum_of, file_checksum
from shardrun.storage.json_text import dumps, loads

_PARTS = {"version": "version", "code": "code, or a value that it uses", "files": "list or model files"}


def prepare(chain: Sequence[NamedStage]) -> list[list[Path]]:
    """Have each stage fetch and check its lists and models. Returns each one's files."""
    steps_of(chain)  # which tells each stage of the later ones
    files, missing = [], []  # all that is missing, so that one try is enough to learn what a recipe needs
    for named in chain:
        try:
            files.append([Path(path) for path in named.step.prepare()] if named.step else [])
        except UsageError as error:
            missing.append(str(error))
    if missing:
        raise UsageError("\nAlso: ".join(dict.fromkeys(missing)))
    return files


def fingerprint(chain: Sequence[NamedStage], settings: Settings) -> Fingerprint:
    """Prepare each stage, and take the job's fingerprint."""
    stages = list(map(_of_stage, chain, prepare(chain)))
    given = {
        field.name: plain(value)
        for field in msgspec.structs.fields(settings)
        if (value := getattr(settings, field.name)) != field.default and field.name != "payload_types"
    }
    return Fingerprint(stages, given)


def _of_stage(named: NamedStage, files: list[Path]) -> StageFingerprint:
    step = named.step
    if step is None:
        return StageFingerprint(named.name, code=code_digest(named.stage)[:12])
    kind, found = type(step), StageFingerprint(named.name)
    if is_builtin(kind):
        found.version = f"{kind.__name__} {kind.version}"
    else:
        found.code = code_digest(kind)[:12]
    if files:
        found.files = checksum_of(" ".join(map(_content, files)))[:12]
    for name, declared in step.options.items():
        value = declared.shaping_part(getattr(step, name))
        if declared.shapes_output and name != "name" and value != declared.default:
            # A file counts by its content, wherever it lies.
            value = map_leaves(_without_folder, value) if declared.names_files and files else value
            found.options[name] = loads(dumps(plain(value)))  # as it will read back
    return found


def _content(path: Path) -> str:
    if not path.is_dir():
        return file_checksum(str(path))
    files = sorted(file for file in path.rglob("*") if file.is_file())
    return " ".join(f"{file.relative_to(path)} {file_checksum(str(file))}" for file in files)


def _without_folder(value: Any) -> Any:
    return os.path.basename(value) if isinstance(value, str) and os.path.isabs(value) else value


def plain(value: Any) -> Any:
    """An option's value as JSON can hold it. Any other object is known by its type and digest."""
    if isinstance(value, float) and math.isinf(value):
        return str(value)
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    return f"<{type(value).__name__} {code_digest(value)[:12]}>"


def differences(old: JobRecord, new: JobRecord) -> Iterator[str]:
    """One line for each thing that differs between two jobs' fingerprints."""

    def compared(label: str, before: Any, after: Any) -> list[str]:
        return [f"{label}: {dumps(before).decode()} -> {dumps(after).decode()}"] if before != after else []

    olds, news = ({stage.name: stage for stage in job.fingerprint.stages} for job in (old, new))
    old_options, new_options = ({stage.name: stage.options for stage in job.stages} for job in (old, new))
    yield from compared("stages", list(olds), list(news))
    for name in (name for name in olds if name in news):
        before, after = olds[name], news[name]
        for part, label in _PARTS.items():
            yield from compared(f"{name}'s {label}", getattr(before, part), getattr(after, part))
        for option in before.options | after.options:
            yield from compared(
                f"{name}.{option}",
                before.options.get(option, old_options[name].get(option)),
                after.options.get(option, new_options[name].get(option)),
            )
    for name in old.fingerprint.settings | new.fingerprint.settings:
        values = (getattr(job.settings, name) for job in (old, new))
        yield from compared(f"--{name.replace('_', '-')}", *values)
