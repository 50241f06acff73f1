"""Spaces between the words of scripts that have none. Line breaks and all letters stay."""

import re
from collections.abc import Callable

from shardrun.api import UsageError, require

Segmenter = Callable[[str], str]

_HAN = "[々〇\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af]"
_HIRAGANA = "[ぁ-ゟ]"
_KATAKANA = "[ァ-ヺー-ヿｦ-ﾟ]"
_IN_ICU_DICTIONARIES = "[\u0e01-\u0eff\u1000-\u109f\u1780-\u17ff]"  # Thai, Lao, Myanmar and Khmer
# The Tai scripts, Balinese, Yi and Javanese.
_IN_NO_DICTIONARY = "[\u1950-\u19df\u1a20-\u1aaf\u1b00-\u1b7f\ua000-\ua48f\ua980-\ua9df\uaa80-\uaadf]"
_LONGEST_RUN = 1000  # a longer one is cut, which bounds a library's work on each
_WORD_SEPARATORS = "\u200b\u0f0b\u0f0c\u1361"  # the zero-width space, Tibetan's tshegs, Ethiopic's wordspace

# Longer ones first.
_JAPANESE_FUNCTION_WORDS = (
    "について|ください|でしょう|として|という|ました|ません|でした|これ|それ|この|その|こと|もの|ため|よう|"
    "から|まで|など|より|です|ます|ない|ある|あり|いる|する|した|して|され|れる|なる|[のにはをがとでもへやてた]"
)
_JAPANESE_ENDINGS = (
    "ください|いただ[きくけい]|もちろん|たくさん|ちょっと|なかなか|でしょう|ましょう|しかし|[そこど]んな|"
    "しよう|しま[ういっ]|なかっ|ところ|できる|そして|あなた|とても|ながら|さらに|いつも|やすい|くれる|られる|"
    "これ|それ|この|その|こと|もの|ため|よう|から|まで|など|より|です|でし|ます|ませ|まし|ない|なく|ある|"
    "あり|いる|いう|する|れる|なる|なり|なっ|でき|また|たい|たら|たり|たち|とき|って|もう|てる|だけ|つい|"
    "なら|なん|くれ|ただ|まだ|[だあよやい]っ(?=[てた])|さ(?=[れせ])|[れい](?=[たてま])|"
    "[のにはをがとでもへやてたしなだ]"
)


def require_segmenters() -> None:
    """Name the extra if it is missing, for a job that may meet any script."""
    chinese()
    icu()


def has_segmenters() -> bool:
    try:
        require_segmenters()
    except UsageError:
        return False
    return True


def chinese() -> Segmenter:
    """Jieba's dictionary, on runs of Han characters."""
    cut = require("rjieba", "multilingual").cut
    han_run = re.compile(f"{_HAN}{{1,{_LONGEST_RUN}}}")
    return lambda text: han_run.sub(lambda run: f" {' '.join(cut(run[0]))} ", text)


def jieba() -> Segmenter:
    """Jieba on the whole text, as spaCy uses it: nearly every mark is a token, even inside a URL."""
    cut = require("rjieba", "multilingual").cut
    joiner = re.compile(r"[-_](?=[A-Za-z0-9])|\.(?=[A-Za-z])")  # rjieba keeps these in a word; Jieba doesn't
    run = re.compile(f"[^\ud800-\udfff]{{1,{100 * _LONGEST_RUN}}}")  # it refuses lone surrogates
    return lambda text: run.sub(lambda found: " ".join(cut(found[0])), joiner.sub(r" \g<0> ", text))


def japanese() -> Segmenter:
    """Japanese words: each ends at a change of script, at a function word, or after two or three kanji."""
    word = re.compile(
        f"({_HAN}{{3}}(?!{_HAN})|{_HAN}{{1,2}}|{_KATAKANA}+|{_JAPANESE_FUNCTION_WORDS}"
        f"|{_HIRAGANA}(?:(?!{_JAPANESE_FUNCTION_WORDS}){_HIRAGANA}){{0,3}})"
    )
    return lambda text: " ".join(filter(None, word.split(text)))


def japanese_morphemes() -> Segmenter:
    """Japanese morphemes, with no dictionary: about as many as Sudachi's shortest units."""
    ending = f"(?:{_JAPANESE_ENDINGS})"
    stem = "[いきぎちびみりえけげせねべめっんうくぐすつぶむるじかわら]|し(?:い|く|かっ)|れ(?=[るたてまなば])"
    token = re.compile(
        f"{_HAN}{{2}}|{_HAN}(?:(?!から)(?:{stem}){{1,2}})?|{ending}|{_KATAKANA}{{1,8}}"
        f"|{_HIRAGANA}(?:(?!{ending}){_HIRAGANA}){{0,3}}"
        r"|\d+(?:[.,]\d+)*|[A-Za-zＡ-Ｚａ-ｚ]+|\.+|\r\n|[^ ]"
    )
    return lambda text: " ".join(token.findall(text))


def icu() -> Segmenter:
    """ICU's dictionaries of Thai, Lao, Khmer and Burmese."""
    words = require("icu4py.breakers", "multilingual").WordBreaker
    run = re.compile(f"{_IN_ICU_DICTIONARIES}{{1,{_LONGEST_RUN}}}")
    return lambda text: run.sub(
        lambda found: f" {' '.join(words(found[0], 'und'))} ", text.replace("\u200b", " ")
    )


def syllables() -> Segmenter:
    """Syllables or words between the script's own separators, or else each letter with its marks."""
    boundary = re.compile(rf"[{_WORD_SEPARATORS}]|(?={_IN_NO_DICTIONARY})(?=[^\W\d])")
    return lambda text: boundary.sub(" ", text)
