from collections.abc import Mapping
from typing import Any

from shardrun.api import Doc, Finding, Ratio, Rule, Share, linear

from ..language.language_step import LanguageStep
from ..language.profiles import REPEATED_NGRAM_LIMITS
from ..text.analysis import Repetition

_TOP = {n: f"top_{n}_gram_share" for n in (2, 3, 4)}
_REPEATED = {n: f"repeated_{n}_gram_share" for n in range(5, 11)}
_UP_TO_HALF = linear(0, 0.5)


class _Measures(Repetition, Mapping[str, float | None]):
    __slots__ = ()


class gopher_repetition(LanguageStep):
    """Drop documents that repeat paragraphs, lines or phrases, by the rules of Gopher (Rae et al., 2021).

    Shares of characters are of the whole text, and a first occurrence is not a repeat.
    """

    max_dup_para_frac: Share | None = 0.3
    max_dup_para_char_frac: Share | None = 0.2
    max_dup_line_frac: Share | None = 0.3
    max_dup_line_char_frac: Share | None = 0.2
    max_top_2_gram: Ratio | None = 0.2
    max_top_3_gram: Ratio | None = 0.18
    max_top_4_gram: Ratio | None = 0.16
    max_duplicated_5_n_grams: Share | None = 0.15
    max_duplicated_6_n_grams: Share | None = 0.14
    max_duplicated_7_n_grams: Share | None = 0.13
    max_duplicated_8_n_grams: Share | None = 0.12
    max_duplicated_9_n_grams: Share | None = 0.11
    max_duplicated_10_n_grams: Share | None = 0.1

    rules = (
        Rule("empty", "No text at all.", "is_empty"),
        Rule(
            "dup_para_frac",
            "Many paragraphs are copies of an earlier one.",
            "repeated_paragraph_share",
            max="max_dup_para_frac",
        ),
        Rule(
            "dup_para_char_frac",
            "Much of the text is in paragraphs that copy an earlier one.",
            "text_share_in_repeated_paragraphs",
            max="max_dup_para_char_frac",
            scale=_UP_TO_HALF,
        ),
        Rule(
            "dup_line_frac",
            "Many lines are copies of an earlier one, as in menus and listings.",
            "repeated_line_share",
            max="max_dup_line_frac",
        ),
        Rule(
            "dup_line_char_frac",
            "Much of the text is in lines that copy an earlier one.",
            "text_share_in_repeated_lines",
            max="max_dup_line_char_frac",
            scale=_UP_TO_HALF,
        ),
        *(
            Rule(
                f"top_{n}_gram",
                f"One phrase of {n} tokens fills much of the text, as in keyword stuffing or a tiny page.",
                measure,
                max=f"max_top_{n}_gram",
                scale=_UP_TO_HALF,
            )
            for n, measure in _TOP.items()
        ),
        *(
            Rule(
                f"duplicated_{n}_n_grams",
                f"Much of the text is in phrases of {n} tokens that came before, as in templated pages.",
                measure,
                max=f"max_duplicated_{n}_n_grams",
                scale=_UP_TO_HALF,
            )
            for n, measure in _REPEATED.items()
        ),
    )

    def defaults(self) -> Mapping[str, Any]:
        allowance = self.profile.ngram_allowance
        allowed = {name: round(self.options[name].default * allowance, 4) for name in REPEATED_NGRAM_LIMITS}
        return {**allowed, **super().defaults()}

    def measure_in_language(self, doc: Doc) -> Finding:
        text = self.judged(doc)
        # A text with no prose isn't empty. Other rules say why it is dropped.
        return Finding(_Measures(text) if text.length or not doc.text else dict.fromkeys(_Measures(text)))
