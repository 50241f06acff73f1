from shardrun.api import COUNTS, Count, Doc, Finding, Ratio, Rule, Share, Step, UsageError, linear, option

from ..language.document_language import language_of
from ..language.language_codes import parse_language, tags_in
from ..text.analysis import Structure
from ..text.char_kinds import HAN, KANA, SENTENCE_END, kinds_of
from .chinese_spam import FUNCTION_WORDS, RUN_IN_ITEM, SPAM_TERM, STRAY_COMMA

SPAM_PHRASES = ("点击这里下载", "免费领取", "加微信", "扫码关注", "阅读全文请")


class chinese_quality(Step):
    """Keep Chinese prose: mostly Han characters, not Japanese, not spam, and with running text."""

    min_han_share: Share | None = 0.3
    max_kana_share: Share | None = 0.2
    max_spam_phrases: Count | None = 2
    min_paragraphs: Count | None = 2
    min_paragraph_chars: Count = option(21, "The length at which a line counts as a paragraph.")
    spam_phrases: tuple[str, ...] = option((), f"Your own, in addition to {', '.join(SPAM_PHRASES)}.")
    language: str = option("zh", "Only Chinese is served. With several languages, or auto, the others pass.")
    structure: bool = option(False, "Judge the prose alone, apart from the search for spam.")
    min_sentences: Count | None = None
    min_function_words: Share | None = None
    max_spam_terms: Ratio | None = None
    max_stray_commas: Ratio | None = None
    max_run_in_items: Ratio | None = None

    rules = (
        Rule("han_share", "Text with little Chinese in it.", "share_of_han_characters", min="min_han_share"),
        Rule("japanese", "Japanese, told by its kana.", "kana_among_han_and_kana", max="max_kana_share"),
        Rule(
            "spam_phrases",
            "Pages that push downloads, giveaways and chat accounts.",
            "distinct_spam_phrases",
            max="max_spam_phrases",
            scale=linear(0, 10, 10),
        ),
        Rule(
            "too_few_paragraphs",
            "Pages with little running text.",
            "paragraphs",
            min="min_paragraphs",
            scale=COUNTS,
        ),
        Rule(
            "too_few_sentences",
            "Pages with little running text, whatever their line breaks.",
            "sentences",
            "min_sentences",
            scale=COUNTS,
        ),
        Rule(
            "spam_terms",
            "Text stuffed with the search terms of gambling and pornography sites.",
            "spam_terms_per_1000_chars",
            max="max_spam_terms",
            scale=linear(0, 10),
        ),
        Rule(
            "spliced_text",
            "Pieces of other texts, joined by stray commas.",
            "stray_commas_per_1000_chars",
            max="max_stray_commas",
            scale=linear(0, 10),
        ),
        Rule(
            "run_in_listing",
            "Lists of links and teasers that have lost their line breaks.",
            "run_in_items_per_1000_chars",
            max="max_run_in_items",
            scale=linear(0, 50),
        ),
        Rule(
            "few_function_words",
            "Listings and strings of keywords, with hardly a 的, 了 or 是.",
            "function_words_among_han",
            min="min_function_words",
            scale=linear(0, 0.25),
        ),
    )

    def validate(self) -> None:
        codes = {parse_language(tag).code for tag in tags_in(self.language)}
        self._meets_others = codes != {"zh"}
        if codes and "zh" not in codes:
            raise UsageError(
                f"{self.name} serves only Chinese, not {self.language!r}. "
                f"Use the web recipe, or --skip {self.name}."
            )
        self._phrases = {phrase.strip() for phrase in (*SPAM_PHRASES, *self.spam_phrases)} - {""}

    def measure(self, doc: Doc) -> Finding:
        if self._meets_others and language_of(doc).code != "zh":
            return Finding(dict.fromkeys(rule.measure for rule in self.rules))
        text = Structure.of(doc.text).prose_text if self.structure else doc.text
        kinds = kinds_of(text)
        han, kana = kinds.count(HAN), kinds.count(KANA)
        lines = map(str.strip, text.split("\n"))
        values = {
            "share_of_han_characters": han / max(len(kinds), 1),
            "kana_among_han_and_kana": kana / max(han + kana, 1),
            "distinct_spam_phrases": sum(phrase in doc.text for phrase in self._phrases),
            "paragraphs": sum(len(line) >= self.min_paragraph_chars for line in lines),
            "sentences": kinds.count(SENTENCE_END),
        }
        thousands = max(len(doc.text) / 1000, 1)
        for limit, measure, pattern, where in (
            (self.max_spam_terms, "spam_terms_per_1000_chars", SPAM_TERM, doc.text),
            (self.max_stray_commas, "stray_commas_per_1000_chars", STRAY_COMMA, text),
            (self.max_run_in_items, "run_in_items_per_1000_chars", RUN_IN_ITEM, text),
        ):
            if limit is not None:
                values[measure] = len(pattern.findall(where)) / thousands
        if self.min_function_words is not None:
            values["function_words_among_han"] = sum(map(text.count, FUNCTION_WORDS)) / max(han, 1)
        return Finding(values)
