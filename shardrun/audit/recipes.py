"""A finished job's recipe, rebuilt from its record, and the changes that `whatif` tries."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from shardrun.api import UsageError, suggest
from shardrun.api.nested import map_leaves
from shardrun.output.records import JobRecord
from shardrun.recipe.catalog import builtin_stage, is_step_class
from shardrun.recipe.chain import FUNCTION_RULE
from shardrun.recipe.recipe import Entry, Recipe
from shardrun.terminal import one_line


def recipe_of(job: JobRecord, trust: bool) -> Recipe:
    """Rebuild a job's recipe.

    The folder may be someone else's. So without `trust`, it can't have a file run or a server called.
    """
    for table in job.tables:
        objects = [key for key, value in table.items() if _is_object(value)]
        if not table["use"] or objects:
            what = f"The option {table['name']}.{objects[0]}" if objects else f"The stage {table['name']}"
            raise UsageError(
                f"{what} was a Python object given to run(), so it can't be rebuilt from the output folder. "
                'Put it in a file, and name it in a recipe as use = "my_stages.py:name".'
            )
        runs_code = ":" in table["use"]
        if not trust and (runs_code or builtin_stage(table["use"]).calls_server(table)):
            what = f"runs {table['use']}" if runs_code else "sends text and an API key to a server"
            raise UsageError(
                f"The job's stage {table['name']} {one_line(what)}. Pass --trust if the job is your own, "
                "or if you have read its .shardrun/job.json and the code that it names."
            )
    recipe = Recipe.of_tables(job.recipe, job.tables, Path("/"))
    return recipe._replace(entries=tuple(map(_with_infinities, recipe.entries)))


def _with_infinities(entry: Entry) -> Entry:
    """Undo the spelling that JSON gave to an infinite limit."""
    options = dict(entry.options)
    for key, value in options.items():
        if not entry.declares(key) or entry.maker.options[key].takes(float):
            options[key] = map_leaves(lambda leaf: float(leaf) if leaf in ("inf", "-inf") else leaf, value)
    return entry._replace(options=options)


def _is_object(value: object) -> bool:
    """Whether a value stands for a Python object, as `fingerprint.plain` writes it: <Type digest>."""
    return isinstance(value, str) and value[:1] == "<" and value[-1:] == ">" and value[-14:-13] == " "


def without(recipe: Recipe, name: str) -> Recipe:
    """The recipe less STAGE, or with STAGE.RULE (or an edit) turned off."""
    stage, _, rule = name.partition(".")
    entry = recipe.entry(stage)
    if not rule or (rule == FUNCTION_RULE and not is_step_class(entry.maker)):
        return recipe.changed(skip=[stage])
    (named, *_) = entry.build()
    if named.step is None:
        raise UsageError(f"{stage} is a function, and has no rule {rule!r}. Write --without {stage}.")
    known = [known.name for known in named.step.rules] + [edit.name for edit in named.step.edits]
    if rule not in known:
        raise UsageError(f"{stage} has no rule {rule!r}. {suggest(rule, known)}")
    return recipe.with_option(stage, "off", list(dict.fromkeys([*named.step.off, rule])))


class Changes(NamedTuple):
    """The changes that `whatif` is asked to make to a job's recipe."""

    recipe: str | None = None  # in place of the job's
    sets: Iterable[str] = ()
    removed: Iterable[str] = ()
    language: str | None = None
    profiles: str | None = None

    def made_to(self, recipe: Recipe) -> Recipe:
        recipe = Recipe.load(self.recipe) if self.recipe else recipe
        recipe = recipe.changed(self.sets, language=self.language, profiles=self.profiles)
        # Rules first, in case their stage goes too.
        for name in sorted(dict.fromkeys(self.removed), key=lambda name: "." not in name):
            recipe = without(recipe, name)
        return recipe

    def in_words(self) -> list[str]:
        options = "recipe", "language", "profiles"
        named = [f"{name} {value}" for name in options if (value := getattr(self, name))]
        return [*named, *self.sets, *(f"without {name}" for name in self.removed)]
