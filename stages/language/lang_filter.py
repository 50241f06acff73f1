import functools
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from shardrun.api import Doc, File, Finding, Label, Positive, Resources, Rule, Share, UsageError, option
from shardrun.api.rules import Check

from ..text.scripts import LATIN, TOLD_BY_LETTERS, script_of
from ..text.segmenters import has_segmenters
from .identifier import open_identifier
from .language_codes import AUTO, Language, is_language_tag, parse_language, tags_in
from .language_step import LanguageStep, ProfiledStep
from .vote import UNDETERMINED

_NO_GUESS = (Language(UNDETERMINED), 0.0)
_NO_LANGUAGE = "zxx"  # a model's label for text such as code or rows of figures
_LISTED_LANGUAGES = 30
_BIBLICAL_HEBREW = "hbo"
_IN_HEBREW_SCRIPT = frozenset((_BIBLICAL_HEBREW, "he", "yi"))
_VOWEL_POINTS = re.compile("[\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7]")


class lang_filter(ProfiledStep):
    """Keep documents in the given languages.

    It records `lang` and `lang_conf`, and `lang_script` from a model that names scripts, as GlotLID does.
    Later stages judge each document that it keeps by the rules of that document's language.
    """

    min_conf: Share | None = 0.65
    langs: tuple[str, ...] | None = option(
        ("en",), "The languages to keep, such as de, deu or srp_Cyrl; 'off' keeps any."
    )
    model: File = option(
        "stopwords", "stopwords, langid, lid.176, glotlid, or a fastText model's path or hf://ORG/REPO/FILE."
    )
    top_k: Positive = option(1, "Above 1, record this many languages and their scores as `lang_top`.")
    language: str | None = option(
        None, "The default for `langs`: de, de,zh or auto. If it isn't English, `model` defaults to langid."
    )
    ignore_vowel_points: bool = option(
        False, "Identify Hebrew script without its vowel points. The default is true with langid."
    )
    stop_when_sure: bool = option(
        False, "Read 300 characters first, and no more if they give 0.999. The default is true with langid."
    )

    rules = (
        Rule("other_language", "Text in another language, or in none that can be told.", "other_language"),
        Rule(
            "low_confidence",
            "Mixed, garbled or short text whose language is in doubt.",
            "confidence",
            min="min_conf",
        ),
    )
    labels = (Label("language", "The likeliest language of each document."),)

    def defaults(self) -> Mapping[str, Any]:
        defaults: dict[str, Any] = dict.fromkeys(self.varying_limits())
        if self.language:
            # The other languages share so many stop words that their vote seldom reaches `min_conf`.
            model = "stopwords" if parse_language(self.language).code == "en" else "langid"
            defaults |= {"langs": tags_in(self.language) or None, "model": model}
        chosen = {"langs": self.langs, "model": self.model} | defaults | self.given
        is_langid = chosen["model"] == "langid"
        # langid takes any Hebrew with vowel points for Biblical Hebrew.
        ignores_points = is_langid and _BIBLICAL_HEBREW not in (chosen["langs"] or ())
        return defaults | {"ignore_vowel_points": ignores_points, "stop_when_sure": is_langid}

    def validate(self) -> None:
        if self.langs == ():
            raise UsageError(f"{self.name}.langs is empty. Name a language, or set it to 'off' to keep any.")
        if self.model == "stopwords":  # the others' languages are in their files, which `prepare` opens
            self.load(Resources())

    def language_for(self, later: LanguageStep) -> str | None:
        """The languages kept, unless the later stage was given another `language` than this stage was."""
        if later.given.get("language", self.language) != self.language:
            return None
        drops_others = self.drop and "other_language" not in self.off
        if drops_others and self.langs:
            return ",".join(self.langs) if all(map(is_language_tag, self.langs)) else AUTO
        if self.language == AUTO:
            return AUTO
        # Any language gets through. One set of rules stays if it was asked for, or if the model knows few.
        has_one_language = len(self.langs or ()) <= 1 and (self.language or self.model == "stopwords")
        return self.language if has_one_language or not has_segmenters() else AUTO

    def prepare(self) -> Iterable[Path]:
        self.load(Resources())
        codes = [parse_language(tag).code for tag in self.langs or () if is_language_tag(tag)]
        for tag in self.all_profiles.tags(codes) if self._varies else ():
            self.all_profiles.find(tag)  # so that no file is refused halfway through a job
        return [*self._identifier.files, *self.all_profiles.files.paths()]

    def load(self, resources: Resources) -> None:
        self._identifier = open_identifier(self.model, self.name, self.stop_when_sure)
        known = {*self._identifier.languages, _NO_GUESS[0]}
        if self.langs is None:
            self._wanted = {one for one in known if one.code != _NO_LANGUAGE or self.language != AUTO}
        else:
            self._wanted = {one for tag in self.langs for one in self._named(tag, known)}
        self._wanted_scripts = {one.code for one in self._wanted - known}  # that the model doesn't name
        self._varies, self._checks_of = bool(self.varying_limits()), functools.cache(self._checks_in)

    def _named(self, tag: str, known: set[Language]) -> list[Language]:
        code, script = parse_language(tag)
        scripts = [language for language in known if language.code == code]
        if named := [language for language in scripts if script in (None, language.script)]:
            return named
        # If the model names no scripts, the text must show which it is in.
        if Language(code) in known and script in TOLD_BY_LETTERS:
            return [Language(code, None if self.all_profiles.scripts(code) == [script] else script)]
        codes = sorted({language.code for language in self._identifier.languages})
        if scripts:
            remedy = f"Ask for {code!r}, without a script."
        else:
            some = f"{len(codes):,} languages" if len(codes) > _LISTED_LANGUAGES else ", ".join(codes)
            remedy = f"It knows {some}. Give an ISO 639 code, such as 'de' or 'deu'"
            wider = {"stopwords": "langid", "glotlid": None}.get(self.model, "glotlid")
            remedy += f", or use a model that knows more: --set {self.name}.model={wider}." if wider else "."
        raise UsageError(f"{self.name}: the model {self.model} doesn't know the language {tag!r}. {remedy}")

    def _checks_in(self, language: Language) -> tuple[Check, ...] | None:
        """The checks with a language's own `min_conf`. None if that depends on a script that isn't named."""
        tag = language.tag if is_language_tag(language.tag) else Language(UNDETERMINED, LATIN).tag
        if (profile := self.all_profiles.find(tag)) is None:
            return None
        least = profile.limits.get("min_conf", self.options["min_conf"].default)
        return self.with_options(min_conf=least).checks

    def measure(self, doc: Doc) -> Finding:
        text = doc.text
        ranking = self._identifier.rank(text, self.top_k)
        if ranking and ranking[0][0].code in _IN_HEBREW_SCRIPT and self.ignore_vowel_points:
            ranking = self._identifier.rank(_VOWEL_POINTS.sub("", text), self.top_k)
        language, confidence = ranking[0] if ranking else _NO_GUESS
        notes: dict[str, Any] = {"lang": language.code, "lang_conf": confidence}
        if language.script:
            notes["lang_script"] = language.script
        if self.top_k > 1:
            notes["lang_top"] = [
                {"lang": guess.code, "conf": score} | ({"script": guess.script} if guess.script else {})
                for guess, score in ranking[: self.top_k]
            ]
        is_wanted = language in self._wanted or (
            language.code in self._wanted_scripts and Language(language.code, script_of(text)) in self._wanted
        )
        checks = self._checks_of(language) if self._varies else self.checks
        if checks is None:
            checks = self._checks_of(Language(language.code, script_of(text)))
        return Finding(
            {"other_language": not is_wanted, "confidence": confidence},
            labels={"language": language.code},
            notes=notes,
            detail={"lang": language.code},
            checks=checks,
        )
