"""Numbers with a fixed form and, mostly, a checksum: payment cards, IBANs and national ids."""

import functools
import re
from collections.abc import Iterator

from .redaction import Match
from .regexes import regex
from .surroundings import NUMBER_WORDS, Context, label, nearby

_SEPARATORS = str.maketrans("", "", " .-")

_CARD = regex(
    r"(?<!\d)(?:\d{12,19}"
    r"|\d{4}( {1,2}|[.-]| - )(?:\d{6}\1\d{4,5}|\d{4}\1\d{4}(?:\1\d{4}(?:\1\d{3})?|\1\d{1,3})?))(?!\d)"
)
_MAJOR_ISSUER = regex(
    r"4\d{15}"  # Visa
    r"|(?:5[1-5]\d\d|222[1-9]|22[3-9]\d|2[3-6]\d\d|27[01]\d|2720)\d{12}"  # Mastercard
    r"|3[47]\d{13}"  # American Express
    r"|(?:6011|64[4-9]\d|65\d\d)\d{12}"  # Discover
    r"|35(?:2[89]|[3-8]\d)\d{12}"  # JCB
    r"|3(?:0[0-5]|[689]\d)\d{11}"  # Diners Club
    r"|62\d{14}(?:\d{3})?"  # UnionPay
    r"|220[0-4]\d{12}"  # Mir
)
# Older and longer forms, and Maestro's wide ranges: too like other numbers to go without a word for card.
_ANY_ISSUER = regex(r"4\d{12}(?:\d{3}){0,2}|(?:5[06-9]|6\d)\d{10,17}|(?:1800|2131)\d{11}|3[05689]\d{12,17}")
_CARD_WORDS = """card cards cc ccn visa mastercard maestro amex discover jcb diners unionpay creditcard karte
    kreditkarte* kartennummer carte tarjeta cartão carta карт* 卡号 卡號 银行卡 銀行卡 信用卡 借记卡 储蓄卡
    カード 카드"""
_CARD_LABEL = label(_CARD_WORDS, NUMBER_WORDS)
_CARD_NEARBY = nearby(_CARD_WORDS, 40, same_sentence=False)
_NEXT_COLUMN = regex(r" +\d{4}(?![\d/-])")  # reads the same in both directions
_FRACTION_OR_SIGN = regex(r"\.\d|\+")

_SSN = regex(r"(?<!\d)(\d{3})([ .-]?)(\d\d)\2(\d{4})(?!\d)")
_SSN_WORDS = "ssn ssns ss social_security social itin 社会安全"
_SSN_LABEL = label(_SSN_WORDS, NUMBER_WORDS)
_SSN_NEARBY = nearby("ssn ssns social_security_n*", 32)
_RESIDENT_ID = regex(
    r"(?<!\d)[1-8]\d{5}([ -]?)(?:19|20)\d\d\1?(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])"
    r"\1\d{3}[\dXx](?![\dA-Za-z])"
)
_RESIDENT_ID_NEARBY = nearby("身份证 身份證 身分證 证件", 12)
_ID_LABEL = label("id tax tax_id", NUMBER_WORDS)

# For Luhn's check, which python-stdnum does at a twentieth of the speed.
_VALUES = bytes.maketrans(b"0123456789", bytes(range(10)))
_DOUBLED = bytes.maketrans(bytes(range(10)), bytes([0, 2, 4, 6, 8, 1, 3, 5, 7, 9]))

_IBAN_CHARS = regex(r"[A-Za-z]{2} ?\d\d(?:[\s.-]{0,3}[A-Za-z\d]){11,30}")


def cards(context: Context, start: int, end: int) -> Iterator[Match]:
    last_end = end
    while end - start >= 12 and (found := _CARD.search(context.text, start, end)):
        first, last = found.span()
        # Three more digits after sixteen are the security code, unless all nineteen check out.
        for stop in (last, last - 3 - len(found[1])) if found[1] and len(found[0]) > 22 else (last,):
            if _is_card(context, first, stop, follows_card=0 <= first - last_end <= 2):
                yield Match(first, stop, "card")
                start = last_end = stop
                break
        else:
            start = first + 4


def is_card_number(digits: str) -> bool:
    """Whether the digits have an issuer's prefix and length, and a right check digit."""
    return bool(_MAJOR_ISSUER.fullmatch(digits) or _ANY_ISSUER.fullmatch(digits)) and _passes_luhn(digits)


