"""Writing systems, by their ISO 15924 codes: which one a text is in, and which have no spaces."""

import bisect
import functools
import unicodedata
from collections import Counter

LATIN, HAN, KANA, JAPANESE = "Latn", "Hani", "Kana", "Jpan"
UNKNOWN = "Zzzz"
UNPUNCTUATED = frozenset(("Thai", "Laoo"))  # no mark ends a sentence

# The scripts without spaces between words, and the characters of each.
_UNSPACED_RANGES = {
    "Bali": "\u1b00-\u1b7f",
    HAN: "\u3005-\u3007\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
    "\u3100-\u312f\u31a0-\u31ef",  # Bopomofo and strokes, which are written among Han
    "Java": "\ua980-\ua9df",
    KANA: "\u3040-\u30ff\u31f0-\u31ff\uff66-\uff9f\U0001aff0-\U0001b16f",
    "Khmr": "\u1780-\u17ff",
    "Lana": "\u1a20-\u1aaf",
    "Laoo": "\u0e80-\u0eff",
    "Mymr": "\u1000-\u109f\ua9e0-\ua9ff\uaa60-\uaa7f",
    "Tale": "\u1950-\u197f",
    "Talu": "\u1980-\u19df",
    "Tavt": "\uaa80-\uaadf",
    "Thai": "\u0e00-\u0e7f",
    "Tibt": "\u0f00-\u0fff",
    "Yiii": "\ua000-\ua48f",
}
UNSPACED = frozenset((*_UNSPACED_RANGES, JAPANESE))
UNSPACED_CHARS = "".join(_UNSPACED_RANGES.values())  # for a regular expression's character class
# Where each range starts, and the code after its end. The class itself takes milliseconds to compile.
_UNSPACED_BOUNDS = sorted([*map(ord, UNSPACED_CHARS[::3]), *(ord(last) + 1 for last in UNSPACED_CHARS[2::3])])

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


def is_unspaced(char: str) -> bool:
    """Whether a character belongs to a script without spaces between words."""
    return bisect.bisect_right(_UNSPACED_BOUNDS, ord(char)) % 2 == 1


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
