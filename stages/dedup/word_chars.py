"""What each character is to a word, for shingles. No language need be known."""

import re
import unicodedata

from ..text.normal_forms import may_compose, normalized
from ..text.scripts import is_unspaced

# A GAP ends a word, LETTERs join into one, and a character that stands ALONE is a word by itself.
# A MARK belongs to the character before it, and what is INVISIBLE is ignored.
# In passages only, letters of the kind UNTIL_MARK join into a word that the next MARK ends.
GAP, LETTER, ALONE, MARK, INVISIBLE, UNTIL_MARK = range(1, 7)

_FINAL_VOWELS = "ะาำະາຳ"  # of Thai and Lao: letters that follow their consonant, as marks do
_ACCENT = re.compile("[\u0300-\u036f]")
# Soft hyphens, zero-width spaces and joiners, marks of direction, fillers and variation selectors.
_INVISIBLE = re.compile(
    "[\u00ad\u034f\u061c\u115f\u180b-\u180f\u200b-\u200f\u202a-\u202e\u2060-\u206f\u3164\ufe00-\ufe0f\ufeff"
    "\uffa0\U000e0000-\U000e01ef]"
)
_NUMBER = re.compile(r"\d+(?:[.,،٫⎖⎗⎘]\d+)?")


def describe(char: str) -> tuple[int, str, bool]:
    """A character's kind, its case-folded form, and whether NFC might change a text that has it."""
    return _kind(char, unicodedata.category(char)), char.casefold(), may_compose(char)


def _kind(char: str, category: str) -> int:
    if category[0] in "PZ" or category == "Cc":
        return GAP
    if category == "Cf" or _INVISIBLE.match(char):
        return INVISIBLE
    if category[0] == "M":
        return MARK
    if category[0] == "S":  # ASCII's symbols are punctuation, but an emoji or a formula's sign says something
        return GAP if char.isascii() else ALONE
    return ALONE if is_unspaced(char) else LETTER


def kind_in_passage(char: str) -> int:
    """A character's kind where only blanks separate words, so punctuation and symbols count as letters."""
    if char.isspace():
        return GAP
    kind = _kind(char, unicodedata.category(char))
    if kind in (MARK, INVISIBLE):
        return kind
    if not is_unspaced(char):
        return LETTER
    if unicodedata.east_asian_width(char) != "N":  # Chinese and Japanese, whose words are short
        return ALONE
    return MARK if char in _FINAL_VOWELS else UNTIL_MARK


def without_invisible(text: str) -> str:
    return text if text.isascii() else _INVISIBLE.sub("", text)


def with_numbers_folded(text: str) -> str:
    """Replace each number, in any script and with any decimals, by 0."""
    return _NUMBER.sub("0", text)


def without_accents(text: str) -> str:
    """Remove the marks of Latin, Greek and Cyrillic letters. Other scripts' marks are vowels, and stay."""
    return text if text.isascii() else _ACCENT.sub("", normalized("NFD", text))
