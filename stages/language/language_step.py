"""The bases of stages whose rules depend on the language.

A stage for several languages keeps a copy of itself for each, built as a job for that language alone would
build it. The copy measures the document, and its limits go with the finding.
"""

import functools
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from shardrun.api import Doc, File, Finding, Resources, Step, option

from ..text.analysis import Analysis
from ..text.scripts import script_of
from ..text.segmenters import require_segmenters
from ..text.tokenizers import analyzer_for
from .document_language import language_of, stated_language
from .fineweb_2_files import PUBLISHER
from .language_codes import Language, checked_language, tags_in
from .profiles import Profile, Profiles

_VARYING = Profile({})
_MOST_COPIES = 4096  # more than any model has labels; a record's own field could hold anything


class ProfiledStep(Step):
    """The base of stages that take defaults from language profiles."""

    profiles: File | None = option(
        None, "FineWeb-2's files: a folder, an archive, or huggingface/fineweb-2 to fetch them."
    )
    languages: dict[str, dict[str, Any]] = option({}, "Profiles of your own, by language.")

    @functools.cached_property
    def all_profiles(self) -> Profiles:
        return Profiles(self.profiles, self.languages)

    def varying_limits(self) -> set[str]:
        """The stage's limits that may differ by language, and that aren't given."""
        return self.all_profiles.varying_limits() & self.options.keys() - self.given.keys()

    def varying_rules(self) -> Iterable[str]:
        limits = self.varying_limits()
        return [
            rule.name for rule in self.rules if {rule.min, rule.max} & limits and rule.name not in self.off
        ]

    def language_for(self, later: "LanguageStep") -> str | None:
        """The `language` that this stage gives a later one, if it gives any."""
        return None


class LanguageStep(ProfiledStep):
    """The base of stages that count words or sentences. `self.analyze(doc)` is shared among them."""

    language: str = option(
        "en",
        "The text's language, such as de or srp_Cyrl. With several, or auto, each document's own. "
        "The default is what an earlier lang_filter keeps.",
    )
    structure: bool = option(
        False, "Judge the prose alone, and spare code, formulas, tables, headings and lists."
    )

    def measure_in_language(self, doc: Doc) -> Finding:
        """For subclasses, in place of `measure`: measure a document by `self.profile`."""
        raise NotImplementedError

    def judged(self, doc: Doc) -> Analysis:
        """The text that the rules measure: all of it, or with `structure` its prose."""
        return self.analyze(doc).prose if self.structure else self.analyze(doc)

    @functools.cached_property
    def _tags(self) -> tuple[str, ...]:
        return tags_in(self.language)

    @functools.cached_property
    def profile(self) -> Profile:
        if self.profiles == PUBLISHER:  # building a stage fetches nothing, so its copies will read the files
            return _VARYING
        found = [self.all_profiles.find(tag) for tag in self._tags]
        return found[0] if len(found) == 1 and found[0] else _VARYING

    @functools.cached_property
    def varies(self) -> bool:
        """Whether the profile depends on the document: on its language, or on its script."""
        return self.profile is _VARYING

    def defaults(self) -> Mapping[str, Any]:
        limits = {name: limit for name, limit in self.profile.limits.items() if name in self.options}
        return limits | dict.fromkeys(self.varying_limits())

    def varying_limits(self) -> set[str]:
        return super().varying_limits() if self.varies else set()

    def after(self, earlier: Sequence[Step]) -> Self:
        given = (step.language_for(self) for step in reversed(earlier) if isinstance(step, ProfiledStep))
        language = next(filter(None, given), self.language)
        if language == self.language:
            return self
        step = self.with_options(language=language)
        return self if not step.varies and step.profile == self.profile else step  # as for "eng"

    def prepare(self) -> Iterable[Path]:
        self.ready()  # names a missing extra early, and lets forked workers share the tables
        if self.varies:
            named = [self._in_language(tag) for tag in self._tags]
            if not named or any(step.varies for step in named):
                require_segmenters()
            codes = [checked_language(tag).code for tag in self._tags]
            for tag in self.all_profiles.tags(codes):  # so that no profile is refused halfway through a job
                self._in_language(tag)
            for step in named:
                step.ready()
        return self.all_profiles.files.paths()

    def load(self, resources: Resources) -> None:
        self.analyze = analyzer_for(self.profile.tokenizer, self.profile.sentence_marks)
        self._served_scripts: tuple[str | None, ...] = ()  # `self.profile` is for these
        if not self.varies:  # a model may still name another script, as in hin_Latn
            self._served_scripts = (None, *self.all_profiles.scripts(checked_language(self._tags[0]).code))
        self._copy_for = functools.lru_cache(_MOST_COPIES)(
            lambda language: self._in_language(language.tag).ready(resources)
        )

    def measure(self, doc: Doc) -> Finding:
        if doc.meta.get("lang_script") in self._served_scripts:  # never, if the profile varies
            return self.measure_in_language(doc)
        language = self._language_of(doc)
        step = self._copy_for(language)
        if step.varies:
            step = self._copy_for(Language(language.code, script_of(doc.text)))
        finding = step.measure_in_language(doc)
        finding.checks = step.checks
        if len(self._tags) != 1 and "lang_conf" not in doc.meta:  # no lang_filter has told the report
            finding.notes = language.notes()
        return finding

    def _in_language(self, tag: str) -> Self:
        return self.with_options(language=tag, profiles=self.all_profiles.files.local_path)

    def _language_of(self, doc: Doc) -> Language:
        if len(self._tags) != 1:
            return language_of(doc)
        language, stated = checked_language(self._tags[0]), stated_language(doc)
        return stated if stated and stated.code == language.code and not language.script else language
