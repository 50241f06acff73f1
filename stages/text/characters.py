"""The traits of a character, as the tokenizer and the line rules see it. Each is asked for once."""

import bisect
import types
import unicodedata
from collections.abc import Callable
from typing import cast

from . import analysis

# As plain numbers, since arithmetic on an enum is slow.
Trait = cast(
    type[analysis.Trait],
    types.SimpleNamespace(**{name: int(bit) for name, bit in analysis.Trait.__members__.items()}),
)


def _any_of(ranges: str) -> Callable[[str], bool]:
    """A test for these code points and ranges, in hexadecimal and in order."""
    spans = [span.split("-") for span in ranges.split()]
    edges = [edge for span in spans for edge in (int(span[0], 16), int(span[-1], 16) + 1)]
    return lambda char: bisect.bisect_right(edges, ord(char)) % 2 == 1


_SENTENCE_MARKS = _any_of(
    "21 2E 3F 589 61F 6D4 700-702 7F9 964-965 104A-104B 1362 1367-1368 166E 1735-1736 1803 1809 1944-1945 "
    "1AA8-1AAB 1B5A-1B5B 1B5E-1B5F 1C3B-1C3C 1C7E-1C7F 203C-203D 2047-2049 2E2E 2E3C 3002 A4FF A60E-A60F "
    "A6F3 A6F7 A876-A877 A8CE-A8CF A92F A9C8-A9C9 AA5D-AA5F AAF0-AAF1 ABEB FE52 FE56-FE57 FF01 FF0E FF1F "
    "FF61 10A56-10A57 11047-11048 110BE-110C1 11141-11143 111C5-111C6 111CD 111DE-111DF 11238-11239 "
    "1123B-1123C 112A9 1144B-1144C 115C2-115C3 115C9-115D7 11641-11642 1173C-1173E 11A42-11A43 11A9B-11A9C "
    "11C41-11C42 16A6E-16A6F 16AF5 16B37-16B38 16B44 1BC9F 1DA88"
)
# These end a line for FineWeb, but no sentence for spaCy.
_RARER_SENTENCE_MARKS = _any_of(
    "61D-61E 837 839 83D-83E 17D4-17D6 17D9-17DA 1B7D-1B7E 2E53-2E54 10F55-10F59 10F86-10F89 11944 11946 "
    "11EF7-11EF8 11F43-11F44 16E98"
)
# With control characters and sentence marks, what Gopher's word count takes for punctuation.
_SYMBOLS = "\"#$%&'()*+,-/:;<=>@[\\]^_`{|}~«´»–—’“”„…∶━►、\u3008\u3009《》「」【】％（），１：；～"

_PUNCTUATION = "!#&()*,:;<>?[]_{}¡·¿…،؛؟٪۔।、。！，：；？～"
_QUOTES = "\"',`«´»‘’‚“”„\u2329\u232a⟦⟧\u3008\u3009《》「」『』【】〔〕（）"
CURRENCY_SIGNS = "$£¥฿﷼" + "".join(map(chr, range(0x20A0, 0x20C0)))

# spaCy's English rules know the letters of some scripts only, and the pictures of Unicode 11.
_CASED_LETTERS = _any_of(
    "41-5A 61-7A C0-D6 D8-F6 F8-1BF 1C4-2AF 386 388-38A 38C 38E-38F 391-3A9 3AC-3AF 3B1-3C9 3CC-3CE 400-401 "
    "403-40A 40C-40D 410-451 453-45A 45C-45D 490-491 496-497 4A2-4A3 4AE-4AF 4BA-4BB 4D8-4D9 4E8-4E9 "
    "1D00-1D25 1D6B-1D77 1D79-1D9A 1E00-1EFF 2C60-2C7B 2C7E-2C7F A722-A76F A771-A787 A78B-A78E A790-A7B9 "
    "A7FA AB30-AB5A AB60-AB64 FF21-FF3A FF41-FF5A"
)
_UNCASED_LETTERS = _any_of(
    "591-5F4 620-64A 66E-6D5 6E5-6FF 750-77F 8A0-8BD 900-9FF B80-CFF D80-DFF 1100-137F 2E80-2FDF 2FF0-30FF "
    "31C0-31EF 3200-4DBF 4E00-9FFF AC00-D7AF F900-FAFF FB1D-FBB1 FBD3-FD3D FD50-FDC7 FDF0-FDFB FE30-FE4F "
    "FE70-FEFC 1EE00-1EEBB 1F200-1F2FF 20000-2A6DF 2A700-2EBEF 2F800-2FA1F"
)
_NEWER_PICTURES = _any_of(
    "166D 2B97 2BC9 2BFF 2E50-2E51 2FFC-2FFF 31E4-31EF 32FF FD40-FDCF FDFE-FDFF 1019C 11FD5-11FF1 "
    "1CC00-1CFFF 1D1E9-1D1EA 1E14F 1ED2E 1F10D-1F10F 1F16C-1F16F 1F1AD 1F6D5-1F6DF 1F6FA-1F6FF 1F774-1F77F "
    "1F7D9-1F7FF 1F8B0-1F8FF 1F90C-1F90F 1F93F 1F971-1F972 1F977-1F979 1F97B 1F9A3-1F9AF 1F9BA-1F9BF "
    "1F9C3-1F9CF 1FA00-1FA5F 1FA70-1FBFF"
)

