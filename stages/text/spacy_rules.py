"""How spaCy's rules for other languages differ from its English ones, as far as that moves a count of tokens.

FineWeb-2's limits were measured on spaCy's tokens. An abbreviation is one token with its period.
"""

import string

from .characters import Trait, english_traits
from .english import FACES, UNITS

_DASHES = "-–—~"
_ANY_INFIX = Trait.INFIX_IN_NUMBERS | Trait.INFIX_IN_WORDS | Trait.INFIX_BEFORE_LETTER


def russian_traits(char: str) -> int:
    """spaCy's rules for most languages: a dash parts two words, but not a number and a word."""
    traits = english_traits(char)
    return traits & ~Trait.INFIX_BEFORE_LETTER | Trait.INFIX_IN_WORDS if char in _DASHES else traits


def french_traits(char: str) -> int:
    traits = russian_traits(char) & ~Trait.SUFFIX_WITH_S | Trait.ELIDES * (char in "'’")
    return traits & ~Trait.SUFFIX if char in "–—" else traits


def spanish_traits(char: str) -> int:
    traits = english_traits(char) & ~Trait.SUFFIX_WITH_S | Trait.FREES_PERIOD * (char in "–—")
    return traits & ~_ANY_INFIX if char in _DASHES else traits


def german_traits(char: str) -> int:
    """A compound keeps its hyphen, and an ordinal its period."""
    traits = english_traits(char) & ~_ANY_INFIX
    if char == "'":
        return traits & ~Trait.SUFFIX_WITH_S
    if char in string.digits:
        return traits & ~Trait.FREES_PERIOD
    if char in "–—":
        return traits & ~Trait.SUFFIX
    if char == "/":
        return traits | Trait.SUFFIX | Trait.INFIX_BEFORE_LETTER | Trait.INFIX_BEFORE_DIGIT
    if char in "!?:<>=()[]" or traits & Trait.QUOTE:
        return traits | Trait.INFIX_IN_WORDS
    return traits | Trait.INFIX_IN_NUMBERS * (char == "-")


def segmented_traits(char: str) -> int:
    """For text in which a segmenter has set every token apart. No rule splits a run of letters."""
    return english_traits(char) & ~(Trait.PREFIX | Trait.SUFFIX | Trait.INFIX) | Trait.LETTER


def german_cases() -> list[tuple[str, ...]]:
    return _whole("""
        z.B d.h u.a v.a z.T i.d.R u.U u.v.m o.ä o.g e.V bzw ca usw uvm etc ggf evtl inkl zzgl bspw bzgl vgl
        sog max min mind gem geb engl ehem Dr Prof Dipl Ing St Nr Abs Abb Bd Hrsg Red Tel Str Mio Mrd Std
        MwSt Co Inc Mr Chr I II III IV vs al Mo Di Mi Do Fr Sa So Jan Feb Apr Jun Jul Aug Sep Sept Okt Nov Dez
    """)


def spanish_cases() -> list[tuple[str, ...]]:
    return _whole("etc Sr Sra Srta Dr Dra Prof Ud Uds Av Avda Lic Ing S.A S.L EE.UU a.C d.C p.ej pág núm vol")


def french_cases() -> list[tuple[str, ...]]:
    words = """
        n° aujourd'hui aujourd’hui Aujourd'hui Aujourd’hui peut-être rendez-vous au-delà au-dessus ci-dessous
        lui-même elle-même celui-ci celle-ci celles-ci quelques-uns rez-de-chaussée États-Unis Etats-Unis
    """
    return _whole("etc cf pp M MM Mr Dr St av janv févr avr juill sept oct nov déc", words)


def russian_cases() -> list[tuple[str, ...]]:
    return _whole(
        "г гг т.д т.п т.е т.к др тыс руб долл чел ул д кв пер пл обл пос им ст стр см с п к", "г-н р-н"
    )


def _whole(abbreviations: str, words: str = "") -> list[tuple[str, ...]]:
    dotted = [f"{stem}." for stem in (*abbreviations.split(), *string.ascii_lowercase)]
    return [(token,) for token in sorted({*dotted, *words.split(), *FACES})]


_FRENCH_HEADS = """
    anti après arrière audio auto avant bas basse beau belle bien bio co contre couvre cyber demi dix e éco
    électro entre ex extra extrême franco grand grande haut haute hors hyper inter intra jean louis marie
    médico mi micro mini mono mont multi néo non nord notre outre passe petit petite petits pierre port porte
    post pré pro pseudo quasi quatre radio re ré saint sainte sans semi socio soixante sous sud super sur
    télé tout toute trans trois ultra val vice vingt
"""
FRENCH_HYPHENATED = (
    *(f"{form}-" for head in _FRENCH_HEADS.split() for form in (head, head.capitalize(), head.upper())),
    *("-ce", "-elle", "-en", "-il", "-ils", "-je", "-là", "-moi", "-nous", "-on", "-vous"),
    *("-t-elle", "-t-il", "-t-on"),
)
SPANISH_UNITS = tuple(unit for unit in UNITS if unit != "%")
