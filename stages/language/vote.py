"""Language identification by a vote of stop words, in seven languages."""

import re

from ..text.case import lower_case, with_odd_capitals_lowered
from ..text.splitting import GAP, Lexicon, Splitter

STOPWORDS: dict[str, frozenset[str]] = {
    language: frozenset(words.split())
    for language, words in {
        "de": "der die das und ist nicht ein eine zu den mit sich des auf für im dem von auch es er sie "
        "wir ich war",
        "en": "the of and to a in is it that was he she for on with as his her they at be this have from but",
        "es": "el la los las de y que en un una es por con para del se no lo al su como pero muy yo está",
        "fr": "le la les de des et est un une du en que qui dans pour pas sur au ce il elle nous vous "
        "je avec",
        "it": "il la di che e un una per non sono del della con si gli le ma come anche io questo nel "
        "è ha lo",
        "nl": "de het een en van is dat op te in met niet zijn voor er maar ook als bij nog ik je wat hij ze",
        "pt": "o a os as de e que do da em um uma para com não no na por mais se ao dos das ele ela",
    }.items()
}
UNDETERMINED = "und"

_MIN_HITS = 2
_LETTER = re.compile(r"[^\W\d_]")
_words = Splitter(lambda char: (lower_case(char), 0 if _LETTER.match(lower_case(char)) else GAP))
_VOTES = Lexicon(
    {word: [word in own for own in STOPWORDS.values()] for word in frozenset().union(*STOPWORDS.values())},
    columns=len(STOPWORDS),
)


def rank_by_vote(text: str) -> list[tuple[str, float]]:
    """The languages with a hit and their shares of all hits, best first, then alphabetically."""
    _, votes = _VOTES.weigh(_words(with_odd_capitals_lowered(text)))
    hits = {language: count for language, count in zip(STOPWORDS, votes, strict=True) if count}
    total = sum(hits.values())
    if total < _MIN_HITS:
        return []
    return [
        (language, hits[language] / total) for language in sorted(hits, key=lambda key: (-hits[key], key))
    ]


def identify_lang(text: str) -> tuple[str, float]:
    """The language whose stop words occur most, and its share of all hits; ("und", 0.0) under two hits."""
    ranking = rank_by_vote(text)
    return ranking[0] if ranking else (UNDETERMINED, 0.0)
