"""A recipe: stages by name with their options, from TOML or from Python, and the changes made to it."""

import functools
import inspect
import os
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Self

from shardrun.api import HTML, Step, UsageError, suggest
from shardrun.api.condition import parse_value
from shardrun.api.nested import map_leaves, with_path
from shardrun.api.stage import Composed, PerDocument, in_sequence
from shardrun.recipe import catalog
from shardrun.recipe.chain import NamedStage, named_stages, number_repeats

IF_NEEDED = "if_needed"  # in a [[stage]] that extracts pages: leave it out of a job that has none
# These stand at the top of a recipe, and go to all stages that have them.
_SHARED_OPTIONS = ("language", "profiles", "languages")


class Entry(NamedTuple):
    """One [[stage]]. It is built last, since --set may supply an option that it needs."""

    name: str
    use: str  # a built-in name, or an absolute "file.py:name"; empty for a Python object
    maker: Any  # a Step class, or a function
    options: Mapping[str, Any]

    def declares(self, option: str) -> bool:
        return catalog.is_step_class(self.maker) and option in self.maker.options

    def build(self) -> list[NamedStage]:
        if catalog.is_step_class(self.maker):
            stage = self.maker(**{**self.options, "name": self.name})
        else:
            stage = _bind(self.name, self.maker, self.options)
        chain = list(named_stages(stage))
        return [chain[0]._replace(name=self.name)] if len(chain) == 1 else chain


class Recipe(NamedTuple):
    name: str
    entries: tuple[Entry, ...]

    @classmethod
    def load(cls, name: str | os.PathLike[str]) -> Self:
        """A built-in recipe, or a TOML file."""
        name, builtin = os.fspath(name), catalog.builtin_recipes()
        if name not in builtin and not os.path.exists(name):
            raise UsageError(f"There is no recipe or file {name!r}. {suggest(name, builtin)}")
        try:
            table = tomllib.loads(builtin.get(name) or Path(name).read_text("utf-8-sig"))
        except UnicodeDecodeError:
            raise UsageError(f"The recipe {name} is not UTF-8. Save it as UTF-8.") from None
        except (OSError, tomllib.TOMLDecodeError) as error:
            raise UsageError(f"Can't read the recipe {name}: {error}") from None
        for key in table.keys() - {"stage", *_SHARED_OPTIONS}:
            raise UsageError(f"{name} has the key {key!r} outside any stage. Start each with [[stage]].")
        folder = Path.cwd() if name in builtin else Path(name).absolute().parent
        recipe = cls.of_tables(os.path.basename(name), table.pop("stage", []), folder)
        return recipe._with_shared(table, folder, override=False)

    @classmethod
    def of_tables(cls, name: str, tables: Any, folder: Path) -> Self:
        if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
            raise UsageError(f"In {name}, start each stage with [[stage]], in double brackets.")
        modules = functools.cache(catalog.import_file)
        entries: dict[str, Entry] = {}
        for number, table in enumerate(tables, 1):
            options = dict(table)
            use = options.pop("use", None)
            if not isinstance(use, str):
                raise UsageError(f'Stage {number} of {name} needs a line such as: use = "gopher_quality"')
            file, _, attribute = use.rpartition(":")
            if file:
                path = (folder / Path(file).expanduser()).resolve()
                use, maker = f"{path}:{attribute}", _attribute(modules(path), attribute, file)
            elif use.endswith(".py"):
                raise UsageError(f'Name the stage in the file too: use = "{use}:my_stage"')
            else:
                maker = catalog.builtin_stage(use)
            if isinstance(maker, Step):
                options = {**maker.given, **options}
                maker = type(maker)
            stage = options.pop("name", attribute)
            if not isinstance(stage, str) or not stage or "." in stage:
                raise UsageError(f"Stage {number} of {name} needs a name of text, without dots.")
            if stage in entries and options.get(IF_NEEDED) is True:
                continue  # a built-in recipe was pasted below the user's own extractor
            if stage in entries:
                raise UsageError(f'{name} has two stages named {stage}. Give one its own name = "...".')
            entries[stage] = _anchored(Entry(stage, use, maker, options), folder)
        return cls(name, tuple(entries.values()))

    @classmethod
    def of_stages(cls, stages: Any) -> Self:
        """A recipe of stages that are given as Python objects."""
        listed = tuple(stages) if isinstance(stages, Iterable) else (stages,)
        entries = []
        for named in number_repeats(named_stages(Composed(listed))):
            if named.step:
                maker = type(named.step)
                use = maker.__name__ if catalog.is_builtin(maker) else ""
                entries.append(Entry(named.name, use, maker, named.step.given))
            else:
                entries.append(
                    Entry(named.name, "", named.stage if named.keeps_state else PerDocument(named.stage), {})
                )
        return cls("Python", tuple(entries))

    def entry(self, name: str) -> Entry:
        entries = {entry.name: entry for entry in self.entries}
        if name not in entries:
            raise UsageError(f"The recipe {self.name} has no stage {name!r}. {suggest(name, entries)}")
        return entries[name]

    def with_option(self, stage: str, option: str, value: Any) -> Self:
        """The recipe with one option of a stage set. `option` may be a dotted path into a table."""
        old = self.entry(stage)
        new = _anchored(old._replace(options=with_path(old.options, option.split("."), value)), Path.cwd())
        return self._replace(entries=tuple(new if entry is old else entry for entry in self.entries))

    def _with_shared(self, options: Mapping[str, Any], folder: Path, override: bool) -> Self:
        """The recipe with each of these options given to every stage that has it."""
        entries = []
        for entry in self.entries:
            declared = {key: value for key, value in options.items() if entry.declares(key)}
            shared = _anchored(entry._replace(options=declared), folder).options
            merged = {**entry.options, **shared} if override else {**shared, **entry.options}
            entries.append(entry._replace(options=merged))
        return self._replace(entries=tuple(entries))

    def changed(
        self,
        sets: Iterable[str] = (),
        skip: Iterable[str] = (),
        language: str | None = None,
        profiles: str | os.PathLike[str] | None = None,
    ) -> Self:
        """The recipe after --language and --profiles, --set and --skip, in that order."""
        sets, skip = ([given] if isinstance(given, str) else given for given in (sets, skip))
        if profiles and not any(entry.declares("profiles") for entry in self.entries):
            raise UsageError(f"No stage of the recipe {self.name} reads --profiles.")
        shared = {"language": language, "profiles": profiles and os.fspath(profiles)}
        recipe = self._with_shared({key: value for key, value in shared.items() if value}, Path.cwd(), True)
        for assignment in sets:
            target, equals, value = assignment.partition("=")
            stage, dot, option = target.strip().partition(".")
            if not (equals and dot):
                raise UsageError(
                    f"--set takes STAGE.OPTION=VALUE, as in gopher_quality.min_words=30; not {assignment!r}."
                )
            recipe = recipe.with_option(stage, option, parse_value(value))
        skipped = {self.entry(name).name for name in skip}
        return recipe._replace(entries=tuple(entry for entry in recipe.entries if entry.name not in skipped))

    def for_pages(self, has_pages: bool) -> Self:
        """The recipe with each `if_needed` extractor either left out, or made an ordinary stage."""
        entries = []
        for entry in self.entries:
            options = dict(entry.options)
            is_extractor = catalog.is_step_class(entry.maker) and HTML in entry.maker.extracts
            if not isinstance(if_needed := is_extractor and options.pop(IF_NEEDED, False), bool):
                raise UsageError(f"{entry.name}.{IF_NEEDED} must be true or false.")
            if has_pages or not if_needed:
                entries.append(entry._replace(options=options))
        return self._replace(entries=tuple(entries))

    def build(self) -> tuple[NamedStage, ...]:
        """The chain of stages. It is the one for text, unless `for_pages` has said otherwise."""
        chain = [named for entry in self.for_pages(False).entries for named in entry.build()]
        stages = in_sequence(named.stage for named in chain)
        return number_repeats(named._replace(stage=stage) for named, stage in zip(chain, stages, strict=True))


