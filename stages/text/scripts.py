"""Writing systems, by their ISO 15924 codes: which one a text is in, and which have no spaces."""

import functools
import unicodedata
from collections import Counter

LATIN, HAN, KANA, JAPANESE = "Latn", "Hani", "Kana", "Jpan"
UNKNOWN = "Zzzz"
UNPUNCTUATED = frozenset(("Thai", "Laoo"))  # no mark ends a sentence
UNSPACED = UNPUNCTUATED | {
    *(HAN, KANA, JAPANESE, "Khmr", "Mymr", "Tibt"),
    *("Bali", "Java", "Lana", "Tale", "Talu", "Tavt", "Yiii"),
}

# By the start of a letter's name in Unicode.
_NAMES: dict[str, str | tuple[str, ...]] = {
    "Arab": "ARABIC",
    "Armn": "ARMENIAN",
    "Bali": "BALINESE",
    "Beng": "BENGALI",
    "Cans": "CANADIAN",
    "Cher": "CHEROKEE",
    "Copt": "COPTIC",
    "Cyrl": "CYRILLIC",
    "Deva": "DEVANAGARI",
    "Ethi": "ETHIOPIC",
    "Geor": "GEORGIAN",
    "Goth": "GOTHIC",
    "Grek": "GREEK",
    "Gujr": "GUJARATI",
    "Guru": "GURMUKHI",
    "Hang": "HANGUL",
    HAN: ("CJK UNIFIED", "CJK COMPATIBILITY IDEOGRAPH", "IDEOGRAPHIC"),
    "Hebr": "HEBREW",
    "Java": "JAVANESE",
    "Kali": "KAYAH",
    KANA: ("HIRAGANA", "KATAKANA", "HALFWIDTH KATAKANA"),
    "Khmr": "KHMER",
    "Knda": "KANNADA",
    "Lana": "TAI THAM",
    "Laoo": "LAO",
    LATIN: ("LATIN", "FULLWIDTH LATIN"),
    "Limb": "LIMBU",
    "Lisu": "LISU",
    "Mlym": "MALAYALAM",
    "Mong": "MONGOLIAN",
    "Mtei": "MEETEI",
    "Mymr": "MYANMAR",
    "Nkoo": "NKO",
    "Olck": "OL CHIKI",
    "Orya": "ORIYA",
    "Sinh": "SINHALA",
    "Syrc": "SYRIAC",
    "Tale": "TAI LE",
    "Talu": "NEW TAI LUE",
    "Taml": "TAMIL",
    "Tavt": "TAI VIET",
    "Telu": "TELUGU",
    "Tfng": "TIFINAGH",
    "Thaa": "THAANA",
    "Thai": "THAI",
    "Tibt": "TIBETAN",
    "Wara": "WARANG",
    "Yiii": "YI ",
}
TOLD_BY_LETTERS = frozenset((*_NAMES, JAPANESE))
_SAMPLED_CHARS = 200
_MIN_SHARE_BESIDE_LATIN = 0.2
_MIN_KANA_SHARE = 0.05


@functools.lru_cache(maxsize=1 << 14)
def script_of_char(char: str) -> str:
    name = unicodedata.name(char, "")
    return next((script for script, start in _NAMES.items() if name.startswith(start)), UNKNOWN)


def script_of(text: str) -> str:
    """The script of most of a text's letters. Latin yields to another, as any text may quote it at length."""
    sample = text[:: len(text) // _SAMPLED_CHARS | 1]
    counts = Counter(map(script_of_char, filter(str.isalpha, sample)))
    if counts[KANA] > _MIN_KANA_SHARE * counts[HAN]:
        counts[JAPANESE] = counts.pop(KANA) + counts.pop(HAN, 0)
    latin = counts.pop(LATIN, 0)
    script, count = counts.most_common(1)[0] if counts else (LATIN, 0)
    return script if count >= _MIN_SHARE_BESIDE_LATIN * (latin + count) else LATIN
