"""Whitespace-separated words. A script without spaces is segmented first."""

import functools
import re
from collections.abc import Callable

from shardrun.api import Doc

from ..language.language_step import LanguageStep
from ..text.splitting import FILLER, GAP, Splitter

_IN_WORD = re.compile(r"\w").match

Role = Callable[[str], tuple[str, int]]


class WordStep(LanguageStep):
    """The base of stages whose words are `text.split()`, after segmenting a script that has no spaces."""

    def segmented(self, text: str) -> str:
        return self.analyze.segment(text) if self.analyze.segment else text

    def segmented_text(self, doc: Doc) -> str:
        """A document's text, which is segmented only once for all the stages."""
        return self.analyze(doc).segmented if self.analyze.segment else doc.text

    def splitter(self, role_of: Role) -> Splitter:
        """A splitter at whitespace, for segmented texts. `role_of` describes the other characters."""
        return spaced_splitter(role_of, is_segmented=bool(self.analyze.segment))


def as_it_is(char: str) -> tuple[str, int]:
    return char, 0


@functools.cache
def spaced_splitter(role_of: Role, is_segmented: bool) -> Splitter:
    def with_gaps(char: str) -> tuple[str, int]:
        hashed, flags = (char, GAP) if char.isspace() else role_of(char)
        # Segmenting sets punctuation apart, which elsewhere is part of a word and so isn't counted.
        return hashed, flags | FILLER * (is_segmented and not _IN_WORD(char))

    return Splitter(with_gaps)
