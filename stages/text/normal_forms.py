"""Unicode's normal forms in linear time. unicodedata takes quadratic time to sort a long run of marks."""

import itertools
import re
import unicodedata
from typing import Literal

from .char_set import CharSet

_STRETCH = 100  # characters that are normalised at once, at the least
_LONG_RUN_OF_MARKS = re.compile(r"[^\w\s\x00-\u02ff]{64,}")
_JOINING_LETTERS = re.compile("[\u1160-\u11ff\U00016d67\U00016d68]")  # Hangul's jamo, and Kirat Rai's vowels


def may_compose(char: str) -> bool:
    """Whether NFC might change a text that has this character."""
    if unicodedata.category(char)[0] == "M":
        return char not in "\ufe0e\ufe0f"  # an emoji's style
    return bool(_JOINING_LETTERS.match(char)) or not unicodedata.is_normalized("NFC", char)


_MAY_COMPOSE = CharSet(may_compose)


def _in_canonical_order(run: re.Match[str]) -> str:
    decomposed = "".join(unicodedata.normalize("NFD", char) for char in run[0])
    groups = itertools.groupby(decomposed, key=lambda char: unicodedata.combining(char) > 0)
    return "".join("".join(sorted(group, key=unicodedata.combining)) for _, group in groups)


def normalized(form: Literal["NFC", "NFD"], text: str) -> str:
    """What `unicodedata.normalize` gives."""
    if form == "NFD":
        return _all_normalized(form, text)
    # NFC changes only those characters and the one before each, and never reaches across a space.
    pieces, done = list[str](), 0
    while (found := _MAY_COMPOSE.find(text, done)) >= 0:
        start, space = max(found - 1, 0), text.find(" ", found + _STRETCH)
        end = space if space >= 0 else len(text)
        pieces += text[done:start], _all_normalized(form, text[start:end])
        done = end
    return "".join([*pieces, text[done:]]) if pieces else text


def _all_normalized(form: Literal["NFC", "NFD"], text: str) -> str:
    if unicodedata.is_normalized(form, text):
        return text
    return unicodedata.normalize(form, _LONG_RUN_OF_MARKS.sub(_in_canonical_order, text))