def _is_card(context: Context, start: int, end: int, follows_card: bool) -> bool:
    written = context.text[start:end]
    digits = written.translate(_SEPARATORS)
    if not is_card_number(digits):
        return False
    behind = context.behind(start)
    if _FRACTION_OR_SIGN.match(behind) or context.is_amount(start, end):
        return False
    if _CARD_LABEL.match(behind):
        return True
    if context.is_joined_before(start) or (written == digits and context.is_joined_after(end)):
        return False
    if written == digits and (context.is_other_number(start) or context.is_in_url(start)):
        return False
    if " " in written and _is_in_table(context, start, end, follows_card):
        return False
    return bool(_MAJOR_ISSUER.fullmatch(digits) or _CARD_NEARBY.match(behind))


def _is_in_table(context: Context, start: int, end: int, follows_card: bool) -> bool:
    """Whether these are four columns out of a longer row."""
    if _NEXT_COLUMN.match(context.behind(start)) and not follows_card:
        return True
    if not _NEXT_COLUMN.match(context.text, end):
        return False
    following = _CARD.match(context.text, end + 1)
    if following and _passes_luhn(following[0].translate(_SEPARATORS)[:16]):
        return False
    return not _CARD_NEARBY.match(context.behind(start))  # or else it is the expiry date


def _passes_luhn(digits: str) -> bool:
    values = digits.encode().translate(_VALUES)
    return (sum(values[::-2]) + sum(values[-2::-2].translate(_DOUBLED))) % 10 == 0


def national_ids(context: Context, start: int, end: int) -> Iterator[Match]:
    for found in _SSN.finditer(context.text, start, end):
        if _is_ssn(context, found):
            yield Match(*found.span(), "national_id")
    if end - start >= 17:
        for found in _RESIDENT_ID.finditer(context.text, start, end + 2):
            if _is_resident_id(context, found):
                yield Match(*found.span(), "national_id")


def is_surely_id(context: Context, start: int, end: int) -> bool:
    """Whether a match has a checksum or a label, and so is beyond doubt."""
    behind = context.behind(start)
    is_labelled = _SSN_LABEL.match(behind) or _SSN_NEARBY.match(behind) or _ID_LABEL.match(behind)
    return bool(is_labelled) or not _SSN.fullmatch(context.text, start, end)


def _is_ssn(context: Context, found: re.Match[str]) -> bool:
    area, separator, group, serial = found.groups()
    start, end = found.span()
    behind = context.behind(start)
    if context.is_joined_after(end) or context.is_amount(start, end):
        return False
    if _SSN_LABEL.match(behind) or _SSN_NEARBY.match(behind):
        return True
    is_issued = area not in ("000", "666") and area < "900" and group != "00" and serial != "0000"
    return separator == "-" and is_issued and _stands_alone(context, start)


def _is_resident_id(context: Context, found: re.Match[str]) -> bool:
    from stdnum.iso7064 import mod_11_2

    if not mod_11_2.is_valid(found[0].translate(_SEPARATORS).upper()):
        return False
    start = found.start()
    return bool(_RESIDENT_ID_NEARBY.match(context.behind(start))) or _stands_alone(context, start)


def _stands_alone(context: Context, start: int) -> bool:
    if context.is_joined_before(start) or context.is_in_url(start):
        return False
    return not context.is_other_number(start) or bool(_ID_LABEL.match(context.behind(start)))


def iban_at(context: Context, start: int, _: int) -> Match | None:
    found = _IBAN_CHARS.match(context.text, start)
    length = found and _iban_length(found[0][:2].upper())
    if not found or not length:
        return None
    places = [index for index, char in enumerate(found[0], start) if char.isalnum()]
    if len(places) < length:
        return None
    end = places[length - 1] + 1

    from stdnum import iban

    compact = "".join(context.text[index] for index in places[:length])
    if context.text[end : end + 1].isdigit() or not iban.is_valid(compact, check_country=False):
        return None
    return Match(start, end, "iban")


@functools.cache
def _iban_length(country: str) -> int:
    """From the registry's form of the account number, such as "4!a6!n8!n". 0 for a country with no IBAN."""
    from stdnum import numdb

    form = numdb.get("iban").info(country)[0][1].get("bban")
    return 4 + sum(map(int, re.findall(r"\d+", form))) if form else 0
