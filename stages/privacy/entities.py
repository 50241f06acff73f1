"""Joins the words that a token classifier tagged into whole names, places and street addresses."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

from .redaction import Match

KIND_OF_LABEL = {
    **dict.fromkeys(("PER", "PERSON", "NAME", "GIVENNAME", "FIRSTNAME", "MIDDLENAME", "SURNAME"), "name"),
    "LASTNAME": "name",
    **dict.fromkeys(("LOC", "LOCATION", "GPE", "CITY"), "place"),
    **dict.fromkeys(("ADDRESS", "STREETADDRESS", "STREET", "BUILDINGNUM", "BUILDINGNUMBER"), "address"),
    **dict.fromkeys(("ZIPCODE", "POSTCODE"), "address"),
    **dict.fromkeys(("ORG", "ORGANIZATION", "MISC"), "other"),  # often half of a name or of a street
}
MAX_WORD = 48

_PARTICLES = "van|von|der|den|de|del|della|di|da|dos|du|la|le|ten|ter|bin|ibn|al|el"
_BETWEEN_WORDS = re.compile(rf"[ \u00a0]{{0,2}}|[-'’]|\. ?| (?:(?:{_PARTICLES}|[A-Z]\.?) ){{1,2}}")
_LOWER_CASE_WORD = re.compile(r"(?<![\w'’@./])[^\W\d_]+")
_SMALL_WORD = re.compile(
    "a|about|after|all|an|and|are|as|at|be|been|but|by|call|called|can|could|did|do|for|from|had|has|have|he"
    "|her|him|his|how|if|in|is|it|its|me|my|name|no|not|of|on|or|our|she|so|that|the|their|them|they|this|to"
    "|up|us|was|we|were|what|when|where|who|why|will|with|would|you|your"
)

_NUMBERS_BEFORE = re.compile(r"\b(?:\d{1,5}[A-Za-z]?,? ){1,2}$")
_NUMBER_AFTER = re.compile(r" \d{1,4}[A-Za-z]?\b(?![.,:]\d)")
_FLAT = re.compile(r"\.?,?\s{1,4}(?:Apt|Apartment|Suite|Unit|Flat|Floor)\.? ?#?\d{1,5}[A-Za-z]?\b")
_STREET_WORDS = (
    "street|st|avenue|ave|road|rd|lane|ln|drive|dr|boulevard|blvd|way|court|ct|place|square|terrace|highway"
    "|parkway|crescent|close|rue|chemin|via|viale|corso|piazza|calle|avenida|rua|ul|ulica|utca"
)
_STREET = re.compile(
    rf"\b(?:{_STREET_WORDS})\b|(?:stra(?:ss|ß)e|gasse|weg|platz|allee|straat|laan|gatan|vägen|gade|vej|katu)\b",
    re.IGNORECASE,
)
_STREET_BEFORE = re.compile(r"\b(?:rue|chemin|calle|avenida|rua|ul\.) (?:des? |du |la )*$", re.IGNORECASE)
_STREET_AFTER = re.compile(rf" (?=[A-Z])(?i:{_STREET_WORDS})\b")


def label_kinds(labels: Sequence[str]) -> dict[str, list[int]]:
    """For each kind, the model's outputs that stand for it, such as B-PER and I-PER."""
    columns: dict[str, list[int]] = {}
    for column, label in enumerate(labels):
        if kind := KIND_OF_LABEL.get(re.sub(r"^[BIESLU][-_]|[-_]", "", label.upper())):
            columns.setdefault(kind, []).append(column)
    return columns


def with_capitals(text: str) -> str:
    """Capitalise a text that is all in lower case, so that a cased model finds names. Its length stays."""

    def capitalised(word: re.Match[str]) -> str:
        first = word[0][0].upper()
        return word[0] if _SMALL_WORD.fullmatch(word[0]) or len(first) > 1 else first + word[0][1:]

    # A lone word is more often a tag, such as a language's code.
    return _LOWER_CASE_WORD.sub(capitalised, text) if " " in text and text.islower() else text


def _is_in_word(char: str) -> bool:
    # Letters with case: scripts without it may have no spaces to end a word.
    return unicodedata.category(char) in ("Lu", "Ll", "Mn")


def whole_word(text: str, word: Match) -> Match:
    """Widen a match to its whole word, without the leading space that some tokenizers include."""
    start, end, kind = word
    while start < end and text[start].isspace():
        start += 1
    while start > max(word.start - MAX_WORD, 0) and _is_in_word(text[start - 1]):
        start -= 1
    while end < min(word.end + MAX_WORD, len(text)) and _is_in_word(text[end]):
        end += 1
    return Match(start, end, kind)


def joined(text: str, words: Iterable[Match]) -> Iterator[Match]:
    """Neighbouring words of one kind as one match: Jean-Luc O'Neill, J. R. Smith, Ada van Dam."""
    last: dict[str, Match] = {}
    for word in sorted(words):
        before = last.get(word.kind)
        if before and _continues(text, before, word):
            last[word.kind] = before._replace(end=max(before.end, word.end))
        else:
            last[word.kind] = word
            if before:
                yield before
    yield from last.values()


def _continues(text: str, before: Match, word: Match) -> bool:
    gap = _BETWEEN_WORDS.fullmatch(text, before.end, word.start)
    ends_in_initial = not text[max(before.end - 2, 0) : before.end - 1].isalpha()
    return word.start <= before.end or bool(gap and (ends_in_initial or not gap[0].startswith(".")))


def street_address(text: str, entity: Match) -> Match | None:
    """A street with its numbers, if the entity is one. Most models have no label for addresses."""
    start, end, _ = entity
    if prefix := _STREET_BEFORE.search(text, max(start - 16, 0), start):
        start = prefix.start()
    if suffix := _STREET_AFTER.match(text, end):
        end = suffix.end()
    is_street = _STREET.search(text, start, end)
    if before := _NUMBERS_BEFORE.search(text, max(start - 16, 0), start):
        start = before.start()
    if after := _NUMBER_AFTER.match(text, end):
        end = after.end()
    flat = _FLAT.match(text, end)
    if not (is_street or flat) or not any(map(str.isdigit, text[start:end])):
        return None
    return Match(start, flat.end() if flat else end, "address")
