"""English chunks that the rules for prefixes, suffixes and infixes would split wrongly, or not at all."""

import string
from collections.abc import Iterator

from .characters import CURRENCY_SIGNS

_LENGTHS = "km m dm cm mm км м дм см мм كم م سم مم"
_OTHER_UNITS = """
    µm nm yd ft in ha t kg g mg µg lb oz m/s km/h kmh mph Pa hPa mbar kb mb gb tb KB MB GB TB K M G T
    нм кг г мг м/с км/ч Па кПа мбар кб Кб КБ мб Мб МБ гб Гб ГБ Тб ТБ
    غرام جرام جم كغ ملغ كوب اكواب
    % + US$ C$ A$
"""
UNITS = (
    *(length + power for length in _LENGTHS.split() for power in ("", "²", "³")),
    *_OTHER_UNITS.split(),
    *CURRENCY_SIGNS,
)

# Heads and their endings, with "+" between tokens. Each also occurs capitalised, and without apostrophes.
_ASKING = "who what when where why how there"
_CONTRACTIONS = {
    "i": "'m 'm+a",
    f"i you he she it we they {_ASKING} that this these those": "'ll 'll+'ve 'd 'd+'ve",
    f"i you we they {_ASKING} these those could might must should would not": "'ve",
    f"you we they {_ASKING} these those": "'re",
    f"he she it {_ASKING} that this": "'s",
    "ca could do does did had may might must need ought sha should wo would": "n't n't+'ve",
    "ai are is was were have has dare": "n't",
}
_WORDS_THAT_LOOK_CONTRACTED = {"hell", "ill", "its", "shed", "shell", "well", "were", "whore"}

_IN_EITHER_CASE = """
    can+not gon+na got+ta let+'s c'm+on how+'d+'y ma'am o'clock e.g. i.e. co.
    doin doin' goin goin' havin havin' lovin lovin' nothin nothin' nuthin nuthin' ol ol' somethin somethin'
"""
_AS_WRITTEN = "y'+all y+all °+c+. °+f+. °+k+. °+C+. °+F+. °+K+."

_ABBREVIATIONS = """
    Adm Dr Gen Gov Jr Messrs Mr Mrs Ms Ph.D Prof Rep Rev Sen St Mt Bros Corp Inc Ltd
    Jan Feb Mar Apr Jun Jul Aug Sep Sept Oct Nov Dec a.m p.m E.G I.E vs v.s ä ö ü
    Ak Ala Ariz Ark Calif Colo Conn D.C Del Fla Ga Ia Id Ill Ind Kan Kans Ky La Mass Md Mich Minn Miss Mo Mont
    N.C N.D N.H N.J N.M N.Y Neb Nebr Nev Okla Ore Pa S.C Tenn Va Wash Wis
"""
_OTHER_WHOLE_TOKENS = r"""
    ' '' 'd 're 's 'S ‘s ‘S em 'em ll 'll nuff 'nuff 'bout 'cause 'Cause 'cos 'Cos 'coz 'Coz 'cuz 'Cuz
    and/or w/o C++ — \n \t \") <space>
"""
_MOUTHS = ") )) ))) ( (( ((( ] } / | * > 0 3 D O o P p X x"  # after the eyes ":", with or without a nose
_OTHER_FACES = r"""
    :1 :() :o) :') :'-) :'( :'-( ;) ;-) ;D ;-D 8) 8-) 8D 8-D =) =( =] =[ =/ =| =3 =D >:( >:o xD xDD XD XDD
    (: (-: (; (-; (= (o: (-8 ): )-: [: [-: [= ]= <3 <33 <333 </3 ^_^ ^__^ ^___^ -_- -__- ._. ;_; @_@
    >.< >.> <.< v.v V.V v_v V_V o.o o.O O.o O.O o.0 0.o 0.0 o_o o_O O_o O_O o_0 0_o 0_0
    (^_^) (-_-) (._.) (>_<) (*_*) (¬_¬) ಠ_ಠ (ಠ_ಠ) ಠ︵ಠ ¯\(ツ)/¯ (╯°□°）╯︵┻━┻ ><(((*>
"""
FACES = (*(eyes + mouth for eyes in (":", ":-") for mouth in _MOUTHS.split()), *_OTHER_FACES.split())


def _contractions() -> Iterator[str]:
    for heads, endings in _CONTRACTIONS.items():
        for form in (f"{head}+{ending}" for head in heads.split() for ending in endings.split()):
            yield form
            if form.replace("'", "").replace("+", "") not in _WORDS_THAT_LOOK_CONTRACTED:
                yield form.replace("'", "")


def special_cases() -> set[tuple[str, ...]]:
    """Each as its tokens."""
    split = _AS_WRITTEN.split()
    for form in (*_contractions(), *_IN_EITHER_CASE.split()):
        split += [form, form.capitalize()]
    split += [f"{hour}+{half}" for hour in range(1, 13) for half in ("am", "pm", "a.m.", "p.m.")]
    whole = [f"{stem}." for stem in (*_ABBREVIATIONS.split(), *string.ascii_lowercase)]
    whole += [*_OTHER_WHOLE_TOKENS.split(), *FACES]
    cases = {tuple(form.split("+")) for form in split} | {(token,) for token in whole}
    return cases | {tuple(token.replace("'", "’") for token in case) for case in cases}
