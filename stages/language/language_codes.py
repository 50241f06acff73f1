"""One code for a language, however a model or a user spells it: two letters where ISO 639 has them."""

import re
from typing import NamedTuple

from shardrun.api import UsageError

AUTO = "auto"


def _pairs(text: str) -> dict[str, str]:
    return {pair[:-3]: pair[-2:] for pair in text.split()}


_ISO_639 = _pairs("""
    aar:aa abk:ab afr:af aka:ak amh:am ara:ar arg:an asm:as ava:av ave:ae aym:ay aze:az bak:ba bam:bm
    bel:be ben:bn bis:bi bod:bo bos:bs bre:br bul:bg cat:ca ces:cs cha:ch che:ce chu:cu chv:cv cor:kw
    cos:co cre:cr cym:cy dan:da deu:de div:dv dzo:dz ell:el eng:en epo:eo est:et eus:eu ewe:ee fao:fo
    fas:fa fij:fj fin:fi fra:fr fry:fy ful:ff gla:gd gle:ga glg:gl glv:gv grn:gn guj:gu hat:ht hau:ha
    hbs:sh heb:he her:hz hin:hi hmo:ho hrv:hr hun:hu hye:hy ibo:ig ido:io iii:ii iku:iu ile:ie ina:ia
    ind:id ipk:ik isl:is ita:it jav:jv jpn:ja kal:kl kan:kn kas:ks kat:ka kau:kr kaz:kk khm:km kik:ki
    kin:rw kir:ky kom:kv kon:kg kor:ko kua:kj kur:ku lao:lo lat:la lav:lv lim:li lin:ln lit:lt ltz:lb
    lub:lu lug:lg mah:mh mal:ml mar:mr mkd:mk mlg:mg mlt:mt mon:mn mri:mi msa:ms mya:my nau:na nav:nv
    nbl:nr nde:nd ndo:ng nep:ne nld:nl nno:nn nor:no nya:ny oci:oc oji:oj ori:or orm:om oss:os pan:pa
    pli:pi pol:pl por:pt pus:ps que:qu roh:rm ron:ro run:rn rus:ru sag:sg san:sa sin:si slk:sk slv:sl
    sme:se smo:sm sna:sn snd:sd som:so sot:st spa:es sqi:sq srd:sc srp:sr ssw:ss sun:su swa:sw swe:sv
    tah:ty tam:ta tat:tt tel:te tgk:tg tgl:tl tha:th tir:ti ton:to tsn:tn tso:ts tuk:tk tur:tr twi:tw
    uig:ug ukr:uk urd:ur uzb:uz ven:ve vie:vi vol:vo wln:wa wol:wo xho:xh yid:yi yor:yo zha:za zho:zh
    zul:zu
""")
# GlotLID names a macrolanguage's standard form, where other models name the whole: Mandarin for Chinese.
_STANDARD_FORMS = _pairs("""
    als:sq arb:ar azj:az cmn:zh ekk:et fil:tl gaz:om gug:gn khk:mn kmr:ku lvs:lv nb:no nob:no npi:ne ory:or
    pbt:ps pes:fa plt:mg quy:qu swh:sw uzn:uz ydd:yi zsm:ms
""")
_TWO_LETTERS = _ISO_639 | _STANDARD_FORMS
_TAG = re.compile(r"([a-z]{2,3})(?:[-_]([a-z]{4}))?(?:[-_](?:[a-z]{2}|\d{3}))?", re.ASCII | re.IGNORECASE)


class Language(NamedTuple):
    code: str
    script: str | None = None

    @property
    def tag(self) -> str:
        code = "gsw" if self.code == "als" else self.code  # Alemannic's own code; see `parse_language`
        return f"{code}_{self.script}" if self.script else code

    def notes(self) -> dict[str, str]:
        return {"lang": self.code} | ({"lang_script": self.script} if self.script else {})


def tags_in(language: str) -> tuple[str, ...]:
    """The languages that a `language` option names, as in "de" or "de,zh". With "auto" it names none."""
    return () if language == AUTO else tuple(dict.fromkeys(tag.strip() for tag in language.split(",")))


def is_language_tag(tag: str) -> bool:
    return _TAG.fullmatch(tag) is not None


def checked_language(tag: str) -> Language:
    if not is_language_tag(tag):
        raise UsageError(
            f"{tag!r} is not a language's code. Give an ISO 639 code, such as de, deu or srp_Cyrl."
        )
    return parse_language(tag)


def parse_language(tag: str) -> Language:
    """Parse a tag such as "de", "deu", "deu_Latn" or "de-AT". Anything else is a code of its own."""
    match = _TAG.fullmatch(tag)
    if not match:
        return Language(tag)
    if tag == "als":  # Alemannic to lid.176, as to Wikipedia; GlotLID's als_Latn is Albanian
        return Language(tag)
    code, script = match[1].lower(), match[2]
    return Language(_TWO_LETTERS.get(code, code), script and script.title())
