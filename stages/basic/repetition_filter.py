from shardrun.api import Doc, Finding, Positive, Resources, Rule, Share, UsageError, option

from ..text.splitting import Words
from .spaced_words import WordStep, as_it_is, spaced_splitter


class repetition_filter(WordStep):
    """Drop documents that repeat themselves, by the share of their text in repeated runs of n words."""

    n: Positive = option(3, "The number of words in a run.")
    max_frac: Share | None = 0.3

    rules = (
        Rule(
            "repeated_ngrams",
            "Loops, templates and keyword stuffing.",
            "share_of_characters_in_repeats",
            max="max_frac",
        ),
    )

    def load(self, resources: Resources) -> None:
        super().load(resources)
        self._words = self.splitter(as_it_is)

    def measure_in_language(self, doc: Doc) -> Finding:
        words = self._words(self.segmented_text(doc))
        return Finding({"share_of_characters_in_repeats": _repeated_share(words, self.n)})


def dup_ngram_char_frac(text: str, n: int) -> float:
    """The share of word characters inside any occurrence of a word n-gram that occurs twice or more."""
    if n < 1:
        raise UsageError(f"n must be at least 1, not {n}.")
    return _repeated_share(spaced_splitter(as_it_is, is_segmented=False)(text), n)


def _repeated_share(words: Words, n: int) -> float:
    return words.chars_in_repeats(n) / words.totals()[0] if len(words) > n else 0.0
