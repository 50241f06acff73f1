import numpy as np

from shardrun.api import (
    COUNTS,
    Count,
    Doc,
    Edit,
    Finding,
    Label,
    Positive,
    RepeatStep,
    Rule,
    Signature,
    option,
)
from shardrun.api.corpus import MOST_REPEATED

from .passages import WordSpans

Span = tuple[int, int]
"""Some words, by number: the first, and the one after the last."""


class substring_dedup(RepeatStep):
    """Remove every later copy of a long passage, wherever it starts, and keep the first.

    Words are what lies between blanks, and are compared exactly. In Chinese and Japanese, each character
    counts as a word. In Thai and the like, a word ends at each vowel sign or tone mark.
    """

    min_words: Positive = option(50, "The shortest passage that counts as a copy.")
    min_gap_words: Count = option(20, "Fewer words than this between two cuts go as well.")
    min_words_left: Positive = 20

    version = 2
    rules = (
        Rule(
            "too_little_left",
            "Documents that were little but repeated passages.",
            "words_left",
            min="min_words_left",
            scale=COUNTS,
        ),
    )
    edits = (
        Edit("repeated_passages", "Passages that are also earlier in the corpus.", "passages"),
        Edit("scraps", "The few words between two such passages.", "scraps"),
    )
    labels = (Label(MOST_REPEATED, "Words from the most repeated passages, and how often each occurs."),)
    keeps_hashes = False  # there is one for every word, which is too many to store

    def sign(self, doc: Doc) -> Signature:
        return Signature(WordSpans(doc.text).windows(self.min_words))

    def offset_of(self, doc: Doc, slot: int) -> int:
        return WordSpans(doc.text).span(slot)[0]

    def judge(self, doc: Doc, verdict: list[int] | None) -> Finding:
        if not verdict or "repeated_passages" in self.off:
            return Finding({"words_left": None})
        words = WordSpans(doc.text)
        passages = _spans(verdict, self.min_words, 1)
        cuts = passages if "scraps" in self.off else _spans(verdict, self.min_words, self.min_gap_words or 1)
        text = with_scraps = _without(doc.text, words, passages)
        edits = {"repeated_passages": (len(passages), len(doc.text) - len(text))}
        if scraps := len(passages) - len(cuts):
            text = _without(doc.text, words, cuts)
            edits["scraps"] = scraps, len(with_scraps) - len(text)
        return Finding({"words_left": len(words) - sum(end - start for start, end in cuts)}, text, edits)


def _spans(windows: list[int], size: int, min_gap: int) -> list[Span]:
    """The spans that some windows cover, joined where fewer than `min_gap` words lie between them."""
    starts = np.array(windows)
    lasts = np.flatnonzero(np.diff(starts) - size >= min_gap)
    firsts, ends = starts[[0, *(lasts + 1)]], starts[[*lasts, -1]] + size
    return list(zip(firsts.tolist(), ends.tolist(), strict=True))


def _without(text: str, words: WordSpans, cuts: list[Span]) -> str:
    """The text without some spans. Of the blanks on either side of one, the stronger break stays."""
    pieces, resume = [], 0
    for first, after in cuts:
        start = words.span(first - 1)[1] if first else 0
        end = words.span(after)[0] if after < len(words) else len(text)
        pieces.append(text[resume:start])
        if first and after < len(words):
            blanks = text[words.span(after - 1)[1] : end], text[start : words.span(first)[0]]
            blank = max(blanks, key=lambda blank: (blank.count("\n"), bool(blank)))
            # With no blank at all, two words of a spaced script would become one.
            pieces.append(blank + " " * (len(WordSpans(text[start - 1] + blank + text[end])) == 1))
        resume = end
    return "".join(pieces) + text[resume:]
