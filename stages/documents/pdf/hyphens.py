"""Join lines into running text, and mend the words that a hyphen broke."""

import re
from collections.abc import Iterable

from ...text.scripts import UNSPACED_CHARS

_TAKES_NO_SPACE = re.compile(f"[{UNSPACED_CHARS}\u3000-\u33ff\uff00-\uff9f]")  # with full-width punctuation
_LAST_WORD = re.compile(r"[^\W\d_]+$")
_FIRST_WORD = re.compile(r"[^\W\d_]+")
_ADDRESS = re.compile(r"https?:|//|www\.")
_ADDRESS_REST = re.compile(r"//|[a-z\d][\w-]*(?:/|\.\w)|(?:com|org|net|edu|gov|html?|pdf|php)\b")
_CONJUNCTIONS = frozenset({"and", "or", "und", "oder", "och", "og"})  # as in "pre- and post-war"


def join_lines(lines: Iterable[str], spelling: "Spelling | None" = None) -> str:
    parts: list[str] = []
    for line in lines:
        if parts and not _breaks_address(before := parts[-1], line):
            if before[-1] in "-‐\u00ad" and before[-2:-1].strip():
                parts[-1] = before[:-1] + _for_hyphen(before, line, spelling)
            elif not _needs_no_space(before, line):
                parts.append(" ")
        parts.append(line)
    return "".join(parts)


def _breaks_address(before: str, line: str) -> bool:
    """Whether `before` ends in the middle of a web address, whose hyphens are its own."""
    if before[-1] not in ".:-_=?&#" or not _ADDRESS.search(before.rpartition(" ")[2]):
        return False
    return before[-1] not in ".:" or _ADDRESS_REST.match(line) is not None


def _for_hyphen(before: str, line: str, spelling: "Spelling | None") -> str:
    """What stands for the hyphen that ends `before`, once `line` follows it."""
    hyphen, start, end = before[-1], _LAST_WORD.search(before[-40:-1]), _FIRST_WORD.match(line)
    if hyphen == "\u00ad":
        return ""
    if (
        not start
        or not end
        or end[0][0].isupper() != (start[0].isupper() and len(start[0]) > 1)
        or len(start[0]) < 2
    ):
        return hyphen
    if spelling and spelling.has(start[0] + end[0]):
        return ""
    if end[0] in _CONJUNCTIONS:
        return hyphen + " "
    is_option = before.rpartition(" ")[2].startswith("-")
    return hyphen if is_option or (spelling and spelling.is_compound(start[0], end[0])) else ""


def _needs_no_space(before: str, line: str) -> bool:
    if before[-1] in "/–—":
        return before[-2:-1] != " "
    return bool(_TAKES_NO_SPACE.match(before[-1]) and _TAKES_NO_SPACE.match(line))


class Spelling:
    """The words that a document spells on one line, which tell a compound from a broken word."""

    def __init__(self, paragraphs: Iterable[str]) -> None:
        """Collect the words. `paragraphs` still have their line breaks, so that broken words are left out."""
        tokens = set(" ".join(paragraphs).replace("-\n", "\0").lower().split())
        self._words = {token.strip(".,;:()[]“”\"'") for token in tokens}
        self._words |= {part for word in self._words if "-" in word for part in word.split("-")}

    def has(self, word: str) -> bool:
        return word.lower() in self._words

    def is_compound(self, start: str, end: str) -> bool:
        return self.has(f"{start}-{end}") or (
            min(len(start), len(end)) > 3 and self.has(start) and self.has(end)
        )
