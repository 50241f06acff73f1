"""A vocabulary that is written as regular expressions, and looked up as a set."""

import itertools
import re
from collections.abc import Iterator, Mapping

_ENDLESS = re.compile(r"[\\*+{.^$-]")  # or just not spelt out here
_PIECE = re.compile(r"\(\?:|\[[^\]]*\]|.")


class Vocabulary:
    """The strings that any of the patterns matches in full.

    Most alternatives are made of letters, groups and `?`, and so stand for a few strings. A set finds those
    twenty times as fast as `re` tries the alternatives one by one.
    """

    def __init__(self, *patterns: str) -> None:
        alternatives = [one for pattern in patterns for one in _alternatives(pattern)]
        endless = [one for one in alternatives if _ENDLESS.search(one)]
        self.spelt_out = {string for one in alternatives if one not in endless for string in _spellings(one)}
        self.endless = re.compile("|".join(endless) or "(?!)")

    def __contains__(self, string: str) -> bool:
        return string in self.spelt_out or self.endless.fullmatch(string) is not None

    def among(self, strings: Mapping[int, str]) -> set[int]:
        """The keys of those of the strings that are in the vocabulary."""
        spelt_out, matches = self.spelt_out, self.endless.fullmatch
        return {key for key, string in strings.items() if string in spelt_out or matches(string)}


def _pieces(pattern: str) -> Iterator[str]:
    """Characters, classes and whole groups."""
    depth, group = 0, ""
    for piece in _PIECE.findall(pattern):
        depth += (piece == "(?:") - (piece == ")")
        group += piece
        if not depth:
            yield group
            group = ""


def _alternatives(pattern: str) -> list[str]:
    runs = itertools.groupby(_pieces(pattern), key=lambda piece: piece == "|")
    return ["".join(run) for is_bar, run in runs if not is_bar]


def _spellings(alternative: str) -> Iterator[str]:
    choices: list[list[str]] = []
    for piece in _pieces(alternative):
        if piece == "?":
            choices[-1].append("")
        elif piece.startswith("(?:"):
            choices.append([string for one in _alternatives(piece[3:-1]) for string in _spellings(one)])
        else:
            choices.append(list(piece.strip("[]")))
    return map("".join, itertools.product(*choices))
