"""The tokenizers, by name, and the analysis of a text, which the filters share."""

import functools
from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple

from shardrun.api import Doc, analysis_slot

from . import english, segmenters, spacy_rules
from .analysis import Analysis, Tokenizer
from .characters import english_traits, general_traits, with_sentence_marks

TokenizerName = Literal[
    "general",
    "english",
    "chinese",
    "japanese",
    "icu",
    "syllables",
    "spacy-de",
    "spacy-es",
    "spacy-fr",
    "spacy-ru",
    "spacy-zh",
    "spacy-ja",
]


class _Rules(NamedTuple):
    traits: Callable[[str], int] = general_traits
    special_cases: Callable[[], Iterable[tuple[str, ...]]] = tuple
    segmenter: Callable[[], segmenters.Segmenter] | None = None
    units: Iterable[str] = english.UNITS
    hyphenated: Iterable[str] = ()


_RULES: dict[TokenizerName, _Rules] = {
    "general": _Rules(),
    "english": _Rules(english_traits, english.special_cases),
    "chinese": _Rules(segmenter=segmenters.chinese),
    "japanese": _Rules(segmenter=segmenters.japanese),
    "icu": _Rules(segmenter=segmenters.icu),
    "syllables": _Rules(segmenter=segmenters.syllables),
    "spacy-de": _Rules(spacy_rules.german_traits, spacy_rules.german_cases),
    "spacy-es": _Rules(
        spacy_rules.spanish_traits, spacy_rules.spanish_cases, units=spacy_rules.SPANISH_UNITS
    ),
    "spacy-fr": _Rules(
        spacy_rules.french_traits, spacy_rules.french_cases, hyphenated=spacy_rules.FRENCH_HYPHENATED
    ),
    "spacy-ru": _Rules(spacy_rules.russian_traits, spacy_rules.russian_cases),
    "spacy-zh": _Rules(spacy_rules.segmented_traits, segmenter=segmenters.jieba),
    "spacy-ja": _Rules(spacy_rules.segmented_traits, segmenter=segmenters.japanese_morphemes),
}


class Analyzer:
    """Gives a document's analysis, which the document carries from one stage to the next."""

    def __init__(self, tokenizer: Tokenizer, segment: segmenters.Segmenter | None) -> None:
        self.tokenizer, self.segment = tokenizer, segment

    def __call__(self, doc: Doc) -> Analysis:
        slot = analysis_slot(doc)
        analysis: Analysis | None = slot.analysis
        if analysis is None or analysis.tokenizer is not self.tokenizer:
            analysis = slot.analysis = Analysis(doc.text, self.tokenizer)
        elif analysis.text != doc.text:
            analysis = slot.analysis = analysis.edited(doc.text)
        return analysis

    def remember(self, doc: Doc, analysis: Analysis) -> None:
        """Keep the analysis of the text that a stage is about to give `doc`, for the stages after it."""
        analysis_slot(doc).analysis = analysis


@functools.cache
def analyzer_for(name: TokenizerName, sentence_marks: str) -> Analyzer:
    """The process's one analyzer for all languages that have this tokenizer and these extra marks."""
    rules = _RULES[name]
    traits = functools.partial(with_sentence_marks, rules.traits, sentence_marks)
    segment = rules.segmenter() if rules.segmenter else None
    return Analyzer(Tokenizer(traits, rules.special_cases(), rules.units, segment, rules.hyphenated), segment)