_STANDS_ALONE = Trait.PREFIX | Trait.SUFFIX | Trait.INFIX
_SENTENCE_MARK = Trait.ENDS_SENTENCE | Trait.TERMINAL_IN_C4 | Trait.TERMINAL_IN_FINEWEB
_UNCASED = Trait.LETTER | Trait.LOWER | Trait.UPPER | Trait.FREES_PERIOD


def english_traits(char: str) -> int:
    """The traits that give spaCy's English tokens and sentences, and datatrove's counts over them."""
    category = unicodedata.category(char)
    if category == "Lo" and _UNCASED_LETTERS(char):  # a shortcut, since Han alone has thousands
        return int(_UNCASED | Trait.ALPHABETIC | Trait.WORDLIKE | Trait.OPENS_SENTENCE)
    ends_sentence = _SENTENCE_MARKS(char)
    ends_line = ends_sentence or _RARER_SENTENCE_MARKS(char)
    cased = _CASED_LETTERS(char)
    conditions = (
        (Trait.ALPHABETIC, char.isalpha()),
        (Trait.WORDLIKE, not (ends_line or char in _SYMBOLS or category == "Cc")),
        (Trait.OPENS_SENTENCE, not (ends_sentence or category.startswith("P"))),
        (Trait.ENDS_SENTENCE, ends_sentence),
        (Trait.TERMINAL_IN_FINEWEB, ends_line),
        (Trait.TERMINAL_IN_C4, char in ".?!\"'"),
        (Trait.LETTER, cased),
        (Trait.LOWER | Trait.FREES_PERIOD, cased and (char.islower() or char == "ʔ")),
        (Trait.UPPER, cased and char.isupper()),
        (_UNCASED, _UNCASED_LETTERS(char)),
        (Trait.QUOTE, char in _QUOTES),
        (Trait.PREFIX | Trait.SUFFIX | Trait.FREES_PERIOD, char in _PUNCTUATION or char in _QUOTES),
        (Trait.PREFIX | Trait.SUFFIX, char in "–—"),
        (Trait.PREFIX, char in "%=§" or char in CURRENCY_SIGNS),
        (Trait.SUFFIX_WITH_S, char in "'’"),
        (Trait.INFIX_IN_NUMBERS, char in "+-*^"),
        (Trait.INFIX_IN_WORDS, char == ","),
        (Trait.INFIX_BEFORE_LETTER, char in "-–—~:<>=/"),
        (Trait.FREES_PERIOD, char in "0123456789%+-|²"),
        (_STANDS_ALONE, char == "…" or (category == "So" and not _NEWER_PICTURES(char))),
    )
    return _union(conditions)


def general_traits(char: str) -> int:
    """The traits for other languages: every script's letters are letters, and its marks are marks."""
    english = english_traits(char)
    category = unicodedata.category(char)
    ends_sentence = english & Trait.TERMINAL_IN_FINEWEB
    is_mark = category.startswith("P") and not char.isascii()
    conditions = (
        (english & ~(_UNCASED | Trait.WORDLIKE) | Trait.FREES_PERIOD, is_mark),
        (english, not is_mark),
        (Trait.LETTER | Trait.UPPER, category == "Lu"),
        (Trait.LETTER | Trait.LOWER | Trait.FREES_PERIOD, category == "Ll"),
        (_UNCASED, category in ("Lo", "Lm", "Mn", "Mc")),
        (Trait.FREES_PERIOD, category in ("Nd", "Sc", "So", "Cf")),
        (_SENTENCE_MARK, ends_sentence),
        (Trait.TERMINAL_IN_C4, char in "«»‘’“”‹›」』"),
        (Trait.PREFIX | Trait.SUFFIX, is_mark and char not in "׳״"),  # those two are parts of Hebrew words
        (Trait.INFIX, is_mark and (ends_sentence or unicodedata.east_asian_width(char) in "WF")),
    )
    return _union(conditions)


def with_sentence_marks(traits_of: Callable[[str], int], marks: str, char: str) -> int:
    """The traits of a character, in a language in which these marks also end a sentence."""
    if char not in marks:
        return traits_of(char)
    is_mark = unicodedata.category(char).startswith("P") and not char.isascii()
    return traits_of(char) | _union(((_SENTENCE_MARK, True), (Trait.INFIX, is_mark)))


def _union(conditions: tuple[tuple[int, object], ...]) -> int:
    traits = 0
    for trait, holds in conditions:
        if holds:
            traits |= int(trait)  # an IntFlag's own | is slow
    return traits
