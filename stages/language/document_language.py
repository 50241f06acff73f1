"""A document's language: as `lang_filter` or its record gives it, or else as the built-in model finds it."""

import functools
from typing import TYPE_CHECKING

from shardrun.api import Doc, lookup

from .language_codes import Language, is_language_tag, parse_language
from .vote import UNDETERMINED

if TYPE_CHECKING:
    from .identifier import Identifier

# Ours, and then those of FineWeb and datatrove. Each has its script beside it, as KEY_script.
_KEYS = ("lang", "language", "metadata.language")


def stated_language(doc: Doc) -> Language | None:
    for key in _KEYS:
        if isinstance(code := lookup(doc, key), str):
            script = lookup(doc, f"{key}_script")
            if language := _language(code, script if isinstance(script, str) else None):
                return language
    return None


def language_of(doc: Doc) -> Language:
    if language := stated_language(doc):
        return language
    ranking = _identifier().rank(doc.text, 1)
    return ranking[0][0] if ranking else Language(UNDETERMINED)


@functools.lru_cache(maxsize=4096)
def _language(code: str, script: str | None) -> Language | None:
    if code == UNDETERMINED and not script:
        return None
    if script and is_language_tag(with_script := f"{code}_{script}"):
        return parse_language(with_script)
    return parse_language(code) if is_language_tag(code) else None


@functools.cache
def _identifier() -> "Identifier":
    from .identifier import open_identifier  # most jobs never need it here

    return open_identifier("langid", "", stop_when_sure=True)
