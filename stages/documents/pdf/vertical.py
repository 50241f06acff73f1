"""Chinese and Japanese that is set in columns of upright characters, from the top right of the page."""

import itertools
import unicodedata

from .words import Word

_ASCENT = 0.88  # ems of an ideograph above its baseline
_MOST_PITCH = 1.35  # ems from one character of a column to the next


def with_columns_turned(words: list[list[Word]]) -> list[list[Word]]:
    """Move a vertical page's columns among the words that run downward, so that they are read as lines.

    `words` has a list for each direction. A page is vertical if most of its upright text is in columns.
    """
    upright, upward, inverted, downward = words
    narrow = [word for word in upright if word.right - word.left < 1.5 * word.size]
    # A column is drawn in runs, each of which is a word one character wide, or a character at a time.
    stacked = {word for word in narrow if len(word.text) > 1 and _has_full_width(word.text)}
    for above, below in itertools.pairwise(narrow):
        if _is_next_in_column(above, below) and _has_full_width(above.text + below.text):
            stacked.update((above, below))
    if not stacked or 2 * sum(len(word.text) for word in stacked) <= sum(len(word.text) for word in upright):
        return words
    # PDFium may have put a short column's characters among those of the next.
    stacked.update(word for word in narrow if _has_full_width(word.text))
    level = [word for word in upright if word not in stacked]
    return [level, upward, inverted, [_turned(word) for word in upright if word in stacked] + downward]


def _has_full_width(text: str) -> bool:
    return not text.isascii() and any(unicodedata.east_asian_width(char) in "WF" for char in text)


def _is_next_in_column(above: Word, below: Word) -> bool:
    drop = (below.baseline - above.baseline) / above.size
    return abs(below.left - above.left) < 0.7 * above.size and 0 < drop < _MOST_PITCH * _ems(above)


def _ems(word: Word) -> int:
    """A word's height in its column. A short number is set across the column, in one character's place."""
    return len(word.text) if _has_full_width(word.text) else 1


def _turned(word: Word) -> Word:
    top = word.baseline - _ASCENT * word.size
    baseline = (_ASCENT - 0.5) * word.size - (word.left + word.right) / 2
    return Word(word.text, top, top + _ems(word) * word.size, baseline, word.size, word.style, False)
