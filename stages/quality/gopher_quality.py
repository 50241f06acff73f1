from collections.abc import Mapping
from typing import Any

from shardrun.api import (
    COUNTS,
    Count,
    Doc,
    Finding,
    Ratio,
    Resources,
    Rule,
    Share,
    UsageError,
    linear,
    option,
)

from ..language.language_step import LanguageStep
from ..text.analysis import WordSet

_ELLIPSIS = "…".encode()
_WORD_LENGTHS = linear(0, 15, 60)
_PER_TOKEN = linear(0, 0.2, 40)


class gopher_quality(LanguageStep):
    """Drop documents that don't read as prose, by the rules of Gopher (Rae et al., 2021).

    Punctuation marks are tokens too; a word is a token that isn't all punctuation. The language sets
    the stop words and the limits on word length and on tokens with a letter.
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
    stopwords: tuple[str, ...] = option(
        (), "Words that any prose has, case-sensitive. Default: the language's."
    )

    rules = (
        Rule("gopher_short_doc", "Too few words to learn from.", "words", min="min_words", scale=COUNTS),
        Rule("gopher_long_doc", "Dumps, logs and other huge texts.", "words", max="max_words", scale=COUNTS),
        Rule(
            "gopher_below_avg_threshold",
            "Very short words, as in tables of numbers or spaced-out letters.",
            "mean_word_length",
            min="min_mean_word_len",
            scale=_WORD_LENGTHS,
        ),
        Rule(
            "gopher_above_avg_threshold",
            "Very long words, as in lists of URLs, encoded data or text that lost its spaces.",
            "mean_word_length",
            max="max_mean_word_len",
            scale=_WORD_LENGTHS,
        ),
        Rule(
            "gopher_too_many_hashes",
            "Many # signs, as in hashtag spam.",
            "hashes_per_token",
            max="max_symbol_ratio",
            scale=_PER_TOKEN,
        ),
        Rule(
            "gopher_too_many_ellipsis",
            "Many ellipses, as in snippets that are cut short.",
            "ellipses_per_token",
            max="max_symbol_ratio",
            scale=_PER_TOKEN,
        ),
        Rule(
            "gopher_too_many_bullets",
            "Little but a bulleted list.",
            "bullet_line_share",
            max="max_bullet_lines",
        ),
        Rule(
            "gopher_too_many_end_ellipsis",
            "Many lines trail off in an ellipsis, as on pages of teasers.",
            "ellipsis_line_share",
            max="max_ellipsis_lines",
        ),
        Rule(
            "gopher_below_alpha_threshold",
            "Many tokens are numbers or punctuation, as in price lists, tables and code.",
            "share_of_tokens_with_a_letter",
            min="min_alpha_words",
        ),
        Rule(
            "gopher_enough_stop_words",
            "Too few of the language's commonest words, as in keyword lists or another language.",
            "distinct_stop_words",
            min="min_stopwords",
            scale=tuple(range(17)),
        ),
    )

    def defaults(self) -> Mapping[str, Any]:
        defaults: dict[str, Any] = {**super().defaults(), "stopwords": self.profile.stop_words}
        if self.structure and (least := defaults.get("min_alpha_words")):
            # The language's limit is for whole texts. In prose, few tokens without a letter are junk.
            defaults["min_alpha_words"] = min(least, 0.75)
        return defaults

    def validate(self) -> None:
        listed = len(set(self.stopwords))
        applies = (listed or "stopwords" in self.given) and "gopher_enough_stop_words" not in self.off
        if applies and listed < (self.min_stopwords or 0):
            raise UsageError(
                f"gopher_quality would drop everything: min_stopwords is {self.min_stopwords}, "
                f"and stopwords lists {listed} for the language {self.language}."
            )

    def load(self, resources: Resources) -> None:
        super().load(resources)
        self._stopwords = WordSet(self.stopwords)

    def measure_in_language(self, doc: Doc) -> Finding:
        text = self.judged(doc)
        tokens = text.token_count or 1
        words, word_chars, alphabetic = text.tokens.count_words()
        lines, bullet_lines, ellipsis_lines = text.line_edges()
        return Finding(
            {
                "words": words,
                "mean_word_length": word_chars / words if words else None,
                "hashes_per_token": text.count(b"#") / tokens,
                "ellipses_per_token": (text.count(b"...") + text.count(_ELLIPSIS)) / tokens,
                "bullet_line_share": bullet_lines / (lines or 1),
                "ellipsis_line_share": ellipsis_lines / (lines or 1),
                "share_of_tokens_with_a_letter": alphabetic / tokens,
                "distinct_stop_words": text.tokens.count_present(self._stopwords) if self.stopwords else None,
            }
        )
