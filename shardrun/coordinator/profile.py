"""`profile`: a job that measures every rule on every document, and writes the measures and no text."""

import os
from collections.abc import Iterable
from typing import Any, cast

from shardrun.api import Stage, UsageError
from shardrun.coordinator.run import chosen_recipe, run
from shardrun.plan.inputs import Paths
from shardrun.recipe.catalog import builtin_stage, is_step_class
from shardrun.recipe.recipe import Entry, Recipe
from shardrun.report.profile import Profile
from shardrun.terminal import some, tell

_OF_CLEANED_OUTPUT = ("keep_fields", "drop_fields", "output_format", "split_by")


def profile(
    inputs: Paths,
    out: str | os.PathLike[str],
    stages: Iterable[Stage | type] | None = None,
    *,
    recipe: str | os.PathLike[str] | None = None,
    set: Iterable[str] = (),
    skip: Iterable[str] = (),
    language: str | None = None,
    profiles: str | os.PathLike[str] | None = None,
    **options: Any,
) -> Profile:
    """Measure `inputs` into the folder `out`, or finish doing so, and return the report.

    The arguments and the exceptions are those of `shardrun.run`.
    """
    if unfit := options.keys() & _OF_CLEANED_OUTPUT:
        raise UsageError(
            f"profile() has no option {min(unfit)!r}: it writes measures, and always as Parquet."
        )
    given = chosen_recipe(recipe, stages)
    measured = _with_language(_measurable(given.changed(set, skip, language, profiles)))
    return cast(Profile, run(inputs, out, recipe=measured, output_format="parquet", profile=True, **options))


def _measurable(recipe: Recipe) -> Recipe:
    """The recipe without its functions and its corpus-wide stages."""
    left_out = [
        entry.name for entry in recipe.entries if not is_step_class(entry.maker) or entry.maker.corpus_wide
    ]
    if left_out:
        tell(f"Leaving out {some(left_out)}: functions and deduplication have no measure for a document.")
    return recipe.changed(skip=left_out)


def _with_language(recipe: Recipe) -> Recipe:
    """The recipe with a stage that names each document's language, after its extractors, if it has none."""
    identifier, entries = builtin_stage("lang_filter"), list(recipe.entries)
    if not any(entry.maker is identifier for entry in entries):
        # The rules stay those of a job with this recipe, which wouldn't follow the new stage's labels.
        entries = [
            entry._replace(options={"language": "en", **entry.options})
            if entry.declares("languages")
            else entry
            for entry in entries
        ]
        options = {"model": "langid", "langs": None, "min_conf": None, "off": ["other_language"]}
        place = max((place for place, entry in enumerate(entries, 1) if entry.maker.extracts), default=0)
        entries.insert(place, Entry("language_id", "lang_filter", identifier, options))
    return recipe._replace(entries=tuple(entries))