def _attribute(module: Any, name: str, file: str) -> Any:
    stages = {key: value for key, value in vars(module).items() if callable(value)}
    if name not in stages:
        raise UsageError(f"{file} has no stage {name!r}. {suggest(name, stages)}")
    return stages[name]


def _anchored(entry: Entry, folder: Path) -> Entry:
    """The entry with its paths made absolute. What isn't a path there may be a model's name."""

    def anchor(value: Any) -> Any:
        path = os.path.join(folder, os.path.expanduser(value)) if value and isinstance(value, str) else ""
        return os.path.normpath(path) if os.path.exists(path) else value

    files = {key for key in entry.options if entry.declares(key) and entry.maker.options[key].names_files}
    anchored = {key: map_leaves(anchor, entry.options[key]) for key in files}
    return entry._replace(options={**entry.options, **anchored})


def _bind(name: str, function: Any, options: Mapping[str, Any]) -> Any:
    """Bind a function's options, which are its keyword parameters after the documents."""
    if isinstance(function, PerDocument):
        return PerDocument(_bind(name, function.stage, options))
    signature = inspect.signature(function)
    try:
        signature.bind(iter(()), **options)
    except TypeError as error:
        known = list(signature.parameters)[1:]
        hints = [suggest(key, known) for key in options if key not in known]
        raise UsageError(" ".join([f"{name} can't be called on documents: {error}.", *hints[:1]])) from None
    return functools.partial(function, **options) if options else function
