"""The options of `pack`, from the command line, Python or a TOML file."""

import os
import re
import tomllib
from collections.abc import Mapping
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
from msgspec import Meta, Struct

from shardrun.api import Positive, UsageError, suggest
from shardrun.api.options import checked_struct
from shardrun.formats.writers.files import OUTPUT_FORMATS
from shardrun.storage.urls import is_url

TOKEN_FORMATS = ("megatron", "nanotron", "olmo")
FORMATS = (*OUTPUT_FORMATS, *TOKEN_FORMATS)
MOST_REPEATS = 1000

_AMOUNT = re.compile(r"(\d+(?:\.\d+)?(?:e\d\d?)?) ?([a-z]*)")
_COUNT_UNITS = {"": 1, "k": 10**3, "m": 10**6, "b": 10**9, "g": 10**9, "t": 10**12}
_BYTE_UNITS = {"": 1, "b": 1} | {
    prefix + suffix: base**power
    for power, prefix in enumerate("kmgt", 1)
    for suffix, base in (("", 1000), ("b", 1000), ("ib", 1024))
}

Weight = Annotated[float, Meta(ge=0, le=1e18)]


class SourceOptions(Struct, frozen=True):
    """A [sources.NAME] table. None takes the option of the whole job, and False turns it off."""

    path: str | list[str] = []
    weight: Weight | None = None
    top: str | Literal[False] | None = None
    repeat: str | Literal[False] | None = None
    text_key: str | None = None
    id_key: str | None = None


class Options(Struct, frozen=True):
    format: str = "jsonl.zst"
    tokenizer: str | None = None
    eos: str | None = None
    file_size: int | str = "500MB"
    seed: int = 0
    shuffle: bool = True
    validation: Annotated[float, Meta(ge=0, lt=1)] = 0.0
    top: str | None = None
    repeat: str | None = None
    weight: dict[str, Weight] = {}
    budget: int | float | str | None = None
    max_epochs: Annotated[float, Meta(gt=0)] = 4.0
    text_key: str | None = None
    id_key: str | None = None
    max_line_mib: Positive | None = None
    keep_fields: tuple[str, ...] = ()
    drop_fields: tuple[str, ...] = ()
    sources: dict[str, SourceOptions] = {}

    @property
    def file_bytes(self) -> int:
        return _amount(self.file_size, _BYTE_UNITS, "--file-size is a size such as 500MB or 1GiB")

    @property
    def total(self) -> int | None:
        """The budget, as a number."""
        if self.budget is None:
            return None
        return _amount(self.budget, _COUNT_UNITS, "--budget is a count such as 500M, 10B or 1.5T")


class Top(NamedTuple):
    """The share of a source to keep, by a score."""

    score: str
    share: float
    takes_lowest: bool

    @classmethod
    def parse(cls, text: str) -> "Top":
        match = re.fullmatch(r"(-?)([^-].*)=(\d*\.?\d+(?:e-\d+)?)", text)
        if not match or not 0 < float(match[3]) <= 1:
            raise UsageError(f"--top is SCORE=SHARE, with a share above 0 and up to 1, not {text!r}.")
        return cls(match[2], float(match[3]), bool(match[1]))


class Repeat(NamedTuple):
    """A step function from a field's value to a number of copies. Below the first step, that is 1."""

    field: str
    steps: tuple[float, ...]  # rising
    copies: tuple[int, ...]

    @classmethod
    def parse(cls, text: str) -> "Repeat":
        field, _, listed = text.rpartition("=")
        steps = [re.fullmatch(r" *(-?\d*\.?\d+):(\d+) *", step) for step in listed.split(",")]
        copies = {float(step[1]): int(step[2]) for step in steps if step}
        if not field or len(copies) < len(steps) or max(copies.values()) > MOST_REPEATS:
            raise UsageError(
                f"--repeat is FIELD=FROM:COPIES,... as in cluster_size=2:2,5:3,1000:1, "
                f"with up to {MOST_REPEATS:,} copies, not {text!r}."
            )
        return cls(field, *zip(*sorted(copies.items()), strict=True))


def load_options(given: Mapping[str, Any], config: str | os.PathLike[str] | None) -> Options:
    """The options in the file `config`, with those that were `given` in place of its own."""
    values = (_read_config(Path(config)) if config else {}) | {
        name: os.fspath(value) if isinstance(value, os.PathLike) else value for name, value in given.items()
    }
    if isinstance(tables := values.get("sources"), dict):
        values["sources"] = {name: checked_struct(table, SourceOptions) for name, table in tables.items()}
    options = checked_struct(values, Options)
    if options.format not in FORMATS:
        raise UsageError(f"There is no format {options.format!r}. {suggest(options.format, FORMATS)}")
    if options.format not in TOKEN_FORMATS:
        if options.eos is not None:
            raise UsageError(f"--eos goes with a --format of tokens: {', '.join(TOKEN_FORMATS)}.")
    elif not options.tokenizer:
        raise UsageError(f"--format {options.format} needs --tokenizer: a hub name or a tokenizer.json.")
    elif options.keep_fields or options.drop_fields:
        raise UsageError(f"--format {options.format} writes no fields, so there are none to keep or drop.")
    return msgspec.structs.replace(options, file_size=options.file_bytes, budget=options.total)


def _read_config(file: Path) -> dict[str, Any]:
    """A TOML file's options. Its relative paths start from its own folder."""
    try:
        values = tomllib.loads(file.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise UsageError(f"Can't read {file}: {error}.") from None

    def placed(path: Any) -> Any:
        if isinstance(path, list):
            return list(map(placed, path))
        is_local = path and isinstance(path, str) and not is_url(path)
        return str(file.parent / os.path.expanduser(path)) if is_local else path

    if isinstance(name := values.get("tokenizer"), str) and (file.parent / name).exists():
        values["tokenizer"] = placed(name)
    if isinstance(tables := values.get("sources"), dict):
        for table in tables.values():
            if isinstance(table, dict) and "path" in table:
                table["path"] = placed(table["path"])
    return values


def _amount(given: float | str, units: Mapping[str, int], rule: str) -> int:
    match = _AMOUNT.fullmatch(re.sub("[_+]", "", str(given).lower()))
    if not match or match[2] not in units or (amount := int(Fraction(match[1]) * units[match[2]])) < 1:
        raise UsageError(f"{rule}, not {given!r}.")
    return amount
