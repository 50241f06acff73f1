"""What the rules need to know about each language: its words, its stop words and its limits.

A profile is made of layers, of which the later ones win: the built-in table of the language or else of its
script (profiles.toml), the language's file among FineWeb-2's, and the recipe's own table.
"""

import functools
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from shardrun.api import Count, Ratio, Share, UsageError, suggest
from shardrun.api.options import Option, checked

from ..text.scripts import LATIN
from ..text.tokenizers import TokenizerName
from .fineweb_2_files import FineWeb2Files
from .language_codes import Language, checked_language

REPEATED_NGRAM_LIMITS = tuple(f"max_duplicated_{n}_n_grams" for n in range(5, 11))
# A limit has the name of the option that it is the default of.
LIMITS: dict[str, Any] = {
    "min_conf": Share | None,
    "min_words": Count | None,
    "min_mean_word_len": Ratio | None,
    "max_mean_word_len": Ratio | None,
    "min_alpha_words": Share | None,
    "max_dup_line_frac": Share | None,
    **{f"max_top_{n}_gram": Ratio | None for n in range(2, 5)},
    **dict.fromkeys(REPEATED_NGRAM_LIMITS, Share | None),
    "min_sentences": Count | None,
    "short_line_length": Count,
    "min_line_punct_ratio": Share | None,
    "max_list_ratio": Ratio | None,
}
_KEYS = LIMITS | {
    "name": str,
    "stop_words": tuple[str, ...],
    "tokenizer": TokenizerName,
    "sentence_marks": str,
    "marks_sentences": bool,
    "ngram_allowance": Ratio,
}
_SAME_SCRIPT = {"Hans": "Hani", "Hant": "Hani", "Kore": "Hang"}

Table = Mapping[str, Any]


class Profile(NamedTuple):
    limits: Table
    stop_words: tuple[str, ...] = ()  # with none, the rule on stop words doesn't apply
    tokenizer: TokenizerName = "general"
    sentence_marks: str = ""  # beyond those of Unicode
    marks_sentences: bool = True  # if not, the rules on sentences and on the ends of lines don't apply
    ngram_allowance: float = 1  # multiplies Gopher's limits on repeated n-grams, where `limits` has none


@functools.cache
def built_in() -> dict[str, Table]:
    """The tables of profiles.toml: by language, by script, "usual" and "unlisted"."""
    tables = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return {key: _with_word_list(table) for keys, table in tables.items() for key in keys.split()}


class Profiles:
    """The profiles of all languages, given FineWeb-2's files or not, and a recipe's own tables."""

    def __init__(self, files: str | None, own: Mapping[str, Table]) -> None:
        self.files = FineWeb2Files(files)
        self._own = {checked_language(tag): _checked_table(tag, table) for tag, table in own.items()}

    def find(self, tag: str) -> Profile | None:
        """A language's profile. None if the tag names no script, and the profile depends on it."""
        code, script = checked_language(tag)
        table = built_in().get(tag) or built_in().get(code, {})
        scripts = [_SAME_SCRIPT.get(script, script)] if script else self.scripts(code)
        found = [self._layered(Language(code, script), table) for script in scripts]
        return found[0] if found and found.count(found[0]) == len(found) else None

    def scripts(self, code: str) -> list[str]:
        """The scripts in which a language has a table or a file."""
        own = [language.script for language in self._own if language.code == code and language.script]
        return sorted({*_scripts_of(built_in().get(code, {})), *self.files.scripts(code), *own})

    def tags(self, codes: Iterable[str] = ()) -> list[str]:
        """A tag for each script of these languages; by default, of all that have a table or a file."""
        listed = (code for code, table in built_in().items() if "name" in table)
        codes = sorted(codes or {*listed, *self.files.codes(), *(language.code for language in self._own)})
        return [Language(code, script).tag for code in codes for script in self.scripts(code) or [LATIN]]

    def varying_limits(self) -> set[str]:
        """The limits that may differ from one language to the next."""
        tables = *built_in().values(), *self._own.values(), self.files.limits
        return {key for table in tables for key in table if key in LIMITS} | {*REPEATED_NGRAM_LIMITS}

    def _layered(self, language: Language, own_built_in: Table) -> Profile:
        tables = built_in()
        if language.script not in _scripts_of(own_built_in):
            own_built_in = {**tables["unlisted"], **tables.get(language.script or "", {})}
        table = {
            **tables["usual"],
            **own_built_in,
            **self.files.table(language),
            **self._own.get(Language(language.code), {}),
            **self._own.get(language, {}),
        }
        limits = {key: value for key, value in table.items() if key in LIMITS}
        return Profile(limits, **{key: table[key] for key in Profile._fields if key in table})


def _scripts_of(table: Table) -> list[str]:
    return table.get("scripts", LATIN).split() if table else []


def _with_word_list(table: Table) -> Table:
    words = table.get("stop_words")
    return {**table, "stop_words": tuple(words.split())} if isinstance(words, str) else table


def _checked_table(tag: str, table: Table) -> Table:
    for key in table.keys() - _KEYS.keys():
        raise UsageError(f"The profile languages.{tag} has no key {key!r}. {suggest(key, _KEYS)}")
    return {
        key: checked(f"languages.{tag}.{key}", Option(None, type=_KEYS[key]), value)
        for key, value in _with_word_list(table).items()
    }
