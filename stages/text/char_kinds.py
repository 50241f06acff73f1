"""A text with each character replaced by its kind, from which any census of it can be taken."""

import unicodedata

from . import scripts
from .translation import Translation

LETTER = "a"  # or a digit, or a mark such as a vowel sign, in any script but the next three
HAN = "H"
KANA = "K"
UNMARKED = "T"  # Thai and Lao, which mark the end of neither words nor sentences
SENTENCE_END = "."
SYMBOL = "#"
BLANK = " "
LINE_FEED = "\n"

_SENTENCE_ENDS = frozenset(".!?…‼⁇⁈⁉。．！？｡।॥؟۔։።፧။។៕།᠃᙮᱾꯫")
_SCRIPTS = {scripts.HAN: HAN, scripts.KANA: KANA, **dict.fromkeys(scripts.UNPUNCTUATED, UNMARKED)}


def in_word(char: str) -> bool:
    """Whether this is a letter, a digit or a combining mark, other than an emoji's style selector."""
    return unicodedata.category(char)[0] in "LNM" and char not in "\ufe0e\ufe0f"


def kind_of(char: str) -> str:
    if char.isspace():
        return LINE_FEED if char == "\n" else BLANK
    if not in_word(char):
        return SENTENCE_END if char in _SENTENCE_ENDS else SYMBOL
    return _SCRIPTS.get(scripts.script_of_char(char), LETTER)


kinds_of = Translation(kind_of)
