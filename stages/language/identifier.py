"""The language models behind one interface, with the corrections that a text's script calls for."""

import re
import unicodedata
from pathlib import Path
from typing import Protocol

from shardrun.api import UsageError, suggest
from shardrun.api.fetch import HUB, download, hub_client, hub_file, local_file

from ..models.fasttext_model import open_model
from .langid_kernel import count_letters, spread_excerpt
from .langid_model import open_langid
from .language_codes import Language, parse_language
from .ranking import ranking_of
from .vote import STOPWORDS, rank_by_vote

Ranking = list[tuple[Language, float]]

LID_176 = {
    "url": "https://dl.fbaipublicfiles.com/fasttext/supervised-models/lid.176.bin",
    "sha256": "7e69ec5451bc261cc7844e49e4792a85d7f09c06789ec800fc4a44aec362764e",
}
GLOTLID = {
    "repo": "cis-lmu/glotlid",
    "revision": "85cd6716494360367b75f642b5bc78667605d0b4",
    "file": "model_v3.bin",
    "sha256": "a818b6bd42a628ab47d3dfc1578c7ea615c45381f3494c42535e31e8c4cafc9e",
}
NAMES = ("stopwords", "langid", "lid.176", "glotlid")

_WINDOWS = 12
_WINDOW_CHARS = 100
_GLANCE_WINDOWS, _GLANCE_CHARS, _SURE = 6, 50, 0.999
_SPARE_GUESSES = 3  # for labels that turn out to be one language
_MIN_CJK_PER_WORD = 2.0
_MIN_CJK_PER_TERM = 0.35
_MIN_SHARE_OF_TERMS = 0.9
_MIN_KANA, _MIN_KANA_SHARE = 3, 0.05  # Chinese borrows the odd の
_MIN_HAN = 10  # a Japanese name or title may have no kana
_CHINESE = ("zh", "wuu", "yue")
_FUNCTION_WORDS = {word for words in STOPWORDS.values() for word in words if len(word) > 1}
_LATIN_WORD = re.compile("[A-Za-z]+")
_KANA = re.compile("[ぁ-ヺ]+")
_ASCII = re.compile("[ -~]+")


class Identifier(Protocol):
    languages: list[Language]
    files: list[Path]

    def rank(self, text: str, count: int) -> Ranking:
        """At least the `count` likeliest languages, best first; none if the text gives no evidence."""


class _Model(Protocol):
    path: Path
    labels: list[str]

    def top(self, text: str, count: int) -> list[tuple[int, float]]: ...


def open_identifier(model: str, stage: str, stop_when_sure: bool = False) -> Identifier:
    if model == "stopwords":
        return _Vote()
    if model == "langid":
        return _Statistical(open_langid(), reads_all=False, stop_when_sure=stop_when_sure)
    return _Statistical(
        open_model(_fasttext_file(model, stage)), reads_all=True, stop_when_sure=stop_when_sure
    )


def _fasttext_file(model: str, stage: str) -> Path:
    remedy = (
        f"Download it elsewhere and give its path, with --set {stage}.model=PATH; "
        f"or use the model that needs no download, with --set {stage}.model=langid."
    )
    if model == "lid.176":
        return download(**LID_176, remedy=remedy)
    if model == "glotlid":
        with hub_client(model, "fasttext", remedy) as hub:
            return hub_file(hub, **GLOTLID)
    if not model.startswith(HUB) and not Path(model).expanduser().exists():
        raise UsageError(f"{stage}.model: {model} is neither a file nor a model. {suggest(model, NAMES)}")
    return local_file(model, "fasttext")


class _Vote:
    def __init__(self) -> None:
        self.languages = [Language(code) for code in STOPWORDS]
        self.files: list[Path] = []

    def rank(self, text: str, count: int) -> Ranking:
        return [(Language(code), share) for code, share in rank_by_vote(text)]


class _Statistical:
    def __init__(self, model: _Model, reads_all: bool, stop_when_sure: bool) -> None:
        self._model, self._reads_all, self._stop_when_sure = model, reads_all, stop_when_sure
        self.languages = [parse_language(label) for label in model.labels]
        self.files = [model.path]
        by_code = {language.code: language for language in reversed(self.languages)}
        self._chinese, self._japanese = by_code.get("zh"), by_code.get("ja")

    def rank(self, text: str, count: int) -> Ranking:
        if self._stop_when_sure and len(text) > 2 * _GLANCE_WINDOWS * _GLANCE_CHARS:
            ranking = self._rank(spread_excerpt(text, _GLANCE_WINDOWS, _GLANCE_CHARS), count)
            if ranking and ranking[0][1] >= _SURE:
                return ranking
        return self._rank(text, count)

    def _rank(self, text: str, count: int) -> Ranking:
        excerpt = spread_excerpt(text, _WINDOWS, _WINDOW_CHARS)
        capitals, small, han, kana, words = count_letters(excerpt)
        if not self._reads_all:
            text = unicodedata.normalize("NFC", excerpt)
        rename: dict[str, Language] = {}
        if han + kana and _is_chinese_or_japanese(excerpt, han + kana, words):
            text = _ASCII.sub(" ", text)
            if self._japanese and kana >= max(_MIN_KANA, _MIN_KANA_SHARE * (han + kana)):
                rename = dict.fromkeys(_CHINESE, self._japanese)
            elif self._chinese and kana < _MIN_KANA_SHARE * (han + kana) and han >= _MIN_HAN:
                text, rename = _KANA.sub(" ", text), {"ja": self._chinese}
        elif capitals > small:  # the models saw few such texts, and take them for rare languages
            text = text.lower()

        guesses = self._model.top(text, count + _SPARE_GUESSES)
        return ranking_of(guesses, self.languages, rename, count)


def _is_chinese_or_japanese(text: str, characters: int, other_words: int) -> bool:
    """Whether a text is Chinese or Japanese, given its counts of Han and kana and of other words.

    English terms can outnumber the characters around them. Unlike English prose, they hold few stop words.
    """
    if characters >= _MIN_CJK_PER_WORD * other_words:
        return True
    if characters < _MIN_CJK_PER_TERM * other_words:
        return False
    terms = [word for word in _LATIN_WORD.findall(text.lower()) if word not in _FUNCTION_WORDS]
    return len(terms) >= _MIN_SHARE_OF_TERMS * other_words
