from shardrun.api import COUNTS, Count, Doc, Finding, Ratio, Rule, Share, Step, linear, option

from ..text.analysis import Structure
from ..text.char_kinds import HAN, KANA, LETTER, SENTENCE_END, SYMBOL, UNMARKED, kind_of, kinds_of
from ..text.splitting import FILLER, GAP, Splitter
from ..text.translation import census

_CHARACTERS_PER_CJK_WORD = 2
_ROLES = {LETTER: 0, UNMARKED: 0, SYMBOL: FILLER, SENTENCE_END: FILLER}
_spaced_words = Splitter(lambda char: (char, _ROLES.get(kind_of(char), GAP)))


class document_filter(Step):
    """Drop what isn't shaped like prose, in any language and with no word list.

    Lines are the non-blank ones. Words are separated by whitespace, and two Han or kana characters count
    as one. The sentence marks are those of all scripts; Thai and Lao have none, and are spared that rule.
    """

    min_chars: Count | None = 100
    max_chars: Count | None = 200_000
    min_mean_line_len: Ratio | None = 10
    max_mean_line_len: Ratio | None = None
    min_alnum_share: Share | None = 0.5
    max_repeated_lines: Share | None = 0.5
    min_sentence_marks: Ratio | None = 0.01
    structure: bool = option(False, "Judge the prose alone, apart from the limits on length.")

    rules = (
        Rule("too_short", "Fragments too short to learn from.", "characters", min="min_chars", scale=COUNTS),
        Rule("too_long", "Dumps, logs and other huge texts.", "characters", max="max_chars", scale=COUNTS),
        Rule(
            "mean_line_len",
            "Menus and word lists; with an upper limit, such as 500, also text that lost its line breaks.",
            "mean_line_length",
            "min_mean_line_len",
            "max_mean_line_len",
            COUNTS,
        ),
        Rule("alnum_share", "Text that is mostly symbols.", "share_of_letters_and_digits", "min_alnum_share"),
        Rule(
            "repeated_lines",
            "Templates and lists that say the same line over and over.",
            "share_of_repeated_lines",
            max="max_repeated_lines",
        ),
        Rule(
            "sentence_marks",
            "Keywords and headlines, with hardly a sentence.",
            "sentence_marks_per_word",
            min="min_sentence_marks",
            scale=linear(0, 0.25),
        ),
    )

    def measure(self, doc: Doc) -> Finding:
        text = Structure.of(doc.text).prose_text if self.structure else doc.text
        lines = list(filter(None, map(str.strip, text.split("\n"))))
        counts = census(kinds_of(text))
        unspaced = counts[HAN] + counts[KANA]
        in_words = counts[LETTER] + counts[UNMARKED] + unspaced
        visible = in_words + counts[SYMBOL] + counts[SENTENCE_END]
        words = len(_spaced_words(text)) + unspaced / _CHARACTERS_PER_CJK_WORD
        has_marks = counts[UNMARKED] <= counts[LETTER] + unspaced
        return Finding(
            {
                "characters": len(doc.text),
                "mean_line_length": sum(map(len, lines)) / max(len(lines), 1),
                "share_of_letters_and_digits": in_words / max(visible, 1),
                "share_of_repeated_lines": (len(lines) - len(set(lines))) / max(len(lines), 1),
                "sentence_marks_per_word": counts[SENTENCE_END] / max(words, 1) if has_marks else None,
            }
        )
