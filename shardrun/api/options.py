"""A stage's options: declared as annotated class attributes, and checked against their annotations."""

import os
import typing
from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, NamedTuple, TypeVar

import msgspec
from msgspec import Meta

from shardrun.api.errors import UsageError, suggest

_A_FILE = Meta(title="file")
_A_FIELD = Meta(title="field")

Count = Annotated[int, Meta(ge=0)]
Positive = Annotated[int, Meta(ge=1)]
Share = Annotated[float, Meta(ge=0, le=1)]
Ratio = Annotated[float, Meta(ge=0)]
File = Annotated[str, _A_FILE]
"""A path or a model's name. In a recipe file, a path is relative to the recipe."""
Field = Annotated[str, _A_FIELD]
"""A field of the record, by name or dotted path. The reports say so if no record has it."""

REQUIRED: Any = msgspec.NODEFAULT
OFF = "off"  # TOML has no null

SomeStruct = TypeVar("SomeStruct", bound=msgspec.Struct)


class OptionsOf(NamedTuple):
    """In `Annotated[dict[str, Any], OptionsOf(a_stage)]`: a table from which its owner builds that stage."""

    stage: Any


class Option(NamedTuple):
    default: Any
    about: str = ""
    shapes_output: bool = True
    type: Any = Any

    def takes(self, kind: Any) -> bool:
        """Whether `kind` is part of the option's type."""
        return any(part is kind for part in _parts(self.type))

    @property
    def names_files(self) -> bool:
        return self.takes(_A_FILE)

    @property
    def names_fields(self) -> bool:
        return self.takes(_A_FIELD)

    @property
    def shapes_score(self) -> bool:
        return not isinstance(self, _NotInScore)

    @property
    def inner_stage(self) -> Any:
        return next((part.stage for part in _parts(self.type) if isinstance(part, OptionsOf)), None)

    def shaping_part(self, value: Any) -> Any:
        """The value, less those of an inner stage's options that don't shape the output."""
        if not (value and (stage := self.inner_stage)):
            return value
        return {key: inner for key, inner in value.items() if stage.options[key].shapes_output}


class _NotInScore(Option):
    """An option that no score depends on. A new field of Option would change every user's stage's digest."""


def option(
    default: Any = REQUIRED, about: str = "", *, shapes_output: bool = True, shapes_score: bool = True
) -> Any:
    """Declare an option with its help. A rule's limit needs none: a bare default will do.

    An option with `shapes_output=False`, such as a time-out, may change when a job resumes. One with
    `shapes_score=False` may change while a `ScoringStep`'s remembered scores still hold.
    """
    return (Option if shapes_score else _NotInScore)(default, about, shapes_output)


def _parts(annotation: Any) -> Iterator[Any]:
    yield annotation
    for inner in typing.get_args(annotation):
        yield from _parts(inner)


def declared_options(cls: type) -> dict[str, Option]:
    """A class's options in their positional order, with those that it inherits after its own."""
    hints = typing.get_type_hints(cls, include_extras=True)
    options: dict[str, Option] = {}
    for owner in cls.__mro__:
        for name in getattr(owner, "__annotations__", {}):
            if name in options or name.startswith("_") or typing.get_origin(hints[name]) is ClassVar:
                continue
            default = getattr(cls, name, REQUIRED)
            declared = default if isinstance(default, Option) else Option(default)
            options[name] = declared._replace(type=hints[name])
    return options


def _plain(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return sorted(value) if isinstance(value, set | frozenset) else value


def checked(label: str, declared: Option, value: Any) -> Any:
    """`value` as the option's type. One item stands for a list of one, and "off" for None."""
    if declared.type is Any:
        return value
    value = _plain(value)
    parts = list(_parts(declared.type))
    if isinstance(value, str):
        if value == OFF and type(None) in parts:
            return None
        if any(typing.get_origin(part) is tuple for part in parts):
            value = [value]
    try:
        if value != value:
            raise msgspec.ValidationError("Expected a number")
        return msgspec.convert(value, declared.type)
    except msgspec.ValidationError as error:
        choices = [
            choice
            for part in parts
            if typing.get_origin(part) is typing.Literal
            for choice in typing.get_args(part)
        ]
        hint = f" {suggest(str(value), map(str, choices))}" if choices else ""
        raise UsageError(f"{label} can't be {value!r}. {error}.{hint}") from None


def checked_struct(values: Any, kind: type[SomeStruct]) -> SomeStruct:
    """A command's options, given by name, as a struct. An unknown name or a bad value is a UsageError."""
    if isinstance(values, dict) and (unknown := values.keys() - kind.__struct_fields__):
        name = min(unknown)
        raise UsageError(f"There is no option {name!r}. {suggest(name, kind.__struct_fields__)}")
    try:
        return msgspec.convert(values, kind)
    except msgspec.ValidationError as error:
        raise UsageError(f"Bad option: {error}".replace("$.", "")) from None
