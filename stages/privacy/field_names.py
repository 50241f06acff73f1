"""Values that only their field's name gives away, such as `"ssn": 536228174` or `"password": "hunter2"`."""

import functools
import re

from shardrun.api import FieldPath

from .account_numbers import is_card_number
from .credentials import KEY_NAME, PASSWORD_NAME, TEMPLATE
from .regexes import regex

_WORD_BREAK = regex(r"[\W_]+|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
# Words that may follow the one that says what a field holds. "id", "count" and "at" are not among them.
_TRAILING = regex(
    r"(?: ?(?:numbers?|num|nummer|numero|号码|號碼|番号|号|\d+)"
    r"| (?:no|nr|nbr|e164|digits|value|raw|full|list|home|work|office|primary|secondary|alt))+$"
)


def _ending(words: str) -> re.Pattern[str]:
    return regex(rf"(?<![a-z])(?:{'|'.join(words.split()).replace('_', ' ?')})s?$")


_PHONE = _ending(
    """(?:tele|cell|mobile|home|work)?phone tel fax landline msisdn whats_app tel[eé]fono? téléphone telefone
    celular телефон 电话 電話 手机 手機 传真 전화"""
)
_MAYBE_PHONE = _ending("mobile mobil mob cell handy contact caller callee sms")
_CARD = _ending("(?:credit|debit|bank|payment)_card ccn kreditkarten? 银行卡 信用卡")
_MAYBE_CARD = _ending("card cc pan visa mastercard amex account payment karten? carte tarjeta 卡")
_NATIONAL_ID = _ending("ssn itin social_security national_id resident_id id_card 身份证 身份證")


def name_of(path: FieldPath) -> str:
    """The last key of a path, in lower-case words: `homePhone` is "home phone"."""
    return _words(next((key for key in reversed(path) if isinstance(key, str)), ""))


@functools.lru_cache(4096)
def _words(key: str) -> str:
    return _WORD_BREAK.sub(" ", key[-64:]).lower().strip()


def kind_of_digits(path: FieldPath, digits: str) -> str | None:
    """What a whole number is, by its field's name. The parent's name counts too, as in `card.number`."""
    full_name = " ".join(_words(key) for key in path if isinstance(key, str))
    name = _TRAILING.sub("", full_name[-128:])
    is_numbered = "num" in full_name[len(name) :] or full_name.endswith((" no", " nr", "号"))
    length = len(digits)
    if _NATIONAL_ID.search(name):
        return "national_id" if 7 <= length <= 18 else None  # as a number, 001-23-4567 has seven digits
    if _PHONE.search(name) or (_MAYBE_PHONE.search(name) and (is_numbered or _is_mobile(name, length))):
        return "phone" if 7 <= length <= 15 else None
    if _CARD.search(name) or (is_numbered and name.endswith(("card", "cc", "卡"))):
        return "card" if 12 <= length <= 19 else None
    return "card" if _MAYBE_CARD.search(name) and is_card_number(digits) else None


def _is_mobile(name: str, length: int) -> bool:
    return 9 <= length <= 13 and not name.endswith(("contact", "contacts", "cells", "sms"))


def is_secret(name: str, value: str) -> bool:
    """Whether a field's whole value is a password or a key."""
    shortest = _shortest_secret(name)
    return 0 < shortest <= len(value) and not TEMPLATE.fullmatch(value)


@functools.lru_cache(4096)
def _shortest_secret(name: str) -> int:
    name = name.removesuffix("s") if name.endswith(("words", "keys", "secrets")) else name
    if PASSWORD_NAME.search(name) and not name.endswith(("pass", "pwd")):  # a boarding pass, a folder
        return 1
    return 12 if KEY_NAME.search(name.replace(" ", "_")) else 0
