from itertools import repeat
from typing import Any

from shardrun.api import COUNTS, Count, Doc, Finding, Ratio, Resources, Rule, Share, linear

from ..language.profiles import built_in
from ..text.case import lower_case, with_odd_capitals_lowered
from ..text.splitting import EDGE, LETTER, Lexicon
from .spaced_words import WordStep

GOPHER_STOPWORDS = frozenset(built_in()["en"]["stop_words"])
BULLETS = ("•", "‣", "◦", "-", "*")
ELLIPSES = ("...", "…")

_AROUND_WORDS = "\"'.,;:!?()[]{}"


class gopher_rules(WordStep):
    """Gopher's quality rules, on whitespace-separated words.

    The language sets the stop words and the limits on word length and on words with a letter.
    For the verdicts of FineWeb and datatrove, which count punctuation marks as words, use gopher_quality.
    """

    min_words: Count | None = 50
    max_words: Count | None = 100_000
    min_mean_word_len: Ratio | None = 3.0
    max_mean_word_len: Ratio | None = 10.0
    max_symbol_ratio: Ratio | None = 0.1
    max_bullet_lines: Share | None = 0.9
    max_ellipsis_lines: Share | None = 0.3
    min_alpha_words: Share | None = 0.8
    min_stopwords: Count | None = 2

    rules = (
        Rule("words", "Fragments, and huge dumps.", "words", "min_words", "max_words", COUNTS),
        Rule(
            "mean_word_len",
            "Text that is spelled out letter by letter, or made of URLs and run-together words.",
            "mean_word_length",
            "min_mean_word_len",
            "max_mean_word_len",
            linear(0, 20, 40),
        ),
        Rule(
            "symbol_ratio",
            "Runs of hashtags, and teasers full of ellipses.",
            "hashes_or_ellipses_per_word",
            max="max_symbol_ratio",
            scale=linear(0, 0.5),
        ),
        Rule("bullet_lines", "Bare lists.", "share_of_lines_with_a_bullet", max="max_bullet_lines"),
        Rule(
            "ellipsis_lines",
            "Pages of teasers that are cut off.",
            "share_of_lines_ending_in_an_ellipsis",
            max="max_ellipsis_lines",
        ),
        Rule(
            "alpha_words",
            "Text that is largely numbers and symbols.",
            "share_of_words_with_a_letter",
            min="min_alpha_words",
        ),
        Rule(
            "stopwords",
            "Keywords and catalogues, which lack the commonest words of prose.",
            "stop_words",
            min="min_stopwords",
            scale=COUNTS,
        ),
    )

    def load(self, resources: Resources) -> None:
        super().load(resources)
        self._stopwords = Lexicon(dict.fromkeys(self.profile.stop_words, ()), columns=0)
        self._words = self.splitter(_role_of)

    def measure_in_language(self, doc: Doc) -> Finding:
        text, spaced = doc.text, self.segmented_text(doc)
        words, lowered = self._words(spaced), with_odd_capitals_lowered(spaced)
        stop_words, _ = self._stopwords.weigh(words if lowered is spaced else self._words(lowered))
        lines = list(filter(None, map(str.strip, text.split("\n"))))
        ellipses = sum(map(text.count, ELLIPSES))
        symbols = max(text.count("#") if "#" in text else 0, ellipses)  # `in` is far quicker
        bullets = sum(map("".join([line[0] for line in lines]).count, BULLETS))
        cut_off = sum(map(str.endswith, lines, repeat(ELLIPSES))) if ellipses else 0
        if words:
            mean_length, with_a_letter = (total / len(words) for total in words.totals())
        else:
            mean_length, with_a_letter = _below(self.min_mean_word_len), _below(self.min_alpha_words)
        return Finding(
            {
                "words": len(words),
                "mean_word_length": mean_length,
                "hashes_or_ellipses_per_word": symbols / max(len(words), 1),
                "share_of_lines_with_a_bullet": bullets / max(len(lines), 1),
                "share_of_lines_ending_in_an_ellipsis": cut_off / max(len(lines), 1),
                "share_of_words_with_a_letter": with_a_letter,
                "stop_words": stop_words if self.profile.stop_words else None,
            }
        )


GOPHER_RULES = tuple(rule.name for rule in gopher_rules.rules)


def gopher_reasons(text: str, **thresholds: Any) -> list[str]:
    """The name of every rule that `text` fails, in the order of GOPHER_RULES."""
    stage = gopher_rules(**thresholds).ready()
    finding = stage.measure(Doc("", "", text))
    return [
        check.rule.name for check in stage.checks_for(finding) if check.fails(finding.values[check.measure])
    ]


def _role_of(char: str) -> tuple[str, int]:
    return lower_case(char), EDGE * (char in _AROUND_WORDS) | LETTER * char.isalpha()


def _below(minimum: float | None) -> float:
    """The mean over no words. It fails any lower limit, even 0."""
    return -1.0 if minimum == 0 else 0.0
